"""ClickHouse's everyday functions of dates, each written in terms of the others.

Its DateTime is a TIMESTAMP here. A function that is given a zone takes that for an instant in the
connection's zone, and shows it in the other.
"""

import re
from collections.abc import Callable
from datetime import date, datetime, time
from functools import partial

from olap.errors import NotSupportedError, ProgrammingError
from olap.functions import surroundings
from olap.functions.coercion import cast_to, explicit_cast
from olap.functions.dates.parts import date_part
from olap.functions.dates.units import LENGTHS, MOMENTS, SAMPLE, number, scalar, word
from olap.functions.dates.zones import at_zone, in_microseconds, wall_time
from olap.functions.registry import Macro
from olap.functions.resolution import call
from olap.plan.expressions import Case, Coalesce, Expression, Literal
from olap.types import (
    BIGINT,
    DATE,
    INTEGER,
    INTERVAL,
    TIMESTAMP,
    TIMESTAMPTZ,
    VARCHAR,
    Type,
    list_of,
)

_FIRST_MONDAY = Literal(4 * 86_400 * 10**6, TIMESTAMP)
# The specifiers of MySQL, which ClickHouse follows, in terms of those of `strftime`.
_SPECIFIERS = (
    {code: f"%{code}" for code in "abdfGHIjmpSTuVwyY%"}
    | {"c": "%m", "D": "%m/%d/%y", "F": "%Y-%m-%d", "h": "%I", "i": "%M", "M": "%B", "n": "\n"}
    | {"r": "%I:%M %p", "R": "%H:%M", "s": "%S", "t": "\t", "W": "%A"}
)
# What a best effort tries once ISO 8601 has failed. The day comes before the month.
_CUSTOMARY_FORMATS = (
    *(
        f"{day}{year}{clock}"
        for year in ("%y", "%Y")
        for day in ("%d/%m/", "%d.%m.", "%d-%m-", "%d %b ", "%d %B ", "%b %d, ", "%m/%d/")
        for clock in ("", " %T", " %H:%M", " %T %z", " %T GMT", " %T UTC")
    ),
    *("%a, %d %b %Y %T %z", "%a, %d %b %Y %T GMT", "%d/%b/%Y:%T %z"),
)


def _on_the_clock(expand: Callable[..., Expression], *others: Type) -> list[Macro]:
    """The forms of a function of a wall time, without and with a zone as the last argument."""

    def plain(moment: Expression, *rest: Expression) -> Expression:
        return expand(wall_time(moment), *rest)

    def in_zone(instant: Expression, *rest: Expression) -> Expression:
        return expand(at_zone(rest[-1], instant), *rest[:-1])

    def of_day(day: Expression, *rest: Expression) -> Expression:
        return expand(day, *rest[:-1])  # a date is the same in every zone

    return [
        *(Macro((each, *others), plain) for each in MOMENTS),
        Macro((TIMESTAMPTZ, *others, VARCHAR), in_zone),
        Macro((DATE, *others, VARCHAR), of_day),
    ]


def _digits(parts: list[str], moment: Expression) -> Expression:
    """The first part, and then two digits for each of the others."""
    digits = date_part(parts[0], moment)
    for part in parts[1:]:
        digits = call("+", call("*", digits, number(100)), date_part(part, moment))
    return digits


def _first_day_of(unit: str, moment: Expression) -> Expression:
    return cast_to(call("date_trunc", word(unit), moment), DATE)


def _start_of_week(moment: Expression, mode: Expression | None = None) -> Expression:
    day = cast_to(moment, DATE)
    past = date_part("dow", day)
    if mode is not None:
        past = call(
            "%", call("-", call("+", past, number(7)), call("&", mode, number(1))), number(7)
        )
    return call("-", day, cast_to(past, INTEGER))


def _start_of_interval(moment: Expression, width: Expression) -> Expression:
    """Hours count from midnight, weeks from a Monday, months from 1900 and years from 0."""
    months, days, micros = surroundings.require_constant(width, "the interval").value or (0, 0, 0)
    origin: Expression = Literal(0, TIMESTAMP)
    if months:
        origin = call("make_date", number(1900 if months % 12 else 0), number(1), number(1))
    elif days and not days % 7:
        origin = _FIRST_MONDAY
    elif micros and not micros % LENGTHS["hour"][2]:
        origin = call("date_trunc", word("day"), moment)
    start = call("time_bucket", width, cast_to(moment, TIMESTAMP), cast_to(origin, TIMESTAMP))
    return cast_to(start, DATE) if moment.type == DATE and not micros else start


