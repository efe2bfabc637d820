"""A node's connection to ZooKeeper, and its sign of life there.

Invariant: no request waits for ever, and every failure to get an answer is `Unavailable`.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from kazoo.client import KazooClient, TransactionRequest
from kazoo.exceptions import (
    BadVersionError,
    KazooException,
    NodeExistsError,
    NoNodeError,
)
from kazoo.handlers.threading import AsyncResult, KazooTimeoutError, SequentialThreadingHandler
from kazoo.retry import KazooRetry

from olap.errors import Unavailable
from olap.storage.transactions.type_json import Json

ROOT = "/olap/v1"  # another layout gets another number

_ACTIVE = f"{ROOT}/active"
_ANSWER_SECONDS = 10.0
_RECONNECT_SECONDS = 5.0  # after the start or a dropped connection, requests wait for a new one
_DELETES_AT_ONCE = 500


class HostName(NamedTuple):
    shard: int
    replica: str

    @property
    def key(self) -> str:
        """As the name of a node in ZooKeeper."""
        return f"{self.shard}-{quote(self.replica, safe='')}"

    def __str__(self) -> str:
        return f'replica "{self.replica}" of shard {self.shard}'


class _BoundedResult(AsyncResult):  # type: ignore[misc]
    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        return super().get(block, timeout or _ANSWER_SECONDS)


class _BoundedHandler(SequentialThreadingHandler):  # type: ignore[misc]
    """While kazoo reconnects it holds requests back, for however long that takes."""

    def async_result(self) -> _BoundedResult:
        return _BoundedResult(self)


def encoded(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def committed(transaction: TransactionRequest) -> bool:
    """False if another writer came first. Nothing has changed then."""
    errors = [each for each in transaction.commit() if isinstance(each, Exception)]
    if any(isinstance(each, BadVersionError | NodeExistsError | NoNodeError) for each in errors):
        return False
    if errors:
        raise Unavailable(f"ZooKeeper refused a write: {errors!r}")
    return True


class Keeper:
    def __init__(self, address: str, session_seconds: float, host: HostName) -> None:
        self.host = host
        self._address = address
        self._announced = threading.Event()
        self._changes, self._changed_at = 0, time.monotonic()
        self.client = KazooClient(
            address,
            timeout=session_seconds,
            handler=_BoundedHandler(),
            connection_retry=KazooRetry(max_tries=-1, max_delay=1.0),
        )

    def start(self, on_change: Callable[[], None]) -> None:
        """Connect in the background: a node starts, and answers reads, without ZooKeeper."""

        def changed(state: object) -> None:
            self._changes, self._changed_at = self._changes + 1, time.monotonic()
            self._announced.clear()
            on_change()

        self.client.add_listener(changed)
        self.client.start_async()

    def stop(self) -> None:
        self.client.stop()
        self._changed_at = -_RECONNECT_SECONDS  # so that nobody waits

    def close(self) -> None:
        self.client.close()

    @property
    def outage(self) -> float:
        """For how many seconds it has had no connection."""
        return 0.0 if self.client.connected else time.monotonic() - self._changed_at

    @property
    def is_active(self) -> bool:
        return self._announced.is_set() and bool(self.client.connected)

    def announce(self, address: str, folder_id: str) -> bool:
        """Say where this host serves its parts, before all else. True if that has just happened."""
        changes, path = self._changes, f"{_ACTIVE}/{self.host.key}"
        if self.is_active or not self.client.connected:
            return False
        with self._translating():
            # One process at a time has a folder, so an earlier one with this folder is dead.
            if (self.read(path) or {}).get("folder") == folder_id and not self.is_mine(path):
                self.client.delete(path)
            with suppress(NodeExistsError):
                body = encoded({"address": address, "folder": folder_id})
                self.client.create(path, body, ephemeral=True, makepath=True)
            if self.is_mine(path):
                self._announced.set()
        if changes != self._changes:
            self._announced.clear()
        return self.is_active

    def is_mine(self, path: str) -> bool:
        status, session = self.client.exists(path), self.client.client_id
        return bool(status and session and status.ephemeralOwner == session[0])

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Around every use of ZooKeeper."""
        if not self._announced.wait(
            max(self._changed_at + _RECONNECT_SECONDS - time.monotonic(), 0)
        ):
            raise Unavailable(
                f"{self.host} only reads for now: "
                + (
                    "another process has its name in ZooKeeper, or had it a moment ago"
                    if self.client.connected
                    else f"it has no connection to ZooKeeper at {self._address}"
                )
            )
        with self._translating():
            yield

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (KazooException, KazooTimeoutError) as error:
            raise Unavailable(
                f"{self.host} got no answer from ZooKeeper at {self._address}"
                f" ({type(error).__name__}). A write may have taken effect"
            ) from None

    def active_hosts(self) -> dict[str, str]:
        """The Dask address of each host that has a session, by its key."""
        return {key: body["address"] for key, body in self.read_children(_ACTIVE).items()}

    def active_keys(self) -> set[str]:
        return set(self.names(_ACTIVE))

    def read(self, path: str) -> Json | None:
        (data,) = self.read_many([path])
        return None if data is None else dict(json.loads(data))

    def read_children(self, path: str) -> dict[str, Json]:
        names = self.names(path)
        found = zip(names, self.read_many([f"{path}/{name}" for name in names]), strict=True)
        return {name: json.loads(data) for name, data in found if data is not None}

    def names(self, path: str) -> list[str]:
        try:
            return sorted(self.client.get_children(path))
        except NoNodeError:
            return []

    def read_many(self, paths: Sequence[str]) -> list[bytes | None]:
        """In one round trip. None for a node that does not exist."""
        found: list[bytes | None] = []
        for answer in [self.client.get_async(path) for path in paths]:
            try:
                found.append(answer.get()[0])
            except NoNodeError:
                found.append(None)
        return found

    def write(self, path: str, value: object) -> None:
        try:
            self.client.set(path, encoded(value))
        except NoNodeError:
            self.client.create(path, encoded(value))

    def remove_children(self, path: str) -> None:
        """Those without children of their own, much sooner than one at a time."""
        names = self.names(path)
        for start in range(0, len(names), _DELETES_AT_ONCE):
            transaction = self.client.transaction()
            for name in names[start : start + _DELETES_AT_ONCE]:
                transaction.delete(f"{path}/{name}")
            committed(transaction)
