"""INSERT ... ON CONFLICT: sort the incoming rows into those to insert, to update with, and to drop.

The incoming rows are held in memory. The table's keys are not: they are read anew, from only the
granules that can hold an incoming one. A key with a NULL in it conflicts with nothing.
"""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap import types
from olap.binder.destination import Destination
from olap.binder.row_changes import ChangeBinder, Effects
from olap.errors import OperationalError, ProgrammingError
from olap.formats.buffers import array_of, integers_of
from olap.formats.frame import Frame
from olap.functions import bind_aggregate, bind_call
from olap.plan.expressions import Column, Expression, Literal
from olap.plan.nodes import Aggregate, Filter, JoinKind, Plan, Query, Scan
from olap.sql import syntax
from olap.sql.syntax_tables import Assignment, Insert, OnConflict
from olap.statements.context import Context
from olap.statements.depth import with_room
from olap.statements.rows import StoredRows
from olap.statements.uniqueness import matched, scan_keys
from olap.statements.writing import Writer, insertion, stored_form, table_from
from olap.storage.table import MergeTreeTable
from olap.types import Field

_Key: TypeAlias = tuple[int, ...]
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
        rows = self._gathered(incoming)
        if self._clause.assignments is None:
            return self._insert_new(rows)
        groups = self._groups(rows, self._keys[0])
        lasts = np.zeros(len(rows), np.int64)
        np.maximum.at(lasts, groups, np.arange(len(rows)))
        is_last = lasts[groups] == np.arange(len(rows))
        return self._insert_or_update(_taken(rows, np.flatnonzero(is_last)))

    def in_turn(self, incoming: Iterable[Effects]) -> int | StoredRows:
        """As if each row were a statement: the n-th row of every key goes in the n-th write."""
        if not self._clause.assignments:
            return self.at_once(incoming)
        rows = self._gathered(incoming)
        turns = _occurrences(self._groups(rows, self._keys[0]))
        targets = self._into.listed([n for each in self._clause.assignments for n in each.columns])
        keyed = {id_ for key in self._into.table.schema.unique_keys for id_ in key}
        if any(column.id in keyed for column in targets):  # a row could free another's key
            turns = np.arange(len(rows))
        order, count = np.argsort(turns, kind="stable"), 0
        for numbers in np.split(order, np.flatnonzero(np.diff(turns[order])) + 1):
            table = self._context.transaction.table(self._into.table.id) or self._into.table
            self._into = replace(self._into, table=table)
            written = self._insert_or_update(_taken(rows, numbers))
            count += written if isinstance(written, int) else 0
        return count

    def _insert_or_update(self, rows: pa.Table) -> int | StoredRows:
        context, command, (key,) = self._context, self._command, self._keys
        writer, table = Writer(context, self._into.table, command), self._holding(rows, key)
        is_new = ~self._found(rows, table, key)
        assignments = self._clause.assignments or self._replacements(key)
        excluded = self._frame(_taken(rows, np.flatnonzero(~is_new)))

        def bind() -> Effects:
            binder = ChangeBinder(command, table, self._into, context.environment)
            return binder.upsert(excluded, key, assignments, self._clause.where)

        updates = with_room(bind)
        if not is_new.all():
            writer.take(updates)
        writer.take(self._insertion(_taken(rows, np.flatnonzero(is_new))))
        return writer.finish(self._keys)

    def _insert_new(self, rows: pa.Table) -> int | StoredRows:
        waiting = np.ones(len(rows), bool)
        for key in self._keys:
            waiting &= ~self._found(rows, self._holding(rows, key), key)
        groups = [self._groups(rows, key) for key in self._keys]
        inserted, left = np.zeros(len(rows), bool), np.flatnonzero(waiting)
        # A row that is dropped over one key does not keep out a later row over another.
        while len(left):
            self._context.require_no_interrupt()
            firsts = np.logical_and.reduce([_occurrences(each[left]) == 0 for each in groups])
            inserted[left[firsts]] = True
            taken = [np.isin(each[left], each[left[firsts]]) for each in groups]
            left = left[~np.logical_or.reduce(taken)]
        writer = Writer(self._context, self._into.table, self._command)
        writer.take(self._insertion(_taken(rows, np.flatnonzero(inserted))))
        return writer.finish(self._keys)

    def _gathered(self, incoming: Iterable[Effects]) -> pa.Table:
        """The stored columns of all the rows."""
        batches, size, limit = [], 0, self._context.database.budget.limit
        for effects in incoming:
            self._supplied |= effects.assigned
            plan = stored_form(self._into.table, effects.plan, effects.values)
            query = Query(plan, plan.columns[: len(self._fields)], ("",) * len(self._fields))
            with closing(self._context.run(query)) as stream:
                for batch in stream:
                    batches.append(batch)
                    size += batch.nbytes
                    if size > limit:
                        raise OperationalError(
                            "the rows of an INSERT with ON CONFLICT must fit in memory_limit."
                            " Insert them in several statements, or use MERGE INTO"
                        )
        return table_from(self._fields, batches)

    def _replacements(self, key: _Key) -> list[Assignment]:
        span = self._clause.span
        return [
            Assignment((syntax.Name(span, (c.name,)),), syntax.Name(span, ("excluded", c.name)))
            for c in self._into.given
            if c.id in self._supplied and c.id not in key
        ]

    def _holding(self, rows: pa.Table, key: _Key) -> MergeTreeTable:
        places = [self._places[id_] for id_ in key]
        table = self._context.open(self._into.table).with_hidden()
        return table.indexes.holding({place: rows.column(place) for place in places})

    def _found(self, rows: pa.Table, table: MergeTreeTable, key: _Key) -> NDArray[np.bool_]:
        """Which of the rows have a key that the table has."""
        found = np.zeros(len(rows), bool)
        if len(rows) and table.estimate_rows():
            keys, number = self._numbered(rows, key)
            old = scan_keys(table, key)
            (numbers,) = self._numbers(matched(JoinKind.SEMI, keys, old, len(key)), [number])
            found[numbers] = True
        return found

    def _groups(self, rows: pa.Table, key: _Key) -> _Numbers:
        """For each row, the number of the first that has its key."""
        groups = np.arange(len(rows))
        if len(rows) > 1:
            keys, number = self._numbered(rows, key)
            by: dict[Column, Expression] = {each.fresh(): each for each in keys.columns[:-1]}
            first, count = Column("first", types.BIGINT), Column("count", types.BIGINT)
            calls = {first: bind_aggregate("min", [number]), count: bind_aggregate("count", [])}
            several = bind_call(">", [count, Literal(1, types.BIGINT)])
            repeated = Filter(Aggregate(keys, by, calls), (several,))
            keys, number = self._numbered(rows, key)
            pairs = matched(JoinKind.INNER, keys, repeated, len(key))
            numbers, firsts = self._numbers(pairs, [number, first])
            groups[numbers] = firsts
        return groups

    def _numbered(self, rows: pa.Table, key: _Key) -> tuple[Scan, Column]:
        """A scan of the key's columns, and then of one that numbers the rows."""
        places = [self._places[id_] for id_ in key]
        numbers = pa.chunked_array([array_of(np.arange(len(rows)), pa.int64())])
        arrays = [*map(rows.column, places), numbers]
        fields = (*[self._fields[place] for place in places], Field("number", types.BIGINT))
        scan = _scan(Frame("excluded", fields, len(rows), arrays.__getitem__))
        return scan, scan.columns[-1]

    def _numbers(self, plan: Plan, columns: Sequence[Column]) -> list[_Numbers]:
        found = self._context.to_table(Query(plan, tuple(columns), ("",) * len(columns)))
        return [integers_of(column.combine_chunks()) for column in found.columns]

    def _frame(self, rows: pa.Table) -> Frame:
        return Frame("excluded", self._fields, len(rows), rows.column)

    def _insertion(self, rows: pa.Table) -> Effects:
        scan = _scan(self._frame(rows))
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


def _taken(rows: pa.Table, numbers: _Numbers) -> pa.Table:
    """`numbers` rise."""
    if len(numbers) in (0, len(rows)):
        return rows.slice(0, len(numbers))
    return rows.take(array_of(numbers, pa.int64()))


def _scan(frame: Frame) -> Scan:
    positions = {Column(*field): place for place, field in enumerate(frame.fields)}
    return Scan(frame, tuple(positions), positions)
