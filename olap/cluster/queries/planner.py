"""Cut an optimized plan into fragments. It reads no row, and asks nothing of the cluster.

Going down, it says which columns are needed, and whether the order of rows is. Coming back up, each
node stays with its input's rows if it can, and else has them moved.

Invariant: where order counts, it is that of the slots, and within each that of its own plan.
"""

from collections.abc import Callable, Collection
from enum import StrEnum
from typing import NamedTuple

from olap.cluster.queries import sources
from olap.cluster.queries.aggregates import place_aggregate
from olap.cluster.queries.fragments import Fragment, Inbox, Movement, Route, Spread
from olap.cluster.queries.joins import JoinPlanner, Strategy
from olap.cluster.queries.partials import heeds_order
from olap.cluster.queries.placement import (
    Placed,
    Scheme,
    gathered,
    hash_keys,
    received,
    renamed,
    shuffled,
)
from olap.cluster.sharded_table import ShardedTable
from olap.errors import ProgrammingError
from olap.execution.joins.left_order import is_sorted
from olap.execution.joins.matching import AnyJoin
from olap.functions import is_volatile
from olap.optimizer.estimates import Estimator
from olap.optimizer.properties import has_one_row
from olap.plan import nodes
from olap.plan.expressions import Column, Expression, columns_in
from olap.plan.nodes import Plan, Query, Sampling
from olap.plan.traversal import children, expressions_of, map_children, walk_plan, with_children


class ProductMode(StrEnum):
    """What becomes of a join that has sharded tables on both sides, and is not GLOBAL."""

    ALLOW = "allow"
    DENY = "deny"
    LOCAL = "local"
    GLOBAL = "global"


class Choices(NamedTuple):
    readers: int  # among which files are divided
    is_placed: Callable[[ShardedTable], bool]  # whether each row is on the shard of its key
    strategy: Strategy = Strategy.AUTO
    product_mode: ProductMode = ProductMode.ALLOW
    filters_rows: bool = True
    skips_shards: bool = True


def cut(query: Query, choices: Choices) -> Fragment:
    """The fragment that gives the query's rows, in one place."""
    planner = _Planner(query.plan, choices)
    whole = gathered(planner.place(query.plan, set(query.outputs), is_ordered=True))
    return Fragment(whole.plan, None, whole.rows)


