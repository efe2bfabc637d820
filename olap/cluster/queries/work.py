"""A fragment as it travels to a worker: its plan, with a reference in place of each table.

Invariant: a column gets a new id where it arrives, so that it cannot pass for one made there.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from olap.cluster.queries.fragments import Inbox, Route, StandIn
from olap.cluster.queries.partials import heeds_order
from olap.cluster.sharded_table import ShardedTable
from olap.functions.surroundings import Surroundings
from olap.late import Late, resolved
from olap.plan.expressions import Column
from olap.plan.nodes import Aggregate, Plan, Scan
from olap.plan.traversal import rewrite_upwards, walk_plan
from olap.settings import Settings
from olap.types import Field


@dataclass(eq=False)
class InboxNumber(StandIn):
    number: int
    fields: tuple[Field, ...]
    name = "exchange"


@dataclass(eq=False)
class ShardNumber(StandIn):
    """Among the tables that a query reads on a shard."""

    number: int
    name = "shard"


class Work(NamedTuple):
    number: int
    plan: Plan
    routes: Sequence[tuple[Route, int]]  # each with the width of its readers
    width: int
    settings: Settings  # with 0 threads for all that the worker has
    surroundings: Surroundings
    reports: bool


def settings_for(plan: Plan, settings: Settings) -> Settings:
    """One thread, if an aggregate must take in other slots' rows in the order of those."""
    for node in walk_plan(plan):
        if isinstance(node, Aggregate) and isinstance(node.child, Scan):
            is_received = isinstance(node.child.table, Inbox)
            if is_received and any(map(heeds_order, node.aggregates.values())):
                return replace(settings, threads=1)
    return settings


def with_references(plan: Plan, inboxes: Sequence[Inbox], tables: dict[ShardedTable, int]) -> Plan:
    def refer(node: Plan) -> Plan:
        match node:
            case Scan(Inbox() as inbox):
                return replace(node, table=InboxNumber(inboxes.index(inbox), inbox.fields))
            case Scan(ShardedTable() as table):
                return replace(node, table=ShardNumber(tables[table]))
        return node

    return rewrite_upwards(plan, refer)


def packed(work: Work) -> bytes:
    stream = io.BytesIO()
    _Pickler(stream).dump(work)
    return stream.getvalue()


def unpacked(data: bytes) -> Work:
    work: Work = pickle.loads(data)
    return work


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._columns: dict[int, Column] = {}  # pickled once, so all share it where they arrive

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Column:
            return _own_column, (self._columns, value.id, value.name, value.type)
        if type(value) is Late:
            return _itself, (resolved(value),)
        return NotImplemented


def _own_column(known: dict[int, Column], foreign: int, name: str, type_: Any) -> Column:
    if foreign not in known:
        known[foreign] = Column(name, type_)
    return known[foreign]


def _itself(value: object) -> object:
    return value
