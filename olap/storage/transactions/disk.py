"""Every access to a database's folder, one method for each step.

Invariant: nothing else in storage touches a file, so a test can subclass `Disk` to fail any step
or to forget what was not synced. No method keeps a data file open: a table may have more columns
than the process has descriptors.
"""

from __future__ import annotations

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

from olap.errors import OperationalError
from olap.storage.transactions.locks import FileLock

# Our own lock keeps olap's processes from waiting here. This is for other programs that read.
_BUSY_SECONDS = 30


@contextmanager
def reporting(action: str, path: str) -> Iterator[None]:
    """Turn the system's errors into ours."""
    try:
        yield
    except OSError as error:
        raise failure(action, path, error) from error


def failure(action: str, path: str, error: OSError) -> OperationalError:
    return OperationalError(f'cannot {action} "{error.filename or path}": {error.strerror}')


class Disk:
    """Each method raises `OSError`, or `sqlite3.Error` for the catalog."""

    def names(self, folder: str) -> list[str]:
        """What the folder holds; nothing if it does not exist."""
        try:
            return os.listdir(folder)
        except FileNotFoundError:
            return []

    def identity(self, path: str) -> tuple[int, int] | None:
        """What tells this file from one that replaces it; None if there is none."""
        try:
            status = os.stat(path)
        except FileNotFoundError:
            return None
        return status.st_dev, status.st_ino

    def read(self, path: str, offset: int, size: int) -> bytes:
        """Fewer bytes than `size` only where the file ends."""
        descriptor = os.open(path, os.O_RDONLY)
        try:
            data = os.pread(descriptor, size, offset)
            while len(data) < size and (
                more := os.pread(descriptor, size - len(data), offset + len(data))
            ):
                data += more
            return data
        finally:
            os.close(descriptor)

    def make_folder(self, path: str) -> None:
        """Make it, unless it exists."""
        with suppress(FileExistsError):
            os.mkdir(path)

    def create(self, path: str) -> None:
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666))

    def append(self, path: str, data: bytes) -> None:
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        try:
            rest = memoryview(data).cast("B")
            while rest:
                rest = rest[os.write(descriptor, rest) :]
        finally:
            os.close(descriptor)

    def sync(self, path: str) -> None:
        """Make a file's bytes, or the names in a folder, survive a loss of power."""
        descriptor = os.open(path, os.O_RDONLY)
        try:
            if hasattr(fcntl, "F_FULLFSYNC"):  # on macOS, fsync stops at the drive's cache
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            else:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def link(self, path: str, new_path: str) -> None:
        os.link(path, new_path)

    def rename(self, path: str, new_path: str) -> None:
        os.rename(path, new_path)

    def remove(self, path: str) -> None:
        """Remove a file, or a folder with all in it, unless someone else just has."""
        with suppress(FileNotFoundError):
            if os.path.isdir(path) and not os.path.islink(path):
                for name in os.listdir(path):
                    self.remove(os.path.join(path, name))
                os.rmdir(path)
            else:
                os.unlink(path)

    def open_lock(self, path: str) -> FileLock:
        return FileLock(path, os.O_RDONLY)

    def create_lock(self, path: str) -> FileLock:
        return FileLock(path, os.O_RDONLY | os.O_CREAT)

    def connect(self, path: str) -> sqlite3.Connection:
        """Open a catalog that exists, for writing where that is permitted.

        Only so can a reader roll back the journal of a writer that was killed.
        """
        return sqlite3.connect(
            f"file://{quote(os.fsencode(path))}?mode=rw",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )

    def commit(self, catalog: sqlite3.Connection) -> None:
        """One step, because SQLite makes it atomic and durable by itself."""
        catalog.execute("COMMIT")
