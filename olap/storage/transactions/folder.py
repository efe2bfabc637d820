"""A database that lies in a folder, which any number of processes share.

Invariant: the catalog names only parts that are synced, and its transaction is the commit. So a
crash can leave an unlisted part but never half a table. Parts arrive only under the write lock,
and nothing is removed unless a whole, verified catalog says that nobody needs it.
"""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Self

from olap.errors import Error, OperationalError
from olap.storage.schema import Layout
from olap.storage.transactions.backend import Pin
from olap.storage.transactions.catalog import Catalog
from olap.storage.transactions.disk import Disk, reporting
from olap.storage.transactions.draft import Draft
from olap.storage.transactions.locks import FileLock
from olap.storage.transactions.paths import Paths
from olap.storage.transactions.pins import Pins
from olap.storage.transactions.snapshot import Snapshot
from olap.storage.transactions.staging import FolderWorkspace, claim_staging, remove_dead_staging

_HEXADECIMAL = frozenset("0123456789abcdef")


class Folder:
    def __init__(self, disk: Disk, path: str) -> None:
        self._disk = disk
        with reporting("open", path):
            self._paths = Paths(os.path.realpath(path))
        self._catalog = Catalog(disk, self._paths.root)
        self._pins_by_process: dict[int, Pins] = {}
        self._held: set[FileLock] = set()  # of pins and staging folders
        self._prepared = False
        self._sweeps = False  # whether letting go of a pin removes what it kept

    @classmethod
    def for_reading(cls, disk: Disk, path: str) -> Self:
        folder = cls(disk, path)
        folder._newest()
        return folder

    @classmethod
    def for_writing(cls, disk: Disk, path: str) -> Self:
        folder = cls(disk, path)
        with reporting("create", folder._paths.root):
            _make_durably(disk, folder._paths.root)
        folder._catalog.create_if_new()
        folder._newest()
        folder._sweeps = True
        with suppress(OperationalError):  # a disk that takes no writes can still be read
            folder.clean()
        return folder

    @property
    def _pins(self) -> Pins:
        process = os.getpid()
        if process not in self._pins_by_process:
            released = partial(Folder._released, weakref.ref(self), process)
            self._pins_by_process[process] = Pins(self._disk, self._paths, self._held, released)
        return self._pins_by_process[process]

    @staticmethod
    def _released(owner: weakref.ref[Folder], process: int, version: int) -> None:
        self = owner()
        if self and self._sweeps and process == os.getpid():
            snapshot = self._catalog.snapshot
            if version < snapshot.version:
                self.sweep(snapshot)

    def _newest(self) -> Snapshot:
        return self._catalog.read(lambda version: None)[0]

    def pin_newest(self) -> tuple[Snapshot, Pin]:
        return self._catalog.read(self._pins.pin)

    def last_seen(self) -> Snapshot:
        return self._catalog.snapshot

    def workspace(self, pin: Pin) -> FolderWorkspace:
        return FolderWorkspace(self._disk, self._paths, pin, self._claim_staging)

    def _claim_staging(self, owner: FolderWorkspace) -> str:
        self._prepare()
        return claim_staging(self._disk, self._paths, self._held, owner)

    def _prepare(self) -> None:
        if not self._prepared:
            paths = self._paths
            for path in (paths.parts, paths.staging, paths.pins, paths.locks):
                self._disk.make_folder(path)
            self._disk.sync(paths.root)  # whoever made them may have died before this
            self._prepared = True

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        with self._open_lock("write") as lock:
            with reporting("lock", lock.path):
                lock.take()
            try:
                yield
            except Error:
                # Only the catalog knows whether the parts of a failed commit are listed.
                with suppress(OSError, Error):
                    self._remove_unlisted()
                raise

    def _open_lock(self, name: str) -> FileLock:
        with reporting("write to", self._paths.root):
            self._prepare()
            return self._disk.create_lock(f"{self._paths.locks}/{name}")

    def publish(self, snapshot: Snapshot) -> Pin:
        pin = self._pin_next(snapshot)
        self._write(snapshot, lambda: True)
        return pin

    def publish_if_unpinned(self, snapshot: Snapshot) -> bool:
        self._pin_next(snapshot)  # only for its file
        if not self._write(snapshot, lambda: not self._pins.any_pinned(snapshot.version - 1)):
            with suppress(OSError):
                self._remove_unlisted()
            return False
        self.sweep(snapshot)
        return True

    def _pin_next(self, snapshot: Snapshot) -> Pin:
        with reporting("write to", self._paths.pins):
            return self._pins.pin_next(snapshot.version)

    def _write(self, snapshot: Snapshot, condition: Callable[[], bool]) -> bool:
        try:
            return self._catalog.write(snapshot, condition)
        except OperationalError as error:
            self._raise_if_applied(snapshot, error)
            raise

    def _raise_if_applied(self, snapshot: Snapshot, error: OperationalError) -> None:
        """SQLite's last sync comes after its point of no return. Running again would double."""
        try:
            applied = self._newest().version == snapshot.version
        except OperationalError:
            raise OperationalError(
                f"{error}. Check whether the commit took effect before running it again."
            ) from error
        if applied:
            raise OperationalError(
                f"{error}. The commit took effect, but may not survive a loss of power."
            ) from error

    def sweep(self, snapshot: Snapshot) -> Collection[str]:
        """Never waits for a lock, and leaves what it cannot remove to a later sweep."""
        with suppress(OSError):
            pinned = self._pins.older_than(snapshot.version)
            unneeded = snapshot.unneeded(pinned)
            if unneeded and not self._pins.all_pinned():
                for part in unneeded:
                    if snapshot.retired[part].entry.data.layout is not Layout.INLINE:
                        self._disk.remove(f"{self._paths.parts}/{part}")
                return unneeded
        return ()

    @contextmanager
    def try_merge_lock(self, table_id: str) -> Iterator[bool]:
        with self._open_lock(f"merge-{table_id}") as lock:
            with reporting("lock", lock.path):
                taken = lock.try_take() and lock.is_in_place()
            yield taken

    def clean(self) -> None:
        snapshot = self._newest()
        self.sweep(snapshot)
        with reporting("clean", self._paths.root):
            remove_dead_staging(self._disk, self._paths)
            self._remove_idle_merge_locks(snapshot)
            if self._unlisted(snapshot):
                with self.write_lock():
                    self._remove_unlisted()

    def _remove_idle_merge_locks(self, snapshot: Snapshot) -> None:
        for name in self._disk.names(self._paths.locks):
            if name.startswith("merge-") and name.split("-")[1] not in snapshot.counters:
                path = f"{self._paths.locks}/{name}"
                with suppress(FileNotFoundError), self._disk.open_lock(path) as lock:
                    if lock.try_take() and lock.is_in_place():
                        self._disk.remove(path)

    def _unlisted(self, snapshot: Snapshot) -> list[str]:
        names = self._disk.names(self._paths.parts)
        return [name for name in names if name not in snapshot.added and set(name) <= _HEXADECIMAL]

    def _remove_unlisted(self) -> None:
        """Call it under the write lock."""
        for name in self._unlisted(self._newest()):
            self._disk.remove(f"{self._paths.parts}/{name}")

    def shrink(self) -> None:
        if self._newest().retired:
            with self.write_lock():
                newest = self._newest()
                if forgotten := self.sweep(newest):
                    self.publish(Draft(newest).seal(forgotten)[0])

    def close(self) -> None:
        sweeps, self._sweeps = self._sweeps, False
        try:
            for lock in self._held.copy():
                lock.close()
            self._pins.forget()
            if sweeps:
                with suppress(OperationalError):  # the next writer to open the folder cleans it
                    self.clean()
        finally:
            self._catalog.close()


def _make_durably(disk: Disk, path: str) -> None:
    """Make a folder and those above it, and sync its name while it may still be new."""
    if disk.names(path):
        return
    parent = os.path.dirname(path)
    if disk.identity(parent) is None:
        _make_durably(disk, parent)
    disk.make_folder(path)
    with suppress(PermissionError):  # a parent that can be entered but not read
        disk.sync(parent)
