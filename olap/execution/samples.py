"""Plan samples. Each row draws a lot, and the sample is the rows with the least, in their order."""

import random
from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import pyarrow as pa

from olap._kernels import sampling
from olap.execution.flows import Context, Flow
from olap.execution.pipelines import Stage
from olap.execution.scans import Buffered, scan_in_memory
from olap.plan.expressions import Column
from olap.plan.nodes import Sample, Sampling
from olap.plan.printing import format_node
from olap.types import UBIGINT

_LOTS = 2**63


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

    def winners() -> pa.Table:
        table = drawn.table()
        count = size if node.percent is None else int(node.percent / 100 * len(table) + 0.5)
        if count < len(table):
            lots = table.column(len(kept)).to_numpy()
            table = table.filter(lots < np.partition(lots, count)[count])
        return table.select(range(len(kept)))

    return scan_in_memory(context, lambda: "Rows of the least lots", winners, kept, [drawn.filled])


def _lottery(node: Sample) -> tuple[Callable[[list[int], int, int], sampling.RowLottery], int]:
    """The operator, and its bound or size."""
    if node.rows is not None:
        return sampling.Reservoir, min(node.rows, _LOTS // 2)
    if node.method is Sampling.RESERVOIR:
        return sampling.RowLottery, _LOTS
    bound = int(min(node.percent or 0, 100) / 100 * _LOTS)
    return sampling.BatchLottery if node.method is Sampling.SYSTEM else sampling.RowLottery, bound
