"""Expression rules that replace several searches, or a loop, by one kernel."""

from olap.functions import bind_call, is_volatile
from olap.optimizer.booleans import disjunction
from olap.optimizer.comparisons import move_constant_right, narrow_comparison
from olap.plan.expressions import (
    FALSE,
    Call,
    Case,
    Coalesce,
    Column,
    Expression,
    Lambda,
    Literal,
    Or,
)
from olap.types import BOOLEAN


def merge_likes(expression: Or) -> Expression:
    """s LIKE '%a%' OR s LIKE '%b%'  ->  like_any(s, '%a%', '%b%')

    `like_any` is that OR, in one pass over the text. A prefix stays as it is, for the indexes.
    """
    merged: list[Expression] = []
    searches: dict[Expression, tuple[int, list[Expression]]] = {}  # where it stands; its patterns
    for operand in expression.operands:
        if isinstance(operand, Call) and _is_search(operand):
            text, *own = operand.arguments
            place, patterns = searches.setdefault(text, (len(merged), []))
            patterns += own
            if place < len(merged):
                continue
        merged.append(operand)
    if len(merged) == len(expression.operands) or is_volatile(expression):
        return expression
    for text, (place, patterns) in searches.items():
        if len(patterns) > 1:
            merged[place] = Call("like_any", (text, *patterns), BOOLEAN)
    return disjunction(merged)


def _is_search(call: Call) -> bool:
    match call:
        case Call("like", (_, Literal(str(pattern)))):
            return pattern.startswith("%") and "%" in pattern[1:]
    return call.name == "like_any"


def exists_to_contains(call: Call) -> Expression:
    """arrayExists(x -> x = c, a)  ->  list_contains(a, c), which is `has`

    Both skip the NULLs of the list. Where c is NULL the answer stays false.
    """
    if call.name != "list_contains":
        return call
    match call.arguments:
        case Call("list_transform", (items, *captured), _, Lambda() as function), Literal(True):
            sought = _sought_by(function, captured)
        case _:
            return call
    if sought is None or sought.type.is_nested or is_volatile(call):
        return call
    found = bind_call("list_contains", (items, sought))
    if isinstance(sought, Literal):
        return found
    has_list = Call("is_not_null", (items,), BOOLEAN)
    return Coalesce((found, Case(((has_list, FALSE),), Literal(None, BOOLEAN), BOOLEAN)), BOOLEAN)


def _sought_by(function: Lambda, captured: list[Expression]) -> Expression | None:
    """The c of `x -> x = c`, if it is a constant other than NULL, or comes from outside."""
    test = function.body
    for normalise in (move_constant_right, narrow_comparison):
        test = normalise(test) if isinstance(test, Call) else test
    if not isinstance(test, Call) or test.name != "=":
        return None
    element = function.parameters[0]
    first, second = test.arguments
    other = second if first == element else first if second == element else None
    if isinstance(other, Column):
        return dict(zip(function.captured, captured, strict=True)).get(other)
    return other if isinstance(other, Literal) else None
