"""One replica of one table: it pulls the log into its queue, and applies the entries in order.

Invariant: the table is exactly what the log gives up to the position in its mark, and both change
in one local transaction. So a crash at any point neither loses an entry nor applies one twice.
"""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

from olap.cluster.replication.deadline import Deadline
from olap.cluster.replication.entries import Delta, LogEntry, Position
from olap.cluster.replication.keeper import Keeper
from olap.cluster.replication.log import Head, Log
from olap.cluster.replication.outbox import Outbox, Piece
from olap.cluster.replication.routine import Routine, log
from olap.cluster.replication.transfer import Missing, Receiver, Source, chunk_of
from olap.errors import Unavailable
from olap.storage.schema import TableEntry
from olap.storage.transactions.replicating import REPLICA_MARK
from olap.storage.transactions.snapshot import Counters
from olap.storage.transactions.store import Store
from olap.storage.transactions.transaction import Transaction

_IDLE_SECONDS = 5.0  # between looks at the log, besides those that a watch sets off
_COPY_ATTEMPTS = 5  # while the source merges parts away


class Ask(Protocol):
    def __call__(self, address: str, question: str, *arguments: Any) -> Any:
        """The answer of another node. Raises `Unavailable`."""


class Limits(NamedTuple):
    session_seconds: float = 10.0  # after so long a silence, ZooKeeper takes a host for dead
    patience_seconds: float = 5.0  # and after so much longer, its entries are given up
    log_entries: int = 10_000


class Means(NamedTuple):
    """What the replicas of one node share."""

    store: Store
    folder: str
    keeper: Keeper
    ask: Ask
    limits: Limits


class Standing(NamedTuple):
    """What a replica's mark says."""

    path: str  # of its log
    position: Position = Position()
    joined: int | None = None  # the log's last entry at the time; None until it is registered

    @property
    def is_whole(self) -> bool:
        """False while a new replica lacks rows that were there before it."""
        return self.joined is not None and self.position.number >= self.joined

    def to_text(self) -> str:
        number, id_ = self.position
        return json.dumps({"path": self.path, "number": number, "id": id_, "joined": self.joined})

    @classmethod
    def from_text(cls, text: str) -> Standing:
        body = json.loads(text)
        return cls(body["path"], Position(body["number"], body["id"]), body["joined"])


