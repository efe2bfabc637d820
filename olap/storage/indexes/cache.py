"""A part's indexes in the form that pruning asks, decoded once and then kept with the part."""

from collections.abc import Sequence

import numpy as np

from olap.storage.indexes.building import key_section, partition_section, skip_section
from olap.storage.indexes.primary import PrimaryIndex
from olap.storage.indexes.skip import HIGHEST_RANK, SECTION_READERS, RankRanges, SkipSection
from olap.storage.indexes.values import Ordinal, read_list
from olap.storage.parts.files import PartFiles
from olap.storage.parts.reader import Part
from olap.storage.schema import ColumnSchema, SkipIndex


def granule_ranges(part: Part, column_id: int) -> RankRanges:
    def make() -> RankRanges:
        marks, count = part.marks(column_id), part.granule_count
        if marks is None:  # the part is older than the column, which reads as NULL
            low = np.full(count, HIGHEST_RANK, np.uint64)
            return RankRanges(low, np.zeros(count, np.uint64), np.ones(count, bool))
        return RankRanges(marks["low"].copy(), marks["high"].copy(), marks["nulls"] > 0)

    return part.decoded(column_id, make)


def _values(
    part: Part, name: str, column: ColumnSchema, files: PartFiles
) -> list[Ordinal | None] | None:
    stored = part.section(name, files)
    return None if stored is None else read_list(stored, column.type)


def partition_value(
    part: Part, column: ColumnSchema, files: PartFiles
) -> list[Ordinal | None] | None:
    """A list of the one value, which may be NULL. None if the part does not record it."""
    name = partition_section(column)
    return part.decoded(name, lambda: _values(part, name, column, files))


def key_ends(part: Part, column: ColumnSchema, files: PartFiles) -> list[Ordinal | None] | None:
    """The values of a key's column at the part's first row and at its last."""

    def make() -> list[Ordinal | None] | None:
        values = _values(part, key_section(column), column, files)
        return values and [values[0], values[-1]]

    return part.decoded(key_section(column), make)


def primary_index(
    part: Part, columns: Sequence[ColumnSchema], files: PartFiles
) -> PrimaryIndex | None:
    """Over these first columns of the key."""

    def make() -> PrimaryIndex | None:
        keys = {}
        for column in columns:
            values = _values(part, key_section(column), column, files)
            if values is None:
                return None
            keys[column.id] = values
        return PrimaryIndex(keys)

    return part.decoded(tuple([column.id for column in columns]), make)


def skip_index(
    part: Part, index: SkipIndex, column: ColumnSchema, files: PartFiles
) -> SkipSection | None:
    def make() -> SkipSection | None:
        stored = part.section(skip_section(index), files)
        return None if stored is None else SECTION_READERS[index.kind](stored, column.type)

    return part.decoded(skip_section(index), make)
