"""Rules that take constants out of sums of integers and decimals.

Invariant: the values have at most 64 bits and the sums 128, so no step can overflow. Sums of
floats are left alone, since any other way to compute them rounds differently.
"""

from functools import partial

from olap.optimizer.aggregates import Place, computed_after
from olap.optimizer.comparisons import is_exact, widening_factor
from olap.optimizer.dependencies import is_small
from olap.plan.expressions import AggregateCall, Call, Case, Cast, Column, Expression, Literal
from olap.plan.nodes import Aggregate, Plan
from olap.types import BIGINT, BOOLEAN, HUGEINT, MAX_DECIMAL_DIGITS, Physical, Type, decimal


def count_constants(plan: Aggregate) -> Plan:
    """sum(1)  ->  count(*);  sumIf(3, c)  ->  3 * countIf(c);  sum(if(c, 1, 0))  ->  countIf(c)

    For integers and decimals. Where the sum has no row, the result is still NULL.
    """
    calls = _computed_sums(plan)
    return computed_after(plan, calls, partial(_counted, plan)) if calls else plan


def _counted(plan: Aggregate, call: AggregateCall, place: Place) -> Expression | None:
    condition = call.filter
    match _narrowest(call.arguments[0]):
        case Literal(int()) as constant:
            summed = counted = condition
        case Case(((counted, Literal(int()) as constant),), Literal(0 | None as rest)) if (
            condition is None
        ):
            summed = counted if rest is None else None
        case _:
            return None
    if not _is_narrow(constant.type):
        return None
    total = _times(
        _count(AggregateCall("count", (), BIGINT, filter=counted), call, place), constant
    )
    if plan.groups and summed is None:
        return total
    rows = place(AggregateCall("count", (), BIGINT, filter=summed))
    has_rows = Call(">", (rows, Literal(0, BIGINT)), BOOLEAN)
    return Case(((has_rows, total),), Literal(None, call.type), call.type)


def lift_arithmetic(plan: Aggregate) -> Plan:
    """sum(x * c)  ->  sum(x) * c;  sum(x + c)  ->  sum(x) + c * count(x);  likewise for `-`

    Integers and decimals add up exactly, in twice their bits. Floats and quotients round, and
    stay. With GROUP BY an addition stays too, because counting costs more than it does.
    """
    calls = _computed_sums(plan)
    return computed_after(plan, calls, partial(_lifted, plan)) if calls else plan


def _lifted(plan: Aggregate, call: AggregateCall, place: Place) -> Expression | None:
    value = _narrowest(call.arguments[0])
    if not isinstance(value, Call) or value.name not in ("*", "+", "-") or not is_small(value):
        return None
    varying = [_narrowest(each) for each in value.arguments if not isinstance(each, Literal)]
    constants = [each for each in value.arguments if isinstance(each, Literal)]
    if len(varying) != 1 or not _is_narrow(varying[0].type) or not is_exact(value.type):
        return None
    if constants and (constants[0].value is None or abs(constants[0].value) >= 2**63):
        return None
    if constants and value.name != "*" and plan.groups:
        return None
    if constants and value.name == "*" and not _is_narrow(value.type):
        return None
    (operand,) = varying
    if operand.type.is_integer != value.type.is_integer:
        return None
    total = place(AggregateCall("sum", (operand,), _wide(operand.type), filter=call.filter))
    if not constants:
        return Call("-", (total,), call.type)
    if value.name == "*":
        return _times(total, constants[0])
    count = _count(AggregateCall("count", (operand,), BIGINT, filter=call.filter), call, place)
    offset = _times(count, constants[0])
    terms = [offset if isinstance(each, Literal) else total for each in value.arguments]
    return Call(value.name, tuple(terms), call.type)


def _computed_sums(plan: Aggregate) -> dict[Column, AggregateCall]:
    return {
        column: call
        for column, call in plan.aggregates.items()
        if call.name == "sum" and type(call.arguments[0]) is not Column and not call.distinct
        if is_exact(call.arguments[0].type) and call.type == _wide(call.arguments[0].type)
    }


def _count(count: AggregateCall, total: AggregateCall, place: Place) -> Expression:
    """The count, as a whole number of the kind that the total has."""
    return Cast(place(count), HUGEINT if total.type.is_integer else decimal(MAX_DECIMAL_DIGITS, 0))


def _times(wide: Expression, constant: Literal) -> Expression:
    if constant.value == 1 and not constant.type.scale:
        return wide
    factor = Literal(constant.value, _wide(constant.type))
    scale = wide.type.scale + constant.type.scale
    return Call("*", (wide, factor), wide.type._replace(scale=scale))


def _narrowest(value: Expression) -> Expression:
    """Without the casts that only give it more digits before the point."""
    while isinstance(value, Cast) and is_exact(value.argument.type) and is_exact(value.type):
        source, target = value.argument.type, value.type
        if source.is_integer != target.is_integer or widening_factor(source, target) != 1:
            break
        value = value.argument
    return value


def _is_narrow(type_: Type) -> bool:
    return is_exact(type_) and type_.physical is not Physical.INT128


def _wide(type_: Type) -> Type:
    return HUGEINT if type_.is_integer else decimal(MAX_DECIMAL_DIGITS, type_.scale)
