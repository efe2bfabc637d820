"""Plan the left side's pass through a join, and the right rows that are emitted after it."""

from collections.abc import Sequence
from functools import partial
from itertools import count

from olap._kernels import join_probe
from olap._kernels.join_probe import PairColumns, PairTest, TableRowScan
from olap._kernels.join_table import JoinTable
from olap.execution import packing
from olap.execution.flows import Context, Flow
from olap.execution.joins.building import BuildSide
from olap.execution.joins.left_order import NUMBERS, LeftOrder, is_sorted
from olap.execution.joins.matching import (
    FLAGS_RIGHT,
    ONLY_RIGHT,
    PADS_LEFT,
    PADS_RIGHT,
    Matching,
    Method,
    operand,
)
from olap.execution.joins.spilling import FlagProbing, LeftSide, OpenProbe, OrderedProbing, Probing
from olap.execution.pipelines import Feed, Label, Pipeline, Sink, Stage
from olap.plan.expressions import Column, Expression, columns_in, conjunction, substitute
from olap.plan.nodes import JoinKind
from olap.plan.printing import format_node

_PROBES: dict[JoinKind, type[join_probe.Probe]] = {
    JoinKind.INNER: join_probe.Probe,
    JoinKind.RIGHT: join_probe.Probe,
    JoinKind.LEFT: join_probe.OuterProbe,
    JoinKind.FULL: join_probe.OuterProbe,
    JoinKind.SINGLE: join_probe.SingleProbe,
    JoinKind.SEMI: join_probe.SemiProbe,
    JoinKind.ANTI: join_probe.AntiProbe,
    JoinKind.RIGHT_SEMI: join_probe.FlagProbe,
    JoinKind.RIGHT_ANTI: join_probe.FlagProbe,
}


def plan_probe(context: Context, build: BuildSide, left: Flow, outputs: Sequence[Column]) -> Flow:
    matching = build.matching
    kind = matching.join.kind
    twins = matching.twins
    from_left = [column for column in outputs if column in matching.left or column in twins]
    from_right = [c for c in outputs if c in matching.right and c not in twins]
    compared = [packing.as_key(key.left) for key in matching.keys]
    compared += [operand(each.left) for each in matching.comparisons]
    keys, _, calls_library = context.compile(compared, left)
    residual = conjunction(tuple(matching.residual)) if matching.residual else None
    residual_test, mark_test = (
        _pair_test(context, build, left, t) for t in (residual, matching.test)
    )
    label = partial(_label, matching)
    marks = [] if matching.mark is None else [matching.mark.column]
    if matching.is_quantified or matching.test is not None:
        context.nullable.update(marks)

    def opener(columns: Sequence[Column], emitted: Sequence[Column]) -> OpenProbe:
        emitted = [twins.get(column, column) for column in emitted]
        pair = _pair_columns(build, columns, emitted, [] if kind in ONLY_RIGHT else from_right)
        if kind is JoinKind.INNER and not from_right:
            return lambda table, search: _only_left(table)(table, search, keys, residual_test, pair)
        if kind is not JoinKind.MARK:
            return lambda table, search: _PROBES[kind](table, search, keys, residual_test, pair)
        probe = join_probe.InProbe if matching.is_quantified else join_probe.MarkProbe
        return lambda table, search: probe(table, search, keys, residual_test, pair, mark_test)

    side = LeftSide(tuple(left.columns), keys, opener(left.columns, from_left))
    held = [*from_left, *map(packing.stand_in, from_right), *marks]
    if kind in FLAGS_RIGHT:
        flow = _probe_and_flag(build, left, side, label, calls_library, from_left, from_right)
        flow.columns = held
    else:
        probing = Probing(build, side)
        if len(left.pipelines) == 1 and is_sorted(matching.join.left):
            numbered = opener([*left.columns, *NUMBERS], [*NUMBERS, *from_left])
            probing = OrderedProbing(build, side, numbered, LeftOrder(context, held))
        flow = left.add(Stage(label, probing.open, calls_library, probing.detour), held)
        if matching.join.right not in context.builds:  # else a recursion's next round needs it
            _free_after(build.table, flow.pipelines)
    if kind in PADS_LEFT:
        context.nullable.update(matching.left)
    if kind in PADS_RIGHT:
        context.nullable.update(matching.right)
    return context.restore(flow, from_left + from_right + marks)


def _only_left(table: JoinTable) -> type[join_probe.Probe]:
    """For an inner join that gives no right column. With one partner at most, it only tests."""
    return join_probe.SemiProbe if table.has_unique_keys else join_probe.Probe


def _label(matching: Matching) -> str:
    if matching.method is Method.CROSS and matching.join.kind is JoinKind.INNER:
        return matching.method
    return f"{matching.method} {format_node(matching.join).partition(' ')[2]}"


def _pair_columns(
    build: BuildSide, batch: Sequence[Column], left: Sequence[Column], right: Sequence[Column]
) -> PairColumns:
    return PairColumns([*map(batch.index, left)], [build.fields[column] for column in right])


def _pair_test(
    context: Context, build: BuildSide, left: Flow, test: Expression | None
) -> PairTest | None:
    if test is None:
        return None
    right = build.matching.right
    from_left = [column for column in columns_in(test) if column not in right]
    from_right = [column for column in columns_in(test) if column in right]
    columns, held = from_left + from_right, [*from_left, *map(packing.stand_in, from_right)]
    unpacked = {c: packing.unpack(h, c.type) for c, h in zip(columns, held, strict=True)}
    compiled = context.compiler.compile([substitute(test, unpacked)], held)
    return PairTest(_pair_columns(build, left.columns, from_left, from_right), compiled.program)


def _probe_and_flag(
    build: BuildSide,
    left: Flow,
    side: LeftSide,
    label: Label,
    calls_library: bool,
    from_left: list[Column],
    from_right: list[Column],
) -> Flow:
    kind = build.matching.join.kind
    matched = kind is JoinKind.RIGHT_SEMI
    types, fields = [c.type for c in from_left], [build.fields[c] for c in from_right]
    probing = FlagProbing(
        build, side, lambda table: TableRowScan(table, types, fields, matched=matched)
    )
    name = f"{'Matched' if matched else 'Unmatched'} rows of the join's table"
    last = Pipeline(Feed(lambda: name, probing.start_right_rows, calls_library))
    _free_after(build.table, [last])
    if kind in ONLY_RIGHT:
        sink = Sink(label, lambda _: probing.open(), calls_library=calls_library)
        last.waits_for.append(left.into(sink))
        return Flow([last], [])
    left.add(Stage(label, probing.open, calls_library, probing.detour), [])
    last.waits_for += left.pipelines
    return Flow([*left.pipelines, last], [])


def _free_after(table: JoinTable, pipelines: Sequence[Pipeline]) -> None:
    ended, total = count(1), len(pipelines)

    def end() -> None:
        if next(ended) == total:
            table.free_rows()

    for pipeline in pipelines:
        pipeline.afterwards.append(end)
