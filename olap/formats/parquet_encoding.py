"""Write Parquet on several threads.

pyarrow writes a file on one thread. So each row group is written as a file of its own, in memory.
Its pages are then copied as they are, and its entry in the footer is given their new place.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from olap.formats import thrift
from olap.formats.buffers import array_of
from olap.formats.encodings import Compression, Piece
from olap.formats.typed_columns import TypedColumns, held_in_parquet
from olap.plan.expressions import Expression

_MAGIC = b"PAR1"
_TAIL_BYTES = 8  # the footer's size, and the magic
# Field numbers of parquet.thrift.
_FILE_ROWS, _FILE_GROUPS = 3, 4
_GROUP_CHUNKS, _GROUP_ROWS, _GROUP_OFFSET, _GROUP_ORDINAL = 1, 3, 5, 7
_CHUNK_OFFSET, _CHUNK_DETAILS = 2, 3
_PAGE_OFFSETS = (9, 10, 11)
_GROWTH_A_CHUNK = 32  # bytes, as its offsets get longer
_VALUES_AT_A_TIME = 8192  # a tenth faster than pyarrow's 1,024
_PAGE_BYTES = 1 << 17  # so that a page is compressed while it is in the cache
_SPARE_BYTES = 1 << 16  # for each column, besides those of its values
# A dictionary that does not pay makes a column take three times as long.
_SAMPLE_ROWS = 2048
_MOST_DISTINCT = 0.9


class RowGroups(NamedTuple):
    rows: int = 122_880
    size: int = 1 << 26  # bytes, before they are encoded


class ParquetEncoding:
    thread_bytes = 24 << 20  # its few megabytes of buffers lie in many huge pages

    def __init__(
        self,
        names: Sequence[str],
        values: Sequence[Expression],
        compression: Compression,
        groups: RowGroups,
        metadata: Mapping[str, str | bytes],
    ) -> None:
        self._typed = TypedColumns(names, values, held_in_parquet)
        self.columns: Sequence[Expression] = self._typed.expressions
        self.piece_rows, self.piece_bytes = groups
        self._compression = compression
        with self._open(sink := pa.BufferOutputStream(), []) as writer:
            writer.add_key_value_metadata(metadata)
        empty = sink.getvalue()
        self.empty_size: int = empty.size + _GROWTH_A_CHUNK
        self._footer = thrift.decode(_split(empty)[1])

    def encode(self, rows: pa.Table) -> Piece:
        rows = self._typed.convert(rows)
        coded = [name for name in rows.column_names if _repeats(rows.column(name))]
        pages, footer = _split(self._as_file(rows, coded))
        (group,) = _elements(thrift.decode(footer), _FILE_GROUPS)
        growth = _GROWTH_A_CHUNK * len(_elements(group, _GROUP_CHUNKS))
        return Piece(pages.size + len(thrift.encode(group)) + growth, (pages, group))

    def begin(self, file: BinaryIO) -> "_ParquetFile":
        return _ParquetFile(file, self._footer)

    def _as_file(self, rows: pa.Table, coded: list[str]) -> pa.Buffer:
        """A sink that grows copies its bytes each time, so it is only for those that do not fit."""
        pool = pa.system_memory_pool()
        room = pa.allocate_buffer(rows.nbytes + _SPARE_BYTES * rows.num_columns, pool)
        with suppress(OSError):
            self._write(rows, coded, fixed := pa.FixedSizeBufferWriter(room))
            return room[: fixed.tell()]
        self._write(rows, coded, growing := pa.BufferOutputStream(pool))
        return growing.getvalue()

    def _write(self, rows: pa.Table, coded: list[str], sink: pa.NativeFile) -> None:
        with self._open(sink, coded) as writer:
            writer.write_table(rows, row_group_size=rows.num_rows)

    def _open(self, sink: pa.NativeFile, coded: list[str]) -> pq.ParquetWriter:
        return pq.ParquetWriter(
            sink,
            self._typed.schema,
            compression=self._compression.name or "none",
            compression_level=self._compression.level,
            use_dictionary=coded,
            write_batch_size=_VALUES_AT_A_TIME,
            data_page_size=_PAGE_BYTES,
            memory_pool=pa.system_memory_pool(),
            store_decimal_as_integer=True,
            write_page_checksum=True,
            write_page_index=False,  # it would hold offsets too
        )


class _ParquetFile:
    def __init__(self, file: BinaryIO, empty_footer: thrift.Struct) -> None:
        self._file, self._empty_footer = file, empty_footer
        self._groups: list[bytes] = []
        self._rows = self._page_bytes = 0
        file.write(_MAGIC)

    def add(self, piece: Piece) -> None:
        pages, group = piece.content
        _shift(group, [_GROUP_OFFSET], self._page_bytes)
        for chunk in _elements(group, _GROUP_CHUNKS):
            _shift(chunk, [_CHUNK_OFFSET], self._page_bytes)
            _shift(chunk[_CHUNK_DETAILS][1], _PAGE_OFFSETS, self._page_bytes)
        group.pop(_GROUP_ORDINAL, None)
        self._groups.append(thrift.encode(group))
        self._rows += group[_GROUP_ROWS][1]
        self._page_bytes += pages.size
        self._file.write(pages)

    def finish(self) -> None:
        rows, groups = (thrift.I64, self._rows), (thrift.LIST, (thrift.STRUCT, self._groups))
        footer = thrift.encode(self._empty_footer | {_FILE_ROWS: rows, _FILE_GROUPS: groups})
        self._file.write(footer + len(footer).to_bytes(4, "little") + _MAGIC)


def _split(file: pa.Buffer) -> tuple[pa.Buffer, bytes]:
    """The pages and the footer."""
    end = file.size - _TAIL_BYTES
    start = end - int.from_bytes(file[end : end + 4].to_pybytes(), "little")
    return file[len(_MAGIC) : start], file[start:end].to_pybytes()


def _elements(struct: thrift.Struct, field: int) -> list[thrift.Struct]:
    _, (_, elements) = struct[field]
    return list(elements)


def _shift(struct: thrift.Struct, fields: Sequence[int], distance: int) -> None:
    """An offset of 0 stands for none."""
    for field in fields:
        if field in struct and struct[field][1]:
            struct[field] = thrift.I64, struct[field][1] + distance


def _repeats(column: pa.ChunkedArray) -> bool:
    if pa.types.is_dictionary(column.type):
        return True
    if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        return False
    chunk = max(column.chunks, key=len)
    # Spread out, as the neighbours in a column that rises are alike even if it has many values.
    places = np.arange(0, len(chunk), len(chunk) // _SAMPLE_ROWS | 1)
    sample = chunk.take(array_of(places, pa.int64()))
    return bool(len(pc.unique(sample)) <= _MOST_DISTINCT * (len(sample) - sample.null_count))
