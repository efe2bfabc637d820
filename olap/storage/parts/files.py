"""How parts reach their bytes, whether those lie in a folder or in memory."""

from typing import Protocol


class PartFiles(Protocol):
    """The files of a snapshot's parts. They stay for as long as this object is referenced."""

    def read(self, part: str, name: str, offset: int, size: int) -> bytes:
        """Exactly `size` bytes, or else an error that names the file. Any thread may call it."""
        ...

    def describe(self, part: str, name: str) -> str:
        """The file's path, for an error."""
        ...


class NewFile(Protocol):
    def append(self, data: bytes) -> None: ...

    def finish(self) -> None:
        """Sync and close it."""
        ...


class Staging(Protocol):
    """Where a transaction writes parts. What it does not commit is removed."""

    def create(self, part: str, name: str) -> NewFile: ...
