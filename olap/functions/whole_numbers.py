"""Exact functions of integers and decimals, beyond the operators."""

from decimal import Decimal

from olap._kernels.functions import integer_maths
from olap.errors import DataError, Error, ProgrammingError
from olap.functions.arithmetic import overflow
from olap.functions.coercion import as_decimal, cast_to
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import Overload, Signature, Topic
from olap.functions.surroundings import require_constant
from olap.functions.values import failure, int128s
from olap.plan.expressions import Call, Expression
from olap.types import (
    BIGINT,
    HUGEINT,
    INTEGER,
    MAX_DECIMAL_DIGITS,
    MAX_INT64_DECIMAL_DIGITS,
    SMALLINT,
    TINYINT,
    Kind,
    decimal,
)

scalar = Topic("Mathematics")

_LEAST_QUOTIENT_SCALE = 6


def _checked(bound: Call) -> Implementation:
    kernel = integer_maths.loop(bound.name, bound.arguments[0].type.physical)
    return Native(kernel, bound.arguments, failure=overflow(bound))


def _counting(bound: Call) -> Implementation:
    def error(*values: int) -> Error:
        if min(values) < 0:
            return DataError(f"{bound.name} takes no negative number, such as {min(values)}")
        return overflow(bound)(*values)

    return Native(integer_maths.loop(bound.name, INTEGER.physical), bound.arguments, failure=error)


def _bit_count(bound: Call) -> Implementation:
    return Native(integer_maths.loop(bound.name, bound.arguments[0].type.physical), bound.arguments)


def _quotient_type(dividend: Expression, divisor: Expression, *wanted: Expression) -> Signature:
    """The operands get 128 bits, and so does the kernel's result, which a cast then narrows."""
    a, b = as_decimal(dividend.type), as_decimal(divisor.type)
    scale = max(_LEAST_QUOTIENT_SCALE, a.scale + b.precision + 1)
    if wanted:
        scale = require_constant(wanted[0], "the scale of decimal_division").value
        if scale is None or scale < 0:
            raise ProgrammingError("the scale of decimal_division must be 0 or more")
    precision = a.precision - a.scale + b.scale + scale
    if precision > MAX_DECIMAL_DIGITS:
        raise ProgrammingError(
            f"{a} / {b} to a scale of {scale} needs {precision} digits, and 38 is the most."
            " Give decimal_division a lower scale as its third argument"
        )
    operands = [decimal(MAX_DECIMAL_DIGITS, each.scale) for each in (a, b)]
    return Signature([*operands, *(INTEGER for _ in wanted)], decimal(max(precision, 1), scale))


def _quotient(bound: Call) -> Implementation:
    dividend, divisor = bound.arguments[:2]
    if bound.type.precision <= MAX_INT64_DECIMAL_DIGITS:
        wide = decimal(MAX_DECIMAL_DIGITS, bound.type.scale)
        return cast_to(Call(bound.name, bound.arguments, wide), bound.type)
    shift = bound.type.scale - dividend.type.scale + divisor.type.scale
    return Native(
        integer_maths.loop(bound.name, bound.type.physical),
        (dividend, divisor),
        int128s(shift, 10**bound.type.precision - 1),
        failure("division by zero: decimal_division({}, {})", (dividend, divisor)),
    )


scalar(
    "gcd",
    aliases=["greatest_common_divisor"],
    overloads=[Overload((each, each), each, _checked) for each in (BIGINT, HUGEINT)],
    doc="The greatest common divisor.",
    examples={"gcd(42, -57)": 3},
)
scalar(
    "lcm",
    aliases=["least_common_multiple"],
    overloads=[Overload((each, each), each, _checked) for each in (BIGINT, HUGEINT)],
    doc="The least common multiple.",
    examples={"lcm(4, 6)": 12},
)
scalar(
    "factorial",
    overloads=[Overload((INTEGER,), HUGEINT, _counting)],
    doc="The product of the numbers from 1 to the argument, which is at most 33.",
    examples={"factorial(5)": 120},
)
scalar(
    "binom",
    overloads=[Overload((INTEGER, INTEGER), HUGEINT, _counting)],
    doc="The number of ways to choose the second number of things from the first.",
    examples={"binom(5, 2)": 10},
)
scalar(
    "bit_count",
    overloads=[
        *(Overload((each,), TINYINT, _bit_count) for each in (TINYINT, SMALLINT, INTEGER, BIGINT)),
        Overload((HUGEINT,), SMALLINT, _bit_count),
    ],
    doc="The number of bits that are set.",
    examples={"bit_count(13)": 3, "bit_count(-1::TINYINT)": 8},
)
scalar(
    "decimal_division",
    overloads=[
        Overload((Kind.DECIMAL, Kind.DECIMAL, *scale), _quotient_type, _quotient)
        for scale in ((), (INTEGER,))
    ],
    doc="The quotient as a DECIMAL, of the given scale or at least 6. Halves go to even.",
    examples={"decimal_division(1.0, 8.0, 2)": Decimal("0.12")},
)
