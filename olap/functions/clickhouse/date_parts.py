"""ClickHouse's functions that give a number or a name for a date."""

from collections.abc import Callable
from datetime import date, datetime, time
from functools import partial

from olap import types
from olap._kernels.functions import clickhouse_dates
from olap.errors import ProgrammingError
from olap.functions import surroundings
from olap.functions.clickhouse.casting import converted, converted_by_value
from olap.functions.clickhouse.conversions import date_time64
from olap.functions.clickhouse.moments import (
    Moment,
    constant_zone,
    is_moment,
    on_the_clock,
    scalar,
    with_digits,
)
from olap.functions.clickhouse.representations import (
    held_as,
    holder_of,
    in_dialect,
    nullable_as,
    wrapped,
)
from olap.functions.coercion import cast_to
from olap.functions.dates.parts import date_part
from olap.functions.dates.units import SAMPLE, number, word
from olap.functions.dates.zones import at_zone
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import ANY, Macro, Nulls
from olap.functions.resolution import call
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import failure
from olap.plan.expressions import Call, Cast, Expression, Literal
from olap.types import (
    BIGINT,
    DATE,
    INTEGER,
    TIMESTAMP,
    TIMESTAMPTZ,
    UBIGINT,
    UINTEGER,
    USMALLINT,
    UTINYINT,
    VARCHAR,
    Type,
)

_DAYS_BEFORE_1970 = 719_528  # since the year 0 began
_SUNDAY_FIRST = number(0)
_NAMED_PARTS = {"year", "quarter", "month", "week", "dayofyear", "day", "hour", "minute", "second"}


def _number_weeks(bound: Call) -> Implementation:
    problem = failure("cannot number the week of {}: {} is no mode from 0 to 9", bound.arguments)
    return Native(clickhouse_dates.year_and_week, bound.arguments, failure=problem)


_YEAR_AND_WEEK = declare_unspelled("year_and_week", _number_weeks, Nulls.PROPAGATED)


def _small(value: Expression) -> Expression:
    """For a number that is known to be a UInt8."""
    return wrapped(value, UTINYINT) if surroundings.speaks_clickhouse() else value


def _digits(parts: list[str], type_: Type, moment: Moment) -> Expression:
    """The first part, and then two digits for each of the others."""
    wall = moment.wall()
    digits = date_part(parts[0], wall)
    for part in parts[1:]:
        digits = call("+", call("*", digits, number(100)), date_part(part, wall))
    return _small(digits) if type_ == UTINYINT else in_dialect(digits, type_)


def _day_of_week(moment: Moment, mode: Expression | None = None) -> Expression:
    from_monday, from_sunday = (date_part(each, moment.wall()) for each in ("isodow", "dow"))
    by_mode = [from_monday, call("-", from_monday, number(1))]
    by_mode += [from_sunday, call("+", from_sunday, number(1))]
    chosen = surroundings.require_constant(mode, "the mode").value if mode else 0
    return _small(by_mode[(chosen or 0) % 4])


def _week(moment: Moment, mode: Expression = _SUNDAY_FIRST) -> Expression:
    return _small(call("%", Call(_YEAR_AND_WEEK, (moment.day(), mode), BIGINT), number(100)))


def _year_and_week(moment: Moment, mode: Expression = _SUNDAY_FIRST) -> Expression:
    """Each mode that has a week 0 is replaced by its twin that has none."""
    chosen = surroundings.require_constant(mode, "the mode").value or 0
    mode = number(chosen if chosen > 7 else chosen | 2)
    return in_dialect(Call(_YEAR_AND_WEEK, (moment.day(), mode), BIGINT), UINTEGER)


def _fraction(digits: int, moment: Moment) -> Expression:
    ticks = holder_of(with_digits(moment.instant(), digits))
    return in_dialect(
        call("pmod", ticks, number(10**digits)), USMALLINT if digits == 3 else UINTEGER
    )


def _floored(count: Expression, divisor: int) -> Expression:
    return call("//", call("-", count, call("pmod", count, number(divisor))), number(divisor))


def _days(moment: Moment) -> Expression:
    return cast_to(holder_of(moment.day()), BIGINT)


def _months(moment: Moment) -> Expression:
    year, month = (date_part(each, moment.wall()) for each in ("year", "month"))
    return call("+", call("*", year, number(12)), month)


