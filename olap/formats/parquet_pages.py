"""Which of a Parquet file's column chunks our kernels decode, and what they need to know for it.

Invariant: a chunk is taken only if its values come out as pyarrow would give them.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import cramjam
import pyarrow.parquet as pq

from olap._kernels.parquet_columns import Leaf
from olap._kernels.parquet_pages import ByteSource, Pages
from olap.formats.files import File, reading
from olap.types import Kind, Type

_NANOSECONDS = {"milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
_TICK_NANOSECONDS = {
    Kind.TIME: 10**3,
    Kind.TIMESTAMP: 10**3,
    Kind.TIMESTAMPTZ: 10**3,
    Kind.TIMESTAMP_NS: 1,
    Kind.TIMESTAMPTZ_NS: 1,
    Kind.TIME_NS: 1,
}
# By physical type, the kinds that need no more than widening or narrowing.
_KINDS = {
    "BOOLEAN": {Kind.BOOLEAN},
    "INT32": {
        *(Kind.TINYINT, Kind.SMALLINT, Kind.INTEGER, Kind.UTINYINT, Kind.USMALLINT, Kind.UINTEGER),
        *(Kind.DATE, Kind.DECIMAL),
    },
    "INT64": {Kind.BIGINT, Kind.UBIGINT, Kind.DECIMAL},
    "INT96": {Kind.TIMESTAMP, Kind.TIMESTAMPTZ},
    "FLOAT": {Kind.FLOAT},
    "DOUBLE": {Kind.DOUBLE},
    "BYTE_ARRAY": {Kind.VARCHAR, Kind.BLOB},
    "FIXED_LEN_BYTE_ARRAY": {Kind.DECIMAL},
}
_WIDEST_DECIMAL = 16
_ENCODINGS = frozenset(
    [
        *("PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE", "BYTE_STREAM_SPLIT"),
        *("DELTA_BINARY_PACKED", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"),
        "BIT_PACKED",  # Spark lists it for the levels that a column does not have
    ]
)
# cramjam writes into our buffer, and its Snappy is twice as fast as pyarrow's.
_DECOMPRESSORS: dict[str, Callable[[Any, Any], int] | None] = {
    "UNCOMPRESSED": None,
    "SNAPPY": cramjam.snappy.decompress_raw_into,
    "ZSTD": cramjam.zstd.decompress_into,
    "GZIP": cramjam.gzip.decompress_into,
    "BROTLI": cramjam.brotli.decompress_into,
    "LZ4": lambda stored, out: cramjam.lz4.decompress_block_into(stored, out, len(out)),
}
_UNCOUNTED_HEADER = 100  # early writers left the dictionary's header out of a chunk's size
_LOCAL_READ = 2**12
_REMOTE_READS = 2**16, 2**24  # the least and the most that a request asks for


class Extent(NamedTuple):
    """Where a chunk's pages lie."""

    start: int
    end: int
    size: int  # once decompressed
    codec: str

    def pages(self, source: ByteSource, label: str) -> Pages:
        start, end, size, codec = self
        return Pages(source, label, start, end, size, _DECOMPRESSORS[codec], codec == "SNAPPY")


def time_units(logical: pq.ParquetLogicalType, type_: Type) -> tuple[int, int] | None:
    """The nanoseconds in the file's unit and in the type's, if the column is one of times."""
    if type_.kind not in _TICK_NANOSECONDS or logical.type not in ("TIME", "TIMESTAMP"):
        return None
    return _NANOSECONDS[json.loads(logical.to_json())["timeUnit"]], _TICK_NANOSECONDS[type_.kind]


def leaf_of(column: pq.ColumnSchema, type_: Type) -> Leaf | None:
    """None for a column that is left to pyarrow."""
    stored, factor = column.physical_type, 1
    if column.max_repetition_level or column.max_definition_level > 1:
        return None
    if units := time_units(column.logical_type, type_):
        factor = units[0] // units[1]
    elif type_.kind not in _KINDS.get(stored, ()):
        return None
    is_decimal = column.logical_type.type == "DECIMAL"
    if not factor or is_decimal != (type_.kind is Kind.DECIMAL):
        return None
    length = column.length if stored == "FIXED_LEN_BYTE_ARRAY" else 1
    if not 0 < length <= _WIDEST_DECIMAL or (stored == "INT64" and type_.precision > 18):
        return None
    return Leaf(type_, stored, length, factor, column.max_definition_level == 1)


def extent_of(chunk: pq.ColumnChunkMetaData, column: pq.ColumnSchema, file: File) -> Extent | None:
    """None for a chunk that is left to pyarrow, as is one that the footer puts outside the file."""
    encodings, start = set(chunk.encodings), chunk.data_page_offset
    if 0 < (chunk.dictionary_page_offset or 0) < start:
        start = chunk.dictionary_page_offset
    end, size = start + chunk.total_compressed_size, chunk.total_uncompressed_size
    has_old_levels = column.max_definition_level and encodings & {"BIT_PACKED", "RLE"} == {
        "BIT_PACKED"
    }
    is_usual = (
        encodings <= _ENCODINGS
        and not has_old_levels
        and not (column.physical_type == "BOOLEAN" and chunk.has_dictionary_page)
        and chunk.compression in _DECOMPRESSORS
    )
    if not (is_usual and 0 < start < end <= file.size and size >= 0):
        return None
    return Extent(start, min(end + _UNCOUNTED_HEADER, file.size), size, chunk.compression)


def byte_source(file: File, room: int) -> ByteSource:
    """Open for as long as it is kept. A remote file is read in steps of about `room` bytes."""
    opened = file.open()

    def read_at(size: int, offset: int) -> bytes:
        with reading(file.path, file.access):
            data: bytes = opened.read_at(size, offset)
        return data

    if file.access is None:
        return ByteSource(read_at, opened.fileno(), _LOCAL_READ)
    least, most = _REMOTE_READS
    return ByteSource(read_at, -1, min(max(room, least), most))
