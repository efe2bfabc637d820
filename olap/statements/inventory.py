"""Walk over all that a transaction sees, for the tables that list it."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from olap.errors import DataError, NotSupportedError, ProgrammingError
from olap.plan.nodes import Query
from olap.statements.describing import Described, columns_of, stored_column
from olap.statements.entries import INNER_PREFIX, table_behind
from olap.statements.namespace import Snapshot
from olap.statements.paths import MAIN, split_path
from olap.statements.stores import TEMPORARY, Changes
from olap.storage.schema import Entry, Relation, TableEntry, ViewEntry


class Item(NamedTuple):
    changes: Changes | None  # a registered frame has neither this nor an entry
    entry: Entry | None
    database: str
    schema: str
    name: str

    @property
    def path(self) -> tuple[str, str, str]:
        return self.database, self.schema, self.name

    @property
    def is_temporary(self) -> bool:
        return self.database == TEMPORARY

    @property
    def table(self) -> TableEntry | None:
        """The table itself, or the one that holds a materialized view's rows."""
        if not self.changes or not isinstance(self.entry, Relation):
            return None
        if isinstance(self.entry, ViewEntry):
            return None
        return table_behind(self.entry, self.changes.transaction)

    @property
    def comment(self) -> str | None:
        if isinstance(self.entry, ViewEntry):
            return self.entry.comment
        return self.table.schema.comment if self.table else None


class Inventory(NamedTuple):
    snapshot: Snapshot
    select_all: Callable[[tuple[str, ...]], Query]

    def items(self) -> list[Item]:
        return [item for changes in self.snapshot.all_changes() for item in visible_items(changes)]

    def relations(self) -> list[Item]:
        frames = list(self.snapshot.namespace.frames.values())
        items = [item for item in self.items() if isinstance(item.entry, Relation)]
        items += [Item(None, None, TEMPORARY, MAIN, frame.name) for frame in frames]
        return sorted(items, key=lambda item: item.path)

    def schemas(self) -> Iterator[tuple[str, str]]:
        for changes in self.snapshot.all_changes():
            if changes.owner.name != TEMPORARY:
                yield from ((changes.owner.name, schema) for schema in changes.schemas())

    def columns(self, item: Item) -> list[Described]:
        """None for a view whose query no longer binds."""
        if table := item.table:
            return [stored_column(table.schema, each) for each in table.schema.declared_columns]
        query = self.query_of(item)
        return [Described(*each[:2]) for each in columns_of(query)] if query else []

    def query_of(self, item: Item) -> Query | None:
        namespace = self.snapshot.namespace
        if item.path in namespace.being_listed:  # a view of this very listing
            return None
        namespace.being_listed.add(item.path)
        try:
            return self.select_all(item.path)
        except (ProgrammingError, NotSupportedError, DataError):
            return None
        finally:
            namespace.being_listed.discard(item.path)


def items_in(changes: Changes) -> list[Item]:
    return _items(changes, changes.transaction.entries)


def visible_items(changes: Changes) -> list[Item]:
    """With those of the cluster."""
    return _items(changes, changes.visible)


def _items(changes: Changes, entries: Mapping[str, Entry]) -> list[Item]:
    items = [
        Item(changes, entry, changes.owner.name, *split_path(entry.name)[:2])
        for entry in entries.values()
        if not entry.name.startswith(INNER_PREFIX)
    ]
    return sorted(items, key=lambda item: item.path)
