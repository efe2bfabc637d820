"""The tables of the database `system`, with ClickHouse's column names.

Invariant: they show the snapshot of the transaction that asks, with its own changes. In
ClickHouse's dialect, types and partitions are spelled its way.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from olap.binder.catalog import View
from olap.dialects import Dialect
from olap.errors import NotSupportedError
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.table import Table
from olap.statements.clusters import is_remote
from olap.statements.creation_text import creation_text, engine_text, index_type
from olap.statements.describing import codec_text, columns_for_describing, default_texts
from olap.statements.entries import columns_behind, indexes_by_name
from olap.statements.inventory import Inventory, Item, visible_items
from olap.statements.listing import Listing, Row, typed
from olap.statements.paths import shown_schema
from olap.statements.stored_sql import parse_stored_query
from olap.statements.stores import Changes
from olap.statements.wire_columns import described_type
from olap.storage.part_names import part_name, partition_id
from olap.storage.parts.reader import Part
from olap.storage.schema import (
    ColumnSchema,
    MaterializedViewEntry,
    PartEntry,
    Relation,
    Sql,
    TableEntry,
    TableSchema,
    ViewEntry,
)
from olap.types import BIGINT, BOOLEAN, VARCHAR, Type

_VIEWS = {
    "one": "SELECT 0 AS dummy",
    "numbers": f"SELECT number FROM numbers({2**63 - 1})",
    "numbers_mt": f"SELECT number FROM numbers({2**63 - 1})",
}
_OWN_DATABASES = ("INFORMATION_SCHEMA", "information_schema", "system")
_STRING_OR_MOMENT = re.compile(r"'(?:[^']|'')*'|([0-9]{4}-[0-9]{2}-[0-9]{2}[0-9 :.]*)")


class _Catalog(NamedTuple):
    inventory: Inventory
    changes: Changes

    def relations(self) -> list[Item]:
        return [item for item in visible_items(self.changes) if isinstance(item.entry, Relation)]

    def tables(self) -> list[tuple[Item, TableEntry]]:
        """What a materialized view keeps for itself goes by the view's name."""
        return [(item, table) for item in self.relations() if (table := _own_table(item))]

    def open(self, part: PartEntry) -> Part:
        return self.changes.cache.open(part.data, self.changes.transaction.files)


def system_table(name: str, inventory: Inventory) -> Table | View | None:
    if name in _VIEWS:
        query = parse_stored_query(Sql(_VIEWS[name], Dialect.CLICKHOUSE))
        return View(f"system.{name}", query, _VIEWS[name], Dialect.CLICKHOUSE)
    if name not in _TABLES:
        if speaks_clickhouse():
            raise NotSupportedError(f"system.{name} is not supported")
        return None
    types, list_rows = _TABLES[name]
    return Listing.of(f"system.{name}", types, list_rows(_Catalog(inventory, _store(inventory))))


def database_names(inventory: Inventory) -> list[str]:
    """What ClickHouse calls a database is a schema here."""
    return sorted([*map(shown_schema, _store(inventory).schemas()), *_OWN_DATABASES])


def _store(inventory: Inventory) -> Changes:
    return inventory.snapshot.require_database(inventory.snapshot.namespace.current.database)


def _own_table(item: Item) -> TableEntry | None:
    is_borrowed = isinstance(item.entry, MaterializedViewEntry) and not item.entry.owns_target
    return None if is_borrowed else item.table


def _place(item: Item) -> tuple[str, str]:
    return shown_schema(item.schema), item.name


def _attached(table: TableEntry) -> list[PartEntry]:
    return [part for part in table.parts if not part.detached]


def _databases(catalog: _Catalog) -> Iterator[Row]:
    for name in database_names(catalog.inventory):
        yield name, "Memory" if name in _OWN_DATABASES[:2] else "Atomic", ""


def _parts(catalog: _Catalog) -> Iterator[Row]:
    for item, table in catalog.tables():
        for part in () if table.schema.engine_alias else _attached(table):
            data, partition = part.data, part.partition
            rows = data.rows - part.deleted_count * speaks_clickhouse()
            yield (
                *(*_place(item), part_name(part), _shown(partition), partition_id(partition)),
                *(data.layout.value, True, rows, part.deleted_count),
                *(catalog.open(part).granule_count, data.size),
                *(part.first_block, part.last_block, part.level, data.id),
            )


def _shown(partition: str) -> str:
    if not speaks_clickhouse():
        return partition
    if partition.startswith("("):
        return _STRING_OR_MOMENT.sub(lambda each: f"'{each[1]}'" if each[1] else each[0], partition)
    return (
        partition[1:-1].replace("''", "'") if partition.startswith("'") else partition or "tuple()"
    )


def _detached_parts(catalog: _Catalog) -> Iterator[Row]:
    for item, table in catalog.tables():
        for part in [each for each in table.parts if each.detached]:
            yield (
                *(*_place(item), partition_id(part.partition), part_name(part), ""),
                *(part.data.size, part.first_block, part.last_block, part.level),
            )


