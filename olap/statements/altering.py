"""ALTER TABLE.

Parts know columns by id, and read one that they lack as NULL. So only a change of values, or a new
constraint on them, rewrites any. The columns that rows are placed or told apart by cannot change.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from olap import types
from olap.binder.writes import bind_column_type, bind_row_expression
from olap.errors import Error, ProgrammingError
from olap.functions import cast_to
from olap.keywords import quoted
from olap.plan.expressions import Column, Expression
from olap.plan.nodes import Plan, Scan
from olap.sql import syntax_tables as commands
from olap.statements.context import Context
from olap.statements.creating import require_free_name, require_no_views, views_on
from olap.statements.definitions import (
    define_check,
    define_column,
    define_default,
    define_ttl,
    define_unique_key,
    require_fitting_engine,
    require_ttl,
    storable,
    with_generated_type,
)
from olap.statements.depth import with_room
from olap.statements.entries import visible_columns
from olap.statements.paths import beside, split_path
from olap.statements.stored_sql import (
    bind_over,
    parse_stored_expression,
    reads_column,
    with_column_renamed,
)
from olap.statements.struct_fields import reshaping
from olap.statements.uniqueness import require_unique
from olap.statements.view_inputs import keeping_views, result_of, would_break
from olap.statements.writing import (
    default_of,
    destination,
    require_checked,
    stored_form,
    write_checked,
)
from olap.storage.schema import ColumnSchema, Sql, TableEntry, TableSchema

# A column's new value, from the visible columns as they were.
_Computation = Callable[[Sequence[Column]], Expression]


def alter_table(context: Context, table: TableEntry, change: commands.Alteration) -> None:
    context = replace(context, environment=context.environment_of(table.name))
    match change:
        case commands.RenameTable():
            with keeping_views(context, table):
                _rename_table(context, table, change.new_name)
        case commands.SetTtl():
            columns = plan_columns(table.schema)
            ttl = define_ttl(change.ttl, columns, context.source)
            context.transaction.alter(table.id, replace(table.schema, ttl=ttl))
            context.changes.written.add(table.id)
        case commands.SetDefault():
            column = destination(context, table).locate(change.column)
            if column.generated:
                raise ProgrammingError(f'the generated column "{column.name}" has no DEFAULT')
            default = define_default(context, change.default, column.type)
            context.transaction.alter(table.id, _with(table, replace(column, default=default)))
        case commands.SetNotNull():
            column = destination(context, table).locate(change.column)
            _set_not_null(context, table, replace(column, not_null=change.not_null))
        case commands.AddConstraint():
            _add_constraint(context, table, change.constraint)
        case _:
            _change_columns(context, table, change)


def _change_columns(
    context: Context,
    table: TableEntry,
    change: commands.AddColumn
    | commands.DropColumn
    | commands.RenameColumn
    | commands.RetypeColumn
    | commands.FieldChange,
) -> None:
    """Make a change that the table's materialized views must not notice."""
    for view in views_on(context, table):
        if view.target == table.id and not isinstance(change, commands.AddColumn):
            filled = [name.lower() for name, _ in result_of(context, view) or ()]
            path = change.path if isinstance(change, commands.FieldChange) else change.column
            if path.parts[0].lower() in filled:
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
            case _:
                _change_field(context, table, change)


def _rename_table(context: Context, table: TableEntry, name: str) -> None:
    require_no_views(context, table, "rename")
    name = beside(table.name, name)
    if name.lower() != table.name.lower():
        require_free_name(context, name)
    context.transaction.rename(table.name, name)


def _add_column(context: Context, table: TableEntry, change: commands.AddColumn) -> None:
    schema, definition = table.schema, change.column
    if change.if_not_exists and _has_column(table, definition.name):
        return
    _require_no_column(table, definition.name)
    visible = visible_columns(schema)
    column = define_column(context, definition, schema.next_id)
    column = with_generated_type(column, definition.generated, visible, context.source)
    columns = (*visible, column, *schema.columns[len(visible) :])
    schema = replace(schema, columns=columns, next_id=schema.next_id + 1)
    require_fitting_engine(schema)
    if column.default or column.not_null or column.generated:
        default = default_of(context, table.name, column)
        rewrite(context, table, schema, {column.id: lambda _: default})
    else:
        context.transaction.alter(table.id, schema)
    for constraint in definition.constraints:
        _add_constraint(context, _current(context, table.id), constraint)


