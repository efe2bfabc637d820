"""ClickHouse's functions that run a lambda over arrays.

The lambda comes first, and takes an element of each of the arrays that follow, which are of one
length. Over a single array of tuples it may take their fields instead.
"""

from collections.abc import Callable, Sequence
from functools import partial

from olap._kernels.functions import list_cutting
from olap.errors import ProgrammingError
from olap.functions import higher_order
from olap.functions.clickhouse.array_elements import (
    ONE,
    ZERO,
    length,
    scalar,
    unless,
    unsigned,
    whole,
)
from olap.functions.clickhouse.array_shapes import window, with_previous
from olap.functions.coercion import cast_to
from olap.functions.higher_order import fields_of, keep, once, transform
from olap.functions.implementation import costly
from olap.functions.nested.subscripts import integer
from olap.functions.registry import ANY, LAMBDA, MORE, Body, Form, HigherOrder, Macro, Nulls
from olap.functions.resolution import call
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import int64s
from olap.plan.expressions import FALSE, TRUE, Call, Coalesce, Expression, Literal, Or
from olap.types import BIGINT, BOOLEAN, NULL, UINTEGER, VARCHAR, Kind, list_of

_LAMBDA_AND_LISTS = (LAMBDA, Kind.LIST, MORE)
_LAST = integer(-1)

ITSELF = Body(1, lambda parameters: parameters[0])


def zipped(*lists: Expression) -> Expression:
    return lists[0] if len(lists) == 1 else call("arrayZip", *lists)


def _spread(body: Body, lists: Sequence[Expression], element: Expression) -> Sequence[Expression]:
    """The values of the parameters, for an element of `zipped(*lists)`."""
    is_tuple = len(lists) > 1 or (body.arity > 1 and element.type.kind is Kind.STRUCT)
    return fields_of(element) if is_tuple else [element]


def _applied(body: Body, lists: Sequence[Expression], element: Expression) -> Expression:
    values = _spread(body, lists, element)
    body.check_arity(len(values), len(values))
    return body.bind(values)


def _as_condition(body: Body) -> Body:
    def condition(parameters: Sequence[Expression]) -> Expression:
        value = body.bind(parameters)
        if not (value.type.is_numeric or value.type in (BOOLEAN, NULL)):
            raise ProgrammingError(f"this lambda must give a condition, and not {value.type}")
        return cast_to(value, BOOLEAN)

    return Body(body.arity, condition)


def mapped(body: Body, *lists: Expression) -> Expression:
    if body is ITSELF and len(lists) == 1:
        return lists[0]
    return transform(zipped(*lists), lambda element, _: _applied(body, lists, element))


def filtered(body: Body, *lists: Expression) -> Expression:
    kept = keep(zipped(*lists), lambda element, _: _applied(_as_condition(body), lists, element))
    return kept if len(lists) == 1 else transform(kept, lambda row, _: fields_of(row)[0])


def _flags(body: Body, *lists: Expression) -> Expression:
    return mapped(_as_condition(body), *lists)


def exists(body: Body, *lists: Expression) -> Expression:
    return call("list_contains", _flags(body, *lists), TRUE)


def holds_for_all(body: Body, *lists: Expression) -> Expression:
    def truth(parameters: Sequence[Expression]) -> Expression:
        return Coalesce((_as_condition(body).bind(parameters), FALSE), BOOLEAN)

    return call("not", call("list_contains", mapped(Body(body.arity, truth), *lists), FALSE))


def position_or_zero(items: Expression, value: Expression) -> Expression:
    return Coalesce((cast_to(call("list_position", items, value), BIGINT), ZERO), BIGINT)


def _count(body: Body, *lists: Expression) -> Expression:
    return length(filtered(body, *lists))


def _first_index(body: Body, *lists: Expression) -> Expression:
    return position_or_zero(_flags(body, *lists), TRUE)


def _last_index(body: Body, *lists: Expression) -> Expression:
    positions = transform(_flags(body, *lists), lambda flag, at: call("if", flag, at, ZERO))
    return Coalesce((call("list_max", positions), ZERO), BIGINT)


