"""One host of a cluster: an ordinary database in a folder that knows which shard it is.

Invariant: a folder never changes its shard or its replica's name, and one node has it at a time.
"""

from __future__ import annotations

import json
import os
import threading
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import field
from typing import Any, Protocol, TypeVar

from olap.cluster.topology import MOST_SHARDS, Host
from olap.dialects import Dialect
from olap.errors import NotSupportedError, OperationalError, ProgrammingError
from olap.functions.surroundings import surrounded_by
from olap.records import record
from olap.statements.catalog import StatementCatalog, no_variables
from olap.statements.context import Context
from olap.statements.database import Database
from olap.statements.session import Session
from olap.storage.transactions.disk import Disk, reporting

_IDENTITY = "node"  # the key of a mark


class Service(Protocol):
    def close(self) -> None: ...


_S = TypeVar("_S", bound=Service)


@record
class NodeConfig:
    folder: str
    shard: int | None = None  # None if the folder says, or the first coordinator
    shards: int | None = None
    replica: str = ""
    zookeeper: str = ""  # host:port, or several between commas
    settings: Mapping[str, object] = field(default_factory=dict)  # of its database

    def __post_init__(self) -> None:
        if (self.shard, self.shards) != (None, None) and not (
            type(self.shard) is type(self.shards) is int
            and 0 <= (self.shard or 0) < (self.shards or 0) <= MOST_SHARDS
        ):
            raise ProgrammingError(
                "olap.shards is the number of shards, and olap.shard one of them, from 0 on."
                f" They are {self.shards!r} and {self.shard!r}"
            )


class Node:
    """Any thread may use it."""

    def __init__(self, config: NodeConfig, worker: Any = None) -> None:
        self.config = config
        self.worker = worker  # Dask's, through which it reaches other replicas
        self.zookeeper = config.zookeeper
        self._lock = threading.RLock()
        self._services: dict[Callable[[Node], Any], Any] = {}
        with ExitStack() as stack:
            self.database = Database(config.folder, False, config.settings)
            self.database.is_node = True
            self.database.preferences["enable_progress_bar"] = False
            stack.enter_context(self.session())  # the database closes with its last one
            with reporting("lock", config.folder):
                lock = Disk().create_lock(os.path.join(config.folder, "node.lock"))
                if not stack.enter_context(lock).try_take():
                    raise OperationalError(f'another worker has the folder "{config.folder}"')
            self._identity = self._identified()
            self._closing = stack.pop_all()

    @property
    def id(self) -> str:
        return str(self._identity["id"])

    @property
    def shard(self) -> int | None:
        """None for a worker that only computes."""
        shard: int | None = self._identity["shard"]
        return shard

    @property
    def replica(self) -> str:
        return str(self._identity["replica"])

    def host(self, address: str) -> Host | None:
        if self.shard is None:
            return None
        shards = self._identity["shards"]
        return Host(address, self.id, self.shard, shards, self.replica, self.zookeeper)

    def expanded(self, text: str) -> str:
        """A path in ZooKeeper or a replica's name, as this node reads it."""
        return text.replace("{shard}", str(self.shard)).replace("{replica}", self.replica)

    def take_shard(self, shard: int, shards: int) -> None:
        """Unless it has one."""
        with self._lock:
            if self.shard is None:
                self._identity = self._remembered(
                    self._identity | {"shard": shard, "shards": shards}
                )

    def session(self, dialect: Dialect = Dialect.DUCKDB) -> closing[Session]:
        return closing(Session(self.database, ChainMap(), _refuse_extension, dialect))

    @contextmanager
    def transaction(
        self, dialect: Dialect = Dialect.DUCKDB, time_zone: str = "UTC"
    ) -> Iterator[Context]:
        """One that commits at the end of the block. What it opened can be read afterwards."""
        with self.session(dialect) as session:
            namespace = session.namespace
            namespace.preferences["timezone"] = time_zone
            with surrounded_by(namespace.surroundings()), namespace.snapshot() as snapshot:
                changes = snapshot.require_database(self.database.stored.name)
                environment = StatementCatalog(snapshot, no_variables).environment({})
                yield Context(changes, snapshot, "", environment, session.runner.interrupts)

    def service(self, start: Callable[[Node], _S]) -> _S:
        """What `start` made when it was first given. It is closed before the database is."""
        with self._lock:
            if start not in self._services:
                self._services[start] = self._closing.enter_context(closing(start(self)))
            service: _S = self._services[start]
            return service

    def close(self) -> None:
        self._closing.close()

    def _identified(self) -> dict[str, Any]:
        config = self.config
        with self.transaction() as context:
            known = json.loads(context.transaction.marks.get(_IDENTITY, "null"))
        id_ = os.urandom(8).hex()
        identity = known or {
            "id": id_,
            "shard": None,
            "shards": 0,
            "replica": config.replica or id_,
        }
        for key, given in ("shard", config.shard), ("replica", config.replica or None):
            if given is not None and identity[key] not in (None, given):
                raise OperationalError(
                    f'"{config.folder}" is the folder of {key} {identity[key]}, not of {given}'
                )
        if config.shard is not None:
            identity = identity | {"shard": config.shard, "shards": config.shards}
        return identity if identity == known else self._remembered(identity)

    def _remembered(self, identity: dict[str, Any]) -> dict[str, Any]:
        with self.transaction() as context:
            context.transaction.set_mark(_IDENTITY, json.dumps(identity))
        return identity


def _refuse_extension(session: Session, command: object) -> None:
    raise NotSupportedError("a node loads no extension")
