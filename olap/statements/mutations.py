"""Run INSERT, UPDATE, DELETE, TRUNCATE and MERGE: bind their effects, and have them written."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from olap.binder.catalog import Environment
from olap.binder.destination import Destination
from olap.binder.row_changes import ChangeBinder, Effects
from olap.binder.sources import scan
from olap.binder.writes import bind_inserted_values
from olap.errors import NotSupportedError
from olap.plan.expressions import Case, Expression, Literal, columns_in
from olap.plan.nodes import Query
from olap.plan.table import Table
from olap.sql import syntax
from olap.sql.syntax_tables import (
    Delete,
    Insert,
    InsertedValues,
    Merge,
    RowChange,
    Truncate,
    Update,
)
from olap.statements.context import Context
from olap.statements.defaults import takes_default_for_null, without_inner_nulls
from olap.statements.depth import with_room
from olap.statements.rewriting import drop_parts
from olap.statements.rows import StoredRows
from olap.statements.upserts import Upsert
from olap.statements.writing import Writer, destination, insertion
from olap.storage.schema import ColumnSchema, TableEntry
from olap.types import Field

_BOUND_VALUES = 1 << 16  # of an `executemany`, are bound at a time


def change_rows(context: Context, table: TableEntry, command: RowChange) -> int | StoredRows:
    """The number of rows that were changed, or what RETURNING gives."""
    match command:
        case Truncate():
            context.transaction.rewrite(table.id, table.schema, [])
            return _live_rows(table)
        case Delete(where=None, others=None, returning=()):
            drop_parts(context, table, [part for part in table.parts if not part.detached])
            return _live_rows(table)
    into = destination(context, table)
    return _apply(context, into, command, _effects(context, into, command))


def insert_table(
    context: Context, table: TableEntry, command: Insert, rows: Table, omitted: Sequence[str]
) -> int:
    """Insert these rows, by name, in place of the command's.

    They end with a BOOLEAN for each column in `omitted`, which is true where it takes its default.
    """
    into, query = destination(context, table), scan(rows)
    width = len(rows.fields) - len(omitted)
    columns = into.named([field.name for field in rows.fields[:width]])
    placed = into.placed(columns, query.outputs[:width])
    for column, mask in zip(into.named(omitted), query.outputs[width:], strict=True):
        placed[column.id] = Case(((mask, into.default(column)),), placed[column.id], column.type)
    count = _apply(context, into, command, [insertion(into, query.plan, placed)])
    assert isinstance(count, int)
    return count


def insert_many(
    context: Context,
    table: TableEntry,
    command: Insert,
    values: InsertedValues,
    environments: Iterable[Environment],
) -> int | StoredRows:
    """Insert the values once for each set of parameters, in as few writes as give the same."""
    into = destination(context, table)
    effects = _inserted_values(into, command, values, environments)
    if command.on_conflict:
        return Upsert(context, into, command, command.on_conflict).in_turn(effects)
    return _write(Writer(context, table, command), effects)


def query_behind(context: Context, table: TableEntry, command: RowChange) -> Query:
    """For EXPLAIN: the query that finds or makes the rows."""
    if isinstance(command, Truncate):
        raise NotSupportedError("EXPLAIN TRUNCATE is not supported: it runs no query")
    effects = _effects(context, destination(context, table), command)
    return Writer(context, table, command).query(next(iter(effects)))


def _apply(
    context: Context,
    into: Destination,
    command: Insert | Update | Delete | Merge,
    effects: Iterable[Effects],
) -> int | StoredRows:
    if isinstance(command, Insert) and command.on_conflict:
        return Upsert(context, into, command, command.on_conflict).at_once(effects)
    return _write(Writer(context, into.table, command), effects)


def _write(writer: Writer, effects: Iterable[Effects]) -> int | StoredRows:
    for each in effects:
        writer.take(each)
    return writer.finish()


def _live_rows(table: TableEntry) -> int:
    return sum(part.data.rows - part.deleted_count for part in table.parts if not part.detached)


def _effects(
    context: Context, into: Destination, command: Insert | Update | Delete | Merge
) -> Iterable[Effects]:
    if not isinstance(command, Insert):
        return [with_room(partial(_changes, context, into, command))]
    rows = command.rows
    if isinstance(rows, InsertedValues):
        return _inserted_values(into, command, rows, [context.environment])
    if command.common_tables:
        rows = syntax.Query(rows.span, rows, command.common_tables)
    query = context.bind(rows)
    columns = into.named(query.names) if command.by_name else into.listed(command.columns)
    return [_inserted(into, columns, query)]


def _changes(context: Context, into: Destination, command: Update | Delete | Merge) -> Effects:
    binder = ChangeBinder(command, context.open(into.table), into, context.environment)
    if isinstance(command, Merge):
        return binder.merge(command)
    return binder.update(command) if isinstance(command, Update) else binder.delete(command)


def _inserted(into: Destination, columns: Sequence[ColumnSchema], query: Query) -> Effects:
    return insertion(into, query.plan, into.placed(columns, query.outputs))


def _inserted_values(
    into: Destination, command: Insert, values: InsertedValues, environments: Iterable[Environment]
) -> Iterator[Effects]:
    columns = into.listed(command.columns)
    into.require_width(columns, len(values.rows[0]))
    fields = [Field(column.name, column.type) for column in columns]

    def bind(rows: Sequence[tuple[Sequence[syntax.Expression | None], Environment]]) -> Effects:
        def default(place: int) -> Expression:
            value = into.default(column := columns[place])
            if not columns_in(value):
                return value
            if takes_default_for_null(column):
                return Literal(None, column.type)
            raise NotSupportedError(
                f'DEFAULT in VALUES is not supported for "{column.name}", whose default reads'
                " other columns. Leave the column out"
            )

        bound = partial(bind_inserted_values, rows, fields, cache(default), into.source)
        query = with_room(lambda: without_inner_nulls(bound(command.common_tables), columns))
        return _inserted(into, columns, query)

    rows = []
    for environment in environments:
        rows += [(row, environment) for row in values.rows]
        if len(rows) * max(1, len(fields)) >= _BOUND_VALUES:
            yield bind(rows)
            rows = []
    if rows:
        yield bind(rows)
