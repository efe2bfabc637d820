"""Plan what happens to a query's rows once they are sorted: WITH FILL, LIMIT BY and LIMIT."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from olap import functions, types
from olap.binder import expressions, ordering
from olap.binder.namespace import of_table
from olap.binder.scope import Clause, Context, Scope
from olap.late import on_first_use
from olap.plan.expressions import Column, Expression, Literal, SortKey, substitute
from olap.plan.nodes import Filter, Limit, LimitBy, PercentLimit, Plan, Query, Sort, Window
from olap.plan.windows import WindowCall
from olap.sql import syntax

with on_first_use():
    from olap.binder import filling, interpolation
    from olap.functions.aggregates import Modifiers


def reads_keys(node: syntax.Query) -> bool:
    """Whether the keys of the order are needed after the sort."""
    return bool(node.limit_by or node.with_ties or node.fills)


def finish(
    query: Query,
    order: Sequence[SortKey],
    limit_keys: Sequence[Expression],
    node: syntax.Query,
    context: Context,
) -> Query:
    """The keys are columns of the query's plan, if `reads_keys`."""
    plan, outputs = query.plan, query.outputs
    if node.fills:
        plan, columns = _filled(query, order, node, context)
        outputs = tuple([columns[each] for each in outputs])
        order = _moved(order, columns)
        limit_keys = [substitute(each, columns) for each in limit_keys]
        plan = Sort(plan, tuple(order))
    if node.limit_by:
        count = ordering.amount(node.limit_by.count, types.BIGINT, context, "LIMIT")
        offset = ordering.amount(node.limit_by.offset, types.BIGINT, context, "OFFSET")
        plan = LimitBy(plan, tuple(limit_keys), count, offset or 0)
    return Query(_limited(plan, order, node, context), outputs, query.names)


def _moved(order: Sequence[SortKey], columns: Mapping[Column, Column]) -> list[SortKey]:
    return [replace(key, expression=substitute(key.expression, columns)) for key in order]


def _filled(
    query: Query, order: Sequence[SortKey], node: syntax.Query, context: Context
) -> tuple[Plan, dict[Column, Column]]:
    if len(order) != len(node.order_by):
        raise context.unsupported("WITH FILL beside a key of several columns", node)
    written = list(zip(node.order_by, order, strict=True))
    series = [filling.bind_series(each.fill, key, context) for each, key in written if each.fill]
    keys = [key.expression for key in order if isinstance(key.expression, Column)]
    if len(set(keys)) < len(keys):
        raise context.error("with WITH FILL, a key cannot be in ORDER BY twice", node)
    filled = filling.fill(query.plan, keys[: keys.index(series[0].key)], series)
    if node.interpolate is not None:
        formulas = _formulas(query, node.interpolate, keys, context)
        filled = interpolation.interpolate(filled, _moved(order, filled.columns), formulas)
    return filled.plan, filled.columns


def _formulas(
    query: Query, written: Sequence[syntax.NamedArgument], keys: Sequence[Column], context: Context
) -> dict[Column, Expression]:
    if not written:
        return {column: column for column in query.outputs if column not in keys}
    namespace = of_table("", zip(query.names, query.outputs, strict=True))
    scope = Scope(context, namespace, Clause("INTERPOLATE"))
    formulas = {}
    for each in written:
        column = expressions.bind(syntax.Name(each.span, (each.name,)), scope)
        if not isinstance(column, Column) or column in keys or column in formulas:
            raise context.error("INTERPOLATE names a column once, and no key of the order", each)
        formulas[column] = functions.explicit_cast(expressions.bind(each.value, scope), column.type)
        if scope.subqueries:
            raise context.unsupported("a subquery in INTERPOLATE", each)
    return formulas


def _limited(plan: Plan, order: Sequence[SortKey], node: syntax.Query, context: Context) -> Plan:
    offset = ordering.amount(node.offset, types.BIGINT, context, "OFFSET") or 0
    if node.limit_is_percent:
        percent = ordering.percentage(node.limit, context, "LIMIT")
        return PercentLimit(plan, 100.0 if percent is None else percent, offset)
    count = ordering.amount(node.limit, types.BIGINT, context, "LIMIT")
    if node.with_ties and count:
        plan, count = _ranked_within(plan, tuple(order), min(offset + count, 2**63 - 1)), None
    return plan if count is None and not offset else Limit(plan, count, offset)


def _ranked_within(plan: Plan, order: tuple[SortKey, ...], last: int) -> Plan:
    call = functions.bind_window("rank", [], Modifiers())
    rank = Column("rank", call.type)
    is_within = functions.bind_call("<=", [rank, Literal(last, call.type)])
    return Sort(Filter(Window(plan, (), order, {rank: WindowCall(call)}), (is_within,)), order)
