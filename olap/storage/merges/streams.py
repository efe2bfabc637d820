"""Run the plans of the engines and of the TTL over sorted rows, a table of them at a time.

Invariant: a stage takes the rows of one partition in the order of the key, with equal keys in the
order of insertion, and gives its own so. No table in a stream is empty.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from olap._kernels.memory import Budget
from olap._kernels.merging import concatenate
from olap.dialects import Dialect
from olap.errors import DataError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import array_of, table_of
from olap.functions import bind_aggregate, bind_call
from olap.functions.surroundings import speaking
from olap.plan.expressions import Column, Expression, conjunction
from olap.plan.nodes import Aggregate, Filter, Limit, Plan, Query, Sort, SortKey
from olap.storage.merges.engines import SIGNED, collapse, first_of_each
from olap.storage.merges.rows import Rows
from olap.storage.merges.summing import changes_a_lone_row, without_zero_sums
from olap.storage.scanning import scan_of_columns, scan_of_neighbours
from olap.storage.schema import Engine, TableSchema
from olap.storage.table import Computed
from olap.types import BIGINT, Field

Stream: TypeAlias = Iterable[pa.Table]
Change: TypeAlias = Callable[[Rows], Rows]

_INSERTED_STEP = 1 << 16  # rows


@dataclass(frozen=True, slots=True)
class Stages:
    """For tables that have all of the schema's columns."""

    schema: TableSchema
    computed: Computed
    run: Callable[[Query], pa.Table]
    budget: Budget

    def row_by_row(self, tables: Stream, change: Change) -> Iterator[pa.Table]:
        """For a change that keeps the order, and looks at one row at a time."""
        return (changed for table in tables if (changed := self._changed(table, change)).num_rows)

    def group_by_group(
        self, tables: Stream, key_ids: Sequence[int], change: Change
    ) -> Iterator[pa.Table]:
        """The change sees all rows together that agree on these first columns of the key."""
        groups = self._in_whole_groups(tables, key_ids)
        return self.row_by_row(groups, lambda rows: _in_order(change(rows)))

    def collapsed(self, tables: Stream) -> Iterator[pa.Table]:
        if self.schema.engine in SIGNED:
            return self.group_by_group(tables, self.schema.order_by, _collapsed)
        return self._collapsed_to_one(tables)

    def deduplicated(self, tables: Stream, ids: Sequence[int]) -> Iterator[pa.Table]:
        """The first of the rows that agree on these columns and on the key."""

        def firsts(rows: Rows) -> Rows:
            keys = rows.of([*self.schema.order_by, *ids])
            return first_of_each(rows, keys, [SortKey(rows.arrival)])

        return self.group_by_group(tables, self.schema.order_by, firsts)

    def inserted(self, table: pa.Table) -> list[pa.Table]:
        """What is stored of some rows of an insert, which collapse among themselves at once."""
        if self.schema.engine in (Engine.PLAIN, Engine.NULL):
            return [table]
        tables = [table]
        if changes_a_lone_row(self._rows(table)) or self._repeats_a_key(table):
            starts = range(0, table.num_rows, _INSERTED_STEP)
            try:
                tables = list(self.collapsed(table.slice(at, _INSERTED_STEP) for at in starts))
            except DataError:
                return [table]  # a sum that does not fit, which merges leave apart as well
        return list(self.row_by_row(tables, without_zero_sums))

    def _collapsed_to_one(self, tables: Stream) -> Iterator[pa.Table]:
        """The last key of a table may go on in the next, so its row is collapsed again there."""
        last: list[pa.Table] = []
        for table in tables:
            table = self._changed(self._joined([*last, table]), lambda r: _in_order(_collapsed(r)))
            last = [table.slice(table.num_rows - 1)]
            if table.num_rows > 1:
                yield table.slice(0, table.num_rows - 1)
        yield from last

    def _in_whole_groups(self, tables: Stream, key_ids: Sequence[int]) -> Iterator[pa.Table]:
        held: list[pa.Table] = []
        for table in tables:
            if start := self._start_of_last_group(table, key_ids):
                yield self._joined([*held, table.slice(0, start)])
                held = []
            held.append(table.slice(start))
        if held:
            yield self._joined(held)

    def _start_of_last_group(self, table: pa.Table, key_ids: Sequence[int]) -> int:
        rows, start, last = self._rows(table), Column("start", BIGINT), Column("last", BIGINT)
        groups: dict[Column, Expression] = {key.fresh(): key for key in rows.of(key_ids)}
        starts = Aggregate(rows.plan, groups, {start: bind_aggregate("min", [rows.arrival])})
        plan = Aggregate(starts, {}, {last: bind_aggregate("max", [start])})
        return int(self._answer(plan, [last]).column(0)[0].as_py())

    def _repeats_a_key(self, table: pa.Table) -> bool:
        places = [at for at, c in enumerate(self.schema.columns) if c.id in self.schema.order_by]
        if table.num_rows == 1 or not places:
            return len(table) > 1
        scan = scan_of_neighbours(table.select(places), [self._fields[place] for place in places])
        neighbours = zip(scan.columns[: len(places)], scan.columns[len(places) :], strict=True)
        tied = conjunction(tuple([bind_call("is_not_distinct_from", each) for each in neighbours]))
        return bool(self._answer(Limit(Filter(scan, (tied,)), 1), scan.columns[:1]).num_rows)

    def _joined(self, tables: Sequence[pa.Table]) -> pa.Table:
        if len(tables) == 1:
            return tables[0]
        types = [column.type for column in self.schema.columns]
        arrays = concatenate(tables, types, [*map(arrow_type, types)], self.budget)
        return table_of(arrays, sum(table.num_rows for table in tables))

    def _changed(self, table: pa.Table, change: Change) -> pa.Table:
        rows = self._rows(table)
        with speaking(Dialect.DUCKDB):
            changed = change(rows)
        return table if changed is rows else self._answer(changed.plan, changed.columns)

    @property
    def _fields(self) -> list[Field]:
        return [Field(column.name, column.type) for column in self.schema.columns]

    def _rows(self, table: pa.Table) -> Rows:
        numbers = array_of(np.arange(table.num_rows, dtype=np.int64), arrow_type(BIGINT))
        arrays = [*table.columns, pa.chunked_array([numbers])]
        scan = scan_of_columns(arrays, [*self._fields, Field("arrival", BIGINT)])
        return Rows(scan, scan.columns[:-1], scan.columns[-1], self.schema, self.computed)

    def _answer(self, plan: Plan, columns: Sequence[Column]) -> pa.Table:
        return self.run(Query(plan, tuple(columns), ("",) * len(columns)))


def _collapsed(rows: Rows) -> Rows:
    return collapse(rows, rows.schema.partition_by + rows.schema.order_by)


def _in_order(rows: Rows) -> Rows:
    keys = [*rows.of(rows.schema.order_by), rows.arrival]
    return rows.over(Sort(rows.plan, tuple(map(SortKey, keys))))
