"""A tree of joins as relations and the conditions between them, without an order.

A set of relations is an int with one bit for each. The right side of a left, semi, anti or mark
join is an attachment: such a join treats each left row on its own, so it commutes with inner joins
and filters. It may be applied to any set that has the columns that its conditions read.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import combinations
from typing import NamedTuple

from olap.functions import can_fail, is_volatile
from olap.optimizer.estimates import KEY_OPERATORS, Estimator, Spread, key_divisor
from olap.optimizer.properties import FLIPPED
from olap.plan.expressions import Call, Column, Expression, columns_in
from olap.plan.nodes import Filter, Join, JoinKind, Plan
from olap.plan.traversal import expressions_of
from olap.types import BOOLEAN

_ATTACHING = (JoinKind.LEFT, JoinKind.SEMI, JoinKind.ANTI, JoinKind.MARK)


class Attachment(NamedTuple):
    join: Join
    requires: int
    matches: float  # the share of pairs that pass its conditions


class KeyMember(NamedTuple):
    relation: int
    expression: Expression
    spread: Spread


@dataclass(slots=True, eq=False)
class Key:
    """Expressions, each of another relation, that are all equal. Any two of them make an edge."""

    operator: str
    members: list[KeyMember]  # by rising number of distinct values
    relations: int


class Predicate(NamedTuple):
    """A condition that is not part of a Key."""

    condition: Expression
    relations: int
    selectivity: float


class CompositeKey(NamedTuple):
    """Two relations that share several keys, which match more often than independent ones would."""

    first: int
    second: int
    keys: frozenset[Key]
    divisor: float


@dataclass(slots=True)
class JoinGraph:
    relations: dict[int, Plan] = field(default_factory=dict)
    attachments: dict[int, Attachment] = field(default_factory=dict)
    keys: list[Key] = field(default_factory=list)
    predicates: list[Predicate] = field(default_factory=list)
    composites: list[CompositeKey] = field(default_factory=list)

    def divisor(self, left: int, right: int) -> float:
        """One in how many pairs of rows of two sets pass the conditions between them."""
        factors = {}
        for key in self.keys:
            if key.relations & left and key.relations & right:
                # Equal columns keep the fewest values that any of them has.
                first = key.members[0].relation
                other = right if first & left else left if first & right else 0
                for member in key.members:
                    if member.relation & other:
                        factors[key] = member.spread.distinct
                        break
                    if not other and member.relation & (left | right):
                        other = right if member.relation & left else left
        divisor = 1.0
        if len(factors) > 1:
            for first, second, keys, limit in self.composites:
                pair = first | second
                if pair & left and pair & right and factors.keys() >= keys:
                    divisor *= min(limit, math.prod(factors.pop(key) for key in keys))
        divisor *= math.prod(factors.values())
        if self.predicates:
            for predicate in self.predicates_between(left, right):
                divisor /= predicate.selectivity
        return divisor

    def predicates_between(self, left: int, right: int) -> list[Predicate]:
        """Those that can be evaluated once the two sets are joined, and not before."""
        both = left | right
        return [
            each
            for each in self.predicates
            if not each.relations & ~both
            and each.relations & right
            and (each.relations & left or right in self.attachments)
        ]

    def conditions_between(self, left: int, right: int) -> tuple[Expression, ...]:
        conditions: list[Expression] = []
        for key in self.keys:
            if key.relations & left and key.relations & right:
                # The probe's column with the most values is where a runtime filter removes most.
                probe = [each.expression for each in key.members if each.relation & left][-1]
                build = next(each.expression for each in key.members if each.relation & right)
                conditions.append(Call(key.operator, (probe, build), BOOLEAN))
        return (*conditions, *(each.condition for each in self.predicates_between(left, right)))


def is_movable(plan: Plan) -> bool:
    """Whether the node dissolves into a graph. One that does not is a relation of the graph."""
    if isinstance(plan, Filter):
        if not isinstance(plan.child, Join) or not is_movable(plan.child):
            return False
        return not any(can_fail(each) or is_volatile(each) for each in plan.conditions)
    if not isinstance(plan, Join) or plan.kind in (JoinKind.FULL, JoinKind.SINGLE):
        return False
    return not any(map(is_volatile, expressions_of(plan)))


def build_graph(root: Plan, order: Callable[[Plan], Plan], estimator: Estimator) -> JoinGraph:
    """The graph of the movable nodes from `root` down. `order` is applied to each relation."""
    builder = _Builder(root, order, estimator)
    builder.dissolve(root)
    return builder.finish()


class _Builder:
    def __init__(self, root: Plan, order: Callable[[Plan], Plan], estimator: Estimator) -> None:
        self._root = root
        self._order = order
        self._estimator = estimator
        self._graph = JoinGraph()
        self._owners: dict[Column, int] = {}
        self._conditions: list[Expression] = []
        self._keys: dict[Expression, Key] = {}

    def dissolve(self, plan: Plan) -> int:
        if plan is not self._root and not is_movable(plan):
            return self._add_relation(plan)
        if isinstance(plan, Filter):
            relations = self.dissolve(plan.child)
        else:
            assert isinstance(plan, Join)
            if plan.kind is not JoinKind.INNER:
                return self._attach(plan)
            relations = self.dissolve(plan.left) | self.dissolve(plan.right)
        self._conditions += plan.conditions
        return relations

    def finish(self) -> JoinGraph:
        graph = self._graph
        for condition in self._conditions:
            if not self._add_key(condition):
                self._add_predicate(condition)
        pairs: dict[tuple[int, int], dict[Key, tuple[Spread, Spread]]] = {}
        for key in graph.keys:
            for first, second in combinations(sorted(key.members, key=_relation_of), 2):
                shared = pairs.setdefault((first.relation, second.relation), {})
                shared[key] = (first.spread, second.spread)
            key.members.sort(key=lambda member: member.spread[:2])
        graph.composites = [
            CompositeKey(*pair, frozenset(shared), key_divisor(list(shared.values())))
            for pair, shared in pairs.items()
            if len(shared) > 1
        ]
        return graph

    def _add_relation(self, plan: Plan) -> int:
        relation = 1 << len(self._graph.relations)
        self._graph.relations[relation] = plan = self._order(plan)
        self._owners.update(dict.fromkeys(plan.columns, relation))
        return relation

    def _relations_of(self, *expressions: Expression) -> int:
        relations = 0
        for column in columns_in(*expressions):
            relations |= self._owners[column]
        return relations

    def _attach(self, join: Join) -> int:
        if join.kind not in _ATTACHING:
            join = Join(FLIPPED[join.kind], join.right, join.left, join.conditions)
        left = self.dissolve(join.left)
        right = self._add_relation(join.right)
        if join.mark is not None:
            self._owners[join.mark.column] = right
        expressions = expressions_of(join)
        requires = self._relations_of(*expressions) & left
        if not requires or any(map(can_fail, expressions)):
            requires = left
        plans = self._graph.relations
        ordered = Join(join.kind, self._cross(requires), plans[right], join.conditions, join.mark)
        matches = self._estimator.matches(ordered)
        self._graph.attachments[right] = Attachment(join, requires, matches)
        return left | right

    def _cross(self, relations: int) -> Plan:
        """A plan with the columns of these relations, for the estimator to look them up in."""
        plans = [plan for relation, plan in self._graph.relations.items() if relation & relations]
        return reduce(partial(Join, JoinKind.INNER), plans)

    def _add_key(self, condition: Expression) -> bool:
        if not isinstance(condition, Call) or condition.name not in KEY_OPERATORS:
            return False
        keys = []
        for expression in condition.arguments:
            relation = self._relations_of(expression)
            if relation not in self._graph.relations:
                return False
            key = self._keys.get(expression) if condition.name == "=" else None
            if key is None:
                spread = self._estimator.spread(self._graph.relations[relation], expression)
                key = Key(condition.name, [KeyMember(relation, expression, spread)], relation)
            keys.append(key)
        first, second = keys
        if first is second:
            return True  # it follows from other equalities
        if first.relations & second.relations:
            return False
        merged = Key(
            first.operator, first.members + second.members, first.relations | second.relations
        )
        self._graph.keys = [key for key in self._graph.keys if key not in keys] + [merged]
        if condition.name == "=":
            self._keys.update({member.expression: merged for member in merged.members})
        return True

    def _add_predicate(self, condition: Expression) -> None:
        graph = self._graph
        relations = self._relations_of(condition) or 1
        if relations in graph.relations and relations not in graph.attachments:
            graph.relations[relations] = Filter(graph.relations[relations], (condition,))
        else:
            selectivity = self._estimator.selectivity(self._cross(relations), [condition])
            graph.predicates.append(Predicate(condition, relations, max(selectivity, 1e-9)))


def _relation_of(member: KeyMember) -> int:
    return member.relation
