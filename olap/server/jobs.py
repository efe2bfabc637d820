"""One request, from its text to its last row. The protocols hold no policy, and this no bytes.

Invariant: a write is committed before `__enter__` or `insert` returns, or not at all.
"""

from __future__ import annotations

import logging
import re
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import pyarrow as pa

from olap.dialects import Dialect
from olap.errors import ReadOnly, without_secrets
from olap.execution.progress import Progress as Reading
from olap.formats.native.columns import WireColumn
from olap.functions.surroundings import surrounded_by
from olap.plan.table import Table
from olap.server import client_settings
from olap.server.activity import Progress, Summary
from olap.server.error_codes import Code, Described, Refusal, describe
from olap.server.killing import kill
from olap.server.parameters import bind_parameters, with_identifiers
from olap.server.received_rows import external_frame, inserted_table
from olap.server.requests import Request, Typed, insert_head
from olap.server.results import Result
from olap.sql import syntax
from olap.sql.syntax_statements import Delivery, KillQuery, Statement
from olap.sql.syntax_tables import holds_write
from olap.statements.catalog import no_variables
from olap.statements.defaults import takes_default_for_null
from olap.statements.paths import shown_schema
from olap.statements.preferences import TIME_ZONE
from olap.statements.rows import Rows, StoredRows
from olap.statements.wire_columns import stored_wire_column
from olap.types import BOOLEAN, Field

if TYPE_CHECKING:
    from olap.server.sessions import ClientSession

_WAIT_SECONDS = 0.05
_SHOWN_CHARACTERS = 2048  # of a query, an id or an error, in the lists
# ClickHouse's functions and engines that take a password. They are refused, but still logged.
_WITH_CREDENTIALS = re.compile(
    r"\b(azureBlobStorage|gcs|mongodb|mysql|postgresql|remote(Secure)?|s3(Cluster)?)\s*\(", re.I
)
_log = logging.getLogger("olap.server")


