"""What a transaction's changes mean for replicated tables, which only their log may change.

Invariant: every commit is looked at here. So no statement, view, merge or connection can change
one replica alone: it goes through a node's `Replicator`, or is refused.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, Protocol

from olap.errors import NotSupportedError
from olap.storage.schema import TableEntry
from olap.storage.transactions import changes
from olap.storage.transactions.snapshot import Counters

if TYPE_CHECKING:
    from olap.storage.transactions.transaction import Transaction

REPLICA_MARK = "replica:"  # and a table's id


class Effect(StrEnum):
    """What a transaction does to a table. If it does several, the last of them names it."""

    MERGE = "merge"
    DEFINITION = "definition"
    INSERT = "insert"
    MUTATION = "mutation"


class Outcome(NamedTuple):
    before: TableEntry
    after: TableEntry
    counters: Counters


class Replicator(Protocol):
    def commit(self, transaction: Transaction, effects: Mapping[str, Effect]) -> None:
        """In place of the transaction's own commit. The effects are by table id."""


def replicated_effects(made: Sequence[changes.Change], may_define: bool) -> dict[str, Effect]:
    effects: dict[str, Effect] = {}
    name, is_mixed = "", False
    for change in made:
        if isinstance(change, changes.Create | changes.Drop | changes.Rename):
            is_mixed, entry = True, change.entry
            if isinstance(entry, TableEntry) and entry.schema.replication and not may_define:
                raise NotSupportedError(
                    f'table "{entry.name}" is replicated, so it is created, renamed and dropped'
                    " only ON CLUSTER, on a cluster that has a ZooKeeper"
                )
        elif isinstance(change, changes.SetMark | changes.Adopt):
            is_mixed = True
        elif isinstance(change, changes.Move) and change.target.id != change.table.id:
            if change.table.schema.replication or change.target.schema.replication:
                raise NotSupportedError(
                    "moving partitions to or from a replicated table is not supported."
                    " Use ATTACH PARTITION ... FROM, and then DROP PARTITION"
                )
            is_mixed = True
        elif change.table.schema.replication:
            name, effect = change.table.name, _effect_of(change, made)
            before = effects.get(change.table.id, effect)
            effects[change.table.id] = max(before, effect, key=list(Effect).index)
        else:
            is_mixed = True
    if effects and is_mixed:
        raise NotSupportedError(
            f'table "{name}" is replicated, and changing it together with anything that is not is'
            " not supported. A table that its materialized view fills must be replicated too, and"
            " a new one is filled by an INSERT of its own"
        )
    return effects


def _effect_of(change: changes.Change, made: Sequence[changes.Change]) -> Effect:
    match change:
        case changes.Merge():
            return Effect.MERGE
        case changes.Alter():
            return Effect.DEFINITION
        case changes.AddPart():
            return Effect.INSERT
        case changes.Detach():  # an insert may bring its parts detached
            added = {each.data.id for each in made if isinstance(each, changes.AddPart)}
            if all(part.data.id in added for part in change.parts):
                return Effect.INSERT
    return Effect.MUTATION
