"""The CREATE statement that makes an entry of the catalog anew, without its rows."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from olap.binder.declared_types import quoted_name, spelling_of
from olap.dialects import Dialect
from olap.errors import InternalError
from olap.keywords import quoted
from olap.statements.clusters import CLUSTER
from olap.statements.describing import codec_text, default_texts
from olap.statements.entries import constraint_keys, indexes_by_name, table_behind
from olap.statements.inventory import Item
from olap.statements.paths import MAIN, shown_schema, split_path
from olap.statements.sequences import first_lap, is_used_up, values_at
from olap.storage.schema import (
    ColumnSchema,
    Engine,
    Entry,
    MacroEntry,
    MaterializedViewEntry,
    SchemaEntry,
    SequenceEntry,
    SkipIndex,
    Sql,
    TableEntry,
    TableSchema,
    TtlRule,
    TypeEntry,
    ViewEntry,
)


def qualified(name: str) -> str:
    """An entry's name as SQL."""
    schema, last, _ = split_path(name)
    return quoted(last) if schema == MAIN else f"{quoted(schema)}.{quoted(last)}"


def string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def creation_text(item: Item) -> str:
    entry, changes = item.entry, item.changes
    if entry is None or changes is None:
        raise InternalError("a frame has no definition")
    name = qualified(entry.name)
    match entry:
        case TableEntry():
            text = f"TABLE {name}{_definition(entry.schema)}"
        case ViewEntry():
            columns = f" ({', '.join(map(quoted, entry.column_names))})" * bool(entry.column_names)
            text = f"VIEW {name}{columns} AS {entry.query.text}"
        case MaterializedViewEntry():
            target = table_behind(entry, changes.transaction)
            into = f" TO {qualified(target.name)}"
            into = _definition(target.schema) if entry.owns_target else into
            text = f"MATERIALIZED VIEW {name}{into} AS {entry.query.text}"
        case SchemaEntry():
            text = f"SCHEMA {name}"
        case TypeEntry():
            text = f"TYPE {name} AS {entry.type}"
        case MacroEntry():
            text = f"MACRO {name}{entry.overloads.text}"
        case SequenceEntry():
            text = (
                f"SEQUENCE {name} {_numbers(entry, changes.owner.counters.of(entry).drawn(entry))}"
            )
    return f"CREATE {'TEMP ' * item.is_temporary}{text};"


def index_texts(table: TableEntry) -> Iterator[str]:
    """CREATE INDEX for those that the table's own statement cannot define."""
    for name, indexes in indexes_by_name(table.schema).items():
        if not _is_inline(indexes):
            keys = _keys(table.schema, [index.column for index in indexes])
            kind = "UNIQUE INDEX" if indexes[0].unique else "INDEX"
            how = _kind(indexes[0]).removesuffix(" TYPE bloom_filter GRANULARITY 1")  # the default
            yield f"CREATE {kind} {quoted(name)} ON {qualified(table.name)} {keys}{how};"


def _numbers(sequence: SequenceEntry, drawn: int) -> str:
    """It starts where it now stands, or at its last value if it has none left."""
    number = first_lap(sequence) - 1 if is_used_up(sequence, drawn) else drawn
    start = values_at(sequence, number, 1)[0].as_py()
    return (
        f"INCREMENT BY {sequence.increment} MINVALUE {sequence.least}"
        f" MAXVALUE {sequence.greatest} START {start} {'' if sequence.cycles else 'NO '}CYCLE"
    )


def is_of_clickhouse(entry: Entry, table: TableEntry | None) -> bool:
    """Whether only that dialect can make the entry anew. `table` has its rows, if any has."""
    is_declared = table is not None and any(c.declared_type for c in table.schema.declared_columns)
    return is_declared or any(sql.dialect == Dialect.CLICKHOUSE for sql in texts_of(entry, table))


def texts_of(entry: Entry, table: TableEntry | None) -> list[Sql]:
    texts: list[Sql | None] = []
    match entry:
        case ViewEntry(query=sql) | MaterializedViewEntry(query=sql) | MacroEntry(overloads=sql):
            texts.append(sql)
    if table:
        texts += [check.sql for check in table.schema.checks]
        for rule in table.schema.ttl_rules:
            texts += [rule.expiry, rule.where, *dict(rule.assignments).values()]
        for column in (*table.schema.columns, *table.schema.unstored):
            texts += [column.computed, column.generated, column.default, column.ttl]
    return list(filter(None, texts))


def _definition(schema: TableSchema) -> str:
    """Its types are spelled as they were declared."""
    is_declared = any(column.declared_type for column in schema.declared_columns)
    elements = [(_declared_column if is_declared else _column)(c) for c in schema.declared_columns]
    for key in dict.fromkeys(constraint_keys(schema)):
        kind = "PRIMARY KEY" if key == schema.primary_key and not is_declared else "UNIQUE"
        elements.append(f"{kind} {_keys(schema, key)}")
    for check in schema.checks:
        name = f"CONSTRAINT {quoted(check.name)} " * bool(check.name)
        elements.append(f"{name}{'CHECK' if check.is_checked else 'ASSUME'} ({check.sql.text})")
    for name, indexes in indexes_by_name(schema).items():
        if _is_inline(indexes):
            keys = _key(schema, [index.column for index in indexes])
            elements.append(f"INDEX {quoted(name)} {keys}{_kind(indexes[0])}")
    clauses = list(_clauses(schema))
    if is_declared:
        clauses = [f"ENGINE = {engine_text(schema)}"]
        clauses += [f"COMMENT {_escaped(schema.comment)}"] if schema.comment else []
    return " ".join([f"({', '.join(elements)})", *clauses])


