"""Decide in which order a scan visits granules, and which of them go together as a morsel.

These are pure functions of the parts' marks. They need no sort key, only that a column's values lie
close together in each granule, which a sort key ensures.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from olap.storage.parts.reader import Part

# What `low` and `high` mean depends on the kind of scan.
VISIT = np.dtype(
    [("part", "u4"), ("granule", "u4"), ("morsel", "u8"), ("low", "u8"), ("high", "u8")]
)
Visits: TypeAlias = NDArray[np.void]

_LAST_RANK = np.uint64(2**64 - 1)
_MORSEL_ROWS = 1 << 16
# A range's groups should fit the L2 cache: with 128K rows, 2M groups took 100 ms against 38. But in
# each part it shares a granule with the next range, so it grows with the parts, up to a point.
_RANGE_ROWS = 1 << 15
_MOST_RANGE_GROWTH = 4
_LARGEST_RANGE = 1 << 19
_MOST_REREADING = 1.3
_FEWEST_RANGES = 4


def in_stored_order(parts: Sequence[Part], chosen: Sequence[NDArray[np.bool_]]) -> Visits:
    granules = [mask.nonzero()[0] for mask in chosen]
    visits = np.zeros(sum(map(len, granules)), VISIT)
    start = 0
    for number, (part, own) in enumerate(zip(parts, granules, strict=True)):
        stretch = visits[start : start + len(own)]
        stretch["part"], stretch["granule"] = number, own
        stretch["morsel"] = start + np.arange(len(own)) // max(1, _MORSEL_ROWS // part.granule_rows)
        start += len(own)
    return visits


def best_first(
    visits: Visits, parts: Sequence[Part], column_id: int, *, descending: bool, nulls_first: bool
) -> Visits:
    """Ordered by `low`, the rank of the first row that a sort would take from the granule."""
    low, high, has_nulls = _marks(visits, parts, column_id)
    best = ~high if descending else low
    if nulls_first:
        best[has_nulls] = 0
    order = np.argsort(best, kind="stable")
    visits = visits[order]
    visits["low"], visits["morsel"] = best[order], np.arange(len(visits))
    return visits


def by_ranges(visits: Visits, parts: Sequence[Part], column_id: int) -> Visits:
    """A morsel for each range of ranks, so that equal values are in one. NULL has the last rank.

    A granule is visited for each range that it touches. `low` and `high` are then the ranks to
    keep, and span all ranks if it touches just one.
    """
    low, high, has_nulls = _marks(visits, parts, column_id)
    high[has_nulls] = _LAST_RANK
    range_rows = _RANGE_ROWS * min(len(parts), _MOST_RANGE_GROWTH)
    step = max(1, range_rows // max((part.granule_rows for part in parts), default=1))
    starts = np.unique(np.append(np.sort(low)[step::step], np.uint64(0)))
    ends = np.append(starts[1:] - np.uint64(1), _LAST_RANK)
    first = np.searchsorted(starts, low, "right") - 1
    touched = np.searchsorted(starts, high, "right") - first
    ranges = np.arange(touched.sum()) + np.repeat(first - (touched.cumsum() - touched), touched)
    is_shared = np.repeat(touched > 1, touched)
    visits = np.repeat(visits, touched)
    visits["morsel"] = ranges
    visits["low"] = np.where(is_shared, starts[ranges], np.uint64(0))
    visits["high"] = np.where(is_shared, ends[ranges], _LAST_RANK)
    return visits[np.argsort(ranges, kind="stable")]


def suits_ranges(visits: Visits, parts: Sequence[Part], column_id: int) -> bool:
    """Whether `by_ranges` gives several morsels, none large, and reads few granules twice."""
    ranged = by_ranges(visits, parts, column_id)
    rows = np.array([min(part.granule_rows, part.rows) for part in parts])
    sizes = np.bincount(ranged["morsel"].astype(np.intp), rows[ranged["part"]])
    return bool(
        len(sizes) >= _FEWEST_RANGES
        and sizes.max() <= _LARGEST_RANGE
        and sizes.sum() <= _MOST_REREADING * rows[visits["part"]].sum()
    )


def _marks(
    visits: Visits, parts: Sequence[Part], column_id: int
) -> tuple[NDArray[np.uint64], NDArray[np.uint64], NDArray[np.bool_]]:
    """For visits in stored order, each granule's least and greatest rank, and if it has NULLs."""
    low, high = np.full(len(visits), _LAST_RANK), np.zeros(len(visits), np.uint64)
    has_nulls = np.ones(len(visits), bool)
    ends = np.searchsorted(visits["part"], np.arange(len(parts) + 1)).tolist()
    for part, start, stop in zip(parts, ends, ends[1:], strict=False):
        marks = part.marks(column_id)
        if marks is not None and start < stop:
            granules = visits["granule"][start:stop]
            low[start:stop], high[start:stop] = marks["low"][granules], marks["high"][granules]
            has_nulls[start:stop] = marks["nulls"][granules] > 0
    return low, high, has_nulls
