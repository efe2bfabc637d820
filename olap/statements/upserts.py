"""INSERT ... ON CONFLICT: sort the incoming rows into those to insert, to update with, and to drop.

Those are sets of the rows' numbers, which queries find, and so any number of rows can come. The
table's keys are read anew, from only the granules that can hold an incoming one. A key with a NULL
in it conflicts with nothing.
"""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyroaring import BitMap

from olap import types
from olap.binder.destination import Destination
from olap.binder.row_changes import ChangeBinder, Effects
from olap.errors import ProgrammingError
from olap.formats.buffers import integers_of
from olap.functions import bind_aggregate, bind_call
from olap.plan.expressions import Column, Expression, Literal
from olap.plan.nodes import Aggregate, Filter, JoinKind, Plan, Query, Scan
from olap.plan.table import Table
from olap.sql import syntax
from olap.sql.syntax_tables import Assignment, Insert, OnConflict
from olap.statements.context import Context
from olap.statements.depth import with_room
from olap.statements.incoming import HeldRows, StagedRows, gathered, kept
from olap.statements.rows import StoredRows
from olap.statements.uniqueness import matched, scan_keys
from olap.statements.writing import Writer, as_bitmap, insertion, stored_form, table_from
from olap.storage.table import MergeTreeTable
from olap.types import Field

_Key: TypeAlias = tuple[int, ...]
_Rows: TypeAlias = HeldRows | StagedRows
_Numbers: TypeAlias = NDArray[np.int64]


