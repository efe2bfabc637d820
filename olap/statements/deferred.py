"""A query that waits to be fetched, and then reads the stored tables as they are at that time.

Invariant: while it waits it holds no snapshot, so it keeps no replaced part on the disk. It does
keep the frames and views that its names first meant.
"""

from collections.abc import Callable, Iterable

from olap.binder.catalog import View
from olap.errors import ProgrammingError
from olap.plan.nodes import Query
from olap.plan.table import Table
from olap.statements.catalog import StatementCatalog, Variables, no_variables
from olap.statements.namespace import Namespace, Snapshot
from olap.statements.rows import LazyRows, Runner, result_fields
from olap.storage.table import MergeTreeTable

_Kept = dict[tuple[str, ...], Table | View]


def deferred_rows(
    bind: Callable[[StatementCatalog], Query],
    namespace: Namespace,
    variables: Variables,
    runner: Runner,
) -> LazyRows:
    kept: _Kept = {}
    with namespace.snapshot() as snapshot:
        names = _KeepingNames(snapshot, variables, kept)
        first = bind(StatementCatalog(names, no_variables))
    if not names.reads_store:
        return LazyRows.of(first, runner)
    fields = result_fields(first)

    def bind_again() -> Query:
        runner.require_open()
        with namespace.snapshot() as now:
            query = bind(StatementCatalog(_KeepingNames(now, no_variables, kept), no_variables))
        if result_fields(query) != fields:
            raise ProgrammingError("the query's columns have changed since sql(). Call it again")
        return query

    return LazyRows(fields, bind_again, runner)


class _KeepingNames:
    def __init__(self, snapshot: Snapshot, variables: Variables, kept: _Kept) -> None:
        self._catalog = StatementCatalog(snapshot, variables)
        self._kept = kept
        self.reads_store = False

    def find(self, name: tuple[str, ...]) -> Table | View | None:
        found = self._kept[name] if name in self._kept else self._catalog.find(name)
        if isinstance(found, MergeTreeTable) or (len(name) == 2 and name[0].lower() == "system"):
            self.reads_store = True
        elif found is not None:
            self._kept[name] = found
        return found

    def names(self) -> Iterable[str]:
        return self._catalog.names()
