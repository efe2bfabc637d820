"""Bind a query: its CTEs, its body, and the ORDER BY and LIMIT after it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from olap.binder import aliases, common_tables, endings, ordering, selects, table_filters
from olap.binder.namespace import Entry, of_table
from olap.binder.scope import Clause, Context, Scope
from olap.late import on_first_use
from olap.plan.nodes import Query
from olap.sql import syntax
from olap.sql.unparse import column_name

with on_first_use():
    from olap.binder import set_operations

_ORDER_BY = Clause("ORDER BY")


def bind(node: syntax.Query, context: Context) -> Query:
    context = table_filters.declare(node.table_filters, aliases.declare(node.named_values, context))
    context = common_tables.declare(node.common_tables, context)
    match node.body:
        case syntax.Select() as select:
            return selects.bind_select(select, node, context)
        case syntax.Values() as values:
            query = set_operations.bind_values(values, context)
        case syntax.SetOperation() as operation:
            operands = [bind(operand, context) for operand in operation.operands]
            query = set_operations.combine(operation, operands, context)
            return finished(query, operands, node, context)
        case syntax.Query() as inner:
            query = bind(inner, context)
    return finished(query, [query], node, context)


def finished(
    query: Query, operands: Sequence[Query], node: syntax.Query, context: Context
) -> Query:
    """Sort a finished result, whose columns go by any name or words that an operand gave them."""
    if not node.order_by and not node.limit_by:
        return endings.finish(query, [], [], node, context)
    namespace = of_table("unnamed_subquery", zip(query.names, query.outputs, strict=True))
    scope = Scope(context, namespace, _ORDER_BY)
    by_name_only = isinstance(node.body, syntax.SetOperation) and node.body.by_name
    for operand in [query] if by_name_only else operands:
        for name, column in zip(operand.names, query.outputs, strict=True):
            scope.aliases.setdefault(name.lower(), Entry(name, column, ""))
    for items in [each for each in _select_lists(node) if len(each) == len(query.outputs)]:
        for item, column in zip(items, query.outputs, strict=True):
            for name in filter(None, (item.alias, column_name(item.expression))):
                scope.aliases.setdefault(name.lower(), Entry(name, column, ""))

    def by_name(each: syntax.Ordering) -> syntax.Ordering:
        key, name = each.expression, column_name(each.expression)
        if isinstance(key, syntax.Number | syntax.Constant) or name.lower() not in scope.aliases:
            return each
        return replace(each, expression=syntax.Name(key.span, (name,)))

    outputs = [Entry(*pair, "") for pair in zip(query.names, query.outputs, strict=True)]
    order = ordering.bind_order(tuple(map(by_name, node.order_by)), outputs, scope)
    order = order if node.fills else ordering.in_dialect(order)
    keys = ordering.bind_key_list(node.limit_by.keys if node.limit_by else (), outputs, scope)
    return selects.finished(query.plan, outputs, order, [], keys, node, scope)


def _select_lists(node: syntax.Query) -> Iterator[tuple[syntax.SelectItem, ...]]:
    """Those of a query's operands in which each item is one column."""
    match node.body:
        case syntax.Select(items=items):
            if not any(isinstance(item.expression, syntax.Star) for item in items):
                yield items
        case syntax.SetOperation(operands=operands, by_name=False):
            for operand in operands:
                yield from _select_lists(operand)
        case syntax.Query() as inner:
            yield from _select_lists(inner)
