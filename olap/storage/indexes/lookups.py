"""Turn the keys that a statement looks for into a set of values that the indexes can be asked.

Invariant: the set has every key that is not NULL. It has only those if they are few, and else
covers them with a bounded number of ranges.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from olap.formats.buffers import array_of, values_of
from olap.storage.indexes.building import extremes
from olap.storage.indexes.value_sets import NOT_NULL, ValueSet
from olap.storage.indexes.values import (
    Ordinal,
    has_exact_ranks,
    has_ordinals,
    ordinals_in,
    successor,
)
from olap.types import Kind, Physical, Type

_MOST_RANGES = 1000  # as many values as a Bloom filter is asked for
_MOST_SORTED = 16 * _MOST_RANGES  # of more strings, the ranges would leave out next to nothing


def covering(keys: pa.ChunkedArray, type_: Type) -> ValueSet:
    if not has_ordinals(type_):
        return NOT_NULL
    is_text = type_.physical is Physical.STRING and not pa.types.is_dictionary(keys.type)
    if is_text and len(keys) - keys.null_count > _MOST_SORTED:
        least, greatest = ordinals_in(extremes(keys), type_)
        return ValueSet.of_ranges([(least, successor(greatest))])
    present = (keys.drop_null() if keys.null_count else keys).combine_chunks()
    if len(present) <= _MOST_RANGES:
        return ValueSet.of_points(ordinals_in(present, type_))
    if is_text:
        ordered = present.sort()
        lasts = np.linspace(0, len(ordered) - 1, _MOST_RANGES + 1).astype(np.int64)[1:-1]
    elif has_exact_ranks(type_) and not type_.is_float and type_.kind is not Kind.BOOLEAN:
        ordered = present.sort()
        # Of a decimal's 16 bytes, the first 8 hold the value. Differences wrap to the right result.
        width = ordered.type.byte_width
        words = values_of(ordered, (f"u{min(width, 8)}", (-(-width // 8),)))
        gaps = np.diff(words.reshape(len(ordered), -1)[:, 0])
        lasts = np.sort(np.argpartition(gaps, 1 - _MOST_RANGES)[1 - _MOST_RANGES :])
    else:
        return NOT_NULL

    def at(*places: ArrayLike) -> list[Ordinal]:
        rows = array_of(np.concatenate(places).astype(np.int64), pa.int64())
        return ordinals_in(ordered.take(rows), type_)

    starts, ends = at([0], lasts + 1), at(lasts, [len(ordered) - 1])
    return ValueSet.of_ranges(zip(starts, map(successor, ends), strict=True))
