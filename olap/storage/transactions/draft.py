"""The next version of a database while it is being put together.

Invariant: a draft does no I/O and leaves its base as it is. A table's parts stay in the order of
their blocks, and each part that leaves a table is remembered.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import TypeAlias

from pyroaring import BitMap

from olap.storage.schema import MaterializedViewEntry, PartData, PartEntry, TableEntry
from olap.storage.transactions.snapshot import Counters, Retired, Snapshot

# (merged part, id of one of its sources, rows of that source) -> the same rows of the merged part
RowMapper: TypeAlias = Callable[[PartData, str, BitMap], BitMap | None]


class Draft:
    def __init__(self, base: Snapshot, map_rows: RowMapper | None = None) -> None:
        """Only changes that were made to an older version than `base` need `map_rows`."""
        self.base = base
        self.map_rows = map_rows
        self.entries = dict(base.entries)
        self.counters = dict(base.counters)
        self.marks = base.marks  # replaced whole
        self._new: dict[str, PartData] = {}
        self._removed: dict[str, Retired] = {}

    def copy(self) -> Draft:
        other = Draft(self.base, self.map_rows)
        other.entries, other.counters = dict(self.entries), dict(self.counters)
        other.marks = self.marks
        other._new, other._removed = dict(self._new), dict(self._removed)
        return other

    def table(self, table_id: str) -> TableEntry | None:
        for entry in self.entries.values():
            if isinstance(entry, TableEntry) and entry.id == table_id:
                return entry
        return None

    def views(self, table_id: str) -> frozenset[MaterializedViewEntry]:
        """The materialized views that read or fill the table."""
        return frozenset(
            entry
            for entry in self.entries.values()
            if isinstance(entry, MaterializedViewEntry) and table_id in (entry.source, entry.target)
        )

    def put(self, table: TableEntry) -> TableEntry:
        self.entries[table.name.lower()] = table
        return table

    def append(self, table: TableEntry, data: PartData, partition: str) -> TableEntry:
        self._new[data.id] = data
        return self.place(table, PartEntry(data, partition))

    def bring(self, parts: Iterable[PartData]) -> None:
        """For new parts that `put` lists, with the blocks that they have on another replica."""
        self._new.update((data.id, data) for data in parts)

    def take_out(self, table: TableEntry, parts: Iterable[PartEntry]) -> TableEntry:
        """Unlike `remove`, this is for parts that `place` puts somewhere else."""
        ids = {part.data.id for part in parts}
        return self.put(replace(table, parts=tuple(p for p in table.parts if p.data.id not in ids)))

    def place(self, table: TableEntry, part: PartEntry) -> TableEntry:
        """After the table's other parts, as an insert of its rows would."""
        next_block, deletes = self.counters[table.id]
        self.counters[table.id] = Counters(next_block + 1, deletes)
        part = replace(part, first_block=next_block, last_block=next_block, detached=False)
        return self.put(TableEntry(table.id, table.name, table.schema, (*table.parts, part)))

    def count_delete(self, table_id: str) -> None:
        next_block, deletes = self.counters[table_id]
        self.counters[table_id] = Counters(next_block, deletes + 1)

    def remove(self, table: TableEntry, parts: Iterable[PartEntry]) -> TableEntry:
        self._retire(table, parts, None)
        return self.put(replace(table, parts=tuple(self._remaining(table))))

    def substitute(
        self, table: TableEntry, sources: Iterable[PartEntry], merged: PartEntry
    ) -> None:
        self._retire(table, sources, merged.data.id)
        self._new[merged.data.id] = merged.data
        parts = sorted([*self._remaining(table), merged], key=lambda part: part.first_block)
        self.put(replace(table, parts=tuple(parts)))

    def _retire(self, table: TableEntry, parts: Iterable[PartEntry], successor: str | None) -> None:
        for part in parts:
            self._removed[part.data.id] = Retired(table.id, part, self.base.version + 1, successor)

    def _remaining(self, table: TableEntry) -> list[PartEntry]:
        return [part for part in table.parts if part.data.id not in self._removed]

    def seal(self, forgotten: Collection[str]) -> tuple[Snapshot, list[PartData]]:
        """The next version, less some of the base's retired parts, and the parts that it brings."""
        version = self.base.version + 1
        added, retired = dict(self.base.added), dict(self.base.retired)
        for part in forgotten:
            del added[part], retired[part]
        # A part that came and went here matters only as a link in a chain of merges.
        links: set[str | None] = set()
        for part, removed in self._removed.items():
            if part in added or part in links:
                retired[part] = removed
                links.add(removed.successor)
        new = [
            data for part, data in self._new.items() if part in retired or part not in self._removed
        ]
        added.update((data.id, version) for data in new)
        return Snapshot(version, self.entries, self.counters, added, retired, self.marks), new
