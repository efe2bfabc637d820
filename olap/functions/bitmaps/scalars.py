"""The functions that build, combine, search and cut bitmaps."""

import struct
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

from olap._kernels import bitmaps as kernels
from olap._kernels.scalar import Kernel
from olap.errors import DataError, Error, ProgrammingError
from olap.functions.bitmaps.elements import Operation, as_element, bitmap_of, is_bitmap, width_of
from olap.functions.coercion import cast_to
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import ANY, CLICKHOUSE_PREFIX, Overload, Signature, Topic
from olap.functions.state_formats import state_format
from olap.plan.expressions import Call, Expression
from olap.types import BIGINT, BOOLEAN, INTEGER_RANGES, NULL, UBIGINT, Kind, Type, list_of

scalar = Topic("Bitmaps")

_BITMAP = Kind.AGGREGATE_STATE
_ALL_BITS = 2**64 - 1


class _Test(IntEnum):
    """They follow the Operations as a `Question` of `include/bitmap_functions.h`."""

    HAS_ANY = 4
    HAS_ALL = 5


def _bitmap_type(bitmap: Expression) -> Type:
    if not is_bitmap(bitmap.type):
        raise ProgrammingError(
            f"{bitmap.type} is not a bitmap. bitmapBuild and groupBitmapState make one"
        )
    return bitmap.type


def _element_type(type_: Type) -> Type:
    element = as_element(type_)
    if element is None:
        raise ProgrammingError(f"a bitmap takes integers of up to 64 bits, and not {type_}")
    return element


def _check_integers(*types: Type) -> None:
    """Any will do for an argument that is cast to 64 bits."""
    for each in types:
        if not each.is_integer:
            _element_type(each)


def _widest(integer: Type) -> Type:
    return BIGINT if INTEGER_RANGES[integer.kind][0] else UBIGINT


def _options(bitmap: Type, first: int = 0, second: int = 0) -> bytes:
    return struct.pack("QQ", first & _ALL_BITS, second) + state_format(bitmap).description


def _computed_by(
    kernel: Kernel, option: int = 0, failure: Callable[..., Error] | None = None
) -> Callable[[Call], Implementation]:
    def implement(call: Call) -> Native:
        options = _options(call.arguments[0].type, option)
        return Native(kernel, call.arguments, options, failure, costly=True)

    return implement


def _build_signature(values: Expression) -> Signature:
    if values.type.element == NULL:
        raise ProgrammingError("bitmapBuild needs a list of integers. Cast this one to say which")
    element = _element_type(values.type.element)
    return Signature((list_of(element),), bitmap_of(element))


def _build(call: Call) -> Native:
    [values] = call.arguments
    wide = cast_to(values, list_of(_widest(values.type.element)))
    return Native(kernels.build, (wide,), _options(call.type), _holds_null, costly=True)


def _holds_null(*_: object) -> Error:
    return DataError("a bitmap cannot hold NULL")


def _too_long(*_: object) -> Error:
    return DataError("these bitmaps have too many values to make lists of")


def _list_signature(bitmap: Expression) -> Signature:
    return Signature((bitmap.type,), list_of(_bitmap_type(bitmap).arguments[0]))


def _measure(kernel: Kernel) -> list[Overload]:
    def signature(bitmap: Expression) -> Signature:
        return Signature((_bitmap_type(bitmap),), UBIGINT)

    return [Overload((_BITMAP,), signature, _computed_by(kernel))]


def _of_pair(kernel: Kernel, option: int, result: Type | None = None) -> list[Overload]:
    """Without a `result`, it is another such bitmap."""

    def signature(left: Expression, right: Expression) -> Signature:
        bitmap = _bitmap_type(left)
        if bitmap != _bitmap_type(right):
            raise ProgrammingError(
                f"a bitmap of {bitmap.arguments[0]} does not go with one of "
                f"{right.type.arguments[0]}. Cast the values of one as it is made"
            )
        return Signature((bitmap, bitmap), result or bitmap)

    return [Overload((_BITMAP, _BITMAP), signature, _computed_by(kernel, option))]


def _membership(span: Callable[[Type, Type], tuple[int, int]]) -> list[Overload]:
    """`span` gives the numbers that can be found, from the types of the bitmap's and of these."""

    def signature(bitmap: Expression, value: Expression) -> Signature:
        _check_integers(value.type)
        [element] = _bitmap_type(bitmap).arguments
        return Signature((bitmap.type, _widest(as_element(value.type) or element)), BOOLEAN)

    def implement(call: Call) -> Native:
        bitmap, value = (each.type for each in call.arguments)
        low, high = span(bitmap.arguments[0], value)
        return Native(kernels.contains, call.arguments, _options(bitmap, low, high - low))

    return [Overload((_BITMAP, ANY), signature, implement)]


def _equal_values(element: Type, value: Type) -> tuple[int, int]:
    lows, highs = zip(INTEGER_RANGES[element.kind], INTEGER_RANGES[value.kind], strict=True)
    return max(lows), min(highs)


def _unsigned_values(element: Type, _: Type) -> tuple[int, int]:
    return 0, 256 ** width_of(element) - 1


def _subset(kernel: Kernel) -> list[Overload]:
    def signature(bitmap: Expression, *numbers: Expression) -> Signature:
        _check_integers(*(each.type for each in numbers))
        return Signature((_bitmap_type(bitmap), UBIGINT, UBIGINT), bitmap.type)

    return [Overload((_BITMAP, ANY, ANY), signature, _computed_by(kernel))]


