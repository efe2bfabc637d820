"""One Arrow IPC file or stream. Its batches are checked, since the kernels trust their offsets."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, lru_cache, partial

import pyarrow as pa

from olap.formats.buffers import table_of
from olap.formats.file_selection import Selection, check_options
from olap.formats.file_tables import Format
from olap.formats.files import File, reading
from olap.formats.readable import fields_of, readable_column
from olap.formats.spans import WHOLE, Span
from olap.formats.table_call import TableCall
from olap.formats.typed_files import typed_format
from olap.plan.table import Bound, ColumnEstimate, Piece

_FILE_MARK = b"ARROW1\0\0"  # after which a file holds a stream, and then an index of it
_PIECE_BYTES = 2**22


def ipc_format(selection: Selection, call: TableCall) -> Format:
    check_options(call, [], [])
    return typed_format(selection, _ipc_file)


class IpcFile:
    def __init__(self, file: File) -> None:
        self._file = file
        with reading(file.path, file.access), closing(file.open_stream()) as stream:
            self._has_mark = stream.read(len(_FILE_MARK)) == _FILE_MARK
        self._is_indexed = self._has_mark and not file.codec
        with self._open([]) as reader:
            self.schema: pa.Schema = reader.schema
            self._batch_count = reader.num_record_batches if self._is_indexed else 0
            self.fields = fields_of(self.schema)

    def estimate_rows(self) -> int:
        return self._rows

    def estimate_column(self, column: int) -> ColumnEstimate:
        return ColumnEstimate(max(1, self._rows / 10))

    def may_hold_null(self, column: int) -> bool:
        return True

    def scan(
        self, columns: Sequence[int], bounds: Sequence[Bound], span: Span = WHOLE
    ) -> Iterator[Piece]:
        if not span.holds_middle:
            return
        wanted = sorted(set(columns)) or [0]  # no columns would mean all
        if self._is_indexed:
            batches = range(self._batch_count)
            step = max(1, _PIECE_BYTES * len(batches) // self._file.size)
            for start in batches[::step]:
                yield partial(self._read, batches[start : start + step], wanted, columns)
            return
        with self._open(wanted) as reader:
            held, size = [], 0
            for batch in reader:
                held.append(batch)
                size += batch.get_total_buffer_size() + 1000
                if size >= _PIECE_BYTES:
                    yield partial(self._table, held, wanted, columns)
                    held, size = [], 0
            if held:
                yield partial(self._table, held, wanted, columns)

    @cached_property
    def _rows(self) -> int:
        with self._open([]) as reader:
            if self._batch_count:
                return int(reader.get_batch(0).num_rows) * self._batch_count
            batch = None if self._is_indexed else next(iter(reader), None)
            if batch is None:
                return 0
            size = max(1, batch.get_total_buffer_size())
            return int(batch.num_rows * max(1, self._file.content_size / size))

    @contextmanager
    def _open(self, columns: list[int]) -> Iterator[pa.RecordBatchReader]:
        file = self._file
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=columns)
        source = file.open_stream() if file.codec else file.open()
        with reading(file.path, file.access), closing(source):
            if self._is_indexed:
                yield pa.ipc.open_file(source, options=options)
            else:
                source.read(len(_FILE_MARK) * self._has_mark)
                yield pa.ipc.open_stream(source, options=options)

    def _read(self, batches: range, wanted: list[int], columns: Sequence[int]) -> pa.Table:
        with self._open(wanted) as reader:
            return self._table([reader.get_batch(each) for each in batches], wanted, columns)

    def _table(
        self, batches: list[pa.RecordBatch], wanted: list[int], columns: Sequence[int]
    ) -> pa.Table:
        with reading(self._file.path):
            table = pa.Table.from_batches(batches)
            table.validate(full=True)
            chosen = [
                readable_column(table.column(wanted.index(column)), self.fields[column].name)
                for column in columns
            ]
        return table_of(chosen, table.num_rows)


@lru_cache(maxsize=256)
def _ipc_file(file: File) -> IpcFile:
    return IpcFile(file)
