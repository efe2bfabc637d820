"""One Parquet file, in pieces of a row group or less that the engine's workers read.

The scan decodes the pages of most columns itself. pyarrow decodes the others as a piece is loaded.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from olap._kernels.parquet_columns import ChunkRows, ColumnChunk, Leaf
from olap._kernels.parquet_pages import Pages
from olap.errors import DataError, NotSupportedError, ProgrammingError
from olap.formats.arguments import boolean
from olap.formats.buffers import array_of
from olap.formats.estimates import estimate, within_range
from olap.formats.file_selection import Selection, check_options
from olap.formats.file_tables import Format
from olap.formats.files import File, reading
from olap.formats.parquet_footer import Chunk, Footer
from olap.formats.parquet_pages import byte_source
from olap.formats.parquet_types import as_intended
from olap.formats.pieces import decoded, piece_of, uncounted
from olap.formats.readable import readable_column
from olap.formats.spans import WHOLE, Span
from olap.formats.table_call import TableCall
from olap.formats.typed_files import typed_format
from olap.plan.table import Bound, ColumnEstimate, Piece, PieceColumn, PieceRows
from olap.types import BIGINT, Field

_ESTIMATE_ROWS = 65_536  # read from one row group, to be sampled
_FEWEST_ROWS = 1024  # of a piece
# A large row group is cut up for the threads, but not finely: each must load its dictionaries.
_SHARED_ROWS = 2**17, 2**20
_SHARES = 64  # of a file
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


class _Group(NamedTuple):
    """What one scan reads of one row group."""

    number: int
    columns: Sequence[int]
    by_pyarrow: list[int]
    paged: Callable[[], dict[int, ColumnChunk]]  # the others, in a file that the first call opens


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

    def scan(
        self, columns: Sequence[int], bounds: Sequence[Bound], span: Span = WHOLE
    ) -> Iterator[Piece]:
        footer = self._footer
        stored = sorted({column for column in columns if column < self._width})
        bounds = [bound for bound in bounds if bound.column < self._width]
        for number, rows in enumerate(footer.group_rows):
            if rows < 0:
                raise self._damaged(number)
            if not rows or not span.holds(
                self._first_rows[number] + rows // 2, self._first_rows[-1]
            ):
                continue
            if any(footer.rules_out(number, bound) for bound in bounds):
                continue
            rest = [column for column in stored if not footer.chunks(column)[number].paging]
            group = _Group(number, columns, rest, cache(partial(self._paged, number, stored)))
            if not rest:
                yield from self._shares_of_group(group, stored)
            elif (size := footer.decoded_size(number, rest)) <= self._piece_size:
                yield partial(self._read_group, group)
            else:
                step = max(_FEWEST_ROWS, rows * self._piece_size // size // 4)
                yield from self._parts_of_group(group, step)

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
        rows, size = footer.group_rows[group], max(1, footer.decoded_size(group, [column]))
        count = min(rows, _ESTIMATE_ROWS, max(_FEWEST_ROWS, rows * self._piece_size // size))
        if chunk := self._paged(group, [column]).get(column):
            start = ChunkRows(chunk, 0, count)
            return pa.chunked_array([decoded(start, self.fields[column].type)])
        with footer.open_in_steps() as reader:
            batches = reader.iter_batches(count, [group], footer.leaves([column]), False)
            if (batch := next(batches, None)) is None:
                raise self._damaged(group)
            return self._typed(column, pa.chunked_array(batch.columns))

    def _pages(
        self, group: int, columns: list[int], room: int
    ) -> Iterator[tuple[int, Leaf, Pages]]:
        """Of those of the columns that have any. Each reads up to `room` bytes ahead."""
        file, source = self._footer.file, None
        for column in columns:
            if paging := self._footer.chunks(column)[group].paging:
                leaf, extent = paging
                source = source or byte_source(file, room)
                place = f'column "{self.fields[column].name}" of row group {group}'
                yield column, leaf, extent.pages(source, f'cannot read "{file.path}", {place}')

    def _paged(self, group: int, columns: list[int]) -> dict[int, ColumnChunk]:
        footer, room = self._footer, self._piece_size // max(1, len(columns))
        rows = footer.group_rows[group]
        return {
            column: ColumnChunk(leaf, pages, rows, footer.chunks(column)[group].nulls != 0)
            for column, leaf, pages in self._pages(group, columns, room)
        }

    def _shares_of_group(self, group: _Group, stored: list[int]) -> Iterator[Piece]:
        rows, (least, most) = self._footer.group_rows[group.number], _SHARED_ROWS
        # Each thread that has a share of a remote row group may have to fetch all of it.
        size = most if self._footer.file.access else self.estimate_rows() // _SHARES
        count = max(1, rows // min(max(size, least), most))
        if count > 1:
            # Each also holds a page of every column, and DuckDB writes pages of up to 100 MB.
            found = self._pages(group.number, stored, room=0)
            if sum(pages.first_size(uncounted()) for *_, pages in found) > 2 * self._piece_size:
                count = 1
        for start, stop in pairwise(rows * share // count for share in range(count + 1)):
            yield partial(self._finished, group, start, stop - start, [])

    def _read_group(self, group: _Group) -> PieceRows:
        footer = self._footer
        with footer.open() as reader:
            leaves = footer.leaves(group.by_pyarrow)
            read = reader.read_row_group(group.number, leaves, use_threads=False).columns
        return self._finished(group, 0, footer.group_rows[group.number], read)

    def _parts_of_group(self, group: _Group, step: int) -> Iterator[Piece]:
        """What is too large to hold is decoded in order, by whichever thread asks for more."""
        footer, start = self._footer, 0
        leaves = footer.leaves(group.by_pyarrow)
        with footer.open_in_steps() as reader:
            for batch in reader.iter_batches(step, [group.number], leaves, False):
                read = pa.Table.from_batches([batch]).columns
                yield partial(self._finished, group, start, batch.num_rows, read)
                start += batch.num_rows
        if start != footer.group_rows[group.number]:
            raise self._damaged(group.number)

    def _finished(
        self, group: _Group, start: int, rows: int, read: list[pa.ChunkedArray]
    ) -> PieceRows:
        loaded: dict[int, PieceColumn] = {
            column: ChunkRows(chunk, start, rows) for column, chunk in group.paged().items()
        }
        with reading(self._footer.file.path):
            for column, values in zip(group.by_pyarrow, read, strict=True):
                # The plan relies on the footer, so a footer that is wrong must not go unnoticed.
                nulls = self._footer.chunks(column)[group.number].nulls
                if len(values) != rows or (values.null_count and nulls == 0):
                    raise self._damaged(group.number)
                loaded[column] = self._typed(column, values)
        if self._width in group.columns:
            first = self._first_rows[group.number] + start
            loaded[self._width] = array_of(np.arange(first, first + rows), pa.int64())
        return piece_of([loaded[column] for column in group.columns], rows)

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
@lru_cache(maxsize=256)
def parquet_file(file: File, options: ParquetOptions) -> ParquetFile:
    return ParquetFile(file, options)


def _are_apart(ranges: list[tuple[Any, Any]]) -> bool:
    """Whether row groups have values of their own, as those of a file in the column's order do."""
    apart = sum(high <= low < next_high for (_, high), (low, next_high) in pairwise(ranges))
    return apart > (len(ranges) - 1) / 2 > 0
