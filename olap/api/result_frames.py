"""A result as NumPy arrays, a pandas frame or a Polars frame.

Invariant: no number is rounded. Decimals and integers beyond 64 bits become Python objects, and
integers with NULLs keep their type under a mask.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap.api.python_values import HUGEINT_LAYOUT, elements_of, interval_microseconds, python_values
from olap.errors import DataError
from olap.formats.arrow_exchange import arrow_zone, exported_column
from olap.formats.buffers import array_of, integers_of, validity_of, values_of
from olap.formats.readable import distinct_names
from olap.types import Field, Kind, Type

_MICROSECONDS_A_DAY = 86_400 * 10**6
# Past these, Polars makes a time NULL, and overflows as it turns seconds into milliseconds.
_POLARS_LIMITS = {
    Kind.TIME: _MICROSECONDS_A_DAY - 1,
    Kind.TIME_NS: _MICROSECONDS_A_DAY * 1000 - 1,
    Kind.TIMESTAMP_S: 2**63 // 1000,
}
_NANOSECOND_KINDS = (Kind.TIME_NS, Kind.TIMESTAMP_NS, Kind.TIMESTAMPTZ_NS)


def numpy_arrays(table: pa.Table, fields: Sequence[Field], zone: str) -> dict[str, NDArray[Any]]:
    arrays = {}
    for name, type_, column in _columns(table, fields):
        values = _numpy_values(column, type_, zone)
        arrays[name] = np.ma.masked_array(values, _nulls(column)) if column.null_count else values
    return arrays


def pandas_frame(table: pa.Table, fields: Sequence[Field], zone: str) -> Any:
    import pandas as pd

    columns = {
        name: _series(column, type_, zone) for name, type_, column in _columns(table, fields)
    }
    return pd.DataFrame(columns, copy=False)


def polars_frame(table: pa.Table, fields: Sequence[Field], zone: str) -> Any:
    import polars as pl

    return pl.DataFrame([_polars_series(*each, zone) for each in _columns(table, fields)])


def _polars_series(name: str, type_: Type, column: pa.ChunkedArray, zone: str) -> Any:
    import polars as pl

    for ticks, kind in _ticks_in(column, type_, *_POLARS_LIMITS):
        if (np.abs(ticks) > _POLARS_LIMITS[kind]).any():
            raise DataError(f'Polars cannot hold a {kind} of column "{name}". Cast it to VARCHAR')
    column = exported_column(column, type_, zone)
    if type_.contains(Kind.INTERVAL):
        column = pa.chunked_array(list(map(_with_durations, _chunks(column))))
    series = pl.DataFrame(pa.table({name: column}))[name]
    return series.cast(pl.Enum(type_.labels)) if type_.kind is Kind.ENUM else series


def _with_durations(array: pa.Array) -> pa.Array:
    """For its intervals, which Polars does not read."""
    arrow = array.type
    if pa.types.is_interval(arrow):
        return array_of(interval_microseconds(array), pa.duration("us"), validity_of(array))
    if not arrow.num_fields:
        return array
    if pa.types.is_struct(arrow):
        members = list(map(_with_durations, array.flatten()))
        return pa.StructArray.from_arrays(members, arrow.names, mask=array.is_null())
    elements = _with_durations(array.values)
    size = arrow.list_size if pa.types.is_fixed_size_list(arrow) else -1
    own = array.buffers()[: arrow.num_buffers]
    wanted = pa.list_(elements.type, size)
    return pa.Array.from_buffers(wanted, len(array), own, -1, array.offset, [elements])


def _ticks_in(
    column: pa.ChunkedArray, type_: Type, *kinds: Kind
) -> Iterator[tuple[NDArray[np.int64], Kind]]:
    """The integers of all values of these kinds, at any depth."""
    pending = [(chunk, type_) for chunk in column.chunks if type_.contains(*kinds)]
    while pending:
        array, type_ = pending.pop()
        if type_.kind in kinds:
            yield integers_of(array), type_.kind
        elif type_.kind is Kind.STRUCT:
            pending += zip(array.flatten(), [field.type for field in type_.fields], strict=True)
        elif type_.is_nested:
            pending.append((elements_of(array)[0], type_.element))


def _columns(table: pa.Table, fields: Sequence[Field]) -> list[tuple[str, Type, pa.ChunkedArray]]:
    names = distinct_names(field.name for field in fields)
    return list(zip(names, [field.type for field in fields], table.columns, strict=True))


def _chunks(column: pa.ChunkedArray) -> list[pa.Array]:
    return list(column.chunks) or [pa.nulls(0, column.type)]


def _nulls(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    return ~np.concatenate([validity_of(chunk) for chunk in _chunks(column)])


def _numpy_values(column: pa.ChunkedArray, type_: Type, zone: str) -> NDArray[Any]:
    """A new, writable array. What it holds for a NULL is not defined, except None among objects."""
    parts = [_fixed_width(chunk, type_) for chunk in _chunks(column)]
    if all(part is not None for part in parts):
        return np.concatenate(parts)
    values = chain.from_iterable(python_values(chunk, type_, zone) for chunk in column.chunks)
    return np.fromiter(values, object, len(column))


def _fixed_width(array: pa.Array, type_: Type) -> Any:
    """The values under one of NumPy's own types, or None if none holds them."""
    match type_.kind:
        case Kind.HUGEINT:
            halves = values_of(array, HUGEINT_LAYOUT)
            low = halves["low"].astype(np.int64)
            return low if (halves["high"] == low >> 63)[validity_of(array)].all() else None
        case Kind.BOOLEAN:
            return values_of(array.cast(pa.uint8()), np.uint8) != 0
        case Kind.DATE:
            return _midnights(integers_of(array))
        case Kind.INTERVAL:
            return interval_microseconds(array).view("m8[us]")
    if pa.types.is_timestamp(array.type):
        return values_of(array, f"M8[{array.type.unit}]")
    if type_.is_integer or type_.is_float:
        return values_of(array, array.type.to_pandas_dtype())
    return None


