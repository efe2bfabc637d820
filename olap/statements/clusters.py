"""What statements ask of a cluster, which lies in the layer above, and what they refuse for it.

A table is remote if it is Distributed, or was made ON CLUSTER. Invariant: the entry of such a table
has no parts, so nothing but a `RemoteTable` reads it and nothing but an `Outlet` writes to it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

from olap.errors import NotSupportedError, ProgrammingError
from olap.plan.table import Table
from olap.statements.paths import catalog_name
from olap.storage.declared import DeclaredTable
from olap.storage.schema import Entry, PartData, TableEntry

if TYPE_CHECKING:
    from olap.sql.syntax_statements import OnCluster
    from olap.statements.context import Context
    from olap.statements.namespace import Namespace
    from olap.statements.rows import Distributor, Rows
    from olap.statements.running import Running
    from olap.statements.stores import Changes

CLUSTER = "default"  # the name of the only one


class RemoteTable(DeclaredTable):
    def with_final(self) -> Table:
        """Each shard's rows as FINAL gives them."""
        raise NotImplementedError


class Outlet(Protocol):
    """Stands where an insert's `PartsWriter` would."""

    def append(self, batch: pa.RecordBatch) -> None: ...

    def finish(self) -> list[tuple[PartData, str]]: ...


class Coordinator(Protocol):
    @property
    def queries(self) -> Distributor: ...

    def shared_entries(self) -> Mapping[str, Entry]:
        """What was made ON CLUSTER, by name in lower case."""
        ...

    def homes(self) -> tuple[str, ...]:
        """Those of a new Distributed table."""
        ...

    def open_table(self, changes: Changes, entry: TableEntry, namespace: Namespace) -> Table: ...

    def system_table(self, name: str) -> Table | None: ...

    def outlet(self, context: Context, entry: TableEntry) -> AbstractContextManager[Outlet]: ...

    def run_everywhere(self, running: Running, command: OnCluster) -> Rows: ...

    def flush(self, entry: TableEntry, namespace: Namespace) -> None: ...

    def sync_replicas(self, entry: TableEntry, namespace: Namespace) -> None: ...

    def close(self) -> None: ...


def is_remote(changes: Changes, table: TableEntry) -> bool:
    return table.schema.sharding is not None or changes.is_shared(table)


def require_own_entry(changes: Changes, entry: Entry) -> None:
    if changes.is_shared(entry):
        raise ProgrammingError(
            f'"{entry.name}" was made ON CLUSTER, and so it is changed: add ON CLUSTER {CLUSTER}'
        )


def require_own_rows(changes: Changes, table: TableEntry, subject: str) -> None:
    if sharding := table.schema.sharding:
        raise NotSupportedError(
            f'{subject} is not supported on the Distributed table "{table.name}". Its rows are'
            f' those of "{catalog_name(sharding.schema, sharding.table)}", which statements with'
            f" ON CLUSTER {CLUSTER} change"
        )
    require_own_entry(changes, table)


@contextmanager
def inserting(context: Context, table: TableEntry) -> Iterator[Context]:
    """The context in which rows go to the table, wherever it lies."""
    if not is_remote(context.changes, table):
        yield context
        return
    cluster = context.database.require_cluster(f'table "{table.name}"')
    with cluster.outlet(context, table) as outlet:
        yield replace(context, outlet=outlet)
