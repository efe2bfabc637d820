"""Turn a condition on `f(x)` into one on `x`, for the functions and casts that keep order.

A few others, such as the wall time in a zone, do not quite keep it, but stay close to `x`.

Invariant: the set for `x` has every value whose result is in the set for `f(x)`, and may have more.
A value for which `f` raises an error has no result.
"""

import math
from collections.abc import Callable
from datetime import date
from fractions import Fraction
from functools import partial
from typing import TypeAlias

from olap.functions.values import TICKS_PER_SECOND
from olap.plan.expressions import Call, Cast, Coalesce, Expression, Literal
from olap.storage.indexes.value_sets import ValueSet, union
from olap.storage.indexes.values import Ordinal, has_ordinals, ordinal_of, value_of
from olap.types import DOUBLE, VARCHAR, Kind, Type

# For a result y, two values of x: f(x) < y below the first, and f(x) >= y from the second on.
Threshold: TypeAlias = Callable[[Ordinal], tuple[Ordinal, Ordinal]]

_SECONDS_PER_DAY = 86_400
_MICROS_PER_DAY = _SECONDS_PER_DAY * 10**6
_DAYS_IN_400_YEARS = 146_097  # after which the calendar repeats
_EPOCH = date(1970, 1, 1).toordinal()
_FIRST_MONDAY = 4 * _MICROS_PER_DAY
_MICROS_IN = {
    "microsecond": 1,
    "millisecond": 10**3,
    "second": 10**6,
    "minute": 60 * 10**6,
    "hour": 3600 * 10**6,
    "day": _MICROS_PER_DAY,
    "week": 7 * _MICROS_PER_DAY,
}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_LARGEST_OFFSET = 26 * _MICROS_IN["hour"]  # of a time zone
# Beyond every exact number, and short of the infinities.
_FLOAT_LIMITS = ordinal_of(-1e40, DOUBLE), ordinal_of(1e40, DOUBLE)
# Several times the relative error of a conversion to each type.
_FLOAT_ERROR = {Kind.FLOAT: Fraction(1, 2**20), Kind.DOUBLE: Fraction(1, 2**48)}


def preimage(expression: Expression, values: ValueSet) -> tuple[Expression, ValueSet] | None:
    """The one operand that varies, and where it lies if `expression` is among `values`."""
    if isinstance(expression, Cast):
        if expression.lenient and values.has_null:
            return None
        threshold = _of_cast(expression.argument.type, expression.type)
        return _through(threshold, expression.argument, expression.type, values)
    if isinstance(expression, Coalesce):
        return _through_coalesce(expression, values)
    if not isinstance(expression, Call):
        return None
    if not values.has_null and (near := _staying_near(expression)):
        return _through(*near, expression.type, values)
    match expression.name, expression.arguments:
        case "same_number" | "refuse_null" | "(nullable)", (operand, *_):
            return operand, values
        case "date_part", (Literal(str(part)), moment):
            return _through(_of_part(_unit(part), moment.type), moment, expression.type, values)
        case "date_part", (Literal(str(part)), moment, Literal("UTC")) if _unit(part) == "year":
            found = _through(_of_part("year", moment.type), moment, expression.type, values)
            # The years of an instant are counted upwards before the year 1 too.
            early = ValueSet.of_ranges(
                [(None, _first_day(12) * (_ticks_per_day(moment.type) or 0))]
            )
            return found and (moment, union([found[1], early]))
        case "whole_microseconds", (moment,):
            return _through(_exactly(lambda micros: micros * 1000), moment, expression.type, values)
        case "date_trunc", (Literal(str(part)), moment) if moment.type.kind in TICKS_PER_SECOND:
            return _through(_of_truncation(_unit(part)), moment, expression.type, values)
        case ("left", (text, Literal(int(count)))) | (
            "substring",
            (text, Literal(1), Literal(int(count))),
        ) if count > 0:
            return _through(partial(_of_prefix, count), text, expression.type, values)
        case "+", _ if digits := _date_as_digits(expression):
            return _through(*digits, expression.type, values)
        case "+" | "-" | "*" | "//", _:
            return _through_arithmetic(expression, values)
    return None


def after_prefix(prefix: bytes) -> bytes:
    """The least string above all that start so. `prefix` is not empty, and is cut from UTF-8."""
    return prefix[:-1] + bytes([prefix[-1] + 1])


def _through(
    threshold: Threshold | None, operand: Expression, result: Type, values: ValueSet
) -> tuple[Expression, ValueSet] | None:
    if threshold is None:
        return None
    ranges = [
        (
            None if start is None else threshold(start)[0],
            None if stop is None else threshold(stop)[1],
        )
        for start, stop in values.ranges()
    ]
    if infinity := _infinity(operand.type):
        # An infinite moment stays infinite, and its parts are NULL.
        becomes = _infinity(result)
        if values.holds(becomes):
            ranges.append((infinity, None))
        if values.holds(becomes and -becomes):
            ranges.append((None, 1 - infinity))
    found = ValueSet.of_ranges(ranges)
    return operand, found.with_null() if values.has_null else found


