"""Bring a condition to conjunctive normal form, where that lets a part of it move down."""

from itertools import product

from olap.functions import can_fail, is_volatile
from olap.optimizer.booleans import disjunction
from olap.optimizer.pushdown import push_own_conditions
from olap.plan.expressions import And, Expression, Or
from olap.plan.nodes import Filter, Plan

# The form can be exponentially larger than the condition.
_MAX_CLAUSES = 16


def split_into_clauses(plan: Filter) -> Plan:
    """(a AND b) OR c  ->  (a OR c) AND (b OR c), if a clause can then move below the node

    AND and OR distribute in three-valued logic too. The condition must not be able to fail, and
    must come to at most 16 clauses. Elsewhere the form is only more work, and is not used.
    """
    for place, condition in enumerate(plan.conditions):
        clauses = _clauses(condition) if type(condition) is Or else None
        if clauses is None or len(clauses) == 1 or can_fail(condition) or is_volatile(condition):
            continue
        parts = tuple([disjunction(list(clause)) for clause in clauses])
        moved = push_own_conditions(Filter(plan.child, parts))
        if not isinstance(moved, Filter) or moved.child is not plan.child:
            before, after = plan.conditions[:place], plan.conditions[place + 1 :]
            return push_own_conditions(Filter(plan.child, (*before, *parts, *after)))
    return plan


def _clauses(condition: Expression) -> list[tuple[Expression, ...]] | None:
    """The alternatives of each clause. None if there are too many."""
    if not isinstance(condition, And | Or):
        return [(condition,)]
    clauses: list[tuple[Expression, ...]] = [] if isinstance(condition, And) else [()]
    for operand in condition.operands:
        if (own := _clauses(operand)) is None:
            return None
        if isinstance(condition, And):
            clauses += own
        else:
            clauses = [first + second for first, second in product(clauses, own)]
        if len(clauses) > _MAX_CLAUSES:
            return None
    return [tuple(dict.fromkeys(clause)) for clause in clauses]
