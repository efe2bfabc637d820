"""What both protocols share: the database, the users, the limits and the record of activity."""

import os
import ssl
import tempfile
import threading
import time
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from olap.api.extensions import extend
from olap.dialects import Dialect
from olap.errors import ProgrammingError
from olap.formats.file_systems import Fence
from olap.plan.expressions import Expression, Literal
from olap.server.activity import Activity
from olap.server.error_codes import Code, Refusal
from olap.server.limits import Limits
from olap.server.metrics import metrics_text
from olap.server.sessions import ClientSession
from olap.server.tcp.protocol import REVISION
from olap.server.users import User, Users
from olap.sql.requests import parse_request
from olap.statements.database import BindCall, Database
from olap.statements.parsing import ParsedTexts
from olap.statements.session import Session
from olap.types import UINTEGER, VARCHAR, Type


class Service:
    # Clients choose what they send by the version, so it is that of a ClickHouse.
    version = (25, 3, 1)
    time_zone = "UTC"  # so that a timestamp without a zone crosses as it is
    display_name = "olap"

    def __init__(
        self,
        folder: str | None,
        *,
        limits: Limits | None = None,
        users: Users | None = None,
        files: str | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.limits, self.tls = limits or Limits(), tls
        self.activity = Activity(self.limits.log_entries)
        self.texts = ParsedTexts(parse_request)
        self._users = users or Users()
        fence = Fence(None if files is None else _files_folder(files, folder))
        config: dict[str, object] = {"timezone": self.time_zone, "enable_progress_bar": False}
        if self.limits.memory_bytes:
            config["memory_limit"] = self.limits.memory_bytes
        database = Database(folder, False, config)
        database.fence = fence
        database.functions |= self._functions()
        self.temp_directory = database.settings.temp_directory or tempfile.gettempdir()
        self._root = Session(database, ChainMap(), extend, Dialect.CLICKHOUSE)
        self._lock = threading.Lock()
        # Clients queue here, and not at the folder's lock. There a merge or another process would
        # wait behind them all, while the parts pile up and slow every query.
        self.commit_turn = threading.Lock()
        self._connections = 0
        self._sessions: set[ClientSession] = set()

    @property
    def needs_password(self) -> bool:
        return self._users.need_password

    @property
    def is_stopping(self) -> bool:
        return self.activity.is_stopping

    @contextmanager
    def admit(self, interface: str) -> Iterator[None]:
        """Count a connection for as long as the block lasts."""
        self.activity.require_serving()
        with self._lock:
            if self._connections >= self.limits.connections:
                self.activity.count("refused", interface)
                message = f"the server has its limit of {self.limits.connections} connections"
                raise Refusal(Code.TOO_MANY_SIMULTANEOUS_QUERIES, message)
            self._connections += 1
        self.activity.count("connections", interface)
        try:
            yield
        finally:
            with self._lock:
                self._connections -= 1
            self.activity.count("connections", interface, -1)

    def authenticate(self, name: str, password: str) -> User:
        try:
            return self._users.authenticate(name, password)
        except Refusal:
            self.activity.count("failed_logins")
            raise

    def open_session(
        self, user: User, peer: str, database: str = "", interface: str = "tcp"
    ) -> ClientSession:
        with self._lock:
            self.activity.require_serving()
            session = ClientSession(self, self._root.branch(), user, peer, interface)
            self._sessions.add(session)
        try:
            if database:
                session.use(database)
        except BaseException:
            session.close()
            raise
        return session

    def forget(self, session: ClientSession) -> None:
        with self._lock:
            self._sessions.discard(session)

    def metrics_text(self) -> str:
        return metrics_text(self.activity, self._root.database.budget)

    def stop(self) -> None:
        """Take no more work. Queries are cancelled, and writes get some time to finish."""
        activity, why = self.activity, "the server is stopping"
        activity.is_stopping = True
        for job in activity.running():
            if job.is_query:
                job.cancel(Code.ABORTED, why)
        activity.wait_until(lambda jobs: all(j.is_query for j in jobs), self.limits.stop_seconds)
        for job in activity.running():
            job.cancel(Code.ABORTED, why)

    def close(self) -> None:
        """After `stop`, and after the listeners have closed. Open transactions are rolled back."""
        with self._lock:
            sessions = list(self._sessions)
        for session in sessions:
            session.close()
        self.activity.wait_until(lambda jobs: not jobs, self.limits.stop_seconds)
        self._root.close()

    def _functions(self) -> dict[str, BindCall]:
        started, name = self.activity.started, self.display_name
        version = ".".join(map(str, self.version))
        return {
            "version": _without_arguments(lambda: version, VARCHAR),
            "uptime": _without_arguments(lambda: int(time.monotonic() - started), UINTEGER),
            "revision": _without_arguments(lambda: REVISION, UINTEGER),
            "displayname": _without_arguments(lambda: name, VARCHAR),
            "hostname": _without_arguments(lambda: os.uname().nodename, VARCHAR),
        }


def _without_arguments(value: Callable[[], object], type_: Type) -> BindCall:
    def bind(arguments: Sequence[Expression]) -> Expression:
        if arguments:
            raise ProgrammingError("this function takes no arguments")
        return Literal(value(), type_)

    return bind


def _files_folder(files: str, database: str | None) -> str:
    real = Path(os.path.realpath(files))
    if not real.is_dir():
        raise ProgrammingError(f'--files needs a folder, and "{files}" is none')
    if database is not None:
        own = Path(os.path.realpath(database))
        if own.is_relative_to(real) or real.is_relative_to(own):
            raise ProgrammingError("the folder of --files must lie apart from the database's")
    return str(real)
