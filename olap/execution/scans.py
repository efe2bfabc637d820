"""Plan scans: of tables, of buffered rows and of VALUES."""

import math
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import count, pairwise
from typing import Any

import pyarrow as pa

from olap._kernels.arrow_reader import Chunks
from olap._kernels.cutoff import WithinCutoff
from olap._kernels.key_set import MayBeKey
from olap._kernels.parquet_columns import ChunkRows
from olap._kernels.part_scan import Granules, PartScan
from olap._kernels.piece_scan import PieceScan
from olap._kernels.pipeline import Run
from olap._kernels.program import Program
from olap._kernels.scan import MemoryScan, Morsels, ScanFilter
from olap._kernels.streaming import ValuesSource
from olap.execution.buffers import SpillingBuffer
from olap.execution.flows import BestFirst, Context, Flow, RuntimeFilter
from olap.execution.pipelines import Feed, Label, MetaPipeline, Supply
from olap.execution.programs import fold
from olap.execution.scan_conditions import bundle, range_of
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import table_of
from olap.plan.clustering import ClusteredTable
from olap.plan.expressions import Column, Expression, columns_in
from olap.plan.nodes import Scan, Values
from olap.plan.printing import format_node
from olap.plan.table import Bound, PagedRows, PieceRows, Scannable
from olap.types import UBIGINT, Kind, Physical, Type

_KEY_TEST_COST, _RANGE_TEST_COST = 3, 0.5  # in the units of `Compiled.cost`


def plan_scan(
    context: Context, scan: Scan, needed: Collection[Column], filters: Sequence[RuntimeFilter]
) -> Flow:
    table, positions, lookup = scan.table, scan.positions, context.lookups.pop(scan, None)
    context.nullable.update(c for c, position in positions.items() if table.may_hold_null(position))
    outputs = [column for column in scan.columns if column in needed]
    reader = _Reader(context, outputs, scan.filters, filters, table.estimate_rows)
    order = context.scan_orders.pop(scan, None)
    if isinstance(order, BestFirst) and order.stops_early:
        reader.add_cutoff(order)

    def open_table() -> Scannable:
        bounds = [Bound(positions[column], low, high) for column, low, high in reader.ranges()]
        columns = [positions[column] for column in reader.columns]
        if lookup is not None:
            return lookup.narrow().scan(columns, bounds)
        if order is None or not isinstance(table, ClusteredTable):
            return table.scan(columns, bounds)
        if isinstance(order, BestFirst):
            return table.scan_best_first(columns, bounds, positions[order.column], order.cutoff)
        return table.scan_by_ranges(columns, bounds, positions[order.column])

    def label() -> str:
        if lookup is not None:
            names = ", ".join(column.name for column in lookup.columns)
            return f"{format_node(scan)} by its index if the join has few values of {names}"
        if order is None:
            return format_node(scan)
        how = "in ranges of"
        if isinstance(order, BestFirst):
            how = "up to the top-N's cutoff on" if order.stops_early else "best first by"
        return f"{format_node(scan)} {how} {order.column.name}"

    return reader.flow(label, open_table, waits_for=[])


def plan_values(context: Context, values: Values, needed: Collection[Column]) -> Flow:
    kept = {column: i for i, column in enumerate(values.columns) if column in needed}
    cells = [[fold(row[i]).value for row in values.rows] for i in kept.values()]
    context.nullable.update(c for c, column in zip(kept, cells, strict=True) if None in column)
    types = [column.type for column in kept]
    # The one source holds the strings that later operators may point to.
    source = ValuesSource(cells, types, len(values.rows), context.budget)
    return Flow.of(Feed(partial(format_node, values), lambda _: Supply(lambda: source, 1)), kept)


def scan_in_memory(
    context: Context,
    label: Label,
    open_table: Callable[[], pa.Table | Iterator[Callable[[], pa.Table]]],
    columns: list[Column],
    waits_for: list[MetaPipeline],
) -> Flow:
    """Scan a table, or pieces of one, of exactly these columns, made of what pipelines left."""
    return _Reader(context, columns, (), (), lambda: math.inf).flow(label, open_table, waits_for)


class Buffered:
    """The rows of a flow, collected in order so that they can be scanned any number of times."""

    def __init__(self, context: Context, flow: Flow, name: str) -> None:
        self._name = name
        self.columns = list(flow.columns)
        self._nullable = context.nullable.intersection(flow.columns)
        schema = pa.schema([(column.name, arrow_type(column.type)) for column in flow.columns])
        self._buffer = SpillingBuffer(schema, context.budget, context.spill_file("a buffer"))
        self.filled = flow.into(self._buffer.sink(f"Buffer {name}"))

    def __len__(self) -> int:
        return len(self._buffer)

    @property
    def is_spilled(self) -> bool:
        return self._buffer.is_spilled

    def table(self) -> pa.Table:
        """All rows at once, which is only for those that have not spilled."""
        return self._buffer.table()

    def slice(self, start: int, stop: int) -> pa.Table:
        return self._buffer.slice(start, stop)

    def cuts(self) -> list[int]:
        """Where slices are cheapest to end, from 0 to the number of rows."""
        return self._buffer.cuts

    def read(
        self, context: Context, sources: dict[Column, Column], filters: Sequence[RuntimeFilter]
    ) -> Flow:
        """A flow with a column for each of `sources`, which are the buffer's."""
        context.nullable.update(c for c in sources if sources[c] in self._nullable)
        usable = [each for each in filters if each.column in sources]
        reader = _Reader(context, list(sources), (), usable, lambda: math.inf)
        positions = [self.columns.index(sources[column]) for column in reader.columns]

        def piece(start: int, stop: int) -> pa.Table:
            return self.slice(start, stop).select(positions)

        def open_table() -> Scannable:
            if self.is_spilled:
                return (partial(piece, *ends) for ends in pairwise(self.cuts()))
            return self.table().select(positions)

        return reader.flow(lambda: f"Scan buffer {self._name}", open_table, [self.filled])


