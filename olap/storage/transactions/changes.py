"""What a transaction can do to a database, and when that conflicts with another's commit.

Invariant: a change carries what its transaction saw, and `apply` raises unless that still holds as
far as the change depends on it. It is applied once to the transaction's snapshot and, if others
have committed since, again to the newest version. A merge alone is no reason for a conflict.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, TypeAlias

from pyroaring import BitMap

from olap.errors import OperationalError
from olap.records import record
from olap.storage.schema import (
    Entry,
    MaterializedViewEntry,
    PartData,
    PartEntry,
    TableEntry,
    TableSchema,
)
from olap.storage.transactions.draft import Draft
from olap.storage.transactions.snapshot import Counters


class Conflict(OperationalError):
    """Another transaction committed first. This one changed nothing, and can be run again."""


class MergeAbandoned(OperationalError):
    """The sources of a merge changed while it ran."""


def _conflict(name: str, what: str) -> Conflict:
    return Conflict(
        f'transaction conflict on "{name}": another transaction {what}. '
        "Nothing was committed; run the transaction again."
    )


class Seen(NamedTuple):
    """A table as it was when a change was made to it."""

    id: str
    name: str
    schema: TableSchema
    counters: Counters
    views: frozenset[MaterializedViewEntry]

    def find(self, draft: Draft) -> TableEntry:
        table = draft.table(self.id)
        if table is None:
            raise _conflict(self.name, "dropped or replaced the table")
        return table

    def find_unaltered(self, draft: Draft) -> TableEntry:
        table = self.find(draft)
        if table.schema != self.schema:
            raise _conflict(self.name, "altered the table")
        return table

    def require_same_views(self, draft: Draft) -> None:
        if draft.views(self.id) != self.views:
            raise _conflict(self.name, "changed the table's materialized views")

    def require_no_inserts(self, draft: Draft) -> None:
        if draft.counters[self.id].next_block != self.counters.next_block:
            raise _conflict(self.name, "wrote to the table")

    def require_no_deletes(self, draft: Draft) -> None:
        if draft.counters[self.id].deletes != self.counters.deletes:
            raise _conflict(self.name, "changed or deleted rows of the table")


def still_fits(written: TableSchema, schema: TableSchema) -> bool:
    """Whether every part that is right under `written` is also right under `schema`."""
    if written is schema:
        return True
    before = {column.id: column for column in written.columns}
    for column in schema.columns:
        old = before.get(column.id)
        if old is None:  # it reads as NULL
            if column.not_null or column.default or column.computed or column.generated:
                return False
        elif old.type != column.type or column.not_null > old.not_null:
            return False
    return (
        (written.partition_by, written.order_by) == (schema.partition_by, schema.order_by)
        and written.primary_key_length == schema.primary_key_length
        and {c for c in schema.checks if c.is_checked or c.holds} <= set(written.checks)
        and set(schema.unique_keys) <= set(written.unique_keys)
    )


def _claim(draft: Draft, entry: Entry) -> None:
    if entry.name.lower() in draft.entries:
        raise _conflict(entry.name, "took that name")
    draft.entries[entry.name.lower()] = entry


def _take_out(draft: Draft, seen: Entry) -> Entry:
    entry = draft.entries.pop(seen.name.lower(), None)
    if isinstance(entry, TableEntry) and isinstance(seen, TableEntry) and entry.id == seen.id:
        return entry
    if entry != seen:
        raise _conflict(seen.name, "dropped, renamed or replaced it")
    return seen


@record
class Create:
    entry: Entry  # a table has no parts yet
    tables: tuple[Seen, ...]  # a materialized view's source and target

    def apply(self, draft: Draft) -> None:
        for table in self.tables:
            table.find_unaltered(draft)
        _claim(draft, self.entry)
        if isinstance(self.entry, TableEntry):
            draft.counters[self.entry.id] = Counters()


@record
class Drop:
    entry: Entry
    views: frozenset[MaterializedViewEntry]

    def apply(self, draft: Draft) -> None:
        entry = _take_out(draft, self.entry)
        if isinstance(entry, TableEntry):
            if draft.views(entry.id) - self.views:
                raise _conflict(entry.name, "gave the table a materialized view")
            draft.remove(entry, entry.parts)
            del draft.entries[entry.name.lower()], draft.counters[entry.id]


@record
class Rename:
    entry: Entry
    new_name: str

    def apply(self, draft: Draft) -> None:
        _claim(draft, replace(_take_out(draft, self.entry), name=self.new_name))


@record
class Alter:
    table: Seen
    schema: TableSchema

    def apply(self, draft: Draft) -> None:
        table = self.table.find_unaltered(draft)
        self.table.require_same_views(draft)
        if not still_fits(table.schema, self.schema):
            self.table.require_no_inserts(draft)
        draft.put(replace(table, schema=self.schema))


@record
class AddPart:
    table: Seen
    data: PartData
    partition: str

    def apply(self, draft: Draft) -> None:
        table = self.table.find(draft)
        if not still_fits(self.table.schema, table.schema):
            raise _conflict(table.name, "altered the table")
        if any(view.source == table.id for view in draft.views(table.id) - self.table.views):
            raise _conflict(table.name, "gave the table a materialized view")
        draft.append(table, self.data, self.partition)


def deleted_rows(part: PartEntry) -> BitMap:
    return BitMap.deserialize(part.deleted) if part.deleted else BitMap()


@record
class DeleteRows:
    table: Seen
    part: str
    rows: BitMap  # none of them was deleted before

    def apply(self, draft: Draft) -> None:
        table = self.table.find(draft)
        index, rows = self._follow_merges(draft, table)
        part = table.parts[index]
        mask = self._joined(part, rows)
        mask.run_optimize()
        part = replace(part, deleted=mask.serialize(), deleted_count=len(mask))
        if len(mask) == part.data.rows:
            draft.remove(table, [part])
        else:
            draft.put(replace(table, parts=(*table.parts[:index], part, *table.parts[index + 1 :])))
        draft.count_delete(table.id)

    def _follow_merges(self, draft: Draft, table: TableEntry) -> tuple[int, BitMap]:
        """The position of the part that has the rows now, and their numbers in it."""
        positions = {
            part.data.id: index for index, part in enumerate(table.parts) if not part.detached
        }
        retired = draft.base.retired
        part, rows = self.part, self.rows
        while part not in positions:
            source = retired.get(part)
            if source is None or source.successor is None:
                raise self._clash()
            self._joined(source.entry, rows)
            if source.successor in positions:
                merged = table.parts[positions[source.successor]]
            elif source.successor in retired:
                merged = retired[source.successor].entry
            else:
                raise self._clash()
            mapped = draft.map_rows(merged.data, part, rows) if draft.map_rows else None
            if mapped is None:
                raise self._clash()
            part, rows = source.successor, mapped
        return positions[part], rows

    def _joined(self, part: PartEntry, rows: BitMap) -> BitMap:
        mask = deleted_rows(part)
        if mask.intersect(rows):
            raise self._clash()
        return mask | rows

    def _clash(self) -> Conflict:
        return _conflict(self.table.name, "changed or deleted the same rows")


@record
class Rewrite:
    table: Seen
    schema: TableSchema
    parts: tuple[tuple[PartData, str], ...]

    def apply(self, draft: Draft) -> None:
        table = self.table.find_unaltered(draft)
        self.table.require_no_inserts(draft)
        if self.parts:  # they would bring deleted rows back
            self.table.require_no_deletes(draft)
        if self.schema != table.schema:
            self.table.require_same_views(draft)
        attached = [part for part in table.parts if not part.detached]
        table = draft.remove(replace(table, schema=self.schema), attached)
        draft.count_delete(table.id)
        for data, partition in self.parts:
            table = draft.append(table, data, partition)


@record
class Merge:
    table: Seen
    sources: tuple[PartEntry, ...]
    merged: PartData | None  # None if no row is left
    prevails: bool = False  # over a merge of the same rows that has committed meanwhile

    def apply(self, draft: Draft) -> None:
        table = draft.table(self.table.id)
        if table is None or table.schema != self.table.schema:
            raise self._abandoned()
        listed = {part.data.id: part for part in table.parts if not part.detached}
        kept = [listed[source.data.id] for source in self.sources if source.data.id in listed]
        taken = [source for source in self.sources if source.data.id not in listed]
        masks = {source.data.id: source.deleted for source in self.sources}
        if any(masks[part.data.id] != part.deleted for part in kept):
            raise self._abandoned()
        if taken:
            table = self._take_back(draft, taken)
        if self.merged is None:
            draft.remove(table, kept)
            return
        partition = self.sources[0].partition
        first = min(source.first_block for source in (*kept, *taken))
        last = max(source.last_block for source in (*kept, *taken))
        parts = [
            self._beside(part, first, last, taken)
            if part.partition == partition and part.data.id not in masks and not part.detached
            else part
            for part in table.parts
        ]
        level = 1 + max(source.level for source in self.sources)
        merged = PartEntry(self.merged, partition, first, last, level)
        draft.substitute(replace(table, parts=tuple(parts)), kept, merged)

    def _take_back(self, draft: Draft, sources: list[PartEntry]) -> TableEntry:
        """Mask the rows of these sources in the parts that another merge has put them in."""
        if not self.prevails:
            raise self._abandoned()
        for source in sources:
            live = BitMap(range(source.data.rows)) - deleted_rows(source)
            DeleteRows(self.table, source.data.id, live).apply(draft)
        return self.table.find(draft)

    def _beside(self, part: PartEntry, first: int, last: int, taken: list[PartEntry]) -> PartEntry:
        """Another part of the partition, less the blocks that were taken back from it."""
        if part.last_block < first or part.first_block > last:
            return part
        held = [each for each in taken if part.first_block <= each.first_block <= part.last_block]
        if held and held[0].first_block == part.first_block and held[-1].last_block == last:
            return replace(part, first_block=last + 1)
        if held and held[0].first_block == first and held[-1].last_block == part.last_block:
            return replace(part, last_block=first - 1)
        # Another's insert can come between a committed source and one of this transaction's own.
        raise self._abandoned()

    def _abandoned(self) -> MergeAbandoned:
        return MergeAbandoned(
            f'transaction conflict on "{self.table.name}": another transaction changed the parts '
            "that were being merged. Nothing was committed; run the transaction again."
        )


@record
class OfParts:
    """A change to whole parts: all that their partitions had, or a single one."""

    table: Seen
    parts: tuple[PartEntry, ...]

    def find(self, draft: Draft) -> tuple[TableEntry, list[PartEntry]]:
        """The table, and the parts that have just these rows now, after any merges."""
        table = self.table.find_unaltered(draft)
        listed = {part.data.id: part for part in table.parts}
        found = {self._holder(draft, listed, part) for part in self.parts}
        draft.count_delete(table.id)
        return table, [part for part in table.parts if part.data.id in found]

    def _holder(self, draft: Draft, listed: dict[str, PartEntry], seen: PartEntry) -> str:
        id_: str | None = seen.data.id
        mask, retired = seen.deleted, draft.base.retired
        while id_ in retired and id_ is not None and retired[id_].entry.deleted == mask:
            id_, mask = retired[id_].successor, b""
        part = listed.get(id_ or "")
        if part is None or (part.deleted, part.detached) != (mask, seen.detached):
            raise _conflict(self.table.name, "changed or deleted rows of the same partition")
        beside = [each for each in self.parts if each.partition == seen.partition]
        is_within = (
            beside[0].first_block <= part.first_block and part.last_block <= beside[-1].last_block
        )
        if id_ != seen.data.id and not is_within:
            raise _conflict(self.table.name, "merged these parts with others")
        return part.data.id


class Detach(OfParts):
    def apply(self, draft: Draft) -> None:
        table, parts = self.find(draft)
        marked = [replace(p, detached=True) if p in parts else p for p in table.parts]
        draft.put(replace(table, parts=tuple(marked)))


class DropDetached(OfParts):
    def apply(self, draft: Draft) -> None:
        draft.remove(*self.find(draft))


@record
class Move(OfParts):
    """To the end of a table, where they are attached. It may be their own."""

    target: Seen

    def apply(self, draft: Draft) -> None:
        table, parts = self.find(draft)
        draft.take_out(table, parts)
        target = self.target.find_unaltered(draft)
        for part in parts:
            target = draft.place(target, part)


@record
class Adopt:
    """A replica takes the schema and the parts that its log gives it."""

    table: TableEntry
    counters: Counters

    def apply(self, draft: Draft) -> None:
        table = draft.table(self.table.id)
        if table is None:
            raise _conflict(self.table.name, "dropped or replaced the table")
        had = {part.data.id for part in table.parts}
        kept = {part.data.id for part in self.table.parts}
        if not draft.base.retired.keys().isdisjoint(kept):
            raise _conflict(table.name, "still reads the earlier copy of a part")
        draft.remove(table, [part for part in table.parts if part.data.id not in kept])
        draft.bring(part.data for part in self.table.parts if part.data.id not in had)
        draft.put(replace(self.table, name=table.name))
        draft.counters[table.id] = self.counters


@record
class SetMark:
    key: str
    seen: str | None
    text: str | None

    def apply(self, draft: Draft) -> None:
        marks = dict(draft.marks)
        if marks.pop(self.key, None) != self.seen:
            raise _conflict(self.key, "changed that mark")
        draft.marks = marks if self.text is None else {**marks, self.key: self.text}


Change: TypeAlias = (
    Create
    | Drop
    | Rename
    | Alter
    | AddPart
    | DeleteRows
    | Rewrite
    | Merge
    | Detach
    | DropDetached
    | Move
    | Adopt
    | SetMark
)
