"""One shard's log of one table, as it lies in ZooKeeper.

Invariant: entries, tokens and losses change only in a transaction that also sets `head`, on
condition of its version. So whatever a writer read after the head still holds when it succeeds,
even if it was paused meanwhile and has lost its lock.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from kazoo.client import TransactionRequest
from kazoo.exceptions import KazooException, LockTimeout, NoNodeError
from kazoo.handlers.threading import KazooTimeoutError

from olap.cluster.replication.deadline import Deadline
from olap.cluster.replication.entries import LogEntry, Position
from olap.cluster.replication.keeper import Keeper, committed, encoded
from olap.errors import NotSupportedError, OperationalError, Unavailable
from olap.storage.transactions.replicating import Effect
from olap.storage.transactions.type_json import Json

_FOLDERS = ("log", "tokens", "lost", "replicas", "lock")
_LARGEST_WRITE = 900_000  # bytes; ZooKeeper drops a connection that sends a megabyte
_GIVEN_UP_AT_ONCE = 500


class Head(NamedTuple):
    first: int  # the number of the oldest entry that is kept
    last: Position
    last_statement: int  # the latest statement ON CLUSTER that has run on the table
    mutations: int  # how many there have been, with those that were given up
    version: int = 0

    def to_bytes(self) -> bytes:
        return encoded(
            {
                "first": self.first,
                "last": self.last.number,
                "id": self.last.id,
                "last_statement": self.last_statement,
                "mutations": self.mutations,
            }
        )


class Log:
    """Use it within `Keeper.reaching`."""

    def __init__(self, keeper: Keeper, path: str, kept_entries: int) -> None:
        self.path = path
        self._keeper, self._client = keeper, keeper.client
        self._kept_entries = kept_entries
        self._may_hold_lock = False

    def create(self, first: LogEntry) -> None:
        """Unless another replica has."""
        self._client.ensure_path(self.path.rpartition("/")[0])
        transaction = self._client.transaction()
        transaction.create(self.path, encoded({"format": 1}))
        for name in _FOLDERS:
            transaction.create(f"{self.path}/{name}")
        transaction.create(f"{self.path}/head", Head(0, first.position, 0, 0).to_bytes())
        transaction.create(f"{self.path}/confirmed", encoded(0))
        transaction.create(self._entry_path(0), first.to_bytes())
        committed(transaction)

    def remove(self) -> None:
        with suppress(NoNodeError):
            self._client.delete(f"{self.path}/head")  # from here on, nobody writes
        for name in _FOLDERS:
            self._keeper.remove_children(f"{self.path}/{name}")
        self._client.delete(self.path, recursive=True)

    def head(self, watch: Callable[[object], None] | None = None) -> Head:
        try:
            data, status = self._client.get(f"{self.path}/head", watch)
        except NoNodeError:
            raise OperationalError(
                f'ZooKeeper has no log at "{self.path}", so the table can only be read or dropped.'
                " Another replica has dropped it, or ZooKeeper has lost its data"
            ) from None
        body = json.loads(data)
        last = Position(body["last"], body["id"])
        return Head(body["first"], last, body["last_statement"], body["mutations"], status.version)

    def entries(self, numbers: Sequence[int]) -> list[LogEntry]:
        """Those of them that exist."""
        found = self._keeper.read_many([self._entry_path(number) for number in numbers])
        return [LogEntry.from_bytes(data) for data in found if data is not None]

    def entries_after(self, position: Position, head: Head) -> list[LogEntry] | None:
        """None if the log does not lead on from there: it was trimmed, or that was given up."""
        if position.number + 1 < head.first:
            return None
        entries = self.entries(range(position.number + 1, head.last.number + 1))
        for entry in entries:
            if entry.previous != position.id:
                return None
            position = entry.position
        return entries if position == head.last else None

    def holds(self, position: Position, head: Head) -> bool:
        if position == head.last:
            return True
        return [entry.position for entry in self.entries([position.number])] == [position]

    def place_of(self, token: str) -> Position | None:
        body = self._keeper.read(f"{self.path}/tokens/{token}")
        return None if body is None else Position(body["number"], body["id"])

    def losses(self) -> dict[str, Json]:
        """By token, the writes that were given up and have not been made again."""
        return self._keeper.read_children(f"{self.path}/lost")

    def positions(self, head: Head) -> dict[str, int]:
        """How far each replica has come, or -1 if that is not a place in today's log."""
        positions = {}
        for host, body in self._keeper.read_children(f"{self.path}/replicas").items():
            position = Position(body["number"], body["id"])
            positions[host] = position.number if self.holds(position, head) else -1
        return positions

    def publish(self, position: Position) -> None:
        body = {"number": position.number, "id": position.id}
        self._keeper.write(f"{self.path}/replicas/{self._keeper.host.key}", body)

    def confirmed(self) -> tuple[int, int]:
        """The last entry for which a quorum was acknowledged, and the version of that number."""
        data, status = self._client.get(f"{self.path}/confirmed")
        return json.loads(data), status.version

    def confirm(self, token: str, quorum: int) -> bool:
        """Whether so many replicas have the write. If so, it can never be given up."""
        confirmed, version = self.confirmed()  # first, as giving up moves the version
        place = self.place_of(token)
        if place is None:
            raise Unavailable("the insert has left the log before its quorum was reached")
        if sum(number >= place.number for number in self.positions(self.head()).values()) < quorum:
            return False
        transaction = self._client.transaction()
        number = encoded(max(confirmed, place.number))
        transaction.set_data(f"{self.path}/confirmed", number, version)
        return committed(transaction)

    def add_append(self, transaction: TransactionRequest, head: Head, entry: LogEntry) -> None:
        """The entry with its token, in place of the oldest ones if the log is full."""
        first = max(head.first, entry.position.number + 1 - self._kept_entries)
        first = min(first, head.first + 2)  # a limit that was lowered is reached gradually
        mutations = head.mutations + (entry.effect is Effect.MUTATION)
        after = Head(first, entry.position, entry.statement or head.last_statement, mutations)
        transaction.set_data(f"{self.path}/head", after.to_bytes(), head.version)
        for old in self.entries(range(head.first, first)):
            self._add_removal(transaction, old)
        transaction.create(self._entry_path(entry.position.number), entry.to_bytes())
        if entry.token:
            place = {"number": entry.position.number, "id": entry.position.id}
            transaction.create(f"{self.path}/tokens/{entry.token}", encoded(place))
            if self._client.exists(lost := f"{self.path}/lost/{entry.token}"):
                transaction.delete(lost)
        sizes = [len(getattr(each, "data", b"")) for each in transaction.operations]
        if sum(sizes) > _LARGEST_WRITE:
            raise NotSupportedError(
                "changing so many parts of a replicated table in one statement is not supported."
                " Run OPTIMIZE first, or take some partitions at a time"
            )

    def give_up(self, head: Head, entries: Sequence[LogEntry]) -> bool:
        """Take the last entries off the log, unless a quorum stands behind one of them."""
        confirmed, version = self.confirmed()
        if confirmed >= entries[0].position.number:
            return False
        entries = entries[-_GIVEN_UP_AT_ONCE:]
        oldest = entries[0]
        last = Position(oldest.position.number - 1, oldest.previous)
        after = Head(head.first, last, oldest.last_statement, head.mutations)
        transaction = self._client.transaction()
        transaction.set_data(f"{self.path}/head", after.to_bytes(), head.version)
        transaction.set_data(f"{self.path}/confirmed", encoded(confirmed), version)
        for entry in entries:
            self._add_removal(transaction, entry)
            if entry.token:
                loss = {
                    "number": entry.position.number,
                    "id": entry.position.id,
                    "effect": entry.effect.value,
                    "origin": entry.origin,
                }
                transaction.create(f"{self.path}/lost/{entry.token}", encoded(loss))
        return committed(transaction)

    @contextmanager
    def locked(self, deadline: Deadline) -> Iterator[None]:
        """For one thread of a host at a time. It only makes writers take turns."""
        self.free_lock()
        lock = self._client.Lock(f"{self.path}/lock", self._keeper.host.key)
        lock.assured_path = True  # or it would bring back the path of a dropped table
        self._may_hold_lock, is_taken = True, False
        with suppress(LockTimeout):
            is_taken = lock.acquire(timeout=deadline.left)
        if not is_taken:
            raise Unavailable("another replica has been writing to the table for too long")
        try:
            yield
        finally:
            with suppress(KazooException, KazooTimeoutError):
                if self._client.connected:
                    lock.release()
                    self._may_hold_lock = False

    def free_lock(self) -> None:
        """Outside `locked`. A session outlives a dropped connection, and its lock with it."""
        if self._may_hold_lock:
            for name in self._keeper.names(f"{self.path}/lock"):
                if self._keeper.is_mine(path := f"{self.path}/lock/{name}"):
                    self._client.delete(path)
            self._may_hold_lock = False

    def _add_removal(self, transaction: TransactionRequest, entry: LogEntry) -> None:
        transaction.delete(self._entry_path(entry.position.number))
        if entry.token:
            transaction.delete(f"{self.path}/tokens/{entry.token}")

    def _entry_path(self, number: int) -> str:
        return f"{self.path}/log/{number:010}"
