"""ClickHouse's functions on the bits of integers. Bits that do not fit the result are dropped."""

from collections.abc import Callable
from functools import partial, reduce

from olap._kernels.functions import bit_patterns
from olap.errors import NotSupportedError
from olap.functions.clickhouse.representations import (
    UNSIGNED,
    as_number,
    integer_type,
    width_of,
    wrapped,
)
from olap.functions.coercion import cast_to
from olap.functions.registry import ANY, MORE, Body, Macro, Nulls, Topic
from olap.functions.resolution import bind_with_lambda, call
from olap.functions.unspelled import declare_unspelled
from olap.plan.expressions import And, Call, Expression, Literal, Or
from olap.types import BIGINT, HUGEINT, NULL, UBIGINT, UTINYINT, VARCHAR, Kind, Type, list_of

scalar = Topic("ClickHouse's bit functions")

_SHIFT_LEFT = declare_unspelled("shift_word_left", bit_patterns.shift_left, Nulls.PROPAGATED)
_ONE = Literal(1, UBIGINT)


def _of_integers(expand: Callable[..., Expression]) -> Callable[..., Expression]:
    def checked(*arguments: Expression) -> Expression:
        numbers = [as_number(each) for each in arguments]
        if any(each.type.kind is Kind.NULL for each in numbers):
            return Literal(None, NULL)
        for each in numbers:
            if not each.type.is_integer or each.type == HUGEINT:
                raise NotSupportedError(f"a bit function of {each.type} is not supported")
        return expand(*numbers)

    return checked


def _result_type(left: Expression, right: Expression) -> Type:
    return integer_type(max(width_of(left.type), width_of(right.type)), left.type, right.type)


def _word(value: Expression) -> Expression:
    """The value's own bits, with zeros above them."""
    return cast_to(wrapped(value, UNSIGNED[width_of(value.type)]), UBIGINT)


def _combine(name: str, left: Expression, right: Expression) -> Expression:
    type_ = _result_type(left, right)
    return call(name, wrapped(left, type_), wrapped(right, type_))


def _shift_left(value: Expression, distance: Expression) -> Expression:
    distance64 = cast_to(distance, UBIGINT)
    moved = Call(_SHIFT_LEFT, (wrapped(value, UBIGINT), distance64), UBIGINT)
    is_inside = call("<", distance64, Literal(width_of(value.type), UBIGINT))
    return wrapped(call("*", moved, cast_to(is_inside, UBIGINT)), _result_type(value, distance))


def _rotate_left(value: Expression, distance: Expression) -> Expression:
    type_ = _result_type(value, distance)
    bits, width = _word(wrapped(value, type_)), Literal(width_of(type_), UBIGINT)
    up = call("%", wrapped(distance, UBIGINT), width)
    low = call(">>", bits, call("-", width, up))
    return wrapped(call("|", Call(_SHIFT_LEFT, (bits, up), UBIGINT), low), type_)


def _rotate_right(value: Expression, distance: Expression) -> Expression:
    opposite = call("-", cast_to(distance, BIGINT))
    return _rotate_left(value, wrapped(opposite, distance.type))


def _count(value: Expression) -> Expression:
    return cast_to(call("bit_count", wrapped(_word(value), BIGINT)), UTINYINT)


def _test(value: Expression, position: Expression) -> Expression:
    return call("=", call("&", call(">>", _word(value), cast_to(position, UBIGINT)), _ONE), _ONE)


def _test_each(join: type[And | Or], value: Expression, *positions: Expression) -> Expression:
    return reduce(lambda a, b: join((a, b)), [_test(value, each) for each in positions])


def _positions(value: Expression) -> Expression:
    places = Literal(tuple(range(width_of(value.type))), list_of(UBIGINT))
    return bind_with_lambda("list_filter", Body(1, lambda at: _test(value, at[0])), [places])


def _powers(value: Expression) -> Expression:
    power = Body(1, lambda at: wrapped(Call(_SHIFT_LEFT, (_ONE, at[0]), UBIGINT), value.type))
    return bind_with_lambda("list_transform", power, [_positions(value)])


def _listed_powers(value: Expression) -> Expression:
    return call("array_to_string", _powers(value), Literal(",", VARCHAR))


def _distance(left: Expression, right: Expression) -> Expression:
    return _count(call("xor", wrapped(left, UBIGINT), wrapped(right, UBIGINT)))


_OF_TWO: list[tuple[str, Callable[..., Expression], str, int]] = [
    ("bitAnd", partial(_combine, "&"), "The bits that are set in both integers.", 2),
    ("bitOr", partial(_combine, "|"), "The bits that are set in either integer.", 7),
    ("bitXor", partial(_combine, "xor"), "The bits that are set in just one integer.", 5),
    ("bitShiftLeft", _shift_left, "The bits moved up.", 48),
    ("bitShiftRight", partial(_combine, ">>"), "The bits moved down.", 0),
    ("bitRotateLeft", _rotate_left, "The bits moved up, with the highest coming round.", 48),
    ("bitTest", _test, "Whether the bit at that place, from 0, is set.", False),
    ("bitHammingDistance", _distance, "The number of bits in which the integers differ.", 2),
]
for name, expand, doc, answer in _OF_TWO:
    scalar(
        name,
        overloads=[Macro((ANY, ANY), _of_integers(expand))],
        doc=doc,
        examples={f"{name}(6, 3)": answer},
    )
scalar(
    "bitRotateRight",
    overloads=[Macro((ANY, ANY), _of_integers(_rotate_right))],
    doc="The bits moved down, with the lowest coming round.",
    examples={"bitRotateRight(toUInt8(3), toUInt8(1))": 129},
)
scalar(
    "bitNot",
    overloads=[Macro((ANY,), _of_integers(partial(call, "~")))],
    doc="The integer with every bit flipped.",
    examples={"bitNot(toUInt8(5))": 250},
)
scalar(
    "bitCount",
    overloads=[Macro((ANY,), _of_integers(_count))],
    doc="The number of bits that are set.",
    examples={"bitCount(toInt8(-1))": 8},
)
for which, test, answer in [
    ("All", partial(_test_each, And), False),
    ("Any", partial(_test_each, Or), True),
]:
    scalar(
        f"bitTest{which}",
        overloads=[Macro((ANY, ANY, MORE), _of_integers(test))],
        doc=f"Whether {which.lower()} of the bits at those places are set.",
        examples={f"bitTest{which}(5, 0, 1)": answer},
    )
for name, listing, doc, of_six in [
    ("bitPositionsToArray", _positions, "The places of the bits that are set.", [1, 2]),
    ("bitmaskToArray", _powers, "The powers of two that add up to the integer.", [2, 4]),
    ("bitmaskToList", _listed_powers, "The same as text, with commas between them.", "2,4"),
]:
    scalar(
        name,
        overloads=[Macro((ANY,), _of_integers(listing))],
        doc=doc,
        examples={f"{name}(6)": of_six},
    )
