"""Tell whether a transaction is the only one open, for a merge that removes rows.

Invariant: a transaction that could write takes its seat before its snapshot. While one keeps the
others out, none can begin, so none has seen the rows that it removes. Pins would not do: an open
result holds one, and can delete nothing.
"""

from contextlib import suppress
from typing import Protocol
from weakref import ref

from olap.storage.disk import Disk, reporting
from olap.storage.locks import FileLock, fork_safe_mutex


class Seat(Protocol):
    """It is also left when it is dropped."""

    def try_keep_others_out(self) -> bool:
        """Until `leave`, which must follow soon, whatever the answer."""
        ...

    def leave(self) -> None: ...


class FolderSeat:
    """A shared lock on a folder, which a database that was never written to does not have."""

    def __init__(self, disk: Disk, path: str) -> None:
        self._lock: FileLock | None = None
        with reporting("lock", path), suppress(FileNotFoundError):
            self._lock = disk.open_lock(path)
            self._lock.share()

    def try_keep_others_out(self) -> bool:
        return self._lock is not None and self._lock.try_take()

    def leave(self) -> None:
        if self._lock:
            self._lock.close()


class Room:
    """The seats of a database in memory."""

    def __init__(self) -> None:
        self.door = fork_safe_mutex()
        self.seats: set[ref[MemorySeat]] = set()


class MemorySeat:
    def __init__(self, room: Room) -> None:
        self._room = room
        self._holds_door = False
        self._entry = ref(self, room.seats.discard)
        with room.door:
            room.seats.add(self._entry)

    def try_keep_others_out(self) -> bool:
        self._holds_door = self._room.door.acquire()
        return len(self._room.seats) == 1

    def leave(self) -> None:
        self._room.seats.discard(self._entry)
        if self._holds_door:
            self._holds_door = False
            self._room.door.release()
