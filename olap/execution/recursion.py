"""Plan recursive CTEs.

A recursion is the source of a pipeline, and runs a round whenever that wants more rows. What the
step computes without the CTE's rows is done once before the first round, the tables of its joins
included. If the rest only streams, its operators are made once too, and a small round never leaves
the kernels. Any other step holds state, and is planned anew for each round.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from textwrap import indent

from olap._kernels import recursion
from olap._kernels.pipeline import Run, Source
from olap._kernels.rows import RowLayout
from olap.execution import packing
from olap.execution.flows import Context, Flow, RuntimeFilter
from olap.execution.joins import build_once
from olap.execution.joins.matching import FLAGS_RIGHT, SWAPPED
from olap.execution.pipelines import Feed, MetaPipeline, Sink, Supply, describe, in_running_order
from olap.execution.programs import Compiler
from olap.execution.scans import Buffered
from olap.execution.workers import Workers, largest_vector
from olap.plan import nodes
from olap.plan.expressions import Column
from olap.plan.nodes import AsofJoin, Join, Plan, Recursion, SharedScan, With
from olap.plan.printing import format_node
from olap.plan.traversal import children, map_children, walk_plan, with_children
from olap.types import BOOLEAN

_STREAMING = (nodes.Filter, nodes.Project, nodes.Unnest, nodes.UnionAll)


def plan_recursion(context: Context, node: Recursion, needed: Collection[Column]) -> Flow:
    rounds = _open_rounds(context, node)
    started = _into_rounds(context, node, rounds, node.start, 0)
    step = _Step(context, node, rounds, started)
    outputs = [column for column in node.columns if column in needed]
    fields = [node.columns.index(column) for column in outputs]
    rows = rounds.result if node.using_key else rounds.working

    def start(run: Run) -> Supply:
        workers = Workers(step.settings, run.budget, run.signal)
        run_round, chains = partial(step.run_round, workers), step.open_chains(workers)
        return Supply(partial(recursion.RecursionScan, rounds, rows, fields, run_round, chains), 1)

    feed = Feed(lambda: f"{format_node(node)}, each round:\n{step.describe()}", start)
    flow = Flow.of(feed, map(packing.stand_in, outputs), step.earlier)
    context.nullable.update(outputs)
    return context.restore(flow, outputs)


def _keys(node: Recursion) -> Sequence[Column]:
    return node.using_key or (node.columns if node.distinct else ())


def _open_rounds(context: Context, node: Recursion) -> recursion.Rounds:
    budget = context.budget
    layout = RowLayout([], [(packing.stand_in(c).type, True) for c in node.columns], budget)
    if not _keys(node):
        return recursion.Rounds(layout, budget)
    keys = RowLayout([(packing.as_key(column).type, True) for column in _keys(node)], [], budget)
    if not node.using_key:
        return recursion.DistinctRounds(layout, keys, budget)
    keyed = recursion.ChangingRounds if node.distinct else recursion.KeyedRounds
    return keyed(layout, keys, budget)


def _into_rounds(
    context: Context, node: Recursion, rounds: recursion.Rounds, plan: Plan, side: int
) -> MetaPipeline:
    sources = {column: both[side] for column, both in node.sources.items()}
    flow = context.plan(plan, set(sources.values()), ())
    keys = context.compile([packing.as_key(sources[c]) for c in _keys(node)], flow).program
    values = context.compile(map(packing.as_payload, sources.values()), flow).program
    for earlier, later in pairwise(flow.pipelines):  # the last row of a key wins
        later.waits_for.append(earlier)
    label = f"Add to {node.key.name}"
    return flow.into(Sink(lambda: label, lambda _: recursion.RoundSink(rounds, keys, values)))


@dataclass(frozen=True)
class _RoundRows:
    """The working rows, or the result so far."""

    name: str
    rows: recursion.RowList
    columns: tuple[Column, ...]
    filled: MetaPipeline

    def read(
        self, context: Context, sources: dict[Column, Column], filters: Sequence[RuntimeFilter]
    ) -> Flow:
        fields = [self.columns.index(source) for source in sources.values()]
        scan = partial(recursion.RowScan, self.rows, fields)
        feed = Feed(
            lambda: f"Scan {self.name}",
            lambda run: Supply(scan, self.rows.morsels(run.vector_size)),
        )
        context.nullable.update(sources)
        return context.restore(Flow.of(feed, map(packing.stand_in, sources)), list(sources))


class _Step:
    """`earlier` must all be done before the first round."""

    def __init__(
        self, context: Context, node: Recursion, rounds: recursion.Rounds, started: MetaPipeline
    ) -> None:
        self.settings, self._node, self._rounds = context.settings, node, rounds
        if any(_reads(each, {node.recurring}) for each in walk_plan(node.step)):
            rounds.keep_result()
        for key, name, rows in (
            (node.key, f"the last round of {node.key.name}", rounds.working),
            (node.recurring, f"all rounds of {node.key.name}", rounds.result),
        ):
            context.shared[key] = _RoundRows(name, rows, node.columns, started)
        hoisting = _Hoisting(context, {node.key, node.recurring})
        self._plan = hoisting.rewrite(node.step)
        self.earlier = list(dict.fromkeys([started, *hoisting.earlier]))
        self._context = context.fork(context.compiler)
        self._streams = self._only_streams(self._plan)
        self._first = self._schedule()
        self._unused = [self._first]

    def describe(self) -> str:
        return indent(describe(self._first), "    ")

    def open_chains(self, workers: Workers) -> list[Source]:
        return workers.open_chains(self._first[-1]) if self._streams else []

    def run_round(self, workers: Workers) -> None:
        if self._streams:
            workers.run_here(self._first)
        else:
            workers.run_here(self._unused.pop() if self._unused else self._schedule())

    def _schedule(self) -> list[MetaPipeline]:
        # A compiler of its own, since other threads are reading the query's constants.
        context = self._context.fork(Compiler(self._context.budget))
        root = _into_rounds(context, self._node, self._rounds, self._plan, 1)
        metas = in_running_order(root, done=self.earlier)
        context.compiler.repeat_constants(largest_vector(metas, self.settings))
        return metas

    def _only_streams(self, plan: Plan) -> bool:
        if isinstance(plan, Join | AsofJoin) and plan.right in self._context.builds:
            return self._only_streams(plan.left)
        if isinstance(plan, _STREAMING):
            return all(map(self._only_streams, children(plan)))
        return _reads(plan, {self._node.key, self._node.recurring})


def _reads(plan: Plan, keys: Collection[Column]) -> bool:
    return isinstance(plan, SharedScan) and plan.key in keys


class _Hoisting:
    """Plans, outside a step, the parts of it that read none of the `varying` shared rows."""

    def __init__(self, context: Context, varying: set[Column]) -> None:
        self._context, self._varying = context, varying
        self.earlier: list[MetaPipeline] = []

    def rewrite(self, plan: Plan) -> Plan:
        """The plan with a SharedScan for each such part, unless a join's table was made of it."""
        if not self._varies(plan):
            return self._buffered(plan)
        match plan:
            case With(key, definition, body) if not self._varies(definition):
                self._share(key, definition)
                return self.rewrite(body)
            case With():
                self._varying.add(plan.key)
            case Recursion():
                self._varying |= {plan.key, plan.recurring}
            case Join(kind, left, right) if kind in SWAPPED and not self._varies(left):
                return self.rewrite(Join(SWAPPED[kind], right, left, plan.conditions))
            case Join() | AsofJoin() if plan.kind not in FLAGS_RIGHT:
                if not self._varies(plan.right):
                    return self._with_table(plan)
        return map_children(plan, self.rewrite)

    def _varies(self, plan: Plan) -> bool:
        return any(_reads(each, self._varying) for each in walk_plan(plan))

    def _with_table(self, join: Join | AsofJoin) -> Plan:
        builds = self._context.builds
        if join.right not in builds:  # else an enclosing recursion has built it
            builds[join.right] = build_once(self._context, join)
        self.earlier.append(builds[join.right].filled)
        return with_children(join, [self.rewrite(join.left), join.right])

    def _buffered(self, plan: Plan) -> Plan:
        if isinstance(plan, SharedScan):
            self.earlier.append(self._context.shared[plan.key].filled)
            return plan
        key = Column("for all rounds", BOOLEAN)
        self._share(key, plan)
        return SharedScan(key, {column: column for column in plan.columns})

    def _share(self, key: Column, plan: Plan) -> None:
        context = self._context
        rows = context.keep(context.plan(plan, set(plan.columns), ()), plan.columns)
        context.shared[key] = Buffered(context, rows, key.name)
        self.earlier.append(context.shared[key].filled)
