"""Bind CTEs, and place their plans.

Each use is first a SharedScan. When the whole statement is bound and the uses are counted, a CTE
with one use takes the place of its scan, and the others go into With nodes at the very top. A CTE
that reads a column of an enclosing query cannot go there, and is bound anew for each use.
"""

from olap import types
from olap.binder import queries
from olap.binder.scope import CommonTable, Context, Definition
from olap.plan.expressions import Column
from olap.plan.nodes import Plan, Project, Query, SharedScan, With
from olap.plan.traversal import map_children
from olap.sql import syntax


def declare(tables: tuple[syntax.CommonTable, ...], context: Context) -> Context:
    """The context in which these CTEs are known. Each of them knows those before it."""
    for node in tables:
        table = CommonTable(node, context)
        context = context._replace(
            common_tables={**context.common_tables, node.name.lower(): table}
        )
        if node.recursive:
            table.context = context
    return context


def use(table: CommonTable) -> Query:
    if table.definition is None:
        reads = table.context.outer_reads()
        query = _bind(table)
        if table.context.outer_reads() > reads:
            return query
        table.definition = Definition(Column(table.syntax.name, types.NULL), query)
        table.context.definitions.append(table.definition)
    definition = table.definition
    definition.uses += 1
    fresh = {column: column.fresh() for column in definition.query.outputs}
    scan = SharedScan(definition.key, {new: old for old, new in fresh.items()})
    outputs = tuple([fresh[column] for column in definition.query.outputs])
    return Query(scan, outputs, definition.query.names)


def _bind(table: CommonTable) -> Query:
    node = table.syntax
    if table.is_being_bound:
        raise table.context.unsupported("a recursive CTE", node)
    table.is_being_bound = True
    query = queries.bind(node.query, table.context)
    table.is_being_bound = False
    names = node.column_names[: len(query.names)]
    return Query(query.plan, query.outputs, names + query.names[len(names) :])


def place_definitions(plan: Plan, definitions: list[Definition]) -> Plan:
    single = {each.key: each.query.plan for each in definitions if each.uses == 1}
    plan = _inline(single, plan)
    for definition in reversed(definitions):
        if definition.uses > 1:
            plan = With(definition.key, _inline(single, definition.query.plan), plan)
    return plan


def _inline(plans: dict[Column, Plan], node: Plan) -> Plan:
    if isinstance(node, SharedScan) and node.key in plans:
        return Project(_inline(plans, plans[node.key]), dict(node.sources))
    return map_children(node, lambda child: _inline(plans, child)) if plans else node
