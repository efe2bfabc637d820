"""Plan LIMIT BY and DISTINCT ON."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from olap._kernels import limit_by
from olap._kernels.pipeline import Operator
from olap._kernels.rows import RowLayout
from olap.execution import packing
from olap.execution.flows import Context, Flow
from olap.execution.ordering import ALL_ROWS, in_order
from olap.execution.pipelines import Stage
from olap.execution.spilled_rows import row_format
from olap.functions import is_volatile
from olap.plan.expressions import Column, Expression, columns_in
from olap.plan.nodes import LimitBy, Plan, Sort
from olap.plan.printing import format_node


def plan_limit_by(context: Context, node: LimitBy, needed: Collection[Column]) -> Flow:
    read = {*needed, *columns_in(*node.keys)}
    flow = in_order(context, context.plan(node.child, read, ()), read)
    fields = [(packing.as_key(key).type, context.may_be_null(key)) for key in node.keys]
    keys, _, calls_library = context.compile(map(packing.as_key, node.keys), flow)
    outputs = [column for column in flow.columns if column in needed]
    counting = (
        RowLayout(fields, [], context.budget),
        keys,
        context.compile(outputs, flow).program,
        ALL_ROWS if node.count is None else min(node.count, ALL_ROWS),
        min(node.offset, ALL_ROWS),
    )
    operator: Callable[[], Operator]
    if _is_sorted_by(node.child, node.keys):
        operator = partial(limit_by.SortedLimitBy, *counting)
    else:
        file = context.spill_file("a DISTINCT ON or LIMIT BY")
        on_disk = partial(row_format, [], outputs, context.budget)
        operator = partial(limit_by.LimitBy, *counting, file, on_disk)
    return flow.add(Stage(partial(format_node, node), operator, calls_library), outputs)


def _is_sorted_by(plan: Plan, keys: Sequence[Expression]) -> bool:
    """Whether the rows of one key all follow each other."""
    if not isinstance(plan, Sort) or any(map(is_volatile, keys)):
        return False
    return {key.expression for key in plan.keys[: len(keys)]} == set(keys)
