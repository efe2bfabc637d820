"""Recognise a Python object as a frame, and make a table of it.

pandas and Polars are looked up among the loaded modules: whoever has a frame has imported them.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from olap.api.arrow_streams import producer_table, reader_table
from olap.api.columns import Column, adapted
from olap.api.numpy_columns import numpy_column
from olap.api.pandas_columns import pandas_column
from olap.api.polars_columns import lazy_frame_table, polars_column
from olap.errors import DataError, ProgrammingError
from olap.formats.frame import Frame, Pieces
from olap.formats.readable import distinct_names
from olap.plan.table import Table
from olap.types import Field


def frame_table(name: str, value: Any) -> Table | None:
    """The table of a frame, or None if `value` is not one."""
    table = _table(name, value)
    if table is not None and not table.fields:
        raise ProgrammingError(f'the frame "{name}" has no columns')
    return table


def _table(name: str, value: Any) -> Table | None:
    pandas, polars, datasets = map(sys.modules.get, ["pandas", "polars", "pyarrow.dataset"])
    if isinstance(value, pa.Table | pa.RecordBatch):
        return Frame.from_arrow(name, value if isinstance(value, pa.Table) else pa.table(value))
    if isinstance(value, pa.RecordBatchReader):
        return reader_table(name, value)
    if datasets and isinstance(value, datasets.Dataset):
        return Pieces.of_batches(name, value.schema, value.to_batches)
    if datasets and isinstance(value, datasets.Scanner):
        return Pieces.of_batches(name, value.projected_schema, value.to_batches)
    if pandas and isinstance(value, pandas.DataFrame):
        return _pandas_frame(name, value)
    if polars and isinstance(value, polars.DataFrame):
        return _frame(name, value.columns, value.clone().get_columns(), polars_column)
    if polars and isinstance(value, polars.LazyFrame):
        return lazy_frame_table(name, value)
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, Mapping) and all(isinstance(v, np.ndarray) for v in value.values()):
        lengths = {array.shape[:1] for array in value.values()}
        if len(lengths) > 1 or () in lengths:
            raise DataError(f'the arrays of "{name}" must have one length')
        return _frame(name, value, list(value.values()), numpy_column)
    if hasattr(type(value), "__arrow_c_stream__"):
        return producer_table(name, value)
    return None


def _pandas_frame(name: str, frame: Any) -> Frame:
    """The named levels of its index are columns that `*` leaves out."""
    taken = {str(label).lower() for label in frame.columns}
    levels = [
        frame.index.get_level_values(level)
        for level, label in enumerate(frame.index.names)
        if label is not None and str(label).lower() not in taken
    ]
    labels = [*frame.columns, *(level.name for level in levels)]
    table = _frame(name, labels, [*(series for _, series in frame.items()), *levels], pandas_column)
    table.unlisted = len(levels) if taken else 0
    return table


def _frame(
    name: str, labels: Iterable[object], sources: Sequence[Any], adapt: Callable[[Any], Column]
) -> Frame:
    names = distinct_names(map(str, labels))
    columns = [adapted(adapt, source) for source in sources]
    fields = tuple(map(Field, names, [column.type for column in columns]))
    rows = len(sources[0]) if sources else 0
    return Frame(name, fields, rows, lambda place: columns[place].load(names[place], name))
