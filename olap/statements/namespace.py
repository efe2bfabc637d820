"""The names that one connection sees, and the transaction in which it changes them.

Registered frames, temporary tables and temporary views are the connection's own, and hide the
database's. What is temporary lies in a store in memory, which is made when it is first needed.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager

from olap.binder.catalog import View
from olap.errors import ProgrammingError
from olap.plan.table import Table
from olap.statements.database import Database
from olap.statements.entries import listed_names, open_entry
from olap.statements.rows import Runner
from olap.statements.stores import (
    PERMANENT_SCHEMAS,
    TEMPORARY_SCHEMAS,
    Changes,
    MaintainedStore,
    split_name,
)
from olap.statements.system_tables import system_table
from olap.statements.uniqueness import guard_commit
from olap.storage.schema import Entry


class Namespace:
    def __init__(self, database: Database, frames: ChainMap[str, Table], runner: Runner) -> None:
        self.frames = frames  # a cursor's own, then those of the connection that it came from
        self.database = database
        self.temporary_store: MaintainedStore | None = None
        self._runner = runner
        self._open: Snapshot | None = None

    @property
    def in_transaction(self) -> bool:
        return self._open is not None

    def register(self, frame: Table) -> None:
        with self.snapshot() as snapshot:
            if snapshot.temporary_entry(frame.name.lower()):
                raise ProgrammingError(
                    f'there is a temporary table or view "{frame.name}". Drop it first'
                )
        self.frames[frame.name.lower()] = frame

    def unregister(self, name: str) -> None:
        self.frames.maps[0].pop(name.lower(), None)

    def begin(self) -> None:
        if self._open:
            raise ProgrammingError("a transaction is already open")
        snapshot = Snapshot(self)
        snapshot.permanent()
        self._open = snapshot

    def commit(self) -> None:
        self._end("commit").commit(self._runner)

    def rollback(self) -> None:
        self._end("roll back").rollback()

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """The open transaction, or else one that is committed at the end of the block."""
        if self._open:
            yield self._open
            return
        snapshot = Snapshot(self)
        try:
            yield snapshot
            snapshot.commit(self._runner)
        finally:
            snapshot.rollback()

    def close(self) -> None:
        self.frames = ChainMap()
        if self._open:
            self.rollback()
        store, self.temporary_store = self.temporary_store, None
        if store:
            store.close()

    def _end(self, verb: str) -> Snapshot:
        snapshot, self._open = self._open, None
        if snapshot is None:
            raise ProgrammingError(f"there is no transaction to {verb}")
        return snapshot


class Snapshot:
    """One transaction over both stores. Each store's own begins when it is first asked for."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._permanent: Changes | None = None
        self._temporary: Changes | None = None

    def permanent(self) -> Changes:
        self._permanent = self._permanent or Changes(self._namespace.database.stored)
        return self._permanent

    def temporary(self) -> Changes:
        namespace = self._namespace
        namespace.temporary_store = namespace.temporary_store or namespace.database.in_memory()
        self._temporary = self._temporary or Changes(namespace.temporary_store)
        return self._temporary

    def temporary_entry(self, key: str) -> Entry | None:
        has_any = self._namespace.temporary_store is not None
        return self.temporary().transaction.entries.get(key) if has_any else None

    def frame(self, name: tuple[str, ...]) -> Table | None:
        schema, key = split_name(name)
        return self._namespace.frames.get(key) if schema in TEMPORARY_SCHEMAS else None

    def locate(self, name: tuple[str, ...]) -> tuple[Changes, Entry] | None:
        """The entry of this name and the store that has it, unless a frame hides it."""
        schema, key = split_name(name)
        if schema in TEMPORARY_SCHEMAS and (entry := self.temporary_entry(key)):
            return self.temporary(), entry
        if schema not in PERMANENT_SCHEMAS or self.frame(name) is not None:
            return None
        entry = self.permanent().transaction.entries.get(key)
        return (self.permanent(), entry) if entry else None

    def find(self, name: tuple[str, ...]) -> Table | View | None:
        if located := self.locate(name):
            changes, entry = located
            return open_entry(entry, changes.transaction, changes.cache)
        schema, key = split_name(name)
        if schema == ("system",):
            return system_table(key, self.permanent().transaction, self.permanent().cache)
        return self.frame(name)

    def names(self) -> list[str]:
        names = [frame.name for frame in list(self._namespace.frames.values())]
        if self._namespace.temporary_store:
            names += listed_names(self.temporary().transaction)
        return names + listed_names(self.permanent().transaction)

    def commit(self, runner: Runner) -> None:
        """The folder goes first: no one else writes to the temporary store, so it cannot fail."""
        written = [(each.owner, each.written) for each in self._begun() if each.written]
        try:
            self._commit_each(runner)
        finally:
            self.rollback()
        # Only now, since a merge may wait until no snapshot is held.
        for owner, table_ids in written:
            owner.maintenance.after_commit(table_ids)

    def rollback(self) -> None:
        begun, self._permanent, self._temporary = self._begun(), None, None
        for changes in begun:
            changes.transaction.rollback()

    def _commit_each(self, runner: Runner) -> None:
        for changes in self._begun():
            guard_commit(changes, runner.to_table)
            changes.transaction.commit()

    def _begun(self) -> list[Changes]:
        return [each for each in (self._permanent, self._temporary) if each]
