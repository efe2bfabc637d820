"""Turn pipelines into jobs: give each worker its chain of operators, and run it."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from time import perf_counter
from typing import NamedTuple

from olap._kernels.memory import Budget
from olap._kernels.pipeline import Meter, Operator, Run, Signal, Source
from olap.execution.pipelines import MetaPipeline, Pipeline, Supply, Task
from olap.execution.progress import Progress
from olap.execution.scheduler import Job
from olap.settings import Settings
from olap.threads import submit

# A library call costs about 100 µs however few rows it gets, so its pipeline takes larger vectors.
_LIBRARY_FACTOR = 8
_LARGEST_VECTOR = 1 << 16


def vector_size(pipeline: Pipeline, meta: MetaPipeline, settings: Settings) -> int:
    parts = [pipeline.feed.calls_library, meta.sink.calls_library]
    if any(parts) or any(stage.calls_library for stage in pipeline.stages):
        return min(settings.vector_size * _LIBRARY_FACTOR, _LARGEST_VECTOR)
    return settings.vector_size


def largest_vector(metas: Sequence[MetaPipeline], settings: Settings) -> int:
    return max(vector_size(each, meta, settings) for meta in metas for each in meta.pipelines)


class Leg(NamedTuple):
    """A pipeline from its `first` stage on, up to its sink or the next detour."""

    pipeline: Pipeline
    first: int
    start: Callable[[Run], Supply]
    openers: list[Callable[[], Operator]]


@dataclass
class Workers:
    """Runs the pipelines of one query."""

    settings: Settings
    budget: Budget
    cancellation: Signal
    progress: Progress = field(default_factory=Progress)

    def jobs(self, metas: Sequence[MetaPipeline]) -> list[Job]:
        jobs: dict[MetaPipeline | Pipeline, Job] = {}
        for meta in metas:
            jobs[meta] = Job(self.finish(meta))
            for number, pipeline in enumerate(meta.pipelines):
                jobs[pipeline] = Job(self._start(meta, number))
                jobs[meta].wait_for(jobs[pipeline])
                for awaited in dict.fromkeys(pipeline.waits_for):
                    jobs[pipeline].wait_for(jobs[awaited])
        return list(jobs.values())

    def run_here(self, metas: Sequence[MetaPipeline]) -> None:
        """For a task that runs pipelines of its own. Only parallel work wakes other threads."""
        for meta in metas:
            starts = [self._start(meta, number) for number in range(len(meta.pipelines))]
            phases = itertools.chain(*starts, self.finish(meta))
            while not self.cancellation.is_set and (tasks := next(phases, None)) is not None:
                _run_together(tasks, self.settings.threads)

    def open_chains(self, meta: MetaPipeline) -> list[Source]:
        """For each pipeline one worker's source, attached to its operators. None if any is cut."""
        if any(stage.detour() for pipeline in meta.pipelines for stage in pipeline.stages):
            return []
        sources = []
        for number, pipeline in enumerate(meta.pipelines):
            run = self._open_run(pipeline, meta)
            sources.append(pipeline.feed.start(run).open())
            connect([sources[-1], *(each() for each in _openers(meta, number))], run)
        return sources

    def finish(self, meta: MetaPipeline) -> Iterator[Sequence[Task]]:
        yield from meta.sink.finish(self.settings.threads)

    def drive(self, leg: Leg, run: Run, source: Source, rest: list[Operator]) -> None:
        connect([source, *rest], run)
        source.drain()
        for operator in rest:
            operator.finish()

    def _open_run(self, pipeline: Pipeline, meta: MetaPipeline) -> Run:
        return Run(self.budget, vector_size(pipeline, meta, self.settings), self.cancellation)

    def _start(self, meta: MetaPipeline, number: int) -> Iterator[Sequence[Task]]:
        pipeline = meta.pipelines[number]
        for leg in _legs(meta, number):
            run = self._open_run(pipeline, meta)
            supply = leg.start(run)
            self.progress.note_start(pipeline, run, supply)
            workers = 1 if pipeline.serial else self.settings.threads
            if supply.morsels is not None:
                workers = min(workers, supply.morsels)
            yield [partial(self._work, leg, run, supply)] * workers
        self.progress.note_end(pipeline)
        for task in pipeline.afterwards:
            task()

    def _work(self, leg: Leg, run: Run, supply: Supply) -> None:
        self.drive(leg, run, supply.open(), [each() for each in leg.openers])


def _openers(meta: MetaPipeline, number: int) -> list[Callable[[], Operator]]:
    stages = meta.pipelines[number].stages
    return [*(stage.open for stage in stages), partial(meta.sink.open, number)]


def _legs(meta: MetaPipeline, number: int) -> Iterator[Leg]:
    pipeline, openers = meta.pipelines[number], _openers(meta, number)
    first, start = 0, pipeline.feed.start
    for place, stage in enumerate(pipeline.stages):
        if (detour := stage.detour()) is not None:
            yield Leg(pipeline, first, start, [*openers[first:place], detour.open])
            first, start = place + 1, detour.resume
    yield Leg(pipeline, first, start, openers[first:])


def _run_together(tasks: Sequence[Task], threads: int) -> None:
    pending = iter(tasks)

    def work() -> None:
        for task in pending:
            task()

    others = [submit(work) for _ in range(min(len(tasks), threads) - 1)]
    try:
        work()
    finally:
        wait(others)
    for other in others:
        other.result()


class MeteredWorkers(Workers):
    """Workers that count the rows out of each operator, and the time in it over all threads."""

    def __init__(self, settings: Settings, budget: Budget, cancellation: Signal) -> None:
        super().__init__(settings, budget, cancellation)
        # For each worker, its whole time, and its leg's first stage and the meter before each.
        self._samples: dict[Pipeline, list[tuple[float, int, list[Meter]]]] = defaultdict(list)
        self._finishing: dict[Pipeline, list[float]] = defaultdict(list)

    def finish(self, meta: MetaPipeline) -> Iterator[Sequence[Task]]:
        def timed(task: Task) -> None:
            start = perf_counter()
            task()
            self._finishing[meta.pipelines[-1]].append(perf_counter() - start)

        for tasks in super().finish(meta):
            yield [partial(timed, task) for task in tasks]

    def drive(self, leg: Leg, run: Run, source: Source, rest: list[Operator]) -> None:
        meters = [Meter() for _ in rest]
        chain: list[Operator] = [source]
        for meter, operator in zip(meters, rest, strict=True):
            chain += [meter, operator]
        connect(chain, run)
        start = perf_counter()
        source.drain()
        drained = perf_counter()
        for operator in rest:
            operator.finish()
        self._finishing[leg.pipeline].append(perf_counter() - drained)
        self._samples[leg.pipeline].append((drained - start, leg.first, meters))

    def notes(self, pipeline: Pipeline) -> list[str]:
        rows = [0] * (len(pipeline.stages) + 1)
        seconds = [0.0] * (len(rows) + 1)  # each of these includes all that follows it
        for total, first, meters in self._samples[pipeline]:
            for link in range(first + 1):
                seconds[link] += total
            for link, meter in enumerate(meters, first):
                rows[link] += meter.rows
                seconds[link + 1] += meter.seconds
        seconds.append(-sum(self._finishing[pipeline]))
        return [
            f"  ({count:,} rows, {1000 * (own - later):,.1f} ms)"
            for count, (own, later) in zip([*rows, rows[-1]], pairwise(seconds), strict=True)
        ]


def connect(chain: Sequence[Operator], run: Run) -> None:
    for operator, following in zip(chain, [*chain[1:], None], strict=True):
        operator.attach(run, following)
