"""DESCRIBE and SHOW TABLES."""

from collections.abc import Iterable

from olap.plan.expressions import Column
from olap.plan.nodes import Plan, Project, Query, Scan
from olap.statements.entries import primary_key
from olap.statements.rows import Rows, StoredRows
from olap.storage.table import MergeTreeTable


def describe(query: Query) -> Rows:
    nulls, keys, defaults = zip(*[_rules(query.plan, each) for each in query.outputs], strict=True)
    return StoredRows.of_texts(
        {
            "column_name": query.names,
            "column_type": [str(column.type) for column in query.outputs],
            "null": nulls,
            "key": keys,
            "default": defaults,
            "extra": [None] * len(query.names),
        }
    )


def show_tables(names: Iterable[str]) -> Rows:
    return StoredRows.of_texts({"name": sorted(names)})


def _rules(plan: Plan, output: Column) -> tuple[str, str | None, str | None]:
    """Whether NULL is allowed, the key and the default, for a column that is a table's own."""
    while isinstance(plan, Project):
        plan = plan.child
    if not (
        isinstance(plan, Scan)
        and isinstance(plan.table, MergeTreeTable)
        and output in plan.positions
    ):
        return "YES", None, None
    schema = plan.table.entry.schema
    column = schema.columns[plan.positions[output]]
    key = "UNI" if any(column.id in key for key in schema.unique_keys) else None
    default = column.default.text if column.default else None
    null = "NO" if column.not_null else "YES"
    return null, "PRI" if column.id in primary_key(schema) else key, default
