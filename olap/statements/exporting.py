"""EXPORT DATABASE and IMPORT DATABASE, in DuckDB's layout.

A folder has `schema.sql`, a file for each table, and `load.sql`, which has a COPY for each file.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from olap.binder.sources import scan
from olap.errors import NotSupportedError, OperationalError, ProgrammingError
from olap.formats.encodings import Encoding, TextEncoding
from olap.formats.publishing import new_file
from olap.formats.typed_columns import held_as_text
from olap.functions import explicit_cast
from olap.keywords import quoted
from olap.plan.expressions import Expression
from olap.sql import syntax
from olap.sql.objects import parse_overloads
from olap.sql.parser import parse
from olap.sql.syntax_statements import CopyFrom, ExportDatabase, Statement
from olap.sql.walking import nodes_in
from olap.statements.copy_options import Options, take_compression, take_csv, take_encoding
from olap.statements.copying_out import destination, write_file
from olap.statements.creation_text import (
    creation_text,
    index_texts,
    is_of_clickhouse,
    qualified,
    string,
)
from olap.statements.depth import with_room
from olap.statements.entries import open_table, table_behind, visible_columns
from olap.statements.inventory import Item, items_in
from olap.statements.namespace import Snapshot
from olap.statements.paths import MAIN
from olap.statements.sequences import is_used_up
from olap.statements.stored_sql import cursor_over, parse_stored_expression, parse_stored_query
from olap.statements.stores import Changes
from olap.storage.schema import (
    ColumnSchema,
    MacroEntry,
    MaterializedViewEntry,
    Relation,
    Role,
    SchemaEntry,
    SequenceEntry,
    TableEntry,
    TypeEntry,
    ViewEntry,
)
from olap.types import Kind

_Encode: TypeAlias = Callable[[Mapping[str, Expression]], Encoding]

_SCHEMA_FILE, _LOAD_FILE = "schema.sql", "load.sql"
_ZONED = (Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS, Kind.TIMETZ)
# Parquet's types, as they are read, cannot hold the greatest values of these.
_AS_TEXT = (Kind.HUGEINT, Kind.TIMESTAMP_S, Kind.TIMESTAMP_MS)
_IMPORT_OPTIONS = {
    name: f"{name} false" for name in ("header", "auto_detect", "allow_quoted_nulls")
}
_EXPORT_OPTIONS = {
    "csv": {"delimiter", "header"},
    "parquet": {"compression", "compression_level"},
}


def export_database(snapshot: Snapshot, command: ExportDatabase, options: Options) -> None:
    """`load.sql` goes first and comes back last, so that half an export cannot be imported."""
    changes = snapshot.require_database(command.database or snapshot.namespace.current.database)
    (format_, encode, reading), folder = _format(options), command.folder
    items = items_in(changes)
    for item in items:
        _require_exportable(item)
    definitions = list(_definitions(items))
    local = destination(snapshot.namespace, folder).access.fenced(folder)
    try:
        os.makedirs(local, exist_ok=True)
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(local, _LOAD_FILE))
    except (OSError, ValueError) as error:
        raise OperationalError(f'cannot export to "{folder}": {error}') from None
    copies, stems = [], set[str]()
    for item, table in _in_feeding_order(changes, items):
        stem = _unused(item.name if item.schema == MAIN else f"{item.schema}_{item.name}", stems)
        path = os.path.join(folder, f"{stem}.{format_}")
        _write_table(snapshot, changes, table, path, encode)
        copies.append(f"COPY {_name(item)} FROM {string(path)} ({reading});")
    for name, lines in ((_SCHEMA_FILE, definitions), (_LOAD_FILE, copies)):
        with new_file(destination(snapshot.namespace, os.path.join(folder, name))) as file:
            file.write("".join(f"{line}\n" for line in lines).encode())


def import_database(snapshot: Snapshot, folder: str, run: Callable[[str], None]) -> None:
    """`run` takes a script, and carries it out in `snapshot`."""
    snapshot.namespace.require_writer()
    scripts = [os.path.join(folder, name) for name in (_SCHEMA_FILE, _LOAD_FILE)]
    definitions, loads = map(_read, map(snapshot.namespace.file_access().fenced, scripts))
    copies = list(map(_load, parse(loads)))
    before = {entry.id for entry in _stored_tables(snapshot)}
    run(definitions)
    for parts, source, options in copies:
        name = ".".join(map(quoted, (snapshot.namespace.current.database, *parts)))
        located = snapshot.locate((snapshot.namespace.current.database, *parts))
        if located is None or isinstance(located[1], ViewEntry):
            raise ProgrammingError(f"{_LOAD_FILE} names {name}, which is not a table")
        table = table_behind(located[1], located[0].transaction)
        if table.parts and table.id not in before:  # a materialized view has filled it meanwhile
            run(f"TRUNCATE {name}")
        names = ", ".join([quoted(column.name) for column in _written_columns(table)])
        path = os.path.join(folder, os.path.basename(source))
        run(f"COPY {name} ({names}) FROM {string(path)} ({options})")


def _require_exportable(item: Item) -> None:
    if item.table and item.table.schema.sharding:
        raise NotSupportedError(f"exporting {_name(item)} is not supported: it is Distributed")
    table, problem = item.table, None
    if item.entry and is_of_clickhouse(item.entry, table):
        problem = "it was defined in ClickHouse's dialect"
    elif table and any(column.role is Role.MATERIALIZED for column in table.schema.columns):
        problem = "it has a MATERIALIZED column"
    elif table and any(part.detached for part in table.parts):
        problem = "it has detached parts"
    if problem:
        raise NotSupportedError(
            f"exporting {_name(item)} is not supported: {problem}. Copy the database's folder"
        )


def _name(item: Item) -> str:
    return qualified(item.entry.name if item.entry else item.name)


def _unused(name: str, taken: set[str]) -> str:
    """A file's name, of letters and digits whatever the table's is."""
    stem = first = re.sub("[^a-z0-9]", "_", name.lower())[:100] or "_"
    while stem in taken:
        stem = f"{first}_{len(taken)}" if stem == first else f"{stem}_"
    taken.add(stem)
    return stem


def _definitions(items: Sequence[Item]) -> Iterator[str]:
    for kind in (SchemaEntry, TypeEntry, SequenceEntry):
        yield from (creation_text(item) for item in items if isinstance(item.entry, kind))
    for item in items:
        if isinstance(sequence := item.entry, SequenceEntry) and item.changes:
            drawn = item.changes.owner.counters.of(sequence).drawn(sequence)
            if is_used_up(sequence, drawn):
                yield f"SELECT nextval({string(_name(item))});"
    zone = ""
    for item in _in_order_of_use([i for i in items if isinstance(i.entry, Relation | MacroEntry)]):
        zones = _zones(item)
        if len(zones) > 1:
            raise NotSupportedError(
                f"exporting {_name(item)} is not supported: it was defined in several time zones"
            )
        if zones and zones != {zone}:
            (zone,) = zones
            yield f"SET TimeZone = {string(zone)};"
        entry = item.entry
        schema = entry.query.schema if isinstance(entry, MaterializedViewEntry) else ""
        if schema not in ("", MAIN):
            yield from (f"USE {quoted(schema)};", creation_text(item), f"USE {MAIN};")
        else:
            yield creation_text(item)
        if isinstance(entry, TableEntry):
            yield from index_texts(entry)
        yield from _comments(item)


def _zones(item: Item) -> set[str]:
    """Those that its text was stored with. Without a column that has a zone, any one will do."""
    texts = [item.entry.query] if isinstance(item.entry, MaterializedViewEntry) else []
    if isinstance(item.entry, TableEntry):
        schema = item.entry.schema
        computed = [column.computed or column.generated for column in schema.columns]
        expiries = [rule.expiry for rule in schema.ttl_rules] + [c.ttl for c in schema.columns]
        texts = [*(check.sql for check in schema.checks), *filter(None, [*expiries, *computed])]
        if not any(column.type.contains(*_ZONED) for column in schema.columns):
            texts = texts[:1]
    return {text.time_zone for text in texts} - {""}


def _comments(item: Item) -> Iterator[str]:
    kind = "TABLE" if isinstance(item.entry, TableEntry) else "VIEW"
    if item.comment is not None:
        yield f"COMMENT ON {kind} {_name(item)} IS {string(item.comment)};"
    for column in item.table.schema.declared_columns if item.table else ():
        if column.comment is not None:
            name = f"{_name(item)}.{quoted(column.name)}"
            yield f"COMMENT ON COLUMN {name} IS {string(column.comment)};"


def _in_order_of_use(items: Sequence[Item]) -> list[Item]:
    """Each after those that it names. A namesake in another schema counts too."""
    places: dict[tuple[bool, str], list[int]] = {}
    for place, item in enumerate(items):
        places.setdefault((isinstance(item.entry, MacroEntry), item.name.lower()), []).append(place)
    needs = [[p for key in _mentions(item) for p in places.get(key, ())] for item in items]
    first = sorted(range(len(items)), key=lambda p: not isinstance(items[p].entry, TableEntry))
    return [items[place] for place in _needs_first(first, needs)]


def _mentions(item: Item) -> Iterator[tuple[bool, str]]:
    """The names in its text, each with whether it is called."""
    roots: Iterable[syntax.Node] = ()
    match item.entry:
        case ViewEntry(query=query) | MaterializedViewEntry(query=query):
            roots = [parse_stored_query(query)]
        case MacroEntry(overloads=overloads):
            roots = with_room(lambda: parse_overloads(cursor_over(overloads)))
        case TableEntry(schema=schema):
            roots = [parse_stored_expression(c.default) for c in schema.columns if c.default]
    for node in (node for root in roots for node in nodes_in(root)):
        if isinstance(node, syntax.NamedTable):
            yield False, node.parts[-1].lower()
        elif isinstance(node, syntax.Call | syntax.TableFunction):
            yield True, node.name


def _needs_first(places: Iterable[int], needs: Sequence[Sequence[int]]) -> Iterator[int]:
    seen: set[int] = set()
    pending: list[tuple[int | None, Iterator[int]]] = [(None, iter(places))]
    while pending:
        needed = next((each for each in pending[-1][1] if each not in seen), None)
        if needed is not None:
            seen.add(needed)
            pending.append((needed, iter(needs[needed])))
        elif (done := pending.pop()[0]) is not None:
            yield done


def _in_feeding_order(changes: Changes, items: Sequence[Item]) -> list[tuple[Item, TableEntry]]:
    """A materialized view's target comes after its source, whose loading adds rows to it."""
    entries = changes.transaction.entries.values()
    views = [entry for entry in entries if isinstance(entry, MaterializedViewEntry)]
    tables = [
        (item, table)
        for item in items
        if (table := item.table) and getattr(item.entry, "owns_target", True)
    ]
    places = {table.id: place for place, (_, table) in enumerate(tables)}
    needs = [[places[v.source] for v in views if v.target == table.id] for _, table in tables]
    return [tables[place] for place in _needs_first(range(len(tables)), needs)]