class _Reader:
    """Reads `outputs` from Arrow tables, for the rows that pass conditions and runtime filters."""

    def __init__(
        self,
        context: Context,
        outputs: list[Column],
        conditions: Sequence[Expression],
        runtime_filters: Sequence[RuntimeFilter],
        estimate_rows: Callable[[], float],
    ) -> None:
        self._budget, self._outputs, self._conditions = context.budget, outputs, conditions
        self._estimate_rows, self._kept_blocks = estimate_rows, context.kept_blocks
        self._runtime_filters = list(dict.fromkeys(runtime_filters))
        tested = [each.column for each in runtime_filters]
        self.columns = list(dict.fromkeys([*outputs, *columns_in(*conditions), *tested]))
        for _, keys in runtime_filters:
            keys.scan_sizes.append(estimate_rows())
        self._filters: list[ScanFilter] = []
        self._calls_library = False
        self._resident: Morsels | None = None  # kept, as later operators point to its strings
        self._granules: Granules | None = None
        for condition, is_pinned, integers in bundle(conditions):
            program, cost, calls_library = context.compiler.compile([condition], self.columns)
            cost += 0.1 + sum(_reading_cost(column.type) for column in columns_in(condition))
            cost = cost if integers is None else _RANGE_TEST_COST
            self._filters.append(
                ScanFilter(program, cost, can_fail=is_pinned, optional=False, integers=integers)
            )
            self._calls_library |= calls_library

    def add_cutoff(self, order: BestFirst) -> None:
        program = Program([self.columns.index(order.column)], [WithinCutoff(order.cutoff)], [1])
        cost = 1 + _reading_cost(order.column.type)
        self._filters.append(ScanFilter(program, cost, can_fail=False, optional=True))

    def flow(
        self,
        label: Label,
        open_table: Callable[[], Scannable],
        waits_for: list[MetaPipeline],
    ) -> Flow:
        def describe() -> str:
            names = ", ".join(each.column.name for each in self._runtime_filters)
            text = label() + (f" filtered by join keys on {names}" if names else "")
            if (read := self._granules) is not None:
                text += f", read {read.blocks_read:,} blocks of {read.granules_read:,} granules"
            return text

        def start(run: Run) -> Supply:
            return self._start(open_table(), run)

        feed = Feed(describe, start, self._calls_library, self._estimate_rows)
        builds = [each.keys.build for each in self._runtime_filters]
        return Flow.of(feed, self._outputs, waits_for + builds)

    def ranges(self) -> Iterator[tuple[Column, Any, Any]]:
        """The ends between which columns must lie. Called once the joins above are built."""
        yield from filter(None, map(range_of, self._conditions))
        for column, keys in self._runtime_filters:
            if column.type != UBIGINT and column.type.kind is not Kind.BOOLEAN:
                yield column, *keys.values.bounds

    def _start(self, table: Scannable, run: Run) -> Supply:
        filters = list(self._filters)
        for column, keys in self._runtime_filters:
            if keys.values.is_filled:
                program = Program([self.columns.index(column)], [MayBeKey(keys.values)], [1])
                filters.append(ScanFilter(program, _KEY_TEST_COST, can_fail=False, optional=True))
        if isinstance(table, Granules):
            self._granules = table
            table.keep_text(self._kept_blocks, len(self._outputs))
            if table.has_alive_column:
                # First, so that a condition that can fail never sees a deleted row.
                is_alive = Program([len(self.columns)], [], [0])
                filters.insert(0, ScanFilter(is_alive, 0.5, can_fail=False, optional=False))
            return Supply(partial(PartScan, table, len(self._outputs), filters), len(table))
        shape = len(self._outputs), len(self.columns), filters
        if isinstance(table, pa.Table):
            self._resident = self._cut(table, run)
            return Supply(partial(MemoryScan, self._resident, *shape), len(self._resident))

        lock, numbers, rows_read = threading.Lock(), count(), 0

        def load() -> tuple[int, Chunks, dict[int, ChunkRows]] | None:
            nonlocal rows_read
            with lock:
                piece, number = next(table, None), next(numbers)
            if piece is None:
                return None
            rows = piece()
            with lock:
                rows_read += rows.num_rows
            return number, *self._parted(rows)

        return Supply(partial(PieceScan, load, *shape), None, lambda: rows_read)

    def _parted(self, rows: PieceRows) -> tuple[Chunks, dict[int, ChunkRows]]:
        """A piece's Arrow columns, and the others by their places."""
        paged = {}
        if isinstance(rows, PagedRows):
            paged = {i: each for i, each in enumerate(rows.columns) if isinstance(each, ChunkRows)}
            others = [each for i, each in enumerate(rows.columns) if i not in paged]
            rows = table_of(others, rows.num_rows)
        types = [column.type for i, column in enumerate(self.columns) if i not in paged]
        return Chunks(rows, types, self._budget), paged

    def _cut(self, table: pa.Table, run: Run) -> Morsels:
        types = [column.type for column in self.columns]
        return Morsels(Chunks(table, types, self._budget), run.vector_size)


def _reading_cost(type_: Type) -> float:
    if type_.physical is Physical.STRING or type_.is_nested:
        return 6
    return 3 if type_.kind is Kind.DECIMAL else 1
