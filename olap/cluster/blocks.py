"""The rows of an insert that go to one shard together, and how a node stores them once.

Invariant: a block's token is recorded in the transaction that stores its rows. A sender has one
block on its way to a shard at a time, so a node need only know the last few of each sender.
"""

from __future__ import annotations

import os
import time

from olap.binder.destination import find_column
from olap.binder.sources import scan
from olap.cluster import replica_hooks
from olap.cluster.hosting import current_node
from olap.cluster.local_table import LocalTable
from olap.cluster.node import Node
from olap.cluster.shipping import from_bytes
from olap.dialects import Dialect
from olap.errors import ProgrammingError, Unavailable
from olap.formats.frame import Frame
from olap.records import record
from olap.statements.context import Context
from olap.statements.writing import Writer, destination, insertion
from olap.storage.schema import Role, TableEntry
from olap.storage.transactions.transaction import Conflict, Transaction

TOKENS_OF_A_SENDER = 16
MOST_SENDERS = 1000  # of connections, and as many of queues. The longest idle is forgotten
_ATTEMPTS = 3


@record
class Block:
    table: LocalTable  # its fields are those of the rows
    token: str  # `kind-sender-block`, the same in every retry
    data: bytes
    rows: int
    materialized: tuple[str, ...]  # the fields that the coordinator has computed
    dialect: Dialect
    time_zone: str
    quorum: int | str  # insert_quorum
    quorum_timeout: int  # milliseconds


def new_sender(kind: str) -> str:
    return f"{kind}-{os.urandom(12).hex()}"


def new_token(sender: str) -> str:
    return f"{sender}-{os.urandom(12).hex()}"


def receive(block: Block) -> None:
    """What a coordinator calls."""
    store(current_node(), block)


def store(node: Node, block: Block) -> None:
    for _ in range(_ATTEMPTS):
        try:
            with node.transaction(block.dialect, block.time_zone) as context:
                table = block.table.entry(node, context)
                if not table.schema.replication:
                    if _record(context.transaction, block.token):
                        write_rows(context, table, block)
                    return
        except Conflict:  # with another try of this very block, or with an ALTER
            continue
        return replica_hooks.insert(node, table, block)
    raise Unavailable(f'other transactions kept changing "{block.table.name}"')


def write_rows(context: Context, table: TableEntry, block: Block) -> None:
    """Insert them by name, as a statement would: with defaults, checks and materialized views."""
    fields, rows = block.table.fields, from_bytes(block.data)
    query = scan(Frame("block", fields, rows.num_rows, rows.column))
    into = destination(context, table)
    columns = [find_column(table, field.name) for field in fields]
    for field, column in zip(fields, columns, strict=True):
        is_computed = column.role is Role.MATERIALIZED and field.name not in block.materialized
        if is_computed or column.generated or column.role is Role.ALIAS:
            raise ProgrammingError(
                f'"{table.name}" computes its column "{column.name}", and the Distributed table'
                " does not"
            )
    writer = Writer(context, table)
    writer.take(insertion(into, query.plan, into.placed(columns, query.outputs)))
    writer.finish()


def _record(transaction: Transaction, token: str) -> bool:
    """Whether the token is new."""
    kind, sender, own = token.split("-")
    group, marks = f"tokens:{kind}:", transaction.marks
    known = marks.get(group + sender, "").split()[1:]  # after the time of the last
    if own in known:
        return False
    if not known and len(keys := [k for k in marks if k.startswith(group)]) >= MOST_SENDERS:
        transaction.set_mark(min(keys, key=lambda key: int(marks[key].split()[0])), None)
    kept = [*known, own][-TOKENS_OF_A_SENDER:]
    transaction.set_mark(group + sender, " ".join([str(time.time_ns()), *kept]))
    return True
