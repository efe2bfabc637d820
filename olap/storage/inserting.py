"""Turn a stream of rows into parts: one partition in each, sorted by the table's key.

Invariant: rows with equal keys stay in the order in which they came, within a part and from one
part to the next. Only a bounded share of the memory limit is held, however long the stream is.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from olap import types
from olap._kernels.memory import Budget
from olap._kernels.spill import SpillFile
from olap.errors import DataError
from olap.formats.buffers import array_of
from olap.functions import bind_aggregate, bind_call, cast_to
from olap.plan.expressions import FALSE, And, Column, Expression, Or
from olap.plan.nodes import Aggregate, Filter, Limit, Project, Query, Sort, SortKey
from olap.storage.parts.files import Staging
from olap.storage.parts.writer import PartWriter
from olap.storage.passing_rows import PassingRows
from olap.storage.scanning import scan_of_columns, scan_of_neighbours
from olap.storage.schema import PartData, TableSchema
from olap.storage.set_aside import SetAside
from olap.threads import submit
from olap.types import Field, Type

Run: TypeAlias = Callable[[Query], Generator[pa.RecordBatch, None, None]]
Collapse: TypeAlias = Callable[[pa.Table], Sequence[pa.Table]]

MAX_PARTITIONS = 4000  # in one insert: ten years of days
_MAX_PART_ROWS = 1 << 30  # a mask numbers rows in 32 bits
_GATHERED_SHARE = 16  # of the memory limit; sorting and encoding need room beside it
_MAX_GATHERED_BYTES = 1 << 30  # a string column must fit 32-bit offsets
_FEW_PARTITIONS = 8  # with more, each gets too little of the gathered rows for a part
_SORTING_BYTES = 32  # for each row, beside its values
_PARALLEL_ROWS = 1 << 15  # fewer are not worth a thread


class PartsWriter:
    """Takes batches that have all of the schema's columns.

    `collapse` gives what is stored of some sorted rows of one partition.
    """

    def __init__(
        self,
        schema: TableSchema,
        staging: Staging,
        budget: Budget,
        threads: int,
        run: Run,
        spill: SpillFile,
        collapse: Collapse = lambda table: [table],
    ) -> None:
        self._parts = _Parts(lambda: PartWriter(schema, staging, budget, threads), collapse)
        self._keys = _Keys(schema, run) if schema.partition_by or schema.order_by else None
        self._threads = threads
        self._passing = PassingRows(budget)
        self._room = min(budget.limit // _GATHERED_SHARE, _MAX_GATHERED_BYTES)
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0
        self._last_row: pa.Table | None = None
        self._aside = SetAside(spill)

    def append(self, batch: pa.RecordBatch) -> None:
        self._passing.add(batch)
        if self._keys is None:
            self._parts.append(pa.Table.from_batches([batch]), "")
        elif batch.num_rows and self._fills_up(batch):
            self._write_held(self._keys, _FEW_PARTITIONS)

    def finish(self) -> list[tuple[PartData, str]]:
        """The new parts, each with its partition."""
        if self._keys:
            self._write_held(self._keys)
            for partition in list(self._aside.partitions):
                for batch in self._aside.take(partition):
                    if self._fills_up(batch):
                        self._write_held(self._keys)
                self._write_held(self._keys)
        parts = self._parts.finish()
        self._passing.end()
        return parts

    def _fills_up(self, batch: pa.RecordBatch) -> bool:
        self._held.append(batch)
        self._held_bytes += batch.nbytes + _SORTING_BYTES * batch.num_rows
        return self._held_bytes >= self._room

    def _write_held(self, keys: "_Keys", most_partitions: int = MAX_PARTITIONS) -> None:
        """If the rows are scattered over more partitions, those are set aside until the end."""
        if not self._held:
            return
        table, last_row = pa.Table.from_batches(self._held), self._last_row
        self._held, self._held_bytes = [], 0
        sizes = keys.partition_sizes(table)
        is_scattered = False
        if not keys.are_sorted(table):
            is_scattered = len(sizes) > most_partitions
            table = _reordered(table, keys.sorted_order(table), self._threads)
        # Input that is in order makes one part, and not one for each time that memory is full.
        if last_row and not keys.are_sorted(pa.concat_tables([last_row, table.slice(0, 1)])):
            self._parts.cut()
        start, written = 0, None
        for partition, size in sizes:
            rows = table.slice(start, size)
            if partition in self._aside.partitions or is_scattered:
                self._aside.add(rows, partition)
            else:
                self._parts.append(rows, partition)
                written = rows
            start += size
        if written is not None:
            self._last_row = _copy_of_last_row(written)


class _Parts:
    """Writes one part after another."""

    def __init__(self, new_writer: Callable[[], PartWriter], collapse: Collapse) -> None:
        self._new_writer, self._collapse = new_writer, collapse
        self._finished: list[tuple[PartData, str]] = []
        self._writer: PartWriter | None = None
        self._partition = ""
        self._rows = 0

    def append(self, table: pa.Table, partition: str) -> None:
        for stored in self._collapse(table) if table.num_rows else ():
            self._store(stored, partition)

    def _store(self, table: pa.Table, partition: str) -> None:
        if partition != self._partition or self._rows >= _MAX_PART_ROWS:
            self.cut()
        self._writer, self._partition = self._writer or self._new_writer(), partition
        self._writer.append(table)
        self._rows += table.num_rows

    def cut(self) -> None:
        if self._writer:
            self._finished.append((self._writer.finish(), self._partition))
        self._writer, self._rows = None, 0

    def finish(self) -> list[tuple[PartData, str]]:
        self.cut()
        return self._finished


def _reordered(table: pa.Table, order: pa.Array, threads: int) -> pa.Table:
    def take(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
        return [column.take(order) for column in columns]

    columns = table.columns
    if table.num_rows < _PARALLEL_ROWS:
        return pa.Table.from_arrays(take(columns), schema=table.schema)
    shares = [submit(partial(take, columns[start::threads])) for start in range(threads)]
    for start, share in enumerate(shares):
        columns[start::threads] = share.result()
    return pa.Table.from_arrays(columns, schema=table.schema)


def _copy_of_last_row(table: pa.Table) -> pa.Table:
    """A slice would keep the whole table's buffers."""
    last = table.slice(table.num_rows - 1)
    columns = [pa.concat_arrays(column.chunks) for column in last.columns]
    return pa.Table.from_arrays(columns, schema=table.schema)


