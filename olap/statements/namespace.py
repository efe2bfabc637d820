"""The names that one connection sees, and the transaction in which it changes them.

Registered frames and what is temporary are the connection's own, and hide the database's. What is
temporary lies in a store in memory, which is made when it is first needed.

Invariant: besides that store, a transaction changes at most one, so its commit is atomic.
"""

from __future__ import annotations

import time
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import NamedTuple

from olap.binder.written_types import read_type
from olap.dialects import Dialect
from olap.errors import ProgrammingError, ReadOnly
from olap.formats.arguments import unknown
from olap.functions.surroundings import Surroundings, speaks_clickhouse
from olap.late import on_first_use
from olap.plan.expressions import Literal
from olap.plan.table import Table
from olap.statements.database import Database
from olap.statements.paths import MAIN, Category, catalog_name, meant_schema, schema_name
from olap.statements.preferences import TIME_ZONE, checked, preference_key
from olap.statements.rows import Runner
from olap.statements.stores import TEMPORARY, Changes, MaintainedStore
from olap.statements.templates import fold_noting
from olap.storage.parts.files import PartFiles
from olap.storage.schema import Entry, Relation, SchemaEntry
from olap.storage.transactions.transaction import Conflict

with on_first_use():
    from olap.formats.file_systems import FileAccess
    from olap.statements.entries import listed_names
    from olap.statements.uniqueness import guard_commit

OWNER = "olap"  # the database itself has no accounts

_AT_ONCE = nullcontext()
_FRAME_QUALIFIERS = frozenset([(), (MAIN,), (TEMPORARY,), (TEMPORARY, MAIN)])


class Place(NamedTuple):
    database: str
    schema: str


class Namespace:
    def __init__(
        self, database: Database, frames: ChainMap[str, Table], runner: Runner, dialect: Dialect
    ) -> None:
        self.frames = frames  # a cursor's own, then those of the connection that it came from
        self.database = database
        self.runner = runner
        self.dialect = dialect
        self.temporary_store: MaintainedStore | None = None
        self.search_path: tuple[Place, ...] = ()  # as it was set
        self.preferences = runner.preferences
        self.variables: dict[str, Literal] = {}  # of SET VARIABLE, by name in lower case
        self.being_listed: set[tuple[str, ...]] = set()  # views whose columns are being asked for
        self.homes: tuple[str, ...] = ()  # on a node: those of a Distributed table that it makes
        # These four are for a server to set.
        self.user = OWNER
        self.only_reads = False
        self.system_tables: Mapping[str, Callable[[], Table]] = {}
        self.commit_turn: AbstractContextManager[object] = _AT_ONCE
        self._open: Snapshot | None = None

    @property
    def in_transaction(self) -> bool:
        return self._open is not None

    @property
    def current(self) -> Place:
        """Where a new table goes if its name does not say."""
        return self.search_path[0] if self.search_path else Place(self.database.stored.name, MAIN)

    def surroundings(self) -> Surroundings:
        started = self._open.started if self._open else time.time_ns() // 1000
        return Surroundings(
            fold_noting, self.preferences[TIME_ZONE], started, self.dialect, read_type
        )

    @contextmanager
    def preferring(self, settings: Sequence[tuple[str, object]]) -> Iterator[None]:
        """With one statement's own SETTINGS."""
        given = {preference_key(name) or name: value for name, value in settings}
        self.preferences.maps.insert(0, {key: checked(key, given[key]) for key in given})
        try:
            yield
        finally:
            del self.preferences.maps[0]

    def file_access(self) -> FileAccess:
        return FileAccess.of(self.preferences, self.database.fence)

    def require_writer(self) -> None:
        """Before any effect that another connection could see."""
        if self.only_reads:
            raise ReadOnly("cannot write: this user or request is read-only")

    def register(self, frame: Table) -> None:
        with self.snapshot() as snapshot:
            if snapshot.find_entry((TEMPORARY, MAIN, frame.name), Category.RELATION):
                raise ProgrammingError(
                    f'there is a temporary table or view "{frame.name}". Drop it first'
                )
        self.frames[frame.name.lower()] = frame

    def unregister(self, name: str) -> None:
        self.frames.maps[0].pop(name.lower(), None)

    def begin(self) -> Snapshot:
        if self._open:
            raise ProgrammingError("a transaction is already open")
        snapshot = Snapshot(self)
        for name in self.database.stores:
            snapshot.changes_in(name)
        self._open = snapshot
        return snapshot

    def commit(self) -> None:
        self._end("commit").commit()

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
            snapshot.commit()
        finally:
            snapshot.rollback()

    @contextmanager
    def one_statement(self) -> Iterator[Snapshot]:
        """The statements that are run inside take effect together, or not at all."""
        with self.snapshot() as snapshot, snapshot.statement():
            outer, self._open = self._open, snapshot
            try:
                yield snapshot
            finally:
                self._open = outer

    def close(self) -> None:
        self.frames = ChainMap()
        if self._open:
            self.rollback()
        store, self.temporary_store = self.temporary_store, None
        if store:
            store.close()

    def _end(self, verb: str) -> Snapshot:
        if verb == "commit" and self._open and self._open.is_changed:
            self.require_writer()
        snapshot, self._open = self._open, None
        if snapshot is None:
            raise ProgrammingError(f"there is no transaction to {verb}")
        return snapshot


