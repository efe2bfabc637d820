"""Which casts happen unasked, and the type in which unlike values meet.

A bare literal is more pliable than a column of its type: a string becomes whatever is wanted, an
integer takes any integer type that holds it, and NULL takes any type at all.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from olap import types
from olap.dialects import Dialect
from olap.errors import ProgrammingError
from olap.functions.casts import conversion, field_sources
from olap.functions.surroundings import dialect, speaks_clickhouse
from olap.functions.temporal_casts import temporal_cast
from olap.functions.values import brief
from olap.plan.expressions import Cast, Expression, Literal
from olap.types import INTEGER_RANGES, MAX_DECIMAL_DIGITS, Kind, Type

_SIGNED = (types.TINYINT, types.SMALLINT, types.INTEGER, types.BIGINT, types.HUGEINT)
_TIMESTAMPS = (Kind.TIMESTAMP_S, Kind.TIMESTAMP_MS, Kind.TIMESTAMP, Kind.TIMESTAMP_NS)
_ZONED = (Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS)
_TEXTS = (Kind.VARCHAR, Kind.ENUM)
_SEQUENCES = (Kind.LIST, Kind.ARRAY)
_PARAMETERISED = (Kind.DECIMAL, Kind.ENUM, Kind.LIST, Kind.ARRAY, Kind.STRUCT, Kind.MAP)

_HELD_BY_FLOAT = {types.FLOAT, types.TINYINT, types.UTINYINT, types.SMALLINT, types.USMALLINT}

_Settle = Callable[[Type, Type], Type | None]


def _holders(low: int, high: int) -> frozenset[Kind]:
    return frozenset(k for k, span in INTEGER_RANGES.items() if span[0] <= low and high <= span[1])


# The kinds that each kind is cast to unasked.
_WIDER: dict[Kind, frozenset[Kind]] = {
    **{
        kind: _holders(*span) | {Kind.DECIMAL, Kind.FLOAT, Kind.DOUBLE}
        for kind, span in INTEGER_RANGES.items()
    },
    Kind.DECIMAL: frozenset({Kind.FLOAT, Kind.DOUBLE}),
    Kind.FLOAT: frozenset({Kind.DOUBLE}),
    Kind.DATE: frozenset({*_TIMESTAMPS, *_ZONED}),
    Kind.TIMESTAMP_S: frozenset({*_TIMESTAMPS[1:], *_ZONED}),
    Kind.TIMESTAMP_MS: frozenset({*_TIMESTAMPS[2:], *_ZONED}),
    Kind.TIMESTAMP: frozenset({Kind.TIMESTAMP_NS, *_ZONED}),
    Kind.TIMESTAMP_NS: frozenset({Kind.TIMESTAMP}),
    Kind.TIMESTAMPTZ: frozenset({Kind.TIMESTAMPTZ_NS}),
    Kind.TIMESTAMPTZ_NS: frozenset({Kind.TIMESTAMPTZ}),
    Kind.TIME: frozenset({Kind.TIME_NS, Kind.TIMETZ}),
    Kind.TIME_NS: frozenset({Kind.TIME}),
    Kind.ENUM: frozenset({Kind.VARCHAR}),
}
# Where two kinds meet that are each cast to the other unasked, or neither is.
_MEETINGS = {
    frozenset({Kind.TIMESTAMP, Kind.TIMESTAMP_NS}): types.TIMESTAMP_NS,
    frozenset({Kind.TIMESTAMPTZ, Kind.TIMESTAMP_NS}): types.TIMESTAMPTZ,
    frozenset({Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS}): types.TIMESTAMPTZ_NS,
    frozenset({Kind.TIMESTAMP_NS, Kind.TIMESTAMPTZ_NS}): types.TIMESTAMPTZ_NS,
    frozenset({Kind.TIME, Kind.TIME_NS}): types.TIME_NS,
    frozenset({Kind.ENUM}): types.VARCHAR,
}

# Of the overloads that a call could take, the one whose casts cost least wins. Any cast of a
# column costs more than those of a few literals.
_PREFERRED = (Kind.BIGINT, Kind.INTEGER, Kind.HUGEINT, Kind.DOUBLE, Kind.DECIMAL)
_TARGET_COST = {
    **dict.fromkeys(Kind, 110),
    **{kind: 101 + rank for rank, kind in enumerate(_PREFERRED)},
    Kind.TIMESTAMP: 120,
    Kind.TIMESTAMP_NS: 121,
    Kind.TIMESTAMPTZ: 123,
    **dict.fromkeys((Kind.TIMESTAMPTZ_NS, Kind.TIME_NS, Kind.TIMETZ), 124),
    Kind.VARCHAR: 149,
    **dict.fromkeys((Kind.BLOB, Kind.LIST, Kind.STRUCT, Kind.MAP), 160),
    **dict.fromkeys((Kind.ARRAY, Kind.ENUM, Kind.UUID), 161),
}
_LITERAL_DISCOUNT = 90
_TEXT_LITERAL_COST = 20
_ARRAY_AS_LIST_COST = 1
# In ClickHouse's dialect any integer is taken for any other, and a condition is a number.
_WHOLE = frozenset({*INTEGER_RANGES, Kind.BOOLEAN})
_LOOSE_COST = 100  # on top of that of the target


class Operand(NamedTuple):
    """All that coercion needs to know of an expression."""

    type: Type
    is_text_literal: bool = False
    fits: frozenset[Kind] = frozenset()  # for an integer literal, the kinds that hold it
    is_loose: bool = False  # an integer or a condition in ClickHouse's dialect


_TEXT_LITERAL = Operand(types.VARCHAR, is_text_literal=True)


def operand(expression: Expression) -> Operand:
    if isinstance(expression, Literal) and expression.value is not None:
        if expression.type.kind is Kind.VARCHAR:
            return _TEXT_LITERAL
        if expression.type.is_integer:
            return _integer_literal(expression.value, expression.type, dialect())
    return Operand(expression.type, is_loose=expression.type.kind in _WHOLE and speaks_clickhouse())


@lru_cache(maxsize=1024)
def _integer_literal(value: int, type_: Type, spoken: Dialect) -> Operand:
    return Operand(type_, fits=_holders(value, value), is_loose=spoken is Dialect.CLICKHOUSE)


def implicit_cost(source: Operand, target: Kind) -> int | None:
    """The cost of casting to a type of the kind unasked. None if that is never done."""
    kind = source.type.kind
    if kind is target:
        return 0
    if source.is_text_literal:
        return None if target in _PARAMETERISED else _TEXT_LITERAL_COST
    if (kind, target) == (Kind.ARRAY, Kind.LIST):
        return _ARRAY_AS_LIST_COST
    if target in source.fits:
        return _TARGET_COST[target] - _LITERAL_DISCOUNT
    if kind is Kind.NULL or target in _WIDER.get(kind, ()):
        return _TARGET_COST[target]
    if source.is_loose and target in (*_WHOLE, Kind.DOUBLE):
        return _TARGET_COST[target] + _LOOSE_COST
    return None


def implicitly_castable(source: Type, target: Type) -> bool:
    """Whether a column is cast to the type unasked. This looks inside nested types."""
    if not (source.is_nested and target.is_nested):
        return implicit_cost(Operand(source), target.kind) is not None
    if source.kind in _SEQUENCES and target.kind in _SEQUENCES:
        sizes_agree = source.size == target.size or not (source.size and target.size)
        return sizes_agree and implicitly_castable(source.element, target.element)
    if source.kind is not target.kind or len(source.fields) != len(target.fields):
        return False
    return all(
        at is not None and implicitly_castable(source.fields[at].type, field.type)
        for at, field in zip(field_sources(source, target) or (), target.fields, strict=True)
    )


def explicit_cast(expression: Expression, type_: Type, lenient: bool = False) -> Expression:
    """Where the types have no cast, TRY_CAST gives NULL, and so does the cast of a NULL."""
    try:
        conversion(expression.type, type_)
    except ProgrammingError:
        if lenient or _is_null(expression):
            return Cast(Literal(None, types.NULL), type_)
        raise
    return temporal_cast(expression, type_, lenient) or Cast(expression, type_, lenient)


def _is_null(expression: Expression) -> bool:
    while isinstance(expression, Cast):
        expression = expression.argument
    return isinstance(expression, Literal) and expression.value is None


def cast_to(expression: Expression, type_: Type) -> Expression:
    """The expression as a value of the type, with a cast only where one is needed."""
    if expression.type == type_:
        return expression
    if isinstance(expression, Literal) and (retyped := _retype(expression, type_)):
        return retyped
    return explicit_cast(expression, type_)


def _retype(literal: Literal, target: Type) -> Literal | None:
    """The most common casts of a literal, where they are exact: cheaper than folding them."""
    if literal.value is None:
        return Literal(None, target)
    source = literal.type
    if source.kind is Kind.VARCHAR and literal.value in target.labels:
        return Literal(target.labels.index(literal.value), target)
    if source.is_integer and target.is_integer:
        low, high = INTEGER_RANGES[target.kind]
        return Literal(literal.value, target) if low <= literal.value <= high else None
    exact = source.is_integer or source.kind is Kind.DECIMAL
    if exact and target.kind is Kind.DECIMAL and target.scale >= source.scale:
        value = literal.value * 10 ** (target.scale - source.scale)
        return Literal(value, target) if abs(value) < 10**target.precision else None
    if exact and target.kind is Kind.DOUBLE and abs(literal.value) < 2**53:
        return Literal(literal.value / float(10**source.scale), target)
    return None


def as_decimal(type_: Type) -> Type:
    """The DECIMAL that stands for an integer or DECIMAL type."""
    if type_.kind is Kind.DECIMAL:
        return type_
    digits = len(str(INTEGER_RANGES[type_.kind][1]))
    return types.decimal(min(digits, MAX_DECIMAL_DIGITS), 0)


def common_type(expressions: Iterable[Expression]) -> Type:
    """The type of a CASE, COALESCE or list that holds all of the expressions."""
    met = Operand(types.NULL)
    for expression in expressions:
        other = operand(expression)
        joined = _meet(met, other, dialect())
        if joined is None:
            raise _cannot_mix(met.type, other.type)
        met = joined
    return met.type


def equality_type(expressions: Sequence[Expression]) -> Type:
    """The type in which `=` and IN compare. Here a BOOLEAN gives way too, and text to anything."""
    if enum := _enum_of_all(expressions):
        return enum
    for pliable in ((Kind.NULL,), _TEXTS, (Kind.BOOLEAN,)):
        expressions = [e for e in expressions if e.type.kind not in pliable] or expressions
    if all(each.type.is_nested for each in expressions):
        return _settled_type([each.type for each in expressions], _settle_equality)
    return common_type(expressions)


def union_type(inputs: Iterable[Type]) -> Type:
    """The type of a UNION's column. Text takes in any flat type, and is read as any nested one."""
    # Text first, so that it can take in two types that do not meet each other.
    return _settled_type(sorted(inputs, key=lambda each: each.kind not in _TEXTS), _settle_union)


