"""Write what a statement does to a table: check the rows, store them, and feed the table's views.

Parts never change: a deleted row is masked, and an updated one masked and added anew. Invariant:
nothing enters the transaction before `finish`, so a statement never reads what it writes.
"""

from array import array
from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyroaring import BitMap

from olap import types
from olap._kernels.spill import SpillFile
from olap.binder.declared_types import plan_column
from olap.binder.destination import Destination
from olap.binder.row_changes import VERB_CODES, Effects, bind_returning
from olap.binder.unlisted_columns import bind_default
from olap.errors import DataError, IntegrityError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import bitmap_of, values_of
from olap.functions import cast_to
from olap.plan.expressions import Column, Expression
from olap.plan.nodes import Plan, Project, Query
from olap.sql.syntax_tables import Verb, Write
from olap.statements.clusters import Outlet
from olap.statements.context import Context
from olap.statements.defaults import completed
from olap.statements.depth import with_room
from olap.statements.entries import visible_columns
from olap.statements.generated import with_generated
from olap.statements.row_checks import RowChecker, verdicts
from olap.statements.rows import StoredRows
from olap.statements.rows_at_hand import rows_at_hand
from olap.statements.stored_sql import bind_over, zone_of
from olap.statements.uniqueness import require_unique
from olap.storage.inserting import Collapse, PartsWriter
from olap.storage.merges.streams import Stages
from olap.storage.schema import (
    ColumnSchema,
    Engine,
    MaterializedViewEntry,
    PartData,
    PartEntry,
    Sql,
    TableEntry,
)
from olap.storage.table import ROW_ID_SHIFT
from olap.types import Field, Type


def destination(context: Context, table: TableEntry) -> Destination:
    def default(column: ColumnSchema, row: Sequence[Column]) -> Expression:
        environment = context.environment_of(table.name) if column.default else context.environment
        return with_room(lambda: bind_default(environment, column, row))

    return Destination(table, context.source, default)


def stored_form(table: TableEntry, plan: Plan, values: Sequence[Expression]) -> Project:
    """The rows as the table stores them, from a value of its type for each given column.

    After the table's columns come its `verdicts`. The plan's own columns are still there for the
    caller to pass on.
    """
    visible = {plan_column(each): each for each in visible_columns(table.schema)}
    given = [column for column, schema in visible.items() if not schema.generated]
    plan = Project(plan, {**{c: c for c in plan.columns}, **dict(zip(given, values, strict=True))})
    outputs: dict[Column, Expression] = {column: column for column in visible}
    for hidden in table.schema.columns:
        if hidden.computed:
            value = _bound_as(hidden.computed, hidden.type, list(visible))
            outputs[Column(hidden.name, hidden.type)] = value
    for verdict in verdicts(table.schema, list(visible)):
        outputs[Column("check", types.BOOLEAN)] = verdict
    return Project(with_generated(plan, visible), outputs)


def _bound_as(sql: Sql, type_: Type, columns: Sequence[Column]) -> Expression:
    with zone_of(sql):
        return cast_to(bind_over(sql, columns), type_)


def query_of(plan: Plan) -> Query:
    return Query(plan, plan.columns, tuple([column.name for column in plan.columns]))


def table_from(fields: Sequence[Field], batches: Sequence[pa.RecordBatch]) -> pa.Table:
    schema = pa.schema([(name, arrow_type(type_)) for name, type_ in fields])
    renamed = [pa.RecordBatch.from_arrays(batch.columns, schema=schema) for batch in batches]
    return pa.Table.from_batches(renamed, schema)


def as_bitmap(rising: NDArray[np.int64]) -> BitMap:
    """Of the low 32 bits. Only from a sorted `array.array` does one fill without boxing each."""
    return BitMap(array("I", rising.astype(np.uint32).tobytes()))


def write_checked(
    context: Context, table: TableEntry, rows: Plan, checker: RowChecker
) -> list[tuple[PartData, str]]:
    """Write rows in their `stored_form` as parts, which the table does not list yet."""
    parts = _parts_writer(context, table)
    with closing(context.run(query_of(rows))) as batches:
        for batch in batches:
            parts.append(checker.rewritten(batch))
    return parts.finish()


def note_broken_assumptions(context: Context, table_id: str, checker: RowChecker) -> None:
    table = context.transaction.table(table_id)
    if table and (schema := checker.mended(table.schema)) != table.schema:
        context.transaction.alter(table_id, schema)


