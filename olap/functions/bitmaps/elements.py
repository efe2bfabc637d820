"""The types of bitmaps and of their values."""

from enum import IntEnum

from olap.types import BOOLEAN, INTEGER_RANGES, NULL, UTINYINT, Kind, Type, state_of

GROUP_BITMAP = "groupBitmap"


class Operation(IntEnum):
    """As in `include/bitmap_host.h`."""

    And = 0
    Or = 1
    Xor = 2
    Andnot = 3


def as_element(type_: Type) -> Type | None:
    """The type under which a bitmap holds such values, if it can."""
    if type_ in (BOOLEAN, NULL):
        return UTINYINT
    return Type(type_.kind) if type_.kind in INTEGER_RANGES and width_of(type_) <= 8 else None


def width_of(integer: Type) -> int:
    low, high = INTEGER_RANGES[integer.kind]
    return (high - low).bit_length() // 8


def bitmap_of(element: Type) -> Type:
    return state_of(GROUP_BITMAP, [element])


def is_bitmap(type_: Type) -> bool:
    return type_.kind is Kind.AGGREGATE_STATE and type_.function == GROUP_BITMAP
