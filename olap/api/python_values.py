"""The Python values of a result's column, the same as DuckDB's package gives.

Python has no infinite dates and no years outside 1 to 9999: those come as `date.max` or `date.min`,
and as text. A month of an interval is 30 days.
"""

import datetime as dt
from itertools import pairwise, repeat
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap.errors import DataError
from olap.formats.buffers import INTERVAL_LAYOUT, integers_of, validity_of, values_of
from olap.late import on_first_use
from olap.types import UUID_BIAS, Kind, Type

with on_first_use():
    from olap.formats.arrow_exchange import clocks_and_offsets
    from olap.functions.time_zones import tzinfo

HUGEINT_LAYOUT = np.dtype([("low", "u8"), ("high", "i8")])

_MICROSECONDS_A_DAY = 86_400 * 10**6
_DAYS_A_MONTH = 30


def python_values(array: pa.Array, type_: Type, zone: str = "UTC") -> list[Any]:
    values: list[Any]
    match type_.kind:
        case Kind.HUGEINT:
            values = [high << 64 | low for low, high in values_of(array, HUGEINT_LAYOUT).tolist()]
        case Kind.DATE:
            values = _moments(integers_of(array), "D", 2**31 - 1)
        case Kind.TIME:
            values = _times(integers_of(array))
        case Kind.TIME_NS:
            values = _times(integers_of(array) // 1000)
        case Kind.TIMETZ:
            clocks, offsets = clocks_and_offsets(array)
            values = list(map(_with_offset, _times(clocks), offsets.tolist()))
        case Kind.TIMESTAMP_S | Kind.TIMESTAMP_MS | Kind.TIMESTAMP | Kind.TIMESTAMP_NS:
            values = _moments(integers_of(array), array.type.unit, 2**63 - 1)
            if type_.zone not in ("", "UTC"):
                values = list(map(_on_clock, values, repeat(tzinfo(type_.zone))))
        case Kind.TIMESTAMPTZ | Kind.TIMESTAMPTZ_NS:
            values = list(map(_in_utc, _moments(integers_of(array), array.type.unit, 2**63 - 1)))
            if zone != "UTC":
                values = list(map(_in_zone, values, repeat(tzinfo(zone))))
        case Kind.INTERVAL:
            values = interval_microseconds(array).view("m8[us]").tolist()
        case Kind.ENUM:
            return [None if code is None else type_.labels[code] for code in array.to_pylist()]
        case Kind.UUID:
            halves = values_of(array, HUGEINT_LAYOUT).tolist()
            values = [UUID(int=(high << 64 | low) + UUID_BIAS) for low, high in halves]
        case Kind.LIST:
            values = _lists(array, type_.element, zone)
        case Kind.ARRAY:
            values = list(map(tuple, _lists(array, type_.element, zone)))
        case Kind.STRUCT:
            values = _structs(array, type_, zone)
        case Kind.MAP:
            values = _maps(array, type_, zone)
        case _:
            try:
                return list(array.to_pylist())
            except UnicodeDecodeError as error:
                raise DataError(f"a string is not valid UTF-8: {error}") from None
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
        ticks = np.where(np.abs(ticks) == infinity, ticks, (ticks - np.fmod(ticks, 1000)) // 1000)
        unit = "us"
    ticks = np.maximum(ticks, -(2**63) + 1)  # NumPy takes the least integer for NaT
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


def _in_zone(moment: dt.datetime | str, zone: dt.tzinfo) -> dt.datetime | str:
    """One that would leave Python's years stays in UTC."""
    if isinstance(moment, str) or moment.tzinfo is None:
        return moment
    try:
        return moment.astimezone(zone)
    except OverflowError:
        return moment


def _on_clock(moment: dt.datetime | str, zone: dt.tzinfo) -> dt.datetime | str:
    """The wall time, which is how ClickHouse shows a DateTime that has a zone."""
    shown = _in_zone(_in_utc(moment), zone)
    return shown if isinstance(shown, str) else shown.replace(tzinfo=None)


def _with_offset(clock: dt.time | str, seconds: int) -> dt.time | str:
    zone = dt.timezone(dt.timedelta(seconds=seconds))
    if isinstance(clock, str):
        return clock + dt.time(tzinfo=zone).isoformat().removeprefix("00:00:00")
    return clock.replace(tzinfo=zone)


def _times(ticks: NDArray[np.int64]) -> list[Any]:
    return [m.time() if m.day == 1 else "24:00:00" for m in ticks.view("M8[us]").tolist()]


def elements_of(array: pa.Array) -> tuple[pa.Array, list[tuple[int, int]]]:
    """The elements of a list or map array, and where each row starts and ends among them."""
    if not len(array):
        return array.values[:0], []
    offsets = integers_of(array.offsets)
    return array.values[offsets[0] : offsets[-1]], list(pairwise((offsets - offsets[0]).tolist()))


def _lists(array: pa.Array, element: Type, zone: str) -> list[Any]:
    children, spans = elements_of(array)
    elements = python_values(children, element, zone)
    return [elements[start:end] for start, end in spans]


def _members(array: pa.Array, type_: Type, zone: str) -> list[list[Any]]:
    types = [field.type for field in type_.fields]
    return list(map(python_values, array.flatten(), types, repeat(zone)))


def _structs(array: pa.Array, type_: Type, zone: str) -> list[Any]:
    names = [field.name for field in type_.fields]
    rows = zip(*_members(array, type_, zone), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows] if any(names) else list(rows)


def _maps(array: pa.Array, type_: Type, zone: str) -> list[Any]:
    entries, spans = elements_of(array)
    keys, items = _members(entries, type_.element, zone)
    if type_.element.fields[0].type.is_nested:  # such keys cannot be hashed
        return [{"key": keys[start:end], "value": items[start:end]} for start, end in spans]
    maps = [dict(zip(keys[start:end], items[start:end], strict=True)) for start, end in spans]
    if sum(map(len, maps)) < len(keys):  # Arrow and Parquet allow that
        raise DataError("a MAP has one key twice, which a dict cannot hold. Fetch its map_entries")
    return maps
