"""The tables of the standard's `information_schema`, and `sqlite_master`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from olap.statements.creation_text import creation_text
from olap.statements.entries import constraint_keys, visible_columns
from olap.statements.inventory import Inventory, Item
from olap.statements.listing import Listing, typed
from olap.statements.namespace import OWNER
from olap.statements.paths import MAIN
from olap.statements.stores import TEMPORARY
from olap.storage.schema import TableEntry
from olap.types import BIGINT, BOOLEAN, INTEGER, VARCHAR, Kind, Type

# A row by the names of its columns. The standard has many that are always NULL here.
_Record: TypeAlias = Mapping[str, Any]
_Definition: TypeAlias = tuple[dict[str, Type], Callable[[Inventory], Iterator[_Record]]]

_FLOAT_BITS = {Kind.FLOAT: 24, Kind.DOUBLE: 53}


class _Constraint(NamedTuple):
    item: Item
    name: str
    type: str
    columns: list[str]


def find(name: tuple[str, ...], inventory: Inventory) -> Listing | None:
    *qualifier, last = map(str.lower, name)
    if not qualifier and last in ("sqlite_master", "sqlite_schema"):
        types, records = _SQLITE_MASTER
    elif qualifier in (["information_schema"], ["system", "information_schema"]):
        if last not in _TABLES:
            return None
        types, records = _TABLES[last]
    else:
        return None
    return Listing.of(last, types, [tuple(map(each.get, types)) for each in records(inventory)])


def _about(item: Item, **more: object) -> dict[str, object]:
    return dict(table_catalog=item.database, table_schema=item.schema, table_name=item.name, **more)


def _schemata(inventory: Inventory) -> Iterator[_Record]:
    for database, schema in [*inventory.schemas(), (TEMPORARY, MAIN)]:
        yield {"catalog_name": database, "schema_name": schema, "schema_owner": OWNER}


def _tables(inventory: Inventory) -> Iterator[_Record]:
    for item in inventory.relations():
        kind = "LOCAL TEMPORARY" if item.is_temporary else "BASE TABLE"
        kind = kind if isinstance(item.entry, TableEntry) else "VIEW"
        yield _about(
            item,
            table_type=kind,
            is_insertable_into="YES" if item.table else "NO",
            is_typed="NO",
            commit_action="PRESERVE" if kind == "LOCAL TEMPORARY" else None,
            TABLE_COMMENT=item.comment,
        )


def _columns(inventory: Inventory) -> Iterator[_Record]:
    for item in inventory.relations():
        for position, column in enumerate(inventory.columns(item), 1):
            generated = column.stored and column.stored.generated
            yield _numeric(column.type) | _about(
                item,
                column_name=column.name,
                ordinal_position=position,
                column_default=None if generated else column.default,
                is_nullable="NO" if column.not_null else "YES",
                data_type=str(column.type),
                is_generated="ALWAYS" if generated else "NEVER",
                generation_expression=generated and generated.text,
                COLUMN_COMMENT=column.stored and column.stored.comment,
            )


def _numeric(type_: Type) -> dict[str, object]:
    if type_.kind is Kind.DECIMAL:
        figures = type_.precision, 10, type_.scale
    elif type_.is_numeric:
        figures = _FLOAT_BITS.get(type_.kind) or int(type_.physical.partition("int")[2]), 2, 0
    else:
        return {}
    return dict(zip(_NUMERIC, figures, strict=True))


def _views(inventory: Inventory) -> Iterator[_Record]:
    for item in inventory.relations():
        if not isinstance(item.entry, TableEntry):
            text = creation_text(item) if item.entry else None
            yield dict.fromkeys(_VIEW_FLAGS, "NO") | _about(
                item, view_definition=text, check_option="NONE"
            )


def _constraints(inventory: Inventory) -> Iterator[_Constraint]:
    for item in inventory.relations():
        if isinstance(item.entry, TableEntry):
            schema = item.entry.schema
            for key in constraint_keys(schema):
                names = [schema.column(id_).name for id_ in key]
                is_primary = key == schema.primary_key
                kind, suffix = ("PRIMARY KEY", "pkey") if is_primary else ("UNIQUE", "key")
                yield _Constraint(item, "_".join([item.name, *names, suffix]), kind, names)
            for number in range(1, len(schema.checks) + 1):
                yield _Constraint(item, f"{item.name}_check_{number}", "CHECK", [])
            for column in visible_columns(schema):
                if column.not_null:
                    yield _Constraint(item, f"{item.name}_{column.name}_not_null", "CHECK", [])


def _about_constraint(constraint: _Constraint, **more: object) -> dict[str, object]:
    item = constraint.item
    names = item.database, item.schema, constraint.name
    return _about(item, **dict(zip(_CONSTRAINT, names, strict=True)), **more)


def _table_constraints(inventory: Inventory) -> Iterator[_Record]:
    flags = {"is_deferrable": "NO", "initially_deferred": "NO", "enforced": "YES"}
    for each in _constraints(inventory):
        yield _about_constraint(each, constraint_type=each.type, nulls_distinct="YES", **flags)


def _key_column_usage(inventory: Inventory) -> Iterator[_Record]:
    for each in _constraints(inventory):
        for position, name in enumerate(each.columns, 1):
            yield _about_constraint(each, column_name=name, ordinal_position=position)


def _sqlite_master(inventory: Inventory) -> Iterator[_Record]:
    for item in inventory.relations():
        kind = "table" if isinstance(item.entry, TableEntry) else "view"
        text = creation_text(item) if item.entry else None
        yield {"type": kind, "name": item.name, "tbl_name": item.name, "rootpage": 0, "sql": text}


_TABLE = typed(VARCHAR, "table_catalog table_schema table_name")
_CONSTRAINT = typed(VARCHAR, "constraint_catalog constraint_schema constraint_name")
_NUMERIC = typed(INTEGER, "numeric_precision numeric_precision_radix numeric_scale")
_VIEW_FLAGS = typed(VARCHAR, "is_updatable is_insertable_into is_trigger_updatable") | typed(
    VARCHAR, "is_trigger_deletable is_trigger_insertable_into"
)
_SQLITE_MASTER: _Definition = (
    typed(VARCHAR, "type name tbl_name") | typed(INTEGER, "rootpage") | typed(VARCHAR, "sql"),
    _sqlite_master,
)


def _triples(prefixes: str) -> dict[str, Type]:
    parts = ("catalog", "schema", "name")
    return {f"{prefix}_{part}": VARCHAR for prefix in prefixes.split() for part in parts}


_TABLES: dict[str, _Definition] = {
    "schemata": (
        typed(VARCHAR, "catalog_name schema_name schema_owner")
        | _triples("default_character_set")
        | typed(VARCHAR, "sql_path"),
        _schemata,
    ),
    "tables": (
        _TABLE
        | typed(VARCHAR, "table_type self_referencing_column_name reference_generation")
        | _triples("user_defined_type")
        | typed(VARCHAR, "is_insertable_into is_typed commit_action TABLE_COMMENT"),
        _tables,
    ),
    "columns": (
        _TABLE
        | typed(VARCHAR, "column_name")
        | typed(INTEGER, "ordinal_position")
        | typed(VARCHAR, "column_default is_nullable data_type")
        | typed(INTEGER, "character_maximum_length character_octet_length")
        | _NUMERIC
        | typed(INTEGER, "datetime_precision")
        | typed(VARCHAR, "interval_type")
        | typed(INTEGER, "interval_precision")
        | _triples("character_set collation domain udt scope")
        | typed(BIGINT, "maximum_cardinality")
        | typed(VARCHAR, "dtd_identifier")
        | typed(BOOLEAN, "is_self_referencing is_identity")
        | typed(VARCHAR, "identity_generation identity_start identity_increment")
        | typed(VARCHAR, "identity_maximum identity_minimum")
        | typed(BOOLEAN, "identity_cycle")
        | typed(VARCHAR, "is_generated generation_expression")
        | typed(BOOLEAN, "is_updatable")
        | typed(VARCHAR, "COLUMN_COMMENT"),
        _columns,
    ),
    "views": (_TABLE | typed(VARCHAR, "view_definition check_option") | _VIEW_FLAGS, _views),
    "table_constraints": (
        _CONSTRAINT
        | _TABLE
        | typed(VARCHAR, "constraint_type is_deferrable initially_deferred")
        | typed(VARCHAR, "enforced nulls_distinct"),
        _table_constraints,
    ),
    "key_column_usage": (
        _CONSTRAINT
        | _TABLE
        | typed(VARCHAR, "column_name")
        | typed(BIGINT, "ordinal_position position_in_unique_constraint"),
        _key_column_usage,
    ),
}
