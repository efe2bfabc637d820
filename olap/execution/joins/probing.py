"""Plan the left side's pass through a join, and the right rows that are emitted after it."""

from collections.abc import Sequence
from functools import partial

from olap._kernels import join_probe
from olap._kernels.join_probe import PairColumns, PairTest, TableRowScan
from olap.execution import packing
from olap.execution.flows import Context, Flow
from olap.execution.joins.building import BuildSide
from olap.execution.joins.matching import (
    ONLY_RIGHT,
    PADS_LEFT,
    PADS_RIGHT,
    Matching,
    Method,
    operand,
)
from olap.execution.pipelines import Feed, MetaPipeline, Pipeline, Sink, Stage, Supply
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
    from_left = [column for column in outputs if column in matching.left]
    from_right = [column for column in outputs if column in matching.right]
    compared = [packing.as_key(key.left) for key in matching.keys]
    compared += [operand(each.left) for each in matching.comparisons]
    keys, _, calls_library = context.compile(compared, left)
    residual = conjunction(tuple(matching.residual)) if matching.residual else None
    pair = _pair_columns(build, left, [] if kind in ONLY_RIGHT else from_left + from_right)
    arguments = build.table, build.search, keys, _pair_test(context, build, left, residual), pair
    label = partial(_label, matching)

    if matching.mark is not None:
        if matching.is_quantified or matching.test is not None:
            context.nullable.add(matching.mark.column)
        probe = join_probe.InProbe if matching.is_quantified else join_probe.MarkProbe
        open_mark = partial(probe, *arguments, _pair_test(context, build, left, matching.test))
        return left.add(Stage(label, open_mark, calls_library), [*from_left, matching.mark.column])

    open_probe = partial(_PROBES[kind], *arguments)
    held = [*from_left, *map(packing.stand_in, from_right)]
    if kind in ONLY_RIGHT:
        probed = left.into(Sink(label, lambda _: open_probe(), calls_library=calls_library))
        flow = Flow([_table_rows(build, [], from_right, [probed])], held)
    else:
        flow = left.add(Stage(label, open_probe, calls_library), held)
    if kind in PADS_LEFT:
        flow.pipelines.append(_table_rows(build, from_left, from_right, flow.pipelines))
        context.nullable.update(matching.left)
    if kind in PADS_RIGHT:
        context.nullable.update(matching.right)
    return context.restore(flow, from_left + from_right)


def _label(matching: Matching) -> str:
    if matching.method is Method.CROSS and matching.join.kind is JoinKind.INNER:
        return matching.method
    return f"{matching.method} {format_node(matching.join).partition(' ')[2]}"


def _pair_columns(build: BuildSide, left: Flow, columns: Sequence[Column]) -> PairColumns:
    """`columns` are the left side's and then the right side's."""
    probe = [left.columns.index(column) for column in columns if column in build.matching.left]
    return PairColumns(probe, [build.fields[column] for column in columns[len(probe) :]])


def _pair_test(
    context: Context, build: BuildSide, left: Flow, test: Expression | None
) -> PairTest | None:
    if test is None:
        return None
    right = build.matching.right
    columns = sorted(columns_in(test), key=right.__contains__)
    held = [packing.stand_in(column) if column in right else column for column in columns]
    unpacked = {c: packing.unpack(h, c.type) for c, h in zip(columns, held, strict=True)}
    compiled = context.compiler.compile([substitute(test, unpacked)], held)
    return PairTest(_pair_columns(build, left, columns), compiled.program)


def _table_rows(
    build: BuildSide,
    padded: list[Column],
    columns: list[Column],
    after: Sequence[MetaPipeline | Pipeline],
) -> Pipeline:
    matched = build.matching.join.kind is JoinKind.RIGHT_SEMI
    types, fields = [c.type for c in padded], [build.fields[c] for c in columns]
    scan = partial(TableRowScan, build.table, types, fields, matched=matched)
    label = f"{'Matched' if matched else 'Unmatched'} rows of the join's table"
    return Pipeline(Feed(lambda: label, lambda _: Supply(scan, None)), waits_for=list(after))
