"""Take dates, times and intervals apart."""

from datetime import date
from functools import partial

from olap._kernels.functions import calendar_parts as kernels
from olap._kernels.functions import epochs, zoned
from olap.errors import ProgrammingError
from olap.functions import surroundings
from olap.functions.arithmetic import overflow
from olap.functions.coercion import cast_to
from olap.functions.dates.units import (
    MOMENTS,
    PARTS,
    SAMPLE,
    TEMPORAL,
    Part,
    for_each_part,
    number,
    part_named,
    scalar,
    word,
)
from olap.functions.dates.zones import at_zone, in_microseconds, means_utc, wall_time
from olap.functions.implementation import Implementation, Native
from olap.functions.nested.structs import bind_struct
from olap.functions.registry import Macro, Nulls, Overload, Signature
from olap.functions.resolution import call
from olap.functions.time_zones import connection_zone
from olap.functions.values import constant
from olap.plan.expressions import Call, Case, Cast, Expression, Literal
from olap.types import (
    BIGINT,
    DATE,
    DOUBLE,
    INTERVAL,
    TIME,
    TIME_NS,
    TIMESTAMP,
    TIMESTAMP_NS,
    TIMESTAMPTZ,
    TIMESTAMPTZ_NS,
    TIMETZ,
    VARCHAR,
    list_of,
)

_IN_NANOSECONDS = (TIMESTAMP_NS, TIMESTAMPTZ_NS, TIME_NS)
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"


def date_part(name: str, *arguments: Expression) -> Expression:
    return call("date_part", word(name), *arguments)


def _extracted(name: Expression, source: Expression, *zone: Expression) -> Signature:
    """A part that is known only at run time is a DOUBLE, since it may be the epoch."""
    parameters = [each.type for each in (name, source, *zone)]
    if constant(name) is None:
        return Signature(parameters, DOUBLE)
    part = part_named(constant(name))
    if source.type not in part.sources:
        raise ProgrammingError(f"a value of type {source.type} has no {part.name}")
    return Signature(parameters, part.type)


def _extract(bound: Call) -> Implementation:
    name, source, *zone = bound.arguments
    if constant(name) is None:
        return for_each_part(bound, [part for part in PARTS if source.type in part.sources])
    part = part_named(constant(name))
    if _extracted(*bound.arguments).result != bound.type:  # the part became known by folding
        return Cast(call(bound.name, *bound.arguments), bound.type)
    if part.name == "timezone_hour":
        return call("//", date_part("timezone", source, *zone), number(3600))
    if part.name == "timezone_minute":
        minutes = call("//", date_part("timezone", source, *zone), number(60))
        return call("%", minutes, number(60))
    if part.name == "timezone" and source.type == TIMETZ:
        return Native(zoned.offset_of_zoned_time, (source,))
    if part.name == "timezone":
        arguments = (source, zone[0] if zone else word("UTC"))
        return Native(zoned.offset_of_instant, arguments, b"", overflow(bound), makes_nulls=True)
    if source.type == TIMESTAMPTZ:
        return _of_instant(part, source, *zone)
    return _of_plain_value(part, Cast(source, TIME) if source.type == TIMETZ else source)


def _of_instant(part: Part, instant: Expression, zone: Expression) -> Expression:
    wall = at_zone(zone, instant)
    if part.name == "epoch":
        seconds = date_part("epoch", Cast(instant, TIMESTAMP))
        return Case(((call("is_not_null", zone), seconds),), Literal(None, DOUBLE), DOUBLE)
    if part.name == "decade":
        return call("//", date_part("year", instant, zone), number(10))
    value = date_part(part.name, wall)
    if part.name == "year":  # as in DuckDB, that of an instant counts back from 1 BC as 1
        return Case(((call("<", value, number(1)), call("-", number(1), value)),), value, BIGINT)
    return value


def _of_plain_value(part: Part, source: Expression) -> Implementation:
    if part.name == "epoch":
        seconds = {DATE: epochs.seconds_of_date, INTERVAL: epochs.seconds_of_interval}
        kernel = seconds.get(source.type, epochs.seconds_of_ticks)
        return Native(kernel, (source,), makes_nulls=True)
    if part.name == "julian":
        is_date = source.type == DATE
        kernel = epochs.julian_day_of_date if is_date else epochs.julian_day_of_timestamp
        return Native(kernel, (source,), makes_nulls=True)
    if source.type == INTERVAL:
        kernel = kernels.part_of_interval
    elif TIME not in part.sources or source.type == DATE:
        kernel, source = kernels.part_of_date, cast_to(source, DATE)
    else:
        kernel = kernels.part_of_time if source.type == TIME else kernels.part_of_timestamp
    return Native(kernel, (source,), kernels.part_code(part.name), makes_nulls=True)


