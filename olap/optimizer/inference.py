"""Add filters that a join's conditions imply, so that fewer rows reach it.

Invariant: an added filter is redundant and cannot fail.
"""

from typing import TypeAlias

from olap.functions import can_fail, is_volatile
from olap.optimizer.comparisons import restricted_column
from olap.optimizer.pushdown import NEEDS_LEFT_MATCH, NEEDS_RIGHT_MATCH, filtered
from olap.plan.expressions import (
    Call,
    Column,
    Expression,
    Or,
    columns_in,
    conjunction,
    conjuncts,
)
from olap.plan.nodes import Aggregate, Filter, Join, JoinKind, Plan, Project, Scan
from olap.plan.traversal import map_children, with_children
from olap.records import record
from olap.types import BOOLEAN


def split_disjunctions(plan: Plan) -> Plan:
    """ON (a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)  ->  also Scan(a, x = 1 OR x = 3)

    A row that fails the new filter has no partner, and the join drops such rows of that side.
    """
    if isinstance(plan, Join):
        disjunctions = [each for each in plan.conditions if isinstance(each, Or)]
        if disjunctions:
            left, right = plan.left, plan.right
            if plan.kind in NEEDS_LEFT_MATCH:
                left = filtered(left, _implied(disjunctions, set(left.columns)))
            if plan.kind in NEEDS_RIGHT_MATCH:
                right = filtered(right, _implied(disjunctions, set(right.columns)))
            plan = with_children(plan, (left, right))
    return map_children(plan, split_disjunctions)


def _implied(disjunctions: list[Or], side: set[Column]) -> list[Expression]:
    implied: list[Expression] = []
    for disjunction in disjunctions:
        alternatives = []
        for operand in disjunction.operands:
            own = [part for part in conjuncts(operand) if side.issuperset(columns_in(part))]
            safe = tuple(part for part in own if not can_fail(part) and not is_volatile(part))
            if not safe:
                break
            alternatives.append(conjunction(safe))
        else:
            implied.append(Or(tuple(alternatives)))
    return implied


@record
class _EqualColumns:
    """Columns that are equal in every row, and comparisons with constants that hold for them.

    Both claims are only about rows where the columns are not NULL, so they survive outer joins.
    """

    members: tuple[Column, ...]
    restrictions: tuple[Call, ...] = ()


_Knowledge: TypeAlias = dict[Column, _EqualColumns]


def transfer_restrictions(plan: Plan) -> Plan:
    """ON a.x = b.x, where a.x < 5  ->  also b.x < 5

    Equal values compare alike. The filter goes only to a side whose unmatched rows are dropped.
    """
    return _transfer(plan)[0]


def _transfer(plan: Plan) -> tuple[Plan, _Knowledge]:
    below: list[_Knowledge] = []

    def visit(child: Plan) -> Plan:
        child, known = _transfer(child)
        below.append(known)
        return child

    plan = map_children(plan, visit)
    match plan:
        case Scan():
            return plan, _learn({}, plan.filters)
        case Join():
            return _transfer_across(plan, *below)
        case Filter():
            return plan, _learn(below[0], plan.conditions)
        case Project() | Aggregate() if below[0]:
            definitions = plan.outputs if isinstance(plan, Project) else plan.groups
            return plan, {
                column: _EqualColumns((column,), below[0][source].restrictions)
                for column, source in definitions.items()
                if isinstance(source, Column) and source in below[0]
            }
    return plan, {}


def _learn(known: _Knowledge, conditions: tuple[Expression, ...]) -> _Knowledge:
    for condition in conditions:
        if isinstance(condition, Call) and (column := restricted_column(condition)):
            old = known.get(column) or _EqualColumns((column,))
            new = _EqualColumns(old.members, (*old.restrictions, condition))
            known.update(dict.fromkeys(new.members, new))
    return known


def _transfer_across(
    join: Join, left_known: _Knowledge, right_known: _Knowledge
) -> tuple[Plan, _Knowledge]:
    left, right = join.left, join.right
    merged: list[_EqualColumns] = []
    for first, second in _equal_pairs(join):
        ours = left_known.get(first) or _EqualColumns((first,))
        theirs = right_known.get(second) or _EqualColumns((second,))
        if theirs.restrictions and join.kind in NEEDS_LEFT_MATCH:
            left = filtered(left, _missing(ours, theirs))
        if ours.restrictions and join.kind in NEEDS_RIGHT_MATCH:
            right = filtered(right, _missing(theirs, ours))
        restrictions = ours.restrictions + theirs.restrictions
        if join.kind is JoinKind.INNER:
            merged.append(_EqualColumns(ours.members + theirs.members, restrictions))
        elif join.kind is JoinKind.SEMI:
            merged.append(_EqualColumns(ours.members, restrictions))
    known = left_known | right_known
    for equal in merged:
        known.update(dict.fromkeys(equal.members, equal))
    if left is join.left and right is join.right:
        return join, known
    return with_children(join, (left, right)), known


def _equal_pairs(join: Join) -> list[tuple[Column, Column]]:
    """The columns that the join equates, the left one first."""
    right = set(join.right.columns)
    return [
        (second, first) if first in right else (first, second)
        for condition in join.conditions
        if isinstance(condition, Call) and condition.name == "="
        for first, second in [condition.arguments]
        if isinstance(first, Column) and isinstance(second, Column)
        if (first in right) != (second in right)
    ]


def _missing(target: _EqualColumns, source: _EqualColumns) -> list[Expression]:
    held = {(each.name, each.arguments[1:]) for each in target.restrictions}
    wanted = dict.fromkeys((each.name, each.arguments[1:]) for each in source.restrictions)
    return [
        Call(name, (member, *constants), BOOLEAN)
        for name, constants in wanted
        if (name, constants) not in held
        for member in target.members
    ]
