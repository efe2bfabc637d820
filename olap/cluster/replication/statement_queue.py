"""The queue of statements with ON CLUSTER, as it lies in ZooKeeper, and the hosts that follow it.

Invariant: statements are numbered without gaps, and one is removed only after every host has
finished it, or when the queue is full. Use it within `Keeper.reaching`.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from kazoo.exceptions import NodeExistsError, NoNodeError

from olap.cluster.ddl import Ddl
from olap.cluster.replication.keeper import ROOT, HostName, Keeper, committed, encoded
from olap.errors import NotSupportedError, OperationalError
from olap.storage.transactions.type_json import Json

_QUEUE, _HOSTS = f"{ROOT}/ddl", f"{ROOT}/hosts"
_KEPT = 100  # of those that all have finished, so that a slow coordinator still finds its own
_LONGEST = 500_000  # bytes


class Extent(NamedTuple):
    id: str  # of the queue, which is another if ZooKeeper has lost its data
    first: int
    last: int
    version: int = 0

    def to_bytes(self) -> bytes:
        return encoded({"id": self.id, "first": self.first, "last": self.last})


class Queued(NamedTuple):
    id: str
    ddl: Ddl
    hosts: list[HostName]  # those that its coordinator waits for


class StatementQueue:
    def __init__(self, keeper: Keeper, most: int) -> None:
        self._keeper, self._client, self._most = keeper, keeper.client, most

    def extent(self, watch: Callable[[object], None] | None = None) -> Extent:
        try:
            data, status = self._client.get(_QUEUE, watch)
        except NoNodeError:
            self._client.ensure_path(_HOSTS)
            with suppress(NodeExistsError):
                self._client.create(_QUEUE, Extent(os.urandom(16).hex(), 1, 0).to_bytes())
            data, status = self._client.get(_QUEUE, watch)
        body = json.loads(data)
        return Extent(body["id"], body["first"], body["last"], status.version)

    def hosts(self) -> dict[HostName, int]:
        """All that have ever joined, each with the last statement that it has finished."""
        bodies = self._keeper.read_children(_HOSTS).values()
        return {HostName(body["shard"], body["replica"]): body["number"] for body in bodies}

    def add(self, id_: str, ddl: Ddl, since: int, live: Iterable[HostName] = ()) -> int:
        """Its number. If an earlier try has added it, that was after the statement `since`."""
        body = {
            "id": id_,
            "text": ddl.text,
            "dialect": ddl.dialect,
            "time_zone": ddl.time_zone,
            "schema": ddl.schema,
            "homes": ddl.homes,
            "hosts": sorted({*self.hosts(), *live}),
        }
        if len(data := encoded(body)) > _LONGEST:
            raise NotSupportedError(f"ON CLUSTER takes a statement of up to {_LONGEST:,} bytes")
        while True:
            extent = self.extent()
            for number in range(since + 1, extent.last + 1):
                if self.statement(number).id == id_:
                    return number
            since, path = extent.last, _path(extent.last + 1)
            transaction = self._client.transaction()
            transaction.set_data(_QUEUE, extent._replace(last=since + 1).to_bytes(), extent.version)
            transaction.create(path, data)
            transaction.create(f"{path}/active")
            transaction.create(f"{path}/finished")
            if committed(transaction):
                return since + 1

    def statement(self, number: int) -> Queued:
        body = self._keeper.read(_path(number))
        if body is None:
            raise OperationalError(f"statement {number} is no longer in the queue of ON CLUSTER")
        texts = body["text"], body["dialect"], body["time_zone"], body["schema"]
        hosts = [HostName(*host) for host in body["hosts"]]
        return Queued(body["id"], Ddl(*texts, tuple(body["homes"])), hosts)

    def running(self, number: int) -> list[str]:
        return self._keeper.names(f"{_path(number)}/active")

    def finished(self, number: int) -> dict[str, Json]:
        return self._keeper.read_children(f"{_path(number)}/finished")

    @contextmanager
    def marked_active(self, number: int) -> Iterator[None]:
        """If the block fails, the mark stays for the next attempt, or goes with the session."""
        path = f"{_path(number)}/active/{self._keeper.host.key}"
        with suppress(NodeExistsError):
            self._client.create(path, ephemeral=True)
        yield
        with suppress(NoNodeError):
            self._client.delete(path)

    def report(self, number: int, error: Json | None) -> None:
        """This host has finished all up to that statement, which ended so."""
        host = self._keeper.host
        known = self._keeper.read(f"{_HOSTS}/{host.key}")
        reported = min(known["number"], number) if known else 0
        for each in range(max(reported + 1, self.extent().first), number + 1):
            with suppress(NodeExistsError, NoNodeError):
                outcome = encoded({"error": error if each == number else None})
                self._client.create(f"{_path(each)}/finished/{host.key}", outcome)
        body = {"shard": host.shard, "replica": host.replica, "number": number}
        self._keeper.write(f"{_HOSTS}/{host.key}", body)

    def trim(self) -> None:
        extent, kept = self.extent(), min(_KEPT, self._most)
        if extent.last - extent.first < kept:
            return
        needless = min(extent.last - kept, *self.hosts().values(), extent.last)
        first = max(needless, extent.last - self._most) + 1
        transaction = self._client.transaction()
        transaction.set_data(_QUEUE, extent._replace(first=first).to_bytes(), extent.version)
        if first > extent.first and committed(transaction):
            for name in self._keeper.names(_QUEUE):
                if int(name) < first:
                    self._client.delete(f"{_QUEUE}/{name}", recursive=True)


def _path(number: int) -> str:
    return f"{_QUEUE}/{number:010}"
