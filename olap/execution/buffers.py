"""Rows that are kept in the order of their source, in memory or on disk, to be read again.

Invariant: nothing is read until all rows are in, and nothing changes after that.
"""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from operator import attrgetter

import pyarrow as pa

from olap._kernels.collect import Collector
from olap._kernels.memory import Block, Budget
from olap._kernels.spill import SpillFile
from olap.execution.pipelines import Sink

_WRITES_A_DELIVERY = 4  # older batches leave a few at a time, so that an interrupt is not held up


@dataclass(frozen=True, slots=True)
class _Stored:
    """A record batch on disk."""

    file: SpillFile
    schema: pa.Schema
    offset: int
    size: int

    def slice(self, start: int, count: int) -> pa.RecordBatch:
        data = pa.allocate_buffer(self.size)
        self.file.fetch(self.offset, data)
        return pa.ipc.read_record_batch(data, self.schema).slice(start, count)


@dataclass(slots=True)
class _Stretch:
    """Rows of one batch that follow each other in the source."""

    place: tuple[int, int]  # the pipeline, and its first morsel
    batch: pa.RecordBatch | _Stored
    start: int
    count: int

    def rows(self) -> pa.RecordBatch:
        return self.batch.slice(self.start, self.count)


class Buffer:
    """Arrow batches, counted against the budget until they are handed over."""

    def __init__(self, schema: pa.Schema, budget: Budget) -> None:
        self._schema = schema
        self._budget = budget
        self._stretches: list[_Stretch] = []
        self._resident: deque[tuple[list[_Stretch], list[Block]]] = deque()

    def __len__(self) -> int:
        return self.cuts[-1]

    def sink(self, label: str) -> Sink:
        return Sink(lambda: label, self._open)

    def table(self) -> pa.Table:
        return pa.Table.from_batches([each.rows() for each in self._in_order], self._schema)

    @cached_property
    def cuts(self) -> list[int]:
        """The first row of each stretch that is stored as one, and then the number of rows."""
        return list(accumulate((each.count for each in self._in_order), initial=0))

    def slice(self, start: int, stop: int) -> pa.Table:
        cuts, batches = self.cuts, []
        stop, index = min(stop, cuts[-1]), bisect_right(cuts, start) - 1
        while start < stop:
            end = min(stop, cuts[index + 1])
            rows = self._in_order[index].rows()
            batches.append(rows.slice(start - cuts[index], end - start))
            start, index = end, index + 1
        return pa.Table.from_batches(batches, self._schema)

    def hand_over(self) -> pa.Table:
        for _, blocks in self._resident:
            for block in blocks:
                block.hand_over()
        return self.table()

    def close(self) -> None:
        self._stretches.clear()
        self._resident.clear()

    @cached_property
    def _in_order(self) -> list[_Stretch]:
        joined: list[_Stretch] = []
        for each in sorted(self._stretches, key=attrgetter("place")):
            last = joined[-1] if joined else None
            if last and last.batch is each.batch and last.start + last.count == each.start:
                joined[-1] = replace(last, count=last.count + each.count)
            else:
                joined.append(each)
        self._stretches[:] = joined
        return self._stretches

    def _open(self, pipeline: int) -> Collector:
        return Collector(self._schema, partial(self._deliver, pipeline), self._budget)

    def _deliver(
        self,
        pipeline: int,
        batch: pa.RecordBatch,
        runs: Sequence[tuple[int, int]],
        blocks: list[Block],
    ) -> None:
        firsts = [run for i, run in enumerate(runs) if not i or run[0] != runs[i - 1][0] + 1]
        stops = [start for _, start in firsts[1:]] + [batch.num_rows]
        stretches = [
            _Stretch((pipeline, morsel), batch, start, stop - start)
            for (morsel, start), stop in zip(firsts, stops, strict=True)
        ]
        self._stretches += stretches
        self._resident.append((stretches, blocks))


class SpillingBuffer(Buffer):
    """Once memory has been short, its batches go to `file`. What is read back is not counted."""

    def __init__(self, schema: pa.Schema, budget: Budget, file: SpillFile) -> None:
        super().__init__(schema, budget)
        self._file = file
        self._lock = threading.Lock()
        self._size = 0

    @property
    def is_spilled(self) -> bool:
        return self._file.size > 0

    def _deliver(
        self,
        pipeline: int,
        batch: pa.RecordBatch,
        runs: Sequence[tuple[int, int]],
        blocks: list[Block],
    ) -> None:
        with self._lock:
            super()._deliver(pipeline, batch, runs, blocks)
            self._size += batch.get_total_buffer_size()
            is_due = self.is_spilled or self._file.should_take(self._size)
            count = min(len(self._resident), _WRITES_A_DELIVERY) if is_due else 0
            leaving = [each for _ in range(count) for each in self._resident.pop()[0]]
        for stretch in leaving:
            data = stretch.rows().serialize()
            stretch.batch = _Stored(self._file, self._schema, self._file.store(data), data.size)
            stretch.start = 0
