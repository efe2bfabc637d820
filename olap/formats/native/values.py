"""Turn Arrow arrays into the runs of bytes that Native and RowBinary are made of, and back.

Invariant: a value comes out as it went in, or is refused. What lies under a NULL is neither
looked at nor sent.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap import types
from olap.errors import DataError, InternalError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import array_of, bitmap_of, validity_of, values_of
from olap.formats.native.columns import WireColumn, WireType
from olap.formats.native.source import Bytes, bytes_of, view_of
from olap.types import Kind

Flags: TypeAlias = NDArray[np.bool_]
Offsets: TypeAlias = NDArray[np.int32]

# Of the types that are one number.
_LAYOUTS = {
    **{f"Int{8 * size}": f"i{size}" for size in (1, 2, 4, 8)},
    **{f"UInt{8 * size}": f"u{size}" for size in (1, 2, 4, 8)},
    "Int128": "V16",
    "UUID": "V16",
    "Float32": "f4",
    "Float64": "f8",
    "Bool": "u1",
    "Nothing": "u1",
    "Date": "u2",
    "Date32": "i4",
    "DateTime": "u4",
    "DateTime64": "i8",
    "Enum8": "i1",
    "Enum16": "i2",
}
_WIDER = {
    "Date": "from 1970-01-01 to 2149-06-06. Cast it to Date32",
    "DateTime": "from 1970 to early 2106. Cast it to DateTime64",
}
_SIGN = np.uint64(2**63)


@contextmanager
def in_column(column: WireColumn) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise type(error)(f'column "{column.name}": {error}') from None


def layout_of(wire: WireType) -> np.dtype[Any]:
    """Of one value of a type that is neither nested nor String."""
    if wire.name == "FixedString":
        return np.dtype(f"V{wire.length}")
    if wire.name == "Decimal":
        digits = wire.type.precision
        return np.dtype("i4" if digits <= 9 else "i8" if digits <= 18 else "V16")
    return np.dtype(_LAYOUTS[wire.name])


def check_array(array: pa.Array, wire: WireType) -> None:
    """That the type can hold the array, leaving its members and its ranges aside."""
    if not wire.members and array.type != arrow_type(wire.type):
        raise InternalError(f"an array of {array.type} was to be written as {wire}")
    if array.null_count and not wire.is_nullable:
        advice = "coalesce" if wire.bare.members else "toNullable or coalesce"
        raise DataError(f"there is a NULL, which {wire} cannot hold. Use {advice}")


def null_flags(array: pa.Array) -> memoryview:
    return bytes_of(~validity_of(array))


def valid_flags(nulls: Bytes) -> Flags:
    flags = np.frombuffer(nulls, np.uint8)
    if flags.max(initial=0) > 1:
        raise DataError("the byte that says whether a value is NULL is neither 0 nor 1")
    return flags == 0  # type: ignore[no-any-return]


def string_parts(array: pa.Array) -> tuple[Offsets, memoryview]:
    return _offsets(array), view_of(array.buffers()[2])


def string_array(offsets: Any, text: Any, wire: WireType, valid: Flags | None) -> pa.Array:
    buffers = [None if valid is None else bitmap_of(valid), *map(pa.py_buffer, (offsets, text))]
    array = pa.Array.from_buffers(arrow_type(wire.type), len(offsets) - 1, buffers)
    try:
        array.validate(full=wire.type.kind is Kind.VARCHAR)
    except pa.ArrowInvalid:
        raise DataError("a text is not UTF-8. Other bytes need a column of the type BLOB") from None
    return array


def list_parts(array: pa.Array) -> tuple[Offsets, pa.Array]:
    """Of an Array or a Map: offsets from 0, and the elements or entries that they count."""
    offsets = _offsets(array)
    return offsets - offsets[0], array.values[offsets[0] : offsets[-1]]


def list_array(offsets: Any, members: Sequence[pa.Array], wire: WireType) -> pa.Array:
    """`members` are the elements, or the keys and the values."""
    arrow, elements = arrow_type(wire.type), members[0]
    if wire.name == "Map":
        if not wire.members[0].bare.members and _repeats_a_key(offsets, members[0]):
            raise DataError("a Map has one key twice")
        elements = pa.StructArray.from_arrays(members, fields=list(arrow.field(0).type))
    buffers = [None, pa.py_buffer(offsets)]
    return pa.Array.from_buffers(arrow, len(offsets) - 1, buffers, children=[elements])


def _repeats_a_key(offsets: Any, keys: pa.Array) -> bool:
    rows = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    entries = np.sort(rows << 32 | values_of(keys.dictionary_encode().indices, np.int32))
    return bool((entries[1:] == entries[:-1]).any())


def tuple_array(members: Sequence[pa.Array], wire: WireType) -> pa.Array:
    return pa.StructArray.from_arrays(members, fields=list(arrow_type(wire.type)))


def _offsets(array: pa.Array) -> Offsets:
    if not len(array):
        return np.zeros(1, np.int32)
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)


def fixed_values(array: pa.Array, wire: WireType) -> NDArray[Any]:
    """In `layout_of(wire)`. They are the array's own where the layouts agree."""
    layout, type_ = layout_of(wire), wire.type
    if wire.name == "Nothing":
        return np.full(len(array), ord("0"), layout)
    if wire.name == "FixedString":
        return _padded(array, wire.length)
    if type_.kind is Kind.BOOLEAN:
        trues = pa.Array.from_buffers(
            array.type, len(array), array.buffers()[1:] * 2, -1, array.offset
        )
        return (validity_of(trues) & validity_of(array)).view(layout)
    values = values_of(array, _held_layout(wire))
    if type_.kind is Kind.UUID:
        values = _swapped_halves(values, flipped=0)
    if array.null_count:
        values = np.where(validity_of(array), values, np.zeros((), values.dtype))
    match type_.kind:
        case Kind.DECIMAL if layout.itemsize < 16:
            return values.view(np.int64)[::2].astype(layout)
        case Kind.ENUM:
            return np.array(types.enum_numbers(type_), layout).take(values)
        case kind if kind is Kind.DATE or kind in types.SECOND_DIGITS:
            return _written_moments(values, wire)
    return values


