"""Generated columns, which are computed from the rest of their row and stored at each write."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from olap.errors import ProgrammingError
from olap.functions import cast_to
from olap.plan.expressions import Column
from olap.plan.nodes import Plan, Project
from olap.statements.stored_sql import bind_over, reads_column, zone_of
from olap.storage.schema import ColumnSchema


def in_computing_order(columns: Sequence[ColumnSchema]) -> list[ColumnSchema]:
    """Those that have an expression, each after those that it reads."""
    generated = {column: sql for column in columns if (sql := column.generated or column.default)}
    reads = {
        column: [
            other
            for other in generated
            if (column.generated or column.reads_row) and reads_column(sql, other.name)
        ]
        for column, sql in generated.items()
    }
    try:
        return list(TopologicalSorter(reads).static_order())
    except CycleError as error:
        name = error.args[1][0].name
        raise ProgrammingError(f'the column "{name}" depends on itself') from None


def with_generated(plan: Plan, visible: Mapping[Column, ColumnSchema]) -> Plan:
    """The plan has the other columns of `visible`."""
    columns = {schema.id: column for column, schema in visible.items()}
    for schema in in_computing_order([each for each in visible.values() if each.generated]):
        assert schema.generated is not None
        with zone_of(schema.generated):
            value = cast_to(bind_over(schema.generated, list(visible)), schema.type)
        plan = Project(plan, {**{each: each for each in plan.columns}, columns[schema.id]: value})
    return plan
