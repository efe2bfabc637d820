"""The actions of ALTER TABLE on columns.

Parts know columns by id, and read one that they lack as NULL. So only a change of values, or a new
constraint on them, rewrites any. The columns that rows are placed or told apart by cannot change.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from olap.binder.declared_types import declared_as, places_of
from olap.binder.destination import conformed
from olap.binder.writes import bind_column_type, bind_row_expression
from olap.dialects import Dialect
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.functions import cast_to, is_volatile
from olap.functions.nullability import ITSELF
from olap.functions.surroundings import speaks_clickhouse
from olap.keywords import quoted
from olap.plan.expressions import Coalesce, Column, Expression, columns_in
from olap.sql import syntax
from olap.sql import syntax_alterations as actions
from olap.sql.syntax_tables import ColumnDefinition
from olap.statements import partitions
from olap.statements.column_definitions import (
    define_column,
    flattened,
    storable,
    with_codecs,
    with_expression,
    with_type,
)
from olap.statements.constraints import add_constraint, set_not_null
from olap.statements.context import Context
from olap.statements.creating import views_on
from olap.statements.defaults import nested_groups, padding, reset_value
from olap.statements.definitions import (
    is_inserted,
    plan_columns,
    refuse_macros,
    require_ttl,
    with_column,
    with_column_ttl,
    with_columns,
)
from olap.statements.depth import with_room
from olap.statements.engines import require_fitting_engine
from olap.statements.entries import columns_behind, visible_columns
from olap.statements.generated import in_computing_order
from olap.statements.paths import split_path
from olap.statements.rewriting import add_constant, copy_rows, current, drop_parts, rewrite
from olap.statements.stored_sql import (
    as_written,
    bind_condition,
    bind_over,
    bind_over_group,
    parse_stored_expression,
    reads_column,
    with_column_renamed,
)
from olap.statements.struct_fields import reshaping
from olap.statements.view_inputs import keeping_views, result_of, would_break
from olap.statements.writing import destination
from olap.storage.schema import ColumnSchema, Role, Sql, TableEntry, TableSchema, TtlRule
from olap.types import Kind, Type

ColumnChange: TypeAlias = (
    actions.AddColumn
    | actions.DropColumn
    | actions.RenameColumn
    | actions.RetypeColumn
    | actions.ModifyColumn
    | actions.SetDefault
    | actions.SetNotNull
    | actions.ClearColumn
    | actions.MaterializeColumn
    | actions.FieldChange
)
# A column's new value, from the visible columns as they were.
_Computation: TypeAlias = Callable[[Sequence[Column]], Expression]


def change_columns(context: Context, table: TableEntry, change: ColumnChange) -> None:
    """The table's materialized views must not notice."""
    with keeping_views(context, table):
        if isinstance(change, actions.AddColumn):
            place = change.place
            for definition in flattened(change.column):
                if not (change.if_not_exists and _has_column(table, definition.name)):
                    _add_column(context, table, definition, place)
                    after = syntax.Name(change.span, (definition.name,))
                    place = place and actions.Place(change.span, after)
                    table = current(context, table.id)
        elif isinstance(change, actions.FieldChange):
            _change_field(context, table, change)
        else:
            for column in _meant(context, table, change):
                _change_column(context, current(context, table.id), column, change)


def _meant(context: Context, table: TableEntry, change: ColumnChange) -> list[ColumnSchema]:
    """The column that it names, none if IF EXISTS allows, or all the arrays of a Nested."""
    assert not isinstance(change, actions.AddColumn | actions.FieldChange)
    name = change.column.parts[0].lower()
    if not _has_column(table, name):
        members = [
            c for c in table.schema.declared_columns if c.name.lower().startswith(f"{name}.")
        ]
        if members and isinstance(change, actions.DropColumn):
            return members
        if getattr(change, "if_exists", False):
            return []
    return [destination(context, table).locate(change.column)]


def _change_column(
    context: Context, table: TableEntry, column: ColumnSchema, change: ColumnChange
) -> None:
    if isinstance(change, actions.DropColumn | actions.RenameColumn | actions.RetypeColumn):
        _require_unfilled(context, table, column)
    match change:
        case actions.DropColumn():
            _drop_column(context, table, column, change)
        case actions.RenameColumn():
            _rename_column(context, table, column, change.new_name)
        case actions.RetypeColumn():
            _retype_column(context, table, column, change)
        case actions.ModifyColumn():
            _modify_column(context, table, column, change)
        case actions.SetDefault(default=default):
            definition = ColumnDefinition(change.span, column.name, None, default=default)
            removed = None if default else "DEFAULT"
            if default or column.default or column.generated:
                same = actions.ModifyColumn(change.span, change.column, definition, removed=removed)
                _modify_column(context, table, column, same)
        case actions.SetNotNull():
            set_not_null(context, table, replace(column, not_null=change.not_null))
        case actions.ClearColumn() | actions.MaterializeColumn():
            _recompute(context, table, column, change)