def engine_text(schema: TableSchema) -> str:
    """The engine, also if it is the usual one, and the clauses that belong to it."""
    text = " ".join(_clauses(schema))
    if text.startswith("ENGINE = "):
        return text.removeprefix("ENGINE = ")
    return f"{schema.engine}{' ORDER BY tuple()' * (not schema.order_by)} {text}".rstrip()


def _column(column: ColumnSchema) -> str:
    words = [quoted(column.name), _type(column), *_expression(column)]
    return " ".join([*words, *["NOT NULL"] * column.not_null, *_keeping(column)])


def _type(column: ColumnSchema) -> str:
    function = column.simple_aggregate
    return f"SimpleAggregateFunction({function}, {column.type})" if function else str(column.type)


def _declared_column(column: ColumnSchema) -> str:
    words = [quoted_name(column.name), spelling_of(column), *_expression(column)]
    words += [f"COMMENT {_escaped(column.comment)}"] if column.comment else []
    return " ".join([*words, *_keeping(column)])


def _expression(column: ColumnSchema) -> Iterable[str]:
    if column.generated:
        return [f"GENERATED ALWAYS AS ({column.generated.text})"]
    return filter(None, default_texts(column))


def _keeping(column: ColumnSchema) -> Iterator[str]:
    if codec := codec_text(column):
        yield f"CODEC({codec})"
    if column.ttl:
        yield f"TTL {column.ttl.text}"


def _escaped(text: str) -> str:
    return string(text.replace("\\", "\\\\"))


def _keys(schema: TableSchema, ids: Sequence[int]) -> str:
    columns = map(schema.column, ids)
    return f"({', '.join(c.computed.text if c.computed else quoted(c.name) for c in columns)})"


def _key(schema: TableSchema, ids: Sequence[int]) -> str:
    """Parentheses around one expression would become part of its text."""
    return _keys(schema, ids)[1:-1] if len(ids) == 1 else _keys(schema, ids)


def _is_inline(indexes: Sequence[SkipIndex]) -> bool:
    first = indexes[0]
    return not first.unique and (len(indexes) == 1 or bool(first.declared_kind))


def _kind(index: SkipIndex) -> str:
    return f" TYPE {index_type(index)} GRANULARITY {index.granularity}"


def index_type(index: SkipIndex) -> str:
    parameter = "" if index.parameter is None else f"({Decimal(repr(index.parameter)):f})"
    return index.declared_kind or index.kind + parameter


def _engine_arguments(schema: TableSchema) -> Iterator[str]:
    if sharding := schema.sharding:
        yield from map(string, (CLUSTER, shown_schema(sharding.schema), sharding.table))
        yield from [sharding.key.text] if sharding.key else ()
    yield from map(string, schema.replication or ())
    if ids := schema.engine_columns:
        is_tuple = schema.engine is Engine.SUMMING and ids[1:]
        yield _keys(schema, ids) if is_tuple else _keys(schema, ids)[1:-1]


def _clauses(schema: TableSchema) -> Iterator[str]:
    if schema.engine_name != Engine.PLAIN:
        arguments = ", ".join(_engine_arguments(schema))
        yield f"ENGINE = {schema.engine_name}{f'({arguments})' * bool(arguments)}"
    if schema.partition_by:
        yield f"PARTITION BY {_key(schema, schema.partition_by)}"
    if schema.order_by or schema.engine not in (Engine.PLAIN, Engine.NULL, Engine.DISTRIBUTED):
        yield f"ORDER BY {_key(schema, schema.order_by)}"
    if schema.primary_key_length != len(schema.order_by):
        yield f"PRIMARY KEY {_key(schema, schema.order_by[: schema.primary_key_length])}"
    if schema.sample_by:
        yield f"SAMPLE BY {_key(schema, schema.sample_by)}"
    if schema.ttl_rules:  # a GROUP BY would take the next rule for one of its keys
        rules = sorted(
            schema.ttl_rules, key=lambda rule: bool(rule.group_by and not rule.assignments)
        )
        yield f"TTL {', '.join(_ttl_rule(schema, rule) for rule in rules)}"
    if schema.settings:
        yield f"SETTINGS {', '.join(f'{name} = {value}' for name, value in schema.settings)}"


def _ttl_rule(schema: TableSchema, rule: TtlRule) -> str:
    words = [rule.expiry.text]
    if rule.where:
        words.append(f"WHERE {rule.where.text}")
    if rule.group_by:
        words.append(f"GROUP BY {_keys(schema, rule.group_by)[1:-1]}")
    if sets := [f"{quoted(schema.column(c).name)} = {sql.text}" for c, sql in rule.assignments]:
        words.append(f"SET {', '.join(sets)}")
    return " ".join(words)
