"""Bind the tables of a FROM clause."""

from collections.abc import Sequence
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from olap import types
from olap.binder import common_tables, joins, ordering, queries, table_filters, unlisted_columns
from olap.binder.catalog import View
from olap.binder.declared_types import plan_column
from olap.binder.namespace import (
    BoundSource,
    Entry,
    Namespace,
    Relation,
    did_you_mean,
    of_relation,
    of_table,
)
from olap.binder.scope import Context, Recurrence
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.functions.surroundings import speaking, speaks_clickhouse
from olap.late import on_first_use
from olap.plan.expressions import Column, Expression
from olap.plan.nodes import Plan, Query, Sample, Sampling, Scan
from olap.plan.table import Table, unlisted_count
from olap.sql import syntax
from olap.sql.walking import own_nodes
from olap.storage.declared import DeclaredTable
from olap.storage.schema import Engine
from olap.storage.table import MergeTreeTable

with on_first_use():
    from olap.binder import array_joins, pivots, table_functions
    from olap.formats.readers import with_filename


class _Table(NamedTuple):
    query: Query
    name: str  # where it has no alias
    unlisted: Sequence[Column] = ()


def bind_source(node: syntax.Source, context: Context) -> BoundSource:
    rows = _unfiltered(node, context)
    return table_filters.filtered(rows, node, context) if context.table_filters else rows


def _unfiltered(node: syntax.Source, context: Context) -> BoundSource:
    if isinstance(node, syntax.Join):
        return joins.bind_join(node, context)
    if isinstance(node, syntax.ArrayJoin):
        return array_joins.bind_source(node, context)
    if isinstance(node, syntax.Aliased):
        return _aliased(node, context)
    if isinstance(node, syntax.Sampled):
        plan, namespace = bind_source(node.source, context)
        return BoundSource(sampled(plan, node.sample, context), namespace)
    query, name, unlisted = _table(node, context)
    qualifiers = node.parts[:-1] if isinstance(node, syntax.NamedTable) else ()
    columns = zip(query.names, query.outputs, strict=True)
    return BoundSource(query.plan, _also(of_table(name, columns, qualifiers), unlisted))


def _also(namespace: Namespace, unlisted: Sequence[Column]) -> Namespace:
    entries = [Entry(each.name, each, namespace.relations[0].name, False) for each in unlisted]
    return unlisted_columns.with_unlisted(namespace, entries)


def _aliased(node: syntax.Aliased, context: Context) -> BoundSource:
    source = node.source
    values: list[Expression]
    unlisted: Sequence[Column] = ()
    if isinstance(source, syntax.Join | syntax.ArrayJoin | syntax.Aliased | syntax.Sampled):
        plan, namespace = bind_source(source, context)
        entries = [entry for entry in namespace.entries if entry.listed]
        names, values = [each.name for each in entries], [each.expression for each in entries]
    else:
        query, _, unlisted = _table(source, context)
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
    return BoundSource(plan, _also(of_table(node.name, zip(names, values, strict=True)), unlisted))


def _table(node: syntax.Source, context: Context) -> _Table:
    try:
        match node:
            case syntax.NamedTable():
                return _named(node, context)
            case syntax.TableFunction():
                return _opened(table_functions.bind_function(node, context), node.name, context)
            case syntax.DerivedTable():
                return _Table(queries.bind(node.query, context), "unnamed_subquery")
            case syntax.Pivot():
                return _Table(pivots.bind_pivot(node, context), "unnamed_subquery")
            case syntax.Unpivot():
                return _Table(pivots.bind_unpivot(node, context), "unnamed_subquery")
        assert isinstance(node, syntax.Embedded)
        bind = partial(queries.bind, context=context)
        return _Table(context.environment.catalog.embedded(node, bind), "unnamed_subquery")
    except Error as error:
        error.at(context.source, *node.span)
        raise


def _opened(query: Query, name: str, context: Context) -> _Table:
    """Files have a column `filename`, which `*` leaves out."""
    plan = query.plan
    if isinstance(plan, Scan) and "filename" in context.source.lower():
        is_whole = query.names == tuple([field.name for field in plan.table.fields])
        if is_whole and query.outputs == plan.columns and (table := with_filename(plan.table)):
            rows = scan(table)
            listed = tuple([each for each in rows.outputs if each.name != "filename"])
            unlisted = [each for each in rows.outputs if each.name == "filename"]
            return _Table(Query(rows.plan, listed, query.names), name, unlisted)
    return _Table(query, name)


