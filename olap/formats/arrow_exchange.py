"""Convert between the Arrow arrays that the engine holds and those that users know.

They differ for ENUM (codes, a dictionary), UUID (a number, text), ARRAY (a list, one of fixed
size), TIMETZ, the zone of a timestamp, and the names of a row's fields.
"""

import datetime as dt
from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap.errors import DataError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import (
    array_of,
    bitmap_of,
    integers_of,
    strings_of,
    validity_of,
    values_of,
)
from olap.functions.time_zones import tzinfo
from olap.types import UUID, Kind, Type, enum_of

_FIRST_BIT = np.array([0x80] + [0] * 15, np.uint8)
_HEXADECIMAL = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)
_UUID_HYPHENS = (8, 12, 16, 20)  # by the digits before them
_OFFSET_CODES, _GREATEST_OFFSET = 2**17, 57_599  # of a TIMETZ, in seconds


def exported_type(type_: Type, zone: str = "UTC") -> pa.DataType:
    match type_.kind:
        case Kind.ENUM:
            return pa.dictionary(arrow_type(type_), pa.string(), ordered=True)
        case Kind.UUID:
            return pa.string()
        case Kind.TIMETZ:
            return pa.time64("us")
        case Kind.TIMESTAMPTZ | Kind.TIMESTAMPTZ_NS:
            return pa.timestamp(arrow_type(type_).unit, arrow_zone(zone))
        case _ if type_.zone:
            return pa.timestamp(arrow_type(type_).unit, arrow_zone(type_.zone))
        case Kind.LIST:
            return pa.list_(exported_type(type_.element, zone))
        case Kind.ARRAY:
            return pa.list_(exported_type(type_.element, zone), type_.size)
        case Kind.MAP:
            return pa.map_(*(exported_type(part, zone) for _, part in type_.element.fields))
        case Kind.STRUCT:
            return pa.struct(
                (name or f"element{position}", exported_type(member, zone))
                for position, (name, member) in enumerate(type_.fields, 1)
            )
    return arrow_type(type_)


def arrow_zone(zone: str) -> str:
    """Arrow knows IANA's names, and offsets such as `+05:30`."""
    offset = None if zone == "UTC" else tzinfo(zone)
    if not isinstance(offset, dt.timezone):
        return zone
    return dt.time(tzinfo=offset).isoformat().removeprefix("00:00:00")


def exported(array: pa.Array, type_: Type, zone: str = "UTC") -> pa.Array:
    """An array of `arrow_type(type_)` as one of `exported_type`."""
    wanted = exported_type(type_, zone)
    if wanted == arrow_type(type_):
        return array
    if not len(array) and type_.kind is not Kind.ENUM:
        return pa.nulls(0, wanted)
    match type_.kind:
        case Kind.ENUM:
            return pa.DictionaryArray.from_arrays(array, _labels(type_), ordered=True, safe=False)
        case Kind.UUID:
            return _uuid_texts(array)
        case Kind.TIMETZ:
            return _times_in_utc(array)
        case Kind.ARRAY:
            elements = exported(_padded_elements(array, type_.size), type_.element, zone)
            return _with_children(array, wanted, [], [elements])
        case Kind.LIST | Kind.MAP:
            offsets = integers_of(array.offsets)
            elements = exported(array.values[offsets[0] : offsets[-1]], type_.element, zone)
            if type_.kind is Kind.MAP:
                fields = list(wanted.field(0).type)
                elements = pa.StructArray.from_arrays(elements.flatten(), fields=fields)
            starts = pa.py_buffer((offsets - offsets[0]).astype(np.int32))
            return _with_children(array, wanted, [starts], [elements])
        case Kind.STRUCT:
            members = zip(array.flatten(), type_.fields, strict=True)
            return _with_children(
                array, wanted, [], [exported(m, f.type, zone) for m, f in members]
            )
    return array.view(wanted)


def exported_column(column: pa.ChunkedArray, type_: Type, zone: str = "UTC") -> pa.ChunkedArray:
    wanted = exported_type(type_, zone)
    if wanted == arrow_type(type_):
        return column
    chunks = column.chunks or [pa.nulls(0, column.type)]  # an empty ENUM keeps its labels
    return pa.chunked_array([exported(chunk, type_, zone) for chunk in chunks], wanted)


