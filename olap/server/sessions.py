"""One client's session: its user, settings and temporary tables, for one job at a time."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from olap.functions.surroundings import surrounded_by
from olap.plan.table import Table
from olap.server import client_settings
from olap.server.error_codes import Code, Refusal
from olap.server.jobs import Job
from olap.server.requests import Request
from olap.server.system_tables import server_tables
from olap.server.users import User
from olap.sql import syntax
from olap.sql import syntax_statements as commands
from olap.statements import options
from olap.statements.namespace import Place
from olap.statements.preferences import TIME_ZONE
from olap.statements.session import Session

if TYPE_CHECKING:
    from olap.server.service import Service


class ClientSession:
    def __init__(
        self, service: Service, engine: Session, user: User, peer: str, interface: str
    ) -> None:
        self.service, self.engine = service, engine
        self.user, self.peer, self.interface = user, peer, interface
        self.settings: Mapping[str, str] = {"readonly": "1"} if user.read_only else {}
        engine.namespace.user, engine.namespace.commit_turn = user.name, service.commit_turn
        self._lock = threading.Lock()
        self._job: Job | None = None
        self._is_closed = False

    def start(self, request: Request) -> Job:
        """Nothing runs until the job is entered."""
        return Job(self, request)

    def close(self) -> None:
        """From any thread. A running job is cancelled, and ends the session when it has ended."""
        with self._lock:
            was_closed, self._is_closed, job = self._is_closed, True, self._job
        if job:
            job.cancel()
        elif not was_closed:
            self._release()

    def use(self, database: str) -> None:
        namespace = self.engine.namespace
        with surrounded_by(namespace.surroundings()):
            options.use(namespace, [(database,)])

    def take_settings(self, command: commands.Command) -> bool:
        """Carry out a SET, if it names only settings of a client. Others are the engine's."""
        each = command.settings if isinstance(command, commands.SetSeveral) else (command,)
        given: dict[str, str] = {}
        for one in each:
            if not isinstance(one, commands.Set | commands.Reset):
                return False
            name = ".".join(one.name.parts).lower()
            if one.is_global or not client_settings.is_known(name):
                return False
            given[name] = _value_of(one, name)
        self.settings = client_settings.merged(self.settings, given)
        return True

    @contextmanager
    def occupied_by(self, job: Job) -> Iterator[None]:
        with self._lock:
            if self._is_closed:
                raise Refusal(Code.SESSION_NOT_FOUND, "the session is closed")
            if self._job:
                raise Refusal(Code.SESSION_IS_LOCKED, "the session is running another statement")
            self._job = job
        try:
            yield
        finally:
            with self._lock:
                self._job, is_closed = None, self._is_closed
            if is_closed:
                self._release()

    def arrange(
        self, request: Request, settings: Mapping[str, str], frames: list[Table], undoing: ExitStack
    ) -> None:
        """Give the engine's session what holds for one request only."""
        namespace = self.engine.namespace
        namespace.only_reads = request.read_only or client_settings.is_read_only(settings)
        namespace.system_tables = server_tables(self.service.activity, self.user, settings)
        if zone := settings.get("session_timezone"):
            undoing.callback(
                namespace.preferences.update, {TIME_ZONE: namespace.preferences[TIME_ZONE]}
            )
            namespace.preferences[TIME_ZONE] = zone
        if request.database:
            before = namespace.search_path
            self.use(request.database)
            undoing.callback(self._restore_path, namespace.search_path, before)
        for frame in frames:
            namespace.register(frame)
            undoing.callback(namespace.unregister, frame.name)

    def _restore_path(self, requested: tuple[Place, ...], before: tuple[Place, ...]) -> None:
        if self.engine.namespace.search_path is requested:  # else the statement was a USE
            self.engine.namespace.search_path = before

    def _release(self) -> None:
        self.service.forget(self)
        self.engine.close()


def _value_of(command: commands.Set | commands.Reset, name: str) -> str:
    match command:
        case commands.Reset():
            return client_settings.defaults().get(name, "0")
        case commands.Set(value=syntax.Number(text=text)):
            return text
        case commands.Set(value=syntax.Constant(value=str() | bool() as value)):
            return str(value)
    raise Refusal(Code.BAD_ARGUMENTS, f"{name} must be set to a number, a string, true or false")
