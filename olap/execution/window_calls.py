"""Choose how each call of a sorted window is computed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

from olap._kernels.windows import aggregates, filling, modes, needs, positions, quantiles
from olap._kernels.windows.evaluation import Evaluator
from olap._kernels.windows.table import WindowTable
from olap.execution import packing
from olap.execution.flows import Context
from olap.execution.window_totals import sees_whole_partitions
from olap.functions.aggregates import accumulation_for, row_values
from olap.plan.expressions import AggregateCall, Case, Expression, Literal, SortKey, columns_in
from olap.plan.windows import Edge, Exclusion, Frame, FrameBound, FrameUnit, WindowCall
from olap.types import BIGINT, BLOB, INTEGER_RANGES, Kind, Physical, Type

_NO_COLUMN = -1
_UNBOUNDED = (Edge.UNBOUNDED_PRECEDING, Edge.UNBOUNDED_FOLLOWING)
_LAST_TICKS = {Kind.TIME: 86_400 * 10**6, Kind.TIME_NS: 86_400 * 10**9}
# What an evaluator needs of a partition that is too large to hold. None: all of it.
_Needs: TypeAlias = Sequence[Callable[[Evaluator], needs.Need]] | None


class Payload:
    """The columns that go through a window's sort, each once."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._places: dict[Expression, int] = {}
        self.fields: list[tuple[Type, bool]] = []

    @property
    def expressions(self) -> list[Expression]:
        return list(self._places)

    def value(self, expression: Expression) -> int:
        """The place of a column from which the expression's values can be restored."""
        return self._place(packing.as_payload(expression))

    def key(self, expression: Expression) -> int:
        """The place of a column that orders and equals as the expression does."""
        return self._place(packing.as_key(expression) if expression.type.is_nested else expression)

    def _place(self, held: Expression) -> int:
        if held not in self._places:
            self._places[held] = len(self.fields)
            self.fields.append((held.type, self._context.may_be_null(held)))
        return self._places[held]


class Inputs(NamedTuple):
    """What an evaluator reads, by the places of the columns."""

    arguments: Sequence[int]
    order: Sequence[tuple[int, bool, bool]]  # column, descending, NULLs first
    frame: tuple[object, ...] | None  # the arguments of a Framer
    condition: int
    skips_nulls: bool


class Method(NamedTuple):
    name: str
    open: Callable[[WindowTable], Evaluator]  # for one worker
    held: Type  # of the column that it gives
    # How many rows around a piece of a partition it must go over first. None: the data decides.
    reach: float | None
    needs: _Needs = None


def held_type(type_: Type) -> Type:
    return BLOB if type_.is_nested else type_


def guarded(context: Context, call: AggregateCall) -> AggregateCall:
    """The call with no argument that could fail on a row that its FILTER drops."""

    def guard(argument: Expression) -> Expression:
        if call.filter is None or not context.compiler.needs_guard(argument):
            return argument
        return Case(((call.filter, argument),), Literal(None, argument.type), argument.type)

    return replace(call, arguments=tuple(map(guard, call.arguments)))


def plan_call(
    context: Context, call: WindowCall, order_by: Sequence[SortKey], payload: Payload
) -> Method:
    planner = _CallPlanner(call, order_by, payload)
    function = call.function
    match function.name:
        case name if name in positions.MEASURES:
            return planner.position()
        case "lag" | "lead":
            return planner.shift()
        case "lagInFrame" | "leadInFrame":
            return planner.shift_in_frame()
        case "first_value" | "last_value" | "nth_value":
            return planner.pick()
        case "fill":
            return planner.fill()
    return planner.aggregate(guarded(context, function))


