"""Disks that fail one step, or that show what a crash after each step would leave."""

import errno
import os
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from olap.storage.transactions.disk import Disk

Image: TypeAlias = tuple[tuple[str, "bytes | Image"], ...]  # a folder: its names and their contents

_CHANGING = ("make_folder", "create", "append", "sync", "link", "rename", "remove", "commit")
_OTHER = ("names", "read", "open_lock", "create_lock", "connect")


class HastyDisk(Disk):
    """The real power stays on during a test, so it need not wait for the drive."""

    def sync(self, path: str) -> None:
        os.stat(path)

    def connect(self, path: str) -> sqlite3.Connection:
        connection = super().connect(path)
        connection.set_authorizer(_skip_syncs)
        connection.execute("PRAGMA synchronous = OFF")
        return connection


def _skip_syncs(action: int, name: str | None, value: str | None, *_: object) -> int:
    is_sync = action == sqlite3.SQLITE_PRAGMA and name == "synchronous" and value != "OFF"
    return sqlite3.SQLITE_IGNORE if is_sync else sqlite3.SQLITE_OK


class SteppedDisk(HastyDisk):
    """Sends every call through `step`."""

    def __init__(self) -> None:
        for name in _CHANGING + _OTHER:
            setattr(self, name, self._stepped(name, getattr(self, name)))

    def _stepped(self, name: str, call: Callable) -> Callable:
        return lambda *arguments: self.step(name, call, *arguments)

    def step(self, name: str, call: Callable, *arguments: object) -> object:
        raise NotImplementedError


class _CatalogFailure(sqlite3.OperationalError):
    sqlite_errorcode = sqlite3.SQLITE_IOERR


class FailingDisk(SteppedDisk):
    """Fails its n-th step. An append writes half first; a commit counts twice, for either side."""

    def __init__(self, failing_step: int) -> None:
        super().__init__()
        self.countdown = failing_step

    def _is_due(self) -> bool:
        self.countdown -= 1
        return self.countdown == -1

    def step(self, name, call, *arguments):
        if name == "commit":
            if not self._is_due():
                call(*arguments)
                if not self._is_due():
                    return None
            raise _CatalogFailure("disk I/O error")
        if self._is_due():
            if name == "append":
                call(arguments[0], arguments[1][: len(arguments[1]) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return call(*arguments)


class CrashingDisk(SteppedDisk):
    """After each step, adds to `images` what `root` could hold if everything stopped there."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.images: set[Image] = set()
        self._root = root
        self._mutex = threading.RLock()
        # By inode. Each stays open, so that its number is not given to another file.
        self._descriptors: dict[int, int] = {}
        self._synced_bytes: dict[int, bytes] = {}
        self._synced_names: dict[int, dict[str, tuple[int, bool]]] = {}

    def step(self, name, call, *arguments):
        with self._mutex:
            result = call(*arguments)
            if name == "sync":
                self._note_synced(Path(arguments[0]))
            elif name == "commit":
                self._note_synced(Path(arguments[0].execute("PRAGMA database_list").fetchone()[2]))
            if name in _CHANGING:
                self.images |= self.images_now()
            return result

    def images_now(self) -> set[Image]:
        with self._mutex:
            return {
                self._listed(self._root, Path.read_bytes),  # the process is killed
                self._listed(
                    self._root, lambda path: self._synced_bytes.get(self._inode(path), b"")
                ),
                self._synced(self._inode(self._root)),
            }

    def _inode(self, path: Path) -> int:
        inode = path.stat().st_ino
        if inode not in self._descriptors:
            self._descriptors[inode] = os.open(path, os.O_RDONLY)
        return inode

    def _note_synced(self, path: Path) -> None:
        if path.is_dir():
            names = {child.name: (self._inode(child), child.is_dir()) for child in path.iterdir()}
            self._synced_names[self._inode(path)] = names
        else:
            self._synced_bytes[self._inode(path)] = path.read_bytes()

    def _listed(self, folder: Path, read: Callable[[Path], bytes]) -> Image:
        return tuple(
            (path.name, self._listed(path, read) if path.is_dir() else read(path))
            for path in sorted(folder.iterdir())
        )

    def _synced(self, folder: int) -> Image:
        return tuple(
            (name, self._synced(inode) if is_folder else self._synced_bytes.get(inode, b""))
            for name, (inode, is_folder) in sorted(self._synced_names.get(folder, {}).items())
        )

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])


def restore(image: Image, folder: Path) -> None:
    folder.mkdir()
    for name, content in image:
        if isinstance(content, bytes):
            (folder / name).write_bytes(content)
        else:
            restore(content, folder / name)
