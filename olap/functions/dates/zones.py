"""Between instants and wall times: AT TIME ZONE, and the casts outside UTC."""

import datetime as dt
from collections.abc import Callable

from olap._kernels.functions import temporal, zoned
from olap._kernels.scalar import Kernel
from olap.errors import ProgrammingError
from olap.functions.arithmetic import overflow
from olap.functions.casts import implement_cast
from olap.functions.dates.units import SAMPLE, scalar
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import ANY, Macro, Nulls, Overload, Signature
from olap.functions.resolution import call
from olap.functions.time_zones import connection_zone, is_utc
from olap.functions.values import TICKS_PER_SECOND, constant, failure, int64s
from olap.plan.expressions import Call, Cast, Expression
from olap.types import (
    INTERVAL,
    TIME,
    TIME_NS,
    TIMESTAMP,
    TIMESTAMP_NS,
    TIMESTAMPTZ,
    TIMESTAMPTZ_NS,
    TIMETZ,
    VARCHAR,
    Type,
)

WALL_TYPES = {TIMESTAMPTZ: TIMESTAMP, TIMESTAMPTZ_NS: TIMESTAMP_NS}
_IN_MICROSECONDS = {TIMESTAMP_NS: TIMESTAMP, TIMESTAMPTZ_NS: TIMESTAMPTZ, TIME_NS: TIME}


def means_utc(zone: Expression) -> bool:
    return constant(zone) is not None and is_utc(constant(zone))


def at_zone(zone: Expression, value: Expression) -> Expression:
    """The wall time of an instant, or the instant of a wall time. In UTC, indexes see through."""
    converted = call("timezone", zone, value)
    return Cast(value, converted.type) if means_utc(zone) else converted


def in_microseconds(value: Expression) -> Expression:
    return call("whole_microseconds", value) if value.type in _IN_MICROSECONDS else value


def wall_time(value: Expression) -> Expression:
    """A timestamp as the connection's clocks show it, in microseconds. A date stays as it is."""
    value = in_microseconds(value)
    return at_zone(connection_zone(), value) if value.type == TIMESTAMPTZ else value


def in_connection_zone(name: str, *parameters: Type) -> Macro:
    """The form of a function that leaves out its last argument, the zone."""
    return Macro(parameters, lambda *arguments: call(name, *arguments, connection_zone()))


def _moving(kernel: Kernel) -> Callable[[Call], Implementation]:
    def compute(bound: Call) -> Implementation:
        zone, value = bound.arguments
        ticks = int64s(TICKS_PER_SECOND.get(bound.type.kind, 0))
        error = overflow(Call(bound.name, (value, zone), bound.type))
        return Native(kernel, (value, zone), ticks, error)

    return compute


def _at_offset(bound: Call) -> Implementation:
    arguments = bound.arguments[::-1]
    error = failure("{} cannot have the offset {}: it must be less than 16 hours", arguments)
    return Native(zoned.time_at_offset, arguments, failure=error)


def _only_by_casting(*_: Expression) -> Signature:
    raise ProgrammingError("write CAST(value AS type), which uses the connection's time zone")


def _cast(bound: Call) -> Implementation:
    value, zone = bound.arguments
    lenient = bound.name == "try_cast_in_zone"
    return implement_cast(Cast(value, bound.type, lenient), constant(zone))


scalar(
    "timezone",
    overloads=[
        *(
            Overload((VARCHAR, instant), wall, _moving(zoned.wall_of_instant))
            for instant, wall in WALL_TYPES.items()
        ),
        *(
            Overload((VARCHAR, wall), instant, _moving(zoned.instant_of_wall))
            for instant, wall in WALL_TYPES.items()
        ),
        Overload((VARCHAR, TIMETZ), TIMETZ, _moving(zoned.time_in_zone)),
        Overload((INTERVAL, TIMETZ), TIMETZ, _at_offset),
    ],
    doc="`value AT TIME ZONE zone`: what the zone's clocks show at an instant, or the reverse.",
    examples={
        "timezone('Asia/Tokyo', TIMESTAMPTZ '2024-02-29 20:00Z')": dt.datetime(2024, 3, 1, 5),
        "timezone('UTC-3', TIMESTAMP '2024-02-29')": dt.datetime(2024, 2, 29, 3, tzinfo=dt.UTC),
    },
)
scalar(
    "cast_in_zone",
    overloads=[Overload((ANY, VARCHAR), _only_by_casting, _cast)],
    doc="How `EXPLAIN` shows a CAST that depends on a time zone other than UTC.",
    examples={f"CAST({SAMPLE} AS TIMESTAMPTZ)::DATE": dt.date(2024, 12, 30)},
)
scalar(
    "try_cast_in_zone",
    overloads=[Overload((ANY, VARCHAR), _only_by_casting, _cast)],
    nulls=Nulls.ADDED,
    doc="The same for TRY_CAST.",
    examples={"TRY_CAST('2024-02-29 12:00 Nowhere' AS TIMESTAMPTZ)": None},
)
scalar(
    "whole_microseconds",
    overloads=[
        Overload((fine,), coarse, temporal.whole_microseconds)
        for fine, coarse in _IN_MICROSECONDS.items()
    ],
    doc="The value with its nanoseconds cut off, where a cast would round them.",
    examples={"whole_microseconds('23:59:59.9999999'::TIME_NS)": dt.time(23, 59, 59, 999_999)},
)
