"""Rounding and the elementary functions."""

import math
from collections.abc import Callable
from decimal import Decimal

from olap._kernels.functions import bins, maths, randomness
from olap.functions.arithmetic import FLOATS, INTEGERS, overflow
from olap.functions.coercion import cast_to
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import ANY, Macro, Nulls, Overload, Signature, Topic
from olap.functions.resolution import call
from olap.functions.surroundings import require_constant
from olap.functions.values import failure, int64s, int128s
from olap.plan.expressions import Call, Cast, Expression, Literal
from olap.types import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    HUGEINT,
    INTEGER,
    MAX_DECIMAL_DIGITS,
    NULL,
    SMALLINT,
    TIMESTAMP,
    TIMESTAMPTZ,
    TINYINT,
    VARCHAR,
    Kind,
    Type,
    decimal,
    list_of,
)

scalar = Topic("Mathematics")

_SIGNED = (TINYINT, SMALLINT, INTEGER, BIGINT, HUGEINT)
_MOMENTS = (DATE, TIMESTAMP, TIMESTAMPTZ)
_MOST_BINS = 1_000_000
_has_seed = False


def _by_name(bound: Call) -> Implementation:
    return Native(maths.loop(bound.name, bound.arguments[0].type.physical), bound.arguments)


def _digits(written: Expression | None = None) -> int:
    """The digits to which a DECIMAL is rounded. They decide its type, so must be known now."""
    match written:
        case None | Literal(value=None):
            return 0
        case Literal(value=int(digits)):
            return digits
        case Cast(argument) if argument.type.is_integer:
            return _digits(argument)
        case Call("-", (argument,)):
            return -_digits(argument)
    return int(require_constant(written, "the digits to round a DECIMAL to").value or 0)


def _rounded_decimal(value: Expression, *written: Expression) -> Signature:
    result = decimal(value.type.precision, min(max(_digits(*written), 0), value.type.scale))
    return Signature([value.type, *(INTEGER for _ in written)], result)


def _nearest_decimal(value: Expression, written: Expression) -> Signature:
    if _digits(written) < 0 and value.type.scale == 0:  # 95 may become 100
        value = cast_to(value, decimal(min(value.type.precision + 1, MAX_DECIMAL_DIGITS), 0))
    return _rounded_decimal(value, written)


def _round_decimal(bound: Call) -> Implementation:
    value, *written = bound.arguments
    digits = _digits(*written)
    dropped = value.type.scale - digits
    if dropped <= 0:
        return value
    if dropped > value.type.precision:
        divisor, multiplier = 1, 0
    else:
        divisor, multiplier = 10**dropped, 10 ** max(-digits, 0)
    return Native(
        maths.loop(f"{bound.name}_decimal", value.type.physical),
        bound.arguments,
        int128s(divisor, multiplier, 10**bound.type.precision - 1),
        overflow(bound) if digits < 0 else None,
    )


def _round_to_digits(bound: Call) -> Implementation:
    kernel = maths.loop(f"{bound.name}_to_digits", bound.type.physical)
    return Native(kernel, bound.arguments, failure=None if bound.type.is_float else overflow(bound))


def has_seed() -> bool:
    """Whether `setseed` may have been called, after which `random` is this process's to draw."""
    return _has_seed


def _restart_random(bound: Call) -> Implementation:
    global _has_seed
    _has_seed = True
    problem = failure("a seed must be between -1 and 1, not {}", bound.arguments)
    return Native(randomness.restart, bound.arguments, failure=problem, makes_nulls=True)


def _bins(bound: Call) -> Implementation:
    wanted = f"a finite range and from 1 to {_MOST_BINS} bins"
    problem = failure(f"cannot cut {{}} to {{}} into {{}} bins: it takes {wanted}", bound.arguments)
    return Native(bins.equal_widths, bound.arguments, int64s(_MOST_BINS), problem)


def _is_infinite_moment(moment: Expression) -> Expression:
    return call("in", moment, Literal("infinity", VARCHAR), Literal("-infinity", VARCHAR))


_TO_WHOLE: list[Overload | Macro] = [
    *(Overload((each,), each, _by_name) for each in FLOATS),
    Overload((Kind.DECIMAL,), _rounded_decimal, _round_decimal),
]


_TO_EXACT_DIGITS: list[Overload | Macro] = [
    *(Overload((each, INTEGER), each, _round_to_digits) for each in INTEGERS),
    Overload((Kind.DECIMAL, INTEGER), _nearest_decimal, _round_decimal),
]


def _to_whole(integers: tuple[Type, ...]) -> list[Overload | Macro]:
    return [*_TO_WHOLE, *(Macro((each,), lambda value: value) for each in integers)]


