"""ClickHouse's formats of dates, and its guesses at a date in any text."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

from olap import types
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions import surroundings
from olap.functions.clickhouse.casting import converted_by_value
from olap.functions.clickhouse.conversions import date_time64, usual_timestamp
from olap.functions.clickhouse.moments import (
    Moment,
    on_the_clock,
    read_moment_or_null,
    scalar,
)
from olap.functions.clickhouse.representations import nullable_as
from olap.functions.coercion import cast_to
from olap.functions.dates.parts import date_part
from olap.functions.dates.units import SAMPLE, number, word
from olap.functions.registry import Macro, Parameter
from olap.functions.resolution import call
from olap.functions.values import zero_of
from olap.plan.expressions import Case, Coalesce, Expression, Literal
from olap.types import BIGINT, TIMESTAMP, TIMESTAMPTZ, VARCHAR, Type, list_of

# The specifiers of MySQL, which ClickHouse follows, in terms of those of `strftime`.
_SPECIFIERS = (
    {code: f"%{code}" for code in "abdfGHIjmpSTuVwyY%"}
    | {"c": "%m", "D": "%m/%d/%y", "F": "%Y-%m-%d", "h": "%I", "i": "%M", "M": "%B", "n": "\n"}
    | {"k": "%H", "l": "%I"}
    | {"r": "%I:%M %p", "R": "%H:%M", "s": "%S", "t": "\t", "W": "%A"}
)
_JODA_SPECIFIERS = {
    **dict.fromkeys(["yyyy", "YYYY", "y", "Y"], "%Y"),
    **dict.fromkeys(["yy", "YY"], "%y"),
    **dict.fromkeys(["E", "EE", "EEE"], "%a"),
    "M": "%-m",
    "MM": "%m",
    "MMM": "%b",
    "MMMM": "%B",
    "d": "%-d",
    "dd": "%d",
    "EEEE": "%A",
    "H": "%-H",
    "HH": "%H",
    "h": "%-I",
    "hh": "%I",
    "m": "%-M",
    "mm": "%M",
    "a": "%p",
    "s": "%-S",
    "ss": "%S",
    "SSS": "%g",
    "SSSSSS": "%f",
    "D": "%-j",
    "DDD": "%j",
    "e": "%u",
}
_WITH_NAMED_MONTHS = ("%d %b ", "%d %B ", "%b %d, ", "%B %d, ", "%b %d ", "%B %d ", "%d-%b-")
_DAY_FIRST = ("%d/%m/", "%d.%m.", "%d-%m-")
_MONTH_FIRST = ("%m/%d/", "%m.%d.", "%m-%d-")
_CLOCKS = ("", " %T", " %H:%M", " %T %z", " %T GMT", " %T UTC", " %I:%M %p", " %I:%M:%S %p")
_WHOLE_FORMATS = (
    *("%a, %d %b %Y %T %z", "%a, %d %b %Y %T GMT", "%d/%b/%Y:%T %z", "%a %b %d %T %Y"),
    *("%Y-%m", "%Y%m", "%Y", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p"),
)

_OTHER_NAMES = {
    "parseDateTimeOrNull": ["str_to_date"],
    **{
        f"parseDateTimeBestEffort{e}": [f"parseDateTime32BestEffort{e}"]
        for e in ("", "OrNull", "OrZero")
    },
}

_Read = Callable[..., Expression]


def _two_digits(value: Expression) -> Expression:
    return call("lpad", cast_to(value, VARCHAR), Literal(2, types.INTEGER), word("0"))


def _offset(moment: Moment) -> Expression:
    seconds = call("timeZoneOffset", moment.value, *([moment.zone] if moment.zone else []))
    minutes = call("//", call("abs", seconds), number(60))
    digits = call("+", minutes, call("*", call("//", minutes, number(60)), number(40)))
    sign = call("if", call("<", seconds, number(0)), word("-"), word("+"))
    return call("||", sign, call("printf", word("%04d"), digits))


def _iso_year(moment: Moment) -> Expression:
    return _two_digits(call("%", date_part("isoyear", moment.wall()), number(100)))


def _century(moment: Moment) -> Expression:
    return _two_digits(call("//", date_part("year", moment.wall()), number(100)))


# Those that `strftime` does not have.
_COMPUTED: dict[str, Callable[[Moment], Expression]] = {
    "%C": _century,
    "%e": lambda moment: cast_to(date_part("day", moment.wall()), VARCHAR),
    "%g": _iso_year,
    "%Q": lambda moment: cast_to(date_part("quarter", moment.wall()), VARCHAR),
    "%z": _offset,
}


def _format_text(form: Expression) -> str:
    return str(surroundings.require_constant(form, "a format").value or "")


def _from_mysql(form: str) -> str:
    def translate(specifier: re.Match[str]) -> str:
        if specifier[1] in _SPECIFIERS:
            return _SPECIFIERS[specifier[1]]
        if specifier[0] in _COMPUTED:
            raise NotSupportedError(f'reading "{specifier[0]}" is not supported')
        raise ProgrammingError(f"\"{specifier[0]}\" means nothing in the format '{form}'")

    return re.sub("%(.?)", translate, form, flags=re.DOTALL)


def _from_joda(form: str) -> str:
    def translate(field: re.Match[str]) -> str:
        if not field[2]:
            return (field[1] or "'").replace("%", "%%") if field[0] != "%" else "%%"
        if field[0] not in _JODA_SPECIFIERS:
            raise NotSupportedError(f'"{field[0]}" in a format is not supported')
        return _JODA_SPECIFIERS[field[0]]

    return re.sub(r"'([^']*)'|([A-Za-z])\2*|%", translate, form)


def _write(moment: Moment, form: str) -> Expression:
    return call("strftime", moment.wall(), word(form)) if form else word("")


def _format(moment: Moment, form: Expression) -> Expression:
    pieces, plain = [], ""
    for piece in re.findall("%.?|[^%]+", _format_text(form), re.DOTALL):
        if piece in _COMPUTED:
            pieces += [_write(moment, _from_mysql(plain)), _COMPUTED[piece](moment)]
        plain = "" if piece in _COMPUTED else plain + piece
    text = _write(moment, _from_mysql(plain))
    for before in reversed(pieces):
        text = call("||", before, text)
    return text


def _format_as_joda(moment: Moment, form: Expression) -> Expression:
    return _write(moment, _from_joda(_format_text(form)))


def _from_unix_time(
    write: Callable[..., Expression], count: Expression, *rest: Expression
) -> Expression:
    value = call("toDateTime", count)
    return write(Moment.of(value, *rest[1:]), rest[0]) if rest else value


def _placed(read: Expression, target: Type) -> Expression:
    """What `strptime` gave, which is an instant only if the format has an offset."""
    if read.type == TIMESTAMP and target.zone:
        read = Moment(read, word(target.zone)).at(read, 6)
    return converted_by_value(read, target)


def _by_format(
    translate: Callable[[str], str], text: Expression, target: Type, form: Expression
) -> Expression:
    """A format with no year gives one in 1970, and 12 o'clock with no half of the day is 0."""
    known = translate(_format_text(form))
    codes = set(re.findall("%-?(.)", known))
    if not codes & {"Y", "y", "G"}:
        text, known = call("||", word("1970|"), text), f"%Y|{known}"
    if "I" in codes and "p" not in codes:
        text, known = call("||", word("AM|"), text), f"%p|{known}"
    return _placed(call("try_strptime", text, word(known)), target)


