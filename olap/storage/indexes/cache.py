"""A part's indexes in the form that pruning asks, decoded once and kept for as long as the part.

Invariant: nothing kept here refers to a part or to its files, so it holds neither in place.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from olap.storage.indexes.building import key_section, partition_section, skip_section
from olap.storage.indexes.primary import PrimaryIndex
from olap.storage.indexes.skip import HIGHEST_RANK, SECTION_READERS, RankRanges, SkipSection
from olap.storage.indexes.values import Ordinal, read_list
from olap.storage.parts.files import PartFiles
from olap.storage.parts.reader import Part
from olap.storage.schema import ColumnSchema, SkipIndex

_T = TypeVar("_T")

# A Bloom filter takes a byte for each row. Once so many bytes of sections have been read, all is
# dropped, to be read again when it is needed.
_MOST_BYTES = 256 << 20


class _Cache:
    def __init__(self) -> None:
        self._parts: WeakKeyDictionary[Part, dict[Hashable, Any]] = WeakKeyDictionary()
        self._bytes = 0

    def get(self, part: Part, key: Hashable, make: Callable[[], _T]) -> _T:
        known = self._parts.get(part)
        if known is None:
            known = self._parts[part] = {}
        if key not in known:
            known[key] = make()
        found: _T = known[key]
        return found

    def read(self, part: Part, name: str, files: PartFiles) -> bytes | None:
        stored = part.section(name, files)
        self._bytes += len(stored or b"")
        if self._bytes > _MOST_BYTES:
            self._parts, self._bytes = WeakKeyDictionary(), 0
        return stored


_CACHE = _Cache()


def granule_ranges(part: Part, column_id: int) -> RankRanges:
    def make() -> RankRanges:
        marks, count = part.marks(column_id), part.granule_count
        if marks is None:  # the part is older than the column, which reads as NULL
            low = np.full(count, HIGHEST_RANK, np.uint64)
            return RankRanges(low, np.zeros(count, np.uint64), np.ones(count, bool))
        return RankRanges(marks["low"].copy(), marks["high"].copy(), marks["nulls"] > 0)

    return _CACHE.get(part, column_id, make)


def _values(
    part: Part, name: str, column: ColumnSchema, files: PartFiles
) -> list[Ordinal | None] | None:
    stored = _CACHE.read(part, name, files)
    return None if stored is None else read_list(stored, column.type)


def partition_value(
    part: Part, column: ColumnSchema, files: PartFiles
) -> list[Ordinal | None] | None:
    """A list of the one value, which may be NULL. None if the part does not record it."""
    name = partition_section(column)
    return _CACHE.get(part, name, lambda: _values(part, name, column, files))


def key_ends(part: Part, column: ColumnSchema, files: PartFiles) -> list[Ordinal | None] | None:
    """The values of a key's column at the part's first row and at its last."""

    def make() -> list[Ordinal | None] | None:
        values = _values(part, key_section(column), column, files)
        return values and [values[0], values[-1]]

    return _CACHE.get(part, key_section(column), make)


def primary_index(
    part: Part, columns: Sequence[ColumnSchema], files: PartFiles
) -> PrimaryIndex | None:
    """Over these first columns of the key."""

    def make() -> PrimaryIndex | None:
        keys = {}
        for column in columns:
            values = _values(part, key_section(column), column, files)
            if values is None:
                return None
            keys[column.id] = values
        return PrimaryIndex(keys)

    return _CACHE.get(part, tuple([column.id for column in columns]), make)


def skip_index(
    part: Part, index: SkipIndex, column: ColumnSchema, files: PartFiles
) -> SkipSection | None:
    def make() -> SkipSection | None:
        stored = _CACHE.read(part, skip_section(index), files)
        return None if stored is None else SECTION_READERS[index.kind](stored, column.type)

    return _CACHE.get(part, skip_section(index), make)