def _to_digits(
    integers: tuple[Type, ...], rule: Callable[..., Signature]
) -> list[Overload | Macro]:
    return [
        *(Overload((each, INTEGER), each, _round_to_digits) for each in integers + FLOATS),
        Overload((Kind.DECIMAL, INTEGER), rule, _round_decimal),
    ]


scalar(
    "round",
    overloads=_to_whole(_SIGNED) + _to_digits(_SIGNED, _nearest_decimal),
    doc="The nearest number with so many digits after the point, or none. Halves go away from 0.",
    examples={"round(2.5)": 3, "round(1.255, 2)": Decimal("1.26"), "round(1250, -2)": 1300},
)
scalar(
    "round_even",
    aliases=["roundbankers"],
    overloads=_to_whole(_SIGNED) + _to_digits(_SIGNED, _nearest_decimal),
    doc="The nearest number with so many digits after the point. Halves go to the even digit.",
    examples={"round_even(2.5, 0)": 2, "round_even(1350, -2)": 1400},
)
scalar(
    "trunc",
    overloads=_to_whole(INTEGERS) + _to_digits(INTEGERS, _rounded_decimal),
    doc="The number cut off after so many digits past the point, or at the point.",
    examples={"trunc(-2.7)": -2},
)
scalar(
    "floor",
    overloads=_TO_WHOLE + _TO_EXACT_DIGITS,
    doc="The greatest whole number that is not above the argument. An exact one can keep digits.",
    examples={"floor(-2.1)": -3},
)
scalar(
    "ceil",
    aliases=["ceiling"],
    overloads=_TO_WHOLE + _TO_EXACT_DIGITS,
    doc="The least whole number that is not below the argument. An exact one can keep digits.",
    examples={"ceil(2.1)": 3},
)
scalar(
    "sign",
    overloads=[Overload((each,), TINYINT, _by_name) for each in INTEGERS + FLOATS],
    doc="-1, 0 or 1. The sign of NaN is 0.",
    examples={"sign(-4)": -1},
)
scalar(
    "pow",
    aliases=["power", "**", "^"],
    overloads=[Overload((DOUBLE, DOUBLE), DOUBLE, _by_name)],
    doc="The first number to the power of the second.",
    examples={"pow(2, 10)": 1024.0},
)
scalar(
    "atan2",
    overloads=[Overload((DOUBLE, DOUBLE), DOUBLE, _by_name)],
    doc="The angle in radians of the point whose y and x are given.",
    examples={"atan2(0, -1)": math.pi},
)
scalar(
    "hypot",
    overloads=[Overload((DOUBLE, DOUBLE), DOUBLE, _by_name)],
    doc="The square root of the sum of the two squares.",
    examples={"hypot(3, 4)": 5.0},
)
scalar(
    "log",
    overloads=[
        Macro((DOUBLE,), lambda value: call("log10", value)),
        Macro((DOUBLE, DOUBLE), lambda base, x: call("/", call("log10", x), call("log10", base))),
    ],
    doc="The logarithm of the last argument, to the base given first or else to 10.",
    examples={"log(2, 8)": 3.0},
)
scalar(
    "pi",
    overloads=[Macro((), lambda: Literal(math.pi, DOUBLE))],
    doc="The ratio of a circle's circumference to its diameter.",
    examples={"pi()": math.pi},
)
scalar(
    "random",
    overloads=[Overload((), DOUBLE, randomness.fraction)],
    volatile=True,
    doc="A number from 0 up to but not including 1, drawn anew for each row.",
    examples={"floor(random())": 0.0},
)
scalar(
    "setseed",
    overloads=[Overload((DOUBLE,), NULL, _restart_random)],
    nulls=Nulls.ADDED,
    volatile=True,
    doc="Restarts the process's `random` from a seed between -1 and 1, and gives NULL.",
    examples={"setseed(0.42)": None},
)
scalar(
    "equi_width_bins",
    overloads=[Overload((t, t, BIGINT, BOOLEAN), list_of(t), _bins) for t in (BIGINT, DOUBLE)],
    doc="The upper ends of so many equal bins between two numbers, or of about so many round ones.",
    examples={
        "equi_width_bins(0, 10, 3, false)": [3, 6, 10],
        "equi_width_bins(0.1, 2.7, 3, true)": [1.0, 2.0, 3.0],
    },
)
scalar(
    "nextafter",
    overloads=[Overload((each, each), each, _by_name) for each in FLOATS],
    doc="The float next to the first number, in the direction of the second.",
    examples={"nextafter(1::DOUBLE, 2)": 1.0000000000000002},
)
scalar(
    "fmod",
    overloads=[Overload((each, each), each, _by_name) for each in FLOATS],
    doc="The remainder in floating point, with the sign of the divisor.",
    examples={"fmod(-5.5, 2)": 0.5},
)
scalar(
    "fdiv",
    overloads=[Macro((ANY, ANY), lambda a, b: call("floor", call("/", a, b)))],
    doc="The quotient in floating point, rounded down.",
    examples={"fdiv(-7, 2)": -4.0},
)
scalar(
    "degrees",
    overloads=[Macro((DOUBLE,), lambda x: call("*", x, Literal(180 / math.pi, DOUBLE)))],
    doc="An angle in radians as one in degrees.",
    examples={"degrees(pi())": 180.0},
)
scalar(
    "radians",
    overloads=[Macro((DOUBLE,), lambda x: call("*", x, Literal(math.pi / 180, DOUBLE)))],
    doc="An angle in degrees as one in radians.",
    examples={"radians(180)": math.pi},
)

