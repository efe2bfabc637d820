"""Add rows to a table: cast them, check them, write their parts, and feed the table's views."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

import pyarrow as pa

from olap import types
from olap.binder.catalog import Environment
from olap.binder.writes import bind_inserted_values
from olap.errors import Error, IntegrityError, ProgrammingError
from olap.formats.arguments import unknown
from olap.functions import bind_call, cast_to
from olap.plan.expressions import TRUE, Case, Column, Expression, Literal
from olap.plan.nodes import Plan, Project, Query
from olap.sql import syntax
from olap.sql.syntax_tables import Insert, InsertedValues
from olap.statements.context import Context
from olap.statements.depth import with_room
from olap.statements.entries import visible_columns
from olap.statements.stored_sql import bind_over
from olap.statements.uniqueness import require_unique
from olap.storage.inserting import write_parts
from olap.storage.schema import ColumnSchema, MaterializedViewEntry, PartData, TableEntry
from olap.types import Field

_BOUND_VALUES = 1 << 16  # of an `executemany`, are bound at a time


def insert(context: Context, table: TableEntry, command: Insert) -> int:
    """Returns the number of rows, as all of these functions do."""
    if isinstance(command.rows, InsertedValues):
        return insert_values(context, table, command, command.rows, [context.environment])
    query = context.bind(command.rows)
    if command.by_name:
        return insert_by_name(context, table, query)
    columns = _listed_columns(context, table, command.columns)
    return _insert(context, table, [_placed(table, columns, query)])


def insert_rows(context: Context, table: TableEntry, query: Query) -> int:
    """The query has a column for each of the table's, in order."""
    return _insert(context, table, [_placed(table, visible_columns(table.schema), query)])


def insert_by_name(context: Context, table: TableEntry, query: Query) -> int:
    """Columns that the query lacks get their defaults."""
    return _insert(context, table, [_placed(table, _named_columns(table, query.names), query)])


def insert_values(
    context: Context,
    table: TableEntry,
    command: Insert,
    values: InsertedValues,
    environments: Iterable[Environment],
) -> int:
    """Insert the values once for each set of parameters, all in one write."""
    columns = _listed_columns(context, table, command.columns)
    _require_width(table, columns, len(values.rows[0]))
    fields = [Field(column.name, column.type) for column in columns]
    defaults = list(map(default_of, columns))

    def bind(rows: Sequence[tuple[Sequence[syntax.Expression | None], Environment]]) -> Query:
        query = with_room(lambda: bind_inserted_values(rows, fields, defaults, context.source))
        return _placed(table, columns, query)

    def queries() -> Iterator[Query]:
        rows = []
        for environment in environments:
            rows += [(row, environment) for row in values.rows]
            if len(rows) * max(1, len(fields)) >= _BOUND_VALUES:
                yield bind(rows)
                rows = []
        if rows:
            yield bind(rows)

    return _insert(context, table, queries())


def find_column(table: TableEntry, name: str) -> ColumnSchema:
    columns = visible_columns(table.schema)
    for column in columns:
        if column.name.lower() == name.lower():
            return column
    raise unknown(f'table "{table.name}" has no column', name, [each.name for each in columns])


def find_written_column(context: Context, table: TableEntry, name: syntax.Name) -> ColumnSchema:
    try:
        return find_column(table, name.parts[-1])
    except Error as error:
        raise error.at(context.source, *name.span) from None


def default_of(column: ColumnSchema) -> Expression:
    if column.default is None:
        return Literal(None, column.type)
    return cast_to(bind_over(column.default, []), column.type)


def stored_form(table: TableEntry, plan: Plan, values: Sequence[Expression]) -> Project:
    """The rows as the table stores them, from a value for each visible column.

    After the table's columns comes one for each CHECK, which is NULL where that fails. The plan's
    own columns are still there for the caller to pass on.
    """
    visible = visible_columns(table.schema)
    columns = [Column(column.name, column.type) for column in visible]
    casts = {c: _cast(table, value, c) for c, value in zip(columns, values, strict=True)}
    outputs: dict[Column, Expression] = {column: column for column in columns}
    for hidden in table.schema.columns:
        if hidden.computed:
            value = cast_to(bind_over(hidden.computed, columns), hidden.type)
            outputs[Column(hidden.name, hidden.type)] = value
    for check in table.schema.checks:
        fails = bind_call("not", [cast_to(bind_over(check, columns), types.BOOLEAN)])
        verdict = Case(((fails, Literal(None, types.BOOLEAN)),), TRUE, types.BOOLEAN)
        outputs[Column("check", types.BOOLEAN)] = verdict
    return Project(Project(plan, {**{each: each for each in plan.columns}, **casts}), outputs)