class Upsert:
    def __init__(
        self, context: Context, into: Destination, command: Insert, clause: OnConflict
    ) -> None:
        self._context, self._into, self._command, self._clause = context, into, command, clause
        self._keys = _conflict_keys(into, clause)
        columns = into.table.schema.columns
        self._places = {column.id: place for place, column in enumerate(columns)}
        self._fields = tuple([Field(column.name, column.type) for column in columns])
        self._supplied: set[int] = set()

    def at_once(self, incoming: Iterable[Effects]) -> int | StoredRows:
        """Of the rows with one key, an update takes the last, and DO NOTHING the first."""
        with closing(self._stored(incoming)) as batches:
            rows = gathered(self._context, self._fields, batches)
        every = BitMap(range(len(rows)))
        if self._clause.assignments is None:
            return self._insert_new(rows, every)
        superseded = self._repeats(rows, every, self._keys[0], "max")
        return self._insert_or_update(rows, every - superseded)

    def in_turn(self, incoming: Iterable[Effects]) -> int | StoredRows:
        """As if each row were a statement: the n-th row of every key goes in the n-th write."""
        if not self._clause.assignments:
            return self.at_once(incoming)
        rows = table_from(self._fields, list(self._stored(incoming)))
        turns = _occurrences(self._groups(HeldRows(self._fields, rows), self._keys[0]))
        targets = self._into.listed([n for each in self._clause.assignments for n in each.columns])
        keyed = {id_ for key in self._into.table.schema.unique_keys for id_ in key}
        if any(column.id in keyed for column in targets):  # a row could free another's key
            turns = np.arange(len(rows))
        order, count = np.argsort(turns, kind="stable"), 0
        for numbers in np.split(order, np.flatnonzero(np.diff(turns[order])) + 1):
            table = self._context.transaction.table(self._into.table.id) or self._into.table
            self._into = replace(self._into, table=table)
            turn = HeldRows(self._fields, kept(rows, as_bitmap(numbers)))
            written = self._insert_or_update(turn, BitMap(range(len(turn))))
            count += written if isinstance(written, int) else 0
        return count

    def _insert_or_update(self, rows: _Rows, chosen: BitMap) -> int | StoredRows:
        context, command, (key,) = self._context, self._command, self._keys
        writer, table = Writer(context, self._into.table, command), self._holding(rows, key)
        found = self._found(rows, chosen, table, key)
        assignments = self._clause.assignments or self._replacements(key)

        def bind() -> Effects:
            binder = ChangeBinder(command, table, self._into, context.environment)
            return binder.upsert(rows.table(found), key, assignments, self._clause.where)

        if found:
            writer.take(with_room(bind))
        else:
            with_room(bind)  # a mistake in the clause must not wait for a conflict
        writer.take(self._insertion(rows.table(chosen - found)))
        return writer.finish(self._keys)

    def _insert_new(self, rows: _Rows, left: BitMap) -> int | StoredRows:
        for key in self._keys:
            left = left - self._found(rows, left, self._holding(rows, key), key)
        inserted = BitMap()
        # A row that is dropped over one key does not keep out a later row over another.
        while left:
            later = BitMap.union(*[self._repeats(rows, left, key, "min") for key in self._keys])
            firsts, left = left - later, later
            inserted |= firsts
            for key in self._keys:
                left = left - self._among(rows, left, self._numbered(rows, firsts, key), key)
        writer = Writer(self._context, self._into.table, self._command)
        writer.take(self._insertion(rows.table(inserted)))
        return writer.finish(self._keys)

    def _stored(self, incoming: Iterable[Effects]) -> Generator[pa.RecordBatch, None, None]:
        """The stored columns of all the rows."""
        for effects in incoming:
            self._supplied |= effects.assigned
            plan = stored_form(self._into.table, effects.plan, effects.values)
            yield from self._context.run(_query(plan, plan.columns[: len(self._fields)]))

    def _replacements(self, key: _Key) -> list[Assignment]:
        span = self._clause.span
        return [
            Assignment((syntax.Name(span, (c.name,)),), syntax.Name(span, ("excluded", c.name)))
            for c in self._into.given
            if c.id in self._supplied and c.id not in key
        ]

    def _holding(self, rows: _Rows, key: _Key) -> MergeTreeTable:
        table = self._context.open(self._into.table).with_hidden()
        return rows.narrow(table, [self._places[id_] for id_ in key]).sparing_cache(key)

    def _found(self, rows: _Rows, chosen: BitMap, table: MergeTreeTable, key: _Key) -> BitMap:
        """Which of the chosen rows have a key that the table has."""
        if not table.estimate_rows():
            return BitMap()
        return self._among(rows, chosen, scan_keys(table, key), key)

    def _among(self, rows: _Rows, chosen: BitMap, others: Plan, key: _Key) -> BitMap:
        if not chosen:
            return BitMap()
        keys = self._numbered(rows, chosen, key)
        return self._numbers(matched(JoinKind.SEMI, keys, others, len(key)), keys.columns[-1])

    def _repeats(self, rows: _Rows, chosen: BitMap, key: _Key, leader: str) -> BitMap:
        """Of the chosen rows that share a key, all but the "min" or the "max"."""
        if len(chosen) < 2:
            return BitMap()
        pairs, number, leading = self._with_leaders(rows, chosen, key, leader)
        return self._numbers(Filter(pairs, (bind_call("<>", [number, leading]),)), number)

    def _groups(self, rows: HeldRows, key: _Key) -> _Numbers:
        """For each row, the number of the first that has its key."""
        groups = np.arange(len(rows))
        if len(rows) > 1:
            pairs, *columns = self._with_leaders(rows, BitMap(range(len(rows))), key, "min")
            found = self._context.to_table(_query(pairs, columns)).columns
            numbers, firsts = [integers_of(column.combine_chunks()) for column in found]
            groups[numbers] = firsts
        return groups

    def _with_leaders(
        self, rows: _Rows, chosen: BitMap, key: _Key, leader: str
    ) -> tuple[Plan, Column, Column]:
        """The rows that share a key: each one's number, and the aggregate `leader` of theirs."""
        keys = self._numbered(rows, chosen, key)
        by: dict[Column, Expression] = {each.fresh(): each for each in keys.columns[:-1]}
        leading, count = Column("leader", types.BIGINT), Column("count", types.BIGINT)
        calls = {
            leading: bind_aggregate(leader, keys.columns[-1:]),
            count: bind_aggregate("count", []),
        }
        several = bind_call(">", [count, Literal(1, types.BIGINT)])
        repeated = Filter(Aggregate(keys, by, calls), (several,))
        keys = self._numbered(rows, chosen, key)
        return matched(JoinKind.INNER, keys, repeated, len(key)), keys.columns[-1], leading

    def _numbered(self, rows: _Rows, chosen: BitMap, key: _Key) -> Scan:
        return rows.numbered(chosen, [self._places[id_] for id_ in key])

    def _numbers(self, plan: Plan, column: Column) -> BitMap:
        numbers = BitMap()
        with closing(self._context.run(_query(plan, [column]))) as batches:
            for batch in batches:
                numbers |= as_bitmap(np.sort(integers_of(batch.column(0))))
        return numbers

    def _insertion(self, rows: Table) -> Effects:
        positions = {Column(*field): place for place, field in enumerate(self._fields)}
        scan = Scan(rows, tuple(positions), positions)
        return insertion(self._into, scan, dict(zip(self._places, scan.columns, strict=True)))


def _conflict_keys(into: Destination, clause: OnConflict) -> tuple[_Key, ...]:
    table = into.table
    keys = tuple(dict.fromkeys(table.schema.unique_keys))
    if clause.key:
        listed = {into.locate(name).id for name in clause.key}
        keys = tuple([key for key in keys if set(key) == listed])[:1]
    if not keys:
        which = "of just these columns" if clause.key else "that a row could conflict on"
        problem = f"has no PRIMARY KEY or UNIQUE key {which}"
    elif len(keys) > 1 and clause.assignments is not None:
        problem = "has several unique keys. Choose one with ON CONFLICT (columns) DO UPDATE"
    else:
        return keys
    raise ProgrammingError(f'table "{table.name}" {problem}').at(into.source, *clause.span)


def _occurrences(groups: _Numbers) -> _Numbers:
    """For each row, how many of its group come before it."""
    order = np.argsort(groups, kind="stable")
    ordered, counts = groups[order], np.empty(len(groups), np.int64)
    counts[order] = np.arange(len(groups)) - ordered.searchsorted(ordered)
    return counts


def _query(plan: Plan, columns: Sequence[Column]) -> Query:
    return Query(plan, tuple(columns), ("",) * len(columns))
