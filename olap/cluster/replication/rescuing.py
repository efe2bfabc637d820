"""Empty a replica's outbox: drop what is safe, and make again the inserts that were given up.

Invariant: an insert stays in the outbox for as long as another replica could give it up. It is
made again under its own token, and only while ZooKeeper lists it as lost, so at most once.
"""

import os

from olap.cluster.replication.deadline import Deadline
from olap.cluster.replication.entries import LogEntry
from olap.cluster.replication.replica import Replica
from olap.cluster.replication.routine import log
from olap.cluster.replication.transfer import Receiver
from olap.cluster.replication.writing import Request, requesting
from olap.storage.schema import TableEntry
from olap.storage.transactions.catalog_json import part_from_json
from olap.storage.transactions.changes import still_fits
from olap.storage.transactions.replicating import Effect
from olap.storage.transactions.store import Store


def tidy(store: Store, replica: Replica, deadline: Deadline) -> None:
    if replica.writing.acquire(timeout=deadline.left):
        try:
            replica.log.free_lock()
            _tidy(store, replica, deadline)
        finally:
            replica.writing.release()


def _tidy(store: Store, replica: Replica, deadline: Deadline) -> None:
    if not (bundles := replica.outbox.bundles()):
        return
    head = replica.log.head()
    everywhere = min(replica.log.positions(head).values(), default=-1)
    safe = max(everywhere, replica.log.confirmed()[0], head.first - 1)
    lost = {loss["id"] for loss in replica.log.losses().values()}  # last, or one might be missed
    position = replica.standing.position
    applied = position.number if replica.log.holds(position, head) else -1
    for entry in [bundle.entry for bundle in bundles]:
        number, id_ = entry.position
        is_insert = entry.effect is Effect.INSERT and not entry.statement
        if is_insert and id_ in lost:
            if (table := store.glimpse(replica.table_id)) and _can_take(table, entry):
                _insert_again(store, replica, entry, deadline)
        elif number <= applied and (number <= safe or not is_insert):
            replica.outbox.remove(id_)


def _can_take(table: TableEntry, entry: LogEntry) -> bool:
    """Not with a unique key, which other rows may have taken since."""
    schema = table.schema
    return not schema.unique_keys and still_fits(entry.delta.schema_after(schema), schema)


def _insert_again(store: Store, replica: Replica, entry: LogEntry, deadline: Deadline) -> None:
    with replica.turn(deadline), requesting(Request(entry.token)):
        if replica.log.losses().get(entry.token, {}).get("id") != entry.position.id:
            return
        transaction = store.begin()
        table = transaction.table(replica.table_id)
        if table is None or not _can_take(table, entry):
            return
        receiver = Receiver(store, transaction, {"the outbox": replica.chunk})
        parts = [part_from_json(id_, each, b"") for id_, each in entry.delta.put.items()]
        for part in sorted(parts, key=lambda part: part.first_block):
            data = receiver.data(part.data, os.urandom(16).hex())
            transaction.add_part(table.id, data, part.partition)
        # A mutation since then has not seen these rows, and might have deleted or changed them.
        is_late = replica.log.head().mutations != entry.mutations
        if is_late or any(part.detached for part in parts):
            added = (transaction.table(table.id) or table).parts[len(table.parts) :]
            transaction.detach_parts(table.id, added)
            log.warning(
                "%s gets back, as detached parts, an insert that was given up", replica.name
            )
        transaction.commit()
        replica.outbox.remove(entry.position.id)