def _match(extractor: str, position: Expression) -> list[Form]:
    def bind(body: Body, *lists: Expression) -> Expression:
        return call(extractor, filtered(body, *lists), position)

    return [HigherOrder(_LAMBDA_AND_LISTS, bind)]


def with_lambda(bind: Callable[..., Expression]) -> HigherOrder:
    """`bind` takes the lambda and the arrays, which it may mention more than once."""
    return HigherOrder(_LAMBDA_AND_LISTS, lambda body, *lists: once(partial(bind, body), *lists))


def with_optional_lambda(bind: Callable[..., Expression]) -> list[Form]:
    """Without a lambda, the elements stand for themselves."""
    return [with_lambda(bind), Macro((Kind.LIST,), partial(once, partial(bind, ITSELF)))]


def _descending_key(value: Expression) -> Expression:
    """A value that descends as ClickHouse has it: with NaN and then NULL last, at any depth."""
    if value.type.kind is Kind.STRUCT:
        return call("row", *map(_descending_key, fields_of(value)))
    if value.type.kind is Kind.LIST:
        return transform(value, lambda element, _: _descending_key(element))
    ranks = [call("is_not_null", value)]
    if value.type.is_float:
        ranks.append(call("not", call("isnan", value)))
    return call("row", *ranks, value)


def _ordered(items: Expression, keys: Expression, order: str) -> Expression:
    word = Literal(order, VARCHAR)
    if keys is items:
        return call("list_sort", keys, word)
    return call("list_select", items, call("list_grade_up", keys, word))


def ascending(body: Body, *lists: Expression) -> Expression:
    return _ordered(lists[0], mapped(body, *lists), "ASC")


def descending(body: Body, *lists: Expression) -> Expression:
    keys = mapped(body, *lists)
    if keys.type.element.is_float:
        return _ordered(lists[0], transform(keys, lambda key, _: call("-", key)), "ASC")
    if keys.type.element.is_nested:
        keys = transform(keys, lambda key, _: _descending_key(key))
    return _ordered(lists[0], keys, "DESC")


def _shuffle(items: Expression) -> Expression:
    return ascending(Body(1, lambda _: call("random")), items)


def _with_count(bind: Callable[..., Expression]) -> list[Form]:
    """`bind` takes the lambda, a count and the arrays."""

    def checked(body: Body, count: Expression, *lists: Expression) -> Expression:
        return once(partial(bind, body), whole(count), *lists)

    return [
        HigherOrder((LAMBDA, ANY, Kind.LIST, MORE), checked),
        Macro((ANY, Kind.LIST), partial(checked, ITSELF)),
    ]


def _partially(sort: Callable[..., Expression]) -> list[Form]:
    return _with_count(lambda body, _, *lists: sort(body, *lists))


def _leading(sort: Callable[..., Expression]) -> list[Form]:
    def bind(body: Body, count: Expression, *lists: Expression) -> Expression:
        pairs = zipped(lists[0], mapped(body, *lists))
        known = keep(pairs, lambda pair, _: call("is_not_null", fields_of(pair)[1]))
        ordered = sort(Body(2, lambda pair: pair[1]), known)
        count = unless(call("<", count, ZERO), "the count cannot be negative", count)
        return transform(window(ordered, ONE, count), lambda pair, _: fields_of(pair)[0])

    return _with_count(bind)


def _fold(body: Body, *arguments: Expression) -> Expression:
    *lists, initial = arguments
    if any(each.type.kind not in (Kind.LIST, Kind.ARRAY) for each in lists):
        raise ProgrammingError("arrayFold takes a lambda, arrays, and then an initial value")
    body.check_arity(len(lists) + 1, len(lists) + 1)

    def step(parameters: Sequence[Expression]) -> Expression:
        so_far, element = parameters
        return body.bind([so_far, *(fields_of(element) if len(lists) > 1 else [element])])

    return higher_order.reduce(Body(2, step), zipped(*lists), initial)


