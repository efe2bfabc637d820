"""Plan the windows that stream: those without keys, whose calls look only at earlier rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from olap._kernels.windows import streaming
from olap.execution import packing
from olap.execution.flows import Context, Flow
from olap.execution.ordering import in_order
from olap.execution.pipelines import Label, Stage
from olap.execution.window_calls import guarded, held_type
from olap.functions.aggregates import accumulation_for
from olap.functions.windows import WINDOW_FUNCTIONS
from olap.plan.expressions import TRUE, AggregateCall, Column, Expression, Literal
from olap.plan.windows import Edge, Exclusion, FrameUnit, WindowCall
from olap.types import BIGINT, Physical, Type

# Each batch copies this many values.
_LONGEST_LAG = 2048
# Without an order, all rows tie.
_CONSTANTS = {"rank": 1, "dense_rank": 1, "percent_rank": 0.0, "cume_dist": 1.0}


class Stream(NamedTuple):
    open: Callable[[], streaming.Streamer]
    inputs: Sequence[Expression]
    held: Type


def stream_for(context: Context, call: WindowCall) -> Stream | None:
    """How to compute a call of a window without keys as the rows pass, if that can be done."""
    function, frame, budget = call.function, call.frame, context.budget
    if function.order_by or function.distinct or call.ignores_nulls:
        return None
    held, arguments = held_type(function.type), function.arguments
    first_value = partial(streaming.FirstValue, budget)
    if function.name == "row_number":
        return Stream(streaming.RowNumber, [], held)
    if function.name in _CONSTANTS:
        return Stream(first_value, [Literal(_CONSTANTS[function.name], held)], held)
    if function.name == "lag":
        left_out = (Literal(1, BIGINT), Literal(None, function.type))[len(arguments) - 1 :]
        match (*arguments, *left_out):
            case (value, Literal(int(offset)), Literal() as default) if 0 <= offset <= _LONGEST_LAG:
                inputs = [packing.as_payload(value), packing.as_payload(default)]
                return Stream(partial(streaming.Lag, offset, budget), inputs, held)
    if frame.start.edge is not Edge.UNBOUNDED_PRECEDING:
        return None
    if frame.exclusion is not Exclusion.NO_OTHERS or frame.end.value is not None:
        return None
    if function.name == "first_value":
        return Stream(first_value, [packing.as_payload(arguments[0])], held)
    is_running = frame.unit is FrameUnit.ROWS and frame.end.edge is Edge.CURRENT_ROW
    if is_running and function.name.lower() not in WINDOW_FUNCTIONS:
        return _running(context, guarded(context, function))
    return None


def _running(context: Context, function: AggregateCall) -> Stream | None:
    accumulator, inputs, held = accumulation_for(function, False)
    types = [each.type for each in inputs]
    if accumulator.grows or any(t.is_nested or t.physical is Physical.STRING for t in types):
        return None
    open_ = partial(streaming.RunningAggregate, accumulator, len(inputs), held, context.budget)
    return Stream(open_, [function.filter or TRUE, *inputs], held)


def add_streams(
    context: Context,
    flow: Flow,
    passed: Sequence[Column],
    streams: Mapping[Column, Stream],
    label: Label,
) -> Flow:
    flow = in_order(context, flow, flow.columns)
    inputs = [each for stream in streams.values() for each in stream.inputs]
    program, _, calls_library = context.compile([*passed, *inputs], flow)

    def open_operator() -> streaming.StreamingWindow:
        streamers = [stream.open() for stream in streams.values()]
        return streaming.StreamingWindow(program, len(passed), streamers)

    held = [Column(column.name, stream.held) for column, stream in streams.items()]
    flow.add(Stage(label, open_operator, calls_library), [*passed, *held])
    return context.restore(flow, [*passed, *streams])
