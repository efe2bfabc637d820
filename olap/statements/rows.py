"""What a statement gives back: rows that are at hand, or a query that runs when they are wanted."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import field
from itertools import islice
from typing import Any, Protocol, Self, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from olap.errors import OperationalError, ProgrammingError
from olap.execution import Execution, fold
from olap.execution.progress import Progress
from olap.formats.buffers import array_of, strings_of
from olap.functions.hosted import Hosted
from olap.functions.surroundings import Surroundings, current, surrounded_by, time_zone
from olap.optimizer import optimize
from olap.plan.expressions import Column, Literal
from olap.plan.nodes import Query, Values
from olap.plan.printing import format_plan
from olap.records import record
from olap.statements.database import Database
from olap.statements.depth import with_room
from olap.statements.progress_bar import ProgressBar
from olap.statements.templates import fold_noting
from olap.types import BIGINT, VARCHAR, Field, list_of

_T = TypeVar("_T")
# A bound query, or what gives one that is already optimized.
Runnable: TypeAlias = Query | Callable[[], Query]


class Rows(Protocol):
    """Each call starts again from the first row."""

    @property
    def fields(self) -> tuple[Field, ...]: ...

    @property
    def time_zone(self) -> str:
        """The connection's, when the statement began."""
        ...

    def to_table(self) -> pa.Table: ...

    def stream(self) -> Generator[pa.RecordBatch, None, None]: ...


@record
class StoredRows:
    fields: tuple[Field, ...]
    table: pa.Table
    time_zone: str = field(default_factory=time_zone)
    changed: int | None = None  # if all that the table holds is this count of a write's rows

    @staticmethod
    def of(rows: Rows) -> "StoredRows":
        if isinstance(rows, StoredRows):
            return rows
        return StoredRows(rows.fields, rows.to_table(), rows.time_zone)

    @classmethod
    def of_texts(cls, columns: Mapping[str, Sequence[str | None]]) -> Self:
        table = pa.Table.from_arrays(list(map(strings_of, columns.values())), list(columns))
        return cls(tuple(Field(name, VARCHAR) for name in columns), table)

    @classmethod
    def of_count(cls, count: int) -> Self:
        """What a statement gives that writes or deletes rows."""
        counts = array_of(np.array([count], np.int64), pa.int64())
        table = pa.Table.from_arrays([counts], ["Count"])
        return cls((Field("Count", BIGINT),), table, changed=count)

    def to_table(self) -> pa.Table:
        return self.table

    def stream(self) -> Generator[pa.RecordBatch, None, None]:
        yield from self.table.to_batches()


NO_ROWS = StoredRows.of_texts({})


class QueryRun(Protocol):
    """One run of an optimized query: an `Execution`, or its like on a cluster."""

    def to_table(self) -> pa.Table: ...

    def stream(self) -> Generator[pa.RecordBatch, None, None]: ...

    def analyze(self) -> str: ...

    def explain_pipelines(self) -> str: ...

    def report_to(self, watcher: Callable[[Progress], None]) -> None: ...

    def interrupt(self) -> None: ...


class Distributor(Protocol):
    """Runs optimized queries on a cluster. Both methods give None for one that needs no cluster."""

    def prepare(self, query: Query, runner: "Runner") -> QueryRun | None: ...

    def explain(self, query: Query, runner: "Runner") -> str | None: ...


