"""What the binder can find for one statement: named things, the caller's frames, and files."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Self, TypeAlias

import pyarrow as pa

from olap.binder import bind_query
from olap.binder.catalog import Conventions, Environment, Macro, MacroParameter, View
from olap.binder.literals import bind_type
from olap.errors import ProgrammingError
from olap.functions.surroundings import dialect, speaks_clickhouse
from olap.late import on_first_use
from olap.plan.expressions import Column, Expression, Literal
from olap.plan.nodes import Query, Values
from olap.plan.table import Table
from olap.records import entity
from olap.sql import syntax, syntax_tables
from olap.sql.queries import select_all
from olap.sql.syntax_statements import Describe, MacroOverload, Summarize
from olap.statements.clusters import RemoteTable, is_remote
from olap.statements.depth import with_room
from olap.statements.namespace import Snapshot
from olap.statements.paths import Category, split_path
from olap.statements.rows import physical_rows
from olap.statements.stores import Changes
from olap.statements.templates import fold_noting
from olap.storage.schema import Entry, MacroEntry, Relation, Sql, TableEntry, TypeEntry, ViewEntry
from olap.types import VARCHAR, Type

with on_first_use():
    from olap.binder.sources import scan
    from olap.execution.arrays import compute
    from olap.formats.table_call import TableCall
    from olap.formats.table_functions import function_for_file, open_function
    from olap.sql.objects import parse_overloads
    from olap.sql.type_text import parse_type_text
    from olap.statements import information_schema, introspection
    from olap.statements.describing import (
        columns_for_describing,
        describe,
        describe_as_clickhouse,
        summarize,
    )
    from olap.statements.entries import open_entry, table_behind
    from olap.statements.inventory import Inventory
    from olap.statements.own_calls import bind_own_call
    from olap.statements.stored_sql import cursor_over, dialect_of
    from olap.statements.system_tables import system_table
    from olap.storage.merges.final import final_plan
    from olap.storage.table import MergeTreeTable

_PIECES_IN_MEMORY = 8  # for each thread: the rest of the limit is for the operators

# The frame that the host program has under a name, if it has one.
Variables: TypeAlias = Callable[[str], Table | None]


def no_variables(name: str) -> None:
    return None


@entity
class StatementCatalog:
    snapshot: Snapshot
    variables: Variables
    home: tuple[str, ...] = ()

    def environment(self, parameters: Mapping[str, Expression]) -> Environment:
        preferences = self.snapshot.namespace.preferences
        nulls = preferences["default_null_order"]
        conventions = Conventions(
            descending=preferences["default_order"] == "DESCENDING",
            nulls_first_ascending=nulls.startswith("NULLS_FIRST"),
            nulls_first_descending=nulls == "NULLS_FIRST" or nulls.endswith("FIRST_ON_DESC"),
            integer_division=preferences["integer_division"],
        )
        return Environment(self, fold_noting, parameters, conventions)

    def within(self, home: tuple[str, ...]) -> Self:
        return replace(self, home=home)

    def find(self, name: tuple[str, ...]) -> Table | View | None:
        snapshot = self.snapshot
        if located := snapshot.locate(name, self.home):
            changes, entry = located
            if isinstance(entry, TableEntry) and is_remote(changes, entry):
                cluster = snapshot.namespace.database.require_cluster(f'table "{entry.name}"')
                return cluster.open_table(changes, entry, snapshot.namespace)
            return open_relation(changes, entry)
        if (frame := snapshot.frame(name)) is not None:
            return frame
        if len(name) == 2 and name[0].lower() == "system":
            if own := snapshot.namespace.system_tables.get(name[1].lower()):
                return own()
            coordinator = snapshot.namespace.database.cluster
            if coordinator and (listed := coordinator.system_table(name[1].lower())) is not None:
                return listed
            return system_table(name[1].lower(), self.inventory())
        if (listing := information_schema.find(name, self.inventory())) is not None:
            return listing
        may_search = len(name) == 1 and snapshot.namespace.preferences["python_enable_replacements"]
        return self.variables(name[0]) if may_search else None

    def names(self) -> Iterable[str]:
        return self.snapshot.names()

    def open_file(self, path: str) -> Table | None:
        function = function_for_file(path)
        return self.open_function(function, [Literal(path, VARCHAR)], {}) if function else None

    def open_function(
        self, name: str, arguments: Sequence[Literal], options: Mapping[str, Literal]
    ) -> Table:
        namespace = self.snapshot.namespace
        settings = namespace.database.settings
        call = TableCall(
            name,
            arguments,
            options,
            self.parse_type,
            self._as_array,
            compute,
            namespace.file_access(),
            piece_size=settings.memory_limit // (_PIECES_IN_MEMORY * settings.threads),
            publish=self._publish,
        )
        if function := namespace.database.table_functions.get(name):
            return function(call)
        if name in introspection.FUNCTIONS:
            return introspection.FUNCTIONS[name](call, self.inventory())
        return open_function(call)

    def _publish(self, table: Table) -> Table:
        if located := self.snapshot.locate((table.name,)):
            raise ProgrammingError(f'the name "{located[1].name}" is taken by a table or a view')
        return self.snapshot.namespace.frames.setdefault(table.name.lower(), table)

    def final(self, table: Table) -> Query:
        if isinstance(table, RemoteTable):
            return scan(table.with_final())
        if not isinstance(table, MergeTreeTable):
            raise ProgrammingError("FINAL is for a stored table. As an alias, write AS final")
        plan, columns = final_plan(table)
        return Query(plan, columns, tuple([field.name for field in table.fields]))

    def macros(self, name: tuple[str, ...]) -> Sequence[Macro]:
        match self.find_entry(name, Category.MACRO):
            case changes, MacroEntry() as entry:
                sql, home = entry.overloads, home_of(changes, entry.name)
                return [as_macro(name[-1], each, sql, home) for each in _overloads(sql)]
        return ()

    def user_type(self, name: tuple[str, ...]) -> Type | None:
        match self.find_entry(name, Category.TYPE):
            case _, TypeEntry(type=type_):
                return type_
        return None

    def own_call(self, name: str, arguments: Sequence[Expression]) -> Expression | None:
        return bind_own_call(name, arguments, self.snapshot, self.home)

    def embedded(self, statement: syntax.Embedded, bind: Callable[[syntax.Query], Query]) -> Query:
        match command := statement.command:
            case syntax.Query():
                return bind(command)
            case Describe() if speaks_clickhouse():
                located = command.table and self.snapshot.locate(command.table.parts, self.home)
                if not located or isinstance(entry := located[1], ViewEntry):
                    return describe_as_clickhouse(columns_for_describing(bind(command.query)))
                table = table_behind(entry, located[0].transaction)
                return describe_as_clickhouse(table.schema.declared_columns)
            case Describe():
                return describe(bind(command.query))
            case Summarize():
                return summarize(command.query, bind, self.run)
            case syntax_tables.Computed():
                return scan(command.table)
        if isinstance(command, syntax_tables.RowChange):
            raise ProgrammingError("a write can stand only in the outermost WITH of a statement")
        raise ProgrammingError("this statement gives no rows, and cannot stand for a query")

    def run(self, query: Query) -> Sequence[Sequence[Any]]:
        return physical_rows(query, self.snapshot.namespace.runner)

    def find_entry(self, name: Sequence[str], category: Category) -> tuple[Changes, Entry] | None:
        return self.snapshot.find_entry(name, category, self.home)

    def parse_type(self, text: str) -> Type:
        try:
            return with_room(lambda: bind_type(parse_type_text(text, dialect()), self))
        except ProgrammingError:
            raise ProgrammingError(f"there is no type '{text}'") from None

    def inventory(self) -> Inventory:
        return Inventory(self.snapshot, self._select_all)

    def _select_all(self, name: tuple[str, ...]) -> Query:
        query = select_all(syntax.NamedTable((0, 0), name))
        return with_room(lambda: bind_query(query, ".".join(name), self.environment({})))

    def _as_array(self, value: Expression) -> pa.Array:
        column = Column("value", value.type)
        query = Query(Values((column,), ((value,),)), (column,), ("value",))
        return self.snapshot.namespace.runner.to_table(query).column(0).combine_chunks()


def home_of(changes: Changes, name: str) -> tuple[str, ...]:
    return changes.owner.name, split_path(name).schema


def home_of_view(changes: Changes, view: ViewEntry) -> tuple[str, ...]:
    return changes.owner.name, view.query.schema or split_path(view.name).schema


def open_relation(changes: Changes, entry: Relation) -> MergeTreeTable | View:
    found = open_entry(entry, changes.transaction, changes.cache)
    if isinstance(found, View) and isinstance(entry, ViewEntry):
        return replace(found, home=home_of_view(changes, entry))
    return found


def as_macro(name: str, overload: MacroOverload, sql: Sql, home: tuple[str, ...]) -> Macro:
    parameters = tuple([MacroParameter(*each) for each in overload.parameters])
    return Macro(name, parameters, overload.body, sql.text, dialect_of(sql), home)


@lru_cache(maxsize=1024)
def _overloads(sql: Sql) -> tuple[MacroOverload, ...]:
    """The same text gives the same objects, by which the binder knows a macro inside itself."""
    return with_room(lambda: parse_overloads(cursor_over(sql)))
