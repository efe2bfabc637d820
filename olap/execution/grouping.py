"""Plan aggregation.

The argument of a DISTINCT aggregate first goes, with the keys, through a table of its own. That
table's rows are then added to the main one, by a pipeline that feeds only those aggregates.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from olap._kernels import aggregation
from olap._kernels.pipeline import Run
from olap._kernels.rows import RowLayout
from olap._kernels.streaming import Fork
from olap.execution import packing
from olap.execution.flows import (
    AGGREGATE_IN_ORDER,
    ByRanges,
    Context,
    Flow,
    RuntimeFilter,
    carry,
    scan_below,
)
from olap.execution.pipelines import Feed, Label, MetaPipeline, Sink, Stage, Supply
from olap.execution.programs import Compiled
from olap.functions.aggregate_declarations import Keeps
from olap.functions.aggregates import accumulator_for, held_as_bytes, may_give_null
from olap.plan.clustering import ClusteredTable
from olap.plan.expressions import AggregateCall, Case, Column, Expression, Literal, columns_in
from olap.plan.nodes import Aggregate
from olap.plan.printing import format_node
from olap.types import BLOB, Kind, Type


def plan_aggregate(
    context: Context, node: Aggregate, needed: Collection[Column], filters: Sequence[RuntimeFilter]
) -> Flow:
    calls = {column: call for column, call in node.aggregates.items() if column in needed}
    read = [*node.groups.values()]
    for call in calls.values():
        read += [*call.arguments, *([] if call.filter is None else [call.filter])]
    is_in_order = not any(call.distinct for call in calls.values()) and _ask_for_ranges(
        context, node
    )
    flow = context.plan(node.child, set(columns_in(*read)), carry(filters, node.groups))
    main = _Table(context, node.groups, calls, partial(format_node, node))
    outputs = [column for column in node.columns if column in needed]
    if is_in_order:
        return main.stream(flow, node.groups, calls, outputs)

    plain = {column: call for column, call in calls.items() if not call.distinct}
    by_argument: dict[Expression, list[Column]] = {}
    for column, call in calls.items():
        if call.distinct:
            by_argument.setdefault(_filtered_argument(call), []).append(column)

    sinks = [main.sink(flow, node.groups, plain)] if plain or not by_argument else []
    second_steps = []
    for argument, columns in by_argument.items():
        value = Column("distinct", argument.type)
        keys = {column.fresh(): key for column, key in node.groups.items()}
        distinct = _Table(context, {**keys, value: argument}, {}, lambda: "Distinct arguments")
        sinks.append(distinct.sink(flow, {**keys, value: argument}, {}))
        fed = {c: AggregateCall(calls[c].name, (value,), calls[c].type) for c in columns}
        second_steps.append((distinct, dict(zip(node.groups, keys, strict=True)), value, fed))

    filled = [flow.into(_fork(sinks))]
    for distinct, regrouped, value, fed in second_steps:
        values = distinct.scan([*regrouped.values(), value], filled[:1])
        filled.append(values.into(main.sink(values, regrouped, fed)))
    return main.scan(outputs, filled)


def _ask_for_ranges(context: Context, node: Aggregate) -> bool:
    """Have the scan below keep each group within one morsel, if its table's order allows that."""
    for key in node.groups.values() if context.allows(AGGREGATE_IN_ORDER) else ():
        if found := scan_below(node.child, key):
            scan, column = found
            table = scan.table
            if isinstance(table, ClusteredTable) and table.is_clustered_by(scan.positions[column]):
                context.scan_orders[scan] = ByRanges(column)
                return True
    return False


def _filtered_argument(call: AggregateCall) -> Expression:
    """Aggregates skip NULLs, so a row that fails the FILTER can stay in as one."""
    argument = call.arguments[0]
    if call.filter is None:
        return argument
    return Case(((call.filter, argument),), Literal(None, argument.type), argument.type)


def _fork(sinks: list[Sink]) -> Sink:
    if len(sinks) == 1:
        return sinks[0]
    return Sink(
        lambda: " and ".join(sink.label() for sink in sinks),
        lambda pipeline: Fork([sink.open(pipeline) for sink in sinks]),
        calls_library=any(sink.calls_library for sink in sinks),
    )


def _held_argument(call: AggregateCall, argument: Expression) -> Expression:
    """An accumulator that keeps an input holds a number or a string."""
    match held_as_bytes(call):
        case Keeps.ONE:
            return packing.pack(argument)
        case Keeps.DISTINCT:
            return packing.as_key(argument)
    return argument