class _Keys:
    """Asks the engine about the partition and sort keys, so that they compare as in a query."""

    def __init__(self, schema: TableSchema, run: Run) -> None:
        places = {column.id: place for place, column in enumerate(schema.columns)}
        ids = list(dict.fromkeys(schema.partition_by + schema.order_by))
        self._places = [places[id_] for id_ in ids]
        self._fields = [Field("key", schema.column(id_).type) for id_ in ids]
        self._partition_width = len(schema.partition_by)
        self._run = run
        self._partitions: set[str] = set()

    def are_sorted(self, table: pa.Table) -> bool:
        """Compares each row with the next, until one is out of place."""
        if table.num_rows == 1:
            return True
        scan = scan_of_neighbours(table.select(self._places), self._fields)
        width = len(self._fields)
        falls = Filter(scan, (_comes_after(scan.columns[:width], scan.columns[width:]),))
        return not self._answer(Query(Limit(falls, 1), scan.columns[:1], ("key",)))

    def sorted_order(self, table: pa.Table) -> pa.Array:
        numbers = array_of(np.arange(table.num_rows, dtype=np.uint32), pa.uint32())
        columns = [*table.select(self._places).columns, pa.chunked_array([numbers])]
        scan = scan_of_columns(columns, [*self._fields, Field("row", types.UINTEGER)])
        ordered = Sort(scan, tuple(map(SortKey, scan.columns)))  # the row number makes it stable
        batches = self._answer(Query(ordered, scan.columns[-1:], ("row",)))
        return pa.concat_arrays([batch.column(0) for batch in batches])

    def partition_sizes(self, table: pa.Table) -> list[tuple[str, int]]:
        """Each partition of these rows and how many it has, in the order of the keys."""
        width = self._partition_width
        if not width:
            return [("", table.num_rows)]
        scan = scan_of_columns(table.select(self._places[:width]).columns, self._fields[:width])
        groups: dict[Column, Expression] = {column.fresh(): column for column in scan.columns}
        size = Column("rows", types.BIGINT)
        counted = Aggregate(scan, groups, {size: bind_aggregate("count", [], False, None)})
        first = Limit(Sort(counted, tuple(map(SortKey, groups))), MAX_PARTITIONS + 1)
        texts = {Column("text", types.VARCHAR): cast_to(each, types.VARCHAR) for each in groups}
        plan = Project(first, {size: size, **texts})
        sizes = [
            (partition_text(values, [each.type for each in groups]), rows)
            for batch in self._answer(Query(plan, plan.columns, ("",) * len(plan.columns)))
            for rows, *values in zip(*[each.to_pylist() for each in batch.columns], strict=True)
        ]
        self._partitions.update(partition for partition, _ in sizes)
        if len(self._partitions) > MAX_PARTITIONS:
            raise DataError(
                f"the rows belong to more than {MAX_PARTITIONS:,} partitions, and each would get"
                " parts of its own. Partition by something coarser, such as the month: it is"
                " ORDER BY that makes a search fast"
            )
        return sizes

    def _answer(self, query: Query) -> list[pa.RecordBatch]:
        with closing(self._run(query)) as batches:
            return [batch for batch in batches if batch.num_rows]


def _comes_after(first: Sequence[Column], second: Sequence[Column]) -> Expression:
    """Whether one key sorts after another, with NULLs last."""
    later: Expression = FALSE
    for a, b in reversed(list(zip(first, second, strict=True))):
        only_a_is_null = And((bind_call("is_null", [a]), bind_call("is_not_null", [b])))
        tied = And((bind_call("is_not_distinct_from", [a, b]), later))
        later = Or((bind_call(">", [a, b]), only_a_is_null, tied))
    return later


def partition_text(values: Sequence[str | None], value_types: Sequence[Type]) -> str:
    """`2025-05-01`, or `(2025,'north')`. Strings are quoted, so that no two keys read alike."""

    def text(value: str | None, type_: Type) -> str:
        if value is None:
            return "NULL"
        is_string = type_.physical is types.Physical.STRING
        return "'" + value.replace("'", "''") + "'" if is_string else value

    texts = list(map(text, values, value_types))
    return texts[0] if len(texts) == 1 else f"({','.join(texts)})"