def _settled_type(inputs: Sequence[Type], settle: _Settle) -> Type:
    met = types.NULL
    for other in inputs:
        joined = wider_type(met, other, settle)
        if joined is None:
            raise _cannot_mix(met, other)
        met = joined
    return met


def _cannot_mix(left: Type, right: Type) -> ProgrammingError:
    return ProgrammingError(
        f"cannot mix values of type {brief(left)} and {brief(right)}. Cast one of them"
    )


def _enum_of_all(expressions: Sequence[Expression]) -> Type | None:
    """The one ENUM that is compared with its own labels, for which the codes are enough."""
    enum = next((each.type for each in expressions if each.type.kind is Kind.ENUM), None)
    if enum is None:
        return None
    others = [each for each in expressions if each.type != enum]
    if all(isinstance(each, Literal) and each.value in (None, *enum.labels) for each in others):
        return enum
    return None


@lru_cache(maxsize=1024)
def _meet(left: Operand, right: Operand, _: Dialect) -> Operand | None:
    """The dialect, on which `wider_type` depends, is given for the cache."""
    if left.type.kind is Kind.NULL:
        return right
    if right.type.kind is Kind.NULL or (left.is_text_literal and right.is_text_literal):
        return left
    if not (left.fits and right.fits):
        for pliable, firm in ((left, right), (right, left)):
            if pliable.is_text_literal and firm.type.kind in _TEXTS:
                return Operand(types.VARCHAR)
            if pliable.is_text_literal or firm.type.kind in pliable.fits:
                return Operand(firm.type)
    met = wider_type(left.type, right.type)
    if met == types.HUGEINT and left.type.is_integer and speaks_clickhouse():
        holders = [each.fits or _WIDER.get(each.type.kind, ()) for each in (left, right)]
        met = types.BIGINT if all(Kind.BIGINT in each for each in holders) else met
    return None if met is None else Operand(met)


