"""Hand rows that storage holds in memory to the engine, so that they compare as in a query."""

from collections.abc import Sequence

import pyarrow as pa

from olap.formats.frame import Frame
from olap.plan.expressions import Column
from olap.plan.nodes import Scan
from olap.types import Field


def scan_of_columns(columns: Sequence[pa.ChunkedArray], fields: Sequence[Field]) -> Scan:
    frame = Frame("stored rows", tuple(fields), len(columns[0]), columns.__getitem__)
    outputs = tuple(Column(*field) for field in fields)
    return Scan(frame, outputs, {column: place for place, column in enumerate(outputs)})


def scan_of_neighbours(table: pa.Table, fields: Sequence[Field]) -> Scan:
    """The columns of each row but the last, and then those of the row after it."""
    pairs = [*table.slice(0, len(table) - 1).columns, *table.slice(1).columns]
    return scan_of_columns(pairs, [*fields, *fields])
