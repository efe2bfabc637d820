"""Where shards hand over to replication."""

from __future__ import annotations

from typing import TYPE_CHECKING

from olap.errors import NotSupportedError
from olap.plan.table import Table
from olap.storage.schema import TableEntry

if TYPE_CHECKING:
    from olap.cluster.blocks import Block
    from olap.cluster.cluster import Check, Cluster
    from olap.cluster.ddl import Ddl, Outcome
    from olap.cluster.node import Node
    from olap.cluster.sharded_table import ShardedTable


def start(node: Node) -> None:
    """Called once a worker's node is open."""


def insert(node: Node, table: TableEntry, block: Block) -> None:
    """Store a block once, whichever replicas it is given to. `Unavailable` has it sent again."""
    raise NotSupportedError("replicated tables are not supported")


def require_readable(node: Node, table: TableEntry, is_sequential: bool) -> None:
    """Called before a replicated table is read. `Unavailable` has another replica asked."""


def run_through_queue(cluster: Cluster, ddl: Ddl, timeout: int, check: Check) -> list[Outcome]:
    raise NotSupportedError("ON CLUSTER through ZooKeeper is not supported")


def sync(table: ShardedTable) -> None:
    raise NotSupportedError("SYSTEM SYNC REPLICA is not supported")


def system_table(cluster: Cluster, name: str) -> Table | None:
    return None
