"""The physical planner: walks a logical plan, and cuts it into pipelines at each sink.

Going down, it says which columns are needed and which runtime filters apply. Coming back up, each
node adds a stage to the open pipelines, or ends them in a sink and starts a new one from it.
"""

from collections.abc import Collection, Sequence
from functools import partial

from olap._kernels import streaming
from olap._kernels.memory import Budget
from olap.errors import InternalError
from olap.execution.flows import Context, Flow, RuntimeFilter, carry
from olap.execution.grouping import plan_aggregate
from olap.execution.joins import plan_join
from olap.execution.ordering import plan_limit, plan_limit_by, plan_sort
from olap.execution.pipelines import Stage
from olap.execution.programs import Compiler
from olap.execution.scans import Buffered, plan_scan, plan_values
from olap.plan import nodes
from olap.plan.expressions import Column, columns_in, conjunction
from olap.plan.printing import format_node
from olap.settings import Settings


class Planner:
    """Plans one query."""

    def __init__(self, settings: Settings, budget: Budget, compiler: Compiler) -> None:
        self._context = Context(settings, budget, compiler, self._plan)
        self._shared: dict[Column, Buffered] = {}

    def plan_query(self, query: nodes.Query) -> Flow:
        """The pipelines whose batches are the query's rows."""
        flow = self._plan(query.plan, set(query.outputs), ())
        outputs = {column.fresh(): column for column in query.outputs}
        flow = self._context.compute(flow, outputs, lambda: "Project")
        # The context points back here. With that cycle gone, memory is freed when the query ends.
        del self._context, self._shared
        return flow

    def _plan(
        self, node: nodes.Plan, needed: Collection[Column], filters: Sequence[RuntimeFilter]
    ) -> Flow:
        context = self._context
        match node:
            case nodes.Scan():
                return plan_scan(context, node, needed, filters)
            case nodes.Values():
                return plan_values(context, node, needed)
            case nodes.Filter():
                return self._filter(node, needed, filters)
            case nodes.Project():
                return self._project(node, needed, filters)
            case nodes.Aggregate():
                return plan_aggregate(context, node, needed, filters)
            case nodes.Join():
                return plan_join(context, node, needed, filters)
            case nodes.Sort():
                return plan_sort(context, node, needed, filters)
            case nodes.TopN():
                return plan_sort(context, node, needed, ())
            case nodes.Limit():
                return plan_limit(context, node, needed)
            case nodes.LimitBy():
                return plan_limit_by(context, node, needed)
            case nodes.UnionAll():
                return self._union(node, needed, filters)
            case nodes.With(key, definition, body):
                rows = self._plan(definition, set(definition.columns), ())
                self._shared[key] = Buffered(context, rows, key.name)
                return self._plan(body, needed, filters)
            case nodes.SharedScan(key, sources):
                kept = {column: source for column, source in sources.items() if column in needed}
                return self._shared[key].scan(kept, filters)
        raise InternalError(f"{format_node(node)} reached the physical planner")

    def _filter(
        self, node: nodes.Filter, needed: Collection[Column], filters: Sequence[RuntimeFilter]
    ) -> Flow:
        flow = self._plan(node.child, {*needed, *columns_in(*node.conditions)}, filters)
        condition, _, calls_library = self._context.compile([conjunction(node.conditions)], flow)
        kept = [column for column in flow.columns if column in needed]
        operator = partial(streaming.Filter, condition, self._context.compile(kept, flow).program)
        return flow.add(Stage(partial(format_node, node), operator, calls_library), kept)

    def _project(
        self, node: nodes.Project, needed: Collection[Column], filters: Sequence[RuntimeFilter]
    ) -> Flow:
        outputs = {column: source for column, source in node.outputs.items() if column in needed}
        flow = self._plan(node.child, set(columns_in(*outputs.values())), carry(filters, outputs))
        self._context.define(outputs)
        return self._context.compute(flow, outputs, partial(format_node, node))

    def _union(
        self, node: nodes.UnionAll, needed: Collection[Column], filters: Sequence[RuntimeFilter]
    ) -> Flow:
        union = Flow([], [column for column in node.columns if column in needed])
        for number, child in enumerate(node.inputs):
            sources = {column: node.sources[column][number] for column in union.columns}
            flow = self._plan(child, set(sources.values()), carry(filters, sources))
            self._context.define(sources)
            union.pipelines += self._context.compute(flow, sources, lambda: "Project").pipelines
        return union
