"""How a bound expression is computed, and what the optimizer may assume of it."""

from collections.abc import Callable

from olap._kernels.scalar import Kernel
from olap.errors import Error
from olap.functions.implementation import Batched, Implementation, Native
from olap.functions.registry import FUNCTIONS, Nulls
from olap.functions.surroundings import note_unrepeatable
from olap.late import on_first_use
from olap.plan.expressions import (
    Call,
    Case,
    Cast,
    Coalesce,
    Column,
    Expression,
    Literal,
    operands,
    walk,
)

with on_first_use():
    from olap.functions.casts import implement_cast
    from olap.functions.resolution import function_of, overload_of


def implement(expression: Call | Cast) -> Implementation:
    """The way to compute one node, specialised for those of its arguments that are literals."""
    if isinstance(expression, Cast):
        return implement_cast(expression)
    if propagates_nulls(expression) and any(map(_is_null_literal, expression.arguments)):
        return Literal(None, expression.type)
    if function_of(expression).volatile:
        note_unrepeatable()  # its value may be on its way into a plan, as in LIMIT random() * 9
    compute = overload_of(expression).compute
    if isinstance(compute, Kernel):
        return Native(compute, expression.arguments, sees_nulls=not propagates_nulls(expression))
    return compute(expression)


def can_fail(expression: Expression) -> bool:
    """Whether some row could make the expression raise an error. False is a promise."""
    pending = [expression]
    seen: dict[int, Expression] = {}  # holds each node, so that its id stays its own
    while pending:
        node = pending.pop()
        if isinstance(node, Column | Literal) or id(node) in seen:
            continue
        seen[id(node)] = node
        if isinstance(node, Call) and node.function is not None:
            if (
                node.name == "list_reduce"
                and len(node.arguments) == len(node.function.captured) + 1
            ):
                return True  # a reduction without an initial value fails on an empty list
            pending.extend(
                node.arguments if node.name == "try" else [*node.arguments, node.function.body]
            )
            continue
        if not isinstance(node, Call | Cast):
            pending.extend(operands(node))
            continue
        try:
            implementation = implement(node)
        except Error:
            return True
        match implementation:
            case Native(failure=failure, lenient=lenient, arguments=arguments):
                if failure is not None and not lenient:
                    return True
                pending.extend(arguments)
            case Batched():
                return True
            case _:
                pending.append(implementation)
    return False


def is_volatile(expression: Expression) -> bool:
    """Whether the expression must be computed anew for each row and each mention."""
    # The executor's own calls are not in the registry.
    for node in walk(expression):
        if isinstance(node, Call):
            if any(function.volatile for function in FUNCTIONS.get(node.name.lower()) or ()):
                return True
            if node.function is not None and is_volatile(node.function.body):
                return True
    return False


def propagates_nulls(call: Call) -> bool:
    """Whether the result is NULL whenever any argument is."""
    if call.name == "in":  # a NULL item does not hide a match
        return all(isinstance(i, Literal) and i.value is not None for i in call.arguments[1:])
    return function_of(call).nulls in (Nulls.PROPAGATED, Nulls.ADDED)


def may_be_null(expression: Expression, nullable: Callable[[Column], bool]) -> bool:
    """Whether some row could give NULL, if only the `nullable` columns do. False is a promise."""
    pending = [expression]
    while pending:
        match node := pending.pop():
            case Column() if nullable(node):
                return True
            case Literal(value=None) | Cast(lenient=True):
                return True
            case Call() if function_of(node).nulls in (Nulls.ADDED, Nulls.ANYWHERE):
                return True
            case Call() if function_of(node).nulls is Nulls.NEVER:
                pass
            case Coalesce():
                if all(may_be_null(each, nullable) for each in node.operands):
                    return True
            case Case():
                pending.extend([*(then for _, then in node.branches), node.otherwise])
            case _:
                pending.extend(operands(node))
    return False


def _is_null_literal(expression: Expression) -> bool:
    return isinstance(expression, Literal) and expression.value is None
