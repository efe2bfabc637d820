"""The one walk over plans: a node's children, and its own expressions.

Invariant: a function that maps returns the very same node if nothing changed. Rules rely on it to
skip work, since nodes compare by identity.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import is_
from typing import Any, TypeAlias

from olap.plan.expressions import AggregateCall, Call, Column, Expression, columns_in
from olap.plan.nodes import (
    Aggregate,
    AsofJoin,
    DependentJoin,
    Filter,
    Join,
    Limit,
    LimitBy,
    Mark,
    PercentLimit,
    Plan,
    PositionalJoin,
    Project,
    Recursion,
    Sample,
    Scan,
    SharedScan,
    Sort,
    SortKey,
    TopN,
    UnionAll,
    Unnest,
    Values,
    Window,
    With,
)
from olap.plan.windows import FrameBound, WindowCall

Rewrite: TypeAlias = Callable[[Plan], Plan]
ExpressionRewrite: TypeAlias = Callable[[Expression], Expression]


# The planner's hottest path, so a look-up: `match` would test one class after another.
_ONE_CHILD = frozenset(
    {Filter, Project, Aggregate, Window, Unnest, Sample, Sort, TopN, Limit, PercentLimit, LimitBy}
)
_LEAVES = frozenset({Scan, Values, SharedScan})


def children(plan: Plan) -> tuple[Plan, ...]:
    node: Any = plan
    if type(node) in _ONE_CHILD:
        return (node.child,)
    if type(node) in _LEAVES:
        return ()
    if isinstance(plan, UnionAll):
        return plan.inputs
    if isinstance(plan, With):
        return (plan.definition, plan.body)
    if isinstance(plan, Recursion):
        return (plan.start, plan.step)
    return (node.left, node.right)


def with_children(plan: Plan, new: Sequence[Plan]) -> Plan:
    """A copy of the node over other children, given in the order of `children`."""
    match plan:
        case Project():
            return Project(new[0], plan.outputs)
        case Filter():
            return Filter(new[0], plan.conditions)
        case Join() | DependentJoin():
            return type(plan)(plan.kind, new[0], new[1], plan.conditions, plan.mark)
        case Aggregate():
            return Aggregate(new[0], plan.groups, plan.aggregates)
        case Sort():
            return Sort(new[0], plan.keys)
        case TopN():
            return TopN(new[0], plan.keys, plan.count)
        case Limit():
            return Limit(new[0], plan.count, plan.offset)
        case LimitBy():
            return LimitBy(new[0], plan.keys, plan.count, plan.offset)
        case UnionAll():
            return UnionAll(tuple(new), plan.sources)
        case With():
            return With(plan.key, new[0], new[1], plan.is_materialized)
        case Scan() | Values() | SharedScan():
            return plan
        case Window() | Unnest() | Sample() | PercentLimit():
            return replace(plan, child=new[0])
        case AsofJoin() | PositionalJoin():
            return replace(plan, left=new[0], right=new[1])
        case Recursion():
            return replace(plan, start=new[0], step=new[1])


def map_children(plan: Plan, change: Rewrite) -> Plan:
    if type(plan) in _LEAVES:
        return plan
    old = children(plan)
    new = tuple(map(change, old))
    return plan if new == old else with_children(plan, new)


def rewrite_upwards(plan: Plan, change: Rewrite) -> Plan:
    """Apply `change` to every node, each after its children."""
    if old := children(plan):
        new = tuple([rewrite_upwards(child, change) for child in old])
        if new != old:
            plan = with_children(plan, new)
    return change(plan)


def walk_plan(plan: Plan) -> Iterator[Plan]:
    """The plan and all nodes below it, parents first and left to right."""
    pending = [plan]
    while pending:
        current = pending.pop()
        yield current
        pending.extend(children(current)[::-1])


def expressions_of(plan: Plan) -> tuple[Expression, ...]:
    """What the node itself evaluates. The `sources` of a union or shared scan are not included."""
    match plan:
        case Scan():
            return plan.filters
        case Project():
            return tuple(plan.outputs.values())
        case Filter():
            return plan.conditions
        case Join() | DependentJoin():
            return (*plan.conditions, plan.mark.test) if plan.mark else plan.conditions
        case Aggregate():
            inputs = [part for call in plan.aggregates.values() for part in inputs_of(call)]
            return (*plan.groups.values(), *inputs)
        case Sort() | TopN():
            return tuple([key.expression for key in plan.keys])
        case LimitBy():
            return plan.keys
        case Values():
            return tuple([value for row in plan.rows for value in row])
        case Window():
            inputs = [part for call in plan.calls.values() for part in window_inputs(call)]
            return (*plan.partition_by, *[key.expression for key in plan.order_by], *inputs)
        case Unnest():
            return tuple(plan.lists.values())
        case AsofJoin():
            return (*plan.nearest.arguments, *plan.conditions)
    return ()


def columns_read(root: Plan) -> set[Column]:
    """Those that the root gives, and those that any node of it reads."""
    read = set(root.columns)
    for node in walk_plan(root):
        read.update(columns_in(*expressions_of(node)))
        if isinstance(node, UnionAll | Recursion):
            read.update(*node.sources.values())
        elif isinstance(node, SharedScan):
            read.update(node.sources.values())
    return read


def inputs_of(call: AggregateCall) -> tuple[Expression, ...]:
    inputs = call.arguments if call.filter is None else (*call.arguments, call.filter)
    return (*inputs, *[key.expression for key in call.order_by]) if call.order_by else inputs


def window_inputs(call: WindowCall) -> tuple[Expression, ...]:
    bounds = (call.frame.start.value, call.frame.end.value)
    return (*inputs_of(call.function), *[value for value in bounds if value is not None])


def map_expressions(plan: Plan, change: ExpressionRewrite) -> Plan:
    """Apply `change` to each of `expressions_of(plan)`, and not to the children's."""
    old = expressions_of(plan)
    new = tuple(map(change, old))
    return plan if all(map(is_, old, new)) else _with_expressions(plan, new)