for name, doc, example, answer in [
    ("sqrt", "The square root, or NaN for a negative number.", "sqrt(16)", 4.0),
    ("cbrt", "The cube root.", "cbrt(-8)", -2.0),
    ("exp", "e to the power of the number.", "exp(0)", 1.0),
    ("ln", "The natural logarithm, or NaN for a negative number.", "ln(1)", 0.0),
    ("log2", "The logarithm to base 2.", "log2(8)", 3.0),
    ("log10", "The logarithm to base 10.", "log10(1000)", 3.0),
    ("sin", "The sine of an angle in radians.", "sin(0)", 0.0),
    ("cos", "The cosine of an angle in radians.", "cos(0)", 1.0),
    ("tan", "The tangent of an angle in radians.", "tan(0)", 0.0),
    ("asin", "The angle in radians that has this sine.", "asin(1)", math.pi / 2),
    ("acos", "The angle in radians that has this cosine.", "acos(1)", 0.0),
    ("atan", "The angle in radians that has this tangent.", "atan(0)", 0.0),
    ("cot", "The cotangent of an angle in radians.", "cot(0)", math.inf),
    ("sinh", "The hyperbolic sine.", "sinh(0)", 0.0),
    ("cosh", "The hyperbolic cosine.", "cosh(0)", 1.0),
    ("tanh", "The hyperbolic tangent.", "tanh(0)", 0.0),
    ("asinh", "The number that has this hyperbolic sine.", "asinh(0)", 0.0),
    ("acosh", "The number that has this hyperbolic cosine.", "acosh(1)", 0.0),
    ("atanh", "The number that has this hyperbolic tangent.", "atanh(0)", 0.0),
    ("gamma", "The gamma function: the factorial of one less.", "gamma(5)", 24.0),
    ("lgamma", "The natural logarithm of the gamma function's magnitude.", "lgamma(2)", 0.0),
    ("erf", "The error function.", "erf(0)", 0.0),
    ("erfc", "One minus the error function.", "erfc(0)", 1.0),
    ("expm1", "`exp(x) - 1`, which stays exact near 0.", "expm1(0)", 0.0),
    ("log1p", "`ln(1 + x)`, which stays exact near 0.", "log1p(0)", 0.0),
    ("even", "The next even number away from 0.", "even(-2.1)", -4.0),
]:
    scalar(
        name,
        aliases=["tgamma"] if name == "gamma" else [],
        overloads=[Overload((DOUBLE,), DOUBLE, _by_name)],
        doc=doc,
        examples={example: answer},
    )

scalar(
    "signbit",
    overloads=[Overload((DOUBLE,), BOOLEAN, _by_name)],
    doc="Whether the number's sign is minus, as that of a zero or a NaN can be too.",
    examples={"signbit(-(0::DOUBLE))": True},
)
scalar(
    "isnan",
    overloads=[Overload((DOUBLE,), BOOLEAN, _by_name)],
    doc="Whether the number is NaN.",
    examples={"isnan(0 / 0)": True},
)
scalar(
    "isinf",
    overloads=[
        Overload((DOUBLE,), BOOLEAN, _by_name),
        *(Macro((each,), _is_infinite_moment) for each in _MOMENTS),
    ],
    doc="Whether the number or date is infinite.",
    examples={"isinf(1 / 0)": True, "isinf(DATE '-infinity')": True},
)
scalar(
    "isfinite",
    overloads=[
        Overload((DOUBLE,), BOOLEAN, _by_name),
        *(Macro((each,), lambda moment: call("not", call("isinf", moment))) for each in _MOMENTS),
    ],
    doc="Whether the number or date is neither infinite nor NaN.",
    examples={"isfinite(1e308)": True, "isfinite(TIMESTAMP '2024-02-29 12:00')": True},
)
