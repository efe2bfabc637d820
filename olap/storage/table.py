"""A MergeTree table as one snapshot sees it: what a plan scans."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from olap._kernels.block_cache import ColumnBlocks, shrink_cache
from olap._kernels.cutoff import Cutoff
from olap._kernels.memory import Budget
from olap._kernels.part_scan import ALIVE, ROW_ID, Granules, PartInput
from olap.plan.expressions import Column, Expression
from olap.plan.table import Bound, ColumnEstimate, Subcolumn
from olap.records import entity
from olap.storage.declared import DeclaredTable
from olap.storage.indexes.pruning import TableIndexes
from olap.storage.indexes.values import has_ordinals
from olap.storage.parts.blocks import rough_rank
from olap.storage.parts.files import PartFiles
from olap.storage.parts.reader import Part, PartCache
from olap.storage.parts.statistics import estimate
from olap.storage.parts.subcolumns import subcolumn_block
from olap.storage.parts.visits import Visits, best_first, by_ranges, in_stored_order, suits_ranges
from olap.storage.schema import ColumnSchema, PartEntry, TableEntry
from olap.types import BIGINT, BOOLEAN, Field, Type

ROW_ID_SHIFT = 40  # a row id is the part's index in `parts`, above the row's number in the part

OverRow: TypeAlias = Callable[[Sequence[Column]], Expression]  # given the visible columns
Computed: TypeAlias = Mapping[int, OverRow]  # by the id of each hidden column
_Wanted: TypeAlias = tuple[str | None, Type]

_MOST_READ_AHEAD = 1 << 20  # bytes of one column, which the limit does not count
_FEWEST_CLUSTERED = 1 << 19  # rows; fewer are aggregated as fast in any order


class PartRead(NamedTuple):
    entry: PartEntry
    part: Part
    granules: NDArray[np.bool_]  # which of them to read

    @property
    def granule_count(self) -> int:
        """Of those to read."""
        if self.granules is self.part.all_granules:
            return len(self.granules)
        return int(np.count_nonzero(self.granules))


class Narrowing(NamedTuple):
    """How a table differs from the one that was opened. It refers to no part or file."""

    granules: tuple[NDArray[np.bool_], ...]
    notes: tuple[str, ...]
    shows_hidden: bool
    subcolumns: tuple[Subcolumn, ...]


class _Origin(NamedTuple):
    """Where the blocks of a field come from."""

    column: ColumnSchema
    subcolumn: Subcolumn | None = None

    def blocks(self, part: Part) -> ColumnBlocks | None:
        inner = self.subcolumn  # whose `column` is only a place, in this snapshot's schema
        return part.blocks(self.column.id, inner and (inner.path, inner.aspect))


@entity
class MergeTreeTable(DeclaredTable):
    """Scans skip deleted rows, and keep the order of parts and of their rows."""

    entry: TableEntry
    files: PartFiles
    cache: PartCache
    parts: tuple[PartRead, ...]
    computed: Computed = field(default_factory=dict)
    conditions: Sequence[OverRow] = ()  # each is false for no row
    notes: tuple[str, ...] = ()  # for EXPLAIN: what each index kept
    shows_hidden: bool = False
    subcolumns: tuple[Subcolumn, ...] = ()

    @staticmethod
    def open(
        entry: TableEntry,
        files: PartFiles,
        cache: PartCache,
        computed: Computed | None = None,
        conditions: Sequence[OverRow] = (),
    ) -> MergeTreeTable:
        opened = [(each, cache.open(each.data, files)) for each in entry.parts if not each.detached]
        parts = [PartRead(each, part, part.all_granules) for each, part in opened]
        return MergeTreeTable(entry, files, cache, tuple(parts), computed or {}, conditions)

    def __eq__(self, other: object) -> bool:
        """Whether they have the same fields and rows, as two mentions in one query do."""
        return (
            isinstance(other, MergeTreeTable)
            and other.entry is self.entry
            and (other.fields, other.subcolumns) == (self.fields, self.subcolumns)
            and len(other.parts) == len(self.parts)
            and all(
                a.entry is b.entry and np.array_equal(a.granules, b.granules)
                for a, b in zip(self.parts, other.parts, strict=True)
            )
        )

    def __hash__(self) -> int:
        return id(self.entry)

    def narrowing_of(self, opened: object) -> Narrowing | None:
        """None if this table was not made from that one."""
        if not (
            isinstance(opened, MergeTreeTable)
            and opened.entry is self.entry
            and [read.part for read in opened.parts] == self._opened
        ):
            return None
        granules = tuple([read.granules for read in self.parts])
        return Narrowing(granules, self.notes, self.shows_hidden, self.subcolumns)

    def narrowed(self, narrowing: Narrowing) -> MergeTreeTable:
        granules, notes, shows_hidden, subcolumns = narrowing
        pairs = zip(self.parts, granules, strict=True)
        parts = tuple([PartRead(read.entry, read.part, kept) for read, kept in pairs])
        return replace(
            self, parts=parts, notes=notes, shows_hidden=shows_hidden, subcolumns=subcolumns
        )

    def with_hidden(self) -> MergeTreeTable:
        """The same rows, with the hidden columns and then `_row_id` after the visible ones."""
        return replace(self, shows_hidden=True)

    def sparing_cache(self, column_ids: Sequence[int]) -> MergeTreeTable:
        """For scans of these columns, which would fill the cache and never hit if they exceed it.

        Then the same rows come through a smaller one.
        """
        budget = self.cache.budget
        marks = [(r.part.marks(id_), r.granules) for r in self.parts for id_ in column_ids]
        size = sum(int(m["raw_size"][chosen].sum()) for m, chosen in marks if m is not None)
        if size <= budget.limit // 2:
            return self
        shrink_cache(budget, budget.limit // 8)
        cache = PartCache(Budget(budget.limit // 3))
        parts = [read._replace(part=cache.borrow(read.part)) for read in self.parts]
        return replace(self, parts=tuple(parts), cache=cache)

    def has_subcolumns(self, column: int) -> bool:
        return column < len(self.stored_columns)

    def with_subcolumns(self, subcolumns: Sequence[Subcolumn]) -> MergeTreeTable:
        return replace(self, subcolumns=(*self.subcolumns, *subcolumns))

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        fields = tuple([Field(column.name, column.type) for column in self.stored_columns])
        if self.shows_hidden:
            fields += (Field("_row_id", BIGINT),)
        return (*fields, *[each.field(fields) for each in self.subcolumns])

    def facts(self, columns: Sequence[Column]) -> list[Expression]:
        visible = columns[: sum(each.computed is None for each in self.stored_columns)]
        return [condition(visible) for condition in self.conditions]

    @property
    def indexes(self) -> TableIndexes:  # not cached, as that would be a reference cycle
        return TableIndexes(self)

    @property
    def is_pinpointed(self) -> bool:
        """Whether the indexes have left so little that it is read sooner than narrowed further."""
        return bool(self.notes) and sum([read.granule_count for read in self.parts]) <= 1

    def estimate_rows(self) -> int:
        """The live rows of the parts that are read at all."""
        return sum(r.part.rows - r.entry.deleted_count for r in self.parts if r.granule_count)

    def estimate_column(self, column: int) -> ColumnEstimate:
        rows = max(1, self.estimate_rows())
        if column >= len(self.stored_columns):
            return ColumnEstimate(rows)
        parts = [read.part for read in self.parts if read.granule_count]
        return estimate(self.stored_columns[column], parts, rows)

    def may_hold_null(self, column: int) -> bool:
        origin = self._origin(column)
        if origin is None:
            return False
        if origin.subcolumn and origin.subcolumn.path:
            return True
        return any(read.part.summary(origin.column.id).has_nulls for read in self.parts)

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Granules:
        return self._granules(columns, self._visits(bounds), self._alive_column)

    def scan_best_first(
        self, columns: Sequence[int], bounds: Sequence[Bound], key: int, cutoff: Cutoff
    ) -> Granules:
        # Nested values and intervals all have one rank, in either direction.
        if key >= len(self.stored_columns) or not has_ordinals(self.fields[key].type):
            return self.scan(columns, bounds)
        ordered = best_first(
            self._visits(bounds),
            self._opened,
            self.stored_columns[key].id,
            descending=cutoff.descending,
            nulls_first=cutoff.nulls_first,
        )
        granules = self._granules(columns, ordered, self._alive_column)
        granules.stop_at(cutoff)
        return granules

    def rises_in(self, key: int) -> bool:
        """Whether it is large, and most of its rows lie in the order of this column."""
        if key >= len(self.stored_columns) or self.estimate_rows() < _FEWEST_CLUSTERED:
            return False
        largest = max(self._opened, key=lambda part: part.rows)
        return largest.summary(self.stored_columns[key].id).rises

    def is_clustered_by(self, key: int) -> bool:
        if not self.rises_in(key):
            return False
        return suits_ranges(self._visits(()), self._opened, self.stored_columns[key].id)

    def scan_by_ranges(self, columns: Sequence[int], bounds: Sequence[Bound], key: int) -> Granules:
        ranged = by_ranges(self._visits(bounds), self._opened, self.stored_columns[key].id)
        granules = self._granules(columns, ranged, [(ALIVE, BOOLEAN)])
        granules.keep_ranges(columns.index(key))
        return granules

    @cached_property
    def _opened(self) -> list[Part]:
        return [read.part for read in self.parts]

    @property
    def _alive_column(self) -> list[_Wanted]:
        return [(ALIVE, BOOLEAN)] if any(read.entry.deleted_count for read in self.parts) else []

    def _visits(self, bounds: Sequence[Bound]) -> Visits:
        stored = self.stored_columns
        bounds = () if self.is_pinpointed else bounds
        ranges = [_ranked(stored[b.column], b) for b in bounds if b.column < len(stored)]
        chosen = [_within(read.part, read.granules, ranges) for read in self.parts]
        return in_stored_order(self._opened, chosen)

    def _origin(self, column: int) -> _Origin | None:
        """None for `_row_id`."""
        if column < len(self.stored_columns):
            return _Origin(self.stored_columns[column])
        number = column - len(self.stored_columns) - self.shows_hidden
        if number < 0:
            return None
        return _Origin(self.stored_columns[self.subcolumns[number].column], self.subcolumns[number])

    def _load(
        self, part: Part, origins: Sequence[_Origin | None], place: int, granule: int, most: int
    ) -> Sequence[bytes | memoryview]:
        origin = origins[place]
        assert origin is not None
        budget = self.cache.budget
        load = partial(part.load_blocks, self.files, origin.column.id, granule)
        if origin.subcolumn is None:
            return load(most, min(_MOST_READ_AHEAD, budget.limit // 256 // len(origins)))
        column, subcolumn = origin.column, origin.subcolumn
        return [subcolumn_block(part, column, subcolumn, granule, lambda: load()[0], budget)]

    def _granules(self, columns: Sequence[int], visits: Visits, extra: list[_Wanted]) -> Granules:
        origins = [self._origin(column) for column in columns]
        wanted = [
            (None if origin else ROW_ID, self.fields[column].type)
            for column, origin in zip(columns, origins, strict=True)
        ]
        inputs = [
            PartInput(
                part,
                number << ROW_ID_SHIFT,
                [each and each.blocks(part) for each in origins] + [None] * len(extra),
                partial(self._load, part, origins),
                part.deleted_rows(read.entry.deleted),
            )
            if read.granule_count
            else None
            for number, (read, part) in enumerate(zip(self.parts, self._opened, strict=True))
        ]
        return Granules(inputs, wanted + extra, visits, self.cache.budget)


def _ranked(column: ColumnSchema, bound: Bound) -> tuple[int, int, int]:
    low = 0 if bound.low is None else rough_rank(bound.low, column.type)
    high = 2**64 - 1 if bound.high is None else rough_rank(bound.high, column.type)
    return column.id, low, high


def _within(
    part: Part, chosen: NDArray[np.bool_], ranges: Sequence[tuple[int, int, int]]
) -> NDArray[np.bool_]:
    """Those of the chosen granules that may have a value in every range of ranks."""
    for column_id, low, high in ranges:
        marks = part.marks(column_id)
        if marks is None:
            return np.zeros_like(chosen)
        chosen = chosen & (marks["high"] >= low) & (marks["low"] <= high)
    return chosen