def _held_type(call: AggregateCall) -> Type:
    return BLOB if call.type.is_nested or call.type.kind is Kind.INTERVAL else call.type


class _Table:
    """One table of groups, which any number of sinks fill and one scan reads."""

    def __init__(
        self,
        context: Context,
        groups: Mapping[Column, Expression],
        calls: Mapping[Column, AggregateCall],
        label: Label,
    ) -> None:
        self._context, self._label, self._keys = context, label, list(groups)
        # A key that is not its own bytes cannot be read back, so one of its values is kept too.
        self._calls = {**calls, **_key_values(groups)}
        context.define(groups)
        accumulators = []
        for column, call in self._calls.items():
            has_gaps = call.filter is not None or any(map(context.may_be_null, call.arguments))
            never_empty = bool(groups) and not has_gaps
            if may_give_null(call, never_empty):
                context.nullable.add(column)
            accumulators.append((accumulator_for(call, never_empty), _held_type(call)))
        keys = [(packing.as_key(key).type, key in context.nullable) for key in groups]
        self._layout = RowLayout(keys, [], context.budget)
        self._table = aggregation.GroupTable(self._layout, accumulators, context.budget)

    def sink(
        self, flow: Flow, groups: Mapping[Column, Expression], calls: Mapping[Column, AggregateCall]
    ) -> Sink:
        """A sink for the flow, which adds to those of the table's aggregates that `calls` name."""
        (program, _, calls_library), feeds = self._inputs(flow, groups, calls)
        return Sink(
            lambda: f"{self._label()} using {self._method()}",
            lambda _: aggregation.Aggregate(self._table, program, feeds),
            calls_library=calls_library,
        )

    def stream(
        self,
        flow: Flow,
        groups: Mapping[Column, Expression],
        calls: Mapping[Column, AggregateCall],
        columns: list[Column],
    ) -> Flow:
        """In place of a sink and a scan, for a flow in which no group spans two morsels."""
        (program, _, calls_library), feeds = self._inputs(flow, groups, calls)
        wanted, held = self._outputs(columns)
        operator = partial(aggregation.MorselAggregate, self._table, program, feeds, wanted)
        flow.add(Stage(lambda: f"{self._label()} range by range", operator, calls_library), held)
        return self._context.restore(flow, columns)

    def _inputs(
        self, flow: Flow, groups: Mapping[Column, Expression], calls: Mapping[Column, AggregateCall]
    ) -> tuple[Compiled, list[tuple[int, int, int]]]:
        inputs = [packing.as_key(key) for key in groups.values()]
        numbers = {column: number for number, column in enumerate(self._calls)}

        def place(expression: Expression | None) -> int:
            if expression is None:
                return -1
            inputs.append(expression)
            return len(inputs) - 1

        feeds = []
        for column, call in {**calls, **_key_values(groups)}.items():
            argument = call.arguments[0] if call.arguments else None
            if argument is not None and self._context.compiler.needs_guard(argument):
                argument = _filtered_argument(call)
            if argument is not None:
                argument = _held_argument(call, argument)
            feeds.append((numbers[column], place(argument), place(call.filter)))
        return self._context.compile(inputs, flow), feeds

    def scan(self, columns: list[Column], waits_for: list[MetaPipeline]) -> Flow:
        wanted, held = self._outputs(columns)

        def start(_: Run) -> Supply:
            buckets = self._table.close()
            return Supply(partial(aggregation.GroupScan, self._table, buckets, wanted), buckets)

        flow = Flow.of(Feed(lambda: "Merge groups", start), held, waits_for)
        return self._context.restore(flow, columns)

    def _outputs(self, columns: list[Column]) -> tuple[list[int], list[Column]]:
        """Where the table has the columns, and what stands in for them until they are unpacked."""
        positions = {column: i for i, column in enumerate([*self._keys, *self._calls])}
        held = [
            Column(column.name, _held_type(self._calls[column]))
            if column in self._calls
            else column
            for column in columns
        ]
        return [positions[column] for column in columns], held

    def _method(self) -> str:
        words, strings = self._layout.word_count, self._layout.string_count
        if not self._keys:
            return "one state"
        if (words, strings) == (1, 0):
            return "a direct array, or a hash table if the keys spread"
        return f"a hash table (key words: {words}, strings: {strings})"


def _key_values(groups: Mapping[Column, Expression]) -> dict[Column, AggregateCall]:
    return {
        column: AggregateCall("any_value", (key,), key.type)
        for column, key in groups.items()
        if not packing.is_own_key(key.type)
    }
