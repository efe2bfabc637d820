"""A snapshot as a set of small records, so that a commit writes only those that it changed.

Invariant: `assemble` undoes `difference`. Every record has an owner, such as a table, and the
records of one owner say all there is about it. This module does no I/O.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from olap.storage.schema import Entry, PartEntry, Relation, TableEntry
from olap.storage.transactions import catalog_json
from olap.storage.transactions.snapshot import Counters, Retired, Snapshot
from olap.storage.transactions.type_json import Json


class Key(NamedTuple):
    owner: str  # a table's id, or a kind and a name in lower case, such as "view:totals"
    kind: str  # entry, counters, part, mask, retired or mark
    part: str = ""


class _Part(NamedTuple):
    entry: PartEntry  # without its mask
    added: int


class _Mask(NamedTuple):
    bitmap: bytes
    rows: int


class _Removal(NamedTuple):
    version: int
    successor: str | None


class _Mark(NamedTuple):
    text: str


_MARK = "mark:"  # and its key, as the owner of a mark

Value: TypeAlias = Entry | Counters | _Part | _Mask | _Removal | _Mark
Records: TypeAlias = Mapping[Key, Value]

_to_text = json.JSONEncoder(separators=(",", ":")).encode


def encode(value: Value) -> tuple[str, bytes]:
    """A record's JSON body and its binary data."""
    body: Json
    data = b""
    match value:
        case Counters():
            body = {"next_block": value.next_block, "deletes": value.deletes}
        case _Part():
            body = catalog_json.part_to_json(value.entry) | {"added": value.added}
            data = value.entry.data.inline
        case _Mask():
            body, data = {"rows": value.rows}, value.bitmap
        case _Removal():
            body = {"removed": value.version, "successor": value.successor}
        case _Mark():
            body = {"text": value.text}
        case _:
            body = catalog_json.entry_to_json(value)
    return _to_text(body), data


def decode(key: Key, text: str, data: bytes) -> Value:
    """Raises `KeyError` or `ValueError` for what this release does not know."""
    body = json.loads(text)
    match key.kind:
        case "entry":
            return catalog_json.entry_from_json(body)
        case "counters":
            return Counters(body["next_block"], body["deletes"])
        case "part":
            return _Part(catalog_json.part_from_json(key.part, body, data), body["added"])
        case "mask":
            return _Mask(data, body["rows"])
        case "retired":
            return _Removal(body["removed"], body["successor"])
        case "mark":
            return _Mark(body["text"])
    raise ValueError(key.kind)


def _owner(entry: Entry) -> str:
    if isinstance(entry, TableEntry):
        return entry.id
    return f"view:{entry.name.lower()}" if isinstance(entry, Relation) else entry.name.lower()


def difference(old: Snapshot, new: Snapshot) -> dict[Key, Value | None]:
    """The records to write, and with None those to delete if they exist."""
    changed: dict[Key, Value | None] = {}
    gone = {_owner(e): e for name, e in old.entries.items() if new.entries.get(name) is not e}
    homes = {p.data.id: e.id for e in gone.values() if isinstance(e, TableEntry) for p in e.parts}
    for name, entry in new.entries.items():
        if old.entries.get(name) is entry:
            continue
        owner = _owner(entry)
        before = gone.pop(owner, None)
        if isinstance(entry, TableEntry):
            changed.update(_table_difference(before, entry, new))
            if old.counters.get(owner) != new.counters[owner]:
                changed[Key(owner, "counters")] = new.counters[owner]
        else:
            changed[Key(owner, "entry")] = entry
    for owner in gone:
        changed[Key(owner, "entry")] = changed[Key(owner, "counters")] = None
    for part in new.retired.keys() - old.retired.keys():
        table, last, removed, successor = new.retired[part]
        changed[Key(table, "retired", part)] = _Removal(removed, successor)
        if homes.get(part) != table:
            changed[Key(table, "part", part)] = _Part(_unmasked(last), new.added[part])
        if last.deleted:
            changed[Key(table, "mask", part)] = _Mask(last.deleted, last.deleted_count)
    for key in [key for key in changed if key.kind == "part"]:
        if (home := homes.get(key.part, key.owner)) != key.owner:  # it has moved to another table
            changed[Key(home, "part", key.part)] = changed[Key(home, "mask", key.part)] = None
    for part in old.retired.keys() - new.retired.keys():
        for kind in ("part", "mask", "retired"):
            changed[Key(old.retired[part].table, kind, part)] = None
    if new.marks is not old.marks:
        for name in old.marks.keys() - new.marks.keys():
            changed[Key(_MARK + name, "mark")] = None
        for name, text in new.marks.items() - old.marks.items():
            changed[Key(_MARK + name, "mark")] = _Mark(text)
    return changed


def _table_difference(
    before: Entry | None, table: TableEntry, new: Snapshot
) -> Iterator[tuple[Key, Value | None]]:
    old = before if isinstance(before, TableEntry) else None
    if old is None or (old.name, old.schema) != (table.name, table.schema):
        yield Key(table.id, "entry"), replace(table, parts=())
    old_parts = {part.data.id: part for part in old.parts} if old else {}
    for part in table.parts:
        id_ = part.data.id
        was = old_parts.get(id_)
        if was is part:
            continue
        if was is None or _unmasked(was) != _unmasked(part):
            yield Key(table.id, "part", id_), _Part(_unmasked(part), new.added[id_])
        if part.deleted != (was.deleted if was else b""):
            yield Key(table.id, "mask", id_), _Mask(part.deleted, part.deleted_count)


def _unmasked(part: PartEntry) -> PartEntry:
    return replace(part, deleted=b"", deleted_count=0) if part.deleted else part


def assemble(old: Snapshot, version: int, owners: Mapping[str, Records]) -> Snapshot:
    """`old`, with these owners made anew, each from all of its records."""
    entries, counters, added = dict(old.entries), dict(old.counters), dict(old.added)
    retired = dict(old.retired)
    marks = {name: text for name, text in old.marks.items() if _MARK + name not in owners}
    for name, entry in old.entries.items():
        if _owner(entry) in owners:
            del entries[name]
            if isinstance(entry, TableEntry):
                del counters[entry.id]
                for part in entry.parts:
                    del added[part.data.id]
    for id_, gone in old.retired.items():
        if gone.table in owners:
            del retired[id_], added[id_]

    for owner, records in owners.items():
        parts: dict[str, PartEntry] = {}
        for key, value in records.items():
            if isinstance(value, _Part):
                parts[key.part], added[key.part] = value
        for key, value in records.items():
            if isinstance(value, _Mask):
                parts[key.part] = replace(
                    parts[key.part], deleted=value.bitmap, deleted_count=value.rows
                )
        for key, value in records.items():
            if isinstance(value, _Removal):
                retired[key.part] = Retired(owner, parts.pop(key.part), *value)
            elif isinstance(value, Counters):
                counters[owner] = value
            elif isinstance(value, _Mark):
                marks[owner.removeprefix(_MARK)] = value.text
        found = records.get(Key(owner, "entry"))
        if isinstance(found, TableEntry):
            ordered = sorted(parts.values(), key=lambda part: part.first_block)
            found = replace(found, parts=tuple(ordered))
        if isinstance(found, Entry):
            entries[found.name.lower()] = found
    return Snapshot(version, entries, counters, added, retired, marks)
