"""Bind one SELECT, and stack its plan in the order in which its clauses take effect.

FROM, WHERE, the groups, HAVING, windows, QUALIFY, UNNEST, the select list, DISTINCT, ORDER BY,
DISTINCT ON.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from olap.binder import (
    expressions,
    grouping,
    ordering,
    select_list,
    sources,
    stars,
    subqueries,
    unnesting,
    windows,
)
from olap.binder.namespace import Entry, Namespace
from olap.binder.scope import Clause, Context, Scope
from olap.functions import is_volatile
from olap.plan.expressions import Column, Expression, conjuncts
from olap.plan.nodes import Aggregate, LimitBy, Plan, Project, Query, Sort, SortKey, Values
from olap.sql import syntax

_SELECT = Clause("SELECT", allows_aggregates=True, allows_windows=True, allows_unnest=True)
_WHERE = Clause("WHERE")
_HAVING = Clause("HAVING", allows_aggregates=True)
_QUALIFY = Clause("QUALIFY", allows_aggregates=True, allows_windows=True)
_ORDER_BY = _SELECT._replace(name="ORDER BY")
_DISTINCT_ON = _SELECT._replace(name="DISTINCT ON")


def one_row() -> Plan:
    """What a SELECT without FROM reads."""
    return Values((), ((),))


def bind_select(
    node: syntax.Select, order_by: tuple[syntax.Ordering, ...], context: Context
) -> Query:
    if node.source is None:
        source = sources.BoundSource(one_row(), Namespace())
    else:
        source = sources.bind_source(node.source, context)
    return select_from(source, node, order_by, context)


def select_from(
    source: sources.BoundSource,
    node: syntax.Select,
    order_by: tuple[syntax.Ordering, ...],
    context: Context,
) -> Query:
    plan = (
        source.plan if node.sample is None else sources.sampled(source.plan, node.sample, context)
    )
    # The select list goes first, since every other clause may use its aliases.
    scope = Scope(context, source.namespace, _SELECT, named_windows=node.windows)
    outputs = select_list.bind_select_list(node.items, scope)
    scope.clause = _WHERE
    plan = subqueries.filtered(plan, _conditions(node.where, scope), scope)

    keys = grouping.bind_groups(node, outputs, scope)
    scope.clause, scope.groups = _HAVING, keys
    having = _conditions(node.having, scope)
    scope.clause = _QUALIFY
    qualify = _conditions(node.qualify, scope)
    scope.clause, scope.groups = _ORDER_BY, None
    order = ordering.bind_order(order_by, outputs, scope)
    scope.clause = _DISTINCT_ON
    distinct_on = [
        ordering.bind_key(each.expression, outputs, scope)
        for key in node.distinct_on
        for each in stars.expand(key, scope)
    ]
    if node.qualify is not None and not scope.windows:
        raise context.error(
            "QUALIFY needs a window function, in it or in the select list", node.qualify
        )

    over_groups: Callable[[Expression], Expression] = _unchanged
    if keys is not None or scope.aggregates or scope.groupings:
        plan, over_groups = grouping.aggregate(plan, keys or [], scope, node)
        outputs = [Entry(each.name, over_groups(each.expression), "") for each in outputs]
        order = [replace(key, expression=over_groups(key.expression)) for key in order]
        distinct_on = [over_groups(key) for key in distinct_on]
        plan = subqueries.filtered(plan, [over_groups(each) for each in having], scope)
    if scope.windows:
        plan = windows.stack(plan, over_groups, scope)
        plan = subqueries.filtered(plan, [over_groups(each) for each in qualify], scope)
    if scope.unnests:
        plan = unnesting.stack(plan, scope.unnests, over_groups, scope)

    if node.distinct:
        values = {output.expression for output in outputs}
        if all(key.expression in values for key in order):
            return _distinct(plan, outputs, order, scope)
        distinct_on = [output.expression for output in outputs]  # a key of the order is not shown
    return project(plan, outputs, order, distinct_on, scope)


def _unchanged(value: Expression) -> Expression:
    return value


def _conditions(node: syntax.Expression | None, scope: Scope) -> list[Expression]:
    """With COLUMNS, the condition must hold for each of them."""
    expansions = [] if node is None else stars.expand(node, scope)
    bound = [expressions.bind_condition(each.expression, scope) for each in expansions]
    return [part for condition in bound for part in conjuncts(condition)]


def project(
    plan: Plan,
    outputs: Sequence[Entry],
    order: Sequence[SortKey],
    distinct_on: Sequence[Expression],
    scope: Scope,
) -> Query:
    """Compute the outputs and any further keys, each once, and then sort."""
    named = [(output.name, output.expression) for output in outputs]
    named += [("key", key) for key in (*[key.expression for key in order], *distinct_on)]
    plan = subqueries.attach(plan, [value for _, value in named], scope)
    available = set(plan.columns)  # a column of an enclosing query is not, and so is copied
    columns: dict[Expression, Column] = {}
    definitions: dict[Column, Expression] = {}
    result = []
    for place, (name, value) in enumerate(named):
        if isinstance(value, Column) and value in available:
            column = value
        elif place >= len(outputs) and value in columns:
            column = columns[value]
        else:
            column = Column(name, value.type)  # also for a second `random()`
        if order or distinct_on:
            columns.setdefault(value, column)
        definitions[column] = value
        result.append(column)

    plan = Project(plan, definitions)
    if order:
        plan = Sort(
            plan, tuple([replace(key, expression=columns[key.expression]) for key in order])
        )
    if distinct_on:
        plan = LimitBy(plan, tuple([columns[key] for key in distinct_on]), 1)
    return Query(plan, tuple(result[: len(outputs)]), tuple([output.name for output in outputs]))


def _distinct(plan: Plan, outputs: list[Entry], order: list[SortKey], scope: Scope) -> Query:
    plan = subqueries.attach(plan, [output.expression for output in outputs], scope)
    columns: dict[Expression, Column] = {}
    groups: dict[Column, Expression] = {}
    result = []
    for name, value, *_ in outputs:
        column = columns.get(value)
        if column is None or is_volatile(value):
            column = Column(name, value.type)
        columns.setdefault(value, column)
        groups[column] = value
        result.append(column)
    plan = Aggregate(plan, groups, {})
    if order:
        plan = Sort(
            plan, tuple([replace(key, expression=columns[key.expression]) for key in order])
        )
    return Query(plan, tuple(result), tuple([output.name for output in outputs]))
