"""The node of a Dask worker: made on first use from Dask's configuration, and closed with it.

With `dask worker --preload olap.cluster.hosting` it is made when the worker starts.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from typing import Any

import dask.config
from distributed import Worker, WorkerPlugin, get_worker

from olap.cluster import replica_hooks
from olap.cluster.node import Node, NodeConfig
from olap.errors import Error, Unavailable

_PLUGIN = "olap"
_MEMORY_SHARE = 0.6  # of the worker's limit. Dask pauses it at 0.8

_called: ContextVar[Worker] = ContextVar("worker")
_installing = threading.Lock()


def current_node() -> Node:
    """Inside a task, or a function that `Cluster.call` runs."""
    return _node_of(_called.get(None) or get_worker())


async def dask_setup(worker: Worker) -> None:
    await asyncio.to_thread(_node_of, worker)


async def serve(function: Callable[..., Any], arguments: Sequence[Any], dask_worker: Worker) -> Any:
    """Run a call beside the worker's tasks, on a thread of its own, as it may wait for long.

    An error of ours is returned, which Dask would else log with all of the arguments.
    """
    loop = asyncio.get_running_loop()
    outcome: asyncio.Future[Any] = loop.create_future()

    def run() -> None:
        _called.set(dask_worker)
        try:
            loop.call_soon_threadsafe(outcome.set_result, function(*arguments))
        except Error as error:
            loop.call_soon_threadsafe(outcome.set_result, error)
        except BaseException as error:
            loop.call_soon_threadsafe(outcome.set_exception, error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.shield(outcome)


class _Holder(WorkerPlugin):  # type: ignore[misc]
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._node: Node | None = None
        self._is_closed = False

    def node(self, worker: Worker) -> Node:
        with self._lock:
            if self._is_closed:
                raise Unavailable("the worker is closing")
            if self._node is None:
                node = Node(_configuration(worker), worker)
                try:
                    replica_hooks.start(node)
                except BaseException:
                    node.close()
                    raise
                self._node = node
            return self._node

    async def teardown(self, worker: Worker) -> None:
        await asyncio.to_thread(self._close)

    def _close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._node:
            self._node.close()


def _node_of(worker: Worker) -> Node:
    with _installing:
        holder: _Holder = worker.plugins.setdefault(_PLUGIN, _Holder())
    return holder.node(worker)


def _configuration(worker: Worker) -> NodeConfig:
    def given(key: str) -> Any:
        return dask.config.get(f"olap.{key}", None)

    settings: dict[str, object] = {"threads": worker.state.nthreads}
    if limit := worker.memory_manager.memory_limit:
        settings["memory_limit"] = int(limit * _MEMORY_SHARE)
    return NodeConfig(
        str(given("folder") or os.path.join(worker.local_directory, "olap")),
        given("shard"),
        given("shards"),
        "" if given("replica") is None else str(given("replica")),
        str(given("zookeeper") or ""),
        settings,
    )
