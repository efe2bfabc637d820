"""Arithmetic on dates, times and intervals, and series of timestamps."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import partial

from olap._kernels.functions import distances, temporal, zoned
from olap._kernels.scalar import Kernel
from olap.errors import DataError, Error
from olap.functions.arithmetic import overflow
from olap.functions.coercion import cast_to
from olap.functions.dates.units import scalar, word
from olap.functions.dates.zones import WALL_TYPES, in_connection_zone, means_utc
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import ANY, Macro, Overload
from olap.functions.resolution import call
from olap.functions.time_zones import connection_zone
from olap.functions.values import TICKS_PER_SECOND, constant, int64s
from olap.plan.expressions import Call, Cast, Expression
from olap.types import (
    BIGINT,
    DATE,
    DOUBLE,
    INTEGER,
    INTERVAL,
    TIME,
    TIMESTAMP,
    TIMESTAMPTZ,
    TIMETZ,
    VARCHAR,
    list_of,
)


def _checked(kernel: Kernel) -> Callable[[Call], Implementation]:
    def compute(bound: Call) -> Implementation:
        sign = -1 if bound.name == "-" else 1
        ticks = TICKS_PER_SECOND.get(bound.type.kind, 0)
        return Native(kernel, bound.arguments, int64s(sign, ticks), overflow(bound))

    return compute


def _commuted(name: str, overloads: list[Overload | Macro]) -> list[Overload | Macro]:
    """The overloads, and each of them with its operands the other way round."""
    swapped = [Macro(each.parameters[::-1], lambda a, b: call(name, b, a)) for each in overloads]
    return [*overloads, *swapped]


def _shift_instant(name: str, instant: Expression, by: Expression) -> Expression:
    """A step of a known length needs no calendar, and indexes see through it."""
    zone = connection_zone()
    if step := constant(by):
        months, days, _ = step
        if not months and (not days or means_utc(zone)):
            return Cast(call(name, Cast(instant, WALL_TYPES[instant.type]), by), instant.type)
    return call("date_add", instant, by if name == "+" else call("-", by), zone)


def _shift_in_zone(bound: Call) -> Implementation:
    ticks = int64s(TICKS_PER_SECOND[bound.type.kind])
    return Native(zoned.shift_instant, bound.arguments, ticks, overflow(bound))


def _shifts(name: str) -> list[Overload | Macro]:
    """The ways to move a date or a time, which `+` and `-` share."""
    return [
        Overload((DATE, INTEGER), DATE, _checked(temporal.shift_date)),
        Macro((DATE, INTERVAL), lambda day, by: call(name, cast_to(day, TIMESTAMP), by)),
        Overload((TIME, INTERVAL), TIME, _checked(temporal.shift_time)),
        Overload((TIMETZ, INTERVAL), TIMETZ, _checked(zoned.shift_zoned_time)),
        *(
            Overload((each, INTERVAL), each, _checked(temporal.shift_timestamp))
            for each in WALL_TYPES.values()
        ),
        *(Macro((each, INTERVAL), partial(_shift_instant, name)) for each in WALL_TYPES),
    ]


def _series(bound: Call) -> Implementation:
    def error(_start: int, _end: int, step: tuple[int, int, int], _zone: str) -> Error:
        if min(step) < 0 < max(step):
            return DataError(f"the step of {bound.name} cannot go both forward and back")
        return DataError(f"the ends of {bound.name} must be finite")

    arguments = (*bound.arguments, word("UTC"))[:4]
    has_end = int64s(bound.name == "generate_series")
    return Native(zoned.series_of_instants, arguments, has_end, error, costly=True)


scalar(
    "+",
    aliases=["add"],
    overloads=[
        Overload((INTERVAL, INTERVAL), INTERVAL, _checked(temporal.add_intervals)),
        *_commuted(
            "+",
            [
                *_shifts("+"),
                Overload((DATE, TIME), TIMESTAMP, _checked(temporal.date_at_time)),
                Overload((DATE, TIMETZ), TIMESTAMPTZ, _checked(zoned.date_at_zoned_time)),
            ],
        ),
    ],
    doc="A later moment, or a longer interval. Adding months stops at the end of a shorter month.",
    examples={
        "DATE '2024-02-28' + 2": date(2024, 3, 1),
        "DATE '2024-01-31' + INTERVAL 1 MONTH": datetime(2024, 2, 29),
    },
)
scalar(
    "-",
    aliases=["subtract"],
    overloads=[
        Overload((INTERVAL, INTERVAL), INTERVAL, _checked(temporal.add_intervals)),
        Overload((DATE, DATE), BIGINT, temporal.days_between),
        Overload((TIMESTAMP, TIMESTAMP), INTERVAL, _checked(temporal.interval_between)),
        Macro((TIMESTAMPTZ, TIMESTAMPTZ), partial(call, "interval_between")),
        *_shifts("-"),
        Overload((INTERVAL,), INTERVAL, _checked(temporal.negate_interval)),
    ],
    doc="An earlier moment, the time between two, or the opposite of an interval.",
    examples={
        "DATE '2024-03-01' - DATE '2024-02-01'": 29,
        "TIMESTAMP '2024-03-02 06:00' - TIMESTAMP '2024-03-01 00:00'": timedelta(hours=30),
    },
)
scalar(
    "*",
    aliases=["multiply"],
    overloads=_commuted(
        "*",
        [
            Overload((INTERVAL, BIGINT), INTERVAL, _checked(temporal.repeat_interval)),
            Overload((INTERVAL, DOUBLE), INTERVAL, _checked(temporal.stretch_interval)),
        ],
    ),
    doc="A multiple of an interval. A fraction of a month becomes days, and one of a day time.",
    examples={"INTERVAL 1 DAY * 1.5": timedelta(hours=36)},
)
scalar(
    "/",
    overloads=[Overload((INTERVAL, DOUBLE), INTERVAL, _checked(temporal.divide_interval))],
    doc="A fraction of an interval.",
    examples={"INTERVAL 1 DAY / 4": timedelta(hours=6)},
)
scalar(
    "date_add",
    overloads=[
        Macro((ANY, ANY), partial(call, "+")),
        *(Overload((each, INTERVAL, VARCHAR), each, _shift_in_zone) for each in WALL_TYPES),
    ],
    doc="The same as `+`. With a zone, days and months are those of its calendar.",
    examples={
        "date_add(DATE '2024-02-28', INTERVAL 2 DAY)": datetime(2024, 3, 1),
        "date_add(TIMESTAMPTZ '2024-03-30 12:00Z', INTERVAL 1 DAY, 'Europe/Paris')": datetime(
            2024, 3, 31, 11, tzinfo=UTC
        ),
    },
)
scalar(
    "interval_between",
    overloads=[
        Overload(
            (TIMESTAMPTZ, TIMESTAMPTZ, VARCHAR),
            INTERVAL,
            _checked(distances.interval_between_instants),
        ),
        in_connection_zone("interval_between", TIMESTAMPTZ, TIMESTAMPTZ),
    ],
    doc="The first instant minus the second, in whole days of the zone and the time that is left.",
    examples={
        "interval_between('2024-03-31 11:00Z', '2024-03-30 12:00Z', 'CET')": timedelta(days=1)
    },
)
scalar(
    "normalized_interval",
    overloads=[Overload((INTERVAL,), INTERVAL, _checked(temporal.normalize_interval))],
    doc="The interval with every 24 hours made a day, and every 30 days a month.",
    examples={"normalized_interval(INTERVAL 750 HOUR)::VARCHAR": "1 month 1 day 06:00:00"},
)
for name, extent, months in [("range", "short of", 2), ("generate_series", "up to", 3)]:
    scalar(
        name,
        overloads=[
            Overload((TIMESTAMP, TIMESTAMP, INTERVAL), list_of(TIMESTAMP), _series),
            Overload((TIMESTAMPTZ, TIMESTAMPTZ, INTERVAL, VARCHAR), list_of(TIMESTAMPTZ), _series),
            in_connection_zone(name, TIMESTAMPTZ, TIMESTAMPTZ, INTERVAL),
        ],
        doc=f"The timestamps from the first {extent} the second, each a step after the one before.",
        examples={
            f"{name}(DATE '2024-01-01', DATE '2024-03-01', INTERVAL 1 MONTH)": [
                datetime(2024, 1 + month, 1) for month in range(months)
            ]
        },
    )
