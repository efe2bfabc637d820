"""What ClickHouse's dialect shows for the side of an outer join that has no row.

An array, a map or a tuple is never NULL there, and has its default. All else becomes Nullable.
"""

from collections.abc import Sequence

from olap.binder.namespace import Namespace
from olap.functions.nullability import ITSELF, column_with, default_of
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import Coalesce, Column, Expression, Literal, substitute
from olap.plan.nodes import Plan, Project
from olap.plan.traversal import passing_through


def with_defaults(
    plan: Plan, namespace: Namespace, optional: Sequence[Column]
) -> tuple[Plan, Namespace]:
    """An `optional` column that the plan does not have is missing from every row."""
    outputs = passing_through(plan.columns)
    shown: dict[Column, Expression] = {}
    for column in optional:
        value: Expression = column if column in outputs else Literal(None, column.type)
        places = column.nullable_places
        if column.type.is_nested and speaks_clickhouse():
            value = Coalesce((value, default_of(column.type, places)), column.type)
        shown[column] = new = column_with(
            column.name, column.type, places if column.type.is_nested else places | ITSELF
        )
        outputs[new] = value
    renamed = namespace.changed(lambda e: e._replace(expression=substitute(e.expression, shown)))
    return Project(plan, outputs), renamed
