"""A database that lies in memory.

Invariant: the bytes of its files count against the budget until the last snapshot that has them is
gone. Pinning and publishing exclude each other, and neither waits for anything else.
"""

from __future__ import annotations

import os
import threading
import weakref
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias

from olap._kernels.memory import Budget
from olap._kernels.reservation import Reservation
from olap.errors import OperationalError
from olap.storage.schema import PartData
from olap.storage.transactions.backend import Pin
from olap.storage.transactions.locks import fork_safe_mutex
from olap.storage.transactions.snapshot import Snapshot


class _File:
    """Keeps the pieces as they were appended: most reads ask for one of them, and copy nothing."""

    def __init__(self, budget: Budget) -> None:
        self._reservation = Reservation(budget)
        self._pieces: list[bytes] = []
        self._starts = [0]

    def append(self, data: bytes) -> None:
        piece = bytes(data)
        self._reservation.grow(len(piece))
        self._pieces.append(piece)
        self._starts.append(self._starts[-1] + len(piece))

    def finish(self) -> None:
        """Memory needs no sync."""

    def read(self, offset: int, size: int) -> bytes:
        index = bisect_right(self._starts, offset) - 1
        found = []
        while index < len(self._pieces) and (start := self._starts[index]) < offset + size:
            found.append(self._pieces[index][max(offset - start, 0) : offset + size - start])
            index += 1
        return b"".join(found)


_Parts: TypeAlias = dict[str, dict[str, _File]]


class _Workspace:
    def __init__(self, budget: Budget, committed: _Parts, pin: Pin) -> None:
        self.pins = [pin]
        self._budget = budget
        self._committed = committed
        self._staged: _Parts = {}

    def read(self, part: str, name: str, offset: int, size: int) -> bytes:
        file = (self._staged.get(part) or self._committed.get(part, {})).get(name)
        if file is None or len(data := file.read(offset, size)) != size:
            raise OperationalError(f"cannot read {self.describe(part, name)}: it is gone")
        return data

    def describe(self, part: str, name: str) -> str:
        return f":memory:/{part}/{name}"

    def create(self, part: str, name: str) -> _File:
        file = self._staged.setdefault(part, {})[name] = _File(self._budget)
        return file

    def link(self, part: PartData, twin: str) -> bool:
        self._staged[twin] = dict(self._staged.get(part.id) or self._committed[part.id])
        return True

    def staged(self) -> Collection[str]:
        return set(self._staged)

    def discard(self, parts: Iterable[str]) -> None:
        for part in parts:
            del self._staged[part]

    def install(self, parts: Collection[PartData]) -> None:
        for part in parts:
            self._committed[part.id] = self._staged[part.id]
            del self._staged[part.id]


class InMemory:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._parts: _Parts = {}
        self._newest = Snapshot()
        self._mutex = fork_safe_mutex()
        self._pinned: dict[weakref.ref[Pin], int] = {}  # the version of each
        self._locks: dict[int, threading.Lock] = {}
        self._merging: dict[tuple[int, str], object] = {}

    def pin_newest(self) -> tuple[Snapshot, Pin]:
        with self._mutex:
            return self._newest, self._pin()

    def last_seen(self) -> Snapshot:
        return self._newest

    def workspace(self, pin: Pin) -> _Workspace:
        return _Workspace(self._budget, self._parts, pin)

    def write_lock(self) -> threading.Lock:
        # One for each process: the thread that held it at a fork does not exist in the child.
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def publish(self, snapshot: Snapshot) -> Pin:
        with self._mutex:
            self._newest = snapshot
            return self._pin()

    def publish_if_unpinned(self, snapshot: Snapshot) -> bool:
        with self._mutex:
            if not self._pinned:
                self._newest = snapshot
        for part in snapshot.added.keys() - self._newest.added.keys():
            self._parts.pop(part, None)
        self.clean()
        return self._newest is snapshot

    def _pin(self) -> Pin:
        pin = Pin()
        unpin = partial(InMemory._unpin, weakref.ref(self))
        self._pinned[weakref.ref(pin, unpin)] = self._newest.version
        return pin

    @staticmethod
    def _unpin(owner: weakref.ref[InMemory], pin: weakref.ref[Pin]) -> None:
        """The garbage collector may call this at any moment, so it takes no lock."""
        if (self := owner()) and self._pinned.pop(pin) < self._newest.version:
            self.clean()

    def sweep(self, snapshot: Snapshot) -> Collection[str]:
        unneeded = snapshot.unneeded(set(self._pinned.copy().values()))
        for part in unneeded:
            self._parts.pop(part, None)
        return unneeded

    @contextmanager
    def try_merge_lock(self, table_id: str) -> Iterator[bool]:
        key, claim = (os.getpid(), table_id), object()
        try:
            yield self._merging.setdefault(key, claim) is claim
        finally:
            if self._merging.get(key) is claim:
                del self._merging[key]

    def clean(self) -> None:
        self.sweep(self._newest)

    def shrink(self) -> None:
        """The next commit drops the records, which hold no counted memory."""

    def close(self) -> None:
        self._parts.clear()
        self._newest = Snapshot()