class Job:
    """Entering it binds a query, or runs any other statement. Leave it with its error, if any."""

    def __init__(self, session: ClientSession, request: Request) -> None:
        self.query_id = _shown(request.query_id, "") or str(uuid.uuid4())
        self.user = session.user.name
        # The job's thread calls it now and then while it waits for the engine, but not in `insert`
        self.on_wait: Callable[[], None] = lambda: None
        self.on_cancel: Callable[[], None] = lambda: None  # on the thread that cancels
        self.format: str | None = None
        self.settings: Mapping[str, str] = {}
        self.time_zone = session.service.time_zone
        self.columns: list[WireColumn] | None = None  # of the result, if there is one
        self.expected: list[WireColumn] | None = None  # of an insert whose rows are to come
        self.nullable_defaults: list[str] = []  # those of them whose NULL is not their default
        self.data_offset = len(request.sql)
        self.is_query = False
        self._session, self._request, self._engine = session, request, session.engine
        self._statement: Statement | None = None
        self._result: Result | None = None
        self._text = self._database = ""
        self._started, self._clock = time.time(), time.monotonic_ns()
        self._counts = Progress()
        self._readings: list[Reading] = []
        self._waiter: int | None = None  # the thread on which `on_wait` may be called
        self._next_wait = time.monotonic() + _WAIT_SECONDS
        self._lock = threading.RLock()
        self._is_running = False
        self._reason: tuple[Code, str] | None = None
        self._undoing = ExitStack()

    @property
    def has_totals(self) -> bool:
        return self._result is not None and self._result.has_totals

    @property
    def totals(self) -> pa.RecordBatch | None:
        """Once `batches` has ended."""
        return self._result.totals if self._result else None

    @property
    def is_cancelled(self) -> bool:
        return self._reason is not None

    def __enter__(self) -> Self:
        try:
            self._undoing.enter_context(self._session.occupied_by(self))
            with self._at_work(threading.get_ident()):
                self._begin()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self._lock:
            self._is_running = False
        try:
            self._undoing.close()
        finally:
            summary = self.summary()._replace(error=self._described(error))
            self._session.service.activity.end(self, summary)
            self.on_wait = self.on_cancel = lambda: None
            # Its frames hold the query's parts, and an idle server collects no cycles.
            while error:
                traceback.clear_frames(error.__traceback__)
                error = error.__context__

    def batches(self) -> Iterator[pa.RecordBatch]:
        return self._undoing.enter_context(closing(self._batches()))

    def insert(
        self,
        columns: Sequence[Typed],
        batches: Iterable[pa.RecordBatch],
        omitted: Sequence[str] = (),
    ) -> None:
        """Store the rows, whose columns are matched by name, in one transaction.

        For each name in `omitted` a batch ends with a BOOLEAN, which asks for the default.
        """
        assert self._statement is not None
        fields = [Field(each.name, each.type) for each in columns]
        fields += [Field(f"{name} is omitted", BOOLEAN) for name in omitted]
        failures: list[Exception] = []
        try:
            with self._at_work(None):
                rows = inserted_table(fields, self._received(batches, failures))
                count = self._engine.insert_received(self._statement, rows, omitted) if rows else 0
        except Exception:
            self._counts = self._counts._replace(written_rows=0, written_bytes=0)
            if failures and not self.is_cancelled:  # the engine has wrapped it
                raise failures.pop() from None
            raise
        self._counts = self._counts._replace(written_rows=count)

    def cancel(self, code: Code = Code.QUERY_WAS_CANCELLED, why: str = "it was cancelled") -> None:
        """From any thread. A commit that has begun goes through."""
        with self._lock:
            if self._reason is None:
                self._reason = code, f"the statement was stopped: {why}"
            if self._is_running:  # else the session may be at its next job
                self.on_cancel()  # first, as the interrupt waits for an `on_wait` that is blocked
                self._engine.runner.interrupt()

    def progress(self) -> Progress:
        read = sum(each.rows_read() for each in self._readings)
        total = sum(max(each.rows_in_all(), each.rows_read()) for each in self._readings)
        elapsed = time.monotonic_ns() - self._clock
        total = min(total, 2**63 - 1)
        return self._counts._replace(read_rows=read, total_rows=total, elapsed_ns=elapsed)

    def summary(self) -> Summary:
        session = self._session
        who = self.query_id, self.user, session.peer, session.interface, self._database
        return Summary(*who, self._text, self._started, self.progress())

    def _begin(self) -> None:
        session, request, namespace = self._session, self._request, self._engine.namespace
        sql = self._statement_text()
        session.service.activity.begin(self)
        with self._lock:
            self._is_running = True
        runner = self._engine.runner
        self._undoing.callback(setattr, runner, "watcher", runner.watcher)
        runner.watcher = self._watch
        sql = with_identifiers(sql, request.parameters)
        (statement,) = session.service.texts.parse(sql, Dialect.CLICKHOUSE)
        delivery = statement.delivery or Delivery()
        self._statement, self.format = statement, delivery.format
        self.settings = client_settings.merged(session.settings, request.settings)
        self.settings = client_settings.merged(self.settings, dict(delivery.settings))
        most = session.service.limits.block_bytes
        frames: list[Table] = [external_frame(each, most) for each in request.tables]
        session.arrange(request, self.settings, frames, self._undoing)
        self.time_zone = namespace.preferences[TIME_ZONE]
        self._start_timer(client_settings.number(self.settings, "max_execution_time"))
        with surrounded_by(namespace.surroundings()):
            self._database = shown_schema(namespace.current.schema)
            self._require_uncancelled()
            if delivery.awaits_rows:
                columns = self._engine.received_columns(statement)
                self.expected = list(map(stored_wire_column, columns))
                self.nullable_defaults = [
                    column.name
                    for column in columns
                    if column.default and not takes_default_for_null(column)
                ]
            elif not session.take_settings(statement.command):
                self._take(statement, self._run(statement))

    def _statement_text(self) -> str:
        """The text without an insert's data. The lists show it without VALUES too."""
        sql, most = self._request.sql, self._session.service.limits.query_bytes
        head = insert_head(sql)
        self._text = _shown(sql[: head.end] if head else sql, sql)
        if head and not head.is_values:
            sql, self.data_offset = sql[: head.end], head.data
        try:
            size = len(sql.encode())
        except UnicodeEncodeError:
            raise Refusal(Code.SYNTAX_ERROR, "the statement is not valid UTF-8") from None
        if size > most:
            message = f"the statement is longer than {most:,} bytes (query_bytes)"
            raise Refusal(Code.LIMIT_EXCEEDED, message)
        return sql

    def _run(self, statement: Statement) -> Rows:
        command, session = statement.command, self._session
        self.is_query = isinstance(command, syntax.Query) and not holds_write(command)
        if self.is_query:  # a stop that came just now has taken it for a write
            session.service.activity.require_serving()
        parameters = bind_parameters(statement, self._request.parameters)
        if not isinstance(command, KillQuery):
            return self._engine.run(statement, parameters, no_variables)
        if self._request.read_only:
            raise ReadOnly("a read-only request cannot kill queries")
        chosen = self._engine.run(
            replace(statement, command=command.victims), parameters, no_variables
        )
        killer = session.user, self.query_id
        return kill(chosen, command.mode, session.service.activity, killer, self._wait)

    def _take(self, statement: Statement, rows: Rows) -> None:
        if isinstance(rows, StoredRows) and rows.changed is not None:
            self._counts = self._counts._replace(written_rows=rows.changed)
        elif rows.fields:
            self._result = Result(statement, rows)
            self.columns = self._undoing.enter_context(closing(self._result)).columns

    def _batches(self) -> Generator[pa.RecordBatch, None, None]:
        if self._result is None:
            return
        limits = {
            name: client_settings.number(self.settings, name)
            for name in ("max_result_rows", "max_result_bytes")
        }
        breaks = self.settings.get("result_overflow_mode") == "break"
        with closing(self._result.batches()) as batches:
            while True:
                with self._at_work(threading.get_ident()):
                    self._require_uncancelled()
                    if (batch := next(batches, None)) is None:
                        return
                rows = self._counts.result_rows + len(batch)
                size = self._counts.result_bytes + batch.get_total_buffer_size()
                passed = [n for n, at in zip(limits, (rows, size), strict=True) if at > limits[n]]
                if passed and not breaks:
                    message = f"the result is beyond {passed[0]} = {self.settings[passed[0]]}"
                    raise Refusal(Code.TOO_MANY_ROWS_OR_BYTES, message)
                self._counts = self._counts._replace(result_rows=rows, result_bytes=size)
                yield batch
                if passed:
                    return

    def _received(
        self, batches: Iterable[pa.RecordBatch], failures: list[Exception]
    ) -> Iterator[pa.RecordBatch]:
        try:
            for batch in filter(len, batches):
                self._require_uncancelled()
                rows = self._counts.written_rows + len(batch)
                size = self._counts.written_bytes + batch.get_total_buffer_size()
                self._counts = self._counts._replace(written_rows=rows, written_bytes=size)
                yield batch
            self._require_uncancelled()
        except Exception as error:
            failures.append(error)
            raise

    @contextmanager
    def _at_work(self, waiter: int | None) -> Iterator[None]:
        """Whatever error a cancelled job ends with, the client is told why it was cancelled."""
        self._waiter = waiter
        try:
            yield
        except Exception:
            self._require_uncancelled()
            raise
        finally:
            self._waiter = None

    def _watch(self, reading: Reading) -> None:
        # A write runs many small queries beside its main one, which is the first.
        if not self._readings or (self.is_query and reading is not self._readings[-1]):
            self._readings = list(dict.fromkeys([*self._readings, reading]))
        self._wait()

    def _wait(self) -> None:
        self._require_uncancelled()
        if self._waiter == threading.get_ident() and (now := time.monotonic()) >= self._next_wait:
            self._next_wait = now + _WAIT_SECONDS
            self.on_wait()

    def _require_uncancelled(self) -> None:
        if self._reason:
            raise Refusal(*self._reason) from None

    def _start_timer(self, seconds: float) -> None:
        if seconds < threading.TIMEOUT_MAX:
            why = f"it ran longer than max_execution_time = {seconds:g} s"
            timer = threading.Timer(seconds, self.cancel, (Code.TIMEOUT_EXCEEDED, why))
            timer.daemon = True
            timer.start()
            self._undoing.callback(timer.cancel)

    def _described(self, error: BaseException | None) -> Described | None:
        if error is None:
            return None
        described = describe(Refusal(*self._reason) if self._reason else error)
        if described.code == Code.LOGICAL_ERROR:
            _log.error("query %s failed", self.query_id, exc_info=error)
        message = described.message.partition("\n")[0]  # the rest quotes the statement
        return described._replace(message=_shown(message, self._request.sql))


def _shown(text: str, sql: str) -> str:
    """The text as other users may see it. A secret is found even if the text is cut within it."""
    text = without_secrets(text[: 2 * _SHOWN_CHARACTERS], sql[: 2 * _SHOWN_CHARACTERS])
    if call := _WITH_CREDENTIALS.search(text):
        text = f"{text[: call.end()]}...)"
    return text[:_SHOWN_CHARACTERS].encode(errors="backslashreplace").decode()