def fixed_array(data: Any, wire: WireType, valid: Flags | None) -> pa.Array:
    """The reverse of `fixed_values`."""
    values, arrow = np.frombuffer(data, layout_of(wire)), arrow_type(wire.type)
    if wire.name == "Nothing":
        if len(values) and (valid is None or valid.any()):
            raise DataError("the type Nothing has no values")
        return pa.nulls(len(values), arrow)
    if wire.name == "FixedString":
        offsets = np.arange(len(values) + 1, dtype=np.int32) * np.int32(wire.length)
        return string_array(offsets, data, wire, valid)
    if valid is not None and not valid.all():
        values = np.where(valid, values, np.zeros((), values.dtype))
    match wire.type.kind:
        case Kind.BOOLEAN:
            if values.max(initial=0) > 1:
                raise DataError("a Bool is neither 0 nor 1")
            bitmaps = [None if valid is None else bitmap_of(valid), bitmap_of(values)]
            return pa.Array.from_buffers(arrow, len(values), bitmaps)
        case Kind.DECIMAL:
            return _decimals(values, wire, valid)
        case Kind.UUID:
            values = _swapped_halves(values, flipped=1)
        case Kind.ENUM:
            values = _enum_codes(values, wire, valid)
        case kind if kind is Kind.DATE or kind in types.SECOND_DIGITS:
            values = _read_moments(values, wire)
    return array_of(values, arrow, valid)


def _held_layout(wire: WireType) -> str:
    return "V16" if arrow_type(wire.type).byte_width == 16 else wire.type.physical.value


def _padded(array: pa.Array, size: int) -> NDArray[Any]:
    offsets, text = string_parts(array)
    lengths, held = np.diff(offsets), np.frombuffer(text[offsets[0] : offsets[-1]], np.uint8)
    if (lengths == size).all():
        return held.view(f"V{size}")
    if lengths.max() > size:
        raise DataError(f"a text is too long for FixedString({size})")
    padded = np.zeros((len(array), size), np.uint8)
    padded[np.arange(size) < lengths[:, None]] = held
    return padded.view(f"V{size}").ravel()


def _swapped_halves(uuids: NDArray[Any], flipped: int) -> NDArray[Any]:
    """ClickHouse writes the high half first, and the engine holds its first bit flipped."""
    halves = uuids.view(np.uint64).reshape(-1, 2)[:, ::-1].copy()
    halves[:, flipped] ^= _SIGN
    return halves.view("V16").ravel()


def _decimals(values: NDArray[Any], wire: WireType, valid: Flags | None) -> pa.Array:
    if values.itemsize < 16:
        halves = np.empty((len(values), 2), np.int64)
        halves[:, 0] = values
        halves[:, 1] = halves[:, 0] >> 63
        values = halves.view("V16").ravel()
    array = array_of(values, arrow_type(wire.type), valid)
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:
        raise DataError(f"a number has more digits than {wire} holds") from None
    return array


def _enum_codes(values: NDArray[Any], wire: WireType, valid: Flags | None) -> NDArray[Any]:
    numbers = np.array(types.enum_numbers(wire.type), values.dtype)
    codes = np.minimum(np.searchsorted(numbers, values), len(numbers) - 1)
    unknown = numbers[codes] != values
    if len(strays := values[unknown if valid is None else unknown & valid]):
        raise DataError(f"the {wire.name} has no label with the number {strays[0]}")
    return codes.astype(wire.type.physical.value)


def _ticks_a_step(wire: WireType) -> int:
    """The engine holds a DateTime64(2) in milliseconds."""
    digits = types.second_digits(wire.type) if wire.name == "DateTime64" else 0
    return int(10 ** (types.SECOND_DIGITS.get(wire.type.kind, 0) - digits))


def _written_moments(ticks: NDArray[Any], wire: WireType) -> NDArray[Any]:
    layout, least, most = layout_of(wire), int(ticks.min(initial=0)), int(ticks.max(initial=0))
    if max(most, -least) >= np.iinfo(ticks.dtype).max:
        raise DataError(f"{wire.name} has no infinity")
    step = _ticks_a_step(wire)
    if least // step < np.iinfo(layout).min or most // step > np.iinfo(layout).max:
        raise DataError(f"a value is out of the range of {wire.name}, {_WIDER[wire.name]}")
    if step > 1:
        ticks, rest = np.divmod(ticks, step)
        if rest.any():
            raise DataError(f"a value has more digits than {wire} holds. Cast it to String")
    return ticks.astype(layout, copy=False)


def _read_moments(values: NDArray[Any], wire: WireType) -> NDArray[Any]:
    held, step = np.dtype(wire.type.physical.value), _ticks_a_step(wire)
    if max(int(values.max(initial=0)), -int(values.min(initial=0))) * step >= np.iinfo(held).max:
        raise DataError(f"a value is out of the range of {wire.name}")
    return values * step if step > 1 else values.astype(held, copy=False)
