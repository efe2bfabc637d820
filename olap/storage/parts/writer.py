"""Write a part from rows that are already in their order.

Each column is a stream of its own, cut into granules and encoded a stripe at a time on several
threads. Blocks are held back until their size shows which layout the part needs. A part of a few
rows is encoded in one call, since the streams would cost more than its values.
"""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from olap._kernels.block_encoder import encode_blocks, encode_granule
from olap._kernels.memory import Budget
from olap.errors import DataError, InternalError
from olap.storage.indexes.building import index_builders
from olap.storage.parts.blocks import MARK, MARK_FIELDS, checksum, compress, default_codec
from olap.storage.parts.files import NewFile, Staging
from olap.storage.parts.index import ColumnIndex, PartIndex, Section
from olap.storage.parts.statistics import unite
from olap.storage.schema import Codec, ColumnSchema, Layout, PartData, TableSchema
from olap.threads import submit
from olap.types import Physical

MAX_PART_ROWS = 2**32 - 1  # a mask numbers rows in 32 bits

_STRIPE_ROWS = 1 << 17
_STRIPE_BYTES = 8 << 20
_FEW_BYTES = 1 << 20
_HELD_SHARE = 32  # of the memory limit: for the rows that wait, and again for those being encoded
_GRANULE_SHARE = 128  # of the memory limit, so that a merge can hold a granule of many parts
_SMALL_BLOCK = 16 << 10  # bytes; no memory limit makes the mean block smaller
_LARGEST_GRANULE = 1 << 20  # rows
_LARGEST_INLINE = 16 << 10  # bytes
_MOST_FILES = 200  # a part of more columns stays compact, so as not to run out of descriptors
_FEWEST_SKETCHED = 257  # rows
_MAIN_FILE = "part"
_ENCODINGS = ("Delta", "DoubleDelta", "Gorilla")  # every frame does what T64 and GCD ask for


class _Block(NamedTuple):
    stored: bytes
    raw_size: int
    checksum: int
    low: int
    high: int
    nulls: int
    compression: int


Stripe = tuple[list[_Block], bytes]  # and the sketch of its values


class _Column:
    def __init__(self, schema: ColumnSchema) -> None:
        self.schema = schema
        self.waiting: list[pa.Array] = []
        self.waiting_rows = self.waiting_bytes = self.rows = 0
        self.held: list[_Block] = []  # encoded, and not yet in a file
        self.marks = bytearray()
        self.sketch = b""


class _Output:
    """A file that is being written. With no file, bytes that will go into the catalog."""

    def __init__(self, file: NewFile | None) -> None:
        self.file = file
        self.inline = b""
        self.size = 0

    def append(self, data: bytes) -> int:
        """Returns the offset at which the bytes lie."""
        if self.file is None:
            self.inline += data
        else:
            self.file.append(data)
        self.size += len(data)
        return self.size - len(data)


