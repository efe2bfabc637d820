"""ALTER TABLE.

Parts know columns by id, and read one that they lack as NULL. So only a change of values, or a new
constraint on them, rewrites any. The columns that rows are placed or told apart by cannot change.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from olap import types
from olap.binder.writes import bind_column_type
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.functions import cast_to
from olap.plan.expressions import Column, Expression
from olap.plan.nodes import Scan
from olap.sql import syntax_tables as commands
from olap.statements.context import Context
from olap.statements.creating import require_free_name, require_no_views, views_on
from olap.statements.definitions import (
    define_column,
    define_default,
    define_ttl,
    require_ttl,
    storable,
)
from olap.statements.entries import primary_key, visible_columns
from olap.statements.stored_sql import bind_over, bind_written, reads_column, with_column_renamed
from olap.statements.view_inputs import keeping_views, result_of, would_break
from olap.statements.writing import (
    default_of,
    find_written_column,
    query_of,
    stored_form,
    write_checked,
)
from olap.storage.schema import ColumnSchema, TableEntry, TableSchema

# A column's new value, from the visible columns as they were.
_Computation = Callable[[Sequence[Column]], Expression]


def alter_table(context: Context, table: TableEntry, change: commands.Alteration) -> None:
    match change:
        case commands.RenameTable():
            with keeping_views(context, table):
                _rename_table(context, table, change.new_name)
        case commands.SetTtl():
            columns = _plan_columns(table.schema)
            ttl = define_ttl(change.ttl, columns, context.source)
            context.transaction.alter(table.id, replace(table.schema, ttl=ttl))
            context.changes.written.add(table.id)
        case commands.SetDefault():
            column = find_written_column(context, table, change.column)
            default = define_default(change.default, column.type, context.source)
            context.transaction.alter(table.id, _with(table, replace(column, default=default)))
        case commands.SetNotNull():
            _set_not_null(context, table, change)
        case _:
            _change_columns(context, table, change)


def _change_columns(
    context: Context,
    table: TableEntry,
    change: commands.AddColumn
    | commands.DropColumn
    | commands.RenameColumn
    | commands.RetypeColumn,
) -> None:
    """Make a change that the table's materialized views must not notice."""
    for view in views_on(context, table):
        if view.target == table.id and not isinstance(change, commands.AddColumn):
            filled = [name.lower() for name, _ in result_of(context, view) or ()]
            if change.column.parts[0].lower() in filled:
                raise would_break(view)
    with keeping_views(context, table):
        match change:
            case commands.AddColumn():
                _add_column(context, table, change)
            case commands.DropColumn():
                _drop_column(context, table, change)
            case commands.RenameColumn():
                _rename_column(context, table, change)
            case commands.RetypeColumn():
                _retype_column(context, table, change)


def _rename_table(context: Context, table: TableEntry, name: str) -> None:
    require_no_views(context, table, "rename")
    if name.lower() != table.name.lower():
        require_free_name(context, name)
    context.transaction.rename(table.name, name)


def _add_column(context: Context, table: TableEntry, change: commands.AddColumn) -> None:
    schema = table.schema
    if change.if_not_exists and _has_column(table, change.column.name):
        return
    _require_no_column(table, change.column.name)
    for constraint in change.column.constraints:
        error = NotSupportedError("a new column with a CHECK or a unique key is not supported")
        raise error.at(context.source, *constraint.span)
    column = define_column(change.column, schema.next_id, context.source)
    visible = visible_columns(schema)
    columns = (*visible, column, *schema.columns[len(visible) :])
    schema = replace(schema, columns=columns, next_id=schema.next_id + 1)
    if column.default is None and not column.not_null:
        context.transaction.alter(table.id, schema)
    else:
        _rewrite(context, table, schema, {column.id: lambda _: default_of(column)})


def _drop_column(context: Context, table: TableEntry, change: commands.DropColumn) -> None:
    if change.if_exists and not _has_column(table, change.column.parts[0]):
        return
    schema, column = table.schema, find_written_column(context, table, change.column)
    others = [each for each in visible_columns(schema) if each is not column]
    if not others:
        raise ProgrammingError(f'cannot drop "{column.name}", the only column of the table')
    _require_no_key(table, column, "drop")
    if schema.ttl and reads_column(schema.ttl, column.name):
        raise ProgrammingError(f'cannot drop column "{column.name}", which the TTL reads')
    dropped = [check for check in schema.checks if reads_column(check, column.name)]
    for check in dropped:
        if any(reads_column(check, other.name) for other in others):
            raise ProgrammingError(
                f'cannot drop column "{column.name}", which CHECK ({check.text}) reads with others'
            )
    columns = tuple([each for each in schema.columns if each is not column])
    checks = tuple([check for check in schema.checks if check not in dropped])
    context.transaction.alter(table.id, replace(schema, columns=columns, checks=checks))