def _from_mysql_for_reading(form: str) -> str:
    return "%z".join(_from_mysql(each.replace("%e", "%d")) for each in form.split("%z"))


def _by_best_effort(days: tuple[str, ...], text: Expression, target: Type) -> Expression:
    forms = [f"{day}{year}{clock}" for year in ("%y", "%Y") for day in days for clock in _CLOCKS]
    forms += _WHOLE_FORMATS
    attempts = [read_moment_or_null(text, target)]
    for is_instant in (False, True):
        chosen = [each for each in forms if each.endswith(("%z", "GMT", "UTC")) == is_instant]
        read = call("try_strptime", call("trim", text), Literal(tuple(chosen), list_of(VARCHAR)))
        attempts.append(_placed(cast_to(read, TIMESTAMPTZ) if is_instant else read, target))
    return Coalesce(tuple(attempts), target)


def _declare_reading(
    name: str, read: _Read, forms: Sequence[tuple[Parameter, ...]], doc: str, written: str
) -> None:
    """`read` takes the text, the type and the format if there is one, and may give NULL."""

    def or_null(text: Expression, *rest: Expression) -> Expression:
        count = len(forms[0])
        details = rest[count:] if "64" in name else (number(0), *rest[count:])
        return usual_timestamp(read(text, date_time64(*details), *rest[:count]))

    def or_else(fallback: _Read, text: Expression, *rest: Expression) -> Expression:
        attempt = or_null(text, *rest)
        type_ = attempt.type
        either = Coalesce((attempt, cast_to(fallback(text, type_), type_)), type_)
        known = Case(((call("is_null", text), Literal(None, type_)),), either, type_)
        return nullable_as(known, text)

    def refuse(text: Expression, _: Type) -> Expression:
        return call("error", call("||", word(f"{name} finds no date and time in "), text))

    for suffix, expand, ending in [
        ("", partial(or_else, refuse), doc),
        ("OrNull", partial(or_null), "The same, but NULL for a text that does not fit."),
        ("OrZero", partial(or_else, lambda _, type_: zero_of(type_)), "The same, but 1970 then."),
    ]:
        scalar(
            name + suffix,
            aliases=_OTHER_NAMES.get(name + suffix, ()),
            overloads=[Macro((VARCHAR, *each), expand) for each in forms],
            doc=ending,
            examples={f"{name}{suffix}({written})": datetime(2024, 1, 2)},
        )


