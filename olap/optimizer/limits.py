"""Rules that apply a LIMIT early."""

from olap.plan.expressions import Column, Literal, substitute
from olap.plan.nodes import Limit, Plan, Project, Sort, SortKey, TopN


def push_limit(plan: Limit) -> Plan:
    """Limit(Project(x))  ->  Project(Limit(x))

    A projection keeps the number and the order of its rows.
    """
    below = plan.child
    if isinstance(below, Project):
        return Project(Limit(below.child, plan.count, plan.offset), below.outputs)
    return plan


def fuse_top_n(plan: Limit) -> Plan:
    """Limit(n, offset, Sort(keys, x))  ->  Limit(n, offset, TopN(keys, n + offset, x))

    No row ranked past n + offset can be returned, so none needs to be kept.
    """
    below = plan.child
    if plan.count is None or not isinstance(below, Sort):
        return plan
    top = TopN(below.child, below.keys, plan.count + plan.offset)
    return Limit(top, plan.count, plan.offset) if plan.offset else top


def project_after_top_n(plan: TopN) -> Plan:
    """TopN(Project(x))  ->  Project(TopN(x))

    Only where the keys need nothing that the projection computes.
    """
    below = plan.child
    if not isinstance(below, Project):
        return plan
    keys = tuple(
        SortKey(substitute(key.expression, below.outputs), key.descending, key.nulls_first)
        for key in plan.keys
    )
    if not all(isinstance(key.expression, Column | Literal) for key in keys):
        return plan
    return Project(TopN(below.child, keys, plan.count), below.outputs)
