"""Put the columns of a piece together, whether they are Arrow's or still Parquet's pages."""

import pyarrow as pa

from olap._kernels.memory import Budget
from olap._kernels.parquet_columns import ChunkRows
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import table_of
from olap.plan.table import PagedRows, PieceColumn, PieceRows
from olap.types import Type

_WITHOUT_LIMIT = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}


def piece_of(columns: list[PieceColumn], rows: int) -> PieceRows:
    if any(isinstance(column, ChunkRows) for column in columns):
        return PagedRows(columns, rows)
    return table_of(columns, rows)


def uncounted() -> Budget:
    return Budget(2**62)


def decoded(column: PieceColumn, type_: Type) -> pa.Array | pa.ChunkedArray:
    """All of a column's values, for work that cannot wait for the scan."""
    if not isinstance(column, ChunkRows):
        return column
    arrow = arrow_type(type_)
    return column.to_arrow(_WITHOUT_LIMIT.get(arrow, arrow), uncounted())
