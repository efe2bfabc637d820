"""Bind the tables of a FROM clause."""

from pathlib import PurePath
from typing import NamedTuple

from olap.binder import common_tables, expressions, joins, queries
from olap.binder.catalog import View
from olap.binder.namespace import Entry, Namespace, Relation, did_you_mean, of_relation, of_table
from olap.binder.scope import Context
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.plan.expressions import Column, Expression, Literal
from olap.plan.nodes import Plan, Query, Scan
from olap.plan.table import Table
from olap.sql import syntax

_CATALOG_SCHEMAS = frozenset(["information_schema", "pg_catalog"])


class BoundSource(NamedTuple):
    plan: Plan
    namespace: Namespace


def bind_source(node: syntax.Source, context: Context) -> BoundSource:
    if isinstance(node, syntax.Join):
        return joins.bind_join(node, context)
    if isinstance(node, syntax.Aliased):
        return _aliased(node, context)
    query, name = _table(node, context)
    qualifiers = node.parts[:-1] if isinstance(node, syntax.NamedTable) else ()
    columns = zip(query.names, query.outputs, strict=True)
    return BoundSource(query.plan, of_table(name, columns, qualifiers))


def _aliased(node: syntax.Aliased, context: Context) -> BoundSource:
    source = node.source
    values: list[Expression]
    if isinstance(source, syntax.Join | syntax.Aliased):
        plan, namespace = bind_source(source, context)
        entries = [entry for entry in namespace.entries if entry.listed]
        names, values = [each.name for each in entries], [each.expression for each in entries]
    else:
        query, _ = _table(source, context)
        plan, names, values = query.plan, list(query.names), list(query.outputs)
    if len(node.column_names) > len(names):
        message = (
            f'{len(node.column_names)} column names are given, but "{node.name}" has {len(names)}'
        )
        raise context.error(message, node)
    if (
        isinstance(source, syntax.TableFunction)
        and names == [source.name]
        and not node.column_names
    ):
        # The one column of `range(9) AS i` is called `i`, and is still found as `range`.
        both = Entry(node.name, values[0], node.name), Entry(names[0], values[0], node.name, False)
        synonyms = both[:1] if node.name.lower() == source.name else both
        return BoundSource(plan, of_relation(Relation(node.name, synonyms)))
    names[: len(node.column_names)] = node.column_names
    return BoundSource(plan, of_table(node.name, zip(names, values, strict=True)))


def _table(
    node: syntax.NamedTable | syntax.TableFunction | syntax.DerivedTable, context: Context
) -> tuple[Query, str]:
    """The rows, and the table's name where it has no alias."""
    try:
        match node:
            case syntax.NamedTable():
                return _named(node, context)
            case syntax.TableFunction():
                return scan(_open_function(node, context)), node.name
            case syntax.DerivedTable():
                return queries.bind(node.query, context), "unnamed_subquery"
    except Error as error:
        error.at(context.source, *node.span)
        raise


def _named(node: syntax.NamedTable, context: Context) -> tuple[Query, str]:
    parts, catalog = node.parts, context.environment.catalog
    common = context.common_tables.get(parts[0].lower()) if len(parts) == 1 else None
    found = None if common else catalog.find(parts)
    if found is not None and not isinstance(found, View):
        return catalog.final(found) if node.final else scan(found), parts[-1]
    if node.final and (common or found):
        raise ProgrammingError("FINAL is for a stored table. As an alias, it is written AS final")
    if common:
        return common_tables.use(common), parts[0]
    if found:
        return _expand(found, context), parts[-1]
    written = ".".join(parts)
    if (file := catalog.open_file(written)) is not None:
        query = catalog.final(file) if node.final else scan(file)
        return query, PurePath(written).name.partition(".")[0]
    if parts[-1].lower() == "sqlite_master" or _CATALOG_SCHEMAS & {*map(str.lower, parts[:-1])}:
        raise NotSupportedError(f"{written} is not supported. Try SHOW TABLES or DESCRIBE")
    known = [table.syntax.name for table in context.common_tables.values()]
    hint = did_you_mean(parts[-1], [*known, *catalog.names()])
    raise ProgrammingError(f'there is no table "{written}"{hint}')


def scan(table: Table) -> Query:
    columns = tuple([Column(name, type_) for name, type_ in table.fields])
    positions = dict(zip(columns, range(len(columns)), strict=True))
    return Query(Scan(table, columns, positions), columns, tuple([each.name for each in columns]))


def _expand(view: View, context: Context) -> Query:
    if any(view.query is outer.query for outer in context.views):
        raise ProgrammingError(f'the view "{view.name}" is defined in terms of itself')
    # A view sees neither the CTEs nor the columns of the query that uses it.
    views = (*context.views, view)
    own = Context(view.source, context.environment, context.definitions, {}, None, views)
    query = queries.bind(view.query, own)
    if len(view.column_names) > len(query.names):
        raise ProgrammingError(f'the view "{view.name}" has more column names than columns')
    names = view.column_names + query.names[len(view.column_names) :]
    return Query(query.plan, query.outputs, names)


def _open_function(node: syntax.TableFunction, context: Context) -> Table:
    arguments: list[Literal] = []
    options: dict[str, Literal] = {}
    place = "the arguments of a table function"
    for argument in node.arguments:
        if not isinstance(argument, syntax.NamedArgument):
            arguments.append(expressions.evaluate(argument, context, place))
        elif argument.name.lower() in options:
            raise context.error(f'the option "{argument.name}" is given twice', argument)
        else:
            options[argument.name.lower()] = expressions.evaluate(argument.value, context, place)
    return context.environment.catalog.open_function(node.name, arguments, options)