class Writer:
    """Takes all of one statement's effects on a table. Their row ids are those of `table`."""

    def __init__(self, context: Context, table: TableEntry, command: Write | None = None) -> None:
        self._context, self._table = context, table
        self._returning = command if command and command.returning else None
        self._returned: list[pa.RecordBatch] = []
        self._returned_fields: tuple[Field, ...] = ()
        # Apart, because only inserted rows feed the views.
        self._parts: dict[Verb, PartsWriter | Outlet] = {
            Verb.UPDATE: _parts_writer(context, table),
            Verb.INSERT: context.outlet
            or _parts_writer(context, table, _collapsing(context, table)),
        }
        # The views see the rows as they were given, and not what the engine keeps of them.
        is_apart = table.schema.engine is not Engine.PLAIN and _has_views(context, table)
        self._for_views = _parts_writer(context, table) if is_apart else None
        self._masks: defaultdict[int, BitMap] = defaultdict(BitMap)  # by the part's place
        self._assigned: set[int] = set()
        self._checker = RowChecker(table)
        self._count = 0

    def query(self, effects: Effects) -> Query:
        """The stored form if any row is written, what RETURNING gives, and then `_marks_for`."""
        rows = stored_form(self._table, effects.plan, effects.values)
        outputs = dict(rows.outputs) if effects.verbs & self._parts.keys() else {}
        if command := self._returning:
            visible = rows.columns[: len(visible_columns(self._table.schema))]
            source, environment = self._context.source, self._context.environment
            entries = with_room(
                lambda: bind_returning(command, visible, effects.verb, source, environment)
            )
            self._returned_fields = tuple([Field(e.name, e.expression.type) for e in entries])
            outputs |= {Column(e.name, e.expression.type): e.expression for e in entries}
        marks = {"row_id": effects.row_id, "verb": effects.verb, "message": effects.message}
        outputs |= {Column(name, marks[name].type): marks[name] for name in _marks_for(effects)}
        return query_of(Project(rows.child, outputs))

    def take(self, effects: Effects) -> None:
        query, marks = self.query(effects), _marks_for(effects)
        if Verb.UPDATE in effects.verbs:
            self._assigned |= effects.assigned
        end = len(query.outputs) - len(marks)
        returned = range(end - len(self._returned_fields), end)
        with closing(self._batches(query)) as batches:
            for batch in batches:
                for verb, rows in _by_verb(batch, effects.verbs, end + 1):
                    self._take_rows(verb, rows, end)
                if returned:
                    self._returned.append(batch.select(returned))

    def finish(self, distinct_keys: Iterable[tuple[int, ...]] = ()) -> int | StoredRows:
        """The number of rows, or what RETURNING gives.

        The caller knows that no inserted row repeats one of the `distinct_keys`.
        """
        context, table = self._context, self._table
        written = {verb: parts.finish() for verb, parts in self._parts.items()}
        attached = [part for part in table.parts if not part.detached]
        for place, rows in self._masks.items():
            context.transaction.delete_rows(table.id, attached[place].data.id, rows)
        if self._count and not context.outlet:
            context.changes.written.add(table.id)
        updated, inserted = [self._add(parts) for parts in written.values()]
        note_broken_assumptions(context, table.id, self._checker)
        changed = self._assigned | {c.id for c in table.schema.columns if c.generated or c.computed}
        for key in dict.fromkeys(table.schema.unique_keys):
            is_changed = updated.parts and not changed.isdisjoint(key)
            if is_changed or (inserted.parts and key not in distinct_keys):
                parts = (updated.parts if is_changed else ()) + inserted.parts
                require_unique(context, replace(table, parts=parts), key)
        if self._for_views:
            inserted = replace(
                inserted, parts=tuple([PartEntry(*e) for e in self._for_views.finish()])
            )
        if inserted.parts and _has_views(context, table):
            # Here, because feeding a view is an insert too.
            from olap.statements.materialized_views import feed_views

            feed_views(context, table, context.open(inserted))
        if not self._returning:
            return self._count
        return StoredRows(self._returned_fields, table_from(self._returned_fields, self._returned))

    def _batches(self, query: Query) -> Generator[pa.RecordBatch, None, None]:
        # What is returned must not share a frame's memory, which its owner may change.
        budget = self._context.database.budget
        rows = None if self._returning else with_room(lambda: rows_at_hand(query, budget))
        yield from self._context.run(query) if rows is None else rows.combine_chunks().to_batches()

    def _take_rows(self, verb: Verb, rows: pa.RecordBatch, marks: int) -> None:
        if verb is Verb.ERROR:
            raise IntegrityError(rows.column(marks + 2)[0].as_py())
        if verb is not Verb.INSERT:
            self._mask(rows.column(marks))
        if verb is not Verb.DELETE:
            stored = (self._checker.inserted if verb is Verb.INSERT else self._checker.rewritten)(
                rows
            )
            if self._table.schema.engine is not Engine.NULL:
                self._parts[verb].append(stored)
            if self._for_views and verb is Verb.INSERT:
                self._for_views.append(stored)
        self._count += rows.num_rows

    def _mask(self, row_ids: pa.Array) -> None:
        ids = np.sort(values_of(row_ids, np.int64), kind="stable")  # linear when already sorted
        for of_part in np.split(ids, np.flatnonzero(np.diff(ids >> ROW_ID_SHIFT)) + 1):
            mask = self._masks[int(of_part[0]) >> ROW_ID_SHIFT]
            expected = len(mask) + len(of_part)
            mask |= as_bitmap(of_part)
            if len(mask) < expected:
                raise DataError(
                    f'a row of table "{self._table.name}" would be changed twice, as several rows'
                    " of the source match it. Keep one for each key, for instance with DISTINCT ON"
                )

    def _add(self, parts: Sequence[tuple[PartData, str]]) -> TableEntry:
        """Returns the table with just these parts."""
        transaction, table = self._context.transaction, self._table
        for data, partition in parts:
            transaction.add_part(table.id, data, partition)
        now = transaction.table(table.id) or table
        return TableEntry(now.id, now.name, now.schema, now.parts[len(now.parts) - len(parts) :])


