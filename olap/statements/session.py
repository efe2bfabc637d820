"""One connection's statements: each is parsed, bound, and then run or handed back as a query."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping

from olap.binder import bind_constant, bind_query
from olap.binder.catalog import Environment, View
from olap.errors import ProgrammingError
from olap.execution import fold
from olap.plan.expressions import Literal
from olap.plan.nodes import Query
from olap.plan.printing import format_plan
from olap.plan.table import Table
from olap.sql import syntax
from olap.sql import syntax_statements as commands
from olap.sql.parser import parse
from olap.sql.syntax_statements import ExplainMode, Statement
from olap.statements.catalog import StatementCatalog, Variables
from olap.statements.database import Database
from olap.statements.depth import with_room
from olap.statements.namespace import Namespace
from olap.statements.rows import NO_ROWS, LazyRows, Rows, Runner, StoredRows
from olap.types import VARCHAR


class Session:
    def __init__(self, database: Database, frames: ChainMap[str, Table]) -> None:
        database.attach()
        self._database = database
        self.namespace = Namespace(database, frames)
        self.runner = Runner(database)

    def branch(self) -> Session:
        """Another session on the same database, which also sees this one's frames."""
        return Session(self._database, self.namespace.frames.new_child())

    def close(self) -> None:
        if not self.runner.is_closed:
            self.runner.is_closed = True
            self.runner.interrupt()
            self.namespace = Namespace(self._database, ChainMap())
            self._database.detach()

    def parse(self, text: str) -> list[Statement]:
        return with_room(lambda: parse(text))

    def run(
        self, statement: Statement, parameters: Mapping[str, Literal], variables: Variables
    ) -> Rows:
        """Carry out a statement. A query is only bound: it runs when its rows are asked for."""
        environment = Environment(StatementCatalog(self.namespace, variables), fold, parameters)

        def bind(query: syntax.Query) -> Query:
            return with_room(lambda: bind_query(query, statement.source, environment))

        match command := statement.command:
            case syntax.Query():
                return LazyRows(bind(command), self.runner)
            case commands.Explain():
                text = self._explain(command.mode, bind(command.query))
                key = command.mode.lower()
                return StoredRows.of_texts({"explain_key": [key], "explain_value": [text]})
            case commands.Describe():
                return _describe(bind(command.query))
            case commands.CreateView():
                view = _view(command, statement.source, bind(command.query))
                self.namespace.create_view(command, view)
            case commands.DropView():
                self.namespace.drop_view(command)
            case commands.Set():
                value = with_room(
                    lambda: bind_constant(command.value, statement.source, environment)
                )
                self._set(".".join(command.name.parts), value)
            case commands.Reset():
                self._database.reset(".".join(command.name.parts))
            case commands.Begin():
                self.namespace.begin()
            case commands.Commit():
                self.namespace.commit()
            case commands.Rollback():
                self.namespace.rollback()
        return NO_ROWS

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


def _view(command: commands.CreateView, source: str, bound: Query) -> View:
    name = command.name.parts[-1]
    if len(command.column_names) > len(bound.names):
        raise ProgrammingError(
            f'view "{name}" names {len(command.column_names)} columns,'
            f" but its query has {len(bound.names)}"
        )
    return View(name, command.query, source, command.column_names)


def _describe(query: Query) -> Rows:
    count = len(query.names)
    return StoredRows.of_texts(
        {
            "column_name": query.names,
            "column_type": [str(column.type) for column in query.outputs],
            "null": ["YES"] * count,
            **{name: [None] * count for name in ("key", "default", "extra")},
        }
    )
