"""Plan the operators that go by a row's position among all rows: LIMIT n% and POSITIONAL JOIN.

Their inputs are buffered in order. What is left to do copies no value, and is scanned in parallel.
Inputs that have spilled are read back a piece at a time.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TypeAlias

import pyarrow as pa

from olap.execution.flows import Context, Flow
from olap.execution.scans import Buffered, scan_in_memory
from olap.formats.buffers import table_of
from olap.plan.expressions import Column
from olap.plan.nodes import PercentLimit, Plan, PositionalJoin
from olap.plan.printing import format_node

_PADDING_ROWS = 1 << 16  # one array of NULLs this long is used again and again
_Rows: TypeAlias = pa.Table | Iterator[Callable[[], pa.Table]]


def plan_percent_limit(context: Context, node: PercentLimit, needed: Collection[Column]) -> Flow:
    rows = _buffer(context, node.child, needed)

    def cut() -> _Rows:
        start = min(node.offset, len(rows))
        stop = min(start + int(node.percent / 100 * len(rows)), len(rows))
        return _read(rows.slice, start, stop, [rows])

    return scan_in_memory(context, partial(format_node, node), cut, rows.columns, [rows.filled])


def plan_positional_join(
    context: Context, node: PositionalJoin, needed: Collection[Column]
) -> Flow:
    sides = [_buffer(context, side, needed) for side in (node.left, node.right)]

    def side_by_side(start: int, stop: int) -> pa.Table:
        columns = [column for side in sides for column in side.slice(start, stop).columns]
        return table_of([_padded(column, stop - start) for column in columns], stop - start)

    def join() -> _Rows:
        return _read(side_by_side, 0, max(map(len, sides)), sides)

    columns = [column for side in sides for column in side.columns]
    context.nullable.update(columns)
    filled = [side.filled for side in sides]
    return scan_in_memory(context, lambda: "Positional join", join, columns, filled)


def _read(
    rows: Callable[[int, int], pa.Table], start: int, stop: int, sources: Sequence[Buffered]
) -> _Rows:
    if not any(source.is_spilled for source in sources):
        return rows(start, stop)
    cuts = {cut for source in sources for cut in source.cuts() if start < cut < stop}
    return (partial(rows, *ends) for ends in pairwise(sorted({start, *cuts, stop})))


def _buffer(context: Context, node: Plan, needed: Collection[Column]) -> Buffered:
    kept = [column for column in node.columns if column in needed]
    return Buffered(context, context.keep(context.plan(node, set(kept), ()), kept), "in order")


def _padded(column: pa.ChunkedArray, count: int) -> pa.ChunkedArray:
    missing = count - len(column)
    nulls = pa.nulls(min(missing, _PADDING_ROWS), column.type)
    padding = [nulls[: missing - start] for start in range(0, missing, _PADDING_ROWS)]
    return pa.chunked_array([*column.chunks, *padding], column.type)
