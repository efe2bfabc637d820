"""Locks that a fork neither breaks nor steals.

Invariant: a forked child starts with every mutex free and no file lock. It closes the descriptors
that it inherited and never unlocks them, which would free the parent's locks too.
"""

from __future__ import annotations

import fcntl
import os
import threading
import weakref
from contextlib import suppress
from typing import Self


class FileLock:
    """An open file or folder, to `flock`. Two of them exclude each other within one process too."""

    _descriptor = -1

    def __init__(self, path: str, flags: int) -> None:
        self.path = path
        with _opening:
            self._descriptor = os.open(path, flags, 0o666)
            _descriptors[self._descriptor] = weakref.ref(self)

    def share(self) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_SH)

    def take(self) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def try_take(self) -> bool:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def release(self) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def is_in_place(self) -> bool:
        """Whether the path still leads to this file: its last holder may have removed it."""
        try:
            return os.path.samestat(os.fstat(self._descriptor), os.stat(self.path))
        except FileNotFoundError:
            return False

    def close(self) -> None:
        with _opening:
            descriptor, self._descriptor = self._descriptor, -1
            if _descriptors.pop(descriptor, None):
                # Closing is not enough while a child that was just forked has a copy.
                with suppress(OSError):
                    fcntl.flock(descriptor, fcntl.LOCK_UN)
                os.close(descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if self._descriptor >= 0:
            self.close()


def fork_safe_mutex() -> threading.Lock:
    """A mutex that a fork waits for, so that the child never finds its work half done."""
    mutex = threading.Lock()
    with _forking:
        _mutexes.add(mutex)
    return mutex


_mutexes: weakref.WeakSet[threading.Lock] = weakref.WeakSet()
_descriptors: dict[int, weakref.ref[FileLock]] = {}
_forking = threading.Lock()
_opening = threading.RLock()  # re-entrant, because the garbage collector closes locks
_held: list[threading.Lock | threading.RLock] = []


def _before_fork() -> None:
    _forking.acquire()
    _held.append(_forking)
    locks: list[threading.Lock | threading.RLock] = [*_mutexes, _opening]
    for lock in locks:
        lock.acquire()
        _held.append(lock)


def _after_fork() -> None:
    while _held:
        _held.pop().release()


def _after_fork_in_child() -> None:
    while _descriptors:
        descriptor, reference = _descriptors.popitem()
        if lock := reference():
            lock._descriptor = -1
        os.close(descriptor)
    _after_fork()


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
)
