"""What the binder can find for one statement: named tables, the caller's variables, and files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from olap.binder import bind_query
from olap.binder.catalog import Environment, Macro, View
from olap.errors import NotSupportedError, ProgrammingError
from olap.execution import fold
from olap.formats.table_functions import TableCall, function_for_file, open_function
from olap.plan.expressions import Expression, Literal
from olap.plan.nodes import Query
from olap.plan.table import Table
from olap.sql import syntax
from olap.sql.parser import parse
from olap.storage.merges.final import final_plan
from olap.storage.table import MergeTreeTable
from olap.types import VARCHAR, Type

# The frame that the host program has under a name, if it has one.
Variables: TypeAlias = Callable[[str], Table | None]


def no_variables(name: str) -> None:
    return None


class Names(Protocol):
    def find(self, name: tuple[str, ...]) -> Table | View | None: ...

    def names(self) -> Iterable[str]: ...


@dataclass(frozen=True, slots=True)
class StatementCatalog:
    namespace: Names
    variables: Variables

    def find(self, name: tuple[str, ...]) -> Table | View | None:
        found = self.namespace.find(name)
        return self.variables(name[0]) if found is None and len(name) == 1 else found

    def names(self) -> Iterable[str]:
        return self.namespace.names()

    def open_file(self, path: str) -> Table | None:
        function = function_for_file(path)
        return self.open_function(function, [Literal(path, VARCHAR)], {}) if function else None

    def open_function(
        self, name: str, arguments: Sequence[Literal], options: Mapping[str, Literal]
    ) -> Table:
        return open_function(TableCall(name, arguments, options, self._parse_type))

    def final(self, table: Table) -> Query:
        if not isinstance(table, MergeTreeTable):
            raise ProgrammingError("FINAL is for a stored table. As an alias, write AS final")
        plan, columns = final_plan(table)
        return Query(plan, columns, tuple([field.name for field in table.fields]))

    def macros(self, name: tuple[str, ...]) -> Sequence[Macro]:
        return ()

    def user_type(self, name: tuple[str, ...]) -> Type | None:
        return None

    def own_call(self, name: str, arguments: Sequence[Expression]) -> Expression | None:
        return None

    def embedded(self, statement: syntax.Embedded, bind: Callable[[syntax.Query], Query]) -> Query:
        raise NotSupportedError("this statement is not supported inside a query")

    def run(self, query: Query) -> Sequence[Sequence[Any]]:
        raise NotSupportedError("a query that depends on the rows of another is not supported")

    def _parse_type(self, name: str) -> Type:
        source = f"SELECT CAST(NULL AS {name})"
        try:
            (command,) = (statement.command for statement in parse(source))
            if isinstance(command, syntax.Query):
                (column,) = bind_query(command, source, Environment(self, fold)).outputs
                return column.type
        except (ProgrammingError, ValueError):
            pass
        raise ProgrammingError(f"there is no type '{name}'")
