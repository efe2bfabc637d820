"""Bind GROUP BY, and carry expressions from the rows of the FROM clause over to the groups."""

from collections.abc import Callable

from olap.binder import expressions, names, ordering, subqueries
from olap.binder.namespace import Entry
from olap.binder.scope import Clause, Scope, Subquery
from olap.functions import is_volatile
from olap.plan.expressions import Column, Expression, Literal, columns_in, map_operands
from olap.plan.nodes import Aggregate, Mark, Plan
from olap.plan.traversal import inputs_of, map_expressions, rewrite_upwards, walk_plan
from olap.sql import syntax

_GROUP_BY = Clause("GROUP BY")


def bind_groups(node: syntax.Select, outputs: list[Entry], scope: Scope) -> list[Expression] | None:
    """The keys, or None if nothing so far makes the query one of groups."""
    if node.group_by_all:
        keys = [each.expression for each in outputs]
        if not scope.aggregates:
            return keys
        return [key for key in keys if _varies(key) and not names.holds_aggregate(key, scope)]
    if node.group_by is None:
        return [] if scope.aggregates or node.having is not None else None
    scope.clause = _GROUP_BY
    keys = []
    for key in node.group_by:
        output = ordering.by_ordinal(key, outputs, scope)
        if output is None and scope.subqueries:
            output = _same_item(key, node, outputs)
        if output is None:
            keys.append(expressions.bind(key, scope))
        elif names.holds_aggregate(output.expression, scope):
            raise scope.context.error("an aggregate cannot be used in GROUP BY", key)
        else:
            keys.append(output.expression)
    return keys


def _varies(key: Expression) -> bool:
    return bool(columns_in(key)) or is_volatile(key)


def _same_item(key: syntax.Expression, node: syntax.Select, outputs: list[Entry]) -> Entry | None:
    """The output that is written like the key. Bound again, its subqueries would be other ones."""
    items = [item.expression for item in node.items]
    if key not in items or any(isinstance(item, syntax.Star) for item in items):
        return None
    return outputs[items.index(key)]


def aggregate(
    plan: Plan, keys: list[Expression], scope: Scope, node: syntax.Select
) -> tuple[Plan, Callable[[Expression], Expression]]:
    """The plan of the groups, and a function that rewrites an expression to read them."""
    inputs = [value for call in scope.aggregates for value in inputs_of(call)]
    plan = subqueries.attach(plan, keys + inputs, scope)
    groups = {key: Column(_name_of(key), key.type) for key in dict.fromkeys(keys)}
    ungrouped = set(plan.columns)
    # Hashing an expression walks all of it, so only those that may be a key are looked up. A
    # constant is never replaced: it may be a literal that a function needs as such.
    shapes = {(type(key), key.type) for key in groups if _varies(key)}

    def over_groups(value: Expression) -> Expression:
        if isinstance(value, Literal):
            return value
        if (type(value), value.type) in shapes and (column := groups.get(value)):
            return column
        if isinstance(value, Column) and value in ungrouped:
            known = (each.name for each in scope.namespace.entries if each.expression == value)
            message = f'column "{next(known, value.name)}" must be in GROUP BY or in an aggregate'
            raise scope.context.error(message, scope.mentions.get(value, node))
        return map_operands(value, over_groups)

    # The subqueries that are left run once for each group.
    for column, subquery in scope.subqueries.items():
        scope.subqueries[column] = _rewritten(subquery, over_groups)
    aggregates = {column: call for call, column in scope.aggregates.items()}
    return Aggregate(plan, {column: key for key, column in groups.items()}, aggregates), over_groups


def _name_of(key: Expression) -> str:
    return key.name if isinstance(key, Column) else "key"


def _rewritten(subquery: Subquery, change: Callable[[Expression], Expression]) -> Subquery:
    plan, mark, reads = subquery
    if mark is not None:
        mark = Mark(mark.column, change(mark.test))
    if not reads:
        return Subquery(plan, mark, ())
    used: list[Expression] = []

    def noting_use(value: Expression) -> Expression:
        used.append(change(value))
        return used[-1]

    plan = rewrite_upwards(plan, lambda node: map_expressions(node, noting_use))
    defined = {column for node in walk_plan(plan) for column in node.columns}
    return Subquery(plan, mark, tuple([each for each in columns_in(*used) if each not in defined]))
