"""Move each condition as close to the tables as it can go.

Invariant: a condition that can fail stays behind those that came before it in the same place, and
does not leave its query block for a place below a join. There it would meet rows that a subquery
had already thrown out. Within one block it sinks through joins, as it does in DuckDB.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from olap.functions import can_fail, is_volatile
from olap.optimizer.properties import PADS_LEFT, PADS_RIGHT, equal_means_identical
from olap.plan.expressions import (
    Call,
    Column,
    Expression,
    Literal,
    columns_in,
    conjuncts,
    substitute,
    walk,
)
from olap.plan.nodes import (
    Aggregate,
    AsofJoin,
    DependentJoin,
    Filter,
    Join,
    JoinKind,
    LimitBy,
    Plan,
    Project,
    Scan,
    Sort,
    UnionAll,
    Unnest,
    Window,
    With,
)
from olap.plan.traversal import children, rewrite_upwards, with_children

# The kinds of join that drop a row of that side when it has no partner.
NEEDS_LEFT_MATCH = frozenset(JoinKind) - {
    JoinKind.LEFT,
    JoinKind.FULL,
    JoinKind.ANTI,
    JoinKind.SINGLE,
    JoinKind.MARK,
}
NEEDS_RIGHT_MATCH = frozenset(JoinKind) - {JoinKind.RIGHT, JoinKind.FULL, JoinKind.RIGHT_ANTI}
# A condition takes in the definitions of what it reads, and could so double at each projection.
_MAX_OPERATIONS = 32


class _Condition(NamedTuple):
    expression: Expression
    columns: frozenset[Column]


def push_filters(plan: Plan) -> Plan:
    """Filter(a.x = b.x AND a.y > 0, Cross(a, b))  ->  Join(a.x = b.x, Scan(a, a.y > 0), b)

    A condition enters subqueries, views, unions and the sides of a join that are not padded, and
    passes a grouping or a window if it reads only their keys. It never passes a LIMIT.
    """
    return rewrite_upwards(plan, push_own_conditions)


def filtered(plan: Plan, conditions: Iterable[Expression]) -> Plan:
    """The plan with further conditions on its columns, each as low as it can go."""
    return _sink(plan, _analysed(conditions))


def _analysed(conditions: Iterable[Expression]) -> list[_Condition]:
    parts = [part for condition in conditions for part in conjuncts(condition)]
    return [_Condition(part, frozenset(columns_in(part))) for part in parts]


def _belongs_to(condition: _Condition, columns: set[Column]) -> bool:
    return condition.columns <= columns and not is_volatile(condition.expression)


def push_own_conditions(plan: Plan) -> Plan:
    """Moves the conditions of this node only."""
    if isinstance(plan, Filter):
        # A condition on outer columns stays high, where decorrelation looks for it.
        own = set(plan.child.columns)
        moving, staying = [], []
        for condition in _analysed(plan.conditions):
            if _belongs_to(condition, own):
                moving.append(condition)
            else:
                staying.append(condition)
        return _place(_sink(plan.child, moving), staying) if moving else plan
    if isinstance(plan, Join | DependentJoin) and plan.conditions:
        return _push_join_conditions(plan)
    return plan


def _push_join_conditions(join: Join | DependentJoin) -> Plan:
    left, right = set(join.left.columns), set(join.right.columns)
    to_left, to_right, kept = [], [], []
    for condition in _analysed(join.conditions):
        if join.kind in NEEDS_LEFT_MATCH and _belongs_to(condition, left):
            to_left.append(condition)
        elif join.kind in NEEDS_RIGHT_MATCH and _belongs_to(condition, right):
            to_right.append(condition)
        else:
            kept.append(condition)
    if not to_left and not to_right and len(kept) == len(join.conditions):
        return join
    sides = _sink(join.left, to_left), _sink(join.right, to_right)
    return type(join)(join.kind, *sides, _expressions(kept), join.mark)


def _sink(plan: Plan, conditions: list[_Condition]) -> Plan:
    if not conditions:
        return plan
    match plan:
        case Join() | DependentJoin():
            return _sink_into_join(plan, conditions)
        case Scan():
            filters = _appended(plan.filters, conditions)
            return Scan(plan.table, plan.columns, plan.positions, filters)
        case Project():
            return _sink_through(plan, plan.outputs, conditions)
        case Aggregate() if plan.groups:
            return _sink_through(plan, _exact_keys(plan.groups), conditions)
        case LimitBy():
            keys = {key: key for key in plan.keys if isinstance(key, Column)}
            return _sink_through(plan, _exact_keys(keys), conditions)
        case Window():
            keys = {key: key for key in plan.partition_by if isinstance(key, Column)}
            return _sink_through(plan, _exact_keys(keys), conditions)
        case Unnest():
            return _sink_into_first_input(plan, conditions)
        case AsofJoin() if plan.kind not in PADS_LEFT:
            return _sink_into_first_input(plan, conditions)
        case Filter():
            passing = [c for c in conditions if not can_fail(c.expression) or _is_key(c.expression)]
            child = _sink(plan.child, passing)
            behind = [condition for condition in conditions if condition not in passing]
            return _place(_place(child, _analysed(plan.conditions)), behind)
        case Sort():
            return Sort(_sink(plan.child, conditions), plan.keys)
        case With():
            return With(plan.key, plan.definition, _sink(plan.body, conditions))
        case UnionAll():
            return _sink_into_union(plan, conditions)
    return _place(plan, conditions)


def _sink_into_join(join: Join | DependentJoin, conditions: list[_Condition]) -> Plan:
    left = set() if join.kind in PADS_LEFT else set(join.left.columns)
    right = set() if join.kind in PADS_RIGHT else set(join.right.columns)
    to_left, to_right, rest = [], [], []
    for condition in conditions:
        if not condition.columns:
            rest.append(condition)
        elif condition.columns <= left:
            to_left.append(condition)
        elif condition.columns <= right:
            to_right.append(condition)
        else:
            rest.append(condition)
    sides = _sink(join.left, to_left), _sink(join.right, to_right)
    if join.kind is JoinKind.INNER:
        return type(join)(join.kind, *sides, _appended(join.conditions, rest))
    return _place(with_children(join, sides) if to_left or to_right else join, rest)


def _sink_through(
    plan: Project | Aggregate | LimitBy | Window,
    definitions: Mapping[Column, Expression],
    conditions: list[_Condition],
) -> Plan:
    passing, staying = [], []
    for condition in conditions:
        if all(column in definitions for column in condition.columns):
            below = substitute(condition.expression, definitions)
            if not _has_outgrown(condition.expression, below) and _may_enter(below, plan.child):
                passing.append(below)
                continue
        staying.append(condition)
    if not passing:
        return _place(plan, staying)
    # In a correlated subquery, a definition may bring in outer columns.
    child = push_own_conditions(Filter(plan.child, tuple(passing)))
    return _place(with_children(plan, [child]), staying)


def _sink_into_first_input(plan: Unnest | AsofJoin, conditions: list[_Condition]) -> Plan:
    """The node may drop rows of that input, which a condition that can fail must not meet."""
    first, *others = children(plan)
    own = set(first.columns)
    passing = [c for c in conditions if c.columns <= own and not can_fail(c.expression)]
    staying = [condition for condition in conditions if condition not in passing]
    return _place(
        with_children(plan, [_sink(first, passing), *others]) if passing else plan, staying
    )


def _sink_into_union(union: UnionAll, conditions: list[_Condition]) -> Plan:
    passing = [c for c in conditions if _may_enter(c.expression, union)]
    inputs = []
    for index, plan in enumerate(union.inputs):
        renamed = {column: sources[index] for column, sources in union.sources.items()}
        inputs.append(filtered(plan, [substitute(c.expression, renamed) for c in passing]))
    staying = [condition for condition in conditions if condition not in passing]
    return _place(UnionAll(tuple(inputs), union.sources) if passing else union, staying)


def _exact_keys(keys: Mapping[Column, Expression]) -> dict[Column, Expression]:
    return {column: key for column, key in keys.items() if equal_means_identical(column.type)}


def _has_outgrown(old: Expression, new: Expression) -> bool:
    if new is old:
        return False
    size = _operations(new)
    return size > _MAX_OPERATIONS and size > _operations(old)


def _operations(expression: Expression) -> int:
    return sum(not isinstance(part, Column | Literal) for part in walk(expression))


def _may_enter(condition: Expression, block: Plan) -> bool:
    if is_volatile(condition):
        return False
    return not can_fail(condition) or _is_key(condition) or not _has_join(block)


def _is_key(condition: Expression) -> bool:
    """A possible join key always sinks: to hold it back would leave a cross product below."""
    match condition:
        case Call("=", (left, right)):
            first, second = columns_in(left), columns_in(right)
            return bool(first and second) and set(first).isdisjoint(second)
    return False


def _has_join(plan: Plan) -> bool:
    return isinstance(plan, Join | DependentJoin) or any(map(_has_join, children(plan)))


def _place(plan: Plan, conditions: list[_Condition]) -> Plan:
    if not conditions:
        return plan
    if isinstance(plan, Filter):
        return Filter(plan.child, (*plan.conditions, *_expressions(conditions)))
    return Filter(plan, _expressions(conditions))


def _appended(old: tuple[Expression, ...], new: list[_Condition]) -> tuple[Expression, ...]:
    return (*old, *(each for each in _expressions(new) if each not in old))


def _expressions(conditions: list[_Condition]) -> tuple[Expression, ...]:
    return tuple([condition.expression for condition in conditions])
