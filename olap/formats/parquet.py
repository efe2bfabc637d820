"""One Parquet file, read a row group at a time by the engine's workers."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from olap.errors import DataError, NotSupportedError, ProgrammingError
from olap.formats.arguments import boolean
from olap.formats.buffers import array_of, table_of
from olap.formats.estimates import estimate, within_range
from olap.formats.file_selection import Selection, check_options
from olap.formats.file_tables import Format
from olap.formats.files import File, reading
from olap.formats.parquet_footer import Chunk, Footer
from olap.formats.parquet_types import as_intended
from olap.formats.readable import readable_column
from olap.formats.table_call import TableCall
from olap.formats.typed_files import typed_format
from olap.plan.table import Bound, ColumnEstimate, Piece
from olap.types import BIGINT, Field

_ESTIMATE_ROWS = 65_536  # read from one row group, to be sampled
_FEWEST_ROWS = 1024  # of a piece
_ROW_NUMBER = Field("file_row_number", BIGINT)


class ParquetOptions(NamedTuple):
    binary_as_string: bool = False
    file_row_number: bool = False
    can_have_nan: bool = True  # NaN is always reckoned with
    piece_size: int = 2**62


def parquet_format(selection: Selection, call: TableCall) -> Format:
    check_options(call, ParquetOptions._fields[:-1], ["encryption_config", "schema"])
    flags = {name: boolean(name, value) for name, value in call.options.items()}
    options = ParquetOptions(**flags, piece_size=call.piece_size)
    return typed_format(selection, partial(parquet_file, options=options))


class ParquetFile:
    def __init__(self, file: File, options: ParquetOptions) -> None:
        self._footer = Footer(file, pa.string() if options.binary_as_string else pa.binary())
        self._piece_size = options.piece_size
        self.schema, self.fields = self._footer.schema, self._footer.fields
        self._width = len(self.fields)
        if options.file_row_number:
            if any(name.lower() == _ROW_NUMBER.name for name, _ in self.fields):
                raise ProgrammingError(f'"{file.path}" has a column "{_ROW_NUMBER.name}" itself')
            self.fields += (_ROW_NUMBER,)
        self._first_rows = list(accumulate(self._footer.group_rows, initial=0))
        self._estimates: dict[int, ColumnEstimate] = {}

    def estimate_rows(self) -> int:
        return self._first_rows[-1]

    def estimate_column(self, column: int) -> ColumnEstimate:
        if column not in self._estimates:
            try:
                self._estimates[column] = self._estimate(column)
            except (DataError, NotSupportedError):
                return ColumnEstimate(1)  # only a scan fails on a column that cannot be read
        return self._estimates[column]

    def may_hold_null(self, column: int) -> bool:
        return column < self._width and any(chunk.nulls != 0 for chunk in self._chunks(column))

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Iterator[Piece]:
        footer = self._footer
        stored = sorted({column for column in columns if column < self._width})
        bounds = [bound for bound in bounds if bound.column < self._width]
        for group, rows in enumerate(footer.group_rows):
            if not rows or any(footer.rules_out(group, bound) for bound in bounds):
                continue
            size = footer.decoded_size(group, stored)
            if size <= self._piece_size:
                yield partial(self._read_group, group, stored, columns)
            else:
                step = max(_FEWEST_ROWS, rows * self._piece_size // size // 4)
                yield from self._parts_of_group(group, step, stored, columns)

    def _chunks(self, column: int) -> list[Chunk]:
        pairs = zip(self._footer.chunks(column), self._footer.group_rows, strict=True)
        return [chunk for chunk, rows in pairs if rows]

    def _estimate(self, column: int) -> ColumnEstimate:
        rows = self.estimate_rows()
        if not rows or column >= self._width or self.fields[column].type.is_nested:
            return ColumnEstimate(max(1, rows))
        part = self._read_start(column)
        ranges = sorted((c.low, c.high) for c in self._chunks(column) if c.low is not None)
        if _are_apart(ranges):
            distinct = estimate(part, len(part)).distinct * rows / len(part)
        else:
            distinct = estimate(part, rows).distinct
        if not ranges or isinstance(ranges[0][0], bytes):
            return ColumnEstimate(distinct)
        return within_range(distinct, ranges[0][0], max(high for _, high in ranges))

    def _read_start(self, column: int) -> pa.ChunkedArray:
        """The first rows of the largest row group."""
        footer = self._footer
        group = footer.group_rows.index(max(footer.group_rows))
        with footer.open_in_steps(footer.coded_leaves(group, [column])) as reader:
            batches = reader.iter_batches(_ESTIMATE_ROWS, [group], footer.leaves([column]), False)
            if (batch := next(batches, None)) is None:
                raise self._damaged(group)
            return self._typed(column, pa.chunked_array(batch.columns))

    def _read_group(self, group: int, stored: list[int], columns: Sequence[int]) -> pa.Table:
        footer = self._footer
        table = table_of([], footer.group_rows[group])
        if stored:
            with footer.open(footer.coded_leaves(group, stored)) as reader:
                table = reader.read_row_group(group, footer.leaves(stored), use_threads=False)
        if any(len(values) != footer.group_rows[group] for values in table.columns):
            raise self._damaged(group)
        return self._finished(table, group, 0, stored, columns)

    def _parts_of_group(
        self, group: int, step: int, stored: list[int], columns: Sequence[int]
    ) -> Iterator[Piece]:
        """A row group too large to hold is decoded in order, by whichever thread asks for more."""
        footer, start = self._footer, 0
        with footer.open_in_steps(footer.coded_leaves(group, stored)) as reader:
            for batch in reader.iter_batches(step, [group], footer.leaves(stored), False):
                table = pa.Table.from_batches([batch])
                yield partial(self._finished, table, group, start, stored, columns)
                start += batch.num_rows
        if start != footer.group_rows[group]:
            raise self._damaged(group)

    def _finished(
        self, table: pa.Table, group: int, start: int, stored: list[int], columns: Sequence[int]
    ) -> pa.Table:
        loaded = {}
        with reading(self._footer.file.path):
            for column, values in zip(stored, table.columns, strict=True):
                # The plan relies on the footer, so a footer that is wrong must not go unnoticed.
                if values.null_count and self._footer.chunks(column)[group].nulls == 0:
                    raise self._damaged(group)
                loaded[column] = self._typed(column, values)
        if self._width in columns:
            numbers = np.arange(table.num_rows) + self._first_rows[group] + start
            loaded[self._width] = array_of(numbers, pa.int64())
        return table_of([loaded[column] for column in columns], table.num_rows)

    def _typed(self, column: int, values: pa.ChunkedArray) -> pa.ChunkedArray:
        arrow = self._footer.conversions.get(column)
        if arrow is not None:
            values = pa.chunked_array([as_intended(chunk, arrow) for chunk in values.chunks])
        return readable_column(values, self.fields[column].name)

    def _damaged(self, group: int) -> DataError:
        return DataError(
            f'"{self._footer.file.path}" is damaged: row group {group} does not agree with the'
            " file's footer"
        )


# A view names its files anew for each query; their footers and estimates should outlive that.
parquet_file = lru_cache(maxsize=256)(ParquetFile)


def _are_apart(ranges: list[tuple[Any, Any]]) -> bool:
    """Whether row groups have values of their own, as those of a file in the column's order do."""
    apart = sum(high <= low < next_high for (_, high), (low, next_high) in pairwise(ranges))
    return apart > (len(ranges) - 1) / 2 > 0
