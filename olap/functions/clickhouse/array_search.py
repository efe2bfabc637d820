"""Find the elements of arrays, and treat them as sets.

Unlike in the functions on lists, NULL is a value like any other here. A NaN is never found.
"""

from collections.abc import Callable
from functools import partial, reduce

from olap._kernels.functions import list_search as kernels
from olap._kernels.scalar import Kernel
from olap.functions.clickhouse.array_elements import (
    ZERO,
    either,
    is_empty,
    length,
    scalar,
    unsigned,
)
from olap.functions.clickhouse.array_lambdas import position_or_zero, zipped
from olap.functions.coercion import cast_to
from olap.functions.higher_order import keep, once
from olap.functions.implementation import costly
from olap.functions.nested.lists import common_list
from olap.functions.nested.search import NULL_IS_A_VALUE, pair_type
from olap.functions.registry import ANY, MORE, Form, Macro, Nulls, Overload
from olap.functions.resolution import call
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import constant, int64s
from olap.plan.expressions import TRUE, And, Call, Expression, Literal, Or
from olap.types import BIGINT, BOOLEAN, DOUBLE, UBIGINT, UINTEGER, Kind, list_of

_TWO_LISTS = (Kind.LIST, Kind.LIST)
_MOST_SEARCHES = 4  # hashing each element costs about as much as five plain searches


def _declared(name: str, kernel: Kernel, parameters: bytes = b"") -> str:
    compute = costly(kernel, NULL_IS_A_VALUE + parameters)
    return declare_unspelled(f"({name})", compute, Nulls.PROPAGATED)


_HAS_ANY = _declared("has any", kernels.has_any)
_HAS_ALL = _declared("has all", kernels.has_all)
_HAS_RUN = _declared("has run", kernels.has_sublist)
_DISTINCT = _declared("distinct", kernels.distinct)
_SHARED = _declared("shared", kernels.sifted, int64s(True))
_OCCURRENCES = _declared("occurrences", kernels.occurrences)
_VALUE_NUMBERS = _declared("value numbers", kernels.value_numbers)


def _is_nan(value: Expression) -> Expression:
    return call("is_not_distinct_from", call("isnan", value), TRUE)


def _unless_nan(value: Expression, condition: Expression) -> Expression:
    return And((condition, call("not", _is_nan(value)))) if value.type.is_float else condition


def has(items: Expression, value: Expression) -> Expression:
    if constant(value) is not None:
        return _unless_nan(value, call("list_contains", items, value))
    return _unless_nan(value, call("is_not_null", call("list_position", items, value)))


def _index_of(items: Expression, value: Expression) -> Expression:
    position = position_or_zero(items, value)
    return either(_is_nan(value), ZERO, position) if value.type.is_float else position


def is_same(element: Expression, value: Expression) -> Expression:
    return _unless_nan(value, call("is_not_distinct_from", element, value))


def _count_equal(items: Expression, value: Expression) -> Expression:
    return length(keep(items, lambda each, _: is_same(each, value)))


def _remove(items: Expression, value: Expression) -> Expression:
    return keep(items, lambda each, _: call("not", is_same(each, value)))


def _alike(*lists: Expression) -> tuple[Expression, ...]:
    met = common_list(*lists)
    return tuple([cast_to(each, met) for each in lists])


def _has_any(items: Expression, wanted: Expression) -> Expression:
    match wanted:
        case Call("list_value", values) if 1 < len(values) <= _MOST_SEARCHES:
            return Or(tuple([has(items, each) for each in values]))
    if wanted.type.element.is_float:
        wanted = keep(wanted, lambda each, _: call("not", _is_nan(each)))
    return Call(_HAS_ANY, _alike(items, wanted), BOOLEAN)


def _has_each(name: str, items: Expression, wanted: Expression) -> Expression:
    found = Call(name, _alike(items, wanted), BOOLEAN)
    if not wanted.type.element.is_float:
        return found
    return And((found, is_empty(keep(wanted, lambda each, _: _is_nan(each)))))


def distinct(items: Expression) -> Expression:
    return Call(_DISTINCT, (items,), items.type)


def _count_distinct(*lists: Expression) -> Expression:
    return length(distinct(zipped(*lists)))


def _intersection(*lists: Expression) -> Expression:
    first, *others = _alike(*lists)
    return distinct(reduce(lambda a, b: Call(_SHARED, (a, b), a.type), others, first))


def _union(*lists: Expression) -> Expression:
    return distinct(call("list_concat", *lists))


def _symmetric_difference(*lists: Expression) -> Expression:
    return call("arrayExcept", _union(*lists), _intersection(*lists))


def _jaccard_index(*lists: Expression) -> Expression:
    sizes = [cast_to(length(each(*lists)), DOUBLE) for each in (_intersection, _union)]
    return call("/", *sizes)


def _numbering(name: str) -> list[Form]:
    def numbers(*lists: Expression) -> Expression:
        return Call(name, (zipped(*lists),), list_of(BIGINT))

    return [Macro((Kind.LIST, MORE), unsigned(list_of(UINTEGER), numbers))]


