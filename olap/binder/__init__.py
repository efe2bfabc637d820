"""Syntax tree and catalog to a typed logical plan."""

from olap.binder import queries
from olap.binder.catalog import Environment
from olap.binder.common_tables import place_definitions
from olap.binder.expressions import bind_condition, evaluate
from olap.binder.namespace import Entry, Namespace
from olap.binder.scope import Clause, Context, Scope
from olap.plan.expressions import Column, Expression, Literal
from olap.plan.nodes import Query
from olap.sql import syntax
from olap.sql.shapes import SUBJECT


def bind_query(query: syntax.Query, source: str, environment: Environment) -> Query:
    """The plan of a query. `source` is the text that its spans point into."""
    context = Context(source, environment, definitions=[], common_tables={})
    bound = queries.bind(query, context)
    return Query(place_definitions(bound.plan, context.definitions), bound.outputs, bound.names)


def bind_constant(expression: syntax.Expression, source: str, environment: Environment) -> Literal:
    """The value of an expression that reads no table, such as the right side of SET."""
    context = Context(source, environment, definitions=[], common_tables={})
    return evaluate(expression, context, "a setting")


def bind_filling(
    condition: syntax.Expression, column: Column, source: str, environment: Environment
) -> Expression:
    """A condition that `with_blanks` took out of a query, over the column of its blank."""
    context = Context(source, environment, definitions=[], common_tables={})
    namespace = Namespace((Entry(SUBJECT, column, ""),))
    return bind_condition(condition, Scope(context, namespace, Clause("WHERE")))
