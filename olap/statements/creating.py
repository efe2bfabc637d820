"""Create, rename and drop tables and views."""

import os
from collections.abc import Sequence
from dataclasses import replace

from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.surroundings import speaks_clickhouse
from olap.sql.syntax_statements import CreateView
from olap.sql.syntax_tables import CreateTable, TableDefinition
from olap.statements.catalog import home_of_view
from olap.statements.cluster_engines import named
from olap.statements.clusters import inserting
from olap.statements.column_definitions import columns_for
from olap.statements.context import Context
from olap.statements.definitions import define_like, define_table
from olap.statements.entries import INNER_PREFIX, kind_of
from olap.statements.paths import split_path
from olap.statements.stored_sql import as_written
from olap.statements.view_inputs import keeping_views
from olap.statements.writing import insert_rows
from olap.storage.schema import (
    ColumnSchema,
    Entry,
    MaterializedViewEntry,
    Relation,
    TableEntry,
    ViewEntry,
)


def new_table(
    context: Context, name: str, definition: TableDefinition, columns: Sequence[ColumnSchema]
) -> TableEntry:
    """An empty table that is not yet in the catalog. `columns` serve if it defines none."""
    at_home = replace(context, environment=context.environment_of(name))
    return TableEntry(
        os.urandom(16).hex(), name, named(define_table(at_home, definition, columns), name)
    )


def create_table(context: Context, command: CreateTable, model: TableEntry | None) -> int:
    """Returns the number of rows that it was filled with."""
    name = command.name.parts[-1]
    exists = name.lower() in context.transaction.entries or name.lower() in context.changes.shared
    if command.if_not_exists and exists:
        return 0
    if command.must_exist and not exists:
        raise ProgrammingError(f'there is no table "{name}" to replace')
    # Bound first, since it may read the table that is being replaced.
    query = command.query and context.bind(command.query)
    if model:
        schema = define_like(context, model.schema, command.definition)
        table = TableEntry(os.urandom(16).hex(), name, named(schema, name))
    else:
        columns = columns_for(query, command.column_names) if query else []
        table = new_table(context, name, command.definition, columns)
    (_replace_entry if command.or_replace else add_entry)(context, table)
    if not (query and command.with_data):
        return 0
    with inserting(context, table) as context:
        return insert_rows(context, table, query)


def create_view(context: Context, command: CreateView) -> None:
    sql = as_written(command.text)
    if speaks_clickhouse():  # there its names are those of the current database, not of its own
        sql = sql._replace(schema=context.current_schema())
    view = ViewEntry(command.name.parts[-1], sql, command.column_names)
    if command.is_checked:
        catalog = context.environment.catalog.within(home_of_view(context.changes, view))
        at_home = replace(context, environment=replace(context.environment, catalog=catalog))
        if len(view.column_names) > (width := len(at_home.bind(command.query).names)):
            raise ProgrammingError(
                f'view "{view.name}" names {len(view.column_names)} columns,'
                f" but its query has {width}"
            )
    if command.if_not_exists and view.name.lower() in context.transaction.entries:
        return
    (_replace_entry if command.or_replace else add_entry)(context, view)


def add_entry(context: Context, entry: Entry) -> None:
    require_free_name(context, entry.name)
    context.transaction.create(entry)


def require_free_name(context: Context, name: str) -> None:
    if name.lower().startswith(INNER_PREFIX):
        raise ProgrammingError(f'names that begin with "{INNER_PREFIX}" are kept for the engine')
    if name.lower() in context.changes.shared:
        raise ProgrammingError(f'"{name}" already exists on the cluster')
    if existing := context.transaction.entries.get(name.lower()):
        kind = kind_of(existing)
        hint = f". CREATE OR REPLACE {kind.upper()} replaces it"
        is_replaceable = not isinstance(existing, MaterializedViewEntry)
        raise ProgrammingError(f'{kind} "{existing.name}" already exists{hint * is_replaceable}')


def rename(context: Context, entry: Relation, name: str) -> None:
    with keeping_views(context, entry):
        _require_renamable(context, entry, name)
        if name.lower() != entry.name.lower():
            require_free_name(context, name)
        context.transaction.rename(entry.name, name)


def exchange(context: Context, first: Relation, second: Relation) -> None:
    if first is second:
        return
    with keeping_views(context, first), keeping_views(context, second):
        _require_renamable(context, first, second.name)
        _require_renamable(context, second, first.name)
        aside = INNER_PREFIX + os.urandom(16).hex()
        context.transaction.rename(first.name, aside)
        context.transaction.rename(second.name, first.name)
        context.transaction.rename(aside, second.name)


def _require_renamable(context: Context, entry: Relation, name: str) -> None:
    if isinstance(entry, TableEntry):
        require_no_views(context, entry, "rename")
    elif split_path(entry.name).schema != split_path(name).schema:
        raise NotSupportedError("moving a view to another schema is not supported")


def drop(context: Context, entry: TableEntry | ViewEntry) -> None:
    with keeping_views(context, entry):
        _drop(context, entry)


def _drop(context: Context, entry: TableEntry | ViewEntry) -> None:
    if isinstance(entry, TableEntry):
        require_no_views(context, entry, "drop")
    context.transaction.drop(entry.name)


def views_on(context: Context, table: TableEntry) -> list[MaterializedViewEntry]:
    """The materialized views that are fed by the table, or feed it."""
    return [
        entry
        for entry in context.transaction.entries.values()
        if isinstance(entry, MaterializedViewEntry) and table.id in (entry.source, entry.target)
    ]


def require_no_views(context: Context, table: TableEntry, verb: str) -> None:
    for view in views_on(context, table):
        raise ProgrammingError(
            f'cannot {verb} table "{table.name}", which the materialized view "{view.name}" uses.'
            " Drop the view first"
        )


def _replace_entry(context: Context, entry: TableEntry | ViewEntry) -> None:
    existing = context.transaction.entries.get(entry.name.lower())
    if isinstance(existing, type(entry)):
        with keeping_views(context, existing):
            _drop(context, existing)
            add_entry(context, entry)
    elif existing is None:
        add_entry(context, entry)
    else:
        raise ProgrammingError(
            f'"{existing.name}" is a {kind_of(existing)}, which a {kind_of(entry)} cannot replace'
        )
