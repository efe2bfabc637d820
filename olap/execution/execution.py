"""One run of one query."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import pairwise

import pyarrow as pa

from olap._kernels.memory import Budget, release_idle_memory
from olap._kernels.part_scan import KeptBlocks
from olap._kernels.pipeline import Signal
from olap.errors import InternalError, OperationalError
from olap.execution.buffers import Buffer
from olap.execution.outputs import Stream
from olap.execution.pipelines import MetaPipeline, Sink, describe, in_running_order
from olap.execution.planner import plan_query
from olap.execution.programs import Compiler
from olap.execution.progress import Progress
from olap.execution.scheduler import Scheduler
from olap.execution.workers import MeteredWorkers, Workers, largest_vector
from olap.formats.arrow_types import arrow_type
from olap.jit import Jit
from olap.plan.nodes import Query
from olap.settings import Settings
from olap.types import Type


class Execution:
    """Plans the query when it is made. Then one of its methods may run it, once.

    `layout` gives the Arrow type of a column of the result.
    """

    def __init__(
        self,
        query: Query,
        settings: Settings,
        budget: Budget,
        layout: Callable[[Type], pa.DataType] = arrow_type,
    ) -> None:
        types = [layout(column.type) for column in query.outputs]
        self.schema = pa.schema(zip(query.names, types, strict=True))
        self._settings, self._budget = settings, budget
        self._cancellation = Signal()
        self._scheduler = Scheduler(settings.threads, self._cancellation.set)
        self._workers = Workers(settings, budget, self._cancellation)
        self._jit = Jit(settings, self._workers.progress.work_ahead)
        self._kept_blocks, compiler = KeptBlocks(), Compiler(budget, self._jit)
        # Handed to the run, so that the query's memory goes when it ends and not with this object.
        self._unstarted = [(compiler, plan_query(query, settings, self._kept_blocks, compiler))]

    def to_table(self) -> pa.Table:
        with closing(Buffer(self.schema, self._budget)) as result:
            with self._running(self._schedule(result.sink("Result")), self._workers):
                self._scheduler.wait()
            return result.hand_over()

    def stream(self) -> Generator[pa.RecordBatch, None, None]:
        """The rows, computed as they are read. Closing the generator stops the query."""
        stream = Stream(self.schema, self._budget, self._scheduler)
        with self._running(_one_after_another(self._schedule(stream.sink())), self._workers):
            yield from stream.read()
            self._scheduler.wait()

    def report_to(self, watcher: Callable[[Progress], None]) -> None:
        """Have the thread that waits for the query call `watcher` now and then."""
        self._scheduler.on_wait = partial(watcher, self._workers.progress)

    def interrupt(self) -> None:
        self._scheduler.cancel(OperationalError("the query was interrupted"))

    @property
    def is_cancelled(self) -> bool:
        return self._scheduler.is_cancelled

    def explain_pipelines(self) -> str:
        return describe(self._schedule(Buffer(self.schema, self._budget).sink("Result")))

    def analyze(self) -> str:
        """Run the query, and describe its pipelines with the rows and time of each operator."""
        workers = MeteredWorkers(self._settings, self._budget, self._cancellation)
        workers.progress = self._workers.progress
        metas = self._schedule(Buffer(self.schema, self._budget).sink("Result"))
        with self._running(metas, workers):
            self._scheduler.wait()
            return "\n".join([describe(metas, workers.notes), *self._jit.describe()])

    def _schedule(self, sink: Sink) -> list[MetaPipeline]:
        if not self._unstarted:
            raise InternalError("a query was run twice")
        compiler, flow = self._unstarted.pop()
        metas = in_running_order(flow.into(sink))
        compiler.repeat_constants(largest_vector(metas, self._settings))
        return metas

    @contextmanager
    def _running(self, metas: list[MetaPipeline], workers: Workers) -> Iterator[None]:
        try:
            workers.progress.begin(metas)
            self._scheduler.start(workers.jobs(metas))
            yield
        finally:
            self._scheduler.stop()
            # An error's traceback may keep the list, and must not keep the query's memory.
            metas.clear()
            workers.progress.end()
            self._kept_blocks.release()
            release_idle_memory()


def _one_after_another(metas: list[MetaPipeline]) -> list[MetaPipeline]:
    for earlier, later in pairwise(metas[-1].pipelines):
        later.waits_for.append(earlier)
    return metas
