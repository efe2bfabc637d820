"""Ask marks and skip indexes which granules may hold one of a set of values.

Invariant: False is a promise, and True only means that the index cannot tell.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from olap._kernels.bloom_filters import hash_values, may_hold_any
from olap.storage.indexes.building import PROBES, SKIP_HEADER, TOO_MANY
from olap.storage.indexes.value_sets import Cells, Mask, ValueSet, overlaps
from olap.storage.indexes.values import Ordinal, pack_ordinals, read_list
from olap.storage.parts.blocks import rough_rank
from olap.types import Type

HIGHEST_RANK = 2**64 - 1

# Of this many values, a filter at any usual rate takes one for its own in nearly every granule.
_MOST_PROBED = 1000


class RankRanges(NamedTuple):
    """What marks say of some granules or parts. With only NULLs, `low` is above `high`."""

    low: NDArray[np.uint64]
    high: NDArray[np.uint64]
    has_nulls: Mask

    def may_hold(self, values: ValueSet, type_: Type) -> Mask:
        spans = [
            (
                0 if start is None else _rank(start, type_),
                HIGHEST_RANK if stop is None else _rank_below(stop, type_),
            )
            for start, stop in values.ranges()
        ]
        found = overlaps(spans, self.low, self.high) & (self.low <= self.high)
        return found | self.has_nulls if values.has_null else found


def _rank(ordinal: Ordinal, type_: Type) -> int:
    return min(max(ordinal, 0), HIGHEST_RANK) if type_.is_float else rough_rank(ordinal, type_)


def _rank_below(ordinal: Ordinal, type_: Type) -> int:
    """No string is the last below another, so that one's own rank has to do."""
    return _rank(ordinal if isinstance(ordinal, bytes) else ordinal - 1, type_)


class SkipSection(ABC):
    """One part's section of a skip index."""

    def __init__(self, stored: bytes, type_: Type) -> None:
        self._granularity, self._entries = SKIP_HEADER.unpack_from(stored)
        self._type = type_

    def may_hold(self, values: ValueSet, granule_count: int) -> Mask:
        """Leaves NULL aside: marks tell which granules have it."""
        found = self._entries_with(values)
        if self._granularity == 1:
            return found
        return found.repeat(min(self._granularity, granule_count))[:granule_count]

    @abstractmethod
    def _entries_with(self, values: ValueSet) -> Mask: ...


class MinMaxSection(SkipSection):
    def __init__(self, stored: bytes, type_: Type) -> None:
        super().__init__(stored, type_)
        self._cells = Cells(read_list(stored[SKIP_HEADER.size :], type_))
        self._low, self._high = self._cells.of_values.reshape(-1, 2).T.copy()

    def _entries_with(self, values: ValueSet) -> Mask:
        return self._cells.may_hold(values, self._low, self._high)


class SetSection(SkipSection):
    def __init__(self, stored: bytes, type_: Type) -> None:
        super().__init__(stored, type_)
        sizes = np.frombuffer(stored, "<i4", self._entries, SKIP_HEADER.size)
        self._cells = Cells(read_list(stored[SKIP_HEADER.size + sizes.nbytes :], type_))
        self._owners = np.repeat(np.arange(self._entries, dtype=np.int32), np.maximum(sizes, 0))
        self._unknown: Mask = sizes == TOO_MANY

    def _entries_with(self, values: ValueSet) -> Mask:
        members = self._cells.of_values
        found = self._unknown.copy()
        found[self._owners[self._cells.may_hold(values, members, members)]] = True
        return found


class BloomSection(SkipSection):
    def __init__(self, stored: bytes, type_: Type) -> None:
        super().__init__(stored, type_)
        (self._probes,) = PROBES.unpack_from(stored, SKIP_HEADER.size)
        start = SKIP_HEADER.size + PROBES.size
        sizes = np.frombuffer(stored, "<i4", self._entries, start)
        self._ends = sizes.cumsum(dtype=np.int64)
        self._filters = memoryview(stored)[start + sizes.nbytes :]

    def _entries_with(self, values: ValueSet) -> Mask:
        points = values.points(_MOST_PROBED)
        if points is None:
            return np.ones(self._entries, bool)
        packed = pack_ordinals(points, self._type)
        hashes = hash_values(packed.data, packed.ends)
        return may_hold_any(self._filters, self._ends, hashes, self._probes)


SECTION_READERS: dict[str, type[MinMaxSection | SetSection | BloomSection]] = {
    "minmax": MinMaxSection,
    "set": SetSection,
    "bloom_filter": BloomSection,
}