class _CallPlanner:
    def __init__(self, call: WindowCall, order_by: Sequence[SortKey], payload: Payload) -> None:
        self._call, self._function, self._frame = call, call.function, call.frame
        self._order_by, self._payload = order_by, payload

    def position(self) -> Method:
        evaluator = partial(positions.Position, measure=self._function.name)
        return self._in_partition_or_own_order(evaluator, [])

    def shift(self) -> Method:
        direction = 1 if self._function.name == "lead" else -1
        evaluator = partial(positions.Shift, direction=direction)
        return self._in_partition_or_own_order(evaluator, self._neighbour(direction))

    def shift_in_frame(self) -> Method:
        direction = 1 if self._function.name == "leadInFrame" else -1
        inputs = self._inputs(self._function.arguments, (), self._frame)
        wanted = self._moving_frame()
        if (neighbour := self._neighbour(direction)) and (growing := self._growing_frame()):
            wanted = [*neighbour, *growing]
        return self._lookup(partial(positions.Shift, direction=direction), inputs, wanted)

    def pick(self) -> Method:
        function = self._function
        first = (Literal(1, BIGINT),) if function.name == "first_value" else ()
        inputs = self._inputs((*function.arguments, *first), function.order_by, self._frame)
        is_constant = all(isinstance(each, Literal) for each in function.arguments[1:])
        carries = is_constant and not function.order_by
        wanted = self._any_frame() if carries else self._moving_frame()
        return self._lookup(positions.NthValue, inputs, wanted)

    def fill(self) -> Method:
        keys = self._function.order_by or self._order_by
        evaluator = partial(
            filling.Fill,
            call=self._inputs(self._function.arguments, keys, None),
            limits=_finite_range(self._function.type),
            infinity=_infinity(keys[0].expression.type),
        )
        return Method("interpolation", evaluator, self._function.type, math.inf)

    def aggregate(self, function: AggregateCall) -> Method:
        if function.name == "count" and not function.distinct:
            inputs = self._inputs(function.arguments, (), self._frame)
            inputs = inputs._replace(skips_nulls=bool(function.arguments))
            return self._lookup(positions.Count, inputs, self._any_frame())
        is_fixed = sees_whole_partitions(self._call, is_ordered=bool(self._order_by))
        if function.distinct or function.order_by or is_fixed:
            return self._accumulated(function)
        return (
            self._order_statistic(function) or self._mode(function) or self._accumulated(function)
        )

    def _only_grows(self) -> bool:
        return self._slides() and self._frame.start.edge is Edge.UNBOUNDED_PRECEDING

    def _slides(self) -> bool:
        """Whether each frame is one piece, which starts and ends no earlier than the one before."""
        return self._is_steady() and self._frame.exclusion is Exclusion.NO_OTHERS

    def _is_steady(self) -> bool:
        frame = self._frame
        keys = [key.expression for key in self._order_by] if frame.unit is FrameUnit.RANGE else []
        offsets = [bound.value for bound in (frame.start, frame.end) if bound.value is not None]
        return set(columns_in(*offsets)) <= set(columns_in(*keys))

    def _moving_frame(self) -> _Needs:
        is_bounded = not {self._frame.start.edge, self._frame.end.edge} & {*_UNBOUNDED}
        return [needs.MovingFrame] if is_bounded and self._is_steady() else None

    def _growing_frame(self) -> _Needs:
        has_end = self._frame.end.edge not in _UNBOUNDED
        return [needs.GrowingFrame] if has_end and self._only_grows() else None

    def _any_frame(self) -> _Needs:
        """For an evaluator that can carry rows."""
        end = self._frame.end.edge
        if self._only_grows() and end is Edge.UNBOUNDED_FOLLOWING:
            return [partial(needs.GrowingFrame, end="partition")]
        if (
            self._only_grows()
            and end is Edge.CURRENT_ROW
            and self._frame.unit is not FrameUnit.ROWS
        ):
            return [partial(needs.GrowingFrame, end="peers")]
        return self._growing_frame() or self._moving_frame()

    def _neighbour(self, direction: int) -> _Needs:
        match (*self._function.arguments, Literal(1, BIGINT))[1]:
            case Literal(int(offset)) if self._function.filter is None:
                return [partial(needs.Neighbour, step=direction * offset)]
        return None

    def _accumulated(self, function: AggregateCall) -> Method:
        distinct = []
        if (
            function.distinct
            and not function.order_by
            and self._frame.exclusion is Exclusion.NO_OTHERS
        ):
            distinct = [self._payload.key(each) for each in row_values(function)]
            function = replace(function, distinct=False)
        accumulator, arguments, held = accumulation_for(function, never_empty=False)
        kind: type[aggregates.Direct]
        if self._only_grows():
            name, kind = "a running state", aggregates.Running
        elif accumulator.grows:
            name, kind = "a state for each frame", aggregates.Direct
        else:
            name, kind = "a segment tree", aggregates.SegmentTree
        inputs = self._inputs(arguments, (), self._frame)
        evaluator = partial(
            kind,
            call=inputs,
            accumulator=accumulator,
            result=held,
            distinct=distinct,
            input_types=[each.type for each in arguments],
        )
        # A large state that is carried is finished again for each stretch of the partition.
        is_total = accumulator.grows and self._frame.end.edge is Edge.UNBOUNDED_FOLLOWING
        wanted = self._moving_frame() if distinct or is_total else self._any_frame()
        return Method(name, evaluator, held, _reach(self._frame), wanted)

    def _mode(self, function: AggregateCall) -> Method | None:
        if function.name != "mode" or not self._slides():
            return None
        inputs = self._inputs(function.arguments, [SortKey(function.arguments[0])], self._frame)
        evaluator = partial(modes.Mode, call=inputs._replace(skips_nulls=True))
        held = held_type(function.type)
        return Method("sliding counts", evaluator, held, _reach(self._frame), self._moving_frame())

    def _order_statistic(self, function: AggregateCall) -> Method | None:
        if function.name not in (*quantiles.FUNCTIONS, "quantile_disc"):
            return None
        value, share = (*function.arguments, Literal(0.5, BIGINT))[:2]
        assert isinstance(share, Literal)
        is_list = isinstance(share.value, tuple)
        form = _quantile_form(value.type)
        if function.name == "quantile_disc":
            if is_list and value.type.is_nested:
                return None
        elif form not in quantiles.FORMS:
            return None
        held = function.type if is_list else held_type(function.type)
        inputs = self._inputs([value], [SortKey(value)], self._frame)
        evaluator = partial(
            quantiles.Quantiles,
            call=inputs._replace(skips_nulls=True),
            function=function.name,
            form=form,
            quantiles=share.value if is_list else [share.value],
            result=held,
        )
        return Method(
            "order statistics", evaluator, held, _reach(self._frame), self._moving_frame()
        )

    def _in_partition_or_own_order(
        self, evaluator: Callable[..., Evaluator], in_partition: _Needs
    ) -> Method:
        function = self._function
        if not function.order_by:
            return self._lookup(evaluator, self._inputs(function.arguments, (), None), in_partition)
        inputs = self._inputs(function.arguments, function.order_by, self._frame)
        return self._lookup(evaluator, inputs, self._moving_frame())

    def _lookup(
        self, evaluator: Callable[..., Evaluator], inputs: Inputs, wanted: _Needs
    ) -> Method:
        reach: float | None = 0
        if inputs.order or inputs.skips_nulls or inputs.condition != _NO_COLUMN:
            reach = math.inf if inputs.frame is None else _reach(self._frame)
        name = "order statistics" if inputs.order else "positions"
        held = held_type(self._function.type)
        return Method(name, partial(evaluator, call=inputs), held, reach, wanted)

    def _inputs(
        self, arguments: Sequence[Expression], order: Sequence[SortKey], frame: Frame | None
    ) -> Inputs:
        payload, condition = self._payload, self._function.filter
        return Inputs(
            [payload.value(each) for each in arguments],
            [(payload.key(key.expression), key.descending, key.nulls_first) for key in order],
            None if frame is None else self._framing(frame),
            _NO_COLUMN if condition is None else payload.value(condition),
            self._call.ignores_nulls,
        )

    def _framing(self, frame: Frame) -> tuple[object, ...]:
        def bound(end: FrameBound) -> tuple[str, int, int]:
            distance = _distance(frame, end)
            if distance is not None or end.value is None:
                return end.edge, _NO_COLUMN, distance or 0
            return end.edge, self._payload.value(end.value), 0

        key = (_NO_COLUMN, False)
        if frame.unit is FrameUnit.RANGE and (frame.start.value or frame.end.value):
            key = (self._payload.key(self._order_by[0].expression), self._order_by[0].descending)
        return frame.unit, bound(frame.start), bound(frame.end), frame.exclusion, key


