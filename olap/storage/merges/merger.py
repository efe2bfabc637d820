"""Merge parts of one table within a transaction, by the rules of its engine and its TTL.

Invariant: rows expire only after they have collapsed with all others of their key. If the newest
version of a row went first, an older one in another part would come back.
"""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from olap._kernels.memory import Budget
from olap.formats.buffers import release_freed_memory
from olap.plan.nodes import Query
from olap.storage.merges.engines import without_tombstones
from olap.storage.merges.expiry import Expiry
from olap.storage.merges.final import COLLAPSED, collapsed_mark, is_collapsed
from olap.storage.merges.reading import Reader
from olap.storage.merges.streams import Stages, Stream
from olap.storage.merges.summing import without_zero_sums
from olap.storage.merges.writing import PartMerge
from olap.storage.schema import Engine, Layout, PartData, PartEntry, TableEntry
from olap.storage.table import MergeTreeTable
from olap.storage.transactions.transaction import Transaction

# Of the memory limit, for a granule of each source. A merge holds about three times that.
_SOURCES_SHARE = 12

log = logging.getLogger("olap.merges")
log.addHandler(logging.NullHandler())  # or a warning would be printed, though nobody asked


class Means(NamedTuple):
    """What a merge may use."""

    run: Callable[[Query], pa.Table]
    budget: Budget
    threads: int


def partitions_of(table: TableEntry, only: str | None = None) -> dict[str, list[PartEntry]]:
    partitions: dict[str, list[PartEntry]] = {}
    for part in table.parts:
        if not part.detached and only in (None, part.partition):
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
        expiry: Callable[[Reader], Expiry],
    ) -> None:
        self.has_removed_rows = False
        self._transaction, self._threads = transaction, means.threads
        self._table, self._schema = table, table.entry.schema
        self._reader = Reader(replace(table, parts=()).with_hidden(), means.run, means.budget)
        self._expiry = expiry(self._reader)
        self._stages = Stages(self._schema, table.computed, means.run, means.budget)
        self._marked = {COLLAPSED: collapsed_mark(self._schema.engine)}
        self._partitions = partitions_of(table.entry)

    def portions(self, sources: Sequence[PartEntry]) -> list[Sequence[PartEntry]]:
        """The merges to do in place of one whose sources are too many to read side by side."""
        room = self._reader.budget.limit // _SOURCES_SHARE
        most = max(room // max(map(self._reader.granule_bytes, sources)), 2)
        if len(sources) <= most:
            return [sources]
        return [sources[start : start + most] for start in range(0, len(sources) - 1, most)]

    def compact(self, sources: Sequence[PartEntry]) -> None:
        """Drop the deleted rows, and keep every other as it is."""
        self._write(sources, sources)

    def merge(self, sources: Sequence[PartEntry]) -> None:
        """Also collapse and expire rows. One part with nothing to lose is left alone."""
        is_settled = self._schema.engine is Engine.PLAIN or (
            self._is_whole(sources) and self._are_collapsed(sources)
        )
        if not is_settled or any(map(self._expiry.changes_values, sources)):
            self._rewrite(sources, lambda tables: tables)
            return
        masked = [self._expiry.masked(part) for part in sources]
        self.has_removed_rows |= masked != list(sources)
        if len(sources) > 1 or masked[0].deleted_count:
            self._write(sources, masked)

    def purge(
        self, sources: Sequence[PartEntry], distinct_by: Sequence[int] | None, cleanup: bool
    ) -> None:
        """Merge, and also drop the rows that repeat these columns, or the tombstones, or both."""

        def afterwards(tables: Stream) -> Stream:
            # A tombstone must outlast the older versions in other parts.
            if cleanup and self._is_whole(sources):
                tables = self._stages.row_by_row(tables, without_tombstones)
            return tables if distinct_by is None else self._stages.deduplicated(tables, distinct_by)

        self._rewrite(sources, afterwards)

    def drop_expired_parts(self, partition: str | None) -> None:
        """Drop the parts in which no row stays, of one partition or of all."""
        for parts in partitions_of(self._table.entry, partition).values():
            for unit in [[p] for p in parts] if self._schema.engine is Engine.PLAIN else [parts]:
                if all(map(self._expiry.takes_all, unit)):
                    self.has_removed_rows = True
                    self._replace(unit, lambda: None)

    def _write(self, sources: Sequence[PartEntry], masked: Sequence[PartEntry]) -> None:
        def write() -> PartData | None:
            if not (live := [part for part in masked if part.deleted_count < part.data.rows]):
                return None
            merge = PartMerge(self._reader, live, self._transaction.staging, self._threads)
            return merge.keeping_rows(self._marked if self._are_collapsed(sources) else {})

        self._replace(sources, write)

    def _replace(self, sources: Sequence[PartEntry], write: Callable[[], PartData | None]) -> None:
        is_tiny = all(part.data.layout is Layout.INLINE for part in sources)
        level, start = logging.DEBUG if is_tiny else logging.INFO, time.monotonic()
        partition = sources[0].partition
        place = f'table "{self._table.name}"' + f", partition {partition}" * bool(partition)
        log.log(level, "%s: merging %s", place, _described([part.data for part in sources]))
        merged = write()
        if merged and merged.layout is Layout.WIDE:
            release_freed_memory()
        self._transaction.merge_parts(self._table.entry.id, sources, merged)
        result, seconds = _described([merged] if merged else []), time.monotonic() - start
        log.log(level, "%s: merged into %s in %.3f s", place, result, seconds)

    def _are_collapsed(self, sources: Sequence[PartEntry]) -> bool:
        files, cache = self._table.files, self._table.cache
        return len(sources) == 1 and is_collapsed(cache.open(sources[0].data, files), self._table)

    def _is_whole(self, sources: Sequence[PartEntry]) -> bool:
        return len(sources) == len(self._partitions[sources[0].partition])

    def _rewrite(
        self, sources: Sequence[PartEntry], afterwards: Callable[[Stream], Stream]
    ) -> None:
        is_plain, is_whole = self._schema.engine is Engine.PLAIN, self._is_whole(sources)

        def change(tables: Stream) -> Stream:
            if not is_plain:
                tables = self._stages.collapsed(tables)
            if is_whole:
                tables = self._stages.row_by_row(tables, without_zero_sums)
            tables = afterwards(tables)
            return self._expiry.applied(tables, self._stages) if is_plain or is_whole else tables

        merge = PartMerge(self._reader, sources, self._transaction.staging, self._threads)
        sections = self._marked if is_whole and not is_plain else {}
        self._replace(sources, lambda: merge.changing_rows(change, sections))
        self.has_removed_rows = True


def _described(parts: Sequence[PartData]) -> str:
    rows, size = sum(part.rows for part in parts), sum(part.size for part in parts)
    return f"{len(parts)} part{'s' * (len(parts) != 1)} ({rows:,} rows, {size:,} bytes)"
