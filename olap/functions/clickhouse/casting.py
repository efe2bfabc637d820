"""ClickHouse's conversions, which cut digits off where a plain cast rounds.

Where ClickHouse would wrap round or clamp a value that does not fit, it is an error here.
"""

from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

from olap import types
from olap._kernels.functions import clickhouse_dates, parsing
from olap.errors import ProgrammingError
from olap.functions import surroundings
from olap.functions.behaviour import may_be_null
from olap.functions.casts import exact_range
from olap.functions.clickhouse import moments
from olap.functions.clickhouse.moments import Moment, is_moment, with_digits
from olap.functions.clickhouse.printing import printed
from olap.functions.clickhouse.representations import as_number, held_as, holder_of, number_of_enum
from olap.functions.coercion import cast_to, explicit_cast
from olap.functions.dates.units import number, word
from olap.functions.implementation import Implementation, Native
from olap.functions.nested.structs import bind_struct
from olap.functions.registry import Body, Nulls
from olap.functions.resolution import bind_with_lambda, call
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import failure, int128s
from olap.plan.expressions import Call, Case, Cast, Coalesce, Expression, Literal
from olap.sql.type_spelling import type_spelling
from olap.types import BIGINT, DATE, INTEGER, SECOND_DIGITS, VARCHAR, Field, Kind, Type

DAYS_OF_DATE = 2**16  # a greater number counts seconds
_SEQUENCES = (Kind.LIST, Kind.ARRAY)


def _read(bound: Call) -> Implementation:
    target, parameters = bound.type, b""
    if target.kind is Kind.DATE:
        kernel = clickhouse_dates.day
    elif target.is_float:
        kernel = parsing.plain_float
    else:
        kernel = parsing.plain_integer if target.is_integer else parsing.cut_decimal
        parameters = int128s(target.scale, *exact_range(target))
    problem = failure(f"cannot read {{}} as {type_spelling(target)}", bound.arguments)
    lenient = bound.name == _READ_OR_NULL
    return Native(kernel, bound.arguments, parameters, problem, lenient, False, lenient, True)


def _refuse_null(bound: Call) -> Implementation:
    spelled = type_spelling(bound.type)
    problem = word(f"cannot cast NULL to {spelled}. Cast to Nullable({spelled})")
    return Coalesce((bound.arguments[0], Call("error", (problem,), bound.type)), bound.type)


_READ = declare_unspelled("read", _read, Nulls.PROPAGATED)
_READ_OR_NULL = declare_unspelled("read_or_null", _read, Nulls.ADDED)
_REFUSE_NULL = declare_unspelled("refuse_null", _refuse_null, Nulls.NEVER)


class _Manner(NamedTuple):
    """The steps that can fail, which give either errors or NULLs."""

    cast: Callable[[Expression, Type], Expression]
    reader: str
    read_moment: Callable[[Expression, Type], Expression]


def _try_cast(value: Expression, target: Type) -> Expression:
    return value if value.type == target else explicit_cast(value, target, lenient=True)


_STRICT = _Manner(cast_to, _READ, moments.read_moment)
_LENIENT = _Manner(_try_cast, _READ_OR_NULL, moments.read_moment_or_null)


def converted(value: Expression, target: Type) -> Expression:
    """The value as CAST and INSERT convert it. NULL stays NULL.

    A constant fraction keeps the digits with which it was written, where `toDecimal64` would take
    those of the nearest float.
    """
    written = _with_fractions_as_text(value.type, target)
    if written != value.type and (known := surroundings.constant(value)):
        value = cast_to(known, written)
        if isinstance(known.value, float) and abs(known.value) < 10**target.precision:
            exact = Decimal(repr(known.value)).scaleb(target.scale)
            return cast_to(Literal(int(exact), types.decimal(38, target.scale)), target)
    return _convert(value, target, _STRICT)


def converted_by_value(value: Expression, target: Type) -> Expression:
    """As `toInt32` and its like convert it."""
    return _convert(value, target, _STRICT)


def converted_or_null(value: Expression, target: Type) -> Expression:
    return _convert(value, target, _LENIENT)


def refusing_null(value: Expression) -> Expression:
    is_needed = may_be_null(value, lambda _: True)
    return Call(_REFUSE_NULL, (value,), value.type) if is_needed else value


def date_of_number(count: Expression, days: int) -> Expression:
    """A number below `days` counts days, and any other seconds."""
    count = converted_by_value(count, BIGINT)
    by_days = held_as(cast_to(count, INTEGER), DATE)
    by_seconds = cast_to(converted_by_value(count, types.TIMESTAMP_S), DATE)
    return Case(((call("<", count, number(days)), by_days),), by_seconds, DATE)


def _with_fractions_as_text(source: Type, target: Type) -> Type:
    if source.kind is Kind.DOUBLE and target.kind is Kind.DECIMAL:
        return VARCHAR
    if not source.is_nested or len(source.fields) != len(target.fields):
        return source
    pairs = zip(source.fields, target.fields, strict=True)
    fields = [
        Field(have.name, _with_fractions_as_text(have.type, want.type)) for have, want in pairs
    ]
    return source._replace(fields=tuple(fields))


