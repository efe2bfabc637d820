"""The rows that an upsert is given, numbered in their order, for queries over any choice of them.

A few stay in memory. More become a part that no table lists, and that goes with the transaction.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
from pyroaring import BitMap

from olap.formats.buffers import array_of, bitmap_of
from olap.formats.frame import Frame
from olap.plan.expressions import Column
from olap.plan.nodes import Scan
from olap.plan.table import Table
from olap.statements.context import Context
from olap.statements.uniqueness import narrowed_to, scan_keys
from olap.statements.writing import table_from
from olap.storage.parts.writer import PartWriter
from olap.storage.scanning import scan_of_columns
from olap.storage.schema import ColumnSchema, PartEntry, TableEntry, TableSchema
from olap.storage.table import MergeTreeTable
from olap.types import BIGINT, Field

_HELD_SHARE = 6  # of the memory limit; a choice of the rows is a copy, and so is their sorting


@dataclass(frozen=True, slots=True)
class HeldRows:
    fields: tuple[Field, ...]
    rows: pa.Table

    def __len__(self) -> int:
        return len(self.rows)

    def table(self, chosen: BitMap) -> Table:
        return Frame("excluded", self.fields, len(chosen), kept(self.rows, chosen).column)

    def numbered(self, chosen: BitMap, places: Sequence[int]) -> Scan:
        """A scan of some columns, and then of the rows' numbers."""
        numbers = array_of(_numbers_in(chosen).astype(np.int64), pa.int64())
        columns = [*kept(self.rows.select(places), chosen).columns, pa.chunked_array([numbers])]
        return scan_of_columns(columns, [*(self.fields[p] for p in places), Field("row", BIGINT)])

    def narrow(self, table: MergeTreeTable, places: Sequence[int]) -> MergeTreeTable:
        """The granules that may have the values of one of the rows in these columns."""
        return table.indexes.holding({place: self.rows.column(place) for place in places})


@dataclass(frozen=True, slots=True)
class StagedRows:
    """Like `HeldRows`. A column's id is its place, and a row that is not chosen is masked."""

    context: Context
    entry: TableEntry

    def __len__(self) -> int:
        return self.entry.parts[0].data.rows

    def table(self, chosen: BitMap) -> MergeTreeTable:
        others = chosen.flip(0, len(self))
        part = replace(self.entry.parts[0], deleted=others.serialize(), deleted_count=len(others))
        return self.context.open(replace(self.entry, parts=(part,) if chosen else ()))

    def numbered(self, chosen: BitMap, places: Sequence[int]) -> Scan:
        table = self.table(chosen).with_hidden()
        positions = {Column(*table.fields[p]): p for p in (*places, len(table.fields) - 1)}
        return Scan(table, tuple(positions), positions)

    def narrow(self, table: MergeTreeTable, places: Sequence[int]) -> MergeTreeTable:
        return narrowed_to(self.context, table, scan_keys(self.context.open(self.entry), places))


def gathered(
    context: Context, fields: tuple[Field, ...], batches: Iterator[pa.RecordBatch]
) -> HeldRows | StagedRows:
    held, room = [], context.database.budget.limit // _HELD_SHARE
    for batch in batches:
        held.append(batch)
        room -= batch.nbytes
        if room < 0:
            return _staged(context, fields, chain(_emptying(held), batches))
    return HeldRows(fields, table_from(fields, held))


def _emptying(batches: list[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    while batches:
        yield batches.pop(0)


def _staged(
    context: Context, fields: Sequence[Field], batches: Iterator[pa.RecordBatch]
) -> StagedRows:
    columns = tuple([ColumnSchema(place, *field) for place, field in enumerate(fields)])
    schema, database = TableSchema(columns, len(columns)), context.database
    staging = context.transaction.staging
    writer = PartWriter(schema, staging, database.budget, database.settings.threads)
    for batch in batches:
        writer.append(pa.Table.from_batches([batch]))
    part = writer.finish()
    return StagedRows(context, TableEntry(part.id, "excluded", schema, (PartEntry(part),)))


def _numbers_in(rows: BitMap) -> np.typing.NDArray[np.uint32]:
    return np.frombuffer(rows.to_array(), np.uint32)


def kept(rows: pa.Table, chosen: BitMap) -> pa.Table:
    if not chosen or chosen.max() - chosen.min() + 1 == len(chosen):
        return rows.slice(chosen.min() if chosen else 0, len(chosen))
    mask = np.zeros(len(rows), bool)
    mask[_numbers_in(chosen)] = True
    return rows.filter(pa.Array.from_buffers(pa.bool_(), len(mask), [None, bitmap_of(mask)]))
