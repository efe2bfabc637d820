"""Recognise a Python object as a frame, and make a table of it.

pandas and Polars are looked up among the loaded modules: whoever has a frame has imported them.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap.errors import DataError, NotSupportedError, ProgrammingError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import array_of, validity_of
from olap.formats.frame import Frame, Stream
from olap.formats.readable import distinct_names, field_type
from olap.plan.table import Table
from olap.types import Field, Type, enum_of

_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)

# A reader that has been scanned would go on to answer with no rows, as if it were empty.
_used_readers: WeakSet[pa.RecordBatchReader] = WeakSet()


class _Column(NamedTuple):
    """A column whose type is known, and whose values are converted only if a query reads them."""

    type: pa.DataType
    convert: Callable[[], pa.Array | pa.ChunkedArray]
    owner: object = None
    enum: Type | None = None  # for categories, which come as its codes or as a dictionary


def frame_table(name: str, value: Any) -> Table | None:
    """The table of a frame, or None if `value` is not one."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if isinstance(value, pa.Table | pa.RecordBatch):
        _require_columns(name, value.num_columns)
        return Frame.from_arrow(name, value if isinstance(value, pa.Table) else pa.table(value))
    if isinstance(value, pa.RecordBatchReader):
        _require_columns(name, len(value.schema))
        return Stream(name, value.schema, partial(_claim_reader, name, value))
    if pandas and isinstance(value, pandas.DataFrame):
        columns = [series for _, series in value.items()]
        return _frame(name, value.columns, columns, _pandas_column)
    if polars and isinstance(value, polars.DataFrame | polars.LazyFrame):
        frame = value.collect() if isinstance(value, polars.LazyFrame) else value.clone()
        return _frame(name, frame.columns, frame.get_columns(), _polars_column)
    if isinstance(value, Mapping) and _are_numpy_arrays(value.values()):
        return _frame(name, value, list(value.values()), _numpy_column)
    if hasattr(type(value), "__arrow_c_stream__"):
        return _foreign_stream(name, value)
    return None


def _require_columns(name: str, count: int) -> None:
    if not count:
        raise ProgrammingError(f'the frame "{name}" has no columns')


def _are_numpy_arrays(values: Iterable[object]) -> bool:
    return all(isinstance(value, np.ndarray) for value in values)


def _claim_reader(name: str, reader: pa.RecordBatchReader) -> pa.RecordBatchReader:
    if reader in _used_readers:
        raise ProgrammingError(
            f'"{name}" is an Arrow stream, which can be read only once.'
            " To read it more often, make it a table with its read_all()"
        )
    _used_readers.add(reader)
    return reader


def _foreign_stream(name: str, producer: object) -> Table:
    """The stream that was opened for its schema serves the first scan; later ones ask anew."""
    try:
        unread = [pa.RecordBatchReader.from_stream(producer)]
    except _CONVERSION_ERRORS as error:
        raise DataError(f'"{name}" is not a stream of record batches: {error}') from error
    _require_columns(name, len(unread[0].schema))

    def open_reader() -> pa.RecordBatchReader:
        return unread.pop() if unread else pa.RecordBatchReader.from_stream(producer)

    return Stream(name, unread[0].schema, open_reader)


def _frame(
    name: str, labels: Iterable[object], sources: Sequence[Any], adapt: Callable[[Any], _Column]
) -> Frame:
    _require_columns(name, len(sources))
    shapes = {source.shape for source in sources}
    if len(shapes) > 1 or len(sources[0].shape) != 1:
        raise DataError(f'the arrays of "{name}" must have one dimension and one length')
    names = distinct_names(map(str, labels))
    columns = [_adapted(adapt, source) for source in sources]

    def load(position: int) -> pa.ChunkedArray:
        try:
            values = columns[position].convert()
        except _CONVERSION_ERRORS as error:
            kind = NotSupportedError if isinstance(error, NotImplementedError) else DataError
            raise kind(f'cannot read column "{names[position]}" of "{name}": {error}') from None
        return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])

    fields = tuple(map(Field, names, [each.enum or field_type(each.type) for each in columns]))
    return Frame(name, fields, len(sources[0]), load)


