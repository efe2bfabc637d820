"""Tables over the rows that a client sends."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

import pyarrow as pa

from olap.formats.buffers import table_of
from olap.formats.frame import Frame, Pieces
from olap.plan.table import Piece, Table
from olap.server.error_codes import Code, Refusal
from olap.server.requests import ExternalTable
from olap.statements.writing import table_from
from olap.types import Field


def external_frame(table: ExternalTable, most_bytes: int) -> Frame:
    batches, size = [], 0
    for batch in table.batches:
        batches.append(batch)
        if (size := size + batch.get_total_buffer_size()) > most_bytes:
            message = f'the table "{table.name}" is larger than {most_bytes:,} bytes (block_bytes)'
            raise Refusal(Code.LIMIT_EXCEEDED, message)
    return _frame(table.name, [Field(each.name, each.type) for each in table.columns], batches)


def inserted_table(fields: Sequence[Field], batches: Iterator[pa.RecordBatch]) -> Table | None:
    """None if there are no rows. A lone batch, as most inserts are, needs no query to store it."""
    first = list(islice(batches, 2))
    if len(first) < 2:
        return _frame("input", fields, first) if first else None

    def read(columns: Sequence[int]) -> Iterator[Piece]:
        for batch in chain(_drained(first), batches):
            yield partial(table_of, [batch.column(place) for place in columns], len(batch))

    return Pieces("input", tuple(fields), read)


def _drained(batches: list[pa.RecordBatch]) -> Iterable[pa.RecordBatch]:
    while batches:
        yield batches.pop(0)


def _frame(name: str, fields: Sequence[Field], batches: Sequence[pa.RecordBatch]) -> Frame:
    rows = table_from(fields, batches)
    return Frame(name, tuple(fields), len(rows), rows.column)