class _Planner:
    def __init__(self, root: Plan, choices: Choices) -> None:
        self._choices, self._estimator = choices, Estimator(root)
        self._shared: dict[Column, tuple[Fragment, Placed]] = {}

    def place(self, node: Plan, needed: Collection[Column], is_ordered: bool) -> Placed:
        placed = Placed(node)
        if any(map(self._is_remote, walk_plan(node))):
            placed = self._place(node, {*needed, *columns_in(*expressions_of(node))}, is_ordered)
        return placed._replace(rows=self._estimator.rows(node), needed=needed)

    def _is_remote(self, node: Plan) -> bool:
        if isinstance(node, nodes.SharedScan):
            return node.key in self._shared
        return sources.is_spread(node)

    def _place(self, node: Plan, read: set[Column], is_ordered: bool) -> Placed:
        match node:
            case nodes.Scan() if filtered := sources.filter_apart(node, sources.stays_home):
                return self._place(filtered, read, is_ordered)
            case nodes.Scan():
                return self._scan(node)
            case nodes.SharedScan():
                return self._shared_scan(node)
            case nodes.With(key, definition, body):
                rows = self.place(definition, definition.columns, is_ordered=True)
                self._shared[key] = Fragment(rows.plan, rows.spread, rows.rows, True), rows
                return self.place(body, read, is_ordered)
            case nodes.Recursion():
                return Placed(self._around_rounds(node, {node.key, node.recurring}))
            case nodes.UnionAll():
                return self._union(node, read, is_ordered)
            case _ if any(map(sources.stays_home, expressions_of(node))):
                return self._in_one_place(node, read)
            case nodes.Join() | nodes.AsofJoin():
                return self._join(node, read, is_ordered)
            case nodes.Aggregate():
                is_ordered = any(map(heeds_order, node.aggregates.values()))
                return place_aggregate(
                    node, self.place(node.child, read, is_ordered), self._estimator
                )
            case nodes.Project():
                child = self.place(node.child, read, is_ordered)
                keyings = (*renamed(child.keyings, node.outputs), *child.keyings)
                return _above(node, child)._replace(keyings=tuple(dict.fromkeys(keyings)))
            case nodes.Filter() | nodes.Unnest():
                return _above(node, self.place(node.child, read, is_ordered))
            case nodes.Sample(seed=int()) if not any(map(self._needs_cluster, walk_plan(node))):
                return Placed(node)  # which rows a seed picks depends on how they are read
            case nodes.Sample(method=Sampling.BERNOULLI | Sampling.SYSTEM, seed=None, rows=None):
                return _above(node, self.place(node.child, read, is_ordered))
            case nodes.TopN():
                return _twice(node, node, self.place(node.child, read, is_ordered=False))
            case nodes.Limit(count=int(count)):
                first = nodes.Limit(node.child, count + node.offset)
                return _twice(first, node, self.place(node.child, read, is_ordered=True))
            case nodes.LimitBy(count=int()) if not any(map(is_volatile, node.keys)):
                return self._limit_by(node, read)
            case nodes.Window() if node.partition_by:
                return self._window(node, read)
        return self._in_one_place(node, read)

    def _scan(self, node: nodes.Scan) -> Placed:
        choices = self._choices
        if not isinstance(node.table, ShardedTable):
            return sources.place_files(node, choices.readers)
        spread = Spread.over(node.table.shard_count)
        keyings = sources.keyings_of(node, node.table)
        if not keyings or not choices.is_placed(node.table):
            return Placed(node, spread)
        if choices.skips_shards:
            spread = sources.shards_with_rows(node, keyings[0]) or spread
        return Placed(node, spread, keyings)

    def _needs_cluster(self, node: Plan) -> bool:
        return sources.is_sharded(node) or isinstance(node, nodes.SharedScan)

    def _in_one_place(self, node: Plan, read: Collection[Column]) -> Placed:
        return Placed(map_children(node, lambda each: gathered(self.place(each, read, True)).plan))

    def _shared_scan(self, node: nodes.SharedScan) -> Placed:
        source, rows = self._shared[node.key]
        movement = Movement.GATHER if rows.spread is None else Movement.KEEP
        scan = Inbox(source, movement, Route(tuple(node.sources.values()))).read_as(node.columns)
        return Placed(scan, rows.spread, renamed(rows.keyings, node.sources))

    def _around_rounds(self, node: Plan, own: set[Column]) -> Plan:
        """For a recursion, which runs in one place: what is the same in each round is gathered."""
        if isinstance(node, nodes.Scan) and (filtered := sources.filter_apart(node, is_volatile)):
            node = filtered
        varies = any(
            (isinstance(each, nodes.SharedScan | nodes.Recursion) and each.key in own)
            or any(map(is_volatile, expressions_of(each)))
            for each in walk_plan(node)
        )
        if not varies:
            return gathered(self.place(node, node.columns, is_ordered=True)).plan
        if isinstance(node, nodes.With | nodes.Recursion):
            own = own | {node.key, getattr(node, "recurring", node.key)}
        return map_children(node, lambda each: self._around_rounds(each, own))

    def _union(self, node: nodes.UnionAll, read: set[Column], is_ordered: bool) -> Placed:
        inputs = [
            self.place(each, {sources[number] for sources in node.sources.values()}, is_ordered)
            for number, each in enumerate(node.inputs)
        ]
        spreads = [each.spread for each in inputs if each.spread is not None]
        if is_ordered or not spreads:
            return Placed(with_children(node, [gathered(each).plan for each in inputs]))
        width, plans, slots = spreads[0].width, list[Plan](), set[int]()
        for each in inputs:
            if each.spread is not None and each.spread.width == width:
                plans.append(each.plan)
                slots |= each.spread.slots
            else:
                plans.append(received(each, Movement.FIRST))
                slots.add(0)
        return Placed(with_children(node, plans), Spread(width, frozenset(slots)))

    def _join(self, node: AnyJoin, read: set[Column], is_ordered: bool) -> Placed:
        strategy, mode = self._choices.strategy, self._choices.product_mode
        if mode is not ProductMode.ALLOW and _is_product(node):
            if mode is ProductMode.DENY:
                raise ProgrammingError(
                    "both sides of a join or IN read sharded tables, which distributed_product_mode"
                    " = 'deny' forbids. Write GLOBAL JOIN or GLOBAL IN, or change the setting"
                )
            if mode is ProductMode.GLOBAL:
                strategy = Strategy.BROADCAST
            elif (placed := sources.shard_by_shard(node)) is not None:
                return placed
        keeps_order = is_ordered and is_sorted(node.left)
        left, right = self.place(node.left, read, keeps_order), self.place(node.right, read, False)
        if keeps_order:
            left, right = gathered(left), gathered(right)._replace(needed=read)
        planner = JoinPlanner(node, left, right, self._estimator, self._choices.filters_rows)
        return planner.place(strategy)

    def _limit_by(self, node: nodes.LimitBy, read: set[Column]) -> Placed:
        assert node.count is not None
        first, sort = nodes.LimitBy(node.child, node.keys, node.count + node.offset), node.child
        if not isinstance(sort, nodes.Sort) or any(map(is_volatile, expressions_of(sort))):
            return _twice(first, node, self.place(sort, read, is_ordered=True))
        if any(map(sources.stays_home, expressions_of(sort))):
            return self._in_one_place(node, read)
        read |= set(columns_in(*expressions_of(sort)))
        rows = self.place(sort.child, read, is_ordered=True)
        if rows.spread is not None:
            rows = gathered(_above(first, _above(sort, rows))._replace(needed=read))
        return _above(node, _above(sort, rows))

    def _window(self, node: nodes.Window, read: set[Column]) -> Placed:
        child = self.place(node.child, read, is_ordered=True)
        if child.spread is None or child.keeps_together(node.partition_by):
            return _above(node, child)

        def distinct(key: Expression) -> float:
            return self._estimator.spread(node.child, key).distinct

        width = child.spread.width
        if keys := hash_keys(node.partition_by, distinct, width):
            return _above(node, shuffled(child, Scheme.by_hash(width, keys), keys))
        return _above(node, gathered(child))


def _above(node: Plan, child: Placed) -> Placed:
    return child.under(with_children(node, [child.plan]))


def _twice(first: Plan, last: Plan, child: Placed) -> Placed:
    """`first` drops in each slot rows that `last` would drop."""
    if child.spread is not None and not any(map(is_volatile, expressions_of(first))):
        child = _above(first, child)._replace(needed=child.needed)
    return _above(last, gathered(child))


def _is_product(node: AnyJoin) -> bool:
    """A scalar subquery is computed once, and so is none."""
    return all(
        any(map(sources.is_sharded, walk_plan(side)))
        and not (sources.is_global(side) or has_one_row(side))
        for side in children(node)
    )
