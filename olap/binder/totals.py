"""Plan WITH TOTALS: a last row, with NULL keys, over the rows of the groups that pass HAVING.

ORDER BY and LIMIT do not see it, so it is a second query over the same tables.
"""

from dataclasses import replace

from olap import functions
from olap.binder import grouping, selects, set_operations, subqueries
from olap.binder.namespace import Entry
from olap.binder.scope import Context
from olap.plan.nodes import Join, JoinKind, Plan, Project, Query
from olap.sql import syntax


def with_totals(rows: Query, select: syntax.Select, node: syntax.Query, context: Context) -> Query:
    if select.having is not None and select.grouping_sets:
        raise context.unsupported("WITH TOTALS beside both HAVING and subtotals", select)
    plain = syntax.Query(node.span, select, named_values=node.named_values)
    clauses = selects.bind_clauses(select, plain, context)
    plan, scope, keys = clauses.plan, clauses.scope, clauses.keys
    if keys is None:
        raise context.error("WITH TOTALS needs GROUP BY or an aggregate", select)
    if scope.windows or scope.unnests:
        raise context.unsupported("WITH TOTALS beside a window function or UNNEST", select)
    if clauses.having and keys:
        passing = _passing_keys(select, plain, context)
        pairs = zip(keys, passing.columns, strict=True)
        alike = tuple([functions.bind_call("is_not_distinct_from", pair) for pair in pairs])
        plan = Join(JoinKind.SEMI, subqueries.attach(plan, keys, scope), passing, alike)
    plan, over_all = grouping.aggregate(plan, keys, scope, replace(select, grouping_sets=((),)))
    outputs = [Entry(each.name, over_all(each.expression), "") for each in clauses.outputs]
    totals = selects.project(plan, outputs, scope)
    sides = [
        set_operations.shaped(each.plan, each.outputs, rows.outputs) for each in (rows, totals)
    ]
    both = set_operations.union_all(sides, [column.fresh() for column in rows.outputs])
    return Query(both, both.columns, rows.names)


def _passing_keys(select: syntax.Select, node: syntax.Query, context: Context) -> Plan:
    clauses = selects.bind_clauses(select, node, context)
    keys, scope = clauses.keys or [], clauses.scope
    plan, over_groups = grouping.aggregate(clauses.plan, keys, scope, select)
    plan = subqueries.filtered(plan, [over_groups(each) for each in clauses.having], scope)
    return Project(plan, {scope.column_for("key", key): over_groups(key) for key in keys})
