"""Stream a statement's rows as text to an open file, such as standard output."""

from contextlib import closing
from typing import BinaryIO

import pyarrow as pa

from olap.binder.sources import scan
from olap.execution import fold
from olap.formats.frame import Frame
from olap.formats.text_lines import Csv, Json, bytes_of
from olap.functions.surroundings import Surroundings, surrounded_by, transaction_start
from olap.plan.expressions import Column
from olap.plan.nodes import Project, Query
from olap.statements.rows import Rows, Runner
from olap.types import BLOB

STYLES: dict[str, Csv | Json] = {
    "csv": Csv(),
    "tsv": Csv(delimiter="\t"),
    "json": Json(is_array=True),
    "jsonl": Json(),
}


def print_rows(rows: Rows, runner: Runner, style: Csv | Json, file: BinaryIO) -> None:
    """Nothing is written before the first rows are there. What `file` raises is passed on."""
    names = [field.name for field in rows.fields]
    surroundings = Surroundings(fold, rows.time_zone, transaction_start())

    def lines_of(batch: pa.RecordBatch) -> pa.ChunkedArray:
        table = pa.Table.from_batches([batch])
        source = scan(Frame("result", rows.fields, table.num_rows, table.column))
        line = Column("line", BLOB)
        with surrounded_by(surroundings):
            plan = Project(source.plan, {line: style.line(names, source.outputs)})
            return runner.to_table(Query(plan, (line,), (line.name,))).column(0)

    with surrounded_by(surroundings):
        opening, ending, separator = style.framing(names)
    skipped = len(separator)
    with closing(rows.stream()) as batches:
        for lines in (chunk for batch in batches for chunk in lines_of(batch).chunks if len(chunk)):
            file.write(opening)
            file.write(bytes_of(lines)[skipped:])
            opening, skipped = b"", 0
    file.write(opening + ending)
