"""Rules that replace a join by one of a simpler kind, which is cheaper and freer to move."""

from olap.optimizer.booleans import negation
from olap.optimizer.properties import (
    PADS_LEFT,
    PADS_RIGHT,
    has_one_row,
    is_nullable,
    matches_at_most_once,
    rejected_nulls,
    strict_columns,
)
from olap.optimizer.pushdown import NEEDS_LEFT_MATCH, NEEDS_RIGHT_MATCH
from olap.plan.expressions import FALSE, TRUE, Call, Column, Expression, conjuncts
from olap.plan.nodes import (
    Aggregate,
    DependentJoin,
    Filter,
    Join,
    JoinKind,
    Plan,
    Project,
    Sort,
    With,
)
from olap.plan.traversal import map_children, map_expressions, passing_through, walk_plan
from olap.types import BOOLEAN

_BY_PADDED_SIDES = {
    (False, False): JoinKind.INNER,
    (False, True): JoinKind.LEFT,
    (True, False): JoinKind.RIGHT,
    (True, True): JoinKind.FULL,
}


def mark_to_semi(plan: Filter) -> Plan:
    """Filter(mark, MarkJoin)  ->  SemiJoin;  Filter(NOT mark, MarkJoin)  ->  AntiJoin

    A row without a match may have a NULL mark, which NOT rejects and an anti join would keep.
    So the second form needs a test that is never NULL.
    """
    join = plan.child
    if not isinstance(join, Join | DependentJoin) or join.mark is None:
        return plan
    mark, test = join.mark.column, join.mark.test
    used: Expression
    if (used := mark) in plan.conditions:
        kind, value = JoinKind.SEMI, TRUE
    elif (used := negation(mark)) in plan.conditions and not _is_nullable_in_match(test, join):
        kind, value = JoinKind.ANTI, FALSE
    else:
        return plan
    tests = () if test == TRUE else conjuncts(test)
    joined = type(join)(kind, join.left, join.right, (*join.conditions, *tests))
    marked = Project(joined, passing_through(joined.columns) | {mark: value})
    others = tuple(condition for condition in plan.conditions if condition != used)
    return Filter(marked, others) if others else marked


def _is_nullable_in_match(expression: Expression, join: Join | DependentJoin) -> bool:
    return is_nullable(expression, Join(JoinKind.INNER, join.left, join.right, join.conditions))


def single_to_left(join: Join) -> Plan:
    """SingleJoin  ->  LeftJoin, or a cross join with one row

    Only where the scalar subquery can have no second row to complain of.
    """
    if join.kind is not JoinKind.SINGLE:
        return join
    if not join.conditions and has_one_row(join.right):
        return Join(JoinKind.INNER, join.left, join.right)
    if matches_at_most_once(join):
        return Join(JoinKind.LEFT, join.left, join.right, join.conditions)
    return join


def plain_equality(join: Join) -> Plan:
    """a IS NOT DISTINCT FROM b  ->  a = b, in a join

    They differ only where both are NULL, and one of the two never is.
    """

    def simplify(condition: Expression) -> Expression:
        if not isinstance(condition, Call) or condition.name != "is_not_distinct_from":
            return condition
        if all(_is_nullable_in_match(argument, join) for argument in condition.arguments):
            return condition
        return Call("=", condition.arguments, BOOLEAN)

    # The test of a mark tells NULL from false, as conditions do not.
    test = join.mark and join.mark.test
    return map_expressions(join, lambda each: each if each is test else simplify(each))


def outer_to_inner(plan: Plan) -> Plan:
    """LeftJoin  ->  InnerJoin;  FullJoin  ->  LeftJoin

    Only where a condition above rejects every row that is padded with NULLs.
    """
    padding = PADS_LEFT | PADS_RIGHT
    if any(isinstance(node, Join) and node.kind in padding for node in walk_plan(plan)):
        return _without_padding(plan, set())
    return plan


def _without_padding(plan: Plan, rejected: set[Column]) -> Plan:
    """`rejected` are columns in which a NULL keeps the row from having any effect above."""
    match plan:
        case Join():
            return _join_without_padding(plan, rejected)
        case Filter():
            rejected = rejected | rejected_nulls(plan.conditions)
        case Project() | Aggregate():
            definitions = plan.outputs if isinstance(plan, Project) else plan.groups
            sources = [definitions[column] for column in rejected if column in definitions]
            rejected = set().union(*map(strict_columns, sources))
        case With():
            definition = _without_padding(plan.definition, set())
            body = _without_padding(plan.body, rejected)
            return map_children(plan, lambda child: body if child is plan.body else definition)
        case Sort():
            pass
        case _:
            rejected = set()
    return map_children(plan, lambda child: _without_padding(child, rejected))


def _join_without_padding(join: Join, rejected: set[Column]) -> Plan:
    kind = join.kind
    if kind in (JoinKind.LEFT, JoinKind.RIGHT, JoinKind.FULL):
        pads_left = kind in PADS_LEFT and rejected.isdisjoint(join.left.columns)
        pads_right = kind in PADS_RIGHT and rejected.isdisjoint(join.right.columns)
        kind = _BY_PADDED_SIDES[pads_left, pads_right]
    own = rejected_nulls(join.conditions)
    left = _without_padding(join.left, rejected | own if kind in NEEDS_LEFT_MATCH else rejected)
    if kind is JoinKind.SINGLE:
        rejected = set()  # a row that is rejected later still counts as a second match
    right = _without_padding(join.right, rejected | own if kind in NEEDS_RIGHT_MATCH else rejected)
    if kind is join.kind and left is join.left and right is join.right:
        return join
    return Join(kind, left, right, join.conditions, join.mark)