def _sought(items: Expression, value: Expression) -> Expression:
    """Among FixedStrings, a shorter text stands for the one that is filled up with zero bytes."""
    element, text = items.type.element, constant(value)
    if element.kind is Kind.VARCHAR and isinstance(text, str):
        return Literal(text + "\0" * (element.size - len(text.encode())), value.type)
    return value


def _of_value(build: Callable[..., Expression]) -> list[Form]:
    return [Macro((Kind.LIST, ANY), lambda items, value: once(build, items, _sought(items, value)))]


scalar(
    "has",
    overloads=_of_value(has),
    doc="Whether the array has the value, which may be NULL.",
    examples={"has([1, NULL], NULL)": True},
)
scalar(
    "notHas",
    overloads=[Macro((ANY, ANY), lambda *two: call("not", call("has", *two)))],
    doc="The opposite of `has`.",
    examples={"notHas([1], 2)": True},
)
scalar(
    "indexOf",
    aliases=["indexOfAssumeSorted"],
    overloads=_of_value(unsigned(UBIGINT, _index_of)),
    doc="The first position of the value, which may be NULL, or else 0.",
    examples={"indexOf([5, 6], 7)": 0},
)
scalar(
    "clickhouse.array_position",
    overloads=_of_value(unsigned(UBIGINT, _index_of)),
    doc="The same as `indexOf`.",
    examples={"array_position([5, 6], 7)": 0},
)
scalar(
    "countEqual",
    overloads=_of_value(unsigned(UBIGINT, _count_equal)),
    doc="How many elements equal the value, which may be NULL.",
    examples={"countEqual([1, NULL, NULL], NULL)": 2},
)
scalar(
    "arrayRemove",
    overloads=_of_value(_remove),
    doc="The elements that do not equal the value, which may be NULL.",
    examples={"arrayRemove([1, NULL, 2], 1)": [None, 2]},
)
scalar(
    "hasAny",
    overloads=[Macro(_TWO_LISTS, partial(once, _has_any))],
    doc="Whether two arrays share an element, which may be NULL.",
    examples={"hasAny([1, NULL], [NULL, 2])": True},
)
scalar(
    "hasAll",
    overloads=[Macro(_TWO_LISTS, partial(once, partial(_has_each, _HAS_ALL)))],
    doc="Whether the first array has all elements of the second, NULL included.",
    examples={"hasAll([1, 2], [2, NULL])": False},
)
scalar(
    "hasSubstr",
    overloads=[Macro(_TWO_LISTS, partial(once, partial(_has_each, _HAS_RUN)))],
    doc="Whether the first array has the elements of the second in a row.",
    examples={"hasSubstr([1, 2, 3], [2, 3])": True, "hasSubstr([1, 2, 3], [1, 3])": False},
)
scalar(
    "arrayUniq",
    overloads=[Macro((Kind.LIST, MORE), unsigned(UINTEGER, _count_distinct))],
    doc="The number of different elements, NULL included, or tuples of several arrays.",
    examples={"arrayUniq([2, NULL, 2])": 2},
)
scalar(
    "arrayEnumerateUniq",
    overloads=_numbering(_OCCURRENCES),
    doc="For each element, or tuple of several arrays, how often it has occurred up to there.",
    examples={"arrayEnumerateUniq([7, 8, 7])": [1, 1, 2]},
)
scalar(
    "arrayEnumerateDense",
    overloads=_numbering(_VALUE_NUMBERS),
    doc="For each element, or tuple of several arrays, its position among the different ones.",
    examples={"arrayEnumerateDense([7, 7, 8, 7])": [1, 1, 2, 1]},
)
scalar(
    "arrayIntersect",
    overloads=[Macro((Kind.LIST, MORE), _intersection)],
    doc="The elements that all the arrays have, each once and in the order of the first.",
    examples={"arrayIntersect([1, 2, 3], [3, 2], [2, 3, 4])": [2, 3]},
)
scalar(
    "arrayUnion",
    overloads=[Macro((Kind.LIST, MORE), _union)],
    doc="The elements of the arrays, each where it first occurs.",
    examples={"arrayUnion([1, 2], [2, NULL])": [1, 2, None]},
)
scalar(
    "arrayExcept",
    overloads=[
        Overload(
            _TWO_LISTS,
            partial(pair_type, None),
            costly(kernels.sifted, NULL_IS_A_VALUE + int64s(False)),
        )
    ],
    doc="The elements of the first array that the second does not have.",
    examples={"arrayExcept([1, 2, 2, 3], [3])": [1, 2, 2]},
)
scalar(
    "arraySymmetricDifference",
    overloads=[Macro((Kind.LIST, MORE), partial(once, _symmetric_difference))],
    doc="The elements that some of the arrays have but not all, each once.",
    examples={"arraySymmetricDifference([1, 2], [2, 3])": [1, 3]},
)
scalar(
    "arrayJaccardIndex",
    overloads=[Macro(_TWO_LISTS, partial(once, _jaccard_index))],
    doc="The size of the intersection of two arrays, divided by that of their union.",
    examples={"arrayJaccardIndex([1, 2], [2])": 0.5},
)
