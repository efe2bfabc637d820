"""A pandas series or index as a column."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa

from olap.api.columns import Column
from olap.api.numpy_columns import numpy_column
from olap.errors import NotSupportedError
from olap.formats.arrow_types import arrow_type, sql_type
from olap.formats.buffers import array_of
from olap.types import Type, enum_of


def pandas_column(series: Any) -> Column:
    pandas = sys.modules["pandas"]
    if isinstance(series.dtype, np.dtype | pandas.SparseDtype):
        # While the series lives, pandas copies the frame before it writes to it.
        return numpy_column(series.to_numpy())._replace(owner=series)
    if isinstance(series.dtype, pandas.CategoricalDtype):
        return _categorical(series.array.codes, series.dtype.categories)._replace(owner=series)
    if isinstance(series.dtype, pandas.PeriodDtype):
        raise NotSupportedError("a period has no SQL type. Use .dt.to_timestamp()")
    arrow = pa.array(series.array[:0], from_pandas=True).type
    return Column(sql_type(arrow), lambda: pa.array(series.array, from_pandas=True))


def _categorical(codes: Any, categories: Any) -> Column:
    """Text makes an ENUM. Other categories are their values."""
    if len(categories) and categories.inferred_type == "string":
        enum = enum_of(categories.tolist())
        return Column(enum, lambda: _enum_codes(codes, enum))
    values = pandas_column(categories)
    return Column(
        values.type,
        lambda: values.convert().take(array_of(codes.astype(np.int64), pa.int64(), codes >= 0)),
    )


def _enum_codes(codes: Any, enum: Type) -> pa.Array:
    return array_of(np.maximum(codes, 0).astype(enum.physical.value), arrow_type(enum), codes >= 0)
