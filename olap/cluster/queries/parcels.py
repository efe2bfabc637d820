"""Rows on their way between tasks. They become Arrow IPC bytes only when they leave their host."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from olap.errors import Error
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import array_of, table_of, values_of
from olap.plan.table import Bound, ColumnEstimate, Piece
from olap.types import Field, Kind, Physical, Type

_SMALL_BYTES = 2**20  # batches of so little in all are joined, and then read as one morsel
_ALIGNMENT = 8
_MANY_ROWS = 10_000_000


def wire_type(type_: Type) -> pa.DataType:
    """A narrow decimal travels as the engine holds it, in half of its usual bytes."""
    if type_.kind is Kind.DECIMAL and type_.physical is Physical.INT64:
        return pa.decimal64(type_.precision, type_.scale)
    return arrow_type(type_)


class Parcel:
    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self.batches = [batch for batch in batches if batch.num_rows]
        self.rows = sum(batch.num_rows for batch in self.batches)
        self.size = sum(map(pa.ipc.get_record_batch_size, self.batches))

    def __reduce__(self) -> tuple[Any, ...]:
        schema = self.batches[0].schema.serialize() if self.batches else None
        return _unpacked, (schema, [batch.serialize() for batch in self.batches])


def _unpacked(schema: pa.Buffer | None, messages: Sequence[pa.Buffer]) -> Parcel:
    known = schema and pa.ipc.read_schema(schema)
    return Parcel([pa.ipc.read_record_batch(_aligned(each), known) for each in messages])


def _aligned(message: pa.Buffer) -> pa.Buffer:
    """Dask receives all the pieces of a message into one array, end to end."""
    return pa.py_buffer(np.array(message)) if message.address % _ALIGNMENT else message


def split(batches: Iterable[pa.RecordBatch], slots: Iterable[pa.Array], width: int) -> list[Parcel]:
    """A parcel for each slot. `slots` has an array for each batch. Rows keep their order."""
    parts: list[list[pa.RecordBatch]] = [[] for _ in range(width)]
    for batch, chunk in zip(batches, slots, strict=True):
        numbers = values_of(chunk, f"u{chunk.type.byte_width}").astype(np.uint16)
        order = array_of(np.argsort(numbers, kind="stable"), pa.int64())
        arranged, start = batch.take(order) if batch.num_columns else batch, 0
        for part, count in zip(parts, np.bincount(numbers, minlength=width).tolist(), strict=True):
            part.append(arranged.slice(start, count))
            start += count
    return list(map(Parcel, parts))


class Address(NamedTuple):
    """Names a parcel within one query."""

    fragment: int
    slot: int
    route: int
    part: int  # the slot that it is for, if the route splits rows; else 0


class Report(NamedTuple):
    """Of one task, for EXPLAIN ANALYZE."""

    seconds: float
    sizes: dict[Address, tuple[int, int]]  # rows and bytes

    @staticmethod
    def of(parcels: dict[Address, Parcel], started: float) -> Report:
        sizes = {address: (each.rows, each.size) for address, each in parcels.items()}
        return Report(time.perf_counter() - started, sizes)


@dataclass
class Bundle:
    """What a task gives. An error of ours is a value, as Dask would log it with all arguments."""

    parcels: dict[Address, Parcel] = field(default_factory=dict)
    error: Error | None = None
    refused_by: str = ""  # the host whose error it is, if another replica might do
    misplaced: int | None = None  # a table that has rows on other shards than its key says
    has_more: bool = False  # the task's host has kept the rest, to be asked for
    reports: dict[tuple[int, int], Report] = field(default_factory=dict)  # of all that led here

    @property
    def has_failed(self) -> bool:
        return self.error is not None or self.misplaced is not None

    def __sizeof__(self) -> int:
        return sum(parcel.size for parcel in self.parcels.values())


class Received:
    """The table of an inbox."""

    name = "exchange"

    def __init__(self, fields: tuple[Field, ...], parcels: Sequence[Parcel]) -> None:
        self.fields = fields
        self._rows = sum(parcel.rows for parcel in parcels)
        self._batches = [batch for parcel in parcels for batch in parcel.batches]
        self._is_small = sum(parcel.size for parcel in parcels) < _SMALL_BYTES

    def estimate_rows(self) -> int:
        return self._rows

    def estimate_column(self, column: int) -> ColumnEstimate:
        return ColumnEstimate(max(1, self._rows))

    def may_hold_null(self, column: int) -> bool:
        return any(batch.column(column).null_count for batch in self._batches)

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> pa.Table:
        return table_of(list(self._columns(columns)), self._rows)

    def _columns(self, columns: Sequence[int]) -> Iterator[pa.Array | pa.ChunkedArray]:
        for column in columns:
            chunks = [batch.column(column) for batch in self._batches]
            whole = pa.chunked_array(
                chunks, None if chunks else wire_type(self.fields[column].type)
            )
            yield whole.combine_chunks() if self._is_small and len(chunks) > 1 else whole


class Arriving:
    """The table of an inbox whose rows are fetched as they are read, once."""

    name = "exchange"

    def __init__(self, fields: tuple[Field, ...], parcels: Iterator[Parcel]) -> None:
        self.fields, self._parcels = fields, parcels

    def estimate_rows(self) -> int:
        return _MANY_ROWS

    def estimate_column(self, column: int) -> ColumnEstimate:
        return ColumnEstimate(_MANY_ROWS)

    def may_hold_null(self, column: int) -> bool:
        return True

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Iterator[Piece]:
        for parcel in self._parcels:
            for batch in parcel.batches:
                yield partial(table_of, [batch.column(each) for each in columns], batch.num_rows)
