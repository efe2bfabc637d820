"""ClickHouse's functions on arrays, where they are more than another name for one on lists.

Their lambda comes first, and takes an element of each of the arrays that follow.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from olap._kernels.functions import list_building
from olap.errors import DataError, Error
from olap.functions import higher_order
from olap.functions.coercion import cast_to, common_type
from olap.functions.higher_order import fields_of, keep, once, transform
from olap.functions.implementation import Implementation, Native
from olap.functions.nested.lists import EMPTY_LIST, zipped_type
from olap.functions.nested.subscripts import integer
from olap.functions.registry import ANY, LAMBDA, MORE, Body, HigherOrder, Macro, Overload, Topic
from olap.functions.resolution import call
from olap.plan.expressions import FALSE, Call, Case, Coalesce, Expression, Literal, Or
from olap.types import BIGINT, BOOLEAN, VARCHAR, Kind, Type

scalar = Topic("Arrays, as in ClickHouse")

_LAMBDA_AND_LISTS = (LAMBDA, Kind.LIST, MORE)


def _either(condition: Expression, then: Expression, otherwise: Expression) -> Expression:
    met = common_type([then, otherwise])
    return Case(((condition, cast_to(then, met)),), cast_to(otherwise, met), met)


def _or_zero(position: Expression) -> Expression:
    return Coalesce((cast_to(position, BIGINT), integer(0)), BIGINT)


def _default(type_: Type) -> Literal:
    """What ClickHouse gives where there is no element."""
    if type_.is_numeric:
        return Literal(0.0 if type_.is_float else 0, type_)
    return Literal({Kind.VARCHAR: "", Kind.LIST: (), Kind.BOOLEAN: False}.get(type_.kind), type_)


def _zip(bound: Call) -> Implementation:
    def error(*lists: Sequence[object]) -> Error:
        lengths = " and ".join(str(len(each)) for each in lists)
        return DataError(f"the arrays must be of one length, and not of {lengths} elements")

    return Native(list_building.zip_equal, bound.arguments, failure=error, costly=True)


def _map(body: Body, *lists: Expression) -> Expression:
    body.check_arity(len(lists), len(lists))
    if len(lists) == 1:
        return transform(lists[0], lambda element, _: body.bind([element]))
    return transform(call("arrayZip", *lists), lambda row, _: body.bind(fields_of(row)))


def _filter(body: Body, *lists: Expression) -> Expression:
    body.check_arity(len(lists), len(lists))
    if len(lists) == 1:
        return keep(lists[0], lambda element, _: body.bind([element]))
    kept = keep(call("arrayZip", *lists), lambda row, _: body.bind(fields_of(row)))
    return transform(kept, lambda row, _: fields_of(row)[0])


def _truths(body: Body, *lists: Expression) -> Expression:
    def truth(parameters: Sequence[Expression]) -> Expression:
        return Coalesce((cast_to(body.bind(parameters), BOOLEAN), FALSE), BOOLEAN)

    return _map(Body(body.arity, truth), *lists)


def _exists(body: Body, *lists: Expression) -> Expression:
    return call(">", call("length", _filter(body, *lists)), integer(0))


def _all(body: Body, *lists: Expression) -> Expression:
    return call("not", call("list_contains", _truths(body, *lists), FALSE))


def _count(body: Body, *lists: Expression) -> Expression:
    return call("length", _filter(body, *lists))


def _first_index(body: Body, *lists: Expression) -> Expression:
    return call("indexOf", _truths(body, *lists), Literal(True, BOOLEAN))


def _match_at(position: int, body: Body, *lists: Expression) -> Expression:
    def element(matches: Expression) -> Expression:
        found = call("list_extract", matches, integer(position))
        return _either(call("empty", matches), _default(found.type), found)

    return once(element, _filter(body, *lists))


def _testing(bind: Callable[..., Expression]) -> list[HigherOrder | Macro]:
    """Without a lambda, the elements themselves are tested."""
    itself = Body(1, lambda parameters: parameters[0])
    return [HigherOrder(_LAMBDA_AND_LISTS, bind), Macro((Kind.LIST,), partial(bind, itself))]


def _sorting(order: str) -> list[HigherOrder | Macro]:
    word = Literal(order, VARCHAR)

    def by_keys(body: Body, *lists: Expression) -> Expression:
        return call("list_select", lists[0], call("list_grade_up", _map(body, *lists), word))

    return [
        Macro((Kind.LIST,), lambda items: call("list_sort", items, word)),
        HigherOrder(_LAMBDA_AND_LISTS, lambda body, *lists: once(partial(by_keys, body), *lists)),
    ]


def _fold(body: Body, items: Expression, initial: Expression) -> Expression:
    body.check_arity(2, 2)
    return higher_order.reduce(body, items, initial)


def _over_entries(loop: higher_order.Loop, body: Body, map_: Expression) -> Expression:
    body.check_arity(2, 2)
    entries = loop(call("map_entries", map_), lambda entry, _: body.bind(fields_of(entry)))
    return call("map_from_entries", entries)


def _rest(items: Expression, offset: Expression) -> Expression:
    last = _either(call("=", offset, integer(0)), integer(0), integer(-1))
    return call("list_slice", items, offset, last)


def _slice(items: Expression, offset: Expression, length: Expression) -> Expression:
    last = _either(call("<", length, integer(0)), call("-", length, integer(1)), length)
    return call("list_slice", _rest(items, offset), EMPTY_LIST, last)


def _previous(items: Expression, position: Expression) -> Expression:
    return call("list_extract", items, call("-", position, integer(1)))


def _differences(items: Expression) -> Expression:
    def difference(element: Expression, position: Expression) -> Expression:
        if element.type.is_integer:  # an unsigned or narrow type may not hold it
            element = cast_to(element, common_type([element, Literal(None, BIGINT)]))
        change = call("-", element, _previous(items, position))
        return _either(call("=", position, integer(1)), _default(change.type), change)

    return transform(items, difference)


def _compact(items: Expression) -> Expression:
    def starts_run(element: Expression, position: Expression) -> Expression:
        differs = call("is_distinct_from", element, _previous(items, position))
        return Or((call("=", position, integer(1)), differs))

    return keep(items, starts_run)


def _count_equal(items: Expression, value: Expression) -> Expression:
    return call("length", keep(items, lambda each, _: call("is_not_distinct_from", each, value)))


scalar(
    "arrayMap",
    overloads=[HigherOrder(_LAMBDA_AND_LISTS, _map)],
    doc="What the lambda gives for the elements at each position of arrays of one length.",
    examples={"arrayMap(lambda x, y: x + y, [1, 2], [10, 20])": [11, 22]},
)
scalar(
    "arrayFilter",
    overloads=[HigherOrder(_LAMBDA_AND_LISTS, _filter)],
    doc="The elements of the first array for which the lambda is true.",
    examples={"arrayFilter(lambda x, y: y > 1, ['a', 'b'], [1, 2])": ["b"]},
)
scalar(
    "arrayExists",
    overloads=_testing(_exists),
    doc="Whether the lambda, or else the element itself, is true for some element.",
    examples={"arrayExists(lambda x: x > 1, [1, 2])": True},
)
scalar(
    "arrayAll",
    overloads=_testing(_all),
    doc="Whether the lambda, or else the element itself, is true for every element.",
    examples={"arrayAll(lambda x: x > 0, [1, NULL])": False},
)
scalar(
    "arrayCount",
    overloads=_testing(_count),
    doc="For how many elements the lambda, or else the element itself, is true.",
    examples={"arrayCount([0, 3, 4])": 2},
)
scalar(
    "arrayFirst",
    overloads=[HigherOrder(_LAMBDA_AND_LISTS, partial(_match_at, 1))],
    doc="The first element for which the lambda is true. Failing that 0, `''`, `[]` or NULL.",
    examples={"arrayFirst(lambda x: x > 1, [1, 2, 3])": 2, "arrayFirst(lambda x: x > 1, [1])": 0},
)
scalar(
    "arrayLast",
    overloads=[HigherOrder(_LAMBDA_AND_LISTS, partial(_match_at, -1))],
    doc="`arrayFirst`, from the end.",
    examples={"arrayLast(lambda x: x > 1, [1, 2, 3])": 3},
)
scalar(
    "arrayFirstIndex",
    overloads=[HigherOrder(_LAMBDA_AND_LISTS, _first_index)],
    doc="The first position at which the lambda is true, or 0.",
    examples={"arrayFirstIndex(lambda x: x > 5, [5, 6])": 2},
)
scalar(
    "arraySort",
    overloads=_sorting("ASC"),
    doc="The first array, in the order of what the lambda gives or else of its elements.",
    examples={"arraySort(lambda x: -x, [1, 3, 2])": [3, 2, 1]},
)
scalar(
    "arrayReverseSort",
    overloads=_sorting("DESC"),
    doc="`arraySort`, in descending order.",
    examples={"arrayReverseSort([1, NULL, 2])": [2, 1, None]},
)
scalar(
    "arrayFold",
    overloads=[HigherOrder((LAMBDA, Kind.LIST, ANY), _fold)],
    doc="`list_reduce` from an initial value.",
    examples={"arrayFold(lambda total, x: total + x, [1, 2], 10)": 13},
)
scalar(
    "mapFilter",
    overloads=[HigherOrder((LAMBDA, Kind.MAP), partial(_over_entries, keep))],
    doc="The entries for whose key and value the lambda is true.",
    examples={"mapFilter(lambda k, v: v > 1, MAP {'a': 1, 'b': 2})": {"b": 2}},
)
scalar(
    "mapApply",
    overloads=[HigherOrder((LAMBDA, Kind.MAP), partial(_over_entries, transform))],
    doc="A map of the rows (key, value) that the lambda gives for each key and value.",
    examples={"mapApply(lambda k, v: (v, k), MAP {'a': 1})": {1: "a"}},
)
scalar(
    "arrayZip",
    overloads=[Overload((Kind.LIST, MORE), zipped_type, _zip)],
    doc="A row for each position of arrays of one length.",
    examples={"arrayZip([1], ['a'])": [(1, "a")]},
)
scalar(
    "has",
    overloads=[
        Macro((Kind.LIST, ANY), lambda *two: call("is_not_null", call("list_position", *two)))
    ],
    doc="Whether the array has the value, which may be NULL. Never NULL itself.",
    examples={"has([1, NULL], NULL)": True},
)
scalar(
    "indexOf",
    overloads=[Macro((Kind.LIST, ANY), lambda *two: _or_zero(call("list_position", *two)))],
    doc="The first position of the value, which may be NULL, or else 0.",
    examples={"indexOf([5, 6], 7)": 0},
)
scalar(
    "countEqual",
    overloads=[Macro((Kind.LIST, ANY), partial(once, _count_equal))],
    doc="How many elements equal the value, which may be NULL.",
    examples={"countEqual([1, NULL, NULL], NULL)": 2},
)
scalar(
    "empty",
    overloads=[
        Macro((each,), lambda items: call("=", call("cardinality", items), integer(0)))
        for each in (Kind.LIST, Kind.MAP)
    ],
    doc="Whether an array or a map has nothing in it.",
    examples={"empty([])": True},
)
scalar(
    "notEmpty",
    overloads=[Macro((ANY,), lambda value: call("not", call("empty", value)))],
    doc="The opposite of `empty`.",
    examples={"notEmpty([NULL])": True},
)
scalar(
    "arraySlice",
    overloads=[
        Macro((Kind.LIST, BIGINT), partial(once, _rest)),
        Macro((Kind.LIST, BIGINT, BIGINT), partial(once, _slice)),
    ],
    doc="The elements from a position on: all, so many, or if that is negative all but so many.",
    examples={"arraySlice([1, 2, 3, 4], 2, 2)": [2, 3], "arraySlice([1, 2, 3, 4], -3, -1)": [2, 3]},
)
scalar(
    "arrayEnumerate",
    overloads=[
        Macro(
            (Kind.LIST,), lambda items: call("generate_series", integer(1), call("length", items))
        )
    ],
    doc="The positions of the elements.",
    examples={"arrayEnumerate(['a', 'b'])": [1, 2]},
)
scalar(
    "arrayDifference",
    overloads=[Macro((Kind.LIST,), partial(once, _differences))],
    doc="Each element less the one before it, and 0 for the first.",
    examples={"arrayDifference([1, 4, 2])": [0, 3, -2]},
)
scalar(
    "arrayCompact",
    overloads=[Macro((Kind.LIST,), partial(once, _compact))],
    doc="The array without the elements that equal the one before them.",
    examples={"arrayCompact([1, 1, NULL, NULL, 1])": [1, None, 1]},
)
scalar(
    "arrayIntersect",
    overloads=[
        Macro(
            (Kind.LIST, Kind.LIST, MORE),
            lambda *lists: reduce(partial(call, "list_intersect"), lists),
        )
    ],
    doc="`list_intersect` of any number of arrays.",
    examples={"arrayIntersect([1, 2, 3], [2, 3], [3])": [3]},
)
scalar(
    "tupleElement",
    overloads=[
        Macro((Kind.STRUCT, VARCHAR), partial(call, "struct_extract")),
        Macro((Kind.STRUCT, BIGINT), partial(call, "struct_extract_at")),
    ],
    doc="A field, by its name or its position.",
    examples={"tupleElement({'x': 7}, 1)": 7},
)
