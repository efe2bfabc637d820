"""Lead a statement that changes the database to its store, and to the function that does it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

from olap.binder import bind_query
from olap.binder.catalog import Environment
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.formats.arguments import unknown
from olap.formats.csv_rejects import RejectsTable
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.nodes import Query
from olap.plan.table import Table
from olap.sql import syntax
from olap.sql import syntax_tables as commands
from olap.sql.syntax_alterations import AlterTable, ChangePartitions, ModifyQuery
from olap.sql.syntax_statements import CreateView, DropView
from olap.statements import creating, indexing, mutations, partitions
from olap.statements.altering import alter_table
from olap.statements.cluster_engines import require_alterable
from olap.statements.clusters import inserting, require_own_entry, require_own_rows
from olap.statements.common_writes import after_writes
from olap.statements.context import Context
from olap.statements.depth import with_room
from olap.statements.entries import kind_of, table_behind
from olap.statements.materialized_views import (
    create_materialized_view,
    drop_materialized_view,
    modify_query,
)
from olap.statements.namespace import Snapshot
from olap.statements.paths import split_path
from olap.statements.rewriting import current
from olap.statements.rows import LazyRows, StoredRows
from olap.statements.stores import TEMPORARY, Changes
from olap.statements.writing import destination
from olap.storage.schema import (
    ColumnSchema,
    Entry,
    MaterializedViewEntry,
    Relation,
    TableEntry,
    ViewEntry,
)

_Create: TypeAlias = commands.CreateTable | CreateView
_New = TypeVar("_New", commands.CreateTable, CreateView, commands.CreateMaterializedView)
_Drop: TypeAlias = commands.DropTable | DropView | commands.DropMaterializedView
Change: TypeAlias = (
    _Create
    | _Drop
    | commands.RowChange
    | commands.CreateMaterializedView
    | AlterTable
    | commands.RenameTables
    | commands.ExchangeTables
    | commands.CreateIndex
    | commands.DropIndex
    | syntax.Query  # one that `holds_write`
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
    environment: Environment
    context_for: Callable[[Changes], Context]

    def run(self, command: Change) -> int | StoredRows | None:
        """The statement's rows, or how many it changed, if it reports either."""
        match command:
            case syntax.Query():
                with self.snapshot.statement():
                    return self._rows_of(after_writes(command, self._rows_of))
            case commands.CreateTable():
                return self._create_table(command)
            case CreateView():
                changes, command = self._placed(command)
                with self._changing(changes) as context:
                    creating.create_view(context, command)
            case commands.CreateMaterializedView():
                changes, command = self._placed(command)
                with self._changing(changes) as context:
                    create_materialized_view(context, command)
            case commands.DropTable() | DropView() | commands.DropMaterializedView():
                self._drop(command)
            case AlterTable():
                self._alter(command)
            case commands.RenameTables():
                with self.snapshot.statement():
                    for name, new_name in command.renames:
                        self._rename(name, new_name)
            case commands.ExchangeTables():
                changes, first = self._entry(command.first, "table")
                store, second = self._entry(command.second, "table")
                with self._changing(_same(changes, store)) as context:
                    creating.exchange(context, first, second)
            case commands.Truncate(if_exists=True) if self._is_missing(command.table):
                pass
            case commands.CreateIndex():
                changes, table = self.table(command.table)
                with self._changing(changes) as context:
                    indexing.create_index(context, table, command)
            case commands.DropIndex():
                self._drop_index(command)
            case _:
                return self._change_rows(command)
        return None

    def insert_many(
        self,
        command: commands.Insert,
        values: commands.InsertedValues,
        environments: Iterable[Environment],
    ) -> int:
        with self._writing(command) as (context, table):
            count = mutations.insert_many(context, table, command, values, environments)
        assert isinstance(count, int)
        return count

    def inserted_columns(self, command: commands.Insert) -> list[ColumnSchema]:
        changes, table = self.any_table(command.table)
        return destination(self.context_for(changes), table).listed(command.columns)

    def insert_table(self, command: commands.Insert, rows: Table, omitted: Sequence[str]) -> int:
        with self._writing(command) as (context, table):
            return mutations.insert_table(context, table, command, rows, omitted)

    def table(self, name: syntax.Name) -> tuple[Changes, TableEntry]:
        """The table that holds the rows under this name, and its store."""
        changes, table = self.any_table(name)
        try:
            require_own_rows(changes, table, "this statement")
        except Error as error:
            raise error.at(self.source, *name.span) from None
        return changes, table

    def any_table(self, name: syntax.Name) -> tuple[Changes, TableEntry]:
        """The same, but the rows may be a cluster's."""
        changes, entry = self._located(name, "table")
        if isinstance(entry, ViewEntry):
            raise self._error(f'"{entry.name}" is a view, and has no rows of its own', name)
        return changes, table_behind(entry, changes.transaction)

    def query_of(self, command: commands.RowChange | syntax.Query) -> Query:
        """For EXPLAIN: the query that finds or makes the rows. Nothing is changed."""

        def refuse(_: object) -> StoredRows:
            raise NotSupportedError("EXPLAIN of a write inside a WITH clause is not supported")

        write = after_writes(command, refuse) if isinstance(command, syntax.Query) else command
        assert not isinstance(write, syntax.Query)
        changes, table = self._written_table(write)
        return mutations.query_behind(self.context_for(changes), table, write)

    def _change_rows(self, command: commands.RowChange) -> int | StoredRows:
        with self._writing(command) as (context, table):
            return mutations.change_rows(context, table, command)

    def _rows_of(self, command: commands.RowChange | syntax.Query) -> StoredRows:
        if isinstance(command, syntax.Query):
            query = with_room(lambda: bind_query(command, self.source, self.environment))
            return StoredRows.of(LazyRows.of(query, self.snapshot.namespace.runner))
        result = self._change_rows(command)
        return StoredRows.of_count(result) if isinstance(result, int) else result

    def _create_table(self, command: commands.CreateTable) -> int | None:
        changes, command = self._placed(command)
        is_skipped = command.if_not_exists and changes.transaction.entries.get(
            command.name.parts[-1].lower()
        )
        with self._changing(changes) as context, self.snapshot.statement():
            if command.query and commands.holds_write(command.query) and not is_skipped:
                query = after_writes(command.query, self._rows_of)
                if not isinstance(query, syntax.Query):
                    raise self._error("a table is made from a query, and not from a write", query)
                command = replace(command, query=query)
            model = self.any_table(command.model)[1] if command.model else None
            count = creating.create_table(context, command, model)
        return count if command.query else None

    def _drop_index(self, command: commands.DropIndex) -> None:
        *qualifier, name = command.name.parts
        searched: list[tuple[Changes, list[Entry], str]]
        if command.table:
            changes, table = self.table(command.table)
            searched = [(changes, [table], split_path(table.name).schema)]
        else:
            searched = [
                (store, list(store.transaction.entries.values()), place.schema)
                for place in self.snapshot.places(qualifier)
                if (store := self.snapshot.changes_in(place.database))
            ]
        for changes, entries, schema in searched:
            if tables := indexing.tables_with_index(entries, schema, name):
                if len(tables) > 1:
                    message = f'several tables have an index "{name}". Name one with ON'
                    raise self._error(message, command.name)
                with self._changing(changes) as context:
                    return indexing.drop_index(context, tables[0], name)
        if not command.if_exists:
            raise self._error(f'there is no index "{name}"', command.name)

    def _alter(self, command: AlterTable) -> None:
        if command.if_exists and self._is_missing(command.table):
            return
        match self._entry(command.table, "table"), command.alterations:
            case (changes, MaterializedViewEntry() as view), (ModifyQuery() as modification,):
                with self._changing(changes) as context:
                    return modify_query(context, view, modification)
        changes, table = self.any_table(command.table)
        with self._changing(changes) as context:
            for change in command.alterations:
                table = current(context, table.id)
                require_alterable(changes, table, change)
                if isinstance(change, ChangePartitions) and change.other:
                    store, other = self.table(change.other)
                    _same(changes, store)
                    partitions.transfer_partitions(context, table, other, change)
                else:
                    alter_table(context, table, change)

    def _rename(self, name: syntax.Name, new_name: syntax.Name) -> None:
        changes, entry = self._entry(name, "table")
        is_temporary = changes.owner.name == TEMPORARY
        home = self.snapshot.temporary_home if is_temporary else self.snapshot.home
        store, stored = home(new_name.parts)
        with self._changing(_same(changes, store)) as context:
            creating.rename(context, entry, stored)

    def _drop(self, command: _Drop) -> None:
        if command.if_exists and self._is_missing(command.name):
            return
        if isinstance(frame := self.snapshot.frame(command.name.parts), RejectsTable):
            return self.snapshot.namespace.unregister(frame.name)
        wanted = _DROPPED_KINDS[type(command)]
        changes, entry = self._entry(command.name, wanted)
        with self._changing(changes) as context:
            if isinstance(entry, MaterializedViewEntry):
                drop_materialized_view(context, entry)
            elif (kind := kind_of(entry)) == wanted or (wanted == "table" and speaks_clickhouse()):
                creating.drop(context, entry)
            else:
                message = f'"{entry.name}" is a {kind}. DROP {kind.upper()} drops it'
                raise self._error(message, command.name)

    def _placed(self, command: _New) -> tuple[Changes, _New]:
        """The store in which something new goes, and the command with its name there."""
        name, is_view = command.name, isinstance(command, commands.CreateMaterializedView)
        is_temporary = (
            not isinstance(command, commands.CreateMaterializedView) and command.temporary
        )
        home = self.snapshot.temporary_home if is_temporary else self.snapshot.home
        try:
            changes, stored = home(name.parts)
        except Error as error:
            raise error.at(self.source, *name.span) from None
        if is_view and changes.owner.name == TEMPORARY:
            raise self._error("a materialized view cannot be temporary", name)
        return changes, replace(command, name=replace(name, parts=(stored,)))

    def _is_missing(self, name: syntax.Name) -> bool:
        return self.snapshot.locate(name.parts) is None and self.snapshot.frame(name.parts) is None

    def _entry(self, name: syntax.Name, wanted: str) -> tuple[Changes, Relation]:
        changes, entry = self._located(name, wanted)
        require_own_entry(changes, entry)
        return changes, entry

    def _located(self, name: syntax.Name, wanted: str) -> tuple[Changes, Relation]:
        if located := self.snapshot.locate(name.parts):
            return located
        if (frame := self.snapshot.frame(name.parts)) is not None:
            message = f'"{frame.name}" is a frame, which SQL cannot change. unregister() removes it'
            raise self._error(message, name)
        error = unknown(f"there is no {wanted}", ".".join(name.parts), self.snapshot.names())
        raise error.at(self.source, *name.span)

    def _error(self, message: str, node: syntax.Node) -> Error:
        return ProgrammingError(message).at(self.source, *node.span)

    def _written_table(self, command: commands.RowChange) -> tuple[Changes, TableEntry]:
        only_adds = isinstance(command, commands.Insert) and not command.on_conflict
        return (self.any_table if only_adds else self.table)(command.table)

    @contextmanager
    def _writing(self, command: commands.RowChange) -> Iterator[tuple[Context, TableEntry]]:
        changes, table = self._written_table(command)
        with self._changing(changes) as context, inserting(context, table) as context:
            yield context, table

    @contextmanager
    def _changing(self, changes: Changes) -> Iterator[Context]:
        context = self.context_for(changes)
        with changes.transaction.statement():
            yield context
            context.require_no_interrupt()


def _same(first: Changes, second: Changes) -> Changes:
    if first is not second:
        raise NotSupportedError(
            f'this is not supported between "{first.owner.name}" and "{second.owner.name}",'
            " which are stored apart"
        )
    return first
