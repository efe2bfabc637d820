"""A database's tables and views, in a folder or in memory.

Invariant: any thread may use a store, and so may a forked child. An idle store holds no lock and
pins no version.
"""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext

from olap._kernels.memory import Budget
from olap.errors import ProgrammingError
from olap.late import on_first_use
from olap.storage.parts.reader import PartCache
from olap.storage.schema import TableEntry
from olap.storage.transactions.backend import Backend
from olap.storage.transactions.in_memory import InMemory
from olap.storage.transactions.replicating import Replicator
from olap.storage.transactions.transaction import Transaction

with on_first_use():
    from olap.storage.transactions.disk import Disk
    from olap.storage.transactions.folder import Folder


class Store:
    def __init__(self, backend: Backend, budget: Budget, read_only: bool) -> None:
        self.read_only = read_only
        self.cache = PartCache(budget)
        self.replicator: Replicator | None = None  # a node of a cluster sets it
        self._backend = backend
        self._closed = False

    @classmethod
    def open(cls, path: str | os.PathLike[str], read_only: bool, budget: Budget) -> Store:
        """Open a folder. A writer creates it if need be, and clears away what dead ones left."""
        folder = (Folder.for_reading if read_only else Folder.for_writing)(Disk(), os.fspath(path))
        return cls(folder, budget, read_only)

    @classmethod
    def in_memory(cls, budget: Budget) -> Store:
        return cls(InMemory(budget), budget, read_only=False)

    def begin(self) -> Transaction:
        self.require_open()
        return Transaction(self, self._backend)

    def glimpse(self, table_id: str) -> TableEntry | None:
        """The table as this process last saw it. Nothing is pinned, so read none of its parts."""
        entries = self._backend.last_seen().entries.values()
        return next((e for e in entries if isinstance(e, TableEntry) and e.id == table_id), None)

    def try_merge_lock(self, table_id: str) -> AbstractContextManager[bool]:
        """Gives whether this thread, alone among those of all processes, may merge the table."""
        return nullcontext(False) if self.read_only else self._backend.try_merge_lock(table_id)

    def clean(self) -> None:
        """Give back the space of whatever no snapshot needs."""
        self.require_open()
        if not self.read_only:
            self._backend.clean()

    def checkpoint(self) -> None:
        """Clean, and shrink the catalog."""
        self.clean()
        if not self.read_only:
            self._backend.shrink()

    def close(self) -> None:
        """End all transactions, without their changes, and clean."""
        if not self._closed:
            self._closed = True
            self.cache.clear()
            self._backend.close()

    def require_open(self) -> None:
        if self._closed:
            raise ProgrammingError("the database is closed")
