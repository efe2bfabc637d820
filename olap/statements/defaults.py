"""Give the columns of a new row that have no value their defaults."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter

from olap import functions
from olap.binder.declared_types import missing_value, places_of
from olap.binder.destination import Destination, conformed
from olap.functions.nullability import default_of, within
from olap.functions.surroundings import speaks_clickhouse
from olap.optimizer.properties import is_nullable
from olap.plan.expressions import Coalesce, Column, Expression, columns_in
from olap.plan.nodes import Plan, Project
from olap.plan.traversal import passing_through
from olap.statements.stored_sql import bind_over, zone_of
from olap.storage.schema import ColumnSchema, TableSchema
from olap.types import Kind


def reset_value(column: ColumnSchema, visible: Sequence[Column]) -> Expression:
    """What a column takes once its TTL has passed."""
    if column.default is None:
        return missing_value(column)
    with zone_of(column.default):
        return conformed(bind_over(column.default, visible), column.type)


def takes_default_for_null(column: ColumnSchema) -> bool:
    return speaks_clickhouse() and column.not_null and bool(column.declared_type)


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
