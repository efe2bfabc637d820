"""Physical values outside a vector: packed for a kernel's parameters, or worded for an error."""

import datetime
import struct
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

from olap.errors import DataError, Error
from olap.plan.expressions import Expression, Literal
from olap.types import UUID_BIAS, Kind, Type

TICKS_PER_SECOND = {
    Kind.TIMESTAMP_S: 1,
    Kind.TIMESTAMP_MS: 10**3,
    Kind.TIMESTAMP: 10**6,
    Kind.TIMESTAMPTZ: 10**6,
    Kind.TIMESTAMP_NS: 10**9,
    Kind.TIMESTAMPTZ_NS: 10**9,
}
_ZEROS: dict[Kind, object] = {
    Kind.NULL: None,
    Kind.BOOLEAN: False,
    Kind.FLOAT: 0.0,
    Kind.DOUBLE: 0.0,
    Kind.BLOB: b"",
    Kind.INTERVAL: (0, 0, 0),
    Kind.UUID: -UUID_BIAS,
    Kind.AGGREGATE_STATE: None,  # which a merge skips, as it would an empty state
}
_EPOCH = datetime.datetime(1970, 1, 1)
_LONGEST_SHOWN = 80


def int64s(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}q", *values)


def int128s(*values: int) -> bytes:
    return b"".join([value.to_bytes(16, "little", signed=True) for value in values])


def constant(expression: Expression) -> Any:
    """The value of a literal, and None for anything else."""
    return expression.value if isinstance(expression, Literal) else None


def zero_of(type_: Type) -> Literal:
    """ClickHouse's default value of a type that is not Nullable: 0, '', [], 1970-01-01."""
    return Literal(_zero(type_), type_)


def _zero(type_: Type) -> Any:
    if type_.kind is Kind.STRUCT:
        return tuple([_zero(field.type) for field in type_.fields])
    if type_.is_nested:
        return (_zero(type_.element),) * type_.size
    return "\0" * type_.size if type_.kind is Kind.VARCHAR else _ZEROS.get(type_.kind, 0)


def show(value: Any, type_: Type) -> str:
    """A value much as SQL would write it."""
    if value is None:
        return "NULL"
    match type_.kind:
        case Kind.DECIMAL:
            return f"{Decimal(f'{value}e-{type_.scale}'):f}"
        case Kind.BOOLEAN:
            return "true" if value else "false"
        case Kind.VARCHAR:
            return f"'{_shortened(value)}'"
        case Kind.BLOB | Kind.AGGREGATE_STATE:
            return _shortened(repr(value)[1:])
        case Kind.INTERVAL:
            return "INTERVAL '{} months {} days {} microseconds'".format(*value)
        case Kind.ENUM:
            return f"'{_shortened(type_.labels[value])}'"
        case Kind.UUID:
            return f"'{UUID(int=value + UUID_BIAS)}'"
        case Kind.LIST | Kind.ARRAY | Kind.MAP:
            shown = [show(each, type_.element) for each in value[:_LONGEST_SHOWN]]
            return f"[{_shortened(', '.join(shown))}]"
        case Kind.STRUCT:
            shown = [show(v, field.type) for v, field in zip(value, type_.fields, strict=True)]
            return f"({_shortened(', '.join(shown))})"
        case Kind.TIME_NS:
            return _show_moment(value // 1000, Kind.TIME)
        case kind if kind in (Kind.DATE, Kind.TIME) or kind in TICKS_PER_SECOND:
            return _show_moment(value, kind)
    return str(value)


def brief(type_: Type) -> str:
    """A type's name for a message. An ENUM can have a million labels."""
    return _shortened(str(type_))


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."


def _show_moment(value: int, kind: Kind) -> str:
    try:
        if kind is Kind.DATE:
            return f"'{_EPOCH.date() + datetime.timedelta(days=value)}'"
        micros = value * 10**6 // TICKS_PER_SECOND.get(kind, 10**6)
        moment = _EPOCH + datetime.timedelta(microseconds=micros)
    except OverflowError:
        return f"a {kind} {'after the year 9999' if value > 0 else 'before the year 1'}"
    return f"'{moment.time() if kind is Kind.TIME else moment}'"


def failure(template: str, arguments: Sequence[Expression]) -> Callable[..., Error]:
    """The `failure` of a kernel: a DataError with the row's values in the template's `{}`s."""

    def error(*values: object) -> Error:
        return DataError(template.format(*map(show, values, [each.type for each in arguments])))

    return error
