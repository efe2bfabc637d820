"""Plan ORDER BY ... WITH FILL, which adds the rows that are missing from a series of keys.

For each value of the keys before it, a filled key has a grid of evenly spaced values. The points
of the grid that no row has become rows, whose other columns have their defaults.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from olap import functions, types
from olap.binder import expressions, literals
from olap.binder.scope import Context
from olap.functions.nullability import default_of, nullable_places
from olap.functions.resolution import call
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import (
    FALSE,
    TRUE,
    Case,
    Column,
    Expression,
    Literal,
    SortKey,
)
from olap.plan.nodes import (
    Aggregate,
    Join,
    JoinKind,
    Plan,
    Project,
    SharedScan,
    UnionAll,
    Unnest,
    With,
)
from olap.plan.traversal import passing_through
from olap.sql import syntax
from olap.types import BIGINT, DOUBLE, Kind, Type

_MOMENTS = (
    Kind.TIMESTAMP_S,
    Kind.TIMESTAMP_MS,
    Kind.TIMESTAMP,
    Kind.TIMESTAMP_NS,
    Kind.TIMESTAMPTZ,
)
# In microseconds, and the shortest that each can be.
_MONTH, _DAY = 28 * 86_400 * 10**6, 23 * 3600 * 10**6


class Series(NamedTuple):
    key: Column
    first: Literal | None
    stop: Literal | None  # which it stays short of
    step: Literal
    descending: bool


class Filled(NamedTuple):
    """The rows in no order, in new columns."""

    plan: Plan
    columns: dict[Column, Column]
    is_added: Column


def bind_series(node: syntax.Fill, key: SortKey, context: Context) -> Series:
    column, type_ = key.expression, key.expression.type
    assert isinstance(column, Column)
    if not type_.is_numeric and type_.kind not in (Kind.DATE, *_MOMENTS):
        raise context.error(f"WITH FILL needs a number, a date or a time, and not {type_}", node)

    def end(written: syntax.Expression | None) -> Literal | None:
        if written is None:
            return None
        value = expressions.evaluate(written, context, "WITH FILL")
        if value.value is None or (type_.is_integer and not value.type.is_integer):
            raise context.error(f"an end of this series must be {type_}", written)
        wide = BIGINT if type_.is_integer else type_
        return expressions.fold(functions.explicit_cast(value, wide), written, context)

    step = Literal(-1 if key.descending else 1, BIGINT)
    if node.step is not None:
        step = expressions.evaluate(node.step, context, "WITH FILL")
    if (typed := _typed_step(step, type_)) is None:
        raise context.error(f"a series of {type_} cannot have a step of {step.type}", node)
    step = expressions.fold(typed, node.step or syntax.Constant(node.span, None), context)
    parts = step.value if step.type == types.INTERVAL else (step.value,)
    if not any(parts) or any(part and (part < 0) != key.descending for part in parts):
        sign = "negative" if key.descending else "positive"
        raise context.error(f"in this order, the step of WITH FILL must be {sign}", node)
    return Series(column, end(node.first), end(node.stop), step, key.descending)


def _typed_step(step: Literal, type_: Type) -> Expression | None:
    """A number counts days for a date, and seconds for a time."""
    if step.value is None or not (step.type.is_numeric or step.type == types.INTERVAL):
        return None
    if step.type == types.INTERVAL:
        is_too_fine = type_.is_numeric or (type_.kind is Kind.DATE and step.value[2])
        return None if is_too_fine else step
    needs_whole = type_.is_integer or type_.kind in (Kind.DATE, Kind.TIMESTAMP_S)
    if needs_whole and not step.type.is_integer:
        return None
    if type_.is_numeric:
        return functions.explicit_cast(step, BIGINT if type_.is_integer else type_)
    return literals.bind_interval(step, "days" if type_.kind is Kind.DATE else "seconds")


def missing_value(column: Column) -> Literal:
    if speaks_clickhouse():
        return default_of(column.type, nullable_places(column))
    return Literal(None, column.type)


def fill(rows: Plan, prefix: Sequence[Column], series: Sequence[Series]) -> Filled:
    """`prefix` are the keys of the order that come before the first filled one."""
    shared = Column("filled", types.NULL)

    def scan() -> tuple[Plan, dict[Column, Column]]:
        copies = {column: column.fresh() for column in rows.columns}
        return SharedScan(shared, {copy: column for column, copy in copies.items()}), copies

    grid: Plan | None = None
    points: dict[Column, Column] = {}  # for each key so far, its column in the grid
    for each in series:
        present, copies = scan()
        groups = {key: key.fresh() for key in (points or prefix)}
        ends = {name: functions.bind_aggregate(name, [copies[each.key]]) for name in ("min", "max")}
        low, high = Column("min", each.key.type), Column("max", each.key.type)
        keys: dict[Column, Expression] = {new: copies[key] for key, new in groups.items()}
        ranges: Plan = Aggregate(present, keys, {low: ends["min"], high: ends["max"]})
        if grid is None:
            points = groups
            values = _values(each, low, high)
        else:
            ranges = Join(JoinKind.LEFT, grid, ranges, _alike(points, groups))
            values = _or_one_point(_values(each, low, high), each)
        grid, points[each.key] = _unnested(ranges, values, each.key)
    assert grid is not None
    present, copies = scan()
    absent = Join(JoinKind.ANTI, grid, present, _alike(points, copies))
    added = {c.fresh(): points.get(c) or missing_value(c) for c in rows.columns}
    original, copies = scan()
    is_added = Column("is_added", types.BOOLEAN)
    inputs = (
        Project(original, passing_through(original.columns) | {is_added.fresh(): FALSE}),
        Project(absent, {**added, is_added.fresh(): TRUE}),
    )
    outputs = {column: column.fresh() for column in rows.columns}
    sources = zip(*[each.columns for each in inputs], strict=True)
    union = UnionAll(inputs, dict(zip((*outputs.values(), is_added), sources, strict=True)))
    return Filled(With(shared, rows, union), outputs, is_added)


def _alike(left: Mapping[Column, Column], right: Mapping[Column, Column]) -> tuple[Expression, ...]:
    return tuple([call("is_not_distinct_from", each, right[key]) for key, each in left.items()])


def _unnested(plan: Plan, values: Expression, key: Column) -> tuple[Plan, Column]:
    point = key.fresh()
    return Unnest(plan, {point: values}), point


def _values(series: Series, low: Column, high: Column) -> Expression:
    """The list of a grid's points. Without ends of its own, it runs from one row to another."""
    first_row, last_row = (high, low) if series.descending else (low, high)
    type_ = series.key.type
    first, last = series.first or first_row, series.stop or last_row
    if type_.is_integer:
        ends = [functions.cast_to(each, BIGINT) for each in (first, last)]
        numbers = call("range" if series.stop else "generate_series", *ends, series.step)
        return functions.cast_to(numbers, types.list_of(type_))

    # Each point is the one before plus the step: months differ in length, and floats round.
    def following(values: Sequence[Expression]) -> Expression:
        moved = functions.bind_written_call("+", [values[0], series.step])
        return functions.explicit_cast(moved, type_)

    def is_inside(values: Sequence[Expression]) -> Expression:
        symbol = (">" if series.descending else "<") + ("" if series.stop else "=")
        return call(symbol, values[0], last)

    steps = call("range", _most_steps(first, last, series.step))
    later = functions.bind_higher_order("list_accumulate", [steps, first], 2, following)
    points = call("list_concat", call("list_value", first), later)
    return functions.bind_higher_order("list_filter", [points], 1, is_inside)


def _most_steps(first: Expression, last: Expression, step: Literal) -> Expression:
    if step.type == types.INTERVAL:
        months, days, microseconds = step.value
        step = Literal((months * _MONTH + days * _DAY + microseconds) / 10**6, DOUBLE)
        first, last = call("epoch", first), call("epoch", last)
    start, end, length = (functions.cast_to(each, DOUBLE) for each in (first, last, step))
    count = call("ceil", call("/", call("-", end, start), length))
    return functions.explicit_cast(count, BIGINT)


def _or_one_point(values: Expression, series: Series) -> Expression:
    """A point of the keys before needs a row, even if this key has no series there."""
    only = functions.cast_to(series.first or missing_value(series.key), series.key.type)
    has_some = call(">", call("len", values), Literal(0, BIGINT))
    return Case(((has_some, values),), call("list_value", only), values.type)
