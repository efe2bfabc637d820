"""ALTER TABLE: lead each action to what does it, and carry out those on the table as a whole."""

from dataclasses import replace
from typing import assert_never

from olap.binder.row_changes import ChangeBinder
from olap.errors import ProgrammingError
from olap.formats.arguments import unknown
from olap.sql import syntax_alterations as actions
from olap.sql.syntax_tables import Delete, Partitions
from olap.statements import constraints, indexing, mutations, partitions
from olap.statements.altering_columns import ColumnChange, change_columns
from olap.statements.context import Context
from olap.statements.creating import rename
from olap.statements.definitions import (
    refuse_macros,
    require_lasting_keys,
    with_key_list,
    with_ttl,
    without_unused_keys,
)
from olap.statements.depth import with_room
from olap.statements.engines import require_table_setting, with_settings, with_version_in_order
from olap.statements.entries import columns_behind
from olap.statements.optimization import Optimization
from olap.statements.paths import beside
from olap.statements.rewriting import rewrite
from olap.statements.writing import Writer, destination
from olap.storage.schema import Engine, TableEntry


def alter_table(context: Context, table: TableEntry, change: actions.Alteration) -> None:
    if isinstance(change, actions.Mutate):
        return _mutate(context, partitions.chosen(context, table, change.partitions), change)
    context = replace(context, environment=context.environment_of(table.name))
    schema, transaction = table.schema, context.transaction
    if isinstance(change, ColumnChange):
        return change_columns(context, table, change)
    if not isinstance(change, actions.ChangePartitions):
        refuse_macros(context, change)
    match change:
        case actions.RenameTable():
            rename(context, table, beside(table.name, change.new_name))
        case actions.SetTtl():
            transaction.alter(table.id, with_ttl(schema, change.rules, context.source))
            context.changes.written.add(table.id)
        case actions.MaterializeTtl():
            _expire(context, table, change.partitions)
        case actions.AddConstraint():
            if not (change.if_not_exists and constraints.is_taken(table, change.constraint)):
                constraints.add_constraint(context, table, change.constraint)
        case actions.DropConstraint():
            constraints.drop_constraint(context, table, change)
        case actions.AddIndex():
            if not (change.if_not_exists and indexing.has_index(table, change.index.name)):
                indexing.add_index(context, table, change.index)
        case actions.RemoveIndex() | actions.RebuildIndex():
            _change_index(context, table, change)
        case actions.ModifySettings():
            for name in change.reset:
                require_table_setting(name)
            kept = tuple([each for each in schema.settings if each[0] not in change.reset])
            schema = with_settings(replace(schema, settings=kept), change.settings, context.source)
            transaction.alter(table.id, schema)
        case actions.ModifyOrder():
            _reorder(context, table, change)
        case actions.ModifyComment():
            transaction.alter(table.id, replace(schema, comment=change.text or None))
        case actions.ModifyQuery():
            raise ProgrammingError("MODIFY QUERY is for a materialized view, and stands alone")
        case actions.ChangePartitions():
            partitions.change_partitions(context, table, change)
        case _:
            assert_never(change)


def _mutate(context: Context, table: TableEntry, change: actions.Mutate) -> None:
    """`table` has the parts that it is for."""
    write, schema = change.write, table.schema
    if isinstance(write, Delete):
        mutations.change_rows(context, table, write)
        return
    into = destination(context, table)
    binder = with_room(lambda: ChangeBinder(write, context.open(table), into, context.environment))
    # The other engines choose among the rows of one key by their order, so all are written anew.
    bind = binder.update if schema.engine is Engine.PLAIN else binder.update_in_order
    effects = with_room(lambda: bind(write))
    for id_ in effects.assigned & columns_behind(schema, schema.partition_by + schema.order_by):
        raise ProgrammingError(f'cannot update the key column "{schema.column(id_).name}"')
    writer = Writer(context, table, write)
    writer.take(effects)
    writer.finish()


def _expire(context: Context, table: TableEntry, chosen: Partitions) -> None:
    schema = table.schema
    if not schema.ttl_rules and not any(column.ttl for column in schema.columns):
        raise ProgrammingError(f'table "{table.name}" has no TTL')
    parts = partitions.chosen(context, table, chosen).parts
    for partition in dict.fromkeys(part.partition for part in parts):
        context.changes.owner.maintenance.optimize(
            context.transaction,
            table.id,
            Optimization(True, partition),
            context.require_no_interrupt,
        )


def _change_index(
    context: Context, table: TableEntry, change: actions.RemoveIndex | actions.RebuildIndex
) -> None:
    if not indexing.has_index(table, change.name):
        if not change.if_exists:
            known = [index.name for index in table.schema.indexes]
            raise unknown(f'table "{table.name}" has no index', change.name, known)
    elif isinstance(change, actions.RemoveIndex):
        indexing.drop_index(context, table, change.name)
    else:  # every part has its share of an index from the time that it is added
        partitions.chosen(context, table, change.partitions)


def _reorder(context: Context, table: TableEntry, change: actions.ModifyOrder) -> None:
    old = table.schema
    schema, order_by = with_key_list(old, change.keys, context.source)
    if order_by[: old.primary_key_length] != old.order_by[: old.primary_key_length]:
        raise ProgrammingError("ORDER BY must begin with the PRIMARY KEY")
    schema = without_unused_keys(with_version_in_order(replace(schema, order_by=order_by)))
    require_lasting_keys(schema)
    rewrite(context, table, schema, {})
