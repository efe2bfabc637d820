"""A query that waits to be fetched, and then reads the stored tables as they are at that time.

Invariant: while it waits it holds no snapshot, so it keeps no replaced part on the disk. It does
keep the frames and views that its names first meant, and its time zone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import partial

from olap.binder.catalog import View
from olap.errors import ProgrammingError
from olap.functions.surroundings import surrounded_by, time_zone
from olap.plan.expressions import Expression, Literal
from olap.plan.table import Table
from olap.records import entity
from olap.sql import syntax
from olap.statements.catalog import StatementCatalog, Variables, no_variables
from olap.statements.listing import Listing
from olap.statements.namespace import Namespace
from olap.statements.planning import Planned, plan_query
from olap.statements.rows import LazyRows, Runnable
from olap.storage.declared import DeclaredTable


def deferred_rows(
    node: syntax.Query,
    source: str,
    parameters: Mapping[str, Expression],
    namespace: Namespace,
    variables: Variables,
) -> LazyRows:
    memory, runner, zone = _Memory(), namespace.runner, time_zone()

    def bind(variables: Variables) -> Planned:
        with namespace.snapshot() as snapshot:
            catalog = _KeepingCatalog(snapshot, variables, memory=memory)
            return plan_query(node, source, catalog.environment(parameters), namespace.database)

    first = bind(variables)
    if not memory.reads_store:
        return LazyRows(first.fields, partial(first.runnable, runner), runner)
    fields = first.fields

    def bind_again() -> Runnable:
        runner.require_open()
        with surrounded_by(namespace.surroundings()._replace(time_zone=zone)):
            planned = bind(no_variables)
        if planned.fields != fields:
            raise ProgrammingError("the query's columns have changed since sql(). Call it again")
        return planned.runnable(runner)

    return LazyRows(fields, bind_again, runner)


class _Memory:
    def __init__(self) -> None:
        self.kept: dict[tuple[tuple[str, ...], ...], Table | View] = {}
        self.reads_store = False


@entity
class _KeepingCatalog(StatementCatalog):
    memory: _Memory = field(kw_only=True)

    def find(self, name: tuple[str, ...]) -> Table | View | None:
        kept, key = self.memory.kept, (self.home, name)
        found = kept[key] if key in kept else super().find(name)
        if isinstance(found, DeclaredTable | Listing):
            self.memory.reads_store = True
        elif found is not None:
            kept[key] = found
        return found

    def open_function(
        self, name: str, arguments: Sequence[Literal], options: Mapping[str, Literal]
    ) -> Table:
        table = super().open_function(name, arguments, options)
        self.memory.reads_store |= isinstance(table, Listing)
        return table
