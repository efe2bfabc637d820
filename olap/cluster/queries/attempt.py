"""One try at running a query's fragments, on the hosts that were up when it began.

Workers run all fragments but the root and those that need the coordinator's own tables or
functions. Tasks are made only for the slots whose rows someone reads.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import pyarrow as pa

from olap.cluster.cluster import Check
from olap.cluster.queries import tasks
from olap.cluster.queries.fragments import (
    DividedFiles,
    Fragment,
    Inbox,
    Movement,
    Route,
    in_order,
    inboxes_of,
)
from olap.cluster.queries.graph import Graph, Key
from olap.cluster.queries.parcels import (
    Address,
    Arriving,
    Bundle,
    Parcel,
    Received,
    Report,
    wire_type,
)
from olap.cluster.queries.sources import needs_home
from olap.cluster.queries.work import Work, packed, settings_for, with_references
from olap.cluster.sharded_table import ShardedTable
from olap.errors import Error
from olap.execution import Execution
from olap.formats.arrow_types import arrow_type
from olap.functions.surroundings import current
from olap.plan.nodes import Plan, Query, Recursion, Scan
from olap.plan.table import Table
from olap.plan.traversal import rewrite_upwards, walk_plan
from olap.settings import Settings
from olap.statements.depth import with_room
from olap.types import Type

HOME = ""  # the coordinator, among the addresses of hosts
# Of a streamed result: what is fetched from one slot at a time, and from all of them at first.
CHUNK_BYTES = 2**25
_FIRST_BYTES = 2**28

# Makes the coordinator's next execution, whose result has the given Arrow types.
Prepare = Callable[[Query, Settings, Callable[[Type], pa.DataType]], Execution]


class Failed(Exception):
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle


class Crew(NamedTuple):
    hosts: Sequence[str]  # first one for each shard, and then any other workers
    tables: dict[ShardedTable, int]  # the number of each
    wanted: Sequence[dict[int, tasks.Wanted]]  # of each shard


class Attempt:
    def __init__(
        self,
        root: Fragment,
        crew: Crew,
        graph: Graph,
        settings: Settings,
        prepare: Prepare,
        check: Check,
    ) -> None:
        self._root, self._crew, self._graph = root, crew, graph
        self._settings, self._prepare, self._check = settings, prepare, check
        self.fragments = in_order(root)
        self._numbers = {fragment: number for number, fragment in enumerate(self.fragments)}
        self._inboxes = {each: list(inboxes_of(each.plan)) for each in self.fragments}
        self._routes: dict[Fragment, list[tuple[Route, int]]] = defaultdict(list)
        self._route_numbers: dict[Inbox, int] = {}
        for fragment, inboxes in self._inboxes.items():
            for inbox in inboxes:
                is_split = inbox.route.slot is not None
                route = inbox.route, fragment.spread.width if fragment.spread and is_split else 1
                if route not in (routes := self._routes[inbox.source]):
                    routes.append(route)
                self._route_numbers[inbox] = routes.index(route)
        self._at_home = home_fragments(self.fragments)
        self._streamed: set[Fragment] = set()
        self._works: dict[Fragment, bytes] = {}
        self._visits: dict[str, Key] = {}
        self._tasks: dict[tuple[Fragment, int], Key] = {}
        self._carried: dict[tuple[str, tuple[Address, ...]], Key] = {}
        self._parcels: dict[Address, Parcel] = {}  # those that are at home
        self._unfinished: set[Address] = set()
        self.is_measured = False
        self.reports: dict[tuple[int, int], Report] = {}
        # For each inbox, the parcels that it read, and whether each had to change hosts for that.
        self.deliveries: dict[Inbox, dict[tuple[Address, str], bool]] = defaultdict(dict)

    def stream_results(self) -> None:
        """Have the fragments that only the root reads, once, wait until it wants more."""
        if not any(isinstance(node, Recursion) for node in walk_plan(self._root.plan)):
            sources = [inbox.source for inboxes in self._inboxes.values() for inbox in inboxes]
            last = {inbox.source for inbox in self._inboxes[self._root]} - self._at_home
            self._streamed = {each for each in last if sources.count(each) == 1}

    def start(self, query: Query) -> Execution:
        """Runs all else, and gives the root's execution once each of its inputs has begun."""
        for fragment in self.fragments[:-1]:
            if fragment in self._at_home:
                self._run_at_home(fragment)
        plan = self._with_rows(self._root)
        settings = settings_for(self._root.plan, self._settings)
        return self._prepare(Query(plan, query.outputs, query.names), settings, arrow_type)

    def _run_at_home(self, fragment: Fragment) -> None:
        number, routes = self._numbers[fragment], self._routes[fragment]
        query = tasks.query_for(self._with_rows(fragment), routes)
        started = time.perf_counter()
        rows = self._prepare(
            query, settings_for(fragment.plan, self._settings), wire_type
        ).to_table()
        parcels = tasks.parcels_of(rows, routes, number, 0)
        self._parcels |= parcels
        self.reports[number, 0] = Report.of(parcels, started)

    def _with_rows(self, fragment: Fragment) -> Plan:
        """The plan of a fragment that runs at home."""
        addresses = {inbox: self._addresses(inbox, 0, HOME) for inbox in self._inboxes[fragment]}
        missing = [a for each in addresses.values() for a in each if a not in self._parcels]
        keys = self._carry(missing, HOME)
        if fragment is self._root:
            skipped = zip(self._crew.hosts, self._crew.wanted, strict=False)
            for host, wanted in skipped:
                if host not in self._visits and any(each.key for each in wanted.values()):
                    keys.append(self._graph.add(host, tasks.inspect, wanted))
        # A later fragment may read what has been computed for this one.
        later = [] if fragment is self._root else [*self._tasks.values(), *self._carried.values()]
        self._graph.submit({*keys, *self._visits.values(), *later})
        for bundle in self._fetch(keys):
            self._parcels |= bundle.parcels
            self._unfinished.update(bundle.parcels if bundle.has_more else ())

        def resolve(node: Plan) -> Plan:
            if isinstance(node, Scan) and isinstance(node.table, Inbox):
                return replace(node, table=self._table(node.table, addresses[node.table]))
            return node

        return with_room(lambda: rewrite_upwards(fragment.plan, resolve))

    def _fetch(self, keys: Sequence[Key]) -> list[Bundle]:
        bundles = self._graph.fetch(keys, self._check)
        for bundle in bundles:
            if bundle.has_failed:
                raise Failed(bundle)
            self.reports |= bundle.reports
        return bundles

    def _table(self, inbox: Inbox, addresses: Sequence[Address]) -> Table:
        if self._unfinished.isdisjoint(addresses):
            return Received(inbox.fields, [self._parcels[each] for each in addresses])

        return Arriving(inbox.fields, chain.from_iterable(map(self._chunks, addresses)))

    def _chunks(self, address: Address) -> Iterator[Parcel]:
        """The next is computed while one is read."""
        parcel, has_more = self._parcels.pop(address), address in self._unfinished
        host = self._host(self.fragments[address.fragment], address.slot)
        while has_more:
            key = self._graph.add(host, tasks.resume, self._visits[host], address, CHUNK_BYTES)
            self._graph.submit([key])
            yield parcel
            (bundle,) = self._fetch([key])
            self._graph.drop([key])
            parcel, has_more = bundle.parcels[address], bundle.has_more
        yield parcel

    def _addresses(self, inbox: Inbox, slot: int, host: str) -> list[Address]:
        source = inbox.source
        slots = [0] if source.spread is None else sorted(source.spread.slots)
        if inbox.movement is Movement.KEEP:
            slots = [slot] if slot in slots else []
        elif inbox.movement is Movement.FIRST and slot:
            slots = []
        number, route = self._numbers[source], self._route_numbers[inbox]
        part = slot if inbox.movement is Movement.SHUFFLE else 0
        addresses = [Address(number, each, route, part) for each in slots]
        for each in addresses:
            self.deliveries[inbox][each, host] = self._host(source, each.slot) != host
        return addresses

    def _host(self, fragment: Fragment, slot: int) -> str:
        if fragment in self._at_home:
            return HOME
        hosts = self._crew.hosts
        if fragment.spread is None:  # beside some of its rows
            spread = self._inboxes[fragment][0].source.spread
            slot = min(spread.slots) if spread else 0
        return hosts[slot % len(hosts)]

    def _carry(self, addresses: Sequence[Address], host: str) -> list[Key]:
        """Results that have these parcels between them, and little else that would have to move."""
        by_task: dict[tuple[int, int], dict[Address, None]] = defaultdict(dict)
        for address in addresses:
            by_task[address.fragment, address.slot][address] = None
        return [self._carrier(tuple(each), host) for each in by_task.values()]

    def _carrier(self, addresses: tuple[Address, ...], host: str) -> Key:
        source, slot = self.fragments[addresses[0].fragment], addresses[0].slot
        origin = self._host(source, slot)
        if origin == HOME:
            if (host, addresses) not in self._carried:
                rows = Bundle({each: self._parcels[each] for each in addresses})
                self._carried[host, addresses] = self._graph.put(host, rows)
            return self._carried[host, addresses]
        whole = self._task(source, slot)
        if origin == host or len(addresses) == sum(width for _, width in self._routes[source]):
            return whole
        if (origin, addresses) not in self._carried:
            self._carried[origin, addresses] = self._graph.add(origin, tasks.pick, whole, addresses)
        return self._carried[origin, addresses]

    def _task(self, fragment: Fragment, slot: int) -> Key:
        if (fragment, slot) not in self._tasks:
            host = self._host(fragment, slot)
            inboxes = [self._addresses(each, slot, host) for each in self._inboxes[fragment]]
            inputs = self._carry([address for each in inboxes for address in each], host)
            most_bytes = None
            if fragment in self._streamed:
                slots = len(fragment.spread.slots) if fragment.spread else 1
                most_bytes = min(CHUNK_BYTES, _FIRST_BYTES // slots)
            order = tasks.Order(self._work(fragment), slot, inboxes, most_bytes)
            key = self._graph.add(host, tasks.run, order, self._visit(host), *inputs)
            self._tasks[fragment, slot] = key
        return self._tasks[fragment, slot]

    def _visit(self, host: str) -> Key:
        if host not in self._visits:
            shard, wanted = self._crew.hosts.index(host), self._crew.wanted
            tables = wanted[shard] if shard < len(wanted) else {}
            self._visits[host] = self._graph.add(host, tasks.Visit, tables)
        return self._visits[host]

    def _work(self, fragment: Fragment) -> bytes:
        def pack() -> bytes:
            work = Work(
                self._numbers[fragment],
                with_references(fragment.plan, self._inboxes[fragment], self._crew.tables),
                self._routes[fragment],
                fragment.spread.width if fragment.spread else 1,
                settings_for(fragment.plan, replace(self._settings, threads=0)),
                current()._replace(fold=None, read_type=None),
                self.is_measured,
            )
            return packed(work)

        if fragment not in self._works:
            _issue_warnings(fragment.plan)
            self._works[fragment] = with_room(pack)
        return self._works[fragment]


def _issue_warnings(plan: Plan) -> None:
    """A scan says what is doubtful about its first file as it begins. Nobody hears a worker's."""
    for node in walk_plan(plan):
        if isinstance(node, Scan) and isinstance(node.table, DividedFiles):
            with suppress(Error):  # the workers will raise it, if they get that far
                next(node.table.table.scan(list(node.positions.values()), ()), None)


def home_fragments(fragments: Sequence[Fragment]) -> set[Fragment]:
    """Of those that `in_order` gives. What is finished in one place stays near rows from home."""
    at_home = {fragments[-1]}
    for fragment in fragments:
        if fragment.spread is None:
            sources = [inbox.source for inbox in inboxes_of(fragment.plan)]
            if not sources or needs_home(fragment.plan) or at_home.intersection(sources):
                at_home.add(fragment)
    return at_home
