"""Let `(a, b) IN (SELECT x, y ...)` use a hash table although its values may be NULL."""

from collections.abc import Sequence

from olap.functions import bind_call, is_volatile
from olap.optimizer.properties import is_nullable
from olap.plan.expressions import (
    FALSE,
    TRUE,
    And,
    Call,
    Column,
    Expression,
    Literal,
    Or,
    columns_in,
)
from olap.plan.nodes import Filter, Join, JoinKind, Mark, Plan, Project, SharedScan, UnionAll, With
from olap.plan.traversal import passing_through
from olap.types import BOOLEAN, NULL


def split_row_membership(join: Join) -> Plan:
    """MarkJoin(a = x AND b = y)  ->  an equal row exists OR (an unknown one exists AND NULL)

    The test is unknown only for a pair of rows of which one has a NULL, so the first join hashes
    the values, and the second compares only such pairs.
    """
    if join.mark is None or join.conditions or not (pairs := _equated(join.mark.test, join)):
        return join
    if not is_nullable(join.mark.test, Join(JoinKind.INNER, join.left, join.right)):
        return join
    values = [value for value, _ in pairs]
    members = Project(join.right, {Column("member", each.type): each for _, each in pairs})
    key, equal, unknown = (
        Column("members", NULL),
        Column("equal", BOOLEAN),
        join.mark.column.fresh(),
    )

    exact = _scan(key, members)
    plan = Join(
        JoinKind.MARK, join.left, exact, _equalities(values, exact.columns), Mark(equal, TRUE)
    )
    partners = _partners(key, members)
    *fields, for_rows_with_null = partners.columns
    conditions = (
        bind_call("=", [_has_null(values), for_rows_with_null]),
        bind_call("is_distinct_from", [And(_equalities(values, fields)), FALSE]),
    )
    plan = Join(JoinKind.MARK, plan, partners, conditions, Mark(unknown, TRUE))
    mark = Or((equal, And((unknown, Literal(None, BOOLEAN)))))
    outputs = passing_through(join.left.columns) | {join.mark.column: mark}
    return With(key, members, Project(plan, outputs))


def _equated(test: Expression, join: Join) -> list[tuple[Expression, Expression]]:
    """Each value of the left row with its value of the right row. Empty for any other test."""
    if not isinstance(test, And) or is_volatile(test):
        return []
    left, right = set(join.left.columns), set(join.right.columns)
    pairs = []
    for part in test.operands:
        if not isinstance(part, Call) or part.name != "=":
            return []
        value, member = sorted(part.arguments, key=lambda each: bool(right & {*columns_in(each)}))
        if not (left.issuperset(columns_in(value)) and right.issuperset(columns_in(member))):
            return []
        pairs.append((value, member))
    return pairs


def _partners(key: Column, members: Plan) -> Plan:
    """All members with a last column TRUE, and those that have a NULL again with FALSE."""
    every, some = _scan(key, members), _scan(key, members)
    inputs = [
        Project(plan, passing_through(plan.columns) | {Column("for_nulls", BOOLEAN): flag})
        for plan, flag in ((every, TRUE), (Filter(some, (_has_null(some.columns),)), FALSE))
    ]
    by_column = zip(*[plan.columns for plan in inputs], strict=True)
    return UnionAll(tuple(inputs), {sources[0].fresh(): sources for sources in by_column})


def _scan(key: Column, members: Plan) -> SharedScan:
    return SharedScan(key, {column.fresh(): column for column in members.columns})


def _equalities(values: Sequence[Expression], members: Sequence[Column]) -> tuple[Expression, ...]:
    return tuple([Call("=", pair, BOOLEAN) for pair in zip(values, members, strict=True)])


def _has_null(values: Sequence[Expression]) -> Expression:
    return Or(tuple([bind_call("is_null", [value]) for value in values]))