def query_of(plan: Plan) -> Query:
    return Query(plan, plan.columns, tuple([column.name for column in plan.columns]))


def write_checked(
    context: Context, table: TableEntry, batches: Generator[pa.RecordBatch, None, None]
) -> list[tuple[PartData, str]]:
    """Write rows in their `stored_form` as parts, which the table does not list yet."""
    database = context.database
    with closing(batches):
        return write_parts(
            table.schema,
            (_checked(table, batch) for batch in batches),
            context.transaction.staging,
            database.budget,
            database.settings.threads,
            context.run,
        )


def add_parts(
    context: Context, table: TableEntry, parts: Sequence[tuple[PartData, str]]
) -> TableEntry:
    """Returns the table with just these parts."""
    for data, partition in parts:
        context.transaction.add_part(table.id, data, partition)
    context.changes.written.add(table.id)
    ids = {data.id for data, _ in parts}
    now = context.transaction.table(table.id) or table
    return replace(now, parts=tuple([part for part in now.parts if part.data.id in ids]))


def _insert(context: Context, table: TableEntry, queries: Iterable[Query]) -> int:
    batches = (batch for query in queries for batch in context.run(query))
    added = add_parts(context, table, write_checked(context, table, batches))
    if not added.parts:
        return 0
    require_unique(context, added)
    entries = context.transaction.entries.values()
    if any(isinstance(e, MaterializedViewEntry) and e.source == table.id for e in entries):
        # Here, because feeding a view is an insert too.
        from olap.statements.materialized_views import feed_views

        feed_views(context, table, context.open(added))
    return sum(part.data.rows for part in added.parts)


def _listed_columns(
    context: Context, table: TableEntry, names: Sequence[syntax.Name] | None
) -> Sequence[ColumnSchema]:
    if names is None:
        return visible_columns(table.schema)
    return _each_once([find_written_column(context, table, name) for name in names])


def _named_columns(table: TableEntry, names: Sequence[str]) -> Sequence[ColumnSchema]:
    return _each_once([find_column(table, name) for name in names])


def _each_once(columns: list[ColumnSchema]) -> list[ColumnSchema]:
    seen: set[int] = set()
    for column in columns:
        if column.id in seen:
            raise ProgrammingError(f'column "{column.name}" is given twice')
        seen.add(column.id)
    return columns


def _require_width(table: TableEntry, columns: Sequence[ColumnSchema], width: int) -> None:
    if width != len(columns):
        raise ProgrammingError(
            f'the insert is into {len(columns)} columns of table "{table.name}",'
            f" but its rows have {width} values"
        )


def _placed(table: TableEntry, columns: Sequence[ColumnSchema], query: Query) -> Query:
    """The `stored_form` of a query that gives these columns of the table."""
    _require_width(table, columns, len(query.outputs))
    given: Mapping[int, Expression] = {
        column.id: value for column, value in zip(columns, query.outputs, strict=True)
    }
    values = [given.get(each.id) or default_of(each) for each in visible_columns(table.schema)]
    return query_of(stored_form(table, query.plan, values))


def _cast(table: TableEntry, value: Expression, column: Column) -> Expression:
    try:
        return cast_to(value, column.type)
    except ProgrammingError as error:
        message = f'column "{column.name}" of table "{table.name}" cannot take this value: {error}'
        raise ProgrammingError(message) from None


def _checked(table: TableEntry, batch: pa.RecordBatch) -> pa.RecordBatch:
    schema = table.schema
    for place, column in enumerate(schema.columns):
        if column.not_null and batch.column(place).null_count:
            raise IntegrityError(
                f'column "{column.name}" of table "{table.name}" is NOT NULL, and would get a NULL'
            )
    for place, check in enumerate(schema.checks, len(schema.columns)):
        if batch.column(place).null_count:
            raise IntegrityError(f'a row would break CHECK ({check.text}) of table "{table.name}"')
    return batch.select(range(len(schema.columns)))
