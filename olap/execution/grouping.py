"""Plan aggregation.

The arguments of a DISTINCT aggregate first go, with the keys, through a table of their own. That
table's rows are then added to the main one, by a pipeline that feeds only those aggregates.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from olap._kernels import aggregation
from olap._kernels.compiled.updates import Updates
from olap._kernels.group_table import GroupTable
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
from olap.execution.spilled_rows import RowFormat, row_format
from olap.functions.aggregates import accumulation_for, may_give_null, row_values
from olap.jit.updates import updates_for
from olap.plan.clustering import ClusteredTable
from olap.plan.expressions import AggregateCall, Case, Column, Expression, Literal, columns_in
from olap.plan.nodes import Aggregate
from olap.plan.printing import format_aggregate, format_node
from olap.plan.traversal import inputs_of
from olap.types import Type


def plan_aggregate(
    context: Context, node: Aggregate, needed: Collection[Column], filters: Sequence[RuntimeFilter]
) -> Flow:
    calls = {column: call for column, call in node.aggregates.items() if column in needed}
    read = [*node.groups.values()]
    for call in calls.values():
        read += inputs_of(call)
    # Any other DISTINCT aggregate would have to keep all of a range's rows.
    fits_ranges = all(call.name == "count" for call in calls.values() if call.distinct)
    is_in_order = fits_ranges and _ask_for_ranges(context, node)
    flow = context.plan(node.child, set(columns_in(*read)), carry(filters, node.groups))
    label = partial(format_node, node)
    outputs = [column for column in node.columns if column in needed]
    if is_in_order:
        return _Table(context, node.groups, calls, label).stream(flow, node.groups, calls, outputs)

    plain = {column: call for column, call in calls.items() if not call.distinct}
    by_inputs: dict[tuple[Expression, ...], dict[Column, AggregateCall]] = {}
    for column, call in calls.items():
        if call.distinct:
            by_inputs.setdefault(_distinct_inputs(call), {})[column] = call
    all_plain = {column: replace(call, distinct=False) for column, call in calls.items()}
    main = _Table(context, node.groups, all_plain, label)

    sinks = [main.sink(flow, node.groups, plain)] if plain or not by_inputs else []
    second_steps = []
    for inputs, distinct_calls in by_inputs.items():
        values = {Column("distinct", each.type): each for each in inputs}
        keys = {column.fresh(): key for column, key in node.groups.items()}
        distinct = _Table(context, keys | values, {}, lambda: "Distinct arguments")
        sinks.append(distinct.sink(flow, keys | values, {}))
        fed = {column: _reading(values, call) for column, call in distinct_calls.items()}
        second_steps.append((distinct, dict(zip(node.groups, keys, strict=True)), values, fed))

    filled = [flow.into(_fork(sinks))]
    for distinct, regrouped, values, fed in second_steps:
        rows = distinct.scan([*regrouped.values(), *values], filled[:1])
        filled.append(rows.into(main.sink(rows, regrouped, fed)))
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


def _filtered(value: Expression, call: AggregateCall) -> Expression:
    """The value, computed only for the rows that pass the call's FILTER."""
    if call.filter is None:
        return value
    return Case(((call.filter, value),), Literal(None, value.type), value.type)


def _distinct_inputs(call: AggregateCall) -> tuple[Expression, ...]:
    """What a DISTINCT aggregate reads. Its sort keys follow from its values, so add no rows."""
    values = [*row_values(call), *(key.expression for key in call.order_by)]
    condition = [] if call.filter is None else [call.filter]
    return tuple(dict.fromkeys([*(_filtered(each, call) for each in values), *condition]))


def _reading(inputs: Mapping[Column, Expression], call: AggregateCall) -> AggregateCall:
    """The call over the columns in which a table has its distinct inputs."""
    columns = {each: column for column, each in inputs.items()}
    values = [columns[_filtered(each, call)] for each in row_values(call)]
    return AggregateCall(
        call.name,
        (*values, *call.arguments[len(values) :]),
        call.type,
        filter=call.filter and columns[call.filter],
        order_by=tuple(
            replace(key, expression=columns[_filtered(key.expression, call)])
            for key in call.order_by
        ),
    )


