"""Find the granules of a sorted part that may meet a condition on its key.

A granule's keys lie between its first key and the next granule's. Over several columns that is no
box, but a few boxes cover it. From (1, 7) to (3, 2) they are

    a = 1 and b >= 7,    1 < a < 3 and any b,    a = 3 and b <= 2.

Invariant: every key that a granule can hold lies in one of its boxes. The boxes of all granules
are laid out once, so that a query tests them all with a few NumPy calls.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from olap.storage.indexes.key_conditions import Among, Condition, evaluate
from olap.storage.indexes.value_sets import Cells, Mask
from olap.storage.indexes.values import Ordinal


class PrimaryIndex:
    """`keys` has, for each column's id in the key's order, its value at each granule's first row
    and then at the part's last."""

    def __init__(self, keys: Mapping[int, Sequence[Ordinal | None]]) -> None:
        self._cells = {column: Cells(values) for column, values in keys.items()}
        marks = np.array([cells.of_values for cells in self._cells.values()])
        tops = np.array([cells.null for cells in self._cells.values()])
        self._granule_count = marks.shape[1] - 1
        self._owners, lows, highs = _boxes(marks[:, :-1], marks[:, 1:], tops)
        self._spans = dict(zip(keys, zip(lows, highs, strict=True), strict=True))

    def granules(self, condition: Condition) -> Mask:
        kept = np.zeros(self._granule_count, bool)
        if (
            isinstance(condition, Among)
            and len(self._cells) == 1
            and len(condition.values.edges) <= 2
        ):
            # A look-up: the marks of the key's first column rise, so two searches find it.
            cells = self._cells[condition.column]
            marks = cells.of_values.data
            for first, last in cells.spans(condition.values):
                kept[max(0, bisect_left(marks, first) - 1) : bisect_right(marks, last)] = True
            return kept
        hits = evaluate(
            condition,
            lambda leaf: self._cells[leaf.column].may_hold(leaf.values, *self._spans[leaf.column]),
        )
        kept[self._owners[hits]] = True
        return kept


def _boxes(
    left: NDArray[np.int32], right: NDArray[np.int32], tops: NDArray[np.int32]
) -> tuple[NDArray[np.intp], NDArray[np.int32], NDArray[np.int32]]:
    """Each box's granule, and its lowest and highest cell in each column.

    `left` and `right` have a row for each column, with its cell at either end of each granule.
    """
    columns, granules = left.shape
    owners, lows, highs = [], [], []
    alike = np.ones(granules, bool)  # whether both ends agree in the columns so far
    for column in range(columns):
        # An end's own value is covered by the boxes of the next column, if there is one.
        inset = int(column < columns - 1)
        above, below = left[column] + inset, right[column] - inset
        top, bottom = np.full(granules, tops[column]), np.zeros(granules, int)
        for applies, start, low, high in (
            (alike, left, above, below),
            (~alike, left, above, top),
            (~alike, right, bottom, below),
        ):
            chosen = np.flatnonzero(applies & (low <= high))
            box_low, box_high = start[:, chosen], start[:, chosen]
            box_low[column], box_high[column] = low[chosen], high[chosen]
            box_low[column + 1 :], box_high[column + 1 :] = 0, tops[column + 1 :, None]
            owners.append(chosen)
            lows.append(box_low)
            highs.append(box_high)
        alike = alike & (left[column] == right[column])
    return (
        np.concatenate(owners),
        np.ascontiguousarray(np.concatenate(lows, axis=1)),
        np.ascontiguousarray(np.concatenate(highs, axis=1)),
    )
