"""Narrow a MergeTree table to the granules that a scan's filters may need, one index at a time.

Invariant: a granule is dropped only if no row in it can pass. Every part keeps its place in the
table, so row ids mean the same before and after.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from olap.plan.expressions import Cast, Column, Expression, Literal, columns_in
from olap.plan.table import IndexKind
from olap.storage.indexes import cache as index_cache
from olap.storage.indexes import summaries
from olap.storage.indexes.building import indexed_key, skip_indexes
from olap.storage.indexes.key_conditions import (
    ANY_ROW,
    AllOf,
    Among,
    Condition,
    condition_of,
    evaluate,
    leaves,
)
from olap.storage.indexes.keys import is_key
from olap.storage.indexes.lookups import covering
from olap.storage.indexes.skip import RankRanges
from olap.storage.indexes.value_sets import Mask
from olap.storage.indexes.values import has_exact_ranks, has_ordinals
from olap.storage.parts.reader import Part
from olap.storage.schema import SkipIndex, TableSchema

if TYPE_CHECKING:
    from olap.storage.table import MergeTreeTable

_FEW = 8  # granules, which are read sooner than the indexes are asked
_TITLES = {
    IndexKind.PARTITION: "Partition key",
    IndexKind.PRIMARY_KEY: "Primary key",
    IndexKind.COLUMN_RANGES: "Column ranges",
    IndexKind.SKIP: "Skip index",
}


class TableIndexes:
    """The `plan.table.Indexes` of a MergeTree table."""

    def __init__(self, table: MergeTreeTable) -> None:
        self._table = table

    @property
    def notes(self) -> tuple[str, ...]:
        return self._table.notes

    def narrow(
        self, kind: IndexKind, filters: Sequence[Expression], positions: Mapping[Column, int]
    ) -> MergeTreeTable:
        table = self._table
        if not table.parts or any(note.startswith(_TITLES[kind]) for note in table.notes):
            return table
        if kind is IndexKind.COLUMN_RANGES and table.is_pinpointed:
            return table
        narrow = _narrowing(kind, table.entry.schema)
        return narrow(table, _Filters(table, filters, positions)) if narrow else table

    def holding(self, keys: Mapping[int, pa.ChunkedArray]) -> MergeTreeTable:
        """A table with at least the rows that have one of the given values in each such field."""
        table = self._table
        if sum(read.part.granule_count for read in table.parts) <= _FEW:
            return table
        stored = table.stored_columns
        wanted = _Keys(
            [
                Among(stored[place].id, covering(values, stored[place].type))
                for place, values in keys.items()
                if place < len(stored)
            ]
        )
        for kind in IndexKind:
            if narrow := _narrowing(kind, table.entry.schema):
                table = narrow(table, wanted)
        return table

    def count(self, column: int | None) -> int | None:
        return summaries.count(self._table, column)

    def least(self, column: int) -> Literal | None:
        return summaries.least(self._table, column)

    def greatest(self, column: int) -> Literal | None:
        return summaries.greatest(self._table, column)

    def magnitude(self, column: int) -> int | None:
        return summaries.magnitude(self._table, column)

    def is_key(self, column: int) -> bool:
        return is_key(self._table, column)


class _Filters:
    """A scan's filters, and which of their expressions are stored columns."""

    def __init__(
        self, table: MergeTreeTable, filters: Sequence[Expression], positions: Mapping[Column, int]
    ) -> None:
        self._table, self._filters, self._positions = table, filters, positions
        stored = table.stored_columns
        self._ids = {
            column: stored[positions[column]].id
            for column in columns_in(*filters)
            if positions[column] < len(stored)
        }

    def on(self, ids: Collection[int]) -> Condition:
        """What they require of the columns of these ids."""
        columns: dict[Expression, int] = {c: id_ for c, id_ in self._ids.items() if id_ in ids}
        for id_ in self._table.computed:
            if id_ in ids:
                for expression in _spellings(self._expression_of(id_)):
                    columns.setdefault(expression, id_)
        return condition_of(self._filters, columns) if columns else ANY_ROW

    def on_all(self) -> Condition:
        return self.on({*self._ids.values(), *self._table.computed})

    def sources_of(self, ids: Collection[int]) -> set[int]:
        """The filtered columns from which hidden ones among these are computed."""
        expressions = [self._expression_of(id_) for id_ in ids if id_ in self._table.computed]
        return {self._ids[column] for column in columns_in(*expressions) if column in self._ids}

    def _expression_of(self, hidden_id: int) -> Expression:
        read = {id_: column for column, id_ in self._ids.items()}
        # Under the table's own names, which an alias may have changed in the scan.
        visible = [
            replace(read[column.id], name=column.name)
            if column.id in read
            else Column(column.name, column.type)
            for column in self._table.entry.schema.columns
            if column.computed is None
        ]
        return self._table.computed[hidden_id](visible)


