"""Plan the right side of a join: its rows, and what finds them for a left row."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from olap._kernels.join_loops import BlockwiseLoop, NestedLoop
from olap._kernels.join_merge import SortMergeSearch
from olap._kernels.join_probe import Search
from olap._kernels.join_sorted import AsofSearch, IESearch, MergeSearch
from olap._kernels.join_table import JoinBuild, JoinTable
from olap._kernels.memory import Budget
from olap._kernels.pipeline import Run
from olap._kernels.rows import RowLayout
from olap._kernels.sort import SortedRuns
from olap._kernels.spill import SpillFile
from olap.execution import packing
from olap.execution.flows import (
    RUNTIME_FILTERS,
    BuildKey,
    Context,
    Flow,
    RuntimeFilter,
    integer_source,
)
from olap.execution.joins.matching import (
    DROPS_UNMATCHED_LEFT,
    FLAGS_RIGHT,
    ONLY_LEFT,
    Matching,
    Method,
    operand,
)
from olap.execution.pipelines import Sink, Supply, Task
from olap.execution.sorting import Sorter
from olap.plan.expressions import Column, Expression, SortKey, columns_in
from olap.plan.nodes import Sort
from olap.plan.printing import format_expression, format_node
from olap.plan.traversal import expressions_of
from olap.settings import JoinAlgorithm

_FEWEST_TASK_ROWS = 1 << 17  # fewer are linked sooner than two cores pass their lines to and fro
_MOST_TASK_ROWS = 1 << 20  # an interrupt takes effect between tasks
_FILTER_SHARE = 0.5  # keys for more of a scan's rows than this are not worth a filter

_SPILLED_SHARE = 0.2  # of the memory limit, for the partitions that all workers have in hand
_BUFFER_SIZES = 1 << 17, 1 << 24
_FAN_OUTS = 16, 256
_BYTES_A_WRITE = 1 << 15
_BYTES_A_TASK = 1 << 24
_SORTED_BYTES = 48  # for a row's header and its place in a search, besides its columns

_SORTED = {Method.MERGE: MergeSearch, Method.IE: IESearch, Method.ASOF: AsofSearch}


class SpillRoom(NamedTuple):
    """What a join may use once it has spilled. The sizes are each worker's, in bytes."""

    budget: Budget
    new_file: Callable[[str], SpillFile]
    table_size: int
    buffer_size: int  # of the rows that are gathered before they are written
    fan_out: int


