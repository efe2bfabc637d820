"""Syntax tree and catalog to a typed logical plan."""

from olap.binder import queries
from olap.binder.catalog import Environment
from olap.binder.common_tables import place_definitions
from olap.binder.expressions import evaluate
from olap.binder.scope import Context
from olap.plan.expressions import Literal
from olap.plan.nodes import Query
from olap.sql import syntax


def bind_query(query: syntax.Query, source: str, environment: Environment) -> Query:
    """The plan of a query. `source` is the text that its spans point into."""
    context = Context(source, environment, definitions=[], common_tables={})
    bound = queries.bind(query, context)
    return Query(place_definitions(bound.plan, context.definitions), bound.outputs, bound.names)


def bind_constant(expression: syntax.Expression, source: str, environment: Environment) -> Literal:
    """The value of an expression that reads no table, such as the right side of SET."""
    context = Context(source, environment, definitions=[], common_tables={})
    return evaluate(expression, context, "a setting")
