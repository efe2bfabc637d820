"""What a coordinator asks of the replicas: which is current, to catch up, and how they are."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from olap.cluster.cluster import Cluster
from olap.cluster.hosting import current_node
from olap.cluster.local_table import LocalTable
from olap.cluster.replication.deadline import Deadline
from olap.cluster.replication.entries import fingerprint
from olap.cluster.replication.replica import Replica
from olap.cluster.replication.service import Replication
from olap.cluster.sharded_table import ShardedTable
from olap.cluster.topology import Host
from olap.errors import Error, OperationalError, Unavailable
from olap.plan.table import Table
from olap.statements.listing import Listing, Row, typed
from olap.statements.paths import shown_schema, split_path
from olap.storage.schema import TableEntry
from olap.storage.transactions.replicating import Effect
from olap.types import BIGINT, BOOLEAN, VARCHAR

_RANKING_SECONDS = 2.0  # for a replica to say how far it is
_SYNC_ROUND_SECONDS = 2.0

_CURRENT, _NOT_ASKED, _BEHIND, _UNKNOWN, _UNFIT = range(5)

_PLACE = (
    typed(VARCHAR, "database table") | typed(BIGINT, "shard_num") | typed(VARCHAR, "replica_name")
)
_REPLICAS = (
    _PLACE
    | typed(VARCHAR, "engine zookeeper_path")
    | typed(BOOLEAN, "is_readonly is_session_expired")
    | typed(BIGINT, "log_pointer queue_size inserts_in_queue merges_in_queue")
    | typed(BIGINT, "parts detached_parts total_rows")
    | typed(VARCHAR, "checksum last_queue_update_exception")
    | typed(BIGINT, "log_max_index total_replicas active_replicas lost_entries")
)
_QUEUE = (
    _PLACE
    | typed(BIGINT, "position")
    | typed(VARCHAR, "type source_replica")
    | typed(BOOLEAN, "is_lost")
)


def ranks(table: ShardedTable, live: Sequence[Host]) -> dict[str, tuple[int, int]]:
    """By id, for the replicas of one shard; the least is the best. It asks until one is current."""
    found = dict.fromkeys([host.id for host in live], (_NOT_ASKED, 0))
    for host in live:
        check = partial(_require_time, Deadline(_RANKING_SECONDS))
        try:
            found[host.id] = table.cluster.call(host, _rank, table.local(host.shard), check=check)
        except Error:
            found[host.id] = _UNFIT, 0
        if found[host.id][0] == _CURRENT:
            break
    return found


def _require_time(deadline: Deadline) -> None:
    if not deadline.left:
        raise Unavailable("it is slow to answer")


def _rank(local: LocalTable) -> tuple[int, int]:
    service, replica = _replica_of(local)
    standing = replica.standing
    if not standing.is_whole:
        return _UNFIT, 0
    if not service.keeper.is_active:
        return _UNKNOWN, -standing.position.number
    with service.keeper.reaching():
        head, position = replica.log.head(), replica.standing.position
        if position == head.last:
            return _CURRENT, 0
        return _BEHIND if replica.log.holds(position, head) else _UNKNOWN, -position.number


def _replica_of(local: LocalTable) -> tuple[Replication, Replica]:
    node = current_node()
    with node.transaction() as context:
        table = local.entry(node, context)
    service = node.service(Replication)
    return service, service.replica(table.id)


def sync(table: ShardedTable) -> None:
    """Every live replica gets all that its log has now."""
    cluster, seconds = table.cluster, table.settings["distributed_ddl_task_timeout"]
    deadline, hosts = Deadline(seconds), cluster.hosts()
    for shard in range(table.shard_count):
        cluster.replicas(shard, hosts)
    # Twice, as a replica that has caught up may make again an insert that was given up.
    for host in hosts * 2:
        while True:
            try:
                local = replace(table.local(0), shard=host.shard)
                cluster.call(host, _sync, local, check=table.check)
                break
            except Unavailable as error:
                if not cluster.is_up(host.address):
                    raise
                if not deadline.left:
                    raise OperationalError(f"after {seconds} s, {error}") from None
                table.check()
                time.sleep(0.1)


def _sync(local: LocalTable) -> None:
    service, deadline = current_node().service(Replication), Deadline(_SYNC_ROUND_SECONDS)
    service.require_no_outage()
    with service.keeper.reaching():
        service.follower.catch_up(deadline)
    service.sync(_replica_of(local)[1].table_id, deadline)


def system_table(cluster: Cluster, name: str) -> Table | None:
    """With the rows of every host that is up."""
    if name not in ("replicas", "replication_queue"):
        return None
    types, list_rows = (_REPLICAS, _replicas) if name == "replicas" else (_QUEUE, _queue)
    rows: list[Row] = []
    for call in [cluster.submit(host, list_rows) for host in cluster.hosts() if host.zookeeper]:
        with suppress(Unavailable):
            rows += call.result()
    return Listing.of(f"system.{name}", types, rows)


def _own(service: Replication) -> Iterator[tuple[Row, TableEntry, Replica]]:
    transaction, node = service.means.store.begin(), service.node
    for table_id, replica in service.replicas().items():
        if (table := transaction.table(table_id)) and table.schema.replication:
            schema, name, _ = split_path(table.name)
            own_name = node.expanded(table.schema.replication.replica)
            yield (
                (shown_schema(schema), name, service.keeper.host.shard + 1, own_name),
                table,
                replica,
            )


def _replicas() -> list[Row]:
    service, rows = current_node().service(Replication), []
    for place, table, replica in _own(service):
        standing, effects = replica.standing, [entry.effect for entry in replica.queue]
        attached = [part for part in table.parts if not part.detached]
        shared = _shared_facts(service, replica)
        queued = len(effects) if shared[0] is None else shared[0] - standing.position.number
        rows.append(
            (
                *(*place, table.schema.engine_name, standing.path),
                *(shared[0] is None or not standing.is_whole, not service.keeper.is_active),
                *(standing.position.number + 1, max(queued, 0)),
                *(effects.count(Effect.INSERT), effects.count(Effect.MERGE)),
                *(len(attached), len(table.parts) - len(attached)),
                sum(part.data.rows - part.deleted_count for part in attached),
                *(fingerprint(table), replica.routine.trouble, *shared),
            )
        )
    return rows


def _shared_facts(service: Replication, replica: Replica) -> Sequence[int | None]:
    with suppress(OperationalError):
        if service.keeper.is_active:
            with service.keeper.reaching():
                head = replica.log.head()
                hosts = replica.log.positions(head).keys()
                live = hosts & service.keeper.active_keys()
                return head.last.number, len(hosts), len(live), len(replica.log.losses())
    return None, None, None, None


def _queue() -> list[Row]:
    service = current_node().service(Replication)
    rows: list[Row] = []
    for place, _, replica in _own(service):
        for entry in replica.queue:
            rows.append((*place, entry.position.number, entry.effect.value, entry.origin, False))
        with suppress(OperationalError):
            if service.keeper.is_active:
                with service.keeper.reaching():
                    losses = replica.log.losses().values()
                rows += [(*place, e["number"], e["effect"], e["origin"], True) for e in losses]
    return rows
