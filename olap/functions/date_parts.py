"""Take dates, times and intervals apart, round them down, and make them from numbers.

The session's time zone is UTC, so a TIMESTAMPTZ is computed as a TIMESTAMP.
"""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial
from typing import NamedTuple

from olap._kernels.functions import calendar_parts as kernels
from olap.errors import DataError, NotSupportedError, ProgrammingError
from olap.functions.coercion import cast_to
from olap.functions.comparison import bind_in
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import Macro, Nulls, Overload, Signature, Topic
from olap.functions.resolution import call, suggestion
from olap.functions.values import constant, failure
from olap.plan.expressions import Call, Case, Cast, Expression, Literal
from olap.types import (
    BIGINT,
    DATE,
    DOUBLE,
    INTERVAL,
    TIME,
    TIMESTAMP,
    TIMESTAMP_NS,
    TIMESTAMPTZ,
    VARCHAR,
    Type,
)

scalar = Topic("Dates and times")

_MOMENTS = (DATE, TIMESTAMP, TIMESTAMP_NS, TIMESTAMPTZ)
_SPANS = (*_MOMENTS, INTERVAL)
_ALL = (*_SPANS, TIME)
_SAMPLE = "TIMESTAMP '2024-12-30 13:45:56.789'"


class Part(NamedTuple):
    name: str
    sources: tuple[Type, ...]  # the types that have it
    doc: str
    in_sample: float
    spellings: str = ""  # its other names as an argument
    aliases: str = ""  # its other names as a function
    type: Type = BIGINT


_PARTS = (
    Part("millennium", _SPANS, "The millennium.", 3, "mil mils millennia millenniums millenium"),
    Part("century", _SPANS, "The century.", 21, "c cent centuries"),
    Part("decade", _SPANS, "The year divided by ten.", 202, "dec decs decades"),
    Part("year", _SPANS, "The year, where 0 is 1 BC.", 2024, "y yr yrs years"),
    Part("quarter", _SPANS, "The quarter of the year, from 1.", 4, "quarters"),
    Part("month", _SPANS, "The month of the year.", 12, "mon mons months"),
    Part("day", _SPANS, "The day of the month.", 30, "d days", "dayofmonth"),
    Part("dayofweek", _MOMENTS, "The day of the week, from Sunday as 0.", 1, "dow", "weekday"),
    Part("isodow", _MOMENTS, "The day of the week, from Monday as 1.", 1),
    Part("dayofyear", _MOMENTS, "The day of the year, from 1.", 365, "doy"),
    Part("week", _MOMENTS, "The ISO week of the year.", 1, "w weeks", "weekofyear"),
    Part("isoyear", _MOMENTS, "The year to which the ISO week belongs.", 2025),
    Part("yearweek", _MOMENTS, "The ISO year and week, as YYYYWW.", 202501),
    Part("era", _MOMENTS, "1 from the year 1 on, and 0 before it.", 1),
    Part("hour", _ALL, "The hour.", 13, "h hr hrs hours"),
    Part("minute", _ALL, "The minute of the hour.", 45, "m min mins minutes"),
    Part("second", _ALL, "The whole seconds of the minute.", 56, "s sec secs seconds"),
    Part(
        "millisecond",
        _ALL,
        "The milliseconds of the minute.",
        56_789,
        "ms msec msecs msecond mseconds milliseconds",
    ),
    Part(
        "microsecond",
        _ALL,
        "The microseconds of the minute.",
        56_789_000,
        "us usec usecs usecond useconds microseconds",
    ),
    Part("epoch", _ALL, "The seconds since 1970, or in a span.", 1735566356.789, type=DOUBLE),
)
_BY_SPELLING = {
    spelling: part
    for part in _PARTS
    for spelling in (part.name, *part.spellings.split(), *part.aliases.split())
}


def _part_named(word: str) -> Part:
    if word.lower() in ("julian", "jd", "timezone", "timezone_hour", "timezone_minute"):
        raise NotSupportedError(f'the date part "{word}" is not supported')
    if word.lower() not in _BY_SPELLING:
        raise DataError(f'"{word}" is not a part of a date{suggestion(word, _BY_SPELLING)}')
    return _BY_SPELLING[word.lower()]