def _of_any_precision(name: Expression, source: Expression) -> Expression:
    return call("date_part", name, in_microseconds(source))


def _in_connection_zone(name: Expression, instant: Expression) -> Expression:
    """Where the zone makes no difference it is left out, so that indexes see through the call."""
    zone = connection_zone()
    part = constant(name) and part_named(constant(name)).name
    if part == "epoch" or (means_utc(zone) and part and part not in ("year", "decade")):
        return call("date_part", name, Cast(instant, TIMESTAMP))
    return call("date_part", name, instant, zone)


def _several(names: Expression, source: Expression) -> Expression:
    listed = surroundings.require_constant(names, "the list of parts").value
    if not listed or None in listed:
        raise ProgrammingError("date_part needs a list of at least one part, and no NULL in it")
    parts = bind_struct(listed, [date_part(name, source) for name in listed])
    return Case(((call("is_not_null", source), parts),), Literal(None, parts.type), parts.type)


def _nanosecond(source: Expression) -> Expression:
    return call("*", date_part("microsecond", source), number(1000))


def _nanoseconds_of_minute(bound: Call) -> Implementation:
    return Native(kernels.nanosecond, bound.arguments, makes_nulls=True)


def _last_day(bound: Call) -> Implementation:
    return Native(kernels.last_day, bound.arguments, b"", overflow(bound), makes_nulls=True)


def _named(names: str, part: str, moment: Expression) -> Expression:
    listed = Literal(tuple(names.split()), list_of(VARCHAR))
    return call("list_extract", listed, date_part(part, moment))


def _on_date(name: str, moment: Expression) -> Expression:
    return call(name, cast_to(wall_time(moment), DATE))


scalar(
    "date_part",
    aliases=["datepart"],
    overloads=[
        *(
            Overload((VARCHAR, each), _extracted, _extract)
            for each in (DATE, TIMESTAMP, INTERVAL, TIME, TIMETZ)
        ),
        Overload((VARCHAR, TIMESTAMPTZ, VARCHAR), _extracted, _extract),
        Macro((VARCHAR, TIMESTAMPTZ), _in_connection_zone),
        *(Macro((VARCHAR, each), _of_any_precision) for each in _IN_NANOSECONDS),
        *(Macro((list_of(VARCHAR), each), _several) for each in TEMPORAL),
    ],
    nulls=Nulls.ADDED,
    doc="The named part, as `EXTRACT(part FROM value)` gives it, or a struct of several parts. "
    "An infinite date has none.",
    examples={
        "date_part('month', DATE '2024-02-29')": 2,
        "EXTRACT(hour FROM TIME '13:45')": 13,
        "date_part(['year', 'doy'], DATE '2024-02-29')": {"year": 2024, "doy": 60},
        "date_part('hour', TIMESTAMPTZ '2024-02-29 20:00Z', 'Asia/Tokyo')": 5,
    },
)
for part in PARTS:
    scalar(
        part.name,
        aliases=part.aliases.split(),
        overloads=[Macro((each,), partial(date_part, part.name)) for each in part.sources],
        doc=part.doc,
        examples={f"{part.name}({SAMPLE})": part.in_sample},
    )
scalar(
    "nanosecond",
    overloads=[
        *(Overload((each,), BIGINT, _nanoseconds_of_minute) for each in _IN_NANOSECONDS),
        *(Macro((each,), _nanosecond) for each in TEMPORAL if each not in _IN_NANOSECONDS),
    ],
    nulls=Nulls.ADDED,
    doc="The nanoseconds of the minute.",
    examples={"nanosecond('2024-02-29 12:00:01.000000002'::TIMESTAMP_NS)": 1_000_000_002},
)
scalar(
    "monthname",
    overloads=[Macro((each,), partial(_named, _MONTHS, "month")) for each in MOMENTS],
    doc="The English name of the month.",
    examples={f"monthname({SAMPLE})": "December"},
)
scalar(
    "dayname",
    overloads=[Macro((each,), partial(_named, _DAYS, "isodow")) for each in MOMENTS],
    doc="The English name of the day of the week.",
    examples={f"dayname({SAMPLE})": "Monday"},
)
scalar(
    "last_day",
    overloads=[
        Overload((DATE,), DATE, _last_day),
        *(Macro((each,), partial(_on_date, "last_day")) for each in MOMENTS if each != DATE),
    ],
    nulls=Nulls.ADDED,
    doc="The last day of the month.",
    examples={"last_day(DATE '2024-02-03')": date(2024, 2, 29)},
)
scalar(
    "days_in_month",
    overloads=[Macro((each,), lambda at: call("day", call("last_day", at))) for each in MOMENTS],
    doc="The number of days in the month.",
    examples={"days_in_month(DATE '2024-02-03')": 29},
)