def _require_unfilled(context: Context, table: TableEntry, column: ColumnSchema) -> None:
    for view in views_on(context, table):
        filled = (result_of(context, view) or ()) if view.target == table.id else ()
        if column.name.lower() in [name.lower() for name, _ in filled]:
            raise would_break(view)


def _add_column(
    context: Context, table: TableEntry, definition: ColumnDefinition, place: actions.Place | None
) -> None:
    _require_no_column(table, definition.name)
    refuse_macros(context, (definition.generated, definition.constraints, definition.ttl))
    declared = table.schema.declared_columns
    column = define_column(context, definition, table.schema.next_id)
    column = with_expression(context, column, definition, declared)
    schema = with_columns(replace(table.schema, next_id=column.id + 1), [*declared, column])
    schema = _with_place(context, replace(table, schema=schema), column, place)
    if definition.ttl:
        schema = with_column_ttl(schema, column.id, definition.ttl, context.source)
    require_fitting_engine(schema)
    if column.is_stored and (column.default or column.not_null or column.generated):
        _fill(context, table, schema, column)
    else:
        context.transaction.alter(table.id, schema)
    for constraint in definition.constraints:
        add_constraint(context, current(context, table.id), constraint)


def _fill(context: Context, table: TableEntry, schema: TableSchema, column: ColumnSchema) -> None:
    """Give the rows a new column. A value that could be refused takes the way that checks it."""
    compute = _defaulting(context, table, schema, column)
    if table.parts and not column.generated and not any(column in g for g in nested_groups(schema)):
        value = compute(plan_columns(table.schema))
        if not columns_in(value) and not is_volatile(value):
            constant = context.environment.fold(value)
            if constant.value is not None or not column.not_null:
                return add_constant(context, table, schema, column.id, value)
    rewrite(context, table, schema, {column.id: compute})


def _defaulting(
    context: Context, table: TableEntry, schema: TableSchema, column: ColumnSchema
) -> _Computation:
    """The default that the column has under `schema`, for the rows that the table has."""
    into = destination(context, replace(table, schema=schema))
    groups = [group for group in nested_groups(schema) if column in group and not column.default]
    siblings = [each.id for group in groups for each in group if each != column]

    def value(old: Sequence[Column]) -> Expression:
        known = dict(zip([each.id for each in visible_columns(table.schema)], old, strict=True))
        if siblings:
            return padding(column, known[siblings[0]])
        return into.resolved(into.default(column), known)

    return value


def _with_place(
    context: Context, table: TableEntry, column: ColumnSchema, place: actions.Place | None
) -> TableSchema:
    if place is None:
        return table.schema
    columns = list(table.schema.declared_columns)
    after = destination(context, table).locate(place.after) if place.after else None
    moved = next(each for each in columns if each.id == column.id)
    if after != moved:
        columns.remove(moved)
        columns.insert(columns.index(after) + 1 if after else 0, moved)
    return with_columns(table.schema, columns)


def _recompute(
    context: Context,
    table: TableEntry,
    column: ColumnSchema,
    change: actions.ClearColumn | actions.MaterializeColumn,
) -> None:
    is_clear = isinstance(change, actions.ClearColumn)
    if not column.is_stored or not (is_clear or column.default):
        raise ProgrammingError(f'column "{column.name}" has no stored value to compute anew')
    rows = partitions.chosen(context, table, change.partitions)
    # A DEFAULT was written into the rows when the column was added, and others may have followed.
    if is_clear or column.role is Role.MATERIALIZED:
        _require_no_key(replace(table, schema=replace(table.schema, indexes=())), column, "reset")
        default = _defaulting(context, table, table.schema, column)
        copy_rows(context, rows, table, {column.id: default})
        drop_parts(context, table, rows.parts)


def _drop_column(
    context: Context, table: TableEntry, column: ColumnSchema, change: actions.DropColumn
) -> None:
    while change.cascade and (readers := _generated_from(table.schema, column)):
        _drop_column(context, table, readers[0], change)
        table = current(context, table.id)
    schema = table.schema
    others = [each for each in schema.declared_columns if each.id != column.id]
    _require_no_key(table, column, "drop")
    if not any(map(is_inserted, others)):
        raise ProgrammingError(f'cannot drop "{column.name}", the only column of the table')
    schema = with_columns(schema, others)
    for reader, sql in _row_texts(schema):
        if reads_column(sql, column.name):
            raise ProgrammingError(f'cannot drop column "{column.name}", which {reader} reads')
    if any(column.id in dict(rule.assignments) for rule in schema.ttl_rules):
        raise ProgrammingError(f'cannot drop column "{column.name}", which the TTL sets')
    dropped = [check for check in schema.checks if reads_column(check.sql, column.name)]
    for sql in [check.sql for check in dropped]:
        if any(reads_column(sql, other.name) for other in others):
            raise ProgrammingError(
                f'cannot drop column "{column.name}", which CHECK ({sql.text}) reads with others'
            )
    checks = tuple([check for check in schema.checks if check not in dropped])
    context.transaction.alter(table.id, replace(schema, checks=checks))