def wider_type(left: Type, right: Type, settle: _Settle = lambda *_: None) -> Type | None:
    """The type in which columns of two types meet, if there is one.

    `settle` may name one, at any depth, where neither type is cast to the other unasked.
    """
    if left == right or right.kind is Kind.NULL:
        return left
    if left.kind is Kind.NULL:
        return right
    if left.kind in _SEQUENCES and right.kind in _SEQUENCES:
        return _wider_sequence(left, right, settle)
    if left.is_nested and left.kind is right.kind:
        return _wider_nested(left, right, settle)
    return _wider_flat(left, right) or settle(left, right) or settle(right, left)


def _wider_flat(left: Type, right: Type) -> Type | None:
    if left.kind is right.kind is Kind.VARCHAR:
        return types.VARCHAR
    if _has_details(left, right):
        return _wider_date_time(left, right)
    if speaks_clickhouse():
        left, right = (types.UTINYINT if e == types.BOOLEAN else e for e in (left, right))
        if left == right:
            return left
        if types.FLOAT in (left, right) and {left, right} - _HELD_BY_FLOAT:
            return types.DOUBLE if left.is_numeric and right.is_numeric else None
    if Kind.DECIMAL in (left.kind, right.kind) and not (left.is_float or right.is_float):
        return _wider_decimal(left, right) if left.is_numeric and right.is_numeric else None
    if met := _MEETINGS.get(frozenset({left.kind, right.kind})):
        return met
    for narrow, wide in ((left, right), (right, left)):
        if wide.kind in _WIDER.get(narrow.kind, ()) or (
            narrow.kind is Kind.BOOLEAN and wide.is_integer
        ):
            return wide
    if left.is_integer and right.is_integer:
        return next(each for each in _SIGNED if each.kind in _WIDER[left.kind] & _WIDER[right.kind])
    return None


