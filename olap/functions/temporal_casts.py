"""Casts that depend on a time zone, or that involve TIMETZ, TIME_NS or TIMESTAMPTZ_NS."""

from olap.plan.expressions import Expression
from olap.types import Type


def temporal_cast(value: Expression, target: Type, lenient: bool) -> Expression | None:
    """The bound cast, with the connection's time zone written in. None if it is not one of these."""
    return None
