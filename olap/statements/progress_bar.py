"""The line that shows how far a long statement has come, in a terminal or a notebook.

It has no thread or timer of its own: the thread that waits for a query wakes now and then anyway,
and draws. Invariant: the line is gone before the caller gets rows or an error.
"""

import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic
from typing import Any, TextIO

from olap.execution.progress import Progress

_REDRAW_SECONDS = 0.2
_CELLS = 24  # so that the line fits a terminal of 40 columns


class ProgressBar:
    """One connection's. It may show within `with`; of nested blocks the outermost counts."""

    def __init__(self, preferences: Mapping[str, Any]) -> None:
        self._preferences = preferences
        self._lock = threading.RLock()
        self._depth = 0
        self._began = self._drawn = 0.0
        self._followed: Progress | None = None
        self._share = 0.0
        self._screen: TextIO | None = None  # while the line is on it
        self._length = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._depth:
                self._began, self._share = monotonic(), 0.0
            self._depth += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                self._followed = None
                self._erase()

    def update(self, progress: Progress) -> None:
        """A write runs small queries beside its main one, which is the first to come here."""
        with self._lock:
            if not self._depth:
                return
            if self._followed is None or not self._followed.is_running:
                self._followed = progress
            if self._is_due(now := monotonic()):
                self._drawn = now
                self._draw(self._followed, now - self._began)

    def _is_due(self, now: float) -> bool:
        settings = self._preferences
        return bool(
            now - self._began >= settings["progress_bar_time"] / 1000
            and now - self._drawn >= _REDRAW_SECONDS
            and settings["enable_progress_bar"]
            and settings["enable_progress_bar_print"]
        )

    def _draw(self, progress: Progress, seconds: float) -> None:
        if self._screen is None:
            screen = _screen()
            if screen is None or not _line.acquire(blocking=False):
                return
            self._screen = screen
        self._share = min(max(self._share, progress.share()), 0.99)
        filled = "=" * int(self._share * _CELLS)
        text = f"{self._share:4.0%} [{filled:{_CELLS}}] {seconds:.0f} s"
        self._length = len(text)
        _write(self._screen, f"\r{text}")

    def _erase(self) -> None:
        if (screen := self._screen) is not None:
            self._screen = None
            _line.release()
            _write(screen, f"\r{' ' * self._length}\r")


def _screen() -> TextIO | None:
    """Nothing is shown if either stream is redirected: a pager may have the terminal."""
    if type(sys.stdout).__module__.startswith("ipykernel."):
        return sys.stdout  # a notebook paints standard error as a warning
    with suppress(AttributeError, ValueError):  # a stream may be None, or closed
        if sys.stdout.isatty() and sys.stderr.isatty():
            return sys.stderr
    return None


def _write(screen: TextIO, text: str) -> None:
    """A terminal that has hung up does not fail the statement."""
    with suppress(OSError, ValueError):
        screen.write(text)
        screen.flush()


# The process has one line to draw on, which the first statement to grow long keeps.
_line = threading.Lock()