def _fill(items: Expression, flags: Expression) -> Expression:
    return Call(_FILL, (items, flags), items.type)


def _fill_backwards(body: Body, *lists: Expression) -> Expression:
    turned = [call("list_reverse", each) for each in (lists[0], _flags(body, *lists))]
    return call("list_reverse", _fill(*turned))


def _split(name: str, body: Body, *lists: Expression) -> Expression:
    return Call(name, (lists[0], _flags(body, *lists)), list_of(lists[0].type))


def _compact(body: Body, *lists: Expression) -> Expression:
    def starts_run(pair: Expression, position: Expression) -> Expression:
        return Or((call("=", position, ONE), call("is_distinct_from", *fields_of(pair))))

    pairs = once(with_previous, mapped(body, *lists))
    return call("list_where", lists[0], transform(pairs, starts_run))


_FILL = declare_unspelled("(fill)", costly(list_cutting.fill), Nulls.PROPAGATED)
_SPLIT_BEFORE, _SPLIT_AFTER = (
    declare_unspelled(f"(split {side})", costly(list_cutting.split, int64s(lag)), Nulls.PROPAGATED)
    for lag, side in enumerate(["before", "after"])
)

scalar(
    "arrayMap",
    overloads=[HigherOrder(_LAMBDA_AND_LISTS, mapped)],
    doc="What the lambda gives for the elements at each position of arrays of one length.",
    examples={"arrayMap(lambda x, y: x + y, [1, 2], [10, 20])": [11, 22]},
)
scalar(
    "arrayFilter",
    overloads=[HigherOrder(_LAMBDA_AND_LISTS, filtered)],
    doc="The elements of the first array for which the lambda is true.",
    examples={"arrayFilter(lambda x, y: y > 1, ['a', 'b'], [1, 2])": ["b"]},
)
scalar(
    "arrayExists",
    overloads=with_optional_lambda(exists),
    doc="Whether the lambda, or else the element itself, is true for some element.",
    examples={"arrayExists(lambda x: x > 1, [1, 2])": True},
)
scalar(
    "arrayAll",
    overloads=with_optional_lambda(holds_for_all),
    doc="Whether the lambda, or else the element itself, is true for every element.",
    examples={"arrayAll(lambda x: x > 0, [1, NULL])": False},
)
scalar(
    "arrayCount",
    overloads=with_optional_lambda(unsigned(UINTEGER, _count)),
    doc="For how many elements the lambda, or else the element itself, is true.",
    examples={"arrayCount([0, 3, 4])": 2},
)
scalar(
    "arrayFirst",
    overloads=_match("arrayElement", ONE),
    doc="The first element for which the lambda is true, or else the default of its type.",
    examples={"arrayFirst(lambda x: x > 1, [1, 2, 3])": 2, "arrayFirst(lambda x: x > 1, [1])": 0},
)
scalar(
    "arrayLast",
    overloads=_match("arrayElement", _LAST),
    doc="`arrayFirst`, from the end.",
    examples={"arrayLast(lambda x: x > 1, [1, 2, 3])": 3},
)
scalar(
    "arrayFirstOrNull",
    overloads=_match("arrayElementOrNull", ONE),
    doc="The first element for which the lambda is true, or NULL.",
    examples={"arrayFirstOrNull(lambda x: x > 1, [1])": None},
)
scalar(
    "arrayLastOrNull",
    overloads=_match("arrayElementOrNull", _LAST),
    doc="`arrayFirstOrNull`, from the end.",
    examples={"arrayLastOrNull(lambda x: x > 1, [2, 3])": 3},
)
scalar(
    "arrayFirstIndex",
    overloads=[with_lambda(unsigned(UINTEGER, _first_index))],
    doc="The first position at which the lambda is true, or 0.",
    examples={"arrayFirstIndex(lambda x: x > 5, [5, 6])": 2},
)
scalar(
    "arrayLastIndex",
    overloads=[with_lambda(unsigned(UINTEGER, _last_index))],
    doc="The last position at which the lambda is true, or 0.",
    examples={"arrayLastIndex(lambda x: x > 5, [7, 6, 5])": 2},
)
scalar(
    "arraySort",
    overloads=with_optional_lambda(ascending),
    doc="The first array, in the order of what the lambda gives or else of its elements. NaN and"
    " then NULL come last, and equal keys keep their order.",
    examples={"arraySort(lambda x: -x, [1, 3, 2])": [3, 2, 1]},
)
scalar(
    "arrayReverseSort",
    overloads=with_optional_lambda(descending),
    doc="`arraySort` in descending order, but with NaN and NULL still last.",
    examples={"arrayReverseSort([1, NULL, 2])": [2, 1, None]},
)
scalar(
    "arrayPartialSort",
    overloads=_partially(ascending),
    doc="`arraySort`, of which ClickHouse promises just the first so many elements.",
    examples={"arrayPartialSort(1, [3, 1, 2])": [1, 2, 3]},
)
scalar(
    "arrayPartialReverseSort",
    overloads=_partially(descending),
    doc="`arrayReverseSort`, of which ClickHouse promises just the first so many elements.",
    examples={"arrayPartialReverseSort(1, [3, 1, 2])": [3, 2, 1]},
)
scalar(
    "arrayBottomK",
    overloads=_leading(ascending),
    doc="The first so many elements of `arraySort`, leaving out NULLs.",
    examples={"arrayBottomK(2, [3, 1, 2])": [1, 2]},
)
scalar(
    "arrayTopK",
    overloads=_leading(descending),
    doc="The first so many elements of `arrayReverseSort`, leaving out NULLs.",
    examples={"arrayTopK(2, [1, NULL])": [1]},
)
scalar(
    "arrayShuffle",
    overloads=[Macro((Kind.LIST,), partial(once, _shuffle))],
    doc="The elements in a random order.",
    examples={"arraySort(arrayShuffle([1, 2]))": [1, 2]},
)
scalar(
    "arrayRandomSample",
    overloads=[
        Macro((Kind.LIST, ANY), lambda items, n: window(once(_shuffle, items), ONE, whole(n)))
    ],
    doc="So many of the elements, chosen at random.",
    examples={"arrayRandomSample([7, 7, 7], 2)": [7, 7]},
)
scalar(
    "arrayFold",
    overloads=[HigherOrder((LAMBDA, Kind.LIST, ANY, MORE), _fold)],
    doc="One value, from a lambda of the value so far and the next element of each array. It starts"
    " from the last argument.",
    examples={"arrayFold(lambda total, x: total + x, [1, 2], 10)": 13},
)
scalar(
    "arrayFill",
    overloads=[with_lambda(lambda body, *lists: _fill(lists[0], _flags(body, *lists)))],
    doc="The first array, with the element before in place of each for which the lambda is false.",
    examples={"arrayFill(lambda x: x > 0, [0, 5, 0, 0])": [0, 5, 5, 5]},
)
scalar(
    "arrayReverseFill",
    overloads=[with_lambda(_fill_backwards)],
    doc="`arrayFill`, from the end.",
    examples={"arrayReverseFill(lambda x: x > 0, [0, 5, 0])": [5, 5, 0]},
)
scalar(
    "arraySplit",
    overloads=[with_lambda(partial(_split, _SPLIT_BEFORE))],
    doc="The first array, cut before each element for which the lambda is true.",
    examples={"arraySplit(lambda x: x = 2, [1, 2, 3])": [[1], [2, 3]]},
)
scalar(
    "arrayReverseSplit",
    overloads=[with_lambda(partial(_split, _SPLIT_AFTER))],
    doc="The first array, cut after each element for which the lambda is true.",
    examples={"arrayReverseSplit(lambda x: x = 2, [1, 2, 3])": [[1, 2], [3]]},
)
scalar(
    "arrayCompact",
    overloads=with_optional_lambda(_compact),
    doc="The first element of each run that is equal, or for which the lambda gives equal values.",
    examples={"arrayCompact([1, 1, NULL, NULL, 1])": [1, None, 1]},
)
