"""Plan samples. Each row draws a lot, and the sample is the rows with the least, in their order."""

import random
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap._kernels import sampling
from olap.execution.flows import Context, Flow
from olap.execution.pipelines import Stage, Task
from olap.execution.scans import Buffered, scan_in_memory
from olap.plan.expressions import Column
from olap.plan.nodes import Sample, Sampling
from olap.plan.printing import format_node
from olap.types import UBIGINT

_LOTS = 2**63
_BUCKETS = 2**14
_BUCKET_WIDTH = _LOTS // _BUCKETS


def plan_sample(context: Context, node: Sample, needed: Collection[Column]) -> Flow:
    flow = context.plan(node.child, needed, ())
    kept = [column for column in flow.columns if column in needed]
    positions, lot = [flow.columns.index(column) for column in kept], Column("lot", UBIGINT)
    lottery, size = _lottery(node)
    seeds = random.Random(node.seed)
    for pipeline in flow.pipelines:
        draw = partial(lottery, positions, seeds.getrandbits(64), size)
        pipeline.stages.append(Stage(partial(format_node, node), draw))
    flow.columns = [*kept, lot]
    if node.rows is None and node.method is not Sampling.RESERVOIR:
        return flow

    drawn = Buffered(context, flow, "by lot")
    winners = _Winners(drawn, size, node.percent)
    drawn.filled.sink = replace(drawn.filled.sink, finish=lambda _: winners.find_bound())
    return scan_in_memory(
        context, lambda: "Rows of the least lots", winners.pieces, kept, [drawn.filled]
    )


class _Winners:
    """The rows of the least lots: `percent` of all or else `size`. The lot is their last column.

    No step holds all lots. They are counted by their first bits, and only one bucket is sorted.
    """

    def __init__(self, drawn: Buffered, size: int, percent: float | None) -> None:
        self._drawn, self._size, self._percent = drawn, size, percent
        self._bound = _LOTS

    def find_bound(self) -> Iterator[Sequence[Task]]:
        rows, percent = len(self._drawn), self._percent
        wanted = self._size if percent is None else int(percent / 100 * rows + 0.5)
        if wanted >= rows:
            return
        counts, lock = np.zeros(_BUCKETS, np.int64), threading.Lock()
        close_calls = []

        def count(start: int, stop: int) -> None:
            found = np.bincount(self._lots(start, stop) // _BUCKET_WIDTH, minlength=_BUCKETS)
            with lock:
                counts[:] += found

        def collect(start: int, stop: int) -> None:
            lots = self._lots(start, stop)
            close_calls.append(lots[lots // _BUCKET_WIDTH == bucket])

        yield [partial(count, *ends) for ends in pairwise(self._drawn.cuts())]
        bucket = int(np.searchsorted(counts.cumsum(), wanted, "right"))
        yield [partial(collect, *ends) for ends in pairwise(self._drawn.cuts())]
        self._bound = int(np.sort(np.concatenate(close_calls))[wanted - counts[:bucket].sum()])

    def pieces(self) -> Iterator[Callable[[], pa.Table]]:
        return (partial(self._piece, *ends) for ends in pairwise(self._drawn.cuts()))

    def _piece(self, start: int, stop: int) -> pa.Table:
        table = self._drawn.slice(start, stop)
        table = table.filter(table.columns[-1].to_numpy() < np.uint64(self._bound))
        return table.select(range(table.num_columns - 1))

    def _lots(self, start: int, stop: int) -> NDArray[np.int64]:
        return np.asarray(self._drawn.slice(start, stop).columns[-1]).view(np.int64)


def _lottery(node: Sample) -> tuple[Callable[[list[int], int, int], sampling.RowLottery], int]:
    """The operator, and its bound or size."""
    if node.rows is not None:
        return sampling.Reservoir, min(node.rows, _LOTS // 2)
    if node.method is Sampling.RESERVOIR:
        return sampling.RowLottery, _LOTS
    bound = int(min(node.percent or 0, 100) / 100 * _LOTS)
    return sampling.BatchLottery if node.method is Sampling.SYSTEM else sampling.RowLottery, bound
