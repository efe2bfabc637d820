"""What transactions need from the place where a database lies: a folder, or memory.

Invariant: only the newest version can be pinned. So once no pin needs a retired part, none ever
will, and anyone may remove it without a lock.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from typing import Protocol

from olap.storage.parts.files import PartFiles, Staging
from olap.storage.schema import PartData
from olap.storage.transactions.snapshot import Snapshot


class Pin:
    """Keeps the parts of one version for as long as it is referenced."""

    __slots__ = ("__weakref__",)


class Workspace(PartFiles, Staging, Protocol):
    """One transaction's files: the committed parts, and its own. The rest of its own go with it."""

    pins: list[Pin]

    def staged(self) -> Collection[str]:
        """The ids of the parts that were begun here, and neither installed nor discarded."""
        ...

    def link(self, part: PartData, twin: str) -> bool:
        """Stage the part's files under another id, without copying them, if that can be done."""
        ...

    def discard(self, parts: Iterable[str]) -> None:
        """Remove staged parts. It never fails: what stays is left to cleaning."""
        ...

    def install(self, parts: Collection[PartData]) -> None:
        """Put staged parts among the committed ones, durably. Call it under the write lock."""
        ...


class Backend(Protocol):
    def pin_newest(self) -> tuple[Snapshot, Pin]: ...

    def last_seen(self) -> Snapshot:
        """A committed version, not always the newest, and not pinned. This takes no lock."""
        ...

    def workspace(self, pin: Pin) -> Workspace: ...

    def write_lock(self) -> AbstractContextManager[object]:
        """Keeps other writers out, and no reader."""
        ...

    def publish(self, snapshot: Snapshot) -> Pin:
        """Make the version after the newest one visible. Call it under the write lock."""
        ...

    def publish_if_unpinned(self, snapshot: Snapshot) -> bool:
        """The same, unless any version is pinned. If so, the parts that it brings are removed."""
        ...

    def sweep(self, snapshot: Snapshot) -> Collection[str]:
        """Remove the bytes of retired parts that nobody needs, and return their ids."""
        ...

    def try_merge_lock(self, table_id: str) -> AbstractContextManager[bool]: ...

    def clean(self) -> None:
        """Remove whatever dead writers left, and the retired parts that nobody needs."""
        ...

    def shrink(self) -> None:
        """Drop the catalog's records of the retired parts that nobody needs."""
        ...

    def close(self) -> None:
        """Let go of all pins and staged parts, also those that something still references."""
        ...
