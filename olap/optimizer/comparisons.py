"""Expression rules that bring a comparison to the form `column <operator> constant`.

That is the form with the fastest kernels, and the one that scans and estimates understand.
"""

import math

from olap.plan.expressions import Call, Cast, Column, Expression, Literal
from olap.types import BOOLEAN, INTEGER_RANGES, Kind, Type

# Each comparison, and the one that means the same with its arguments exchanged.
MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

_MICROSECONDS_PER_DAY = 86_400 * 10**6
# The days that a TIMESTAMP holds, with room to spare: its infinities are not among them.
_FINITE_DAYS = 100_000_000
_EXACT_IN_DOUBLE = 2**53


def restricted_column(condition: Expression) -> Column | None:
    """The column of `column <operator> constant` or of `column IN (constants)`."""
    if type(condition) is Call and (condition.name in MIRRORED or condition.name == "in"):
        arguments = condition.arguments
        if type(arguments[0]) is Column and type(arguments[-1]) is Literal:
            return arguments[0]
    return None


def move_constant_right(call: Call) -> Expression:
    """1 < x  ->  x > 1;  x = NULL  ->  NULL

    The mirrored comparison means the same. Kernels, indexes and estimates expect that form.
    """
    if call.name not in MIRRORED:
        return call
    left, right = call.arguments
    if isinstance(right, Literal):
        return Literal(None, BOOLEAN) if right.value is None else call
    if isinstance(left, Literal):
        return Call(MIRRORED[call.name], (right, left), BOOLEAN)
    return call


def narrow_comparison(call: Call) -> Expression:
    """CAST(x AS DECIMAL(12,1)) < 2.5  ->  x < 3

    Only for casts that multiply the physical value by a constant, and so keep order and equality.
    """
    if call.name not in MIRRORED and call.name != "in":
        return call
    cast, *constants = call.arguments
    if not isinstance(cast, Cast) or cast.lenient or not constants:
        return call
    own = cast.argument.type
    factor = widening_factor(own, cast.type)
    if factor is None:
        return call
    low, high = value_range(own)
    narrowed = []
    for constant in constants:
        if not isinstance(constant, Literal) or constant.value is None:
            return call
        if not math.isfinite(constant.value):
            return call
        value = math.floor(constant.value) // factor
        if value * factor != constant.value:
            if call.name in ("<", ">="):
                value += 1
            elif call.name not in ("<=", ">"):
                return call
        if not low <= value <= high:
            return call
        narrowed.append(Literal(value, own))
    return Call(call.name, (cast.argument, *narrowed), BOOLEAN)


def widening_factor(source: Type, target: Type) -> int | None:
    """What a cast that keeps every value multiplies the physical value by."""
    if source.kind is Kind.DATE:
        return _MICROSECONDS_PER_DAY if target.kind is Kind.TIMESTAMP else None
    if source.is_integer and target.kind is Kind.DOUBLE:
        return 1 if value_range(source)[1] < _EXACT_IN_DOUBLE else None
    if not (is_exact(source) and is_exact(target)) or target.scale < source.scale:
        return None
    factor: int = 10 ** (target.scale - source.scale)
    (low, high), (lowest, highest) = value_range(source), value_range(target)
    return factor if lowest <= low * factor and high * factor <= highest else None


def is_exact(type_: Type) -> bool:
    return type_.is_integer or type_.kind is Kind.DECIMAL


def value_range(type_: Type) -> tuple[int, int]:
    if type_.kind is Kind.DATE:
        return -_FINITE_DAYS, _FINITE_DAYS
    if type_.kind is Kind.DECIMAL:
        return 1 - 10**type_.precision, 10**type_.precision - 1
    return INTEGER_RANGES[type_.kind]
