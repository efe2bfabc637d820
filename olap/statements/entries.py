"""Turn what the catalog lists into what the binder reads: a table to scan, or a view to expand."""

from functools import partial

from olap.binder.catalog import View
from olap.errors import InternalError
from olap.statements.hidden_columns import hidden_expression
from olap.statements.paths import MAIN, split_path
from olap.statements.stored_sql import dialect_of, parse_stored_query
from olap.storage.parts.reader import PartCache
from olap.storage.schema import (
    ColumnSchema,
    Entry,
    MaterializedViewEntry,
    Relation,
    SkipIndex,
    TableEntry,
    TableSchema,
    ViewEntry,
)
from olap.storage.table import MergeTreeTable
from olap.storage.transactions.transaction import Transaction

INNER_PREFIX = ".inner."  # of the name of a table that a materialized view owns


def open_entry(
    entry: Relation, transaction: Transaction, cache: PartCache
) -> MergeTreeTable | View:
    if isinstance(entry, ViewEntry):
        query = parse_stored_query(entry.query)
        return View(
            entry.name, query, entry.query.text, dialect_of(entry.query), entry.column_names
        )
    return open_table(table_behind(entry, transaction), transaction, cache)


def open_table(entry: TableEntry, transaction: Transaction, cache: PartCache) -> MergeTreeTable:
    columns = entry.schema.columns
    computed = {
        each.id: partial(hidden_expression, each.computed) for each in columns if each.computed
    }
    return MergeTreeTable.open(entry, transaction.files, cache, computed=computed)


def table_behind(entry: TableEntry | MaterializedViewEntry, transaction: Transaction) -> TableEntry:
    """A table itself, or the one that holds a materialized view's rows."""
    table = entry if isinstance(entry, TableEntry) else transaction.table(entry.target)
    if table is None:
        raise InternalError(f'the table of the materialized view "{entry.name}" is missing')
    return table


def visible_columns(schema: TableSchema) -> tuple[ColumnSchema, ...]:
    return tuple([column for column in schema.columns if column.computed is None])


def indexes_by_name(schema: TableSchema) -> dict[str, list[SkipIndex]]:
    by_name: dict[str, list[SkipIndex]] = {}
    for index in schema.indexes:
        by_name.setdefault(index.name, []).append(index)
    return by_name


def constraint_keys(schema: TableSchema) -> list[tuple[int, ...]]:
    """The unique keys that no CREATE UNIQUE INDEX has made."""
    keys = list(schema.unique_keys)
    for indexes in indexes_by_name(schema).values():
        if indexes[0].unique:
            keys.remove(tuple([index.column for index in indexes]))
    return keys


def listed_names(transaction: Transaction, schema: str = MAIN) -> list[str]:
    """Of the tables and views in a schema."""
    entries = [entry for entry in transaction.entries.values() if isinstance(entry, Relation)]
    paths = [split_path(each.name) for each in entries if not each.name.startswith(INNER_PREFIX)]
    return [path.name for path in paths if path.schema.lower() == schema.lower()]


def kind_of(entry: Entry) -> str:
    if isinstance(entry, TableEntry):
        return "table"
    return "view" if isinstance(entry, ViewEntry) else "materialized view"
