"""Run a graph of jobs on a bounded number of threads.

A job is a series of phases, each a list of tasks. It is asked for a phase only when the one before
is done, so a sink can look at what it got and add tasks to the running graph.

Invariant: once `stop` has returned no task is running, and only then may the plan be freed.
The caller's thread runs no task, and so stays free to take Ctrl-C.
"""

from __future__ import annotations

import atexit
import os
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from olap.errors import OperationalError
from olap.execution.pipelines import Task
from olap.threads import run_in_background

_SIGNAL_POLL_SECONDS = 0.05


@dataclass(eq=False)
class Job:
    phases: Iterator[Sequence[Task]]
    followers: list[Job] = field(default_factory=list)
    awaited: int = 0  # jobs that must finish first
    unfinished: int = 0  # tasks of the present phase

    def wait_for(self, other: Job) -> None:
        other.followers.append(self)
        self.awaited += 1


class Scheduler:
    """Runs the jobs of one query. `on_cancel` must make the running tasks return soon.

    The caller's thread calls `on_wait` when it begins to wait, and now and then while it does.
    """

    def __init__(self, threads: int, on_cancel: Callable[[], None]) -> None:
        self.on_wait: Callable[[], None] = lambda: None
        self._threads = threads
        self._on_cancel = on_cancel
        # Reentrant, because a signal handler or the garbage collector may cancel at any point.
        self.changed = threading.Condition(threading.RLock())
        self._ready: deque[tuple[Job, Task | None]] = deque()  # None: begin the job's next phase
        self._workers = 0
        self._error: BaseException | None = None

    @property
    def is_running(self) -> bool:
        return self._workers > 0

    @property
    def is_cancelled(self) -> bool:
        return self._error is not None

    def start(self, jobs: Sequence[Job]) -> None:
        with self.changed:
            _running.add(self)
            self._enqueue([(job, None) for job in jobs if not job.awaited], idle_hands=0)

    def cancel(self, error: BaseException) -> None:
        """Stop the query. The first reason given is the one that `wait` raises."""
        with self.changed:
            if self._error is None:
                self._error = error
            self._on_cancel()
            self.changed.notify_all()

    def wait(self) -> None:
        self._wait_for_workers()
        if self._error is not None:
            # The workers' frames hold operators, and those hold the query's memory.
            traceback.clear_frames(self._error.__traceback__)
            raise self._error

    def stop(self) -> None:
        """Cancel whatever still runs, and wait for it."""
        if self.is_running:
            self.on_wait = lambda: None  # nothing may cut this wait short
            self.cancel(OperationalError("the query was interrupted"))
            self._wait_for_workers()

    def wait_until(self, predicate: Callable[[], object]) -> None:
        """For the caller's thread, with `changed` held.

        It wakes now and then to run signal handlers, since some libraries, Polars among them, keep
        a signal from ending a wait.
        """
        self.on_wait()
        while not self.changed.wait_for(predicate, _SIGNAL_POLL_SECONDS):
            self.on_wait()

    def _wait_for_workers(self) -> None:
        with self.changed:
            self.wait_until(lambda: not self._workers)

    def _enqueue(self, entries: Sequence[tuple[Job, Task | None]], idle_hands: int) -> None:
        self._ready += entries
        for _ in range(min(len(self._ready) - idle_hands, self._threads - self._workers)):
            run_in_background(self._work)
            self._workers += 1

    def _work(self) -> None:
        while True:
            with self.changed:
                if self._error is not None or not self._ready:
                    self._ready.clear()
                    self._workers -= 1
                    if not self._workers:
                        _running.discard(self)
                        self.changed.notify_all()
                    return
                step = partial(self._step, *self._ready.popleft())
            try:
                step()
            except BaseException as error:
                self.cancel(error)
            del step

    def _step(self, job: Job, task: Task | None) -> None:
        if task is not None:
            task()
            with self.changed:
                job.unfinished -= 1
                if job.unfinished or self._error is not None:
                    return
        tasks = next(filter(None, job.phases), None)
        with self.changed:
            if tasks is not None:
                job.unfinished = len(tasks)
                self._enqueue([(job, each) for each in tasks], idle_hands=1)
                return
            for follower in job.followers:
                follower.awaited -= 1
            freed = [(follower, None) for follower in job.followers if not follower.awaited]
            self._enqueue(freed, idle_hands=1)


_running: set[Scheduler] = set()
os.register_at_fork(after_in_child=_running.clear)


@atexit.register
def _stop_all() -> None:
    """A half-read stream still has workers, which must not outlive the interpreter."""
    for scheduler in list(_running):
        scheduler.stop()
