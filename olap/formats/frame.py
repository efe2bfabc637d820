"""Tables over Arrow data from the host program: columns in memory, and streams of batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Self

import pyarrow as pa

from olap.errors import DataError, Error, NotSupportedError
from olap.formats.buffers import table_of
from olap.late import on_first_use
from olap.plan.table import Bound, ColumnEstimate, Piece
from olap.types import Field, Kind

with on_first_use():
    from olap.formats.arrow_exchange import enum_codes, enum_of_dictionary
    from olap.formats.estimates import estimate
    from olap.formats.readable import fields_of, holds_null, readable_column

# A stream is taken for large, so that a join probes with it and does not hold it in memory.
_STREAM_ROWS = 10_000_000


class Frame:
    """Columns in memory. Each is loaded, converted and sampled once, when a query first asks."""

    def __init__(
        self,
        name: str,
        fields: tuple[Field, ...],
        rows: int,
        load: Callable[[int], pa.ChunkedArray],
    ) -> None:
        self.name = name
        self.fields = fields
        self.unlisted = 0  # of the last fields, which `*` leaves out
        self._rows = rows
        self._load = load
        self._columns: dict[int, pa.ChunkedArray] = {}
        self._estimates: dict[int, ColumnEstimate] = {}
        self._nullable: dict[int, bool] = {}

    @classmethod
    def from_arrow(cls, name: str, table: pa.Table) -> Self:
        fields = tuple(
            Field(field.name, enum_of_dictionary(column) or field.type)
            for field, column in zip(fields_of(table.schema), table.columns, strict=True)
        )
        return cls(name, fields, table.num_rows, table.column)

    def estimate_rows(self) -> int:
        return self._rows

    def estimate_column(self, column: int) -> ColumnEstimate:
        if column not in self._estimates:
            values = self._column_if_readable(column)
            guess = ColumnEstimate(1) if values is None else estimate(values, self._rows)
            self._estimates[column] = guess
        return self._estimates[column]

    def may_hold_null(self, column: int) -> bool:
        if column not in self._nullable:
            values = self._column_if_readable(column)
            self._nullable[column] = values is None or holds_null(values)
        return self._nullable[column]

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> pa.Table:
        return table_of([self._column(column) for column in columns], self._rows)

    def _column(self, column: int) -> pa.ChunkedArray:
        if column not in self._columns:
            (name, type_), values = self.fields[column], self._load(column)
            if type_.kind is Kind.ENUM and pa.types.is_dictionary(values.type):
                values = enum_codes(values, type_)
            self._columns[column] = readable_column(values, name)
        return self._columns[column]

    def _column_if_readable(self, column: int) -> pa.ChunkedArray | None:
        """The planner may ask about a column that it then prunes, so only a scan fails on it."""
        try:
            return self._column(column)
        except (DataError, NotSupportedError):
            return None


class Pieces:
    """Rows that come as the query needs them. `read` takes the columns of each scan."""

    def __init__(
        self,
        name: str,
        fields: tuple[Field, ...],
        read: Callable[[Sequence[int]], Iterator[Piece]],
    ) -> None:
        self.name = name
        self.fields = fields
        self._read = read

    @classmethod
    def of_batches(
        cls, name: str, schema: pa.Schema, open_stream: Callable[[], Iterable[pa.RecordBatch]]
    ) -> Self:
        fields = fields_of(schema)

        def read(columns: Sequence[int]) -> Iterator[Piece]:
            for batch in open_stream():
                if batch.schema.types != schema.types:
                    raise DataError(f'a batch of "{name}" does not have the stream\'s schema')
                yield partial(_piece, batch, fields, columns)

        return cls(name, fields, read)

    def estimate_rows(self) -> int:
        return _STREAM_ROWS

    def estimate_column(self, column: int) -> ColumnEstimate:
        return ColumnEstimate(_STREAM_ROWS / 10)

    def may_hold_null(self, column: int) -> bool:
        return True

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Iterator[Piece]:
        try:
            yield from self._read(columns)
        except Error:
            raise
        except Exception as error:
            # The producer is the user's code, and may raise anything.
            raise DataError(f'the stream "{self.name}" failed: {error}') from error


def _piece(batch: pa.RecordBatch, fields: Sequence[Field], columns: Sequence[int]) -> pa.Table:
    chosen = [
        readable_column(pa.chunked_array([batch.column(column)]), fields[column].name)
        for column in columns
    ]
    return table_of(chosen, batch.num_rows)
