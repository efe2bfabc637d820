"""Drop, detach, attach, move and replace partitions.

Between tables that store their rows alike, parts are handed over or linked, and no row is read.
"""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from olap import types
from olap.binder import bind_constant
from olap.binder.destination import conformed
from olap.errors import NotSupportedError, ProgrammingError
from olap.execution import fold
from olap.functions import cast_to
from olap.sql.syntax_alterations import ChangePartitions, PartitionVerb
from olap.sql.syntax_tables import Partitions
from olap.statements.column_definitions import error_at
from olap.statements.context import Context
from olap.statements.depth import with_room
from olap.statements.entries import visible_columns
from olap.statements.rewriting import copy_rows, drop_parts
from olap.storage.inserting import partition_text
from olap.storage.part_names import part_name, partition_id
from olap.storage.schema import Engine, PartEntry, TableEntry, TableSchema
from olap.storage.transactions.changes import deleted_rows


def change_partitions(context: Context, table: TableEntry, change: ChangePartitions) -> None:
    """Within the one table."""
    _require_partitions(table)
    transaction, verb = context.transaction, change.verb
    if verb in (PartitionVerb.ATTACH, PartitionVerb.DROP_DETACHED):
        parts = _among(
            [part for part in table.parts if part.detached], context, table, change.partitions
        )
    else:
        parts = chosen(context, table, change.partitions).parts
    if verb is PartitionVerb.DROP:
        drop_parts(context, table, parts)
    elif verb is PartitionVerb.DROP_DETACHED:
        transaction.drop_detached(table.id, parts)
    elif verb is PartitionVerb.DETACH:
        _require_no_unique_key(table)
        transaction.detach_parts(table.id, parts)
    else:
        transaction.move_parts(table.id, parts, table.id)
        context.changes.written.add(table.id)


def transfer_partitions(
    context: Context, table: TableEntry, other: TableEntry, change: ChangePartitions
) -> None:
    """MOVE ... TO TABLE, REPLACE ... FROM and ATTACH ... FROM."""
    is_move = change.verb is PartitionVerb.MOVE
    source, target = (table, other) if is_move else (other, table)
    _require_partitions(source)
    _require_no_unique_key(target)
    if _structure(source.schema) != _structure(target.schema):
        raise ProgrammingError(
            f'the tables "{source.name}" and "{target.name}" must have the same columns,'
            " PARTITION BY and ORDER BY"
        )
    taken = chosen(context, source, change.partitions)
    if change.verb is PartitionVerb.REPLACE and not change.partitions.is_one_partition:
        raise error_at("REPLACE takes one partition", change.partitions, context.source)
    if source.id == target.id and change.verb is not PartitionVerb.ATTACH:
        return
    context.changes.written.add(target.id)
    if is_move and _can_take_parts(target.schema, source.schema):
        context.transaction.move_parts(source.id, taken.parts, target.id)
        return
    if change.verb is PartitionVerb.REPLACE:
        drop_parts(context, target, chosen(context, target, change.partitions).parts)
    _copy(context, taken, target)
    if is_move:
        drop_parts(context, source, taken.parts)


def chosen(context: Context, table: TableEntry, partitions: Partitions) -> TableEntry:
    """The table with just those of its attached parts."""
    attached = [part for part in table.parts if not part.detached]
    return replace(table, parts=_among(attached, context, table, partitions))


def _among(
    parts: Sequence[PartEntry], context: Context, table: TableEntry, partitions: Partitions
) -> tuple[PartEntry, ...]:
    if partitions.part is not None:
        if not (named := [part for part in parts if part_name(part) == partitions.part]):
            raise error_at(f"there is no part '{partitions.part}'", partitions, context.source)
        return tuple(named)
    if partitions.id is not None:
        return tuple([part for part in parts if partition_id(part.partition) == partitions.id])
    if partitions.key is None:
        return tuple(parts)
    key_types = [table.schema.column(id_).type for id_ in table.schema.partition_by]
    if len(partitions.key) != len(key_types):
        message = f'the partition key of table "{table.name}" has {len(key_types)} values'
        raise error_at(message, partitions, context.source)

    def text() -> str:
        values = [
            bind_constant(e, context.source, context.environment) for e in partitions.key or ()
        ]
        texts = [
            fold(cast_to(each, types.VARCHAR)).value for each in map(conformed, values, key_types)
        ]
        return partition_text(texts, key_types) if texts else ""

    wanted = with_room(text)
    return tuple([part for part in parts if part.partition == wanted])


def _copy(context: Context, source: TableEntry, target: TableEntry) -> None:
    transaction = context.transaction
    places = enumerate(visible_columns(target.schema))
    by_place = {column.id: (lambda old, at=place: old[at]) for place, column in places}
    for part in source.parts:
        twin = _can_take_parts(target.schema, source.schema) and transaction.twin_of(part.data)
        if twin:
            transaction.add_part(target.id, twin, part.partition)
            transaction.delete_rows(target.id, twin.id, deleted_rows(part))
            continue
        copy_rows(context, replace(source, parts=(part,)), target, by_place)


def _structure(schema: TableSchema) -> object:
    def spelled(ids: Sequence[int]) -> list[str]:
        return ["".join(schema.column(id_).name.lower().split()) for id_ in ids]

    columns = [(column.name.lower(), column.type) for column in visible_columns(schema)]
    return columns, spelled(schema.partition_by), spelled(schema.order_by)


def _can_take_parts(target: TableSchema, source: TableSchema) -> bool:
    """Parts may still hold dropped columns, whose ids the target must never give to new ones."""
    of_column = attrgetter("id", "type", "not_null", "computed", "generated", "simple_aggregate")
    of_table = attrgetter(
        "engine", "engine_columns", "partition_by", "order_by", "primary_key_length", "indexes"
    )
    return (
        list(map(of_column, target.columns)) == list(map(of_column, source.columns))
        and of_table(target) == of_table(source)
        and set(target.checks) <= set(source.checks)
        and target.next_id >= source.next_id
    )


def _require_partitions(table: TableEntry) -> None:
    if table.schema.engine_alias or table.schema.engine is Engine.NULL:
        raise ProgrammingError(f'table "{table.name}" is no MergeTree, and has no partitions')


def _require_no_unique_key(table: TableEntry) -> None:
    if table.schema.unique_keys:
        raise NotSupportedError(
            f'detaching or adding partitions is not supported for table "{table.name}",'
            " which has a unique key"
        )