def insertion(into: Destination, plan: Plan, placed: Mapping[int, Expression]) -> Effects:
    """Columns that have no value get their defaults."""
    plan, values = with_room(lambda: completed(into, plan, placed))
    return Effects(plan, frozenset([Verb.INSERT]), values, frozenset(placed))


def insert_rows(context: Context, table: TableEntry, query: Query) -> int:
    """The query has a column for each of those that the table is given, in order."""
    into = destination(context, table)
    return _insert(context, into, query, into.listed(None))


def insert_by_name(context: Context, table: TableEntry, query: Query) -> int:
    into = destination(context, table)
    return _insert(context, into, query, into.named(query.names))


def _insert(
    context: Context, into: Destination, query: Query, columns: Sequence[ColumnSchema]
) -> int:
    writer = Writer(context, into.table)
    writer.take(insertion(into, query.plan, into.placed(columns, query.outputs)))
    count = writer.finish()
    assert isinstance(count, int)
    return count


def _marks_for(effects: Effects) -> tuple[str, ...]:
    """The last columns of the query, which tell what to do with each row."""
    if Verb.ERROR in effects.verbs:
        return "row_id", "verb", "message"
    if len(effects.verbs) > 1:
        return "row_id", "verb"
    return () if effects.verbs == {Verb.INSERT} else ("row_id",)


def _by_verb(
    batch: pa.RecordBatch, verbs: frozenset[Verb], column: int
) -> Iterable[tuple[Verb, pa.RecordBatch]]:
    for verb in sorted(verbs):
        rows = batch
        if len(verbs) > 1:
            chosen = values_of(batch.column(column), np.int8) == VERB_CODES[verb].value
            mask = pa.Array.from_buffers(pa.bool_(), len(chosen), [None, bitmap_of(chosen)])
            rows = batch if chosen.all() else batch.filter(mask)
        if rows.num_rows:
            yield verb, rows


def _has_views(context: Context, table: TableEntry) -> bool:
    entries = context.transaction.entries.values()
    return any(isinstance(e, MaterializedViewEntry) and e.source == table.id for e in entries)


def _as_they_are(rows: pa.Table) -> list[pa.Table]:
    return [rows]


def _collapsing(context: Context, table: TableEntry) -> Collapse:
    if table.schema.engine in (Engine.PLAIN, Engine.DISTRIBUTED):
        return _as_they_are
    computed = context.open(replace(table, parts=())).computed
    return Stages(table.schema, computed, context.to_table, context.database.budget).inserted


def _parts_writer(
    context: Context, table: TableEntry, collapse: Collapse = _as_they_are
) -> PartsWriter:
    database, staging = context.database, context.transaction.staging
    settings, budget = database.settings, database.budget
    spill = SpillFile(budget, settings.temp_directory, "an insert into many partitions")
    return PartsWriter(
        table.schema, staging, budget, settings.threads, context.run, spill, collapse
    )
