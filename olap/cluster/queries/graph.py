"""One query's tasks as Dask sees them. No other module submits or waits.

Invariant: each task is bound to one worker. So Dask never computes a lost result again elsewhere,
from another replica or other random numbers, while some readers have had the first.
"""

import asyncio
import os
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, wait
from concurrent.futures import Future as Call
from typing import Any

from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import DataNode, Task, TaskRef
from distributed import Client, Future, KilledWorker

from olap.cluster.cluster import Check, Cluster
from olap.cluster.queries.parcels import Bundle
from olap.errors import InternalError, Unavailable

_POLL_SECONDS = 0.05
_ROLL_CALL_SECONDS = 0.5


class HostLost(Unavailable):
    """The query may succeed if it starts again."""


class Key(str):
    """Among a task's arguments, it stands for another task's result."""

    __slots__ = ()


class Graph:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._name = cluster, os.urandom(8).hex()
        self._pending: dict[str, Task] = {}
        self._hosts: dict[str, str] = {}
        self._futures: dict[str, Future] = {}

    def add(self, host: str, function: Callable[..., object], *arguments: object) -> Key:
        """It runs after the next `submit`, if a result that is kept needs it."""
        key = self._new_key(function.__name__.lower(), host)
        given = [TaskRef(str(a)) if isinstance(a, Key) else DataNode(None, a) for a in arguments]
        self._pending[key] = Task(str(key), function, *given)
        return key

    def put(self, host: str, bundle: Bundle) -> Key:
        key = self._new_key("rows", host)
        client = self._cluster.client
        try:
            sent = client.scatter({str(key): bundle}, workers=[host], timeout=5)
        except (OSError, KeyError, CancelledError) as error:
            raise HostLost(f"the worker {host} was lost ({type(error).__name__})") from None
        self._futures[key] = sent[key]
        return key

    def submit(self, kept: Collection[Key]) -> None:
        """The results of the other tasks are dropped as soon as they have been read."""
        tasks = {str(key): task for key, task in self._pending.items()}
        if tasks:
            hosts = {key: [self._hosts[key]] for key in tasks}
            layer = MaterializedLayer(tasks, annotations={"workers": hosts.get})
            graph = HighLevelGraph({self._name: layer}, {self._name: set()})
            keys = [str(key) for key in kept if key in tasks]
            self._futures.update(
                zip(keys, self._cluster.client.get(graph, keys, sync=False), strict=True)
            )
        self._pending = {}

    def fetch(self, keys: Sequence[Key], check: Check) -> list[Bundle]:
        """Of kept tasks. It ends with the first that has failed, and is then all that is given."""
        client = self._cluster.client
        futures = self._futures.copy()
        check()  # an interrupt may have closed the graph
        fetching = {key: _start_fetching(client, futures[key]) for key in keys}
        found: dict[Key, Bundle] = {}
        next_roll_call = time.monotonic() + _ROLL_CALL_SECONDS
        try:
            while pending := [call for key, call in fetching.items() if key not in found]:
                wait(pending, _POLL_SECONDS, FIRST_COMPLETED)
                check()
                for key, call in fetching.items():
                    if key not in found and call.done():
                        found[key] = self._outcome(key, call)
                        if found[key].has_failed:
                            return [found[key]]
                if time.monotonic() > next_roll_call:
                    self._require_hosts()
                    next_roll_call = time.monotonic() + _ROLL_CALL_SECONDS
        finally:
            for call in fetching.values():
                call.cancel()
        return [found[key] for key in keys]

    def drop(self, keys: Collection[str]) -> None:
        for key in keys:
            if future := self._futures.pop(key, None):
                future.release()

    def close(self) -> None:
        """Dask then frees every result, and marks the tasks that run. Any thread may call it."""
        self.drop(list(self._futures))

    def _new_key(self, kind: str, host: str) -> Key:
        key = Key(f"olap_{kind}-{self._name}{len(self._hosts):08x}")
        self._hosts[key] = host
        return key

    def _outcome(self, key: Key, call: Call[Any]) -> Bundle:
        try:
            bundle: Bundle = call.result()
        except (OSError, CancelledError, KilledWorker) as error:
            raise HostLost(f"a worker was lost ({type(error).__name__})") from None
        except Exception as error:
            raise InternalError(f"on {self._hosts[key]}: {error!r}") from error
        return bundle

    def _require_hosts(self) -> None:
        """Dask would keep their tasks until they come back."""
        if lost := set(self._hosts.values()).difference(self._cluster.workers()):
            raise HostLost(f"the worker {min(lost)} was lost")


def _start_fetching(client: Client, future: Future) -> Call[Any]:
    async def fetch() -> Any:
        return await client.gather(future, asynchronous=True)

    return asyncio.run_coroutine_threadsafe(fetch(), client.loop.asyncio_loop)
