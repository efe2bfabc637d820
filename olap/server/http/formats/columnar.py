"""Read and write Arrow and Parquet. What is written has the types that COPY TO gives."""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from olap.errors import DataError
from olap.formats.arrow_encoding import ArrowEncoding
from olap.formats.arrow_types import sql_type
from olap.formats.encodings import Compression, Encoding
from olap.formats.native.columns import WireColumn
from olap.formats.parquet_encoding import ParquetEncoding, RowGroups
from olap.formats.readable import distinct_names, readable_column
from olap.formats.writers import resized
from olap.functions.clickhouse.casting import converted
from olap.server.http.formats.computing import Misfit, Outputs, bad_value, conversion, matched
from olap.server.http.formats.interface import Incoming, Options, Result, Wanted
from olap.types import BLOB, Field, Kind, Type

_MAGIC = b"ARROW1"
_PARQUET_ROWS = 1 << 16


def write_arrow(result: Result, file: BinaryIO, options: Options, *, is_stream: bool) -> None:
    outputs = Outputs(result.columns, None if options.arrow_strings_are_text else BLOB)
    names = [column.name for column in result.columns]
    new_writer = pa.ipc.new_stream if is_stream else pa.ipc.new_file
    encoding = ArrowEncoding(names, outputs.values, new_writer, Compression())
    _write(encoding, _tables(result, outputs, encoding), file)


def write_parquet(result: Result, file: BinaryIO, options: Options) -> None:
    outputs = Outputs(result.columns)
    names = distinct_names(column.name for column in result.columns)
    encoding = ParquetEncoding(names, outputs.values, Compression("zstd"), RowGroups(), {})
    batches = (b for table in _tables(result, outputs, encoding) for b in table.to_batches())
    _write(encoding, resized(batches, encoding.piece_rows, encoding.piece_bytes), file)


def _tables(result: Result, outputs: Outputs, encoding: Encoding) -> Iterator[pa.Table]:
    for batch in result.batches:
        if batch.num_rows:
            arrays = [outputs.compute(each, batch) for each in encoding.columns]
            yield pa.Table.from_arrays(arrays, [""] * len(arrays))


def _write(encoding: Encoding, tables: Iterator[pa.Table], file: BinaryIO) -> None:
    assembly = encoding.begin(file)
    for table in tables:
        assembly.add(encoding.encode(table))
    assembly.finish()


def read_arrow_stream(stream: BinaryIO, wanted: Wanted, options: Options) -> Incoming:
    return _read_messages(stream, wanted, options, lambda rest: not rest)


def read_arrow_file(stream: BinaryIO, wanted: Wanted, options: Options) -> Incoming:
    """A file is a stream between a magic word and a footer."""
    if not stream.read(8).startswith(_MAGIC):
        raise DataError("the data is not an Arrow file. Is its format ArrowStream?")
    return _read_messages(stream, wanted, options, lambda rest: rest.endswith(_MAGIC))


def _read_messages(
    stream: BinaryIO, wanted: Wanted, options: Options, is_proper_end: Callable[[bytes], bool]
) -> Incoming:
    def batches() -> Iterator[pa.RecordBatch]:
        yield from reader
        if not is_proper_end(stream.read(options.block_bytes)):
            raise DataError("the Arrow data does not end properly after its last batch")

    with _decoding("Arrow"):
        reader = pa.ipc.open_stream(_Messages(stream, options.block_bytes))
    return _incoming("Arrow", reader.schema, batches(), wanted, options)


def read_parquet(stream: BinaryIO, wanted: Wanted, options: Options) -> Incoming:
    def batches() -> Iterator[pa.RecordBatch]:
        yield from file.iter_batches(min(_PARQUET_ROWS, options.block_rows), use_threads=False)

    spooled = options.spool(stream)
    with _decoding("Parquet"):
        footer = pq.read_metadata(spooled)
        for group in map(footer.row_group, range(footer.num_row_groups)):
            _require_small(group.total_byte_size, options.block_bytes, "a row group of Parquet")
        # Dictionaries are left to the conversion, which has a limit.
        leaves = range(footer.num_columns)
        file = pq.ParquetFile(spooled, read_dictionary=leaves, page_checksum_verification=True)
        schema = file.schema_arrow
    return _incoming("Parquet", schema, batches(), wanted, options)


