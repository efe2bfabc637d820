"""Rules that leave an Aggregate fewer keys, and fewer or cheaper aggregates.

Each puts a Project above it that gives the columns that it had.
"""

from olap.functions import bind_aggregate, can_fail, is_volatile
from olap.optimizer.properties import equal_means_identical, is_nullable
from olap.plan.expressions import (
    AggregateCall,
    Call,
    Cast,
    Column,
    Expression,
    Literal,
    columns_in,
    substitute,
)
from olap.plan.nodes import Aggregate, Plan, Project
from olap.plan.traversal import inputs_of, passing_through
from olap.types import HUGEINT, INTEGER_RANGES


def share_aggregates(plan: Aggregate) -> Plan:
    """sum(x) AS a, sum(x) AS b  ->  sum(x) AS a, a AS b"""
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
    """count(x)  ->  count(*), where x is never NULL."""
    rewritten = {
        column: AggregateCall("count", (), call.type, filter=call.filter)
        for column, call in plan.aggregates.items()
        if call.name == "count" and call.arguments and not call.distinct
        if not is_nullable(call.arguments[0], plan.child) and not can_fail(call.arguments[0])
    }
    return Aggregate(plan.child, plan.groups, plan.aggregates | rewritten) if rewritten else plan


def lift_constants_from_sums(plan: Aggregate) -> Plan:
    """sum(x + c)  ->  sum(x) + c * count(x), for integers.

    Sums with different constants then share their two aggregates. An overflow of x + c would go
    unreported, so with keys the addition must be one that cannot overflow. Without keys DuckDB
    does not report it either.
    """
    helpers: dict[tuple[Expression, Expression | None], tuple[Column, Expression]] = {}
    calls: dict[Column, AggregateCall] = {}
    results: dict[Column, Expression] = {}
    for column, call in plan.aggregates.items():
        terms = _constant_addition(call)
        if terms is None or (plan.groups and _can_overflow(*terms)):
            calls[column] = call
            continue
        value, constant = terms
        if (value, call.filter) not in helpers:
            total = bind_aggregate("sum", (value,), False, call.filter)
            count = bind_aggregate("count", (value,), False, call.filter)
            columns = Column("sum", total.type), Column("count", count.type)
            calls.update(zip(columns, (total, count), strict=True))
            helpers[value, call.filter] = columns[0], Cast(columns[1], HUGEINT)
        summed, counted = helpers[value, call.filter]
        product = Call("*", (counted, Literal(constant, HUGEINT)), HUGEINT)
        results[column] = Call("+", (summed, product), HUGEINT)
    if not results:
        return plan
    outputs = passing_through(plan.columns) | results
    return Project(Aggregate(plan.child, plan.groups, calls), outputs)


def _constant_addition(call: AggregateCall) -> tuple[Expression, int] | None:
    if call.name != "sum" or call.distinct:
        return None
    match call.arguments[0]:
        case Call("+", (value, Literal(int(constant))) | (Literal(int(constant)), value)):
            narrow = value.type.is_integer and value.type != HUGEINT
            if narrow and not any(map(is_volatile, (value, call.filter or value))):
                return value, constant
    return None


def _can_overflow(value: Expression, constant: int) -> bool:
    if not isinstance(value, Cast) or not value.argument.type.is_integer:
        return True
    low, high = INTEGER_RANGES[value.argument.type.kind]
    lowest, highest = INTEGER_RANGES[value.type.kind]
    return not lowest <= low + constant <= high + constant <= highest


def drop_dependent_keys(plan: Aggregate) -> Plan:
    """GROUP BY x, x + 1, 'a'  ->  GROUP BY x, with the others computed once for each group."""
    if len(plan.groups) < 2:
        return plan
    plain: dict[Column, Column] = {}
    for column, key in plan.groups.items():
        if isinstance(key, Column) and equal_means_identical(key.type):
            plain.setdefault(key, column)
    derived = {
        column: substitute(key, plain)
        for column, key in plan.groups.items()
        if not (isinstance(key, Column) and plain.get(key) is column)
        if all(each in plain for each in columns_in(key)) and not is_volatile(key)
    }
    if len(derived) == len(plan.groups):
        derived.popitem()  # without any key, no rows would give one group
    if not derived:
        return plan
    groups = {column: key for column, key in plan.groups.items() if column not in derived}
    outputs = passing_through(plan.columns) | derived
    return Project(Aggregate(plan.child, groups, plan.aggregates), outputs)