def _add_constraint(context: Context, table: TableEntry, constraint: commands.Constraint) -> None:
    schema = table.schema
    if isinstance(constraint, commands.Check):
        check = define_check(constraint, plan_columns(schema), context.source)
        altered = replace(table, schema=replace(schema, checks=(*schema.checks, check)))
        require_checked(context, altered, _rows_under(context, table, altered, {}))
        context.transaction.alter(table.id, altered.schema)
        return
    key = define_unique_key(constraint, schema.columns, context.source)
    if constraint.primary:
        if schema.primary_key:
            raise ProgrammingError(f'table "{table.name}" already has a PRIMARY KEY')
        for column in map(schema.column, key):
            _set_not_null(context, _current(context, table.id), replace(column, not_null=True))
        schema = _current(context, table.id).schema
        context.transaction.alter(table.id, replace(schema, primary_key=key))
    add_unique_key(context, table.id, key)


def add_unique_key(context: Context, table_id: str, key: tuple[int, ...]) -> None:
    """Also if the table has it already, since an index that brought it may be dropped."""
    table = _current(context, table_id)
    schema = replace(table.schema, unique_keys=(*table.schema.unique_keys, key))
    require_fitting_engine(schema)
    context.transaction.alter(table_id, schema)
    require_unique(context, _current(context, table_id), key)


def _drop_column(context: Context, table: TableEntry, change: commands.DropColumn) -> None:
    if change.if_exists and not _has_column(table, change.column.parts[0]):
        return
    column = destination(context, table).locate(change.column)
    while change.cascade and (readers := _generated_from(table.schema, column)):
        name = replace(change.column, parts=(readers[0].name,))
        _drop_column(context, table, replace(change, column=name))
        table = _current(context, table.id)
    schema = table.schema
    others = [each for each in visible_columns(schema) if each.id != column.id]
    _require_no_key(table, column, "drop")
    if all(each.generated for each in others):
        raise ProgrammingError(f'cannot drop "{column.name}", the only column of the table')
    if schema.ttl and reads_column(schema.ttl, column.name):
        raise ProgrammingError(f'cannot drop column "{column.name}", which the TTL reads')
    dropped = [check for check in schema.checks if reads_column(check, column.name)]
    for check in dropped:
        if any(reads_column(check, other.name) for other in others):
            raise ProgrammingError(
                f'cannot drop column "{column.name}", which CHECK ({check.text}) reads with others'
            )
    columns = tuple([each for each in schema.columns if each.id != column.id])
    checks = tuple([check for check in schema.checks if check not in dropped])
    context.transaction.alter(table.id, replace(schema, columns=columns, checks=checks))


def _rename_column(context: Context, table: TableEntry, change: commands.RenameColumn) -> None:
    column = destination(context, table).locate(change.column)
    if change.new_name.lower() != column.name.lower():
        _require_no_column(table, change.new_name)
    renamed = partial(with_column_renamed, name=column.name, new_name=change.new_name)

    def followed(each: ColumnSchema) -> ColumnSchema:
        if each.computed is None:
            return replace(each, generated=each.generated and renamed(each.generated))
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
    column = destination(context, table).locate(change.column)
    place, source = table.schema.columns.index(column), context.source

    def value(columns: Sequence[Column]) -> Expression:
        if (using := change.using) is None:
            return columns[place]
        name = split_path(table.name).name
        return with_room(
            lambda: bind_row_expression(using, source, columns, context.environment, name)
        )

    type_ = value(plan_columns(table.schema)).type
    if change.type:
        type_ = bind_column_type(change.type, source, context.environment)
    _retype(context, table, replace(column, type=storable(type_)), value)


