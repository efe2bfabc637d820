"""Guess a column's distinct count and range from a few thousand of its rows."""

import math
from collections import Counter
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap.formats.buffers import array_of, validity_of, values_of
from olap.plan.table import ColumnEstimate

# Shows some 40 repeats among 200,000 evenly spread values, which gives their number within 20%.
_SAMPLE_ROWS = 4096
# A value seen more often is counted as itself, and says nothing about the values not seen.
_FREQUENT = 8


def estimate(column: pa.ChunkedArray, rows: int) -> ColumnEstimate:
    """The estimate for a column of `rows` rows, of which `column` is all or a typical part."""
    arrow = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if column.null_count == len(column):
        return ColumnEstimate(1)
    if pa.types.is_boolean(arrow):
        return ColumnEstimate(2)
    if pa.types.is_nested(arrow) or pa.types.is_dictionary(arrow):
        return ColumnEstimate(rows)
    # Each row with its successor: equal neighbours show a key that comes in runs, whose repeats a
    # thin sample would never meet.
    if len(column) <= 2 * _SAMPLE_ROWS:
        sample = _values_at(column, np.arange(len(column)))
        successors = [*sample[1:], None]
    else:
        starts = (_jittered_steps() * ((len(column) - 1) / _SAMPLE_ROWS)).astype(np.int64)
        sample, successors = _values_at(column, starts), _values_at(column, starts + 1)
    counts = Counter(sample)
    counts.pop(None, None)
    pairs = zip(sample, successors, strict=True)
    run_ends = [value != successor for value, successor in pairs if 0 < counts[value] <= _FREQUENT]
    runs = rows * (sum(run_ends) + 1) / (len(run_ends) + 1)
    distinct = _distinct(list(counts.values()), max(1.0, runs / len(sample)))
    numbers = [value for value in counts if isinstance(value, int | float) and math.isfinite(value)]
    if not numbers:
        return ColumnEstimate(distinct)
    return within_range(distinct, min(numbers), max(numbers))


def within_range(distinct: float, low: float, high: float) -> ColumnEstimate:
    """An estimate that claims no more whole numbers than its range has."""
    if isinstance(low, int):
        distinct = min(distinct, high - low + 1)
    return ColumnEstimate(max(1.0, distinct), low, high)


def _distinct(counts: list[int], scale: float) -> float:
    """Haas and Stokes' first-order jackknife, for a sample of one row in `scale`."""
    rare = [count for count in counts if count <= _FREQUENT]
    if not rare:
        return max(1, len(counts))
    unseen_share = (1 - 1 / scale) * rare.count(1) / sum(rare)
    return len(counts) - len(rare) + len(rare) / (1 - unseen_share)


@cache
def _jittered_steps() -> NDArray[np.float64]:
    """One point in each unit step. A fixed stride could keep time with a repeating column."""
    steps = np.arange(_SAMPLE_ROWS, dtype=np.float64)
    steps += np.abs(np.sin(steps) * 1e5) % 1
    return steps


def _values_at(column: pa.ChunkedArray, rows: NDArray[np.int64]) -> list[Any]:
    """The values at ascending rows. pyarrow's `take` would first copy all chunks into one."""
    chunks = column.chunks
    starts = np.cumsum([0, *map(len, chunks)])
    cuts = np.searchsorted(rows, starts)
    values: list[Any] = []
    for index in np.flatnonzero(np.diff(cuts)):
        values += _chunk_values(chunks[index], rows[cuts[index] : cuts[index + 1]] - starts[index])
    return values


def _chunk_values(chunk: pa.Array, rows: NDArray[np.int64]) -> list[Any]:
    """Hashable stand-ins for the values: None for NULL, and numbers in their physical form."""
    if not chunk.null_count:
        return _valid_values(chunk, rows)
    valid = validity_of(chunk)[rows]
    found = np.full(len(rows), None)
    if valid.any():
        found[valid] = np.array(_valid_values(chunk, rows[valid]), object)
    return list(found)


def _valid_values(chunk: pa.Array, rows: NDArray[np.int64]) -> list[Any]:
    arrow = chunk.type
    values: list[Any]
    if pa.types.is_dictionary(arrow):
        codes = values_of(chunk.indices, f"u{arrow.index_type.byte_width}")[rows]
        values = _chunk_values(chunk.dictionary, codes.astype(np.int64))
    elif pa.types.is_string_view(arrow) or pa.types.is_binary_view(arrow):
        buffers = [None, pa.py_buffer(values_of(chunk, "V16")[rows]), *chunk.buffers()[2:]]
        values = pa.Array.from_buffers(pa.binary_view(), len(rows), buffers).to_pylist()
    elif pa.types.is_decimal128(arrow) and arrow.precision <= 18:
        values = values_of(chunk, [("low", "i8"), ("high", "i8")])["low"][rows].tolist()
    elif pa.types.is_primitive(arrow) or pa.types.is_decimal(arrow):
        values = values_of(chunk, f"{_numpy_kind(arrow)}{arrow.byte_width}")[rows].tolist()
    else:
        values = chunk.take(array_of(rows, pa.int64())).to_pylist()
    return values


def _numpy_kind(arrow: pa.DataType) -> str:
    if arrow.byte_width > 8:
        return "V"
    if pa.types.is_floating(arrow):
        return "f"
    return "u" if pa.types.is_unsigned_integer(arrow) else "i"