def _spill_room(context: Context, matching: Matching) -> SpillRoom:
    settings = context.settings
    table_size = max(int(settings.memory_limit * _SPILLED_SHARE / settings.threads), 1 << 18)
    buffer_size = _clamp(table_size // 2, *_BUFFER_SIZES)
    fan_out = _clamp(buffer_size // _BYTES_A_WRITE, *_FAN_OUTS) if matching.keys else 1
    new_file = partial(SpillFile, context.budget, settings.temp_directory)
    return SpillRoom(context.budget, new_file, table_size, buffer_size, fan_out)


def _clamp(value: int, least: int, most: int) -> int:
    return max(least, min(value, most))


def plan_build(
    context: Context,
    matching: Matching,
    outputs: Collection[Column],
    filters: Sequence[RuntimeFilter],
) -> "BuildSide":
    node = matching.join.right
    read = matching.right.intersection([*outputs, *columns_in(*expressions_of(matching.join))])
    right = context.plan(node, read, filters)
    matching.absorb_test(context.may_be_null)
    merges = context.settings.join_algorithm is JoinAlgorithm.SORT_MERGE
    if merges and matching.method is Method.HASH:
        matching.method = Method.SORT_MERGE
    if not matching.is_sorted:
        build = BuildSide(context, matching, right, outputs)
        build.allow_spilling()
        return build
    first, columns = matching.comparisons[0], [each for each in node.columns if each in read]
    order = (*(SortKey(key.right) for key in matching.keys), SortKey(first.right, first.descending))
    payload = [packing.as_payload(column) for column in columns]
    sorter = Sorter(context, right, order, payload, "a join", _SORTED_BYTES + 16 * len(columns))
    right = sorter.merged(sorter.into_runs(partial(format_node, Sort(node, order))))
    build = BuildSide(context, matching, context.restore(right, columns), outputs)
    if matching.keys:
        (pipeline,) = build.filled.pipelines
        start = partial(_start_sorted, sorter.runs, pipeline.feed.start, build.allow_spilling)
        pipeline.feed = replace(pipeline.feed, start=start)
    return build


def _start_sorted(
    runs: SortedRuns, start: Callable[[Run], Supply], allow_spilling: Callable[[], None], run: Run
) -> Supply:
    """The sort left room for the table if it could. If not, one worker keeps partitions sorted."""
    if not runs.is_spilled:
        return start(run)
    allow_spilling()
    return Supply(start(run).open, 1)


class BuildSide:
    """`fields` says where the table's rows hold each column and operand."""

    def __init__(
        self, context: Context, matching: Matching, right: Flow, outputs: Collection[Column]
    ) -> None:
        self.matching = matching
        self.nullable = context.nullable & matching.right
        self.fields: dict[Expression, int] = {}
        self._scan_sizes: dict[int, list[float]] = {}  # for each key that filters scans
        keys, flags_rows = matching.keys, matching.join.kind in FLAGS_RIGHT
        key_fields = []
        for number, key in enumerate(keys):
            has_nulls = context.may_be_null(key.right)
            key_fields.append((packing.as_key(key.right).type, has_nulls and key.nulls_match))
            loses_nulls = has_nulls and flags_rows and not key.nulls_match
            if packing.is_own_key(key.right.type) and not loses_nulls:
                self.fields[key.right] = number
        wanted = [c for c in [*outputs, *columns_in(*matching.tests)] if c in matching.right]
        operands = [operand(each.right) for each in matching.comparisons]
        payload = [each for each in dict.fromkeys([*wanted, *operands]) if each not in self.fields]
        self.fields |= {each: len(keys) + i for i, each in enumerate(payload)}

        held = [(packing.as_payload(each).type, context.may_be_null(each)) for each in payload]
        layout = RowLayout(key_fields, held, context.budget)
        self.table = table = JoinTable(layout, context.budget, tracks_matches=flags_rows)
        self.room = room = _spill_room(context, matching)
        self.allow_spilling = partial(
            table.allow_spilling, room.new_file("a join"), room.fan_out, room.buffer_size
        )
        self._operands = [self.fields[each] for each in operands]
        self.search = self.search_in(table)
        inputs = [*(packing.as_key(key.right) for key in keys), *map(packing.as_payload, payload)]
        program, _, calls_library = context.compile(inputs, right)
        needs_rows = matching.join.kind not in ONLY_LEFT or bool(matching.tests)
        finish = partial(_finish, table, self.search, self._scan_sizes, needs_rows)
        label = partial(_label, [key.right for key in keys], payload)
        sink = Sink(label, lambda _: JoinBuild(table, program), finish, calls_library)
        self.filled = right.into(sink)

    def runtime_filters(self, context: Context) -> list[RuntimeFilter]:
        """For the left side's scans."""
        drops_rows = self.matching.join.kind in DROPS_UNMATCHED_LEFT
        if not drops_rows or not context.allows(RUNTIME_FILTERS):
            return []
        filters = []
        for number, key in enumerate(self.matching.keys):
            column, values = integer_source(key.left), self.table.key_set(number)
            if column is not None and values is not None:
                keys = BuildKey(self.filled, values, self._scan_sizes.setdefault(number, []))
                filters.append(RuntimeFilter(column, keys))
        return filters

    def search_in(self, table: JoinTable) -> Search | None:
        """For this side's table, or a page of it. None for a hash join."""
        method = self.matching.method
        compared = list(zip(self._operands, self.matching.comparisons, strict=True))
        if method in _SORTED:
            bounds = [(field, each.descending, "=" in each.name) for field, each in compared]
            return _SORTED[method](table, bounds)
        if method is Method.NESTED_LOOP:
            return NestedLoop([(field, each.name) for field, each in compared])
        if method is Method.SORT_MERGE:
            return SortMergeSearch(table)
        return None if self.matching.keys else BlockwiseLoop()


def indexing(page: JoinTable, search: Search | None) -> Iterator[Task]:
    """What one worker must do, in order, before it probes rows that it has read back."""
    return chain.from_iterable(_finish(page, search, {}, True, 1))


def _label(keys: Sequence[Expression], payload: Sequence[Expression]) -> str:
    on = " on " + ", ".join(map(format_expression, keys)) if keys else ""
    return f"Build join table{on} [{', '.join(map(format_expression, payload))}]"


def _finish(
    table: JoinTable,
    search: Search | None,
    scan_sizes: dict[int, list[float]],
    needs_rows: bool,
    threads: int,
) -> Iterator[list[Task]]:
    if table.has_spilled:
        parts = 1 if isinstance(search, MergeSearch) else 1 + table.size // _BYTES_A_TASK
        yield [partial(table.spill, part, parts) for part in range(parts)]
        table.free_rows()
        return
    parts = max(1, min(threads, table.count // _FEWEST_TASK_ROWS), table.count // _MOST_TASK_ROWS)
    least_scan = table.count / _FILTER_SHARE
    wanted = [key for key, sizes in scan_sizes.items() if any(size >= least_scan for size in sizes)]
    if search is None or wanted:
        table.allocate_key_sets(wanted)
        yield [partial(table.fill_key_sets, part, parts) for part in range(parts)]
    table.release_index_room()
    if isinstance(search, MergeSearch):
        yield [search.prepare]
    elif isinstance(search, SortMergeSearch):
        yield [search.distribute]
        yield [partial(search.sort, part, parts) for part in range(parts)]
    elif search is None and (needs_rows or not table.is_dense):
        table.allocate_directory()
        yield [partial(table.link, part, parts) for part in range(parts)]
