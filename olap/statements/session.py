"""One connection's statements: each is parsed, bound, and then run or handed back as a query."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from olap.binder import bind_constant, bind_query
from olap.binder.catalog import Environment
from olap.errors import ProgrammingError
from olap.execution import fold
from olap.plan.expressions import Literal
from olap.plan.nodes import Query
from olap.plan.printing import format_plan
from olap.plan.table import Table
from olap.sql import syntax, syntax_tables
from olap.sql import syntax_statements as commands
from olap.sql.parser import parse
from olap.sql.syntax_statements import ExplainMode, Statement
from olap.sql.walking import nodes_in
from olap.statements.catalog import StatementCatalog, Variables
from olap.statements.changing import Change, Changer
from olap.statements.context import Context
from olap.statements.database import Database
from olap.statements.deferred import deferred_rows
from olap.statements.depth import with_room
from olap.statements.describing import describe, show_tables
from olap.statements.namespace import Namespace, Snapshot
from olap.statements.rows import NO_ROWS, LazyRows, Rows, Runner, StoredRows
from olap.types import VARCHAR


class Session:
    def __init__(self, database: Database, frames: ChainMap[str, Table]) -> None:
        database.attach()
        self._database = database
        self.runner = Runner(database)
        self.namespace = Namespace(database, frames, self.runner)

    def branch(self) -> Session:
        """Another session on the same database, which also sees this one's frames."""
        return Session(self._database, self.namespace.frames.new_child())

    def close(self) -> None:
        if not self.runner.is_closed:
            self.runner.is_closed = True
            self.runner.interrupt()
            try:
                self.namespace.close()
            finally:
                self._database.detach()

    def parse(self, text: str) -> list[Statement]:
        return with_room(lambda: parse(text))

    def run(
        self, statement: Statement, parameters: Mapping[str, Literal], variables: Variables
    ) -> Rows:
        """Carry out a statement. A query is only bound: it runs when its rows are asked for."""
        match command := statement.command:
            case commands.Reset():
                self._database.reset(".".join(command.name.parts))
            case commands.Begin():
                self.namespace.begin()
            case commands.Commit():
                self.namespace.commit()
            case commands.Rollback():
                self.namespace.rollback()
            case syntax_tables.Optimize():
                self._optimize(command, statement.source, variables)
            case syntax_tables.Checkpoint():
                self._checkpoint()
            case _:
                return self._run_in_snapshot(statement, parameters, variables)
        return NO_ROWS

    def defer(
        self, statement: Statement, parameters: Mapping[str, Literal], variables: Variables
    ) -> Rows:
        """Like `run`, but a query reads its tables as they are when its rows are asked for."""
        if not isinstance(statement.command, syntax.Query):
            return self.run(statement, parameters, variables)
        bind = partial(_bind, statement.command, statement.source, parameters)
        return deferred_rows(bind, self.namespace, variables, self.runner)

    def run_many(
        self,
        statement: Statement,
        parameter_sets: Iterable[Mapping[str, Literal]],
        variables: Variables,
    ) -> Rows:
        """Run a statement with each set. Values that read no table go in as one insert."""
        match command := statement.command:
            case syntax_tables.Insert(rows=syntax_tables.InsertedValues() as values) if not any(
                isinstance(node, syntax.Query) for node in nodes_in(values)
            ):
                with self.namespace.snapshot() as snapshot:
                    shared = Environment(StatementCatalog(snapshot, variables), fold)
                    each = (replace(shared, parameters=given) for given in parameter_sets)
                    changer = self._changer(snapshot, statement.source, shared)
                    return StoredRows.of_count(changer.insert_many(command, values, each))
        last: Rows = NO_ROWS
        for parameters in parameter_sets:
            rows = self.run(statement, parameters, variables)
            last = StoredRows(rows.fields, rows.to_table())
        return last

    def _run_in_snapshot(
        self, statement: Statement, parameters: Mapping[str, Literal], variables: Variables
    ) -> Rows:
        command, source = statement.command, statement.source
        with self.namespace.snapshot() as snapshot:
            catalog = StatementCatalog(snapshot, variables)
            environment = Environment(catalog, fold, parameters)
            match command:
                case syntax.Query():
                    return LazyRows.of(_bind(command, source, parameters, catalog), self.runner)
                case commands.Explain():
                    query = _bind(command.query, source, parameters, catalog)
                    key, text = command.mode.lower(), self._explain(command.mode, query)
                    return StoredRows.of_texts({"explain_key": [key], "explain_value": [text]})
                case commands.Describe():
                    return describe(_bind(command.query, source, parameters, catalog))
                case syntax_tables.ShowTables():
                    return show_tables(snapshot.names())
                case commands.Set():
                    value = with_room(partial(bind_constant, command.value, source, environment))
                    self._set(".".join(command.name.parts), value)
                    return NO_ROWS
            assert isinstance(command, Change)
            count = self._changer(snapshot, source, environment).run(command)
            return NO_ROWS if count is None else StoredRows.of_count(count)

    def _changer(self, snapshot: Snapshot, source: str, environment: Environment) -> Changer:
        context_for = partial(
            Context,
            database=self._database,
            runner=self.runner,
            source=source,
            environment=environment,
            interrupts=self.runner.interrupts,
        )
        return Changer(snapshot, source, context_for)

    def _optimize(self, command: syntax_tables.Optimize, source: str, variables: Variables) -> None:
        check = partial(self.runner.require_no_interrupt, self.runner.interrupts)
        with self.namespace.snapshot() as snapshot:
            environment = Environment(StatementCatalog(snapshot, variables), fold)
            changes, table = self._changer(snapshot, source, environment).table(command.table)
            owner = changes.owner
            owner.require_writable()
            if self.namespace.in_transaction:
                with changes.transaction.statement():
                    owner.maintenance.optimize(changes.transaction, table.id, command.final, check)
                return
        # With no snapshot held, it can commit merge by merge and give the old parts' space back.
        owner.maintenance.optimize(None, table.id, command.final, check)

    def _checkpoint(self) -> None:
        check = partial(self.runner.require_no_interrupt, self.runner.interrupts)
        for stored in filter(None, (self._database.stored, self.namespace.temporary_store)):
            stored.maintenance.checkpoint(check)

    def _explain(self, mode: ExplainMode, query: Query) -> str:
        match mode:
            case ExplainMode.PLAN:
                return with_room(lambda: format_plan(self.runner.optimize(query).plan))
            case ExplainMode.PIPELINE:
                return self.runner.explain_pipelines(query)
            case ExplainMode.ANALYZE:
                return self.runner.analyze(query)

    def _set(self, name: str, value: Literal) -> None:
        # The physical form of any other type would pass for a number: 1.5 is held as 15.
        if value.value is None or not (value.type.is_integer or value.type == VARCHAR):
            raise ProgrammingError(f"{name} must be set to a whole number or a string")
        self._database.set(name, value.value)


def _bind(
    query: syntax.Query, source: str, parameters: Mapping[str, Literal], catalog: StatementCatalog
) -> Query:
    return with_room(lambda: bind_query(query, source, Environment(catalog, fold, parameters)))
