"""Sets of the values of one column, as ranges of their ordinals, and tests of them against spans.

Invariant: the operations on sets are exact, so a complement may be taken at any point. Only a
test against spans may err, and only towards "they overlap".
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from olap.storage.indexes.values import Ordinal, successor

# From the first ordinal up to, but without, the second. None leaves an end open.
Range: TypeAlias = tuple[Ordinal | None, Ordinal | None]
Mask: TypeAlias = NDArray[np.bool_]


class ValueSet(NamedTuple):
    """At each of the ascending `edges`, values go from outside the set to inside, or back."""

    edges: tuple[Ordinal, ...] = ()
    has_lowest: bool = False  # whether the values below the first edge are inside
    has_null: bool = False

    @staticmethod
    def of_ranges(ranges: Iterable[Range]) -> ValueSet:
        """They may overlap, be empty, and come in any order."""
        has_lowest = False
        edges: list[Ordinal | None] = []  # ends with the latest range's stop
        for start, stop in sorted(ranges, key=lambda each: (each[0] is not None, each[0])):
            if start is not None and stop is not None and start >= stop:
                continue
            if not edges:
                has_lowest = start is None
                edges += [stop] if has_lowest else [start, stop]
            elif edges[-1] is None:
                break
            elif start is not None and start > edges[-1]:
                edges += [start, stop]
            elif stop is None or stop > edges[-1]:
                edges[-1] = stop
        return ValueSet(tuple(edges[:-1] if edges and edges[-1] is None else edges), has_lowest)

    @staticmethod
    def of_points(ordinals: Iterable[Ordinal]) -> ValueSet:
        return ValueSet.of_ranges([(each, successor(each)) for each in ordinals])

    def ranges(self) -> list[Range]:
        ends = (None, *self.edges, None) if self.has_lowest else (*self.edges, None)
        return list(zip(ends[::2], ends[1::2], strict=False))

    def points(self, most: int) -> list[Ordinal] | None:
        """All of its values but NULL, unless there are more than `most`."""
        found: list[Ordinal] = []
        for start, stop in self.ranges():
            if start is None or stop is None:
                return None
            if stop == successor(start):
                found.append(start)
            elif isinstance(start, int) and len(found) + stop - start <= most:
                found += range(start, stop)
            else:
                return None
        return found if len(found) <= most else None

    def holds(self, ordinal: Ordinal | None) -> bool:
        if ordinal is None:
            return self.has_null
        return bisect_right(self.edges, ordinal) % 2 != self.has_lowest

    def other_values(self) -> ValueSet:
        """The values that are not in it, nor NULL."""
        return ValueSet(self.edges, not self.has_lowest)

    def complement(self) -> ValueSet:
        return ValueSet(self.edges, not self.has_lowest, not self.has_null)

    def with_null(self) -> ValueSet:
        return ValueSet(self.edges, self.has_lowest, True)


NO_VALUES = ValueSet()
ONLY_NULL = ValueSet(has_null=True)
NOT_NULL = ValueSet(has_lowest=True)


def union(sets: Sequence[ValueSet]) -> ValueSet:
    united = ValueSet.of_ranges([each for values in sets for each in values.ranges()])
    return united.with_null() if any(values.has_null for values in sets) else united


def intersection(sets: Sequence[ValueSet]) -> ValueSet:
    return union([values.complement() for values in sets]).complement()


def overlaps(spans: Sequence[tuple[int, int]], low: NDArray[Any], high: NDArray[Any]) -> Mask:
    """For each span from `low` to `high`, whether it meets one of `spans`. All are inclusive.

    Neither the firsts nor the lasts of `spans` may fall.
    """
    if len(spans) == 1:
        return (low <= spans[0][1]) & (high >= spans[0][0])
    firsts, lasts = np.array(spans, low.dtype).reshape(-1, 2).T
    found: Mask = firsts.searchsorted(high, "right") > lasts.searchsorted(low, "left")
    return found


class Cells:
    """Numbers the values of a column in order, so that NumPy can compare those of any type.

    Each of the given values has a cell to itself, and so has each gap between two of them that
    holds any value. NULL has the last cell, as it sorts last.
    """

    def __init__(self, ordinals: Sequence[Ordinal | None]) -> None:
        distinct = set(ordinals) - {None}
        self._starts: list[Ordinal] = sorted(distinct.union(map(successor, distinct)))
        self.null = len(self._starts) + 1
        numbers = {start: number for number, start in enumerate(self._starts, 1)}
        self.of_values = np.array([numbers.get(each, self.null) for each in ordinals], np.int32)

    def spans(self, values: ValueSet) -> list[tuple[int, int]]:
        """The first and the last cell of each stretch in which some of the values lie."""
        starts = self._starts
        spans = [
            (
                0 if start is None else bisect_right(starts, start),
                len(starts) if stop is None else bisect_left(starts, stop),
            )
            for start, stop in values.ranges()
        ]
        return [*spans, (self.null, self.null)] if values.has_null else spans

    def may_hold(self, values: ValueSet, low: NDArray[np.int32], high: NDArray[np.int32]) -> Mask:
        """For each span of cells from `low` to `high`, whether one of the values lies in it."""
        return overlaps(self.spans(values), low, high)
