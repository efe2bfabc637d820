"""The JSON form in which the catalog keeps its entries and parts.

Invariant: every release reads what an earlier one wrote. So each key and each name is spelled out
here, and none comes from a Python identifier. A key that is added later needs a default.
"""

from __future__ import annotations

from olap.storage.schema import (
    Codec,
    ColumnSchema,
    Condition,
    Engine,
    Entry,
    Layout,
    MacroEntry,
    MaterializedViewEntry,
    PartData,
    PartEntry,
    Replication,
    Role,
    SchemaEntry,
    SequenceEntry,
    Sharding,
    SkipIndex,
    Sql,
    TableEntry,
    TableSchema,
    TtlRule,
    TypeEntry,
    ViewEntry,
)
from olap.storage.transactions.type_json import Json, type_from_json, type_to_json


def _sql_to_json(sql: Sql) -> Json:
    return {
        "text": sql.text,
        "dialect": sql.dialect,
        "time_zone": sql.time_zone,
        "schema": sql.schema,
    }


def _sql_from_json(json: Json) -> Sql:
    return Sql(json["text"], json["dialect"], json.get("time_zone", ""), json.get("schema", ""))


def _column_to_json(column: ColumnSchema) -> Json:
    return {
        "id": column.id,
        "name": column.name,
        "type": type_to_json(column.type),
        "not_null": column.not_null,
        "default": column.default and _sql_to_json(column.default),
        "codec": column.codec and {"name": column.codec.name, "level": column.codec.level},
        "computed": column.computed and _sql_to_json(column.computed),
        "generated": column.generated and _sql_to_json(column.generated),
        "comment": column.comment,
        "role": column.role.value,
        "declared_type": column.declared_type,
        "encodings": column.encodings,
        "simple_aggregate": column.simple_aggregate,
        "ttl": column.ttl and _sql_to_json(column.ttl),
    }


def _column_from_json(json: Json) -> ColumnSchema:
    return ColumnSchema(
        id=json["id"],
        name=json["name"],
        type=type_from_json(json["type"]),
        not_null=json["not_null"],
        default=json["default"] and _sql_from_json(json["default"]),
        codec=json["codec"] and Codec(json["codec"]["name"], json["codec"]["level"]),
        computed=json["computed"] and _sql_from_json(json["computed"]),
        generated=_sql_from_json(json["generated"]) if json.get("generated") else None,
        comment=json.get("comment"),
        role=Role(json.get("role", "DEFAULT")),
        declared_type=json.get("declared_type", ""),
        encodings=tuple(json.get("encodings", ())),
        simple_aggregate=json.get("simple_aggregate", ""),
        ttl=_sql_from_json(json["ttl"]) if json.get("ttl") else None,
    )


def _condition_to_json(condition: Condition) -> Json:
    return {
        **_sql_to_json(condition.sql),
        "name": condition.name,
        "is_checked": condition.is_checked,
        "holds": condition.holds,
    }


def _condition_from_json(json: Json) -> Condition:
    name = json.get("name", "")
    return Condition(
        _sql_from_json(json), name, json.get("is_checked", True), json.get("holds", True)
    )


def _rule_to_json(rule: TtlRule) -> Json:
    return {
        "expiry": _sql_to_json(rule.expiry),
        "where": rule.where and _sql_to_json(rule.where),
        "group_by": rule.group_by,
        "assignments": [(id_, _sql_to_json(value)) for id_, value in rule.assignments],
    }


def _rules_from_json(schema: Json) -> tuple[TtlRule, ...]:
    if schema.get("ttl"):
        return (TtlRule(_sql_from_json(schema["ttl"])),)
    return tuple(
        TtlRule(
            _sql_from_json(json["expiry"]),
            json["where"] and _sql_from_json(json["where"]),
            tuple(json["group_by"]),
            tuple((id_, _sql_from_json(value)) for id_, value in json["assignments"]),
        )
        for json in schema.get("ttl_rules", ())
    )


def _index_to_json(index: SkipIndex) -> Json:
    return {
        "id": index.id,
        "name": index.name,
        "column": index.column,
        "kind": index.kind,
        "parameter": index.parameter,
        "granularity": index.granularity,
        "unique": index.unique,
        "declared_kind": index.declared_kind,
    }


def _index_from_json(json: Json) -> SkipIndex:
    return SkipIndex(
        id=json["id"],
        name=json["name"],
        column=json["column"],
        kind=json["kind"],
        parameter=json["parameter"],
        granularity=json["granularity"],
        unique=json.get("unique", False),
        declared_kind=json.get("declared_kind", ""),
    )


def _sharding_to_json(sharding: Sharding) -> Json:
    return {
        "schema": sharding.schema,
        "table": sharding.table,
        "key": sharding.key and _sql_to_json(sharding.key),
        "homes": sharding.homes,
    }


def _sharding_from_json(json: Json) -> Sharding:
    key = json["key"] and _sql_from_json(json["key"])
    return Sharding(json["schema"], json["table"], key, tuple(json["homes"]))


def schema_to_json(schema: TableSchema) -> Json:
    replication = schema.replication
    return {
        "columns": [_column_to_json(column) for column in schema.columns],
        "next_id": schema.next_id,
        # A release that knows no replicas must not write to one, and stops at this name.
        "engine": "Replicated" * bool(replication) + schema.engine.value,
        "engine_columns": schema.engine_columns,
        "partition_by": schema.partition_by,
        "order_by": schema.order_by,
        "primary_key_length": schema.primary_key_length,
        "unique_keys": schema.unique_keys,
        "checks": [_condition_to_json(check) for check in schema.checks],
        "ttl_rules": [_rule_to_json(rule) for rule in schema.ttl_rules],
        "indexes": [_index_to_json(index) for index in schema.indexes],
        "settings": schema.settings,
        "primary_key": schema.primary_key,
        "comment": schema.comment,
        "sample_by": schema.sample_by,
        "engine_alias": schema.engine_alias,
        "unstored": [_column_to_json(column) for column in schema.unstored],
        "listing": schema.listing,
        "sharding": schema.sharding and _sharding_to_json(schema.sharding),
        "replication": replication and {"path": replication.path, "replica": replication.replica},
    }


