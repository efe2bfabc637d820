"""The CREATE statement that makes an entry of the catalog anew, without its rows."""

from collections.abc import Iterator, Sequence

from olap.errors import InternalError
from olap.keywords import quoted
from olap.statements.entries import table_behind, visible_columns
from olap.statements.inventory import Item
from olap.statements.paths import MAIN, split_path
from olap.statements.sequences import values_at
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
    for name, indexes in _indexes_by_name(table.schema).items():
        if not _is_inline(indexes):
            keys = _keys(table.schema, [index.column for index in indexes])
            kind = "UNIQUE INDEX" if indexes[0].unique else "INDEX"
            yield f"CREATE {kind} {quoted(name)} ON {qualified(table.name)} {keys};"


def _numbers(sequence: SequenceEntry, drawn: int) -> str:
    """It starts where it now stands."""
    start = values_at(sequence, drawn, 1)[0].as_py() if sequence.cycles else None
    if start is None:
        start = sequence.start + drawn * sequence.increment
    return (
        f"INCREMENT BY {sequence.increment} MINVALUE {sequence.least}"
        f" MAXVALUE {sequence.greatest} START {start} {'' if sequence.cycles else 'NO '}CYCLE"
    )


def _definition(schema: TableSchema) -> str:
    elements = list(map(_column, visible_columns(schema)))
    indexes = _indexes_by_name(schema)
    indexed = [tuple([i.column for i in each]) for each in indexes.values() if each[0].unique]
    for key in schema.unique_keys:
        if key == schema.primary_key:
            elements.append(f"PRIMARY KEY {_keys(schema, key)}")
        elif key not in indexed:
            elements.append(f"UNIQUE {_keys(schema, key)}")
    elements += [f"CHECK ({check.text})" for check in schema.checks]
    elements += [_index(schema, each[0]) for each in indexes.values() if _is_inline(each)]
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


def _indexes_by_name(schema: TableSchema) -> dict[str, list[SkipIndex]]:
    by_name: dict[str, list[SkipIndex]] = {}
    for index in schema.indexes:
        by_name.setdefault(index.name, []).append(index)
    return by_name


def _is_inline(indexes: Sequence[SkipIndex]) -> bool:
    return len(indexes) == 1 and not indexes[0].unique


def _index(schema: TableSchema, index: SkipIndex) -> str:
    parameter = "" if index.parameter is None else f"({index.parameter:.18f}".rstrip("0") + "0)"
    return (
        f"INDEX {quoted(index.name)} {_keys(schema, [index.column])}"
        f" TYPE {index.kind}{parameter} GRANULARITY {index.granularity}"
    )


def _clauses(schema: TableSchema) -> Iterator[str]:
    if schema.engine is not Engine.PLAIN:
        arguments = _keys(schema, schema.engine_columns)
        yield f"ENGINE = {schema.engine}{arguments if schema.engine_columns else ''}"
    if schema.partition_by:
        yield f"PARTITION BY {_keys(schema, schema.partition_by)}"
    if schema.order_by or schema.engine is not Engine.PLAIN:
        yield f"ORDER BY {_keys(schema, schema.order_by)}"
    if schema.primary_key_length != len(schema.order_by):
        yield f"PRIMARY KEY {_keys(schema, schema.order_by[: schema.primary_key_length])}"
    if schema.ttl:
        yield f"TTL {schema.ttl.text}"
    if schema.settings:
        yield f"SETTINGS {', '.join(f'{name} = {value}' for name, value in schema.settings)}"
