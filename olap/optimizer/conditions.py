"""Rules for the list of conditions of one Scan, Filter or Join."""

from typing import TypeAlias

from olap.functions import can_fail
from olap.optimizer.comparisons import MIRRORED
from olap.optimizer.emptiness import empty
from olap.plan.expressions import And, Call, Column, Expression, Literal, conjuncts, operands
from olap.plan.nodes import Filter, Join, JoinKind, Plan, Scan
from olap.types import Physical

Conditional: TypeAlias = Scan | Filter | Join

# Rough costs of a row. A comparison of strings mostly ends at their lengths or prefixes.
_STRING_COMPARISON = 3
_STRING_FUNCTION = 20


def settle_constant_conditions(plan: Conditional) -> Plan:
    """WHERE true AND a  ->  WHERE a;  WHERE false  ->  Empty

    A condition that is false or NULL leaves no rows, or in a join no partners.
    """
    conditions = _conditions_of(plan)
    if not any(isinstance(condition, Literal | And) for condition in conditions):
        return plan
    parts = [part for condition in conditions for part in conjuncts(condition)]
    open_parts = tuple(part for part in parts if not isinstance(part, Literal))
    if all(part.value for part in parts if isinstance(part, Literal)):
        return _with_conditions(plan, open_parts)
    if not isinstance(plan, Join):
        return empty(plan)
    if plan.kind is JoinKind.FULL:
        return plan
    if plan.kind in (JoinKind.RIGHT, JoinKind.RIGHT_ANTI):
        return Join(plan.kind, empty(plan.left), plan.right)
    return Join(plan.kind, plan.left, empty(plan.right), (), plan.mark)


def order_conditions(plan: Filter) -> Plan:
    """s LIKE '%a%' AND x > 0  ->  x > 0 AND s LIKE '%a%'

    Cheap conditions come first. One that can fail still comes after all that came before it.
    A scan needs no such help: it orders its filters as it runs.
    """
    conditions = plan.conditions
    if len(conditions) < 2:
        return plan
    costs = [_cost(condition) for condition in conditions]
    if costs == sorted(costs):
        return plan
    for index, condition in enumerate(conditions):
        if can_fail(condition):
            costs[index] = max(costs[: index + 1])
    order = sorted(range(len(conditions)), key=costs.__getitem__)
    if order == sorted(order):
        return plan
    return Filter(plan.child, tuple(conditions[index] for index in order))


def _cost(expression: Expression) -> int:
    parts = operands(expression)
    if not parts:
        return 0
    own = 1
    if isinstance(expression, Call) and parts[0].type.physical is Physical.STRING:
        compares = expression.name in MIRRORED or expression.name == "in"
        own = _STRING_COMPARISON if compares else _STRING_FUNCTION
    return own + sum(_cost(part) for part in parts if not isinstance(part, Column | Literal))


def _conditions_of(plan: Conditional) -> tuple[Expression, ...]:
    return plan.filters if isinstance(plan, Scan) else plan.conditions


def _with_conditions(plan: Conditional, conditions: tuple[Expression, ...]) -> Plan:
    match plan:
        case Scan():
            return Scan(plan.table, plan.columns, plan.positions, conditions)
        case Filter():
            return Filter(plan.child, conditions) if conditions else plan.child
        case Join():
            return Join(plan.kind, plan.left, plan.right, conditions, plan.mark)
