"""Parquet's types where pyarrow reads them otherwise than DuckDB does, at any depth.

A leaf is described by the Arrow type that it should have, and converted to it after reading.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from olap.formats.buffers import INTERVAL_LAYOUT, array_of, validity_of, values_of
from olap.types import MAX_DECIMAL_DIGITS

_INTERVAL = np.dtype([("months", "<i4"), ("days", "<i4"), ("milliseconds", "<u4")])
_BINARIES = (pa.binary(), pa.large_binary(), pa.binary_view())
_LISTS = {
    pa.ListType: pa.list_,
    pa.LargeListType: pa.large_list,
    pa.ListViewType: pa.list_view,
    pa.LargeListViewType: pa.large_list_view,
}


def intended_type(
    arrow: pa.DataType, leaves: Iterator[pq.ColumnSchema], binary: pa.DataType
) -> pa.DataType:
    """Takes the type's leaves. `binary` is for bytes of which the file says nothing more."""
    if isinstance(arrow, pa.BaseExtensionType):
        stored = intended_type(arrow.storage_type, leaves, binary)
        return arrow if stored == arrow.storage_type else stored
    if arrow.num_fields:
        own = [arrow.field(place) for place in range(arrow.num_fields)]
        fields = [field.with_type(intended_type(field.type, leaves, binary)) for field in own]
        if fields == own:
            return arrow
        if pa.types.is_map(arrow):
            return pa.map_(*fields[0].type)
        if pa.types.is_fixed_size_list(arrow):
            return pa.list_(fields[0], arrow.list_size)
        return _LISTS[type(arrow)](fields[0]) if type(arrow) in _LISTS else pa.struct(fields)
    leaf = next(leaves, None)
    if leaf is None:
        return arrow
    if arrow in _BINARIES:
        is_text = leaf.converted_type in ("ENUM", "JSON") or binary == pa.string()
        return pa.string() if is_text else arrow
    if arrow == pa.binary(_INTERVAL.itemsize) and leaf.converted_type == "INTERVAL":
        return pa.month_day_nano_interval()
    if pa.types.is_decimal(arrow) and arrow.precision > MAX_DECIMAL_DIGITS:
        return pa.string()  # DuckDB's DOUBLE would lose digits
    if pa.types.is_timestamp(arrow) and arrow.unit in ("s", "ms") and not arrow.tz:
        return pa.timestamp("us")
    return arrow


def as_intended(array: pa.Array, arrow: pa.DataType) -> pa.Array:
    if array.type == arrow:
        return array
    if isinstance(array, pa.ExtensionArray):
        return as_intended(array.storage, arrow)
    if pa.types.is_struct(arrow):
        members = map(as_intended, array.flatten(), [field.type for field in arrow])
        mask = array.is_null() if array.null_count else None
        return pa.StructArray.from_arrays(list(members), fields=list(arrow), mask=mask)
    if arrow.num_fields and arrow.id == array.type.id:
        own, child = array.buffers()[: arrow.num_buffers], arrow.field(0).type
        children = [as_intended(array.values, child)]
        return pa.Array.from_buffers(arrow, len(array), own, -1, array.offset, children)
    if arrow == pa.month_day_nano_interval():
        return _intervals(array)
    return array.cast(arrow)


def _intervals(array: pa.Array) -> pa.Array:
    stored = values_of(array, _INTERVAL)
    intervals = np.empty(len(array), INTERVAL_LAYOUT)
    intervals["months"], intervals["days"] = stored["months"], stored["days"]
    intervals["nanoseconds"] = stored["milliseconds"].astype(np.int64) * 10**6
    return array_of(intervals, pa.month_day_nano_interval(), validity_of(array))
