"""What a connection's statements ask of its cluster, each led to the module that does it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

from distributed import Client
from distributed.comm import resolve_address

from olap.cluster import on_cluster, replica_hooks
from olap.cluster.blocks import new_sender
from olap.cluster.cluster import Check, Cluster
from olap.cluster.hosting import current_node
from olap.cluster.inserting import Deliver, Splitter, sending
from olap.cluster.queries import Distributor
from olap.cluster.queueing.dispatcher import COLUMNS, Dispatcher
from olap.cluster.queueing.folder import QueueFolder
from olap.cluster.shard_facts import RecentStatistics, statistics
from olap.cluster.sharded_table import ShardedTable
from olap.cluster.topology import sole_host
from olap.errors import NotSupportedError, OperationalError, ProgrammingError, Unavailable
from olap.plan.table import Table
from olap.sql.syntax_statements import OnCluster
from olap.statements.clusters import CLUSTER, Outlet, is_remote
from olap.statements.context import Context
from olap.statements.database import Database
from olap.statements.entries import INNER_PREFIX, table_behind
from olap.statements.listing import Listing, Row, typed
from olap.statements.namespace import Namespace
from olap.statements.paths import catalog_name, split_path
from olap.statements.rows import Rows
from olap.statements.running import Running
from olap.statements.stores import Changes
from olap.storage.schema import (
    Entry,
    MaterializedViewEntry,
    SchemaEntry,
    Sharding,
    TableEntry,
    ViewEntry,
)
from olap.types import BIGINT, VARCHAR

_CLUSTERS = (
    typed(VARCHAR, "cluster")
    | typed(BIGINT, "shard_num replica_num")
    | typed(VARCHAR, "host_name host_address")
    | typed(BIGINT, "port")
    | typed(VARCHAR, "replica_name")
)


class Coordinator:
    """All the connections to one database share it."""

    def __init__(self, cluster: Cluster, queue: Dispatcher | None, closing: ExitStack) -> None:
        self.cluster = cluster
        self.queries = Distributor(cluster)
        self._queue = queue
        self._closing = closing
        self._shared: Mapping[str, Entry] = {}
        self._recent = RecentStatistics()
        self._idle_senders: list[str] = []

    @classmethod
    def of(cls, given: object, database: Database) -> Coordinator:
        with ExitStack() as stack:
            if isinstance(given, str):
                given = stack.enter_context(closing(_client_of(given)))
            if not isinstance(given, Client) or given.asynchronous:
                raise ProgrammingError(
                    "cluster must be a distributed.Client that is not asynchronous, or the address"
                    " of a scheduler"
                )
            cluster, stored, queue = Cluster(given), database.stored, None
            if stored.folder and not stored.store.read_only:
                queue = Dispatcher(cluster, QueueFolder(stored.folder))
                stack.callback(queue.close)
            return cls(cluster, queue, stack.pop_all())

    def close(self) -> None:
        self._closing.close()

    def shared_entries(self) -> Mapping[str, Entry]:
        """If no host answers, those last seen: reading one then says what is wrong."""
        with suppress(Unavailable):
            hosts = self.cluster.hosts()
            self._shared = self.cluster.call_any(hosts, _definitions)
            if not self._shared:  # that host may have lost its folder
                self._shared = self.cluster.call_any(hosts[::-1], _definitions)
        return self._shared

    def homes(self) -> tuple[str, ...]:
        return on_cluster.homes_of(self.cluster)

    def open_table(self, changes: Changes, entry: TableEntry, namespace: Namespace) -> ShardedTable:
        """A table that each host has stands for the rows of all shards."""
        sharding, local = entry.schema.sharding, entry
        if sharding:
            found = changes.shared.get(catalog_name(sharding.schema, sharding.table).lower())
            local = found if isinstance(found, TableEntry) else entry
        replication = local.schema.replication
        is_everywhere = replication is not None and "{shard}" not in replication.path
        if sharding is None:
            count = 1 if is_everywhere else len(self.cluster.shards())
            sharding = Sharding(*split_path(entry.name)[:2], None, ("",) * count)
        elif is_everywhere:
            sharding = sharding._replace(homes=sharding.homes[:1])
        check = _check_of(namespace)
        # If no host told of the shards' table, the replicas will say what is wrong with it.
        is_replicated = replication is not None or local.schema.sharding is not None
        settings = dict(namespace.preferences)
        return ShardedTable(
            entry, self.cluster, sharding, is_replicated, settings, check, self._recent
        )

    def system_table(self, name: str) -> Table | None:
        if name == "clusters":
            return Listing.of("system.clusters", _CLUSTERS, self._hosts())
        if name == "distribution_queue":
            return Listing.of(f"system.{name}", COLUMNS, self._queue.rows() if self._queue else ())
        return replica_hooks.system_table(self.cluster, name)

    @contextmanager
    def outlet(self, context: Context, entry: TableEntry) -> Iterator[Outlet]:
        namespace = context.snapshot.namespace
        if namespace.in_transaction:
            raise NotSupportedError(
                f'an insert into "{entry.name}" is not supported in a transaction: the shards'
                " commit apart, and cannot be rolled back"
            )
        table = self.open_table(context.changes, entry, namespace)
        if not entry.schema.sharding and table.shard_count > 1:
            raise ProgrammingError(
                f'each shard has its own "{entry.name}". Insert into a Distributed table over it'
            )
        is_sent_at_once = namespace.preferences["distributed_foreground_insert"]
        if is_sent_at_once and table.local_name.lower() not in context.changes.shared:
            table.on_each_shard(statistics)  # fails at once, where a block would be sent again
        with (self._sending if is_sent_at_once else self._queueing)(table) as (sender, deliver):
            yield Splitter(context, table, sender, deliver)
        self._recent.forget()

    @contextmanager
    def _sending(self, table: ShardedTable) -> Iterator[tuple[str, Deliver]]:
        try:
            sender = self._idle_senders.pop()
        except IndexError:
            sender = new_sender("connection")
        with sending(table) as deliver:
            yield sender, deliver
        # After a failure a block may still be on its way, so that sender is used no more.
        self._idle_senders.append(sender)

    @contextmanager
    def _queueing(self, table: ShardedTable) -> Iterator[tuple[str, Deliver]]:
        if self._queue is None:
            raise ProgrammingError(
                "with distributed_foreground_insert off, rows wait in the connection's folder, and"
                ' this one has none. Give one, as in olap.connect("outbox", cluster=...)'
            )
        if not table.is_replicated:
            with suppress(Unavailable):  # which the queue is for
                for live in self.cluster.shards():
                    sole_host(live, table.local_name)
        lane = self._queue.folder.lane(table.local_name)
        with self._queue.folder.adding(lane, table.name) as deliver:
            yield lane.sender, deliver
        self._queue.wake()

    def run_everywhere(self, running: Running, command: OnCluster) -> Rows:
        if self._queue:  # its rows were inserted before the statement
            self._queue.send_all(_check_of(running.snapshot.namespace))
        try:
            return on_cluster.run_everywhere(self.cluster, running, command)
        finally:
            self._recent.forget()

    def flush(self, entry: TableEntry, namespace: Namespace) -> None:
        table = self._remote(entry, namespace)
        if table is None:
            raise ProgrammingError(f'table "{entry.name}" is not Distributed')
        namespace.database.stored.require_writable()
        if self._queue:
            self._queue.flush(self._queue.folder.lane(table.local_name), table.check)
            self._recent.forget()

    def sync_replicas(self, entry: TableEntry, namespace: Namespace) -> None:
        table = self._remote(entry, namespace)
        if table is None or not table.is_replicated:
            raise ProgrammingError(f'table "{entry.name}" is not replicated')
        replica_hooks.sync(table)

    def _remote(self, entry: TableEntry, namespace: Namespace) -> ShardedTable | None:
        with namespace.snapshot() as snapshot:
            located = snapshot.locate(split_path(entry.name)[:2])
            if located is None or not is_remote(located[0], entry):
                return None
            return self.open_table(located[0], entry, namespace)

    def _hosts(self) -> Iterator[Row]:
        """As in ClickHouse, the numbers here start at 1."""
        for shard, live in enumerate(self.cluster.shards(), 1):
            for number, host in enumerate(sorted(live, key=lambda host: host.replica), 1):
                name, port = on_cluster.host_and_port(host.address)
                yield CLUSTER, shard, number, name, name, port, host.replica
            if not live:
                yield CLUSTER, shard, None, None, None, None, None


def _check_of(namespace: Namespace) -> Check:
    return partial(namespace.runner.require_no_interrupt, namespace.runner.interrupts)


def _client_of(address: str) -> Client:
    try:
        resolve_address(address)  # a Client that fails at this takes a minute to close
        return Client(address, set_as_default=False)
    except ValueError as error:
        raise ProgrammingError(f'"{address}" is not the address of a scheduler: {error}') from None
    except OSError as error:
        raise OperationalError(f'cannot reach a scheduler at "{address}": {error}') from None


def _definitions() -> dict[str, Entry]:
    """A materialized view passes for the table that has its rows."""
    found: dict[str, Entry] = {}
    replica_hooks.require_current_definitions(current_node())
    with current_node().transaction() as context:
        for key, entry in context.transaction.entries.items():
            if isinstance(entry, SchemaEntry | ViewEntry):
                found[key] = entry
            elif isinstance(entry, TableEntry | MaterializedViewEntry):
                table = table_behind(entry, context.transaction)
                found[key] = TableEntry(table.id, entry.name, table.schema)
    return {key: entry for key, entry in found.items() if not key.startswith(INNER_PREFIX)}
