"""Expression rules for AND, OR, NOT, CASE and COALESCE.

Invariant: each rule holds in three-valued logic, so it is as safe in a SELECT list as in a filter.
"""

from olap.functions import can_fail, is_volatile
from olap.plan.expressions import (
    FALSE,
    TRUE,
    And,
    Call,
    Case,
    Coalesce,
    Expression,
    Literal,
    Or,
    conjunction,
    conjuncts,
)
from olap.types import BOOLEAN

# These hold for floats too, because NaN is ordered: it equals itself and is above all numbers.
_OPPOSITES = {
    "=": "<>",
    "<": ">=",
    ">": "<=",
    "is_null": "is_not_null",
    "is_distinct_from": "is_not_distinct_from",
}
_OPPOSITES |= {opposite: name for name, opposite in _OPPOSITES.items()}
# Each step of a chain copies the branches so far, so a very long one is merged in pieces.
_MAX_MERGED_BRANCHES = 64


def negation(expression: Expression) -> Call:
    return Call("not", (expression,), BOOLEAN)


def disjunction(alternatives: list[Expression]) -> Expression:
    return alternatives[0] if len(alternatives) == 1 else Or(tuple(alternatives))


def apply_identities(expression: And | Or) -> Expression:
    """a AND (b AND true)  ->  a AND b;  a AND false  ->  false;  likewise for OR

    A NULL constant stays, since it neither decides nor leaves the result alone.
    """
    class_ = type(expression)
    neutral, decisive = (TRUE, FALSE) if class_ is And else (FALSE, TRUE)
    kept: list[Expression] = []
    changed = False
    for operand in expression.operands:
        if isinstance(operand, Literal) and operand.value is not None:
            if operand.value == decisive.value:
                return decisive
            changed = True
        elif isinstance(operand, class_):
            kept += operand.operands
            changed = True
        else:
            kept.append(operand)
    if len(kept) <= 1:
        return kept[0] if kept else neutral
    return class_(tuple(kept)) if changed else expression


def push_negation(call: Call) -> Expression:
    """NOT a < b  ->  a >= b;  NOT NOT a  ->  a;  NOT (a OR b)  ->  NOT a AND NOT b

    Both forms are NULL together. Floats are no exception, because NaN is ordered.
    """
    if call.name != "not":
        return call
    match call.arguments[0]:
        case Call("not", (inner,)):
            return inner
        case Call(name, arguments) if name in _OPPOSITES:
            return Call(_OPPOSITES[name], arguments, BOOLEAN)
        case Or(alternatives):
            return And(tuple(map(negation, alternatives)))
    return call


def drop_dead_branches(expression: Case | Coalesce) -> Expression:
    """if(true, a, b)  ->  a;  coalesce(NULL, a, 1, b)  ->  coalesce(a, 1)

    No row reaches a branch that a constant rules out, or one after a branch that it selects.
    """
    if isinstance(expression, Coalesce):
        return _live_operands(expression)
    live = []
    otherwise = expression.otherwise
    for when, then in expression.branches:
        if not isinstance(when, Literal):
            live.append((when, then))
        elif when.value:
            otherwise = then
            break
    if len(live) == len(expression.branches):
        return expression
    return Case(tuple(live), otherwise, expression.type) if live else otherwise


def _live_operands(coalesce: Coalesce) -> Expression:
    live: list[Expression] = []
    for operand in coalesce.operands:
        if not isinstance(operand, Literal):
            live.append(operand)
        elif operand.value is not None:
            live.append(operand)
            break
    if len(live) <= 1:
        return live[0] if live else Literal(None, coalesce.type)
    if len(live) == len(coalesce.operands):
        return coalesce
    return Coalesce(tuple(live), coalesce.type)


def flatten_choices(case: Case) -> Expression:
    """if(a, x, if(b, y, z))  ->  multiIf(a, x, b, y, z)

    Both are a CASE, which tests its conditions in order and only on the rows still open.
    """
    rest = case.otherwise
    if not isinstance(rest, Case) or len(rest.branches) >= _MAX_MERGED_BRANCHES:
        return case
    return Case(case.branches + rest.branches, rest.otherwise, case.type)


def factor_disjunction(expression: Or) -> Expression:
    """(a AND b) OR (a AND c)  ->  a AND (b OR c)

    The common factor may be a join's key, or a filter that can now sink to its table. One that
    can fail does not get ahead of its guards.
    """
    alternatives = [conjuncts(operand) for operand in expression.operands]
    common = list(alternatives[0])
    for factors in alternatives[1:]:
        common = [factor for factor in common if factor in factors]
        if not common:
            return expression
    if is_volatile(expression):
        return expression
    # A factor that can fail must stay behind those that guard it.
    common = [
        factor
        for factor in common
        if not can_fail(factor) or all(_leads(factor, common, each) for each in alternatives)
    ]
    if not common:
        return expression
    rests = [conjunction(tuple(f for f in factors if f not in common)) for factors in alternatives]
    return And((*common, disjunction(rests)))


def _leads(factor: Expression, common: list[Expression], factors: tuple[Expression, ...]) -> bool:
    return all(earlier in common for earlier in factors[: factors.index(factor)])


def merge_equalities(expression: Or) -> Expression:
    """x = 1 OR x = 2 OR x IN (3, 4)  ->  x IN (1, 2, 3, 4)

    IN is defined as that OR, NULLs included.
    """
    merged: list[Expression] = []
    lists: dict[Expression, tuple[int, list[Expression]]] = {}  # where it stands, and its items
    for operand in expression.operands:
        match operand:
            case Call("=" | "in", (value, Literal(), *_)) if not value.type.is_nested:
                place, items = lists.setdefault(value, (len(merged), []))
                items += operand.arguments[1:]
                if place < len(merged):
                    continue
        merged.append(operand)
    if len(merged) == len(expression.operands) or is_volatile(expression):
        return expression
    for value, (place, items) in lists.items():
        if len(items) > 1:
            merged[place] = Call("in", (value, *items), BOOLEAN)
    return disjunction(merged)
