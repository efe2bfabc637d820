"""A snapshot of a database, and the changes that will become visible together or not at all.

Invariant: nothing is locked until `commit`, which checks the changes against the newest version
under the write lock. The parts are synced before the version that lists them is published.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from pyroaring import BitMap

from olap.errors import InternalError, OperationalError, ProgrammingError
from olap.late import on_first_use
from olap.storage.parts.files import PartFiles, Staging
from olap.storage.schema import (
    Entry,
    Layout,
    MaterializedViewEntry,
    PartData,
    PartEntry,
    TableEntry,
    TableSchema,
)
from olap.storage.transactions import changes
from olap.storage.transactions.backend import Backend, Workspace
from olap.storage.transactions.changes import Change, Conflict, MergeAbandoned, Seen
from olap.storage.transactions.draft import Draft
from olap.storage.transactions.replicating import Effect, Outcome, replicated_effects
from olap.storage.transactions.snapshot import Counters, Snapshot

with on_first_use():
    from olap.storage.merges import lineage

if TYPE_CHECKING:
    from olap.storage.transactions.store import Store

__all__ = ["CommitCheck", "Conflict", "MergeAbandoned", "Transaction"]

CommitCheck: TypeAlias = Callable[[Mapping[str, Entry], PartFiles], None]


class Transaction:
    """For one thread at a time, though any may use `files` and `staging`.

    One that is dropped without `commit` is rolled back.
    """

    def __init__(self, store: Store, backend: Backend) -> None:
        self._store = store
        self._backend = backend
        self._process = os.getpid()
        self._snapshot, pin = backend.pin_newest()
        self._workspace: Workspace | None = backend.workspace(pin)
        self._draft: Draft | None = None
        self._changes: list[Change] = []
        self._checks: list[CommitCheck] = []
        self._shown: set[str] = set()  # own parts that a result may be reading
        self._merges_prevail = False
        self.is_on_cluster = False  # then it may create, rename and drop replicated tables

    @property
    def entries(self) -> Mapping[str, Entry]:
        """By lower-case name. A later change leaves the mapping that was returned as it is."""
        return (self._draft or self._snapshot).entries

    @property
    def marks(self) -> Mapping[str, str]:
        return (self._draft or self._snapshot).marks

    def set_mark(self, key: str, text: str | None) -> None:
        """None removes it. Of two transactions that change one mark, the second conflicts."""
        self._apply(changes.SetMark(key, self.marks.get(key), text))

    def table(self, table_id: str) -> TableEntry | None:
        for entry in self.entries.values():
            if isinstance(entry, TableEntry) and entry.id == table_id:
                return entry
        return None

    @property
    def files(self) -> PartFiles:
        """Take it before the transaction ends. It then works for as long as it is referenced."""
        return self._open_workspace()

    @property
    def staging(self) -> Staging:
        self._require_writable()
        return self._open_workspace()

    def create(self, entry: Entry) -> None:
        self._require_free(entry.name)
        match entry:
            case TableEntry():
                self._apply(changes.Create(replace(entry, parts=()), ()))
                for part in entry.parts:
                    self.add_part(entry.id, part.data, part.partition)
            case MaterializedViewEntry():
                tables = self._see(entry.source), self._see(entry.target)
                self._apply(changes.Create(entry, tables))
            case _:
                self._apply(changes.Create(entry, ()))

    def drop(self, name: str) -> None:
        """Drop this one entry, and none that depends on it."""
        entry = self._named(name)
        views = self._current().views(entry.id) if isinstance(entry, TableEntry) else frozenset()
        self._apply(changes.Drop(entry, views))

    def rename(self, name: str, new_name: str) -> None:
        entry = self._named(name)
        if new_name.lower() != name.lower():
            self._require_free(new_name)
        self._apply(changes.Rename(entry, new_name))

    def alter(self, table_id: str, schema: TableSchema) -> None:
        """Change the schema and keep the parts."""
        self._apply(changes.Alter(self._see(table_id), schema))

    def add_part(self, table_id: str, data: PartData, partition: str = "") -> None:
        if data.rows:
            self._apply(changes.AddPart(self._see(table_id), data, partition))
            self._shown.add(data.id)

    def delete_rows(self, table_id: str, part_id: str, rows: BitMap) -> None:
        """Mask rows of a part, by their numbers. A part with no rows left is dropped."""
        table = self.table(table_id)
        part = next((p for p in table.parts if p.data.id == part_id), None) if table else None
        if part is None or (rows and rows.max() >= part.data.rows):
            raise InternalError(f"the rows to delete are not in part {part_id}")
        if fresh := BitMap(rows) - changes.deleted_rows(part):
            self._apply(changes.DeleteRows(self._see(table_id), part_id, fresh))

    def rewrite(
        self, table_id: str, schema: TableSchema, new: Sequence[tuple[PartData, str]]
    ) -> None:
        """Replace the schema and the attached parts. `new` gives each part with its partition."""
        parts = tuple((data, partition) for data, partition in new if data.rows)
        self._apply(changes.Rewrite(self._see(table_id), schema, parts))
        self._shown.update(data.id for data, _ in parts)

    def detach_parts(self, table_id: str, parts: Sequence[PartEntry]) -> None:
        if parts:
            self._apply(changes.Detach(self._see(table_id), tuple(parts)))

    def drop_detached(self, table_id: str, parts: Sequence[PartEntry]) -> None:
        if parts:
            self._apply(changes.DropDetached(self._see(table_id), tuple(parts)))

    def move_parts(self, table_id: str, parts: Sequence[PartEntry], target_id: str) -> None:
        """Attach them to a table that stores its rows alike, or again to their own."""
        if parts:
            self._apply(changes.Move(self._see(table_id), tuple(parts), self._see(target_id)))

    def twin_of(self, data: PartData) -> PartData | None:
        """A new part that shares this one's bytes. None where files cannot be linked."""
        self._require_writable()
        twin = replace(data, id=os.urandom(16).hex())
        is_made = data.layout is Layout.INLINE or self._open_workspace().link(data, twin.id)
        return twin if is_made else None

    def merge_parts(
        self, table_id: str, sources: Sequence[PartEntry], merged: PartData | None
    ) -> None:
        """Replace neighbouring parts of one partition. `commit` may raise `MergeAbandoned`."""
        if merged and not merged.rows:
            merged = None
        seen = self._see(table_id)
        self._apply(changes.Merge(seen, tuple(sources), merged, self._merges_prevail))
        if merged:
            self._shown.add(merged.id)

    def counters(self, table_id: str) -> Counters:
        return (self._draft or self._snapshot).counters[table_id]

    def has_retired(self, part_ids: Iterable[str]) -> bool:
        return not self._snapshot.retired.keys().isdisjoint(part_ids)

    def adopt(self, table: TableEntry, counters: Counters) -> None:
        """For a replica: take this schema and these parts, of which the new ones are staged."""
        self._apply(changes.Adopt(table, counters))

    def rehearse(self, table_ids: Sequence[str]) -> list[Outcome]:
        """What a commit would do to these tables now. It raises what that commit would."""
        newest, draft = self._checked(self._open_workspace())
        outcomes = []
        for table_id in table_ids:
            before, after = Draft(newest).table(table_id), draft.table(table_id)
            assert before and after
            outcomes.append(Outcome(before, after, draft.counters[table_id]))
        return outcomes

    def start_over(self) -> None:
        """Forget the changes and move to the newest version, but keep the staged parts."""
        self._snapshot, pin = self._backend.pin_newest()
        self._open_workspace().pins.append(pin)
        self._draft, self._changes, self._checks = None, [], []

    def insist_on_merges(self) -> None:
        """For a user's transaction: its merges take their rows back from any that commit first."""
        self._merges_prevail = True

    def on_commit(self, check: CommitCheck) -> None:
        """Have `check` see the newest committed entries under the write lock. It may raise."""
        self._checks.append(check)

    @contextmanager
    def statement(self) -> Iterator[None]:
        """Undo what was done inside, if it ends with an exception."""
        staged = set(self._open_workspace().staged())
        draft, change_count, check_count = self._draft, len(self._changes), len(self._checks)
        try:
            yield
        except BaseException:
            self._draft = draft
            del self._changes[change_count:], self._checks[check_count:]
            self._discard_all_but(staged)
            raise

    def commit(self) -> None:
        """Make the changes durable and visible. The transaction is over, also if this fails."""
        self._commit(self._publish)

    def commit_alone(self) -> None:
        """Commit, or raise `MergeAbandoned` if any other transaction or result is open anywhere.

        This is for a merge that combines rows, which would make their writers conflict. It gives
        up its pins, so `files` must not be read afterwards.
        """
        self._commit(self._publish_alone)

    def _publish(self, snapshot: Snapshot, workspace: Workspace) -> None:
        workspace.pins.append(self._backend.publish(snapshot))

    def _publish_alone(self, snapshot: Snapshot, workspace: Workspace) -> None:
        workspace.pins.clear()
        if not self._backend.publish_if_unpinned(snapshot):
            raise MergeAbandoned("the merge was put off, because another transaction is open")

    def _commit(self, publish: Callable[[Snapshot, Workspace], None]) -> None:
        try:
            workspace = self._open_workspace()
            if self._changes:
                self._require_writable()
                if effects := replicated_effects(self._changes, self.is_on_cluster):
                    self._replicate(effects)
                    return
                with self._backend.write_lock():
                    publish(self._prepare(workspace), workspace)
        finally:
            self.rollback()

    def _replicate(self, effects: Mapping[str, Effect]) -> None:
        if self._store.replicator is None:
            name = self._see(next(iter(effects))).name
            raise OperationalError(
                f'cannot write: table "{name}" is replicated, and only its worker may change it.'
                " Connect to the cluster"
            )
        self._store.replicator.commit(self, effects)

    def _prepare(self, workspace: Workspace) -> Snapshot:
        """The next version, with its parts in place."""
        newest, draft = self._checked(workspace)
        snapshot, new = draft.seal(self._backend.sweep(newest) if newest.retired else ())
        workspace.install([part for part in new if part.layout is not Layout.INLINE])
        return snapshot

    def _checked(self, workspace: Workspace) -> tuple[Snapshot, Draft]:
        """The newest version, and the changes on top of it."""
        newest, pin = self._backend.pin_newest()
        workspace.pins.append(pin)
        draft = self._rebased(newest, workspace)
        for check in self._checks:
            check(newest.entries, workspace)
        return newest, draft

    def _rebased(self, newest: Snapshot, files: PartFiles) -> Draft:
        if newest.version == self._snapshot.version:
            return self._current()

        def map_rows(merged: PartData, source: str, rows: BitMap) -> BitMap | None:
            return lineage.map_rows(merged, files, self._store.cache, source, rows)

        draft = Draft(newest, map_rows)
        for change in self._changes:
            change.apply(draft)
        return draft

    def rollback(self) -> None:
        """End the transaction, unless it is over already."""
        self._discard_all_but(self._shown)
        self._changes, self._checks = [], []
        self._workspace = None

    def _discard_all_but(self, kept: set[str]) -> None:
        workspace = self._workspace
        if workspace and (staged := workspace.staged()) and self._process == os.getpid():
            workspace.discard(set(staged) - kept)

    def _open_workspace(self) -> Workspace:
        if self._workspace is None:
            raise ProgrammingError("the transaction is over")
        if self._process != os.getpid():
            raise OperationalError(
                "this transaction began before the process was forked, and belongs to the parent. "
                "Roll it back, or open a new connection."
            )
        return self._workspace

    def _require_writable(self) -> None:
        self._store.require_open()
        if self._store.read_only:
            raise ProgrammingError("cannot write: the database was opened with read_only=True")

    def _current(self) -> Draft:
        return self._draft or Draft(self._snapshot)

    def _apply(self, change: Change) -> None:
        self._require_writable()
        self._open_workspace()
        draft = self._current().copy()
        change.apply(draft)
        self._changes.append(change)
        self._draft = draft

    def _see(self, table_id: str) -> Seen:
        draft = self._current()
        table = draft.table(table_id)
        if table is None:
            raise InternalError(f"there is no table with the id {table_id}")
        views = draft.views(table_id)
        return Seen(table_id, table.name, table.schema, draft.counters[table_id], views)

    def _named(self, name: str) -> Entry:
        entry = self.entries.get(name.lower())
        if entry is None:
            raise ProgrammingError(f'there is no table or view "{name}"')
        return entry

    def _require_free(self, name: str) -> None:
        if entry := self.entries.get(name.lower()):
            kind = "table" if isinstance(entry, TableEntry) else "view"
            raise ProgrammingError(f'{kind} "{entry.name}" already exists')