def _offset(moment: Moment) -> Expression:
    return call("-", holder_of(with_digits(cast_to(moment.wall(), TIMESTAMP), 0)), moment.seconds())


def _hours(moment: Moment) -> Expression:
    """Where the zone's hours begin in the middle of those of UTC, so do these."""
    seconds = moment.seconds()
    if moment.zone is not None:
        seconds = call("+", seconds, call("pmod", _offset(moment), number(3600)))
    return _floored(seconds, 3600)


# For each unit, a number that goes up by one when a new unit begins.
ORDINALS: dict[str, Callable[[Moment], Expression]] = {
    "year": lambda moment: date_part("year", moment.wall()),
    "quarter": lambda moment: _floored(call("-", _months(moment), number(1)), 3),
    "month": _months,
    "week": lambda moment: _floored(call("+", _days(moment), number(3)), 7),
    "day": _days,
    "hour": _hours,
    "minute": lambda moment: _floored(moment.seconds(), 60),
    "second": Moment.seconds,
}


def _relative(unit: str, moment: Moment) -> Expression:
    return in_dialect(ORDINALS[unit](moment), USMALLINT if unit == "year" else UINTEGER)


def _date_name(part: Expression, value: Expression, zone: Expression | None = None) -> Expression:
    name = str(surroundings.require_constant(part, "the part").value).lower()
    wall = Moment.of(value, zone).wall()
    if name in ("month", "weekday"):
        return nullable_as(call("monthname" if name == "month" else "dayname", wall), value)
    if name not in _NAMED_PARTS:
        raise ProgrammingError(f'"{name}" is not a part that dateName knows')
    return cast_to(date_part(name, wall), VARCHAR)


def _extract(part: Expression, value: Expression) -> Expression:
    return call("date_part", part, Moment.of(value).wall() if value.type.zone else value)


def _unix_seconds(value: Expression, zone: Expression | None = None) -> Expression:
    if not is_moment(value.type):
        value = converted(value, types.date_time(0, constant_zone(zone) if zone else ""))
    return in_dialect(Moment.of(value, zone).seconds(), UINTEGER)


def _unix_ticks(digits: int, value: Expression) -> Expression:
    return holder_of(with_digits(Moment.of(value).instant(), digits))


def _from_unix_ticks(digits: int, count: Expression, zone: Expression | None = None) -> Expression:
    instant = held_as(count, types.date_time(digits, "UTC"))
    return cast_to(instant, date_time64(number(digits), zone))


def _to_time_zone(value: Expression, zone: Expression) -> Expression:
    moment = Moment.of(value, zone)
    return Cast(moment.instant(), moment.type_with(moment.digits))


def _zone_of(value: Expression) -> Expression:
    return word(Moment.of(value).value.type.zone or surroundings.time_zone())


def _now(digits: Expression | None = None, zone: Expression | None = None) -> Expression:
    return converted_by_value(
        Literal(surroundings.transaction_start(), TIMESTAMPTZ), date_time64(digits, zone)
    )


def _time_of_day(moment: Moment) -> Expression:
    return cast_to(with_digits(cast_to(moment.wall(), TIMESTAMP), 0), types.TIME)


def _on_fixed_date(moment: Moment) -> Expression:
    return moment.at(call("+", Literal(1, DATE), _time_of_day(moment)), 0)


def _from_utc(value: Expression, zone: Expression) -> Expression:
    moment = Moment.of(value)
    return moment.at(at_zone(zone, cast_to(moment.wall(), TIMESTAMPTZ)), moment.digits)


def _to_utc(value: Expression, zone: Expression) -> Expression:
    moment = Moment.of(value)
    instant = at_zone(zone, cast_to(moment.wall(), TIMESTAMP))
    return moment.at(Cast(instant, TIMESTAMP), moment.digits)


