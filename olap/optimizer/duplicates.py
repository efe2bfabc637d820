"""Stop a join from repeating rows where nothing counts them."""

from typing import TypeAlias

from olap.functions import is_volatile
from olap.optimizer.properties import FLIPPED, ONLY_TESTS_RIGHT, ignores_order
from olap.plan.expressions import AggregateCall, Column, columns_in
from olap.plan.nodes import Aggregate, Filter, Join, JoinKind, Plan, Project, SharedScan, With
from olap.plan.traversal import expressions_of, map_children, with_children

# The columns of which only the set of combinations matters above. None where every row counts.
_Read: TypeAlias = frozenset[Column] | None

_IGNORE_DUPLICATES = frozenset({"min", "max", "bool_and", "bool_or", "bit_and", "bit_or"})


def inner_to_semi(plan: Plan) -> Plan:
    """x IN (SELECT a.k FROM a JOIN b ...)  ->  x IN (SELECT a.k FROM a SEMI JOIN b ...)

    IN, EXISTS, DISTINCT, `min` and `max` do not see how often a row comes. Below them, a side
    that gives no column only says which rows have a partner. The order of joins stays as chosen.
    """
    return _Walk().rewrite(plan, None)


class _Walk:
    def __init__(self) -> None:
        self._counted: set[Column] = (
            set()
        )  # the keys of the shared plans whose rows a reader counts

    def rewrite(self, plan: Plan, read: _Read) -> Plan:
        match plan:
            case Join():
                return self._join(plan, read)
            case Project() | Filter():
                read = _with_own(read, plan)
            case Aggregate() if all(
                map(ignores_duplicates, plan.aggregates.values())
            ) and ignores_order(plan):
                read = _with_own(frozenset(), plan)
            case With(key, definition, body):
                body = self.rewrite(body, read)
                stored = None if key in self._counted else frozenset(definition.columns)
                return _over(plan, self.rewrite(definition, stored), body)
            case SharedScan() if read is None:
                self._counted.add(plan.key)
            case _:
                read = None
        return map_children(plan, lambda child: self.rewrite(child, read))

    def _join(self, join: Join, read: _Read) -> Plan:
        kind, below = join.kind, _with_own(read, join)
        if kind is JoinKind.INNER and join.conditions and read is not None and below is not None:
            if read.isdisjoint(join.right.columns):
                join = Join(JoinKind.SEMI, join.left, join.right, join.conditions)
            elif read.isdisjoint(join.left.columns):
                join = Join(JoinKind.RIGHT_SEMI, join.left, join.right, join.conditions)
        left = right = below
        if join.kind in ONLY_TESTS_RIGHT:
            right = _with_own(frozenset(), join)
        elif FLIPPED.get(join.kind) in ONLY_TESTS_RIGHT:
            left = _with_own(frozenset(), join)
        elif join.kind is JoinKind.SINGLE:
            right = None
        return _over(join, self.rewrite(join.left, left), self.rewrite(join.right, right))


def ignores_duplicates(call: AggregateCall) -> bool:
    return (call.distinct or call.name in _IGNORE_DUPLICATES) and len(call.arguments) == 1


def _with_own(read: _Read, plan: Plan) -> _Read:
    if read is None:
        return None
    expressions = expressions_of(plan)
    return None if any(map(is_volatile, expressions)) else read.union(columns_in(*expressions))


def _over(plan: Join | With, first: Plan, second: Plan) -> Plan:
    former = (plan.left, plan.right) if isinstance(plan, Join) else (plan.definition, plan.body)
    return plan if (first, second) == former else with_children(plan, (first, second))