@contextmanager
def _decoding(format_: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise DataError(f"the data is not valid {format_}: {error}") from None


def _incoming(
    format_: str,
    schema: pa.Schema,
    batches: Iterator[pa.RecordBatch],
    wanted: Wanted,
    options: Options,
) -> Incoming:
    with _decoding(format_):
        found = matched(schema.names, wanted.columns, options)
    columns = {at: column for at, column in enumerate(found) if column}
    conversions = {
        at: conversion(
            _with_bytes_like(sql_type(schema.field(at).type), column.type),
            partial(converted, target=column.type),
            options,
        )
        for at, column in columns.items()
    }

    def values(batch: pa.RecordBatch, at: int, column: WireColumn, before: int) -> pa.Array:
        given = readable_column(pa.chunked_array([batch.column(at)]), column.name).chunk(0)
        try:
            return conversions[at](given)
        except Misfit as misfit:
            raise bad_value(before + misfit.place, column.name, misfit.complaint) from None

    def converted_batches() -> Iterator[pa.RecordBatch]:
        before = 0
        with _decoding(format_):
            for whole in batches:
                whole.validate(full=True)
                for start in range(0, whole.num_rows, options.block_rows):
                    batch = whole[start : start + options.block_rows]
                    arrays = [values(batch, at, each, before) for at, each in columns.items()]
                    yield pa.RecordBatch.from_arrays(arrays, [""] * len(arrays))
                    before += batch.num_rows

    return Incoming(list(columns.values()), converted_batches())


def _with_bytes_like(source: Type, target: Type) -> Type:
    """Text that is bound for a BLOB is its bytes, where a cast would read escapes in it."""
    if source.kind is Kind.VARCHAR and target == BLOB:
        return BLOB
    if len(source.fields) != len(target.fields):
        return source
    pairs = zip(source.fields, target.fields, strict=True)
    fields = [Field(have.name, _with_bytes_like(have.type, want.type)) for have, want in pairs]
    return source._replace(fields=tuple(fields))


def _require_small(size: int, most: int, what: str) -> None:
    if size > most:
        raise DataError(f"{what} has {size:,} bytes, and the limit is {most:,}. Write smaller ones")


class _Messages(io.RawIOBase):
    """A stream of Arrow's, of which pyarrow sees only the messages that are small enough."""

    def __init__(self, stream: BinaryIO, most_bytes: int) -> None:
        self._stream, self._most_bytes = stream, most_bytes
        self._message = io.BytesIO()

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if size and not (data := self._message.read(size)):
            self._message = io.BytesIO(self._next_message())
            return self._message.read(size)
        return data if size else b""

    def _next_message(self) -> bytes:
        prefix = self._stream.read(4)
        if prefix == b"\xff" * 4:
            prefix += self._take(4)
        if not (metadata := self._take(int.from_bytes(prefix[-4:], "little"))):
            return prefix
        try:
            body_size, packed = _layout(metadata)
            body = self._take(body_size)
            size = sum(max(struct.unpack_from("<q", body, start)[0], 0) for start in packed)
        except (struct.error, OverflowError):
            raise DataError("the data is not valid Arrow: a message is damaged") from None
        _require_small(size, self._most_bytes, "a decompressed batch of Arrow")
        return b"".join([prefix, metadata, body])

    def _take(self, size: int) -> bytes:
        _require_small(size, self._most_bytes, "a message of Arrow")
        if len(data := self._stream.read(size)) < size:
            raise DataError("the Arrow data breaks off inside a message")
        return data


def _layout(metadata: bytes) -> tuple[int, list[int]]:
    """The size of a message's body, and where in it the compressed buffers start.

    The metadata is a FlatBuffer of Message.fbs, of which pyarrow shows too little.
    """

    def number(layout: str, at: int) -> int:
        return int(struct.unpack_from(layout, metadata, at)[0])

    def field(table: int, slot: int) -> int:
        """Its place, or 0."""
        slots = table - number("<i", table)
        offset = number("<H", slots + 4 + 2 * slot) if 4 + 2 * slot < number("<H", slots) else 0
        return offset and table + offset

    def target(at: int) -> int:
        return at + number("<I", at)

    message = target(0)
    kind, header, size = (field(message, slot) for slot in (1, 2, 3))
    body_size = size and number("<Q", size)
    if not kind or number("B", kind) not in (2, 3):  # neither a dictionary nor a batch
        return body_size, []
    batch = target(header) if number("B", kind) == 3 else target(field(target(header), 1))
    if not field(batch, 3):  # no compression
        return body_size, []
    buffers = target(field(batch, 2))
    spans = metadata[buffers + 4 : buffers + 4 + 16 * number("<I", buffers)]
    return body_size, [start for start, length in struct.iter_unpack("<QQ", spans) if length]
