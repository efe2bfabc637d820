"""Create and drop tables and views."""

import os
from collections.abc import Sequence
from dataclasses import replace

from olap.errors import ProgrammingError
from olap.formats.readable import distinct_names
from olap.plan.nodes import Query
from olap.sql.syntax_statements import CreateView
from olap.sql.syntax_tables import CreateTable, TableDefinition
from olap.statements.context import Context
from olap.statements.definitions import define_table
from olap.statements.entries import INNER_PREFIX, kind_of
from olap.statements.stored_sql import as_written
from olap.statements.view_inputs import keeping_views
from olap.statements.writing import insert_rows
from olap.storage.schema import Entry, MaterializedViewEntry, TableEntry, ViewEntry
from olap.types import Field


def new_table(
    context: Context, name: str, definition: TableDefinition, fields: Sequence[Field] = ()
) -> TableEntry:
    """An empty table that is not yet in the catalog. `fields` serve if it defines no columns."""
    at_home = replace(context, environment=context.environment_of(name))
    return TableEntry(os.urandom(16).hex(), name, define_table(at_home, definition, fields))


def fields_of(query: Query, given_names: Sequence[str] = ()) -> list[Field]:
    """The columns of a table made from the query, the first of them under the given names."""
    if len(given_names) > len(query.names):
        raise ProgrammingError(
            f"{len(given_names)} column names are given, but the query has {len(query.names)}"
        )
    names = distinct_names([*given_names, *query.names[len(given_names) :]])
    return [Field(name, column.type) for name, column in zip(names, query.outputs, strict=True)]


def create_table(context: Context, command: CreateTable) -> int:
    """Returns the number of rows that it was filled with."""
    name = command.name.parts[-1]
    if command.if_not_exists and name.lower() in context.transaction.entries:
        return 0
    # Bound first, since it may read the table that is being replaced.
    query = command.query and context.bind(command.query)
    fields = fields_of(query, command.column_names) if query else []
    table = new_table(context, name, command.definition, fields)
    (_replace_entry if command.or_replace else add_entry)(context, table)
    return insert_rows(context, table, query) if query and command.with_data else 0


def create_view(context: Context, command: CreateView) -> None:
    view = ViewEntry(command.name.parts[-1], as_written(command.text), command.column_names)
    if command.is_checked:
        at_home = replace(context, environment=context.environment_of(view.name))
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
    if existing := context.transaction.entries.get(name.lower()):
        kind = kind_of(existing)
        hint = f". CREATE OR REPLACE {kind.upper()} replaces it"
        is_replaceable = not isinstance(existing, MaterializedViewEntry)
        raise ProgrammingError(f'{kind} "{existing.name}" already exists{hint * is_replaceable}')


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
