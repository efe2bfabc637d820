"""Replace every dependent join by ordinary joins, innermost first.

To an inner subquery, the columns of queries further out are constants. They are still there
afterwards, and make its replacement a correlated part of the next subquery out.
"""

from olap.optimizer.correlation import Correlation, find_correlation, lift_conditions
from olap.optimizer.domain import Domain, same_values, with_empty_values
from olap.optimizer.properties import has_one_row
from olap.plan.expressions import TRUE
from olap.plan.nodes import (
    Aggregate,
    DependentJoin,
    Filter,
    Join,
    JoinKind,
    Limit,
    Plan,
    Project,
    SharedScan,
    Sort,
    Unnest,
    Values,
    With,
)
from olap.plan.traversal import expressions_of, passing_through, rewrite_upwards, with_children

_KEEPS_BOTH_SIDES = (JoinKind.INNER, JoinKind.LEFT, JoinKind.SINGLE)


def decorrelate(plan: Plan) -> Plan:
    """DependentJoin  ->  a Join that took over the correlated conditions, or one with a domain

    The subquery is computed for all outer values at once, each apart from the others. See below.
    """
    return rewrite_upwards(
        plan, lambda node: _decorrelate(node) if isinstance(node, DependentJoin) else node
    )


def check_subquery_once(join: Join) -> Plan:
    """SingleJoin(x, subquery)  ->  SingleJoin(x, SingleJoin(one row, subquery)), if uncorrelated

    Its value is the same for all rows, and can now be joined anywhere. As in DuckDB, a second row
    is an error even if x has none, which is why this cannot be switched off.
    """
    if join.kind is not JoinKind.SINGLE or join.conditions:
        return join
    if has_one_row(join.left) or has_one_row(join.right):
        return join
    return Join(join.kind, join.left, Join(join.kind, Values((), ((),)), join.right))


def _decorrelate(join: DependentJoin) -> Plan:
    if (inlined := _inlined(join)) is not None:
        return inlined
    subquery = join.right
    if join.kind not in _KEEPS_BOTH_SIDES and all(e == TRUE for e in expressions_of(join)):
        subquery = _for_existence(subquery)
    correlation = find_correlation(subquery, join.left)
    if lifted := lift_conditions(subquery, correlation):
        right, conditions = lifted
        return Join(join.kind, join.left, right, (*conditions, *join.conditions), join.mark)
    return _with_domain(join, subquery, correlation)


def _inlined(join: DependentJoin) -> Plan | None:
    """A subquery that has no table runs on the outer rows themselves, which keep their order."""
    if join.kind is JoinKind.INNER:
        steps: tuple[type[Project | Filter | Unnest], ...] = (Project, Filter, Unnest)
    elif join.kind in _KEEPS_BOTH_SIDES and not join.conditions:
        steps = (Project,)
    else:
        return None
    chain = []
    leaf = join.right
    while isinstance(leaf, steps):
        chain.append(leaf)
        leaf = leaf.child
    if not isinstance(leaf, Values) or leaf.rows != ((),):
        return None
    plan = join.left
    for step in reversed(chain):
        if isinstance(step, Project):
            plan = Project(plan, passing_through(join.left.columns) | step.outputs)
        else:
            plan = with_children(step, [plan])
    return Filter(plan, join.conditions) if join.conditions else plan


def _for_existence(plan: Plan) -> Plan:
    """Without the top nodes that have no say in whether there are rows."""
    match plan:
        case Project() | Sort():
            return _for_existence(plan.child)
        case Limit(offset=0) if plan.count != 0:
            return _for_existence(plan.child)
        case Aggregate() if plan.groups:
            return _for_existence(plan.child)
    return plan


def _with_domain(join: DependentJoin, subquery: Plan, correlation: Correlation) -> Plan:
    domain = Domain(join.left, subquery, correlation)
    outer = {column: column for column in correlation.columns}

    def left_side() -> Plan:
        if not domain.is_read:
            return join.left
        return SharedScan(domain.key, {column: column for column in join.left.columns})

    projections = []
    core = subquery
    while isinstance(core, Project):
        projections.append(core)
        core = core.child
    body: Plan
    is_scalar = join.kind in _KEEPS_BOTH_SIDES and not join.conditions
    if is_scalar and isinstance(core, Aggregate) and not core.groups and core in correlation.nodes:
        # One row for each outer row, so the outer side itself can supply the missing groups.
        grouped, carriers = domain.group(core)
        joined = Join(JoinKind.LEFT, left_side(), grouped, same_values(outer, carriers))
        body = with_empty_values(joined, core, grouped)
        for projection in reversed(projections):
            body = Project(body, passing_through(join.left.columns) | projection.outputs)
    else:
        right, carriers = domain.unnest(subquery)
        conditions = (*same_values(outer, carriers), *join.conditions)
        body = Join(join.kind, left_side(), right, conditions, join.mark)
    return With(domain.key, join.left, body) if domain.is_read else body
