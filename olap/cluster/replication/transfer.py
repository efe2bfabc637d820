"""Move parts and masks from one replica to another.

Invariant: nothing enters a table before all of its bytes match the checksums in its description.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from olap.cluster.replication.entries import Delta, mask_name
from olap.cluster.replication.outbox import Outbox, Piece
from olap.errors import DataError, OperationalError, Unavailable
from olap.storage.schema import Layout, PartData, PartEntry, TableEntry
from olap.storage.transactions.catalog_json import part_from_json
from olap.storage.transactions.disk import Disk, reporting
from olap.storage.transactions.store import Store
from olap.storage.transactions.transaction import Transaction
from olap.storage.transactions.type_json import Json

CHUNK = 8 << 20  # bytes

# (piece, offset) -> a chunk, shorter only at the end; None if the source does not have the piece
Source: TypeAlias = Callable[[Piece, int], bytes | None]


class Missing(Exception):
    """No source has supplied a piece."""


def chunk_of(store: Store, table_id: str, outbox: Outbox, piece: Piece, start: int) -> bytes | None:
    """Paths come from what this replica lists, and never from the request."""
    if path := outbox.path_of(piece):
        with reporting("read", path), suppress(FileNotFoundError):
            return Disk().read(path, start, CHUNK)
    transaction = store.begin()
    table = transaction.table(table_id)
    part = (
        next((each for each in table.parts if each.data.id == piece.part), None) if table else None
    )
    if part is None:
        return None
    if piece.name not in part.data.files:
        is_mask = piece.name == mask_name(part.deleted)
        return part.deleted[start : start + CHUNK] if is_mask else None
    if part.data.layout is Layout.INLINE:
        return part.data.inline[start : start + CHUNK]
    with reporting("read", path := transaction.files.describe(*piece)):
        return Disk().read(path, start, CHUNK)


class Receiver:
    """Stages parts in a transaction. What one attempt has fetched serves the next."""

    def __init__(
        self, store: Store, transaction: Transaction, sources: Mapping[str, Source]
    ) -> None:
        self.failures: dict[str, str] = {}  # the sources that were silent or sent damaged bytes
        self._store, self._transaction, self._sources = store, transaction, sources
        self._fetched: dict[str, PartData] = {}

    def table_after(self, table: TableEntry, delta: Delta) -> TableEntry:
        """Raises `Missing`."""
        known = {part.data.id: part for part in table.parts}
        parts = {id_: part for id_, part in known.items() if id_ not in delta.removed}
        for id_, description in delta.put.items():
            parts[id_] = self._part(id_, description, known.get(id_))
        ordered = tuple(sorted(parts.values(), key=lambda part: part.first_block))
        return TableEntry(table.id, table.name, delta.schema_after(table.schema), ordered)

    def data(self, part: PartData, stored_as: str) -> PartData:
        """The bytes of a part, staged under that id."""
        if stored_as not in self._fetched:
            for name, source in self._working_sources():
                with suppress(Missing):
                    try:
                        with self._transaction.statement():  # which discards half a part
                            self._fetched[stored_as] = self._staged(source, part, stored_as)
                        break
                    except (Unavailable, DataError) as error:
                        self.failures[name] = str(error)
            else:
                raise Missing(f"part {part.id}")
        return self._fetched[stored_as]

    def _part(self, id_: str, description: Json, known: PartEntry | None) -> PartEntry:
        part = part_from_json(id_, description, b"")
        mask = known.deleted if known else b""
        if mask_name(mask) != description["mask"]:
            mask = self._mask(Piece(id_, description["mask"])) if description["mask"] else b""
        data = known.data if known else self.data(part.data, id_)
        return replace(part, data=data, deleted=mask, deleted_count=description["deleted_rows"])

    def _mask(self, piece: Piece) -> bytes:
        for name, source in self._working_sources():
            with suppress(Missing):
                try:
                    if mask_name(mask := b"".join(_chunks(source, piece))) == piece.name:
                        return mask
                    self.failures[name] = f"the mask of part {piece.part} is damaged"
                except Unavailable as error:
                    self.failures[name] = str(error)
        raise Missing(f"the mask of part {piece.part}")

    def _working_sources(self) -> list[tuple[str, Source]]:
        return [each for each in self._sources.items() if each[0] not in self.failures]

    def _staged(self, source: Source, part: PartData, stored_as: str) -> PartData:
        data, size = replace(part, id=stored_as), 0
        for name in part.files:
            chunks = _chunks(source, Piece(part.id, name))
            if part.layout is Layout.INLINE:
                data = replace(data, inline=b"".join(chunks))
                size += len(data.inline)
                continue
            first = next(chunks)  # before any file is made, as the source may lack the part
            file = self._transaction.staging.create(stored_as, name)
            file.append(first)
            size += len(first)
            for chunk in chunks:
                file.append(chunk)
                size += len(chunk)
            file.finish()
        if size != part.size:
            raise DataError(f"part {part.id} is damaged: it has {size:,} of {part.size:,} bytes")
        files = self._transaction.files
        try:
            self._store.cache.open(data, files).verify(files)
        except OperationalError as error:  # one file is short, and another long
            raise DataError(str(error)) from None
        return data


def _chunks(source: Source, piece: Piece) -> Iterator[bytes]:
    start = 0
    while True:
        if (chunk := source(piece, start)) is None:
            raise Missing
        yield chunk
        if len(chunk) < CHUNK:
            return
        start += CHUNK
