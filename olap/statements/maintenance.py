"""When merges run: small ones after a commit, the others on a thread, and short ones at close.

Invariant: a merge that nobody asked for raises into no statement. It is a transaction of its own,
so one that fails or is stopped has changed nothing, and a later commit finds the work again.
"""

from __future__ import annotations

import atexit
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from olap.errors import DataError, ProgrammingError
from olap.execution import Budget
from olap.late import on_first_use
from olap.settings import Settings
from olap.statements.optimization import Optimization
from olap.storage.merges.selector import CROWDED
from olap.storage.schema import PartEntry, TableEntry
from olap.storage.transactions.store import Store
from olap.storage.transactions.transaction import MergeAbandoned, Transaction

with on_first_use():
    from olap.statements import merge_rounds
    from olap.statements.merge_rounds import Lane, Rounds, due_merges
    from olap.storage.merges.merger import log, partitions_of, sizes_of

# What a caller may be kept waiting for, in the bytes of `sizes_of`.
_AFTER_COMMIT = 2 << 20
_SHORT = 32 << 20  # about a million narrow rows

_MEMORY_SHARE = 4  # a database in memory holds a merge's sources and its result at once
_PAUSE_AFTER_FAILURE = 5.0  # seconds
_EXPIRY_INTERVAL = 3600.0
_EXPIRY_RETRY = 60.0


class _Stopped(Exception):
    """The database is closing, or the interpreter is."""


def _go_on() -> None:
    """The check of work that nothing stops."""


def _is_crowded(table: TableEntry, parts: Sequence[PartEntry]) -> bool:
    """Large inserts leave the thread time to catch up, so they wait for a merge only later."""
    if len(parts) <= CROWDED:
        return False
    return len(parts) > 2 * CROWDED or max(sizes_of(table, parts[-2:])) < _AFTER_COMMIT