def _convert(value: Expression, target: Type, manner: _Manner) -> Expression:
    source = value.type
    if source == target or source.kind is Kind.NULL:
        return cast_to(value, target)
    if target.kind is Kind.VARCHAR:
        is_padded = source.kind is Kind.VARCHAR and 0 < source.size < target.size
        return manner.cast(value if is_padded else printed(value), target)
    if source.kind is Kind.VARCHAR:
        return _from_text(printed(value), target, manner)
    if source.is_nested and target.is_nested:
        return _between_nested(value, target, manner)
    if target.is_numeric:
        return _to_number(_numeric(value), target, manner)
    if source.is_numeric and target.kind is Kind.ENUM:
        return manner.cast(_label_of_number(value, target), target)
    if source.is_numeric and target.kind is Kind.DATE:
        return date_of_number(value, DAYS_OF_DATE)
    if source.is_numeric and target.kind in SECOND_DIGITS:
        return cast_to(_instant_of_number(value, types.second_digits(target), manner), target)
    if source.kind in SECOND_DIGITS and target.kind in SECOND_DIGITS:
        return manner.cast(with_digits(value, types.second_digits(target)), target)
    if source.kind in SECOND_DIGITS and target.kind is Kind.DATE:
        return Moment.of(value).day()
    explicit_cast(value, target)  # types that have no cast are an error in either manner
    return manner.cast(value, target)


def _from_text(text: Expression, target: Type, manner: _Manner) -> Expression:
    if target.is_numeric or target.kind is Kind.DATE:
        return Call(manner.reader, (text,), target)
    if target.kind in SECOND_DIGITS and not target.contains(Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS):
        return manner.read_moment(text, target)
    return manner.cast(text, target)


def _numeric(value: Expression) -> Expression:
    """The number that a value stands for: a date's days, or a timestamp's seconds."""
    if value.type.kind is Kind.ENUM:
        return number_of_enum(value)
    if value.type.kind is Kind.DATE:
        return holder_of(value)
    if not is_moment(value.type):
        return as_number(value)
    instant = Moment.of(value).instant()
    digits = SECOND_DIGITS[instant.type.kind]
    if not digits:
        return holder_of(instant)
    return held_as(cast_to(holder_of(instant), types.HUGEINT), types.decimal(38, digits))


def _to_number(value: Expression, target: Type, manner: _Manner) -> Expression:
    source = value.type
    if not source.is_numeric:
        raise ProgrammingError(f"there is no cast from {source} to {target}")
    if source.is_float and target.kind is Kind.DECIMAL:
        scaled = call("trunc", call("*", value, Literal(float(10**target.scale), source)))
        holder, digits = (BIGINT, 18) if target.precision < 18 else (types.HUGEINT, 38)
        value = held_as(manner.cast(scaled, holder), types.decimal(digits, target.scale))
    elif source.is_float and target.is_integer:
        value = call("trunc", value)
    elif source.scale > target.scale and not target.is_float:
        value = call("trunc", value, Literal(target.scale, INTEGER))
    return manner.cast(value, target)


def _instant_of_number(seconds: Expression, digits: int, manner: _Manner) -> Expression:
    if seconds.type.is_integer:
        return held_as(manner.cast(seconds, BIGINT), types.date_time(0, "UTC"))
    instant = types.date_time(digits, "UTC")
    kept = _to_number(seconds, types.decimal(30, digits), manner)
    ticks = holder_of(cast_to(kept, types.decimal(38, SECOND_DIGITS[instant.kind])))
    return held_as(manner.cast(ticks, BIGINT), instant)


def _label_of_number(value: Expression, enum: Type) -> Expression:
    """For a number that the Enum does not have, a text that is no label either."""
    numbers = tuple(types.enum_numbers(enum))
    if isinstance(value, Literal) and value.type.is_integer and value.value in numbers:
        return word(enum.labels[numbers.index(value.value)])
    position = call("list_position", Literal(numbers, types.list_of(BIGINT)), value)
    label = call("list_extract", Literal(enum.labels, types.list_of(VARCHAR)), position)
    return Coalesce((label, call("||", word("the number "), printed(value))), VARCHAR)


def _is_plain(source: Type, target: Type) -> bool:
    """Whether a plain cast gives the same, which spares a walk over a nested value."""
    if source.is_nested and source.kind is target.kind and len(source.fields) == len(target.fields):
        pairs = list(zip(source.fields, target.fields, strict=True))
        names_agree = all(not (a.name and b.name) or a.name == b.name for a, b in pairs)
        return names_agree and all(_is_plain(a.type, b.type) for a, b in pairs)
    is_exact = (source.is_integer and target.is_numeric) or (source.is_numeric and target.is_float)
    return is_exact or source == target or source.kind is Kind.NULL


def _between_nested(value: Expression, target: Type, manner: _Manner) -> Expression:
    source = value.type
    if (source.kind, target.kind, len(source.fields)) == (Kind.STRUCT, Kind.MAP, 2):
        keys, values = (call("struct_extract_at", value, number(each)) for each in (1, 2))
        return _convert(call("map", keys, values), target, manner)
    if _is_plain(source, target):
        return manner.cast(value, target)
    if Kind.STRUCT not in (source.kind, target.kind):
        items = value if source.kind in _SEQUENCES else call("map_entries", value)
        each = Body(1, lambda given: _convert(given[0], target.element, manner))
        items = bind_with_lambda("list_transform", each, [items])
        return cast_to(
            items if target.kind in _SEQUENCES else call("map_from_entries", items), target
        )
    if source.kind is not target.kind or len(source.fields) != len(target.fields):
        return cast_to(value, target)
    names, wanted = [field.name for field in source.fields], [field.name for field in target.fields]
    by_name = all(names) and set(names) == set(wanted)
    positions = [names.index(name) for name in wanted] if by_name else range(len(names))
    fields = [
        _convert(call("struct_extract_at", value, number(position + 1)), field.type, manner)
        for position, field in zip(positions, target.fields, strict=True)
    ]
    missing = Cast(Literal(None, types.NULL), target)
    return Case(((call("is_null", value), missing),), bind_struct(wanted, fields), target)
