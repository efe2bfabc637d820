"""Make the schema of a table from its definition, and refuse one that could not be kept."""

from collections.abc import Sequence
from dataclasses import replace

from olap import functions, types
from olap.binder.declared_types import plan_column
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.formats.arguments import unknown
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import Column, Expression, columns_in
from olap.sql import syntax
from olap.sql.syntax_tables import (
    Check,
    ColumnDefinition,
    IndexDefinition,
    TableDefinition,
    TtlDefinition,
    UniqueKey,
    Written,
)
from olap.sql.walking import nodes_in
from olap.statements.cluster_engines import with_any_engine
from olap.statements.column_definitions import (
    define_column,
    error_at,
    flattened,
    number_in,
    require_cast,
    with_expression,
)
from olap.statements.context import Context
from olap.statements.defaults import reset_value
from olap.statements.engines import MOMENTS, require_fitting_engine, with_settings
from olap.statements.entries import columns_behind, visible_columns
from olap.statements.generated import in_computing_order
from olap.statements.stored_sql import (
    bind_over,
    bind_over_group,
    bind_written,
    in_this_zone,
    reads_clock,
)
from olap.storage.schema import (
    LARGEST_GRANULE,
    ColumnSchema,
    Condition,
    Engine,
    Role,
    SkipIndex,
    Sql,
    TableSchema,
    TtlRule,
)
from olap.types import Kind

# What they can tell about a whole value, a Bloom filter of whole values tells too.
_TEXT_INDEXES = ("tokenbf_v1", "ngrambf_v1")


def define_table(
    context: Context, definition: TableDefinition, columns: Sequence[ColumnSchema]
) -> TableSchema:
    """`columns` serve for a definition that lists none."""
    source = context.source
    definitions = [each for given in definition.columns for each in flattened(given)]
    refuse_macros(context, replace(definition, columns=()))
    columns = _define_columns(context, definitions) if definitions else columns
    schema = with_columns(TableSchema((), max(each.id for each in columns) + 1), columns)
    constraints = [each for column in definitions for each in column.constraints]
    constraints += definition.constraints
    schema = _with_unique_keys(schema, [c for c in constraints if isinstance(c, UniqueKey)], source)
    schema = _with_clauses(context, schema, definition)
    if definitions:
        _require_nullable_keys_allowed(schema, definition)
    for index in definition.indexes:
        schema = with_index(schema, index, source)
    for check in constraints:
        if isinstance(check, Check):
            schema = with_check(schema, check, source)
    for column, given in zip(columns, definitions, strict=False):
        if given.ttl:
            schema = with_column_ttl(schema, column.id, given.ttl, source)
    return schema


def define_like(context: Context, model: TableSchema, definition: TableDefinition) -> TableSchema:
    """`CREATE TABLE t AS model`, with the clauses that the definition gives in place of its own."""
    refuse_macros(context, definition)
    if model.replication and not definition.engine:
        raise ProgrammingError("a table like a replicated one needs an ENGINE of its own")
    if definition.engine and not definition.engine.name.lower().endswith("mergetree"):
        plain = TableSchema(model.columns, model.next_id, checks=model.checks)
        model = with_columns(plain, [replace(each, ttl=None) for each in model.declared_columns])
    return without_unused_keys(_with_clauses(context, model, definition))


def _with_clauses(
    context: Context, schema: TableSchema, definition: TableDefinition
) -> TableSchema:
    source = context.source
    schema = with_any_engine(context, _with_keys(schema, definition, source), definition)
    schema = with_settings(schema, definition.settings, source)
    schema = with_ttl(schema, definition.ttl, source) if definition.ttl else schema
    require_fitting_engine(schema)
    require_lasting_keys(schema)
    return replace(schema, comment=definition.comment or schema.comment)


def require_lasting_keys(schema: TableSchema) -> None:
    """Merges must not change what rows are placed by, and must find a TTL's groups together."""
    summed = schema.engine_columns if schema.engine is Engine.SUMMING else ()
    for column in map(schema.column, columns_behind(schema, schema.partition_by + schema.order_by)):
        if column.ttl or column.id in summed:
            raise ProgrammingError(f'merges change column "{column.name}", so it cannot be a key')
    if any(rule.group_by != schema.order_by[: len(rule.group_by)] for rule in schema.ttl_rules):
        raise ProgrammingError("a TTL groups by a beginning of the PRIMARY KEY")


