"""Bind calls with OVER, and stack the nodes that compute them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from olap import functions, types
from olap.binder import calls, expressions, ordering, subqueries
from olap.binder.scope import Clause, Scope, Windowed
from olap.errors import DataError, ProgrammingError
from olap.functions.aggregates import Modifiers
from olap.functions.windows import window_expression
from olap.plan.expressions import AggregateCall, Case, Column, Expression, Literal, SortKey
from olap.plan.nodes import Plan, Window
from olap.plan.traversal import expressions_of, map_expressions
from olap.plan.windows import Edge, Exclusion, Frame, FrameBound, FrameUnit, WindowCall
from olap.sql import syntax

_INSIDE_WINDOW = Clause("a window function", allows_aggregates=True)


def bind_windowed(node: syntax.Call, over: syntax.Window, scope: Scope) -> Expression:
    if not scope.clause.allows_windows:
        raise ProgrammingError(f"a window function cannot be used in {scope.clause.name}")
    is_own = functions.is_window_function(node.name)
    if not is_own and not functions.is_aggregate(node.name):
        raise ProgrammingError(
            f'"{node.name}" is no aggregate or window function: it takes no OVER'
        )
    if not is_own and node.ignores_nulls is not None:
        raise ProgrammingError(f"{node.name} takes no IGNORE NULLS or RESPECT NULLS")
    window = _completed(over, scope.named_windows)
    with scope.inside(_INSIDE_WINDOW, scope.groups):
        arguments, modifiers = calls.bind_inputs(node, scope)
        partition_by = tuple(expressions.bind_all(window.partition_by, scope))
        order_by = ordering.bind_keys(window.order_by, scope)
        frame, order_by = _frame(window.frame, order_by, scope)

    def place(call: AggregateCall) -> Column:
        windowed = Windowed(
            partition_by, order_by, WindowCall(call, frame, bool(node.ignores_nulls))
        )
        calls.refuse_lambda_parameters(windowed.inputs(), scope)
        return scope.windows.setdefault(windowed, Column(node.name, call.type))

    if is_own:
        return window_expression(node.name, arguments, modifiers, place)
    return functions.aggregate_expression(node.name, arguments, modifiers, place)


def _completed(window: syntax.Window, named: Sequence[tuple[str, syntax.Window]]) -> syntax.Window:
    """The window with what it takes from its base, which is among those named before it."""
    if window.base is None:
        return window
    names = [name for name, _ in named]
    if window.base.lower() not in names:
        raise ProgrammingError(f'there is no window "{window.base}"')
    place = names.index(window.base.lower())
    base = _completed(named[place][1], named[:place])
    if window.is_bare_name:
        return base
    if base.frame is not None:
        raise ProgrammingError(f'nothing can be added to "{window.base}", since it has a frame')
    if (window.partition_by and base.partition_by) or (window.order_by and base.order_by):
        raise ProgrammingError(f'PARTITION BY and ORDER BY of "{window.base}" cannot be replaced')
    partition_by = window.partition_by or base.partition_by
    return replace(window, partition_by=partition_by, order_by=window.order_by or base.order_by)


def _frame(
    node: syntax.Frame | None, order_by: tuple[SortKey, ...], scope: Scope
) -> tuple[Frame, tuple[SortKey, ...]]:
    """The frame, and the order, whose key has the type of the bounds of a RANGE."""
    if node is None:
        return Frame(), order_by
    unit = FrameUnit(node.unit)
    start, end = (
        FrameBound(
            Edge(each.edge), expressions.bind(each.distance, scope) if each.distance else None
        )
        for each in (node.start, node.end)
    )
    if unit is not FrameUnit.RANGE:
        start, end = (_changed(each, _row_count) for each in (start, end))
    elif start.value or end.value:
        if len(order_by) != 1:
            raise ProgrammingError("a RANGE with a distance needs ORDER BY with exactly one key")
        key = order_by[0]
        if key.expression.type.kind is types.Kind.TIME:  # which would wrap around at midnight
            on_a_day = functions.bind_call("+", [Literal(0, types.DATE), key.expression])
            key = replace(key, expression=on_a_day)
        start, end = (_key_at(each, key) for each in (start, end))
        type_ = functions.common_type(filter(None, (key.expression, start.value, end.value)))
        start, end = (
            _changed(each, lambda v: functions.cast_to(v, type_)) for each in (start, end)
        )
        order_by = (replace(key, expression=functions.cast_to(key.expression, type_)),)
    return Frame(unit, start, end, Exclusion(node.exclusion)), order_by


def _changed(bound: FrameBound, change: Callable[[Expression], Expression]) -> FrameBound:
    return bound if bound.value is None else FrameBound(bound.edge, change(bound.value))


def _row_count(distance: Expression) -> Expression:
    return _checked(functions.cast_to(distance, types.BIGINT))


def _key_at(bound: FrameBound, key: SortKey) -> FrameBound:
    symbol = "-" if (bound.edge is Edge.PRECEDING) != key.descending else "+"

    def moved(distance: Expression) -> Expression:
        if distance.type == types.VARCHAR:
            is_time = not key.expression.type.is_numeric
            distance = functions.cast_to(
                distance, types.INTERVAL if is_time else key.expression.type
            )
        return functions.bind_written_call(symbol, [key.expression, _checked(distance)])

    return _changed(bound, moved)


def _checked(distance: Expression) -> Expression:
    complaint = "the distance of a frame's bound cannot be NULL or negative"
    is_interval = distance.type == types.INTERVAL
    zero = Literal((0, 0, 0), types.INTERVAL) if is_interval else Literal(0, types.INTEGER)
    is_valid = functions.bind_call(">=", [distance, zero])
    if known := functions.constant(is_valid):
        if not known.value:
            raise DataError(complaint)
        return distance
    failure = functions.bind_call("error", [Literal(complaint, types.VARCHAR)])
    return Case(((is_valid, distance),), functions.cast_to(failure, distance.type), distance.type)


def stack(plan: Plan, over_groups: Callable[[Expression], Expression], scope: Scope) -> Plan:
    """The plan with a Window for each distinct partitioning and order."""
    nodes: dict[tuple[tuple[Expression, ...], tuple[SortKey, ...]], dict[Column, WindowCall]] = {}
    for (partition_by, order_by, call), column in scope.windows.items():
        nodes.setdefault((partition_by, order_by), {})[column] = call
    # Those that keep the rows' order go first, while the rows still have it.
    for partition_by, order_by in sorted(nodes, key=any):
        window = Window(plan, partition_by, order_by, nodes[partition_by, order_by])
        plan = map_expressions(window, over_groups)
        assert isinstance(plan, Window)
        plan = replace(plan, child=subqueries.attach(plan.child, expressions_of(plan), scope))
    return plan


def numbered(plan: Plan, partition_by: tuple[Column, ...] = ()) -> tuple[Plan, Column]:
    """The rows, each with its number among those that are alike in `partition_by`."""
    call = functions.bind_window("row_number", [], Modifiers())
    number = Column("number", call.type)
    return Window(plan, partition_by, (), {number: WindowCall(call)}), number