for name, spoken, parts, result, in_sample in [
    ("toYear", "year", "year", USMALLINT, 2024),
    ("toQuarter", "quarter", "quarter", UTINYINT, 4),
    ("toMonth", "month", "month", UTINYINT, 12),
    ("toDayOfMonth", "day dayofmonth", "day", UTINYINT, 30),
    ("toDayOfYear", "dayofyear", "dayofyear", USMALLINT, 365),
    ("toISOYear", "", "isoyear", USMALLINT, 2025),
    ("toISOWeek", "", "week", UTINYINT, 1),
    ("toHour", "hour", "hour", UTINYINT, 13),
    ("toMinute", "minute", "minute", UTINYINT, 45),
    ("toSecond", "second", "second", UTINYINT, 56),
    ("toYYYYMM", "", "year month", UINTEGER, 202412),
    ("toYYYYMMDD", "", "year month day", UINTEGER, 20241230),
    ("toYYYYMMDDhhmmss", "", "year month day hour minute second", UBIGINT, 20241230134556),
]:
    scalar(
        name,
        aliases=[f"clickhouse.{each}" for each in spoken.split()],
        overloads=on_the_clock(partial(_digits, parts.split(), result)),
        doc=f"The {', '.join(f'`{part}`' for part in parts.split())} as one number.",
        examples={f"{name}({SAMPLE})": in_sample},
    )
for name, spoken, by_mode, doc, in_sample in [
    ("toDayOfWeek", "dayofweek", _day_of_week, "From Monday as 1; by mode as 0, or Sunday.", 1),
    ("toWeek", "week", _week, "The week of the year, by one of MySQL's modes.", 52),
    ("toYearWeek", "yearweek", _year_and_week, "The week and its year, as YYYYWW.", 202452),
]:
    scalar(
        name,
        aliases=[f"clickhouse.{spoken}"],
        overloads=[*on_the_clock(by_mode), *on_the_clock(by_mode, BIGINT)],
        doc=doc,
        examples={f"{name}({SAMPLE})": in_sample},
    )
for unit, digits in [("Milli", 3), ("Micro", 6), ("Nano", 9)]:
    scalar(
        f"to{unit}second",
        aliases=[f"clickhouse.{unit.lower()}second"],
        overloads=on_the_clock(partial(_fraction, digits)),
        doc=f"The {unit.lower()}seconds since the second began.",
        examples={f"to{unit}second({SAMPLE})": 789 * 10 ** (digits - 3)},
    )
for unit, digits in [("Second", 0), ("Milli", 3), ("Micro", 6), ("Nano", 9)]:
    scalar(
        f"toUnixTimestamp64{unit}",
        overloads=[Macro((ANY,), partial(_unix_ticks, digits))],
        doc=f"The time since 1970, in units of {10.0**-digits:g} seconds.",
        examples={f"toUnixTimestamp64{unit}(TIMESTAMP '1970-01-01 00:00:02')": 2 * 10**digits},
    )
    scalar(
        f"fromUnixTimestamp64{unit}",
        overloads=[
            Macro((BIGINT, *zone), partial(_from_unix_ticks, digits)) for zone in [(), (VARCHAR,)]
        ],
        doc=f"The timestamp so many units of {10.0**-digits:g} seconds after 1970 began.",
        examples={f"fromUnixTimestamp64{unit}({2 * 10**digits})": datetime(1970, 1, 1, 0, 0, 2)},
    )
for unit in ORDINALS:
    name = f"toRelative{unit.title()}Num"
    scalar(
        name,
        overloads=on_the_clock(partial(_relative, unit)),
        doc=f"A number that goes up by one with each {unit}.",
        examples={f"{name}({SAMPLE} + INTERVAL 1 {unit.upper()}) - {name}({SAMPLE})": 1},
    )
