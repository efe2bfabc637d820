"""Bring any Arrow column into a layout that the engine reads, and give schemas their SQL fields.

Invariant: a conversion keeps every value, or raises.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from olap.errors import DataError, NotSupportedError
from olap.formats.arrow_exchange import uuids_of
from olap.formats.arrow_types import arrow_type, is_any_list, sql_type
from olap.formats.buffers import INTERVAL_LAYOUT, array_of, bitmap_of, integers_of, validity_of
from olap.types import BLOB, Field, Type

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_NANOSECONDS_A_DAY = 86_400 * 10**9


def field_type(arrow: pa.DataType) -> Type:
    """A column's SQL type. One without any shows as BLOB, and fails the queries that read it."""
    try:
        return sql_type(arrow)
    except NotSupportedError:
        return BLOB


def fields_of(schema: pa.Schema) -> tuple[Field, ...]:
    return tuple(map(Field, distinct_names(schema.names), map(field_type, schema.types)))


def distinct_names(names: Iterable[str]) -> list[str]:
    """The names, with `_1`, `_2` and so on after those that repeat in any letter case."""
    chosen: dict[str, str] = {}
    for position, given in enumerate(names):
        name = stem = given or f"column{position}"
        suffix = 0
        while name.lower() in chosen:
            suffix += 1
            name = f"{stem}_{suffix}"
        chosen[name.lower()] = name
    return list(chosen.values())


def readable_column(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """The column in a layout that the engine reads: itself, if it has one."""
    try:
        type_ = sql_type(column.type)
    except NotSupportedError as error:
        raise NotSupportedError(f'cannot read column "{name}": {error}') from None
    if _is_readable(column.type):
        return column
    try:
        chunks = [_readable(chunk) for chunk in column.chunks]
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OverflowError) as error:
        raise DataError(f'column "{name}" does not fit {type_}: {error}') from None
    return pa.chunked_array(chunks, None if chunks else arrow_type(type_))


def holds_null(column: pa.ChunkedArray) -> bool:
    """Whether a readable column may hold NULL. A dictionary can hide one from the null count."""
    if column.null_count:
        return True
    if pa.types.is_dictionary(column.type):
        return any(holds_null(pa.chunked_array([chunk.dictionary])) for chunk in column.chunks)
    return False


def _is_readable(arrow: pa.DataType) -> bool:
    if pa.types.is_map(arrow):
        return _is_readable(arrow.key_type) and _is_readable(arrow.item_type)
    if isinstance(arrow, pa.ListType | pa.LargeListType | pa.DictionaryType):
        return _is_readable(arrow.value_type)
    if pa.types.is_struct(arrow):
        return all(_is_readable(field.type) for field in arrow)
    if pa.types.is_timestamp(arrow):
        return arrow.unit in ("us", "ns") or not arrow.tz
    if pa.types.is_time(arrow):
        return arrow.unit in ("us", "ns")
    return not (
        is_any_list(arrow)
        or isinstance(arrow, pa.BaseExtensionType | pa.RunEndEncodedType | pa.DurationType)
        or arrow.id == pa.binary(1).id
        or pa.types.is_decimal256(arrow)
        or pa.types.is_float16(arrow)
        or pa.types.is_date64(arrow)
    )


def _readable(array: pa.Array) -> pa.Array:
    arrow = array.type
    if _is_readable(arrow):
        return array
    if isinstance(arrow, pa.BaseExtensionType):
        if arrow.extension_name == "arrow.uuid":
            return uuids_of(array.storage)
        is_flag = arrow.extension_name == "arrow.bool8"
        return array.storage.cast(pa.bool_()) if is_flag else _readable(array.storage)
    if pa.types.is_dictionary(arrow):
        return pa.DictionaryArray.from_arrays(array.indices, _readable(array.dictionary))
    if pa.types.is_run_end_encoded(arrow):
        return _from_runs(array)
    if pa.types.is_map(arrow):
        keys, items = _readable(array.keys), _readable(array.items)
        type_ = pa.map_(keys.type, items.type)
        entries = pa.StructArray.from_arrays([keys, items], fields=list(type_.field(0).type))
        own = array.buffers()[:2]
        return pa.Array.from_buffers(type_, len(array), own, -1, array.offset, [entries])
    if is_any_list(arrow):
        return _from_lists(array)
    if pa.types.is_struct(arrow):
        members = [_readable(member) for member in array.flatten()]
        return pa.StructArray.from_arrays(members, arrow.names, mask=array.is_null())
    if pa.types.is_duration(arrow):
        return _from_durations(array)
    return array.cast(arrow_type(sql_type(arrow)))


def _from_runs(array: pa.Array) -> pa.Array:
    rows = np.arange(array.offset, array.offset + len(array))
    runs = np.searchsorted(integers_of(array.run_ends), rows, side="right")
    return pa.DictionaryArray.from_arrays(array_of(runs, pa.int64()), _readable(array.values))


def _from_lists(array: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    offsets = np.concatenate([[0], np.cumsum(integers_of(pc.list_value_length(array)))])
    elements = _readable(array.flatten())
    own = [bitmap_of(validity_of(array)), pa.py_buffer(offsets)]
    return pa.Array.from_buffers(pa.large_list(elements.type), len(array), own, children=[elements])


def _from_durations(array: pa.Array) -> pa.Array:
    tick = _NANOSECONDS[array.type.unit]
    ticks, day = integers_of(array), _NANOSECONDS_A_DAY // tick
    rest = np.fmod(ticks, day)
    days = (ticks - rest) // day
    if (np.abs(days) >= 2**31).any():
        raise OverflowError("a duration is longer than any interval")
    if (rest * tick % 1000).any():
        raise OverflowError("a duration has a fraction of a microsecond")
    intervals = np.zeros(len(array), INTERVAL_LAYOUT)
    intervals["days"], intervals["nanoseconds"] = days, rest * tick
    return array_of(intervals, pa.month_day_nano_interval(), validity_of(array))
