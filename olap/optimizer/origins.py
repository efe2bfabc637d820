"""Trace a plan's columns back to the stored tables, which know exact things about their values."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from olap.functions import can_fail, is_volatile
from olap.optimizer.comparisons import is_exact, value_range, widening_factor
from olap.optimizer.properties import PADS_LEFT, PADS_RIGHT
from olap.plan.expressions import (
    Call,
    Cast,
    Column,
    Expression,
    Literal,
    columns_in,
    map_operands,
    substitute,
)
from olap.plan.nodes import Filter, Join, Plan, Project, Scan
from olap.plan.table import Indexes, indexes_of
from olap.plan.traversal import passing_through


class Origin(NamedTuple):
    """A scan, and the columns of a plan above it that are computed from its row alone."""

    scan: Scan
    indexes: Indexes
    values: dict[Column, Expression]


def origins(plan: Plan) -> Iterator[Origin]:
    """Of the scans that give a row to each row of the plan."""
    match plan:
        case Scan() if indexes := indexes_of(plan.table):
            yield Origin(plan, indexes, passing_through(plan.columns))
        case Filter():
            yield from origins(plan.child)
        case Project():
            for scan, indexes, values in origins(plan.child):
                yield Origin(scan, indexes, computed_from(values, plan.outputs))
        case Join():
            given = set(plan.columns)
            for side, padding in ((plan.left, PADS_LEFT), (plan.right, PADS_RIGHT)):
                if plan.kind not in padding and not given.isdisjoint(side.columns):
                    yield from origins(side)


def computed_from(
    values: Mapping[Column, Expression], outputs: Mapping[Column, Expression]
) -> dict[Column, Expression]:
    """Those of the outputs that read only these values, in terms of what the values read."""
    return {
        column: substitute(each, values)
        for column, each in outputs.items()
        if (read := columns_in(each)) and all(map(values.__contains__, read))
        if not is_volatile(each)
    }


def can_fail_on(plan: Plan, expression: Expression) -> bool:
    """As `can_fail`, but aware that the stored values may be too small to overflow."""
    if not can_fail(expression):
        return False
    read = set(columns_in(expression))
    magnitudes = {
        column: magnitude
        for scan, indexes, values in origins(plan)
        for column in read.intersection(values)
        if isinstance(source := values[column], Column)
        if (magnitude := indexes.magnitude(scan.positions[source])) is not None
    }
    return can_fail(_without_safe_arithmetic(magnitudes, expression))


def _without_safe_arithmetic(known: Mapping[Column, int], expression: Expression) -> Expression:
    if isinstance(expression, Call) and _magnitude(known, expression) is not None:
        return Column("safe", expression.type)
    return map_operands(expression, partial(_without_safe_arithmetic, known))


def _magnitude(known: Mapping[Column, int], expression: Expression) -> int | None:
    """How far from 0 its physical value is at most, if no step on the way can overflow."""
    type_ = expression.type
    if not is_exact(type_):
        return None
    match expression:
        case Column():
            return known.get(expression)
        case Literal(int(value)):
            return abs(value)
        case Cast(operand) if factor := widening_factor(operand.type, type_):
            inner = _magnitude(known, operand)
            return None if inner is None else inner * factor
        case Call("+" | "-" | "*" as name, (left, right)):
            a, b = _magnitude(known, left), _magnitude(known, right)
            scales = left.type.scale, right.type.scale
            if a is None or b is None:
                return None
            if not (sum(scales) == type_.scale if name == "*" else set(scales) == {type_.scale}):
                return None
            result = a * b if name == "*" else a + b
            lowest, highest = value_range(type_)
            return result if lowest <= -result and result <= highest else None
    return None
