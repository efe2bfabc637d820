"""Bind a recursive CTE: a start, UNION, and a step that reads the CTE itself."""

from dataclasses import replace

from olap import functions, types
from olap.binder import common_tables, queries, set_operations
from olap.binder.scope import CommonTable, Context, Recurrence
from olap.errors import ProgrammingError
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import Column
from olap.plan.nodes import Query, Recursion
from olap.sql import syntax


def bind_recursive(table: CommonTable, union: syntax.SetOperation) -> Query:
    """The CTE's name is known only in the last operand. Unless that uses it, this is a UNION."""
    node, query = table.syntax, table.syntax.query
    *firsts, last = union.operands
    first = (
        firsts[0]
        if len(firsts) == 1
        else syntax.Query(union.span, replace(union, operands=tuple(firsts)))
    )
    start = queries.bind(first, common_tables.declare(query.common_tables, table.context))
    names = common_tables.renamed(start, node.column_names).names
    columns = tuple(
        [
            Column(name, _with_room(each.type))
            for name, each in zip(names, start.outputs, strict=True)
        ]
    )
    recurrence = Recurrence(Column(node.name, types.NULL), Column("recurring", types.NULL), columns)
    context = table.context._replace(
        common_tables={**table.context.common_tables, node.name.lower(): recurrence},
        recurrences=(*table.context.recurrences, recurrence),
    )
    context = common_tables.declare(query.common_tables, context)
    step = queries.bind(last, context)
    if not recurrence.reads:
        pair = replace(union, operands=(first, last))
        combined = set_operations.combine(pair, [start, step], context)
        return queries.finished(combined, [start, step], query, context)
    if query.order_by or query.limit or query.offset or union.by_name:
        raise context.error("a recursive CTE cannot have ORDER BY, LIMIT, OFFSET or BY NAME", node)
    if len(step.outputs) != len(columns):
        counts = f"the step has {len(step.outputs)} columns, but the start has {len(columns)}"
        raise ProgrammingError(f"the sides of UNION must be alike: {counts}")
    keys = tuple([_key(item, columns, context) for item in node.using_key])
    values = [
        functions.explicit_cast(v, c.type) for v, c in zip(step.outputs, columns, strict=True)
    ]
    sides = [
        set_operations.shaped(start.plan, start.outputs, columns),
        set_operations.shaped(step.plan, values, columns),
    ]
    sources = dict(zip(columns, zip(*[side.columns for side in sides], strict=True), strict=True))
    plan = Recursion(
        recurrence.key, recurrence.recurring, sides[0], sides[1], sources, not union.all, keys
    )
    return Query(plan, columns, names)


def _with_room(type_: types.Type) -> types.Type:
    """In ClickHouse's dialect a start of 1 is a single byte, and a step would soon outgrow it."""
    is_narrow = type_.is_integer and types.INTEGER_RANGES[type_.kind][1] < 2**32
    return types.BIGINT if is_narrow and speaks_clickhouse() else type_


def _key(item: syntax.SelectItem, columns: tuple[Column, ...], context: Context) -> Column:
    node = item.expression
    if not isinstance(node, syntax.Name):
        raise context.unsupported("anything but a column in USING KEY", node)
    for column in columns:
        if column.name.lower() == node.parts[-1].lower():
            return column
    raise context.error(f'the CTE has no column "{node.parts[-1]}"', node)
