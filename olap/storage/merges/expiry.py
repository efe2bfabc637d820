"""Delete, roll up and reset what a table's TTL has let go, in that order.

Invariant: one moment decides for all rows. A TTL that is NULL never passes, and as in ClickHouse
neither does one of exactly 1970-01-01, which a column has if it was given no value.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from olap.formats.buffers import integers_of
from olap.functions import bind_aggregate, bind_call, cast_to
from olap.plan.expressions import (
    FALSE,
    TRUE,
    AggregateCall,
    And,
    Case,
    Coalesce,
    Column,
    Expression,
    Literal,
    Or,
    columns_in,
    substitute,
)
from olap.plan.nodes import Filter, Project, Query, Scan, SortKey
from olap.plan.traversal import passing_through
from olap.storage.merges.lineage import bitmap_of_rows
from olap.storage.merges.reading import Reader
from olap.storage.merges.rows import Grouping, Rows
from olap.storage.merges.streams import Stages, Stream
from olap.storage.schema import PartEntry
from olap.storage.table import MergeTreeTable, OverRow
from olap.storage.transactions.changes import deleted_rows
from olap.types import BOOLEAN, TIMESTAMP, TIMESTAMPTZ, VARCHAR

# Given the visible columns, an expression over them and over the results of some aggregates.
OverGroup: TypeAlias = Callable[
    [Sequence[Column]], tuple[Expression, Mapping[AggregateCall, Column]]
]

_KEY_CHANGED = (
    "a TTL would change a row's partition, or a key that it is not free to change. Only a SET may"
    " change a column of ORDER BY, and only one after those of its GROUP BY"
)


class Due(NamedTuple):
    moment: OverRow
    where: OverRow | None = None


class Rollup(NamedTuple):
    due: Due
    key_ids: tuple[int, ...]
    assignments: Mapping[int, OverGroup]  # by column id


class Reset(NamedTuple):
    due: Due
    column: int
    value: OverRow


class Lifetimes(NamedTuple):
    """A table's TTL, ready to be bound."""

    deletions: Sequence[Due]
    rollups: Sequence[Rollup]
    resets: Sequence[Reset]
    generated: Mapping[int, OverRow]  # by column id, each after those that it reads