def _define_columns(context: Context, given: Sequence[ColumnDefinition]) -> list[ColumnSchema]:
    columns = [define_column(context, each, id_) for id_, each in enumerate(given)]
    seen: set[str] = set()
    for column, definition in zip(columns, given, strict=True):
        refuse_macros(context, (definition.generated, definition.constraints, definition.ttl))
        if column.name.lower() in seen:
            raise ProgrammingError(f'the table has two columns "{column.name}"')
        seen.add(column.name.lower())
    if not any(map(is_inserted, columns)):
        raise ProgrammingError("a table needs a column that is not generated")
    for column in in_computing_order(columns):
        columns[column.id] = with_expression(context, column, given[column.id], columns)
    return columns


def is_inserted(column: ColumnSchema) -> bool:
    return column.role is Role.ORDINARY and not column.generated


def with_columns(schema: TableSchema, declared: Sequence[ColumnSchema]) -> TableSchema:
    """The schema with these in place of its `declared_columns`."""
    hidden = [column for column in schema.columns if column.computed]
    unstored = tuple([column for column in declared if not column.is_stored])
    return replace(
        schema,
        columns=(*[column for column in declared if column.is_stored], *hidden),
        unstored=unstored,
        listing=tuple([column.id for column in declared]) if unstored else (),
    )


def with_column(schema: TableSchema, column: ColumnSchema) -> TableSchema:
    return with_columns(
        schema, [column if c.id == column.id else c for c in schema.declared_columns]
    )


def plan_columns(schema: TableSchema) -> tuple[Column, ...]:
    return tuple(map(plan_column, visible_columns(schema)))


def refuse_macros(context: Context, definition: object) -> None:
    """Stored rows depend on these expressions, and a macro could be replaced."""
    for node in nodes_in(definition):
        if isinstance(node, syntax.Call) and context.environment.catalog.macros(
            (*node.qualifier, node.name)
        ):
            raise NotSupportedError(
                f'the macro "{node.name}" is not supported in a key, an index, a CHECK, a TTL or a'
                " generated column. Write out its expression"
            ).at(context.source, *node.span)


def with_key(schema: TableSchema, written: Written, source: str) -> tuple[TableSchema, int]:
    """The id of the column that has the key's values, which is added if there is none."""
    visible = plan_columns(schema)
    bound = _of_the_row(written, visible, source)
    if bound.type.kind is Kind.AGGREGATE_STATE:
        raise error_at("an aggregate's state cannot be a key", written, source)
    if isinstance(bound, Column):
        return schema, schema.columns[visible.index(bound)].id
    for column in schema.columns:
        if column.computed and bind_over(column.computed, visible) == bound:
            return schema, column.id
    hidden = ColumnSchema(
        schema.next_id, written.text, bound.type, computed=in_this_zone(written.text)
    )
    return replace(schema, columns=(*schema.columns, hidden), next_id=hidden.id + 1), hidden.id


def with_key_list(
    schema: TableSchema, keys: Sequence[Written], source: str
) -> tuple[TableSchema, tuple[int, ...]]:
    ids = []
    for written in keys:
        schema, id_ = with_key(schema, written, source)
        ids.append(id_)
    return schema, tuple(dict.fromkeys(ids))


def without_unused_keys(schema: TableSchema) -> TableSchema:
    used = {*schema.partition_by, *schema.order_by, *(index.column for index in schema.indexes)}
    columns = tuple([each for each in schema.columns if not each.computed or each.id in used])
    return replace(schema, columns=columns)


def _with_keys(schema: TableSchema, definition: TableDefinition, source: str) -> TableSchema:
    schema = replace(schema, partition_by=()) if definition.partition_by else schema
    for written in definition.partition_by:
        schema, id_ = with_key(schema, written, source)
        type_ = schema.column(id_).type
        # A partition is known by its text, and equal values of these can have different texts.
        if type_.is_float or type_.is_nested or type_ == types.INTERVAL:
            raise error_at(f"a table cannot be partitioned by a value of {type_}", written, source)
        schema = replace(schema, partition_by=tuple(dict.fromkeys([*schema.partition_by, id_])))
    primary = definition.primary_key
    if definition.order_by is primary is None and not definition.sample_by:
        return schema
    order = (primary or ()) if definition.order_by is None else definition.order_by
    schema, order_by = with_key_list(schema, order, source)
    prefix = order_by if primary is None else with_key_list(schema, primary, source)[1]
    if primary and order_by[: len(prefix)] != prefix:
        raise error_at("ORDER BY must begin with the PRIMARY KEY", primary[0], source)
    _, sample_by = with_key_list(schema, definition.sample_by, source)
    if len(sample_by) > 1 or not set(sample_by) <= set(prefix):
        raise error_at("SAMPLE BY takes a part of the PRIMARY KEY", definition.sample_by[0], source)
    return replace(schema, order_by=order_by, primary_key_length=len(prefix), sample_by=sample_by)


