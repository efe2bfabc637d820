"""A store with its background merges, and the changes that one connection is making to it."""

from collections.abc import Callable, Mapping
from functools import cached_property

from olap.errors import ProgrammingError
from olap.execution import Budget
from olap.settings import Settings
from olap.statements.maintenance import Maintenance
from olap.statements.paths import MAIN, Category, catalog_name, schema_name, split_path
from olap.statements.sequences import Counters
from olap.storage.schema import Entry, SchemaEntry
from olap.storage.transactions.store import Store

TEMPORARY = "temp"  # the name of the store that each connection has for itself


class MaintainedStore:
    def __init__(
        self,
        name: str,
        folder: str | None,
        store: Store,
        budget: Budget,
        settings: Callable[[], Settings],
    ) -> None:
        self.name = name
        self.folder = folder
        self.store = store
        self.maintenance = Maintenance(store, budget, settings)
        self.counters = Counters(store)

    def require_writable(self) -> None:
        if self.store.read_only:
            raise ProgrammingError(f'cannot write: "{self.name}" was opened with read_only=True')

    def close(self) -> None:
        try:
            self.counters.give_back()
            self.maintenance.close()
        finally:
            self.store.close()


class Changes:
    """An open transaction, and the tables in which it gives the merges something to do."""

    def __init__(
        self, owner: MaintainedStore, shared: Callable[[], Mapping[str, Entry]] = dict
    ) -> None:
        self.owner = owner
        self._fetch_shared = shared
        self.cache = owner.store.cache
        self.transaction = owner.store.begin()
        self.snapshot = self.transaction.entries  # as they were when it began
        self.written: set[str] = set()  # table ids

    @property
    def is_changed(self) -> bool:
        return self.transaction.entries is not self.snapshot

    @cached_property
    def shared(self) -> Mapping[str, Entry]:
        """The schemas, tables and views that were made ON CLUSTER. The store's own hide them."""
        return self._fetch_shared()

    def forget_shared(self) -> None:
        vars(self).pop("shared", None)

    @property
    def visible(self) -> Mapping[str, Entry]:
        return {**self.shared, **self.transaction.entries}

    def is_shared(self, entry: Entry) -> bool:
        return entry.name.lower() not in self.transaction.entries

    def entry(self, schema: str, name: str, category: Category) -> Entry | None:
        key = catalog_name(schema, name, category).lower()
        own = self.transaction.entries.get(key)
        return self.shared.get(key) if own is None and category is Category.RELATION else own

    def schema(self, name: str) -> str | None:
        """The schema's name as it was created, if there is one."""
        if name.lower() == MAIN:
            return MAIN
        key = schema_name(name).lower()
        entry = self.transaction.entries.get(key) or self.shared.get(key)
        return split_path(entry.name).name if entry else None

    def schemas(self) -> list[str]:
        entries = self.visible.values()
        own = [split_path(each.name).name for each in entries if isinstance(each, SchemaEntry)]
        return sorted([MAIN, *own])
