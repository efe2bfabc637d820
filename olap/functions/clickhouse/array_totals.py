"""Sums, extremes and differences of the elements of arrays, or of what a lambda makes of them."""

from collections.abc import Callable
from functools import partial

from olap import types
from olap._kernels.functions import list_arithmetic
from olap.errors import ProgrammingError
from olap.functions.clickhouse.array_elements import ONE, either, is_empty, length, scalar
from olap.functions.clickhouse.array_lambdas import mapped, position_or_zero, with_optional_lambda
from olap.functions.clickhouse.array_shapes import with_previous
from olap.functions.coercion import cast_to
from olap.functions.higher_order import fields_of, once, transform
from olap.functions.implementation import Implementation, Native
from olap.functions.nullability import default_element
from olap.functions.registry import Form, Nulls
from olap.functions.resolution import call
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import failure, int128s, zero_of
from olap.plan.expressions import Call, Expression, Literal
from olap.types import BIGINT, DOUBLE, HUGEINT, INTEGER_RANGES, Kind, Type, decimal, list_of

_DIFFERENCES = {
    **dict.fromkeys((Kind.TINYINT, Kind.UTINYINT), types.SMALLINT),
    **dict.fromkeys((Kind.SMALLINT, Kind.USMALLINT), types.INTEGER),
    **dict.fromkeys((Kind.INTEGER, Kind.UINTEGER, Kind.BIGINT, Kind.UBIGINT), BIGINT),
    **dict.fromkeys((Kind.FLOAT, Kind.DOUBLE), DOUBLE),
}


def numbers(items: Expression) -> Expression:
    """The array, with conditions as 0 and 1."""
    element = items.type.element
    if element.kind in (Kind.BOOLEAN, Kind.NULL):
        return cast_to(items, list_of(types.UTINYINT))
    if not element.is_numeric:
        raise ProgrammingError(f"an array of numbers is needed here, and not {items.type}")
    return items


def sum_type(number: Type) -> Type:
    if number.kind is Kind.DECIMAL:
        return decimal(types.MAX_DECIMAL_DIGITS, number.scale)
    if number.is_float:
        return DOUBLE
    if number == HUGEINT:
        return HUGEINT
    return BIGINT if INTEGER_RANGES[number.kind][0] else types.UBIGINT


def total(items: Expression) -> Expression:
    items = numbers(items)
    result = sum_type(items.type.element)
    return _or_zero(items, cast_to(call("list_sum", items), result))


def _or_zero(items: Expression, value: Expression) -> Expression:
    return either(is_empty(items), zero_of(value.type), value)


def _average(items: Expression) -> Expression:
    items = numbers(items)
    mean = call("list_avg", items)
    if items.type.element.kind is Kind.DECIMAL:  # ClickHouse divides in the decimal's own scale
        unit = Literal(10.0**items.type.element.scale, DOUBLE)
        units = call("round", call("*", cast_to(total(items), DOUBLE), unit))
        mean = call("/", call("trunc", call("/", units, cast_to(length(items), DOUBLE))), unit)
    return _or_zero(items, mean)


def _product(items: Expression) -> Expression:
    return _or_zero(items, call("list_product", cast_to(numbers(items), list_of(DOUBLE))))


def _least(items: Expression) -> Expression:
    return either(is_empty(items), default_element(items), call("list_min", items))


def _greatest(items: Expression) -> Expression:
    """A NaN counts only where there is no number, as it does for the least."""
    if items.type.element.is_float:
        found = call("-", call("list_min", transform(items, lambda each, _: call("-", each))))
    elif items.type.element.is_nested:
        found = call("list_extract", call("arrayReverseSort", items), ONE)
    else:
        found = call("list_max", items)
    return either(is_empty(items), default_element(items), found)


def _position_of(find: Callable[[Expression], Expression], items: Expression) -> Expression:
    return position_or_zero(items, find(items))


def _accumulate(bound: Call) -> Implementation:
    is_decimal = bound.type.element.kind is Kind.DECIMAL
    most = 10**types.MAX_DECIMAL_DIGITS - 1 if is_decimal else INTEGER_RANGES[Kind.HUGEINT][1]
    error = failure(f"the sums of {{}} do not fit in {bound.type.element}", bound.arguments)
    parameters = int128s(most, bound.name == _SUMS_FROM_ZERO)
    return Native(list_arithmetic.running_sum, bound.arguments, parameters, error, costly=True)


