"""The physical plan: pipelines, grouped by their sink, and what each must wait for.

Nothing here runs. A pipeline's parts say how to make one worker's operators, so the whole schedule
can be printed without touching a row.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from olap._kernels.pipeline import Operator, Run, Source

Task: TypeAlias = Callable[[], None]
# Each list of tasks may run in parallel, once all of the list before it are done.
Phases: TypeAlias = Iterable[Sequence[Task]]
# Called only for EXPLAIN, since writing out expressions takes time.
Label: TypeAlias = Callable[[], str]


class Supply(NamedTuple):
    """A source that is ready to be read."""

    open: Callable[[], Source]  # for one worker
    morsels: int | None  # None if unknown
    rows_read: Callable[[], int] = lambda: 0  # so far, where the morsels are unknown


@dataclass(frozen=True)
class Feed:
    """Where a pipeline's rows come from."""

    label: Label
    start: Callable[[Run], Supply]  # called once, when all that the pipeline waits for is done
    calls_library: bool = False
    rows: Callable[[], float] = lambda: math.inf  # a table's estimate; otherwise unknown


class Detour(NamedTuple):
    """A stage must see all of its input after all, and so cuts its pipeline in two."""

    open: Callable[[], Operator]  # the sink of the first part, for one worker
    resume: Callable[[Run], Supply]  # the source of the second


@dataclass(frozen=True)
class Stage:
    """A streaming operator."""

    label: Label
    open: Callable[[], Operator]  # for one worker
    calls_library: bool = False
    detour: Callable[[], Detour | None] = lambda: None  # asked each time that the pipeline starts


@dataclass(frozen=True)
class Sink:
    """Where the rows of one or more pipelines end."""

    label: Label
    open: Callable[[int], Operator]  # for one worker of the sink's n-th pipeline
    # The work that is left when all rows are in. It may be a generator that looks at the rows.
    finish: Callable[[int], Phases] = lambda threads: ()
    calls_library: bool = False


@dataclass(eq=False)
class Pipeline:
    feed: Feed
    stages: list[Stage] = field(default_factory=list)
    waits_for: list[MetaPipeline | Pipeline] = field(default_factory=list)
    serial: bool = False  # one worker, which so sees the rows in order
    afterwards: list[Task] = field(default_factory=list)  # free what only its operators needed


@dataclass(eq=False)
class MetaPipeline:
    """Pipelines that share a sink. It is done when they are, and the sink has finished."""

    pipelines: list[Pipeline]
    sink: Sink


def in_running_order(root: MetaPipeline, done: Sequence[MetaPipeline] = ()) -> list[MetaPipeline]:
    """`root` and all that it waits for but `done`, each after those that it waits for itself."""
    ordered = dict.fromkeys(done)
    pending = [(root, _children(root))]
    while pending:
        meta, children = pending[-1]
        child = next((each for each in children if each not in ordered), None)
        if child is None:
            ordered[meta] = None
            pending.pop()
        else:
            pending.append((child, _children(child)))
    return list(ordered)[len(done) :]


def _children(meta: MetaPipeline) -> Iterator[MetaPipeline]:
    for pipeline in meta.pipelines:
        yield from (each for each in pipeline.waits_for if isinstance(each, MetaPipeline))


def describe(
    metas: Sequence[MetaPipeline],
    notes: Callable[[Pipeline], Sequence[str]] | None = None,
) -> str:
    """The schedule as text. `notes` has a remark for a pipeline's feed, each stage and its sink."""
    pipelines = [pipeline for meta in metas for pipeline in meta.pipelines]
    numbers = {pipeline: number for number, pipeline in enumerate(pipelines, 1)}
    lines = []
    for meta in metas:
        for pipeline in meta.pipelines:
            awaited = {
                numbers[each]
                for target in pipeline.waits_for
                for each in (target.pipelines if isinstance(target, MetaPipeline) else [target])
                if each in numbers
            }
            heading = f"Pipeline {numbers[pipeline]}"
            if awaited:
                heading += f" after {', '.join(map(str, sorted(awaited)))}"
            lines.append(heading + (" on one thread" if pipeline.serial else ""))
            labels = [pipeline.feed.label, *(s.label for s in pipeline.stages), meta.sink.label]
            remarks = notes(pipeline) if notes else [""] * len(labels)
            for label, note in zip(labels, remarks, strict=True):
                first, *rest = label().split("\n")
                lines += [f"  {first}{note}", *rest]
    return "\n".join(lines)
