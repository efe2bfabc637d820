"""Where a host starts in the queue of ON CLUSTER, if its folder is new or was wiped.

Invariant: it never gets an empty table in place of one that had rows. A replicated table cannot be
read until it is fetched, and any other stays missing.
"""

from __future__ import annotations

import json
from typing import NamedTuple

from olap.cluster.replication.replica import Means, Standing
from olap.cluster.replication.statement_queue import StatementQueue
from olap.errors import Unavailable
from olap.storage.schema import Engine, Entry, MaterializedViewEntry, TableEntry
from olap.storage.transactions.catalog_json import entry_from_json, entry_to_json
from olap.storage.transactions.replicating import REPLICA_MARK
from olap.storage.transactions.store import Store
from olap.storage.transactions.transaction import Transaction
from olap.storage.transactions.type_json import Json

PROGRESS_MARK = "ddl"


class Progress(NamedTuple):
    queue: str  # its id
    number: int  # of the last statement that has run here
    error: Json | None = None  # that of this statement

    def to_text(self) -> str:
        return json.dumps({"queue": self.queue, "number": self.number, "error": self.error})

    @classmethod
    def of(cls, transaction: Transaction) -> Progress | None:
        if (text := transaction.marks.get(PROGRESS_MARK)) is None:
            return None
        body = json.loads(text)
        return cls(body["queue"], body["number"], body["error"])


def definitions(store: Store) -> str | None:
    """What a peer that joins copies, unless this host has not joined either."""
    transaction = store.begin()
    if (progress := Progress.of(transaction)) is None:
        return None
    entries = [entry for entry in transaction.entries.values() if _can_be_copied(entry)]
    logs = {
        entry.id: Standing.from_text(transaction.marks[REPLICA_MARK + entry.id]).path
        for entry in entries
        if isinstance(entry, TableEntry) and entry.schema.replication
    }
    listed = list(map(entry_to_json, entries))
    return json.dumps(
        {"queue": progress.queue, "number": progress.number, "entries": listed, "logs": logs}
    )


def _can_be_copied(entry: Entry) -> bool:
    if not isinstance(entry, TableEntry):
        return True
    has_no_rows = entry.schema.engine in (Engine.NULL, Engine.DISTRIBUTED)
    return has_no_rows or entry.schema.replication is not None


def join(means: Means, queue: StatementQueue) -> None:
    me, extent, hosts = means.keeper.host, queue.extent(), queue.hosts()
    peers = [host for host in hosts if host.shard == me.shard and host != me]
    transaction = means.store.begin()
    transaction.is_on_cluster = True
    if Progress.of(transaction):  # of a queue that ZooKeeper has lost
        number = extent.first - 1
    elif body := _from_a_peer(means, [host.key for host in peers], extent.id, extent.first):
        number = body["number"]
        _copy(transaction, body)
    else:
        is_new_shard = not peers and me not in hosts
        number = 0 if is_new_shard and extent.first == 1 else extent.last
    transaction.set_mark(PROGRESS_MARK, Progress(extent.id, number).to_text())
    transaction.commit()


def _from_a_peer(means: Means, peers: list[str], queue: str, first: int) -> Json | None:
    """None if all of them say that they have nothing."""
    active, problem = means.keeper.active_hosts(), ""
    for peer in peers:
        try:
            if peer not in active:
                raise Unavailable(f"{peer} is down")
            body: Json | None = json.loads(means.ask(active[peer], "definitions") or "null")
        except Unavailable as error:
            problem = str(error)
            continue
        if body and body["queue"] == queue and body["number"] + 1 >= first:
            return body
    if problem:
        raise Unavailable(f"it waits for a replica of its shard to copy the tables from: {problem}")
    return None


def _copy(transaction: Transaction, body: Json) -> None:
    entries = list(map(entry_from_json, body["entries"]))
    for entry in sorted(entries, key=lambda entry: isinstance(entry, MaterializedViewEntry)):
        tables = (entry.source, entry.target) if isinstance(entry, MaterializedViewEntry) else ()
        if entry.name.lower() not in transaction.entries and all(map(transaction.table, tables)):
            transaction.create(entry)
    for table_id, path in body["logs"].items():
        if transaction.table(table_id):
            transaction.set_mark(REPLICA_MARK + table_id, Standing(path).to_text())
