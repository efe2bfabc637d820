"""The sessions that outlast a request. Each belongs to one user, and runs one query at a time."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from olap.server.error_codes import Code, Refusal
from olap.server.http.arguments import count, flag
from olap.server.limits import Limits
from olap.server.sessions import ClientSession

_DEFAULT_SECONDS = 60
_LONGEST_ID = 1000


@dataclass(slots=True)
class Lease:
    session: ClientSession
    expires: float | None = None  # never, while a request has it
    # Whether it has run more than queries and inserts. If not, a new session is as good.
    may_have_state: bool = False


class Sessions:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._leases: dict[tuple[str, str], Lease] = {}

    @contextmanager
    def lease(
        self, user: str, arguments: Mapping[str, str], open_session: Callable[[], ClientSession]
    ) -> Iterator[Lease]:
        key = user, arguments.get("session_id", "")
        longest = int(self._limits.session_seconds)
        seconds = count(arguments, "session_timeout", _DEFAULT_SECONDS, longest)
        is_kept = bool(key[1]) and not flag(arguments, "close_session")
        self.expire()
        must_exist = flag(arguments, "session_check")
        lease = self._take(key, must_exist, open_session) if key[1] else Lease(open_session())
        try:
            yield lease
        finally:
            with self._lock:
                if is_kept:
                    lease.expires = time.monotonic() + seconds
                else:
                    self._leases.pop(key, None)
            if not is_kept:
                lease.session.close()

    def expire(self, now: float | None = None) -> None:
        """Closing a session rolls back its open transaction."""
        now = now or time.monotonic()
        with self._lock:
            due = [
                key for key, each in self._leases.items() if each.expires and each.expires <= now
            ]
            expired = [self._leases.pop(key) for key in due]
        for lease in expired:
            lease.session.close()

    def _take(
        self, key: tuple[str, str], must_exist: bool, open_session: Callable[[], ClientSession]
    ) -> Lease:
        if len(key[1]) > _LONGEST_ID:
            raise Refusal(
                Code.BAD_ARGUMENTS, f"session_id has more than {_LONGEST_ID:,} characters"
            )
        with self._lock:
            if lease := self._leases.get(key):
                if lease.expires is None:
                    raise Refusal(Code.SESSION_IS_LOCKED, "the session is running another query")
                lease.expires = None
                return lease
            if must_exist:
                raise Refusal(Code.SESSION_NOT_FOUND, "there is no such session, or it has expired")
            if len(self._leases) >= self._limits.sessions:
                self._make_room()
            lease = self._leases[key] = Lease(open_session())
            return lease

    def _make_room(self) -> None:
        """clickhouse-connect opens a session for each client, and never closes it."""
        spare = {
            k: e.expires for k, e in self._leases.items() if e.expires and not e.may_have_state
        }
        if not spare:
            raise Refusal(
                Code.TOO_MANY_SIMULTANEOUS_QUERIES,
                f"the server has its limit of {self._limits.sessions:,} sessions (sessions)",
            )
        self._leases.pop(min(spare, key=spare.__getitem__)).session.close()
