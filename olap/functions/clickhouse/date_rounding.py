"""ClickHouse's `toStartOf` functions."""

from datetime import date, datetime, time
from functools import partial

from olap.errors import NotSupportedError, ProgrammingError
from olap.functions import surroundings
from olap.functions.clickhouse.date_arithmetic import FRACTIONS, moved, steps_of, unit_named
from olap.functions.clickhouse.moments import Moment, on_the_clock, scalar, with_digits
from olap.functions.coercion import cast_to
from olap.functions.dates.parts import date_part
from olap.functions.dates.units import LENGTHS, MICROS_PER_DAY, SAMPLE, number, word
from olap.functions.registry import ANY, Body, Macro
from olap.functions.resolution import bind_with_lambda, call
from olap.plan.expressions import Expression, Literal
from olap.types import BIGINT, DATE, INTEGER, INTERVAL, TIMESTAMP, TIMESTAMPTZ, VARCHAR

_EPOCH = Literal(0, TIMESTAMP)
_FIRST_MONDAY = Literal(4 * MICROS_PER_DAY, TIMESTAMP)
_HALF_AN_HOUR = number(1800)


def _first_day_of(unit: str, moment: Moment) -> Expression:
    return cast_to(call("date_trunc", word(unit), moment.wall()), DATE)


def _start_of(unit: str, moment: Moment) -> Expression:
    """Of a day or of something shorter."""
    if unit == "second" or unit in FRACTIONS:
        cut = with_digits(moment.instant(), FRACTIONS.get(unit, 0))
        return cast_to(cut, moment.type_with(max(moment.rounded_digits, FRACTIONS.get(unit, 0))))
    start = call("date_trunc", word(unit), moment.wall())
    return moment.at(start, 0) if unit == "day" else moment.set_back_to(start, 0)


def _truncate(unit: Expression, value: Expression, zone: Expression | None = None) -> Expression:
    name, moment = unit_named(unit), Moment.of(value, zone)
    if name in ("year", "quarter", "month", "week"):
        return _first_day_of(name, moment)
    return cast_to(_start_of(name, moment), moment.type_with(FRACTIONS.get(name, 0)))


def _start_of_week(moment: Moment, mode: Expression | None = None) -> Expression:
    day = moment.day()
    past = date_part("dow", day)
    if mode is not None:
        shifted = call("-", call("+", past, number(7)), call("&", mode, number(1)))
        past = call("%", shifted, number(7))
    return call("-", day, cast_to(past, INTEGER))


def _end_of_week(moment: Moment, *mode: Expression) -> Expression:
    return call("+", _start_of_week(moment, *mode), Literal(6, INTEGER))


def _bucket(unit: str, count: int, moment: Moment, origin: Expression | None = None) -> Expression:
    """Hours count from midnight, weeks from a Monday, months from 1900 and years from 0."""
    if count <= 0:
        raise ProgrammingError("the interval must be more than zero")
    wall, (months, _, micros) = cast_to(moment.wall(), TIMESTAMP), LENGTHS[unit]
    if origin is not None:
        origin = Moment.of(origin, moment.zone).wall()
    elif months:
        origin = call("make_date", number(0 if unit == "year" else 1900), number(1), number(1))
    elif unit == "hour":
        origin = call("date_trunc", word("day"), wall)
    elif micros and moment.zone is not None:  # minutes and seconds count from 1970 in UTC
        origin = call(
            "+", _EPOCH, call("to_seconds", call("timeZoneOffset", moment.value, moment.zone))
        )
    else:
        origin = _FIRST_MONDAY if unit == "week" else _EPOCH
    width = Literal(tuple([count * each for each in LENGTHS[unit]]), INTERVAL)
    start = call("time_bucket", width, wall, cast_to(origin, TIMESTAMP))
    if micros:
        return moment.set_back_to(start, max(moment.rounded_digits, FRACTIONS.get(unit, 0)))
    return cast_to(start, DATE) if moment.is_date else moment.at(start, moment.rounded_digits)


def _start_of_interval(moment: Moment, width: Expression, *origin: Expression) -> Expression:
    steps = steps_of(width)
    if len(steps) > 1:
        raise NotSupportedError("toStartOfInterval with more than one unit is not supported")
    unit, count = steps[0] if steps else ("day", number(0))
    known = surroundings.require_constant(count, "the interval").value
    if moment.zone is None and moment.value.type == TIMESTAMPTZ:
        moment = Moment(moment.wall(), None)
    return _bucket(unit, known or 0, moment, *origin)


