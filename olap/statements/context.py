"""All that a statement needs in order to change one store."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from olap.binder import bind_query
from olap.binder.catalog import Environment, View
from olap.execution import fold
from olap.plan.nodes import Query
from olap.plan.table import Table
from olap.sql import syntax
from olap.statements.catalog import StatementCatalog, no_variables
from olap.statements.database import Database
from olap.statements.depth import with_room
from olap.statements.entries import listed_names, open_entry, open_table
from olap.statements.rows import Runner
from olap.statements.stored_sql import parse_stored_query
from olap.statements.stores import PERMANENT_SCHEMAS, Changes, split_name
from olap.storage.schema import Sql, TableEntry
from olap.storage.table import MergeTreeTable
from olap.storage.transactions.transaction import Transaction


@dataclass(frozen=True, slots=True)
class Context:
    """If the statement raises, all that it did to `transaction` is undone."""

    changes: Changes
    database: Database
    runner: Runner
    source: str  # the statement's text, which the spans of its syntax point into
    environment: Environment  # the names and parameters that the statement sees
    interrupts: int  # the runner's count of them when the statement began

    @property
    def transaction(self) -> Transaction:
        return self.changes.transaction

    def bind(self, query: syntax.Query) -> Query:
        """A query of the statement itself."""
        return with_room(lambda: bind_query(query, self.source, self.environment))

    def bind_stored(self, sql: Sql, replacements: Sequence[MergeTreeTable] = ()) -> Query:
        """A query that the catalog keeps, which must mean the same to every connection.

        So it sees no frame and nothing temporary. Each of `replacements` stands for the table
        that has its id.
        """
        catalog = StatementCatalog(_StoredNames(self.changes, replacements), no_variables)
        environment = Environment(catalog, fold)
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


@dataclass(frozen=True, slots=True)
class _StoredNames:
    changes: Changes
    replacements: Sequence[MergeTreeTable]

    def find(self, name: tuple[str, ...]) -> Table | View | None:
        schema, key = split_name(name)
        entry = self.changes.transaction.entries.get(key)
        if entry is None or schema not in PERMANENT_SCHEMAS:
            return None
        found = open_entry(entry, self.changes.transaction, self.changes.cache)
        if isinstance(found, View):
            return found
        return next((each for each in self.replacements if each.entry.id == found.entry.id), found)

    def names(self) -> Iterable[str]:
        return listed_names(self.changes.transaction)
