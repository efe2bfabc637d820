"""Run a join whose table went to disk.

The left rows are divided as the right ones were, and each pair of partitions is a morsel. One whose
right rows are still too many is split again, and its commonest key set apart. Should that key alone
be too big, a sort-merge join reads its rows a page at a time.

Invariant: a left row meets all its candidates within one push of a probe, so the probes of all
kinds work as they do in memory. A right row is in one partition, which one worker joins once.
"""

import math
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from olap._kernels.join_merge import PagedSearch, SortMergeSearch
from olap._kernels.join_partitions import (
    ChainSource,
    NumberingSink,
    Outlet,
    Partition,
    Partitions,
    PartitionScan,
    PartitionSink,
)
from olap._kernels.join_probe import Probe, Search
from olap._kernels.join_table import JoinTable
from olap._kernels.pipeline import Operator, Run, Source
from olap._kernels.program import Program
from olap._kernels.rows import RowLayout
from olap._kernels.streaming import Compute
from olap.execution import packing
from olap.execution.joins.building import BuildSide, indexing
from olap.execution.joins.left_order import NUMBERS, LeftOrder
from olap.execution.joins.matching import DROPS_UNMATCHED_LEFT
from olap.execution.pipelines import Detour, Supply
from olap.execution.programs import Compiler
from olap.execution.workers import connect
from olap.plan.expressions import Column

OpenProbe: TypeAlias = Callable[[JoinTable, Search | None], Probe]
OpenRowScan: TypeAlias = Callable[[JoinTable], Source]

_DIRECTORY_BYTES = 24  # for each row, at most


class LeftSide(NamedTuple):
    """The left rows' `columns`, what computes their `keys`, and the operator that takes them."""

    columns: Sequence[Column]
    keys: Program
    open_probe: OpenProbe
    numbers: Sequence[Column] = ()  # the columns that the rows gain as they spill


class Probing:
    """The probe of a join that returns no unmatched right rows. Each pipeline joins its own."""

    def __init__(self, build: BuildSide, left: LeftSide) -> None:
        self._build, self._left = build, left

    def open(self) -> Operator:
        build = self._build
        if build.table.has_spilled:  # and has no keys to divide it by
            return _paged_probe(build, self._left, build.table.overflow.partition(0))
        return self._left.open_probe(build.table, build.search)

    def detour(self) -> Detour | None:
        if not (self._build.table.has_spilled and self._build.matching.keys):
            return None
        return self._partitioned()

    def _partitioned(self) -> Detour:
        spilled = _SpilledJoin(self._build, self._left, None)
        return Detour(spilled.open_sink, spilled.start)


class OrderedProbing(Probing):
    """The same for a sorted left side. `open_numbered` opens a probe that passes on the NUMBERS."""

    def __init__(
        self, build: BuildSide, left: LeftSide, open_numbered: OpenProbe, order: LeftOrder
    ) -> None:
        super().__init__(build, left)
        self._open_numbered, self._order = open_numbered, order

    def _partitioned(self) -> Detour:
        numbered = self._left._replace(open_probe=self._open_numbered, numbers=NUMBERS)
        spilled = _SpilledJoin(self._build, numbered, None)
        return Detour(spilled.open_sink, partial(self._order.start, spilled.start))


class FlagProbing:
    """The probe of a join that flags right rows, and the pipeline after it that emits those.

    If the table has spilled, the probe only gathers the left rows, and that pipeline does the join.
    """

    def __init__(self, build: BuildSide, left: LeftSide, open_row_scan: OpenRowScan) -> None:
        self._build, self._left, self._open_row_scan = build, left, open_row_scan
        self._spilled: _SpilledJoin | None = None
        self._lock = threading.Lock()

    def open(self) -> Operator:
        if self._build.table.has_spilled:
            return self._spilled_join().open_sink()
        return self._left.open_probe(self._build.table, self._build.search)

    def detour(self) -> Detour | None:
        if not self._build.table.has_spilled:
            return None
        return Detour(self.open, lambda _: Supply(Source, 0))

    def start_right_rows(self, run: Run) -> Supply:
        if self._build.table.has_spilled:
            return self._spilled_join().start(run)
        return Supply(partial(self._open_row_scan, self._build.table), None)

    def _spilled_join(self) -> "_SpilledJoin":
        with self._lock:
            if self._spilled is None:
                self._spilled = _SpilledJoin(self._build, self._left, self._open_row_scan)
            return self._spilled


