"""The aggregates that collect integers in a bitmap, and those that fold bitmaps into one.

`groupBitmapAndState` and its like give a plain bitmap and not a state of their own, so each is
declared as an aggregate by that name.
"""

from collections.abc import Callable

from olap._kernels import bitmaps as kernels
from olap._kernels.accumulators import Accumulator
from olap.functions.aggregate_declarations.declaring import (
    AggregateFunction,
    Input,
    Variant,
    declare,
)
from olap.functions.bitmaps.elements import GROUP_BITMAP, Operation, as_element, is_bitmap, width_of
from olap.functions.registry import Signature
from olap.functions.state_formats import state_format
from olap.types import BIGINT, Type


def _counts_values(value: Type) -> Signature | None:
    element = as_element(value)
    return None if element is None else Signature((element,), BIGINT)


def _counts_bitmap(bitmap: Type) -> Signature | None:
    return Signature((bitmap,), BIGINT) if is_bitmap(bitmap) else None


def _gives_bitmap(bitmap: Type) -> Signature | None:
    return Signature((bitmap,), bitmap) if is_bitmap(bitmap) else None


def _folding(
    operation: Operation, make: Callable[[int, int, bytes], Accumulator]
) -> Callable[[Input], Accumulator]:
    def accumulator(bitmaps: Input) -> Accumulator:
        [bitmap] = bitmaps.types
        return make(operation, width_of(bitmap.arguments[0]), state_format(bitmap).description)

    return accumulator


def _declare_fold(operation: Operation, where: str, example: list[int]) -> None:
    name = GROUP_BITMAP + operation.name
    rows = "(bitmapBuild([0, coalesce(x, 0)]))"
    counting = _folding(operation, kernels.folded_count)
    keeping = _folding(operation, kernels.folded_bitmap)
    declare(
        AggregateFunction(
            name,
            [Variant(_counts_bitmap, counting, values=("bitmap",))],
            doc=f"How many values are in {where} of the bitmaps.",
            examples={name + rows: len(example)},
            empty=0,
        )
    )
    declare(
        AggregateFunction(
            f"{name}State",
            [Variant(_gives_bitmap, keeping, values=("bitmap",))],
            doc=f"The bitmap of the values that are in {where} of the bitmaps.",
            examples={f"bitmapToArray({name}State{rows})": example},
            empty=lambda bitmap: state_format(bitmap).empty(),
        )
    )


declare(
    AggregateFunction(
        GROUP_BITMAP,
        [Variant(_counts_values, lambda x: kernels.of_values(width_of(x.types[0])))],
        doc="The number of distinct integers. Its state is a [bitmap](bitmaps.md) of them.",
        examples={"groupBitmap(x)": 3, "bitmapToArray(groupBitmapState(x))": [1, 2, 5]},
        empty=0,
        ignores_duplicates=True,
    )
)
_declare_fold(Operation.And, "all", [0])
_declare_fold(Operation.Or, "any", [0, 1, 2, 5])
_declare_fold(Operation.Xor, "an odd number", [0, 1, 5])
