"""Runtime filters that cross the network.

Within a fragment, the engine filters a join's scans by the keys of its right side. Rows that come
from another fragment have been sent by then. So that fragment is given the keys, as a semi join.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from olap.cluster.queries.fragments import Fragment, Inbox, Movement, Route
from olap.cluster.queries.placement import row_bytes
from olap.functions import can_fail, is_volatile
from olap.optimizer.estimates import key_pairs
from olap.optimizer.properties import MATCHED_ONLY, PADS_LEFT, PADS_RIGHT
from olap.plan.expressions import Call, Expression, columns_in, substitute
from olap.plan.nodes import (
    Aggregate,
    Filter,
    Join,
    JoinKind,
    Plan,
    Project,
    Scan,
    Sort,
    UnionAll,
)
from olap.plan.traversal import rewrite_upwards
from olap.types import BOOLEAN


class Target(NamedTuple):
    """A fragment whose rows are of no use unless `key` is among a join's."""

    fragment: Fragment
    key: Expression
    size: float  # the bytes that it is expected to send


def targets_in(plan: Plan, key: Expression) -> list[Target]:
    """Those that feed the plan, directly or not. `key` is over the plan's columns."""
    return list({each.fragment: each for each in _targets(plan, key)}.values())


def _targets(plan: Plan, key: Expression) -> Iterator[Target]:
    read = columns_in(key)
    if not read or not set(plan.columns).issuperset(read) or can_fail(key) or is_volatile(key):
        return
    match plan:
        case Scan(Inbox(source, _, route) as inbox) if not (source.is_shared or inbox.is_filter):
            own = substitute(key, {c: route.columns[at] for c, at in plan.positions.items()})
            if source.spread is not None:
                yield Target(source, own, source.rows * row_bytes(route.columns))
            yield from _targets(source.plan, own)
        case Filter() | Sort():
            yield from _targets(plan.child, key)
        case Project():
            yield from _targets(plan.child, substitute(key, plan.outputs))
        case Aggregate() if plan.groups.keys() >= set(read):
            yield from _targets(plan.child, substitute(key, plan.groups))
        case UnionAll():
            for number, each in enumerate(plan.inputs):
                yield from _targets(
                    each, substitute(key, {c: plan.sources[c][number] for c in read})
                )
        case Join():
            spellings = [key]
            if plan.kind in MATCHED_ONLY:
                pairs = key_pairs(plan).values()
                spellings += [
                    other for pair in pairs if key in pair for other in pair if other != key
                ]
            for spelling in spellings:
                if plan.kind not in PADS_LEFT:
                    yield from _targets(plan.left, spelling)
                if plan.kind not in PADS_RIGHT:
                    yield from _targets(plan.right, spelling)


def keys_of(side: Scan, key: Expression) -> tuple[Scan, Expression]:
    """All the keys of a side that comes from a fragment: rows for a filter, and `key` over them."""
    sent = side.table
    assert isinstance(sent, Inbox)
    # Rows that each host gets anyway are not sent again.
    columns = side.columns if sent.movement is Movement.BROADCAST else columns_in(key)
    route = Route(tuple([sent.route.columns[side.positions[each]] for each in columns]))
    fresh = {column: column.fresh() for column in columns}
    inbox = Inbox(sent.source, Movement.BROADCAST, route, is_filter=True)
    return inbox.read_as(list(fresh.values())), substitute(key, fresh)


def copy_of(plan: Plan) -> Plan:
    """Of a side that each slot computes for itself, with inboxes of its own."""

    def own(node: Plan) -> Plan:
        if isinstance(node, Scan) and isinstance(node.table, Inbox):
            return replace(node, table=replace(node.table, is_filter=True))
        return node

    return rewrite_upwards(plan, own)


def add_filter(target: Target, rows: Plan, key: Expression, passing: float) -> None:
    """`passing` is the share of the target's rows that is expected to be left."""
    fragment, is_key = target.fragment, Call("=", (target.key, key), BOOLEAN)
    fragment.plan = Join(JoinKind.SEMI, fragment.plan, rows, (is_key,))
    fragment.rows *= passing
