"""ClickHouse's CAST."""

from olap.functions.coercion import cast_to
from olap.plan.expressions import Expression
from olap.types import Type


def converted(value: Expression, target: Type) -> Expression:
    """The value as CAST and INSERT convert it. NULL stays NULL."""
    return cast_to(value, target)
