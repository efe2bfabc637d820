"""ClickHouse's functions that make a date from its fields. One that is too great carries over."""

from datetime import date, datetime
from functools import partial

from olap import types
from olap.errors import NotSupportedError
from olap.functions.clickhouse.casting import converted_by_value
from olap.functions.clickhouse.conversions import date_time64
from olap.functions.clickhouse.moments import (
    Moment,
    scalar,
)
from olap.functions.clickhouse.representations import held_as, holder_of
from olap.functions.coercion import cast_to
from olap.functions.dates.parts import date_part
from olap.functions.dates.units import number
from olap.functions.registry import ANY, Macro
from olap.functions.resolution import call
from olap.plan.expressions import Expression
from olap.types import (
    BIGINT,
    INTEGER,
    TIMESTAMP,
    VARCHAR,
)

_FIELDS = ("year", "month", "day", "hour", "minute", "second")


def _make_date(year: Expression, *rest: Expression) -> Expression:
    """A day past the end of its month is one in the next."""
    month, day = rest if rest[1:] else (number(1), rest[0])
    first = call("make_date", year, month, number(1))
    return call("+", first, cast_to(call("-", day, number(1)), INTEGER))


def _make_date_time(*arguments: Expression) -> Expression:
    wall = cast_to(_make_date(*arguments[:3]), TIMESTAMP)
    for unit, count in zip(("hours", "minutes", "seconds"), arguments[3:6], strict=True):
        wall = call("+", wall, call(f"to_{unit}", count))
    return Moment(wall, arguments[6] if arguments[6:] else None).at(wall, 0)


def _pairs(digits: Expression, count: int) -> list[Expression]:
    """The inverse of `_digits`."""
    shifted = [call("//", digits, number(100**place)) for place in reversed(range(count))]
    return [shifted[0], *(call("%", each, number(100)) for each in shifted[1:])]


def _make_precise(*arguments: Expression) -> Expression:
    fraction, details = (*arguments, number(0))[6], arguments[7:]
    whole = converted_by_value(_make_date_time(*arguments[:6], *details[1:]), date_time64(*details))
    unused = types.SECOND_DIGITS[whole.type.kind] - types.second_digits(whole.type)
    return held_as(call("+", holder_of(whole), call("*", fraction, number(10**unused))), whole.type)


def _change(field: str, value: Expression, replacement: Expression) -> Expression:
    moment = Moment.of(value)
    if moment.digits:
        raise NotSupportedError(f"changing the {field} of a {value.type} is not supported")
    fields = [replacement if e == field else date_part(e, moment.wall()) for e in _FIELDS]
    if moment.is_date and field in _FIELDS[:3]:
        return _make_date(*fields[:3])
    return _make_date_time(*fields, *([moment.zone] if moment.zone else []))


scalar(
    "makeDate",
    aliases=["makeDate32"],
    overloads=[Macro((BIGINT,) * count, _make_date) for count in (2, 3)],
    doc="The date with this year, month and day, or this year and day of the year.",
    examples={"makeDate(2024, 2, 29)": date(2024, 2, 29), "makeDate(2024, 61)": date(2024, 3, 1)},
)
scalar(
    "makeDateTime",
    overloads=[Macro((BIGINT,) * 6 + zone, _make_date_time) for zone in [(), (VARCHAR,)]],
    doc="The timestamp with this year, month, day, hour, minute and second.",
    examples={"makeDateTime(2024, 2, 29, 13, 45, 1)": datetime(2024, 2, 29, 13, 45, 1)},
)
scalar(
    "YYYYMMDDToDate",
    aliases=["YYYYMMDDToDate32"],
    overloads=[Macro((BIGINT,), lambda digits: _make_date(*_pairs(digits, 3)))],
    doc="The inverse of `toYYYYMMDD`.",
    examples={"YYYYMMDDToDate(20240229)": date(2024, 2, 29)},
)
scalar(
    "YYYYMMDDhhmmssToDateTime",
    overloads=[
        Macro((BIGINT, *zone), lambda digits, *rest: _make_date_time(*_pairs(digits, 6), *rest))
        for zone in [(), (VARCHAR,)]
    ],
    doc="The inverse of `toYYYYMMDDhhmmss`.",
    examples={"YYYYMMDDhhmmssToDateTime(20240229134501)": datetime(2024, 2, 29, 13, 45, 1)},
)
scalar(
    "makeDateTime64",
    overloads=[
        Macro((BIGINT,) * 6 + rest, _make_precise)
        for rest in [(), (BIGINT,), (BIGINT, BIGINT), (BIGINT, BIGINT, VARCHAR)]
    ],
    doc="The same, followed by a fraction, its digits (or 3) and a zone.",
    examples={"makeDateTime64(2024, 2, 29, 0, 0, 0, 5)": datetime(2024, 2, 29, microsecond=5000)},
)
for field in _FIELDS:
    scalar(
        f"change{field.title()}",
        overloads=[Macro((ANY, BIGINT), partial(_change, field))],
        doc=f"The date or the DateTime with another {field}.",
        examples={f"{field}(change{field.title()}(DATE '2024-01-01', 7))": 7},
    )
