"""Decide which merges a table gets, and commit them a round at a time.

Invariant: a merge that nobody asked for never makes another transaction fail. One that keeps every
row leaves a lineage, which a concurrent DELETE follows. One that collapses or expires rows commits
only while no other transaction is open, and is otherwise done again without removing any.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import pyarrow as pa

from olap.errors import DataError
from olap.execution import Budget, Execution
from olap.plan.nodes import Query
from olap.settings import Settings
from olap.statements.depth import with_room
from olap.statements.entries import open_table
from olap.statements.lifetimes import lifetimes_of
from olap.statements.optimization import Optimization
from olap.storage.merges.expiry import Expiry
from olap.storage.merges.merger import Means, Merger, log, partitions_of, sizes_of
from olap.storage.merges.reading import Reader
from olap.storage.merges.selector import select_all, select_merge, small_tail
from olap.storage.schema import Engine, PartEntry, TableEntry
from olap.storage.transactions.store import Store
from olap.storage.transactions.transaction import MergeAbandoned, Transaction

LARGEST_MERGE = 1 << 30  # in the bytes of `sizes_of`; only OPTIMIZE FINAL goes past it

_MERGES_PER_ROUND = 32  # of different partitions, which share one commit
_ATTEMPTS = 8  # of a round that was asked for, while other writers delete from its parts
_LOCK_POLL = 0.005  # seconds
_WASTEFUL_SHARE = 0.2  # of a part's rows: with so many deleted, CHECKPOINT rewrites it

_Sources: TypeAlias = Sequence[PartEntry]
_Step: TypeAlias = Callable[[Merger, TableEntry], None]


@dataclass(slots=True)
class Lane:
    """The parts of each partition that one merger at a time, of all processes, chooses from."""

    suffix: str  # of the lock's name
    span: Callable[[tuple[int, ...]], slice]
    fewest_spare: int  # it waits for so many parts, over all partitions, besides the first of each


# The writer waits for these rounds, and the fixed cost of one is that of some twenty sources.
SMALL = Lane("-small", lambda sizes: slice(small_tail(sizes), None), 23)
LARGE = Lane("", lambda sizes: slice(small_tail(sizes)), 1)


def due_merges(table: TableEntry, lane: Lane, allowance: int) -> list[_Sources]:
    """A round of the merges that are worth doing, whose sizes add up to at most `allowance`."""
    candidates = []
    for parts in partitions_of(table).values() if len(table.parts) > lane.fewest_spare else ():
        if len(parts) > 1:
            sizes = sizes_of(table, parts)
            span = lane.span(sizes)
            candidates.append((parts[span], sizes[span]))
    if sum([len(parts) - 1 for parts, _ in candidates if parts]) < lane.fewest_spare:
        return []
    merges: list[_Sources] = []
    for parts, sizes in candidates:
        if len(merges) < _MERGES_PER_ROUND and (chosen := select_merge(sizes, allowance)):
            merges.append(parts[chosen])
            allowance -= sum(sizes[chosen])
    return merges


class Rounds:
    """Merges on the calling thread. `check` is called often, and raises to stop them."""

    def __init__(self, store: Store, settings: Settings, check: Callable[[], None]) -> None:
        self._store, self._check = store, check
        # Counted apart, so that a merge never takes the memory that a query was about to use.
        self._budget = Budget(settings.memory_limit)
        self._reading = replace(settings, threads=1)  # a few granules are one morsel
        self._means = Means(self._run, self._budget, settings.threads)

    def merge_due(self, table_id: str, lane: Lane, allowance: int) -> int:
        """One round, unless the lane is taken. Returns the size merged; may be abandoned."""
        with self._store.try_merge_lock(table_id + lane.suffix) as is_mine:
            if not is_mine:
                return 0
            try:
                return self._merge_due(table_id, lane, allowance, Merger.merge)
            except (MergeAbandoned, DataError) as reason:
                if isinstance(reason, DataError):
                    log.warning("a merge keeps all rows as they are, because: %s", str(reason))
                # A sum that overflows, or a TTL that fails, must not let the parts pile up either.
                return self._merge_due(table_id, lane, allowance, Merger.compact)

    def drop_expired_parts(self, table_id: str) -> None:
        with self._store.try_merge_lock(table_id) as is_mine, self._begun() as transaction:
            if is_mine and (table := transaction.table(table_id)):
                merger = self._merger(transaction, table)
                merger.drop_expired_parts(None)
                if merger.has_removed_rows:
                    transaction.commit_alone()

    def optimize(self, table_id: str, request: Optimization) -> None:
        """OPTIMIZE TABLE, in transactions of its own."""
        with self._locked(table_id):
            _optimize(partial(self._insist, table_id), request)

    def optimize_within(
        self, transaction: Transaction, table_id: str, request: Optimization
    ) -> None:
        transaction.insist_on_merges()
        _optimize(partial(self._take_step, transaction, table_id), request)

    def rewrite_wasteful_parts(self, table: TableEntry) -> None:
        if any(map(_is_wasteful, table.parts)):
            with self._locked(table.id):
                self._insist(table.id, _rewrite_wasteful_parts)

    def _merge_due(
        self, table_id: str, lane: Lane, allowance: int, merge: Callable[[Merger, _Sources], None]
    ) -> int:
        with self._begun() as transaction:
            table = transaction.table(table_id)
            if table is None or not (merges := due_merges(table, lane, allowance)):
                return 0
            merger = self._merger(transaction, table)
            for sources in merges:
                for portion in merger.portions(sources):
                    merge(merger, portion)
            if merger.has_removed_rows:
                transaction.commit_alone()
            else:
                transaction.commit()
            return sum(sum(sizes_of(table, sources)) for sources in merges)

    def _insist(self, table_id: str, step: _Step) -> TableEntry | None:
        for _ in range(_ATTEMPTS - 1):
            with suppress(MergeAbandoned):
                return self._commit_step(table_id, step)
        return self._commit_step(table_id, step)

    def _commit_step(self, table_id: str, step: _Step) -> TableEntry | None:
        with self._begun() as transaction:
            table = self._take_step(transaction, table_id, step)
            transaction.commit()
            return table

    def _take_step(self, transaction: Transaction, table_id: str, step: _Step) -> TableEntry | None:
        """Returns the table as the step left it, unless it has been dropped."""
        if table := transaction.table(table_id):
            step(self._merger(transaction, table), table)
        return transaction.table(table_id)

    @contextmanager
    def _locked(self, table_id: str) -> Iterator[None]:
        """Wait until no other merge of the table runs, and keep them out."""
        with ExitStack() as held:
            for lane in (LARGE, SMALL):
                while True:
                    with ExitStack() as attempt:
                        if attempt.enter_context(
                            self._store.try_merge_lock(table_id + lane.suffix)
                        ):
                            held.push(attempt.pop_all())
                            break
                    self._check()
                    time.sleep(_LOCK_POLL)
            yield

    @contextmanager
    def _begun(self) -> Iterator[Transaction]:
        transaction = self._store.begin()
        try:
            yield transaction
        except MergeAbandoned as reason:
            log.info("%s", str(reason))
            raise
        finally:
            transaction.rollback()

    def _merger(self, transaction: Transaction, table: TableEntry) -> Merger:
        def expiry(reader: Reader) -> Expiry:
            return Expiry(reader, lifetimes_of(table.schema), time.time_ns() // 1000)

        # Without its parts, as only those that are merged need be opened.
        opened = open_table(replace(table, parts=()), transaction, self._store.cache)
        return Merger(transaction, replace(opened, entry=table), self._means, expiry)

    def _run(self, query: Query) -> pa.Table:
        self._check()
        return with_room(lambda: Execution(query, self._reading, self._budget)).to_table()


def _optimize(take: Callable[[_Step], TableEntry | None], request: Optimization) -> None:
    """Pass over the parts until nothing more can be joined. Those inserted meanwhile are left."""
    table = take(lambda merger, _: merger.drop_expired_parts(request.partition))
    if table is None or not table.parts:
        return
    newest = max(part.last_block for part in table.parts)
    groups = _groups(table, newest, request)
    while groups:
        for start in range(0, len(groups), _MERGES_PER_ROUND):
            table = take(partial(_merge_groups, groups[start : start + _MERGES_PER_ROUND], request))
        # Only a partition of more parts than one merge takes needs another pass.
        groups = [g for g in _groups(table, newest, request) if len(g) > 1] if table else []


def _groups(table: TableEntry, newest: int, request: Optimization) -> list[list[str]]:
    limit = math.inf if request.final or request.deduplicate_by is not None else LARGEST_MERGE
    groups = []
    for partition in partitions_of(table, request.partition).values():
        parts = [part for part in partition if part.last_block <= newest]
        for span in select_all(sizes_of(table, parts), limit):
            groups.append([part.data.id for part in parts[span]])
    return groups


def _merge_groups(
    groups: list[list[str]], request: Optimization, merger: Merger, table: TableEntry
) -> None:
    """By their ids, as a DELETE may have masked or removed parts since they were grouped."""
    parts = {part.data.id: part for part in table.parts}
    cleanup = request.cleanup and request.final and table.schema.engine is Engine.REPLACING
    for group in groups:
        sources = [parts[id_] for id_ in group if id_ in parts]
        for portion in merger.portions(sources) if sources else ():
            if cleanup or request.deduplicate_by is not None:
                merger.purge(portion, request.deduplicate_by, cleanup)
            else:
                merger.merge(portion)


def _is_wasteful(part: PartEntry) -> bool:
    return not part.detached and part.deleted_count >= _WASTEFUL_SHARE * part.data.rows


def _rewrite_wasteful_parts(merger: Merger, table: TableEntry) -> None:
    for part in filter(_is_wasteful, table.parts):
        merger.compact([part])
