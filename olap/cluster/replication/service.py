"""All that a node does for replication: its replicas, its place in the queue of DDL, its chores."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import dask.config

from olap.cluster.node import Node
from olap.cluster.replication import joining, rescuing, writing
from olap.cluster.replication.deadline import Deadline
from olap.cluster.replication.follower import Follower
from olap.cluster.replication.keeper import HostName, Keeper
from olap.cluster.replication.log import Log
from olap.cluster.replication.outbox import Outbox, Piece
from olap.cluster.replication.peers import Peers
from olap.cluster.replication.replica import Limits, Means, Replica, Standing
from olap.cluster.replication.routine import Routine
from olap.errors import OperationalError, ProgrammingError, Unavailable
from olap.storage.schema import TableEntry
from olap.storage.transactions.replicating import REPLICA_MARK, Effect
from olap.storage.transactions.transaction import Transaction

_CHORE_SECONDS = 1.0
_CATCH_UP_SECONDS = 5.0  # that a statement waits for a replica, before it asks another
_QUORUM_POLL = (0.005, 0.2)  # seconds, at first and at most


class Replication:
    """A service of a node. Any thread may use it."""

    def __init__(self, node: Node) -> None:
        if not node.zookeeper or node.shard is None:
            raise OperationalError("this worker has no ZooKeeper: set olap.zookeeper for it")
        self.node, limits = node, _limits()
        self.keeper = Keeper(
            node.zookeeper, limits.session_seconds, HostName(node.shard, node.replica)
        )
        self._store = node.database.stored.store
        self._lock = threading.Lock()
        self._replicas: Mapping[str, Replica] = {}  # by table id; replaced whole
        self._is_closed = False
        self._peers = Peers(node.worker, self._answer, limits.session_seconds)
        self.means = Means(self._store, node.config.folder, self.keeper, self._peers.ask, limits)
        self.follower = Follower(node, self.means, self.replicas)
        self._presence = Routine("its sign of life", self._announce, _CHORE_SECONDS)
        self._chores = Routine("its chores", self._do_chores, _CHORE_SECONDS)
        self._store.replicator = self
        self.keeper.start(self._presence.wake)
        self.replicas()
        for routine in (self._presence, self._chores, self.follower.routine):
            routine.start()

    def close(self) -> None:
        self._store.replicator = None
        self._peers.close()
        with self._lock:
            self._is_closed = True
        routines = [self._presence, self._chores, self.follower.routine]
        routines += [replica.routine for replica in self._replicas.values()]
        for routine in routines:
            routine.end()
        self.follower.interrupt()
        self.keeper.stop()
        for routine in routines:
            routine.join()
        self.keeper.close()

    def replicas(self) -> Mapping[str, Replica]:
        """One for each replicated table that the node has now."""
        with self._lock:
            if self._is_closed:
                raise Unavailable("the worker is closing")
            transaction, before = self._store.begin(), self._replicas
            now = {}
            for table_id, standing in _standings(transaction).items():
                if transaction.table(table_id):
                    now[table_id] = before.get(table_id) or Replica(self.means, table_id, standing)
            self._replicas = now
            for table_id in now.keys() - before.keys():
                now[table_id].routine.start()
            for table_id in before.keys() - now.keys():
                before[table_id].routine.end()
            return now

    def replica(self, table_id: str) -> Replica:
        if replica := self._replicas.get(table_id) or self.replicas().get(table_id):
            return replica
        raise Unavailable(f"{self.keeper.host} has no such replicated table any more")

    def commit(self, transaction: Transaction, effects: Mapping[str, Effect]) -> None:
        by_replica = {self.replica(table_id): effect for table_id, effect in effects.items()}
        writing.commit(self.keeper, transaction, by_replica)

    def insert(
        self,
        table: TableEntry,
        write: Callable[[], None],
        token: str,
        quorum: int | str,
        seconds: float,
    ) -> None:
        """`write` commits one transaction, which takes effect once for each token."""
        keeper, replica = self.keeper, self.replica(table.id)
        self.require_no_outage()
        with keeper.reaching():
            needed = self._needed(table, quorum)
            self.follower.catch_up(Deadline(_CATCH_UP_SECONDS))  # or it might miss a new view
            replica.catch_up(Deadline(_CATCH_UP_SECONDS))
            with writing.requesting(writing.Request(writing.hashed(token))) as request:
                if table.schema.unique_keys and replica.log.place_of(request.token):
                    request.written.append(replica)  # or it would clash with its own rows
                else:
                    write()
        deadline = Deadline(seconds)
        for each in request.written if needed > 1 else ():
            self._await_quorum(each, request.token, needed, deadline)

    def require_no_outage(self) -> None:
        """A short one is `Unavailable`, which the coordinator sits out. A long one is not."""
        if (outage := self.keeper.outage) > self.means.limits.session_seconds:
            raise OperationalError(
                f"{self.keeper.host} is read-only: it has had no connection to ZooKeeper at"
                f" {self.node.zookeeper} for {outage:.0f} s"
            )

    def require_readable(self, table: TableEntry, is_sequential: bool) -> None:
        replica, deadline = self.replica(table.id), Deadline(_CATCH_UP_SECONDS)
        replica.wait_until(lambda: replica.standing.is_whole, deadline)
        if is_sequential:
            with self.keeper.reaching():
                log, (confirmed, _) = replica.log, replica.log.confirmed()

                def has_all() -> bool:
                    position = replica.standing.position
                    return position.number >= confirmed and log.holds(position, log.head())

                replica.wait_until(has_all, deadline)

    def sync(self, table_id: str, deadline: Deadline) -> None:
        replica = self.replica(table_id)
        with self.keeper.reaching():
            replica.catch_up(deadline)
            rescuing.tidy(self._store, replica, deadline)

    def _needed(self, table: TableEntry, quorum: int | str) -> int:
        if quorum in (0, 1):
            return 1
        assert table.schema.replication
        is_everywhere = "{shard}" not in table.schema.replication.path
        hosts = self.follower.queue.hosts()
        own = {h.key for h in hosts if is_everywhere or h.shard == self.keeper.host.shard}
        needed = quorum if isinstance(quorum, int) else len(own) // 2 + 1
        if needed > len(own):
            raise ProgrammingError(
                f'insert_quorum is {needed}, but table "{table.name}" has only {len(own)} replicas'
            )
        if needed > (live := len(own & self.keeper.active_keys())):
            raise Unavailable(
                f'insert_quorum is {needed}, but table "{table.name}" has only {live} live replicas'
            )
        return needed

    def _await_quorum(self, replica: Replica, token: str, needed: int, deadline: Deadline) -> None:
        pause, longest = _QUORUM_POLL
        while True:
            with self.keeper.reaching():
                if replica.log.confirm(token, needed):
                    return
            if not deadline.left:
                raise OperationalError(
                    f"{replica.name} has the rows, but {needed} replicas did not get them within"
                    " insert_quorum_timeout. The insert is not undone"
                )
            time.sleep(min(pause, deadline.left))
            pause = min(pause * 1.5, longest)

    def _answer(self, question: str, *arguments: Any) -> bytes | str | None:
        if question == "definitions":
            return joining.definitions(self._store)
        path, *rest = arguments
        replica = next((each for each in self._replicas.values() if each.log.path == path), None)
        if replica is None:
            return None
        if question == "chunk":
            return replica.chunk(Piece(*rest[:2]), rest[2])
        return replica.description()

    def _announce(self) -> None:
        if not (address := self._peers.address):
            raise Unavailable("the worker has not started yet")
        if self.keeper.announce(address, self.node.id):
            self.follower.routine.wake()
            for replica in self._replicas.values():
                replica.routine.wake()

    def _do_chores(self) -> None:
        if not self.keeper.is_active:
            return
        # An ExitStack runs each of them, also after one has failed.
        with self.keeper.reaching(), ExitStack() as chores:
            chores.callback(self._clear_dropped)
            for replica in self._replicas.values():
                if not replica.routine.trouble:
                    chores.callback(self._tidy, replica)

    def _tidy(self, replica: Replica) -> None:
        rescuing.tidy(self._store, replica, Deadline(_CATCH_UP_SECONDS))

    def _clear_dropped(self) -> None:
        """Every replica drops the table, so the first to do so takes its log along."""
        transaction = self._store.begin()
        for table_id, standing in _standings(transaction).items():
            if transaction.table(table_id) is None:
                Log(self.keeper, standing.path, 0).remove()
                Outbox(self.means.folder, table_id).destroy()
                transaction.set_mark(REPLICA_MARK + table_id, None)
        transaction.commit()


def _standings(transaction: Transaction) -> dict[str, Standing]:
    return {
        key.removeprefix(REPLICA_MARK): Standing.from_text(text)
        for key, text in transaction.marks.items()
        if key.startswith(REPLICA_MARK)
    }


def _limits() -> Limits:
    values = []
    for name, default in Limits()._asdict().items():
        value = dask.config.get(f"olap.{name}", default)
        if type(value) not in (int, type(default)) or value <= 0:
            raise ProgrammingError(f"olap.{name} must be a positive number, and is {value!r}")
        values.append(value)
    return Limits(*values)
