"""What the binder is handed from outside: tables and views, parameters, and an evaluator."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any, NamedTuple, Protocol

from olap.dialects import Dialect
from olap.plan.expressions import Expression, Literal
from olap.plan.nodes import Query
from olap.plan.table import Table
from olap.records import record
from olap.sql import syntax
from olap.types import Type


@record
class View:
    """A stored query, bound anew wherever it is used."""

    name: str
    query: syntax.Query
    source: str  # the text that the query's spans point into
    dialect: Dialect
    column_names: tuple[str, ...] = ()  # of its first columns
    home: tuple[str, ...] = ()  # the database and schema in which its names are looked up first


@record
class MacroParameter:
    name: str
    type: syntax.TypeName | None = None
    default: syntax.Expression | None = None


@record
class Macro:
    """One overload of a macro. A table macro's body is a query."""

    name: str
    parameters: tuple[MacroParameter, ...]
    body: syntax.Expression | syntax.Query
    source: str  # the text that the spans point into
    dialect: Dialect
    home: tuple[str, ...] = ()  # as a view's


class Catalog(Protocol):
    """Errors that these methods raise need no position: the binder adds it."""

    def find(self, name: tuple[str, ...]) -> Table | View | None:
        """The table or view called `[[database.]schema.]name`, in any case."""
        ...

    def names(self) -> Iterable[str]:
        """What to suggest in place of a name that was not found."""
        ...

    def open_file(self, path: str) -> Table | None:
        """`FROM 'sales.parquet'`, tried after `find`. None if the name is not that of a file."""
        ...

    def open_function(
        self, name: str, arguments: Sequence[Literal], options: Mapping[str, Literal]
    ) -> Table:
        """`FROM read_csv('sales.csv', header = true)`. All names are in lower case."""
        ...

    def final(self, table: Table) -> Query:
        """`FROM sales FINAL`: the rows that a table would hold after all its merges."""
        ...

    def within(self, home: tuple[str, ...]) -> "Catalog":
        """What a view or a macro sees from there."""
        ...

    def macros(self, name: tuple[str, ...]) -> Sequence[Macro]:
        """The overloads of the scalar or table macro called `[[database.]schema.]name`."""
        ...

    def user_type(self, name: tuple[str, ...]) -> Type | None:
        """What CREATE TYPE gave that name."""
        ...

    def own_call(self, name: str, arguments: Sequence[Expression]) -> Expression | None:
        """A call that only this connection can bind: `nextval`, `current_setting`, an extension's
        function. None for any other name."""
        ...

    def embedded(self, statement: syntax.Embedded, bind: Callable[[syntax.Query], Query]) -> Query:
        """The rows of a statement that stands for a query. `bind` sees the CTEs around it."""
        ...

    def run(self, query: Query) -> Sequence[Sequence[Any]]:
        """The rows, in physical form, of a query that binding depends on: the values of a PIVOT."""
        ...


class Conventions(NamedTuple):
    """The settings that change what a query means."""

    descending: bool = False
    nulls_first_ascending: bool = False
    nulls_first_descending: bool = False
    integer_division: bool = False  # `/` is `//`


@record
class Environment:
    catalog: Catalog
    fold: Callable[[Expression], Literal]  # evaluates an expression that reads no column
    parameters: Mapping[str, Expression] = field(default_factory=dict)  # by `syntax.Parameter.key`
    conventions: Conventions = Conventions()
