"""Turn what the catalog lists into what the binder reads: a table to scan, or a view to expand."""

from collections.abc import Mapping, Sequence
from functools import partial

from olap.binder.catalog import View
from olap.errors import InternalError
from olap.statements.hidden_columns import hidden_expression, lasting_condition
from olap.statements.paths import MAIN, split_path
from olap.statements.stored_sql import dialect_of, parse_stored_query, reads_column
from olap.storage.parts.reader import PartCache
from olap.storage.schema import (
    ColumnSchema,
    Engine,
    Entry,
    MaterializedViewEntry,
    Relation,
    SkipIndex,
    Sql,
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
    conditions = [partial(lasting_condition, sql) for sql in _kept_conditions(entry.schema)]
    return MergeTreeTable.open(entry, transaction.files, cache, computed, conditions)


def _kept_conditions(schema: TableSchema) -> list[Sql]:
    """None if merges change values, since they check nothing."""
    if not schema.checks or (
        schema.engine in (Engine.SUMMING, Engine.AGGREGATING)
        or any(rule.group_by for rule in schema.ttl_rules)
        or any(column.ttl for column in schema.columns)
    ):
        return []
    return [check.sql for check in schema.checks if check.holds]


def table_behind(entry: TableEntry | MaterializedViewEntry, transaction: Transaction) -> TableEntry:
    """A table itself, or the one that holds a materialized view's rows."""
    table = entry if isinstance(entry, TableEntry) else transaction.table(entry.target)
    if table is None:
        raise InternalError(f'the table of the materialized view "{entry.name}" is missing')
    return table


def visible_columns(schema: TableSchema) -> tuple[ColumnSchema, ...]:
    return tuple([column for column in schema.columns if column.computed is None])


def columns_behind(schema: TableSchema, ids: Sequence[int]) -> set[int]:
    """These columns, and those that the hidden ones among them are computed from."""
    texts = [sql for id_ in ids if (sql := schema.column(id_).computed)]
    read = [c.id for c in visible_columns(schema) if any(reads_column(t, c.name) for t in texts)]
    return {*ids, *read}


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


def listed_names(named: Mapping[str, Entry], schema: str = MAIN) -> list[str]:
    """Of the tables and views in a schema."""
    entries = [entry for entry in named.values() if isinstance(entry, Relation)]
    paths = [split_path(each.name) for each in entries if not each.name.startswith(INNER_PREFIX)]
    return [path.name for path in paths if path.schema.lower() == schema.lower()]


def kind_of(entry: Entry) -> str:
    if isinstance(entry, TableEntry):
        return "table"
    return "view" if isinstance(entry, ViewEntry) else "materialized view"
