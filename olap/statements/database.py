"""What the connections to one database share: settings, the memory budget, stores and functions."""

import os
import threading
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from olap.errors import Forbidden, NotSupportedError, ProgrammingError
from olap.execution import Budget, release_memory
from olap.late import on_first_use
from olap.plan.expressions import Expression
from olap.plan.table import Table
from olap.settings import Settings
from olap.statements.configuration import default_settings, with_default, with_value
from olap.statements.parsing import ParsedTexts
from olap.statements.preferences import checked, default_preferences, preference_key
from olap.statements.recent import Recent
from olap.statements.stores import TEMPORARY, MaintainedStore
from olap.storage.transactions.store import Store

with on_first_use():
    from olap.formats.table_call import TableCall

if TYPE_CHECKING:
    from olap.formats.file_systems import Fence
    from olap.statements.clusters import Coordinator
    from olap.statements.planning import KeptPlan, OpenQuery

BindCall: TypeAlias = Callable[[Sequence[Expression]], Expression]

_RESERVED_NAMES = ("main", "system", TEMPORARY)


def folder_of(path: str, read_only: bool) -> str | None:
    """The folder that a user's path means, or None for a database in memory."""
    if path in ("", ":memory:"):
        if read_only:
            raise ProgrammingError("a database in memory cannot be read-only")
        return None
    if path.startswith(":memory:"):
        raise NotSupportedError("a named database in memory is not supported. Use cursor()")
    if "\0" in path:
        raise ProgrammingError("the path of a database cannot have a null character")
    return path


def name_for(folder: str | None) -> str:
    if folder is None:
        return "memory"
    name = os.path.basename(os.path.abspath(folder)).lstrip(".").partition(".")[0] or "root"
    name = name.encode(errors="replace").decode()
    return f"{name}_db" if name.lower() in _RESERVED_NAMES else name


class _Current:
    """The settings, for a store to read. Were it to hold the database, the two would be a cycle."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __call__(self) -> Settings:
        return self.settings


class Database:
    """In `folder`, or in memory if that is None."""

    def __init__(self, folder: str | None, read_only: bool, config: Mapping[str, object]) -> None:
        self._lock = threading.Lock()
        # Once a server has set it, SQL reaches no other file or database, and no shared setting.
        self.fence: Fence | None = None
        self.cluster: Coordinator | None = None  # which is closed with the database
        self.is_node = False  # it is one of a cluster's own, and so may have replicated tables
        self._current = _Current(default_settings())
        # The system's temporary folder may itself be memory.
        self._spill_folder = "" if folder is None or read_only else os.path.abspath(folder)
        self.budget = Budget(self.settings.memory_limit)
        self._adopt(self.settings)
        # Those of a connection that has not set its own.
        self.preferences: ChainMap[str, Any] = ChainMap({}, default_preferences())
        for name, value in config.items():
            self.set(str(name), value)
        self.stored = self.open(name_for(folder), folder, read_only)
        # By name in lower case, as are the next three. Replaced whole, so threads may iterate it.
        self.stores: Mapping[str, MaintainedStore] = {self.stored.name.lower(): self.stored}
        self.functions: dict[str, BindCall] = {}
        self.table_functions: dict[str, Callable[[TableCall], Table]] = {}
        self.extensions: set[str] = set()
        self.texts = ParsedTexts()
        self.plans: Recent[KeptPlan] = Recent()
        self.open_queries: Recent[OpenQuery] = Recent()
        self._sessions = 0

    @property
    def settings(self) -> Settings:
        return self._current.settings

    def open(self, name: str, folder: str | None, read_only: bool) -> MaintainedStore:
        """A store under this database's settings and budget."""
        budget = self.budget
        store = Store.in_memory(budget) if folder is None else Store.open(folder, read_only, budget)
        real = None if folder is None else os.path.realpath(folder)
        return MaintainedStore(name, real, store, budget, self._current)

    def attach(self, name: str, folder: str | None, read_only: bool) -> None:
        self.require_no_fence("attach a database")
        with self._lock:
            if not name or name.lower() in _RESERVED_NAMES:
                raise ProgrammingError(f'a database cannot be called "{name}"')
            if name.lower() in self.stores:
                raise ProgrammingError(f'database "{name}" is already attached')
            for other in self.stores.values():
                if folder is not None and other.folder == os.path.realpath(folder):
                    raise ProgrammingError(f'"{folder}" is already attached, as "{other.name}"')
            self.stores = {**self.stores, name.lower(): self.open(name, folder, read_only)}

    def detach(self, store: MaintainedStore) -> None:
        with self._lock:
            self.stores = {key: each for key, each in self.stores.items() if each is not store}
        store.close()

    def require_no_fence(self, action: str) -> None:
        if self.fence:
            raise Forbidden(f"a server's clients cannot {action}")

    def require_cluster(self, subject: str) -> "Coordinator":
        if self.cluster is None:
            hint = ". Connect with olap.connect(cluster=...)" * (
                not self.fence and not self.is_node
            )
            raise NotSupportedError(f"{subject} needs a connection to a cluster{hint}")
        return self.cluster

    def add_session(self) -> None:
        with self._lock:
            self._sessions += 1

    def remove_session(self) -> None:
        with self._lock:
            self._sessions -= 1
            if self._sessions:
                return
        with ExitStack() as closing:
            closing.callback(release_memory)
            for store in self.stores.values():
                closing.callback(store.close)
            if self.cluster:
                closing.callback(self.cluster.close)

    def set(self, name: str, value: object) -> None:
        with self._lock:
            if key := preference_key(name):
                self.require_no_fence(f"set {name} for all")
                self.preferences[key] = checked(key, value)
            else:
                changed = with_value(self.settings, name, value)
                self.require_no_fence(f"set {name}, which holds for all")
                self._adopt(changed)

    def reset(self, name: str) -> None:
        self.require_no_fence(f"reset {name} for all")
        with self._lock:
            if key := preference_key(name):
                self.preferences.maps[0].pop(key, None)
            else:
                self._adopt(with_default(self.settings, name))

    def _adopt(self, settings: Settings) -> None:
        directory = settings.temp_directory or self._spill_folder
        self._current.settings = replace(settings, temp_directory=directory)
        self.budget.limit = settings.memory_limit
