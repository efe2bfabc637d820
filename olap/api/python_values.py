"""The Python values of a result's column, the same as DuckDB's package gives.

Python has no infinite dates and no years outside 1 to 9999: those come as `date.max` or `date.min`,
and as text. A month of an interval is 30 days.
"""

import datetime as dt
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap.errors import DataError
from olap.formats.buffers import INTERVAL_LAYOUT, integers_of, validity_of, values_of
from olap.types import Kind, Type

HUGEINT_LAYOUT = np.dtype([("low", "u8"), ("high", "i8")])

_MICROSECONDS_A_DAY = 86_400 * 10**6
_DAYS_A_MONTH = 30


def python_values(array: pa.Array, type_: Type) -> list[Any]:
    values: list[Any]
    match type_.kind:
        case Kind.HUGEINT:
            values = [high << 64 | low for low, high in values_of(array, HUGEINT_LAYOUT).tolist()]
        case Kind.DATE:
            values = _moments(integers_of(array), "D", 2**31 - 1)
        case Kind.TIME:
            values = _times(integers_of(array))
        case Kind.TIMESTAMP_S | Kind.TIMESTAMP_MS | Kind.TIMESTAMP | Kind.TIMESTAMP_NS:
            values = _moments(integers_of(array), array.type.unit, 2**63 - 1)
        case Kind.TIMESTAMPTZ:
            values = list(map(_in_utc, _moments(integers_of(array), "us", 2**63 - 1)))
        case Kind.INTERVAL:
            values = interval_microseconds(array).view("m8[us]").tolist()
        case Kind.LIST:
            values = _lists(array, type_.element)
        case Kind.STRUCT:
            values = _structs(array, type_)
        case Kind.MAP:
            values = _maps(array, type_)
        case _:
            return list(array.to_pylist())
    if array.null_count:
        for row in np.flatnonzero(~validity_of(array)).tolist():
            values[row] = None
    return values


def interval_microseconds(array: pa.Array) -> NDArray[np.int64]:
    """The length of each interval, with 0 for NULL."""
    parts, valid = values_of(array, INTERVAL_LAYOUT), validity_of(array)
    days = (parts["months"].astype(np.int64) * _DAYS_A_MONTH + parts["days"]) * valid
    microseconds = parts["nanoseconds"] // 1000 * valid
    if (np.abs(days + microseconds // _MICROSECONDS_A_DAY) >= 2**63 // _MICROSECONDS_A_DAY).any():
        raise DataError("an interval is too long for a timedelta. Cast it to VARCHAR")
    lengths: NDArray[np.int64] = days * _MICROSECONDS_A_DAY + microseconds
    return lengths


def _moments(ticks: NDArray[np.int64], unit: str, infinity: int) -> list[Any]:
    if unit == "ns":
        # Toward zero, as DuckDB does.
        ticks = np.where(np.abs(ticks) == infinity, ticks, np.sign(ticks) * (np.abs(ticks) // 1000))
        unit = "us"
    moments = ticks.view(f"M8[{unit}]")
    values: list[Any] = moments.tolist()
    kind = dt.date if unit == "D" else dt.datetime
    first, end = np.array(["0001-01-01", "10000-01-01"], moments.dtype)
    for row in np.flatnonzero((moments < first) | (moments >= end)).tolist():
        if abs(ticks[row]) == infinity:
            values[row] = kind.max if ticks[row] > 0 else kind.min
        else:
            values[row] = _spelled(moments[row])
    return values


def _spelled(moment: np.datetime64) -> str:
    day, _, clock = str(moment).partition("T")
    year = int(day[:-6])
    day = f"{year:04}{day[-6:]}" if year > 0 else f"{1 - year:04}{day[-6:]} (BC)"
    return f"{day} {clock.rstrip('0').rstrip('.') if '.' in clock else clock}".rstrip()


def _in_utc(moment: dt.datetime | str) -> dt.datetime | str:
    if isinstance(moment, str):
        return f"{moment}+00"
    return moment if moment in (dt.datetime.min, dt.datetime.max) else moment.replace(tzinfo=dt.UTC)


def _times(ticks: NDArray[np.int64]) -> list[Any]:
    return [m.time() if m.day == 1 else "24:00:00" for m in ticks.view("M8[us]").tolist()]


def _split(array: pa.Array) -> tuple[pa.Array, list[tuple[int, int]]]:
    """The elements of a list or map array, and where each row starts and ends among them."""
    if not len(array):
        return array.values[:0], []
    offsets = integers_of(array.offsets)
    return array.values[offsets[0] : offsets[-1]], list(pairwise((offsets - offsets[0]).tolist()))


def _lists(array: pa.Array, element: Type) -> list[Any]:
    children, spans = _split(array)
    elements = python_values(children, element)
    return [elements[start:end] for start, end in spans]


def _members(array: pa.Array, type_: Type) -> list[list[Any]]:
    return list(map(python_values, array.flatten(), [field.type for field in type_.fields]))


def _structs(array: pa.Array, type_: Type) -> list[Any]:
    names = [field.name for field in type_.fields]
    rows = zip(*_members(array, type_), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows] if any(names) else list(rows)


def _maps(array: pa.Array, type_: Type) -> list[Any]:
    entries, spans = _split(array)
    keys, items = _members(entries, type_.element)
    if type_.element.fields[0].type.is_nested:  # such keys cannot be hashed
        return [{"key": keys[start:end], "value": items[start:end]} for start, end in spans]
    return [dict(zip(keys[start:end], items[start:end], strict=True)) for start, end in spans]
