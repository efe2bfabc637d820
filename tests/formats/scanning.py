"""Read a table as the engine would, but without it."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from olap.plan.table import Bound, Table


def pieces(table: Table, columns: Sequence[int], bounds: Sequence[Bound] = ()) -> list[pa.Table]:
    scanned = table.scan(columns, bounds)
    return [scanned] if isinstance(scanned, pa.Table) else [piece() for piece in scanned]


def rows(table: Table) -> list[tuple[Any, ...]]:
    return [
        row
        for piece in pieces(table, range(len(table.fields)))
        for row in zip(*(column.to_pylist() for column in piece.columns), strict=True)
    ]


def described(table: Table) -> str:
    return ", ".join(f"{name} {type_}" for name, type_ in table.fields)