def _has_details(left: Type, right: Type) -> bool:
    """Whether two dates or timestamps meet, of which one has a zone or digits of its own."""
    are_moments = all(each.kind in (Kind.DATE, *_TIMESTAMPS) for each in (left, right))
    return are_moments and any(each.zone or each.precision for each in (left, right))


def _wider_date_time(left: Type, right: Type) -> Type:
    digits = [types.second_digits(each) for each in (left, right) if each.kind is not Kind.DATE]
    return types.date_time(max(digits), left.zone or right.zone)


def _settle_equality(pliable: Type, firm: Type) -> Type | None:
    gives_way = (
        pliable.kind in _TEXTS
        or (pliable.kind is Kind.BOOLEAN and firm.is_numeric)
        or (pliable.kind, firm.kind) == (Kind.STRUCT, Kind.MAP)
    )
    return firm if gives_way else None


def _settle_union(pliable: Type, firm: Type) -> Type | None:
    if pliable.kind in _TEXTS and not (firm.is_nested or firm.kind is Kind.BLOB):
        return types.VARCHAR
    return _settle_equality(pliable, firm)


def _wider_decimal(left: Type, right: Type) -> Type:
    whole = max(each.precision - each.scale for each in map(as_decimal, (left, right)))
    scale = max(left.scale, right.scale)
    if left.kind is right.kind:
        scale = min(scale, MAX_DECIMAL_DIGITS - whole)
    return types.decimal(min(whole + scale, MAX_DECIMAL_DIGITS), scale)


def _wider_sequence(left: Type, right: Type, settle: _Settle) -> Type | None:
    """An ARRAY stays one, so a LIST or a shorter ARRAY that meets it fails the cast to it."""
    element = wider_type(left.element, right.element, settle)
    if element is None:
        return None
    size = max(left.size, right.size)
    return types.array_of(element, size) if size else types.list_of(element)


def _wider_nested(left: Type, right: Type, settle: _Settle) -> Type | None:
    """A field that just one STRUCT has is NULL in the other."""
    names = {tuple([field.name for field in each.fields]) for each in (left, right)}
    if speaks_clickhouse() and len(names) > 1:  # there they go by position, and lose their names
        left, right = (types.struct_of(("", f.type) for f in e.fields) for e in (left, right))
    positions = field_sources(left, right)
    if positions is None:
        return None
    fields = list(left.fields)
    for at, field in zip(positions, right.fields, strict=True):
        if at is None:
            fields.append(field)
        elif wider := wider_type(fields[at].type, field.type, settle):
            fields[at] = types.Field(fields[at].name or field.name, wider)
        else:
            return None
    return Type(left.kind, fields=tuple(fields))