def _written_columns(table: TableEntry) -> list[ColumnSchema]:
    return [column for column in visible_columns(table.schema) if column.generated is None]


def _write_table(
    snapshot: Snapshot, changes: Changes, table: TableEntry, path: str, encode: _Encode
) -> None:
    whole = scan(open_table(table, changes.transaction, changes.cache))
    by_name = dict(zip(whole.names, whole.outputs, strict=True))
    columns = {column.name: by_name[column.name] for column in _written_columns(table)}
    write_file(snapshot.namespace, whole.plan, encode(columns), path)


def _format(options: Options) -> tuple[str, _Encode, str]:
    """Its name, how a table is encoded, and the options of the COPY that reads one."""
    name = options.text("format", "csv").lower()
    if name not in ("csv", "parquet"):
        raise NotSupportedError(f"the format {name} is not supported. Use CSV or PARQUET")
    for other in options.left.keys() - _EXPORT_OPTIONS[name]:
        raise NotSupportedError(f"the option {other} of EXPORT DATABASE is not supported")
    compression = take_compression(options, name, "")
    style = take_csv(options, ",", [])

    def encode(columns: Mapping[str, Expression]) -> Encoding:
        if name == "csv":
            return TextEncoding(list(columns), list(columns.values()), style, compression)
        held = {n: explicit_cast(c, held_as_text(c.type, _AS_TEXT)) for n, c in columns.items()}
        return take_encoding(Options([]), name, compression, held)

    layout = f", delimiter {string(style.delimiter)}, quote '\"', header {style.has_header:d}"
    reading = f"{layout}, allow_quoted_nulls false" if name == "csv" else ""
    return name, encode, f"FORMAT '{name}'{reading}"


def _load(statement: Statement) -> tuple[tuple[str, ...], str, str]:
    """The table, the file and the options. Nothing about an exported CSV needs guessing."""
    match statement.command:
        case CopyFrom(table=table, columns=None, path=syntax.Constant(value=str(path))) as copy:
            given = {each.name: statement.source[slice(*each.span)] for each in copy.options}
            usual = {} if "parquet" in given.get("format", "").lower() else _IMPORT_OPTIONS
            return _in_schema(table.parts), path, ", ".join((usual | given).values())
    error = ProgrammingError(f"{_LOAD_FILE} can only copy whole tables from files")
    raise error.at(statement.source, *statement.command.span)


def _in_schema(name: Sequence[str]) -> tuple[str, ...]:
    return (MAIN, *name)[-2:]


def _stored_tables(snapshot: Snapshot) -> list[TableEntry]:
    entries = snapshot.require_database(snapshot.namespace.current.database).transaction.entries
    return [entry for entry in entries.values() if isinstance(entry, TableEntry)]


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", newline="") as file:
            return file.read()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise OperationalError(f'cannot read "{path}": {reason}') from None
