"""Round moments down, to a unit of the calendar or to a bucket of any width."""

from datetime import date, datetime

from olap._kernels.functions import calendar_parts, distances, zoned
from olap.errors import DataError, Error
from olap.functions.dates.units import (
    LENGTHS,
    MICROS_PER_DAY,
    SAMPLE,
    UNIT_PARTS,
    for_each_part,
    scalar,
    unit_named,
    word,
)
from olap.functions.dates.zones import at_zone, in_microseconds, means_utc
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import Macro, Nulls, Overload
from olap.functions.resolution import call
from olap.functions.time_zones import connection_zone
from olap.functions.values import constant, failure, int64s, show
from olap.plan.expressions import Call, Case, Cast, Expression, Literal
from olap.types import DATE, INTERVAL, TIME, TIMESTAMP, TIMESTAMPTZ, TIMESTAMPTZ_NS, VARCHAR

# The first Monday of 2000, so that weeks start on Mondays and years in January.
_ORIGIN = Literal(10_959 * MICROS_PER_DAY, TIMESTAMP)
_BUCKETED = (DATE, TIME, TIMESTAMP, TIMESTAMPTZ)


def _truncate(bound: Call) -> Implementation:
    name, source, *zone = bound.arguments
    if constant(name) is None:
        return for_each_part(bound, UNIT_PARTS)
    unit = unit_named(constant(name))
    code = calendar_parts.part_code(unit)
    if source.type == INTERVAL:
        return Native(calendar_parts.truncate_interval, (source,), code)
    error = failure(f"the {unit} of {{}} begins before the earliest TIMESTAMP", [source])
    if not zone:
        return Native(calendar_parts.truncate_timestamp, (source,), code, error)
    if unit == "minute":
        return Native(zoned.start_of_minute, (source, *zone), int64s(0), lambda at, _: error(at))
    if 0 < LENGTHS[unit][2] < LENGTHS["minute"][2]:  # every offset is a whole number of seconds
        start = _truncate_wall_time(word(unit), source, word("UTC"))
        return Case(((call("is_not_null", *zone), start),), Literal(None, bound.type), bound.type)
    return _truncate_wall_time(word(unit), source, *zone)


def _truncate_wall_time(name: Expression, instant: Expression, zone: Expression) -> Expression:
    return at_zone(zone, call("date_trunc", name, at_zone(zone, instant)))


def _truncate_instant(name: Expression, instant: Expression) -> Expression:
    instant, zone = in_microseconds(instant), connection_zone()
    if means_utc(zone):
        return _truncate_wall_time(name, instant, zone)
    return call("date_trunc", name, instant, zone)


def _bucket(bound: Call) -> Implementation:
    def error(width: tuple[int, int, int], moment: int, _: int) -> Error:
        months, days, micros = width
        if months and (days or micros):
            return DataError("the width of a bucket cannot mix months with days or time")
        if months < 0 or (not months and days * MICROS_PER_DAY + micros <= 0):
            return DataError("the width of a bucket must be more than zero")
        return DataError(f"the bucket of {show(moment, TIMESTAMP)} is out of range")

    return Native(distances.bucket, bound.arguments, failure=error, makes_nulls=True)


def _as_timestamp(moment: Expression) -> Expression:
    """An instant is taken in UTC, and a time of day on the first day of 1970."""
    if moment.type == TIME:
        return call("+", Literal(0, DATE), moment)
    return moment if moment.type == TIMESTAMP else Cast(moment, TIMESTAMP)


def _like(moment: Expression, start: Expression) -> Expression:
    return start if moment.type == TIMESTAMP else Cast(start, moment.type)


def _from_origin(width: Expression, moment: Expression, origin: Expression = _ORIGIN) -> Expression:
    return _like(moment, call("time_bucket", width, _as_timestamp(moment), _as_timestamp(origin)))


def _with_offset(width: Expression, moment: Expression, offset: Expression) -> Expression:
    start = call("time_bucket", width, call("-", _as_timestamp(moment), offset))
    return _like(moment, call("+", start, offset))


def _in_zone(width: Expression, instant: Expression, zone: Expression) -> Expression:
    """Days and months follow the zone's calendar. Shorter buckets all have the same length."""
    is_short = call("=", call("date_trunc", word("day"), width), Literal((0, 0, 0), INTERVAL))
    by_clock = _from_origin(width, instant, at_zone(zone, _ORIGIN))
    by_calendar = at_zone(zone, _from_origin(width, at_zone(zone, instant)))
    return Case(((is_short, by_clock),), by_calendar, TIMESTAMPTZ)


scalar(
    "date_trunc",
    aliases=["datetrunc"],
    overloads=[
        *(Overload((VARCHAR, each), each, _truncate) for each in (TIMESTAMP, INTERVAL)),
        Overload((VARCHAR, TIMESTAMPTZ, VARCHAR), TIMESTAMPTZ, _truncate),
        *(Macro((VARCHAR, each), _truncate_instant) for each in (TIMESTAMPTZ, TIMESTAMPTZ_NS)),
    ],
    doc="The start of the year, month, week or other unit in which the value lies.",
    examples={"date_trunc('week', DATE '2024-02-29')": datetime(2024, 2, 26)},
)
scalar(
    "time_bucket",
    overloads=[
        Overload((INTERVAL, TIMESTAMP, TIMESTAMP), TIMESTAMP, _bucket),
        *(Macro((INTERVAL, each), _from_origin) for each in _BUCKETED),
        *(Macro((INTERVAL, each, each), _from_origin) for each in _BUCKETED if each != TIMESTAMP),
        *(Macro((INTERVAL, each, INTERVAL), _with_offset) for each in _BUCKETED),
        Macro((INTERVAL, TIMESTAMPTZ, VARCHAR), _in_zone),
    ],
    nulls=Nulls.ADDED,
    doc="The start of the bucket of that width. Buckets count from 2000-01-03 in UTC, unless the "
    "last argument gives another origin, an offset or a time zone.",
    examples={
        f"time_bucket(INTERVAL 10 MINUTE, {SAMPLE})": datetime(2024, 12, 30, 13, 40),
        "time_bucket(INTERVAL 1 YEAR, DATE '2024-02-29', DATE '2000-04-01')": date(2023, 4, 1),
    },
)