def _through_coalesce(call: Coalesce, values: ValueSet) -> tuple[Expression, ValueSet] | None:
    match call.operands:
        case (operand, Literal(value)) if value is not None and has_ordinals(call.type):
            return operand, values._replace(has_null=values.holds(ordinal_of(value, call.type)))
    return None


def _staying_near(call: Call) -> tuple[Threshold, Expression] | None:
    """For the calls that move a moment by a bounded amount, whatever their other arguments."""
    match call.name, call.arguments:
        case "time_bucket", (Literal((0, days, micros)), moment, _):
            return _within(abs(days) * _MICROS_PER_DAY + abs(micros), 0), moment
        case ("timezone", (_, moment)) | ("cast_in_zone", (moment, _)):
            if {TICKS_PER_SECOND.get(each.type.kind) for each in (moment, call)} == {10**6}:
                return _within(_LARGEST_OFFSET, _LARGEST_OFFSET), moment
        case "-", (
            day,
            Cast(Call("date_part", (Literal("dow"), _)) | Call("%", (_, Literal(7)))),
        ) if day.type.kind is call.type.kind is Kind.DATE:
            return _within(7, 7), day  # the start of a week
    return None


def _within(back: int, forth: int) -> Threshold:
    """For a result from `x - back` to `x + forth`."""
    return lambda result: (result - forth, result + back)


def _infinity(type_: Type) -> int | None:
    if type_.kind is Kind.DATE:
        return 2**31 - 1
    return 2**63 - 1 if type_.kind in TICKS_PER_SECOND else None


def _is_exact(type_: Type) -> bool:
    return type_.is_integer or type_.kind is Kind.DECIMAL


def _ticks_per_day(type_: Type) -> int | None:
    if type_.kind is Kind.DATE:
        return 1
    return TICKS_PER_SECOND.get(type_.kind, 0) * _SECONDS_PER_DAY or None


def _exactly(first: Callable[[int], int]) -> Threshold:
    return lambda result: (first(result),) * 2


