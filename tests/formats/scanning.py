"""Read a table as the engine would, but without it."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from olap.formats.buffers import table_of
from olap.formats.pieces import decoded
from olap.plan.table import Bound, PagedRows, Table


def pieces(table: Table, columns: Sequence[int], bounds: Sequence[Bound] = ()) -> list[pa.Table]:
    scanned = table.scan(columns, bounds)
    if isinstance(scanned, pa.Table):
        return [scanned]
    types = [table.fields[column].type for column in columns]
    return [
        table_of(list(map(decoded, each.columns, types)), each.num_rows)
        if isinstance(each, PagedRows)
        else each
        for each in (piece() for piece in scanned)
    ]


def rows(table: Table) -> list[tuple[Any, ...]]:
    return [
        row
        for piece in pieces(table, range(len(table.fields)))
        for row in zip(*(column.to_pylist() for column in piece.columns), strict=True)
    ]


def described(table: Table) -> str:
    return ", ".join(f"{name} {type_}" for name, type_ in table.fields)
