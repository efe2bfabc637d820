"""The tables of `range` and `generate_series`: evenly spaced numbers or timestamps."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import array_of, table_of
from olap.plan.table import Bound, ColumnEstimate, Piece
from olap.types import Field, Type

_PIECE_ROWS = 131_072  # a megabyte, which is still in the cache when the pipeline reads it


class Series:
    """One column of a type that is held in 64 bits, named like the table."""

    def __init__(self, name: str, type_: Type, values: range) -> None:
        self.name = name
        self.fields = (Field(name, type_),)
        self._values = values

    def estimate_rows(self) -> int:
        # Not len(), which fails beyond 2**63.
        return self._values.index(self._values[-1]) + 1 if self._values else 0

    def estimate_column(self, column: int) -> ColumnEstimate:
        if not self._values:
            return ColumnEstimate(1)
        return ColumnEstimate(self.estimate_rows(), *_ends(self._values))

    def may_hold_null(self, column: int) -> bool:
        return False

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Iterator[Piece]:
        for start in range(0, self.estimate_rows(), _PIECE_ROWS):
            yield partial(self._piece, self._values[start : start + _PIECE_ROWS], len(columns))

    def _piece(self, values: range, copies: int) -> pa.Table:
        if not copies:
            return table_of([], len(values))
        # Unsigned, because a product may wrap on its way to a value that fits.
        numbers = np.arange(len(values), dtype=np.uint64)
        if values.step != 1:
            numbers *= np.uint64(values.step % 2**64)
        numbers += np.uint64(values.start % 2**64)
        return table_of([array_of(numbers, arrow_type(self.fields[0].type))] * copies, len(values))


def _ends(values: range) -> tuple[int, int]:
    return min(values[0], values[-1]), max(values[0], values[-1])
