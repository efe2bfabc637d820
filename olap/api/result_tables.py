"""A result as the input of another query, or of another library."""

from collections.abc import Generator, Iterator, Sequence
from functools import partial

import pyarrow as pa

from olap.errors import ProgrammingError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import table_of
from olap.formats.frame import Frame, Pieces
from olap.formats.readable import distinct_names
from olap.plan.table import Bound, ColumnEstimate, Piece, Scannable
from olap.statements.rows import LazyRows, Rows
from olap.types import Field

_HELD_BYTES = 2**25  # a lazy result of less is held whole


class Begun:
    """A stream whose first batches have been read. So most queries have ended, or have failed."""

    def __init__(self, batches: Iterator[pa.RecordBatch]) -> None:
        self.held: list[pa.RecordBatch] = []
        self._rest = batches
        size = 0
        while size < _HELD_BYTES and (batch := next(batches, None)) is not None:
            self.held.append(batch)
            size += batch.nbytes
        self.is_whole = size < _HELD_BYTES

    def read(self) -> Generator[pa.RecordBatch, None, None]:
        """All of its batches, once."""
        while self.held:
            yield self.held.pop(0)
        yield from self._rest


class ResultTable:
    """A lazy result begins when a query over it is first planned, on the tables as they are then.

    If it turns out small it is kept. If not it streams, and runs again for each further scan.
    """

    def __init__(self, name: str, rows: Rows) -> None:
        if not rows.fields:
            raise ProgrammingError(f'"{name}" is the result of a statement that gives no rows')
        names, types = zip(*rows.fields, strict=True)
        self.name = name
        self.fields = tuple(map(Field, distinct_names(names), types))
        self._rows = rows
        self._opened: Frame | Pieces | None = None

    def estimate_rows(self) -> int:
        return self._table().estimate_rows()

    def estimate_column(self, column: int) -> ColumnEstimate:
        return self._table().estimate_column(column)

    def may_hold_null(self, column: int) -> bool:
        return self._table().may_hold_null(column)

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Scannable:
        return self._table().scan(columns, bounds)

    def _table(self) -> Frame | Pieces:
        if self._opened is None:
            self._opened = self._open()
        return self._opened

    def _open(self) -> Frame | Pieces:
        if not isinstance(self._rows, LazyRows):
            return self._frame(self._rows.to_table())
        rows = self._rows.pinned()
        begun = Begun(rows.stream())
        if not begun.is_whole:
            return Pieces(self.name, self.fields, partial(_read, [begun], rows))
        schema = pa.schema([(name, arrow_type(type_)) for name, type_ in rows.fields])
        return self._frame(pa.Table.from_batches(begun.held, schema))

    def _frame(self, table: pa.Table) -> Frame:
        return Frame(self.name, self.fields, table.num_rows, table.column)


def _read(unread: list[Begun], rows: Rows, columns: Sequence[int]) -> Iterator[Piece]:
    for batch in unread.pop().read() if unread else rows.stream():
        yield partial(table_of, [batch.column(column) for column in columns], batch.num_rows)
