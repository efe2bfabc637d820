"""Values as indexes store them, and as pruning compares them.

A value's *ordinal* is a Python int or bytes that compares as the value does in SQL, and that has a
next one. Invariant: equal values have equal ordinals and equal stored bytes, so -0.0 is 0.0 and
there is one NaN. `docs/indexes.md` describes the bytes, which may never change.
"""

import struct
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import validity_of, values_of
from olap.storage.parts.blocks import ranked_value, rough_rank
from olap.types import DOUBLE, Kind, Physical, Type

Ordinal: TypeAlias = Any  # int, or bytes for strings

_COUNT = struct.Struct("<I")
_NULL_LENGTH = -1
_ONE_NAN = 0x7FF8 << 48
_SIGN = 1 << 63


class Packed(NamedTuple):
    """The stored bytes of some values, one after another."""

    lengths: NDArray[np.int32]  # -1 for NULL
    data: bytes

    @property
    def ends(self) -> NDArray[np.int64]:
        return np.maximum(self.lengths, 0).cumsum(dtype=np.int64)


def has_ordinals(type_: Type) -> bool:
    """Of a column of any other type, pruning knows only where it is NULL."""
    return not type_.is_nested and type_.kind not in (Kind.INTERVAL, Kind.AGGREGATE_STATE)


def has_exact_ranks(type_: Type) -> bool:
    """Whether marks tell the least and the greatest value, and not just something near them."""
    return has_ordinals(type_) and type_.physical not in (Physical.STRING, Physical.INT128)


def ordinal_of(value: Any, type_: Type) -> Ordinal:
    """From the physical form of a `Literal`."""
    if type_.is_float:
        return rough_rank(value, DOUBLE)
    if type_.physical is Physical.STRING:
        return value.encode() if isinstance(value, str) else bytes(value)
    return int(value)


def value_of(ordinal: Ordinal, type_: Type) -> Any:
    if type_.is_float:
        return ranked_value(ordinal, DOUBLE)
    if type_.kind is Kind.BOOLEAN:
        return bool(ordinal)
    return ordinal.decode() if type_.kind is Kind.VARCHAR else ordinal


def successor(ordinal: Ordinal) -> Ordinal:
    return ordinal + b"\0" if isinstance(ordinal, bytes) else ordinal + 1


def plain(values: pa.Array, type_: Type) -> pa.Array:
    """In Arrow's usual layout for the type, and not as a dictionary or as views."""
    wanted = arrow_type(type_)
    return values if values.type == wanted else values.cast(wanted)


def pack(values: pa.Array, type_: Type) -> Packed:
    values = plain(values, type_)
    present = values.drop_null() if values.null_count else values
    if not len(present):
        return Packed(np.full(len(values), _NULL_LENGTH, np.int32), b"")
    if type_.physical is Physical.STRING:
        _, offsets_buffer, text = present.buffers()
        offsets = np.frombuffer(offsets_buffer, np.int32, len(present) + 1, 4 * present.offset)
        sizes = offsets[1:] - offsets[:-1]
        data = text[offsets[0] : offsets[-1]].to_pybytes() if sizes.any() else b""
    else:
        data = _words(present, type_).tobytes()
        sizes = np.full(len(present), _width(type_), np.int32)
    if not values.null_count:
        return Packed(sizes, data)
    lengths = np.full(len(values), _NULL_LENGTH, np.int32)
    lengths[validity_of(values)] = sizes
    return Packed(lengths, data)


def _width(type_: Type) -> int:
    return 16 if type_.physical is Physical.INT128 else 8


def _words(values: pa.Array, type_: Type) -> NDArray[Any]:
    if type_.kind is Kind.BOOLEAN:
        bitmap = np.frombuffer(values.buffers()[1], np.uint8)
        bits = np.unpackbits(bitmap, count=values.offset + len(values), bitorder="little")
        return bits[values.offset :].astype("<u8")
    if pa.types.is_decimal(values.type):
        return values_of(values, ("<u8", (2,))).reshape(-1, 2)[:, : _width(type_) // 8]
    numbers = values_of(values, type_.physical.value)
    if not type_.is_float:
        return numbers.astype("<u8")
    with np.errstate(invalid="ignore"):  # a signalling NaN is a NaN like any other
        words = (numbers.astype("<f8") + 0.0).view("<u8")
    return np.where(np.isnan(numbers), np.uint64(_ONE_NAN), words)


def pack_ordinals(ordinals: Sequence[Ordinal], type_: Type) -> Packed:
    """An ordinal that no value of the type has gets the bytes of some other value."""
    if type_.physical is Physical.STRING:
        pieces = ordinals
    else:
        width = _width(type_)
        if type_.is_float:
            ordinals = [each ^ _SIGN if each & _SIGN else ~each for each in ordinals]
        pieces = [(each % 256**width).to_bytes(width, "little") for each in ordinals]
    return Packed(np.array([len(each) for each in pieces], np.int32), b"".join(pieces))


def write_list(pieces: Sequence[Packed]) -> bytes:
    """All these values as one stored list."""
    lengths = b"".join([piece.lengths.astype("<i4", copy=False).tobytes() for piece in pieces])
    return b"".join([_COUNT.pack(len(lengths) // 4), lengths, *(piece.data for piece in pieces)])


def read_list(stored: bytes, type_: Type) -> list[Ordinal | None]:
    lengths = np.frombuffer(stored, "<i4", _COUNT.unpack_from(stored)[0], _COUNT.size)
    data = stored[_COUNT.size + lengths.nbytes :]
    present = _ordinals(Packed(lengths[lengths >= 0], data), type_)
    if len(present) == len(lengths):
        return present
    remaining = iter(present)
    return [None if length < 0 else next(remaining) for length in lengths.tolist()]


def ordinals_in(values: pa.Array, type_: Type) -> list[Ordinal]:
    """Of values of which none is NULL."""
    return _ordinals(pack(values, type_), type_) if len(values) else []


def _ordinals(packed: Packed, type_: Type) -> list[Ordinal]:
    data = packed.data
    if type_.physical in (Physical.STRING, Physical.INT128):
        pieces = [data[start:end] for start, end in pairwise([0, *packed.ends.tolist()])]
        if type_.physical is Physical.STRING:
            return pieces
        return [int.from_bytes(each, "little", signed=True) for each in pieces]
    words = np.frombuffer(data, "<u8" if type_.is_float or type_.kind is Kind.UBIGINT else "<i8")
    if type_.is_float:
        words = np.where(words >= _SIGN, ~words, words | _SIGN)
    return list(words.tolist())
