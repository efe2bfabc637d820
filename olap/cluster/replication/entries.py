"""What a table's log says: how each commit changed the table's parts, masks and schema.

Invariant: an entry records an effect and never a statement, so a replica computes nothing, and
ends up with the same bytes. Every key is spelled out here, as entries outlast a release.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import xxhash

from olap.storage.schema import PartEntry, TableEntry, TableSchema
from olap.storage.transactions import catalog_json
from olap.storage.transactions.replicating import Effect
from olap.storage.transactions.snapshot import Counters
from olap.storage.transactions.type_json import Json


class Position(NamedTuple):
    """The last entry that was applied. A number is used again if its entry is given up."""

    number: int = -1
    id: str = ""


def mask_name(mask: bytes) -> str:
    """Its checksum, by which replicas ask each other for it."""
    return xxhash.xxh3_128_hexdigest(mask) if mask else ""


def _described(part: PartEntry) -> Json:
    mask = {"mask": mask_name(part.deleted), "deleted_rows": part.deleted_count}
    return catalog_json.part_to_json(part) | mask


class Delta(NamedTuple):
    counters: Counters
    schema: Json | None  # None if it is as it was
    removed: frozenset[str]
    put: Mapping[str, Json]  # by id, the parts that are new or have another mask or place

    @classmethod
    def between(cls, old: TableEntry | None, new: TableEntry, counters: Counters) -> Delta:
        before = {part.data.id: part for part in old.parts} if old else {}
        put = {
            part.data.id: _described(part)
            for part in new.parts
            if (was := before.pop(part.data.id, None)) is not part and was != part
        }
        is_same = old is not None and old.schema == new.schema
        schema = None if is_same else catalog_json.schema_to_json(new.schema)
        return cls(counters, schema, frozenset(before), put)

    @classmethod
    def folded(cls, deltas: Iterable[Delta]) -> Delta:
        """All of them in one step, which needs no part that came and went."""
        counters, schema = Counters(), None
        removed: set[str] = set()
        put: dict[str, Json] = {}
        for delta in deltas:
            counters, schema = delta.counters, delta.schema or schema
            removed |= delta.removed
            for id_ in delta.removed:
                put.pop(id_, None)
            put.update(delta.put)
        return cls(counters, schema, frozenset(removed), put)

    def replacing(self, table: TableEntry) -> Delta:
        """For a delta that starts from nothing: the one that starts from this table."""
        return self._replace(removed=frozenset(part.data.id for part in table.parts))

    def schema_after(self, schema: TableSchema) -> TableSchema:
        new = schema if self.schema is None else catalog_json.schema_from_json(self.schema)
        return schema if new == schema else replace(new, replication=schema.replication)

    def to_json(self) -> Json:
        return {
            "next_block": self.counters.next_block,
            "deletes": self.counters.deletes,
            "schema": self.schema,
            "removed": sorted(self.removed),
            "put": self.put,
        }

    @classmethod
    def from_json(cls, body: Json) -> Delta:
        counters = Counters(body["next_block"], body["deletes"])
        return cls(counters, body["schema"], frozenset(body["removed"]), body["put"])


def fingerprint(table: TableEntry) -> str:
    """Equal on two replicas only if their schemas, parts and masks are."""
    body = Delta.between(None, table, Counters()).to_json()
    return xxhash.xxh3_128_hexdigest(json.dumps(body, sort_keys=True).encode())


class LogEntry(NamedTuple):
    position: Position
    previous: str  # the id of the entry before it
    effect: Effect
    origin: str  # the key of the host that wrote it
    delta: Delta
    token: str = ""  # of letters and digits; only a merge has none
    statement: int = 0  # the number of the statement ON CLUSTER that it carries out
    # As the log's head had them before it.
    last_statement: int = 0
    mutations: int = 0
    error: Json | None = None  # with which the statement failed, for the other replicas to report

    def to_bytes(self) -> bytes:
        body = {
            "number": self.position.number,
            "id": self.position.id,
            "previous": self.previous,
            "effect": self.effect.value,
            "origin": self.origin,
            "delta": self.delta.to_json(),
            "token": self.token,
            "statement": self.statement,
            "last_statement": self.last_statement,
            "mutations": self.mutations,
            "error": self.error,
        }
        return zlib.compress(json.dumps(body, separators=(",", ":")).encode())

    @classmethod
    def from_bytes(cls, data: bytes) -> LogEntry:
        body = json.loads(zlib.decompress(data))
        return cls(
            Position(body["number"], body["id"]),
            body["previous"],
            Effect(body["effect"]),
            body["origin"],
            Delta.from_json(body["delta"]),
            body["token"],
            body["statement"],
            body["last_statement"],
            body["mutations"],
            body["error"],
        )