def _require_nullable_keys_allowed(schema: TableSchema, definition: TableDefinition) -> None:
    if any(each.name == "allow_nullable_key" and each.value for each in definition.settings):
        return
    for column in map(schema.column, schema.partition_by + schema.order_by):
        if column.declared_type and not column.not_null:
            raise ProgrammingError(
                f'the key column "{column.name}" is Nullable, which needs'
                " SETTINGS allow_nullable_key = 1"
            )


def define_unique_key(key: UniqueKey, schema: TableSchema, source: str) -> tuple[int, ...]:
    by_name = {column.name.lower(): column for column in visible_columns(schema)}
    ids = []
    for name in key.columns:
        column = by_name.get(name.parts[0].lower())
        if column is None:
            raise unknown("there is no column", name.parts[0], by_name).at(source, *name.span)
        if column.id in ids:
            raise error_at("this key has one column twice", key, source)
        if column.type.kind is Kind.AGGREGATE_STATE:
            raise error_at("an aggregate's state cannot be a key", key, source)
        ids.append(column.id)
    return tuple(ids)


def _with_unique_keys(schema: TableSchema, given: Sequence[UniqueKey], source: str) -> TableSchema:
    """The primary key comes first, and its columns become NOT NULL."""
    for key in sorted(given, key=lambda each: not each.primary):
        ids = define_unique_key(key, schema, source)
        if key.primary:
            if schema.primary_key:
                raise error_at("a table has at most one PRIMARY KEY", key, source)
            for id_ in ids:
                schema = with_column(schema, replace(schema.column(id_), not_null=True))
            schema = replace(schema, primary_key=ids)
        schema = replace(schema, unique_keys=tuple(dict.fromkeys([*schema.unique_keys, ids])))
    return schema


def with_check(schema: TableSchema, check: Check, source: str) -> TableSchema:
    if check.name and check.name.lower() in [each.name.lower() for each in schema.checks]:
        raise error_at(f'the table has two constraints "{check.name}"', check, source)
    sql = _define_condition(check.condition, plan_columns(schema), source)
    return replace(
        schema, checks=(*schema.checks, Condition(sql, check.name, not check.is_assumed))
    )


def _define_condition(written: Written, columns: Sequence[Column], source: str) -> Sql:
    require_cast(bind_written(written.expression, source, columns), types.BOOLEAN, written, source)
    return in_this_zone(written.text)


def with_index(schema: TableSchema, definition: IndexDefinition, source: str) -> TableSchema:
    """It is a skip index on each of its keys, all of one name."""
    if any(index.name.lower() == definition.name.lower() for index in schema.indexes):
        raise error_at(f'the table has two indexes "{definition.name}"', definition, source)
    if not 1 <= definition.granularity <= LARGEST_GRANULE:
        raise error_at(f"GRANULARITY is from 1 to {LARGEST_GRANULE}", definition, source)
    kind, parameter = _index_kind(definition, source)
    schema, ids = with_key_list(schema, definition.keys, source)
    written = source[slice(*definition.kind.span)] if speaks_clickhouse() else ""
    for id_ in ids:
        index = SkipIndex(
            schema.next_id, definition.name, id_, kind, parameter, definition.granularity
        )
        if schema.column(id_).type.is_nested:
            if not speaks_clickhouse():
                error = NotSupportedError("an index on a LIST, STRUCT or MAP is not supported")
                raise error.at(source, *definition.keys[0].span)
            index = replace(index, kind="minmax", parameter=None)  # which stores nothing for them
        indexes = (*schema.indexes, replace(index, declared_kind=written))
        schema = replace(schema, indexes=indexes, next_id=index.id + 1)
    return schema


