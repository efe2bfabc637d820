"""Write the rows of stored parts anew, under another schema or with other values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from pyroaring import BitMap

from olap.binder.declared_types import plan_column
from olap.errors import NotSupportedError
from olap.formats.buffers import array_of
from olap.plan.expressions import Column, Expression
from olap.plan.nodes import Plan, Project, Scan
from olap.statements.context import Context
from olap.statements.definitions import plan_columns
from olap.statements.entries import visible_columns
from olap.statements.row_checks import RowChecker
from olap.statements.writing import (
    destination,
    note_broken_assumptions,
    query_of,
    stored_form,
    write_checked,
)
from olap.storage.parts.widening import widened
from olap.storage.parts.writer import Stripe, encode_stripe
from olap.storage.scanning import scan_of_columns
from olap.storage.schema import Layout, PartData, PartEntry, TableEntry, TableSchema
from olap.storage.transactions.changes import deleted_rows
from olap.types import TINYINT, Field

# By column id: its new value, from the visible columns as they were.
Changed: TypeAlias = Mapping[int, Callable[[Sequence[Column]], Expression]]


def rewrite(context: Context, table: TableEntry, schema: TableSchema, changed: Changed) -> None:
    require_nothing_detached(table)
    altered = replace(table, schema=schema)
    parts = _written_anew(context, table, altered, changed, checker := RowChecker(altered))
    context.transaction.rewrite(table.id, checker.mended(schema), parts)


def add_constant(
    context: Context, table: TableEntry, schema: TableSchema, column_id: int, value: Expression
) -> None:
    """Like a `rewrite` that fills a new column with the value, but parts keep their files."""
    require_nothing_detached(table)
    column, transaction = schema.column(column_id), context.transaction
    altered, changed = replace(table, schema=schema), {column_id: lambda _: value}
    checker = RowChecker(altered)

    @cache
    def encode(rows: int) -> Stripe:
        zeros = pa.chunked_array([array_of(np.zeros(rows, np.int8), pa.int8())])
        plan = Project(scan_of_columns([zeros], [Field("", TINYINT)]), {plan_column(column): value})
        values = context.to_table(query_of(plan)).column(0).combine_chunks()
        return encode_stripe([values], column, context.database.budget)

    parts: list[tuple[PartData, str]] = []
    masks = {}
    for read in context.open(table).parts:
        entry, files = read.entry, transaction.files
        twin = None if entry.data.layout is Layout.INLINE else transaction.twin_of(entry.data)
        if twin:
            data = widened(read.part, twin, schema, column_id, encode, files, transaction.staging)
            parts.append((data, entry.partition))
            masks[data.id] = deleted_rows(entry)
        else:
            alone = replace(table, parts=(entry,))
            parts += _written_anew(context, alone, altered, changed, checker)
    transaction.rewrite(table.id, checker.mended(schema), parts)
    for part_id, rows in masks.items():
        transaction.delete_rows(table.id, part_id, rows)


def copy_rows(context: Context, source: TableEntry, target: TableEntry, changed: Changed) -> None:
    """Add the rows of the source's parts to the target, and to none of its views."""
    checker = RowChecker(target)
    for data, partition in _written_anew(context, source, target, changed, checker):
        context.transaction.add_part(target.id, data, partition)
    note_broken_assumptions(context, target.id, checker)
    context.changes.written.add(target.id)


def drop_parts(context: Context, table: TableEntry, parts: Sequence[PartEntry]) -> None:
    """As a delete of all their rows, which follows them through merges that commit first."""
    for part in parts:
        context.transaction.delete_rows(table.id, part.data.id, BitMap(range(part.data.rows)))


def _written_anew(
    context: Context, table: TableEntry, altered: TableEntry, changed: Changed, checker: RowChecker
) -> list[tuple[PartData, str]]:
    parts = []
    for part in table.parts:
        rows = rows_under(context, replace(table, parts=(part,)), altered, changed)
        parts += write_checked(context, altered, rows, checker)
    return parts


def rows_under(context: Context, table: TableEntry, altered: TableEntry, changed: Changed) -> Plan:
    """The table's rows in the `stored_form` of the altered one."""
    old = plan_columns(table.schema)
    kept = dict(zip([column.id for column in visible_columns(table.schema)], old, strict=True))
    scan = Scan(context.open(table), old, {column: place for place, column in enumerate(old)})
    values = [
        changed[column.id](old) if column.id in changed else kept[column.id]
        for column in destination(context, altered).given
    ]
    return stored_form(altered, scan, values)


def require_nothing_detached(table: TableEntry) -> None:
    """Those parts must still fit the table when they are attached again."""
    if any(part.detached for part in table.parts):
        raise NotSupportedError(
            f'this change is not supported while table "{table.name}" has detached parts.'
            " Attach or drop them first"
        )


def current(context: Context, table_id: str) -> TableEntry:
    table = context.transaction.table(table_id)
    assert table is not None
    return table
