"""What the footer of one Parquet file says: its columns, and the range of each in each row group.

Invariant: where a statistic is missing or not understood, the answer is "unknown", never a guess.
"""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from olap._kernels.parquet_columns import Leaf
from olap.formats.files import File, reading
from olap.formats.parquet_pages import Extent, extent_of, leaf_of, time_units
from olap.formats.parquet_types import intended_type
from olap.formats.readable import fields_of
from olap.formats.typed_files import type_note
from olap.plan.table import Bound
from olap.types import TIMETZ, Kind, Type

_STEP_BYTES = 2**18


class Chunk(NamedTuple):
    """One column of one row group. The ends are in physical form, and strings are bytes."""

    nulls: int | None = None
    low: Any = None
    high: Any = None
    paging: tuple[Leaf, Extent] | None = None  # None if pyarrow is to read it


class Footer:
    def __init__(self, file: File, binary: pa.DataType) -> None:
        """`binary` is the type for bytes of which the file says nothing more."""
        self.file = file
        self._metadata: pq.FileMetaData = None
        with self.open() as reader:
            self._metadata, read = reader.metadata, reader.schema_arrow
            leaves = map(self._metadata.schema.column, range(self._metadata.num_columns))
            intended = [intended_type(arrow, leaves, binary) for arrow in read.types]
            self.schema = pa.schema(map(pa.Field.with_type, read, intended))
            self.fields = fields_of(self.schema)
        # The columns that pyarrow reads as another type.
        self.conversions = {c: arrow for c, arrow in enumerate(intended) if arrow != read[c].type}
        self._groups = [self._metadata.row_group(i) for i in range(self._metadata.num_row_groups)]
        self.group_rows: list[int] = [group.num_rows for group in self._groups]
        self._first_leaves = list(accumulate(map(_leaf_count, read.types), initial=0))
        self._chunks: dict[int, list[Chunk]] = {}
        for column, field in enumerate(self.schema):
            if field.type == pa.time64("us") and self._is_in_utc(column):
                self.schema = self.schema.set(column, field.with_metadata(type_note(TIMETZ)))

    def _is_in_utc(self, column: int) -> bool:
        """Of a time. Older versions of pyarrow say so of every time, and mean nothing by it."""
        logical = self._metadata.schema.column(self._first_leaves[column]).logical_type
        is_arrow = b"ARROW:schema" in (self._metadata.metadata or {})
        return not is_arrow and bool(json.loads(logical.to_json()).get("isAdjustedToUTC"))

    def leaves(self, columns: Sequence[int]) -> list[int]:
        """The file's physical columns that make up the fields."""
        firsts = self._first_leaves
        return [leaf for column in columns for leaf in range(firsts[column], firsts[column + 1])]

    def decoded_size(self, group: int, columns: Sequence[int]) -> int:
        """A guess: a value takes more room once its runs and codes are expanded."""
        with reading(self.file.path):
            chunks = map(self._groups[group].column, self.leaves(columns))
            return sum(each.total_uncompressed_size + 8 * each.num_values for each in chunks)

    def open(self) -> AbstractContextManager[pq.ParquetReader]:
        """A reader for one thread. Only the first parses the footer."""
        return self._open(0)

    def open_in_steps(self) -> AbstractContextManager[pq.ParquetReader]:
        """One that does not load a column's whole chunk."""
        return self._open(_STEP_BYTES)

    @contextmanager
    def _open(self, buffer_size: int) -> Iterator[pq.ParquetReader]:
        with reading(self.file.path, self.file.access), self.file.open() as source:
            yield pq.ParquetFile(
                source,
                metadata=self._metadata,
                buffer_size=buffer_size,
                pre_buffer=False,  # it would hand the reads to pyarrow's own threads
                coerce_int96_timestamp_unit="us",  # nanoseconds would wrap after the year 2262
                page_checksum_verification=True,
                arrow_extensions_enabled=True,  # for UUID
            ).reader

    def chunks(self, column: int) -> list[Chunk]:
        if column not in self._chunks:
            type_ = self.fields[column].type
            if type_.is_nested or len(self.leaves([column])) != 1:
                found = [Chunk()] * len(self._groups)
            else:
                with reading(self.file.path):
                    found = list(self._flat_chunks(self._first_leaves[column], type_))
            self._chunks[column] = found
        return self._chunks[column]

    def _flat_chunks(self, place: int, type_: Type) -> Iterator[Chunk]:
        column = self._metadata.schema.column(place)
        leaf = leaf_of(column, type_)
        for group in self._groups:
            chunk, paging = group.column(place), None
            is_whole = chunk.num_values == group.num_rows
            if leaf and is_whole and (extent := extent_of(chunk, column, self.file)):
                paging = leaf, extent
            yield Chunk(*_statistics(chunk.statistics, type_), paging)

    def rules_out(self, group: int, bound: Bound) -> bool:
        """Whether the statistics prove that no row of a row group is within `bound`."""
        chunk = self.chunks(bound.column)[group]
        if chunk.nulls == self.group_rows[group]:
            return True
        if chunk.low is None:
            return False
        type_ = self.fields[bound.column].type
        low, high = _comparable(bound.low, type_), _comparable(bound.high, type_)
        if type_.is_float and (high is None or math.isnan(high)):
            return False  # NaN is the greatest value, and statistics leave it out
        return (low is not None and chunk.high < low) or (high is not None and chunk.low > high)


def _leaf_count(arrow: pa.DataType) -> int:
    if isinstance(arrow, pa.BaseExtensionType):
        return _leaf_count(arrow.storage_type)
    return sum(_leaf_count(arrow.field(i).type) for i in range(arrow.num_fields)) or 1


def _statistics(statistics: pq.Statistics | None, type_: Type) -> tuple[int | None, Any, Any]:
    if statistics is None:
        return None, None, None
    nulls = statistics.null_count if statistics.has_null_count else None
    ends = _ends(statistics, type_) if statistics.has_min_max else None
    # The comparison also drops a NaN, which old writers let into their statistics.
    if ends is None or not ends[0] <= ends[1]:
        return nulls, None, None
    return nulls, *ends


def _ends(statistics: pq.Statistics, type_: Type) -> tuple[Any, Any] | None:
    low, high = statistics.min_raw, statistics.max_raw
    stored, logical = statistics.physical_type, statistics.logical_type
    if type_.is_integer:
        return statistics.min, statistics.max  # the raw form of an unsigned number is signed
    if type_.kind is Kind.DECIMAL and isinstance(low, bytes):
        return int.from_bytes(low, signed=True), int.from_bytes(high, signed=True)
    if units := time_units(logical, type_):
        unit, tick = units
        return low * unit // tick, -(-high * unit // tick)
    as_stored = (
        type_.kind in (Kind.DECIMAL, Kind.DATE, Kind.BOOLEAN)
        or (type_.kind is Kind.VARCHAR and logical.type != "DECIMAL")
        or (type_.kind is Kind.BLOB and logical.type == "NONE")
        or stored in ("FLOAT", "DOUBLE")
    )
    return (low, high) if as_stored else None


def _comparable(end: Any, type_: Type) -> Any:
    if isinstance(end, str):
        return end.encode()
    if end is not None and type_.kind is Kind.FLOAT:
        return float(np.float32(end))
    return end