def schema_from_json(json: Json) -> TableSchema:
    replication = json.get("replication")
    return TableSchema(
        columns=tuple(map(_column_from_json, json["columns"])),
        next_id=json["next_id"],
        engine=Engine(json["engine"].removeprefix("Replicated")),
        engine_columns=tuple(json["engine_columns"]),
        partition_by=tuple(json["partition_by"]),
        order_by=tuple(json["order_by"]),
        primary_key_length=json["primary_key_length"],
        unique_keys=tuple(map(tuple, json["unique_keys"])),
        checks=tuple(map(_condition_from_json, json["checks"])),
        ttl_rules=_rules_from_json(json),
        indexes=tuple(map(_index_from_json, json["indexes"])),
        settings=tuple((name, value) for name, value in json["settings"]),
        primary_key=tuple(json["primary_key"] if "primary_key" in json else _implied_key(json)),
        comment=json.get("comment"),
        sample_by=tuple(json.get("sample_by", ())),
        engine_alias=json.get("engine_alias", ""),
        unstored=tuple(map(_column_from_json, json.get("unstored", ()))),
        listing=tuple(json.get("listing", ())),
        sharding=_sharding_from_json(json["sharding"]) if json.get("sharding") else None,
        replication=replication and Replication(replication["path"], replication["replica"]),
    )


def _implied_key(schema: Json) -> list[int]:
    """The first unique key, if it cannot hold a NULL."""
    first: list[int] = next(iter(schema["unique_keys"]), [])
    return first if all(c["not_null"] for c in schema["columns"] if c["id"] in first) else []


def entry_to_json(entry: Entry) -> Json:
    """A table's parts are left out: each has a record of its own."""
    match entry:
        case TableEntry():
            return {
                "kind": "table",
                "name": entry.name,
                "id": entry.id,
                "schema": schema_to_json(entry.schema),
            }
        case ViewEntry():
            return {
                "kind": "view",
                "name": entry.name,
                "query": _sql_to_json(entry.query),
                "column_names": entry.column_names,
                "comment": entry.comment,
            }
        case MaterializedViewEntry():
            return {
                "kind": "materialized_view",
                "name": entry.name,
                "query": _sql_to_json(entry.query),
                "source": entry.source,
                "target": entry.target,
                "owns_target": entry.owns_target,
            }
        case SchemaEntry():
            return {"kind": "schema", "name": entry.name}
        case TypeEntry():
            return {"kind": "type", "name": entry.name, "type": type_to_json(entry.type)}
        case MacroEntry():
            return {"kind": "macro", "name": entry.name, "overloads": _sql_to_json(entry.overloads)}
        case SequenceEntry():
            return {
                "kind": "sequence",
                "name": entry.name,
                "id": entry.id,
                "start": entry.start,
                "increment": entry.increment,
                "least": entry.least,
                "greatest": entry.greatest,
                "cycles": entry.cycles,
                "drawn": entry.drawn,
            }


def entry_from_json(json: Json) -> Entry:
    name = json["name"]
    match json["kind"]:
        case "table":
            return TableEntry(path_safe(json["id"]), name, schema_from_json(json["schema"]))
        case "view":
            query = _sql_from_json(json["query"])
            return ViewEntry(name, query, tuple(json["column_names"]), json.get("comment"))
        case "materialized_view":
            query = _sql_from_json(json["query"])
            return MaterializedViewEntry(
                name, query, json["source"], json["target"], json["owns_target"]
            )
        case "schema":
            return SchemaEntry(name)
        case "type":
            return TypeEntry(name, type_from_json(json["type"]))
        case "macro":
            return MacroEntry(name, _sql_from_json(json["overloads"]))
        case "sequence":
            keys = ("start", "increment", "least", "greatest", "cycles", "drawn")
            return SequenceEntry(json["id"], name, *[json[key] for key in keys])
    raise ValueError(json["kind"])


def part_to_json(part: PartEntry) -> Json:
    """Its mask and its inline bytes are left out."""
    data = part.data
    return {
        "layout": data.layout.value,
        "rows": data.rows,
        "size": data.size,
        "files": data.files,
        "index_offset": data.index_offset,
        "index_size": data.index_size,
        "index_checksum": data.index_checksum,
        "partition": part.partition,
        "first_block": part.first_block,
        "last_block": part.last_block,
        "level": part.level,
        "detached": part.detached,
    }


def part_from_json(part_id: str, json: Json, inline: bytes) -> PartEntry:
    data = PartData(
        id=path_safe(part_id),
        layout=Layout(json["layout"]),
        rows=json["rows"],
        size=json["size"],
        files=tuple(map(path_safe, json["files"])),
        index_offset=json["index_offset"],
        index_size=json["index_size"],
        index_checksum=json["index_checksum"],
        inline=inline,
    )
    return PartEntry(
        data,
        partition=json["partition"],
        first_block=json["first_block"],
        last_block=json["last_block"],
        level=json["level"],
        detached=json["detached"],
    )


def path_safe(name: str) -> str:
    """The name, if a path made from it stays inside the database's folder."""
    if not (name.isascii() and name.isalnum()):
        raise ValueError(name)
    return name
