"""A stand-in for Dask, under which a query on several nodes takes milliseconds.

The nodes are real. Tasks run on the caller's thread, and whatever changes hosts is pickled.
"""

import pickle
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import Mock

import pytest
from distributed import Client

import olap
from olap.cluster import coordinator, hosting
from olap.cluster.cluster import Call, Check, Cluster
from olap.cluster.queries import residents, running, tasks
from olap.cluster.queries.graph import HostLost, Key


def copied(value: Any) -> Any:
    return pickle.loads(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))


class OneProcess(Cluster):
    def __init__(self, folder: Path, count: int) -> None:
        super().__init__(None)
        self.up = {f"tcp://worker:{n}": _worker(folder / str(n), n) for n in range(count)}
        self.all = dict(self.up)
        self.before_task: Callable[[str, Callable[..., Any]], None] = lambda host, function: None

    def on(self, address: str, function: Callable[..., Any], *arguments: Any) -> Any:
        token = hosting._called.set(self.up[address])
        try:
            return function(*arguments)
        finally:
            hosting._called.reset(token)

    def submit(self, where: Any, function: Callable[..., Any], *arguments: Any) -> Call[Any]:
        address, future = getattr(where, "address", where), Future[Any]()
        try:
            future.set_result(self.on(address, function, *arguments))
        except olap.Error as error:
            future.set_result(error)
        return Call(self, address, future)

    def close(self) -> None:
        for worker in self.all.values():
            for plugin in worker.plugins.values():
                plugin._close()

    def _workers(self) -> dict[str, dict[str, Any]]:
        return {
            address: {
                "host": "127.0.0.1",
                "local_directory": each.local_directory,
                "name": address,
                "silence": 0,
            }
            for address, each in self.up.items()
        }


def _worker(folder: Path, number: int) -> SimpleNamespace:
    folder.mkdir(parents=True)
    return SimpleNamespace(
        address=f"tcp://worker:{number}",
        local_directory=str(folder),
        plugins={},
        state=SimpleNamespace(nthreads=1),
        memory_manager=SimpleNamespace(memory_limit=0),
    )


class Graph:
    def __init__(self, cluster: OneProcess) -> None:
        self._cluster = cluster
        self._pending: list[tuple[Key, Callable[..., Any], tuple[Any, ...]]] = []
        self._hosts: dict[Key, str] = {}
        self._results: dict[Key, Any] = {}

    def add(self, host: str, function: Callable[..., Any], *arguments: Any) -> Key:
        self._hosts[key := Key(len(self._hosts))] = host
        self._pending.append((key, function, arguments))
        return key

    def put(self, host: str, bundle: Any) -> Key:
        self._hosts[key := Key(len(self._hosts))] = host
        self._results[key] = copied(bundle)
        return key

    def submit(self, kept: Collection[Key]) -> None:
        pending, self._pending = self._pending, []
        for key, function, arguments in pending:
            host = self._hosts[key]
            self._cluster.before_task(host, function)
            if host not in self._cluster.up:
                raise HostLost(f"the worker {host} was lost")
            given = [self._at(host, a) if isinstance(a, Key) else copied(a) for a in arguments]
            self._results[key] = self._cluster.on(host, function, *given)
        self.drop([key for key, *_ in pending if key not in kept])

    def fetch(self, keys: Sequence[Key], check: Check) -> list[Any]:
        return [self._at("", key) for key in keys]

    def drop(self, keys: Collection[Key]) -> None:
        for key in keys:
            del self._results[key]

    def close(self) -> None:
        self._results.clear()

    def _at(self, host: str, key: Key) -> Any:
        return self._results[key] if self._hosts[key] == host else copied(self._results[key])


@contextmanager
def connected(
    folder: Path, workers: int, **options: Any
) -> Iterator[tuple[olap.Connection, OneProcess]]:
    cluster = OneProcess(folder, workers)
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(running, "Graph", Graph)
        patch.setattr(tasks, "get_worker", hosting._called.get)
        patch.setattr(residents.Resident, "__init__", lambda _: None)
        patch.setattr(tasks, "_stop_if_abandoned", lambda _: None)
        patch.setattr(coordinator, "_client_of", lambda _: Mock(Client, asynchronous=False))
        patch.setattr(coordinator, "Cluster", lambda _: cluster)
        stack.callback(cluster.close)
        yield stack.enter_context(olap.connect(cluster="stand-in", **options)), cluster