def _spellings(expression: Expression) -> Iterator[Expression]:
    """It, and what has the same values: the optimizer takes casts between integers off a filter."""
    yield expression
    match expression:
        case Cast(operand, type_, lenient=False) if type_.is_integer and operand.type.is_integer:
            yield from _spellings(operand)


class _Keys(NamedTuple):
    """The values that are looked for in some columns."""

    wanted: Sequence[Among]

    def on(self, ids: Collection[int]) -> Condition:
        return AllOf(tuple([each for each in self.wanted if each.column in ids]))

    def on_all(self) -> Condition:
        return AllOf(tuple(self.wanted))

    def sources_of(self, ids: Collection[int]) -> set[int]:
        return set()


_Demands: TypeAlias = _Filters | _Keys


def _narrowing(
    kind: IndexKind, schema: TableSchema
) -> Callable[[MergeTreeTable, _Demands], MergeTreeTable] | None:
    match kind:
        case IndexKind.PARTITION if schema.partition_by:
            return _by_partition
        case IndexKind.PRIMARY_KEY if schema.primary_key_length:
            return _by_primary_key
        case IndexKind.COLUMN_RANGES:
            return _by_column_ranges
        case IndexKind.SKIP if skip_indexes(schema):
            return _by_skip_indexes
    return None


def _is_constant(condition: Condition) -> bool:
    """The optimizer itself removes a scan that no row can pass."""
    return not isinstance(condition, Among) and not condition.parts


def _live_parts(table: MergeTreeTable) -> dict[int, Part]:
    """By their places in the table. Unless an index has been at work, that is all of them."""
    return {place: read.part for place, read in enumerate(table.parts) if read.granule_count}


def _narrowed(table: MergeTreeTable, title: str, kept: Mapping[int, Any]) -> MergeTreeTable:
    """`kept` has a mask of granules, or one bool for all, for the parts at some places."""
    parts = list(table.parts)
    before = [read.granule_count for read in parts]
    after = before.copy()
    for place, mask in kept.items():
        parts[place] = parts[place]._replace(granules=parts[place].granules & mask)
        after[place] = parts[place].granule_count
    parts_before, parts_after = len(parts) - before.count(0), len(parts) - after.count(0)
    note = f"{title}: {parts_after}/{parts_before} parts, {sum(after)}/{sum(before)} granules"
    return replace(table, parts=tuple(parts), notes=(*table.notes, note))


def _by_partition(table: MergeTreeTable, filters: _Demands) -> MergeTreeTable:
    """By the partition's values, and by each part's range of the columns that they come from."""
    schema, parts = table.entry.schema, _live_parts(table)
    condition = filters.on({*schema.partition_by, *filters.sources_of(schema.partition_by)})
    if _is_constant(condition) or not parts:
        return table

    def may_hold(leaf: Among) -> Mask:
        column = schema.column(leaf.column)
        wholes = [part.summary(column.id) for part in parts.values()]
        ranges = RankRanges(
            np.array([each.low for each in wholes], np.uint64),
            np.array([each.high for each in wholes], np.uint64),
            np.array([each.has_nulls for each in wholes], bool),
        )
        found = ranges.may_hold(leaf.values, column.type)
        if column.id in schema.partition_by and not has_exact_ranks(column.type):
            for number, part in enumerate(parts.values()):
                if found[number] and (
                    known := index_cache.partition_value(part, column, table.files)
                ):
                    found[number] = leaf.values.holds(known[0])
        return found

    kept = evaluate(condition, may_hold).tolist()
    dropped = {place: False for place, is_kept in zip(parts, kept, strict=True) if not is_kept}
    return _narrowed(table, _TITLES[IndexKind.PARTITION], dropped)


