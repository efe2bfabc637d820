"""NumPy views of Arrow buffers, and Arrow arrays over NumPy's.

pyarrow's own `array`, `scalar` and `to_numpy` import pandas if it is installed, which takes longer
than most queries. These do not.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

# One month_day_nano interval.
INTERVAL_LAYOUT = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])


def values_of(array: pa.Array, layout: DTypeLike) -> NDArray[Any]:
    """The slots of a fixed-width array, without a copy. Those of NULLs hold anything."""
    layout = np.dtype(layout)
    if not len(array):
        return np.empty(0, layout)
    return np.frombuffer(array.buffers()[1], layout, len(array), array.offset * layout.itemsize)


def integers_of(array: pa.Array) -> NDArray[np.int64]:
    """The signed integers that hold an array's values, with 0 for NULL."""
    values = values_of(array, f"i{array.type.byte_width}").astype(np.int64, copy=False)
    return np.where(validity_of(array), values, 0) if array.null_count else values


def validity_of(array: pa.Array) -> NDArray[np.bool_]:
    """Which values are not NULL."""
    if array.null_count in (0, len(array)):
        return np.full(len(array), not array.null_count)
    skipped, start = divmod(array.offset, 8)
    bitmap = np.frombuffer(array.buffers()[0], np.uint8, offset=skipped)
    return np.unpackbits(bitmap, count=start + len(array), bitorder="little")[start:].view(bool)


def bitmap_of(flags: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def array_of(
    values: NDArray[Any], type_: pa.DataType, valid: NDArray[np.bool_] | None = None
) -> pa.Array:
    """An array over `values`, which already have the layout of `type_`."""
    data = np.require(values, requirements=["C", "A"]).view(np.uint8)
    bitmap = None if valid is None or valid.all() else bitmap_of(valid)
    return pa.Array.from_buffers(type_, len(values), [bitmap, pa.py_buffer(data)])


def table_of(columns: list[pa.Array | pa.ChunkedArray], rows: int) -> pa.Table:
    """A table of unnamed columns, which has its row count even if there are none."""
    if not columns:
        return pa.Table.from_arrays([pa.nulls(rows)], [""]).select([])
    return pa.Table.from_arrays(columns, [""] * len(columns))


def strings_of(texts: Sequence[str | None]) -> pa.Array:
    """A short array of strings, such as a column of DESCRIBE."""
    encoded = [(text or "").encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    valid = bitmap_of(np.array([text is not None for text in texts], bool))
    buffers = [valid, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def release_freed_memory() -> None:
    """Have pyarrow's allocator and malloc give back what they keep, to this thread above all."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()
