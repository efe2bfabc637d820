"""A store with its background merges, and the changes that one connection is making to it."""

from collections.abc import Callable

from olap.errors import ProgrammingError
from olap.execution import Budget
from olap.settings import Settings
from olap.statements.maintenance import Maintenance
from olap.storage.transactions.store import Store

# What may stand before the name of a table or view, in lower case.
PERMANENT_SCHEMAS = frozenset([(), ("main",), ("memory",), ("memory", "main")])
TEMPORARY_SCHEMAS = frozenset([(), ("main",), ("temp",), ("temp", "main")])


def split_name(name: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
    """The schema, and the key under which the catalog lists the name."""
    return tuple([part.lower() for part in name[:-1]]), name[-1].lower()


class MaintainedStore:
    def __init__(self, store: Store, budget: Budget, settings: Callable[[], Settings]) -> None:
        self.store = store
        self.maintenance = Maintenance(store, budget, settings)

    def require_writable(self) -> None:
        if self.store.read_only:
            raise ProgrammingError("cannot write: the database was opened with read_only=True")

    def close(self) -> None:
        try:
            self.maintenance.close()
        finally:
            self.store.close()


class Changes:
    """An open transaction, and the tables in which it gives the merges something to do."""

    def __init__(self, owner: MaintainedStore) -> None:
        self.owner = owner
        self.cache = owner.store.cache
        self.transaction = owner.store.begin()
        self.snapshot = self.transaction.entries  # as they were when it began
        self.written: set[str] = set()  # table ids