class Snapshot:
    """One transaction over all stores. Each store's own begins when it is first asked for."""

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self.started = time.time_ns() // 1000
        self.read_only = False
        self._begun: dict[MaintainedStore, Changes] = {}
        self._undoing: list[ExitStack] = []

    @property
    def is_changed(self) -> bool:
        return any(own.is_changed for store, own in self._begun.items() if store.name != TEMPORARY)

    def changes_in(self, database: str) -> Changes | None:
        namespace = self.namespace
        is_temporary = database.lower() == TEMPORARY
        stores = namespace.database.stores
        store = namespace.temporary_store if is_temporary else stores.get(database.lower())
        if store is not None and store not in self._begun:
            cluster = namespace.database.cluster if store is namespace.database.stored else None
            self._begun[store] = Changes(store, cluster.shared_entries if cluster else dict)
            for stack in self._undoing:
                stack.enter_context(self._begun[store].transaction.statement())
        return None if store is None else self._begun[store]

    def require_database(self, name: str) -> Changes:
        changes = self.changes_in(name)
        if changes is None:
            raise unknown("there is no database", name, self.namespace.database.stores)
        return changes

    def all_changes(self) -> list[Changes]:
        names = [*self.namespace.database.stores, TEMPORARY]
        return [changes for name in names if (changes := self.changes_in(name))]

    def places(self, qualifier: Sequence[str], home: Sequence[str] = ()) -> list[Place]:
        """Where a name is looked for, given the words before it and the view that it stands in."""
        if len(qualifier) >= 2:
            return [Place(*qualifier)] if len(qualifier) == 2 else []
        namespace = self.namespace
        path = [*namespace.search_path, Place(namespace.current.database, MAIN)]
        if home:
            path = [Place(*home), Place(home[0], MAIN), *path]
        path.insert(0, Place(TEMPORARY, MAIN))
        if qualifier:
            word = meant_schema(qualifier[0])
            within = [each for each in path if each.database.lower() == word.lower()]
            path = [*(Place(each.database, word) for each in path), *within, Place(word, MAIN)]
        return list(dict.fromkeys(path))

    def find_entry(
        self, name: Sequence[str], category: Category, home: Sequence[str] = ()
    ) -> tuple[Changes, Entry] | None:
        places = self.places(name[:-1], home)
        if not name[1:] and category is Category.RELATION and speaks_clickhouse():
            own = Place(*home) if home and home[0] != TEMPORARY else self.namespace.current
            places = [Place(TEMPORARY, MAIN), own]  # ClickHouse looks in one database
        for place in places:
            changes = self.changes_in(place.database)
            if changes and (entry := changes.entry(place.schema, name[-1], category)):
                return changes, entry
        return None

    def frame(self, name: Sequence[str]) -> Table | None:
        *qualifier, key = map(str.lower, name)
        return self.namespace.frames.get(key) if tuple(qualifier) in _FRAME_QUALIFIERS else None

    def locate(
        self, name: Sequence[str], home: Sequence[str] = ()
    ) -> tuple[Changes, Relation] | None:
        """The table or view of this name and the store that has it, unless a frame hides it."""
        found = self.find_entry(name, Category.RELATION, home)
        if found is None or not isinstance(entry := found[1], Relation):
            return None
        is_hidden = found[0].owner.name != TEMPORARY and self.frame(name) is not None
        return None if is_hidden else (found[0], entry)

    def names(self) -> list[str]:
        """Of the tables and views that need no schema before them."""
        names = [frame.name for frame in list(self.namespace.frames.values())]
        for place in self.places(()):
            if changes := self.changes_in(place.database):
                names += listed_names(changes.visible, place.schema)
        return names

    def schema(self, qualifier: Sequence[str]) -> Place:
        """The schema that `[database.]schema`, or `database` alone, means."""
        if [word.lower() for word in qualifier[:1]] == [TEMPORARY]:
            if len(qualifier) > 2 or qualifier[-1].lower() not in (TEMPORARY, MAIN):
                raise ProgrammingError("what is temporary has only the schema main")
            return Place(TEMPORARY, MAIN)
        for place in self.places(qualifier) if qualifier else [self.namespace.current]:
            changes = None if place.database == TEMPORARY else self.changes_in(place.database)
            if changes and (schema := changes.schema(place.schema)):
                return Place(changes.owner.name, schema)
        known = [schema for each in self.all_changes() for schema in each.schemas()]
        raise unknown("there is no schema", ".".join(qualifier or self.namespace.current), known)

    def home(
        self, name: Sequence[str], category: Category = Category.RELATION
    ) -> tuple[Changes, str]:
        """The store in which something new goes, and its name there."""
        place = self.schema(name[:-1])
        if place.database == TEMPORARY:
            return self.temporary_home(name, category)
        changes = self.require_database(place.database)
        if (key := schema_name(place.schema).lower()) in changes.snapshot:
            changes.transaction.on_commit(partial(_require_schema, key, place.schema))
        elif place.schema != MAIN and key not in changes.transaction.entries:  # it is the cluster's
            self.require_writable(changes)
            changes.transaction.create(SchemaEntry(schema_name(place.schema)))
        return changes, catalog_name(place.schema, name[-1], category)

    def temporary_home(
        self, name: Sequence[str], category: Category = Category.RELATION
    ) -> tuple[Changes, str]:
        if tuple(map(str.lower, name[:-1])) not in _FRAME_QUALIFIERS:
            raise ProgrammingError(f'nothing temporary can be created in "{".".join(name[:-1])}"')
        if category is Category.RELATION and self.frame(name) is not None:
            raise ProgrammingError(f'there is a frame "{name[-1]}". Unregister it first')
        namespace = self.namespace
        if namespace.temporary_store is None:
            namespace.temporary_store = namespace.database.open(TEMPORARY, None, read_only=False)
        return self.require_database(TEMPORARY), catalog_name(MAIN, name[-1], category)

    def require_writable(self, changes: Changes) -> None:
        changes.owner.require_writable()
        if changes.owner.name == TEMPORARY:
            return
        self.namespace.require_writer()
        if self.read_only:
            raise ProgrammingError("cannot write: the transaction is READ ONLY")
        for store, other in self._begun.items():
            if other is not changes and other.is_changed and store.name != TEMPORARY:
                raise ProgrammingError(
                    f'cannot write to "{changes.owner.name}": a transaction writes to one'
                    f' database, and this one has written to "{store.name}"'
                )

    @contextmanager
    def statement(self) -> Iterator[None]:
        """Undo in every store what was done inside, if it ends with an exception."""
        with ExitStack() as stack:
            for changes in self._begun.values():
                stack.enter_context(changes.transaction.statement())
            self._undoing.append(stack)
            stack.callback(self._undoing.pop)
            yield

    def commit(self) -> None:
        written = [(store, each.written) for store, each in self._begun.items() if each.written]
        try:
            with self.namespace.commit_turn if self.is_changed else _AT_ONCE:
                self._commit_each()
        finally:
            self.rollback()
        # Only now, since a merge may wait until no snapshot is held.
        for owner, table_ids in written:
            owner.maintenance.after_commit(table_ids)

    def rollback(self) -> None:
        begun, self._begun = self._begun, {}
        for changes in begun.values():
            changes.transaction.rollback()

    def _commit_each(self) -> None:
        """The temporary store goes last: no one else writes to it, so it cannot fail."""
        for changes in sorted(self._begun.values(), key=lambda each: each.owner.name == TEMPORARY):
            if changes.is_changed:
                guard_commit(changes, self.namespace.runner.to_table)
                changes.owner.counters.before_commit(changes.transaction)
            changes.transaction.commit()


def _require_schema(key: str, schema: str, committed: Mapping[str, Entry], _: PartFiles) -> None:
    if key not in committed:
        raise Conflict(
            f'transaction conflict on "{schema}": another transaction dropped the schema.'
            " Nothing was committed; run the transaction again."
        )
