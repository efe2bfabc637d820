"""The table functions behind SHOW and PRAGMA, and those of DuckDB's that list a catalog.

The `duckdb_*` ones have the columns that mean something here, under DuckDB's names.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from olap.errors import ProgrammingError
from olap.formats.arguments import text, unknown
from olap.formats.table_call import TableCall
from olap.functions.surroundings import speaks_clickhouse
from olap.sql.administration import parse_name
from olap.statements.configuration import readable_size
from olap.statements.creation_text import creation_text
from olap.statements.describing import DESCRIPTION, columns_of
from olap.statements.entries import listed_names
from olap.statements.inventory import Inventory, visible_items
from olap.statements.listing import Listing, Row, typed
from olap.statements.options import SETTING_NAMES, current_value
from olap.statements.own_calls import version
from olap.statements.paths import MAIN, shown_schema
from olap.statements.system_tables import database_names
from olap.storage.schema import SequenceEntry, TableEntry, TypeEntry
from olap.types import BIGINT, BOOLEAN, INTEGER, VARCHAR, Type, list_of

_Function: TypeAlias = Callable[[TableCall, Inventory], Listing]
_Lister: TypeAlias = Callable[..., Iterable[Row]]

FUNCTIONS: dict[str, _Function] = {}

_PLACE = typed(VARCHAR, "database_name schema_name")


def _lists(name: str, types: dict[str, Type], names: range = range(1)) -> Callable[[_Lister], None]:
    """Declares a table function that takes so many `names`, each as a string."""

    def declare(rows: _Lister) -> None:
        def function(call: TableCall, inventory: Inventory) -> Listing:
            if call.options or len(call.arguments) not in names:
                raise ProgrammingError(f"{name} takes {'one name' if names[-1] else 'nothing'}")
            given = [parse_name(text("a name", each)) for each in call.arguments]
            return Listing.of(name, types, rows(inventory, *given))

        FUNCTIONS[name] = function

    return declare


@_lists("pragma_show_tables", typed(VARCHAR, "name"), range(2))
def _show_tables(inventory: Inventory, schema: tuple[str, ...] = ()) -> Iterable[Row]:
    snapshot = inventory.snapshot
    if not schema and not speaks_clickhouse():
        return zip(sorted(snapshot.names()))
    place = snapshot.schema(schema)
    changes = snapshot.changes_in(place.database)
    return zip(sorted(listed_names(changes.visible, place.schema) if changes else ()))


@_lists("pragma_schema_names", typed(VARCHAR, "name"))
def _schema_names(inventory: Inventory) -> Iterable[Row]:
    return zip(database_names(inventory))


@_lists("pragma_schema_exists", typed(BOOLEAN, "result"), range(1, 2))
def _schema_exists(inventory: Inventory, name: tuple[str, ...]) -> Iterable[Row]:
    return [(shown_schema(name[-1]).lower() in map(str.lower, database_names(inventory)),)]


@_lists("pragma_table_exists", typed(BOOLEAN, "result"), range(1, 2))
def _table_exists(inventory: Inventory, name: tuple[str, ...]) -> Iterable[Row]:
    return [(inventory.snapshot.locate(name) is not None,)]


@_lists("pragma_view_exists", typed(BOOLEAN, "result"), range(1, 2))
def _view_exists(inventory: Inventory, name: tuple[str, ...]) -> Iterable[Row]:
    located = inventory.snapshot.locate(name)
    return [(located is not None and not isinstance(located[1], TableEntry),)]


@_lists("pragma_show_create", typed(VARCHAR, "statement"), range(1, 2))
def _show_create(inventory: Inventory, name: tuple[str, ...]) -> Iterable[Row]:
    if (located := inventory.snapshot.locate(name)) is None:
        raise unknown("there is no table or view", ".".join(name), inventory.snapshot.names())
    items = [item for item in visible_items(located[0]) if item.entry is located[1]]
    return [(creation_text(item).removesuffix(";"),) for item in items]


@_lists(
    "pragma_show_tables_expanded",
    typed(VARCHAR, "database schema name")
    | typed(list_of(VARCHAR), "column_names column_types")
    | typed(BOOLEAN, "temporary"),
)
def _show_all_tables(inventory: Inventory) -> Iterator[Row]:
    for item in inventory.relations():
        columns = inventory.columns(item)
        names, types = [each.name for each in columns], [str(each.type) for each in columns]
        yield *item.path, names, types, item.is_temporary


@_lists("pragma_show_databases", typed(VARCHAR, "database_name"))
def _show_databases(inventory: Inventory) -> Iterable[Row]:
    return zip(sorted(each.name for each in inventory.snapshot.namespace.database.stores.values()))


@_lists("pragma_show_schemas", _PLACE | typed(BOOLEAN, "current"))
def _show_schemas(inventory: Inventory) -> Iterable[Row]:
    current = inventory.snapshot.namespace.current
    return [(*place, place == current) for place in sorted(inventory.schemas())]


@_lists("pragma_show", DESCRIPTION, range(1, 2))
def _show(inventory: Inventory, table: tuple[str, ...]) -> Iterable[Row]:
    return [column.row() for column in columns_of(inventory.select_all(table))]


@_lists(
    "pragma_table_info",
    {"cid": INTEGER, "name": VARCHAR, "type": VARCHAR}
    | {"notnull": BOOLEAN, "dflt_value": VARCHAR, "pk": BOOLEAN},
    range(1, 2),
)
def _table_info(inventory: Inventory, table: tuple[str, ...]) -> Iterator[Row]:
    for place, each in enumerate(columns_of(inventory.select_all(table))):
        yield place, each.name, str(each.type), each.not_null, each.default, each.key == "PRI"


@_lists("pragma_database_list", typed(BIGINT, "seq") | typed(VARCHAR, "name file"))
def _database_list(inventory: Inventory) -> Iterable[Row]:
    stores = inventory.snapshot.namespace.database.stores.values()
    return [(number, store.name, store.folder) for number, store in enumerate(stores)]


@_lists(
    "pragma_database_size", typed(VARCHAR, "database_name database_size memory_usage memory_limit")
)
def _database_size(inventory: Inventory) -> Iterator[Row]:
    database = inventory.snapshot.namespace.database
    for name, store in database.stores.items():
        entries = inventory.snapshot.require_database(name).transaction.entries.values()
        tables = [entry for entry in entries if isinstance(entry, TableEntry)]
        size = sum(part.data.size for table in tables for part in table.parts)
        yield store.name, *map(readable_size, (size, database.budget.used, database.budget.limit))


@_lists("pragma_version", typed(VARCHAR, "library_version"))
def _version(inventory: Inventory) -> Iterable[Row]:
    return [(version(),)]


@_lists("duckdb_settings", typed(VARCHAR, "name value"))
def _settings(inventory: Inventory) -> Iterator[Row]:
    for name in SETTING_NAMES:
        value = current_value(inventory.snapshot.namespace, name)
        shown = str(value).lower() if isinstance(value, bool) else str(value)
        yield "TimeZone" if name == "timezone" else name, shown


@_lists("duckdb_variables", typed(VARCHAR, "name type"))
def _variables(inventory: Inventory) -> Iterable[Row]:
    variables = inventory.snapshot.namespace.variables
    return [(name, str(value.type)) for name, value in variables.items()]


@_lists(
    "duckdb_databases", typed(VARCHAR, "database_name path") | typed(BOOLEAN, "internal readonly")
)
def _databases(inventory: Inventory) -> Iterable[Row]:
    stores = inventory.snapshot.namespace.database.stores.values()
    return [(each.name, each.folder, False, each.store.read_only) for each in stores]


@_lists("duckdb_schemas", _PLACE | typed(BOOLEAN, "internal"))
def _schemas(inventory: Inventory) -> Iterable[Row]:
    return [(database, schema, schema == MAIN) for database, schema in inventory.schemas()]


@_lists(
    "duckdb_tables",
    _PLACE
    | typed(VARCHAR, "table_name comment")
    | typed(BOOLEAN, "internal temporary has_primary_key")
    | typed(BIGINT, "estimated_size column_count")
    | typed(VARCHAR, "sql"),
)
def _tables(inventory: Inventory) -> Iterator[Row]:
    for item in inventory.relations():
        if isinstance(table := item.entry, TableEntry):
            rows = sum(p.data.rows - p.deleted_count for p in table.parts if not p.detached)
            flags = False, item.is_temporary, bool(table.schema.primary_key)
            width = len(inventory.columns(item))
            yield *item.path, item.comment, *flags, rows, width, creation_text(item)


@_lists(
    "duckdb_views",
    _PLACE
    | typed(VARCHAR, "view_name comment")
    | typed(BOOLEAN, "internal temporary")
    | typed(VARCHAR, "sql"),
)
def _views(inventory: Inventory) -> Iterator[Row]:
    for item in inventory.relations():
        if not isinstance(item.entry, TableEntry):
            definition = creation_text(item) if item.entry else None
            yield *item.path, item.comment, False, item.is_temporary, definition


@_lists(
    "duckdb_columns",
    _PLACE
    | typed(VARCHAR, "table_name column_name")
    | typed(INTEGER, "column_index")
    | {"comment": VARCHAR, "internal": BOOLEAN, "column_default": VARCHAR}
    | {"is_nullable": BOOLEAN, "data_type": VARCHAR},
)
def _columns(inventory: Inventory) -> Iterator[Row]:
    for item in inventory.relations():
        for place, each in enumerate(inventory.columns(item), 1):
            rules = each.stored and each.stored.comment, False, each.default, not each.not_null
            yield *item.path, each.name, place, *rules, str(each.type)


@_lists(
    "duckdb_indexes",
    _PLACE | typed(VARCHAR, "index_name table_name") | typed(BOOLEAN, "is_unique"),
)
def _indexes(inventory: Inventory) -> Iterator[Row]:
    for item in inventory.relations():
        indexes = item.entry.schema.indexes if isinstance(item.entry, TableEntry) else ()
        for name, is_unique in {index.name: index.unique for index in indexes}.items():
            yield item.database, item.schema, name, item.name, is_unique


@_lists(
    "duckdb_sequences",
    _PLACE
    | {"sequence_name": VARCHAR, "temporary": BOOLEAN}
    | typed(BIGINT, "start_value min_value max_value increment_by")
    | {"cycle": BOOLEAN, "sql": VARCHAR},
)
def _sequences(inventory: Inventory) -> Iterator[Row]:
    for item in inventory.items():
        if isinstance(each := item.entry, SequenceEntry):
            numbers = each.start, each.least, each.greatest, each.increment
            yield *item.path, item.is_temporary, *numbers, each.cycles, creation_text(item)


@_lists(
    "duckdb_types",
    _PLACE
    | typed(VARCHAR, "type_name logical_type")
    | {"internal": BOOLEAN, "labels": list_of(VARCHAR)},
)
def _types(inventory: Inventory) -> Iterator[Row]:
    for item in inventory.items():
        if isinstance(item.entry, TypeEntry):
            kind = item.entry.type.kind
            yield *item.path, kind.value, False, item.entry.type.labels
