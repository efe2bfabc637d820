"""Bind GROUP BY, and carry expressions from the rows of the FROM clause over to the groups."""

from collections.abc import Callable

from olap import types
from olap.binder import expressions, ordering, stars, subqueries, unnesting
from olap.binder.namespace import Entry
from olap.binder.scope import Clause, Scope, Subquery
from olap.functions import is_volatile
from olap.functions.surroundings import speaks_clickhouse
from olap.late import on_first_use
from olap.plan.expressions import Column, Expression, Literal, columns_in, map_operands, operands
from olap.plan.nodes import Aggregate, Mark, Plan, Project
from olap.plan.traversal import (
    inputs_of,
    map_expressions,
    passing_through,
    rewrite_upwards,
    walk_plan,
)
from olap.sql import syntax

with on_first_use():
    from olap.binder import grouping_sets

_GROUP_BY = Clause("GROUP BY", allows_unnest=True)


def bind_groups(node: syntax.Select, outputs: list[Entry], scope: Scope) -> list[Expression] | None:
    """The keys, or None if nothing so far makes the query one of groups."""
    if node.group_by_all:
        keys = [each.expression for each in outputs if not scope.holds_window(each.expression)]
        if not scope.aggregates:
            return keys
        if speaks_clickhouse():
            keys = [part for key in keys for part in _beside_aggregates(key, scope)]
        return [key for key in keys if _varies(key) and not scope.holds_aggregate(key)]
    if node.group_by is None:
        # In ClickHouse, a HAVING without aggregates is one more WHERE.
        is_whole = node.having is not None and not speaks_clickhouse()
        return [] if scope.aggregates or is_whole else None
    scope.clause = _GROUP_BY
    keys = []
    for key in node.group_by:
        output = ordering.by_ordinal(key, outputs, scope)
        if output is None and scope.subqueries:
            output = _same_item(key, node, outputs)
        if output is None:
            expansions = stars.expand(key, scope)
            if len(expansions) > 1 and node.grouping_sets:
                raise scope.context.unsupported("COLUMNS in a grouping set", key)
            keys += [expressions.bind(each.expression, scope) for each in expansions]
        elif what := scope.forbidden_in(output.expression):
            raise scope.context.error(f"{what} cannot be used in GROUP BY", key)
        else:
            keys.append(output.expression)
    return keys


def _beside_aggregates(value: Expression, scope: Scope) -> list[Expression]:
    """The largest parts of the value that hold no aggregate."""
    if not scope.holds_aggregate(value):
        return [value]
    return [part for each in operands(value) for part in _beside_aggregates(each, scope)]


def _varies(key: Expression) -> bool:
    return bool(columns_in(key)) or is_volatile(key)


def _same_item(key: syntax.Expression, node: syntax.Select, outputs: list[Entry]) -> Entry | None:
    """The output that is written like the key. Bound again, its subqueries would be other ones."""
    items = [item.expression for item in node.items]
    if (
        key not in items
        or any(isinstance(item, syntax.Star) for item in items)
        or len(items) != len(outputs)
    ):
        return None
    return outputs[items.index(key)]


def aggregate(
    plan: Plan, keys: list[Expression], scope: Scope, node: syntax.Select
) -> tuple[Plan, Callable[[Expression], Expression]]:
    """The plan of the groups, and a function that rewrites an expression to read them."""
    inputs = [value for call in scope.aggregates for value in inputs_of(call)]
    if scope.unnests:
        read = scope.sources_of(*keys)
        plan = unnesting.stack(plan, filter(read.__contains__, scope.unnests), lambda e: e, scope)
    plan = subqueries.attach(plan, keys + inputs, scope)
    groups = {key: scope.column_for(_name_of(key), key) for key in dict.fromkeys(keys)}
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
    whole = Aggregate(plan, {column: key for key, column in groups.items()}, aggregates)
    groupings = {}
    for asked, column in scope.groupings.items():
        if not groups or not all(key in groups for key in asked):
            raise scope.context.error("the arguments of GROUPING must be keys of GROUP BY", node)
        groupings[column] = [groups[key] for key in asked or groups]
    if node.grouping_sets:
        sets = [frozenset([groups[keys[place]] for place in each]) for each in node.grouping_sets]
        # Here even a constant key is NULL in some rows.
        return grouping_sets.plan_sets(
            whole, sets, groupings
        ), lambda value: groups.get(value) or over_groups(value)
    if not groupings:
        return whole, over_groups
    zeros = dict.fromkeys(groupings, Literal(0, types.BIGINT))
    return Project(whole, passing_through(whole.columns) | zeros), over_groups


def _name_of(key: Expression) -> str:
    return key.name if isinstance(key, Column) else "key"


def _rewritten(subquery: Subquery, change: Callable[[Expression], Expression]) -> Subquery:
    plan, mark, reads, _ = subquery
    if mark is not None:
        mark = Mark(mark.column, change(mark.test))
    if not reads:
        return subquery._replace(mark=mark)
    used: list[Expression] = []

    def noting_use(value: Expression) -> Expression:
        used.append(change(value))
        return used[-1]

    plan = rewrite_upwards(plan, lambda node: map_expressions(node, noting_use))
    defined = {column for node in walk_plan(plan) for column in node.columns}
    reads = tuple([each for each in columns_in(*used) if each not in defined])
    return subquery._replace(plan=plan, mark=mark, reads=reads)
