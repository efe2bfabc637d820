"""Carry out one statement within one snapshot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from olap.binder import bind_constant, bind_query
from olap.binder.catalog import Environment
from olap.dialects import Dialect
from olap.errors import NotSupportedError, ProgrammingError
from olap.formats.arguments import text, unknown
from olap.functions.surroundings import speaking
from olap.late import on_first_use
from olap.plan.expressions import Literal
from olap.plan.nodes import Query
from olap.records import record
from olap.sql import clickhouse_settings, syntax, syntax_tables
from olap.sql import syntax_statements as commands
from olap.sql.queries import select_all
from olap.sql.syntax_alterations import AlterTable, RenameTable
from olap.sql.syntax_statements import ExplainMode
from olap.sql.walking import nodes_in
from olap.statements import options
from olap.statements.configuration import ENGINE_SETTINGS
from olap.statements.depth import with_room
from olap.statements.namespace import Snapshot
from olap.statements.planning import plan_query
from olap.statements.preferences import preference_key
from olap.statements.rows import LazyRows, Rows, StoredRows
from olap.statements.stores import Changes
from olap.storage.schema import ViewEntry

with on_first_use():
    from olap.statements import changing
    from olap.statements.changing import Changer
    from olap.statements.context import Context
    from olap.statements.copy_options import Options, take_format
    from olap.statements.copying_in import insert_for
    from olap.statements.copying_out import copy_to
    from olap.statements.exporting import export_database
    from olap.statements.objects import ObjectChanger
    from olap.statements.writing import destination


@record
class Running:
    snapshot: Snapshot
    source: str
    environment: Environment

    def run(self, command: commands.Command) -> Rows | None:
        namespace = self.snapshot.namespace
        match command:
            case syntax.Query() if not syntax_tables.holds_write(command):
                planned = plan_query(command, self.source, self.environment, namespace.database)
                runner = namespace.runner
                return LazyRows(
                    planned.fields, partial(planned.runnable, runner), runner, planned.as_bound
                )
            case commands.Describe() | commands.Summarize():
                embedded = syntax.Embedded(command.span, command)
                query = self.environment.catalog.embedded(embedded, self.bind)
                return LazyRows.of(query, namespace.runner)
            case commands.Explain():
                key, plan = command.mode.lower(), self._explain(command)
                return StoredRows.of_texts({"explain_key": [key], "explain_value": [plan]})
            case commands.SetSeveral():
                for each in command.settings:
                    self.run(each)
            case commands.Set(name=syntax.Name(parts=(name,))) if _is_only_clickhouses(name):
                clickhouse_settings.require_harmless(name, self.value(command.value).value)
            case syntax_tables.SwitchMerges():
                self._switch_merges(command)
            case commands.OnCluster():
                return namespace.database.require_cluster("ON CLUSTER").run_everywhere(
                    self, command
                )
            case commands.FlushDistributed():
                cluster = namespace.database.require_cluster("SYSTEM FLUSH DISTRIBUTED")
                cluster.flush(self.changer().any_table(command.table)[1], namespace)
            case commands.SyncReplica():
                cluster = namespace.database.require_cluster("SYSTEM SYNC REPLICA")
                cluster.sync_replicas(self.changer().any_table(command.table)[1], namespace)
            case commands.Set():
                name = ".".join(command.name.parts)
                value = options.plain_value(name, self.value(command.value))
                if command.is_global:
                    namespace.database.set(name, value)
                else:
                    options.set_own(namespace, name, value)
            case commands.SetVariable(value=None):
                namespace.variables.pop(command.name.lower(), None)
            case commands.SetVariable(value=expression) if expression:
                namespace.variables[command.name.lower()] = self.value(expression)
            case commands.Analyze():  # each part has its statistics from the start
                self.require_columns(command.table, command.columns)
            case commands.ExportDatabase():
                export_database(self.snapshot, command, self._copy_options(command.options))
            case commands.CopyTo():
                return self._copy_to(command)
            case commands.CopyFrom():
                with speaking(Dialect.DUCKDB):  # in which the columns' types are spelled
                    return self.run(self._insert_for(command))
            case AlterTable(alterations=(RenameTable(new_name=name),)) if self._is_view(
                command.table
            ):
                self.run(commands.RenameView(command.span, command.table, name, if_exists=False))
            case commands.DropSeveral():
                with self.snapshot.statement():
                    for drop in command.drops:
                        self.run(drop)
            case _ if isinstance(command, commands.ObjectCommand):
                ObjectChanger(self.snapshot, self.source, self._context_for()).run(command)
            case _:
                assert isinstance(command, changing.Change)
                result = self.changer().run(command)
                return StoredRows.of_count(result) if isinstance(result, int) else result
        return None

    def bind(self, query: syntax.Query) -> Query:
        return with_room(lambda: bind_query(query, self.source, self.environment))

    def value(self, expression: syntax.Expression) -> Literal:
        """Of an expression that reads no column. It may hold subqueries."""
        span = expression.span
        if not any(isinstance(node, syntax.Query) for node in nodes_in(expression)):
            return with_room(lambda: bind_constant(expression, self.source, self.environment))
        query = self.bind(syntax.Query(span, syntax.Select(span, (syntax.SelectItem(expression),))))
        rows = self.environment.catalog.run(query)
        if len(rows) != 1 or len(query.outputs) != 1:
            raise ProgrammingError("this must be one value").at(self.source, *span)
        return Literal(rows[0][0], query.outputs[0].type)

    def changer(self) -> Changer:
        return Changer(self.snapshot, self.source, self.environment, self._context_for())

    def require_columns(self, table: syntax.Name | None, columns: Sequence[str]) -> None:
        if table is not None:
            names = self.bind(select_all(syntax.NamedTable(table.span, table.parts))).names
            for column in columns:
                if column.lower() not in map(str.lower, names):
                    raise unknown(f'table "{table.parts[-1]}" has no column', column, names)

    def _copy_to(self, command: commands.CopyTo) -> Rows:
        if syntax_tables.holds_write(command.query):
            error = NotSupportedError("COPY of the rows that a write returns is not supported")
            raise error.at(self.source, *command.query.span)
        path, given = self._copy_path(command.path), self._copy_options(command.options)
        return copy_to(self.snapshot.namespace, self.bind(command.query), path, given)

    def _insert_for(self, command: commands.CopyFrom) -> syntax_tables.Insert:
        format_ = take_format(self._copy_options(command.options), self._copy_path(command.path))
        changes, table = self.changer().any_table(command.table)
        into = destination(self._context_for()(changes), table)
        return insert_for(command, format_, into.listed(command.columns), self.bind)

    def _copy_path(self, path: syntax.Expression) -> str:
        return text("the path of COPY", self.value(path))

    def _copy_options(self, given: Sequence[commands.CopyOption]) -> Options:
        return Options([(option.name, self.value(option.value)) for option in given])

    def _switch_merges(self, command: syntax_tables.SwitchMerges) -> None:
        self.snapshot.namespace.require_writer()
        targets: list[tuple[Changes, str | None]]
        if command.table:
            changes, table = self.changer().table(command.table)
            targets = [(changes, table.id)]
        else:
            targets = [(changes, None) for changes in self.snapshot.all_changes()]
        for changes, table_id in targets:
            maintenance = changes.owner.maintenance
            (maintenance.hold if command.stops else maintenance.release)(table_id)

    def _is_view(self, name: syntax.Name) -> bool:
        located = self.snapshot.locate(name.parts)
        return located is not None and isinstance(located[1], ViewEntry)

    def _context_for(self) -> Callable[[Changes], Context]:
        return partial(
            Context,
            snapshot=self.snapshot,
            source=self.source,
            environment=self.environment,
            interrupts=self.snapshot.namespace.runner.interrupts,
        )

    def _explain(self, explain: commands.Explain) -> str:
        runner, command = self.snapshot.namespace.runner, explain.command
        is_reading = isinstance(command, syntax.Query) and not syntax_tables.holds_write(command)
        match command:
            case syntax.Query() if is_reading:
                query = self.bind(command)
            case _ if explain.mode is ExplainMode.ANALYZE:
                error = NotSupportedError("EXPLAIN ANALYZE is supported only for a query")
                raise error.at(self.source, *command.span)
            case syntax_tables.CreateTable(query=syntax.Query() as rows):
                query = self.bind(rows)
            case commands.CopyTo():
                query = self.bind(command.query)
            case commands.CopyFrom():
                query = self.changer().query_of(self._insert_for(command))
            case _ if isinstance(command, syntax_tables.RowChange | syntax.Query):
                query = self.changer().query_of(command)
            case _:
                error = NotSupportedError("EXPLAIN is supported for queries and writes of rows")
                raise error.at(self.source, *command.span)
        match explain.mode:
            case ExplainMode.PLAN:
                return runner.explain(query)
            case ExplainMode.PIPELINE:
                return runner.explain_pipelines(query)
            case ExplainMode.ANALYZE:
                return runner.analyze(query)


def _is_only_clickhouses(setting: str) -> bool:
    is_ours = setting.lower() in ENGINE_SETTINGS or preference_key(setting) is not None
    return clickhouse_settings.is_known(setting) and not is_ours
