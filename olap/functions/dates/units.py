"""The named parts of a date, and the types that have each."""

from collections.abc import Iterable
from typing import NamedTuple

from olap.errors import DataError
from olap.functions.coercion import cast_to
from olap.functions.comparison import bind_in
from olap.functions.registry import Topic
from olap.functions.resolution import call, suggestion
from olap.plan.expressions import Call, Case, Expression, Literal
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
    Type,
)

scalar = Topic("Dates and times")

STAMPS = (TIMESTAMP, TIMESTAMP_NS, TIMESTAMPTZ, TIMESTAMPTZ_NS)
MOMENTS = (DATE, *STAMPS)
TIMES = (TIME, TIME_NS, TIMETZ)
TEMPORAL = (*MOMENTS, INTERVAL, *TIMES)
_SPANS = (*MOMENTS, INTERVAL)
_CLOCKS = (*STAMPS, *TIMES)

SAMPLE = "TIMESTAMP '2024-12-30 13:45:56.789'"
MICROS_PER_DAY = 86_400_000_000


class Part(NamedTuple):
    name: str
    sources: tuple[Type, ...]  # the types that have it
    doc: str
    in_sample: float
    spellings: str = ""  # its other names as an argument
    aliases: str = ""  # its other names as a function
    type: Type = BIGINT


PARTS = (
    Part("millennium", _SPANS, "The millennium.", 3, "mil mils millennia millenniums millenium"),
    Part("century", _SPANS, "The century.", 21, "c cent centuries"),
    Part("decade", _SPANS, "The year divided by ten.", 202, "dec decs decades"),
    Part("year", _SPANS, "The year.", 2024, "y yr yrs years"),
    Part("quarter", _SPANS, "The quarter of the year, from 1.", 4, "quarters"),
    Part("month", _SPANS, "The month of the year.", 12, "mon mons months"),
    Part("day", _SPANS, "The day of the month.", 30, "d days", "dayofmonth"),
    Part("dayofweek", MOMENTS, "The day of the week, from Sunday as 0.", 1, "dow", "weekday"),
    Part("isodow", MOMENTS, "The day of the week, from Monday as 1.", 1),
    Part("dayofyear", MOMENTS, "The day of the year, from 1.", 365, "doy"),
    Part("week", MOMENTS, "The ISO week of the year.", 1, "w weeks", "weekofyear"),
    Part("isoyear", MOMENTS, "The year to which the ISO week belongs.", 2025),
    Part("yearweek", MOMENTS, "The ISO year and week, as YYYYWW.", 202501),
    Part("era", MOMENTS, "1 from the year 1 on, and 0 before it.", 1),
    Part("hour", TEMPORAL, "The hour.", 13, "h hr hrs hours"),
    Part("minute", TEMPORAL, "The minute of the hour.", 45, "m min mins minutes"),
    Part("second", TEMPORAL, "The whole seconds of the minute.", 56, "s sec secs seconds"),
    Part(
        "millisecond",
        TEMPORAL,
        "The milliseconds of the minute.",
        56_789,
        "ms msec msecs msecond mseconds milliseconds",
    ),
    Part(
        "microsecond",
        TEMPORAL,
        "The microseconds of the minute.",
        56_789_000,
        "us usec usecs usecond useconds microseconds",
    ),
    Part("epoch", TEMPORAL, "The seconds since 1970, or in a span.", 1735566356.789, type=DOUBLE),
    Part("julian", MOMENTS, "The Julian day, from midnight.", 2460675.573573947, "jd", type=DOUBLE),
    Part("timezone", _CLOCKS, "The offset from UTC, in seconds east.", 0),
    Part("timezone_hour", _CLOCKS, "The hours of the offset from UTC.", 0),
    Part("timezone_minute", _CLOCKS, "The minutes of the offset from UTC, past its hours.", 0),
)
_BY_SPELLING = {
    spelling: part
    for part in PARTS
    for spelling in (part.name, *part.spellings.split(), *part.aliases.split())
}

# One of each unit, as (months, days, microseconds).
LENGTHS = {
    "millennium": (12_000, 0, 0),
    "century": (1200, 0, 0),
    "decade": (120, 0, 0),
    "year": (12, 0, 0),
    "isoyear": (12, 0, 0),
    "quarter": (3, 0, 0),
    "month": (1, 0, 0),
    "week": (0, 7, 0),
    "day": (0, 1, 0),
    "hour": (0, 0, 3_600_000_000),
    "minute": (0, 0, 60_000_000),
    "second": (0, 0, 1_000_000),
    "millisecond": (0, 0, 1000),
    "microsecond": (0, 0, 1),
}
# The parts that go up by one with each of some unit.
_COUNTED_IN = {
    **dict.fromkeys(("dayofweek", "isodow", "dayofyear", "julian"), "day"),
    "yearweek": "week",
    "epoch": "second",
}
UNIT_PARTS = tuple(part for part in PARTS if part.name in LENGTHS or part.name in _COUNTED_IN)


def word(text: str) -> Literal:
    return Literal(text, VARCHAR)


def number(value: int) -> Literal:
    return Literal(value, BIGINT)


def part_named(text: str) -> Part:
    if text.lower() not in _BY_SPELLING:
        raise DataError(f'"{text}" is not a part of a date{suggestion(text, _BY_SPELLING)}')
    return _BY_SPELLING[text.lower()]


def unit_named(text: str) -> str:
    """A key of `LENGTHS`."""
    part = part_named(text)
    if part not in UNIT_PARTS:
        raise DataError(f'"{text}" is not a unit of time')
    return _COUNTED_IN.get(part.name, part.name)


def for_each_part(bound: Call, parts: Iterable[Part]) -> Expression:
    """A call whose first argument names a part in each row, as a CASE over the parts."""
    name, *others = bound.arguments
    lowered = call("lower", name)
    branches = []
    for part in parts:
        words = [word(text) for text, named in _BY_SPELLING.items() if named is part]
        value = call(bound.name, words[0], *others)
        branches.append((bind_in(lowered, words), cast_to(value, bound.type)))
    message = call("||", word(f"{bound.name} does not take the part "), name)
    return Case(tuple(branches), Call("error", (message,), bound.type), bound.type)
