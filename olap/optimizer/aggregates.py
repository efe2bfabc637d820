"""Rules that leave an Aggregate fewer or cheaper aggregates.

Each puts a Project above it that gives the columns that it had.
"""

from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from typing import TypeAlias

from olap.functions import can_fail, is_volatile
from olap.functions.registry import Nulls
from olap.late import on_first_use
from olap.optimizer.dependencies import FALLING, in_terms_of, is_small, last_step, with_operand
from olap.optimizer.properties import equal_means_identical, is_nullable
from olap.plan.expressions import AggregateCall, Call, Column, Expression, Literal
from olap.plan.nodes import Aggregate, Plan, Project
from olap.plan.traversal import inputs_of, passing_through
from olap.types import Physical, Type

with on_first_use():
    from olap.functions.resolution import function_of

# Adds an aggregate to the grouping, and gives the column of its value.
Place: TypeAlias = Callable[[AggregateCall], Column]

_OTHER_EXTREME = {"min": "max", "max": "min"}
# Those that give the first argument of one row, which they choose without a look at its value.
_PICKS = frozenset({"any_value", "first", "last", "last_present", "arg_min", "arg_max"})


def computed_after(
    plan: Aggregate,
    calls: Mapping[Column, AggregateCall],
    rewrite: Callable[[AggregateCall, Place], Expression | None],
) -> Plan:
    """The plan, with each of `calls` that `rewrite` can express over other aggregates replaced."""
    placed: dict[AggregateCall, Column] = {}

    def place(call: AggregateCall) -> Column:
        return placed.setdefault(call, Column(call.name, call.type))

    results = {
        column: result
        for column, call in calls.items()
        if not any(map(is_volatile, inputs_of(call)))
        if (result := rewrite(call, place)) is not None
    }
    if not results:
        return plan
    kept = {column: call for column, call in plan.aggregates.items() if column not in results}
    grouped = Aggregate(plan.child, plan.groups, kept | {c: call for call, c in placed.items()})
    return Project(grouped, passing_through(plan.columns) | results)


def share_aggregates(plan: Aggregate) -> Plan:
    """sum(x) AS a, sum(x) AS b  ->  sum(x) AS a, a AS b

    Equal calls give equal values, unless they read something volatile.
    """
    if len(plan.aggregates) < 2:
        return plan
    firsts: dict[AggregateCall, Column] = {}
    copies: dict[Column, Expression] = {}
    for column, call in plan.aggregates.items():
        first = firsts.setdefault(call, column)
        if first is not column and not any(map(is_volatile, inputs_of(call))):
            copies[column] = first
    if not copies:
        return plan
    kept = {column: call for column, call in plan.aggregates.items() if column not in copies}
    return Project(Aggregate(plan.child, plan.groups, kept), passing_through(plan.columns) | copies)


def count_rows(plan: Aggregate) -> Plan:
    """count(1)  ->  count(*);  count(x)  ->  count(*)

    Only where the argument is never NULL and cannot fail.
    """
    rewritten = {
        column: AggregateCall("count", (), call.type, filter=call.filter)
        for column, call in plan.aggregates.items()
        if call.name == "count" and call.arguments and not call.distinct
        if not is_nullable(call.arguments[0], plan.child) and not can_fail(call.arguments[0])
    }
    return Aggregate(plan.child, plan.groups, plan.aggregates | rewritten) if rewritten else plan


def lift_from_extremes(plan: Aggregate) -> Plan:
    """max(x * 2)  ->  max(x) * 2;  max(100 - x)  ->  100 - min(x)

    A function that keeps or reverses order has its extremes where its operand has. It is then
    computed only for a value that it was computed for before. Floats, with NaN and -0.0, stay.
    """
    calls = _of_functions(plan, _OTHER_EXTREME)
    return computed_after(plan, calls, _lifted_from_extreme) if calls else plan


def _lifted_from_extreme(call: AggregateCall, place: Place) -> Expression | None:
    step = last_step(call.arguments[0]) if len(call.arguments) == 1 else None
    if step is None or not step.direction:
        return None
    name = _OTHER_EXTREME[call.name] if step.direction == FALLING else call.name
    extreme = replace(call, name=name, arguments=(step.operand,), type=step.operand.type)
    return with_operand(call.arguments[0], place(extreme))


def lift_from_picks(plan: Aggregate) -> Plan:
    """any_value(upper(s))  ->  upper(any_value(s)), and so for `first`, `last` and `arg_max`

    The same row is picked, because the function is NULL exactly where its one operand is. It
    stays inside if the operand is harder to hold than the result, as in `any_value(length(s))`.
    """
    calls = _of_functions(plan, _PICKS)
    return computed_after(plan, calls, _lifted_from_pick) if calls else plan


def _lifted_from_pick(call: AggregateCall, place: Place) -> Expression | None:
    value, *others = call.arguments
    operand = _only_operand(value) if value.type == call.type and not call.distinct else None
    if operand is None or _weight(operand.type) > _weight(value.type):
        return None
    return with_operand(
        value, place(replace(call, arguments=(operand, *others), type=operand.type))
    )


def _only_operand(value: Expression) -> Expression | None:
    """Of a function that is NULL exactly where that is, and that can fail only by overflowing."""
    if step := last_step(value):
        return step.operand
    if not isinstance(value, Call) or value.function is not None or not is_small(value):
        return None
    varying = [each for each in value.arguments if not isinstance(each, Literal)]
    if len(varying) != 1 or function_of(value).nulls is not Nulls.PROPAGATED:
        return None
    if any(isinstance(each, Literal) and each.value is None for each in value.arguments):
        return None
    return None if can_fail(with_operand(value, Column("operand", varying[0].type))) else varying[0]


def _weight(type_: Type) -> int:
    return 2 if type_.is_nested else int(type_.physical is Physical.STRING)


def drop_injective_functions(plan: Aggregate) -> Plan:
    """count(DISTINCT CAST(x AS VARCHAR))  ->  count(DISTINCT x), which is also `uniqExact`

    An injective function has as many values as its operand, and the same NULLs. An approximate
    count keeps its argument, since other hashes would give another estimate.
    """
    rewritten = {
        column: replace(call, arguments=(step.operand,))
        for column, call in plan.aggregates.items()
        if call.distinct and call.name == "count"
        if (step := last_step(call.arguments[0])) and step.is_injective
    }
    return Aggregate(plan.child, plan.groups, plan.aggregates | rewritten) if rewritten else plan


def pick_keys(plan: Aggregate) -> Plan:
    """max(k) ... GROUP BY k  ->  k, and so for `min`, `any_value`, `first` and `last`

    A group has at least one row, and all its rows have the same key. That fails under a FILTER,
    and for floats, where 0.0 and -0.0 are one group.
    """
    if not plan.groups:
        return plan
    calls = {
        column: call
        for column, call in plan.aggregates.items()
        if call.name in _PICKS or call.name in _OTHER_EXTREME
        if len(call.arguments) == 1 and call.filter is None
    }
    if not calls:
        return plan
    keys = {key: c for c, key in plan.groups.items() if equal_means_identical(key.type)}
    return computed_after(plan, calls, lambda call, _: in_terms_of(call.arguments[0], keys))


def _of_functions(plan: Aggregate, names: Container[str]) -> dict[Column, AggregateCall]:
    """The aggregates of these names whose first argument is computed."""
    return {
        column: call
        for column, call in plan.aggregates.items()
        if call.name in names and type(call.arguments[0]) is not Column
    }