def _adapted(adapt: Callable[[Any], _Column], source: object) -> _Column:
    """The column; or, if it has no Arrow type, one that fails again when it is read."""
    try:
        return adapt(source)
    except _CONVERSION_ERRORS:
        return _Column(pa.binary(), lambda: adapt(source).convert())


def _pandas_column(series: Any) -> _Column:
    if isinstance(series.dtype, np.dtype):
        column = _numpy_column(series.to_numpy())
        # While the series lives, pandas copies the frame before it writes to it.
        return column._replace(owner=series)
    arrow = pa.array(series.array[:0], from_pandas=True).type
    if isinstance(arrow, pa.BaseExtensionType) and arrow.extension_name == "pandas.period":
        raise pa.ArrowNotImplementedError("a period has no SQL type. Use .dt.to_timestamp()")
    categories = getattr(series.dtype, "categories", None)
    enum = None
    if categories is not None and categories.inferred_type == "string":
        enum = enum_of(categories.tolist())
    return _Column(arrow, lambda: pa.array(series, from_pandas=True), enum=enum)


def _polars_column(series: Any) -> _Column:
    if series.dtype.is_object():
        raise pa.ArrowNotImplementedError("a Polars Object has no SQL type")
    values = pa.chunked_array(series)
    if series.dtype == sys.modules["polars"].Enum:
        codes = pa.chunked_array(series.to_physical())
        enum = enum_of(series.dtype.categories.to_list())
        return _Column(values.type, partial(codes.cast, arrow_type(enum)), enum=enum)
    return _Column(values.type, lambda: values)


def _numpy_column(values: NDArray[Any]) -> _Column:
    """As in pandas, NaN and NaT are NULL."""
    if values.dtype.kind in "OSUT":
        return _object_column(values.astype(object, copy=False))
    arrow = pa.from_numpy_dtype(values.dtype)
    if values.dtype.kind not in "iuf" or type(values) is not np.ndarray:
        return _Column(arrow, lambda: _converted(values, arrow))
    return _Column(arrow, partial(_numbers, values, arrow))


def _numbers(values: NDArray[Any], arrow: pa.DataType) -> pa.Array:
    native = values.astype(values.dtype.newbyteorder("="), copy=False)
    return array_of(native, arrow, ~np.isnan(native) if native.dtype.kind == "f" else None)


def _converted(values: NDArray[Any], arrow: pa.DataType | None) -> pa.Array | pa.ChunkedArray:
    return pa.array(values, arrow, from_pandas=True)


def _object_column(values: NDArray[Any]) -> _Column:
    kinds = set(map(type, values))
    if kinds <= {str, type(None)} and str in kinds:
        return _Column(pa.string(), partial(_converted, values, pa.string()))
    try:
        converted = _converted(values, None)
    except OverflowError:
        converted = _converted(values, pa.decimal128(38, 0))
    if pa.types.is_temporal(converted.type):
        converted = _exact_times(values, converted)
    return _Column(converted.type, lambda: converted)


def _exact_times(values: NDArray[Any], converted: pa.Array) -> pa.Array:
    """pyarrow takes the type of the first object, and cuts the others down to it."""
    present, arrow = values[validity_of(converted)], converted.type

    def seen(attribute: str) -> set[object]:
        return set(map(getattr, present, repeat(attribute), repeat(None)))

    if pa.types.is_date(arrow) and seen("hour") != {None}:
        raise ValueError("it has both dates and datetimes")
    zones = seen("tzinfo")
    if zones != {None} and (None in zones or pa.types.is_time(arrow)):
        raise ValueError("it has time zones that its type would lose")
    if any(seen("nanosecond")):
        return _converted(values, pa.timestamp("ns", arrow.tz))
    if any(seen("nanoseconds")):
        return _converted(values, pa.duration("ns"))
    return converted
