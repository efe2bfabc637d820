"""Run a query on a cluster: choose its hosts, plan it, and start again if a host is lost.

Invariant: a query starts again only while nothing of it has been seen: no row has been handed out,
and no stream or Python function of the coordinator's has been used.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import pyarrow as pa

from olap.cluster.cluster import Cluster
from olap.cluster.queries import sources
from olap.cluster.queries.attempt import Attempt, Crew, Failed
from olap.cluster.queries.explaining import describe
from olap.cluster.queries.fragments import Fragment, in_order
from olap.cluster.queries.graph import Graph, HostLost
from olap.cluster.queries.joins import Strategy
from olap.cluster.queries.parcels import Arriving, Bundle, Received
from olap.cluster.queries.planner import Choices, ProductMode, cut
from olap.cluster.queries.tasks import Wanted
from olap.cluster.sharded_table import ShardedTable
from olap.errors import NotSupportedError, OperationalError, Unavailable
from olap.execution import Execution
from olap.execution.flows import RUNTIME_FILTERS
from olap.execution.progress import Progress
from olap.formats.frame import Frame
from olap.formats.series import Repeated, Series
from olap.plan.nodes import Query, Scan
from olap.plan.traversal import rewrite_upwards, walk_plan
from olap.settings import Settings
from olap.statements.depth import with_room
from olap.statements.rows import Runner
from olap.storage.table import MergeTreeTable
from olap.types import Type

_T = TypeVar("_T")
_MOST_LOSSES = 3  # a query that itself kills workers must not go on to kill them all
_REREADABLE = (Frame, MergeTreeTable, Series, Repeated, Received, Arriving, ShardedTable)


class Distributor:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def prepare(self, query: Query, runner: Runner) -> Run | None:
        run = Run(self._cluster, query, runner)
        return run if run.is_distributed else None

    def explain(self, query: Query, runner: Runner) -> str | None:
        run = self.prepare(query, runner)
        return run.explain() if run else None


class Run:
    def __init__(self, cluster: Cluster, query: Query, runner: Runner) -> None:
        self._cluster, self._query, self._database = cluster, query, runner.database
        self._tables = list(dict.fromkeys(sources.sharded_tables(query.plan)))
        # A table has those of its statement, which the connection's may no longer be.
        self._preferences: Mapping[str, Any] = (
            self._tables[0].settings if self._tables else dict(runner.preferences)
        )
        if not self._preferences["distributed_files"]:
            plan = rewrite_upwards(query.plan, sources.with_files_at_home)
            self._query = Query(plan, query.outputs, query.names)
        self._watcher: Callable[[Progress], None] = lambda _: None
        self._execution: Execution | None = None  # the coordinator's latest
        self._graph: Graph | None = None
        self._is_interrupted = self._is_seen = False
        self._losses = 0
        self._refusals: dict[str, str] = {}  # by the host's address
        self._misplaced: set[object] = set()  # by `_identity`
        self._crew = Crew((), {}, ())

    @property
    def is_distributed(self) -> bool:
        return any(map(sources.is_spread, walk_plan(self._query.plan)))

    def report_to(self, watcher: Callable[[Progress], None]) -> None:
        self._watcher = watcher

    def interrupt(self) -> None:
        self._is_interrupted = True
        if execution := self._execution:
            execution.interrupt()
        if graph := self._graph:  # the reader of a stream may never come back to do that
            graph.close()

    def explain(self) -> str:
        root = self._cut(len(self._workers()), lambda table: table.is_placed_by_key)
        return describe(in_order(root))

    def explain_pipelines(self) -> str:
        raise NotSupportedError(
            "EXPLAIN PIPELINE is not supported for a query on a cluster, where each worker makes"
            " its own. EXPLAIN shows the fragments"
        )

    def to_table(self) -> pa.Table:
        while True:
            with self._attempt() as attempt:
                return attempt.start(self._query).to_table()

    def analyze(self) -> str:
        while True:
            with self._attempt() as attempt:
                attempt.is_measured = True
                attempt.start(self._query).to_table()
                return with_room(lambda: describe(attempt.fragments, attempt))

    def stream(self) -> Generator[pa.RecordBatch, None, None]:
        while True:
            with self._attempt() as attempt:
                attempt.stream_results()
                with closing(attempt.start(self._query).stream()) as batches:
                    for batch in batches:
                        self._is_seen = True
                        yield batch
                return

    @contextmanager
    def _attempt(self) -> Iterator[Attempt]:
        """Swallows a failure after which another attempt may succeed."""
        self._execution = None
        root = self._plan()
        with closing(Graph(self._cluster)) as graph:
            self._graph, settings = graph, self._database.settings
            try:
                yield Attempt(root, self._crew, graph, settings, self._prepare, self._check)
            except HostLost as error:
                self._require_no_interrupt()
                self._losses += 1
                if self._is_seen or self._losses > _MOST_LOSSES:
                    raise Unavailable(f"{error}, and the query cannot start again") from None
            except Failed as failure:
                self._learn(failure.bundle)
            finally:
                self._execution = self._graph = None

    def _learn(self, failed: Bundle) -> None:
        if failed.error is not None and (self._is_seen or not failed.refused_by):
            raise failed.error from None
        if self._is_seen:
            raise OperationalError("rows left the shard of their key while the query began")
        if failed.error is not None:
            self._refusals[failed.refused_by] = str(failed.error)
        for table, number in self._crew.tables.items():
            if number == failed.misplaced:
                self._misplaced.add(_identity(table))

    def _plan(self) -> Fragment:
        trusted: set[object] = set()
        can_start_again = _is_repeatable(self._query)

        def is_placed(table: ShardedTable) -> bool:
            """Taken for granted here, and checked by each shard on the rows that it will read."""
            if not can_start_again and not table.is_placed_by_key:
                return False
            if _identity(table) not in self._misplaced:
                trusted.add(_identity(table))
            return _identity(table) in trusted

        hosts = self._hosts()
        root = self._cut(len(hosts), is_placed)
        numbers = list(dict.fromkeys(map(_identity, self._tables)))
        tables = {table: numbers.index(_identity(table)) for table in self._tables}
        wanted = [
            {
                number: Wanted(
                    table.local(shard),
                    table.key_text if _identity(table) in trusted else None,
                    table.shard_count,
                )
                for table, number in tables.items()
                if shard < table.shard_count
            }
            for shard in range(self._shard_count)
        ]
        self._crew = Crew(hosts, tables, wanted)
        return root

    def _cut(self, workers: int, is_placed: Callable[[ShardedTable], bool]) -> Fragment:
        preferences = self._preferences
        choices = Choices(
            workers,
            is_placed,
            Strategy(preferences["distributed_join_strategy"]),
            ProductMode(preferences["distributed_product_mode"]),
            RUNTIME_FILTERS not in self._database.settings.disabled_optimizers,
            preferences["optimize_skip_unused_shards"],
        )
        return with_room(lambda: cut(self._query, choices))

    @property
    def _shard_count(self) -> int:
        return max((table.shard_count for table in self._tables), default=0)

    def _hosts(self) -> list[str]:
        """The best replica of each shard, and if files are read then all other workers."""
        chosen, live = [], self._cluster.hosts() if self._tables else []
        for shard in range(self._shard_count):
            offers = [t.replicas(shard, live) for t in self._tables if shard < t.shard_count]
            addresses = [host.address for host in min(offers, key=len)]
            if not (willing := [each for each in addresses if each not in self._refusals]):
                raise Unavailable("; ".join(f"{a}: {self._refusals[a]}" for a in addresses))
            chosen.append(willing[0])
        scans = [node for node in walk_plan(self._query.plan) if isinstance(node, Scan)]
        if any(sources.is_portable(scan.table) for scan in scans):
            chosen += [each for each in self._workers() if each not in chosen]
        return chosen

    def _workers(self) -> list[str]:
        workers = sorted(set(self._cluster.workers()).difference(self._refusals))
        if not workers:
            raise Unavailable("; ".join(["the cluster has no worker", *self._refusals.values()]))
        return workers

    def _prepare(
        self, query: Query, settings: Settings, layout: Callable[[Type], pa.DataType]
    ) -> Execution:
        execution = with_room(lambda: Execution(query, settings, self._database.budget, layout))
        execution.report_to(self._watcher)
        self._execution = execution
        self._check()
        self._is_seen |= not _is_repeatable(query)
        return execution

    def _check(self) -> None:
        self._require_no_interrupt()
        if (execution := self._execution) and execution.is_cancelled:
            raise OperationalError("the query was interrupted")

    def _require_no_interrupt(self) -> None:
        if self._is_interrupted:
            raise OperationalError("the query was interrupted")


def _identity(table: ShardedTable) -> object:
    """Equal for two mentions of one table."""
    return table.local(0), table.key_text, table.shard_count


def _is_repeatable(query: Query) -> bool:
    return not sources.has_more_than(query.plan, _REREADABLE)
