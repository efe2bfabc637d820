"""What the connections to one database share: settings, the memory budget and committed views."""

import threading
from collections.abc import Mapping

from olap.binder.catalog import View
from olap.errors import OperationalError
from olap.execution import Budget, release_memory
from olap.settings import Settings
from olap.statements.configuration import default_settings, with_default, with_value


class Database:
    def __init__(self, config: Mapping[str, object]) -> None:
        settings = default_settings()
        for name, value in config.items():
            settings = with_value(settings, str(name), value)
        self.settings = settings
        self.budget = Budget(settings.memory_limit)
        # By name in lower case. Replaced and never changed, so a reference to it is a snapshot.
        self.views: Mapping[str, View] = {}
        self._sessions = 0
        self._lock = threading.Lock()

    def attach(self) -> None:
        with self._lock:
            self._sessions += 1

    def detach(self) -> None:
        with self._lock:
            self._sessions -= 1
            if not self._sessions:
                release_memory()

    def set(self, name: str, value: object) -> None:
        with self._lock:
            self._adopt(with_value(self.settings, name, value))

    def reset(self, name: str) -> None:
        with self._lock:
            self._adopt(with_default(self.settings, name))

    def commit(self, before: Mapping[str, View], after: Mapping[str, View]) -> None:
        """Make the changes from `before` to `after`, unless another commit touched their names."""
        changed = [key for key in {*before, *after} if before.get(key) is not after.get(key)]
        with self._lock:
            views = dict(self.views)
            for key in changed:
                if views.pop(key, None) is not before.get(key):
                    raise OperationalError(
                        f'another connection changed view "{key}" first.'
                        " The transaction was rolled back, and can be tried again"
                    )
                if key in after:
                    views[key] = after[key]
            self.views = views

    def _adopt(self, settings: Settings) -> None:
        self.settings = settings
        self.budget.limit = settings.memory_limit
