"""Find out whether a column tells all rows of a table apart, by reading it once.

Invariant: True is a proof. Equal values have equal hashes, so if all hashes differ, all values do.
Deleted rows are looked at too, so that the finding lasts as long as the parts.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from olap._kernels.bloom_filters import hash_values
from olap._kernels.collect import Collector
from olap._kernels.part_scan import PartScan
from olap._kernels.pipeline import Run, Signal
from olap.errors import OperationalError
from olap.formats.arrow_types import arrow_type
from olap.storage.indexes.values import pack
from olap.types import VARCHAR

if TYPE_CHECKING:
    from olap.storage.table import MergeTreeTable

_MOST_ROWS = 1 << 21  # a longer look would hold up the query that first asks
_VECTOR_SIZE = 2048


def is_key(table: MergeTreeTable, position: int) -> bool:
    if position >= len(table.stored_columns) or not table.parts:
        return False
    column, parts = table.stored_columns[position], [read.part for read in table.parts]
    if not (column.type.is_integer or column.type == VARCHAR) or table.may_hold_null(position):
        return False
    if sum(part.rows for part in parts) > _MOST_ROWS:
        return False
    if table.estimate_column(position).distinct < table.estimate_rows():
        return False
    question = "is key", column.id, column.type, *(part.data.id for part in parts)
    try:
        return parts[-1].decoded(question, partial(_all_differ, table, position))
    except OperationalError:  # there is no memory to spare
        return False


def _all_differ(table: MergeTreeTable, position: int) -> bool:
    whole = [read._replace(granules=np.ones_like(read.granules)) for read in table.parts]
    type_, budget = table.fields[position].type, table.cache.budget
    hashes = []

    def add(batch: pa.RecordBatch, *_: object) -> None:
        packed = pack(batch.column(0), type_)
        hashes.append(hash_values(packed.data, packed.ends))

    scan = PartScan(replace(table, parts=tuple(whole)).scan([position], ()), 1, [])
    collector = Collector(pa.schema([("key", arrow_type(type_))]), add, budget)
    run = Run(budget, _VECTOR_SIZE, Signal())
    scan.attach(run, collector)
    collector.attach(run, None)
    scan.drain()
    collector.finish()
    ordered = np.sort(np.concatenate(hashes))
    return not np.any(ordered[1:] == ordered[:-1])
