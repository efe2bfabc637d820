"""Native files, which are blocks one after another and nothing else."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from typing import BinaryIO

import pyarrow as pa

from olap import types
from olap.errors import DataError, NotSupportedError, ProgrammingError
from olap.formats import arguments
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import table_of
from olap.formats.encodings import Compression
from olap.formats.encodings import Piece as EncodedPiece
from olap.formats.file_selection import Selection, check_options
from olap.formats.file_tables import Format
from olap.formats.files import File, reading
from olap.formats.native.blocks import Block, encode_block, read_block
from olap.formats.native.columns import WireColumn
from olap.formats.native.source import BlockLimits, Bytes, Source, view_of
from olap.formats.readable import distinct_names
from olap.formats.spans import WHOLE, Span
from olap.formats.table_call import TableCall
from olap.formats.typed_columns import mapped
from olap.formats.typed_files import typed_format
from olap.functions import explicit_cast
from olap.plan.expressions import Expression
from olap.plan.table import Bound, ColumnEstimate, Piece
from olap.types import Field, Kind, Type

_LIMITS = BlockLimits(rows=2**31 - 1, bytes=2**31 - 1)


def native_format(selection: Selection, call: TableCall) -> Format:
    check_options(call, ["blobs"], [])
    blobs = arguments.texts("blobs", call.options["blobs"]) if "blobs" in call.options else ()
    format_ = typed_format(selection, partial(_native_file, blobs=frozenset(map(str.lower, blobs))))
    names = [field.name for field in format_.fields]
    for name in blobs:
        if name.lower() not in map(str.lower, names):
            raise arguments.unknown("blobs names what is not a column:", name, names)
    return format_


class NativeFile:
    """Strings are read as bytes. A worker checks that those which a query wants are text."""

    schema = pa.schema([])  # with no notes on its fields

    def __init__(self, file: File, blobs: frozenset[str]) -> None:
        self._file = file
        with closing(self._blocks()) as blocks:
            first = next(blocks, Block.of((), ()))
        self._columns = first.columns
        self._rows = first.batch.num_rows * max(1, file.content_size // (first.batch.nbytes + 1))
        names = distinct_names(column.name for column in first.columns)
        self.fields = tuple(
            Field(
                name, c.type if name.lower() in blobs else WireColumn.parse(name, str(c.wire)).type
            )
            for name, c in zip(names, first.columns, strict=True)
        )

    def estimate_rows(self) -> int:
        return int(self._rows)

    def estimate_column(self, column: int) -> ColumnEstimate:
        return ColumnEstimate(max(1, self._rows / 10))

    def may_hold_null(self, column: int) -> bool:
        return self._columns[column].wire.is_nullable

    def scan(
        self, columns: Sequence[int], bounds: Sequence[Bound], span: Span = WHOLE
    ) -> Iterator[Piece]:
        if not span.holds_middle:
            return
        for block in self._blocks():
            if block.columns != self._columns:
                raise DataError(f'"{self._file.path}": a block has other columns than the first')
            yield partial(self._table, block.batch, columns)

    def _blocks(self) -> Generator[Block, None, None]:
        with self._naming_file(), closing(self._file.open_stream()) as stream:
            source = Source.of(stream)
            while not source.at_end():
                if (block := read_block(source, _LIMITS, _column_of_bytes)).columns:
                    yield block

    @contextmanager
    def _naming_file(self) -> Iterator[None]:
        with reading(self._file.path, self._file.access):
            try:
                yield
            except (DataError, NotSupportedError, ProgrammingError) as error:
                kind = NotSupportedError if isinstance(error, NotSupportedError) else DataError
                raise kind(f'cannot read "{self._file.path}": {error}') from None

    def _table(self, batch: pa.RecordBatch, columns: Sequence[int]) -> pa.Table:
        return table_of([self._as_field(batch, column) for column in columns], batch.num_rows)

    def _as_field(self, batch: pa.RecordBatch, column: int) -> pa.Array:
        name, type_ = self.fields[column]
        if type_ == self._columns[column].type:
            return batch.column(column)
        texts = batch.column(column).view(arrow_type(type_))
        try:
            texts.validate(full=True)
        except pa.ArrowInvalid:
            raise DataError(
                f'"{self._file.path}": column "{name}" is not UTF-8. Give blobs = [\'{name}\']'
            ) from None
        return texts


@lru_cache(maxsize=256)
def _native_file(file: File, blobs: frozenset[str]) -> NativeFile:
    return NativeFile(file, blobs)


def _column_of_bytes(name: str, spelling: str) -> WireColumn:
    return WireColumn.parse(name, spelling, mapped(WireColumn.parse(name, spelling).type, _as_blob))


def _as_blob(type_: Type) -> Type:
    return types.BLOB if type_.kind is Kind.VARCHAR else type_


class NativeEncoding:
    """A piece is a block. Each is compressed alone: gzip and zstd read such a series as one."""

    piece_rows = 1 << 16
    piece_bytes = thread_bytes = 1 << 24

    def __init__(
        self, names: Sequence[str], values: Sequence[Expression], compression: Compression
    ) -> None:
        self._wire = [WireColumn.of(Field(n, v.type)) for n, v in zip(names, values, strict=True)]
        self.columns: Sequence[Expression] = [
            explicit_cast(value, each.type) for value, each in zip(values, self._wire, strict=True)
        ]
        self._compression = compression
        self._empty = self._block(None)
        self.empty_size = sum(map(len, self._empty))

    def encode(self, rows: pa.Table) -> EncodedPiece:
        (batch,) = rows.combine_chunks().to_batches()
        parts = self._block(batch)
        return EncodedPiece(sum(map(len, parts)), parts)

    def begin(self, file: BinaryIO) -> "_WrittenFile":
        return _WrittenFile(file, self._empty)

    def _block(self, batch: pa.RecordBatch | None) -> list[Bytes]:
        parts, codec = encode_block(self._wire, batch), self._compression.codec()
        return parts if codec is None else [view_of(codec.compress(b"".join(parts)))]


class _WrittenFile:
    def __init__(self, file: BinaryIO, empty_block: list[Bytes]) -> None:
        self._file = file
        self._ending = empty_block  # so that a file without rows still says its columns

    def add(self, piece: EncodedPiece) -> None:
        self._file.writelines(piece.content)
        self._ending = []

    def finish(self) -> None:
        self._file.writelines(self._ending)