def _paged_probe(build: BuildSide, left: LeftSide, rows: Partition) -> Probe:
    page = build.table.blank_page()
    search = build.search_in(page) or SortMergeSearch(page)
    return left.open_probe(page, PagedSearch(rows, page, search))


class _Morsel(NamedTuple):
    """A worker's pair of top-level partitions, while it is joined."""

    run: Run
    outlet: Outlet

    @property
    def is_over(self) -> bool:
        return self.outlet.has_had_enough or self.run.signal.is_set

    def drain(self, source: Source, *operators: Operator) -> None:
        if not self.is_over:
            run = Run(self.run.budget, self.run.vector_size, self.run.signal)
            connect([source, *operators, self.outlet], run)
            source.drain()


class _SpilledJoin:
    def __init__(self, build: BuildSide, left: LeftSide, open_row_scan: OpenRowScan | None) -> None:
        self._build, self._left, self._open_row_scan = build, left, open_row_scan
        self._room = room = build.room
        # Packing needs no constants, so this compiler's are never repeated.
        compiler = Compiler(room.budget)
        columns = [*left.columns, *left.numbers]
        held = [packing.stand_in(column) for column in columns]
        unpacked = [packing.unpack(h, c.type) for h, c in zip(held, columns, strict=True)]
        packed = [packing.as_payload(column) for column in left.columns]
        self._pack = compiler.compile(packed, left.columns).program
        self._unpack = compiler.compile(unpacked, held).program
        layout = RowLayout([], [(column.type, True) for column in held], room.budget)
        file = room.new_file("the other side of a join")
        self._left_rows = Partitions(file, layout, layout.size, room.fan_out)

    def open_sink(self) -> Operator:
        layout, keys = self._build.table.layout, self._left.keys
        sink = NumberingSink if self._left.numbers else PartitionSink
        return sink(self._left_rows, layout, keys, self._pack, self._room.buffer_size)

    def start(self, run: Run) -> Supply:
        def make(number: int, outlet: Outlet) -> None:
            left = self._left_rows.partition(number)
            self._join(_Morsel(run, outlet), self._build.table.overflow.partition(number), left, 1)

        morsels = self._room.fan_out + 1  # the last has the right rows with a NULL key
        return Supply(partial(ChainSource, make, morsels), morsels)

    def _join(self, morsel: _Morsel, right: Partition, left: Partition, level: int) -> None:
        room = self._room
        if not (left.count and self._build.matching.keys) or _footprint(right) <= room.table_size:
            self._join_whole(morsel, right, left)
            return
        fan_out = min(math.ceil(2 * _footprint(right) / room.table_size), room.fan_out)
        # Closing a file of its own frees the disk much sooner than punching holes in a shared one.
        file = room.new_file("a partition of a join")
        how = file, fan_out, level, right.commonest_hash, room.buffer_size, morsel.run
        pairs = zip(right.split(*how), left.split(*how), strict=True)
        for number, (right_part, left_part) in enumerate(pairs):
            if morsel.is_over:
                return
            if number < fan_out:
                self._join(morsel, right_part, left_part, level + 1)
            else:
                self._join_whole(morsel, right_part, left_part)

    def _join_whole(self, morsel: _Morsel, right: Partition, left: Partition) -> None:
        build = self._build
        if not right.count and build.matching.join.kind in DROPS_UNMATCHED_LEFT:
            return
        # An ASOF join cannot go by pages, and so must try to hold a key however big it is.
        if left.count and (_footprint(right) <= self._room.table_size or build.matching.is_sorted):
            table = build.table.blank_page()
            table.read(right, morsel.run)
            search = build.search_in(table)
            for task in indexing(table, search):
                if not morsel.is_over:
                    task()
            self._probe(morsel, left, self._left.open_probe(table, search))
            if self._open_row_scan is not None:
                morsel.drain(self._open_row_scan(table))
            return
        if left.count:
            self._probe(morsel, left, _paged_probe(build, self._left, right))
        if self._open_row_scan is not None:
            table = build.table.blank_page()
            for rows in right.slices(self._room.buffer_size):
                if not morsel.is_over:
                    table.read(rows, morsel.run)
                    morsel.drain(self._open_row_scan(table))

    def _probe(self, morsel: _Morsel, left: Partition, probe: Probe) -> None:
        morsel.drain(PartitionScan(left), Compute(self._unpack), probe)


def _footprint(rows: Partition) -> int:
    return rows.size + _DIRECTORY_BYTES * rows.count
