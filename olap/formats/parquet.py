"""Parquet files as one table, read a row group at a time by the engine's workers."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import pyarrow as pa

from olap.errors import DataError, NotSupportedError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import table_of
from olap.formats.estimates import estimate, within_range
from olap.formats.files import File
from olap.formats.parquet_footer import Chunk, Footer, read_footer
from olap.formats.readable import readable_column
from olap.plan.table import Bound, ColumnEstimate, Piece
from olap.types import TIMESTAMP

_ESTIMATE_ROWS = 65_536  # read from one row group, to be sampled


class ParquetTable:
    """Files with the same columns, in any order. The first file gives the table its own."""

    name = "read_parquet"

    def __init__(self, files: tuple[File, ...]) -> None:
        footers = [read_footer(file) for file in files]
        self.fields = footers[0].fields
        # Each file, and where it has each of the table's columns.
        self._files = [(footer, _positions(footer, footers[0])) for footer in footers]
        self._rows = sum(sum(footer.group_rows) for footer in footers)
        self._estimates: dict[int, ColumnEstimate] = {}
        self._nullable: dict[int, bool] = {}

    def estimate_rows(self) -> int:
        return self._rows

    def estimate_column(self, column: int) -> ColumnEstimate:
        if column not in self._estimates:
            try:
                self._estimates[column] = self._estimate(column)
            except (DataError, NotSupportedError):
                return ColumnEstimate(1)  # only a scan fails on a column that cannot be read
        return self._estimates[column]

    def may_hold_null(self, column: int) -> bool:
        if column not in self._nullable:
            self._nullable[column] = any(chunk.nulls != 0 for chunk in self._chunks(column))
        return self._nullable[column]

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Iterator[Piece]:
        for footer, positions in self._files:
            own_columns = [positions[column] for column in columns]
            own_bounds = [Bound(positions[each.column], each.low, each.high) for each in bounds]
            for group, rows in enumerate(footer.group_rows):
                if rows and not any(footer.rules_out(group, bound) for bound in own_bounds):
                    yield partial(_read_group, footer, group, own_columns)

    def _chunks(self, column: int) -> list[Chunk]:
        return [
            chunk
            for footer, positions in self._files
            for chunk, rows in zip(footer.chunks(positions[column]), footer.group_rows, strict=True)
            if rows
        ]

    def _estimate(self, column: int) -> ColumnEstimate:
        if not self._rows or self.fields[column].type.is_nested:
            return ColumnEstimate(max(1, self._rows))
        footer, positions = max(self._files, key=lambda file: sum(file[0].group_rows))
        part = _read_start(footer, positions[column])
        ranges = sorted((c.low, c.high) for c in self._chunks(column) if c.low is not None)
        if _are_apart(ranges):
            distinct = estimate(part, len(part)).distinct * self._rows / len(part)
        else:
            distinct = estimate(part, self._rows).distinct
        if not ranges or isinstance(ranges[0][0], bytes):
            return ColumnEstimate(distinct)
        return within_range(distinct, ranges[0][0], max(high for _, high in ranges))


# A view names its files anew for each query; the estimates should outlive that.
parquet_table = lru_cache(maxsize=32)(ParquetTable)


def _positions(footer: Footer, first: Footer) -> list[int]:
    own = {name.lower(): position for position, (name, _) in enumerate(footer.fields)}
    differ = f'"{footer.file.path}" does not have the columns of "{first.file.path}"'
    positions = []
    for name, type_ in first.fields:
        position = own.pop(name.lower(), None)
        if position is None:
            raise DataError(f'{differ}: it lacks "{name}"')
        if footer.fields[position].type != type_:
            raise DataError(f'{differ}: "{name}" is {footer.fields[position].type}, not {type_}')
        positions.append(position)
    if own:
        raise DataError(f'{differ}: it also has "{footer.fields[min(own.values())].name}"')
    return positions


def _are_apart(ranges: list[tuple[Any, Any]]) -> bool:
    """Whether row groups have values of their own, as those of a file in the column's order do."""
    apart = sum(high <= low < next_high for (_, high), (low, next_high) in pairwise(ranges))
    return apart > (len(ranges) - 1) / 2 > 0


def _read_group(footer: Footer, group: int, columns: list[int]) -> pa.Table:
    wanted = sorted(set(columns))
    loaded: dict[int, pa.ChunkedArray] = {}
    if wanted:
        leaves = [leaf for column in wanted for leaf in footer.leaves(column)]
        coded = [footer.leaves(c).start for c in wanted if footer.chunks(c)[group].is_coded]
        with footer.open(coded) as reader:
            table = reader.read_row_group(group, leaves, use_threads=False)
            for column, values in zip(wanted, table.columns, strict=True):
                _require_as_promised(footer, group, column, values)
                loaded[column] = _typed(footer, column, values)
    return table_of([loaded[column] for column in columns], footer.group_rows[group])


def _read_start(footer: Footer, column: int) -> pa.ChunkedArray:
    """The first rows of the largest row group."""
    group = footer.group_rows.index(max(footer.group_rows))
    leaves = list(footer.leaves(column))
    coded = leaves if footer.chunks(column)[group].is_coded else []
    with footer.open(coded) as reader:
        batch = next(reader.iter_batches(_ESTIMATE_ROWS, [group], leaves, False), None)
        if batch is None:
            raise DataError(f'"{footer.file.path}" is damaged: a row group has no rows')
        return _typed(footer, column, pa.chunked_array(batch.columns))


def _typed(footer: Footer, column: int, values: pa.ChunkedArray) -> pa.ChunkedArray:
    name, type_ = footer.fields[column]
    if type_ == TIMESTAMP and values.type != arrow_type(type_):
        return values.cast(arrow_type(type_))
    return readable_column(values, name)


def _require_as_promised(footer: Footer, group: int, column: int, values: pa.ChunkedArray) -> None:
    """The plan relies on the footer, so a footer that is wrong must not go unnoticed."""
    hides_nulls = values.null_count and footer.chunks(column)[group].nulls == 0
    if hides_nulls or len(values) != footer.group_rows[group]:
        raise DataError(
            f'"{footer.file.path}" is damaged: column "{footer.fields[column].name}"'
            f" of row group {group} does not agree with the file's footer"
        )
