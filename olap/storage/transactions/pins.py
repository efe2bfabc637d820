"""Tell other processes which versions are being read, by shared locks on empty files.

Invariant: a version is pinned only while it is the newest, and its file is removed only after
that. A reader creates nothing, so it works in a read-only folder, and its pins die with it.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from contextlib import suppress

from olap.storage.transactions.backend import Pin
from olap.storage.transactions.disk import Disk
from olap.storage.transactions.locks import FileLock
from olap.storage.transactions.paths import Paths


class Pins:
    """For one process: the pins that a child inherits hold nothing."""

    def __init__(
        self, disk: Disk, paths: Paths, locks: set[FileLock], released: Callable[[int], None]
    ) -> None:
        self._disk = disk
        self._paths = paths
        self._locks = locks  # has each pin's lock for as long as the pin lives
        self._released = released  # may be called by the garbage collector, at any moment
        self._held: weakref.WeakValueDictionary[int, Pin] = weakref.WeakValueDictionary()

    def pin(self, version: int) -> Pin:
        """Call it while nobody can commit. All who read one version share a descriptor."""
        pin = self._held.get(version)
        if pin is None:
            pin = self._held[version] = self._hold(version, self._open(version))
        return pin

    def pin_next(self, version: int) -> Pin:
        """Make the file of a version that is about to be committed."""
        return self._hold(version, self._disk.create_lock(f"{self._paths.pins}/{version}"))

    def _open(self, version: int) -> FileLock | None:
        # The file is not synced, so a loss of power can take it. A lock on the folder of parts
        # then pins every version; where there is no such folder, there is nothing to pin.
        for path in (f"{self._paths.pins}/{version}", self._paths.parts):
            try:
                return self._disk.open_lock(path)
            except FileNotFoundError:
                continue
        return None

    def _hold(self, version: int, lock: FileLock | None) -> Pin:
        pin = Pin()
        if lock:
            lock.share()
            self._locks.add(lock)
            weakref.finalize(pin, self._release, version, lock).atexit = False
        return pin

    def _release(self, version: int, lock: FileLock) -> None:
        self._locks.discard(lock)
        lock.close()
        self._released(version)

    def forget(self) -> None:
        """Their locks were closed, so the pins that are still referred to hold nothing."""
        self._held.clear()

    def older_than(self, version: int) -> set[int]:
        """The older versions that are pinned. The files of the others are removed."""
        pinned = set()
        for name in self._disk.names(self._paths.pins):
            if not name.isdecimal() or int(name) >= version:
                continue
            if int(name) in self._held:  # a server holds dozens, and a try takes four system calls
                pinned.add(int(name))
            else:
                path = f"{self._paths.pins}/{name}"
                with suppress(FileNotFoundError), self._disk.open_lock(path) as lock:
                    if lock.try_take():
                        self._disk.remove(path)
                    else:
                        pinned.add(int(name))
        return pinned

    def all_pinned(self) -> bool:
        return self._is_locked(self._paths.parts)

    def any_pinned(self, newest: int) -> bool:
        """Call it while nobody can pin."""
        is_newest_pinned = self._is_locked(f"{self._paths.pins}/{newest}")
        return is_newest_pinned or bool(self.older_than(newest)) or self.all_pinned()

    def _is_locked(self, path: str) -> bool:
        with suppress(FileNotFoundError), self._disk.open_lock(path) as lock:
            return not lock.try_take()
        return False
