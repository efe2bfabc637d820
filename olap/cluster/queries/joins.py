"""Distribute a join: bring rows that may pair to one slot, in the way that moves the fewest bytes.

A side may be copied to all slots only if the join never gives one of its rows on its own account.
It may be split by key only if rows with different keys cannot affect each other.
"""

from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from olap.cluster.queries import key_filters
from olap.cluster.queries.aggregates import merged_everywhere
from olap.cluster.queries.fragments import Inbox, Movement, Spread
from olap.cluster.queries.placement import (
    Keying,
    Placed,
    Scheme,
    gathered,
    hash_keys,
    kept,
    received,
    row_bytes,
    shuffled,
)
from olap.cluster.queries.sources import is_cheap_to_repeat, is_global
from olap.execution.joins.matching import DROPS_UNMATCHED_LEFT, FLAGS_RIGHT, AnyJoin
from olap.functions import can_fail, is_volatile
from olap.optimizer.estimates import Estimator, key_pairs
from olap.optimizer.properties import MATCHED_ONLY, PADS_LEFT, PADS_RIGHT, is_nullable
from olap.plan.expressions import Call, Expression, columns_in, conjuncts
from olap.plan.nodes import Join, JoinKind, Scan
from olap.plan.traversal import with_children

# Costs are in bytes that one host takes in.
ROUND_COST = 500_000  # of waiting for one more round of tasks
_SPLITTING = 1.5  # hashing and sorting rows, as against only sending them
_KEEPING = 0.3  # writing rows out for a later fragment on the same host
# The kinds that give a left row only together with a right one, or not at all.
_LEFT_MAY_BE_COPIED = {JoinKind.INNER, JoinKind.RIGHT, JoinKind.RIGHT_SEMI, JoinKind.RIGHT_ANTI}


class Strategy(StrEnum):
    AUTO = "auto"
    BROADCAST = "broadcast"
    SHUFFLE = "shuffle"
    GATHER = "gather"


class _Key(NamedTuple):
    left: Expression
    right: Expression
    nulls_match: bool


class _Way(NamedTuple):
    strategy: Strategy  # AUTO moves nothing
    cost: float
    sides: Callable[[], tuple[Placed, Placed]]
    is_asked_for: bool = False  # by GLOBAL