def _extracted(word: Expression, source: Expression) -> Signature:
    """A part that is known only at run time is a DOUBLE, since it may be the epoch."""
    in_microseconds = [VARCHAR, TIMESTAMP if source.type == TIMESTAMP_NS else source.type]
    if constant(word) is None:
        return Signature(in_microseconds, DOUBLE)
    part = _part_named(constant(word))
    if source.type not in part.sources:
        raise ProgrammingError(f"a value of type {source.type} has no {part.name}")
    is_on_clock = TIME in part.sources and part.name != "epoch"
    return Signature([VARCHAR, source.type] if is_on_clock else in_microseconds, part.type)


def _extract(bound: Call) -> Implementation:
    word, source = bound.arguments
    if constant(word) is None:
        return _for_each_part(bound, [part for part in _PARTS if source.type in part.sources])
    part = _part_named(constant(word))
    if _extracted(word, source).result != bound.type:  # the part became known by folding
        return Cast(call(bound.name, word, source), bound.type)
    if part.name == "epoch":
        if source.type == INTERVAL:
            return Native(kernels.seconds_of_interval, (source,))
        ticks = cast_to(source, TIMESTAMP) if source.type == DATE else source
        return Native(kernels.seconds_of_ticks, (ticks,), makes_nulls=True)
    if source.type == INTERVAL:
        kernel = kernels.part_of_interval
    elif TIME not in part.sources:
        kernel, source = kernels.part_of_date, cast_to(source, DATE)
    elif source.type == DATE:
        kernel = kernels.part_of_date
    elif source.type == TIMESTAMP_NS:
        kernel = kernels.part_of_nanoseconds
    else:
        kernel = kernels.part_of_time if source.type == TIME else kernels.part_of_timestamp
    return Native(kernel, (source,), kernels.part_code(part.name), makes_nulls=True)


def _for_each_part(bound: Call, parts: list[Part]) -> Expression:
    """A call whose first argument names a part in each row, as a CASE over the parts."""
    word, *others = bound.arguments
    lowered = call("lower", word)
    branches = []
    for part in parts:
        words = [Literal(text, VARCHAR) for text, named in _BY_SPELLING.items() if named is part]
        value = call(bound.name, words[0], *others)
        branches.append((bind_in(lowered, words), cast_to(value, bound.type)))
    message = call("||", Literal(f"{bound.name} does not take the part ", VARCHAR), word)
    return Case(tuple(branches), Call("error", (message,), bound.type), bound.type)


def _truncate(bound: Call) -> Implementation:
    word, source = bound.arguments
    if constant(word) is None:
        return _for_each_part(bound, [part for part in _PARTS if part.name != "era"])
    part = _part_named(constant(word))
    if part.name == "era":
        raise DataError("a date cannot be truncated to its era")
    code = kernels.part_code(part.name)
    if source.type == INTERVAL:
        return Native(kernels.truncate_interval, (source,), code)
    error = failure(f"the {part.name} of {{}} begins before the earliest TIMESTAMP", [source])
    return Native(kernels.truncate_timestamp, (source,), code, error)


def _part_function(part: Part) -> Callable[[Expression], Expression]:
    return partial(call, "date_part", Literal(part.name, VARCHAR))


def _multiples_of(unit: tuple[int, int, int]) -> Callable[[Expression], Expression]:
    return partial(call, "*", Literal(unit, INTERVAL))


def _year_and_month(moment: Expression) -> Expression:
    return _append_digits(call("year", moment), call("month", moment))


def _year_month_and_day(moment: Expression) -> Expression:
    return _append_digits(_year_and_month(moment), call("day", moment))


def _append_digits(number: Expression, last_two: Expression) -> Expression:
    return call("+", call("*", number, Literal(100, BIGINT)), last_two)


def _first_day_of(unit: str, moment: Expression) -> Expression:
    return cast_to(call("date_trunc", Literal(unit, VARCHAR), moment), DATE)