def _fork(sinks: list[Sink]) -> Sink:
    if len(sinks) == 1:
        return sinks[0]
    return Sink(
        lambda: " and ".join(sink.label() for sink in sinks),
        lambda pipeline: Fork([sink.open(pipeline) for sink in sinks]),
        calls_library=any(sink.calls_library for sink in sinks),
    )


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
        self._held: dict[Column, Type] = {}
        accumulators = []
        for column, call in self._calls.items():
            has_gaps = call.filter is not None or any(map(context.may_be_null, call.arguments))
            never_empty = bool(groups) and not has_gaps
            if may_give_null(call, never_empty):
                context.nullable.add(column)
            accumulator, _, self._held[column] = accumulation_for(call, never_empty)
            accumulators.append((accumulator, self._held[column]))
        self._fields = [(packing.as_key(key).type, key in context.nullable) for key in groups]
        self._layout = RowLayout(self._fields, [], context.budget)
        file = context.spill_file("an aggregation" if calls else "a DISTINCT")
        self._table = GroupTable(self._layout, accumulators, file, context.settings.threads)
        self._buckets = aggregation.Buckets(self._table)

    def sink(
        self, flow: Flow, groups: Mapping[Column, Expression], calls: Mapping[Column, AggregateCall]
    ) -> Sink:
        """A sink for the flow, which adds to those of the table's aggregates that `calls` name."""
        (program, _, calls_library), feeds, on_disk, updates = self._inputs(flow, groups, calls)
        return Sink(
            lambda: f"{self._label()} using {self._method()}",
            partial(aggregation.Aggregate, self._buckets, program, feeds, on_disk, updates=updates),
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
        (program, _, calls_library), feeds, on_disk, updates = self._inputs(flow, groups, calls)
        wanted, held = self._outputs(columns)
        operator = partial(
            aggregation.MorselAggregate, self._table, program, feeds, on_disk, wanted, updates
        )
        flow.add(Stage(lambda: f"{self._label()} range by range", operator, calls_library), held)
        return self._context.restore(flow, columns)

    def _inputs(
        self, flow: Flow, groups: Mapping[Column, Expression], calls: Mapping[Column, AggregateCall]
    ) -> tuple[Compiled, list[tuple[int, range, int]], Callable[[int], RowFormat], Updates | None]:
        inputs = [packing.as_key(key) for key in groups.values()]
        numbers = {column: number for number, column in enumerate(self._calls)}
        feeds = []
        for column, call in {**calls, **_key_values(groups)}.items():
            first = len(inputs)
            for value in accumulation_for(call, never_empty=False).inputs:
                is_guarded = self._context.compiler.needs_guard(value)
                inputs.append(_filtered(value, call) if is_guarded else value)
            places = range(first, len(inputs))
            inputs += [] if call.filter is None else [call.filter]
            feeds.append((numbers[column], places, -1 if call.filter is None else places.stop))
        on_disk = partial(row_format, self._fields, inputs[len(groups) :], self._context.budget)
        updates = None
        if groups and (jit := self._context.compiler.jit) is not None:
            names = partial(_name_states, [*self._calls.values()])
            updates = updates_for(jit, self._table, feeds, inputs, names)
        return self._context.compile(inputs, flow), feeds, on_disk, updates

    def scan(self, columns: list[Column], waits_for: list[MetaPipeline]) -> Flow:
        wanted, held = self._outputs(columns)
        buckets = self._buckets

        def start(_: Run) -> Supply:
            buckets.close()
            return Supply(partial(aggregation.GroupScan, buckets, wanted), buckets.workers)

        flow = Flow.of(Feed(lambda: "Merge groups", start), held, waits_for)
        flow.pipelines[0].afterwards.append(buckets.release)
        return self._context.restore(flow, columns)

    def _outputs(self, columns: list[Column]) -> tuple[list[int], list[Column]]:
        """Where the table has the columns, and what stands in for them until they are unpacked."""
        positions = {column: i for i, column in enumerate([*self._keys, *self._calls])}
        held = [
            Column(column.name, self._held[column]) if column in self._held else column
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


def _name_states(calls: Sequence[AggregateCall], numbers: Sequence[int]) -> str:
    return "States of " + ", ".join(format_aggregate(calls[number]) for number in numbers)


def _key_values(groups: Mapping[Column, Expression]) -> dict[Column, AggregateCall]:
    return {
        column: AggregateCall("any_value", (key,), key.type)
        for column, key in groups.items()
        if not packing.is_own_key(key.type)
    }