class Replica:
    def __init__(self, means: Means, table_id: str, standing: Standing) -> None:
        self.table_id = table_id
        self.standing = standing
        self.log = Log(means.keeper, standing.path, means.limits.log_entries)
        self.outbox = Outbox(means.folder, table_id)
        self.queue: list[LogEntry] = []  # pulled, and not yet applied
        self.routine = Routine(f"the log {standing.path}", self._step, _IDLE_SECONDS)
        self.applying = threading.RLock()  # held while the table or its mark changes
        self.writing = threading.RLock()  # held with the turn, and while the outbox changes
        self._means, self._keeper, self._store = means, means.keeper, means.store
        self._has_turn = False
        self._published: Position | None = None
        self._stuck: tuple[Position, float] | None = None  # where, and since when

    @property
    def name(self) -> str:
        table = self._store.glimpse(self.table_id)
        return f'table "{table.name if table else self.table_id}" on {self._keeper.host}'

    def wait_until(self, is_done: Callable[[], bool], deadline: Deadline) -> None:
        if not self.routine.achieves(is_done, deadline):
            why = self.routine.trouble or "it is still fetching parts"
            raise Unavailable(f"{self.name} has not caught up with its log: {why}")

    def catch_up(self, deadline: Deadline) -> None:
        """Wait until all that the log has now is applied."""
        goal = self.log.head().last

        def is_there() -> bool:
            standing = self.standing
            if standing.position == goal:
                return standing.is_whole
            head = self.log.head()
            is_far = standing.position.number >= min(goal.number, head.last.number)
            return is_far and standing.is_whole and self.log.holds(standing.position, head)

        self.wait_until(is_there, deadline)

    @contextmanager
    def turn(self, deadline: Deadline) -> Iterator[None]:
        """Inside, the table is current, and no other thread or replica should write to it."""
        if not self.writing.acquire(timeout=deadline.left):
            raise Unavailable(f"another statement has been writing to {self.name} for too long")
        try:
            if self._has_turn:
                yield
                return
            self.catch_up(deadline)  # first, so that one that is far behind holds up no other
            with self.log.locked(deadline):
                self.catch_up(deadline)
                self._has_turn = True
                try:
                    yield
                finally:
                    self._has_turn = False
        finally:
            self.writing.release()

    def stage(
        self, transaction: Transaction, table: TableEntry, counters: Counters, position: Position
    ) -> None:
        """Hold `applying` from here until `note_commit`."""
        transaction.adopt(table, counters)
        standing = self.standing._replace(position=position)
        transaction.set_mark(REPLICA_MARK + self.table_id, standing.to_text())

    def note_commit(self) -> None:
        """Also after one that failed, since that may have taken effect."""
        if text := self._store.begin().marks.get(REPLICA_MARK + self.table_id):
            self.standing = Standing.from_text(text)

    def chunk(self, piece: Piece, start: int) -> bytes | None:
        return chunk_of(self._store, self.table_id, self.outbox, piece, start)

    def description(self) -> str | None:
        """The whole table and its position, for a replica that the log cannot lead there."""
        transaction = self._store.begin()
        if (table := transaction.table(self.table_id)) is None:
            return None
        position = Standing.from_text(transaction.marks[REPLICA_MARK + table.id]).position
        delta = Delta.between(None, table, transaction.counters(table.id))
        return json.dumps({"number": position.number, "id": position.id, "delta": delta.to_json()})

    def _step(self) -> None:
        with self._keeper.reaching(), self.applying:
            self._advance()

    def _advance(self) -> None:
        head = self.log.head(self.routine.wake)
        self._publish()
        if self.standing.joined is None:
            # Only once it is registered do the others keep in their outboxes what it may give up.
            standing = self.standing._replace(joined=self.log.head().last.number)
            with self._changing() as transaction:
                transaction.set_mark(REPLICA_MARK + self.table_id, standing.to_text())
                transaction.commit()
        if self.standing.position != head.last:
            with self._changing() as transaction:
                self._follow(transaction, head)
            self._publish()
            self.routine.wake()  # it may not have come all the way
        self.queue = [e for e in self.queue if e.position.number > self.standing.position.number]

    def _publish(self) -> None:
        if (position := self.standing.position) != self._published:
            self.log.publish(position)
            self._published = position

    @contextmanager
    def _changing(self) -> Iterator[Transaction]:
        transaction = self._store.begin()
        try:
            yield transaction
        finally:
            transaction.rollback()
            self.note_commit()

    def _follow(self, transaction: Transaction, head: Head) -> None:
        """Get at least one entry further, or raise."""
        table, position = transaction.table(self.table_id), self.standing.position
        if table is None:
            raise Unavailable("the table has been dropped")
        self._pull(head)
        positions, active = self.log.positions(head), self._keeper.active_hosts()
        hosts = sorted(positions.keys() & active.keys(), key=lambda host: -positions[host])
        peers = {host: active[host] for host in hosts if host != self._keeper.host.key}
        sources: dict[str, Source] = {self._keeper.host.key: self.chunk}
        sources |= {host: partial(self._fetch, address) for host, address in peers.items()}
        receiver = Receiver(self._store, transaction, sources)

        def apply(delta: Delta, reached: Position) -> None:
            after = receiver.table_after(table, delta)
            if transaction.has_retired(part.data.id for part in after.parts):
                self._store.checkpoint()  # parts can come back once a merge is given up
            transaction.start_over()
            self.stage(transaction, after, delta.counters, reached)
            transaction.commit()

        with suppress(Missing):
            if self.queue:
                return apply(Delta.folded(e.delta for e in self.queue), self.queue[-1].position)
        # A copy never has less of the log than this replica has, which may be part of a quorum.
        least = min(position.number + 1, head.last.number)
        ahead = [host for host in peers if positions[host] >= least]
        for host in ahead * _COPY_ATTEMPTS:
            if host not in receiver.failures and (found := self._describe(peers[host], least)):
                with suppress(Missing):
                    return apply(found[0].replacing(table), found[1])
        if not self.queue:
            raise Unavailable("it has to copy the table, and no current replica supplies it")
        try:
            return apply(self.queue[0].delta, self.queue[0].position)
        except Missing as missing:
            if ahead or receiver.failures:
                self._stuck = None
            elif self._give_up(head):
                return None
            reasons = "".join(f"; {host}: {text}" for host, text in receiver.failures.items())
            raise Unavailable(f"no live replica supplies {missing}{reasons}") from None

    def _pull(self, head: Head) -> None:
        """Leaves the queue empty if the log does not lead on from this replica's position."""
        position, queue = self.standing.position, self.queue
        if not (queue and queue[0].previous == position.id and queue[-1].position == head.last):
            self.queue = self.log.entries_after(position, head) or []

    def _fetch(self, address: str, piece: Piece, start: int) -> bytes | None:
        if self.routine.is_ended:
            raise Unavailable("the replica is stopping")
        chunk = self._means.ask(address, "chunk", self.log.path, *piece, start)
        return None if chunk is None else bytes(chunk)

    def _describe(self, address: str, least: int) -> tuple[Delta, Position] | None:
        with suppress(Unavailable):
            if text := self._means.ask(address, "table", self.log.path):
                body = json.loads(text)
                position = Position(body["number"], body["id"])
                if position.number >= least and self.log.holds(position, self.log.head()):
                    return Delta.from_json(body["delta"]), position
        return None

    def _give_up(self, head: Head) -> bool:
        """Every live replica lacks the next entry. After a while, go on without the queue."""
        position, now = self.standing.position, time.monotonic()
        if self._stuck is None or self._stuck[0] != position:
            self._stuck = position, now
        is_due = now - self._stuck[1] >= self._means.limits.patience_seconds
        is_whole_queue = self.queue[0].position.number >= head.first
        if not (is_due and is_whole_queue and self.standing.is_whole):
            return False
        if not self.log.give_up(head, self.queue):
            return False
        log.warning(
            "%s gives up the entries after %d, which only a dead replica has",
            self.name,
            position[0],
        )
        self.queue = []
        if self.log.head().last == position:
            self._stuck = None
        return True
