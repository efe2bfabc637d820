"""Bind a query: its CTEs, its body, and the ORDER BY and LIMIT after it."""

from collections.abc import Sequence
from dataclasses import replace

from olap.binder import common_tables, ordering, selects, set_operations
from olap.binder.namespace import Entry, of_table
from olap.binder.scope import Clause, Context, Scope
from olap.plan.nodes import Query
from olap.sql import syntax
from olap.sql.unparse import column_name

_ORDER_BY = Clause("ORDER BY")


def bind(node: syntax.Query, context: Context) -> Query:
    context = common_tables.declare(node.common_tables, context)
    match node.body:
        case syntax.Select() as select:
            query = selects.bind_select(select, node.order_by, context)
        case syntax.Values() as values:
            query = set_operations.bind_values(values, context)
            query = _sorted(query, [query], node.order_by, context)
        case syntax.SetOperation() as operation:
            operands = [bind(operand, context) for operand in operation.operands]
            query = set_operations.combine(operation, operands, context)
            query = _sorted(query, operands, node.order_by, context)
        case syntax.Query() as inner:
            query = bind(inner, context)
            query = _sorted(query, [query], node.order_by, context)
    return Query(ordering.limited(query.plan, node, context), query.outputs, query.names)


def _sorted(
    query: Query, operands: Sequence[Query], order_by: tuple[syntax.Ordering, ...], context: Context
) -> Query:
    """Sort a finished result, whose columns go by the names that any operand gave them."""
    if not order_by:
        return query
    namespace = of_table("unnamed_subquery", zip(query.names, query.outputs, strict=True))
    scope = Scope(context, namespace, _ORDER_BY)
    for operand in operands:
        for name, column in zip(operand.names, query.outputs, strict=True):
            scope.aliases.setdefault(name.lower(), Entry(name, column, ""))

    def by_name(each: syntax.Ordering) -> syntax.Ordering:
        """`t.a` and `a + 1` mean the columns that were selected by those very words."""
        key, name = each.expression, column_name(each.expression)
        if isinstance(key, syntax.Number) or name.lower() not in scope.aliases:
            return each
        return replace(each, expression=syntax.Name(key.span, (name,)))

    outputs = [Entry(*pair, "") for pair in zip(query.names, query.outputs, strict=True)]
    order = ordering.bind_order(tuple(map(by_name, order_by)), outputs, scope)
    return selects.project(query.plan, outputs, order, [], scope)
