"""Bind one SELECT, and stack its plan in the order in which its clauses take effect.

FROM, WHERE, the groups, HAVING, windows, QUALIFY, UNNEST, the select list, DISTINCT, ORDER BY,
DISTINCT ON, WITH FILL, LIMIT BY, LIMIT.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from olap import types
from olap.binder import (
    aliases,
    endings,
    expressions,
    grouping,
    ordering,
    select_list,
    stars,
    subqueries,
    unnesting,
)
from olap.binder.namespace import BoundSource, Entry, Namespace, of_table
from olap.binder.scope import Clause, Context, Scope
from olap.functions import is_volatile
from olap.functions.surroundings import speaks_clickhouse
from olap.late import on_first_use
from olap.plan.expressions import Column, Expression, Literal, conjuncts
from olap.plan.nodes import Aggregate, LimitBy, Plan, Project, Query, Sort, SortKey, Values
from olap.sql import syntax

with on_first_use():
    from olap.binder import sources, totals, windows

_SELECT = Clause("SELECT", allows_aggregates=True, allows_windows=True, allows_unnest=True)
_WHERE = Clause("WHERE")
_HAVING = Clause("HAVING", allows_aggregates=True)
_QUALIFY = Clause("QUALIFY", allows_aggregates=True, allows_windows=True)
_ORDER_BY = _SELECT._replace(name="ORDER BY")
_DISTINCT_ON = _SELECT._replace(name="DISTINCT ON")
_LIMIT_BY = _SELECT._replace(name="LIMIT BY")


def one_row() -> Plan:
    """What a SELECT without FROM reads."""
    return Values((), ((),))


class Clauses(NamedTuple):
    """A SELECT whose expressions all read the rows of `plan`, which have passed WHERE."""

    plan: Plan
    scope: Scope
    outputs: list[Entry]
    keys: list[Expression] | None  # None if there are no groups
    having: list[Expression]
    qualify: list[Expression]
    order: list[SortKey]
    distinct_on: list[Expression]
    limit_keys: list[Expression]


def bind_select(node: syntax.Select, query: syntax.Query, context: Context) -> Query:
    """`query` is the one whose body it is."""
    rows = _stacked(bind_clauses(node, query, context), node, query)
    return totals.with_totals(rows, node, query, context) if node.with_totals else rows


def select_from(source: BoundSource, node: syntax.Select, context: Context) -> Query:
    query = syntax.Query(node.span, node)
    return _stacked(_over_source(source, node, query, context, None), node, query)


def bind_clauses(node: syntax.Select, query: syntax.Query, context: Context) -> Clauses:
    own = aliases.of_select(node, query, context) if speaks_clickhouse() else None
    if node.prewhere is not None:
        sources.check_prewhere(node.prewhere, node.source, context)
    if node.source is None:
        dummy = of_table("one", [("dummy", Literal(0, types.UTINYINT))]) if own else Namespace()
        source = BoundSource(one_row(), dummy)
    elif own is None:
        source = sources.bind_source(node.source, context)
    else:  # a join's condition may use the aliases too
        named = {**own.written, **context.named_values}
        source = sources.bind_source(node.source, context._replace(named_values=named))
    return _over_source(source, node, query, context, own)


def _over_source(
    source: BoundSource,
    node: syntax.Select,
    query: syntax.Query,
    context: Context,
    own: aliases.Aliases | None,
) -> Clauses:
    plan = (
        source.plan if node.sample is None else sources.sampled(source.plan, node.sample, context)
    )
    # The select list goes first, since every other clause may use its aliases.
    scope = Scope(context, source.namespace, _SELECT, own_aliases=own, named_windows=node.windows)
    outputs = select_list.bind_select_list(node.items, scope)
    scope.clause = _WHERE
    plan = subqueries.filtered(plan, _conditions(node.where, scope), scope)

    keys = grouping.bind_groups(node, outputs, scope)
    scope.clause, scope.groups = _HAVING, keys
    having = _conditions(node.having, scope)
    scope.clause = _QUALIFY
    qualify = _conditions(node.qualify, scope)
    scope.clause, scope.groups = _ORDER_BY, None
    order = ordering.bind_order(query.order_by, outputs, scope)
    scope.clause = _DISTINCT_ON
    distinct_on = ordering.bind_key_list(node.distinct_on, outputs, scope)
    scope.clause = _LIMIT_BY
    limit_keys = ordering.bind_key_list(
        query.limit_by.keys if query.limit_by else (), outputs, scope
    )
    if node.qualify is not None and not scope.windows and own is None:
        raise context.error(
            "QUALIFY needs a window function, in it or in the select list", node.qualify
        )
    if keys is None and (scope.aggregates or scope.groupings):
        keys = []
    return Clauses(plan, scope, outputs, keys, having, qualify, order, distinct_on, limit_keys)


def _stacked(clauses: Clauses, node: syntax.Select, query: syntax.Query) -> Query:
    plan, scope, outputs, keys, having, qualify, order, distinct_on, limit_keys = clauses
    over_groups: Callable[[Expression], Expression] = _unchanged
    if keys is not None:
        plan, over_groups = grouping.aggregate(plan, keys, scope, node)
        outputs = [Entry(each.name, over_groups(each.expression), "") for each in outputs]
        order = [replace(key, expression=over_groups(key.expression)) for key in order]
        distinct_on = [over_groups(key) for key in distinct_on]
        limit_keys = [over_groups(key) for key in limit_keys]
    plan = subqueries.filtered(plan, [over_groups(each) for each in having], scope)
    if scope.windows:
        plan = windows.stack(plan, over_groups, scope)
    plan = subqueries.filtered(plan, [over_groups(each) for each in qualify], scope)
    if scope.unnests:
        plan = unnesting.stack(plan, scope.unnests, over_groups, scope)

    order = order if query.fills else ordering.in_dialect(order)
    if node.distinct:
        values = {output.expression for output in outputs}
        if all(key.expression in values for key in order) and not endings.reads_keys(query):
            rows = _distinct(plan, outputs, order, scope)
            return endings.finish(rows, [], [], query, scope.context)
        distinct_on = [output.expression for output in outputs]  # a key of the order is not shown
    return finished(plan, outputs, order, distinct_on, limit_keys, query, scope)


def finished(
    plan: Plan,
    outputs: Sequence[Entry],
    order: Sequence[SortKey],
    distinct_on: Sequence[Expression],
    limit_keys: Sequence[Expression],
    node: syntax.Query,
    scope: Scope,
) -> Query:
    """The outputs, sorted and limited."""
    rows, columns = _projected(plan, outputs, order, distinct_on, limit_keys, scope)
    order = [replace(key, expression=columns[key.expression]) for key in order]
    return endings.finish(rows, order, [columns[key] for key in limit_keys], node, scope.context)


def _unchanged(value: Expression) -> Expression:
    return value


def _conditions(node: syntax.Expression | None, scope: Scope) -> list[Expression]:
    """With COLUMNS, the condition must hold for each of them."""
    if node is None:
        return []
    parts = node.operands if isinstance(node, syntax.Logical) and node.word == "AND" else (node,)
    expansions = [each for part in parts for each in stars.expand(part, scope)]
    bound = [expressions.bind_condition(each.expression, scope) for each in expansions]
    return [part for condition in bound for part in conjuncts(condition)]


def project(plan: Plan, outputs: Sequence[Entry], scope: Scope) -> Query:
    return _projected(plan, outputs, [], [], [], scope)[0]


def _projected(
    plan: Plan,
    outputs: Sequence[Entry],
    order: Sequence[SortKey],
    distinct_on: Sequence[Expression],
    limit_keys: Sequence[Expression],
    scope: Scope,
) -> tuple[Query, dict[Expression, Column]]:
    """Compute the outputs and the keys, each once, and sort. Also gives each key's column."""
    named = [(output.name, output.expression) for output in outputs]
    keys = (*[key.expression for key in order], *distinct_on, *limit_keys)
    named += [("key", key) for key in keys]
    plan = subqueries.attach(plan, [value for _, value in named], scope)
    available = set(plan.columns)  # a column of an enclosing query is not, and so is copied
    columns: dict[Expression, Column] = {}
    definitions: dict[Column, Expression] = {}
    result = []
    for place, (name, value) in enumerate(named):
        if isinstance(value, Column) and value in available:
            column = value
        elif keys and value in columns and (place >= len(outputs) or not is_volatile(value)):
            column = columns[value]
        else:
            column = scope.column_for(name, value)  # also for a second `random()`
        if keys:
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
    names = tuple([output.name for output in outputs])
    return Query(plan, tuple(result[: len(outputs)]), names), columns


def _distinct(plan: Plan, outputs: list[Entry], order: list[SortKey], scope: Scope) -> Query:
    plan = subqueries.attach(plan, [output.expression for output in outputs], scope)
    columns: dict[Expression, Column] = {}
    groups: dict[Column, Expression] = {}
    result = []
    for name, value, *_ in outputs:
        column = columns.get(value)
        if column is None or is_volatile(value):
            column = scope.column_for(name, value)
        columns.setdefault(value, column)
        groups[column] = value
        result.append(column)
    plan = Aggregate(plan, groups, {})
    if order:
        plan = Sort(
            plan, tuple([replace(key, expression=columns[key.expression]) for key in order])
        )
    return Query(plan, tuple(result), tuple([output.name for output in outputs]))
