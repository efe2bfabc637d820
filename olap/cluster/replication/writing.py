"""Commit a transaction that changes replicated tables: to their logs first, and then locally.

Invariant: an entry is the effect of a transaction on the table as the entry before it left it.
It is appended, with its token, only if no other has come since. That append is the commit.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

import xxhash

from olap.cluster.replication.deadline import Deadline
from olap.cluster.replication.entries import Delta, LogEntry, Position
from olap.cluster.replication.keeper import Keeper, committed
from olap.cluster.replication.log import Head
from olap.cluster.replication.replica import Replica
from olap.errors import Unavailable
from olap.storage.schema import TableEntry
from olap.storage.transactions.catalog_json import schema_to_json
from olap.storage.transactions.replicating import Effect, Outcome
from olap.storage.transactions.transaction import MergeAbandoned, Transaction
from olap.storage.transactions.type_json import Json

TURN_SECONDS = 60.0  # long enough for a dead replica to be noticed, and its entries given up
_MERGE_TURN_SECONDS = 2.0  # an insert may be waiting for the merge


@dataclass
class Request:
    """What the commits of this thread are for."""

    token: str = ""  # of letters and digits
    statement: int = 0  # its number, if it is ON CLUSTER
    error: Json | None = None  # once that has failed
    written: list[Replica] = field(default_factory=list)  # now, or by an earlier try


_request: ContextVar[Request | None] = ContextVar("request", default=None)


def hashed(token: str) -> str:
    return xxhash.xxh3_128_hexdigest(token.encode())


@contextmanager
def requesting(request: Request) -> Iterator[Request]:
    before = _request.set(request)
    try:
        yield request
    finally:
        _request.reset(before)


class _Write(NamedTuple):
    replica: Replica
    head: Head
    outcome: Outcome
    entry: LogEntry


def commit(keeper: Keeper, transaction: Transaction, effects: Mapping[Replica, Effect]) -> None:
    if set(effects.values()) == {Effect.MERGE}:
        try:
            _commit(keeper, transaction, effects, Request(), Deadline(_MERGE_TURN_SECONDS))
        except Unavailable as error:
            if (request := _request.get()) and request.statement:
                raise
            raise MergeAbandoned(str(error)) from None
    else:
        request = _request.get() or Request(os.urandom(16).hex())
        _commit(keeper, transaction, effects, request, Deadline(TURN_SECONDS))
        request.written += effects


def _commit(
    keeper: Keeper,
    transaction: Transaction,
    effects: Mapping[Replica, Effect],
    request: Request,
    deadline: Deadline,
) -> None:
    replicas = sorted(effects, key=lambda replica: replica.log.path)
    with keeper.reaching(), ExitStack() as turns:
        for replica in replicas:
            turns.enter_context(replica.turn(deadline))
        # Only a writer that has lost its lock, with its session, needs a second attempt.
        while not _attempt(keeper, transaction, effects, request, replicas):
            if not deadline.left:
                raise Unavailable(f"other replicas keep writing ahead of {replicas[0].name}")
            for replica in replicas:
                replica.catch_up(deadline)


def _attempt(
    keeper: Keeper,
    transaction: Transaction,
    effects: Mapping[Replica, Effect],
    request: Request,
    replicas: Sequence[Replica],
) -> bool:
    with ExitStack() as held:
        heads = {}
        for replica in replicas:
            held.enter_context(replica.applying)
            head = replica.log.head()
            if head.last != replica.standing.position:
                return False
            if not _is_done(replica, head, request):
                heads[replica] = head
        if not heads:
            return True
        outcomes = transaction.rehearse([replica.table_id for replica in heads])
        writes = []
        for (replica, head), outcome in zip(heads.items(), outcomes, strict=True):
            delta = Delta.between(outcome.before, outcome.after, outcome.counters)
            entry = next_entry(keeper, head, effects[replica], delta, request)
            writes.append(_Write(replica, head, outcome, entry))
        append = keeper.client.transaction()
        for write in writes:
            write.replica.log.add_append(append, write.head, write.entry)
        for write in writes:
            _keep(transaction, write)
        if not committed(append):
            return False
        transaction.start_over()
        for replica, _, outcome, entry in writes:
            held.callback(replica.note_commit)
            replica.stage(transaction, outcome.after, outcome.counters, entry.position)
        transaction.commit()
        return True


def _is_done(replica: Replica, head: Head, request: Request) -> bool:
    if request.statement:
        return head.last_statement >= request.statement
    return bool(request.token and replica.log.place_of(request.token))


def next_entry(
    keeper: Keeper, head: Head, effect: Effect, delta: Delta, request: Request
) -> LogEntry:
    return LogEntry(
        Position(head.last.number + 1, os.urandom(16).hex()),
        head.last.id,
        effect,
        keeper.host.key,
        delta,
        request.token,
        request.statement,
        head.last_statement,
        head.mutations,
        request.error,
    )


def _keep(transaction: Transaction, write: _Write) -> None:
    before, after, delta = write.outcome.before, write.outcome.after, write.entry.delta
    masks = {part.data.id: part.deleted for part in before.parts}
    put = [part for part in after.parts if part.data.id in delta.put]
    new = [part for part in put if part.data.id not in masks]
    masked = [part for part in put if part.deleted and part.deleted != masks.get(part.data.id)]
    if new or masked:
        entry = write.entry._replace(delta=delta._replace(schema=schema_to_json(after.schema)))
        write.replica.outbox.add(entry, new, masked, transaction.files)


def first_entry(keeper: Keeper, table: TableEntry, transaction: Transaction) -> LogEntry:
    delta = Delta.between(None, table, transaction.counters(table.id))
    return next_entry(keeper, Head(0, Position(), 0, 0), Effect.DEFINITION, delta, Request())