def _start_of_minutes(count: int, moment: Moment) -> Expression:
    start = _bucket("minute", count, moment)
    return with_digits(start, 0) if surroundings.speaks_clickhouse() else start


def _slots(value: Expression, length: Expression, size: Expression = _HALF_AN_HOUR) -> Expression:
    moment, seconds = Moment.of(value), surroundings.require_constant(size, "the size").value
    first = Moment.of(_bucket("second", seconds or 0, moment))
    span = call("-", call("+", moment.seconds(), length), first.seconds())
    offsets = call("generate_series", number(0), span, number(seconds))
    return bind_with_lambda(
        "list_transform", Body(1, lambda at: moved("second", first, at[0])), [offsets]
    )


for name, unit, first_day in [
    ("toStartOfYear", "year", date(2024, 1, 1)),
    ("toStartOfISOYear", "isoyear", date(2024, 12, 30)),
    ("toStartOfQuarter", "quarter", date(2024, 10, 1)),
    ("toStartOfMonth", "month", date(2024, 12, 1)),
    ("toMonday", "week", date(2024, 12, 30)),
]:
    scalar(
        name,
        overloads=on_the_clock(partial(_first_day_of, unit)),
        doc=f"The DATE on which the {unit} begins.",
        examples={f"{name}({SAMPLE})": first_day},
    )
for unit, clock in [
    ("day", time(0, 0)),
    ("hour", time(13, 0)),
    ("minute", time(13, 45)),
    ("second", time(13, 45, 56)),
    *((fraction, time(13, 45, 56, 789_000)) for fraction in FRACTIONS),
]:
    scalar(
        f"toStartOf{unit.title()}",
        overloads=on_the_clock(partial(_start_of, unit)),
        doc=f"The start of the {unit}.",
        examples={
            f"toStartOf{unit.title()}({SAMPLE})": datetime.combine(date(2024, 12, 30), clock)
        },
    )
for name, minutes in [
    ("toStartOfFiveMinutes", 5),
    ("toStartOfTenMinutes", 10),
    ("toStartOfFifteenMinutes", 15),
    ("timeSlot", 30),
]:
    scalar(
        name,
        aliases=["toStartOfFiveMinute"] if minutes == 5 else [],
        overloads=on_the_clock(partial(_start_of_minutes, minutes)),
        doc=f"The timestamp rounded down to {minutes} minutes.",
        examples={f"{name}({SAMPLE})": datetime(2024, 12, 30, 13, 45 - 45 % minutes)},
    )
scalar(
    "toStartOfWeek",
    overloads=[*on_the_clock(_start_of_week), *on_the_clock(_start_of_week, BIGINT)],
    doc="The DATE of the Sunday on which the week begins, or with an odd mode of the Monday.",
    examples={f"toStartOfWeek({SAMPLE})": date(2024, 12, 29)},
)
scalar(
    "toLastDayOfWeek",
    overloads=[*on_the_clock(_end_of_week), *on_the_clock(_end_of_week, BIGINT)],
    doc="The DATE six days after `toStartOfWeek`.",
    examples={f"toLastDayOfWeek({SAMPLE})": date(2025, 1, 4)},
)
scalar(
    "toLastDayOfMonth",
    aliases=["clickhouse.last_day"],
    overloads=on_the_clock(lambda moment: call("last_day", moment.day())),
    doc="The DATE on which the month ends.",
    examples={f"toLastDayOfMonth({SAMPLE})": date(2024, 12, 31)},
)
scalar(
    "toStartOfInterval",
    overloads=[
        *on_the_clock(_start_of_interval, INTERVAL),
        *on_the_clock(_start_of_interval, INTERVAL, ANY),
    ],
    doc="The moment rounded down to a multiple of the interval, from an origin if one is given.",
    examples={f"toStartOfInterval({SAMPLE}, INTERVAL 20 MINUTE)": datetime(2024, 12, 30, 13, 40)},
)
scalar(
    "timeSlots",
    overloads=[Macro((ANY, BIGINT), _slots), Macro((ANY, BIGINT, BIGINT), _slots)],
    doc="The start of each half hour, or slot of the given seconds, that the span touches.",
    examples={f"len(timeSlots({SAMPLE}, 3600))": 3},
)
scalar(
    "clickhouse.date_trunc",
    aliases=["clickhouse.dateTrunc"],
    overloads=[Macro((VARCHAR, ANY), _truncate), Macro((VARCHAR, ANY, VARCHAR), _truncate)],
    doc="The start of the unit, which from a week up is a Date.",
    examples={f"dateTrunc('month', {SAMPLE})": date(2024, 12, 1)},
)
