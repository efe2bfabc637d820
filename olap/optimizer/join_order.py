"""Choose the order of joins, and the side of each that is built, by cost.

Small graphs are searched in full by dynamic programming. What that leaves, a large graph or parts
that only a cross product connects, is joined greedily, smallest result first.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from heapq import nsmallest
from itertools import combinations, product
from operator import attrgetter
from typing import NamedTuple

from olap.optimizer.estimates import KEY_OPERATORS, Estimator, joined_rows
from olap.optimizer.join_graph import JoinGraph, build_graph, is_movable
from olap.optimizer.properties import FLIPPED
from olap.plan.expressions import Call
from olap.plan.nodes import Aggregate, Filter, Join, JoinKind, Plan, Project, Scan, Window, With
from olap.plan.traversal import map_children

# Costs of one row, in probes of a hash table.
_BUILD = 4.0
_RUNTIME_FILTER = 0.2
_OUTPUT = 1.0
_GROUPING = 2.0
_WINDOW = 10.0
# A guess that a join leaves less than this share of a table is too often wrong to build on.
_DOUBT = 1 / 500
_MOST_DOUBTED = 8192  # rows; so few are built in no time, should the guess be right after all
# The kinds whose probe rows without a partner are dropped in the scan, by a runtime filter.
_FILTERED = frozenset(
    {JoinKind.INNER, JoinKind.SEMI, JoinKind.RIGHT, JoinKind.RIGHT_SEMI, JoinKind.RIGHT_ANTI}
)
# Limits of the full search. The second stops it where nearly every pair of relations is joined.
_MAX_RELATIONS = 10
_MAX_JOINS_TRIED = 2000


class _Tree(NamedTuple):
    cost: float
    rows: float
    relations: int
    neighbours: int  # the relations that share any condition with these
    keyed: int  # those that share a key
    largest: float  # the rows of its largest table, before any filter
    work: float = 0.0  # of a single relation: the cost of making it, which a runtime filter cuts
    kind: JoinKind = JoinKind.INNER
    sides: tuple[_Tree, _Tree] | None = None  # probe, build


def order_joins(plan: Plan) -> Plan:
    """Any tree of joins  ->  the one that is estimated to be cheapest

    Inner joins commute, and so do joins that treat each left row on its own. See below.
    """
    return _order(Estimator(), plan)


def _order(estimator: Estimator, plan: Plan) -> Plan:
    order = partial(_order, estimator)
    if isinstance(plan, With):
        definition = order(plan.definition)
        estimator.define(plan.key, definition)
        return With(plan.key, definition, order(plan.body))
    if is_movable(plan):
        return _Search(build_graph(plan, order, estimator), estimator).best_plan()
    plan = map_children(plan, order)
    match plan:
        case Join(JoinKind.FULL, left, right) if estimator.rows(left) < estimator.rows(right):
            return Join(JoinKind.FULL, right, left, plan.conditions)
    return plan


def _rows_to_build(tree: _Tree) -> float:
    if tree.sides is None:
        return tree.rows
    return max(tree.rows, min(_DOUBT * tree.largest, _MOST_DOUBTED))


def _hash_join_cost(kind: JoinKind, probe: _Tree, build: _Tree, pairs: float) -> float:
    building = _BUILD * _rows_to_build(build) + build.work
    if kind in _FILTERED:
        matching = min(probe.rows, pairs) * (1 + probe.work / probe.rows)
        return building + _RUNTIME_FILTER * probe.rows + matching
    return building + probe.rows + probe.work


class _Search:
    def __init__(self, graph: JoinGraph, estimator: Estimator) -> None:
        self._graph = graph
        self._estimator = estimator
        self._joins_tried = 0

    def best_plan(self) -> Plan:
        leaves = [self._leaf(relation) for relation in self._graph.relations]
        parts = self._search(leaves) if 2 < len(leaves) <= _MAX_RELATIONS else leaves
        return self._plan(self._join_greedily(parts))

    def _leaf(self, relation: int) -> _Tree:
        graph = self._graph
        keyed = 0
        for key in graph.keys:
            if key.relations & relation:
                keyed |= key.relations
        neighbours = keyed
        for predicate in graph.predicates:
            if predicate.relations & relation:
                neighbours |= predicate.relations
                if isinstance(call := predicate.condition, Call) and call.name in KEY_OPERATORS:
                    keyed |= predicate.relations
        for attached, attachment in graph.attachments.items():
            if attachment.requires & relation:
                neighbours |= attached
        plan = graph.relations[relation]
        rows = self._estimator.rows(plan)
        whole = plan.table.estimate_rows() if isinstance(plan, Scan) else rows
        return _Tree(0.0, rows, relation, neighbours, keyed, whole, self._work(plan))

    def _work(self, plan: Plan) -> float:
        while isinstance(plan, Project | Filter):
            plan = plan.child
        if isinstance(plan, Aggregate) and plan.groups:
            return _GROUPING * self._estimator.rows(plan.child)
        if isinstance(plan, Window) and plan.partition_by:
            return _WINDOW * self._estimator.rows(plan.child) + self._work(plan.child)
        return 0.0

    def _search(self, leaves: list[_Tree]) -> list[_Tree]:
        """The best trees of the largest connected sets, which together have every relation."""
        best = {leaf.relations: leaf for leaf in leaves}
        level = [leaf for leaf in leaves if leaf.relations not in self._graph.attachments]
        while level:
            larger = {
                tree.relations | leaf.relations: None
                for tree in level
                for leaf in leaves
                if leaf.relations & tree.neighbours & ~tree.relations
            }
            if larger and self._joins_tried > _MAX_JOINS_TRIED:
                return leaves
            level = [tree for relations in larger if (tree := self._best_split(relations, best))]
            best.update({tree.relations: tree for tree in level})
        parts, taken = [], 0
        for tree in sorted(
            best.values(), key=lambda each: (-each.relations.bit_count(), each.cost)
        ):
            if not tree.relations & taken:
                parts.append(tree)
                taken |= tree.relations
        return parts

    def _best_split(self, relations: int, best: dict[int, _Tree]) -> _Tree | None:
        winner = None
        others = relations & (relations - 1)  # without the lowest, so that no split comes twice
        subset = others
        while subset:
            if subset in best and relations ^ subset in best:
                first, second = best[relations ^ subset], best[subset]
                if winner is None or first.cost + second.cost < winner.cost:
                    tree = self._join(first, second)
                    if tree is not None and (winner is None or tree.cost < winner.cost):
                        winner = tree
            subset = (subset - 1) & others
        return winner

    def _join_greedily(self, parts: list[_Tree]) -> _Tree:
        candidates = self._connected_joins(combinations(parts, 2))
        while len(parts) > 1:
            if not candidates:
                free = [part for part in parts if part.relations not in self._graph.attachments]
                crossed = self._join(*nsmallest(2, free, key=attrgetter("rows")))
                assert crossed is not None
                candidates.append(crossed)
            tree = min(candidates, key=attrgetter("rows", "cost"))
            parts = [part for part in parts if not part.relations & tree.relations]
            candidates = [each for each in candidates if not each.relations & tree.relations]
            candidates += self._connected_joins(product([tree], parts))
            parts.append(tree)
        return parts[0]

    def _connected_joins(self, pairs: Iterable[tuple[_Tree, _Tree]]) -> list[_Tree]:
        return [
            tree
            for first, second in pairs
            if first.neighbours & second.relations or second.neighbours & first.relations
            if (tree := self._join(first, second))
        ]

    def _join(self, left: _Tree, right: _Tree) -> _Tree | None:
        """The cheaper way round to join two trees, or None if an attachment does not fit."""
        self._joins_tried += 1
        attachments = self._graph.attachments
        if left.relations in attachments:
            left, right = right, left
        divisor = self._graph.divisor(left.relations, right.relations)
        if attachment := attachments.get(right.relations):
            if attachment.requires & ~left.relations or left.relations in attachments:
                return None
            kind = attachment.join.kind
            pairs = left.rows * right.rows * attachment.matches
            rows = max(1.0, joined_rows(kind, left.rows, right.rows, pairs) / divisor)
            cost = 0.0
        else:
            kind = JoinKind.INNER
            pairs = left.rows * right.rows
            rows = joined_rows(kind, left.rows, right.rows, pairs / divisor)
            cost = 0.0 if left.keyed & right.relations else pairs  # no key: every pair is tried
            pairs = rows
        own = _hash_join_cost(kind, left, right, pairs)
        if kind in FLIPPED:
            flipped = _hash_join_cost(FLIPPED[kind], right, left, pairs)
            if flipped < own:
                own, kind, left, right = flipped, FLIPPED[kind], right, left
        return _Tree(
            left.cost + right.cost + cost + own + _OUTPUT * rows,
            rows,
            left.relations | right.relations,
            left.neighbours | right.neighbours,
            left.keyed | right.keyed,
            max(left.largest, right.largest),
            0.0,
            kind,
            (left, right),
        )

    def _plan(self, tree: _Tree) -> Plan:
        graph = self._graph
        if tree.sides is None:
            return graph.relations[tree.relations]
        left, right = (side.relations for side in tree.sides)
        sides = self._plan(tree.sides[0]), self._plan(tree.sides[1])
        plan: Plan
        if tree.kind is JoinKind.INNER:
            plan = Join(tree.kind, *sides, graph.conditions_between(left, right))
        else:
            if left in graph.attachments:
                left, right = right, left
            join = graph.attachments[right].join
            plan = Join(tree.kind, *sides, join.conditions, join.mark)
            if conditions := graph.conditions_between(left, right):
                self._estimator.assume(plan, tree.rows * graph.divisor(left, right))
                plan = Filter(plan, conditions)
        self._estimator.assume(plan, tree.rows)
        return plan
