"""Syntax tree and catalog to a typed logical plan."""

from olap.binder.catalog import Environment
from olap.plan.expressions import Literal
from olap.plan.nodes import Query
from olap.sql import syntax


def bind_query(query: syntax.Query, source: str, environment: Environment) -> Query:
    """The plan of a query. `source` is the text that its spans point into."""
    raise NotImplementedError


def bind_constant(expression: syntax.Expression, source: str, environment: Environment) -> Literal:
    """The value of an expression that reads no table, such as the right side of SET."""
    raise NotImplementedError