def _midnights(days: NDArray[np.int64]) -> NDArray[np.datetime64]:
    infinite = np.abs(days) == 2**31 - 1
    if (np.abs(days[~infinite]) > 2**63 // _MICROSECONDS_A_DAY).any():
        raise DataError("a date is too far away for datetime64. Cast it to VARCHAR")
    ticks = np.where(infinite, np.sign(days) * (2**63 - 1), days * _MICROSECONDS_A_DAY)
    return ticks.view("M8[us]")


def _series(column: pa.ChunkedArray, type_: Type, zone: str) -> Any:
    import pandas as pd

    if type_.kind is Kind.VARCHAR:
        return column.to_pandas()
    if type_.kind is Kind.ENUM:
        codes = np.concatenate([values_of(each, type_.physical.value) for each in _chunks(column)])
        known = np.where(_nulls(column), np.int32(-1), codes)
        return pd.Series(pd.Categorical.from_codes(known, pd.Index(type_.labels), ordered=True))
    if type_.is_nested or type_.kind is Kind.TIME_NS:
        fine = _ticks_in(column, type_, *_NANOSECOND_KINDS)
        if any((ticks % 1000).any() for ticks, _ in fine):  # which Python's objects would drop
            return pd.Series(pd.arrays.ArrowExtensionArray(exported_column(column, type_, zone)))
    values: Any = _numpy_values(column, type_, zone)
    if column.null_count:
        match values.dtype.kind:
            case "i" | "u":
                values = pd.arrays.IntegerArray(values, _nulls(column))
            case "b":
                values = pd.arrays.BooleanArray(values, _nulls(column))
            case "f" | "M" | "m":
                values[_nulls(column)] = None  # NaN or NaT
    series = pd.Series(values, dtype=values.dtype, copy=False)
    if type_.zone or type_.kind in (Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS):
        return series.dt.tz_localize("UTC").dt.tz_convert(arrow_zone(type_.zone or zone))
    return series