def _moved(operator: str, unit: str, moment: Expression, count: Expression) -> Expression:
    """A date that moves by whole days stays a DATE."""
    moved = call(operator, moment, call(f"to_{unit}s", count))
    return cast_to(moved, DATE) if moment.type == DATE and not LENGTHS[unit][2] else moved


def _to_seconds(moment: Expression) -> Expression:
    return call("date_trunc", word("second"), moment)


def _date_time_or_null(text: Expression) -> Expression:
    return call("toDateTime", explicit_cast(text, TIMESTAMPTZ, lenient=True))


def _date_of_number(count: Expression) -> Expression:
    """Days if they fit ClickHouse's 16 bits, and else seconds."""
    by_days = call("make_date", cast_to(count, INTEGER))
    by_seconds = cast_to(_from_unix_seconds(count), DATE)
    return Case(((call("<", count, number(2**16)), by_days),), by_seconds, DATE)


def _unix_seconds(moment: Expression) -> Expression:
    instant = cast_to(in_microseconds(moment), TIMESTAMPTZ)
    return cast_to(call("epoch", _to_seconds(instant)), BIGINT)


def _from_unix_seconds(seconds: Expression) -> Expression:
    return wall_time(call("make_timestamptz", call("*", seconds, number(10**6))))


def _translated(form: Expression) -> Literal:
    def translate(specifier: re.Match[str]) -> str:
        if specifier[1] in _SPECIFIERS:
            return _SPECIFIERS[specifier[1]]
        if specifier[1] and specifier[1] in "CegklQz":
            raise NotSupportedError(f'"{specifier[0]}" in a format is not supported')
        raise ProgrammingError(f"\"{specifier[0]}\" means nothing in the format '{text}'")

    text = surroundings.require_constant(form, "a format").value
    return Literal(text and re.sub("%(.?)", translate, text, flags=re.DOTALL), VARCHAR)


def _format(moment: Expression, form: Expression) -> Expression:
    return call("strftime", moment, _translated(form))


def _parse(function: str, text: Expression, form: Expression) -> Expression:
    """A format with no year gives one in 2000, and 12 o'clock with no half of the day is 0."""
    known = _translated(form)
    codes = set(re.findall("%(.)", known.value or ""))
    if codes and not codes & {"Y", "y", "G"}:
        text, known = call("||", word("2000|"), text), word(f"%Y|{known.value}")
    if "I" in codes and "p" not in codes:
        text, known = call("||", word("AM|"), text), word(f"%p|{known.value}")
    return _to_seconds(call(function, text, known))


def _best_effort(text: Expression) -> Expression:
    compact = [
        (r"\d{9,10}", call("to_timestamp", explicit_cast(text, BIGINT, lenient=True))),
        (r"\d{8}", call("try_strptime", text, word("%Y%m%d"))),
        (r"\d{14}", call("try_strptime", text, word("%Y%m%d%H%M%S"))),
    ]
    customary = call("try_strptime", text, Literal(_CUSTOMARY_FORMATS, list_of(VARCHAR)))
    is_iso = call("regexp_matches", text, word(r"^\s*\d{4}\D"))
    branches = [
        (is_iso, explicit_cast(text, TIMESTAMPTZ, lenient=True)),
        *((call("regexp_full_match", text, word(shape)), read) for shape, read in compact),
    ]
    typed = tuple((when, cast_to(then, TIMESTAMPTZ)) for when, then in branches)
    return _to_seconds(wall_time(Case(typed, customary, TIMESTAMPTZ)))


def _best_effort_or_error(text: Expression) -> Expression:
    problem = call("error", call("||", word("there is no date and time in the text "), text))
    return Coalesce((_best_effort(text), cast_to(problem, TIMESTAMP)), TIMESTAMP)


for name, parts, in_sample in [
    ("toYear", "year", 2024),
    ("toQuarter", "quarter", 4),
    ("toMonth", "month", 12),
    ("toDayOfMonth", "day", 30),
    ("toDayOfYear", "dayofyear", 365),
    ("toDayOfWeek", "isodow", 1),
    ("toISOYear", "isoyear", 2025),
    ("toISOWeek", "week", 1),
    ("toHour", "hour", 13),
    ("toMinute", "minute", 45),
    ("toSecond", "second", 56),
    ("toYYYYMM", "year month", 202412),
    ("toYYYYMMDD", "year month day", 20241230),
    ("toYYYYMMDDhhmmss", "year month day hour minute second", 20241230134556),
]:
    scalar(
        name,
        overloads=_on_the_clock(partial(_digits, parts.split())),
        doc=f"The {', '.join(f'`{part}`' for part in parts.split())} as one number.",
        examples={f"{name}({SAMPLE})": in_sample},
    )
