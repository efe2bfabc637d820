"""What the server is doing and has done: the running jobs, the query log and the counters."""

from __future__ import annotations

import threading
import time
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from olap.server.error_codes import Code, Described, Refusal

if TYPE_CHECKING:
    from olap.server.jobs import Job

DURATION_BOUNDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0)  # seconds


class Progress(NamedTuple):
    """So far. The engine does not count the bytes that it reads."""

    read_rows: int = 0
    read_bytes: int = 0
    total_rows: int = 0
    written_rows: int = 0
    written_bytes: int = 0
    result_rows: int = 0
    result_bytes: int = 0
    elapsed_ns: int = 0


class Summary(NamedTuple):
    """All that is shown of a job. It holds no rows, no parameters and no secrets."""

    query_id: str
    user: str
    address: str
    interface: str
    database: str
    query: str
    started: float  # seconds since 1970
    progress: Progress
    error: Described | None = None


class Activity:
    def __init__(self, log_entries: int) -> None:
        self.started = time.monotonic()
        self.is_stopping = False
        self._changed = threading.Condition()
        self._running: dict[tuple[str, str], Job] = {}
        self._log: deque[Summary] = deque(maxlen=log_entries)
        self._counts: Counter[tuple[str, str]] = Counter()  # by a metric's name and labels
        self._seconds = 0.0

    def begin(self, job: Job) -> None:
        with self._changed:
            self.require_serving()
            if self._running.setdefault((job.user, job.query_id), job) is not job:
                message = f'a query with the id "{job.query_id}" is running'
                raise Refusal(Code.QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING, message)

    def end(self, job: Job, summary: Summary) -> None:
        progress, outcome = summary.progress, "failed" if summary.error else "finished"
        seconds = progress.elapsed_ns / 1e9
        with self._changed:
            if self._running.get(key := (job.user, job.query_id)) is job:
                del self._running[key]
            self._log.append(summary)
            self._seconds += seconds
            self._counts.update(
                {
                    ("queries", f"{summary.interface} {outcome}"): 1,
                    ("durations", str(bisect_left(DURATION_BOUNDS, seconds))): 1,
                    ("rows", "read"): progress.read_rows,
                    ("rows", "written"): progress.written_rows,
                    ("rows", "sent"): progress.result_rows,
                }
            )
            self._changed.notify_all()

    def require_serving(self) -> None:
        if self.is_stopping:
            raise Refusal(Code.ABORTED, "the server is stopping")

    def count(self, name: str, label: str = "", step: int = 1) -> None:
        with self._changed:
            self._counts[name, label] += step

    def counts(self) -> tuple[Counter[tuple[str, str]], float]:
        """Also the seconds that all finished jobs took."""
        with self._changed:
            return self._counts.copy(), self._seconds

    def running(self) -> list[Job]:
        with self._changed:
            return list(self._running.values())

    def log(self) -> list[Summary]:
        with self._changed:
            return list(self._log)

    def wait_until(self, is_done: Callable[[list[Job]], bool], seconds: float) -> bool:
        """`is_done` is asked about the running jobs, whenever one ends."""
        with self._changed:
            return self._changed.wait_for(lambda: is_done(self.running()), seconds)
