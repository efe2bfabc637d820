"""One element of an array, and what the other functions on arrays are written with.

A position counts from 1, or if it is negative from the end. Where there is no element, ClickHouse
gives the default of the elements' type.
"""

from collections.abc import Callable

from olap._kernels.functions import list_cutting
from olap.errors import DataError, ProgrammingError
from olap.functions.coercion import cast_to, common_type
from olap.functions.higher_order import once, transform
from olap.functions.implementation import Implementation, Native
from olap.functions.nested.lists import EMPTY_LIST
from olap.functions.nested.subscripts import integer
from olap.functions.nullability import ELEMENT_OR, default_element
from olap.functions.registry import ANY, MORE, Form, Macro, Nulls, Topic
from olap.functions.resolution import call
from olap.functions.surroundings import speaks_clickhouse
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import constant
from olap.plan.expressions import Call, Case, Cast, Expression, Literal, Or, columns_in
from olap.types import BIGINT, INTEGER_RANGES, UBIGINT, UINTEGER, VARCHAR, Kind, Type, list_of

scalar = Topic("Arrays, as in ClickHouse")

GREATEST_POSITION = INTEGER_RANGES[Kind.BIGINT][1]
ZERO, ONE = integer(0), integer(1)


def whole(number: Expression) -> Expression:
    """A position or a count of any integer type as a BIGINT. No array is longer than that."""
    if not (number.type.is_integer or number.type.kind in (Kind.BOOLEAN, Kind.NULL)):
        raise ProgrammingError(f"an integer is needed here, and not a value of type {number.type}")
    if isinstance(number, Literal) and number.value is not None:
        return integer(max(-GREATEST_POSITION, min(int(number.value), GREATEST_POSITION)))
    if isinstance(number, Cast) and number.type == UBIGINT and _is_count(number.argument):
        return number.argument
    if number.type != UBIGINT:
        return cast_to(number, BIGINT)
    is_beyond = call(">", number, Literal(GREATEST_POSITION, UBIGINT))
    return either(is_beyond, integer(GREATEST_POSITION), cast_to(number, BIGINT))


def _is_count(number: Expression) -> bool:
    return isinstance(number, Call) and number.name == "length"


def unsigned(type_: Type, count: Callable[..., Expression]) -> Callable[..., Expression]:
    """`count`, with ClickHouse's type in its dialect. In the other, `count - 1` would overflow."""

    def typed(*arguments: object) -> Expression:
        return cast_to(count(*arguments), type_) if speaks_clickhouse() else count(*arguments)

    return typed


def _array(*elements: Expression) -> Expression:
    if any(each.type.is_numeric for each in elements) and any(
        each.type == VARCHAR for each in elements
    ):
        raise ProgrammingError("an array cannot have both numbers and strings. Cast one of them")
    return call("list_value", *elements)


def _positions(items: Expression) -> Expression:
    return call("generate_series", ONE, length(items))


def either(condition: Expression, then: Expression, otherwise: Expression) -> Expression:
    met = common_type([then, otherwise])
    return Case(((condition, cast_to(then, met)),), cast_to(otherwise, met), met)


def length(items: Expression) -> Expression:
    return call("length", items)


def is_empty(items: Expression) -> Expression:
    return call("=", length(items), ZERO)


def unless(wrong: Expression, message: str, value: Expression) -> Expression:
    """The value, or a `DataError` for a row on which `wrong` is true."""
    return Call(_UNLESS, (value, wrong, Literal(message, VARCHAR)), value.type)


def _pass_unless(bound: Call) -> Implementation:
    message = constant(bound.arguments[2])
    arguments = bound.arguments[:2]
    return Native(
        list_cutting.unless, arguments, failure=lambda *_: DataError(message), sees_nulls=True
    )


def element_at(items: Expression, position: Expression) -> Expression:
    if constant(position) == 0 and columns_in(items):
        raise ProgrammingError("the positions of an array count from 1")
    if position.type.kind is Kind.LIST:
        return once(lambda known: transform(position, lambda at, _: element_at(known, at)), items)
    return element_or(items, whole(position), default_element(items))


def element_or(items: Expression, position: Expression, default: Literal) -> Expression:
    if default.value is None:
        return call("list_extract", items, position)
    return Call(ELEMENT_OR, (items, position, default), default.type)


def _element_or(items: Expression, position: Expression, default: Expression) -> Expression:
    if known := constant(position):
        is_missing = call("<", length(items), integer(min(abs(known), GREATEST_POSITION)))
    else:
        is_before = call("<", position, call("-", length(items)))
        is_missing = Or((call("=", position, ZERO), call(">", position, length(items)), is_before))
    return Case(((is_missing, default),), call("list_extract", items, position), default.type)


def _element_or_null(items: Expression, position: Expression) -> Expression:
    if items.type.element.kind in (Kind.LIST, Kind.MAP):  # which ClickHouse never makes NULL
        return element_at(items, position)
    return call("list_extract", items, whole(position))


_UNLESS = declare_unspelled("(unless)", _pass_unless, Nulls.SKIPPED)
declare_unspelled(ELEMENT_OR, lambda bound: once(_element_or, *bound.arguments), Nulls.ADDED)

_SUBSCRIPT: list[Form] = [Macro((Kind.LIST, ANY), element_at)]

scalar(
    "arrayElement",
    overloads=_SUBSCRIPT,
    doc="The element at a position, or those at an array of them. Where there is none, the default"
    " of its type: 0, `''`, `[]`, or NULL if it is Nullable.",
    examples={"arrayElement([5, 6], -1)": 6, "arrayElement([5, 6], 3)": 0},
)
scalar(
    "clickhouse.list_extract",
    overloads=_SUBSCRIPT,
    doc="`array[position]` is `arrayElement`.",
    examples={"['a'][2]": "", "['a', NULL][3]": None},
)
scalar(
    "arrayElementOrNull",
    overloads=[Macro((Kind.LIST, ANY), _element_or_null)],
    doc="The element at a position, or NULL.",
    examples={"arrayElementOrNull([5], 2)": None},
)
scalar(
    "clickhouse.list_value",
    overloads=[Macro((ANY, MORE), _array)],
    doc="A string among numbers is an error, and not read as a number.",
    examples={"[1, -1]": [1, -1]},
)
scalar(
    "clickhouse.length",
    overloads=[Macro((Kind.LIST,), unsigned(UBIGINT, length))],
    doc="The number of elements of an array, as a UInt64.",
    examples={"length([1, NULL])": 2},
)
scalar(
    "empty",
    overloads=[Macro((Kind.LIST,), is_empty)],
    doc="Whether an array has no elements.",
    examples={"empty([])": True},
)
scalar(
    "notEmpty",
    overloads=[Macro((ANY,), lambda value: call("not", call("empty", value)))],
    doc="The opposite of `empty`.",
    examples={"notEmpty([NULL])": True},
)
scalar(
    "arrayEnumerate",
    overloads=[Macro((Kind.LIST,), unsigned(list_of(UINTEGER), _positions))],
    doc="The positions of the elements.",
    examples={"arrayEnumerate(['a', 'b'])": [1, 2]},
)
scalar(
    "array",
    overloads=[Macro((ANY, MORE), _array), Macro((), lambda: EMPTY_LIST)],
    doc="An array of the arguments, also written `[a, b]`.",
    examples={'"array"(1, NULL)': [1, None]},
)