@dataclass(frozen=True, slots=True)
class Expiry:
    reader: Reader
    lifetimes: Lifetimes
    now: int  # microseconds since the epoch

    def takes_all(self, source: PartEntry) -> bool:
        """Reads only as far as the first row that stays."""
        return bool(self.lifetimes.deletions) and not self._has_row(source, self._stays)

    def changes_values(self, source: PartEntry) -> bool:
        """Whether there is more to do than `masked` does."""
        may_change = self.lifetimes.rollups or self.lifetimes.resets
        return bool(may_change) and self._has_row(source, self._changes)

    def masked(self, source: PartEntry) -> PartEntry:
        """The part as if its expired rows had been deleted."""
        if not self.lifetimes.deletions:
            return source
        mask = deleted_rows(source)
        for answer in self.reader.answers(source, partial(_row_ids, self._goes)):
            for chunk in answer.column(0).chunks:
                mask |= bitmap_of_rows(integers_of(chunk))
            mask.run_optimize()
        if len(mask) == source.deleted_count:
            return source
        return replace(source, deleted=mask.serialize(), deleted_count=len(mask))

    def applied(self, tables: Stream, stages: Stages) -> Stream:
        if self.lifetimes.deletions:
            tables = stages.row_by_row(tables, lambda rows: rows.where(self._stays(rows.visible)))
        for rollup in self.lifetimes.rollups:
            tables = stages.group_by_group(tables, rollup.key_ids, partial(self._rolled_up, rollup))
        return stages.row_by_row(tables, self._reset) if self.lifetimes.resets else tables

    def _has_row(self, source: PartEntry, test: OverRow) -> bool:
        found: Iterator[pa.Table] = self.reader.answers(source, partial(_row_ids, test))
        return next(found, None) is not None

    def _is_due(self, due: Due, visible: Sequence[Column]) -> Expression:
        """Never NULL."""
        ttl = due.moment(visible)
        now = Literal(self.now, TIMESTAMPTZ if ttl.type == TIMESTAMPTZ else TIMESTAMP)
        tests = [bind_call("<=", [ttl, now]), bind_call("<>", [ttl, Literal(0, ttl.type)])]
        if due.where:
            tests.append(due.where(visible))
        return Coalesce((And(tuple(tests)), FALSE), BOOLEAN)

    def _goes(self, visible: Sequence[Column]) -> Expression:
        return _any_of([self._is_due(due, visible) for due in self.lifetimes.deletions])

    def _stays(self, visible: Sequence[Column]) -> Expression:
        return bind_call("not", [self._goes(visible)])

    def _changes(self, visible: Sequence[Column]) -> Expression:
        places = {column.id: at for at, column in enumerate(self.reader.table.stored_columns)}
        tests = [self._is_due(rollup.due, visible) for rollup in self.lifetimes.rollups]
        for due, id_, value in self.lifetimes.resets:
            differs = bind_call("is_distinct_from", [visible[places[id_]], value(visible)])
            tests.append(Case(((self._is_due(due, visible), differs),), FALSE, BOOLEAN))
        return _any_of(tests)

    def _rolled_up(self, rollup: Rollup, rows: Rows) -> Rows:
        """Each run of expired rows of a group becomes one row. Any other row is a run by itself."""
        is_due = Column("is_due", BOOLEAN)
        flagged = {
            **passing_through(rows.plan.columns),
            is_due: self._is_due(rollup.due, rows.visible),
        }
        rows = rows.over(Project(rows.plan, flagged))
        staying = bind_aggregate("count", [], filter=bind_call("not", [is_due]))
        rows, (run,) = rows.with_running((), [SortKey(rows.arrival)], staying)
        key_ids = rows.schema.partition_by + rollup.key_ids
        grouping = Grouping(rows, [*rows.of(key_ids), run, is_due])
        fixed = rows.read_by(rows.schema.partition_by + rows.schema.order_by)
        # As ClickHouse's `any`: the first value that is not NULL.
        kept: dict[Column, Expression] = {
            c: grouping.first(c) if c in fixed else grouping.of("arg_min", c, rows.arrival)
            for c in rows.visible
        }
        values = dict(kept)
        for id_, assignment in rollup.assignments.items():
            (column,), (value, calls) = rows.of([id_]), assignment(rows.visible)
            results = {result: grouping.place(call) for call, result in calls.items()}
            value = cast_to(substitute(value, {**kept, **results}), column.type)
            values[column] = Case(((grouping.keys[is_due], value),), kept[column], column.type)
        keys = [grouping.keys[key] for key in rows.of(key_ids)]
        return _with_keys(self._completed(grouping.rows(values, *keys)), key_ids, keys)

    def _reset(self, rows: Rows) -> Rows:
        key_ids = rows.schema.partition_by + rows.schema.order_by
        keys = {key.fresh(): key for key in rows.of(key_ids)}
        dues = {
            Column("is_due", BOOLEAN): self._is_due(reset.due, rows.visible)
            for reset in self.lifetimes.resets
        }
        rows = rows.over(Project(rows.plan, {**passing_through(rows.plan.columns), **keys, **dues}))
        for is_due, (_, id_, value) in zip(dues, self.lifetimes.resets, strict=True):
            (column,) = rows.of([id_])
            chosen = Case(((is_due, value(rows.visible)),), column, column.type)
            rows = rows.with_values({column: chosen})
        return _with_keys(self._completed(rows), key_ids, list(keys))

    def _completed(self, rows: Rows) -> Rows:
        """With the columns that follow from the others computed anew."""
        for id_, value in self.lifetimes.generated.items():
            (column,) = rows.of([id_])
            rows = rows.with_values({column: cast_to(value(rows.visible), column.type)})
        return rows.with_hidden_anew(rows.computed)


def _any_of(tests: Sequence[Expression]) -> Expression:
    return tests[0] if len(tests) == 1 else Or(tuple(tests))


def _with_keys(rows: Rows, ids: Sequence[int], before: Sequence[Column]) -> Rows:
    """Fails unless those columns are as they were, since the row would be out of its place."""
    if not before:
        return rows
    pairs = zip(rows.of(ids), before, strict=True)
    differs = _any_of([bind_call("is_distinct_from", pair) for pair in pairs])
    failure = cast_to(bind_call("error", [Literal(_KEY_CHANGED, VARCHAR)]), BOOLEAN)
    return rows.where(Case(((differs, failure),), TRUE, BOOLEAN))


def _row_ids(test: OverRow, table: MergeTreeTable) -> Query:
    """The table has one part, so the ids are its row numbers."""
    columns = [Column(*field) for field in table.fields]
    condition = test(columns[: sum(each.computed is None for each in table.stored_columns)])
    read = (*columns_in(condition), columns[-1])
    scan = Scan(table, read, {column: columns.index(column) for column in read})
    return Query(Filter(scan, (condition,)), read[-1:], ("row",))