def _with_expressions(plan: Plan, new: tuple[Expression, ...]) -> Plan:
    take = iter(new).__next__
    match plan:
        case Scan():
            return Scan(plan.table, plan.columns, plan.positions, new)
        case Project():
            return Project(plan.child, dict(zip(plan.outputs, new, strict=True)))
        case Filter():
            return Filter(plan.child, new)
        case Join() | DependentJoin():
            mark = plan.mark and Mark(plan.mark.column, new[-1])
            return type(plan)(plan.kind, plan.left, plan.right, new[: len(plan.conditions)], mark)
        case Aggregate():
            groups = {column: take() for column in plan.groups}
            calls = {column: _with_inputs(call, take) for column, call in plan.aggregates.items()}
            return Aggregate(plan.child, groups, calls)
        case Sort() | TopN():
            keys = _with_keys(plan.keys, take)
            if isinstance(plan, TopN):
                return TopN(plan.child, keys, plan.count)
            return Sort(plan.child, keys)
        case LimitBy():
            return LimitBy(plan.child, new, plan.count, plan.offset)
        case Values():
            return Values(plan.columns, tuple([tuple([take() for _ in row]) for row in plan.rows]))
        case Window():
            partition_by = tuple([take() for _ in plan.partition_by])
            order_by = _with_keys(plan.order_by, take)
            windows = {column: _with_frame(call, take) for column, call in plan.calls.items()}
            return Window(plan.child, partition_by, order_by, windows)
        case Unnest():
            return Unnest(plan.child, dict(zip(plan.lists, new, strict=True)), plan.ordinal)
        case AsofJoin():
            nearest = Call(plan.nearest.name, new[:2], plan.nearest.type)
            return AsofJoin(plan.kind, plan.left, plan.right, nearest, new[2:])
    return plan


def _with_keys(keys: Sequence[SortKey], take: Callable[[], Expression]) -> tuple[SortKey, ...]:
    return tuple([SortKey(take(), key.descending, key.nulls_first) for key in keys])


def _with_frame(call: WindowCall, take: Callable[[], Expression]) -> WindowCall:
    function = _with_inputs(call.function, take)
    start, end = (
        bound if bound.value is None else FrameBound(bound.edge, take())
        for bound in (call.frame.start, call.frame.end)
    )
    return WindowCall(function, replace(call.frame, start=start, end=end), call.ignores_nulls)


def _with_inputs(call: AggregateCall, take: Callable[[], Expression]) -> AggregateCall:
    arguments = tuple([take() for _ in call.arguments])
    condition = None if call.filter is None else take()
    order_by = _with_keys(call.order_by, take)
    return AggregateCall(call.name, arguments, call.type, call.distinct, condition, order_by)


def map_inputs(call: AggregateCall, change: ExpressionRewrite) -> AggregateCall:
    return _with_inputs(call, map(change, inputs_of(call)).__next__)


def passing_through(columns: Sequence[Column]) -> dict[Column, Expression]:
    """The outputs of a Project that keeps these columns as they are."""
    return dict(zip(columns, columns, strict=True))