def _index_kind(definition: IndexDefinition, source: str) -> tuple[str, float | None]:
    choice = definition.kind
    kind = choice.name.lower()
    if kind in _TEXT_INDEXES and speaks_clickhouse():
        return "bloom_filter", None
    if kind not in ("minmax", "set", "bloom_filter"):
        message = f"an index of type {kind} is not supported. Use minmax, set or bloom_filter"
        raise NotSupportedError(message).at(source, *choice.span)
    parameter = number_in(choice, source)
    if parameter is None:
        return kind, None
    if kind == "minmax":
        raise error_at("minmax takes no argument", choice, source)
    if kind == "set" and (parameter < 0 or not parameter.is_integer()):
        raise error_at("set takes the most values to keep, or 0 for all", choice, source)
    if kind == "bloom_filter" and not 0 < parameter < 1:
        raise error_at("bloom_filter takes a false positive rate between 0 and 1", choice, source)
    return kind, parameter


def with_ttl(schema: TableSchema, rules: Sequence[TtlDefinition], source: str) -> TableSchema:
    if sum(not rule.where and not rule.group_by for rule in rules) > 1:
        raise error_at("only one TTL can delete without a WHERE", rules[-1], source)
    return replace(schema, ttl_rules=tuple([_ttl_rule(schema, rule, source) for rule in rules]))


def with_column_ttl(schema: TableSchema, id_: int, ttl: Written, source: str) -> TableSchema:
    keys = [*schema.partition_by, *schema.order_by, *schema.engine_columns]
    keys += [each for key in schema.unique_keys for each in key]
    column, visible = schema.column(id_), plan_columns(schema)
    if id_ in columns_behind(schema, keys) or column.generated:
        raise error_at("a key or a generated column cannot have a TTL", ttl, source)
    if column.not_null and not (column.default or column.declared_type):
        raise error_at("a NOT NULL column needs a DEFAULT to have a TTL", ttl, source)
    reset_value(column, visible)  # a merge must be able to bind it
    return with_column(schema, replace(column, ttl=_expiry(ttl, visible, source)))


def _ttl_rule(schema: TableSchema, rule: TtlDefinition, source: str) -> TtlRule:
    visible = plan_columns(schema)
    where = _define_condition(rule.where, visible, source) if rule.where else None
    _, group_by = with_key_list(schema, rule.group_by, source)
    if group_by != schema.order_by[: min(len(group_by), schema.primary_key_length)]:
        raise error_at("a TTL groups by a beginning of the PRIMARY KEY", rule.group_by[0], source)
    if group_by and schema.unique_keys:
        raise error_at("a TTL cannot group the rows of a table with a unique key", rule, source)
    assignments = {}
    by_name = {c.name.lower(): c for c in visible_columns(schema) if not c.generated}
    for name, value in rule.assignments:
        if (column := by_name.get(name.parts[0].lower())) is None:
            raise unknown("there is no column", name.parts[0], by_name).at(source, *name.span)
        if column.id in assignments:
            raise error_at("this column is set twice", name, source)
        assignments[column.id] = sql = in_this_zone(value.text)
        bound, aggregates = bind_over_group(sql, visible)
        if not aggregates:
            raise error_at("a TTL sets a column to an aggregate", value, source)
        require_cast(bound, column.type, value, source)
    expiry = _expiry(rule.expiry, visible, source)
    return TtlRule(expiry, where, group_by, tuple(assignments.items()))


def _expiry(ttl: Written, columns: Sequence[Column], source: str) -> Sql:
    try:
        require_ttl(_of_the_row(ttl, columns, source))
    except Error as error:
        raise error.at(source, *ttl.span) from None
    return in_this_zone(ttl.text)


def require_ttl(expression: Expression) -> None:
    if expression.type.kind not in MOMENTS:
        raise ProgrammingError(
            f"a TTL must be a DATE or a TIMESTAMP, and this is {expression.type}"
        )


def _of_the_row(written: Written, columns: Sequence[Column], source: str) -> Expression:
    """An expression whose value follows from the row, as that of a key must."""
    bound = bind_written(written.expression, source, columns)
    varies = functions.is_volatile(bound) or reads_clock(written.expression, source, columns)
    if varies or not columns_in(bound):
        raise error_at("this must be computed from the table's columns alone", written, source)
    return bound
