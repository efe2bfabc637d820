"""The names that one connection sees, and the transaction in which it changes them.

Registered frames and temporary views are the connection's own, and hide the database's views.
"""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from olap.binder.catalog import View
from olap.errors import ProgrammingError
from olap.formats.arguments import unknown
from olap.plan.table import Table
from olap.sql.syntax_statements import CreateView, DropView
from olap.statements.database import Database

_PERMANENT = {("main",), ("memory",), ("memory", "main")}
_TEMPORARY = {("main",), ("temp",), ("temp", "main")}


@dataclass(frozen=True, slots=True)
class _Transaction:
    snapshot: Mapping[str, View]
    views: dict[str, View]
    temporary_views: dict[str, View]


class Namespace:
    def __init__(self, database: Database, frames: ChainMap[str, Table]) -> None:
        self.frames = frames  # a cursor's own, then those of the connection that it came from
        self._database = database
        self._temporary_views: dict[str, View] = {}
        self._transaction: _Transaction | None = None

    @property
    def in_transaction(self) -> bool:
        return self._transaction is not None

    def find(self, name: tuple[str, ...]) -> Table | View | None:
        schema, key = _split(name)
        views, temporary_views = self._views()
        if not schema or schema in _TEMPORARY:
            own = temporary_views.get(key) or self.frames.get(key)
            if own is not None:
                return own
        return views.get(key) if not schema or schema in _PERMANENT else None

    def names(self) -> list[str]:
        groups: list[Mapping[str, Table | View]] = [self.frames, *self._views()]
        return [entry.name for group in groups for entry in list(group.values())]

    def register(self, frame: Table) -> None:
        if frame.name.lower() in self._views()[1]:
            raise ProgrammingError(f'there is a temporary view "{frame.name}". Drop it first')
        self.frames[frame.name.lower()] = frame

    def unregister(self, name: str) -> None:
        self.frames.maps[0].pop(name.lower(), None)

    def create_view(self, command: CreateView, view: View) -> None:
        schema, key = _split(command.name.parts)
        temporary = command.temporary or schema[:1] == ("temp",)
        if schema and schema not in (_TEMPORARY if temporary else _PERMANENT):
            raise ProgrammingError(f'cannot create this view in "{".".join(schema)}"')
        with self._changing() as transaction:
            views = transaction.temporary_views if temporary else transaction.views
            if temporary and key in self.frames and not command.if_not_exists:
                raise ProgrammingError(f'there is a frame "{view.name}". Unregister it first')
            if key in views or (temporary and key in self.frames):
                if command.if_not_exists:
                    return
                if not command.or_replace:
                    raise ProgrammingError(
                        f'view "{view.name}" already exists. CREATE OR REPLACE VIEW replaces it'
                    )
            views[key] = view

    def drop_view(self, command: DropView) -> None:
        key = command.name.parts[-1].lower()
        with self._changing() as transaction:
            found = self.find(command.name.parts)
            if found is None:
                if not command.if_exists:
                    raise unknown("there is no view", ".".join(command.name.parts), self.names())
            elif found is transaction.temporary_views.get(key):
                del transaction.temporary_views[key]
            elif found is transaction.views.get(key):
                del transaction.views[key]
            else:
                raise ProgrammingError(f'"{found.name}" is a frame, which unregister() removes')

    def begin(self) -> None:
        self._begin()

    def commit(self) -> None:
        transaction = self._end("commit")
        self._database.commit(transaction.snapshot, transaction.views)
        self._temporary_views = transaction.temporary_views

    def rollback(self) -> None:
        self._end("roll back")

    def _begin(self) -> _Transaction:
        if self._transaction:
            raise ProgrammingError("a transaction is already open")
        snapshot = self._database.views
        self._transaction = _Transaction(snapshot, dict(snapshot), dict(self._temporary_views))
        return self._transaction

    def _end(self, verb: str) -> _Transaction:
        transaction, self._transaction = self._transaction, None
        if transaction is None:
            raise ProgrammingError(f"there is no transaction to {verb}")
        return transaction

    def _views(self) -> tuple[Mapping[str, View], Mapping[str, View]]:
        if transaction := self._transaction:
            return transaction.views, transaction.temporary_views
        return self._database.views, self._temporary_views

    @contextmanager
    def _changing(self) -> Iterator[_Transaction]:
        """The open transaction, or else one that lasts for a single change."""
        if self._transaction:
            yield self._transaction
            return
        try:
            yield self._begin()
            self.commit()
        finally:
            self._transaction = None


def _split(name: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
    return tuple(part.lower() for part in name[:-1]), name[-1].lower()
