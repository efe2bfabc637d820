"""Write and read timestamps by a format, such as `%Y-%m-%d`."""

import re
from datetime import datetime
from functools import partial

from olap._kernels.functions import format_parsing, temporal_formatting
from olap.errors import DataError, Error, ProgrammingError
from olap.functions import surroundings
from olap.functions.arithmetic import overflow
from olap.functions.dates.units import MOMENTS, SAMPLE, scalar, word
from olap.functions.dates.zones import WALL_TYPES, in_connection_zone
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import Macro, Nulls, Overload, Signature
from olap.functions.resolution import call
from olap.functions.time_zones import connection_zone, text_parameter
from olap.functions.values import TICKS_PER_SECOND, constant, int64s, show
from olap.plan.expressions import Call, Expression, Literal
from olap.types import (
    TIMESTAMP,
    TIMESTAMP_NS,
    TIMESTAMPTZ,
    TIMESTAMPTZ_NS,
    VARCHAR,
    Type,
    list_of,
)

_FORMATS = list_of(VARCHAR)
_SPECIFIER = re.compile(r"%(-?.?)", re.DOTALL)
_KNOWN = frozenset([*"aAbBdfgGHIjmMnpSuUVwWyYzZ%", *(f"-{code}" for code in "dHIjmMSy")])
_SHORTHANDS = {
    "c": "%Y-%m-%d %H:%M:%S",
    "x": "%Y-%m-%d",
    "X": "%H:%M:%S",
    "T": "%H:%M:%S",
    "h": "%b",
}


def _checked(form: str) -> str:
    """The format with only those specifiers that the kernels know."""

    def expand(specifier: re.Match[str]) -> str:
        if specifier[1] not in _KNOWN and specifier[1] not in _SHORTHANDS:
            raise ProgrammingError(f"\"{specifier[0]}\" means nothing in the format '{form}'")
        return _SHORTHANDS.get(specifier[1], specifier[0])

    if not form:
        raise ProgrammingError("a format cannot be empty")
    return _SPECIFIER.sub(expand, form)


def _constant_format(form: Expression) -> Literal:
    return surroundings.require_constant(form, "a format")


def _literal(form: Expression) -> Literal:
    if not isinstance(form, Literal):
        raise ProgrammingError("a format must be a constant")
    return form


def _written(form: Expression, *others: Expression) -> Signature:
    if (text := _literal(form).value) is not None:
        _checked(text)
    return Signature([each.type for each in (form, *others)], VARCHAR)


def _write(bound: Call) -> Implementation:
    form, moment, *zone = bound.arguments
    ticks = int64s(TICKS_PER_SECOND.get(moment.type.kind, 0))
    return Native(
        temporal_formatting.by_format,
        (moment, *zone),
        ticks + text_parameter(_checked(constant(form))),
        overflow(bound) if zone else None,
        costly=True,
    )


def _bind_writing(moment: Expression, form: Expression, *zone: Expression) -> Expression:
    return call("strftime", _constant_format(form), moment, *zone)


def _formats_in(forms: Literal) -> list[str]:
    listed = [_checked(form) for form in forms.value or () if form is not None]
    if forms.value is not None and not listed:
        raise ProgrammingError("the list of formats has no format in it")
    return listed


def _type_read(forms: Literal) -> Type:
    codes = {code for form in _formats_in(forms) for code in _SPECIFIER.findall(form)}
    if codes & {"z", "Z"}:
        return TIMESTAMPTZ_NS if "n" in codes else TIMESTAMPTZ
    return TIMESTAMP_NS if "n" in codes else TIMESTAMP


def _read_signature(_text: Expression, forms: Expression, _zone: Expression) -> Signature:
    return Signature([VARCHAR, _FORMATS, VARCHAR], _type_read(_literal(forms)))


def _read(bound: Call) -> Implementation:
    text, forms, zone = bound.arguments
    listed = _formats_in(_literal(forms))

    def error(value: str, _zone: str) -> Error:
        wanted = " or ".join(show(form, VARCHAR) for form in listed)
        return DataError(
            f"{show(value, VARCHAR)} is not a timestamp in the format {wanted}. "
            "try_strptime gives NULL for such values"
        )

    lenient = bound.name == "try_strptime"
    header = int64s(TICKS_PER_SECOND[bound.type.kind], len(listed))
    return Native(
        format_parsing.by_formats,
        (text, zone if bound.type in WALL_TYPES else word("UTC")),
        header + b"".join(map(text_parameter, listed)),
        error,
        lenient=lenient,
        makes_nulls=lenient,
        costly=True,
    )


def _bind_reading(name: str, text: Expression, forms: Expression) -> Expression:
    known = _constant_format(forms)
    if known.type == VARCHAR:
        known = Literal(None if known.value is None else (known.value,), _FORMATS)
    return call(name, text, known, connection_zone())


def _reading(name: str) -> list[Overload | Macro]:
    return [
        *(Macro((VARCHAR, each), partial(_bind_reading, name)) for each in (VARCHAR, _FORMATS)),
        Overload((VARCHAR, _FORMATS, VARCHAR), _read_signature, _read),
    ]


scalar(
    "strftime",
    overloads=[
        *(Macro((each, VARCHAR), _bind_writing) for each in MOMENTS),
        *(Macro((each, VARCHAR, VARCHAR), _bind_writing) for each in WALL_TYPES),
        *(Overload((VARCHAR, t), _written, _write) for t in MOMENTS if t not in WALL_TYPES),
        *(Overload((VARCHAR, each, VARCHAR), _written, _write) for each in WALL_TYPES),
        *(in_connection_zone("strftime", VARCHAR, each) for each in WALL_TYPES),
    ],
    doc="The moment as text, in a [format](time.md#formats).",
    examples={f"strftime({SAMPLE}, '%a %-d %B %Y, %I:%M %p')": "Mon 30 December 2024, 01:45 PM"},
)
scalar(
    "strptime",
    overloads=_reading("strptime"),
    doc="The timestamp in a text, by a [format](time.md#formats) or the first of a list that fits.",
    examples={"strptime('29/02/24', ['%Y-%m-%d', '%d/%m/%y'])": datetime(2024, 2, 29)},
)
scalar(
    "try_strptime",
    overloads=_reading("try_strptime"),
    nulls=Nulls.ADDED,
    doc="The same as `strptime`, but NULL for a text that fits no format.",
    examples={"try_strptime('30/02/24', '%d/%m/%y')": None},
)