for name, unit, first_day in [
    ("toStartOfYear", "year", date(2024, 1, 1)),
    ("toStartOfISOYear", "isoyear", date(2024, 12, 30)),
    ("toStartOfQuarter", "quarter", date(2024, 10, 1)),
    ("toStartOfMonth", "month", date(2024, 12, 1)),
    ("toMonday", "week", date(2024, 12, 30)),
]:
    scalar(
        name,
        overloads=_on_the_clock(partial(_first_day_of, unit)),
        doc=f"The DATE on which the {unit} begins.",
        examples={f"{name}({SAMPLE})": first_day},
    )
for name, unit, clock in [
    ("toStartOfDay", "day", time(0, 0)),
    ("toStartOfHour", "hour", time(13, 0)),
    ("toStartOfMinute", "minute", time(13, 45)),
    ("toStartOfSecond", "second", time(13, 45, 56)),
]:
    scalar(
        name,
        overloads=[Macro((each,), partial(call, "date_trunc", word(unit))) for each in MOMENTS],
        doc=f"The start of the {unit}.",
        examples={f"{name}({SAMPLE})": datetime.combine(date(2024, 12, 30), clock)},
    )
for spelled, minutes in [("Five", 5), ("Ten", 10), ("Fifteen", 15)]:
    width = Literal((0, 0, minutes * LENGTHS["minute"][2]), INTERVAL)
    scalar(
        f"toStartOf{spelled}Minutes",
        overloads=[
            Macro((each,), partial(call, "time_bucket", width)) for each in (TIMESTAMP, TIMESTAMPTZ)
        ],
        doc=f"The timestamp rounded down to {minutes} minutes.",
        examples={
            f"toStartOf{spelled}Minutes({SAMPLE})": datetime(2024, 12, 30, 13, 45 - 45 % minutes)
        },
    )
scalar(
    "toStartOfWeek",
    overloads=[*_on_the_clock(_start_of_week), *_on_the_clock(_start_of_week, BIGINT)],
    doc="The DATE of the Sunday on which the week begins, or with an odd mode of the Monday.",
    examples={f"toStartOfWeek({SAMPLE})": date(2024, 12, 29)},
)
scalar(
    "toStartOfInterval",
    overloads=[
        Macro((each, INTERVAL), lambda moment, width: _start_of_interval(wall_time(moment), width))
        for each in MOMENTS
    ],
    doc="The wall time rounded down to a multiple of the interval.",
    examples={f"toStartOfInterval({SAMPLE}, INTERVAL 20 MINUTE)": datetime(2024, 12, 30, 13, 40)},
)
scalar(
    "toLastDayOfMonth",
    overloads=_on_the_clock(partial(call, "last_day")),
    doc="The same as `last_day`.",
    examples={f"toLastDayOfMonth({SAMPLE})": date(2024, 12, 31)},
)
for unit in ("year", "quarter", "month", "week", "day", "hour", "minute", "second"):
    for verb, operator in [("add", "+"), ("subtract", "-")]:
        name = f"{verb}{unit.title()}s"
        scalar(
            name,
            overloads=[Macro((each, BIGINT), partial(_moved, operator, unit)) for each in MOMENTS],
            doc=f"The moment {operator} so many {unit}s.",
            examples={f"{name}({SAMPLE}, 2) = {SAMPLE} {operator} INTERVAL 2 {unit.upper()}": True},
        )
    scalar(
        f"toInterval{unit.title()}",
        overloads=[Macro((BIGINT,), partial(call, f"to_{unit}s"))],
        doc=f"The same as `to_{unit}s`.",
        examples={f"toInterval{unit.title()}(2) = INTERVAL 2 {unit.upper()}": True},
    )
