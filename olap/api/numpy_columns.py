"""A NumPy array as a column, whatever its strides, byte order, unit or mask.

As in pandas, NaN and NaT are NULL. Invariant: a conversion keeps every value, or raises.
"""

from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap import types
from olap.api.columns import Column
from olap.api.object_columns import object_column
from olap.errors import DataError, NotSupportedError
from olap.formats.arrow_types import sql_type
from olap.formats.buffers import INTERVAL_LAYOUT, array_of, bitmap_of
from olap.types import Type

_Array: TypeAlias = NDArray[Any]

_ARROW_UNITS = ("s", "ms", "us", "ns")
_FINER_UNITS = ("ps", "fs", "as")


def numpy_column(values: _Array) -> Column:
    """The rows of an array of more dimensions are ARRAYs, and its records STRUCTs."""
    if values.ndim > 1:
        return _arrays(values)
    if values.dtype.names:
        return _records(values)
    match values.dtype.kind:
        case "O":
            return object_column(_objects(values))
        case "U" | "T":
            return Column(types.VARCHAR, partial(_strings, values, pa.string()))
        case "S" | "V":
            return Column(types.BLOB, partial(_strings, values, pa.binary()))
        case "b":
            return Column(types.BOOLEAN, partial(_booleans, values))
        case "m" if np.datetime_data(values.dtype)[0] in "YM":
            return Column(types.INTERVAL, partial(_months, values))
        case "i" | "u" | "f" | "M" | "m":
            layout = _layout(values.dtype)
            return Column(sql_type(pa.from_numpy_dtype(layout)), partial(_numbers, values, layout))
    raise NotSupportedError(f"the NumPy type {values.dtype} has no SQL type")


def _layout(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The nearest type that Arrow has."""
    if dtype.kind not in "Mm":
        return np.dtype(f"{dtype.kind}{min(dtype.itemsize, 8)}")
    unit = np.datetime_data(dtype)[0]
    if dtype.kind == "M" and unit in "YMWD":
        unit = "D"
    elif unit not in _ARROW_UNITS:
        unit = "ns" if unit in _FINER_UNITS else "s"
    return np.dtype(f"{dtype.kind}8[{unit}]")


def _validity(values: _Array) -> NDArray[np.bool_] | None:
    valid = ~np.isnan(np.asarray(values)) if values.dtype.kind in "fMm" else None
    if type(values) is np.ndarray:
        return valid
    unmasked: NDArray[np.bool_] = ~np.ma.getmaskarray(values)
    return unmasked if valid is None else valid & unmasked


def _exactly(values: _Array, layout: np.dtype[Any], valid: NDArray[np.bool_] | None) -> _Array:
    if values.dtype == layout:
        return values
    with np.errstate(over="ignore"):
        converted = values.astype(layout)
    differs = converted.astype(values.dtype) != values
    if (changed := values[differs if valid is None else differs & valid]).size:
        raise DataError(f"{changed[0]} does not fit {layout}")
    return converted


def _numbers(values: _Array, layout: np.dtype[Any]) -> pa.Array:
    valid, arrow = _validity(values), pa.from_numpy_dtype(layout)
    slots = _exactly(np.asarray(values), layout, valid)
    if arrow == pa.date32():
        slots = _exactly(slots.view(np.int64), np.dtype(np.int32), valid)
    return array_of(slots, arrow, valid)


def _months(values: _Array) -> pa.Array:
    valid = _validity(values)
    months = _exactly(np.asarray(values), np.dtype("m8[M]"), valid).view(np.int64)
    intervals = np.zeros(len(values), INTERVAL_LAYOUT)
    intervals["months"] = _exactly(months, np.dtype(np.int32), valid)
    return array_of(intervals, pa.month_day_nano_interval(), valid)


def _booleans(values: _Array) -> pa.Array:
    valid = _validity(values)
    buffers = [None if valid is None else bitmap_of(valid), bitmap_of(np.asarray(values))]
    return pa.Array.from_buffers(pa.bool_(), len(values), buffers)


def _objects(values: _Array) -> _Array:
    objects, valid = np.asarray(values).astype(object, copy=False), _validity(values)
    return objects if valid is None else np.where(valid, objects, np.array(None))


def _strings(values: _Array, arrow: pa.DataType) -> pa.Array | pa.ChunkedArray:
    return pa.array(_objects(values), arrow, from_pandas=True)


def _whole(column: Column) -> pa.Array:
    values = column.convert()
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _arrays(values: _Array) -> Column:
    rows, size, *rest = values.shape
    elements = numpy_column(np.ravel(values).reshape(rows * size, *rest))

    def convert() -> pa.Array:
        return pa.LargeListArray.from_arrays(np.arange(rows + 1) * size, _whole(elements))

    if 1 <= size <= types.MAX_ARRAY_SIZE:
        return Column(types.array_of(elements.type, size), convert)
    return Column(types.list_of(elements.type), convert)


def _records(values: _Array) -> Column:
    members = {name: numpy_column(values[name]) for name in values.dtype.names or ()}
    type_: Type = types.struct_of((name, member.type) for name, member in members.items())
    return Column(
        type_,
        lambda: pa.StructArray.from_arrays(list(map(_whole, members.values())), list(members)),
    )
