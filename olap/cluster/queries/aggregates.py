"""Distribute an aggregation: each slot reduces its own rows, and the results are merged."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from olap.cluster.queries.fragments import Inbox, Movement
from olap.cluster.queries.partials import Steps, adds_up, heeds_order, in_steps, is_exact
from olap.cluster.queries.placement import Placed, Scheme, gathered, hash_keys, renamed, shuffled
from olap.cluster.queries.sources import stays_home
from olap.functions import is_volatile
from olap.optimizer.estimates import Estimator
from olap.plan.expressions import (
    AggregateCall,
    Call,
    Case,
    Cast,
    Coalesce,
    Column,
    Expression,
    Literal,
    conjunction,
)
from olap.plan.nodes import Aggregate, Filter, Plan, Project, Scan, Unnest
from olap.plan.traversal import expressions_of, passing_through, with_children
from olap.types import BIGINT, BOOLEAN, INTEGER, list_of

# Partial results. So many are merged in one place sooner than another round of tasks has begun.
FEW_ROWS = 100_000
_REPEATED_ROWS = 20_000

_Calls = Mapping[Column, AggregateCall]


def place_aggregate(node: Aggregate, child: Placed, estimator: Estimator) -> Placed:
    """`child` has the rows of `node.child`."""
    return _Planner(node, estimator).place(node, child)


def merged_everywhere(rows: Placed) -> Plan | None:
    """For a small merge whose result all slots need: each does it, which saves a round of tasks.

    Only if all are sure to get the very same rows.
    """
    if rows.spread is not None:
        return None
    above, node = [], rows.plan
    while isinstance(node, Project | Filter | Aggregate):
        if any(is_volatile(each) or stays_home(each) for each in expressions_of(node)):
            return None
        if isinstance(node, Aggregate) and not is_exact(node):
            return None
        above.append(node)
        node = node.child
    if not (above and isinstance(node, Scan) and isinstance(inbox := node.table, Inbox)):
        return None
    if inbox.source.rows > _REPEATED_ROWS:
        return None
    plan: Plan = replace(node, table=replace(inbox, movement=Movement.BROADCAST))
    for each in reversed(above):
        plan = with_children(each, [plan])
    return plan


class _Planner:
    def __init__(self, node: Aggregate, estimator: Estimator) -> None:
        self._node, self._estimator = node, estimator
        self._groups = estimator.rows(node)
        # What each key that is made here has the values of, in the node's input.
        self._origins: dict[Expression, Expression] = {}

    def place(self, node: Aggregate, child: Placed) -> Placed:
        if child.spread is None or (node.groups and child.keeps_together(node.groups.values())):
            return self._finished(node, child)
        calls = node.aggregates.values()
        distinct = [call for call in calls if call.distinct]
        if any(in_steps(call) is None for call in calls):
            return self._finished(node, self._regrouped(child, list(node.groups.values())))
        if all(child.keeps_together([*node.groups.values(), *c.arguments]) for c in distinct):
            return self._in_two_steps(node, child)
        if any(map(heeds_order, calls)) or any(map(is_volatile, expressions_of(node))):
            return self._finished(node, self._regrouped(child, list(node.groups.values())))
        return self._distinct_first(node, child)

    def _finished(self, node: Aggregate, child: Placed) -> Placed:
        keyings = renamed(child.keyings, node.groups)
        return Placed(with_children(node, [child.plan]), child.spread, keyings, self._groups)

    def _regrouped(self, rows: Placed, keys: Sequence[Expression]) -> Placed:
        """So that those which agree in the keys are together."""
        assert rows.spread is not None
        width = rows.spread.width
        if rows.rows <= FEW_ROWS or not (keys := hash_keys(keys, self._distinct, width)):
            return gathered(rows)
        return shuffled(rows, Scheme.by_hash(width, keys), keys)

    def _distinct(self, key: Expression) -> float:
        while key in self._origins:
            key = self._origins[key]
        return self._estimator.spread(self._node.child, key).distinct

    def _partial(
        self, child: Placed, keys: Mapping[Column, Expression], calls: _Calls, groups: float
    ) -> Placed:
        assert child.spread is not None
        plan = Aggregate(child.plan, dict(keys), dict(calls))
        return Placed(plan, child.spread, (), min(child.rows, groups * len(child.spread.slots)))

    def _fresh_keys(
        self, node: Aggregate
    ) -> tuple[dict[Column, Expression], dict[Column, Expression]]:
        """The groups of the first step, and those of the second."""
        fresh = {column: column.fresh() for column in node.groups}
        first = {fresh[column]: key for column, key in node.groups.items()}
        self._origins.update(first.items())
        return first, dict(fresh)

    def _in_two_steps(self, node: Aggregate, child: Placed) -> Placed:
        first, second = self._fresh_keys(node)
        steps = _steps_of(node.aggregates)
        partial = self._partial(child, first, _partials(steps), self._groups)
        rows = self._regrouped(partial, list(first))
        finals, counts = _finals(steps)
        merged = self._finished(Aggregate(rows.plan, second, finals), rows)
        return _with_counts(merged, node, counts)

    def _distinct_first(self, node: Aggregate, child: Placed) -> Placed:
        """Each slot drops its duplicates, and the values are then spread so that none is in two.

        Several kinds of value are kept in rows of their own, or all their combinations would be.
        """
        distinct = {c: call for c, call in node.aggregates.items() if call.distinct}
        plain = {c: call for c, call in node.aggregates.items() if not call.distinct}
        assert all(map(adds_up, distinct.values()))
        values = {(call.arguments[0], call.filter): None for call in distinct.values()}
        plan: Plan = child.plan
        turns: list[Expression | None] = [None]
        if len(values) > 1:
            turn = Column("turn", INTEGER)
            plan = Unnest(plan, {turn: Literal(tuple(range(len(values))), list_of(INTEGER))})
            turns = [Call("=", (turn, Literal(n, INTEGER)), BOOLEAN) for n in range(len(values))]
        first, second = self._fresh_keys(node)
        columns, combinations = {}, 0.0
        for (value, condition), is_turn in zip(values, turns, strict=True):
            column = columns[value, condition] = Column("distinct", value.type)
            first[column] = _only_if(value, _both(is_turn, condition))
            self._origins[column] = value
            combinations += self._estimator.groups(node.child, [*node.groups.values(), value])
        steps = _steps_of(
            {c: replace(a, filter=_both(turns[0], a.filter)) for c, a in plain.items()}
        )
        partial = self._partial(child._replace(plan=plan), first, _partials(steps), combinations)
        finals, counts = _finals(steps)
        for column, call in distinct.items():
            held = columns[call.arguments[0], call.filter]
            finals[column] = replace(call, arguments=(held,), filter=None)
        has_many_groups = bool(second) and self._groups > FEW_ROWS
        rows = self._regrouped(partial, list(second.values()) if has_many_groups else list(first))
        rest = Aggregate(rows.plan, second, finals)
        is_whole = rows.spread is None or (second and rows.keeps_together(second.values()))
        merged = self._finished(rest, rows) if is_whole else self._in_two_steps(rest, rows)
        return _with_counts(merged, node, counts)


def _both(*conditions: Expression | None) -> Expression | None:
    given = tuple([each for each in conditions if each is not None])
    return conjunction(given) if given else None


def _only_if(value: Expression, condition: Expression | None) -> Expression:
    if condition is None:
        return value
    return Case(((condition, value),), Literal(None, value.type), value.type)


def _steps_of(calls: _Calls) -> dict[Column, Steps]:
    steps = {column: each for column, call in calls.items() if (each := in_steps(call))}
    assert len(steps) == len(calls)
    return steps


def _partials(steps: Mapping[Column, Steps]) -> dict[Column, AggregateCall]:
    return {column: call for each in steps.values() for column, call in each.partials.items()}


def _finals(
    steps: Mapping[Column, Steps],
) -> tuple[dict[Column, AggregateCall], dict[Column, Expression]]:
    """The calls of the last step, and how each count follows from its sum."""
    finals: dict[Column, AggregateCall] = {}
    counts: dict[Column, Expression] = {}
    for column, (_, final) in steps.items():
        if final.name == "sum" and column.type == BIGINT:
            total = Column(column.name, final.type)
            finals[total] = final
            counts[column] = Coalesce((Cast(total, BIGINT), Literal(0, BIGINT)), BIGINT)
        else:
            finals[column] = final
    return finals, counts


def _with_counts(merged: Placed, node: Aggregate, counts: dict[Column, Expression]) -> Placed:
    if not counts:
        return merged
    return merged.under(Project(merged.plan, passing_through(node.columns) | counts))