def _row_texts(schema: TableSchema) -> Iterator[tuple[str, Sql]]:
    """The TTLs and defaults that may read columns, each after what to call it."""
    for rule in schema.ttl_rules:
        texts = [rule.expiry, rule.where, *dict(rule.assignments).values()]
        yield from (("the TTL", sql) for sql in texts if sql)
    for column in schema.declared_columns:
        if column.ttl:
            yield f'the TTL of "{column.name}"', column.ttl
        if column.default and column.reads_row:
            yield f'column "{column.name}"', column.default


def _rename_column(context: Context, table: TableEntry, column: ColumnSchema, name: str) -> None:
    if name.lower() != column.name.lower():
        _require_no_column(table, name)
    keys = table.schema.partition_by + table.schema.order_by + table.schema.engine_columns
    if speaks_clickhouse() and column.id in columns_behind(table.schema, keys):
        raise ProgrammingError(f'cannot rename the key column "{column.name}"')
    renamed = partial(with_column_renamed, name=column.name, new_name=name)

    def followed(each: ColumnSchema) -> ColumnSchema:
        if each.computed:
            return replace(each, name=renamed(each.computed).text, computed=renamed(each.computed))
        return replace(
            each,
            default=renamed(each.default) if each.default and each.reads_row else each.default,
            generated=each.generated and renamed(each.generated),
            ttl=each.ttl and renamed(each.ttl),
        )

    def rule_followed(rule: TtlRule) -> TtlRule:
        assignments = tuple([(id_, renamed(value)) for id_, value in rule.assignments])
        where = rule.where and renamed(rule.where)
        return TtlRule(renamed(rule.expiry), where, rule.group_by, assignments)

    schema = with_column(table.schema, replace(column, name=name))
    if len(nested_groups(schema)) != len(groups := nested_groups(table.schema)) or any(
        len(new) != len(old) for new, old in zip(nested_groups(schema), groups, strict=True)
    ):
        raise ProgrammingError("a column cannot be renamed into a Nested, or out of one")
    schema = replace(
        schema,
        columns=tuple(map(followed, schema.columns)),
        unstored=tuple(map(followed, schema.unstored)),
        checks=tuple([check._replace(sql=renamed(check.sql)) for check in schema.checks]),
        ttl_rules=tuple(map(rule_followed, schema.ttl_rules)),
    )
    context.transaction.alter(table.id, schema)


def _modify_column(
    context: Context, table: TableEntry, old: ColumnSchema, change: actions.ModifyColumn
) -> None:
    column = _modified(context, table, _without(old, change.removed), change.definition)
    if column.is_stored != old.is_stored:
        raise NotSupportedError(
            "changing whether a column is stored is not supported. Drop it and add it again"
        )
    schema = with_column(table.schema, column)
    if not any(map(is_inserted, schema.declared_columns)):
        raise ProgrammingError("a table needs a column that is not generated")
    in_computing_order(schema.declared_columns)
    schema = _with_place(context, replace(table, schema=schema), column, change.place)
    if ttl := change.definition.ttl:
        refuse_macros(context, ttl)
        schema = with_column_ttl(schema, column.id, ttl, context.source)
    is_stricter = column.not_null > old.not_null or column.simple_aggregate != old.simple_aggregate
    if column.type != old.type and not _only_gains_labels(table.schema, old, column.type):
        _require_no_key(table, column, "change the type of")
    _require_fitting_texts(context, replace(table, schema=schema), column)
    if not column.is_stored or not (column.type != old.type or is_stricter):
        return context.transaction.alter(table.id, schema)
    place, default = table.schema.columns.index(old), _defaulting(context, table, schema, column)

    def value(columns: Sequence[Column]) -> Expression:
        given = conformed(columns[place], column.type)
        if column.not_null > old.not_null and column.default:
            return Coalesce((given, default(columns)), column.type)
        return given

    value(plan_columns(table.schema))  # even if there are no rows
    rewrite(context, table, schema, {column.id: value})


