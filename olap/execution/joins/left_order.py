"""Keep the order of a sorted left side through a join that spills.

In memory the left rows stream past the table, so a subquery's ORDER BY still holds above an IN or a
lookup. Partitions lose it. So the left rows are numbered, and the joined ones sorted by that.
"""

from collections.abc import Callable, Sequence
from functools import partial

from olap._kernels.pipeline import Operator, Run, Source
from olap._kernels.program import Program
from olap._kernels.streaming import Compute
from olap.execution import packing
from olap.execution.flows import Context, Flow
from olap.execution.joins.matching import FLAGS_RIGHT
from olap.execution.pipelines import Feed, Supply
from olap.execution.programs import Compiler
from olap.execution.sorting import Sorter
from olap.execution.workers import Workers
from olap.plan import nodes
from olap.plan.expressions import Column, SortKey
from olap.types import UBIGINT

# What a NumberingSink adds.
NUMBERS = Column("morsel", UBIGINT), Column("count", UBIGINT)


def is_sorted(plan: nodes.Plan) -> bool:
    """Whether the rows come in the order of an ORDER BY."""
    match plan:
        case nodes.Sort() | nodes.TopN():
            return True
        case nodes.Project() | nodes.Filter() | nodes.Limit() | nodes.LimitBy() | nodes.Unnest():
            return is_sorted(plan.child)
        case nodes.Join() | nodes.AsofJoin():
            return plan.kind not in FLAGS_RIGHT and is_sorted(plan.left)
    return False


class LeftOrder:
    """Sorts a join's rows, which have the NUMBERS and then `columns`."""

    def __init__(self, context: Context, columns: Sequence[Column]) -> None:
        # The sort needs no constants, so this compiler's are never repeated.
        self._context, self._columns = context.fork(Compiler(context.budget)), columns
        self._context.nullable.update(columns)
        self._sorted: Feed | None = None  # kept, as later operators point to its strings

    def start(self, join: Callable[[Run], Supply], run: Run) -> Supply:
        context, columns = self._context, self._columns
        joined = Flow.of(Feed(lambda: "Join partitions", join), [*NUMBERS, *columns])
        payload = [packing.as_payload(column) for column in columns]
        sorter = Sorter(context, joined, [*map(SortKey, NUMBERS)], payload, "the result of a join")
        filled = sorter.into_runs(lambda: "Sort by the left rows' numbers")
        Workers(context.settings, run.budget, run.signal).run_here([filled])
        if run.signal.is_set:
            return Supply(Source, 0)
        merged = sorter.merged(filled)
        self._sorted = merged.pipelines[0].feed
        unpacked = map(packing.unpack, merged.columns, [column.type for column in columns])
        supply = self._sorted.start(run)
        unpack = context.compile(unpacked, merged).program
        return Supply(partial(_Unpacking, supply.open, unpack), supply.morsels)


class _Unpacking(Source):
    """A source and the projection after it, as one."""

    def __init__(self, open_source: Callable[[], Source], program: Program) -> None:
        self._source, self._compute = open_source(), Compute(program)

    def attach(self, run: Run, next: Operator | None) -> None:
        self._source.attach(run, self._compute)
        self._compute.attach(run, next)

    def drain(self) -> None:
        self._source.drain()