def _named(node: syntax.NamedTable, context: Context) -> _Table:
    parts, catalog = node.parts, context.environment.catalog
    common = context.common_tables.get(parts[0].lower()) if len(parts) == 1 else None
    if len(parts) == 2 and parts[0].lower() == "recurring":
        recurrence = context.common_tables.get(parts[1].lower())
        if isinstance(recurrence, Recurrence):
            return _Table(_recurring(recurrence, recurrence.recurring), parts[1])
    if isinstance(common, Recurrence):
        return _Table(_recurring(common, common.key), parts[0])
    found = None if common else catalog.find(parts)
    if isinstance(found, MergeTreeTable):
        return _stored(found, node, context)
    if isinstance(found, DeclaredTable):
        rows = catalog.final(found) if node.final else scan(found)
        query, unlisted = unlisted_columns.offer_of(found, rows, context)
        return _Table(query, parts[-1], unlisted)
    if found is not None and not isinstance(found, View):
        rows = catalog.final(found) if node.final else scan(found)
        listed = len(rows.outputs) - unlisted_count(found)
        query = Query(rows.plan, rows.outputs[:listed], rows.names[:listed])
        return _Table(query, parts[-1], rows.outputs[listed:])
    if node.final and (common or found):
        raise ProgrammingError("FINAL is for a stored table. As an alias, it is written AS final")
    if common:
        return _Table(common_tables.use(common), parts[0])
    if found:
        return _Table(expand_view(found, context), parts[-1])
    written = ".".join(parts)
    if (file := catalog.open_file(written)) is not None:
        query = catalog.final(file) if node.final else scan(file)
        return _opened(query, PurePath(written).name.partition(".")[0], context)
    if "pg_catalog" in map(str.lower, parts[:-1]):
        raise NotSupportedError(f"{written} is not supported. Try information_schema")
    hint = did_you_mean(parts[-1], [*context.common_tables, *catalog.names()])
    raise ProgrammingError(f'there is no table "{written}"{hint}')


def _stored(table: MergeTreeTable, node: syntax.NamedTable, context: Context) -> _Table:
    if node.final and speaks_clickhouse() and table.entry.schema.engine is Engine.PLAIN:
        raise ProgrammingError(f'table "{node.parts[-1]}" collapses no rows, and takes no FINAL')
    if unlisted_columns.may_name_parts(context) and not node.final:
        table = table.with_hidden()
    rows = context.environment.catalog.final(table) if node.final else scan(table)
    query, unlisted = unlisted_columns.offer_of(table, rows, context)
    return _Table(query, node.parts[-1], unlisted)


def check_prewhere(
    condition: syntax.Expression, source: syntax.Source | None, context: Context
) -> None:
    """ClickHouse tests it before FINAL, which only on the key is the same as after."""
    for node in own_nodes(source):
        if not (isinstance(node, syntax.NamedTable) and node.final):
            continue
        table = context.environment.catalog.find(node.parts)
        if isinstance(table, DeclaredTable):
            schema = table.entry.schema
            keys = {schema.column(each).name.lower() for each in schema.order_by}
            for name in own_nodes(condition):
                if isinstance(name, syntax.Name) and name.parts[-1].lower() not in keys:
                    raise context.unsupported("with FINAL, PREWHERE on anything but the key", name)


def _recurring(recurrence: Recurrence, key: Column) -> Query:
    recurrence.reads += 1
    names = tuple([column.name for column in recurrence.columns])
    return common_tables.shared_scan(key, recurrence.columns, names)


def scan(table: Table) -> Query:
    stored = table.stored_columns if isinstance(table, DeclaredTable) else ()
    others = [Column(name, type_) for name, type_ in table.fields[len(stored) :]]
    columns = (*map(plan_column, stored), *others)
    positions = dict(zip(columns, range(len(columns)), strict=True))
    return Query(Scan(table, columns, positions), columns, tuple([each.name for each in columns]))


def expand_view(view: View, context: Context) -> Query:
    if any(view.query is outer.query for outer in context.views):
        raise ProgrammingError(f'the view "{view.name}" is defined in terms of itself')
    # A view sees neither the CTEs nor the columns of the query that uses it.
    views = (*context.views, view)
    own = Context(view.source, context.environment, context.definitions, {}, None, views)
    own = table_filters.declare(context.table_filters, own)
    with speaking(view.dialect):
        query = queries.bind(view.query, own.within(view.home))
    if len(view.column_names) > len(query.names):
        raise ProgrammingError(f'the view "{view.name}" has more column names than columns')
    return common_tables.renamed(query, view.column_names)


def bind_independent(node: syntax.Query, context: Context) -> Query:
    """A query that is run while binding, and so can read no row of another."""
    reads = context.varying_reads()
    query = queries.bind(node, context)
    if context.varying_reads() > reads:
        raise context.unsupported("here, a column of an enclosing query", node)
    return query


def sampled(plan: Plan, node: syntax.Sample, context: Context) -> Plan:
    usual = Sampling.SYSTEM if node.is_percent else Sampling.RESERVOIR
    if node.method not in (None, *Sampling):
        raise context.error(f"the methods of sampling are {', '.join(Sampling)}", node)
    if node.is_percent:
        percent = ordering.percentage(node.size, context, "a sample")
        return Sample(plan, Sampling(node.method or usual), None, percent or 0.0, node.seed)
    if node.method == Sampling.BERNOULLI:
        raise context.error("a bernoulli sample needs a percentage", node)
    rows = ordering.amount(node.size, types.BIGINT, context, "a sample")
    return Sample(plan, usual, rows or 0, None, node.seed)
