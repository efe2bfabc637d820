"""How far apart two moments are, as ClickHouse counts it."""

from collections.abc import Callable
from functools import partial

from olap.functions.clickhouse.date_arithmetic import FRACTIONS, unit_named
from olap.functions.clickhouse.date_parts import ORDINALS
from olap.functions.clickhouse.moments import Moment, scalar, with_digits
from olap.functions.clickhouse.representations import holder_of
from olap.functions.coercion import cast_to
from olap.functions.dates.parts import date_part
from olap.functions.dates.units import LENGTHS, MICROS_PER_DAY, number, word
from olap.functions.registry import ANY, Macro
from olap.functions.resolution import call
from olap.plan.expressions import Expression
from olap.types import BIGINT, TIMESTAMP, VARCHAR


def _ticks(moment: Moment, digits: int) -> Expression:
    return holder_of(with_digits(moment.instant(), digits))


def _boundaries(unit: str, start: Moment, end: Moment) -> Expression:
    if unit in FRACTIONS:
        return call("-", _ticks(end, FRACTIONS[unit]), _ticks(start, FRACTIONS[unit]))
    return call("-", ORDINALS[unit](end), ORDINALS[unit](start))


def _place_in_calendar(moment: Moment) -> Expression:
    """Microseconds, as if every month had 31 days."""
    wall = cast_to(moment.wall(), TIMESTAMP)
    days = call("+", call("*", ORDINALS["month"](moment), number(31)), date_part("day", wall))
    clock = call("pmod", holder_of(wall), number(MICROS_PER_DAY))
    return call("+", call("*", days, number(MICROS_PER_DAY)), clock)


def _whole_units(unit: str, start: Moment, end: Moment) -> Expression:
    if unit == "nanosecond":
        return _boundaries(unit, start, end)
    months, days, micros = LENGTHS[unit]
    if months:
        ends = [_place_in_calendar(each) for each in (end, start)]
    elif days:
        ends = [holder_of(cast_to(each.wall(), TIMESTAMP)) for each in (end, start)]
    else:
        ends = [_ticks(each, 6) for each in (end, start)]
    return call("//", call("-", *ends), number((31 * months + days) * MICROS_PER_DAY + micros))


def _between(
    count: Callable[..., Expression],
    unit: Expression,
    start: Expression,
    end: Expression,
    *zone: Expression,
) -> Expression:
    ends = Moment.of(start, *zone), Moment.of(end, *zone)
    return cast_to(count(unit_named(unit), *ends), BIGINT)


_FORMS = [(VARCHAR, ANY, ANY), (VARCHAR, ANY, ANY, VARCHAR)]

scalar(
    "timestampDiff",
    aliases=["timestamp_diff", "clickhouse.dateDiff", "clickhouse.date_diff"],
    overloads=[Macro(each, partial(_between, _boundaries)) for each in _FORMS],
    doc="How many times a new unit begins from the first moment to the second. Weeks do on Monday.",
    examples={"timestampDiff('week', DATE '2024-12-29', DATE '2024-12-30')": 1},
)
scalar(
    "age",
    overloads=[Macro(each, partial(_between, _whole_units)) for each in _FORMS],
    doc="With a unit first, how many whole ones fit from the first moment to the second.",
    examples={"age('month', DATE '2024-01-31', DATE '2024-02-29')": 0},
)
scalar(
    "timeDiff",
    overloads=[Macro((ANY, ANY), partial(_between, _boundaries, word("second")))],
    doc="The seconds from the first moment to the second.",
    examples={"timeDiff(DATE '2024-01-01', DATE '2024-01-02')": 86_400},
)
