"""ClickHouse's steps from a date or a timestamp. A date that moves by whole days stays one."""

from datetime import date
from functools import partial

from olap import types
from olap.errors import ProgrammingError
from olap.functions import surroundings
from olap.functions.clickhouse.casting import converted_by_value
from olap.functions.clickhouse.moments import Moment, is_moment, on_the_clock, scalar, with_digits
from olap.functions.clickhouse.representations import held_as, holder_of, in_dialect
from olap.functions.coercion import cast_to
from olap.functions.dates.units import LENGTHS, SAMPLE, number
from olap.functions.dates.zones import means_utc
from olap.functions.registry import ANY, Macro
from olap.functions.resolution import call
from olap.plan.expressions import Call, Cast, Expression, Literal
from olap.types import BIGINT, DATE, INTEGER, INTERVAL, SECOND_DIGITS, TIMESTAMPTZ, VARCHAR, Kind

UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
FRACTIONS = {"millisecond": 3, "microsecond": 6, "nanosecond": 9}
_SECONDS_IN = {"hour": 3600, "minute": 60, "second": 1}
_BY_LENGTH = {LENGTHS[unit]: unit for unit in (*UNITS, "millisecond", "microsecond")}
_SPELLINGS = {
    spelling: unit
    for unit, others in {
        "year": "yyyy yy",
        "quarter": "qq q",
        "month": "mm m",
        "week": "wk ww",
        "day": "dd d",
        "hour": "hh h",
        "minute": "mi n",
        "second": "ss s",
        "millisecond": "ms",
        "microsecond": "us u mcs",
        "nanosecond": "ns",
    }.items()
    for spelling in (unit, f"{unit}s", *others.split())
}


def unit_named(written: Expression) -> str:
    text = str(surroundings.require_constant(written, "the unit").value)
    if text.lower() not in _SPELLINGS:
        raise ProgrammingError(f'"{text}" is not a unit of time')
    return _SPELLINGS[text.lower()]


