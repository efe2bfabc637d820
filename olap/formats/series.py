"""Tables whose rows are made as they are read: evenly spaced values, or one row many times."""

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
    """One column of a type that is held in 64 bits, by default named like the table."""

    def __init__(self, name: str, type_: Type, values: range, column: str = "") -> None:
        self.name = name
        self.fields = (Field(column or name, type_),)
        self.version = self.fields, values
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


class Repeated:
    def __init__(
        self, name: str, fields: tuple[Field, ...], row: Sequence[pa.Array], count: int
    ) -> None:
        self.name = name
        self.fields = fields
        self._row = row
        self._count = count

    def estimate_rows(self) -> int:
        return self._count

    def estimate_column(self, column: int) -> ColumnEstimate:
        return ColumnEstimate(1)

    def may_hold_null(self, column: int) -> bool:
        return bool(self._row[column].null_count)

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Iterator[Piece]:
        arrays = [self._row[column] for column in columns]
        fitting = max(1, 8 * _PIECE_ROWS // max(8, sum(array.nbytes for array in arrays)))
        firsts = array_of(np.zeros(min(fitting, self._count), np.int32), pa.int32())
        piece = table_of([array.take(firsts) for array in arrays], len(firsts))
        for start in range(0, self._count, fitting):
            yield partial(piece.slice, 0, min(fitting, self._count - start))


def _ends(values: range) -> tuple[int, int]:
    return min(values[0], values[-1]), max(values[0], values[-1])
