"""Plan the operators that go by a row's position among all rows: LIMIT n% and POSITIONAL JOIN.

Their inputs are buffered in order. What is left to do copies no value, and is scanned in parallel.
"""

from collections.abc import Collection
from functools import partial

import pyarrow as pa

from olap.execution.flows import Context, Flow
from olap.execution.scans import Buffered, scan_in_memory
from olap.formats.buffers import table_of
from olap.plan.expressions import Column
from olap.plan.nodes import PercentLimit, Plan, PositionalJoin
from olap.plan.printing import format_node

_PADDING_ROWS = 1 << 16  # one array of NULLs this long is used again and again


def plan_percent_limit(context: Context, node: PercentLimit, needed: Collection[Column]) -> Flow:
    rows = _buffer(context, node.child, needed)

    def cut() -> pa.Table:
        table = rows.table()
        start = min(node.offset, len(table))
        return table.slice(start, min(int(node.percent / 100 * len(table)), len(table) - start))

    return scan_in_memory(context, partial(format_node, node), cut, rows.columns, [rows.filled])


def plan_positional_join(
    context: Context, node: PositionalJoin, needed: Collection[Column]
) -> Flow:
    sides = [_buffer(context, side, needed) for side in (node.left, node.right)]

    def side_by_side() -> pa.Table:
        tables = [side.table() for side in sides]
        count = max(map(len, tables))
        padded = [_padded(column, count) for table in tables for column in table.columns]
        return table_of(padded, count)

    columns = [column for side in sides for column in side.columns]
    context.nullable.update(columns)
    filled = [side.filled for side in sides]
    return scan_in_memory(context, lambda: "Positional join", side_by_side, columns, filled)


def _buffer(context: Context, node: Plan, needed: Collection[Column]) -> Buffered:
    kept = [column for column in node.columns if column in needed]
    return Buffered(context, context.keep(context.plan(node, set(kept), ()), kept), "in order")


def _padded(column: pa.ChunkedArray, count: int) -> pa.ChunkedArray:
    missing = count - len(column)
    nulls = pa.nulls(min(missing, _PADDING_ROWS), column.type)
    padding = [nulls[: missing - start] for start in range(0, missing, _PADDING_ROWS)]
    return pa.chunked_array([*column.chunks, *padding], column.type)