def _only_gains_labels(schema: TableSchema, old: ColumnSchema, type_: Type) -> bool:
    """Then its values and their order stay, and it may be a key itself."""
    if old.type.kind is not Kind.ENUM or type_.kind is not Kind.ENUM:
        return False
    texts = [sql for each in schema.columns if (sql := each.computed or each.generated)]
    kept = tuple([label for label in type_.labels if label in old.type.labels])
    return kept == old.type.labels and not any(reads_column(sql, old.name) for sql in texts)


def _modified(
    context: Context, table: TableEntry, column: ColumnSchema, definition: ColumnDefinition
) -> ColumnSchema:
    if column.generated and (definition.type or definition.default):
        raise ProgrammingError(f'the generated column "{column.name}" has no DEFAULT or other type')
    if definition.type:
        column = replace(column, declared_type="", not_null=definition.not_null)
        column = with_type(context, column, definition)
    elif definition.not_null or definition.says_null:
        raise ProgrammingError("NULL or NOT NULL needs the type before it")
    if definition.default or definition.role != Role.ORDINARY:
        default = as_written(definition.default.text) if definition.default else None
        column = replace(column, default=default, role=Role(definition.role))
        others = [each for each in table.schema.declared_columns if each.id != column.id]
        column = with_expression(context, column, definition, others)
    if definition.codecs:
        column = with_codecs(column, definition.codecs, context.source)
    return column if definition.comment is None else replace(column, comment=definition.comment)


def _without(column: ColumnSchema, removed: str | None) -> ColumnSchema:
    changed = column
    match removed:
        case None:
            return column
        case "CODEC":
            changed = replace(column, codec=None, encodings=())
        case "COMMENT":
            changed = replace(column, comment=None)
        case "TTL":
            changed = replace(column, ttl=None)
        case column.role:
            changed = replace(column, default=None, role=Role.ORDINARY)
    if changed == column:
        kind = "generated " * bool(column.generated)
        raise ProgrammingError(f'the {kind}column "{column.name}" has no {removed}')
    return changed


def _retype_column(
    context: Context, table: TableEntry, column: ColumnSchema, change: actions.RetypeColumn
) -> None:
    if not column.is_stored:
        raise ProgrammingError(f'column "{column.name}" is not stored. Use MODIFY COLUMN')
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


def _change_field(context: Context, table: TableEntry, change: actions.FieldChange) -> None:
    column = destination(context, table).locate(replace(change.path, parts=change.path.parts[:1]))
    _require_unfilled(context, table, column)
    if (new := reshaping(context, column.type, change)) is None:
        return
    sql, default = Sql(new.of(quoted(column.name))), column.default
    if default and default.dialect != Dialect.DUCKDB:
        raise NotSupportedError("changing a field is not supported with a default of this dialect")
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
    column = replace(column, simple_aggregate="")
    if column.declared_type:
        column = declared_as(column, places_of(column) & ITSELF)
    schema = with_column(table.schema, column)
    cast_to(value(plan_columns(table.schema)), column.type)  # even if there are no rows
    _require_fitting_texts(context, replace(table, schema=schema), column)
    rewrite(context, table, schema, {column.id: lambda old: cast_to(value(old), column.type)})


def _require_fitting_texts(context: Context, altered: TableEntry, column: ColumnSchema) -> None:
    schema, into = altered.schema, destination(context, altered)
    visible = plan_columns(schema)
    try:
        for each in schema.declared_columns:
            if each.id == column.id or each.reads_row:
                into.default(each)
            if each.ttl:
                require_ttl(bind_over(each.ttl, visible))
                reset_value(each, visible)
        for check in schema.checks:
            bind_condition(check.sql, visible)
        for rule in schema.ttl_rules:
            require_ttl(bind_over(rule.expiry, visible))
            if rule.where:
                bind_condition(rule.where, visible)
            for id_, sql in rule.assignments:
                cast_to(bind_over_group(sql, visible)[0], schema.column(id_).type)
    except Error as error:
        raise ProgrammingError(
            f'a DEFAULT, CHECK or TTL does not fit "{column.name}" as {column.type}: {error}'
        ) from None


def _generated_from(schema: TableSchema, column: ColumnSchema) -> list[ColumnSchema]:
    return [c for c in schema.columns if c.generated and reads_column(c.generated, column.name)]


def _has_column(table: TableEntry, name: str) -> bool:
    return any(column.name.lower() == name.lower() for column in table.schema.declared_columns)


def _require_no_column(table: TableEntry, name: str) -> None:
    if _has_column(table, name):
        raise ProgrammingError(f'table "{table.name}" already has a column "{name}"')


def _require_no_key(table: TableEntry, column: ColumnSchema, verb: str) -> None:
    schema = table.schema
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
        if column.id in columns_behind(schema, ids):
            raise ProgrammingError(f'cannot {verb} column "{column.name}", which {user} uses')
