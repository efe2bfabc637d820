"""Aggregate below a join, so that the join and its wide keys see a row for each group only."""

from dataclasses import replace
from functools import partial

from olap.functions import can_fail, is_volatile
from olap.optimizer.estimates import Estimator
from olap.optimizer.properties import equal_means_identical, ignores_order
from olap.plan.expressions import AggregateCall, Cast, Column, Expression, columns_in, substitute
from olap.plan.nodes import Aggregate, Join, JoinKind, Plan, Project
from olap.plan.traversal import expressions_of, inputs_of, passing_through
from olap.types import BIGINT, HUGEINT, Physical

# Each aggregate that can be computed in parts, and the one that combines those.
_COMBINED_BY = {"sum": "sum", "count": "sum", "min": "min", "max": "max"}
# A further grouping by numbers costs about a third of what a join and string keys cost a row.
_LEAST_REDUCTION = 4
_LEAST_ROWS = 10_000


def group_before_join(plan: Aggregate) -> Plan:
    """sum(a.x) by b.name, a JOIN b ON k  ->  sum(s) by b.name, (sum(x) AS s by k, a) JOIN b

    Rows that agree in all that the join and the keys read have the same partners and groups. Only
    for exact sums, counts and extremes that cannot fail, and where strings are among the keys.
    """
    join = plan.child
    if type(join) is not Join or join.kind is not JoinKind.INNER or not plan.aggregates:
        return plan
    built = set(join.right.columns)
    read = columns_in(*plan.groups.values())
    if not any(column in built and _is_string(column) for column in read):
        return plan
    if not all(map(partial(_can_be_split, built), plan.aggregates.values())):
        return plan
    keys = [c for c in dict.fromkeys([*columns_in(*join.conditions), *read]) if c not in built]
    if not keys or any(_is_string(key) or not equal_means_identical(key.type) for key in keys):
        return plan
    if not ignores_order(plan) or any(map(is_volatile, expressions_of(join))):
        return plan
    return _in_two_steps(plan, join, keys) if _pays(join, keys) else plan


def _is_string(column: Column) -> bool:
    return column.type.physical is Physical.STRING


def _can_be_split(built: set[Column], call: AggregateCall) -> bool:
    """It then meets the rows that the join drops, and a part of a wide sum could overflow."""
    if call.name not in _COMBINED_BY or call.distinct or len(call.arguments) > 1:
        return False
    if call.name == "sum" and call.arguments[0].type.physical is Physical.INT128:
        return False
    inputs = inputs_of(call)
    return built.isdisjoint(columns_in(*inputs)) and not any(map(can_fail, inputs))


def _pays(join: Join, keys: list[Column]) -> bool:
    estimator = Estimator()
    rows = min(estimator.rows(join.left), estimator.rows(join))
    return rows >= max(_LEAST_ROWS, _LEAST_REDUCTION * estimator.groups(join.left, keys))


def _in_two_steps(plan: Aggregate, join: Join, keys: list[Column]) -> Plan:
    parts: dict[Column, AggregateCall] = {}
    totals: dict[Column, AggregateCall] = {}
    counts: dict[Column, Expression] = {}
    for column, call in plan.aggregates.items():
        part = column.fresh()
        parts[part] = call
        total = AggregateCall(_COMBINED_BY[call.name], (part,), call.type)
        if call.name == "count":
            wide = Column(column.name, HUGEINT)
            totals[wide], counts[column] = replace(total, type=HUGEINT), Cast(wide, BIGINT)
        else:
            totals[column] = total
    fresh = {key: key.fresh() for key in keys}
    grouped = Aggregate(join.left, {new: old for old, new in fresh.items()}, parts)
    conditions = tuple([substitute(condition, fresh) for condition in join.conditions])
    groups = {column: substitute(key, fresh) for column, key in plan.groups.items()}
    result = Aggregate(Join(join.kind, grouped, join.right, conditions), groups, totals)
    return Project(result, passing_through(plan.columns) | counts) if counts else result
