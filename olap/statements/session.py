"""One connection's statements: each is parsed, bound, and then run or handed back as a query."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from olap.binder.literals import bind_value, bind_written_number
from olap.dialects import Dialect
from olap.errors import ProgrammingError
from olap.functions.surroundings import surrounded_by
from olap.late import on_first_use
from olap.plan.expressions import Expression
from olap.plan.table import Table
from olap.sql import syntax, syntax_tables
from olap.sql import syntax_statements as commands
from olap.sql.syntax_statements import Statement
from olap.sql.syntax_tables import holds_write
from olap.statements import options
from olap.statements.catalog import StatementCatalog, Variables, no_variables
from olap.statements.database import Database, folder_of, name_for
from olap.statements.namespace import Namespace, Place, Snapshot
from olap.statements.paths import MAIN
from olap.statements.prepared import PreparedStatements
from olap.statements.rows import NO_ROWS, Rows, Runner, StoredRows
from olap.statements.running import Running
from olap.storage.schema import ColumnSchema

with on_first_use():
    from olap.statements.deferred import deferred_rows
    from olap.statements.exporting import import_database
    from olap.statements.optimizing import request_of

Parameters: TypeAlias = Mapping[str, Expression]
# INSTALL or LOAD. What an extension registers is for the layer above to say.
Extender: TypeAlias = Callable[["Session", commands.Install | commands.Load], None]


class Session:
    def __init__(
        self, database: Database, frames: ChainMap[str, Table], extend: Extender, dialect: Dialect
    ) -> None:
        database.add_session()
        self.database = database
        self.runner = Runner(database)
        self.namespace = Namespace(database, frames, self.runner, dialect)
        self._extend = extend
        self._prepared = PreparedStatements()

    def branch(self) -> Session:
        """Another session on the same database, which also sees this one's frames."""
        namespace = self.namespace
        return Session(self.database, namespace.frames.new_child(), self._extend, namespace.dialect)

    def close(self) -> None:
        if not self.runner.is_closed:
            self.runner.is_closed = True
            self.runner.interrupt()
            try:
                self.namespace.close()
            finally:
                self.database.remove_session()

    def parse(self, text: str) -> Sequence[Statement]:
        return self.database.texts.parse(text, self.namespace.dialect)

    def run(self, statement: Statement, parameters: Parameters, variables: Variables) -> Rows:
        """Carry out a statement. A query is only bound: it runs when its rows are asked for."""
        if statement.settings:
            with self.namespace.preferring(statement.settings):
                return self.run(replace(statement, settings=()), parameters, variables)
        with surrounded_by(self.namespace.surroundings()), self.runner.progress_bar:
            return self._run(statement, parameters or _constants(statement), variables) or NO_ROWS

    def defer(self, statement: Statement, parameters: Parameters, variables: Variables) -> Rows:
        """Like `run`, but a query reads its tables as they are when its rows are asked for."""
        query = statement.command
        if statement.settings or not isinstance(query, syntax.Query) or holds_write(query):
            return self.run(statement, parameters, variables)
        with surrounded_by(self.namespace.surroundings()):
            parameters = parameters or _constants(statement)
            return deferred_rows(query, statement.source, parameters, self.namespace, variables)

    def run_many(
        self, statement: Statement, parameter_sets: Iterable[Parameters], variables: Variables
    ) -> Rows:
        """Run a statement with each set. Values that read no table go in as one insert."""
        if statement.settings:
            with self.namespace.preferring(statement.settings):
                return self.run_many(replace(statement, settings=()), parameter_sets, variables)
        match command := statement.command:
            case syntax_tables.Insert(
                rows=syntax_tables.InsertedValues() as values, can_be_batched=True
            ):
                namespace = self.namespace
                with surrounded_by(namespace.surroundings()), namespace.snapshot() as snapshot:
                    running = _running(snapshot, statement, {}, variables)
                    shared = running.environment
                    each = (replace(shared, parameters=given) for given in parameter_sets)
                    return StoredRows.of_count(running.changer().insert_many(command, values, each))
        last, changed = NO_ROWS, 0
        for parameters in parameter_sets:
            rows = self.run(statement, parameters, variables)
            last = rows if isinstance(rows, StoredRows) else StoredRows.of(rows)
            if last.changed is not None:
                changed += last.changed
                last = StoredRows.of_count(changed)
        return last

    def received_columns(self, statement: Statement) -> Sequence[ColumnSchema]:
        """Those that an insert, whose rows are to follow, takes values for."""
        assert isinstance(statement.command, syntax_tables.Insert)
        with surrounded_by(self.namespace.surroundings()), self.namespace.snapshot() as snapshot:
            running = _running(snapshot, statement, {}, no_variables)
            return running.changer().inserted_columns(statement.command)

    def insert_received(self, statement: Statement, rows: Table, omitted: Sequence[str]) -> int:
        """Run such an insert. `mutations.insert_table` explains the arguments."""
        assert isinstance(statement.command, syntax_tables.Insert)
        with surrounded_by(self.namespace.surroundings()), self.namespace.snapshot() as snapshot:
            running = _running(snapshot, statement, {}, no_variables)
            return running.changer().insert_table(statement.command, rows, omitted)

    def _run(
        self, statement: Statement, parameters: Parameters, variables: Variables
    ) -> Rows | None:
        """The statements that need no snapshot, or must not hold one throughout."""
        namespace = self.namespace
        start = partial(_running, statement=statement, parameters=parameters, variables=variables)
        match command := statement.command:
            case commands.Begin():
                namespace.begin().read_only = command.read_only
            case commands.Commit():
                namespace.commit()
            case commands.Rollback():
                namespace.rollback()
            case commands.Reset(is_global=True):
                self.database.reset(".".join(command.name.parts))
            case commands.Reset():
                options.reset_own(namespace, ".".join(command.name.parts))
            case commands.Use():
                options.use(namespace, [command.name.parts])
            case commands.Prepare():
                with namespace.snapshot() as snapshot:
                    self._prepared.add(command, start(snapshot))
            case commands.Execute() | commands.Explain(command=commands.Execute()):
                with namespace.snapshot() as snapshot:
                    statement, arguments = self._prepared.resolve(command, start(snapshot))
                with namespace.preferring(statement.settings):
                    return self._run(statement, arguments, variables)
            case commands.Deallocate():
                self._prepared.remove(command.name)
            case syntax_tables.Optimize():
                self._optimize(command, start)
            case syntax_tables.Checkpoint():
                self._checkpoint()
            case commands.Vacuum():
                with namespace.snapshot() as snapshot:
                    start(snapshot).require_columns(command.table, command.columns)
                self._checkpoint()
            case commands.Attach():
                self._attach(command)
            case commands.Detach():
                self._detach(command)
            case commands.ImportDatabase():
                self._import(command.folder)
            case commands.Install() | commands.Load():
                self.database.require_no_fence("load extensions")
                self._extend(self, command)
            case _:
                with namespace.snapshot() as snapshot:
                    return start(snapshot).run(command)
        return None

    def _optimize(
        self, command: syntax_tables.Optimize, start: Callable[[Snapshot], Running]
    ) -> None:
        check = partial(self.runner.require_no_interrupt, self.runner.interrupts)
        with self.namespace.snapshot() as snapshot:
            changer = start(snapshot).changer()
            changes, table = changer.table(command.table)
            owner = changes.owner
            if (request := request_of(changer.context_for(changes), table, command)) is None:
                return
            if self.namespace.in_transaction:
                with changes.transaction.statement():
                    owner.maintenance.optimize(changes.transaction, table.id, request, check)
                return
        # With no snapshot held, it can commit merge by merge and give the old parts' space back.
        owner.maintenance.optimize(None, table.id, request, check)

    def _checkpoint(self) -> None:
        self.namespace.require_writer()
        check = partial(self.runner.require_no_interrupt, self.runner.interrupts)
        for stored in filter(
            None, (*self.database.stores.values(), self.namespace.temporary_store)
        ):
            stored.maintenance.checkpoint(check)

    def _attach(self, command: commands.Attach) -> None:
        folder = folder_of(command.path, bool(command.read_only))
        inherited = folder is not None and self.database.stored.store.read_only
        read_only = inherited if command.read_only is None else command.read_only
        name = name_for(folder) if command.name is None else command.name
        if not (command.if_not_exists and name.lower() in self.database.stores):
            self.database.attach(name, folder, read_only)

    def _detach(self, command: commands.Detach) -> None:
        store = self.database.stores.get(command.name.lower())
        if store is None:
            if not command.if_exists:
                raise ProgrammingError(f'there is no database "{command.name}"')
        elif store is self.database.stored:
            raise ProgrammingError(f'"{store.name}" was opened by connect(), and stays attached')
        elif store.name == self.namespace.current.database:
            raise ProgrammingError(f'"{store.name}" is the current database. USE another first')
        elif self.namespace.in_transaction:
            raise ProgrammingError("a database cannot be detached inside a transaction")
        else:
            self.database.detach(store)

    def _import(self, folder: str) -> None:
        """All or nothing, and the script's settings do not outlast it."""

        def run(script: str) -> None:
            for statement in self.parse(script):
                if isinstance(statement.command, _NOT_IMPORTED):
                    error = ProgrammingError("this statement cannot be part of an export")
                    raise error.at(script, *statement.command.span)
                if isinstance(view := statement.command, commands.CreateView):
                    # It may read a frame, or a table that had been dropped.
                    statement = replace(statement, command=replace(view, is_checked=False))
                self.run(statement, {}, no_variables).to_table()

        namespace = self.namespace
        path, preferences, dialect = namespace.search_path, namespace.preferences, namespace.dialect
        namespace.dialect = Dialect.DUCKDB  # that of every export
        namespace.search_path = (Place(namespace.current.database, MAIN),)
        namespace.preferences = preferences.new_child()
        try:
            with namespace.one_statement() as snapshot:
                import_database(snapshot, folder, run)
        finally:
            namespace.search_path, namespace.preferences, namespace.dialect = (
                path,
                preferences,
                dialect,
            )


_NOT_IMPORTED = (commands.Begin, commands.Commit, commands.Rollback, commands.ImportDatabase)


def _constants(statement: Statement) -> Parameters:
    return {
        key: bind_written_number(each.text)
        if isinstance(each, syntax.Number)
        else bind_value(each.value)
        for key, each in statement.constants
    }


def _running(
    snapshot: Snapshot, statement: Statement, parameters: Parameters, variables: Variables
) -> Running:
    catalog = StatementCatalog(snapshot, variables)
    return Running(snapshot, statement.source, catalog.environment(parameters))
