"""Keep unique keys unique: after each statement, and at the commit against those that came since.

As in the standard, a key with a NULL in it equals no other. There is no index of the keys: the new
rows are joined to the old, of which only the granules that can hold their keys are read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from olap import types
from olap.errors import IntegrityError
from olap.functions import bind_aggregate, bind_call, cast_to
from olap.plan.expressions import Column, Expression, Literal
from olap.plan.nodes import Aggregate, Filter, Join, JoinKind, Limit, Plan, Project, Query, Scan
from olap.statements.stores import Changes
from olap.storage.parts.files import PartFiles
from olap.storage.schema import Entry, PartEntry, TableEntry
from olap.storage.table import MergeTreeTable
from olap.storage.transactions.transaction import Conflict

if TYPE_CHECKING:
    from olap.statements.context import Context

ToTable = Callable[[Query], pa.Table]

_FEWEST_NARROWED = 1 << 16  # rows of the table


class KeyTaken(IntegrityError, Conflict):
    """By a transaction that committed first. An upsert that is run again will succeed."""


def require_unique(context: Context, added: TableEntry, key: Sequence[int]) -> None:
    """`added` has the parts in which the statement has just put new values of the key."""
    whole = context.transaction.table(added.id) or added
    new, old = context.open(added), context.open(_without(whole, added.parts))
    refuse = partial(_refuse_any, table=added, to_table=context.to_table, error=IntegrityError)
    if new.estimate_rows() > 1:
        refuse(_repeated(scan_keys(new, key)))
    if old.estimate_rows() > _FEWEST_NARROWED:
        old = narrowed_to(context, old.with_hidden(), scan_keys(new, key))
    if old.estimate_rows():
        refuse(matched(JoinKind.SEMI, scan_keys(old, key), scan_keys(new, key), len(key)))


def narrowed_to(context: Context, table: MergeTreeTable, keys: Scan) -> MergeTreeTable:
    """The granules that may hold one of the keys, whose columns have the same places in it."""
    kept = [np.zeros_like(read.granules) for read in table.parts]
    with closing(context.run(Query(keys, keys.columns, ("",) * len(keys.columns)))) as batches:
        for batch in batches:
            values = [pa.chunked_array([column]) for column in batch.columns]
            holding = table.indexes.holding(dict(zip(keys.positions.values(), values, strict=True)))
            kept = [mask | read.granules for mask, read in zip(kept, holding.parts, strict=True)]
            if all(mask.all() for mask in kept):
                break
    parts = [read._replace(granules=mask) for read, mask in zip(table.parts, kept, strict=True)]
    return replace(table, parts=tuple(parts))


def guard_commit(changes: Changes, to_table: ToTable) -> None:
    """Have the commit fail if another has since added a key that this one adds too."""
    for table_id in changes.written:
        own, before = changes.transaction.table(table_id), _by_id(changes.snapshot, table_id)
        if own and before and own.schema.unique_keys:
            changes.transaction.on_commit(partial(_check_commit, changes, own, before, to_table))


def _check_commit(
    changes: Changes,
    own: TableEntry,
    before: TableEntry,
    to_table: ToTable,
    entries: Mapping[str, Entry],
    files: PartFiles,
) -> None:
    newest = _by_id(entries, own.id)
    last_seen = max((part.last_block for part in before.parts), default=-1)
    since = [part for part in newest.parts if part.last_block > last_seen] if newest else []
    added = _without(own, before.parts).parts
    if not since or not added:
        return

    def keys(parts: Iterable[PartEntry], key: Sequence[int]) -> Plan:
        table = MergeTreeTable.open(replace(own, parts=tuple(parts)), files, changes.cache)
        return scan_keys(table, key)

    for key in own.schema.unique_keys:
        shared = matched(JoinKind.SEMI, keys(since, key), keys(added, key), len(key))
        # A merge may have put an old row, which this transaction replaces, among the newer ones.
        fresh = matched(JoinKind.ANTI, shared, keys(before.parts, key), len(key))
        _refuse_any(fresh, own, to_table, KeyTaken)


def _by_id(entries: Mapping[str, Entry], table_id: str) -> TableEntry | None:
    tables = (entry for entry in entries.values() if isinstance(entry, TableEntry))
    return next((table for table in tables if table.id == table_id), None)


def _without(table: TableEntry, parts: Iterable[PartEntry]) -> TableEntry:
    ids = {part.data.id for part in parts}
    return replace(table, parts=tuple([part for part in table.parts if part.data.id not in ids]))


def scan_keys(table: MergeTreeTable, key: Sequence[int]) -> Scan:
    table = table.with_hidden()
    places = {column.id: place for place, column in enumerate(table.stored_columns)}
    positions = {Column(*table.fields[places[id_]]): places[id_] for id_ in key}
    return Scan(table, tuple(positions), positions)


def matched(kind: JoinKind, left: Plan, right: Plan, width: int) -> Plan:
    """Joined on the first `width` columns of each."""
    pairs = zip(left.columns[:width], right.columns[:width], strict=True)
    return Join(kind, left, right, tuple([bind_call("=", pair) for pair in pairs]))


def _repeated(keys: Plan) -> Plan:
    whole = Filter(keys, tuple([bind_call("is_not_null", [each]) for each in keys.columns]))
    groups: dict[Column, Expression] = {column.fresh(): column for column in keys.columns}
    count = Column("count", types.BIGINT)
    counted = Aggregate(whole, groups, {count: bind_aggregate("count", [])})
    several = Filter(counted, (bind_call(">", [count, Literal(1, types.BIGINT)]),))
    return Project(several, {column: column for column in groups})


def _refuse_any(
    keys: Plan, table: TableEntry, to_table: ToTable, error: type[IntegrityError]
) -> None:
    texts = {
        Column(each.name, types.VARCHAR): cast_to(each, types.VARCHAR) for each in keys.columns
    }
    names = tuple([column.name for column in texts])
    found = to_table(Query(Project(Limit(keys, 1), texts), tuple(texts), names))
    if found.num_rows:
        key = ", ".join(f"{name} = {found.column(name)[0]}" for name in names)
        raise error(f'table "{table.name}" would have the unique key ({key}) twice')
