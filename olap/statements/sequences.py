"""Hand out the values of sequences, never the same one twice.

Invariant: before a value is used, a commit of its own has raised the sequence's `drawn` past it.
So neither a rollback, a crash nor another process brings it back. Only a sequence whose creation is
not committed counts in memory: no one else can see it, and its count is committed with it.
"""

import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from olap.errors import DataError, Error, OperationalError, ProgrammingError
from olap.formats.buffers import array_of
from olap.sql.syntax_statements import CreateSequence
from olap.statements.paths import split_path
from olap.storage.parts.files import PartFiles
from olap.storage.schema import Entry, SequenceEntry
from olap.storage.transactions.store import Store
from olap.storage.transactions.transaction import Conflict, Transaction

# A batch of so many rows is part of a bulk load, which reserves ahead to save commits. Smaller ones
# take just what they need, so that they leave no gaps.
_BULK = 1024
_MOST_AHEAD = 1 << 20
_LOWEST, _HIGHEST = -(2**63), 2**63 - 1


def define_sequence(name: str, command: CreateSequence) -> SequenceEntry:
    step = command.increment
    least, greatest = (1, _HIGHEST) if step > 0 else (_LOWEST, -1)
    least = least if command.least is None else command.least
    greatest = greatest if command.greatest is None else command.greatest
    start = (least if step > 0 else greatest) if command.start is None else command.start
    if step == 0:
        raise ProgrammingError("the INCREMENT of a sequence must not be zero")
    if least >= greatest:
        raise ProgrammingError(f"MINVALUE ({least}) must be less than MAXVALUE ({greatest})")
    if not least <= start <= greatest:
        raise ProgrammingError(f"START ({start}) must be from {least} to {greatest}")
    return SequenceEntry(os.urandom(16).hex(), name, start, step, least, greatest, command.cycles)


def first_lap(sequence: SequenceEntry) -> int:
    """How many values there are from the start to the end."""
    end = sequence.greatest if sequence.increment > 0 else sequence.least
    return min((end - sequence.start) // sequence.increment + 1, _HIGHEST)


def is_used_up(sequence: SequenceEntry, drawn: int) -> bool:
    return not sequence.cycles and drawn >= first_lap(sequence)


def values_at(sequence: SequenceEntry, first: int, count: int) -> pa.Array:
    """The values with these numbers, of which the start is 0."""
    step = sequence.increment
    restart, end = (sequence.least, sequence.greatest)[:: 1 if step > 0 else -1]
    lap = first_lap(sequence)
    if is_used_up(sequence, first + count - 1):
        name = split_path(sequence.name).name
        raise DataError(f'the sequence "{name}" has reached its last value ({end})')
    # Unsigned, because a product may wrap on its way to a value that fits.
    numbers = np.arange(first, first + count, dtype=np.uint64)
    values = numbers * np.uint64(step % 2**64) + np.uint64(sequence.start % 2**64)
    if first + count > lap:
        later = numbers >= lap
        period = np.uint64(min((end - restart) // step + 1, _HIGHEST))
        places = (numbers[later] - np.uint64(lap)) % period
        values[later] = places * np.uint64(step % 2**64) + np.uint64(restart % 2**64)
    return array_of(values, pa.int64())


class Counter:
    """The values that this process has reserved of one sequence. Any thread may draw."""

    def __init__(self, store: Store, sequence: SequenceEntry) -> None:
        self.is_committed = True
        self.last: int | None = None
        self._store = store
        self._sequence = sequence
        self._reserved = range(0)
        self._used = 0
        self._lock = threading.Lock()
        self._process = os.getpid()

    def draw(self, count: int) -> pa.Array:
        self._leave_parent()
        with self._lock:
            if len(self._reserved) < count:
                self._reserve(count + (min(self._used, _MOST_AHEAD) if count >= _BULK else 0))
            values = values_at(self._sequence, self._reserved.start, count)
            self._reserved, self._used = self._reserved[count:], self._used + count
            self.last = values[-1].as_py() if count else self.last
            return values

    def drawn(self, sequence: SequenceEntry) -> int:
        """How many values are used up, as far as this process and that entry know."""
        return self._reserved.start if sequence.drawn <= self._reserved.stop else sequence.drawn

    def hand_to(self, transaction: Transaction, sequence: SequenceEntry) -> None:
        """Have the transaction that creates the sequence commit its count too."""
        with self._lock:
            _set_drawn(transaction, sequence, self._reserved.stop)
            self.is_committed = True

    def give_back(self) -> None:
        """Return what is reserved and unused, unless another process has drawn since."""
        self._leave_parent()
        with self._lock, suppress(Error):  # at worst a gap is left
            unused, self._reserved = self._reserved, range(0)
            if unused and self.is_committed:
                transaction, sequence = self._newest()
                if sequence.drawn == unused.stop:
                    _commit_drawn(transaction, sequence, unused.start)

    def _leave_parent(self) -> None:
        if self._process != os.getpid():
            self._lock, self._reserved, self._process = threading.Lock(), range(0), os.getpid()
            self.is_committed = True

    def _reserve(self, count: int) -> None:
        had = self._reserved
        while self.is_committed:
            transaction, sequence = self._newest()
            first = had.start if sequence.drawn == had.stop else sequence.drawn
            with suppress(Conflict):
                _commit_drawn(transaction, sequence, first + count)
                self._reserved = range(first, first + count)
                return
        self._reserved = range(had.start, had.start + count)

    def _newest(self) -> tuple[Transaction, SequenceEntry]:
        transaction = self._store.begin()
        sequence = transaction.entries.get(self._sequence.name.lower())
        if not isinstance(sequence, SequenceEntry) or sequence.id != self._sequence.id:
            transaction.rollback()
            name = split_path(self._sequence.name).name
            raise OperationalError(f'the sequence "{name}" has been dropped or replaced')
        return transaction, sequence


class Counters:
    """The counters of one store's sequences."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_id: dict[str, Counter] = {}

    def of(self, sequence: SequenceEntry) -> Counter:
        return self._by_id.setdefault(sequence.id, Counter(self._store, sequence))

    def before_commit(self, transaction: Transaction) -> None:
        if self._by_id:
            for entry in transaction.entries.values():
                if isinstance(entry, SequenceEntry) and not self.of(entry).is_committed:
                    self.of(entry).hand_to(transaction, entry)

    def give_back(self) -> None:
        for counter in list(self._by_id.values()):
            counter.give_back()


def _set_drawn(transaction: Transaction, sequence: SequenceEntry, drawn: int) -> None:
    transaction.drop(sequence.name)
    transaction.create(replace(sequence, drawn=drawn))


def _commit_drawn(transaction: Transaction, sequence: SequenceEntry, drawn: int) -> None:
    try:
        _set_drawn(transaction, sequence, drawn)
        transaction.on_commit(partial(_require_unmoved, sequence))
        transaction.commit()
    finally:
        transaction.rollback()


def _require_unmoved(seen: SequenceEntry, committed: Mapping[str, Entry], _: PartFiles) -> None:
    now = committed.get(seen.name.lower())
    if not isinstance(now, SequenceEntry) or now.drawn != seen.drawn:
        raise Conflict("another process drew from the sequence")
