"""Plan windows.

A window's input is sorted by partition and order, and laid out as columns. Then each worker takes
some whole partitions, or a piece of a large one, and computes all calls for them. If the
sort has spilled, each worker lays out only the rows at hand.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial

from olap._kernels import sort
from olap._kernels.cutoff import Cutoff
from olap._kernels.pipeline import Run
from olap._kernels.rows import RowLayout
from olap._kernels.windows.contenders import Contenders
from olap._kernels.windows.evaluation import WindowScan
from olap._kernels.windows.needs import Need
from olap._kernels.windows.sliding import SlidingScan, Store
from olap._kernels.windows.table import Place, WindowTable
from olap.execution import packing
from olap.execution.flows import READ_IN_ORDER, BestFirst, Context, Flow, RuntimeFilter, scan_below
from olap.execution.pipelines import Feed, MetaPipeline, Sink, Stage, Supply, Task
from olap.execution.sorting import Sorter
from olap.execution.window_calls import Method, Payload, plan_call
from olap.execution.window_streams import add_streams, stream_for
from olap.execution.window_totals import are_totals, as_join
from olap.functions import is_volatile
from olap.functions.windows import check_call
from olap.plan.expressions import Call, Column, Expression, Literal, SortKey, columns_in
from olap.plan.nodes import Window
from olap.plan.printing import format_node
from olap.plan.windows import WindowCall

_VECTORS_PER_MORSEL = 32
_ANY_NUMBER = 2**32
_RANKS = ("row_number", "rank", "dense_rank")
_NEVER_NULL = (*_RANKS, "percent_rank", "cume_dist", "count")
# Past this, few partitions are large enough for dropping rows early to pay.
_MOST_CONTENDERS = 1024
_FEWEST_REORDERED = 1 << 19  # rows of a table; fewer are soon sorted, with their ties in order
# The share of the memory limit that the workers of a spilled window load at a time.
_STEP_SHARE = 1 / 16
_EVALUATOR_BYTES = 64  # for each row, of a call that ranks them


def plan_window(
    context: Context,
    node: Window,
    needed: Collection[Column],
    filters: Sequence[RuntimeFilter],
    conditions: Sequence[Expression] = (),
) -> Flow:
    """`conditions` are those of a filter right above: rows that fail them may be left out."""
    for call in node.calls.values():
        check_call(call, node)
    calls = {column: call for column, call in node.calls.items() if column in needed}
    passed = [column for column in node.child.columns if column in needed]
    if not calls:
        return context.plan(node.child, passed, filters)
    read = [each for call in calls.values() for each in _expressions_of(call)]
    if are_totals(node, calls):
        return context.plan(as_join(node, columns_in(*passed, *read), calls), needed, ())
    read += [*node.partition_by, *(key.expression for key in node.order_by)]
    whole_partitions = [each for each in filters if each.column in node.partition_by]
    limit = _rank_limit(calls, conditions) if node.order_by else math.inf
    if limit <= _MOST_CONTENDERS:
        _ask_for_best_first(context, node)
    flow = context.plan(node.child, {*passed, *columns_in(*read)}, whole_partitions)
    context.nullable.update(c for c, call in calls.items() if call.function.name not in _NEVER_NULL)

    if not node.partition_by and not node.order_by:
        streams = {c: found for c, call in calls.items() if (found := stream_for(context, call))}
        if len(streams) == len(calls):
            return add_streams(
                context, flow, passed, streams, lambda: f"Streaming {format_node(node)}"
            )
    if limit <= _MOST_CONTENDERS:
        _keep_contenders(context, flow, node, max(int(limit), 1))
    return _sorted_window(context, flow, node, passed, calls)


def _expressions_of(call: WindowCall) -> list[Expression]:
    function, frame = call.function, call.frame
    optional = (function.filter, frame.start.value, frame.end.value)
    keys = [key.expression for key in function.order_by]
    return [*function.arguments, *keys, *(each for each in optional if each is not None)]


def _rank_limit(calls: Mapping[Column, WindowCall], conditions: Sequence[Expression]) -> float:
    """A k such that only the first k rows of a partition, and their ties, matter."""
    functions = {column: call.function for column, call in calls.items()}
    if any(each.name not in _RANKS or each.order_by for each in functions.values()):
        return math.inf
    limits = [math.inf]
    for condition in conditions:
        match condition:
            case Call("<" | "<=" | "=" as name, (Column() as rank, Literal(int(limit)))) | Call(
                ">" | ">=" | "=" as name, (Literal(int(limit)), Column() as rank)
            ) if rank in functions and functions[rank].name != "dense_rank":
                limits.append(limit - ("=" not in name))
    return min(limits)


def _ask_for_best_first(context: Context, node: Window) -> None:
    """In a table that grows with time, every row would be its key's latest so far."""
    first = node.order_by[0]
    found = scan_below(node.child, first.expression) if context.allows(READ_IN_ORDER) else None
    if found and found[0].table.estimate_rows() >= _FEWEST_REORDERED:
        order = Cutoff(descending=first.descending, nulls_first=first.nulls_first)
        context.scan_orders[found[0]] = BestFirst(found[1], order, stops_early=False)


