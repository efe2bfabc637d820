"""What a merged part records about its sources, so that a mask of one can be carried over to it.

Invariant: a merge keeps the order of each source's rows. So the rows that it dropped, and the
source of each row that it wrote, say where every row went. A merge that combines rows records
nothing, as no mask of its result could stand for one of its sources.

The section is `_HEADER`, a `_SOURCE` and its roaring bitmap for each source, and then the order in
pieces: `_PIECE` and a ZSTD frame of one byte a row. With no pieces, the sources follow each other.
"""

import struct
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import cramjam
import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from olap.storage.parts.files import PartFiles
from olap.storage.parts.reader import PartCache
from olap.storage.schema import PartData, PartEntry

SECTION = "lineage"

_VERSION = 1
_HEADER = struct.Struct("<BI")  # version, sources
_SOURCE = struct.Struct("<16sII")  # id, rows kept, bytes of the bitmap of those dropped
_PIECE = struct.Struct("<I")  # bytes


class RowOrder:
    """For each row of a merged part, the number of its source. Compressed: 3 bits for 8 sources."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def append(self, order: bytes) -> None:
        self.pieces.append(bytes(cramjam.zstd.compress(order, level=1)))

    def __iter__(self) -> Iterator[bytes]:
        return (bytes(cramjam.zstd.decompress(piece)) for piece in self.pieces)


class _Source(NamedTuple):
    id: str
    kept: int
    dropped: bytes


class Lineage(NamedTuple):
    sources: list[_Source]
    order: RowOrder

    @classmethod
    def of(cls, sources: Sequence[PartEntry], order: RowOrder) -> Self:
        """The masks of `sources` are the rows that the merge dropped."""
        kept = [_Source(s.data.id, s.data.rows - s.deleted_count, s.deleted) for s in sources]
        return cls(kept, order)

    def to_bytes(self) -> bytes:
        fields = [_HEADER.pack(_VERSION, len(self.sources))]
        for id_, kept, dropped in self.sources:
            fields += _SOURCE.pack(bytes.fromhex(id_), kept, len(dropped)), dropped
        for piece in self.order.pieces:
            fields += _PIECE.pack(len(piece)), piece
        return b"".join(fields)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self | None:
        """None for a later version's."""
        version, count = _HEADER.unpack_from(data)
        if version != _VERSION:
            return None
        lineage, at = cls([], RowOrder()), _HEADER.size
        for _ in range(count):
            id_, kept, size = _SOURCE.unpack_from(data, at)
            at += _SOURCE.size + size
            lineage.sources.append(_Source(id_.hex(), kept, data[at - size : at]))
        while at < len(data):
            (size,) = _PIECE.unpack_from(data, at)
            at += _PIECE.size + size
            lineage.order.pieces.append(data[at - size : at])
        return lineage

    def follow(self, source_id: str, rows: BitMap) -> BitMap | None:
        """Where rows of a source went. None if one of them was dropped."""
        number = next((n for n, each in enumerate(self.sources) if each.id == source_id), None)
        if number is None:
            return None
        mask = self.sources[number].dropped
        dropped = BitMap.deserialize(mask) if mask else BitMap()
        if dropped.intersect(rows):
            return None
        wanted = _numbers(rows)
        ranks = wanted - np.searchsorted(_numbers(dropped), wanted)
        if not self.order.pieces:
            return bitmap_of_rows(ranks + sum(each.kept for each in self.sources[:number]))
        found, start, passed = BitMap(), 0, 0
        for order in self.order:
            places = np.flatnonzero(np.frombuffer(order, np.uint8) == number)
            first, stop = np.searchsorted(ranks, [passed, passed + len(places)])
            found |= bitmap_of_rows(start + places[ranks[first:stop] - passed])
            if stop == len(ranks):
                break
            start, passed = start + len(order), passed + len(places)
        return found


def map_rows(
    merged: PartData, files: PartFiles, cache: PartCache, source_id: str, rows: BitMap
) -> BitMap | None:
    """The rows of `merged` that were `rows` of one of its sources. None if not all are there."""
    section = cache.open(merged, files).section(SECTION, files)
    lineage = None if section is None else Lineage.from_bytes(section)
    return None if lineage is None else lineage.follow(source_id, rows)


def bitmap_of_rows(rows: NDArray[np.int64]) -> BitMap:
    # Of all that pyroaring takes, only an `array` is read without a Python object for each value.
    return BitMap(array("I", rows.astype(np.uint32).tobytes()))


def _numbers(rows: BitMap) -> NDArray[np.int64]:
    return np.array(rows.to_array(), np.int64)
