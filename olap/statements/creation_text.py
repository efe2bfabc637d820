"""The CREATE statement that makes an entry of the catalog anew, without its rows."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from olap.errors import InternalError
from olap.keywords import quoted
from olap.statements.entries import constraint_keys, indexes_by_name, table_behind, visible_columns
from olap.statements.inventory import Item
from olap.statements.paths import MAIN, split_path
from olap.statements.sequences import first_lap, is_used_up, values_at
from olap.storage.schema import (
    ColumnSchema,
    Engine,
    MacroEntry,
    MaterializedViewEntry,
    SchemaEntry,
    SequenceEntry,
    SkipIndex,
    TableEntry,
    TableSchema,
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


def _definition(schema: TableSchema) -> str:
    elements = list(map(_column, visible_columns(schema)))
    for key in dict.fromkeys(constraint_keys(schema)):
        kind = "PRIMARY KEY" if key == schema.primary_key else "UNIQUE"
        elements.append(f"{kind} {_keys(schema, key)}")
    elements += [f"CHECK ({check.text})" for check in schema.checks]
    for index, *_ in filter(_is_inline, indexes_by_name(schema).values()):
        elements.append(f"INDEX {quoted(index.name)} {_key(schema, [index.column])}{_kind(index)}")
    return " ".join([f"({', '.join(elements)})", *_clauses(schema)])


def _column(column: ColumnSchema) -> str:
    words = [quoted(column.name), str(column.type)]
    if column.generated:
        words.append(f"GENERATED ALWAYS AS ({column.generated.text})")
    if column.default:
        words.append(f"DEFAULT {column.default.text}")
    if column.not_null:
        words.append("NOT NULL")
    if codec := column.codec:
        words.append(f"CODEC({codec.name}{f'({codec.level})' if codec.level else ''})")
    return " ".join(words)


def _keys(schema: TableSchema, ids: Sequence[int]) -> str:
    columns = map(schema.column, ids)
    return f"({', '.join(c.computed.text if c.computed else quoted(c.name) for c in columns)})"


def _key(schema: TableSchema, ids: Sequence[int]) -> str:
    """Parentheses around one expression would become part of its text."""
    return _keys(schema, ids)[1:-1] if len(ids) == 1 else _keys(schema, ids)


def _is_inline(indexes: Sequence[SkipIndex]) -> bool:
    return len(indexes) == 1 and not indexes[0].unique


def _kind(index: SkipIndex) -> str:
    parameter = "" if index.parameter is None else f"({Decimal(repr(index.parameter)):f})"
    return f" TYPE {index.kind}{parameter} GRANULARITY {index.granularity}"


def _clauses(schema: TableSchema) -> Iterator[str]:
    if schema.engine is not Engine.PLAIN:
        arguments = _keys(schema, schema.engine_columns)
        yield f"ENGINE = {schema.engine}{arguments if schema.engine_columns else ''}"
    if schema.partition_by:
        yield f"PARTITION BY {_key(schema, schema.partition_by)}"
    if schema.order_by or schema.engine is not Engine.PLAIN:
        yield f"ORDER BY {_key(schema, schema.order_by)}"
    if schema.primary_key_length != len(schema.order_by):
        yield f"PRIMARY KEY {_key(schema, schema.order_by[: schema.primary_key_length])}"
    if schema.ttl:
        yield f"TTL {schema.ttl.text}"
    if schema.settings:
        yield f"SETTINGS {', '.join(f'{name} = {value}' for name, value in schema.settings)}"
