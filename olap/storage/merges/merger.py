"""Merge parts of one table within a transaction, by the rules of its engine and its TTL.

Invariant: rows expire only after they have collapsed with all others of their key. If the newest
version of a row went first, an older one in another part would come back.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from olap._kernels.memory import Budget
from olap.plan.nodes import Query
from olap.storage.merges.expiry import Expiry
from olap.storage.merges.final import COLLAPSED, Rows, is_collapsed, without_zero_sums
from olap.storage.merges.reading import Reader
from olap.storage.merges.writing import PartMerge
from olap.storage.schema import Engine, PartEntry, TableEntry
from olap.storage.table import MergeTreeTable
from olap.storage.transactions.transaction import Transaction

_MARKED = {COLLAPSED: b"\x01"}


class Means(NamedTuple):
    """What a merge may use."""

    run: Callable[[Query], pa.Table]
    budget: Budget
    threads: int


def partitions_of(table: TableEntry) -> dict[str, list[PartEntry]]:
    partitions: dict[str, list[PartEntry]] = {}
    for part in table.parts:
        if not part.detached:
            partitions.setdefault(part.partition, []).append(part)
    return partitions


def sizes_of(table: TableEntry, parts: Sequence[PartEntry]) -> tuple[int, ...]:
    """What merging each part costs, as bytes. Rows take time however well they are compressed."""
    row_cost = 16 + len(table.schema.columns)
    return tuple(
        [
            (part.data.size // part.data.rows + row_cost) * (part.data.rows - part.deleted_count)
            for part in parts
        ]
    )


class Merger:
    """`has_removed_rows` tells whether a mask of a source might no longer find all its rows."""

    def __init__(
        self,
        transaction: Transaction,
        table: MergeTreeTable,
        means: Means,
        expiry: Callable[[Reader], Expiry | None],
    ) -> None:
        self.has_removed_rows = False
        self._transaction, self._threads = transaction, means.threads
        self._table, self._schema = table, table.entry.schema
        self._reader = Reader(replace(table, parts=()).with_hidden(), means.run, means.budget)
        self._expiry = expiry(self._reader)
        self._partitions = partitions_of(table.entry)

    def compact(self, sources: Sequence[PartEntry]) -> None:
        """Drop the deleted rows, and keep every other as it is."""
        self._write(sources, sources)

    def merge(self, sources: Sequence[PartEntry]) -> None:
        """Also collapse and expire rows. One part with nothing to lose is left alone."""
        is_whole = len(sources) == len(self._partitions[sources[0].partition])
        if self._schema.engine is Engine.PLAIN or (is_whole and self._are_collapsed(sources)):
            masked = [self._expiry.masked(part) for part in sources] if self._expiry else sources
            self.has_removed_rows |= list(masked) != list(sources)
            if len(sources) > 1 or masked[0].deleted_count:
                self._write(sources, masked)
            return
        merge = PartMerge(self._reader, sources, self._transaction.staging, self._threads)
        if is_whole:
            merged = merge.collapsing(self._survivors, _MARKED)
        else:
            merged = merge.collapsing(lambda rows: rows, {})
        self.has_removed_rows = True
        self._transaction.merge_parts(self._table.entry.id, sources, merged)

    def drop_expired_parts(self) -> None:
        """Drop the parts in which no row stays. Only the columns of the TTL are read."""
        if self._expiry is None:
            return
        for parts in self._partitions.values():
            for unit in [[p] for p in parts] if self._schema.engine is Engine.PLAIN else [parts]:
                if all(map(self._expiry.takes_all, unit)):
                    self.has_removed_rows = True
                    self._transaction.merge_parts(self._table.entry.id, unit, None)

    def _write(self, sources: Sequence[PartEntry], masked: Sequence[PartEntry]) -> None:
        merged = None
        if live := [part for part in masked if part.deleted_count < part.data.rows]:
            merge = PartMerge(self._reader, live, self._transaction.staging, self._threads)
            merged = merge.keeping_rows(_MARKED if self._are_collapsed(sources) else {})
        self._transaction.merge_parts(self._table.entry.id, sources, merged)

    def _are_collapsed(self, sources: Sequence[PartEntry]) -> bool:
        files, cache = self._table.files, self._table.cache
        return len(sources) == 1 and is_collapsed(cache.open(sources[0].data, files), files)

    def _survivors(self, rows: Rows) -> Rows:
        rows = without_zero_sums(rows, self._schema, self._table.computed)
        return self._expiry.survivors(rows) if self._expiry else rows
