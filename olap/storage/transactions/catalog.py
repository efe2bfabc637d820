"""The SQLite file that says which tables, views and parts a database has.

Invariant: nothing is believed unchecked. Each record has a checksum, and the head has the sum of
them all, so a record that is changed, lost or stale is an error. SQLite is locked only to read a
new version or to write one, and never at a fork.
"""

from __future__ import annotations

import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import xxhash

from olap.errors import InternalError, OperationalError, ProgrammingError
from olap.storage.transactions import catalog_records
from olap.storage.transactions.catalog_records import Key, Value
from olap.storage.transactions.disk import Disk, failure
from olap.storage.transactions.locks import FileLock, fork_safe_mutex
from olap.storage.transactions.snapshot import Snapshot

FORMAT_VERSION = 1
CATALOG = "catalog.sqlite"

_UNFINISHED = (f"{CATALOG}.new", f"{CATALOG}.new-journal")
_NOT_THE_USERS = ("lost+found", ".DS_Store")  # systems put these into folders that look empty
_APPLICATION_ID = int.from_bytes(b"olap")
_SETTINGS = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA secure_delete = OFF;"
_TABLES = f"""
PRAGMA auto_vacuum = FULL;
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE head (
    format INTEGER, version INTEGER, last_record INTEGER, total TEXT, checksum TEXT
);
CREATE TABLE records (
    id INTEGER PRIMARY KEY, owner TEXT, kind TEXT, part TEXT, body TEXT, checksum TEXT, data BLOB
);
"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

T = TypeVar("T")


def _checksum(*fields: object) -> str:
    pieces: list[bytes] = []
    for field in fields:
        data = field if isinstance(field, bytes) else str(field).encode()
        pieces += len(data).to_bytes(8, "little"), data
    return xxhash.xxh3_64_hexdigest(b"".join(pieces))


class _Head(NamedTuple):
    format: int
    version: int
    last_record: int  # no id is used twice, so a record that was read once need not be read again
    total: str


def _head_row(head: _Head) -> tuple[object, ...]:
    return (*head, _checksum(*head))


@lru_cache(maxsize=8, typed=True)  # every statement reads the head, and mostly the same one
def _verified_head(*row: Any) -> _Head | None:
    head = _Head(*row[:-1])
    return head if _head_row(head) == row else None


class _Mirror:
    """The catalog's records as they were last read or written."""

    def __init__(self) -> None:
        self.head: _Head | None = None
        self.snapshot = Snapshot()
        self.keys: dict[int, tuple[Key, int]] = {}  # by id, with the checksum
        self.ids: dict[Key, int] = {}
        self.owners: defaultdict[str, dict[Key, Value]] = defaultdict(dict)
        self._sum = 0

    @property
    def total(self) -> str:
        return f"{self._sum % 2**64:016x}"

    def add(self, id_: int, key: Key, value: Value, checksum: str) -> None:
        self.keys[id_] = key, int(checksum, 16)
        self.ids[key] = id_
        self.owners[key.owner][key] = value
        self._sum += int(checksum, 16)

    def remove(self, id_: int) -> Key:
        key, checksum = self.keys.pop(id_)
        del self.ids[key], self.owners[key.owner][key]
        if not self.owners[key.owner]:
            del self.owners[key.owner]
        self._sum -= checksum
        return key