for ending, write, translate, syntax, form in [
    ("", _format, _from_mysql_for_reading, "MySQL's, where `%i` is the minute", "%d/%m/%Y"),
    ("InJodaSyntax", _format_as_joda, _from_joda, "Joda's", "dd/MM/yyyy"),
]:
    scalar(
        f"formatDateTime{ending}",
        aliases=[] if ending else ["date_format"],
        overloads=on_the_clock(write, VARCHAR),
        doc=f"The moment as text, in a format of {syntax}.",
        examples={f"formatDateTime{ending}({SAMPLE}, '{form}')": "30/12/2024"},
    )
    scalar(
        f"fromUnixTimestamp{ending}",
        aliases=[] if ending else ["from_unixtime"],
        overloads=[
            Macro((BIGINT, *[VARCHAR] * count), partial(_from_unix_time, write))
            for count in range(3)
        ],
        doc="The timestamp so many seconds after 1970 began, or with a format its text.",
        examples={f"fromUnixTimestamp{ending}(86400, '{form}')": "02/01/1970"},
    )
    _declare_reading(
        f"parseDateTime{ending}",
        partial(_by_format, translate),
        [(VARCHAR,), (VARCHAR, VARCHAR)],
        f"The timestamp in a text, by a format of {syntax}.",
        f"'02/01/2024', '{form}'",
    )
for ending, days, first, sample in [
    ("", (*_DAY_FIRST, *_WITH_NAMED_MONTHS, *_MONTH_FIRST), "day", "'02/01/2024'"),
    ("US", (*_MONTH_FIRST, *_WITH_NAMED_MONTHS, *_DAY_FIRST), "month", "'01/02/2024'"),
]:
    for size, details in [("", [(), (VARCHAR,)]), ("64", [(), (BIGINT,), (BIGINT, VARCHAR)])]:
        _declare_reading(
            f"parseDateTime{size}BestEffort{ending}",
            partial(_by_best_effort, days),
            details,
            f"The timestamp in a text: ISO 8601, a Unix time, or with the {first} first.",
            sample,
        )
