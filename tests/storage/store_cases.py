"""Tables for testing the store without SQL: a part is one file, with one byte for each row."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from faulty_disks import HastyDisk
from pyroaring import BitMap

from olap import types
from olap._kernels.memory import Budget
from olap.storage.parts.files import PartFiles
from olap.storage.schema import ColumnSchema, Layout, PartData, TableEntry, TableSchema
from olap.storage.transactions.changes import deleted_rows
from olap.storage.transactions.folder import Folder
from olap.storage.transactions.store import Store
from olap.storage.transactions.transaction import Transaction

SCHEMA = TableSchema((ColumnSchema(0, "x", types.UTINYINT),), next_id=1)


def open_writer(folder: Path) -> Store:
    return Store(Folder.for_writing(HastyDisk(), str(folder)), Budget(1 << 30), read_only=False)


def open_reader(folder: Path) -> Store:
    return Store.open(folder, True, Budget(1 << 30))


@contextmanager
def committing(store: Store) -> Iterator[Transaction]:
    transaction = store.begin()
    yield transaction
    transaction.commit()


def table(transaction: Transaction, name: str = "t") -> TableEntry:
    entry = transaction.entries[name]
    assert isinstance(entry, TableEntry)
    return entry


def write_part(transaction: Transaction, rows: bytes) -> PartData:
    id_ = uuid4().hex
    file = transaction.staging.create(id_, "part")
    file.append(rows[:1])
    file.append(rows[1:])
    file.finish()
    return PartData(id_, Layout.COMPACT, len(rows), len(rows), ("part",), 0, 0, "0")


def inline_part(rows: bytes) -> PartData:
    return PartData(uuid4().hex, Layout.INLINE, len(rows), len(rows), ("part",), 0, 0, "0", rows)


def create(transaction: Transaction, name: str = "t") -> None:
    transaction.create(TableEntry(uuid4().hex, name, SCHEMA))


def insert(transaction: Transaction, rows: bytes, name: str = "t") -> None:
    transaction.add_part(table(transaction, name).id, write_part(transaction, rows), "")


def fill(store: Store, *parts: bytes) -> None:
    with committing(store) as transaction:
        create(transaction)
        for rows in parts:
            insert(transaction, rows)


def all_rows(data: PartData, files: PartFiles) -> bytes:
    return data.inline or files.read(data.id, "part", 0, data.size)


def delete(transaction: Transaction, values: bytes) -> None:
    entry = table(transaction)
    for part in entry.parts:
        rows = all_rows(part.data, transaction.files)
        doomed = BitMap(row for row, value in enumerate(rows) if value in values)
        transaction.delete_rows(entry.id, part.data.id, doomed)


def contents(transaction: Transaction, name: str = "t") -> bytes:
    return bytes(
        value
        for part in table(transaction, name).parts
        for row, value in enumerate(all_rows(part.data, transaction.files))
        if row not in deleted_rows(part)
    )


def merge_all(transaction: Transaction) -> None:
    entry = table(transaction)
    transaction.merge_parts(entry.id, entry.parts, write_part(transaction, contents(transaction)))


def part_files(folder: Path) -> list[bytes]:
    """What all the files of parts hold, committed or not."""
    return sorted(path.read_bytes() for path in folder.rglob("part"))
