"""Compute several one-row aggregates of the same tables in one pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from olap.functions import can_fail
from olap.optimizer.booleans import disjunction
from olap.optimizer.outlines import Outline, is_repeatable, repeated, skeleton
from olap.plan.expressions import AggregateCall, Column, Expression, conjunction, substitute
from olap.plan.nodes import Aggregate, Filter, Join, JoinKind, Plan, Project, Scan
from olap.plan.traversal import map_children, map_inputs, passing_through, rewrite_upwards


class _Total(NamedTuple):
    """A side of a cross join: an Aggregate without keys, perhaps below projections."""

    side: Plan
    aggregate: Aggregate
    outline: Outline  # of the Aggregate's input


def fuse_aggregates(plan: Plan) -> Plan:
    """(SELECT sum(x) FROM t), (SELECT max(y) FROM t)  ->  SELECT sum(x), max(y) FROM t

    Each is one row, and they read the same rows. Over inner joins they may also differ in the
    filters of one smaller table: that gives the rows of them all, and each aggregate gets a FILTER.
    """
    if not _is_inner(plan):
        return map_children(plan, fuse_aggregates)
    joins: list[Join] = []
    first: Plan = plan
    while isinstance(first, Join) and _is_inner(first):
        joins.insert(0, first)
        first = first.left
    old = [first, *(join.right for join in joins)]
    sides = list(map(fuse_aggregates, old))
    fused: dict[Plan, Plan | None] = {}
    for totals in _of_one_shape(sides):
        for group in _fusable(totals):
            fused |= dict.fromkeys(each.side for each in group) | {group[0].side: _fused(group)}
    if not fused and sides == old:
        return plan
    result, *others = (fused.get(side, side) for side in sides)
    assert result is not None
    for join, side in zip(joins, others, strict=True):
        if side is not None:
            result = Join(JoinKind.INNER, result, side, join.conditions)
        elif join.conditions:
            result = Filter(result, join.conditions)
    return result


def _is_inner(plan: Plan) -> bool:
    return type(plan) is Join and plan.kind is JoinKind.INNER


def _of_one_shape(sides: Sequence[Plan]) -> Iterator[list[_Total]]:
    found = [(side, aggregate) for side in sides if (aggregate := _keyless_aggregate(side))]
    for similar in repeated(found, lambda pair: skeleton(pair[1].child)):
        totals = [_Total(side, a, Outline(a.child)) for side, a in similar if is_repeatable(side)]
        yield from repeated(totals, lambda total: total.outline.shape)


def _keyless_aggregate(plan: Plan) -> Aggregate | None:
    while isinstance(plan, Project):
        plan = plan.child
    return plan if isinstance(plan, Aggregate) and not plan.groups else None


def _fusable(totals: list[_Total]) -> list[list[_Total]]:
    """Over the largest table, testing each FILTER for all rows costs more than separate scans."""
    differing = _differing_scans(totals)
    if len(differing) == 1 and all(_may_filter(each, *differing) for each in totals):
        return [totals]
    return repeated(totals, lambda total: total.outline.filters)


def _differing_scans(totals: list[_Total]) -> list[int]:
    filters = zip(*(total.outline.filters for total in totals), strict=True)
    return [number for number, each in enumerate(filters) if len(set(each)) > 1]


def _may_filter(total: _Total, number: int) -> bool:
    scans = total.outline.scans
    scan = scans[number]
    if scan.table.estimate_rows() >= max(each.table.estimate_rows() for each in scans):
        return False
    own = [call.filter for call in total.aggregate.aggregates.values() if call.filter]
    if any(map(can_fail, [*scan.filters, *own])) or len(scan.columns) < len(scan.positions):
        return False
    return _only_joins(total.aggregate.child, scan)


def _only_joins(plan: Plan, scan: Scan) -> bool:
    """Whether each row of the plan has one of the scan's, and no others had a say in it."""
    if isinstance(plan, Join) and _is_inner(plan):
        return _only_joins(plan.left, scan) or _only_joins(plan.right, scan)
    return plan is scan


def _fused(totals: list[_Total]) -> Plan:
    first = totals[0]
    renames = [
        partial(
            substitute,
            replacements=dict(zip(each.outline.columns, first.outline.columns, strict=True)),
        )
        for each in totals
    ]
    rows = first.aggregate.child
    own_filters: list[tuple[Expression, ...]] = [()] * len(totals)
    for number in _differing_scans(totals):
        filters = [
            list(map(rename, total.outline.scans[number].filters))
            for total, rename in zip(totals, renames, strict=True)
        ]
        common = [each for each in filters[0] if all(each in others for others in filters)]
        own_filters = [tuple([each for each in own if each not in common]) for own in filters]
        if all(own_filters):
            common.append(disjunction(list(dict.fromkeys(map(conjunction, own_filters)))))
        scan = first.outline.scans[number]
        wider = replace(scan, filters=tuple(common))
        rows = rewrite_upwards(rows, partial(_replace, scan, wider))
    calls = {
        column: _filtered(map_inputs(call, rename), own)
        for total, rename, own in zip(totals, renames, own_filters, strict=True)
        for column, call in total.aggregate.aggregates.items()
    }
    outputs: dict[Column, Expression] = {}
    for total in totals:
        outputs |= _outputs(total.side)
    return Project(Aggregate(rows, {}, calls), outputs)


def _replace(old: Plan, new: Plan, node: Plan) -> Plan:
    return new if node is old else node


def _filtered(call: AggregateCall, conditions: tuple[Expression, ...]) -> AggregateCall:
    if not conditions:
        return call
    own = () if call.filter is None else (call.filter,)
    return replace(call, filter=conjunction((*conditions, *own)))


def _outputs(side: Plan) -> dict[Column, Expression]:
    """Its columns, in terms of those of its Aggregate."""
    if not isinstance(side, Project):
        return passing_through(side.columns)
    below = _outputs(side.child)
    return {column: substitute(each, below) for column, each in side.outputs.items()}