class PartWriter:
    """`row_bytes` is the mean width of a row, for when the first `append` does not show it."""

    def __init__(
        self,
        schema: TableSchema,
        staging: Staging,
        budget: Budget,
        threads: int,
        row_bytes: float | None = None,
    ) -> None:
        self._schema, self._staging, self._budget, self._threads = schema, staging, budget, threads
        self._id = os.urandom(16).hex()
        self._granule_rows = None if row_bytes is None else _granule_rows(schema, row_bytes)
        self._columns = {column.id: _Column(column) for column in schema.columns}
        self._builders = index_builders(schema)
        self._sections: dict[str, bytes] = {}
        self._layout: Layout | None = None
        self._outputs: dict[str, _Output] = {}
        self._held_bytes = 0
        self._least_wide = schema.setting("min_bytes_for_wide_part")
        self._is_fresh = True
        self._few: pa.Table | None = None  # all rows so far, while they are less than a granule
        self._room = budget.limit // _HELD_SHARE
        self._stripe_bytes = min(_STRIPE_BYTES, self._room // len(schema.columns))
        self._is_parallel = False  # once there is more than a stripe, to be worth the threads
        self._encoding: deque[tuple[_Column, Future[Stripe], int]] = deque()  # and its bytes

    def append(self, table: pa.Table, columns: Sequence[int] | None = None) -> None:
        """Add rows to the columns of these ids, which by default are all of the schema's."""
        if not table.num_rows:
            return
        is_first, self._is_fresh = self._is_fresh, False
        size = table.nbytes if is_first else 0
        if self._granule_rows is None:
            most_bytes = max(
                self._budget.limit // _GRANULE_SHARE, _SMALL_BLOCK * len(self._columns)
            )
            self._granule_rows = _granule_rows(self._schema, size / table.num_rows, most_bytes)
        is_few = is_first and table.num_rows <= self._granule_rows and size <= _FEW_BYTES
        if is_few and columns is None and not any(c.encodings for c in self._schema.columns):
            self._few = table
            return
        if self._few is not None:
            self._stream(self._few, list(self._columns), self._granule_rows)
            self._few = None
        self._stream(table, list(self._columns) if columns is None else columns, self._granule_rows)

    def end_columns(self, columns: Sequence[int]) -> None:
        """These have all their rows, so the last of them need not wait for `finish`."""
        for column in map(self._columns.__getitem__, columns):
            if column.waiting_rows and self._granule_rows:
                self._encode(column, column.waiting_rows, self._granule_rows)

    def add_section(self, name: str, data: bytes) -> None:
        self._sections[name] = data

    def finish(self) -> PartData:
        if self._few is not None:
            self._encode_at_once(self._few.combine_chunks())
        counts = {column.rows for column in self._columns.values()}
        if len(counts) != 1 or self._granule_rows is None or not min(counts):
            raise InternalError(f"the columns of a part have {sorted(counts)} rows")
        self.end_columns(list(self._columns))
        self._collect(most_bytes=-1)
        self._sections |= {builder.section: builder.finish() for builder in self._builders}
        if self._layout is None:
            is_tiny = self._held_bytes + sum(map(len, self._sections.values())) <= _LARGEST_INLINE
            self._settle(Layout.INLINE if is_tiny else Layout.COMPACT)
        return self._write_index(counts.pop(), self._granule_rows)

    def _encode_at_once(self, table: pa.Table) -> None:
        columns = self._schema.columns
        types, keeps = [each.type for each in columns], list(map(_storing, columns))
        stripes = encode_granule(table, types, self._budget, keeps)
        for column, stripe in zip(self._columns.values(), stripes, strict=True):
            column.rows = table.num_rows
            self._accept(column, stripe)
        for builder in self._builders:
            builder.add(table.column(list(self._columns).index(builder.column)).chunk(0))

    def _stream(self, table: pa.Table, columns: Sequence[int], granule_rows: int) -> None:
        for id_, values in zip(columns, table.columns, strict=True):
            column = self._columns[id_]
            if column.rows + len(values) > MAX_PART_ROWS:
                raise DataError(f"a part holds at most {MAX_PART_ROWS:,} rows")
            column.rows += len(values)
            for chunk in values.chunks:
                for start in range(0, len(chunk), _STRIPE_ROWS):
                    self._gather(column, chunk.slice(start, _STRIPE_ROWS), granule_rows)

    def _gather(self, column: _Column, values: pa.Array, granule_rows: int) -> None:
        column.waiting.append(values)
        column.waiting_rows += len(values)
        column.waiting_bytes += values.nbytes
        is_due = column.waiting_rows >= _STRIPE_ROWS or column.waiting_bytes >= self._stripe_bytes
        if is_due and column.waiting_rows >= granule_rows:
            self._is_parallel = self._threads > 1
            self._encode(column, column.waiting_rows // granule_rows * granule_rows, granule_rows)

    def _encode(self, column: _Column, rows: int, granule_rows: int) -> None:
        """Start on the first `rows` of those that wait."""
        waiting = pa.chunked_array(column.waiting)
        rest = waiting.slice(rows)
        column.waiting, column.waiting_rows = rest.chunks if len(rest) else [], len(rest)
        size, column.waiting_bytes = column.waiting_bytes, rest.nbytes if len(rest) else 0
        granules = [
            _contiguous(waiting.slice(start, min(granule_rows, rows - start)))
            for start in range(0, rows, granule_rows)
        ]
        encode = partial(encode_stripe, granules, column.schema, self._budget)
        if self._is_parallel:
            self._wait_for_a_thread()
            self._collect(most_bytes=self._room)
            self._encoding.append((column, submit(encode), size))
        else:
            self._accept(column, encode())
        for builder in self._builders:
            for granule in granules if builder.column == column.schema.id else ():
                builder.add(granule)

    def _wait_for_a_thread(self) -> None:
        """Any will do: a stripe of text takes as long as many of numbers."""
        running = [future for _, future, _ in self._encoding if not future.done()]
        if len(running) > self._threads:
            wait(running, return_when=FIRST_COMPLETED)

    def _collect(self, most_bytes: int) -> None:
        """The stripes that are done, in order, and as many more as leave no more bytes."""
        encoding = self._encoding
        while encoding and (encoding[0][1].done() or sum(e[2] for e in encoding) > most_bytes):
            column, future, _ = encoding.popleft()
            self._accept(column, future.result())

    def _accept(self, column: _Column, stripe: Stripe) -> None:
        blocks, sketch = stripe
        column.held += blocks
        column.sketch = unite([column.sketch, sketch]) if column.sketch else sketch
        self._held_bytes += sum(len(block.stored) for block in blocks)
        if self._layout is not None:
            self._write_blocks(column)
        elif self._held_bytes >= self._least_wide:
            self._settle(Layout.WIDE if len(self._columns) <= _MOST_FILES else Layout.COMPACT)

    def _settle(self, layout: Layout) -> None:
        self._layout = layout
        for column in self._columns.values():
            if column.held:
                self._write_blocks(column)

    def _file_of(self, column: _Column) -> str:
        return f"c{column.schema.id}" if self._layout is Layout.WIDE else _MAIN_FILE

    def _output(self, name: str) -> _Output:
        if name not in self._outputs:
            inline = self._layout is Layout.INLINE
            self._outputs[name] = _Output(None if inline else self._staging.create(self._id, name))
        return self._outputs[name]

    def _write_blocks(self, column: _Column) -> None:
        output = self._output(self._file_of(column))
        offset = output.append(b"".join(block.stored for block in column.held))
        for block in column.held:
            column.marks += MARK_FIELDS.pack(offset, len(block.stored), *block[1:])
            offset += len(block.stored)
        column.held.clear()

    def _write_index(self, rows: int, granule_rows: int) -> PartData:
        assert self._layout is not None
        main = self._output(_MAIN_FILE)
        sections = {
            name: Section(main.append(data), len(data), checksum(data))
            for name, data in self._sections.items()
        }
        columns = {
            id_: ColumnIndex(
                self._file_of(column),
                np.frombuffer(column.marks, MARK),
                column.sketch if rows >= _FEWEST_SKETCHED else b"",
            )
            for id_, column in self._columns.items()
        }
        index = PartIndex(granule_rows, columns, sections).to_bytes()
        offset = main.append(index)
        for output in self._outputs.values():
            if output.file is not None:
                output.file.finish()
        size = sum(output.size for output in self._outputs.values())
        place = offset, len(index), f"{checksum(index):016x}"
        return PartData(self._id, self._layout, rows, size, (*self._outputs,), *place, main.inline)


def _granule_rows(schema: TableSchema, row_bytes: float, most_bytes: float = math.inf) -> int:
    by_size = int(min(schema.setting("index_granularity_bytes"), most_bytes) / max(row_bytes, 1))
    most = min(schema.setting("index_granularity"), _LARGEST_GRANULE)
    # As in ClickHouse, a size of 0 turns the limit off.
    return max(1, min(most, by_size) if schema.setting("index_granularity_bytes") else most)


def _contiguous(values: pa.ChunkedArray) -> pa.Array:
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def encode_stripe(granules: list[pa.Array], column: ColumnSchema, budget: Budget) -> Stripe:
    """An encoding that CODEC names is used for the blocks that it makes no larger."""
    encode = partial(encode_blocks, granules, column.type, budget, _storing(column))
    blocks, sketch = encode()
    is_numbers = column.type.physical is not Physical.STRING and not column.type.is_nested
    for encoding in _ENCODINGS if is_numbers else ():
        if encoding in column.encodings:
            pairs = zip(encode(encoding)[0], blocks, strict=True)
            blocks = [min(pair, key=lambda block: len(block.stored)) for pair in pairs]
    return blocks, sketch


def _storing(column: ColumnSchema) -> Callable[[bytes, int, int, int], _Block]:
    return partial(_stored, column.codec or default_codec(column.type))


def _stored(codec: Codec, raw: bytes, low: int, high: int, nulls: int) -> _Block:
    stored, compression = compress(raw, codec)
    return _Block(stored, len(raw), checksum(stored), low, high, nulls, compression)
