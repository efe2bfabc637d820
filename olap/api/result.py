"""The result of a statement, in each of the forms in which it can be fetched."""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from olap.api.python_values import python_values
from olap.errors import ProgrammingError
from olap.formats.arrow_types import arrow_type
from olap.late import on_first_use
from olap.statements.rows import LazyRows, Rows, StoredRows
from olap.types import Field

with on_first_use():
    from olap.api import display, result_frames
    from olap.api.result_tables import Begun
    from olap.formats.arrow_exchange import exported, exported_column, exported_type

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from numpy.typing import NDArray

Row: TypeAlias = tuple[Any, ...]
Description: TypeAlias = list[tuple[str, str, None, None, None, None, None]]

_FETCH_ROWS = 2048  # turned into Python values at a time
_BATCH_BYTES = 2**26  # a batch ends early at this size, far below what 32-bit offsets can span


class Result:
    """Rows and their columns.

    `fetchone`, `fetchmany` and `fetchall` go on from where the last of them stopped. Every other
    form gives all the rows, and for a result of `sql` runs the query again to do so.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._cursor: _Cursor | None = None
        self.arraysize = 1  # the rows of a `fetchmany` that does not say

    @property
    def description(self) -> Description | None:
        """Each column's name and SQL type, as in PEP 249. None if the statement gives no rows."""
        fields = self._rows.fields
        return [(name, str(type_), None, None, None, None, None) for name, type_ in fields] or None

    @property
    def rowcount(self) -> int:
        """The rows that a write changed or a query gave. -1 for a lazy query or other statement."""
        rows = self._rows
        if not isinstance(rows, StoredRows) or not rows.fields:
            return -1
        return rows.table.num_rows if rows.changed is None else rows.changed

    def __iter__(self) -> Iterator[Row]:
        """The rows that are left. After the last, a result of `sql` starts again from its first."""
        yield from iter(self.fetchone, None)
        if isinstance(self._rows, LazyRows):
            self._cursor = None

    def fetchone(self) -> Row | None:
        """The next row, or None after the last."""
        return next(iter(self.fetchmany(1)), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        """The next `size` rows, by default `arraysize`, or as many as are left."""
        size = self.arraysize if size is None else size
        _require_count("size", size, 0)
        self._cursor = self._cursor or _Cursor(self._rows.stream(), self._rows)
        return self._cursor.take(size)

    def fetchall(self) -> list[Row]:
        """The rows that are left. After it, a result of `sql` starts again from its first row."""
        cursor = self._cursor or _Cursor(self._rows.to_table().to_batches(), self._rows)
        self._cursor = None if isinstance(self._rows, LazyRows) else cursor
        return cursor.take(None)

    def to_arrow_table(self) -> pa.Table:
        """All rows, as an Arrow table."""
        table, fields, zone = self._held()
        if not fields or _is_as_exported(table, fields, zone):
            return table
        columns = map(exported_column, table.columns, [f.type for f in fields], repeat(zone))
        return pa.Table.from_arrays(list(columns), [field.name for field in fields])

    def to_arrow_reader(self, batch_size: int = 1_000_000) -> pa.RecordBatchReader:
        """Batches of at most `batch_size` rows. A result of `sql` makes them as they are read."""
        _require_count("batch_size", batch_size, 1)
        return self._reader(_resized(self._rows.stream(), batch_size))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """All rows, for any library that takes Arrow. A result of `sql` streams if it is large."""
        if not isinstance(self._rows, LazyRows):
            return self.to_arrow_table().__arrow_c_stream__(requested_schema)
        # Begun here, so that a failing query mostly raises its own error and not the consumer's.
        begun = Begun(self._rows.stream())
        return self._reader(begun.read()).__arrow_c_stream__(requested_schema)

    def _reader(self, batches: Iterable[pa.RecordBatch]) -> pa.RecordBatchReader:
        fields, zone = self._rows.fields, self._rows.time_zone
        schema = pa.schema([(name, exported_type(type_, zone)) for name, type_ in fields])

        def converted(batch: pa.RecordBatch) -> pa.RecordBatch:
            columns = map(exported, batch.columns, [f.type for f in fields], repeat(zone))
            return pa.RecordBatch.from_arrays(list(columns), schema=schema)

        return pa.RecordBatchReader.from_batches(schema, map(converted, batches))

    def df(self) -> pd.DataFrame:
        """A pandas frame, in which decimals and large or nullable integers stay exact."""
        return result_frames.pandas_frame(*self._held())

    def pl(self) -> pl.DataFrame:
        """A Polars frame."""
        frame: pl.DataFrame = result_frames.polars_frame(*self._held())
        return frame

    def fetchnumpy(self) -> dict[str, NDArray[Any]]:
        """An array for each column, masked if it has NULLs."""
        return result_frames.numpy_arrays(*self._held())

    def show(self) -> None:
        """Print the first rows as a table, which in a terminal fits its width."""
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        print(repr(self).encode(encoding, "replace").decode(encoding))

    def _held(self) -> tuple[pa.Table, tuple[Field, ...], str]:
        """All rows as the engine holds them, and what it takes to convert them."""
        return self._rows.to_table(), self._rows.fields, self._rows.time_zone

    def _first_rows(self) -> list[Row]:
        with closing(self._rows.stream()) as batches:
            return _Cursor(batches, self._rows).take(display.SHOWN_ROWS + 1)

    def __repr__(self) -> str:
        return display.draw(self._rows.fields, self._first_rows(), display.terminal_width())

    def _repr_html_(self) -> str:
        return display.html(self._rows.fields, self._first_rows())

    def _ipython_display_(self) -> None:
        """Both forms from one run of the query, where IPython would ask for each on its own."""
        fields, rows = self._rows.fields, self._first_rows()
        text = display.draw(fields, rows, display.terminal_width())
        if fields:
            forms = {"text/plain": text, "text/html": display.html(fields, rows)}
            sys.modules["IPython.display"].display(forms, raw=True)


class _Cursor:
    """A place among rows. Once their source has failed it keeps failing, never seeming to end."""

    def __init__(self, batches: Iterable[pa.RecordBatch], source: Rows) -> None:
        self._rows = _python_rows(batches, source.fields, source.time_zone)
        self._has_failed = False

    def take(self, count: int | None) -> list[Row]:
        if self._has_failed:
            raise ProgrammingError("an earlier fetch from this result failed. Run the query again")
        self._has_failed = True
        rows = list(islice(self._rows, count))
        self._has_failed = False
        return rows


def _is_as_exported(table: pa.Table, fields: tuple[Field, ...], zone: str) -> bool:
    schema = _plain_schema(fields, zone)
    return schema is not None and bool(table.schema.equals(schema, check_metadata=True))


@lru_cache(maxsize=64)
def _plain_schema(fields: tuple[Field, ...], zone: str) -> pa.Schema | None:
    """None if a column must be converted."""
    if any(exported_type(type_, zone) != arrow_type(type_) for _, type_ in fields):
        return None
    return pa.schema([(name, arrow_type(type_)) for name, type_ in fields])


def _require_count(name: str, value: int, least: int) -> None:
    if not hasattr(value, "__index__") or not least <= value < 2**63:
        raise ProgrammingError(f"{name} must be a whole number, at least {least}, not {value!r}")


def _python_rows(
    batches: Iterable[pa.RecordBatch], fields: Sequence[Field], zone: str
) -> Iterator[Row]:
    types = [field.type for field in fields]
    for batch in batches:
        for start in range(0, batch.num_rows, _FETCH_ROWS):
            columns = batch.slice(start, _FETCH_ROWS).columns
            yield from zip(*map(python_values, columns, types, repeat(zone)), strict=True)


def _resized(
    batches: Generator[pa.RecordBatch, None, None], size: int
) -> Generator[pa.RecordBatch, None, None]:
    parts: list[pa.RecordBatch] = []
    rows = held = 0
    with closing(batches):
        for batch in batches:
            while batch.num_rows:
                part = batch.slice(0, size - rows)
                batch = batch.slice(part.num_rows)
                parts.append(part)
                rows, held = rows + part.num_rows, held + part.nbytes
                if rows == size or held >= _BATCH_BYTES:
                    yield _joined(parts)
                    parts, rows, held = [], 0, 0
    if parts:
        yield _joined(parts)


def _joined(parts: list[pa.RecordBatch]) -> pa.RecordBatch:
    return parts[0] if len(parts) == 1 else pa.concat_batches(parts)
