"""Give the columns of a new row that have no value their defaults."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

from olap import functions
from olap.binder.declared_types import missing_value, places_of
from olap.binder.destination import Destination, conformed
from olap.execution import fold
from olap.functions.nullability import ITSELF, Places, default_of, nullable_places, within
from olap.functions.surroundings import speaks_clickhouse
from olap.optimizer.properties import is_nullable
from olap.plan.expressions import Coalesce, Column, Expression, Literal, columns_in
from olap.plan.nodes import Plan, Project, Query, Values
from olap.plan.traversal import passing_through
from olap.statements.stored_sql import bind_over, zone_of
from olap.storage.schema import ColumnSchema, TableSchema
from olap.types import Kind, Type


def reset_value(column: ColumnSchema, visible: Sequence[Column]) -> Expression:
    """What a column takes once its TTL has passed."""
    if column.default is None:
        return missing_value(column)
    with zone_of(column.default):
        return conformed(bind_over(column.default, visible), column.type)


def takes_default_for_null(column: ColumnSchema) -> bool:
    return speaks_clickhouse() and column.not_null and bool(column.declared_type)


def without_inner_nulls(rows: Query, columns: Sequence[ColumnSchema]) -> Query:
    """In VALUES, a NULL inside an array or a tuple that cannot hold one is the default too."""
    plan = rows.plan
    if not isinstance(plan, Values) or not speaks_clickhouse():
        return rows
    outputs, cells = list(plan.columns), list(zip(*plan.rows, strict=True))
    for at, column in enumerate(columns):
        if not (column.declared_type and column.type.is_nested):
            continue
        places = places_of(column) | ITSELF
        if any(nullable_places(cell) - places for cell in cells[at]):
            values = [fold(conformed(cell, column.type)).value for cell in cells[at]]
            cells[at] = tuple(
                [Literal(_filled(v, column.type, places), column.type) for v in values]
            )
            outputs[at] = Column(column.name, column.type)
    if tuple(outputs) == plan.columns:
        return rows
    return Query(
        Values(tuple(outputs), tuple(zip(*cells, strict=True))), tuple(outputs), rows.names
    )


def _filled(value: Any, type_: Type, places: Places) -> Any:
    if value is None:
        return default_of(type_, places).value
    if type_.kind is Kind.STRUCT:
        members = enumerate(zip(value, type_.fields, strict=True))
        return tuple(
            [_filled(each, field.type, within(places, at)) for at, (each, field) in members]
        )
    if type_.is_nested:
        return tuple([_filled(each, type_.element, within(places, 0)) for each in value])
    return value


def nested_groups(schema: TableSchema) -> list[list[ColumnSchema]]:
    """The arrays of each flattened Nested, which are equally long in every row."""
    groups: dict[str, list[ColumnSchema]] = {}
    for column in schema.columns:
        if column.declared_type and column.type.kind is Kind.LIST and "." in column.name:
            groups.setdefault(column.name.partition(".")[0].lower(), []).append(column)
    return [group for group in groups.values() if len(group) > 1]


def padding(column: ColumnSchema, sibling: Expression) -> Expression:
    """An array of a Nested that was given no value: a default for each element of another."""
    element = default_of(column.type.element, within(places_of(column), 0))
    length = functions.bind_call("len", [sibling])
    return functions.bind_call("list_resize", [missing_value(column), length, element])


def completed(
    into: Destination, plan: Plan, placed: Mapping[int, Expression]
) -> tuple[Plan, list[Expression]]:
    """A value for each given column. One that a default reads is computed once, before it."""
    stand_ins = {column.id: each for each, column in into.row.items()}
    values = {each: _value(into, column, plan, placed) for each, column in into.row.items()}
    for group in nested_groups(into.table.schema):
        first = next((each for each in group if each.id in placed or each.default), None)
        for column in group:
            if first and column.id not in placed and not column.default:
                values[stand_ins[column.id]] = padding(column, stand_ins[first.id])
    reads = {each: [c for c in columns_in(values[each]) if c in values] for each in values}
    needed = {column for read in reads.values() for column in read}
    order = TopologicalSorter({each: reads[each] for each in needed})
    order.prepare()
    while ready := order.get_ready():
        plan = Project(plan, {**passing_through(plan.columns), **{c: values[c] for c in ready}})
        values |= passing_through(ready)
        order.done(*ready)
    return plan, [values[stand_ins[column.id]] for column in into.given]


def _value(
    into: Destination, column: ColumnSchema, plan: Plan, placed: Mapping[int, Expression]
) -> Expression:
    value = placed.get(column.id)
    if value is None:
        return into.default(column)
    if takes_default_for_null(column) and is_nullable(value, plan):
        return Coalesce((value, into.default(column)), column.type)
    return value
