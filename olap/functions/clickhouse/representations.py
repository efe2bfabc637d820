"""Values as the integers that hold them, and the integer types by their width."""

from olap import types
from olap._kernels.functions import bit_patterns
from olap.functions.coercion import cast_to
from olap.functions.nullability import marked, nullable_places
from olap.functions.registry import Nulls
from olap.functions.resolution import call
from olap.functions.surroundings import speaks_clickhouse
from olap.functions.unspelled import declare_unspelled
from olap.plan.expressions import Call, Expression, Literal
from olap.types import BIGINT, HUGEINT, INTEGER_RANGES, SMALLINT, UTINYINT, Kind, Physical, Type

SIGNED = {8: types.TINYINT, 16: SMALLINT, 32: types.INTEGER, 64: BIGINT, 128: HUGEINT}
UNSIGNED = {8: UTINYINT, 16: types.USMALLINT, 32: types.UINTEGER, 64: types.UBIGINT, 128: HUGEINT}
_WIDTHS = {each: width for table in (SIGNED, UNSIGNED) for width, each in table.items()} | {
    types.FLOAT: 32,
    types.DOUBLE: 64,
}
_DECIMAL_PRECISIONS = (9, 18, 38)

# The first keeps the number that holds the value, and so its order. The second need not.
_SAME_NUMBER = declare_unspelled("same_number", bit_patterns.low_bits, Nulls.PROPAGATED)
_LOW_BITS = declare_unspelled("low_bits", bit_patterns.low_bits, Nulls.PROPAGATED)


def width_of(type_: Type) -> int:
    """The bits of an integer or a float."""
    return _WIDTHS[type_]


def is_signed(type_: Type) -> bool:
    return not type_.is_integer or INTEGER_RANGES[type_.kind][0] < 0


def integer_type(width: int, *operands: Type) -> Type:
    """It has a sign if any of the operands does."""
    return (SIGNED if any(map(is_signed, operands)) else UNSIGNED)[width]


def full_decimal(scale: int, *operands: Type) -> Type:
    """Decimal32, Decimal64 or Decimal128: the first that is as wide as every operand."""
    digits = max(scale, *[each.precision for each in operands])
    return types.decimal(next(each for each in _DECIMAL_PRECISIONS if each >= digits), scale)


def as_number(value: Expression) -> Expression:
    """A condition is a UInt8."""
    return cast_to(value, UTINYINT) if value.type.kind is Kind.BOOLEAN else value


def in_dialect(value: Expression, type_: Type) -> Expression:
    """With ClickHouse's narrow type only there, since elsewhere arithmetic does not widen it."""
    return cast_to(value, type_) if speaks_clickhouse() else value


def nullable_as(result: Expression, source: Expression) -> Expression:
    """For a result that is NULL only where the source is, although its form does not show that."""
    return marked(result, nullable_places(source) & {()})


def held_as(value: Expression, type_: Type) -> Expression:
    """The same physical value under another type."""
    return value if value.type == type_ else Call(_SAME_NUMBER, (value,), type_)


def holder_of(value: Expression) -> Expression:
    """The days of a date, the ticks of a timestamp, or a DECIMAL without its point."""
    holders = {Physical.INT32: types.INTEGER, Physical.INT64: BIGINT, Physical.INT128: HUGEINT}
    return held_as(value, holders[value.type.physical])


def bits_as(value: Expression, type_: Type) -> Expression:
    """The same bits as another type of that width. An integer of 64 bits can also be cut short."""
    return value if value.type == type_ else Call(_LOW_BITS, (value,), type_)


def wrapped(value: Expression, type_: Type) -> Expression:
    """An integer in another type, without the bits that do not fit. This never fails."""
    if value.type == type_ or type_ == HUGEINT or value.type == HUGEINT:
        return cast_to(value, type_)
    have, want = width_of(value.type), width_of(type_)
    return bits_as(cast_to(value, integer_type(want if want >= have else 64, value.type)), type_)


def number_of_enum(value: Expression) -> Expression:
    numbers = tuple(types.enum_numbers(value.type))
    code = cast_to(call("enum_code", value), BIGINT)
    listed = Literal(numbers, types.list_of(BIGINT))
    number = call("list_extract", listed, call("+", code, Literal(1, BIGINT)))
    return nullable_as(wrapped(number, SIGNED[8 * value.type.size or 32]), value)
