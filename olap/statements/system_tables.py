"""`system.parts`, `system.tables` and `system.columns`, with ClickHouse's column names.

Invariant: they show the snapshot of the transaction that asks, with its own changes.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import xxhash

from olap.plan.table import Table
from olap.statements.listing import Listing, Row, typed
from olap.statements.paths import split_path
from olap.storage.parts.reader import Part, PartCache
from olap.storage.schema import MaterializedViewEntry, PartEntry, Relation, TableEntry, TableSchema
from olap.storage.transactions.transaction import Transaction
from olap.types import BIGINT, BOOLEAN, VARCHAR, Type

_PLAIN_PARTITION = re.compile(r"-?[0-9]{1,20}")
_DATE_PARTITION = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


class _Catalog(NamedTuple):
    transaction: Transaction
    cache: PartCache

    def tables(self) -> list[tuple[str, TableEntry]]:
        """By name. What a materialized view keeps for itself goes by the view's name."""
        entries = self.transaction.entries.values()
        owners = {
            each.target: each.name
            for each in entries
            if isinstance(each, MaterializedViewEntry) and each.owns_target
        }
        tables = [(owners.get(e.id, e.name), e) for e in entries if isinstance(e, TableEntry)]
        return sorted(tables, key=lambda each: each[0])

    def open(self, part: PartEntry) -> Part:
        return self.cache.open(part.data, self.transaction.files)


def system_table(name: str, transaction: Transaction, cache: PartCache) -> Table | None:
    """`name` is `parts` or the like, with or without `system.` before it."""
    name = name.lower().removeprefix("system.")
    if name not in _TABLES:
        return None
    types, list_rows = _TABLES[name]
    return Listing.of(f"system.{name}", types, list_rows(_Catalog(transaction, cache)))


def part_name(part: PartEntry) -> str:
    return f"{_partition_id(part.partition)}_{part.first_block}_{part.last_block}_{part.level}"


def _partition_id(partition: str) -> str:
    """As in ClickHouse, a number or a date stands for itself, and anything else is hashed."""
    if not partition:
        return "all"
    if _PLAIN_PARTITION.fullmatch(partition):
        return partition
    if _DATE_PARTITION.fullmatch(partition):
        return partition.replace("-", "")
    return xxhash.xxh3_128_hexdigest(partition.encode())


def _place(name: str) -> tuple[str, str]:
    """What ClickHouse calls a database is a schema here."""
    return split_path(name)[:2]


def _parts(catalog: _Catalog) -> Iterator[Row]:
    for name, table in catalog.tables():
        for part in table.parts:
            data = part.data
            yield (
                *(*_place(name), part_name(part), part.partition, _partition_id(part.partition)),
                *(data.layout.value, not part.detached, data.rows, part.deleted_count),
                *(catalog.open(part).granule_count, data.size),
                *(part.first_block, part.last_block, part.level, data.id),
            )


def _tables(catalog: _Catalog) -> Iterator[Row]:
    stored = dict(catalog.tables())
    for entry in sorted(catalog.transaction.entries.values(), key=lambda each: each.name):
        table = stored.get(entry.name)
        if isinstance(entry, TableEntry):
            if table is not None:
                yield *_place(entry.name), entry.schema.engine.value, *_totals(table), None
        elif isinstance(entry, Relation):
            engine = "MaterializedView" if isinstance(entry, MaterializedViewEntry) else "View"
            totals = ("", "", "", None, None, None) if table is None else _totals(table)
            yield *_place(entry.name), engine, *totals, entry.query.text


def _totals(table: TableEntry) -> Row:
    schema = table.schema
    keys = schema.partition_by, schema.order_by, _primary_key(schema)
    parts = [part for part in table.parts if not part.detached]
    return (
        *(", ".join(schema.column(id_).name for id_ in key) for key in keys),
        sum(part.data.rows - part.deleted_count for part in parts),
        sum(part.data.size for part in parts),
        len(parts),
    )


def _primary_key(schema: TableSchema) -> tuple[int, ...]:
    return schema.order_by[: schema.primary_key_length]


def _columns(catalog: _Catalog) -> Iterator[Row]:
    for name, table in catalog.tables():
        schema = table.schema
        parts = [catalog.open(part) for part in table.parts if not part.detached]
        keys = schema.partition_by, schema.order_by, _primary_key(schema)
        for position, column in enumerate(schema.columns, 1):
            if column.computed is None:
                codec = column.codec
                yield (
                    *(*_place(name), column.name, str(column.type), position),
                    *(not column.not_null, column.default and column.default.text),
                    codec and (f"{codec.name}({codec.level})" if codec.level else codec.name),
                    sum(part.column_bytes(column.id) for part in parts),
                    *(column.id in key for key in keys),
                )


_TABLES: dict[str, tuple[dict[str, Type], Callable[[_Catalog], Iterable[Row]]]] = {
    "parts": (
        typed(VARCHAR, "database table name partition partition_id part_type")
        | typed(BOOLEAN, "active")
        | typed(BIGINT, "rows deleted_rows marks bytes_on_disk")
        | typed(BIGINT, "min_block_number max_block_number level")
        | typed(VARCHAR, "uuid"),
        _parts,
    ),
    "tables": (
        typed(VARCHAR, "database name engine partition_key sorting_key primary_key")
        | typed(BIGINT, "total_rows total_bytes parts")
        | typed(VARCHAR, "as_select"),
        _tables,
    ),
    "columns": (
        typed(VARCHAR, "database table name type")
        | typed(BIGINT, "position")
        | typed(BOOLEAN, "is_nullable")
        | typed(VARCHAR, "default_expression compression_codec")
        | typed(BIGINT, "data_compressed_bytes")
        | typed(BOOLEAN, "is_in_partition_key is_in_sorting_key is_in_primary_key"),
        _columns,
    ),
}
