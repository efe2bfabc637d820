"""CREATE INDEX and DROP INDEX. An index is a skip index on each of its columns, all of one name."""

from collections.abc import Iterable
from dataclasses import replace

from olap.errors import ProgrammingError
from olap.plan.expressions import Column
from olap.sql.syntax_tables import Choice, CreateIndex, IndexDefinition
from olap.statements.altering import add_unique_key, plan_columns, rewrite
from olap.statements.context import Context
from olap.statements.definitions import define_index, define_key
from olap.statements.paths import split_path
from olap.statements.stored_sql import in_this_zone
from olap.storage.schema import ColumnSchema, Entry, TableEntry


def tables_with_index(entries: Iterable[Entry], schema: str, name: str) -> list[TableEntry]:
    return [
        table
        for table in entries
        if isinstance(table, TableEntry)
        and split_path(table.name).schema.lower() == schema.lower()
        and any(index.name.lower() == name.lower() for index in table.schema.indexes)
    ]


def create_index(context: Context, table: TableEntry, command: CreateIndex) -> None:
    """The parts are written anew, since each holds its own share of an index."""
    entries, schema = context.transaction.entries.values(), table.schema
    if tables_with_index(entries, split_path(table.name).schema, command.name):
        if command.if_not_exists:
            return
        raise ProgrammingError(f'index "{command.name}" already exists')
    # Marks already have the range of every column. What they lack is a test for one value.
    kind = command.kind or Choice(command.span, "bloom_filter")
    visible, key = plan_columns(schema), []
    for written in command.keys:
        bound = define_key(written, visible, context.source)
        if isinstance(bound, Column):
            column = schema.columns[visible.index(bound)]
        else:
            sql = in_this_zone(written.text)
            column = ColumnSchema(schema.next_id, written.text, bound.type, computed=sql)
            schema = replace(schema, columns=(*schema.columns, column), next_id=column.id + 1)
        if column.id not in key:
            definition = IndexDefinition(
                command.span, command.name, written, kind, command.granularity
            )
            index = define_index(definition, schema.next_id, column, context.source)
            indexes = (*schema.indexes, replace(index, unique=command.unique))
            schema = replace(schema, indexes=indexes, next_id=index.id + 1)
            key.append(column.id)
    rewrite(context, table, schema, {})
    if command.unique:
        add_unique_key(context, table.id, tuple(key))


def drop_index(context: Context, table: TableEntry, name: str) -> None:
    """Merges free its space."""
    schema = table.schema
    dropped = [index for index in schema.indexes if index.name.lower() == name.lower()]
    indexes = tuple([index for index in schema.indexes if index not in dropped])
    keys = list(schema.unique_keys)
    if dropped[0].unique:
        key = tuple([index.column for index in dropped])
        del keys[max(place for place, each in enumerate(keys) if each == key)]
    used = {*schema.partition_by, *schema.order_by, *(index.column for index in indexes)}
    columns = tuple([each for each in schema.columns if not each.computed or each.id in used])
    schema = replace(schema, columns=columns, indexes=indexes, unique_keys=tuple(keys))
    context.transaction.alter(table.id, schema)