def _with_children(
    array: pa.Array, arrow: pa.DataType, buffers: list[pa.Buffer], children: list[pa.Array]
) -> pa.Array:
    valid = bitmap_of(validity_of(array)) if array.null_count else None
    return pa.Array.from_buffers(arrow, len(array), [valid, *buffers], children=children)


def _padded_elements(arrays: pa.Array, size: int) -> pa.Array:
    """A NULL of fixed size takes as much room as any other row."""
    elements = arrays.flatten()
    if not arrays.null_count:
        return elements
    present = np.repeat(validity_of(arrays), size)
    return elements.take(array_of(np.cumsum(present) - present, pa.int64(), present))


@lru_cache(maxsize=64)
def _labels(enum: Type) -> pa.Array:
    return strings_of(enum.labels)


def enum_of_dictionary(column: pa.ChunkedArray) -> Type | None:
    """The ENUM of an ordered dictionary of strings whose chunks agree on the order."""
    arrow = column.type
    if not (pa.types.is_dictionary(arrow) and arrow.ordered and column.num_chunks):
        return None
    if arrow.value_type not in (pa.string(), pa.large_string(), pa.string_view()):
        return None
    longest = max((chunk.dictionary for chunk in column.chunks), key=len)
    if not all(c.dictionary.equals(longest[: len(c.dictionary)]) for c in column.chunks):
        return None
    labels = longest.to_pylist()
    return enum_of(labels) if len(set(labels) - {None}) == len(labels) else None


def enum_codes(column: pa.ChunkedArray, enum: Type) -> pa.ChunkedArray:
    """The codes of a column for which `enum_of_dictionary` gave the ENUM."""
    codes = arrow_type(enum)
    layout = np.dtype(enum.physical.value)
    chunks = [
        array_of(
            values_of(chunk.indices, f"u{chunk.indices.type.byte_width}").astype(
                layout, copy=False
            ),
            codes,
            validity_of(chunk) if chunk.null_count else None,
        )
        for chunk in column.chunks
    ]
    return pa.chunked_array(chunks, codes)


def uuid_bytes(array: pa.Array) -> NDArray[np.uint8]:
    """A row of 16 bytes for each UUID, in the order in which they are written."""
    return values_of(array, "V16").view(np.uint8).reshape(-1, 16)[:, ::-1] ^ _FIRST_BIT


def uuids_of(binary: pa.Array) -> pa.Array:
    """The UUIDs whose 16 bytes are given."""
    written = values_of(binary, "V16").view(np.uint8).reshape(-1, 16)
    held = np.ascontiguousarray((written ^ _FIRST_BIT)[:, ::-1])
    return array_of(held.view("V16").ravel(), arrow_type(UUID), validity_of(binary))


def _uuid_texts(array: pa.Array) -> pa.Array:
    digits = np.ascontiguousarray(_HEXADECIMAL[uuid_bytes(array)]).view(np.uint8)
    texts = np.ascontiguousarray(np.insert(digits, _UUID_HYPHENS, ord("-"), axis=1))
    offsets = np.arange(len(array) + 1, dtype=np.int32) * texts.shape[1]
    return _with_children(array, pa.string(), [pa.py_buffer(offsets), pa.py_buffer(texts)], [])


def clocks_and_offsets(times: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each TIMETZ, the microseconds on its own clock and its seconds east of UTC."""
    instants, codes = np.divmod(integers_of(times), _OFFSET_CODES)
    offsets = (_GREATEST_OFFSET - codes) * validity_of(times)
    return instants + offsets * 10**6, offsets


def time_with_offset(clock: int, offset: int) -> int:
    """The physical TIMETZ that `clocks_and_offsets` takes apart."""
    if abs(offset) > _GREATEST_OFFSET:
        raise DataError("the offset of a time must be less than 16 hours")
    return (clock - offset * 10**6) * _OFFSET_CODES + _GREATEST_OFFSET - offset


def _times_in_utc(array: pa.Array) -> pa.Array:
    clocks, offsets = clocks_and_offsets(array)
    if offsets.any():
        raise DataError("Arrow has no time with an offset. Cast it to VARCHAR or TIME")
    return array_of(clocks, pa.time64("us"), validity_of(array))
