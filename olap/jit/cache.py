"""The process's compiled code, by shape, and the decision to compile more.

Invariant: LLVM is called only under `_compiling`, also to free code. So a fork or the interpreter's
exit, which wait for that lock, never find a thread inside it.
"""

import atexit
import os
import threading
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

from olap.jit.shapes import Shape

CAPACITY = 128  # functions
_REMEMBERED_SHAPES = 1024  # that are not compiled

# In seconds of one core, and about twice what was measured: see docs/jit.md.
_LOADING_COST, _COMPILING_COST, _COST_OF_A_PART = 0.16, 0.015, 0.0008


class Code:
    """A native function. It is freed after the cache and all queries have let go of this."""

    def __init__(self, address: int, free: Callable[[], None]) -> None:
        self.address = address
        weakref.finalize(self, _unused.append, free).atexit = False


_compiling = threading.Lock()
_bookkeeping = threading.Lock()  # for the next three; never held for long
_codes: OrderedDict[Shape, Code] = OrderedDict()  # the most recently used last
_missed: OrderedDict[Shape, float] = OrderedDict()  # the seconds that code would have saved
_missed_in_all = 0.0
_unused: deque[Callable[[], None]] = deque()
_is_closed = False


@cache
def is_installed() -> bool:
    return find_spec("llvmlite") is not None


def find(shape: Shape) -> Code | None:
    with _bookkeeping:
        if (code := _codes.get(shape)) is not None:
            _codes.move_to_end(shape)
        return code


def is_worth_compiling(shape: Shape, missed: float, expected: float) -> bool:
    """Given the seconds that its code would have saved just now, and would yet save in this query.

    What was missed counts as well, since a shape that has come often is likely to come again.
    """
    global _missed_in_all
    with _bookkeeping:
        _missed_in_all += missed
        missed += _missed.pop(shape, 0.0)
        repays_loading = bool(_codes) or _missed_in_all + expected >= _LOADING_COST
        if repays_loading and missed + expected >= _COMPILING_COST + _COST_OF_A_PART * shape.size:
            return not _is_closed
        _missed[shape] = missed
        if len(_missed) > _REMEMBERED_SHAPES:
            _missed.popitem(last=False)
        return False


def compiled(shape: Shape) -> Code | None:
    """Waits for it. None once the cache is closed."""
    with _compiling:
        if (code := find(shape)) is not None or _is_closed:
            return code
        from olap.jit.machine import compile_shape

        code = Code(*compile_shape(shape))
        with _bookkeeping:
            _codes[shape] = code
            while len(_codes) > CAPACITY:
                _codes.popitem(last=False)
        while _unused:
            _unused.pop()()
        return code


@atexit.register
def close() -> None:
    """Wait for the compile in hand, and start no other."""
    global _is_closed
    _is_closed = True
    with _compiling:
        pass


# The last that is registered is the first to run before a fork.
for _lock in (_bookkeeping, _compiling):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
