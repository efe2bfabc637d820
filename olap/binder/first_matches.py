"""Plan ClickHouse's ANY, SEMI and ANTI joins, which give a row at most one match, and show it."""

from collections.abc import Sequence

from olap.binder import windows
from olap.errors import NotSupportedError
from olap.plan.expressions import Call, Column, Expression, columns_in
from olap.plan.nodes import Filter, Join, JoinKind, LimitBy, Plan
from olap.sql.syntax import Strictness


def plan_join(join: Join, strictness: Strictness) -> Plan:
    """`join` is INNER, LEFT or RIGHT, and has all the matches."""
    kept, other = (
        (join.right, join.left) if join.kind is JoinKind.RIGHT else (join.left, join.right)
    )
    if strictness is Strictness.ANTI:
        return Join(JoinKind.ANTI, kept, other, join.conditions)
    is_outer = strictness is Strictness.ANY and join.kind is not JoinKind.INNER
    kind = JoinKind.LEFT if is_outer else JoinKind.INNER
    first_of_other = _first_for_each_key(other, kept, join.conditions)
    if join.kind is JoinKind.INNER:
        first_of_kept = _first_for_each_key(kept, other, join.conditions)
        if first_of_kept is None or first_of_other is None:
            raise NotSupportedError("an INNER ANY JOIN on anything but equalities is not supported")
        kept = first_of_kept
    if first_of_other is not None:
        return Join(kind, kept, first_of_other, join.conditions)
    numbered, number = windows.numbered(kept)
    return LimitBy(Join(kind, numbered, other, join.conditions), (number,), 1)


def _first_for_each_key(side: Plan, other: Plan, conditions: Sequence[Expression]) -> Plan | None:
    """None if rows with equal keys may differ in what they match."""
    own, foreign = set(side.columns), set(other.columns)
    keys, filters = [], []
    for condition in conditions:
        read = columns_in(condition)
        if foreign.isdisjoint(read):
            filters.append(condition)
        elif not own.isdisjoint(read):
            if (key := _own_key(condition, own, foreign)) is None:
                return None
            keys.append(key)
    return (
        LimitBy(Filter(side, tuple(filters)) if filters else side, tuple(keys), 1) if keys else None
    )


def _own_key(condition: Expression, own: set[Column], foreign: set[Column]) -> Expression | None:
    if isinstance(condition, Call) and condition.name in ("=", "is_not_distinct_from"):
        for key, against in (condition.arguments, condition.arguments[::-1]):
            if foreign.isdisjoint(columns_in(key)) and own.isdisjoint(columns_in(against)):
                return key
    return None