def _change_field(context: Context, table: TableEntry, change: commands.FieldChange) -> None:
    column = destination(context, table).locate(replace(change.path, parts=change.path.parts[:1]))
    if (new := reshaping(context, column.type, change)) is None:
        return
    sql, default = Sql(new.of(quoted(column.name))), column.default
    if default:
        default = default._replace(text=new.of(f"CAST(({default.text}) AS {column.type})"))

    def value(columns: Sequence[Column]) -> Expression:
        node = parse_stored_expression(sql)
        return with_room(lambda: bind_row_expression(node, sql.text, columns, context.environment))

    _retype(context, table, replace(column, type=new.type, default=default), value)


def _retype(context: Context, table: TableEntry, column: ColumnSchema, value: _Computation) -> None:
    _require_no_key(table, column, "change the type of")
    if column.generated:
        raise ProgrammingError(f'cannot change the type of the generated column "{column.name}"')
    schema = _with(table, column)
    cast_to(value(plan_columns(table.schema)), column.type)  # even if there are no rows
    try:
        default_of(context, table.name, column)
        for check in schema.checks:
            cast_to(bind_over(check, plan_columns(schema)), types.BOOLEAN)
        if schema.ttl:
            require_ttl(bind_over(schema.ttl, plan_columns(schema)))
    except Error as error:
        raise ProgrammingError(
            f'a DEFAULT, CHECK or TTL does not fit "{column.name}" as {column.type}: {error}'
        ) from None
    rewrite(context, table, schema, {column.id: lambda old: cast_to(value(old), column.type)})


def _set_not_null(context: Context, table: TableEntry, column: ColumnSchema) -> None:
    """To what `column` says."""
    schema = _with(table, column)
    if not column.not_null and column.id in schema.primary_key:
        raise ProgrammingError(f'column "{column.name}" is in the PRIMARY KEY, which has no NULLs')
    if column.not_null and context.open(table).may_hold_null(schema.columns.index(column)):
        rewrite(context, table, schema, {})  # fails, unless all the NULLs are in deleted rows
    else:
        context.transaction.alter(table.id, schema)


def rewrite(
    context: Context, table: TableEntry, schema: TableSchema, changed: Mapping[int, _Computation]
) -> None:
    """Write each part anew under `schema`, with new values for the columns of the `changed` ids."""
    altered, parts = replace(table, schema=schema), []
    for part in table.parts:
        rows = _rows_under(context, replace(table, parts=(part,)), altered, changed)
        parts += write_checked(context, altered, rows)
    context.transaction.rewrite(table.id, schema, parts)


def _rows_under(
    context: Context, table: TableEntry, altered: TableEntry, changed: Mapping[int, _Computation]
) -> Plan:
    """The table's rows in the `stored_form` of the altered one."""
    old = plan_columns(table.schema)
    kept = dict(zip([column.id for column in visible_columns(table.schema)], old, strict=True))
    scan = Scan(context.open(table), old, {column: place for place, column in enumerate(old)})
    values = [
        changed[column.id](old) if column.id in changed else kept[column.id]
        for column in destination(context, altered).given
    ]
    return stored_form(altered, scan, values)


def _current(context: Context, table_id: str) -> TableEntry:
    table = context.transaction.table(table_id)
    assert table is not None
    return table


def _generated_from(schema: TableSchema, column: ColumnSchema) -> list[ColumnSchema]:
    return [c for c in schema.columns if c.generated and reads_column(c.generated, column.name)]


def plan_columns(schema: TableSchema) -> tuple[Column, ...]:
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
        **{
            f'the generated column "{c.name}"': [column.id] for c in _generated_from(schema, column)
        },
    }
    indexed = [(f'the index "{index.name}"', [index.column]) for index in schema.indexes]
    for user, ids in [*indexed, *uses.items()]:
        if not {column.id, *computed}.isdisjoint(ids):
            raise ProgrammingError(f'cannot {verb} column "{column.name}", which {user} uses')
