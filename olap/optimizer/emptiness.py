"""Replace what is known to give no rows by a Values without any, so that nothing is read for it."""

from olap.optimizer.properties import FLIPPED
from olap.plan.expressions import FALSE, Column, Expression, Literal
from olap.plan.nodes import (
    Aggregate,
    Filter,
    Join,
    JoinKind,
    Limit,
    LimitBy,
    Plan,
    Project,
    Sort,
    UnionAll,
    Unnest,
    Values,
    Window,
)
from olap.plan.traversal import passing_through


def empty(plan: Plan) -> Values:
    """A plan with the same columns and no rows."""
    return Values(plan.columns, ())


def _is_empty(plan: Plan) -> bool:
    return isinstance(plan, Values) and not plan.rows


def propagate_emptiness(
    plan: Filter | Project | Aggregate | Sort | Limit | LimitBy | Window | Unnest | Join | UnionAll,
) -> Plan:
    """Filter(Empty)  ->  Empty;  LeftJoin(x, Empty)  ->  x with NULLs

    No rows come of none, but for the kept side of a join and an aggregate without keys.
    """
    match plan:
        case Join():
            return _join(plan) if _is_empty(plan.left) or _is_empty(plan.right) else plan
        case UnionAll():
            return _union(plan)
        case Limit(count=0) | LimitBy(count=0):
            return empty(plan)
        case Aggregate() if not plan.groups:
            return plan
    return empty(plan) if _is_empty(plan.child) else plan


def _join(join: Join) -> Plan:
    kind, kept, gone = join.kind, join.left, join.right
    if not _is_empty(gone):
        if kind not in FLIPPED:
            return empty(join)
        kind, kept, gone = FLIPPED[kind], gone, kept
    if kind is JoinKind.ANTI:
        return kept
    constants: dict[Column, Expression]
    if join.mark is not None:
        constants = {join.mark.column: FALSE}
    elif kind in (JoinKind.LEFT, JoinKind.FULL, JoinKind.SINGLE):
        constants = {column: Literal(None, column.type) for column in gone.columns}
    else:
        return empty(join)
    return Project(kept, passing_through(kept.columns) | constants)


def _union(union: UnionAll) -> Plan:
    kept = [index for index, plan in enumerate(union.inputs) if not _is_empty(plan)]
    if not kept:
        return empty(union)
    if len(kept) == 1:
        outputs: dict[Column, Expression] = {c: each[kept[0]] for c, each in union.sources.items()}
        return Project(union.inputs[kept[0]], outputs)
    if len(kept) == len(union.inputs):
        return union
    sources = {c: tuple(each[index] for index in kept) for c, each in union.sources.items()}
    return UnionAll(tuple(union.inputs[index] for index in kept), sources)
