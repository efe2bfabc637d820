"""The process's one pool of worker threads.

It starts a thread whenever none is idle. A query limits its own workers, and one that waits for a
slow reader must not hold up the others.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue
from typing import TypeAlias, TypeVar

_T = TypeVar("_T")
_Inbox: TypeAlias = SimpleQueue[Callable[[], None]]

# The last to go idle is the first to be woken, as its caches are the warmest.
_idle: list[_Inbox] = []
os.register_at_fork(after_in_child=_idle.clear)


def run_in_background(work: Callable[[], None]) -> None:
    """`work` must not raise."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="olap worker", daemon=True).start()
    inbox.put(work)


def submit(work: Callable[[], _T]) -> Future[_T]:
    future: Future[_T] = Future()
    run_in_background(partial(_fulfil, future, work))
    return future


class Crew:
    """At most `size` of the pool's threads, which stay with one series of tasks until it closes.

    An allocator keeps memory for each thread that has used it. So each ends by calling `tidy`.
    """

    def __init__(self, size: int, tidy: Callable[[], None]) -> None:
        self._size, self._tidy = size, tidy
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._members: list[Future[None]] = []

    def submit(self, work: Callable[[], _T]) -> Future[_T]:
        future: Future[_T] = Future()
        if len(self._members) < self._size:
            self._members.append(submit(self._work))
        self._tasks.put(partial(_fulfil, future, work))
        return future

    def close(self) -> None:
        """Wait for the tasks that were submitted."""
        self._tasks.put(None)
        wait(self._members)

    def _work(self) -> None:
        while task := self._tasks.get():
            task()
            del task  # or its rows would stay until the next one comes
        self._tasks.put(None)
        self._tidy()


def _fulfil(future: Future[_T], work: Callable[[], _T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def _serve(inbox: _Inbox) -> None:
    while True:
        inbox.get()()
        _idle.append(inbox)
