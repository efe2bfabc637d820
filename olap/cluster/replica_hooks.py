"""Where shards hand over to replication, which is imported only on a cluster that uses it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from olap.errors import Unavailable
from olap.late import on_first_use
from olap.plan.table import Table
from olap.storage.schema import TableEntry
from olap.storage.transactions.transaction import Conflict

with on_first_use():
    from olap.cluster import blocks, ddl_queue
    from olap.cluster.replication import commands, service

if TYPE_CHECKING:
    from olap.cluster.blocks import Block
    from olap.cluster.cluster import Check, Cluster
    from olap.cluster.ddl import Ddl, Outcome
    from olap.cluster.node import Node
    from olap.cluster.sharded_table import ShardedTable
    from olap.cluster.topology import Host


def start(node: Node) -> None:
    """Called once a worker's node is open."""
    if node.zookeeper and node.shard is not None:
        node.service(service.Replication)


def insert(node: Node, table: TableEntry, block: Block) -> None:
    """Store a block once, whichever replicas it is given to. `Unavailable` has it sent again."""

    def write() -> None:
        try:
            with node.transaction(block.dialect, block.time_zone) as context:
                blocks.write_rows(context, block.table.entry(node, context), block)
        except Conflict as error:  # with an ALTER
            raise Unavailable(str(error)) from None

    seconds = block.quorum_timeout / 1000
    node.service(service.Replication).insert(table, write, block.token, block.quorum, seconds)


def require_readable(node: Node, table: TableEntry, is_sequential: bool) -> None:
    """Called before a replicated table is read. `Unavailable` has another replica asked."""
    node.service(service.Replication).require_readable(table, is_sequential)


def require_current_definitions(node: Node) -> None:
    if node.zookeeper:
        node.service(service.Replication).follower.require_none_further()


def ranks(table: ShardedTable, live: Sequence[Host]) -> dict[str, tuple[int, int]]:
    return commands.ranks(table, live)


def run_through_queue(cluster: Cluster, ddl: Ddl, timeout: int, check: Check) -> list[Outcome]:
    return ddl_queue.run_through_queue(cluster, ddl, timeout, check)


def sync(table: ShardedTable) -> None:
    commands.sync(table)


def system_table(cluster: Cluster, name: str) -> Table | None:
    return commands.system_table(cluster, name) if name.startswith("replica") else None
