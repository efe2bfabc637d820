"""A thread that does one step again and again: when it is woken, and from time to time."""

import logging
import threading
from collections.abc import Callable

from olap.cluster.replication.deadline import Deadline
from olap.errors import Unavailable

log = logging.getLogger("olap.replication")
log.addHandler(logging.NullHandler())

_RETRY_SECONDS = 0.25


class Routine:
    def __init__(self, subject: str, step: Callable[[], None], idle_seconds: float) -> None:
        self.trouble = ""  # why the last step failed
        self._subject, self._step, self._idle_seconds = subject, step, idle_seconds
        self._work, self._ended = threading.Event(), threading.Event()
        self._progress = threading.Condition()
        self._steps = 0
        self._thread = threading.Thread(target=self._serve, name="olap replication", daemon=True)

    @property
    def is_ended(self) -> bool:
        return self._ended.is_set()

    def start(self) -> None:
        self._thread.start()

    def wake(self, event: object = None) -> None:
        """It can serve as a watch."""
        self._work.set()

    def end(self) -> None:
        self._ended.set()
        self.wake()

    def join(self) -> None:
        self._thread.join()

    def achieves(self, is_done: Callable[[], bool], deadline: Deadline) -> bool:
        """Wait for a condition that its steps bring about."""
        while True:
            steps = self._steps
            if is_done():
                return True
            if not deadline.left or self.is_ended:
                return False
            self.wake()
            with self._progress:
                if self._steps == steps:
                    self._progress.wait(min(deadline.left, _RETRY_SECONDS))

    def _serve(self) -> None:
        while not self.is_ended:
            self._work.clear()
            try:
                self._step()
                self.trouble = ""
            except Exception as error:
                if (trouble := str(error) or repr(error)) != self.trouble and not self.is_ended:
                    level = logging.INFO if isinstance(error, Unavailable) else logging.WARNING
                    log.log(level, "a node is behind with %s: %s", self._subject, repr(error))
                self.trouble = trouble
            with self._progress:
                self._steps += 1
                self._progress.notify_all()
            if self.trouble:
                self._ended.wait(_RETRY_SECONDS)
            elif not self.is_ended:
                self._work.wait(self._idle_seconds)
