"""All that a statement needs in order to change one store."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from olap.binder import bind_query
from olap.binder.catalog import Environment, View
from olap.errors import NotSupportedError
from olap.execution import fold
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import Expression
from olap.plan.nodes import Query
from olap.plan.table import Table
from olap.records import entity, record
from olap.sql import syntax
from olap.statements.catalog import StatementCatalog, home_of, no_variables, open_relation
from olap.statements.clusters import Outlet, require_own_rows
from olap.statements.database import Database
from olap.statements.depth import with_room
from olap.statements.entries import listed_names, open_table
from olap.statements.namespace import Snapshot
from olap.statements.paths import MAIN, Category, meant_schema
from olap.statements.rows import Runner
from olap.statements.stored_sql import in_this_zone, parse_stored_query, zone_of
from olap.statements.stores import Changes
from olap.storage.schema import Entry, Relation, Sql, TableEntry
from olap.storage.table import MergeTreeTable
from olap.storage.transactions.transaction import Transaction


@record
class Context:
    """If the statement raises, all that it did to `transaction` is undone."""

    changes: Changes
    snapshot: Snapshot
    source: str  # the statement's text, which the spans of its syntax point into
    environment: Environment  # the names and parameters that the statement sees
    interrupts: int  # the runner's count of them when the statement began
    outlet: Outlet | None = None  # takes the rows that are inserted into a cluster's table

    def __post_init__(self) -> None:
        self.snapshot.require_writable(self.changes)

    @property
    def transaction(self) -> Transaction:
        return self.changes.transaction

    @property
    def database(self) -> Database:
        return self.snapshot.namespace.database

    @property
    def runner(self) -> Runner:
        return self.snapshot.namespace.runner

    def bind(self, query: syntax.Query) -> Query:
        """A query of the statement itself."""
        return with_room(lambda: bind_query(query, self.source, self.environment))

    def environment_of(self, name: str) -> Environment:
        """For the text that belongs to an entry: its own schema is searched first."""
        catalog = self.environment.catalog.within(home_of(self.changes, name))
        return replace(self.environment, catalog=catalog)

    def stored_query(self, text: str) -> Sql:
        """The query of a materialized view, with what it takes to mean the same to everyone."""
        return in_this_zone(text)._replace(schema=self.current_schema())

    def find_stored(self, name: Sequence[str]) -> Relation | None:
        """The table or view that a name means in a `stored_query`."""
        return stored_relation(self.changes, name, self.current_schema())

    def bind_stored(self, sql: Sql, replacements: Sequence[MergeTreeTable] = ()) -> Query:
        """A `stored_query`. Each of `replacements` stands for the table that has its id."""
        home = self.changes.owner.name, sql.schema or MAIN
        catalog = _StoredCatalog(self.snapshot, no_variables, home, replacements)
        environment = Environment(catalog, fold)
        with zone_of(sql):
            return with_room(lambda: bind_query(parse_stored_query(sql), sql.text, environment))

    def open(self, entry: TableEntry) -> MergeTreeTable:
        """The rows of the entry's parts, which may be any of those that the transaction sees."""
        return open_table(entry, self.transaction, self.changes.cache)

    def run(self, query: Query) -> Generator[pa.RecordBatch, None, None]:
        """Optimize a query, and stream its rows in order."""
        self.require_no_interrupt()
        return self.runner.stream(query)

    def to_table(self, query: Query) -> pa.Table:
        self.require_no_interrupt()
        return self.runner.to_table(query)

    def require_no_interrupt(self) -> None:
        """An interrupt between two of the statement's queries must stop it too."""
        self.runner.require_no_interrupt(self.interrupts)

    def current_schema(self) -> str:
        database, schema = self.snapshot.namespace.current
        return schema if database == self.changes.owner.name else MAIN


def stored_relation(changes: Changes, name: Sequence[str], schema: str) -> Relation | None:
    """What a name means in stored text whose names without a schema are in `schema`."""
    entry = _stored_entry(changes, name, schema, Category.RELATION)
    return entry if isinstance(entry, Relation) else None


def _stored_entry(
    changes: Changes, name: Sequence[str], schema: str, category: Category
) -> Entry | None:
    """The name cannot include the database's, which differs from one connection to another."""
    *qualifier, last = name
    if qualifier:
        return None if qualifier[1:] else changes.entry(meant_schema(qualifier[0]), last, category)
    entry = changes.entry(schema, last, category)
    is_global = category is Category.MACRO and speaks_clickhouse()  # as CREATE FUNCTION makes it
    return changes.entry(MAIN, last, category) if entry is None and is_global else entry


@entity
class _StoredCatalog(StatementCatalog):
    """It has one store and no search path, frame, setting or function of the connection's."""

    replacements: Sequence[MergeTreeTable] = ()

    def find_entry(self, name: Sequence[str], category: Category) -> tuple[Changes, Entry] | None:
        changes = self.snapshot.require_database(self.home[0])
        entry = _stored_entry(changes, name, self.home[1], category)
        return (changes, entry) if entry else None

    def find(self, name: tuple[str, ...]) -> Table | View | None:
        located = self.find_entry(name, Category.RELATION)
        if located is None or not isinstance(entry := located[1], Relation):
            return None
        if isinstance(entry, TableEntry):
            require_own_rows(located[0], entry, "a materialized view")
        found = open_relation(located[0], entry)
        if isinstance(found, View):
            return found
        return next((each for each in self.replacements if each.entry.id == found.entry.id), found)

    def names(self) -> Iterable[str]:
        return listed_names(self.snapshot.require_database(self.home[0]).visible, self.home[1])

    def own_call(self, name: str, arguments: Sequence[Expression]) -> None:
        if super().own_call(name, arguments) is not None:
            raise NotSupportedError(
                f"{name} depends on the connection, and is not supported in a materialized view"
            )

    def embedded(self, statement: syntax.Embedded, bind: Callable[[syntax.Query], Query]) -> Query:
        raise NotSupportedError("a statement inside a materialized view is not supported")
