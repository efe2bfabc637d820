"""What a shard tells the planner of its share of a table."""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from olap.binder.sources import scan
from olap.cluster.hosting import current_node
from olap.cluster.local_table import LocalTable, Opened
from olap.cluster.node import Node
from olap.cluster.topology import shard_of
from olap.functions import bind_call
from olap.plan.expressions import Column, Expression, Literal, substitute
from olap.plan.nodes import Filter, Limit, Query
from olap.plan.table import ColumnEstimate
from olap.statements.stored_sql import bind_over
from olap.storage.schema import Sql
from olap.types import INTEGER, Field

_KEPT_SECONDS = 10
_ROWS_FOR_A_SECOND = 100_000  # more, since the proportions of a large table change slowly
_MOSTLY_DISTINCT = 0.1  # of a shard's rows; then other shards are taken to have other values


class Statistics(NamedTuple):
    rows: int
    columns: tuple[ColumnEstimate, ...]


class RecentStatistics:
    """A coordinator's. They are guesses, so a round trip for each statement would be wasted."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[float, list[Statistics]]] = {}

    def get(self, key: Hashable, gather: Callable[[], list[Statistics]]) -> list[Statistics]:
        until, shards = self._known.get(key, (0.0, []))
        if time.monotonic() >= until:
            shards = gather()
            seconds = _KEPT_SECONDS + sum(each.rows for each in shards) / _ROWS_FOR_A_SECOND
            self._known[key] = time.monotonic() + seconds, shards
        return shards

    def forget(self) -> None:
        self._known = {}


def statistics(local: LocalTable) -> Statistics:
    table, places = local.open(current_node())
    return Statistics(table.estimate_rows(), tuple(map(table.estimate_column, places)))


def combined(shards: Sequence[Statistics], column: int) -> ColumnEstimate:
    filled = [(each.rows, each.columns[column]) for each in shards if each.rows]
    if not filled:
        return ColumnEstimate(1)
    counts = [each.distinct for _, each in filled]
    are_apart = sum(counts) > _MOSTLY_DISTINCT * sum(rows for rows, _ in filled)
    distinct = sum(counts) if are_apart else max(counts)
    lows = [each.low for _, each in filled if each.low is not None]
    highs = [each.high for _, each in filled if each.high is not None]
    if not lows or not highs:
        return ColumnEstimate(distinct)
    low, high = min(lows), max(highs)
    if isinstance(low, int) and isinstance(high, int):
        distinct = min(distinct, high - low + 1)
    return ColumnEstimate(distinct, low, high)


def bound_key(key: Sql, fields: Sequence[Field], values: Sequence[Expression]) -> Expression:
    columns = [Column(*field) for field in fields]
    return substitute(bind_over(key, columns), dict(zip(columns, values, strict=True)))


def is_placed(local: LocalTable, key: Sql, shards: int) -> bool:
    node = current_node()
    return is_placed_in(node, local, local.open(node), key, shards)


def is_placed_in(node: Node, local: LocalTable, opened: Opened, key: Sql, shards: int) -> bool:
    """Whether each row is on the shard of its key. A part is read for that once."""
    table, places = opened
    columns = table.entry.schema.columns
    meaning = tuple(
        [(columns[p].id, *field) for p, field in zip(places, local.fields, strict=True)]
    )
    question, checked = (local.name, key, shards), node.service(_Checked).parts
    known = checked.get(question, (None, frozenset()))
    sound = known[1] if known[0] == meaning else frozenset()
    if fresh := tuple([read for read in table.parts if read.entry.data.id not in sound]):
        with node.transaction() as context:
            rows = scan(replace(table, parts=fresh))
            values = [rows.outputs[place] for place in places]
            shard = shard_of(bound_key(key, local.fields, values), shards)
            strays = Filter(rows.plan, (bind_call("<>", [shard, Literal(local.shard, INTEGER)]),))
            if context.to_table(Query(Limit(strays, 1), rows.outputs[:1], ("stray",))).num_rows:
                return False
    checked[question] = meaning, frozenset([read.entry.data.id for read in table.parts])
    return True


class _Checked:
    """For each table and key: the columns that it read, and the ids of the parts that passed."""

    def __init__(self, node: Node) -> None:
        self.parts: dict[object, tuple[object, frozenset[str]]] = {}

    def close(self) -> None:
        self.parts.clear()
