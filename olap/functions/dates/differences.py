"""How far apart two moments are."""

from datetime import timedelta
from functools import partial

from olap._kernels.functions import distances
from olap.errors import ProgrammingError
from olap.functions.coercion import cast_to
from olap.functions.dates.parts import date_part
from olap.functions.dates.units import (
    LENGTHS,
    MICROS_PER_DAY,
    UNIT_PARTS,
    Part,
    for_each_part,
    number,
    part_named,
    scalar,
    unit_named,
    word,
)
from olap.functions.dates.zones import at_zone, in_connection_zone, in_microseconds, wall_time
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import Macro, Nulls, Overload, Signature
from olap.functions.resolution import call
from olap.functions.values import constant, failure, int64s
from olap.plan.expressions import Call, Expression
from olap.types import (
    BIGINT,
    DATE,
    INTERVAL,
    TIME,
    TIMESTAMP,
    TIMESTAMPTZ,
    TIMESTAMPTZ_NS,
    VARCHAR,
    Type,
)

_ERA = part_named("era")


def _parts_of(type_: Type) -> list[Part]:
    if type_ == TIME:
        return [part for part in UNIT_PARTS if TIME in part.sources]
    return [*UNIT_PARTS, _ERA] if type_ == TIMESTAMPTZ else list(UNIT_PARTS)


def _counted(name: Expression, start: Expression, *others: Expression) -> Signature:
    if constant(name) is not None and part_named(constant(name)) not in _parts_of(start.type):
        raise ProgrammingError(f'"{constant(name)}" is not a unit between values of {start.type}')
    return Signature([each.type for each in (name, start, *others)], BIGINT)


def _boundaries(bound: Call) -> Implementation:
    name, start, end, *zone = bound.arguments
    if constant(name) is None:
        return for_each_part(bound, _parts_of(start.type))
    _counted(*bound.arguments)
    if part_named(constant(name)) is _ERA:
        return call("-", date_part("era", end, *zone), date_part("era", start, *zone))
    unit = unit_named(constant(name))
    months, days, micros = LENGTHS[unit]
    if zone and micros:
        starts = [call("date_trunc", word(unit), each, *zone) for each in (start, end)]
        return call("date_sub", word(unit), *starts, *zone)
    if zone:
        return call(bound.name, name, at_zone(zone[0], start), at_zone(zone[0], end))
    if months:
        return call("-", _ordinal(unit, end), _ordinal(unit, start))
    if unit == "day":
        dates = (cast_to(start, DATE), cast_to(end, DATE))
        return Native(distances.days_apart, dates, makes_nulls=True)
    if days:
        return call("//", call(bound.name, word("day"), start, end), number(days))
    if start.type == DATE:
        days_apart = call(bound.name, word("day"), start, end)
        return call("*", days_apart, number(MICROS_PER_DAY // micros))
    error = failure(f"too many {unit}s lie between {{}} and {{}}", [start, end])
    return Native(distances.boundaries_apart, (start, end), int64s(micros), error, makes_nulls=True)


def _ordinal(unit: str, moment: Expression) -> Expression:
    """A number that goes up by one with each month, or each longer unit."""
    months = LENGTHS[unit][0]
    year = date_part("isoyear" if unit == "isoyear" else "year", moment)
    if months < 12:
        return call("+", call("*", year, number(12 // months)), date_part(unit, moment))
    return year if months == 12 else call("//", year, number(months // 12))


def _whole_units(bound: Call) -> Implementation:
    name, start, end, *zone = bound.arguments
    if constant(name) is None:
        return for_each_part(bound, _parts_of(start.type))
    _counted(*bound.arguments)
    if part_named(constant(name)) is _ERA:
        return call("date_diff", *bound.arguments)
    unit = unit_named(constant(name))
    months, days, micros = LENGTHS[unit]
    kernel = distances.whole_micros
    if not micros:
        kernel = distances.whole_months if months else distances.whole_days
    error = failure(f"too many {unit}s lie between {{}} and {{}}", [start, end])
    return Native(
        kernel,
        (start, end, *zone),
        int64s(months or days or micros),
        lambda first, last, *_: error(first, last),
        makes_nulls=True,
    )


def _of_nanoseconds(function: str, name: Expression, *instants: Expression) -> Expression:
    return call(function, name, *map(in_microseconds, instants))


def _age(bound: Call) -> Implementation:
    return Native(distances.age, bound.arguments, makes_nulls=True)


def _age_today(moment: Expression) -> Expression:
    return call("age", call("today"), wall_time(moment))


scalar(
    "date_diff",
    aliases=["datediff"],
    overloads=[
        *(Overload((VARCHAR, t, t), _counted, _boundaries) for t in (DATE, TIMESTAMP, TIME)),
        Overload((VARCHAR, TIMESTAMPTZ, TIMESTAMPTZ, VARCHAR), _counted, _boundaries),
        in_connection_zone("date_diff", VARCHAR, TIMESTAMPTZ, TIMESTAMPTZ),
        Macro((VARCHAR, TIMESTAMPTZ_NS, TIMESTAMPTZ_NS), partial(_of_nanoseconds, "date_diff")),
    ],
    nulls=Nulls.ADDED,
    doc="How many times a new unit begins from the first moment to the second. "
    "Weeks are the days divided by seven.",
    examples={"date_diff('month', DATE '2024-01-31', DATE '2024-02-01')": 1},
)
scalar(
    "date_sub",
    aliases=["datesub"],
    overloads=[
        *(Overload((VARCHAR, each, each), _counted, _whole_units) for each in (TIMESTAMP, TIME)),
        Overload((VARCHAR, TIMESTAMPTZ, TIMESTAMPTZ, VARCHAR), _counted, _whole_units),
        in_connection_zone("date_sub", VARCHAR, TIMESTAMPTZ, TIMESTAMPTZ),
    ],
    nulls=Nulls.ADDED,
    doc="How many whole units fit from the first moment to the second.",
    examples={"date_sub('month', DATE '2024-01-31', DATE '2024-03-30')": 1},
)
scalar(
    "age",
    overloads=[
        Overload((TIMESTAMP, TIMESTAMP), INTERVAL, _age),
        Macro((TIMESTAMPTZ, TIMESTAMPTZ), lambda *ends: call("age", *map(wall_time, ends))),
        *(Macro((each,), _age_today) for each in (TIMESTAMP, TIMESTAMPTZ)),
    ],
    nulls=Nulls.ADDED,
    doc="The first moment minus the second, in years, months, days and time. "
    "With one moment, today's midnight minus that.",
    examples={
        "age(DATE '2024-03-01', DATE '2023-01-31')::VARCHAR": "1 year 1 month 1 day",
        "age(today() - 1)": timedelta(days=1),
    },
)
