"""Bind CTEs, and place their plans.

Each use is first a SharedScan. When the whole statement is bound and the uses are counted, a CTE
with one use takes the place of its scan, and the others go into With nodes at the very top. A CTE
that reads a column of an enclosing query cannot go there, and is bound anew for each use.
"""

from olap import types
from olap.binder import queries
from olap.binder.scope import CommonTable, Context, Definition
from olap.late import on_first_use
from olap.plan.expressions import Column
from olap.plan.nodes import Plan, Project, Query, SharedScan, With
from olap.plan.traversal import map_children
from olap.sql import syntax

with on_first_use():
    from olap.binder import recursion


def declare(tables: tuple[syntax.CommonTable, ...], context: Context) -> Context:
    """The context in which these CTEs are known. Each of them knows those before it."""
    for node in tables:
        known = {**context.common_tables, node.name.lower(): CommonTable(node, context)}
        context = context._replace(common_tables=known)
    return context


def use(table: CommonTable) -> Query:
    node = table.syntax
    if table.definition is None:
        reads = table.context.varying_reads()
        query = _bind(table)
        if table.context.varying_reads() > reads or node.materialized is False:
            return query
        table.definition = Definition(Column(node.name, types.NULL), query, bool(node.materialized))
        table.context.definitions.append(table.definition)
    table.definition.uses += 1
    query = table.definition.query
    return shared_scan(table.definition.key, query.outputs, query.names)


def shared_scan(key: Column, columns: tuple[Column, ...], names: tuple[str, ...]) -> Query:
    fresh = {column: column.fresh() for column in columns}
    scan = SharedScan(key, {new: old for old, new in fresh.items()})
    return Query(scan, tuple([fresh[column] for column in columns]), names)


def _bind(table: CommonTable) -> Query:
    node, body = table.syntax, table.syntax.query.body
    if node.recursive and isinstance(body, syntax.SetOperation) and body.word == "UNION":
        return renamed(recursion.bind_recursive(table, body), node.column_names)
    return renamed(queries.bind(node.query, table.context), node.column_names)


def renamed(query: Query, first_names: tuple[str, ...]) -> Query:
    names = first_names[: len(query.names)]
    return Query(query.plan, query.outputs, names + query.names[len(names) :])


def place_definitions(plan: Plan, definitions: list[Definition]) -> Plan:
    single = {d.key: d.query.plan for d in definitions if d.uses == 1 and not d.is_materialized}
    plan = _inline(single, plan)
    for definition in reversed(definitions):
        if definition.key not in single:
            rows = _inline(single, definition.query.plan)
            plan = With(definition.key, rows, plan, definition.is_materialized)
    return plan


def _inline(plans: dict[Column, Plan], node: Plan) -> Plan:
    if isinstance(node, SharedScan) and node.key in plans:
        return Project(_inline(plans, plans[node.key]), dict(node.sources))
    return map_children(node, lambda child: _inline(plans, child)) if plans else node
