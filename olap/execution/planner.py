"""The physical planner: walks a logical plan, and cuts it into pipelines at each sink.

Going down, it says which columns are needed and which runtime filters apply. Coming back up, each
node adds a stage to the open pipelines, or ends them in a sink and starts a new one from it.
"""

from collections.abc import Collection, Sequence
from functools import partial

from olap._kernels import streaming
from olap._kernels.part_scan import KeptBlocks
from olap._kernels.unnest import Unnest
from olap.errors import InternalError
from olap.execution.flows import Context, Flow, RuntimeFilter, carry
from olap.execution.pipelines import Stage
from olap.execution.programs import Compiler
from olap.execution.scans import Buffered, plan_scan, plan_values
from olap.late import on_first_use
from olap.plan import nodes
from olap.plan.expressions import Column, columns_in, conjunction
from olap.plan.printing import format_node
from olap.settings import Settings
from olap.types import BIGINT

with on_first_use():
    from olap.execution.grouping import plan_aggregate
    from olap.execution.joins import plan_join
    from olap.execution.limit_by import plan_limit_by
    from olap.execution.ordering import plan_limit, plan_sort
    from olap.execution.positional import plan_percent_limit, plan_positional_join
    from olap.execution.recursion import plan_recursion
    from olap.execution.samples import plan_sample
    from olap.execution.windows import plan_window


def plan_query(
    query: nodes.Query, settings: Settings, kept_blocks: KeptBlocks, compiler: Compiler
) -> Flow:
    """The pipelines whose batches are the query's rows."""
    context = Context(settings, compiler.budget, kept_blocks, compiler, _plan)
    flow = context.plan(query.plan, set(query.outputs), ())
    outputs = {column.fresh(): column for column in query.outputs}
    return context.compute(flow, outputs, lambda: "Project")


def _plan(
    context: Context, node: nodes.Plan, needed: Collection[Column], filters: Sequence[RuntimeFilter]
) -> Flow:
    match node:
        case nodes.Scan():
            return plan_scan(context, node, needed, filters)
        case nodes.Project():
            return _project(context, node, needed, filters)
        case nodes.Join() | nodes.AsofJoin():
            return plan_join(context, node, needed, filters)
        case nodes.Values():
            return plan_values(context, node, needed)
        case nodes.Filter():
            return _filter(context, node, needed, filters)
        case nodes.Aggregate():
            return plan_aggregate(context, node, needed, filters)
        case nodes.Sort():
            return plan_sort(context, node, needed, filters)
        case nodes.TopN():
            return plan_sort(context, node, needed, ())
        case nodes.Limit():
            return plan_limit(context, node, needed)
        case nodes.LimitBy():
            return plan_limit_by(context, node, needed)
        case nodes.UnionAll():
            return _union(context, node, needed, filters)
        case nodes.With(key, definition, body):
            rows = context.plan(definition, set(definition.columns), ())
            context.shared[key] = Buffered(context, rows, key.name)
            return context.plan(body, needed, filters)
        case nodes.SharedScan(key, sources):
            kept = {column: source for column, source in sources.items() if column in needed}
            return context.shared[key].read(context, kept, filters)
        case nodes.Window():
            return plan_window(context, node, needed, filters)
        case nodes.Unnest():
            return _unnest(context, node, needed, filters)
        case nodes.Sample():
            return plan_sample(context, node, needed)
        case nodes.PercentLimit():
            return plan_percent_limit(context, node, needed)
        case nodes.PositionalJoin():
            return plan_positional_join(context, node, needed)
        case nodes.Recursion():
            return plan_recursion(context, node, needed)
    raise InternalError(f"{format_node(node)} reached the physical planner")


def _filter(
    context: Context,
    node: nodes.Filter,
    needed: Collection[Column],
    filters: Sequence[RuntimeFilter],
) -> Flow:
    read = {*needed, *columns_in(*node.conditions)}
    if isinstance(node.child, nodes.Window):
        flow = plan_window(context, node.child, read, filters, node.conditions)
    else:
        flow = context.plan(node.child, read, filters)
    condition, _, calls_library = context.compile([conjunction(node.conditions)], flow)
    kept = [column for column in flow.columns if column in needed]
    operator = partial(streaming.Filter, condition, context.compile(kept, flow).program)
    return flow.add(Stage(partial(format_node, node), operator, calls_library), kept)


def _project(
    context: Context,
    node: nodes.Project,
    needed: Collection[Column],
    filters: Sequence[RuntimeFilter],
) -> Flow:
    outputs = {column: source for column, source in node.outputs.items() if column in needed}
    flow = context.plan(node.child, set(columns_in(*outputs.values())), carry(filters, outputs))
    context.define(outputs)
    return context.compute(flow, outputs, partial(format_node, node))


def _union(
    context: Context,
    node: nodes.UnionAll,
    needed: Collection[Column],
    filters: Sequence[RuntimeFilter],
) -> Flow:
    union = Flow([], [column for column in node.columns if column in needed])
    for number, child in enumerate(node.inputs):
        sources = {column: node.sources[column][number] for column in union.columns}
        flow = context.plan(child, set(sources.values()), carry(filters, sources))
        context.define(sources)
        union.pipelines += context.compute(flow, sources, lambda: "Project").pipelines
    return union


def _unnest(
    context: Context,
    node: nodes.Unnest,
    needed: Collection[Column],
    filters: Sequence[RuntimeFilter],
) -> Flow:
    kept = [column for column in node.child.columns if column in needed]
    on_child = [each for each in filters if each.column in node.child.columns]
    flow = context.plan(node.child, {*kept, *columns_in(*node.lists.values())}, on_child)
    lists, _, calls_library = context.compile(node.lists.values(), flow)
    context.nullable.update(node.lists)
    operator = partial(Unnest, [flow.columns.index(column) for column in kept], lists)
    columns = [*kept, *node.lists, node.ordinal or Column("ordinal", BIGINT)]
    return flow.add(Stage(partial(format_node, node), operator, calls_library), columns)
