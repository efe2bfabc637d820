"""Write the rows of stored parts anew, under another schema or with other values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from pyroaring import BitMap

from olap.errors import NotSupportedError
from olap.plan.expressions import Column, Expression
from olap.plan.nodes import Plan, Scan
from olap.statements.context import Context
from olap.statements.definitions import plan_columns
from olap.statements.entries import visible_columns
from olap.statements.writing import destination, stored_form, write_checked
from olap.storage.schema import PartData, PartEntry, TableEntry, TableSchema

# By column id: its new value, from the visible columns as they were.
Changed: TypeAlias = Mapping[int, Callable[[Sequence[Column]], Expression]]


def rewrite(context: Context, table: TableEntry, schema: TableSchema, changed: Changed) -> None:
    require_nothing_detached(table)
    parts = written_anew(context, table, replace(table, schema=schema), changed)
    context.transaction.rewrite(table.id, schema, parts)


def rewrite_some(context: Context, chosen: TableEntry, changed: Changed) -> None:
    """`chosen` is the table with just those parts. It conflicts as an update of their rows would."""
    parts = written_anew(context, chosen, chosen, changed)
    drop_parts(context, chosen, chosen.parts)
    for data, partition in parts:
        context.transaction.add_part(chosen.id, data, partition)
    context.changes.written.add(chosen.id)


def drop_parts(context: Context, table: TableEntry, parts: Sequence[PartEntry]) -> None:
    """As a delete of all their rows, which follows them through merges that commit first."""
    for part in parts:
        context.transaction.delete_rows(table.id, part.data.id, BitMap(range(part.data.rows)))


def written_anew(
    context: Context, table: TableEntry, altered: TableEntry, changed: Changed
) -> list[tuple[PartData, str]]:
    parts = []
    for part in table.parts:
        rows = rows_under(context, replace(table, parts=(part,)), altered, changed)
        parts += write_checked(context, altered, rows)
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
