"""Make dates, times and intervals from numbers, and count their ticks since 1970."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from functools import partial

from olap._kernels.functions import epochs as kernels
from olap._kernels.scalar import Kernel
from olap.functions.arithmetic import overflow
from olap.functions.coercion import cast_to, explicit_cast
from olap.functions.dates.units import LENGTHS, SAMPLE, TEMPORAL, number, scalar
from olap.functions.dates.zones import at_zone, in_connection_zone
from olap.functions.implementation import Implementation, Native
from olap.functions.nested.structs import bind_field
from olap.functions.registry import ANY, Macro, Nulls, Overload
from olap.functions.resolution import call
from olap.functions.values import TICKS_PER_SECOND, failure, int64s
from olap.plan.expressions import Call, Case, Cast, Expression, Literal
from olap.types import (
    BIGINT,
    DATE,
    DOUBLE,
    INTEGER,
    INTERVAL,
    TIME,
    TIME_NS,
    TIMESTAMP,
    TIMESTAMP_MS,
    TIMESTAMP_NS,
    TIMESTAMP_S,
    TIMESTAMPTZ,
    TIMETZ,
    VARCHAR,
    Kind,
)

_FIELDS = (BIGINT, BIGINT, BIGINT, BIGINT, BIGINT, DOUBLE)  # from the year to the seconds
_PLURALS = {"millennium": "millennia", "century": "centuries"}


def _making(kernel: Kernel, problem: str) -> Callable[[Call], Implementation]:
    return lambda bound: Native(kernel, bound.arguments, b"", failure(problem, bound.arguments))


def _from_count(factor: int) -> Callable[[Call], Implementation]:
    return lambda bound: Native(
        kernels.timestamp_of_count, bound.arguments, int64s(factor), overflow(bound)
    )


def _count(per_second: int, bound: Call) -> Implementation:
    (source,) = bound.arguments
    if source.type == DATE:
        source = Cast(source, TIMESTAMP_S)
    elif source.type == TIMETZ:
        source = Cast(source, TIME)
    elif per_second == 1000 and source.type in (TIMESTAMP, TIMESTAMPTZ):
        source = Cast(source, TIMESTAMP_MS)  # which rounds, as DuckDB does for just these
    have = 10**9 if source.type == TIME_NS else TICKS_PER_SECOND.get(source.type.kind, 10**6)
    scale = int64s(max(per_second // have, 1), max(have // per_second, 1))
    kernel = kernels.ticks_of_interval if source.type == INTERVAL else kernels.ticks_of_moment
    error = overflow(Call(bound.name, (source,), bound.type))
    can_overflow = per_second > have or source.type == INTERVAL
    return Native(kernel, (source,), scale, error if can_overflow else None, makes_nulls=True)


def _date_of_struct(fields: Expression) -> Expression:
    return call("make_date", *[bind_field(fields, name) for name in ("year", "month", "day")])


def _timestamp_of_fields(*fields: Expression) -> Expression:
    return call("+", call("make_date", *fields[:3]), call("make_time", *fields[3:]))


def _instant_of_fields(
    year: Expression, month: Expression, day: Expression, *clock_and_zone: Expression
) -> Expression:
    """As in DuckDB, -1 is 1 BC here, and a field that is too great carries over to the next."""
    hour, minute, seconds, zone = clock_and_zone
    one = number(1)
    year = Case(((call("<", year, number(0)), call("+", year, one)),), year, BIGINT)
    wall = cast_to(call("make_date", year, one, one), TIMESTAMP)
    for unit, count in [
        ("months", call("-", month, one)),
        ("days", call("-", day, one)),
        ("hours", hour),
        ("minutes", minute),
        ("seconds", seconds),
    ]:
        wall = call("+", wall, call(f"to_{unit}", count))
    return at_zone(zone, wall)


for suffix, unit, per_second in [
    ("ms", "milli", 10**3),
    ("us", "micro", 10**6),
    ("ns", "nano", 10**9),
]:
    scalar(
        f"epoch_{suffix}",
        overloads=[Overload((each,), BIGINT, partial(_count, per_second)) for each in TEMPORAL],
        nulls=Nulls.ADDED,
        doc=f"The {unit}seconds since 1970, or in a span, where a month has 30 days.",
        examples={f"epoch_{suffix}({SAMPLE})": 1_735_566_356_789 * per_second // 1000},
    )
scalar(
    "make_date",
    overloads=[
        Overload(_FIELDS[:3], DATE, _making(kernels.make_date, "there is no date {}-{}-{}")),
        Macro((INTEGER,), partial(call, "+", Literal(0, DATE))),
        Macro((Kind.STRUCT,), _date_of_struct),
    ],
    doc="The date with this year, month and day, or so many days after 1970 began.",
    examples={"make_date(2024, 2, 29)": date(2024, 2, 29), "make_date(31)": date(1970, 2, 1)},
)
scalar(
    "make_time",
    overloads=[
        Overload(_FIELDS[3:], TIME, _making(kernels.make_time, "there is no time {}:{}:{}"))
    ],
    doc="The time with this hour, minute and seconds.",
    examples={"make_time(13, 45, 1.5)": time(13, 45, 1, 500_000)},
)
scalar(
    "make_timestamp",
    overloads=[
        Macro(_FIELDS, _timestamp_of_fields),
        Overload((BIGINT,), TIMESTAMP, _from_count(1)),
    ],
    doc="The timestamp with these fields, or so many microseconds after 1970 began.",
    examples={"make_timestamp(2024, 2, 29, 13, 45, 1)": datetime(2024, 2, 29, 13, 45, 1)},
)
scalar(
    "make_timestamp_ms",
    aliases=["epoch_ms"],
    overloads=[Overload((BIGINT,), TIMESTAMP, _from_count(1000))],
    doc="The timestamp so many milliseconds after 1970 began.",
    examples={"make_timestamp_ms(60000)": datetime(1970, 1, 1, 0, 1)},
)
scalar(
    "make_timestamp_ns",
    overloads=[Overload((BIGINT,), TIMESTAMP_NS, _from_count(1))],
    doc="The timestamp so many nanoseconds after 1970 began.",
    examples={"make_timestamp_ns(5)::VARCHAR": "1970-01-01 00:00:00.000000005"},
)
scalar(
    "make_timestamptz",
    overloads=[
        Macro((*_FIELDS, VARCHAR), _instant_of_fields),
        in_connection_zone("make_timestamptz", *_FIELDS),
        Overload((BIGINT,), TIMESTAMPTZ, _from_count(1)),
    ],
    doc="The instant at which a zone's clocks show these fields, or so many microseconds after "
    "1970 began.",
    examples={
        "make_timestamptz(2024, 3, 1, 5, 0, 0, 'Asia/Tokyo')": datetime(2024, 2, 29, 20, tzinfo=UTC)
    },
)
scalar(
    "to_timestamp",
    overloads=[
        Overload(
            (DOUBLE,),
            TIMESTAMPTZ,
            _making(kernels.timestamp_of_seconds, "{} seconds are out of range for a timestamp"),
        )
    ],
    doc="The instant so many seconds after 1970 began.",
    examples={"to_timestamp(90)": datetime(1970, 1, 1, 0, 1, 30, tzinfo=UTC)},
)
scalar(
    "date",
    overloads=[Macro((ANY,), lambda value: explicit_cast(value, DATE))],
    doc="The value cast to DATE.",
    examples={f"date({SAMPLE})": date(2024, 12, 30)},
)
for unit, (months, days, micros) in LENGTHS.items():
    if unit == "isoyear":
        continue
    plural = _PLURALS.get(unit, f"{unit}s")
    one = Literal((months, days, micros), INTERVAL)
    counts = (BIGINT, DOUBLE) if unit in ("second", "millisecond") else (BIGINT,)
    scalar(
        f"to_{plural}",
        overloads=[Macro((each,), partial(call, "*", one)) for each in counts],
        doc=f"An interval of so many {plural}.",
        examples={f"to_{plural}(2)": 2 * timedelta(days=30 * months + days, microseconds=micros)},
    )
