"""Read the sources of a merge, a few granules at a time.

Invariant: what a stream holds does not grow with its part. Its blocks never enter the database's
cache, where they would push out those that queries use.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from olap._kernels.memory import Budget
from olap.plan.expressions import Column
from olap.plan.nodes import Query, Scan
from olap.storage.parts.reader import PartCache
from olap.storage.schema import Layout, PartEntry
from olap.storage.table import MergeTreeTable, PartRead

_WINDOW_BYTES = 1 << 21  # for each source, unless one granule is larger
_WINDOW_SHARE = 1024  # of the memory limit, where that is less
_MOST_GRANULES = 32
_GROWTH = 8  # of one stretch over the last, whose rows may have been unusually short

Ask: TypeAlias = Callable[[MergeTreeTable], Query]


@dataclass(frozen=True, slots=True)
class Reader:
    table: MergeTreeTable  # with its hidden columns. Its own list of parts is not used.
    run: Callable[[Query], pa.Table]  # raises if the merge is to stop
    budget: Budget

    def columns(self, source: PartEntry, places: Sequence[int]) -> Iterator[pa.Table]:
        """The live rows of some of the table's fields."""
        return self.answers(source, partial(_scan, places))

    def at_once(self, sources: Sequence[PartEntry], places: Sequence[int]) -> pa.Table:
        """For parts so small that a query for each would cost more than their rows."""
        table, cache = self.table, self._own_cache()
        parts = [cache.borrow(table.cache.open(source.data, table.files)) for source in sources]
        reads = [
            PartRead(source, part, np.ones(part.granule_count, bool))
            for source, part in zip(sources, parts, strict=True)
        ]
        return self.run(_scan(places, replace(table, parts=tuple(reads), cache=cache)))

    def answers(self, source: PartEntry, ask: Ask) -> Iterator[pa.Table]:
        """The result of a query over each stretch of the part in turn."""
        opened, cache = self.table.cache.open(source.data, self.table.files), self._own_cache()
        start, width, part, decoded = 0, 1, None, 0
        window = min(_WINDOW_BYTES, self.budget.limit // _WINDOW_SHARE)
        while True:
            # The blocks go with the part that read them. A new one costs a slot for each.
            if part is None or decoded >= source.data.index_size:
                part, decoded = cache.borrow(opened), 0
            granules = np.zeros(part.granule_count, bool)
            granules[start : start + width] = True
            reads = (PartRead(source, part, granules),)
            answer = self.run(ask(replace(self.table, parts=reads, cache=cache)))
            # A filter or a mask may have left little of what was decoded.
            size = max(answer.nbytes, 8 * width * part.granule_rows)
            start, decoded = start + width, decoded + size
            width = min(max(width * window // size, 1), _GROWTH * width, _MOST_GRANULES)
            if answer.num_rows:
                yield answer
            if start >= part.granule_count:
                return

    def granule_bytes(self, source: PartEntry) -> int:
        """About the most that one granule of all columns takes, once it is decoded."""
        if source.data.layout is Layout.INLINE:
            return source.data.size
        part = self.table.cache.open(source.data, self.table.files)
        columns = [part.marks(column.id) for column in self.table.entry.schema.columns]
        encoded = sum(int(marks["raw_size"].max()) for marks in columns if marks is not None)
        return encoded + 8 * len(columns) * min(part.rows, part.granule_rows)

    def _own_cache(self) -> PartCache:
        return PartCache(Budget(self.budget.limit))  # a budget has room for one cache


def _scan(places: Sequence[int], table: MergeTreeTable) -> Query:
    positions = {Column(*table.fields[place]): place for place in places}
    columns = tuple(positions)
    return Query(Scan(table, columns, positions), columns, ("",) * len(columns))


class Cursor:
    """A stream of tables, from which rows are taken by number."""

    def __init__(self, tables: Iterator[pa.Table]) -> None:
        self._tables = tables
        self._held: deque[pa.Table] = deque()

    def ahead(self, places: Sequence[int]) -> Iterator[pa.Table]:
        """Some columns of all the rows. Each row then waits, whole, until it is taken."""
        for table in self._tables:
            self._held.append(table)
            yield table.select(places)

    def take(self, count: int) -> list[pa.Table]:
        """Fewer rows only if the stream ends."""
        taken = []
        while count:
            table = self._held.popleft() if self._held else next(self._tables, None)
            if table is None:
                break
            if table.num_rows > count:
                self._held.appendleft(table.slice(count))
                table = table.slice(0, count)
            taken.append(table)
            count -= table.num_rows
        return taken
