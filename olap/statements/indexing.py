"""Add an index to a table that has rows, and drop one."""

from collections.abc import Iterable
from dataclasses import replace

from olap.errors import ProgrammingError
from olap.sql.syntax_tables import Choice, CreateIndex, IndexDefinition
from olap.statements.constraints import add_unique_key
from olap.statements.context import Context
from olap.statements.definitions import refuse_macros, with_index, without_unused_keys
from olap.statements.paths import split_path
from olap.statements.rewriting import rewrite
from olap.storage.schema import Entry, TableEntry


def has_index(table: TableEntry, name: str) -> bool:
    return any(index.name.lower() == name.lower() for index in table.schema.indexes)


def tables_with_index(entries: Iterable[Entry], schema: str, name: str) -> list[TableEntry]:
    return [
        table
        for table in entries
        if isinstance(table, TableEntry)
        and split_path(table.name).schema.lower() == schema.lower()
        and has_index(table, name)
    ]


def add_index(context: Context, table: TableEntry, definition: IndexDefinition) -> None:
    """The parts are written anew, since each holds its own share of an index."""
    rewrite(context, table, with_index(table.schema, definition, context.source), {})


def create_index(context: Context, table: TableEntry, command: CreateIndex) -> None:
    entries = context.transaction.entries.values()
    if tables_with_index(entries, split_path(table.name).schema, command.name):
        if command.if_not_exists:
            return
        raise ProgrammingError(f'index "{command.name}" already exists')
    refuse_macros(context, command.keys)
    # Marks already have the range of every column. What they lack is a test for one value.
    kind = command.kind or Choice((0, 0), "bloom_filter")
    span, old = command.span, table.schema.indexes
    definition = IndexDefinition(span, command.name, command.keys, kind, command.granularity)
    schema = with_index(table.schema, definition, context.source)
    new = [replace(index, unique=command.unique) for index in schema.indexes[len(old) :]]
    rewrite(context, table, replace(schema, indexes=(*old, *new)), {})
    if command.unique:
        add_unique_key(context, table.id, tuple([index.column for index in new]))


def drop_index(context: Context, table: TableEntry, name: str) -> None:
    """Merges free its space."""
    schema = table.schema
    dropped = [index for index in schema.indexes if index.name.lower() == name.lower()]
    indexes = tuple([index for index in schema.indexes if index not in dropped])
    keys = list(schema.unique_keys)
    if dropped[0].unique:
        key = tuple([index.column for index in dropped])
        del keys[max(place for place, each in enumerate(keys) if each == key)]
    schema = replace(schema, indexes=indexes, unique_keys=tuple(keys))
    context.transaction.alter(table.id, without_unused_keys(schema))
