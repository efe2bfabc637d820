"""The sink that a reader drains as a stream of Arrow batches.

Rows come in the order of their pipelines, and within one in the order of its morsels, whichever
worker had them.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa

from olap._kernels.collect import StreamCollector
from olap._kernels.memory import Block, Budget
from olap.execution.pipelines import Sink
from olap.execution.scheduler import Scheduler

_BATCHES_AHEAD = 2  # of a stream's reader


class Stream:
    """Hands batches to a reader. A worker waits until it has the earliest rows and there is room.

    The pipelines that feed it must run one after another.
    """

    def __init__(self, schema: pa.Schema, budget: Budget, scheduler: Scheduler) -> None:
        self._schema = schema
        self._budget = budget
        self._scheduler = scheduler
        self._batches: deque[pa.RecordBatch] = deque()
        # For each pipeline, the first morsel that has not ended, and the later ones that have.
        self._turn: dict[int, int] = defaultdict(int)
        self._ended: set[tuple[int, int]] = set()

    def sink(self) -> Sink:
        return Sink(lambda: "Stream", self._open)

    def read(self) -> Iterator[pa.RecordBatch]:
        """The batches, until the query ends for whatever reason."""
        scheduler = self._scheduler
        while True:
            with scheduler.changed:
                scheduler.wait_until(lambda: self._batches or not scheduler.is_running)
                if scheduler.is_cancelled or not self._batches:
                    return
                batch = self._batches.popleft()
                scheduler.changed.notify_all()
            yield batch

    def _open(self, pipeline: int) -> StreamCollector:
        deliver, on_end = partial(self._deliver, pipeline), partial(self._end, pipeline)
        return StreamCollector(self._schema, deliver, on_end, self._budget)

    def _deliver(
        self,
        pipeline: int,
        batch: pa.RecordBatch,
        runs: Sequence[tuple[int, int]],
        blocks: list[Block],
    ) -> None:
        def may_go() -> bool:
            has_room = len(self._batches) < _BATCHES_AHEAD
            return self._scheduler.is_cancelled or (has_room and self._turn[pipeline] == runs[0][0])

        with self._scheduler.changed:
            self._scheduler.changed.wait_for(may_go)
            for block in blocks:
                block.hand_over()
            self._batches.append(batch)
            self._scheduler.changed.notify_all()

    def _end(self, pipeline: int, morsel: int) -> None:
        with self._scheduler.changed:
            self._ended.add((pipeline, morsel))
            while (pipeline, self._turn[pipeline]) in self._ended:
                self._ended.remove((pipeline, self._turn[pipeline]))
                self._turn[pipeline] += 1
            self._scheduler.changed.notify_all()
