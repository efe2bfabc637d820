"""Plan the operators for which the order of rows matters: sorts and limits."""

from collections.abc import Collection, Sequence
from functools import partial

from olap._kernels import streaming
from olap._kernels.cutoff import Cutoff
from olap.execution import packing
from olap.execution.flows import READ_IN_ORDER, BestFirst, Context, Flow, RuntimeFilter, scan_below
from olap.execution.joins.matching import FLAGS_RIGHT
from olap.execution.pipelines import Stage
from olap.execution.scans import Buffered
from olap.execution.sorting import Sorter
from olap.plan.expressions import Column, Expression, columns_in
from olap.plan.nodes import Filter, Join, Limit, Plan, Project, Scan, Sort, TopN
from olap.plan.printing import format_node
from olap.types import Physical

ALL_ROWS = 2**62
# A limit up to here is found by all threads and buffered. A larger one streams through one thread.
_LARGEST_BUFFERED_LIMIT = 1 << 20


def plan_sort(
    context: Context,
    node: Sort | TopN,
    needed: Collection[Column],
    filters: Sequence[RuntimeFilter],
) -> Flow:
    outputs = [column for column in node.columns if column in needed]
    expressions = [key.expression for key in node.keys]
    cutoff = Cutoff(descending=node.keys[0].descending, nulls_first=node.keys[0].nulls_first)
    may_stop_early = isinstance(node, TopN) and context.allows(READ_IN_ORDER)
    if may_stop_early and (found := _scan_of_key(node.child, expressions[0])):
        context.scan_orders[found[0]] = BestFirst(found[1], cutoff)
    flow = context.plan(node.child, {*outputs, *columns_in(*expressions)}, filters)
    sorter = Sorter(context, flow, node.keys, [*map(packing.as_payload, outputs)], "a sort")
    label = partial(format_node, node)
    if isinstance(node, Sort):
        if expressions[0].type.physical is Physical.STRING:
            sorter.runs.borrow_text()
        return context.restore(sorter.merged(sorter.into_runs(label)), outputs)
    filled = sorter.into_first_rows(label, min(max(node.count, 1), ALL_ROWS), cutoff)
    return context.restore(_add_limit(sorter.merged(filled), node.count, 0), outputs)


def _scan_of_key(node: Plan, key: Expression) -> tuple[Scan, Column] | None:
    """Also below joins in which each left row fares as it would without the others."""
    while isinstance(key, Column):
        if isinstance(node, Project):
            key, node = node.outputs[key], node.child
        elif isinstance(node, Filter):
            node = node.child
        elif isinstance(node, Join) and node.kind not in FLAGS_RIGHT and key in node.left.columns:
            node = node.left
        else:
            break
    return scan_below(node, key)


def plan_limit(context: Context, node: Limit, needed: Collection[Column]) -> Flow:
    flow = context.plan(node.child, needed, ())
    count = ALL_ROWS if node.count is None else node.count
    reach = count + node.offset
    if reach <= _LARGEST_BUFFERED_LIMIT and not _is_sorted(node.child):
        for pipeline in flow.pipelines:
            quota = partial(streaming.Quota, streaming.Tally(), reach)
            pipeline.stages.append(Stage(lambda: f"Stop after {reach} rows", quota))
        flow = _buffer(context, flow, needed)
    elif len(flow.pipelines) > 1:
        flow = _buffer(context, flow, needed)
    return _add_limit(flow, count, node.offset)


def in_order(context: Context, flow: Flow, needed: Collection[Column]) -> Flow:
    """The flow as one pipeline on one thread, whose next stage so sees the rows in their order."""
    if len(flow.pipelines) > 1:
        flow = _buffer(context, flow, needed)
    flow.pipelines[0].serial = True
    return flow


def _is_sorted(node: Plan) -> bool:
    """Whether the rows are all in hand already, so that one thread finds the first ones as fast."""
    while isinstance(node, Project):
        node = node.child
    return isinstance(node, Sort | TopN)


def _buffer(context: Context, flow: Flow, needed: Collection[Column]) -> Flow:
    kept = [column for column in flow.columns if column in needed]
    rows = Buffered(context, context.keep(flow, kept), "in order")
    return rows.read(context, {column: column for column in kept}, ())


def _add_limit(flow: Flow, count: int, offset: int) -> Flow:
    (pipeline,) = flow.pipelines
    pipeline.serial = True
    limit = partial(streaming.Limit, len(flow.columns), min(count, ALL_ROWS), min(offset, ALL_ROWS))
    label = f"Limit {'all' if count == ALL_ROWS else count} offset {offset}"
    return flow.add(Stage(lambda: label, limit), flow.columns)
