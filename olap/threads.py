"""The process's one pool of worker threads.

It starts a thread whenever none is idle. A query limits its own workers, and one that waits for a
slow reader must not hold up the others.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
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

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    run_in_background(run)
    return future


def _serve(inbox: _Inbox) -> None:
    while True:
        inbox.get()()
        _idle.append(inbox)