scalar(
    "toDate",
    aliases=["toDate32"],
    overloads=[
        *_on_the_clock(lambda moment: cast_to(moment, DATE)),
        Macro((VARCHAR,), lambda text: cast_to(text, DATE)),
        Macro((BIGINT,), _date_of_number),
    ],
    doc="The value as a DATE.",
    examples={f"toDate({SAMPLE})": date(2024, 12, 30), "toDate('2024-02-29')": date(2024, 2, 29)},
)
scalar(
    "toDateOrNull",
    aliases=["toDate32OrNull"],
    overloads=[Macro((VARCHAR,), lambda text: explicit_cast(text, DATE, lenient=True))],
    doc="The DATE in a text, or NULL if there is none.",
    examples={"toDateOrNull('soon')": None},
)
scalar(
    "toDateTime",
    overloads=[
        *(Macro((each,), lambda moment: _to_seconds(wall_time(moment))) for each in MOMENTS),
        Macro((VARCHAR,), lambda text: call("toDateTime", cast_to(text, TIMESTAMPTZ))),
        Macro((BIGINT,), _from_unix_seconds),
    ],
    doc="The value as a TIMESTAMP of whole seconds. A number counts them from 1970.",
    examples={f"toDateTime({SAMPLE})": datetime(2024, 12, 30, 13, 45, 56)},
)
scalar(
    "toDateTimeOrNull",
    overloads=[Macro((VARCHAR,), _date_time_or_null)],
    doc="The TIMESTAMP of whole seconds in a text, or NULL if there is none.",
    examples={"toDateTimeOrNull('soon')": None},
)
scalar(
    "toUnixTimestamp",
    overloads=[Macro((each,), _unix_seconds) for each in (*MOMENTS, VARCHAR)],
    doc="The whole seconds since 1970.",
    examples={f"toUnixTimestamp({SAMPLE})": 1_735_566_356},
)
scalar(
    "fromUnixTimestamp",
    aliases=["from_unixtime"],
    overloads=[Macro((BIGINT,), _from_unix_seconds)],
    doc="The wall time so many seconds after 1970 began.",
    examples={"fromUnixTimestamp(86400)": datetime(1970, 1, 2)},
)
scalar(
    "makeDate",
    aliases=["makeDate32"],
    overloads=[Macro((BIGINT,) * 3, partial(call, "make_date"))],
    doc="The same as `make_date`.",
    examples={"makeDate(2024, 2, 29)": date(2024, 2, 29)},
)
scalar(
    "makeDateTime",
    overloads=[Macro((BIGINT,) * 6, partial(call, "make_timestamp"))],
    doc="The same as `make_timestamp`.",
    examples={"makeDateTime(2024, 2, 29, 13, 45, 1)": datetime(2024, 2, 29, 13, 45, 1)},
)
scalar(
    "yesterday",
    overloads=[Macro((), lambda: call("-", call("today"), Literal(1, INTEGER)))],
    doc="The day before `today()`.",
    examples={"today() - yesterday()": 1},
)
scalar(
    "age",
    overloads=[
        Macro((VARCHAR, each, each), partial(call, "date_sub")) for each in (TIMESTAMP, TIMESTAMPTZ)
    ],
    doc="With a unit first, the same as `date_sub`.",
    examples={"age('month', DATE '2024-01-31', DATE '2024-02-01')": 0},
)
scalar(
    "formatDateTime",
    overloads=_on_the_clock(_format, VARCHAR),
    doc="The moment as text, in a format of MySQL's, where `%i` is the minute and `%M` the month.",
    examples={f"formatDateTime({SAMPLE}, '%F %H:%i')": "2024-12-30 13:45"},
)
scalar(
    "parseDateTime",
    overloads=[Macro((VARCHAR, VARCHAR), partial(_parse, "strptime"))],
    doc="The TIMESTAMP in a text, by a format as `formatDateTime` takes it.",
    examples={"parseDateTime('02/01/2024', '%d/%m/%Y')": datetime(2024, 1, 2)},
)
scalar(
    "parseDateTimeOrNull",
    overloads=[Macro((VARCHAR, VARCHAR), partial(_parse, "try_strptime"))],
    doc="The same, but NULL for a text that does not fit.",
    examples={"parseDateTimeOrNull('soon', '%F')": None},
)
scalar(
    "parseDateTimeBestEffort",
    overloads=[Macro((VARCHAR,), _best_effort_or_error)],
    doc="The wall time in a text: ISO 8601, digits, Unix seconds, or the day first as in mail.",
    examples={
        "parseDateTimeBestEffort('2 Jan 2024 03:04:05 +0200')": datetime(2024, 1, 2, 1, 4, 5)
    },
)
scalar(
    "parseDateTimeBestEffortOrNull",
    overloads=[Macro((VARCHAR,), _best_effort)],
    doc="The same, but NULL for a text in which none is found.",
    examples={"parseDateTimeBestEffortOrNull('never')": None},
)
