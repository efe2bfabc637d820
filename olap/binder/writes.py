"""Bind what defines or changes a table: its types and expressions, and the rows to insert."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle

from olap import types
from olap.binder import expressions, names, selects, subqueries
from olap.binder.catalog import Environment
from olap.binder.common_tables import declare, place_definitions
from olap.binder.destination import conformed
from olap.binder.literals import bind_type
from olap.binder.namespace import Entry, Namespace, of_table
from olap.binder.scope import Clause, Context, Scope
from olap.errors import Error
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import AggregateCall, Column, Expression, Literal
from olap.plan.nodes import Plan, Project, Query, UnionAll, Values
from olap.sql import syntax
from olap.sql.walking import nodes_in
from olap.types import Field, Kind, Type

_DIGITS, _LONG_NUMBER = re.compile(r"-?[0-9.]+"), re.compile(r"-?[0-9.]{16,}")
_LONG_KINDS = Kind.DECIMAL, Kind.HUGEINT


def bind_column_type(node: syntax.TypeName, source: str, environment: Environment) -> Type:
    try:
        return bind_type(node, environment.catalog)
    except Error as error:
        raise error.at(source, *node.span) from None


def bind_row_expression(
    node: syntax.Expression,
    source: str,
    columns: Sequence[Column],
    environment: Environment,
    table: str | None = None,
) -> Expression:
    """An expression that reads only these columns of one row, such as a key or a CHECK.

    It may name its `table` only if it is not stored, since the table could be renamed.
    """
    context = Context(source, environment, definitions=[], common_tables={})
    if table is None:
        namespace = Namespace(tuple([Entry(column.name, column, "") for column in columns]))
    else:
        namespace = of_table(table, [(column.name, column) for column in columns])
    scope = Scope(context, namespace, Clause("the definition of a table"))
    _require_only_names(node, context)
    return expressions.bind(node, scope)


def bind_group_expression(
    node: syntax.Expression, source: str, columns: Sequence[Column], environment: Environment
) -> tuple[Expression, dict[AggregateCall, Column]]:
    """One over a group of such rows, and the aggregates whose results it reads."""
    context = Context(source, environment, definitions=[], common_tables={})
    namespace = Namespace(tuple([Entry(column.name, column, "") for column in columns]))
    scope = Scope(context, namespace, Clause("the definition of a table", allows_aggregates=True))
    _require_only_names(node, context)
    return expressions.bind(node, scope), scope.aggregates


def _require_only_names(node: syntax.Expression, context: Context) -> None:
    for part in nodes_in(node):
        if isinstance(part, syntax.Query):
            raise context.error("a subquery cannot be used in the definition of a table", part)
        if isinstance(part, syntax.Position):  # it would mean another column after a DROP COLUMN
            raise context.error("the definition of a table must name its columns", part)


def bind_inserted_values(
    rows: Sequence[tuple[Sequence[syntax.Expression | None], Environment]],
    fields: Sequence[Field],
    default: Callable[[int], Expression],
    source: str,
    common_tables: tuple[syntax.CommonTable, ...],
) -> Query:
    """Rows, each with the parameters that it reads, for these fields. None takes the `default`
    of its place.

    Unlike in a query's VALUES, the values of a column need no common type: each is cast to the
    field's. Those that are of one type anyway keep it, for the caller to cast all at once.
    """
    context = declare(common_tables, Context(source, rows[0][1], definitions=[], common_tables={}))
    scope = Scope(context, Namespace(), Clause("VALUES"))
    bound = []
    for row, environment in rows:
        if environment is not scope.context.environment:
            scope.context = context._replace(environment=environment)
        cells = enumerate(row)
        bound.append(
            [_cell(node, fields[at], scope) if node else default(at) for at, node in cells]
        )
    given = zip(fields, zip(*bound, strict=True), strict=True)
    alike = [_alike(values, field.type) for field, values in given]
    columns = tuple([Column(f.name, each[0].type) for f, each in zip(fields, alike, strict=True)])
    cast_rows = tuple(zip(*alike, strict=True)) if fields else ((),) * len(rows)

    plan: Plan = Values(columns, cast_rows)
    if scope.subqueries:
        # A Values node reads no input, so each row becomes a SELECT.
        inputs = [
            _project(subqueries.attach(selects.one_row(), row, scope), row) for row in cast_rows
        ]
        by_column = zip(*[each.columns for each in inputs], strict=True)
        union = UnionAll(tuple(inputs), dict(zip(columns, by_column, strict=True)))
        plan = place_definitions(inputs[0] if len(inputs) == 1 else union, context.definitions)
        columns = inputs[0].columns if len(inputs) == 1 else columns
    return Query(plan, columns, tuple([field.name for field in fields]))


def _cell(node: syntax.Expression, field: Field, scope: Scope) -> Expression:
    """ClickHouse reads a number by its column's type, so a long one is not rounded to a float."""
    if speaks_clickhouse() and field.type.contains(*_LONG_KINDS):
        numbers = [each for each in nodes_in(node) if isinstance(each, syntax.Number)]
        if any(_LONG_NUMBER.fullmatch(each.text) for each in numbers):
            node = _with_typed_numbers(scope, node, field.type)
    return expressions.bind(node, scope)


def _with_typed_numbers(scope: Scope, node: syntax.Expression, type_: Type) -> syntax.Expression:
    match node, type_.kind:
        case syntax.Number(text=text), kind if kind in _LONG_KINDS and _DIGITS.fullmatch(text):
            exact = conformed(Literal(text, types.VARCHAR), type_)
            return names.pinned(Entry(text, exact, ""), scope, node)
        case syntax.Call(name="list_value" | "array"), Kind.LIST:
            members = [type_.element]
        case syntax.Call(name="row" | "tuple"), Kind.STRUCT:
            members = [each.type for each in type_.fields]
        case syntax.Call(name="map"), Kind.MAP:
            members = [each.type for each in type_.element.fields]
        case _:
            return node
    assert isinstance(node, syntax.Call)
    typed = map(partial(_with_typed_numbers, scope), node.arguments, cycle(members))
    return replace(node, arguments=tuple(typed))


def _alike(values: Sequence[Expression], wanted: Type) -> list[Expression]:
    given = {value.type for value in values} - {types.NULL}
    # There 0.29 is a float, whose digits survive only a conversion of the constant itself.
    needs_digits = speaks_clickhouse() and wanted.contains(Kind.DECIMAL)
    type_ = given.pop() if len(given) == 1 and not needs_digits else wanted
    return [conformed(value, type_) for value in values]


def _project(plan: Plan, values: Sequence[Expression]) -> Plan:
    return Project(plan, {Column("value", value.type): value for value in values})