def _rename_column(context: Context, table: TableEntry, change: commands.RenameColumn) -> None:
    column = find_written_column(context, table, change.column)
    if change.new_name.lower() != column.name.lower():
        _require_no_column(table, change.new_name)
    renamed = partial(with_column_renamed, name=column.name, new_name=change.new_name)

    def followed(each: ColumnSchema) -> ColumnSchema:
        if each.computed is None:
            return each
        return replace(each, name=renamed(each.computed).text, computed=renamed(each.computed))

    schema = _with(table, replace(column, name=change.new_name))
    schema = replace(
        schema,
        columns=tuple(map(followed, schema.columns)),
        checks=tuple(map(renamed, schema.checks)),
        ttl=schema.ttl and renamed(schema.ttl),
    )
    context.transaction.alter(table.id, schema)


def _retype_column(context: Context, table: TableEntry, change: commands.RetypeColumn) -> None:
    column = find_written_column(context, table, change.column)
    _require_no_key(table, column, "change the type of")
    place = table.schema.columns.index(column)
    column = replace(column, type=storable(bind_column_type(change.type, context.source)))
    schema = _with(table, column)

    def value(columns: Sequence[Column]) -> Expression:
        if change.using is None:
            return cast_to(columns[place], column.type)
        return cast_to(bind_written(change.using, context.source, columns, table.name), column.type)

    value(_plan_columns(table.schema))  # it must bind even if there are no rows
    try:
        default_of(column)
        for check in schema.checks:
            cast_to(bind_over(check, _plan_columns(schema)), types.BOOLEAN)
        if schema.ttl:
            require_ttl(bind_over(schema.ttl, _plan_columns(schema)))
    except Error as error:
        raise ProgrammingError(
            f'a DEFAULT, CHECK or TTL does not fit "{column.name}" as {column.type}: {error}'
        ) from None
    _rewrite(context, table, schema, {column.id: value})


def _set_not_null(context: Context, table: TableEntry, change: commands.SetNotNull) -> None:
    column = find_written_column(context, table, change.column)
    schema = _with(table, replace(column, not_null=change.not_null))
    if not change.not_null and column.id in primary_key(table.schema):
        raise ProgrammingError(f'column "{column.name}" is in the PRIMARY KEY, which has no NULLs')
    if change.not_null and context.open(table).may_hold_null(table.schema.columns.index(column)):
        _rewrite(context, table, schema, {})  # fails, unless all the NULLs are in deleted rows
    else:
        context.transaction.alter(table.id, schema)


def _rewrite(
    context: Context, table: TableEntry, schema: TableSchema, changed: Mapping[int, _Computation]
) -> None:
    """Write each part anew under `schema`, with new values for the columns of the `changed` ids."""
    altered = replace(table, schema=schema)
    ids = [column.id for column in visible_columns(table.schema)]
    parts = []
    for part in table.parts:
        old = _plan_columns(table.schema)
        kept = dict(zip(ids, old, strict=True))
        positions = {column: place for place, column in enumerate(old)}
        scan = Scan(context.open(replace(table, parts=(part,))), old, positions)
        values = [
            changed[column.id](old) if column.id in changed else kept[column.id]
            for column in visible_columns(schema)
        ]
        rows = context.run(query_of(stored_form(altered, scan, values)))
        parts += write_checked(context, altered, rows)
    context.transaction.rewrite(table.id, schema, parts)


def _plan_columns(schema: TableSchema) -> tuple[Column, ...]:
    return tuple([Column(column.name, column.type) for column in visible_columns(schema)])


def _with(table: TableEntry, column: ColumnSchema) -> TableSchema:
    columns = [column if each.id == column.id else each for each in table.schema.columns]
    return replace(table.schema, columns=tuple(columns))


def _has_column(table: TableEntry, name: str) -> bool:
    return any(column.name.lower() == name.lower() for column in visible_columns(table.schema))


def _require_no_column(table: TableEntry, name: str) -> None:
    if _has_column(table, name):
        raise ProgrammingError(f'table "{table.name}" already has a column "{name}"')


def _require_no_key(table: TableEntry, column: ColumnSchema, verb: str) -> None:
    schema = table.schema
    computed = [
        c.id for c in schema.columns if c.computed and reads_column(c.computed, column.name)
    ]
    uses = {
        "PARTITION BY": schema.partition_by,
        "ORDER BY": schema.order_by,
        "a unique key": [id_ for key in schema.unique_keys for id_ in key],
        f"the {schema.engine}": schema.engine_columns,
        **{f'the index "{index.name}"': [index.column] for index in schema.indexes},
    }
    for user, ids in uses.items():
        if not {column.id, *computed}.isdisjoint(ids):
            raise ProgrammingError(f'cannot {verb} column "{column.name}", which {user} uses')
