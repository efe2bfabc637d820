"""Bind one SELECT, and stack its plan in the order in which its clauses take effect.

FROM, WHERE, the groups, HAVING, the select list, DISTINCT, ORDER BY, DISTINCT ON.
"""

from collections.abc import Sequence
from dataclasses import replace

from olap.binder import expressions, grouping, ordering, select_list, sources, subqueries
from olap.binder.namespace import Entry, Namespace
from olap.binder.scope import Clause, Context, Scope
from olap.functions import is_volatile
from olap.plan.expressions import Column, Expression, conjuncts
from olap.plan.nodes import Aggregate, LimitBy, Plan, Project, Query, Sort, SortKey, Values
from olap.sql import syntax

_SELECT = Clause("SELECT", allows_aggregates=True)
_WHERE = Clause("WHERE")
_HAVING = Clause("HAVING", allows_aggregates=True)
_ORDER_BY = Clause("ORDER BY", allows_aggregates=True)
_DISTINCT_ON = Clause("DISTINCT ON", allows_aggregates=True)


def one_row() -> Plan:
    """What a SELECT without FROM reads."""
    return Values((), ((),))


def bind_select(
    node: syntax.Select, order_by: tuple[syntax.Ordering, ...], context: Context
) -> Query:
    if node.source is None:
        plan, namespace = one_row(), Namespace()
    else:
        plan, namespace = sources.bind_source(node.source, context)
    # The select list goes first, since every other clause may use its aliases.
    scope = Scope(context, namespace, _SELECT)
    outputs = select_list.bind_select_list(node, scope)
    if node.where is not None:
        scope.clause = _WHERE
        conditions = conjuncts(expressions.bind_condition(node.where, scope))
        plan = subqueries.filtered(plan, conditions, scope)

    keys = grouping.bind_groups(node, outputs, scope)
    having: tuple[Expression, ...] = ()
    if node.having is not None:
        scope.clause, scope.groups = _HAVING, keys
        having = conjuncts(expressions.bind_condition(node.having, scope))
    scope.clause, scope.groups = _ORDER_BY, None
    order = ordering.bind_order(order_by, outputs, scope)
    scope.clause = _DISTINCT_ON
    distinct_on = [ordering.bind_key(key, outputs, scope) for key in node.distinct_on]

    if keys is not None or scope.aggregates:
        plan, over_groups = grouping.aggregate(plan, keys or [], scope, node)
        outputs = [Entry(each.name, over_groups(each.expression), "") for each in outputs]
        order = [replace(key, expression=over_groups(key.expression)) for key in order]
        distinct_on = [over_groups(key) for key in distinct_on]
        plan = subqueries.filtered(plan, [over_groups(each) for each in having], scope)

    if node.distinct:
        values = {output.expression for output in outputs}
        if all(key.expression in values for key in order):
            return _distinct(plan, outputs, order, scope)
        distinct_on = [output.expression for output in outputs]  # a key of the order is not shown
    return project(plan, outputs, order, distinct_on, scope)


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