def _transform_signature(bitmap: Expression, *lists: Expression) -> Signature:
    _check_integers(*(each.type.element for each in lists))
    return Signature((_bitmap_type(bitmap), list_of(UBIGINT), list_of(UBIGINT)), bitmap.type)


def _bad_replacements(_: object, old: Sequence[Any], new: Sequence[Any]) -> Error:
    if len(old) != len(new):
        return DataError(f"bitmapTransform has {len(old)} values but {len(new)} replacements")
    if None in (*old, *new):
        return _holds_null()
    greatest = max(to for start, to in zip(old, new, strict=True) if start != to)
    return DataError(f"the replacement {greatest} does not fit in the bitmap's type")


def _declare_operation(operation: Operation, which: str, example: list[int]) -> None:
    name = f"bitmap{operation.name}"
    operands = "(bitmapBuild([1, 4, 9]), bitmapBuild([4, 8]))"
    scalar(
        name,
        overloads=_of_pair(kernels.combined, operation),
        doc=f"The bitmap of the values that are in {which}.",
        examples={f"bitmapToArray({name}{operands})": example},
    )
    scalar(
        f"{name}Cardinality",
        overloads=_of_pair(kernels.compared, operation, UBIGINT),
        doc=f"How many values are in {which}.",
        examples={f"{name}Cardinality{operands}": len(example)},
    )


scalar(
    "bitmapBuild",
    overloads=[Overload((Kind.LIST,), _build_signature, _build)],
    doc="The [bitmap](bitmaps.md) of a list's integers.",
    examples={"bitmapCardinality(bitmapBuild([9, 4, 9]))": 2},
)
scalar(
    "bitmapToArray",
    overloads=[Overload((_BITMAP,), _list_signature, _computed_by(kernels.to_list, 0, _too_long))],
    doc="A bitmap's values, ascending.",
    examples={"bitmapToArray(bitmapBuild([9, -1, 4]))": [-1, 4, 9]},
)
scalar(
    "bitmapCardinality",
    overloads=_measure(kernels.cardinality),
    doc="How many values a bitmap has.",
    examples={"bitmapCardinality(bitmapBuild([1, 4, 9]))": 3},
)
scalar(
    "bitmapMin",
    overloads=_measure(kernels.least),
    doc="The least value, as unsigned. Of none it is 2^32 - 1, or 2^64 - 1 for a 64-bit type.",
    examples={"bitmapMin(bitmapBuild([9, 4]))": 4},
)
scalar(
    "bitmapMax",
    overloads=_measure(kernels.greatest),
    doc="The greatest value, as unsigned. Of none it is 0.",
    examples={"bitmapMax(bitmapBuild([9, 4]))": 9, "bitmapMax(bitmapBuild([-1::TINYINT]))": 255},
)
scalar(
    "bitmapContains",
    overloads=_membership(_equal_values),
    doc="Whether a bitmap has a value.",
    examples={"bitmapContains(bitmapBuild([9, -4]), -4)": True},
)
scalar(
    CLICKHOUSE_PREFIX + "bitmapContains",
    overloads=_membership(_unsigned_values),
    doc="Whether a bitmap has a value, when its own are read as unsigned.",
    examples={"bitmapContains(bitmapBuild([-1::Int16]), 65535)": True},
)
scalar(
    "bitmapHasAny",
    overloads=_of_pair(kernels.compared, _Test.HAS_ANY, BOOLEAN),
    doc="Whether two bitmaps share a value.",
    examples={"bitmapHasAny(bitmapBuild([1, 4]), bitmapBuild([4, 8]))": True},
)
scalar(
    "bitmapHasAll",
    overloads=_of_pair(kernels.compared, _Test.HAS_ALL, BOOLEAN),
    doc="Whether the first bitmap has every value of the second.",
    examples={"bitmapHasAll(bitmapBuild([1, 4]), bitmapBuild([4, 8]))": False},
)
_declare_operation(Operation.And, "both of two bitmaps", [4])
_declare_operation(Operation.Or, "either of two bitmaps", [1, 4, 8, 9])
_declare_operation(Operation.Xor, "exactly one of two bitmaps", [1, 8, 9])
_declare_operation(Operation.Andnot, "the first bitmap and not in the second", [1, 9])
scalar(
    "bitmapSubsetInRange",
    overloads=_subset(kernels.in_range),
    doc="The bitmap of the values from a start up to an end, which is left out.",
    examples={"bitmapToArray(bitmapSubsetInRange(bitmapBuild([1, 4, 6, 9]), 4, 9))": [4, 6]},
)
scalar(
    "bitmapSubsetLimit",
    overloads=_subset(kernels.from_value),
    doc="The bitmap of the values from a start on, up to a number of them.",
    examples={"bitmapToArray(bitmapSubsetLimit(bitmapBuild([1, 4, 6, 9]), 2, 2))": [4, 6]},
)
scalar(
    "subBitmap",
    overloads=_subset(kernels.from_position),
    doc="The bitmap of the values that follow so many others, up to a number of them.",
    examples={"bitmapToArray(subBitmap(bitmapBuild([1, 4, 6, 9]), 2, 5))": [6, 9]},
)
scalar(
    "bitmapTransform",
    overloads=[
        Overload(
            (_BITMAP, Kind.LIST, Kind.LIST),
            _transform_signature,
            _computed_by(kernels.transformed, 0, _bad_replacements),
        )
    ],
    doc="A bitmap in which each value of one list is replaced by that of another, pair after pair.",
    examples={"bitmapToArray(bitmapTransform(bitmapBuild([1, 4]), [4, 5], [7, 8]))": [1, 7]},
)
