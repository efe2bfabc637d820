"""Write Arrow IPC, as a file or as a stream."""

from collections.abc import Callable, Sequence
from typing import BinaryIO

import pyarrow as pa

from olap.errors import DataError
from olap.formats.encodings import Compression, Piece
from olap.formats.typed_columns import TypedColumns, held_in_arrow
from olap.plan.expressions import Expression
from olap.types import Kind

_FRAMING_BYTES = 64  # at most, around a compressed buffer or for a batch in the footer


class ArrowEncoding:
    """pyarrow compresses the buffers of a batch in parallel, as it writes them."""

    piece_rows = 1 << 17
    piece_bytes = 1 << 26
    thread_bytes = 16 << 20

    def __init__(
        self,
        names: Sequence[str],
        values: Sequence[Expression],
        new_writer: Callable[..., pa.ipc.RecordBatchStreamWriter],
        compression: Compression,
    ) -> None:
        self._typed = TypedColumns(names, values, held_in_arrow)
        self.columns: Sequence[Expression] = self._typed.expressions
        self._times = [n for n, v in enumerate(values) if v.type.contains(Kind.TIME, Kind.TIME_NS)]
        self._new_writer, self._compression = new_writer, compression
        with self._open(counter := pa.MockOutputStream()):
            pass
        self.empty_size: int = counter.size()

    def encode(self, rows: pa.Table) -> Piece:
        (batch,) = self._typed.convert(rows.combine_chunks()).to_batches()
        try:
            batch.select(self._times).validate(full=True)
        except pa.ArrowInvalid:
            raise DataError("Arrow has no time 24:00:00. Cast it to VARCHAR") from None
        # With the dictionaries, as it may be the first of a file.
        with pa.ipc.new_stream(counter := pa.MockOutputStream(), batch.schema) as writer:
            writer.write_batch(batch)
        buffers = sum(len(column.buffers()) for column in batch.columns)
        return Piece(counter.size() + _FRAMING_BYTES * buffers, batch)

    def begin(self, file: BinaryIO) -> "_ArrowFile":
        return _ArrowFile(self._open(file))

    def _open(self, sink: BinaryIO | pa.NativeFile) -> pa.ipc.RecordBatchStreamWriter:
        options = pa.ipc.IpcWriteOptions(compression=self._compression.codec())
        return self._new_writer(sink, self._typed.schema, options=options)


class _ArrowFile:
    def __init__(self, writer: pa.ipc.RecordBatchStreamWriter) -> None:
        self._writer = writer

    def add(self, piece: Piece) -> None:
        self._writer.write_batch(piece.content)

    def finish(self) -> None:
        self._writer.close()