def _of_product(factor: int) -> Threshold:
    return _exactly(lambda result: -(-result // factor))


def _of_rounding(divisor: int) -> Threshold:
    """For a division that rounds to the nearest, whichever way it breaks ties."""
    return lambda result: (result * divisor - divisor // 2, result * divisor - divisor // 2 + 1)


def _of_cast(source: Type, target: Type) -> Threshold | None:
    if _is_exact(source) and _is_exact(target):
        factor = 10 ** abs(target.scale - source.scale)
        return _of_product(factor) if target.scale >= source.scale else _of_rounding(factor)
    if _is_exact(source) and target.is_float:
        return partial(_of_float, Fraction(10**source.scale), _FLOAT_ERROR[target.kind])
    if source.kind is Kind.FLOAT and target.kind is Kind.DOUBLE:
        return _of_product(1)
    if source.kind is Kind.VARCHAR and target == VARCHAR:  # from a FixedString
        return _exactly(lambda text: text)
    have, want = _ticks_per_day(source), _ticks_per_day(target)
    if have is None or want is None:
        return None
    if want >= have:
        return _of_product(want // have)
    if target.kind is not Kind.DATE:
        return _of_rounding(have // want)
    return partial(_start_of_day, have)


def _start_of_day(ticks_per_day: int, day: int) -> tuple[int, int]:
    # Nanoseconds are rounded to microseconds first, which can reach the next day.
    early = 1000 if ticks_per_day > _MICROS_PER_DAY else 0
    return day * ticks_per_day - early, day * ticks_per_day


def _of_float(units: Fraction, error: Fraction, result: int) -> tuple[int, int]:
    """For `x / units` in floating point."""
    lowest, highest = _FLOAT_LIMITS
    exact = Fraction(value_of(min(max(result, lowest), highest), DOUBLE)) * units
    slack = abs(exact) * error
    return math.ceil(exact - slack), math.ceil(exact + slack)


def _unit(part: str) -> str:
    return part.lower().removesuffix("s")


def _first_day(month: int) -> int:
    """Of a month that is counted from January of the year 0."""
    cycles, rest = divmod(month - 12, 400 * 12)
    return date(rest // 12 + 1, rest % 12 + 1, 1).toordinal() + cycles * _DAYS_IN_400_YEARS - _EPOCH


def _month_of(day: int) -> int:
    cycles, rest = divmod(day + _EPOCH - 1, _DAYS_IN_400_YEARS)
    found = date.fromordinal(rest + 1)
    return (cycles * 400 + found.year) * 12 + found.month - 1


def _of_part(part: str, source: Type) -> Threshold | None:
    """Only for the parts that never start again, as months and hours do."""
    per_day = _ticks_per_day(source)
    if per_day is None:
        return None
    match part:
        case "year":
            return _exactly(lambda year: _first_day(12 * year) * per_day)
        case "isoyear":
            # It starts on the Monday of the week that has the 4th of January.
            return _exactly(lambda year: _monday_of(_first_day(12 * year) + 3) * per_day)
        case "epoch":
            return partial(
                _of_float, Fraction(per_day, _SECONDS_PER_DAY), _FLOAT_ERROR[Kind.DOUBLE]
            )
    return None


def _date_as_digits(call: Call) -> tuple[Threshold, Expression] | None:
    """For YYYYMM and YYYYMMDD, which rise with a moment although its month and day do not."""
    parts: list[Expression] = []
    number: Expression = call
    while True:
        match number:
            case Call("+", (Call("*", (rest, Literal(100, factor))), last)) if factor.is_integer:
                number, parts = rest, [last, *parts]
            case _:
                break
    match number:
        case Call("date_part", (_, moment)) if per_day := _ticks_per_day(moment.type):
            units = [_unit_taken(part, moment) for part in (number, *parts)]
            if units == ["year", "month"]:
                return _exactly(lambda digits: _first_day(_month_at(digits)) * per_day), moment
            if units == ["year", "month", "day"]:
                return _exactly(lambda digits: _day_at(digits) * per_day), moment
    return None


def _unit_taken(part: Expression, moment: Expression) -> str | None:
    match part:
        case Call("date_part", (Literal(str(unit)), source)) if source == moment:
            return _unit(unit)
    return None


def _month_at(digits: int) -> int:
    """The first month whose YYYYMM is at least this."""
    year, month = divmod(digits, 100)
    return 12 * year + min(max(month - 1, 0), 12)


def _day_at(digits: int) -> int:
    """The first day whose YYYYMMDD is at least this."""
    month, day = divmod(digits, 100)
    return min(_first_day(_month_at(month)) + max(day - 1, 0), _first_day(_month_at(month + 1)))


def _monday_of(day: int) -> int:
    return day - (day + 3) % 7


def _of_truncation(part: str) -> Threshold | None:
    """The first moment to reach a result is the first start of a unit at or after it."""
    if step := _MICROS_IN.get(part):
        return _exactly(lambda result: result + (_FIRST_MONDAY - result) % step)
    if months := _MONTHS_IN.get(part):

        def next_start(result: int) -> int:
            month = _month_of((result - 1) // _MICROS_PER_DAY)
            return _first_day(month - month % months + months) * _MICROS_PER_DAY

        return _exactly(next_start)
    return None


def _of_prefix(characters: int, result: bytes) -> tuple[bytes, bytes]:
    """A string above `result` can be cut to below it only if both start with what is kept."""
    return result, after_prefix(result[:characters]) if len(result) > characters else result


def _through_arithmetic(call: Call, values: ValueSet) -> tuple[Expression, ValueSet] | None:
    name = call.name
    match call.arguments:
        case (operand,) if name == "-" and _is_exact(call.type):
            return operand, _subtracted_from(0, values)
        case (Literal(int(constant)), operand) if name == "-" and _is_exact(call.type):
            return (
                (operand, _subtracted_from(constant, values)) if _is_exact(operand.type) else None
            )
        case (operand, Literal() as literal):
            pass
        case (Literal() as literal, operand) if name in ("+", "*"):
            pass
        case _:
            return None
    amount = _amount(operand.type, literal, call.type)
    if amount is None or (name in ("*", "//") and (amount <= 0 or not _is_exact(call.type))):
        return None
    if name == "*":
        threshold = _of_product(amount)
    elif name == "//":  # which rounds towards zero
        threshold = _exactly(lambda result: result * amount - (result <= 0) * (amount - 1))
    else:
        threshold = _exactly(lambda result: result - amount if name == "+" else result + amount)
    return _through(threshold, operand, call.type, values)


def _amount(operand: Type, literal: Literal, result: Type) -> int | None:
    """The constant, if the operation is plain arithmetic on it and the operand's physical value."""
    if literal.value is None:
        return None
    if _is_exact(literal.type):
        is_plain = (_is_exact(operand) and _is_exact(result)) or result.kind is Kind.DATE
        return literal.value if is_plain else None
    if literal.type.kind is Kind.INTERVAL and TICKS_PER_SECOND.get(result.kind) == 10**6:
        # Not months: one after noon on 30 January is later than one after dawn on the 31st.
        months, days, micros = literal.value
        return None if months else days * _MICROS_PER_DAY + micros
    return None


def _subtracted_from(constant: int, values: ValueSet) -> ValueSet:
    edges = tuple(constant - edge + 1 for edge in reversed(values.edges))
    return ValueSet(edges, values.has_lowest != len(edges) % 2, values.has_null)
