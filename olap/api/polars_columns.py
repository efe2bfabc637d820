"""A Polars series as a column, and a lazy frame as a stream."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from olap import types
from olap.api.columns import Column, adapted
from olap.api.python_values import HUGEINT_LAYOUT
from olap.errors import DataError, NotSupportedError
from olap.formats.arrow_types import arrow_type, sql_type
from olap.formats.buffers import array_of, table_of
from olap.formats.frame import Pieces
from olap.formats.readable import distinct_names, readable_column
from olap.plan.table import Piece
from olap.types import Field


def polars_column(series: Any) -> Column:
    pl, dtype = sys.modules["polars"], series.dtype
    if dtype.is_object():
        raise NotSupportedError("a Polars Object has no SQL type")
    if dtype == pl.Enum and len(dtype.categories):
        enum = types.enum_of(dtype.categories.to_list())
        return Column(enum, lambda: pa.chunked_array(series.to_physical()).cast(arrow_type(enum)))
    if _is_wide(dtype):
        return Column(types.HUGEINT, partial(_hugeints, series))
    if (known := _known_to_arrow(dtype)) != dtype:
        arrow = pa.chunked_array(pl.Series(dtype=known)).type
        return Column(sql_type(arrow), lambda: pa.chunked_array(_cast(series, known)))
    return Column.of_arrow(pa.chunked_array(series))


def _is_wide(dtype: Any) -> bool:
    return str(dtype) in ("Int128", "UInt128")


def _known_to_arrow(dtype: Any) -> Any:
    pl = sys.modules["polars"]
    if isinstance(dtype, pl.List):
        return pl.List(_known_to_arrow(dtype.inner))
    if isinstance(dtype, pl.Array):
        return pl.Array(_known_to_arrow(dtype.inner), dtype.size)
    if isinstance(dtype, pl.Struct):
        return pl.Struct({each.name: _known_to_arrow(each.dtype) for each in dtype.fields})
    return pl.Decimal(types.MAX_DECIMAL_DIGITS, 0) if _is_wide(dtype) else dtype


def _cast(series: Any, dtype: Any) -> Any:
    try:
        return series.cast(dtype, strict=True)
    except sys.modules["polars"].exceptions.PolarsError as error:
        raise DataError(str(error)) from None


def _hugeints(series: Any) -> pa.Array:
    pl = sys.modules["polars"]
    numbers = _cast(series, pl.Int128).fill_null(0)
    word = pl.Series([2**64], dtype=pl.Int128)
    halves = np.empty(len(series), HUGEINT_LAYOUT)
    halves["low"] = (numbers % word).cast(pl.UInt64).to_numpy()
    halves["high"] = (numbers // word).cast(pl.Int64).to_numpy()
    return array_of(halves, arrow_type(types.HUGEINT), series.is_not_null().to_numpy())


def lazy_frame_table(name: str, frame: Any) -> Pieces:
    """Each scan has Polars compute the columns that it reads, batch by batch."""
    pl = sys.modules["polars"]
    try:
        empty = frame.collect_schema().to_frame()
    except pl.exceptions.PolarsError as error:
        raise DataError(f'the lazy frame "{name}" failed: {error}') from error
    column_types = [adapted(polars_column, each).type for each in empty.get_columns()]
    fields = tuple(map(Field, distinct_names(empty.columns), column_types))

    def piece(batch: Any, columns: Sequence[int]) -> pa.Table:
        arrays = []
        for column in columns:
            label, series = fields[column].name, batch.get_column(empty.columns[column])
            arrays.append(readable_column(adapted(polars_column, series).load(label, name), label))
        return table_of(arrays, batch.height)

    def read(columns: Sequence[int]) -> Iterator[Piece]:
        for batch in frame.select(pl.nth(sorted(set(columns)) or [0])).collect_batches():
            yield partial(piece, batch, columns)

    return Pieces(name, fields, read)
