"""Aggregates of whole partitions need no sort: a grouping finds them, and a join hands them out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from olap.functions.aggregate_declarations.declaring import Order
from olap.functions.aggregates.forms import find_form
from olap.plan.expressions import AggregateCall, Call, Column, Expression, substitute
from olap.plan.nodes import Aggregate, Join, JoinKind, Plan, Project, SharedScan, Window, With
from olap.plan.windows import Edge, Exclusion, FrameUnit, WindowCall
from olap.types import BOOLEAN


def sees_whole_partitions(call: WindowCall, *, is_ordered: bool) -> bool:
    frame = call.frame
    if frame.exclusion is not Exclusion.NO_OTHERS:
        return False
    all_are_peers = frame.unit is not FrameUnit.ROWS and not is_ordered
    edges = (
        Edge.UNBOUNDED_PRECEDING,
        Edge.UNBOUNDED_FOLLOWING,
        *[Edge.CURRENT_ROW] * all_are_peers,
    )
    return frame.start.edge in edges and frame.end.edge in edges


def are_totals(node: Window, calls: Mapping[Column, WindowCall]) -> bool:
    """Whether neither the calls nor the output depend on an order of the partitions' rows."""
    return not node.order_by and all(
        sees_whole_partitions(call, is_ordered=False)
        and (form := find_form(call.function.name)) is not None
        and form.function.order is not Order.ALWAYS
        for call in calls.values()
    )


def as_join(node: Window, read: Sequence[Column], calls: Mapping[Column, WindowCall]) -> Plan:
    """Window(x)  ->  With(x, Join(x, Aggregate(x))), where only the columns `read` are kept.

    The keys are computed once, so that volatile ones find their groups again.
    """
    name = Column("partitions", BOOLEAN)
    kept = {column: column.fresh() for column in read}
    keys = {Column("partition", key.type): key for key in node.partition_by}
    rows = Project(node.child, {**{held: column for column, held in kept.items()}, **keys})
    copies = {held: held.fresh() for held in rows.columns}
    renamed = {column: copies[held] for column, held in kept.items()}
    totals = Aggregate(
        SharedScan(name, {copy: held for held, copy in copies.items()}),
        {key.fresh(): copies[key] for key in keys},
        {column: _renamed(call.function, renamed) for column, call in calls.items()},
    )
    probed = {key.fresh(): key for key in keys}
    pairs = zip(probed, totals.groups, strict=True)
    conditions = tuple(Call("is_not_distinct_from", pair, BOOLEAN) for pair in pairs)
    probe = SharedScan(name, {**kept, **probed})
    return With(name, rows, Join(JoinKind.INNER, probe, totals, conditions))


def _renamed(call: AggregateCall, columns: Mapping[Column, Expression]) -> AggregateCall:
    arguments = tuple(substitute(each, columns) for each in call.arguments)
    condition = call.filter and substitute(call.filter, columns)
    return replace(call, arguments=arguments, filter=condition, order_by=())
