"""Stored blocks: their compression, their checksums, and the marks that say where they lie.

`docs/part-format.md` describes the bytes. Invariant: none is decoded before it is verified.
"""

import math
import struct
from typing import Any

import cramjam
import numpy as np
import xxhash

from olap.storage.schema import Codec
from olap.types import Physical, Type

# One for each block. `low` and `high` are the rough ranks of its least and greatest value.
MARK = np.dtype(
    [
        ("offset", "<u8"),
        ("size", "<u8"),
        ("raw_size", "<u8"),
        ("checksum", "<u8"),
        ("low", "<u8"),
        ("high", "<u8"),
        ("nulls", "<u4"),
        ("compression", "<u4"),
    ]
)
MARK_FIELDS = struct.Struct("<6Q2I")  # the same, for one mark at a time

_NONE, _LZ4, _ZSTD = range(3)
_DEFAULT_ZSTD_LEVEL = 1
_SMALLEST_COMPRESSED = 256  # bytes
_SIGN = 1 << 63

# The bits of each integer form, and whether it has a sign.
_INTEGERS = {
    Physical.BOOL: (8, False),
    **{Physical(f"int{bits}"): (bits, True) for bits in (8, 16, 32, 64)},
    **{Physical(f"uint{bits}"): (bits, False) for bits in (8, 16, 32, 64)},
}


def checksum(data: bytes | memoryview) -> int:
    return xxhash.xxh3_64_intdigest(data)


def default_codec(type_: Type) -> Codec:
    """Numbers are small once they are bit-packed, and decode ten times faster without more."""
    return Codec("ZSTD" if type_.physical is Physical.STRING or type_.is_nested else "NONE")


def compress(raw: bytes, codec: Codec) -> tuple[bytes, int]:
    """The bytes to store, and the mark's `compression`."""
    if codec.name == "NONE" or len(raw) < _SMALLEST_COMPRESSED:
        return raw, _NONE
    if codec.name == "LZ4":
        packed, compression = cramjam.lz4.compress(raw, level=1), _LZ4
    else:
        packed, compression = cramjam.zstd.compress(raw, codec.level or _DEFAULT_ZSTD_LEVEL), _ZSTD
    return (bytes(packed), compression) if len(packed) < len(raw) else (raw, _NONE)


def decompress(stored: memoryview, compression: int, raw_size: int) -> memoryview:
    if compression == _NONE:
        return stored
    raw = np.empty(raw_size, np.uint8).data
    (cramjam.lz4 if compression == _LZ4 else cramjam.zstd).decompress_into(stored, raw)
    return raw


def rough_rank(value: Any, type_: Type) -> int:
    """A 64-bit number that never falls as the physical value rises, as `rank_roughly` gives it.

    An integer outside its type's range gets the rank of the nearer end.
    """
    physical = type_.physical
    if physical in _INTEGERS:
        bits, signed = _INTEGERS[physical]
        return min(max(int(value) + (signed << bits - 1), 0), 2**bits - 1) << 64 - bits
    if physical is Physical.INT128:
        return min(max(int(value), 1 - _SIGN), _SIGN - 1) + _SIGN
    if type_.is_float:
        (word,) = struct.unpack(
            "<Q", struct.pack("<d", math.nan if value != value else value + 0.0)
        )
        return int(word ^ (2**64 - 1) if word & _SIGN else word | _SIGN)
    if physical is Physical.STRING:
        data = value.encode() if isinstance(value, str) else value
        return int.from_bytes(data[:8].ljust(8, b"\0"))
    return 1


def ranked_value(rank: int, type_: Type) -> float | None:
    """The number that has a rank, if the type's ranks are exact."""
    if type_.physical in _INTEGERS:
        bits, signed = _INTEGERS[type_.physical]
        return (rank >> 64 - bits) - (signed << bits - 1)
    if type_.is_float:
        word = rank ^ _SIGN if rank & _SIGN else rank ^ (2**64 - 1)
        return float(struct.unpack("<d", struct.pack("<Q", word))[0])
    return None
