"""One transaction's files in a folder: it writes parts aside, and moves them in to commit.

Invariant: a live transaction keeps its staging folder locked, which is how cleaning tells it from
a dead one's. A part is synced, names included, before the catalog can list it.
"""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from olap.errors import OperationalError
from olap.storage.schema import PartData
from olap.storage.transactions.backend import Pin
from olap.storage.transactions.disk import Disk, failure, reporting
from olap.storage.transactions.locks import FileLock
from olap.storage.transactions.paths import Paths


class _NewFile:
    def __init__(self, disk: Disk, path: str) -> None:
        self._disk = disk
        self._path = path

    def append(self, data: bytes) -> None:
        if len(data):
            with reporting("write", self._path):
                self._disk.append(self._path, data)

    def finish(self) -> None:
        with reporting("sync", self._path):
            self._disk.sync(self._path)


class FolderWorkspace:
    def __init__(
        self, disk: Disk, paths: Paths, pin: Pin, claim: Callable[[FolderWorkspace], str]
    ) -> None:
        self.pins = [pin]
        self._disk = disk
        self._paths = paths
        self._claim = claim  # gives it a staging folder
        self._mutex = threading.Lock()
        self._folder: str | None = None
        self._staged: dict[str, str] = {}  # each part's folder

    def read(self, part: str, name: str, offset: int, size: int) -> bytes:
        path = self.describe(part, name)
        try:
            try:
                data = self._disk.read(path, offset, size)
            except FileNotFoundError:
                if path.startswith(self._paths.parts):
                    raise
                path = f"{self._paths.parts}/{part}/{name}"  # the commit has just moved it
                data = self._disk.read(path, offset, size)
        except OSError as error:
            raise failure("read", path, error) from error
        if len(data) != size:
            raise OperationalError(f'"{path}" is damaged: it ends before byte {offset + size}')
        return data

    def describe(self, part: str, name: str) -> str:
        return f"{self._staged.get(part) or f'{self._paths.parts}/{part}'}/{name}"

    def create(self, part: str, name: str) -> _NewFile:
        with reporting("create", self._paths.staging):
            path = f"{self._stage(part)}/{name}"
            self._disk.create(path)
        return _NewFile(self._disk, path)

    def link(self, part: PartData, twin: str) -> bool:
        with reporting("create", self._paths.staging):
            folder = self._stage(twin)
        try:
            for name in part.files:
                self._disk.link(self.describe(part.id, name), f"{folder}/{name}")
                self._disk.sync(f"{folder}/{name}")  # its count of links
        except OSError:  # some file systems have no hard links
            self.discard([twin])
            return False
        return True

    def _stage(self, part: str) -> str:
        with self._mutex:
            if self._folder is None:
                self._folder = self._claim(self)
            if part not in self._staged:
                self._disk.make_folder(f"{self._folder}/{part}")
                self._staged[part] = f"{self._folder}/{part}"
            return self._staged[part]

    def staged(self) -> Collection[str]:
        return set(self._staged)

    def discard(self, parts: Iterable[str]) -> None:
        for part in parts:
            with suppress(OSError):
                self._disk.remove(self._staged.pop(part))

    def install(self, parts: Collection[PartData]) -> None:
        if not parts:
            return
        with reporting("commit to", self._paths.parts):
            for part in parts:
                self._disk.sync(self._staged[part.id])
                self._disk.rename(self._staged[part.id], f"{self._paths.parts}/{part.id}")
                del self._staged[part.id]
            self._disk.sync(self._paths.parts)


def claim_staging(disk: Disk, paths: Paths, held: set[FileLock], owner: object) -> str:
    """A new folder that goes when `owner` does. Until then, its lock is in `held`."""
    while True:  # cleaning can get at a new folder before its lock is taken
        path = f"{paths.staging}/{os.urandom(16).hex()}"
        disk.make_folder(path)
        with suppress(FileNotFoundError):
            lock = disk.open_lock(path)
            if lock.try_take() and lock.is_in_place():
                held.add(lock)
                weakref.finalize(owner, _abandon, disk, held, lock, os.getpid())
                return path


def _abandon(disk: Disk, held: set[FileLock], lock: FileLock, process: int) -> None:
    held.discard(lock)
    if process == os.getpid():
        with lock, suppress(OSError):
            disk.remove(lock.path)


def remove_dead_staging(disk: Disk, paths: Paths) -> None:
    for name in disk.names(paths.staging):
        with suppress(FileNotFoundError), disk.open_lock(f"{paths.staging}/{name}") as lock:
            if lock.try_take():
                disk.remove(lock.path)
