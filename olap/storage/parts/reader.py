"""Read a part. Invariant: every byte is checked against a checksum that the catalog vouches for."""

from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import replace
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from olap._kernels.block_cache import BlockCache, ColumnBlocks, cache_of
from olap._kernels.memory import Budget
from olap.errors import DataError
from olap.late import on_first_use
from olap.storage.parts.blocks import checksum, decompress
from olap.storage.parts.decoded import DecodedIndexes
from olap.storage.parts.files import PartFiles
from olap.storage.schema import Layout, PartData

with on_first_use():
    from olap.storage.parts.index import PartIndex

_T = TypeVar("_T")

_NO_ROWS = np.empty(0, np.uint32)
_MASK_STRIDE = 1 << 18  # rows


class Summary(NamedTuple):
    """A column's marks, over the whole part."""

    low: int
    high: int
    has_nulls: bool
    rises: bool  # nearly every granule starts where the one before it ends, or later


def _summarize(marks: NDArray[np.void] | None) -> Summary:
    if marks is None:
        return Summary(2**64 - 1, 0, has_nulls=True, rises=False)
    if (
        len(marks) == 1
    ):  # as in each of the many tiny parts, where NumPy would take ten times as long
        *_, least, greatest, nulls, _ = marks.item(0)
        return Summary(least, greatest, nulls > 0, rises=True)
    low, high = marks["low"], marks["high"]
    overlaps = np.count_nonzero(high[:-1] > low[1:])
    rises = bool(overlaps <= len(marks) // 10)
    return Summary(int(low.min()), int(high.max()), bool(marks["nulls"].any()), rises)


def _as_bits(deleted: BitMap, rows: int) -> NDArray[np.uint32]:
    """A stretch at a time, as the numbers take 32 times the room of the bits."""
    words = np.zeros(-(-rows // 32), np.uint32)
    for start in range(0, rows, _MASK_STRIDE):
        stop = min(start + _MASK_STRIDE, rows)
        if deleted.range_cardinality(start, stop):
            flags = np.zeros(stop - start, bool)
            flags[np.asarray((deleted & BitMap(range(start, stop))).to_array()) - start] = True
            bits = np.packbits(flags, bitorder="little")
            words[start // 32 :].view(np.uint8)[: len(bits)] = bits
    return words


class Part:
    """A part's index, and its place in the block cache. Snapshots share it, so it pins no file."""

    def __init__(
        self, data: PartData, files: PartFiles, blocks: BlockCache, indexes: DecodedIndexes
    ) -> None:
        self.data = data
        self.rows = data.rows
        place = data.index_offset, data.index_size, int(data.index_checksum, 16)
        self._index = PartIndex.from_bytes(self._read(files, data.files[-1], *place))
        self.granule_rows, self.columns = self._index.granule_rows, self._index.columns
        self.granule_count = -(-self.rows // self.granule_rows)
        self.all_granules = np.ones(self.granule_count, bool)
        self.all_granules.flags.writeable = False
        self._cache, self._indexes = blocks, indexes
        self._blocks: dict[Hashable, ColumnBlocks] = {}
        self._summaries: dict[int, Summary] = {}
        self._deleted = b"", _NO_ROWS

    def with_blocks_in(self, blocks: BlockCache) -> "Part":
        other = copy(self)
        other._cache, other._blocks = blocks, {}
        return other

    def marks(self, column_id: int) -> NDArray[np.void] | None:
        """A `blocks.MARK` for each granule. None if the part is older than the column."""
        column = self._index.columns.get(column_id)
        return None if column is None else column.marks

    def sketch(self, column_id: int) -> bytes:
        column = self._index.columns.get(column_id)
        return b"" if column is None else column.sketch

    def summary(self, column_id: int) -> Summary:
        if column_id not in self._summaries:
            self._summaries[column_id] = _summarize(self.marks(column_id))
        return self._summaries[column_id]

    def column_bytes(self, column_id: int) -> int:
        marks = self.marks(column_id)
        return 0 if marks is None else int(marks["size"].sum())

    def section(self, name: str, files: PartFiles) -> bytes | None:
        section = self._index.sections.get(name)
        return None if section is None else self._read(files, self.data.files[-1], *section)

    def decoded(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """What `make` decodes from the part's marks or sections. It is kept while there is room."""
        return self._indexes.get(self, key, make)

    def blocks(self, column_id: int, subcolumn: Hashable = None) -> ColumnBlocks | None:
        key = column_id, subcolumn
        if key not in self._blocks and column_id in self._index.columns:
            self._blocks.setdefault(key, ColumnBlocks(self._cache, self.granule_count))
        return self._blocks.get(key)

    def load_blocks(
        self, files: PartFiles, column_id: int, first: int, most: int = 1, room: int = 0
    ) -> list[memoryview]:
        """The encoded bytes of a granule, and of those next to it in the file that fit `room`."""
        name, marks, _ = self._index.columns[column_id]
        wanted = marks[first : first + most].tolist()
        start = end = wanted[0][0]
        for number, (offset, size, raw_size, *_) in enumerate(wanted):
            room -= raw_size
            if number and (offset != end or room < 0):
                del wanted[number:]
                break
            end += size
        data = memoryview(self._unverified(files, name, start, end - start))
        blocks = []
        for offset, size, raw_size, expected, _, _, _, compression in wanted:
            stored = data[offset - start : offset - start + size]
            self._verify(stored, expected, files, name, offset)
            blocks.append(decompress(stored, compression, raw_size))
        return blocks

    def verify(self, files: PartFiles) -> None:
        """Read every block and section, for their checksums alone."""
        for name, marks, _ in self.columns.values():
            for offset, size, _, expected, *_ in marks.tolist():
                self._read(files, name, offset, size, expected)
        for name in self._index.sections:
            self.section(name, files)

    def deleted_rows(self, mask: bytes) -> NDArray[np.uint32]:
        """A stored mask as a bit for each row. Without one, none."""
        known, rows = self._deleted
        if mask != known:
            rows = _as_bits(BitMap.deserialize(mask), self.rows) if mask else _NO_ROWS
            self._deleted = mask, rows
        return rows

    def _read(self, files: PartFiles, name: str, offset: int, size: int, expected: int) -> bytes:
        stored = self._unverified(files, name, offset, size)
        self._verify(stored, expected, files, name, offset)
        return stored

    def _unverified(self, files: PartFiles, name: str, offset: int, size: int) -> bytes:
        if self.data.layout is Layout.INLINE:
            return self.data.inline[offset : offset + size]
        return files.read(self.data.id, name, offset, size)

    def _verify(
        self, stored: bytes | memoryview, expected: int, files: PartFiles, name: str, offset: int
    ) -> None:
        if checksum(stored) != expected:
            raise DataError(
                f'"{files.describe(self.data.id, name)}" is damaged: the {len(stored):,} bytes at'
                f" {offset:,} do not match their checksum. Restore the file from a backup"
            )


class PartCache:
    """The open parts of one database. A part and its blocks go when no snapshot lists it."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._blocks, self._indexes = cache_of(budget), DecodedIndexes(budget)
        self._parts: WeakKeyDictionary[PartData, Part] = WeakKeyDictionary()

    def open(self, data: PartData, files: PartFiles) -> Part:
        part = self._parts.get(data)
        if part is None:
            # With a copy, or the value would keep its own key alive.
            part = self._parts[data] = Part(replace(data), files, self._blocks, self._indexes)
        return part

    def borrow(self, part: Part) -> Part:
        """Another cache's part, with its blocks in this one. They go when the result does."""
        return part.with_blocks_in(self._blocks)

    def clear(self) -> None:
        self._parts.clear()
