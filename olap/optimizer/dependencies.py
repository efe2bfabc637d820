"""How the value of one expression follows from that of another.

Invariant: the safe answer is always allowed, and a function that is not listed has no property.
"""

import math
from collections.abc import Mapping
from functools import partial
from itertools import islice
from typing import NamedTuple

from olap.optimizer.comparisons import is_exact, widening_factor
from olap.plan.expressions import (
    Call,
    Cast,
    Column,
    Expression,
    Literal,
    map_operands,
    operands,
    walk,
)
from olap.types import (
    BOOLEAN,
    DATE,
    DOUBLE,
    TIMESTAMP,
    TIMESTAMP_MS,
    TIMESTAMP_NS,
    TIMESTAMP_S,
    UUID,
    VARCHAR,
    Kind,
    Type,
)

RISING, UNORDERED, FALLING = 1, 0, -1

# From coarse to fine. None has a time zone, in which the clock can go back.
_MOMENTS = (DATE, TIMESTAMP_S, TIMESTAMP_MS, TIMESTAMP, TIMESTAMP_NS)
_TRUNCATIONS = frozenset({"second", "minute", "hour", "day", "week", "month", "quarter", "year"})
_MAX_PARTS = 64


class Step(NamedTuple):
    """A function of one operand, whose other arguments are constants.

    It is NULL exactly where the operand is, and can fail only by overflowing. Equal operands are
    identical, and so are equal results: there is no NaN or -0.0 to think of.
    """

    operand: Expression
    direction: int  # as the operand rises, the result never goes the other way
    is_injective: bool


def last_step(expression: Expression) -> Step | None:
    """The outermost function of the expression, if it is one whose behaviour is known."""
    step = _step_of(expression)
    return step if step and is_small(expression) else None


def is_small(expression: Expression) -> bool:
    """Whether to take it apart: each step of that walks all the rest."""
    return next(islice(walk(expression), _MAX_PARTS, None), None) is None


def _step_of(expression: Expression) -> Step | None:
    match expression:
        case Cast(argument, target, lenient=False):
            return _of_cast(argument, target)
        case Call(name, (operand,)):
            return _of_unary(name, operand)
        case Call(name, (operand, Literal() as constant)) if constant.value is not None:
            return _of_operator(name, operand, constant)
        case Call(name, (Literal() as constant, operand)) if constant.value is not None:
            return _after_constant(name, constant, operand)
    return None


def with_operand(expression: Expression, operand: Expression) -> Expression:
    """The same function of another operand, for one whose other arguments are constants."""
    return map_operands(expression, lambda old: old if isinstance(old, Literal) else operand)


def in_terms_of(expression: Expression, known: Mapping[Expression, Column]) -> Expression | None:
    """The expression over the columns that hold `known` parts of it. None if it reads more."""
    return _replaced(known, expression) if follows_from(expression, known) else None


def follows_from(expression: Expression, known: Mapping[Expression, object]) -> bool:
    if expression in known:
        return True
    if isinstance(expression, Column):
        return False
    return all(follows_from(operand, known) for operand in operands(expression))


def _replaced(known: Mapping[Expression, Column], expression: Expression) -> Expression:
    return known.get(expression) or map_operands(expression, partial(_replaced, known))


def _of_cast(argument: Expression, target: Type) -> Step | None:
    source = argument.type
    if isinstance(argument, Literal):
        return None
    if source in _MOMENTS and target in _MOMENTS:
        return Step(argument, RISING, _MOMENTS.index(source) <= _MOMENTS.index(target))
    if is_exact(source) and widening_factor(source, target) is not None:
        return Step(argument, RISING, True)
    if source.is_integer and target == DOUBLE:
        return Step(argument, RISING, False)
    has_own_text = is_exact(source) or source.kind is Kind.ENUM
    if target == VARCHAR and (has_own_text or source in (BOOLEAN, UUID, *_MOMENTS)):
        return Step(argument, UNORDERED, True)
    return None


def _of_unary(name: str, operand: Expression) -> Step | None:
    if isinstance(operand, Literal) or not is_exact(operand.type):
        return None
    if name in ("-", "~"):
        return Step(operand, FALLING, True)
    return Step(operand, UNORDERED, True) if name == "hex" else None


def _of_operator(name: str, operand: Expression, constant: Literal) -> Step | None:
    """For `operand <name> constant`."""
    if isinstance(operand, Literal):
        return None
    if operand.type == constant.type == VARCHAR:
        return Step(operand, UNORDERED, True) if name == "||" else None
    if name in ("+", "-") and _is_plain_distance(operand.type, constant):
        return Step(operand, RISING, True)
    sign = _sign(constant)
    if sign and is_exact(operand.type) and is_exact(constant.type):
        if name in ("*", "//"):
            return Step(operand, sign, name == "*")
        return Step(operand, UNORDERED, True) if name == "xor" else None
    # One rounding of a whole number keeps order. A second could underflow to both 0.0 and -0.0.
    if sign and _is_whole_double(operand) and name in ("+", "-", "*", "/"):
        return Step(operand, sign if name in ("*", "/") else RISING, False)
    return None


def _after_constant(name: str, constant: Literal, operand: Expression) -> Step | None:
    """For `constant <name> operand`."""
    if name in ("+", "*", "xor"):
        return _of_operator(name, operand, constant)
    if name == "-" and is_exact(operand.type) and is_exact(constant.type):
        return Step(operand, FALLING, True)
    if name == "||" and operand.type == constant.type == VARCHAR:
        return Step(operand, RISING, True)
    if name == "date_trunc" and operand.type in _MOMENTS and constant.value in _TRUNCATIONS:
        return Step(operand, RISING, False)
    return None


def _is_plain_distance(type_: Type, constant: Literal) -> bool:
    """Months are not: a month after 30 January and one after the 31st are the same day."""
    if constant.type.kind is Kind.INTERVAL:
        return type_ == TIMESTAMP and not constant.value[0]
    return is_exact(constant.type) and (is_exact(type_) or type_ == DATE)


def _is_whole_double(expression: Expression) -> bool:
    match expression:
        case Cast(argument, target):
            return target == DOUBLE and argument.type.is_integer
    return False


def _sign(constant: Literal) -> int:
    """0 also for what is not a finite number."""
    if not constant.type.is_numeric or not math.isfinite(constant.value):
        return 0
    return int(constant.value > 0) - int(constant.value < 0)