class JoinPlanner:
    """`left` and `right` have the rows of the node's sides."""

    def __init__(
        self, node: AnyJoin, left: Placed, right: Placed, estimator: Estimator, filters_rows: bool
    ) -> None:
        self._filters_rows = filters_rows
        self._node, self._left, self._right, self._estimator = node, left, right, estimator
        self._keys = _keys_of(node)

    def place(self, strategy: Strategy) -> Placed:
        """A strategy that would give wrong rows is passed over."""
        left, right = self._left, self._right
        if left.spread is not None or right.spread is not None:
            ways = list(self._ways(strategy))
            way = min(ways, key=lambda w: (not w.is_asked_for, not _obeys(w, strategy), w.cost))
            left, right = way.sides()
        if self._filters_rows:
            right = self._filtering(left, right)
        plan = with_children(self._node, [left.plan, right.plan])
        return Placed(plan, self._spread(left, right), self._keyings(left, right))

    def _ways(self, strategy: Strategy) -> Iterator[_Way]:
        node, left, right = self._node, self._left, self._right
        spreads = [side.spread for side in (left, right) if side.spread is not None]
        slots = max(len(spread.slots) for spread in spreads)
        if self._is_colocated():
            yield _Way(Strategy.AUTO, 0, lambda: (left, right))
        if left.spread is not None and node.kind not in FLAGS_RIGHT:
            is_repeated = strategy is Strategy.AUTO and is_cheap_to_repeat(node.right)
            copy = partial(Placed, node.right) if is_repeated else partial(_copied, right)
            cost = right.size * len(left.spread.slots)
            yield _Way(Strategy.BROADCAST, cost, lambda: (left, copy()), is_global(node.right))
        if right.spread is not None and isinstance(node, Join) and node.kind in _LEFT_MAY_BE_COPIED:
            cost = self._left_size() * len(right.spread.slots)
            yield _Way(
                Strategy.BROADCAST, cost, lambda: (_copied(left), right), is_global(node.left)
            )
        if self._keys:
            yield from self._shuffles(spreads[0])
        if len(spreads) == 1 or not self._keys or strategy is Strategy.GATHER:
            sizes = self._left_size() * bool(left.spread) + right.size * bool(right.spread)
            yield _Way(Strategy.GATHER, sizes * slots, lambda: (gathered(left), gathered(right)))

    def _shuffles(self, spread: Spread) -> Iterator[_Way]:
        left, right = self._left, self._right
        to_right = {key.left: key.right for key in self._keys}
        to_left = {key.right: key.left for key in self._keys}
        left_cost = ROUND_COST + self._left_size() * _SPLITTING
        right_cost = ROUND_COST + right.size * _SPLITTING

        def move_right(scheme: Scheme, keys: list[Expression]) -> tuple[Placed, Placed]:
            return left, shuffled(right, scheme, keys)

        def move_left(scheme: Scheme, keys: list[Expression]) -> tuple[Placed, Placed]:
            return shuffled(left, scheme, keys), right

        def move_both() -> tuple[Placed, Placed]:
            distinct = partial(_distinct, self._estimator, self._node)
            keys = hash_keys(to_right, distinct, spread.width)
            scheme = Scheme.by_hash(spread.width, keys)
            return shuffled(left, scheme, keys), shuffled(
                right, scheme, [to_right[k] for k in keys]
            )

        for scheme, keys in _followable(left, to_right):
            yield _Way(Strategy.SHUFFLE, right_cost, partial(move_right, scheme, keys))
        for scheme, keys in _followable(right, to_left):
            yield _Way(Strategy.SHUFFLE, left_cost, partial(move_left, scheme, keys))
        yield _Way(Strategy.SHUFFLE, left_cost + right_cost, move_both)

    def _is_colocated(self) -> bool:
        left, right = self._left, self._right
        if left.spread is not None and left.spread == right.spread and len(left.spread.slots) == 1:
            return True
        return any(
            one.scheme == other.scheme
            and all(
                any(key.left in mine and key.right in theirs for key in self._keys)
                for mine, theirs in zip(one.keys, other.keys, strict=True)
            )
            for one in left.keyings
            for other in right.keyings
        )

    def _best_filter(self) -> tuple[float, _Key] | None:
        """The key that lets the least share of the left rows pass, and that share."""
        node, spread = self._node, self._estimator.spread
        if node.kind not in DROPS_UNMATCHED_LEFT:
            return None
        shares = [
            (spread(node.right, key.right).distinct / spread(node.left, key.left).distinct, key)
            for key in self._keys
            if not key.nulls_match and not can_fail(key.right)
        ]
        return min([each for each in shares if each[0] < 1], key=lambda e: e[0], default=None)

    def _left_size(self) -> float:
        """Of what is sent, if the left side moves."""
        size = self._left.size
        if self._filters_rows and self._left.spread and (best := self._best_filter()):
            return min(size, size * best[0] + self._filter_cost(best[1], self._left.spread))
        return size

    def _filter_cost(self, key: _Key, spread: Spread) -> float:
        return self._right.rows * row_bytes(columns_in(key.right)) * len(spread.slots)

    def _filtering(self, left: Placed, right: Placed) -> Placed:
        """Has the right side's keys sent to the fragments that feed the left, where that pays."""
        if (best := self._best_filter()) is None:
            return right
        passing, key = best
        for target in key_filters.targets_in(left.plan, key.left):
            assert target.fragment.spread is not None
            saved = target.size * (1 - passing) * _SPLITTING
            is_sent = isinstance(right.plan, Scan) and isinstance(right.plan.table, Inbox)
            cost = ROUND_COST + self._filter_cost(key, target.fragment.spread)
            if saved < cost + (0 if is_sent else right.size * _KEEPING):
                continue
            if left.spread and not right.spread and not is_sent:  # each slot computes it
                key_filters.add_filter(target, key_filters.copy_of(right.plan), key.right, passing)
                continue
            if not is_sent:
                right = kept(right)
            assert isinstance(right.plan, Scan)
            key_filters.add_filter(target, *key_filters.keys_of(right.plan, key.right), passing)
        return right

    def _spread(self, left: Placed, right: Placed) -> Spread | None:
        """A side without a spread is all in one place, or all in each slot."""
        if left.spread is None or right.spread is None:
            return left.spread or right.spread
        mine, theirs, kind = left.spread.slots, right.spread.slots, self._node.kind
        if kind in MATCHED_ONLY:
            slots = mine & theirs or frozenset([min(mine)])
        elif kind is JoinKind.FULL:
            slots = mine | theirs
        else:
            slots = theirs if kind in FLAGS_RIGHT else mine
        return Spread(left.spread.width, slots)

    def _keyings(self, left: Placed, right: Placed) -> tuple[Keying, ...]:
        kind = self._node.kind
        keyings = [*left.keyings] * (kind not in PADS_LEFT) + [*right.keyings] * (
            kind not in PADS_RIGHT
        )
        equal = [{key.left, key.right} for key in self._keys if kind in MATCHED_ONLY]

        def spellings(key: frozenset[Expression]) -> frozenset[Expression]:
            return key.union(*[pair for pair in equal if pair & key])

        widened = [Keying(scheme, tuple(map(spellings, keys))) for scheme, keys in keyings]
        return tuple(dict.fromkeys(widened))


def _obeys(way: _Way, strategy: Strategy) -> bool:
    return strategy in (Strategy.AUTO, way.strategy)


def _distinct(estimator: Estimator, node: AnyJoin, key: Expression) -> float:
    return estimator.spread(node.left, key).distinct


def _copied(side: Placed) -> Placed:
    return Placed(merged_everywhere(side) or received(side, Movement.BROADCAST), rows=side.rows)


def _followable(
    side: Placed, partners: dict[Expression, Expression]
) -> Iterator[tuple[Scheme, list[Expression]]]:
    """The schemes by which the other side can be sent to this one's rows, and its keys for each."""
    for scheme, keys in side.keyings:
        found = [[partners[own] for own in partners if own in key] for key in keys]
        if scheme.is_total and all(found):
            yield scheme, [each[0] for each in found]


def _keys_of(node: AnyJoin) -> list[_Key]:
    """The test of a mark counts only if it cannot be NULL, as a NULL concerns every other row."""
    conditions = node.conditions
    if isinstance(node, Join) and node.mark is not None:
        both = Join(JoinKind.INNER, node.left, node.right)
        if not is_nullable(node.mark.test, both):
            conditions += conjuncts(node.mark.test)
    pairs = key_pairs(Join(JoinKind.INNER, node.left, node.right, conditions))
    return [
        _Key(left, right, isinstance(condition, Call) and condition.name != "=")
        for condition, (left, right) in pairs.items()
        if columns_in(left) and columns_in(right) and left.type == right.type
        if not is_volatile(condition)
    ]