def _indexes(catalog: _Catalog) -> Iterator[Row]:
    for item, table in catalog.tables():
        for name, indexes in indexes_by_name(table.schema).items():
            kind, keys = index_type(indexes[0]), _names(table.schema, [i.column for i in indexes])
            yield *_place(item), name, kind.partition("(")[0], kind, keys, indexes[0].granularity


def _tables(catalog: _Catalog) -> Iterator[Row]:
    for item in catalog.relations():
        entry, table = item.entry, _own_table(item)
        totals = _totals(table) if table else ("", "", "", "", None, None, None, None)
        if table and is_remote(catalog.changes, table):
            totals = (*totals[:4], None, None, None, None)
        if isinstance(entry, TableEntry):
            engine, query = entry.schema.engine_name, _nothing()
        else:
            assert isinstance(entry, ViewEntry | MaterializedViewEntry)
            engine = "View" if isinstance(entry, ViewEntry) else "MaterializedView"
            query = entry.query.text
        full = engine_text(entry.schema) if isinstance(entry, TableEntry) else ""
        text = creation_text(item).removesuffix(";")
        yield (
            *_place(item),
            engine,
            *totals,
            query,
            full,
            text,
            item.comment or "",
            item.name,
            False,
        )


def _nothing() -> str | None:
    return "" if speaks_clickhouse() else None


def _totals(table: TableEntry) -> Row:
    schema, parts = table.schema, _attached(table)
    partition_key, *other_keys = [_names(schema, key) for key in _keys(schema)]
    is_tuple = speaks_clickhouse() and len(schema.partition_by) > 1
    return (
        f"({partition_key})" if is_tuple else partition_key,
        *other_keys,
        sum(part.data.rows - part.deleted_count for part in parts),
        sum(part.data.size for part in parts),
        *(len(parts), len(parts)),
    )


def _names(schema: TableSchema, ids: Sequence[int]) -> str:
    return ", ".join(schema.column(id_).name for id_ in ids)


def _keys(schema: TableSchema) -> tuple[tuple[int, ...], ...]:
    primary_key = schema.order_by[: schema.primary_key_length]
    return schema.partition_by, schema.order_by, primary_key, schema.sample_by


def _columns(catalog: _Catalog) -> Iterator[Row]:
    for item in catalog.relations():
        table = _own_table(item)
        parts = list(map(catalog.open, _attached(table))) if table else []
        keys = (
            [columns_behind(table.schema, key) for key in _keys(table.schema)]
            if table
            else [set()] * 4
        )
        columns = table.schema.declared_columns if table else _view_columns(catalog, item)
        for position, column in enumerate(columns, 1):
            kind, default = default_texts(column)
            type_, codec = str(column.type), codec_text(column)
            if speaks_clickhouse():
                type_, codec = described_type(column), codec and f"CODEC({codec})"
            yield (
                *(*_place(item), column.name, type_, position, not column.not_null),
                *(kind, default or _nothing(), codec or _nothing(), column.comment or ""),
                sum(part.column_bytes(column.id) for part in parts),
                *(column.id in key for key in keys),
            )


def _view_columns(catalog: _Catalog, item: Item) -> list[ColumnSchema]:
    query = catalog.inventory.query_of(item) if speaks_clickhouse() else None
    return columns_for_describing(query) if query else []


_TABLES: dict[str, tuple[dict[str, Type], Callable[[_Catalog], Iterable[Row]]]] = {
    "databases": (typed(VARCHAR, "name engine comment"), _databases),
    "parts": (
        typed(VARCHAR, "database table name partition partition_id part_type")
        | typed(BOOLEAN, "active")
        | typed(BIGINT, "rows deleted_rows marks bytes_on_disk")
        | typed(BIGINT, "min_block_number max_block_number level")
        | typed(VARCHAR, "uuid"),
        _parts,
    ),
    "detached_parts": (
        typed(VARCHAR, "database table partition_id name reason")
        | typed(BIGINT, "bytes_on_disk min_block_number max_block_number level"),
        _detached_parts,
    ),
    "data_skipping_indices": (
        typed(VARCHAR, "database table name type type_full expr") | typed(BIGINT, "granularity"),
        _indexes,
    ),
    "tables": (
        typed(VARCHAR, "database name engine partition_key sorting_key primary_key sampling_key")
        | typed(BIGINT, "total_rows total_bytes parts active_parts")
        | typed(VARCHAR, "as_select engine_full create_table_query comment table")
        | typed(BOOLEAN, "is_temporary"),
        _tables,
    ),
    "columns": (
        typed(VARCHAR, "database table name type")
        | typed(BIGINT, "position")
        | typed(BOOLEAN, "is_nullable")
        | typed(VARCHAR, "default_kind default_expression compression_codec comment")
        | typed(BIGINT, "data_compressed_bytes")
        | typed(BOOLEAN, "is_in_partition_key is_in_sorting_key is_in_primary_key")
        | typed(BOOLEAN, "is_in_sampling_key"),
        _columns,
    ),
}