def _distance(frame: Frame, bound: FrameBound) -> int | None:
    """How many rows or groups away the bound is, if that is the same for all rows."""
    if frame.unit is FrameUnit.RANGE or bound.edge in _UNBOUNDED:
        return None
    if bound.value is None:
        return 0
    distance: int | None = bound.value.value if isinstance(bound.value, Literal) else None
    return distance


def _reach(frame: Frame) -> float | None:
    if frame.start.edge in _UNBOUNDED or frame.end.edge in _UNBOUNDED:
        return math.inf
    before, after = _distance(frame, frame.start), _distance(frame, frame.end)
    if frame.unit is not FrameUnit.ROWS or before is None or after is None:
        return None
    return before + after


def _quantile_form(type_: Type) -> str:
    if type_.is_float or type_.kind is Kind.DECIMAL:
        return type_.physical
    return "ticks" if type_.physical is Physical.INT64 and type_.kind is not Kind.TIMETZ else ""


def _infinity(type_: Type) -> float:
    if type_.is_numeric or type_.kind in _LAST_TICKS:
        return math.inf
    return 2**31 - 1 if type_.kind is Kind.DATE else 2**63 - 1


def _finite_range(type_: Type) -> tuple[float, float]:
    if type_.is_integer:
        return INTEGER_RANGES[type_.kind]
    if type_.kind in _LAST_TICKS:
        return 0, _LAST_TICKS[type_.kind]
    greatest = (10**type_.precision if type_.kind is Kind.DECIMAL else _infinity(type_)) - 1
    return -greatest, greatest
