"""Plan windows.

A window's input is sorted by partition and order, and laid out as columns. Then each worker takes
some whole partitions, or a piece of a large one, and computes all calls for them.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from olap._kernels import sort
from olap._kernels.pipeline import Run
from olap._kernels.rows import RowLayout
from olap._kernels.windows.contenders import Contenders
from olap._kernels.windows.evaluation import WindowScan
from olap._kernels.windows.table import Place, WindowTable
from olap.execution import packing
from olap.execution.flows import Context, Flow, RuntimeFilter
from olap.execution.pipelines import Feed, MetaPipeline, Sink, Stage, Supply, Task
from olap.execution.window_calls import Method, Payload, plan_call
from olap.execution.window_streams import add_streams, stream_for
from olap.execution.window_totals import are_totals, as_join
from olap.functions import is_volatile
from olap.functions.windows import check_call
from olap.plan.expressions import Call, Column, Expression, Literal, columns_in
from olap.plan.nodes import Window
from olap.plan.printing import format_node
from olap.plan.windows import WindowCall
from olap.types import BLOB

_VECTORS_PER_MORSEL = 32
_ANY_NUMBER = 2**32
_RANKS = ("row_number", "rank", "dense_rank")
_NEVER_NULL = (*_RANKS, "percent_rank", "cume_dist", "count")
# Past this, few partitions are large enough for dropping rows early to pay.
_MOST_CONTENDERS = 1024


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
    flow = context.plan(node.child, {*passed, *columns_in(*read)}, whole_partitions)
    context.nullable.update(c for c, call in calls.items() if call.function.name not in _NEVER_NULL)

    if not node.partition_by and not node.order_by:
        streams = {c: found for c, call in calls.items() if (found := stream_for(context, call))}
        if len(streams) == len(calls):
            return add_streams(
                context, flow, passed, streams, lambda: f"Streaming {format_node(node)}"
            )
    if node.order_by and (limit := _rank_limit(calls, conditions)) <= _MOST_CONTENDERS:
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
    table, laid_out = _lay_out(context, flow, node, payload)

    def start(run: Run) -> Supply:
        cuts = _cut(table, methods, run.vector_size * _VECTORS_PER_MORSEL, context.settings.threads)
        return Supply(
            lambda: WindowScan(table, cuts, places, [method.open(table) for method in methods]),
            len(cuts) - 1,
        )

    def label() -> str:
        return f"{format_node(node)} using {', '.join(dict.fromkeys(m.name for m in methods))}"

    results = [Column(c.name, method.held) for c, method in zip(calls, methods, strict=True)]
    flow = Flow.of(Feed(label, start), [*map(packing.stand_in, passed), *results], [laid_out])
    return context.restore(flow, [*passed, *calls])


def _lay_out(
    context: Context, flow: Flow, node: Window, payload: Payload
) -> tuple[WindowTable, MetaPipeline]:
    partition = [(packing.as_key(key), context.may_be_null(key)) for key in node.partition_by]
    directions = [(False, False, nullable) for _, nullable in partition] + [
        (key.descending, key.nulls_first, context.may_be_null(key.expression))
        for key in node.order_by
    ]
    expressions = [key for key, _ in partition] + [key.expression for key in node.order_by]
    layout = RowLayout([(BLOB, False)], payload.fields, context.budget)
    runs = sort.SortedRuns(layout, directions, context.budget)
    table = WindowTable(payload.fields, [(k.type, null) for k, null in partition], context.budget)
    keys, columns = context.compile(expressions, flow), context.compile(payload.expressions, flow)

    def start(run: Run) -> Supply:
        ranges = runs.close(run.vector_size)
        table.allocate(runs.range_starts())
        return Supply(partial(sort.SortedScan, runs, first_field=0), ranges)

    def finish(_: int) -> Iterator[Sequence[Task]]:
        table.join_ranges()
        runs.keep_only_strings()
        yield [table.number_partitions, table.number_groups]

    filled = flow.into(
        Sink(
            lambda: "Sort for a window",
            partial(sort.Sort, runs, keys.program, columns.program),
            calls_library=keys.calls_library or columns.calls_library,
        )
    )
    merged = Flow.of(Feed(lambda: "Merge sorted runs", start), [], [filled])
    return table, merged.into(Sink(lambda: "Find partitions", lambda _: Place(table), finish))


def _cut(table: WindowTable, methods: Sequence[Method], rows: int, threads: int) -> list[int]:
    """Cut a partition only into pieces that are much larger than what each must go over first."""
    reach = max(method.reach or 0 for method in methods)
    is_known = all(method.reach is not None for method in methods)
    least_piece = int(min(max(rows, 4 * reach), _ANY_NUMBER))
    return table.cut(rows, least_piece, _ANY_NUMBER if is_known else threads)