class Runner:
    """Takes one connection's bound queries through the last stages, and can stop those running."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._running: set[QueryRun] = set()
        self.interrupts = 0  # so far
        self.is_closed = False
        self.preferences = database.preferences.new_child()  # the connection's
        self.progress_bar = ProgressBar(self.preferences)
        # Called now and then by a thread that waits for a query. If it raises, the query ends.
        self.watcher: Callable[[Progress], None] = self.progress_bar.update

    def optimize(self, query: Query) -> Query:
        disabled = self.database.settings.disabled_optimizers
        return with_room(lambda: optimize(query, fold_noting, disabled))

    def to_table(self, query: Runnable) -> pa.Table:
        return self._run(query, lambda running: running.to_table())

    def explain(self, query: Query) -> str:
        optimized = self.optimize(query)

        def describe() -> str:
            cluster = self.database.cluster
            fragments = cluster and cluster.queries.explain(optimized, self)
            return fragments or format_plan(optimized.plan)

        return with_room(describe)

    def explain_pipelines(self, query: Query) -> str:
        return with_room(lambda: self._prepare(query).explain_pipelines())

    def analyze(self, query: Query) -> str:
        return self._run(query, lambda running: running.analyze())

    def stream(self, query: Runnable) -> Generator[pa.RecordBatch, None, None]:
        execution = self._start(query)
        try:
            with closing(execution.stream()) as batches:
                while True:
                    with self.progress_bar:
                        taken = list(islice(batches, 1))
                    if not taken:
                        return
                    yield taken.pop()
        finally:
            self._running.discard(execution)

    def interrupt(self) -> None:
        self.interrupts += 1
        for execution in self._running.copy():
            execution.interrupt()

    def require_no_interrupt(self, known: int) -> None:
        if self.interrupts != known:
            raise OperationalError("the statement was interrupted")

    def require_open(self) -> None:
        if self.is_closed:
            raise ProgrammingError("the connection is closed")

    def _run(self, query: Runnable, finish: Callable[[QueryRun], _T]) -> _T:
        execution = self._start(query)
        try:
            with self.progress_bar:
                return finish(execution)
        finally:
            self._running.discard(execution)

    def _prepare(self, query: Runnable) -> QueryRun:
        optimized = self.optimize(query) if isinstance(query, Query) else query()
        cluster = self.database.cluster
        if cluster and (running := cluster.queries.prepare(optimized, self)):
            return running
        return Execution(optimized, self.database.settings, self.database.budget)

    def _start(self, query: Runnable) -> QueryRun:
        interrupts = self.interrupts
        self.require_open()
        execution = with_room(lambda: self._prepare(query))
        execution.report_to(self.watcher)
        self._running.add(execution)
        if self.interrupts != interrupts:
            self._running.discard(execution)
            raise OperationalError("the query was interrupted")
        return execution


def result_fields(query: Query) -> tuple[Field, ...]:
    return tuple(map(Field, query.names, [column.type for column in query.outputs]))


def values_query(fields: Sequence[Field], rows: Sequence[Sequence[Any]]) -> Query:
    """Of rows in the physical form of literals."""
    columns = tuple([Column(*each) for each in fields])
    literals = tuple([tuple(map(Literal, row, [each.type for each in fields])) for row in rows])
    return Query(Values(columns, literals), columns, tuple([each.name for each in fields]))


def physical_rows(query: Query, runner: Runner) -> list[tuple[Any, ...]]:
    """The inverse: each column is read as the one value of a list."""
    table = runner.to_table(query)
    offsets = array_of(np.array([0, table.num_rows], np.int32), pa.int32())

    def values(column: pa.ChunkedArray, output: Column) -> Any:
        listed = pa.ListArray.from_arrays(offsets, column.combine_chunks())
        return fold(Hosted("rows", lambda _: listed).call([], list_of(output.type))).value

    return list(zip(*map(values, table.columns, query.outputs), strict=True))


class LazyRows:
    """A query that runs whenever its rows are asked for, as `bound` gives it at that time."""

    def __init__(
        self,
        fields: tuple[Field, ...],
        bound: Callable[[], Runnable],
        runner: Runner,
        origin: Callable[[], Query] | None = None,
    ) -> None:
        self.fields = fields
        self.origin = origin  # the query before it was optimized, which knows declared types
        self.time_zone = time_zone()
        self._surroundings = Surroundings(fold, self.time_zone, current().started)
        self._bound = bound
        self._runner = runner

    @classmethod
    def of(cls, query: Query, runner: Runner) -> Self:
        return cls(result_fields(query), lambda: query, runner, lambda: query)

    def pinned(self) -> "LazyRows":
        """The query over the tables as they are now, however late and often it runs."""
        with surrounded_by(self._surroundings):
            query = self._bound()
            return LazyRows(self.fields, lambda: query, self._runner)

    def to_table(self) -> pa.Table:
        with surrounded_by(self._surroundings):
            return self._runner.to_table(self._bound())

    def stream(self) -> Generator[pa.RecordBatch, None, None]:
        return self._planned_here(self._runner.stream(self._bound()))

    def _planned_here(
        self, batches: Generator[pa.RecordBatch, None, None]
    ) -> Generator[pa.RecordBatch, None, None]:
        """A stream is planned when its first batch is asked for."""
        with closing(batches):
            with surrounded_by(self._surroundings):
                first = list(islice(batches, 1))
            while first:
                yield first.pop()
            yield from batches
