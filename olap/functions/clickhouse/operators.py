"""ClickHouse's arithmetic, whose results are twice as wide as their operands, up to 64 bits."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial

from olap import types
from olap.errors import ProgrammingError
from olap.functions.clickhouse import date_arithmetic
from olap.functions.clickhouse.casting import converted_by_value
from olap.functions.clickhouse.conversions import whole_constant
from olap.functions.clickhouse.moments import is_moment
from olap.functions.clickhouse.representations import (
    SIGNED,
    UNSIGNED,
    as_number,
    full_decimal,
    held_as,
    holder_of,
    integer_type,
    is_signed,
    width_of,
    wrapped,
)
from olap.functions.coercion import cast_to, common_type
from olap.functions.registry import ANY, Macro, Topic
from olap.functions.resolution import call
from olap.functions.spoken import bind_written_call
from olap.functions.values import constant
from olap.plan.expressions import Call, Case, Expression, Literal
from olap.types import DOUBLE, HUGEINT, MAX_DECIMAL_DIGITS, UTINYINT, Kind, Type

scalar = Topic("ClickHouse's arithmetic")

_Operation = Callable[[Expression, Expression], Expression]
_ZERO = Literal(0, UTINYINT)


def _doubled(*operands: Type) -> int:
    width = max(map(width_of, operands))
    return width if width >= 64 else 2 * width


def _in_type(name: str, type_: Type, *operands: Expression) -> Expression:
    return Call(name, tuple([cast_to(each, type_) for each in operands]), type_)


def _has_float(*operands: Expression) -> bool:
    return any(each.type.is_float for each in operands)


def _has_decimal(*operands: Expression) -> bool:
    return any(each.type.kind is Kind.DECIMAL for each in operands)


def _widening(name: str, left: Expression, right: Expression) -> Expression:
    a, b = left.type, right.type
    if _has_float(left, right):
        return _in_type(name, DOUBLE, left, right)
    if not _has_decimal(left, right):
        width = _doubled(a, b)
        return _in_type(
            name, SIGNED[width] if name == "-" else integer_type(width, a, b), left, right
        )
    if name != "*":
        return _in_type(name, full_decimal(max(a.scale, b.scale), a, b), left, right)
    if a.scale + b.scale > MAX_DECIMAL_DIGITS:
        raise ProgrammingError(f"{a} * {b} needs a scale above {MAX_DECIMAL_DIGITS}")
    result = full_decimal(a.scale + b.scale, a, b)
    factors = [cast_to(each, result._replace(scale=each.type.scale)) for each in (left, right)]
    return Call(name, tuple(factors), result)


def _unscaled(value: Expression, scale: int) -> Expression:
    return holder_of(cast_to(value, types.decimal(MAX_DECIMAL_DIGITS, scale)))


def _divide(left: Expression, right: Expression) -> Expression:
    """A quotient of DECIMALs has the scale of the dividend, and the rest is cut off."""
    if _has_float(left, right) or not _has_decimal(left, right):
        return _in_type("/", DOUBLE, left, right)
    scale = left.type.scale if _has_decimal(left) else right.type.scale
    if scale + right.type.scale > MAX_DECIMAL_DIGITS:
        raise ProgrammingError(f"{left.type} / {right.type} needs too great a scale")
    dividend = _unscaled(left, scale + right.type.scale)
    quotient = call("//", dividend, _unscaled(right, right.type.scale))
    wide = held_as(quotient, types.decimal(MAX_DECIMAL_DIGITS, scale))
    return cast_to(wide, full_decimal(scale, left.type, right.type))


def _to_scale(name: str, left: Expression, right: Expression, *scale: Expression) -> Expression:
    a, b = left.type.scale, right.type.scale
    wanted = whole_constant(scale[0], "the scale", MAX_DECIMAL_DIGITS) if scale else max(a, b)
    left = cast_to(left, types.decimal(MAX_DECIMAL_DIGITS, max(a, wanted) if name == "/" else a))
    result = _divide(left, right) if name == "/" else _widening(name, left, right)
    return converted_by_value(result, types.decimal(MAX_DECIMAL_DIGITS, wanted))


def _exactly(name: str, left: Expression, right: Expression) -> Expression:
    return _in_type(name, common_type([left, right]), left, right)


def _whole_quotient(left: Expression, right: Expression) -> Expression:
    if _has_decimal(left, right) and not _has_float(left, right):
        scale = max(left.type.scale, right.type.scale)
        return cast_to(call("//", _unscaled(left, scale), _unscaled(right, scale)), types.BIGINT)
    width = 64 if _has_decimal(left) else width_of(left.type)
    result = integer_type(width, left.type, right.type)
    if _has_float(left, right):
        return converted_by_value(_in_type("//", DOUBLE, left, right), result)
    return cast_to(_exactly("//", left, right), result)


def _remainder(left: Expression, right: Expression) -> Expression:
    a, b = left.type, right.type
    if _has_float(left, right):
        return _in_type("%", DOUBLE, left, right)
    if _has_decimal(left, right):
        return _in_type("%", full_decimal(max(a.scale, b.scale), a, b), left, right)
    rest = _exactly("%", left, right)
    if not is_signed(a):
        return wrapped(rest, UNSIGNED[width_of(b)])
    return wrapped(rest, SIGNED[_doubled(b)])


def _positive_remainder(left: Expression, right: Expression) -> Expression:
    rest = _remainder(left, right)
    if not is_signed(rest.type):
        return rest
    raised = cast_to(_widening("+", rest, _magnitude(right)), rest.type)
    result = Case(((call("<", rest, _ZERO), raised),), rest, rest.type)
    return wrapped(result, UNSIGNED[width_of(right.type)]) if rest.type.is_integer else result


def _or_else(fallback: Literal, name: str, left: Expression, right: Expression) -> Expression:
    result = bind_written_call(name, [left, right])
    by_zero = call("=", as_number(right), _ZERO)
    return Case(((by_zero, cast_to(fallback, result.type)),), result, result.type)


def _negate(value: Expression) -> Expression:
    value = as_number(value)
    if not is_signed(value.type):
        value = cast_to(value, SIGNED[_doubled(value.type)])
    return call("-", value)


def _magnitude(value: Expression) -> Expression:
    value = as_number(value)
    if not is_signed(value.type):
        return value
    if not value.type.is_integer or value.type == HUGEINT:
        return call("abs", value)
    wide = cast_to(value, SIGNED[_doubled(value.type)])
    return wrapped(call("abs", wide), UNSIGNED[width_of(value.type)])


def _of_numbers(operation: _Operation, otherwise: _Operation) -> list[Macro]:
    def expand(left: Expression, right: Expression) -> Expression:
        left, right = as_number(left), as_number(right)
        if Kind.NULL in (left.type.kind, right.type.kind):
            return Literal(None, types.NULL)
        are_numbers = left.type.is_numeric and right.type.is_numeric
        return (operation if are_numbers else otherwise)(left, right)

    return [Macro((ANY, ANY), expand)]


def _as_counts(name: str, left: Expression, right: Expression) -> Expression:
    """A date stands for its days, and a timestamp for its seconds."""
    if not is_moment(left.type):
        raise ProgrammingError(f"there is no {name}({left.type}, {right.type})")
    return bind_written_call(name, [converted_by_value(left, types.UINTEGER), right])


def _spoken(name: str, *operands: Expression) -> Expression:
    return bind_written_call(name, operands)


scalar(
    "clickhouse.+",
    overloads=_of_numbers(partial(_widening, "+"), date_arithmetic.plus),
    doc="The sum, in a wider type. A date moves by days, and a timestamp by seconds.",
    examples={"toUInt8(200) + toUInt8(100)": 300},
)
scalar(
    "clickhouse.-",
    overloads=[
        *_of_numbers(partial(_widening, "-"), date_arithmetic.minus),
        Macro((ANY,), _negate),
    ],
    doc="The difference or the negation, which has a sign. Timestamps differ by seconds.",
    examples={"toUInt32(1) - toUInt32(2)": -1},
)
scalar(
    "clickhouse.*",
    aliases=["clickhouse.multiply"],
    overloads=_of_numbers(partial(_widening, "*"), partial(call, "*")),
    doc="The product, in a wider type.",
    examples={"200 * 200": 40_000},
)
scalar(
    "clickhouse./",
    aliases=["clickhouse.divide"],
    overloads=_of_numbers(_divide, partial(call, "/")),
    doc="The quotient as a Float64. That of a Decimal is cut off at the dividend's scale.",
    examples={"divide(7, 2)": 3.5, "toDecimal32(10, 2) / 3": Decimal("3.33")},
)
scalar(
    "clickhouse.%",
    aliases=["clickhouse.mod", "modulo"],
    overloads=_of_numbers(_remainder, partial(_as_counts, "modulo")),
    doc="The remainder, with the sign of the dividend.",
    examples={"modulo(-7, 3)": -1},
)
scalar(
    "clickhouse.abs",
    overloads=[Macro((ANY,), _magnitude)],
    doc="The absolute value, which for an integer has no sign.",
    examples={"abs(toInt8(-128))": 128},
)
for name, symbol, count, example, answer in [
    ("plus", "+", 2, "plus(1, 2)", 3),
    ("minus", "-", 2, "minus(3, 2)", 1),
    ("negate", "-", 1, "negate(2)", -2),
]:
    scalar(
        name,
        overloads=[Macro((ANY,) * count, partial(_spoken, symbol))],
        doc=f"The same as the operator `{symbol}`.",
        examples={example: answer},
    )
for name, symbol, digits in [("multiplyDecimal", "*", "1.87"), ("divideDecimal", "/", "0.83")]:
    scalar(
        name,
        overloads=[
            Macro((Kind.DECIMAL, Kind.DECIMAL, *scale), partial(_to_scale, symbol))
            for scale in [(), (types.BIGINT,)]
        ],
        doc=f"As `{symbol}`, cut off at the given scale, or at the greater of the operands'.",
        examples={f"{name}(1.25, 1.5)": Decimal(digits)},
    )
scalar(
    "intDiv",
    overloads=_of_numbers(_whole_quotient, partial(_as_counts, "intDiv")),
    doc="The quotient, rounded towards zero. Dividing by zero is an error.",
    examples={"intDiv(-7, 2)": -3},
)
scalar(
    "positiveModulo",
    aliases=["positive_modulo", "pmod"],
    overloads=_of_numbers(_positive_remainder, partial(_as_counts, "positiveModulo")),
    doc="The remainder that is not negative.",
    examples={"positiveModulo(-7, 3)": 2},
)
_NULL = Literal(None, types.NULL)
for name, plain, fallback in [
    ("intDivOrZero", "intDiv", _ZERO),
    ("moduloOrZero", "modulo", _ZERO),
    ("intDivOrNull", "intDiv", _NULL),
    ("moduloOrNull", "modulo", _NULL),
    ("positiveModuloOrNull", "positiveModulo", _NULL),
    ("divideOrNull", "/", _NULL),
]:
    scalar(
        name,
        overloads=[Macro((ANY, ANY), partial(_or_else, fallback, plain))],
        doc=f"As `{plain}`, but {'0' if fallback is _ZERO else 'NULL'} if the divisor is zero.",
        examples={f"{name}(7, 0)": constant(fallback)},
    )
