"""Sort a flow's rows, for any operator that needs them in order.

The runs stay in memory if they fit. Otherwise all go to disk, and are merged there until the
workers can read what is left with a buffer for each run.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice

from olap._kernels import sort
from olap._kernels.cutoff import Cutoff
from olap._kernels.pipeline import Run
from olap._kernels.rows import RowLayout
from olap.execution.flows import Context, Flow
from olap.execution.pipelines import Feed, Label, MetaPipeline, Sink, Supply, Task
from olap.jit.comparators import comparators_for
from olap.plan.expressions import Column, Expression, SortKey
from olap.types import BLOB

# The share of the memory limit for the buffers of all workers that merge.
_MERGE_SHARE = 1 / 6
# Rather than merge fewer runs at once than this, fewer workers merge.
_LEAST_FAN_IN = 16


class Sorter:
    """Sorts by `keys`, and carries `payload`, none of which is nested.

    `owner` names the operator in the log and in errors. If the runs stay in memory, their reader
    will take `reader_bytes` more for each row.
    """

    def __init__(
        self,
        context: Context,
        flow: Flow,
        keys: Sequence[SortKey],
        payload: Sequence[Expression],
        owner: str,
        reader_bytes: int = 0,
    ) -> None:
        self._flow, self._budget, self._threads = flow, context.budget, context.settings.threads
        self._jit, self._order = context.compiler.jit, keys
        self._types = [each.type for each in payload]
        fields = [(each.type, context.may_be_null(each)) for each in payload]
        directions = [
            (k.descending, k.nulls_first, context.may_be_null(k.expression)) for k in keys
        ]
        self.layout = RowLayout([(BLOB, False)], fields, context.budget)
        self.runs = sort.SortedRuns(
            self.layout, directions, context.spill_file(owner), reader_bytes
        )
        self._keys = context.compile([key.expression for key in keys], flow)
        self._payload = context.compile(payload, flow)

    def into_runs(self, label: Label) -> MetaPipeline:
        open_sink = partial(sort.Sort, self.runs, self._keys.program, self._payload.program)
        return self._flow.into(Sink(label, open_sink, self._finish, self._calls_library))

    def into_files(self, label: Label) -> MetaPipeline:
        """For a reader that takes only runs on disk."""
        self.runs.spill()
        return self.into_runs(label)

    def into_first_rows(self, label: Label, count: int, cutoff: Cutoff) -> MetaPipeline:
        """The runs will begin with the first `count` rows, but may lack others."""
        programs = self._keys.program, self._payload.program
        open_sink = partial(sort.TopN, self.runs, *programs, count, cutoff)
        comparator = comparators_for(self._jit, self._order, self._budget)
        return self._flow.into(
            Sink(label, lambda _: open_sink(comparator()), self._finish, self._calls_library)
        )

    def merged(self, filled: MetaPipeline) -> Flow:
        """The payload, in order."""

        def start(run: Run) -> Supply:
            if self.runs.is_spilled:
                return Supply(partial(sort.SpilledScan, self.runs.spilled), self.merging_workers())
            return Supply(partial(sort.SortedScan, self.runs), self.runs.close(run.vector_size))

        columns = [Column("sorted", type_) for type_ in self._types]
        return Flow.of(Feed(lambda: "Merge sorted runs", start), columns, [filled])

    def merging_workers(self) -> int:
        """How many can read the runs on disk at once."""
        spilled = self.runs.spilled
        affordable = self._buffers() // max(len(spilled.runs), 1)
        return max(min(affordable, len(spilled.splitters) + 1, self._threads), 1)

    @property
    def _calls_library(self) -> bool:
        return self._keys.calls_library or self._payload.calls_library

    def _buffers(self) -> int:
        return max(int(_MERGE_SHARE * self._budget.limit) // self.runs.spilled.buffer_size, 2)

    def _finish(self, threads: int) -> Iterator[Sequence[Task]]:
        if not self.runs.is_spilled:
            return
        spilled = self.runs.spilled
        yield [self.runs.spill] * threads
        while True:
            buffers = self._buffers()
            fan_in = min(max(buffers // threads, _LEAST_FAN_IN), buffers)
            if len(spilled.runs) <= fan_in:
                break
            sizes = _next_merges(len(spilled.runs), fan_in)
            yield from self._merge_neighbours(sizes, buffers // fan_in)
        spilled.splitters = spilled.find_splitters()

    def _merge_neighbours(self, sizes: Sequence[int], workers: int) -> Iterator[Sequence[Task]]:
        """Only neighbours are merged, which keeps ties in order."""
        spilled, runs = self.runs.spilled, iter(self.runs.spilled.runs)
        groups = [list(islice(runs, size)) for size in sizes]
        pending = iter(groups)

        def merge() -> None:
            for group in pending:
                group[:] = [spilled.merge(group, self.runs.cancellation)]

        yield [merge] * min(workers, len(groups))
        spilled.runs = [*chain(*groups, runs)]


def _next_merges(runs: int, fan_in: int) -> list[int]:
    """How many runs each merge of a pass takes: no more than it needs to leave `fan_in`."""
    sizes: list[int] = []
    excess = runs - fan_in
    while excess > 0 and runs > 1:
        sizes.append(min(fan_in, excess + 1, runs))
        excess, runs = excess - sizes[-1] + 1, runs - sizes[-1]
    return sizes
