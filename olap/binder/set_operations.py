"""Bind UNION, INTERSECT and EXCEPT, and VALUES: the queries that put unlike rows into one shape."""

from collections.abc import Sequence

from olap import functions, types
from olap.binder import expressions, selects, subqueries, windows
from olap.binder.namespace import Namespace
from olap.binder.scope import Clause, Context, Scope
from olap.errors import Error, ProgrammingError
from olap.functions.nullability import NOWHERE, column_with, nullable_places
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import Column, Expression, Literal
from olap.plan.nodes import (
    Aggregate,
    Join,
    JoinKind,
    Plan,
    Project,
    Query,
    UnionAll,
    Values,
)
from olap.sql import syntax

_VALUES = Clause("VALUES")


def combine(node: syntax.SetOperation, operands: Sequence[Query], context: Context) -> Query:
    if node.by_name:
        operands = _aligned(operands)
    names = operands[0].names
    for operand, written in zip(operands, node.operands, strict=True):
        if len(operand.names) != len(names):
            counts = f"this query has {len(operand.names)} columns, but the first has {len(names)}"
            raise context.error(f"the sides of {node.word} must be alike: {counts}", written)
    try:
        by_column = zip(*[operand.outputs for operand in operands], strict=True)
        columns = list(map(_holding, names, by_column))
        sides = [shaped(operand.plan, operand.outputs, columns) for operand in operands]
    except Error as error:
        raise error.at(context.source, *node.span) from None

    plan: Plan
    if node.word == "UNION":
        plan = union_all(sides, columns)
        if node.all:
            return Query(plan, plan.columns, names)
    else:
        left, right = map(_numbered, sides) if node.all else sides
        pairs = zip(left.columns, right.columns, strict=True)
        same = tuple([functions.bind_call("is_not_distinct_from", pair) for pair in pairs])
        plan = Join(JoinKind.SEMI if node.word == "INTERSECT" else JoinKind.ANTI, left, right, same)
        if node.all:
            return Query(plan, sides[0].columns, names)
    plan = Aggregate(plan, {column.fresh(): column for column in plan.columns}, {})
    return Query(plan, plan.columns, names)


def _holding(name: str, inputs: Sequence[Column]) -> Column:
    if not speaks_clickhouse():
        return Column(name, functions.union_type([each.type for each in inputs]))
    places = NOWHERE.union(*map(nullable_places, inputs))
    return column_with(name, functions.common_type(inputs), places)


def _aligned(operands: Sequence[Query]) -> list[Query]:
    """Each operand with the columns of all, in one order. Those that it lacks are NULL."""
    names: dict[str, str] = {}
    for operand in operands:
        if len(set(map(str.lower, operand.names))) < len(operand.names):
            raise ProgrammingError("with BY NAME, a query cannot have two columns of one name")
        for name in operand.names:
            names.setdefault(name.lower(), name)
    aligned = []
    for operand in operands:
        own = dict(zip(map(str.lower, operand.names), operand.outputs, strict=True))
        values = [own.get(key) or Literal(None, types.NULL) for key in names]
        plan = Project(operand.plan, {Column("value", value.type): value for value in values})
        aligned.append(Query(plan, plan.columns, tuple(names.values())))
    return aligned


def _numbered(plan: Plan) -> Plan:
    """With each row's number among its copies, so that a set operation counts them."""
    return windows.numbered(plan, plan.columns)[0]


def shaped(plan: Plan, values: Sequence[Expression], shape: Sequence[Column]) -> Plan:
    """A plan whose columns are the values, with the types of `shape`."""
    pairs = zip(shape, values, strict=True)
    return Project(
        plan, {like.fresh(): functions.cast_to(value, like.type) for like, value in pairs}
    )


def union_all(inputs: Sequence[Plan], columns: Sequence[Column]) -> Plan:
    by_column = zip(*[plan.columns for plan in inputs], strict=True)
    return UnionAll(tuple(inputs), dict(zip(columns, by_column, strict=True)))


def bind_values(node: syntax.Values, context: Context) -> Query:
    scope = Scope(context, Namespace(), _VALUES)
    reads = context.outer_reads()
    rows = [expressions.bind_all(row, scope) for row in node.rows]
    columns: list[Column] = []
    cast_columns, is_clickhouse = [], speaks_clickhouse()
    try:
        for values in zip(*rows, strict=True):
            type_ = functions.common_type(values)
            places = NOWHERE.union(*map(nullable_places, values)) if is_clickhouse else NOWHERE
            name = f"c{len(columns) + 1}" if is_clickhouse else f"col{len(columns)}"
            columns.append(column_with(name, type_, places))
            cast_columns.append([functions.cast_to(value, type_) for value in values])
    except Error as error:
        raise error.at(context.source, *node.span) from None
    cast_rows = tuple(zip(*cast_columns, strict=True))

    plan: Plan = Values(tuple(columns), cast_rows)
    if scope.subqueries or context.outer_reads() > reads:
        # A Values node reads no input, so each row becomes a SELECT.
        inputs = [
            shaped(subqueries.attach(selects.one_row(), row, scope), row, columns)
            for row in cast_rows
        ]
        plan = inputs[0] if len(inputs) == 1 else union_all(inputs, columns)
    return Query(plan, plan.columns, tuple([column.name for column in columns]))
