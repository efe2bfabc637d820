"""Results of tasks that must stay in their worker's memory for as long as Dask keeps them.

Dask spills any result when memory is short, and spills nothing more while one refuses. So such a
result is set aside, and only its key goes to disk.
"""

from typing import Any

from distributed import WorkerPlugin, get_worker

_PLUGIN = "olap-residents"
_set_aside: dict[object, "Resident"] = {}


class Resident:
    """Made by a task, as its result."""

    def __init__(self) -> None:
        worker = get_worker()
        self._key = worker.get_current_task()
        if _PLUGIN not in worker.plugins:
            worker.loop.add_callback(worker.plugins.setdefault, _PLUGIN, _Releasing())

    def __reduce__(self) -> tuple[Any, ...]:
        _set_aside[self._key] = self
        return _recalled, (self._key,)


def _recalled(key: object) -> Resident | None:
    return _set_aside.get(key)


class _Releasing(WorkerPlugin):  # type: ignore[misc]
    def transition(self, key: object, start: str, finish: str, **_: object) -> None:
        if finish in ("released", "forgotten"):
            _set_aside.pop(key, None)
