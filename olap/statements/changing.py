"""Lead a statement that changes the database to its store, and to the function that does it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from olap.binder.catalog import Environment
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.formats.arguments import unknown
from olap.sql import syntax
from olap.sql import syntax_tables as commands
from olap.sql.syntax_statements import CreateView, DropView
from olap.statements import creating, mutations, writing
from olap.statements.altering import alter_table
from olap.statements.context import Context
from olap.statements.entries import kind_of, table_behind
from olap.statements.materialized_views import create_materialized_view, drop_materialized_view
from olap.statements.namespace import Snapshot
from olap.statements.stores import PERMANENT_SCHEMAS, TEMPORARY_SCHEMAS, Changes, split_name
from olap.storage.schema import Entry, MaterializedViewEntry, TableEntry, ViewEntry

_Create: TypeAlias = commands.CreateTable | CreateView
_Drop: TypeAlias = commands.DropTable | DropView | commands.DropMaterializedView
_RowChange: TypeAlias = commands.Insert | commands.Update | commands.Delete | commands.Truncate
Change: TypeAlias = (
    _Create | _Drop | _RowChange | commands.CreateMaterializedView | commands.AlterTable
)

# What each DROP is for. As in ClickHouse, any of them drops a materialized view.
_DROPPED_KINDS = {
    commands.DropTable: "table",
    DropView: "view",
    commands.DropMaterializedView: "materialized view",
}


@dataclass(frozen=True, slots=True)
class Changer:
    """Runs one statement. If that fails, the transaction is as it was before."""

    snapshot: Snapshot
    source: str
    context_for: Callable[[Changes], Context]

    def run(self, command: Change) -> int | None:
        """The number of rows that were written or deleted, if the statement reports one."""
        match command:
            case commands.CreateTable():
                with self._changing(self._home(command)) as context:
                    count = creating.create_table(context, command)
                return count if command.query else None
            case CreateView():
                with self._changing(self._home(command)) as context:
                    creating.create_view(context, command)
            case commands.CreateMaterializedView():
                self._require_schema(command.name, PERMANENT_SCHEMAS)
                with self._changing(self.snapshot.permanent()) as context:
                    create_materialized_view(context, command)
            case commands.DropTable() | DropView() | commands.DropMaterializedView():
                self._drop(command)
            case commands.AlterTable():
                self._alter(command)
            case _:
                return self._change_rows(command)
        return None

    def insert_many(
        self,
        command: commands.Insert,
        values: commands.InsertedValues,
        environments: Iterable[Environment],
    ) -> int:
        changes, table = self.table(command.table)
        with self._changing(changes) as context:
            return writing.insert_values(context, table, command, values, environments)

    def table(self, name: syntax.Name) -> tuple[Changes, TableEntry]:
        """The table that holds the rows under this name, and its store."""
        changes, entry = self._entry(name, "table")
        if isinstance(entry, ViewEntry):
            raise self._error(f'"{entry.name}" is a view, and has no rows of its own', name)
        return changes, table_behind(entry, changes.transaction)

    def _change_rows(self, command: _RowChange) -> int:
        named = command.rows if isinstance(command, commands.Update | commands.Delete) else command
        changes, table = self.table(named.table)
        with self._changing(changes) as context:
            match command:
                case commands.Insert():
                    return writing.insert(context, table, command)
                case commands.Update():
                    return mutations.update(context, table, command)
                case commands.Delete():
                    return mutations.delete(context, table, command)
                case commands.Truncate():
                    return mutations.truncate(context, table)

    def _alter(self, command: commands.AlterTable) -> None:
        if command.if_exists and self._is_missing(command.table):
            return
        is_view = isinstance(self._entry(command.table, "table")[1], ViewEntry)
        if is_view and isinstance(command.alteration, commands.RenameTable):
            raise NotSupportedError("renaming a view is not supported")
        changes, table = self.table(command.table)
        with self._changing(changes) as context:
            alter_table(context, table, command.alteration)

    def _drop(self, command: _Drop) -> None:
        if command.if_exists and self._is_missing(command.name):
            return
        wanted = _DROPPED_KINDS[type(command)]
        changes, entry = self._entry(command.name, wanted)
        with self._changing(changes) as context:
            if isinstance(entry, MaterializedViewEntry):
                drop_materialized_view(context, entry)
            elif (kind := kind_of(entry)) == wanted:
                creating.drop(context, entry)
            else:
                message = f'"{entry.name}" is a {kind}. DROP {kind.upper()} drops it'
                raise self._error(message, command.name)

    def _home(self, command: _Create) -> Changes:
        """The store in which something new goes."""
        name = command.name
        if not command.temporary and split_name(name.parts)[0][:1] != ("temp",):
            self._require_schema(name, PERMANENT_SCHEMAS)
            return self.snapshot.permanent()
        self._require_schema(name, TEMPORARY_SCHEMAS)
        if self.snapshot.frame(name.parts) is not None:
            raise self._error(f'there is a frame "{name.parts[-1]}". Unregister it first', name)
        return self.snapshot.temporary()

    def _require_schema(self, name: syntax.Name, schemas: frozenset[tuple[str, ...]]) -> None:
        if split_name(name.parts)[0] not in schemas:
            raise self._error(f'cannot create this in "{".".join(name.parts[:-1])}"', name)

    def _is_missing(self, name: syntax.Name) -> bool:
        return self.snapshot.locate(name.parts) is None and self.snapshot.frame(name.parts) is None

    def _entry(self, name: syntax.Name, wanted: str) -> tuple[Changes, Entry]:
        if located := self.snapshot.locate(name.parts):
            return located
        if (frame := self.snapshot.frame(name.parts)) is not None:
            message = f'"{frame.name}" is a frame, which SQL cannot change. unregister() removes it'
            raise self._error(message, name)
        error = unknown(f"there is no {wanted}", ".".join(name.parts), self.snapshot.names())
        raise error.at(self.source, *name.span)

    def _error(self, message: str, node: syntax.Node) -> Error:
        return ProgrammingError(message).at(self.source, *node.span)

    @contextmanager
    def _changing(self, changes: Changes) -> Iterator[Context]:
        changes.owner.require_writable()
        context = self.context_for(changes)
        with changes.transaction.statement():
            yield context
            context.require_no_interrupt()
