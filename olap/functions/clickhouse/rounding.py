"""ClickHouse's rounding, which keeps a number's type, and its further functions of numbers."""

import math
from functools import partial

from olap import types
from olap.errors import ProgrammingError
from olap.functions import surroundings
from olap.functions.clickhouse.branches import first_true
from olap.functions.clickhouse.casting import converted_by_value
from olap.functions.clickhouse.representations import (
    as_number,
    full_decimal,
    holder_of,
    integer_type,
    nullable_as,
    width_of,
)
from olap.functions.coercion import cast_to
from olap.functions.registry import ANY, Macro, Topic
from olap.functions.resolution import call
from olap.functions.values import constant
from olap.plan.expressions import Coalesce, Expression, Literal
from olap.types import BIGINT, DOUBLE, INTEGER, UBIGINT, UINTEGER, UTINYINT, Kind

scalar = Topic("ClickHouse's mathematics")

_DURATIONS = (0, 1, 10, 30, 60, 120, 180, 240, 300, 600, 1200, 1800, 3600, 7200, 18_000, 36_000)
_MOST_DIGITS = 300  # a power of ten that a DOUBLE still holds


def _real(value: float) -> Literal:
    return Literal(float(value), DOUBLE)


def _round_float(way: str, value: Expression, digits: Expression) -> Expression:
    """The number is scaled first, so that 2.675 becomes 267.5 although it lies just below."""
    known, type_ = surroundings.constant(digits), value.type
    if known and known.value == 0:
        return call(way, value)
    if known and known.value and known.value > _MOST_DIGITS:
        return value
    unit = cast_to(call("pow", _real(10), call("abs", cast_to(digits, DOUBLE))), type_)
    finer = call("/", call(way, call("*", value, unit)), unit)
    coarser = call("*", call(way, call("/", value, unit)), unit)
    if known and known.value:
        return finer if known.value > 0 else coarser
    return first_true(call("<", digits, Literal(0, INTEGER)), coarser, finer)


def _round(way: str, value: Expression, digits: Expression | None = None) -> Expression:
    value, digits = as_number(value), digits or Literal(0, INTEGER)
    type_ = value.type
    if type_.is_float:
        return _round_float("round_even" if way == "round" else way, value, digits)
    if type_.kind is Kind.DECIMAL:
        result = full_decimal(type_.scale, type_)
        return cast_to(call(way, cast_to(value, result), digits), result)
    if type_.kind is Kind.NULL or (type_.is_integer and constant(digits) == 0):
        return value
    return cast_to(call(way, value, digits), type_)


def _down_to_one_of(value: Expression, steps: list[Expression]) -> Expression:
    branches = [each for step in steps[:0:-1] for each in (call(">=", value, step), step)]
    result = first_true(call("is_null", value), Literal(None, types.NULL), *branches, steps[0])
    return nullable_as(result, value)


def _round_down(value: Expression, steps: Expression) -> Expression:
    known = surroundings.require_constant(steps, "the array of roundDown")
    if not known.value or None in known.value:
        raise ProgrammingError("roundDown needs an array of numbers")
    return _down_to_one_of(
        value, [Literal(each, known.type.element) for each in sorted(known.value)]
    )


def _round_duration(value: Expression) -> Expression:
    return _down_to_one_of(value, [Literal(each, types.USMALLINT) for each in _DURATIONS])


def _round_age(age: Expression) -> Expression:
    group = _down_to_one_of(age, [Literal(each, UTINYINT) for each in (17, 18, 25, 35, 45, 55)])
    return first_true(call("<", age, Literal(1, UTINYINT)), Literal(0, UTINYINT), group)