class Maintenance:
    """The merges of one store. Its thread exists only while there is work."""

    def __init__(self, store: Store, budget: Budget, settings: Callable[[], Settings]) -> None:
        self._store, self._budget, self._settings = store, budget, settings
        self._is_stopped = store.read_only
        self._paused_until: dict[str, float] = {}  # by table id
        self._next_expiry: dict[str, float] = {}
        self._held: dict[str | None, bool] = {None: False}  # by table id; None for all others
        self._start_afresh()
        _instances.add(self)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[str, None] = {}  # table ids, oldest first
        self._thread: threading.Thread | None = None

    def after_commit(self, table_ids: Iterable[str]) -> None:
        """Call it once the transaction is let go: while it lives, no rows can be collapsed."""
        for table_id in table_ids:
            if not self._is_stopped and time.monotonic() >= self._paused_until.get(table_id, 0):
                with self._quietly(table_id):
                    self._attend(table_id)

    def hold(self, table_id: str | None) -> None:
        """SYSTEM STOP MERGES, of one table or of all: this process starts none unasked."""
        self._held = {None: True} if table_id is None else {**self._held, table_id: True}

    def release(self, table_id: str | None) -> None:
        self._held = {None: False} if table_id is None else {**self._held, table_id: False}

    def optimize(
        self,
        transaction: Transaction | None,
        table_id: str,
        request: Optimization,
        check: Callable[[], None] = _go_on,
    ) -> None:
        """OPTIMIZE TABLE. With no transaction it commits as it goes. `check` raises to stop it."""
        if self._store.read_only:
            raise ProgrammingError("cannot write: the database was opened with read_only=True")
        rounds = Rounds(self._store, self._settings(), check)
        if transaction is None:
            rounds.optimize(table_id, request)
        else:
            rounds.optimize_within(transaction, table_id, request)

    def checkpoint(self, check: Callable[[], None] = _go_on) -> None:
        """Rewrite the parts that have many deleted rows, and remove what no snapshot needs."""
        if not self._store.read_only:
            rounds = Rounds(self._store, self._settings(), check)
            for entry in self._store.begin().entries.values():
                if isinstance(entry, TableEntry) and self._may_change(entry):
                    rounds.rewrite_wasteful_parts(entry)
        self._store.checkpoint()

    def close(self) -> None:
        """Give up a long merge, but do the short ones, so that scripts leave few parts behind."""
        self._stop()
        rounds, allowance = Rounds(self._store, self._settings(), _go_on), _SHORT
        waiting, self._waiting = self._waiting, {}
        for table_id in waiting:
            with self._quietly(table_id):
                while size := self._merge_due(rounds, table_id, allowance):
                    allowance -= size

    def _attend(self, table_id: str) -> None:
        if self._is_due(table := self._table(table_id), merge_rounds.SMALL, _AFTER_COMMIT):
            self._unasked(_go_on).merge_due(table_id, merge_rounds.SMALL, _AFTER_COMMIT)
            table = self._table(table_id)
        if table is None:
            return
        # The thread is behind, or never gets far, as in scripts that exit without closing.
        is_crowded = any(_is_crowded(table, parts) for parts in partitions_of(table).values())
        if is_crowded and self._is_due(table, merge_rounds.LARGE, _SHORT):
            self._unasked(_go_on).merge_due(table_id, merge_rounds.LARGE, _SHORT)
        has_merges = any(
            self._is_due(table, lane, self._largest)
            for lane in (merge_rounds.SMALL, merge_rounds.LARGE)
        )
        if has_merges or self._may_expire(table):
            self._enqueue(table_id)

    def _enqueue(self, table_id: str) -> None:
        with self._lock:
            self._waiting.pop(table_id, None)
            self._waiting[table_id] = None
            if self._thread is None and not self._is_stopped:
                thread = threading.Thread(target=self._serve, name="olap merges", daemon=True)
                thread.start()
                self._thread = thread

    def _serve(self) -> None:
        while table_id := self._next_table():
            has_more = False
            with self._quietly(table_id):
                has_more = self._work_on(table_id)
            if has_more or self._is_stopped:
                self._enqueue(table_id)

    def _next_table(self) -> str | None:
        with self._lock:
            if self._is_stopped or not self._waiting:
                self._thread = None
                return None
            table_id = next(iter(self._waiting))
            del self._waiting[table_id]
            return table_id

    def _work_on(self, table_id: str) -> bool:
        rounds = self._unasked(self._require_running)
        if (table := self._table(table_id)) and self._may_expire(table):
            self._next_expiry[table_id] = time.monotonic() + _EXPIRY_RETRY
            with suppress(MergeAbandoned, DataError):
                rounds.drop_expired_parts(table_id)
                self._next_expiry[table_id] = time.monotonic() + _EXPIRY_INTERVAL
        return self._merge_due(rounds, table_id, self._largest) > 0

    def _merge_due(self, rounds: Rounds, table_id: str, allowance: int) -> int:
        if self._table(table_id) is None:
            return 0
        return rounds.merge_due(table_id, merge_rounds.SMALL, allowance) or rounds.merge_due(
            table_id, merge_rounds.LARGE, allowance
        )

    def _unasked(self, check: Callable[[], None]) -> Rounds:
        """On one thread, which leaves the other cores to the queries."""
        return Rounds(self._store, replace(self._settings(), threads=1), check)

    @property
    def _largest(self) -> int:
        return max(
            min(merge_rounds.LARGEST_MERGE, self._budget.limit // _MEMORY_SHARE), _AFTER_COMMIT
        )

    def _table(self, table_id: str) -> TableEntry | None:
        """None unless it is there to be merged."""
        table = None if self._is_held(table_id) else self._store.glimpse(table_id)
        return table if table and self._may_change(table) else None

    def _may_change(self, table: TableEntry) -> bool:
        return table.schema.replication is None or self._store.replicator is not None

    def _name(self, table_id: str) -> str:
        table = self._store.glimpse(table_id)
        return table.name if table else table_id

    def _is_held(self, table_id: str) -> bool:
        held = self._held
        return held.get(table_id, held[None])

    @staticmethod
    def _is_due(table: TableEntry | None, lane: Lane, allowance: int) -> bool:
        return table is not None and bool(due_merges(table, lane, allowance))

    def _may_expire(self, table: TableEntry) -> bool:
        has_rows = bool(table.schema.ttl_rules and table.parts)
        return has_rows and time.monotonic() >= self._next_expiry.get(table.id, 0)

    @contextmanager
    def _quietly(self, table_id: str) -> Iterator[None]:
        try:
            yield
        except MergeAbandoned:
            pass
        except _Stopped:
            log.info('table "%s": the merge stops, as the database closes', self._name(table_id))
        except Exception as error:
            # As text: a handler that kept the traceback would keep the merge's snapshot too.
            name, reason = self._name(table_id), repr(error)
            log.warning('table "%s": a merge failed, and is put off: %s', name, reason)
            self._paused_until[table_id] = time.monotonic() + _PAUSE_AFTER_FAILURE

    def _require_running(self) -> None:
        if self._is_stopped:
            raise _Stopped

    def _stop(self) -> None:
        with self._lock:
            self._is_stopped, thread = True, self._thread
        # The garbage collector may close a database from any thread, this one too.
        if thread and thread is not threading.current_thread():
            thread.join()


_instances: weakref.WeakSet[Maintenance] = weakref.WeakSet()


def _stop_all() -> None:
    """A thread that the interpreter ended in the middle of a kernel could crash it."""
    for maintenance in list(_instances):
        maintenance._stop()


def _forget_threads() -> None:
    for maintenance in _instances:
        maintenance._start_afresh()


atexit.register(_stop_all)
os.register_at_fork(after_in_child=_forget_threads)
