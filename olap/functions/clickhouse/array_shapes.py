"""Make arrays, and cut, join and move their elements without looking at them."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from olap import types
from olap._kernels.functions import list_building, list_cutting
from olap.errors import DataError, Error
from olap.functions.clickhouse.array_elements import (
    GREATEST_POSITION,
    ONE,
    ZERO,
    either,
    element_at,
    is_empty,
    length,
    scalar,
    unless,
    whole,
)
from olap.functions.coercion import cast_to, common_type, wider_type
from olap.functions.higher_order import keep, once, transform
from olap.functions.implementation import Implementation, Native, costly
from olap.functions.nested.lists import zipped_type
from olap.functions.nested.subscripts import integer
from olap.functions.nullability import default_element
from olap.functions.registry import ANY, MORE, Form, Macro, Nulls, Overload
from olap.functions.resolution import call
from olap.functions.unspelled import declare_unspelled
from olap.plan.expressions import And, Call, Coalesce, Expression, Literal
from olap.types import BIGINT, Kind, list_of

_ALL = integer(GREATEST_POSITION)
_WINDOW = declare_unspelled("(window)", list_cutting.window, Nulls.PROPAGATED)
_LAG = declare_unspelled("(lag)", costly(list_cutting.lag), Nulls.PROPAGATED)

_EMPTY_ARRAYS = {
    "UInt8": types.UTINYINT,
    "UInt16": types.USMALLINT,
    "UInt32": types.UINTEGER,
    "UInt64": types.UBIGINT,
    "Int8": types.TINYINT,
    "Int16": types.SMALLINT,
    "Int32": types.INTEGER,
    "Int64": types.BIGINT,
    "Float32": types.FLOAT,
    "Float64": types.DOUBLE,
    "Date": types.DATE,
    "DateTime": types.TIMESTAMP_S,
    "String": types.VARCHAR,
}


def window(items: Expression, offset: Expression, count: Expression = _ALL) -> Expression:
    return Call(_WINDOW, (items, offset, count), items.type)


def with_previous(items: Expression) -> Expression:
    """A pair of each element and the one before it. The first is paired with itself."""
    return call("arrayZip", items, Call(_LAG, (items,), items.type))


def _slice(items: Expression, offset: Expression, count: Expression = _ALL) -> Expression:
    """A NULL is as if it was left out."""
    bounds = [
        Coalesce((whole(each), usual), BIGINT) for each, usual in ((offset, ONE), (count, _ALL))
    ]
    return window(items, *bounds)


def _range(*bounds: Expression) -> Expression:
    numbers = [cast_to(each, BIGINT) if each.type.is_integer else whole(each) for each in bounds]
    if len(numbers) == 1:
        numbers[0] = unless(call("<", numbers[0], ZERO), "range cannot end below 0", numbers[0])
    if len(numbers) == 3:
        numbers[2] = unless(call("=", numbers[2], ZERO), "range cannot step by 0", numbers[2])
    met = reduce(lambda a, b: wider_type(a, b) or BIGINT, [each.type for each in bounds])
    element = met if met.is_integer and met != types.HUGEINT else BIGINT
    return cast_to(call("range", *numbers), list_of(element))


def _repeated(count: Expression, value: Expression) -> Expression:
    return call("repeat", call("list_value", value), count)


def _with_constant(count: Expression, value: Expression) -> Expression:
    is_negative = call("<", whole(count), ZERO)
    return _repeated(unless(is_negative, "an array's size cannot be negative", whole(count)), value)


def _padding(items: Expression, count: Expression, *filler: Expression) -> Expression:
    return _repeated(count, filler[0] if filler else default_element(items))


def _resize(items: Expression, size: Expression, *filler: Expression) -> Expression:
    size = whole(size)
    padding = _padding(items, call("-", call("abs", size), length(items)), *filler)
    at_end = call("list_concat", window(items, ONE, size), padding)
    at_start = call("list_concat", padding, window(items, size))
    return either(call("<", size, ZERO), at_start, at_end)


def _rotate_left(items: Expression, by: Expression) -> Expression:
    size = call("greatest", length(items), ONE)
    cut = call("%", call("+", call("%", whole(by), size), size), size)
    return call("list_concat", window(items, call("+", cut, ONE)), window(items, ONE, cut))


def _shift_left(items: Expression, by: Expression, *filler: Expression) -> Expression:
    by = whole(by)
    padding = _padding(items, call("least", call("abs", by), length(items)), *filler)
    leftwards = call("list_concat", window(items, call("+", by, ONE)), padding)
    return either(
        call("<", by, ZERO), call("list_concat", padding, window(items, ONE, by)), leftwards
    )


def _rightwards(move_left: Callable[..., Expression]) -> Callable[..., Expression]:
    return lambda items, by, *rest: move_left(items, call("-", whole(by)), *rest)


def _with_filler(build: Callable[..., Expression]) -> list[Form]:
    return [Macro((Kind.LIST, *[ANY] * count), partial(once, build)) for count in (1, 2)]


def _remove_at(items: Expression, position: Expression) -> Expression:
    position = unless(call("=", whole(position), ZERO), "positions count from 1", whole(position))
    from_end = call("+", call("+", length(items), ONE), call("least", position, ZERO))
    gone = either(call("<", position, ZERO), from_end, position)
    return keep(items, lambda _, at: call("<>", at, gone))


def _shingles(items: Expression, size: Expression) -> Expression:
    size = whole(size)
    fits = And((call(">=", size, ONE), call("<=", size, length(items))))
    size = unless(call("not", fits), "a shingle must have from 1 to all of the elements", size)
    starts = call("generate_series", ONE, call("+", call("-", length(items), size), ONE))
    return transform(starts, lambda start, _: window(items, start, size))


def _flatten(items: Expression) -> Expression:
    while items.type.element.kind in (Kind.LIST, Kind.ARRAY):
        items = call("flatten", items)
    return items


def _transpose(rows: Expression) -> Expression:
    first = element_at(rows, ONE)
    ragged = keep(rows, lambda row, _: call("<>", length(row), length(first)))
    first = unless(call("not", is_empty(ragged)), "the arrays must be of one length", first)
    return transform(first, lambda _, at: transform(rows, lambda row, _: element_at(row, at)))


def _single(items: Expression) -> Expression:
    return either(is_empty(items), call("list_value", default_element(items)), items)


def _zip(bound: Call) -> Implementation:
    def error(*lists: Sequence[object]) -> Error:
        lengths = " and ".join(str(len(each)) for each in lists)
        return DataError(f"the arrays must be of one length, and not of {lengths} elements")

    return Native(list_building.zip_equal, bound.arguments, failure=error, costly=True)


def _begins_at(offset: Expression, items: Expression, part: Expression) -> Expression:
    met = common_type([items, part])
    return call("=", window(cast_to(items, met), offset, length(part)), cast_to(part, met))


def _ends_with(items: Expression, part: Expression) -> Expression:
    return _begins_at(call("-", length(part)), items, part)


scalar(
    "clickhouse.range",
    overloads=[Macro((ANY,) * count, partial(once, _range)) for count in (1, 2, 3)],
    doc="The integers have the type of the arguments. A step of 0 is an error.",
    examples={"range(1, 7, 2)": [1, 3, 5]},
)
scalar(
    "arrayWithConstant",
    overloads=[Macro((ANY, ANY), partial(once, _with_constant))],
    doc="An array of so many times one value.",
    examples={"arrayWithConstant(2, 'a')": ["a", "a"]},
)
for _name, _type in _EMPTY_ARRAYS.items():
    scalar(
        f"emptyArray{_name}",
        overloads=[Macro((), partial(Literal, (), list_of(_type)))],
        doc=f"An array of no {_name}.",
        examples={f"emptyArray{_name}()": []},
    )
scalar(
    "emptyArrayToSingle",
    overloads=[Macro((Kind.LIST,), partial(once, _single))],
    doc="The array, or for an empty one an array of one default value.",
    examples={"emptyArrayToSingle(emptyArrayString())": [""]},
)
scalar(
    "clickhouse.concat",
    overloads=[Macro((Kind.LIST, MORE), partial(call, "list_concat"))],
    doc="Arrays end to end.",
    examples={"concat([1], [2])": [1, 2]},
)
scalar(
    "clickhouse.reverse",
    overloads=[Macro((Kind.LIST,), partial(call, "list_reverse"))],
    doc="An array from its last element to its first.",
    examples={"reverse([1, 2])": [2, 1]},
)
scalar(
    "arraySlice",
    overloads=[Macro((Kind.LIST, ANY), _slice), Macro((Kind.LIST, ANY, ANY), _slice)],
    doc="The elements from a position on: all, so many, or if that is negative all but so many.",
    examples={"arraySlice([1, 2, 3, 4], 2, 2)": [2, 3], "arraySlice([1, 2, 3, 4], -3, -1)": [2, 3]},
)
scalar(
    "arrayResize",
    overloads=_with_filler(_resize),
    doc="The array cut to a size, or filled up to it with a value (the default). A negative size"
    " cuts or fills at the start.",
    examples={"arrayResize([1], 3)": [1, 0, 0], "arrayResize([1], -2, 9)": [9, 1]},
)
scalar(
    "arrayRemoveAt",
    overloads=[Macro((Kind.LIST, ANY), partial(once, _remove_at))],
    doc="The array without the element at a position.",
    examples={"arrayRemoveAt([5, 6, 7], -1)": [5, 6]},
)
scalar(
    "arrayRotateLeft",
    overloads=[Macro((Kind.LIST, ANY), partial(once, _rotate_left))],
    doc="The array with so many elements moved from its start to its end.",
    examples={"arrayRotateLeft([1, 2, 3], 1)": [2, 3, 1]},
)
scalar(
    "arrayRotateRight",
    overloads=[Macro((Kind.LIST, ANY), partial(once, _rightwards(_rotate_left)))],
    doc="The array with so many elements moved from its end to its start.",
    examples={"arrayRotateRight([1, 2, 3], 1)": [3, 1, 2]},
)
scalar(
    "arrayShiftLeft",
    overloads=_with_filler(_shift_left),
    doc="The array without so many elements at its start, filled up with a value (the default).",
    examples={"arrayShiftLeft([1, 2, 3], 1)": [2, 3, 0]},
)
scalar(
    "arrayShiftRight",
    overloads=_with_filler(_rightwards(_shift_left)),
    doc="`arrayShiftLeft`, the other way.",
    examples={"arrayShiftRight([1, 2, 3], 2, 9)": [9, 9, 1]},
)
scalar(
    "arrayShingles",
    overloads=[Macro((Kind.LIST, ANY), partial(once, _shingles))],
    doc="Every run of so many neighbouring elements.",
    examples={"arrayShingles([1, 2, 3], 2)": [[1, 2], [2, 3]]},
)
scalar(
    "arrayFlatten",
    overloads=[Macro((Kind.LIST,), _flatten)],
    doc="The innermost elements of arrays nested to any depth.",
    examples={"arrayFlatten([[[1]], [[2], [3]]])": [1, 2, 3]},
)
scalar(
    "clickhouse.flatten",
    overloads=[Macro((Kind.LIST,), _flatten)],
    doc="The same as `arrayFlatten`.",
    examples={"flatten([[[1]], [[2]]])": [1, 2]},
)
scalar(
    "arrayFlattenedLength",
    overloads=[Macro((Kind.LIST,), lambda items: length(_flatten(items)))],
    doc="The length of `arrayFlatten`.",
    examples={"arrayFlattenedLength([[1], [2, 3]])": 3},
)
scalar(
    "arrayTranspose",
    overloads=[Macro((Kind.LIST,), partial(once, _transpose))],
    doc="The columns of an array of rows, which are of one length.",
    examples={"arrayTranspose([[1, 2], [3, 4]])": [[1, 3], [2, 4]]},
)
scalar(
    "arrayZip",
    overloads=[Overload((Kind.LIST, MORE), zipped_type, _zip)],
    doc="A tuple for each position of arrays of one length.",
    examples={"arrayZip([1], ['a'])": [(1, "a")]},
)
scalar(
    "arrayZipUnaligned",
    overloads=[Macro((Kind.LIST, MORE), partial(call, "list_zip"))],
    doc="`arrayZip`, with the shorter arrays filled up with NULLs.",
    examples={"arrayZipUnaligned([1], [2, 3])": [(1, 2), (None, 3)]},
)
scalar(
    "startsWith",
    overloads=[Macro((Kind.LIST, Kind.LIST), partial(once, partial(_begins_at, ONE)))],
    doc="Whether an array begins with the elements of another.",
    examples={"startsWith([1, 2], [1])": True},
)
scalar(
    "endsWith",
    overloads=[Macro((Kind.LIST, Kind.LIST), partial(once, _ends_with))],
    doc="Whether an array ends with the elements of another.",
    examples={"endsWith([1, 2], [1])": False},
)
