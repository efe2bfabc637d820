"""Counts and extremes of a whole table, from its catalog entry, marks and primary index.

Invariant: an answer is the very one that a scan would give. Otherwise it is None.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from olap.plan.expressions import Literal
from olap.storage.indexes.cache import key_ends
from olap.storage.indexes.skip import HIGHEST_RANK
from olap.storage.indexes.values import Ordinal, has_exact_ranks, ordinal_of, value_of
from olap.storage.parts.blocks import ranked_value
from olap.storage.parts.reader import Part
from olap.storage.schema import ColumnSchema
from olap.types import Physical

if TYPE_CHECKING:
    from olap.storage.table import MergeTreeTable

_LOW, _HIGH = 0, 1  # places in `key_ends`


def count(table: MergeTreeTable, position: int | None) -> int | None:
    """Of the rows, or of those that are not NULL in a column."""
    if not _reads_every_granule(table):
        return None
    if position is None:
        return sum(read.part.rows - read.entry.deleted_count for read in table.parts)
    column = _intact_column(table, position)
    if column is None:
        return None
    return sum(
        read.part.rows - int(marks["nulls"].sum())
        for read in table.parts
        if (marks := read.part.marks(column.id)) is not None
    )


def least(table: MergeTreeTable, position: int) -> Literal | None:
    return _extreme(table, position, _LOW, min)


def greatest(table: MergeTreeTable, position: int) -> Literal | None:
    return _extreme(table, position, _HIGH, max)


def magnitude(table: MergeTreeTable, position: int) -> int | None:
    """Over deleted rows too, so it may be more than a scan would give."""
    if position >= len(table.stored_columns):
        return None
    column = table.stored_columns[position]
    if not has_exact_ranks(column.type) or column.type.is_float:
        return None
    summaries = [read.part.summary(column.id) for read in table.parts]
    ranks = [rank for each in summaries if each.low <= each.high for rank in (each.low, each.high)]
    return max((abs(int(ranked_value(rank, column.type) or 0)) for rank in ranks), default=0)


def _reads_every_granule(table: MergeTreeTable) -> bool:
    return all(read.granules.all() for read in table.parts)


def _intact_column(table: MergeTreeTable, position: int) -> ColumnSchema | None:
    """Marks cover deleted rows too."""
    if position >= len(table.stored_columns) or any(r.entry.deleted_count for r in table.parts):
        return None
    return table.stored_columns[position]


def _extreme(
    table: MergeTreeTable, position: int, end: int, pick: Callable[[list[Ordinal]], Ordinal]
) -> Literal | None:
    column = _intact_column(table, position)
    if column is None or not _reads_every_granule(table):
        return None
    ends = []
    for read in table.parts:
        summary = read.part.summary(column.id)
        if summary.low <= summary.high:
            ends.append(_end_of(table, read.part, column, end))
    if None in ends:
        return None
    value = value_of(pick(ends), column.type) if ends else None
    if column.type.is_float and (value == 0 or value != value):
        return None  # ranks do not tell the sign of a zero or a NaN
    return Literal(value, column.type)


def _end_of(table: MergeTreeTable, part: Part, column: ColumnSchema, end: int) -> Ordinal | None:
    summary = part.summary(column.id)
    rank = summary.low if end == _LOW else summary.high
    if has_exact_ranks(column.type):
        return ordinal_of(ranked_value(rank, column.type), column.type)
    if column.type.physical is Physical.INT128 and 1 < rank < HIGHEST_RANK:
        return rank - 2**63  # only those beyond 64 bits share a rank
    if table.entry.schema.order_by[:1] == (column.id,):
        ends = key_ends(part, column, table.files)
        return ends[end] if ends else None
    return None