def steps_of(interval: Expression) -> list[tuple[str, Expression]]:
    """The units and their counts: as they were written if that is known, and else the longest."""
    match interval:
        case Call("*", (Literal(length), count)) if length in _BY_LENGTH and count.type == BIGINT:
            return [(_BY_LENGTH[length], count)]
        case Call("-", (negated,)):
            return [(unit, call("-", count)) for unit, count in steps_of(negated)]
        case Call("+", (first, second)):
            return steps_of(first) + steps_of(second)
    known = surroundings.constant(interval)
    steps: list[tuple[str, Expression]] = []
    for part, amount in enumerate((known and known.value) or ()):
        if amount:
            length = next(each for each in _BY_LENGTH if each[part] and not amount % each[part])
            steps.append((_BY_LENGTH[length], number(amount // length[part])))
    return steps


def moved(unit: str, moment: Moment, count: Expression) -> Expression:
    count = converted_by_value(count, BIGINT)
    if unit in _SECONDS_IN or unit in FRACTIONS:
        return _moved_by_ticks(unit, moment, count)
    value, (months, days, _) = moment.value, LENGTHS[unit]
    if moment.is_date and not months:
        return call("+", value, cast_to(_times(count, days), INTEGER))
    step = call(f"to_{unit}s", count)
    if moment.is_date:
        return cast_to(call("+", value, step), DATE)
    if moment.zone is None:
        return in_dialect(call("+", value, step), value.type)
    if means_utc(moment.zone):
        return Cast(call("+", moment.exact_wall(), step), moment.type_with(moment.digits))
    instant = cast_to(value, types.TIMESTAMPTZ_NS if moment.digits > 6 else TIMESTAMPTZ)
    return Cast(call("date_add", instant, step, moment.zone), moment.type_with(moment.digits))


def _times(count: Expression, factor: int) -> Expression:
    return count if factor == 1 else call("*", count, number(factor))


def _moved_by_ticks(unit: str, moment: Moment, count: Expression) -> Expression:
    digits = max(moment.digits, FRACTIONS.get(unit, 0))
    start = with_digits(moment.instant(), digits)
    ticks = _SECONDS_IN.get(unit, 1) * 10 ** (
        SECOND_DIGITS[start.type.kind] - FRACTIONS.get(unit, 0)
    )
    later = held_as(call("+", holder_of(start), _times(count, ticks)), start.type)
    return cast_to(later, moment.type_with(digits))


def _opposite(count: Expression) -> Expression:
    return call("-", converted_by_value(count, BIGINT))


def _moved_back(unit: str, moment: Moment, count: Expression) -> Expression:
    return moved(unit, moment, _opposite(count))


def _shifted(symbol: str, value: Expression, by: Expression) -> Expression:
    move = moved if symbol == "+" else _moved_back
    if by.type.is_numeric:
        return move("day" if value.type.kind is Kind.DATE else "second", Moment.of(value), by)
    steps = steps_of(by) if by.type == INTERVAL else []
    if not steps:
        return call(symbol, Moment.of(value).value, by)
    for unit, count in steps:
        value = move(unit, Moment.of(value), count)
    return value


def _can_shift(value: Expression, by: Expression) -> bool:
    if by.type == INTERVAL:
        return is_moment(value.type) or value.type.kind is Kind.VARCHAR
    return is_moment(value.type) and by.type.is_numeric


def plus(left: Expression, right: Expression) -> Expression:
    for value, by in ((left, right), (right, left)):
        if _can_shift(value, by):
            return _shifted("+", value, by)
    return call("+", left, right)


def minus(left: Expression, right: Expression) -> Expression:
    if _can_shift(left, right):
        return _shifted("-", left, right)
    if left.type.kind is right.type.kind is Kind.DATE:
        return cast_to(call("-", left, right), INTEGER)
    if left.type.kind not in SECOND_DIGITS or right.type.kind not in SECOND_DIGITS:
        return call("-", left, right)
    digits = max(types.second_digits(each.type) for each in (left, right))
    counted = types.decimal(30, digits) if digits else BIGINT
    seconds = call("-", converted_by_value(left, counted), converted_by_value(right, counted))
    return cast_to(seconds, types.decimal(18, digits) if digits else INTEGER)


def _by_unit(symbol: str, unit: Expression, count: Expression, value: Expression) -> Expression:
    return (moved if symbol == "+" else _moved_back)(unit_named(unit), Moment.of(value), count)


def interval_of(unit: str, count: Expression) -> Expression:
    """In a form from which `steps_of` reads the unit."""
    return call(f"to_{unit}s", converted_by_value(count, BIGINT))


for unit in (*UNITS, *FRACTIONS):
    for verb, move, back in [("add", moved, "subtract"), ("subtract", _moved_back, "add")]:
        name = f"{verb}{unit.title()}s"
        scalar(
            name,
            overloads=on_the_clock(partial(move, unit), ANY),
            doc=f"The moment so many {unit}s {'later' if verb == 'add' else 'earlier'}.",
            examples={f"{back}{unit.title()}s({name}({SAMPLE}, 1), 1) = {SAMPLE}": True},
        )
for unit in _BY_LENGTH.values():
    scalar(
        f"toInterval{unit.title()}",
        overloads=[Macro((ANY,), partial(interval_of, unit))],
        doc=f"An interval of so many whole {unit}s.",
        examples={f"toInterval{unit.title()}(2) = INTERVAL 2 {unit.upper()}": True},
    )
for verb, clashing, symbol, day in [
    ("Add", ["date_add"], "+", 29),
    ("Sub", ["date_sub", "dateSub"], "-", 27),
]:
    scalar(
        f"timestamp{verb}",
        aliases=[
            f"{verb.lower()}Date",
            f"timestamp_{verb.lower()}",
            *(["dateAdd"] if verb == "Add" else []),
            *(f"clickhouse.{each}" for each in clashing),
        ],
        overloads=[
            Macro((ANY, INTERVAL), partial(_shifted, symbol)),
            Macro((VARCHAR, ANY, ANY), partial(_by_unit, symbol)),
        ],
        doc=f"The moment {symbol} an interval, or {symbol} a count of a unit that is given first.",
        examples={f"timestamp{verb}('day', 1, DATE '2024-02-28')": date(2024, 2, day)},
    )
