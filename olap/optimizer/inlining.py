"""Compute a CTE again for each of its readers, where storing its rows would cost more."""

from functools import partial

from olap.optimizer.estimates import Estimator
from olap.optimizer.outlines import is_repeatable
from olap.optimizer.pushdown import push_filters
from olap.plan.clustering import ClusteredTable
from olap.plan.expressions import Column, columns_in, substitute
from olap.plan.nodes import Filter, Join, Plan, Project, Scan, SharedScan, UnionAll, With
from olap.plan.traversal import (
    children,
    expressions_of,
    map_children,
    map_expressions,
    rewrite_upwards,
    walk_plan,
)

_MOST_READERS = 3
_LEAST_ROWS = 100_000
_LEAST_SHARE = 0.25  # of the rows that it reads; a CTE that keeps fewer is worth storing


def inline_shared_plans(plan: Plan) -> Plan:
    """With(a JOIN b, two SharedScans)  ->  a JOIN b, in the place of each

    Conditions and runtime filters can then reach its scans. Only for a large CTE that filters and
    joins stored tables, keeps much of them, is not volatile and is not MATERIALIZED.
    """
    return rewrite_upwards(plan, lambda node: _inlined(node) if type(node) is With else node)


def _inlined(plan: With) -> Plan:
    nodes = list(walk_plan(plan.definition))
    if plan.is_materialized or not all(map(_is_cheap, nodes)):
        return plan
    tables = [node.table for node in nodes if type(node) is Scan]
    read = sum(table.estimate_rows() for table in tables)
    if read < _LEAST_ROWS or not all(isinstance(table, ClusteredTable) for table in tables):
        return plan
    readers = [n for n in walk_plan(plan.body) if type(n) is SharedScan and n.key == plan.key]
    if len(readers) > _MOST_READERS or not is_repeatable(plan.definition):
        return plan
    if any(map(_reads_outer_row, nodes)):
        return plan
    definition = push_filters(plan.definition)
    if Estimator().rows(definition) < max(_LEAST_ROWS, _LEAST_SHARE * read):
        return plan
    return rewrite_upwards(plan.body, partial(_in_place_of_reader, plan.key, definition))


def _is_cheap(node: Plan) -> bool:
    return isinstance(node, Scan | Filter | Project | UnionAll) or (
        isinstance(node, Join) and node.mark is None
    )


def _reads_outer_row(node: Plan) -> bool:
    given = set(node.positions) if isinstance(node, Scan) else set()
    given.update(*[child.columns for child in children(node)])
    return not given.issuperset(columns_in(*expressions_of(node)))


def _in_place_of_reader(key: Column, definition: Plan, node: Plan) -> Plan:
    if type(node) is not SharedScan or node.key != key:
        return node
    # With the reader's own columns, no projection is left to keep joins from being reordered.
    fresh = {source: column for column, source in node.sources.items()}
    copy = _copied(fresh, definition)
    return Project(copy, {column: fresh[source] for column, source in node.sources.items()})


def _copied(fresh: dict[Column, Column], plan: Plan) -> Plan:
    """The plan with columns of its own, which are added to `fresh`."""

    def own(column: Column) -> Column:
        if column not in fresh:
            fresh[column] = column.fresh()
        return fresh[column]

    plan = map_children(plan, partial(_copied, fresh))
    match plan:
        case Scan():
            positions = {own(column): position for column, position in plan.positions.items()}
            plan = Scan(plan.table, tuple(map(own, plan.columns)), positions, plan.filters)
        case Project():
            plan = Project(plan.child, {own(c): each for c, each in plan.outputs.items()})
        case UnionAll():
            sources = {own(c): tuple(map(own, each)) for c, each in plan.sources.items()}
            plan = UnionAll(plan.inputs, sources)
    return map_expressions(plan, lambda each: substitute(each, fresh))
