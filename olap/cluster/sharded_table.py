"""A table whose rows lie on the shards, as a plan on the coordinator scans it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NoReturn, TypeVar

from olap.cluster import replica_hooks, shard_facts
from olap.cluster.cluster import Check, Cluster
from olap.cluster.local_table import LocalTable
from olap.cluster.shard_facts import RecentStatistics, Statistics, bound_key
from olap.cluster.topology import Host, sole_host
from olap.errors import InternalError
from olap.plan.expressions import Expression
from olap.plan.table import Bound, ColumnEstimate
from olap.records import entity
from olap.statements.clusters import RemoteTable
from olap.statements.paths import catalog_name
from olap.storage.schema import RANDOM_KEY, Sharding, Sql, TableEntry
from olap.types import Field

_T = TypeVar("_T")
_MOST_AT_ONCE = 32  # calls


@entity
class ShardedTable(RemoteTable):
    entry: TableEntry
    cluster: Cluster
    sharding: Sharding
    is_replicated: bool
    settings: Mapping[str, Any]  # the connection's, as its statement had them
    check: Check  # raises if that statement was interrupted
    recent: RecentStatistics
    final: bool = False
    is_global: bool = False  # it stands after GLOBAL

    def __eq__(self, other: object) -> bool:
        """As two mentions in one query are."""
        return (
            isinstance(other, ShardedTable)
            and other.entry is self.entry
            and (other.final, other.is_global) == (self.final, self.is_global)
        )

    def __hash__(self) -> int:
        return id(self.entry)

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        return tuple([Field(column.name, column.type) for column in self.stored_columns])

    @property
    def shard_count(self) -> int:
        return len(self.sharding.homes)

    @property
    def local_name(self) -> str:
        return catalog_name(self.sharding.schema, self.sharding.table)

    @property
    def key_text(self) -> Sql | None:
        """What inserts place rows by."""
        return None if self.sharding.key == RANDOM_KEY else self.sharding.key

    def key(self, columns: Sequence[Expression]) -> Expression | None:
        """The sharding key, given a value for each field. `topology.shard_of` gives its shard.

        It says where a row lies only if the table `is_placed_by_key`.
        """
        return self.key_text and bound_key(self.key_text, self.fields, columns)

    @cached_property
    def is_placed_by_key(self) -> bool:
        """Asks the shards, as rows may have come another way or been updated since."""
        key = self.key_text
        return key is not None and all(
            self.on_each_shard(shard_facts.is_placed, key, self.shard_count)
        )

    def local(self, shard: int) -> LocalTable:
        not_null = tuple([column.name for column in self.stored_columns if column.not_null])
        return LocalTable(
            *(self.local_name, shard, self.sharding.homes[shard], self.fields, not_null),
            final=self.final,
            is_sequential=self.settings["select_sequential_consistency"],
        )

    def replicas(self, shard: int, hosts: Sequence[Host] | None = None) -> list[Host]:
        """Those that can be asked for the shard's rows: at least one, the best first."""
        live = self.cluster.replicas(shard, hosts)
        if not (self.is_replicated and live[1:]):
            return sole_host(live, self.local_name)
        ranks = self._ranks.get(shard, {})
        if any(host.id not in ranks for host in live):
            ranks = self._ranks[shard] = replica_hooks.ranks(self, live)
        return sorted(live, key=lambda host: ranks[host.id])

    @cached_property
    def _ranks(self) -> dict[int, dict[str, tuple[int, int]]]:
        """By shard: how current its replicas were when the statement first asked."""
        return {}

    def on_each_shard(self, function: Callable[..., _T], *arguments: Any) -> list[_T]:
        """Call `function(local table, *arguments)` on one replica of each."""
        hosts = self.cluster.hosts()

        def call(shard: int) -> _T:
            replicas, local = self.replicas(shard, hosts), self.local(shard)
            return self.cluster.call_any(replicas, function, local, *arguments, check=self.check)

        with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
            return list(pool.map(call, range(self.shard_count)))

    def with_final(self) -> ShardedTable:
        return replace(self, final=True)

    def as_global(self) -> ShardedTable:
        return replace(self, is_global=True)

    @cached_property
    def statistics(self) -> list[Statistics]:
        """Of each shard."""
        key = self.local_name, self.shard_count, self.fields
        return self.recent.get(key, partial(self.on_each_shard, shard_facts.statistics))

    def estimate_rows(self) -> int:
        return sum(each.rows for each in self.statistics)

    def estimate_column(self, column: int) -> ColumnEstimate:
        return shard_facts.combined(self.statistics, column)

    def may_hold_null(self, column: int) -> bool:
        return not self.stored_columns[column].not_null

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> NoReturn:
        raise InternalError(f'"{self.name}" was scanned outside the fragments of its shards')