scalar(
    "date_part",
    aliases=["datepart"],
    overloads=[Overload((VARCHAR, each), _extracted, _extract) for each in _ALL],
    nulls=Nulls.ADDED,
    doc="The named part, as `EXTRACT(part FROM value)` gives it. An infinite date has no parts.",
    examples={"date_part('month', DATE '2024-02-29')": 2, "EXTRACT(hour FROM TIME '13:45')": 13},
)
scalar(
    "date_trunc",
    aliases=["datetrunc"],
    overloads=[
        Overload((VARCHAR, each), each, _truncate) for each in (TIMESTAMP, TIMESTAMPTZ, INTERVAL)
    ],
    doc="The start of the year, month, week or other part in which the value lies.",
    examples={"date_trunc('week', DATE '2024-02-29')": datetime(2024, 2, 26)},
)
scalar(
    "make_date",
    overloads=[
        Overload(
            (BIGINT, BIGINT, BIGINT),
            DATE,
            lambda bound: Native(
                kernels.make_date,
                bound.arguments,
                failure=failure("there is no date {}-{}-{}", bound.arguments),
            ),
        )
    ],
    doc="The date with this year, month and day.",
    examples={"make_date(2024, 2, 29)": date(2024, 2, 29)},
)
scalar(
    "toYYYYMM",
    overloads=[Macro((each,), _year_and_month) for each in _MOMENTS],
    doc="The year and the month as one number, a common key for `PARTITION BY`.",
    examples={f"toYYYYMM({_SAMPLE})": 202412},
)
scalar(
    "toYYYYMMDD",
    overloads=[Macro((each,), _year_month_and_day) for each in _MOMENTS],
    doc="The year, the month and the day as one number.",
    examples={f"toYYYYMMDD({_SAMPLE})": 20241230},
)
scalar(
    "toDate",
    overloads=[Macro((each,), lambda value: cast_to(value, DATE)) for each in (*_MOMENTS, VARCHAR)],
    doc="The value as a DATE.",
    examples={f"toDate({_SAMPLE})": date(2024, 12, 30), "toDate('2024-02-29')": date(2024, 2, 29)},
)

for name, unit, start in [
    ("toStartOfYear", "year", date(2024, 1, 1)),
    ("toStartOfQuarter", "quarter", date(2024, 10, 1)),
    ("toStartOfMonth", "month", date(2024, 12, 1)),
    ("toMonday", "week", date(2024, 12, 30)),
]:
    scalar(
        name,
        overloads=[Macro((each,), partial(_first_day_of, unit)) for each in _MOMENTS],
        doc=f"The DATE on which the {unit} begins.",
        examples={f"{name}({_SAMPLE})": start},
    )

for part in _PARTS:
    scalar(
        part.name,
        aliases=part.aliases.split(),
        overloads=[Macro((each,), _part_function(part)) for each in part.sources],
        doc=part.doc,
        examples={f"{part.name}({_SAMPLE})": part.in_sample},
    )

for plural, (months, days, micros) in {
    "millennia": (12_000, 0, 0),
    "centuries": (1200, 0, 0),
    "decades": (120, 0, 0),
    "years": (12, 0, 0),
    "quarters": (3, 0, 0),
    "months": (1, 0, 0),
    "weeks": (0, 7, 0),
    "days": (0, 1, 0),
    "hours": (0, 0, 3_600_000_000),
    "minutes": (0, 0, 60_000_000),
    "seconds": (0, 0, 1_000_000),
    "milliseconds": (0, 0, 1000),
    "microseconds": (0, 0, 1),
}.items():
    counts = (BIGINT, DOUBLE) if plural in ("seconds", "milliseconds") else (BIGINT,)
    scalar(
        f"to_{plural}",
        overloads=[Macro((each,), _multiples_of((months, days, micros))) for each in counts],
        doc=f"An interval of so many {plural}.",
        examples={f"to_{plural}(2)": 2 * timedelta(days=30 * months + days, microseconds=micros)},
    )
