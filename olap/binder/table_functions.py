"""Bind the functions of a FROM clause: table macros, UNNEST, and those that the catalog opens."""

from dataclasses import replace

from olap import functions, types
from olap.binder import (
    common_tables,
    expressions,
    macros,
    queries,
    selects,
    set_operations,
    sources,
    subqueries,
    unnesting,
    windows,
)
from olap.binder.catalog import View
from olap.binder.namespace import Namespace
from olap.binder.scope import Clause, Context, Scope
from olap.errors import ProgrammingError
from olap.functions.surroundings import dialect, speaking
from olap.keywords import quoted
from olap.plan.expressions import Column, Expression, Literal
from olap.plan.nodes import Query, Unnest
from olap.sql import syntax
from olap.sql.clickhouse_terms import parse_structure
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.parser import parse
from olap.sql.walking import nodes_in
from olap.types import Kind

_PLACE = "the arguments of a table function"
_ROWS = ("row", "tuple")
_SERIES = ("range", "generate_series")


def bind_function(node: syntax.TableFunction, context: Context) -> Query:
    scope = Scope(context, Namespace(), Clause(_PLACE))
    if overloads := context.environment.catalog.macros((*node.qualifier, node.name)):
        body, inner, spoken = macros.expand(overloads, node, scope)
        if not isinstance(body, syntax.Query):
            raise ProgrammingError(f'"{node.name}" is no table macro: call it in a select list')
        with speaking(spoken):
            query = queries.bind(body, inner)
    elif node.name == "values":
        query = _values(node, context)
    elif view := _view_with_parameters(node, context):
        query = _called_view(view, node, context)
    elif node.name in unnesting.NAMES:
        return _elements(node, _only_list(node, scope), scope)
    elif node.name in _SERIES and (values := _series_as_list(node, scope)):
        return _elements(node, values, scope)
    elif node.name in ("query", "query_table"):
        query = _dynamic(node, context)
    else:
        query = _opened(node, context)
    return _counted(query) if node.with_ordinality else query


def _values(node: syntax.TableFunction, context: Context) -> Query:
    """ClickHouse's `values('k String, v Int32', ('a', 1))`, where the columns may be left out."""
    written = node.arguments
    first = written[0] if len(written) > 1 else None
    columns = parse_structure(first.value) if isinstance(first, syntax.Constant) else ()
    rows = [
        each.arguments if isinstance(each, syntax.Call) and each.name in _ROWS else (each,)
        for each in written[bool(columns) :]
    ]
    if len({len(row) for row in rows} | ({len(columns)} if columns else set())) != 1:
        raise ProgrammingError("each row of values needs one value for each column")
    if columns:
        rows = [
            tuple(
                [syntax.Cast(e.span, e, type_) for e, (_, type_) in zip(row, columns, strict=True)]
            )
            for row in rows
        ]
    query = set_operations.bind_values(syntax.Values(node.span, tuple(rows)), context)
    return common_tables.renamed(query, tuple([name for name, _ in columns]))


def _view_with_parameters(node: syntax.TableFunction, context: Context) -> View | None:
    if not node.arguments or not all(isinstance(e, syntax.NamedArgument) for e in node.arguments):
        return None
    found = context.environment.catalog.find((*node.qualifier, node.name))
    return found if isinstance(found, View) else None


def _called_view(view: View, node: syntax.TableFunction, context: Context) -> Query:
    _, given = _evaluated(node, context)
    known = {each.key for each in nodes_in(view.query) if isinstance(each, syntax.Parameter)}
    if unknown := given.keys() - known:
        raise ProgrammingError(f'the view "{view.name}" has no parameter "{min(unknown)}"')
    environment = replace(context.environment, parameters=given)
    return sources.expand_view(view, context._replace(environment=environment))


def _only_list(node: syntax.TableFunction, scope: Scope) -> Expression:
    values = expressions.bind_all(node.arguments, scope)
    if len(values) != 1 or values[0].type.kind not in (Kind.LIST, Kind.ARRAY, Kind.NULL):
        raise ProgrammingError("in a FROM clause, UNNEST takes one list")
    return unnesting.as_list(values[0])


def _series_as_list(node: syntax.TableFunction, scope: Scope) -> Expression | None:
    """None if a table can count the values off without making a list of them."""
    if any(isinstance(argument, syntax.NamedArgument) for argument in node.arguments):
        return None
    reads = scope.context.outer_reads()
    values = expressions.bind_all(node.arguments, scope)
    if scope.context.outer_reads() == reads:
        return None
    return unnesting.as_list(functions.bind_call(node.name, values))


def _elements(node: syntax.TableFunction, values: Expression, scope: Scope) -> Query:
    element = Column(node.name, values.type.fields[0].type)
    ordinal = Column("ordinality", types.BIGINT) if node.with_ordinality else None
    plan = Unnest(subqueries.attach(selects.one_row(), [values], scope), {element: values}, ordinal)
    outputs = (element, ordinal) if ordinal else (element,)
    return Query(plan, outputs, tuple([column.name for column in outputs]))


def _counted(query: Query) -> Query:
    plan, ordinal = windows.numbered(query.plan)
    return Query(plan, (*query.outputs, ordinal), (*query.names, "ordinality"))


def _dynamic(node: syntax.TableFunction, context: Context) -> Query:
    """`query('SELECT 1')`, and `query_table('t')` with one name or a list of them."""
    given = [expressions.evaluate(each, context, _PLACE) for each in node.arguments]
    first, *rest = given or [Literal(None, types.NULL)]
    is_list = node.name == "query_table" and first.type == types.list_of(types.VARCHAR)
    texts = first.value if is_list else first.type == types.VARCHAR and [first.value]
    if not texts or None in texts or len(rest) > (node.name == "query_table"):
        raise ProgrammingError(f"{node.name} takes a string")
    if node.name == "query_table":
        union = " UNION ALL BY NAME " if rest and rest[0].value else " UNION ALL "
        texts = [union.join([f"FROM {_table_name(text)}" for text in texts])]
    commands = [statement.command for statement in parse(texts[0], dialect())]
    if len(commands) != 1 or not isinstance(commands[0], syntax.Query):
        raise ProgrammingError("the text must be one query")
    if context.macro_depth >= macros.MAX_DEPTH:
        raise ProgrammingError("queries in text are nested too deeply")
    return queries.bind(
        commands[0], context._replace(source=texts[0], macro_depth=context.macro_depth + 1)
    )


def _table_name(text: str) -> str:
    """The text as a name and nothing more: dotted words as they are, anything else in quotes."""
    try:
        cursor = Cursor(text)
        parts = cursor.dotted_name().parts
        if cursor.token.kind is TokenKind.END:
            return ".".join(map(quoted, parts))
    except ProgrammingError:
        pass
    return quoted(text)


def _opened(node: syntax.TableFunction, context: Context) -> Query:
    table = context.environment.catalog.open_function(node.name, *_evaluated(node, context))
    return sources.scan(table)


def _evaluated(
    node: syntax.TableFunction, context: Context
) -> tuple[list[Literal], dict[str, Literal]]:
    arguments: list[Literal] = []
    options: dict[str, Literal] = {}
    for argument in node.arguments:
        if not isinstance(argument, syntax.NamedArgument):
            arguments.append(expressions.evaluate(argument, context, _PLACE))
        elif argument.name.lower() in options:
            raise context.error(f'the option "{argument.name}" is given twice', argument)
        else:
            options[argument.name.lower()] = expressions.evaluate(argument.value, context, _PLACE)
    return arguments, options
