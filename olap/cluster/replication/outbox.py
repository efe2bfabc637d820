"""The bytes behind the entries that this replica has written, until no replica can need them.

Invariant: a bundle is synced before its entry is offered to ZooKeeper. So the origin can supply
every entry in the log, also if it died before its own commit, and can make an insert again that
the others gave up. Files are hard links, and take no room until their part is merged.
"""

import os
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from olap.cluster.replication.entries import LogEntry, mask_name
from olap.storage.parts.files import PartFiles
from olap.storage.schema import Layout, PartEntry
from olap.storage.transactions.disk import Disk, reporting

_ENTRY = "entry"


class Piece(NamedTuple):
    """Something that one replica asks another for."""

    part: str
    name: str  # one of the part's files, or the name of a mask


class Bundle(NamedTuple):
    entry: LogEntry  # with the schema under which its parts were written
    pieces: frozenset[Piece]


class Outbox:
    """Any thread may read it, while one at a time changes it."""

    def __init__(self, database_folder: str, table_id: str) -> None:
        folder = os.path.join(os.path.abspath(database_folder), "outbox", table_id)
        self._disk, self._folder = Disk(), folder
        self._bundles: dict[str, Bundle] = {}
        self._is_made = False
        with reporting("read", folder):
            for id_ in self._disk.names(folder):
                self._load(id_)

    def bundles(self) -> list[Bundle]:
        return sorted(self._bundles.copy().values(), key=lambda bundle: bundle.entry.position)

    def path_of(self, piece: Piece) -> str | None:
        for id_, bundle in self._bundles.copy().items():
            if piece in bundle.pieces:
                return f"{self._folder}/{id_}/{'.'.join(piece)}"
        return None

    def add(
        self,
        entry: LogEntry,
        new: Sequence[PartEntry],
        masked: Sequence[PartEntry],
        files: PartFiles,
    ) -> None:
        folder = f"{self._folder}/{entry.position.id}"
        with reporting("write to", self._folder):
            self._make(folder)
            for data in [part.data for part in new]:
                for name in data.files:
                    if data.layout is Layout.INLINE:
                        self._write(f"{folder}/{data.id}.{name}", data.inline)
                    else:
                        self._disk.link(files.describe(data.id, name), f"{folder}/{data.id}.{name}")
            for part in masked:
                self._write(f"{folder}/{part.data.id}.{mask_name(part.deleted)}", part.deleted)
            self._write(f"{folder}/{_ENTRY}", entry.to_bytes())
            self._disk.sync(folder)
            self._disk.sync(self._folder)
            self._load(entry.position.id)

    def remove(self, id_: str) -> None:
        self._bundles.pop(id_, None)
        with reporting("remove", self._folder):
            self._disk.remove(f"{self._folder}/{id_}")

    def destroy(self) -> None:
        self._bundles = {}
        with reporting("remove", self._folder):
            self._disk.remove(self._folder)

    def _make(self, folder: str) -> None:
        if not self._is_made:
            for path in (os.path.dirname(self._folder), self._folder):
                self._disk.make_folder(path)
                self._disk.sync(os.path.dirname(path))
            self._is_made = True
        self._disk.make_folder(folder)

    def _write(self, path: str, data: bytes) -> None:
        self._disk.create(path)
        self._disk.append(path, data)
        self._disk.sync(path)

    def _load(self, id_: str) -> None:
        folder = f"{self._folder}/{id_}"
        try:
            path = f"{folder}/{_ENTRY}"
            entry = LogEntry.from_bytes(self._disk.read(path, 0, os.path.getsize(path)))
        except (FileNotFoundError, zlib.error):  # it was being written, or being removed
            self._disk.remove(folder)
            return
        names = [name.split(".") for name in self._disk.names(folder) if name != _ENTRY]
        self._bundles[id_] = Bundle(entry, frozenset(Piece(*name) for name in names))
