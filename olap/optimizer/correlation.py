"""Find where a subquery reads the outer row, and lift conditions that do so out of it."""

from collections.abc import Iterator

from olap.functions import can_fail, is_volatile
from olap.optimizer.properties import PADS_LEFT
from olap.plan.expressions import Column, Expression, columns_in, conjuncts
from olap.plan.nodes import Filter, Join, JoinKind, Plan, Project, Recursion, SharedScan, Sort, With
from olap.plan.traversal import children, expressions_of, passing_through
from olap.records import record


@record
class Correlation:
    columns: tuple[Column, ...]  # the outer columns that the subquery reads
    nodes: frozenset[Plan]  # those of its nodes whose rows depend on them

    def is_read_by(self, *expressions: Expression) -> bool:
        return not set(self.columns).isdisjoint(columns_in(*expressions))


def find_correlation(subquery: Plan, outer: Plan) -> Correlation:
    available = set(outer.columns)
    columns: dict[Column, None] = {}
    nodes: set[Plan] = set()
    plans = list(_upwards(subquery))
    definitions = {plan.key: plan.definition for plan in plans if isinstance(plan, With)}
    recursions = [plan for plan in plans if isinstance(plan, Recursion)]
    definitions |= {key: plan for plan in recursions for key in (plan.key, plan.recurring)}
    # The scans of a recursion come before it, so each may take another pass.
    for plan in plans * (1 + len(recursions)):
        read = [column for column in columns_in(*expressions_of(plan)) if column in available]
        columns.update(dict.fromkeys(read))
        shares = isinstance(plan, SharedScan) and definitions.get(plan.key) in nodes
        if read or shares or not nodes.isdisjoint(children(plan)):
            nodes.add(plan)
    return Correlation(tuple(columns), frozenset(nodes))


def _upwards(plan: Plan) -> Iterator[Plan]:
    """Children before their parents, and so a definition before the scans that share it."""
    for child in children(plan):
        yield from _upwards(child)
    yield plan


def lift_conditions(
    plan: Plan, correlation: Correlation
) -> tuple[Plan, tuple[Expression, ...]] | None:
    """An uncorrelated plan and conditions that, applied to it, give the same rows.

    None if something other than a filter depends on the outer row, or if rows that the conditions
    used to remove would reach an expression that can fail.
    """
    if plan not in correlation.nodes:
        return plan, ()
    match plan:
        case Sort():
            return lift_conditions(plan.child, correlation)
        case Filter():
            if below := lift_conditions(plan.child, correlation):
                own, lifted = _split(plan.conditions, correlation)
                if _are_safe(own if below[1] else ()) and not any(map(is_volatile, lifted)):
                    return Filter(below[0], own) if own else below[0], (*below[1], *lifted)
        case Project() if _are_independent(expressions_of(plan), correlation):
            if below := lift_conditions(plan.child, correlation):
                child, lifted = below
                read = set(columns_in(*lifted))
                needed = passing_through([column for column in child.columns if column in read])
                return Project(child, plan.outputs | needed), lifted
        case Join():
            return _lift_from_join(plan, correlation)
    return None


def _lift_from_join(
    join: Join, correlation: Correlation
) -> tuple[Plan, tuple[Expression, ...]] | None:
    if join.kind is not JoinKind.INNER and (
        join.kind in PADS_LEFT
        or join.kind in (JoinKind.SINGLE, JoinKind.RIGHT_SEMI, JoinKind.RIGHT_ANTI)
        or join.right in correlation.nodes
        or correlation.is_read_by(*expressions_of(join))
    ):
        return None
    left, right = lift_conditions(join.left, correlation), lift_conditions(join.right, correlation)
    own, lifted = _split(join.conditions, correlation)
    if left is None or right is None or not _are_safe(own if left[1] or right[1] else ()):
        return None
    return Join(join.kind, left[0], right[0], own, join.mark), (*left[1], *right[1], *lifted)


def _split(
    conditions: tuple[Expression, ...], correlation: Correlation
) -> tuple[tuple[Expression, ...], tuple[Expression, ...]]:
    """The conditions that do not read the outer row, and those that do."""
    own: list[Expression] = []
    correlated: list[Expression] = []
    for condition in conditions:
        for part in conjuncts(condition):
            (correlated if correlation.is_read_by(part) else own).append(part)
    return tuple(own), tuple(correlated)


def _are_independent(expressions: tuple[Expression, ...], correlation: Correlation) -> bool:
    return not correlation.is_read_by(*expressions) and _are_safe(expressions)


def _are_safe(expressions: tuple[Expression, ...]) -> bool:
    return not any(can_fail(each) for each in expressions if not isinstance(each, Column))