_SUMS = declare_unspelled("(running sums)", _accumulate, Nulls.PROPAGATED)
_SUMS_FROM_ZERO = declare_unspelled("(running sums from zero)", _accumulate, Nulls.PROPAGATED)


def _running(name: str, items: Expression) -> Expression:
    items = numbers(items)
    sums = list_of(sum_type(items.type.element))
    return Call(name, (cast_to(items, sums),), sums)


def _as_number(moment: Expression) -> Expression:
    """A date in days and a timestamp in seconds."""
    if moment.type.kind is Kind.DATE:
        return cast_to(call("-", moment, zero_of(moment.type)), types.INTEGER)
    seconds = call("*", call("epoch_us", moment), Literal(1, decimal(7, 6)))
    return cast_to(seconds, BIGINT) if moment.type.kind is Kind.TIMESTAMP_S else seconds


def _differences(items: Expression) -> Expression:
    if items.type.element.kind in (Kind.DATE, Kind.TIMESTAMP_S, Kind.TIMESTAMP_MS, Kind.TIMESTAMP):
        items = transform(items, lambda moment, _: _as_number(moment))
    element = numbers(items).type.element
    result = _DIFFERENCES.get(element.kind, element)
    items = cast_to(items, list_of(HUGEINT if element == types.UBIGINT else result))

    def difference(pair: Expression, position: Expression) -> Expression:
        change = cast_to(call("-", *fields_of(pair)), result)
        if not result.is_float:
            return change
        return either(call("=", position, ONE), zero_of(result), change)  # also for NaN - NaN

    return transform(with_previous(items), difference)


def _over(build: Callable[[Expression], Expression]) -> list[Form]:
    return with_optional_lambda(lambda body, *lists: once(build, mapped(body, *lists)))


scalar(
    "arraySum",
    overloads=_over(total),
    doc="The sum of the elements, or of what the lambda gives. 0 if there are none.",
    examples={"arraySum(lambda x: x * x, [1, 2])": 5},
)
scalar(
    "arrayAvg",
    overloads=_over(_average),
    doc="The mean of the elements, or of what the lambda gives. 0 if there are none.",
    examples={"arrayAvg([1, 2])": 1.5},
)
scalar(
    "arrayProduct",
    overloads=_over(_product),
    doc="The product of the elements, or of what the lambda gives. 0 if there are none.",
    examples={"arrayProduct([2, 3])": 6.0},
)
scalar(
    "arrayMin",
    overloads=_over(_least),
    doc="The least of the elements, or of what the lambda gives. The default if there are none.",
    examples={"arrayMin([2, NULL, 1])": 1},
)
scalar(
    "arrayMax",
    overloads=_over(_greatest),
    doc="The greatest of the elements, or of what the lambda gives. The default if there are none.",
    examples={"arrayMax(lambda x: -x, [1, 2])": -1},
)
scalar(
    "arrayMinIndex",
    overloads=_over(partial(_position_of, _least)),
    doc="The first position of `arrayMin`, or 0.",
    examples={"arrayMinIndex([2, 1, 1])": 2},
)
scalar(
    "arrayMaxIndex",
    overloads=_over(partial(_position_of, _greatest)),
    doc="The first position of `arrayMax`, or 0.",
    examples={"arrayMaxIndex([2, 1, 2])": 1},
)
scalar(
    "arrayCumSum",
    overloads=_over(partial(_running, _SUMS)),
    doc="For each element, the sum up to there. A NULL stays, and adds nothing.",
    examples={"arrayCumSum([1, NULL, 2])": [1, None, 3]},
)
scalar(
    "arrayCumSumNonNegative",
    overloads=_over(partial(_running, _SUMS_FROM_ZERO)),
    doc="`arrayCumSum`, in which a sum that falls below 0 is 0.",
    examples={"arrayCumSumNonNegative([1, -3, 2])": [1, 0, 2]},
)
scalar(
    "arrayDifference",
    overloads=_over(_differences),
    doc="Each element less the one before it, and 0 for the first. Dates differ by days, and"
    " timestamps by seconds.",
    examples={"arrayDifference([1, 4, 2])": [0, 3, -2]},
)
