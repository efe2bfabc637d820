"""A statement's rows as a client gets them: in the announced types, and with the totals apart."""

from collections.abc import Generator, Sequence
from contextlib import closing

import pyarrow as pa

from olap.binder.sources import scan
from olap.execution.arrays import compute
from olap.formats.frame import Frame
from olap.formats.native.columns import WireColumn, WireType
from olap.functions import explicit_cast
from olap.plan.expressions import Column
from olap.server.error_codes import Code, Refusal
from olap.sql import syntax
from olap.sql.syntax_statements import Explain, Statement
from olap.statements.rows import NO_ROWS, LazyRows, Rows, StoredRows
from olap.statements.wire_columns import result_wire_columns


class Result:
    """To be made in the surroundings of the statement, whose time zone its casts need."""

    def __init__(self, statement: Statement, rows: Rows) -> None:
        if isinstance(statement.command, Explain):
            plan = rows.to_table().column(1)[0].as_py()
            rows = StoredRows.of_texts({"explain": plan.splitlines()})
        self._rows = rows
        self.columns = _columns(rows, statement.source)
        self.has_totals = _has_totals(statement.command)
        self.totals: pa.RecordBatch | None = None
        self._casts = {
            place: (given := Column(*field), explicit_cast(given, column.type))
            for place, (field, column) in enumerate(zip(rows.fields, self.columns, strict=True))
            if field.type != column.type
        }

    def batches(self) -> Generator[pa.RecordBatch, None, None]:
        held = None  # the last row may be the totals
        with closing(self._rows.stream()) as stream:
            for batch in map(self._conformed, filter(len, stream)):
                if self.has_totals:
                    batch, held = held, batch
                if batch is not None:
                    yield batch
        if held is not None:
            self.totals = held.slice(len(held) - 1)
            if len(held) > 1:
                yield held.slice(0, len(held) - 1)

    def close(self) -> None:
        """Let go of the tables, whose parts would stay on disk for as long as this object lives."""
        self._rows = NO_ROWS

    def _conformed(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        for place, (given, cast) in self._casts.items():
            values = compute(cast, {given: batch.column(place)})
            batch = batch.set_column(place, given.name, values)
        for column, values in zip(self.columns, batch.columns, strict=True):
            if _holds_stray_null(values, column.wire):
                raise Refusal(
                    Code.CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN,
                    f'column "{column.name}" has a NULL, which the type {column.wire} cannot hold.'
                    " Replace it by ifNull, or CAST to a type that is Nullable there",
                )
        return batch


def _columns(rows: Rows, source: str) -> list[WireColumn]:
    if isinstance(rows, LazyRows) and rows.origin:
        return result_wire_columns(rows.origin(), source)
    table = rows.to_table()
    return result_wire_columns(scan(Frame("", rows.fields, len(table), table.column)), source)


def _has_totals(command: object) -> bool:
    while isinstance(command, syntax.Query):
        command = command.body
    return isinstance(command, syntax.Select) and command.with_totals


def _holds_stray_null(values: pa.Array, wire: WireType) -> bool:
    if values.null_count and not wire.is_nullable:
        return True
    return any(map(_holds_stray_null, _parts(values, wire), wire.members))


def _parts(values: pa.Array, wire: WireType) -> Sequence[pa.Array]:
    if wire.name == "Tuple":
        return list(values.flatten())
    if wire.name not in ("Array", "Map"):
        return []
    first, end = values.offsets[0].as_py(), values.offsets[-1].as_py()
    elements = values.values.slice(first, end - first)
    return list(elements.flatten()) if wire.name == "Map" else [elements]
