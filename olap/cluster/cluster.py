"""A Dask cluster as a coordinator sees it: who is up, and how to call a function there.

Calls go beside the workers' tasks, so that a long query holds up no insert. Invariant: a call is
made at most once, on the host that it names, and ends with `Unavailable` if that host is lost.
"""

from __future__ import annotations

import asyncio
import socket
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, Future, wait
from functools import lru_cache
from ipaddress import ip_address
from typing import Any, Generic, TypeAlias, TypeVar

from distributed import Client

from olap.cluster import replica_hooks
from olap.cluster.hosting import current_node, serve
from olap.cluster.topology import Host, replicas_of
from olap.errors import Error, InternalError, Unavailable

_T = TypeVar("_T")
Check: TypeAlias = Callable[[], None]  # called while one waits, and raises to end that

_POLL_SECONDS = 0.2
# Without a heartbeat. Dask itself gives a silent worker five minutes.
_DOUBTED_SECONDS = 5
_LOST_SECONDS = 20


def never() -> None:
    """The `Check` of one who cannot be interrupted."""


class Cluster:
    """Any thread may use it."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._known: dict[tuple[str, str], Host | None] = {}  # by address and local directory
        self._problems: dict[str, str] = {}  # of the workers whose nodes did not open

    def workers(self) -> list[str]:
        """The addresses of all that are up, with or without a shard."""
        return list(self._workers())

    def hosts(self) -> list[Host]:
        """Those that are up. By shard, and within one the best first."""
        workers = self._workers()
        keys = {address: (address, each["local_directory"]) for address, each in workers.items()}
        known = {key: host for key, host in self._known.copy().items() if key in keys.values()}
        # One without a shard may have been given one since, if all were without.
        asked = [a for a, key in keys.items() if key not in known or not any(known.values())]
        problems = {}
        for call in [self.submit(address, _host, address) for address in asked]:
            try:
                known[keys[call.address]] = call.result()
            except Error as error:
                problems[call.address] = str(error)
        self._known, self._problems = known, problems

        def rank(host: Host) -> tuple[int, bool, bool, str]:
            worker = workers[host.address]
            is_doubted = worker["silence"] > _DOUBTED_SECONDS
            return host.shard, is_doubted, not _is_this_machine(worker["host"]), host.replica

        return sorted(filter(None, known.values()), key=rank)

    def shards(self) -> list[list[Host]]:
        """The live replicas of each shard, which may be none.

        If no worker has a shard, each of those that are up now becomes one.
        """
        hosts = self.hosts() or self._first_hosts()
        count = max(host.shards for host in hosts)
        return [[host for host in hosts if host.shard == shard] for shard in range(count)]

    def replicas(self, shard: int, hosts: Sequence[Host] | None = None) -> list[Host]:
        """At least one, the best first. `hosts` spares asking again who is up."""
        try:
            return replicas_of(self.hosts() if hosts is None else hosts, shard)
        except Unavailable as error:
            raise self._explained(str(error)) from None

    def submit(self, where: Host | str, function: Callable[..., _T], *arguments: Any) -> Call[_T]:
        """Start a function on a worker, where `current_node()` gives its node."""
        address = where if isinstance(where, str) else where.address

        async def run() -> Any:
            return (await self.client.run(serve, function, arguments, workers=[address]))[address]

        self._require_open()
        future = asyncio.run_coroutine_threadsafe(run(), self.client.loop.asyncio_loop)
        return Call(self, address, future)

    def call(
        self, where: Host | str, function: Callable[..., _T], *arguments: Any, check: Check = never
    ) -> _T:
        return self.submit(where, function, *arguments).result(check)

    def call_any(
        self,
        hosts: Iterable[Host],
        function: Callable[..., _T],
        *arguments: Any,
        check: Check = never,
    ) -> _T:
        """On the first of these that is not `Unavailable`."""
        problems = []
        for host in hosts:
            try:
                return self.call(host, function, *arguments, check=check)
            except Unavailable as error:
                problems.append(f"{host}: {error}")
        raise Unavailable("; ".join(problems))

    def is_up(self, address: str) -> bool:
        return address in self._workers()

    def _workers(self) -> dict[str, dict[str, Any]]:
        """As the scheduler describes them, with the seconds of their `silence`."""
        self._require_open()
        try:
            workers, now = self.client.sync(self._ask_scheduler, callback_timeout=_LOST_SECONDS)
        except (OSError, CancelledError) as error:
            raise Unavailable(f"the cluster's scheduler does not answer: {error!r}") from None
        for each in workers.values():
            each["silence"] = now - each["last_seen"]
        return {a: each for a, each in workers.items() if each["silence"] < _LOST_SECONDS}

    async def _ask_scheduler(self) -> tuple[dict[str, dict[str, Any]], float]:
        scheduler = self.client.scheduler
        workers = (await scheduler.identity(n_workers=-1))["workers"]
        # By the scheduler's clock, of which the latest heartbeat tells, unless all are silent.
        latest = max((each["last_seen"] for each in workers.values()), default=0.0)
        if abs(time.time() - latest) > _DOUBTED_SECONDS:
            latest = await self.client.run_on_scheduler(time.time)
        return workers, latest

    def _require_open(self) -> None:
        if self.client.status != "running":
            raise Unavailable(f"the cluster's Dask client is {self.client.status}")

    def _first_hosts(self) -> list[Host]:
        workers = self._workers()
        if self._problems or not workers:
            raise self._explained("the cluster has no host")
        addresses = sorted(workers, key=lambda address: (str(workers[address]["name"]), address))
        count = len(addresses)
        for call in [self.submit(a, _take_shard, n, count) for n, a in enumerate(addresses)]:
            call.result()
        if not (hosts := self.hosts()):
            raise self._explained("the cluster has no host")
        return hosts

    def _explained(self, message: str) -> Unavailable:
        return Unavailable(". ".join([message, *[f"{a}: {p}" for a, p in self._problems.items()]]))


class Call(Generic[_T]):
    def __init__(self, cluster: Cluster, address: str, future: Future[Any]) -> None:
        self.address = address
        self._cluster, self._future = cluster, future

    def result(self, check: Check = never) -> _T:
        """If this raises `Unavailable`, or `check` raises, the function may yet have run."""
        future = self._future
        try:
            while not wait([future], _POLL_SECONDS).done:
                check()
                if not self._cluster.is_up(self.address) and not future.done():
                    raise Unavailable("the worker is gone or silent")
        finally:
            future.cancel()
        try:
            value: _T = future.result()
        except (OSError, CancelledError) as error:
            raise Unavailable(f"the worker was lost ({type(error).__name__})") from None
        except Exception as error:
            raise InternalError(f"on {self.address}: {error!r}") from error
        if isinstance(value, Error):
            raise value
        return value


@lru_cache(maxsize=1024)
def _is_this_machine(name: str) -> bool:
    """A socket can be bound only to one of the machine's own addresses."""
    try:
        family = socket.AF_INET6 if ip_address(name).version == 6 else socket.AF_INET
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((name, 0))
    except (OSError, ValueError):
        return False
    return True


def _host(address: str) -> Host | None:
    return current_node().host(address)


def _take_shard(shard: int, shards: int) -> None:
    current_node().take_shard(shard, shards)
    replica_hooks.start(current_node())