scalar(
    "toUnixTimestamp",
    overloads=[Macro((ANY,), _unix_seconds), Macro((ANY, VARCHAR), _unix_seconds)],
    doc="The whole seconds since 1970.",
    examples={f"toUnixTimestamp({SAMPLE})": 1_735_566_356},
)
scalar(
    "toDaysSinceYearZero",
    aliases=["clickhouse.to_days"],
    overloads=on_the_clock(
        lambda moment: in_dialect(call("+", _days(moment), number(_DAYS_BEFORE_1970)), UINTEGER)
    ),
    doc="The days since the year 0 began.",
    examples={"toDaysSinceYearZero(DATE '1970-01-01')": _DAYS_BEFORE_1970},
)
scalar(
    "fromDaysSinceYearZero",
    aliases=["fromDaysSinceYearZero32", "from_days"],
    overloads=[Macro((INTEGER,), lambda days: call("+", Literal(-_DAYS_BEFORE_1970, DATE), days))],
    doc="The date so many days after the year 0 began.",
    examples={f"fromDaysSinceYearZero({_DAYS_BEFORE_1970})": date(1970, 1, 1)},
)
scalar(
    "toDaysInMonth",
    overloads=on_the_clock(lambda moment: _small(date_part("day", call("last_day", moment.day())))),
    doc="How many days the month has.",
    examples={f"toDaysInMonth({SAMPLE})": 31},
)
scalar(
    "dateName",
    overloads=[Macro((VARCHAR, ANY, *zone), _date_name) for zone in [(), (VARCHAR,)]],
    doc="A part as text: the name of the `month` or `weekday`, or else a number.",
    examples={f"dateName('weekday', {SAMPLE})": "Monday"},
)
scalar(
    "clickhouse.monthName",
    overloads=on_the_clock(
        lambda moment: nullable_as(call("monthname", moment.wall()), moment.value)
    ),
    doc="The English name of the month.",
    examples={f"monthName({SAMPLE})": "December"},
)
scalar(
    "clickhouse.date_part",
    overloads=[Macro((VARCHAR, ANY), _extract)],
    doc="`EXTRACT`, which sees a timestamp in the zone of its type.",
    examples={"EXTRACT(HOUR FROM toDateTime(0, 'Asia/Tokyo'))": 9},
)
scalar(
    "toTimeZone",
    overloads=[Macro((ANY, VARCHAR), _to_time_zone)],
    doc="The same instant, as a type that is shown and taken apart in that zone.",
    examples={f"toHour(toTimeZone({SAMPLE}, 'Asia/Tokyo'))": 22},
)
scalar(
    "timeZoneOf",
    overloads=[Macro((ANY,), _zone_of)],
    doc="The zone of the timestamp's type, or else that of the connection.",
    examples={"timeZoneOf(toDateTime(0, 'Asia/Tokyo'))": "Asia/Tokyo"},
)
scalar(
    "serverTimeZone",
    aliases=["timeZone"],
    overloads=[Macro((), lambda: word(surroundings.time_zone()))],
    doc="The zone of the connection.",
    examples={"serverTimeZone() = timeZoneOf(now())": True},
)
scalar(
    "timeZoneOffset",
    overloads=on_the_clock(lambda moment: in_dialect(_offset(moment), INTEGER)),
    doc="The seconds by which the timestamp's zone is then ahead of UTC.",
    examples={"timeZoneOffset(toDateTime(0, 'Asia/Tokyo'))": 32_400},
)
for name, alias, move, doc, hour in [
    ("fromUTCTimestamp", "from_utc_timestamp", _from_utc, "The zone's time at this UTC time.", 9),
    ("toUTCTimestamp", "to_utc_timestamp", _to_utc, "The UTC time at this time in the zone.", 15),
]:
    scalar(
        name,
        aliases=[alias],
        overloads=[Macro((ANY, VARCHAR), move)],
        doc=doc,
        examples={f"toHour({name}(TIMESTAMP '2024-01-02', 'Asia/Tokyo'))": hour},
    )
scalar(
    "toTime",
    overloads=on_the_clock(_time_of_day),
    doc="The time of day, in whole seconds.",
    examples={f"toTime({SAMPLE})": time(13, 45, 56)},
)
scalar(
    "toTimeWithFixedDate",
    overloads=on_the_clock(_on_fixed_date),
    doc="The same time of day on 1970-01-02.",
    examples={f"toTimeWithFixedDate({SAMPLE})": datetime(1970, 1, 2, 13, 45, 56)},
)
scalar(
    "clickhouse.now",
    aliases=["clickhouse.current_timestamp"],
    overloads=[Macro(zone, partial(_now, number(0))) for zone in [(), (VARCHAR,)]],
    doc="The DateTime at which the transaction began.",
    examples={"toTypeName(now())": "DateTime"},
)
scalar(
    "now64",
    overloads=[Macro(each, _now) for each in [(), (BIGINT,), (BIGINT, VARCHAR)]],
    doc="When the transaction began, with so many digits of a second, or 3.",
    examples={"toTypeName(now64())": "DateTime64(3)"},
)
scalar(
    "yesterday",
    overloads=[Macro((), lambda: call("-", call("today"), Literal(1, INTEGER)))],
    doc="The day before `today()`.",
    examples={"today() - yesterday()": 1},
)
