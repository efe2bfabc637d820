"""Give the recursive stages room for deeply nested SQL, without risking the process.

Nearly all planning fits Python's usual limit and simply runs. What does not is run again, on a
thread with a large stack and under a higher limit.

Invariant: that limit is the whole process's, so no planning runs on an ordinary stack while it is
raised. There it could overflow the stack before it met the limit.
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextvars import copy_context
from typing import TypeVar

from olap.errors import ProgrammingError

_T = TypeVar("_T")

_DEEP_LIMIT = 50_000  # frames: some tens for each of 1,000 levels
_DEEP_STACK = 2**28  # 5 KB a frame, of which only the pages in use take memory

_deep_lock = threading.Lock()
_planning: set[int] = set()  # the threads inside `with_room`


def with_room(stage: Callable[[], _T]) -> _T:
    """The result of `stage`, which must be safe to run twice."""
    thread = threading.get_ident()
    if thread in _planning:
        return stage()
    try:
        _planning.add(thread)
        if not _deep_lock.locked():
            return stage()
    except RecursionError:
        pass
    finally:
        _planning.discard(thread)
    return _on_large_stack(stage)


def _on_large_stack(stage: Callable[[], _T]) -> _T:
    results: list[_T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(_under_high_limit(stage))
        except RecursionError:
            errors.append(ProgrammingError("the statement is nested too deeply"))
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(
        target=copy_context().run, args=(run,), name="olap-planner", daemon=True
    )
    with _deep_lock:
        usual = threading.stack_size(_DEEP_STACK)
        try:
            thread.start()
        finally:
            threading.stack_size(usual)
    # In steps: Polars installs a signal handler under which an endless wait sleeps through Ctrl-C.
    while thread.is_alive():
        thread.join(0.05)
    if errors:
        raise errors.pop()
    return results[0]


def _under_high_limit(stage: Callable[[], _T]) -> _T:
    with _deep_lock:
        while _planning:
            time.sleep(0.001)
        usual = sys.getrecursionlimit()
        _planning.add(threading.get_ident())
        sys.setrecursionlimit(max(usual, _DEEP_LIMIT))
        try:
            return stage()
        finally:
            sys.setrecursionlimit(usual)
            _planning.discard(threading.get_ident())


def _forget_other_threads() -> None:
    global _deep_lock
    _deep_lock = threading.Lock()
    _planning.clear()


os.register_at_fork(after_in_child=_forget_other_threads)