def _keep_contenders(context: Context, flow: Flow, node: Window, limit: int) -> None:
    first = node.order_by[0]
    keys = list(map(packing.as_key, node.partition_by))
    if any(map(is_volatile, [*node.partition_by, first.expression])):
        return
    fields = [(packing.as_key(key).type, context.may_be_null(key)) for key in node.partition_by]
    program, _, calls_library = context.compile([*keys, first.expression], flow)
    open_operator = partial(
        Contenders,
        RowLayout(fields, [], context.budget),
        program,
        context.compile(flow.columns, flow).program,
        (first.descending, first.nulls_first),
        limit,
        context.budget,
    )
    label = f"Drop rows that cannot be among the first {limit} of their partition"
    flow.add(Stage(lambda: label, open_operator, calls_library), flow.columns)


def _sorted_window(
    context: Context,
    flow: Flow,
    node: Window,
    passed: Sequence[Column],
    calls: Mapping[Column, WindowCall],
) -> Flow:
    payload = Payload(context)
    places = [payload.value(column) for column in passed]
    methods = [plan_call(context, call, node.order_by, payload) for call in calls.values()]
    keys = [packing.as_key(key) for key in node.partition_by]
    key_fields = [(key.type, context.may_be_null(key)) for key in keys]
    open_table = partial(WindowTable, payload.fields, key_fields, context.budget)
    table = open_table()
    order = [*map(SortKey, keys), *node.order_by]
    sorter = Sorter(context, flow, order, payload.expressions, "a window", table.row_size)
    laid_out = _lay_out(sorter, table)

    def start(run: Run) -> Supply:
        rows = run.vector_size * _VECTORS_PER_MORSEL
        if sorter.runs.is_spilled:
            return _slide(sorter, open_table, places, methods, rows, run.budget.limit)
        cuts = _cut(table, methods, rows, threads)
        return Supply(
            lambda: WindowScan(table, cuts, places, [method.open(table) for method in methods]),
            len(cuts) - 1,
        )

    def label() -> str:
        return f"{format_node(node)} using {', '.join(dict.fromkeys(m.name for m in methods))}"

    threads = context.settings.threads
    results = [Column(c.name, method.held) for c, method in zip(calls, methods, strict=True)]
    flow = Flow.of(Feed(label, start), [*map(packing.stand_in, passed), *results], [laid_out])
    return context.restore(flow, [*passed, *calls])


def _lay_out(sorter: Sorter, table: WindowTable) -> MetaPipeline:
    """Sort, and fill the table unless the runs went to disk."""
    runs = sorter.runs

    def start(run: Run) -> Supply:
        ranges = 0 if runs.is_spilled else runs.close(run.vector_size)
        table.allocate(runs.range_starts())
        return Supply(partial(sort.SortedScan, runs, first_field=0), ranges)

    def finish(_: int) -> Iterator[Sequence[Task]]:
        table.join_ranges()
        yield [table.number_partitions, table.number_groups]

    filled = sorter.into_runs(lambda: "Sort for a window")
    merged = Flow.of(Feed(lambda: "Merge sorted runs", start), [], [filled])
    return merged.into(Sink(lambda: "Find partitions", lambda _: Place(table), finish))


def _slide(
    sorter: Sorter,
    open_table: Callable[[], WindowTable],
    places: Sequence[int],
    methods: Sequence[Method],
    most_rows: int,
    memory_limit: int,
) -> Supply:
    """Each worker merges ranges of whole partitions into a table of its own."""
    spilled = sorter.runs.spilled
    spilled.splitters = sorted({*map(open_table().partition_of, spilled.splitters)} - {b""})
    # Whole partitions may each take most of the memory.
    holds_partitions = any(method.needs is None for method in methods)
    workers = 1 if holds_partitions else sorter.merging_workers()
    step_bytes = int(memory_limit * _STEP_SHARE) // workers

    def open_scan() -> SlidingScan:
        table = open_table()
        evaluators = [method.open(table) for method in methods]
        needs = [Need()] * holds_partitions
        for method, evaluator in zip(methods, evaluators, strict=True):
            needs += [need(evaluator) for need in method.needs or ()]
        rows = step_bytes // (table.row_size + _EVALUATOR_BYTES * len(methods))
        step = max(min(rows, most_rows), 1), step_bytes
        store, scout = Store(table, spilled, step), Store(open_table(), spilled, step)
        return SlidingScan(store, scout, places, evaluators, needs)

    return Supply(open_scan, workers)


def _cut(table: WindowTable, methods: Sequence[Method], rows: int, threads: int) -> list[int]:
    """Cut a partition only into pieces that are much larger than what each must go over first."""
    reach = max(method.reach or 0 for method in methods)
    is_known = all(method.reach is not None for method in methods)
    least_piece = int(min(max(rows, 4 * reach), _ANY_NUMBER))
    return table.cut(rows, least_piece, _ANY_NUMBER if is_known else threads)