class Catalog:
    """Readers share a lock on the folder and a writer takes it, so none polls for SQLite's own."""

    def __init__(self, disk: Disk, folder: str) -> None:
        self.path = os.path.join(folder, CATALOG)
        self._disk = disk
        self._folder = folder
        self._mutex = fork_safe_mutex()
        self._mirror = _Mirror()
        self._identity: tuple[int, int] | None = None
        self._handles: tuple[int, FileLock, sqlite3.Connection] | None = None
        self._closed = False

    @property
    def snapshot(self) -> Snapshot:
        """A committed version, not always the newest. This takes no lock."""
        return self._mirror.snapshot

    def create_if_new(self) -> None:
        """Give an empty folder its catalog, which appears whole and before any other file."""
        with self._mutex, self._reporting("create"), self._disk.open_lock(self._folder) as gate:
            if self._disk.identity(self.path):
                return
            gate.take()
            if set(self._disk.names(self._folder)) - {*_UNFINISHED, *_NOT_THE_USERS}:
                return
            for name in _UNFINISHED:
                self._disk.remove(os.path.join(self._folder, name))
            unfinished = os.path.join(self._folder, _UNFINISHED[0])
            self._disk.create(unfinished)
            with closing(self._disk.connect(unfinished)) as connection:
                connection.executescript(_SETTINGS + _TABLES)
                head = _Head(FORMAT_VERSION, 0, 0, _Mirror().total)
                connection.execute("INSERT INTO head VALUES (?, ?, ?, ?, ?)", _head_row(head))
                self._disk.commit(connection)
            self._disk.rename(unfinished, self.path)
            self._disk.sync(self._folder)

    def read(self, pin: Callable[[int], T]) -> tuple[Snapshot, T]:
        """The newest version, and what `pin` gives for its number while it still is the newest."""

        def newest(connection: sqlite3.Connection) -> tuple[Snapshot, T]:
            if self._read_head(connection) != self._mirror.head:
                self._catch_up(connection)
            snapshot = self._mirror.snapshot
            return snapshot, pin(snapshot.version)

        return self._session("read", FileLock.share, newest)

    def write(self, snapshot: Snapshot, condition: Callable[[], bool]) -> bool:
        """Commit the version after the newest one, if `condition` holds once readers are shut out.

        The caller has read the newest version under the write lock.
        """

        def commit(connection: sqlite3.Connection) -> bool:
            if holds := condition():
                self._write_records(connection, snapshot)
            return holds

        return self._session("write", FileLock.take, commit)

    def _write_records(self, connection: sqlite3.Connection, snapshot: Snapshot) -> None:
        connection.execute("BEGIN IMMEDIATE")
        mirror, head = self._mirror, self._read_head(connection)
        if head != mirror.head:  # another thread's failure has emptied the mirror
            self._read_records(connection, head)
        if snapshot.version != head.version + 1:
            raise InternalError(f"version {snapshot.version} cannot follow {head.version}")
        last = head.last_record
        for key, value in catalog_records.difference(mirror.snapshot, snapshot).items():
            if (old := mirror.ids.get(key)) is not None:
                connection.execute("DELETE FROM records WHERE id = ?", (old,))
                mirror.remove(old)
            if value is not None:
                last += 1
                body, data = catalog_records.encode(value)
                checksum = _checksum(last, *key, body, data)
                row = (last, *key, body, checksum, data)
                connection.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", row)
                mirror.add(last, key, value, checksum)
        head = _Head(FORMAT_VERSION, snapshot.version, last, mirror.total)
        connection.execute(
            "UPDATE head SET format = ?, version = ?, last_record = ?, total = ?, checksum = ?",
            _head_row(head),
        )
        self._disk.commit(connection)
        mirror.head, mirror.snapshot = head, snapshot

    def close(self) -> None:
        with self._mutex:
            self._closed = True
            self._disconnect()

    def _session(
        self,
        action: str,
        lock: Callable[[FileLock], None],
        work: Callable[[sqlite3.Connection], T],
    ) -> T:
        """Every statement comes through here, so it is no context manager: those are slower."""
        with self._mutex:
            if self._closed:
                raise ProgrammingError("the database is closed")
            try:
                if self._handles and self._handles[0] == os.getpid():
                    _, gate, connection = self._handles
                    lock(gate)
                    self._require_same_file()
                else:
                    gate, connection = self._connect(lock)
                result = work(connection)
                gate.release()
                return result
            except BaseException:
                with self._reporting(action):
                    # Whatever was half done is rolled back, and the next use starts from the file.
                    self._mirror = _Mirror()
                    self._disconnect()
                    raise

    def _connect(self, lock: Callable[[FileLock], None]) -> tuple[FileLock, sqlite3.Connection]:
        self._disconnect()
        gate = self._disk.open_lock(self._folder)
        try:
            lock(gate)
            self._require_same_file()
            connection = self._disk.connect(self.path)
        except BaseException:
            gate.close()
            raise
        self._handles = os.getpid(), gate, connection
        if connection.execute("PRAGMA application_id").fetchall() != [(_APPLICATION_ID,)]:
            raise self._damaged("it is empty, or another program's")
        self._require_known(connection.execute("PRAGMA user_version").fetchall()[0][0])
        connection.executescript(_SETTINGS)
        return gate, connection

    def _disconnect(self) -> None:
        handles, self._handles = self._handles, None
        if handles:
            with handles[1], suppress(sqlite3.Error):
                handles[2].close()

    def _require_same_file(self) -> None:
        identity = self._disk.identity(self.path)
        if identity is None:
            raise OperationalError(
                f'"{self._folder}" is not an olap database, or has lost its catalog: there is no '
                f'"{self.path}". Nothing was changed. A new database needs a new or empty folder.'
            )
        if identity != (self._identity or identity):
            raise OperationalError(f'"{self.path}" was replaced while it was open. Connect again.')
        self._identity = identity

    def _require_known(self, format_version: int) -> None:
        if format_version > FORMAT_VERSION:
            raise OperationalError(
                f'"{self.path}" has format version {format_version}, and this release of olap '
                f"reads up to version {FORMAT_VERSION}. Open it with a newer release."
            )

    def _read_head(self, connection: sqlite3.Connection) -> _Head:
        rows = connection.execute(
            "SELECT format, version, last_record, total, checksum FROM head"
        ).fetchall()
        if len(rows) != 1 or (head := _verified_head(*rows[0])) is None:
            raise self._damaged("its head does not match its checksum")
        self._require_known(head.format)
        return head

    def _catch_up(self, connection: sqlite3.Connection) -> None:
        connection.execute("BEGIN")
        self._read_records(connection, self._read_head(connection))
        connection.execute("ROLLBACK")

    def _read_records(self, connection: sqlite3.Connection, head: _Head) -> None:
        mirror, touched = self._mirror, set()
        known = mirror.head.last_record if mirror.head else 0
        if mirror.keys:
            present = {id_ for (id_,) in connection.execute("SELECT id FROM records").fetchall()}
            for id_ in mirror.keys.keys() - present:
                touched.add(mirror.remove(id_).owner)
        rows = connection.execute(
            "SELECT id, owner, kind, part, body, data, checksum FROM records WHERE id > ?", (known,)
        ).fetchall()
        for row in rows:
            id_, owner, kind, part, body, data, checksum = row
            # The checksum takes text and bytes alike, and one flipped bit turns one into the other.
            types = tuple(map(type, row))
            if types != (int, str, str, str, str, bytes, str) or _checksum(*row[:-1]) != checksum:
                raise self._damaged(f"record {id_} does not match its checksum")
            key = Key(owner, kind, part)
            try:
                mirror.add(id_, key, catalog_records.decode(key, body, data), checksum)
            except (KeyError, ValueError) as error:
                raise OperationalError(
                    f'record {id_} of "{self.path}" holds something that this release of olap '
                    f"does not know ({error}). Open it with a newer release."
                ) from error
            touched.add(owner)
        if mirror.total != head.total:
            raise self._damaged("some of its records are missing or out of date")
        owners = {owner: mirror.owners.get(owner, {}) for owner in sorted(touched)}
        mirror.snapshot = catalog_records.assemble(mirror.snapshot, head.version, owners)
        mirror.head = head

    def _damaged(self, how: str) -> OperationalError:
        return OperationalError(
            f'the catalog "{self.path}" is damaged: {how}. Restore the folder from a backup.'
        )

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise failure(action, self.path, error) from error
        except UnicodeDecodeError as error:  # SQLite quotes a damaged schema in its message
            raise self._damaged("its schema is not text") from error
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE:
                raise self._damaged(ascii(str(error)[:100])[1:-1]) from error
            raise OperationalError(f'cannot {action} "{self.path}": {error}') from error
