"""One shard's share of a cluster's table: what a coordinator sends, and a node opens.

Invariant: a node that may not have the shard's rows raises, so that no answer is partial.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from olap.cluster import replica_hooks
from olap.cluster.node import Node
from olap.errors import OperationalError, ProgrammingError, Unavailable
from olap.records import record
from olap.statements.context import Context
from olap.statements.entries import table_behind
from olap.storage.schema import MaterializedViewEntry, TableEntry
from olap.storage.table import MergeTreeTable
from olap.types import Field

# A table, and the place in it of each of the fields that were asked for.
Opened: TypeAlias = tuple[MergeTreeTable, tuple[int, ...]]


@record
class LocalTable:
    name: str  # in a node's catalog
    shard: int
    home: str  # the id of the node that has its rows if it is not replicated; empty if unknown
    fields: tuple[Field, ...]  # those of the cluster's table
    not_null: tuple[str, ...] = ()  # the fields of which the coordinator takes that for granted
    final: bool = False
    is_sequential: bool = False  # select_sequential_consistency

    def entry(self, node: Node, context: Context) -> TableEntry:
        found = context.transaction.entries.get(self.name.lower())
        if node.shard != self.shard:
            raise Unavailable(f"the worker no longer has shard {self.shard}")
        if not isinstance(found, TableEntry | MaterializedViewEntry):
            raise Unavailable(f'shard {self.shard} has no table "{self.name}"')
        table = table_behind(found, context.transaction)
        if table.schema.sharding:
            raise ProgrammingError(f'"{self.name}" is itself a Distributed table')
        if self.home not in ("", node.id) and not table.schema.replication:
            raise OperationalError(
                f"shard {self.shard} is not in the folder that it had, and its rows of"
                f' "{self.name}" are missing. Bring the folder back, or make the Distributed table'
                " anew to do without them"
            )
        return table

    def open(self, node: Node) -> Opened:
        """The table as it is now, without FINAL."""
        return open_together(node, [self])[0]

    def opened_in(self, context: Context, entry: TableEntry) -> Opened:
        replication = entry.schema.replication
        if replication and self.shard and "{shard}" not in replication.path:
            raise Unavailable(f'every shard has the same rows of "{self.name}". Ask again')
        table = context.open(entry)
        return table, tuple([self._place(table, table.fields, field) for field in self.fields])

    def _place(self, table: MergeTreeTable, own: Sequence[Field], field: Field) -> int:
        where = f'"{self.name}" on shard {self.shard}'
        for place, (name, type_) in enumerate(own):
            if name.lower() != field.name.lower():
                continue
            if type_ != field.type:
                raise ProgrammingError(
                    f'column "{name}" of {where} is {type_}, but {field.type} in the Distributed'
                    " table"
                )
            if field.name in self.not_null and table.may_hold_null(place):
                raise ProgrammingError(
                    f'column "{name}" of {where} has NULLs, which the Distributed table rules out'
                )
            return place
        raise ProgrammingError(f'{where} has no column "{field.name}"')


def open_together(node: Node, tables: Sequence[LocalTable]) -> list[Opened]:
    """From one snapshot."""
    with node.transaction() as context:
        entries = [table.entry(node, context) for table in tables]
        if not any(entry.schema.replication for entry in entries):
            return [t.opened_in(context, entry) for t, entry in zip(tables, entries, strict=True)]
    for table, entry in zip(tables, entries, strict=True):
        if entry.schema.replication:
            replica_hooks.require_readable(node, entry, table.is_sequential)
    with node.transaction() as context:
        return [table.opened_in(context, table.entry(node, context)) for table in tables]
