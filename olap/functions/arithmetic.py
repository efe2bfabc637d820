"""The arithmetic and bit operators, for numbers and for dates and times."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import pairwise

from olap import types
from olap._kernels.functions import arithmetic as kernels
from olap.errors import DataError, Error
from olap.functions import surroundings
from olap.functions.coercion import as_decimal
from olap.functions.implementation import Implementation, Native, operation_loop
from olap.functions.registry import Macro, Overload, Signature, Topic
from olap.functions.values import constant, failure, int128s, show
from olap.plan.expressions import Call, Expression, walk
from olap.types import (
    DOUBLE,
    FLOAT,
    MAX_DECIMAL_DIGITS,
    MAX_INT64_DECIMAL_DIGITS,
    Kind,
    Type,
)

scalar = Topic("Arithmetic")

INTEGERS = tuple(Type(kind) for kind in types.INTEGER_RANGES)
FLOATS = (FLOAT, DOUBLE)
_NEXT_SIGNED = dict(pairwise(INTEGERS[:5]))
_DECIMALS = (Kind.DECIMAL, Kind.DECIMAL)

Compute = Callable[[Call], Implementation]
_loop = partial(operation_loop, kernels.loop)


def same_type(*arguments: Expression) -> Signature:
    """The typing rule of a function whose result has the type of its first argument."""
    return Signature([each.type for each in arguments], arguments[0].type)


def overflow(bound: Call) -> Callable[..., Error]:
    """The error of a call whose result does not fit its type."""
    slots = ["{}"] * len(bound.arguments)
    if bound.name.isidentifier() or len(slots) == 1:
        written = f"{bound.name}({', '.join(slots)})"
    else:
        written = f" {bound.name} ".join(slots)
    return failure(f"overflow: {written} is out of range for {bound.type}", bound.arguments)


def _plain(operation: str) -> Compute:
    return lambda bound: Native(_loop(operation, bound.type.physical), bound.arguments)


def _checked(operation: str) -> Compute:
    def compute(bound: Call) -> Implementation:
        kernel = _loop(f"checked_{operation}", bound.type.physical)
        return Native(kernel, bound.arguments, failure=overflow(bound))

    return compute


def _numeric_overloads(operation: str, arity: int) -> list[Overload]:
    return [
        *(Overload((each,) * arity, each, _checked(operation)) for each in INTEGERS),
        *(Overload((each,) * arity, each, _plain(operation)) for each in FLOATS),
    ]


def _negated(value: Expression) -> Signature:
    """A constant that is the lowest of its type takes a wider one, as in DuckDB."""
    type_, wider = value.type, _NEXT_SIGNED.get(value.type)
    if wider and not any(isinstance(e, Call) and e.name.isidentifier() for e in walk(value)):
        with suppress(DataError):  # which is for the rows that reach it to raise
            known = surroundings.constant(value)
            type_ = wider if known and known.value == types.INTEGER_RANGES[type_.kind][0] else type_
    return Signature([type_], type_)


def _operand_for(argument: Type, scale: int, result: Type) -> Type:
    """The DECIMAL that an operand is cast to: of that scale, and as wide in memory as the result.

    Its precision stays as low as it can be, since that is how a kernel knows to skip its checks.
    """
    argument = as_decimal(argument)
    precision = min(argument.precision - argument.scale + scale, MAX_DECIMAL_DIGITS)
    if result.precision > MAX_INT64_DECIMAL_DIGITS:
        precision = max(precision, MAX_INT64_DECIMAL_DIGITS + 1)
    return types.decimal(precision, scale)


def _aligned_digits(*arguments: Expression) -> tuple[int, int]:
    """The precision and scale that hold each argument exactly. The precision may pass 38."""
    decimals = [as_decimal(each.type) for each in arguments]
    scale = max(each.scale for each in decimals)
    return max(each.precision - each.scale for each in decimals) + scale, scale


def _decimal_sum(left: Expression, right: Expression) -> Signature:
    precision, scale = _aligned_digits(left, right)
    result = types.decimal(min(precision + 1, MAX_DECIMAL_DIGITS), scale)
    return Signature([_operand_for(each.type, scale, result) for each in (left, right)], result)


def _decimal_product(left: Expression, right: Expression) -> Signature:
    a, b = as_decimal(left.type), as_decimal(right.type)
    scale = a.scale + b.scale
    if scale > MAX_DECIMAL_DIGITS:
        raise DataError(f"{a} * {b} needs a scale of {scale}, and 38 is the most. Cast to DOUBLE")
    # Operands of 64 bits give a product of 64 bits: an overflow is rare, and 128 bits are slow.
    narrow = max(a.precision, b.precision, scale + 1) <= MAX_INT64_DECIMAL_DIGITS
    widest = MAX_INT64_DECIMAL_DIGITS if narrow else MAX_DECIMAL_DIGITS
    result = types.decimal(min(a.precision + b.precision, widest), scale)
    return Signature([_operand_for(each, each.scale, result) for each in (a, b)], result)


def _decimal_remainder(left: Expression, right: Expression) -> Signature:
    precision, scale = _aligned_digits(left, right)
    result = types.decimal(precision, scale) if precision <= MAX_DECIMAL_DIGITS else DOUBLE
    return Signature([result, result], result)


def _decimal(operation: str, extreme: Callable[[int, int], int]) -> Compute:
    """`extreme` gives the greatest magnitude of a result from those of the operands."""

    def compute(bound: Call) -> Implementation:
        left, right = (
            abs(constant(each) or 10**each.type.precision - 1) for each in bound.arguments
        )
        limit = 10**bound.type.precision - 1
        if extreme(left, right) <= limit:
            return _plain(operation)(bound)
        kernel = _loop(f"bounded_{operation}", bound.type.physical)
        return Native(kernel, bound.arguments, int128s(limit), overflow(bound))

    return compute


def _dividing(operation: str) -> Compute:
    def compute(bound: Call) -> Implementation:
        left, right = bound.arguments

        def error(dividend: object, divisor: object) -> Error:
            if divisor != 0:
                return overflow(bound)(dividend, divisor)
            return DataError(
                f"division by zero: {show(dividend, left.type)} {bound.name} 0. "
                "nullif(divisor, 0) gives NULL instead"
            )

        safe = constant(right) not in (None, 0, -1)
        kernel = _loop(f"checked_{operation}", bound.type.physical)
        return Native(kernel, bound.arguments, failure=None if safe else error)

    return compute


scalar(
    "+",
    aliases=["add"],
    overloads=[
        *_numeric_overloads("add", 2),
        Overload(_DECIMALS, _decimal_sum, _decimal("add", int.__add__)),
        *(Macro((each,), lambda value: value) for each in INTEGERS + FLOATS),
        Macro((Kind.DECIMAL,), lambda value: value),
    ],
    doc="The sum.",
    examples={"1.25 + 2": Decimal("3.25")},
)
scalar(
    "-",
    aliases=["subtract"],
    overloads=[
        *_numeric_overloads("subtract", 2),
        Overload(_DECIMALS, _decimal_sum, _decimal("subtract", int.__add__)),
        *(Overload((each,), _negated, _checked("negate")) for each in INTEGERS),
        *(Overload((each,), each, _plain("negate")) for each in FLOATS),
        Overload((Kind.DECIMAL,), same_type, _plain("negate")),
    ],
    doc="The difference, or with one operand the negation.",
    examples={"-(3 - 5)": 2},
)
scalar(
    "*",
    aliases=["multiply"],
    overloads=[
        *_numeric_overloads("multiply", 2),
        Overload(_DECIMALS, _decimal_product, _decimal("multiply", int.__mul__)),
    ],
    doc="The product. That of two DECIMALs of up to 18 digits must fit in 18 digits.",
    examples={"1.5 * 1.5": Decimal("2.25")},
)
scalar(
    "/",
    overloads=[
        *(Overload((each, each), each, _plain("divide")) for each in FLOATS),
    ],
    doc="The quotient in floating point, where dividing by zero gives infinity or NaN.",
    examples={"7 / 2": 3.5, "1 / 0": float("inf")},
)
scalar(
    "//",
    aliases=["divide"],
    overloads=[Overload((each, each), each, _dividing("divide")) for each in INTEGERS + FLOATS],
    doc="The quotient, which for integers is rounded towards zero. Dividing by zero is an error.",
    examples={"-7 // 2": -3},
)
scalar(
    "%",
    aliases=["mod"],
    overloads=[
        *(Overload((each, each), each, _dividing("remainder")) for each in INTEGERS),
        *(Overload((each, each), each, _plain("remainder")) for each in FLOATS),
        Overload(_DECIMALS, _decimal_remainder, _dividing("remainder")),
    ],
    doc="The remainder, with the sign of the dividend.",
    examples={"-7 % 3": -1, "5.5 % 2": Decimal("1.5")},
)
scalar(
    "abs",
    aliases=["@"],
    overloads=[*_numeric_overloads("abs", 1), Overload((Kind.DECIMAL,), same_type, _plain("abs"))],
    doc="The absolute value.",
    examples={"abs(-17)": 17},
)
scalar(
    "&",
    overloads=[Overload((each, each), each, _plain("and")) for each in INTEGERS],
    doc="The bits that are set in both integers.",
    examples={"12 & 10": 8},
)
scalar(
    "|",
    overloads=[Overload((each, each), each, _plain("or")) for each in INTEGERS],
    doc="The bits that are set in either integer.",
    examples={"12 | 10": 14},
)
scalar(
    "xor",
    overloads=[Overload((each, each), each, _plain("xor")) for each in INTEGERS],
    doc="The bits that are set in just one of the integers.",
    examples={"xor(12, 10)": 6},
)
scalar(
    "~",
    overloads=[Overload((each,), each, _plain("invert")) for each in INTEGERS],
    doc="The integer with every bit flipped.",
    examples={"~5": -6},
)
scalar(
    "<<",
    overloads=[Overload((each, each), each, _checked("shift_left")) for each in INTEGERS],
    doc="The bits moved left. Neither operand may be negative, and no set bit may be lost.",
    examples={"3 << 4": 48},
)
scalar(
    ">>",
    overloads=[Overload((each, each), each, _plain("shift_right")) for each in INTEGERS],
    doc="The bits moved right. A distance that is negative or past the type's width gives 0.",
    examples={"48 >> 4": 3},
)
