"""Delete and update rows. Parts never change: old rows are masked, and updated ones added anew."""

from array import array
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing

import numpy as np
import pyarrow as pa
from pyroaring import BitMap

from olap.binder.writes import bind_chosen_rows
from olap.errors import ProgrammingError
from olap.formats.buffers import values_of
from olap.plan.expressions import Expression
from olap.plan.nodes import LimitBy, Project, Query
from olap.sql import syntax
from olap.sql.syntax_tables import Delete, RowChoice, Update
from olap.statements.context import Context
from olap.statements.depth import with_room
from olap.statements.entries import visible_columns
from olap.statements.uniqueness import require_unique
from olap.statements.writing import (
    add_parts,
    default_of,
    find_written_column,
    query_of,
    stored_form,
    write_checked,
)
from olap.storage.schema import TableEntry
from olap.storage.table import ROW_ID_SHIFT, MergeTreeTable


def delete(context: Context, table: TableEntry, command: Delete) -> int:
    """Returns the number of rows, as all of these functions do."""
    if command.rows.where is None and command.rows.others is None:
        for part in table.parts:
            if not part.detached:
                everything = BitMap(range(part.data.rows))
                context.transaction.delete_rows(table.id, part.data.id, everything)
        return _live_rows(table)
    stored = context.open(table).with_hidden()
    chosen = _bind(context, stored, command.rows, [])
    masks = _Masks(stored)
    with closing(context.run(Query(chosen.plan, chosen.outputs[-1:], ("row",)))) as batches:
        for batch in batches:
            masks.add(batch.column(0))
    return masks.apply(context)


def truncate(context: Context, table: TableEntry) -> int:
    context.transaction.rewrite(table.id, table.schema, [])
    return _live_rows(table)


def update(context: Context, table: TableEntry, command: Update) -> int:
    stored = context.open(table).with_hidden()
    query = _updated_rows(context, stored, command)
    masks = _Masks(stored)

    def new_rows() -> Generator[pa.RecordBatch, None, None]:
        with closing(context.run(query)) as batches:
            for batch in batches:
                masks.add(batch.column(batch.num_columns - 1))
                yield batch

    parts = write_checked(context, table, new_rows())
    count = masks.apply(context)
    require_unique(context, add_parts(context, table, parts))
    return count


def _live_rows(table: TableEntry) -> int:
    return sum(part.data.rows - part.deleted_count for part in table.parts if not part.detached)


def _bind(
    context: Context, table: MergeTreeTable, rows: RowChoice, values: Sequence[syntax.Expression]
) -> Query:
    visible = len(visible_columns(table.entry.schema))
    return with_room(
        lambda: bind_chosen_rows(rows, table, visible, values, context.source, context.environment)
    )


def _updated_rows(context: Context, stored: MergeTreeTable, command: Update) -> Query:
    """The new rows in their stored form, and last the id of the row that each replaces."""
    table, width = stored.entry, len(stored.fields)
    written = [value for _, value in command.assignments if value is not None]
    chosen = _bind(context, stored, command.rows, written)
    row_id, given = chosen.outputs[width - 1], iter(chosen.outputs[width:])
    assigned: dict[int, Expression] = {}
    for name, value in command.assignments:
        column = find_written_column(context, table, name)
        if column.id in assigned:
            error = ProgrammingError(f'column "{column.name}" is set twice')
            raise error.at(context.source, *name.span)
        assigned[column.id] = default_of(column) if value is None else next(given)
    old = zip(visible_columns(table.schema), chosen.outputs, strict=False)
    values = [assigned.get(column.id, value) for column, value in old]
    # A row with several matches in the other tables takes its values from one of them.
    plan = chosen.plan if command.rows.others is None else LimitBy(chosen.plan, (row_id,), 1)
    rows = stored_form(table, plan, values)
    return query_of(Project(rows.child, {**rows.outputs, row_id: row_id}))


class _Masks:
    """The rows to delete from each part of a table."""

    def __init__(self, table: MergeTreeTable) -> None:
        self._table = table
        self._rows: defaultdict[int, BitMap] = defaultdict(BitMap)

    def add(self, row_ids: pa.Array) -> None:
        ids = np.sort(values_of(row_ids, np.int64), kind="stable")  # linear when already sorted
        starts = np.flatnonzero(np.diff(ids >> ROW_ID_SHIFT)) + 1
        for of_part in np.split(ids, starts) if len(ids) else ():
            # Only from a sorted `array.array` does a bitmap fill without boxing each number.
            numbers = array("I", of_part.astype(np.uint32).tobytes())
            self._rows[int(of_part[0]) >> ROW_ID_SHIFT] |= BitMap(numbers)

    def apply(self, context: Context) -> int:
        table = self._table
        for index, rows in self._rows.items():
            context.transaction.delete_rows(table.entry.id, table.parts[index].entry.data.id, rows)
            context.changes.written.add(table.entry.id)
        return sum(map(len, self._rows.values()))