def _to_power_of_two(value: Expression) -> Expression:
    if not value.type.is_integer:
        raise ProgrammingError(f"roundToExp2 takes an integer, not {value.type}")
    most = types.INTEGER_RANGES[value.type.kind][1].bit_length()
    return _down_to_one_of(value, [Literal(2**each // 2, value.type) for each in range(most + 1)])


def _whole_power(base: int, exponent: Expression) -> Expression:
    powers = tuple([base**each for each in range(64) if base**each < 2**64])
    position = call("+", call("greatest", exponent, Literal(-1, BIGINT)), Literal(1, BIGINT))
    found = call("list_extract", Literal(powers, types.list_of(UBIGINT)), position)
    is_negative = call("<", exponent, Literal(0, BIGINT))
    beyond = cast_to(call("pow", _real(base), exponent), UBIGINT)  # which fails
    return first_true(is_negative, Literal(0, UBIGINT), Coalesce((found, beyond), UBIGINT))


def _of_two_integers(name: str, left: Expression, right: Expression) -> Expression:
    result = call(name, left, right)
    if not (left.type.is_integer and right.type.is_integer):
        return result
    width = min(2 * max(width_of(left.type), width_of(right.type)), width_of(result.type))
    return cast_to(result, integer_type(width, left.type, right.type))


def _extreme(name: str, left: Expression, right: Expression) -> Expression:
    return first_true(
        call("is_null", call("+", left, right)), Literal(None, DOUBLE), call(name, left, right)
    )


def _bucket(value: Expression, low: Expression, high: Expression, count: Expression) -> Expression:
    share = call("/", call("-", value, low), call("-", high, low))
    inside = call("+", call("floor", call("*", share, count)), _real(1))
    below, above = call("<", share, _real(0)), call(">=", share, _real(1))
    return cast_to(first_true(below, _real(0), above, call("+", count, _real(1)), inside), UINTEGER)


def _draw_32_bits(*_: Expression) -> Expression:
    return converted_by_value(call("*", call("random"), _real(2**32)), UINTEGER)


def _draw_64_bits(*_: Expression) -> Expression:
    high, low = (cast_to(_draw_32_bits(), UBIGINT) for _ in range(2))
    return call("|", call("<<", high, Literal(32, UBIGINT)), low)


def _draw_uniform(low: Expression, high: Expression) -> Expression:
    return call("+", low, call("*", call("-", high, low), call("random")))


def _draw_normal(mean: Expression, deviation: Expression) -> Expression:
    """By the method of Box and Muller."""
    radius = call("sqrt", call("*", _real(-2), call("ln", call("-", _real(1), call("random")))))
    angle = call("*", _real(2 * math.pi), call("random"))
    return call("+", mean, call("*", deviation, call("*", radius, call("cos", angle))))


def _draw_once(*_: Expression) -> Expression:
    return surroundings.require_constant(_draw_32_bits(), "randConstant")


def _count_digits(value: Expression) -> Expression:
    whole = holder_of(value) if value.type.kind is Kind.DECIMAL else cast_to(value, types.HUGEINT)
    return cast_to(call("length", cast_to(call("abs", whole), types.VARCHAR)), UTINYINT)


def _if_not_finite(value: Expression, otherwise: Expression) -> Expression:
    return first_true(call("not", call("isfinite", value)), otherwise, value)


for name, aliases, way, doc, answer in [
    ("round", [], "round", "A float's halves go to the even digit, and others away from 0.", 0.2),
    ("roundBankers", [], "round_even", "Halves go to the even digit.", 0.2),
    ("floor", [], "floor", "The number rounded down to so many digits, or none.", 0.2),
    ("ceil", ["ceiling"], "ceil", "The number rounded up to so many digits, or none.", 0.3),
    ("trunc", ["truncate"], "trunc", "The number cut off after so many digits, or none.", 0.2),
]:
    scalar(
        f"clickhouse.{name}",
        aliases=[f"clickhouse.{each}" for each in aliases],
        overloads=[Macro(each, partial(_round, way)) for each in [(ANY,), (ANY, INTEGER)]],
        doc=doc,
        examples={f"{name}(0.25, 1)": answer},
    )
scalar(
    "roundDown",
    overloads=[Macro((ANY, Kind.LIST), _round_down)],
    doc="The greatest element that is not above the number, or else the least of all.",
    examples={"roundDown(5, [1, 4, 9])": 4},
)
for name, expand, doc, answer in [
    ("roundDuration", _round_duration, "Seconds rounded down to 0, 1, 10, 30, 60 and so on.", 30),
    ("roundAge", _round_age, "Years rounded down to 18, 25, 35, 45 or 55. Fewer are 17.", 35),
    ("roundToExp2", _to_power_of_two, "The integer rounded down to a power of two, or 0.", 32),
]:
    scalar(name, overloads=[Macro((ANY,), expand)], doc=doc, examples={f"{name}(40)": answer})
for base in (2, 10):
    scalar(
        f"exp{base}",
        overloads=[Macro((DOUBLE,), partial(call, "pow", _real(base)))],
        doc=f"{base} to the power of the number.",
        examples={f"exp{base}(3)": float(base**3)},
    )
    scalar(
        f"intExp{base}",
        overloads=[Macro((BIGINT,), partial(_whole_power, base))],
        doc=f"{base} to the power of the integer, as an integer.",
        examples={f"intExp{base}(3)": base**3},
    )
for name, answer in [("gcd", 6), ("lcm", 36)]:
    scalar(
        f"clickhouse.{name}",
        overloads=[Macro((ANY, ANY), partial(_of_two_integers, name))],
        doc="The same, in a type twice as wide as the arguments.",
        examples={f"{name}(12, 18)": answer},
    )
for name, picked, answer in [("max2", "greatest", 2), ("min2", "least", 1)]:
    scalar(
        name,
        overloads=[Macro((DOUBLE, DOUBLE), partial(_extreme, picked))],
        doc=f"The {picked} of two numbers, as a DOUBLE. NULL if either is.",
        examples={f"{name}(1, 2)": float(answer)},
    )
scalar(
    "clickhouse.log",
    overloads=[Macro((DOUBLE,), partial(call, "ln"))],
    doc="The natural logarithm.",
    examples={"log(e())": 1.0},
)
scalar(
    "e",
    overloads=[Macro((), partial(_real, math.e))],
    doc="The base of the natural logarithm.",
    examples={"e()": math.e},
)
scalar(
    "sigmoid",
    overloads=[
        Macro(
            (DOUBLE,), lambda x: call("/", _real(1), call("+", _real(1), call("exp", call("-", x))))
        )
    ],
    doc="1 / (1 + exp(-x)).",
    examples={"sigmoid(0)": 0.5},
)
scalar(
    "widthBucket",
    aliases=["width_bucket"],
    overloads=[Macro((DOUBLE,) * 4, _bucket)],
    doc="Which of so many equal buckets between two bounds has the value, from 1. Below them is 0.",
    examples={"widthBucket(7, 0, 10, 5)": 4},
)
scalar(
    "countDigits",
    overloads=[Macro((ANY,), _count_digits)],
    doc="The digits of an integer, or of a DECIMAL without its point.",
    examples={"countDigits(-120)": 3},
)
scalar(
    "isInfinite",
    overloads=[Macro((DOUBLE,), partial(call, "isinf"))],
    doc="Whether the number is infinite.",
    examples={"isInfinite(1 / 0)": True},
)
scalar(
    "ifNotFinite",
    overloads=[Macro((ANY, ANY), _if_not_finite)],
    doc="The first number, or the second if that is infinite or NaN.",
    examples={"ifNotFinite(1 / 0, 7)": 7.0},
)
for name, aliases, draw, doc, end in [
    ("rand", ["rand32"], _draw_32_bits, "A random UInt32 for each row.", 2**32),
    ("rand64", [], _draw_64_bits, "A random UInt64 for each row.", 2**64),
    ("randConstant", [], _draw_once, "A random UInt32 that is the same for every row.", 2**32),
    ("randCanonical", [], lambda *_: call("random"), "The same as `random`.", 1),
]:
    scalar(
        name,
        aliases=aliases,
        overloads=[Macro((), draw), Macro((ANY,), draw)],
        volatile=True,
        doc=f"{doc} An argument changes nothing.",
        examples={f"{name}() < {end}": True},
    )
for name, draw, doc in [
    ("randUniform", _draw_uniform, "A random number between the two."),
    ("randNormal", _draw_normal, "A random number with this mean and standard deviation."),
]:
    scalar(
        name,
        overloads=[Macro((DOUBLE, DOUBLE), draw)],
        volatile=True,
        doc=doc,
        examples={f"{name}(0, 0)": 0.0},
    )
