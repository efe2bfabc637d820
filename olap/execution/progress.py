"""How much of a running query is done: a guess, worked out only when someone asks."""

import math
from collections.abc import Sequence

from olap._kernels.pipeline import Run
from olap.execution.pipelines import MetaPipeline, Pipeline, Supply

# The pipelines that read no table, all together, against those that do.
_LATER_WORK = 0.25


class Progress:
    def __init__(self) -> None:
        self._pipelines: list[Pipeline] = []
        self._reading: dict[Pipeline, tuple[Run, Supply]] = {}
        self._done: set[Pipeline] = set()
        self._rows_done = 0

    @property
    def is_running(self) -> bool:
        return bool(self._pipelines)

    def begin(self, metas: Sequence[MetaPipeline]) -> None:
        self._pipelines = [pipeline for meta in metas for pipeline in meta.pipelines]

    def end(self) -> None:
        """Let go of the pipelines, which hold the query's memory."""
        rows = self.rows_read()
        self._pipelines, self._reading, self._done, self._rows_done = [], {}, set(), rows

    def note_start(self, pipeline: Pipeline, run: Run, supply: Supply) -> None:
        self._reading[pipeline] = run, supply

    def note_end(self, pipeline: Pipeline) -> None:
        self._done.add(pipeline)
        if reading := self._reading.pop(pipeline, None):
            self._rows_done += _rows_read(pipeline, *reading)

    def rows_read(self) -> int:
        """Of tables, so far. A morsel counts once it is claimed, as one of the average size."""
        reading = self._reading.copy().items()
        return self._rows_done + sum(_rows_read(each, *state) for each, state in reading)

    def rows_in_all(self) -> int:
        """The estimate of what a running query has to read."""
        return int(sum(filter(math.isfinite, [each.feed.rows() for each in self._pipelines])))

    def share(self) -> float:
        """From 0 to 1. A table's pipeline weighs as much as the table has rows."""
        sizes = {each: each.feed.rows() + 1 for each in self._pipelines}
        tables = list(filter(math.isfinite, sizes.values()))
        later = _LATER_WORK * max(1, sum(tables)) / max(1, len(sizes) - len(tables))
        weights = {each: size if math.isfinite(size) else later for each, size in sizes.items()}
        done = sum(weight * self._share_of(each, sizes[each]) for each, weight in weights.items())
        return done / max(sum(weights.values()), _LATER_WORK)

    def work_ahead(self) -> float:
        """How many times what it has done a running pipeline has yet to do, at the least."""
        shares = [self._share_of(each, each.feed.rows() + 1) for each in list(self._reading)]
        return 1 / max(shares) - 1 if any(shares) else 0

    def _share_of(self, pipeline: Pipeline, rows: float) -> float:
        if (reading := self._reading.get(pipeline)) is None:
            return pipeline in self._done
        run, supply = reading
        if supply.morsels is None:
            return min(1, supply.rows_read() / rows)
        # The last that was claimed is still being worked on.
        return max(0, min(run.claimed, supply.morsels) - 1) / max(1, supply.morsels)


def _rows_read(pipeline: Pipeline, run: Run, supply: Supply) -> int:
    if supply.morsels is None:
        return supply.rows_read()
    rows = pipeline.feed.rows()
    share = min(run.claimed, supply.morsels) / max(1, supply.morsels)
    return round(rows * share) if math.isfinite(rows) else 0
