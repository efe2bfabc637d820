"""What the connections to one database share: settings, the memory budget and the store."""

import threading
from collections.abc import Mapping

from olap.execution import Budget, release_memory
from olap.settings import Settings
from olap.statements.configuration import default_settings, with_default, with_value
from olap.statements.stores import MaintainedStore
from olap.storage.transactions.store import Store


class _Current:
    """The settings, for a store to read. Were it to hold the database, the two would be a cycle."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __call__(self) -> Settings:
        return self.settings


class Database:
    """In the folder at `path`, or in memory if that is None."""

    def __init__(self, path: str | None, read_only: bool, config: Mapping[str, object]) -> None:
        settings = default_settings()
        for name, value in config.items():
            settings = with_value(settings, str(name), value)
        self._current = _Current(settings)
        self.budget = Budget(settings.memory_limit)
        if path is None:
            self.stored = self.in_memory()
        else:
            store = Store.open(path, read_only, self.budget)
            self.stored = MaintainedStore(store, self.budget, self._current)
        self._sessions = 0
        self._lock = threading.Lock()

    @property
    def settings(self) -> Settings:
        return self._current.settings

    def in_memory(self) -> MaintainedStore:
        """A new store, under this database's settings and budget."""
        return MaintainedStore(Store.in_memory(self.budget), self.budget, self._current)

    def attach(self) -> None:
        with self._lock:
            self._sessions += 1

    def detach(self) -> None:
        with self._lock:
            self._sessions -= 1
            if self._sessions:
                return
        self.stored.close()
        release_memory()

    def set(self, name: str, value: object) -> None:
        with self._lock:
            self._adopt(with_value(self.settings, name, value))

    def reset(self, name: str) -> None:
        with self._lock:
            self._adopt(with_default(self.settings, name))

    def _adopt(self, settings: Settings) -> None:
        self._current.settings = settings
        self.budget.limit = settings.memory_limit
