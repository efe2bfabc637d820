"""Add constraints to a table that has rows, and drop them."""

from contextlib import closing
from dataclasses import replace

from olap.binder.declared_types import declared_as, places_of
from olap.errors import IntegrityError, ProgrammingError
from olap.formats.arguments import unknown
from olap.functions.nullability import ITSELF
from olap.functions.surroundings import speaks_clickhouse
from olap.sql.syntax_alterations import DropConstraint
from olap.sql.syntax_tables import Check, Constraint
from olap.statements.context import Context
from olap.statements.definitions import define_unique_key, with_check, with_column
from olap.statements.engines import require_fitting_engine
from olap.statements.rewriting import current, require_nothing_detached, rewrite, rows_under
from olap.statements.row_checks import RowChecker
from olap.statements.uniqueness import require_unique
from olap.statements.writing import query_of
from olap.storage.schema import ColumnSchema, TableEntry


def is_taken(table: TableEntry, constraint: Constraint) -> bool:
    names = [check.name.lower() for check in table.schema.checks]
    return isinstance(constraint, Check) and constraint.name.lower() in names


def add_constraint(context: Context, table: TableEntry, constraint: Constraint) -> None:
    require_nothing_detached(table)
    if isinstance(constraint, Check):
        return _add_check(context, table, constraint)
    key = define_unique_key(constraint, table.schema, context.source)
    if constraint.primary:
        if table.schema.primary_key:
            raise ProgrammingError(f'table "{table.name}" already has a PRIMARY KEY')
        for column in map(table.schema.column, key):
            set_not_null(context, current(context, table.id), replace(column, not_null=True))
        schema = current(context, table.id).schema
        context.transaction.alter(table.id, replace(schema, primary_key=key))
    add_unique_key(context, table.id, key)


def _add_check(context: Context, table: TableEntry, check: Check) -> None:
    """In ClickHouse's dialect it is for later writes, and the rows that are there may break it."""
    schema = with_check(table.schema, check, context.source)
    new = schema.checks[-1]
    only = replace(table, schema=replace(schema, checks=(new._replace(is_checked=True),)))
    rows, checker = query_of(rows_under(context, table, only, {})), RowChecker(only)
    try:
        with closing(context.run(rows)) as batches:
            for batch in batches:
                checker.rewritten(batch)
    except IntegrityError:
        if new.is_checked and not speaks_clickhouse():
            raise
        schema = replace(schema, checks=(*table.schema.checks, new._replace(holds=False)))
    context.transaction.alter(table.id, schema)


def drop_constraint(context: Context, table: TableEntry, change: DropConstraint) -> None:
    checks = table.schema.checks
    kept = tuple([check for check in checks if check.name.lower() != change.name.lower()])
    if len(kept) == len(checks) and not change.if_exists:
        known = [check.name for check in checks if check.name]
        raise unknown(f'table "{table.name}" has no CHECK or ASSUME', change.name, known)
    context.transaction.alter(table.id, replace(table.schema, checks=kept))


def add_unique_key(context: Context, table_id: str, key: tuple[int, ...]) -> None:
    """Also if the table has it already, since an index that brought it may be dropped."""
    table = current(context, table_id)
    schema = replace(table.schema, unique_keys=(*table.schema.unique_keys, key))
    require_fitting_engine(schema)
    if any(schema.column(id_).ttl for id_ in key) or any(r.group_by for r in schema.ttl_rules):
        raise ProgrammingError("a TTL changes these columns, so they cannot be a unique key")
    context.transaction.alter(table_id, schema)
    require_unique(context, current(context, table_id), key)


def set_not_null(context: Context, table: TableEntry, column: ColumnSchema) -> None:
    """To what `column` says."""
    if column.declared_type and column.not_null == (() in places_of(column)):
        column = declared_as(column, places_of(column) ^ ITSELF)
    schema = with_column(table.schema, column)
    if not column.not_null and column.id in schema.primary_key:
        raise ProgrammingError(f'column "{column.name}" is in the PRIMARY KEY, which has no NULLs')
    if column.not_null and column.is_stored:
        require_nothing_detached(table)
        if context.open(table).may_hold_null(schema.columns.index(column)):
            return rewrite(context, table, schema, {})  # fails, unless they are in deleted rows
    context.transaction.alter(table.id, schema)