def _by_primary_key(table: MergeTreeTable, filters: _Demands) -> MergeTreeTable:
    key = indexed_key(table.entry.schema)
    ids = [column.id for column in key]
    condition = filters.on(ids)
    if _is_constant(condition):
        return table
    used = key[: 1 + max(ids.index(leaf.column) for leaf in leaves(condition))]
    kept = {
        place: index.granules(condition)
        for place, part in _live_parts(table).items()
        if (index := index_cache.primary_index(part, used, table.files))
    }
    return _narrowed(table, _TITLES[IndexKind.PRIMARY_KEY], kept)


def _by_column_ranges(table: MergeTreeTable, filters: _Demands) -> MergeTreeTable:
    """Every filtered scan comes here, so the marks of all parts are tested at once, and EXPLAIN
    hears of it only if they drop something."""
    condition, parts = filters.on_all(), _live_parts(table)
    if _is_constant(condition) or not parts:
        return table

    def may_hold(leaf: Among) -> Mask:
        each = [index_cache.granule_ranges(part, leaf.column) for part in parts.values()]
        ranges = (
            each[0] if len(each) == 1 else RankRanges(*map(np.concatenate, zip(*each, strict=True)))
        )
        return ranges.may_hold(leaf.values, table.entry.schema.column(leaf.column).type)

    found = evaluate(condition, may_hold)
    chosen = np.concatenate([table.parts[place].granules for place in parts])
    if not np.count_nonzero(chosen & ~found):
        return table
    ends = pairwise(accumulate((part.granule_count for part in parts.values()), initial=0))
    kept = {place: found[start:end] for place, (start, end) in zip(parts, ends, strict=True)}
    return _narrowed(table, _TITLES[IndexKind.COLUMN_RANGES], kept)


def _by_skip_indexes(table: MergeTreeTable, filters: _Demands) -> MergeTreeTable:
    """Each index adds to what those before it told, so two can settle `a = 1 OR b = 2`."""
    indexes = skip_indexes(table.entry.schema)
    condition = filters.on({index.column for index in indexes})
    if _is_constant(condition):
        return table
    possible = {
        place: {leaf: np.ones(part.granule_count, bool) for leaf in leaves(condition)}
        for place, part in _live_parts(table).items()
    }
    for index in indexes:
        tested = [leaf for leaf in leaves(condition) if leaf.column == index.column]
        if not tested:
            continue
        kept = {}
        for place, part in _live_parts(table).items():
            for leaf in tested:
                possible[place][leaf] &= _ask(table, part, index, leaf)
            kept[place] = evaluate(condition, possible[place].__getitem__)
        table = _narrowed(table, f"{_TITLES[IndexKind.SKIP]} {index.name} ({index.kind})", kept)
    return table


def _ask(table: MergeTreeTable, part: Part, index: SkipIndex, leaf: Among) -> Mask:
    column = table.entry.schema.column(index.column)
    ranges = index_cache.granule_ranges(part, column.id)
    if index.kind == "minmax" and (has_exact_ranks(column.type) or not has_ordinals(column.type)):
        return ranges.may_hold(leaf.values, column.type)
    section = index_cache.skip_index(part, index, column, table.files)
    if section is None:
        return np.ones(part.granule_count, bool)
    found = section.may_hold(leaf.values, part.granule_count)
    return found | ranges.has_nulls if leaf.values.has_null else found
