"""Parse and bind the SQL text that the catalog keeps, and keep it true when a column is renamed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, Self

from olap.binder.catalog import Environment, Macro
from olap.binder.writes import bind_group_expression, bind_row_expression
from olap.binder.written_types import read_type
from olap.dialects import Dialect
from olap.errors import InternalError, NotSupportedError
from olap.execution import fold
from olap.functions import cast_to
from olap.functions.surroundings import (
    Surroundings,
    current,
    dialect,
    surrounded_by,
    time_zone,
)
from olap.keywords import quoted
from olap.plan.expressions import AggregateCall, Column, Expression, Literal
from olap.plan.nodes import Query
from olap.plan.table import Table
from olap.sql import syntax
from olap.sql.cursor import Cursor
from olap.sql.operators import parse_expression
from olap.sql.queries import parse_query
from olap.sql.walking import nodes_in
from olap.statements.depth import with_room
from olap.storage.schema import Sql
from olap.types import BOOLEAN


class _NoTables:
    """The catalog of an expression over one row. It has nothing that could be replaced later."""

    def find(self, name: tuple[str, ...]) -> None:
        return None

    def names(self) -> Iterable[str]:
        return ()

    def open_file(self, path: str) -> None:
        return None

    def open_function(
        self, name: str, arguments: Sequence[Literal], options: Mapping[str, Literal]
    ) -> Table:
        raise InternalError("an expression over one row called a table function")

    def final(self, table: Table) -> Query:
        raise InternalError("an expression over one row read a table")

    def within(self, home: tuple[str, ...]) -> Self:
        return self

    def macros(self, name: tuple[str, ...]) -> Sequence[Macro]:
        return ()

    def user_type(self, name: tuple[str, ...]) -> None:
        return None

    def own_call(self, name: str, arguments: Sequence[Expression]) -> None:
        return None

    def embedded(self, statement: syntax.Embedded, bind: Callable[[syntax.Query], Query]) -> Query:
        raise InternalError("an expression over one row held a statement")

    def run(self, query: Query) -> Sequence[Sequence[Any]]:
        raise InternalError("an expression over one row ran a query")


_ENVIRONMENT = Environment(_NoTables(), fold)
_ANOTHER_MOMENT = 1_234_567_890_123_456  # differs from the epoch in every part of date and time


def as_written(text: str) -> Sql:
    """Text of the present statement. Every connection will read it in this one's dialect."""
    return Sql(text, dialect())


def in_this_zone(text: str) -> Sql:
    """Text on which stored rows depend. Every connection will read it in this one's time zone."""
    return Sql(text, dialect(), time_zone())


def zone_of(sql: Sql) -> AbstractContextManager[None]:
    """Inside it, binding takes the text's dialect, and its time zone if it was stored with one."""
    zone = sql.time_zone or time_zone()
    return surrounded_by(Surroundings(fold, zone, current().started, dialect_of(sql), read_type))


def bind_over(sql: Sql, columns: Sequence[Column]) -> Expression:
    """A stored expression, whose names are those of `columns`."""
    with zone_of(sql):
        return bind_written(parse_stored_expression(sql), sql.text, columns)


def bind_condition(sql: Sql, columns: Sequence[Column]) -> Expression:
    with zone_of(sql):
        return cast_to(bind_over(sql, columns), BOOLEAN)


def bind_over_group(
    sql: Sql, columns: Sequence[Column]
) -> tuple[Expression, dict[AggregateCall, Column]]:
    """One that may hold aggregates, which it reads as the columns that they are given with."""
    node = parse_stored_expression(sql)
    with zone_of(sql):
        return with_room(lambda: bind_group_expression(node, sql.text, columns, _ENVIRONMENT))


def bind_written(
    node: syntax.Expression, source: str, columns: Sequence[Column], table: str | None = None
) -> Expression:
    """The same for one in a statement, with errors that point into it."""
    return with_room(lambda: bind_row_expression(node, source, columns, _ENVIRONMENT, table))


def reads_clock(node: syntax.Expression, source: str, columns: Sequence[Column]) -> bool:
    """Whether it holds `now()` or the like, which binding turns into a constant."""

    def bound_at(moment: int) -> Expression:
        with surrounded_by(Surroundings(fold, time_zone(), moment, dialect(), read_type)):
            return bind_written(node, source, columns)

    return bound_at(0) != bound_at(_ANOTHER_MOMENT)


@lru_cache(maxsize=1024)
def parse_stored_query(sql: Sql) -> syntax.Query:
    """The same text gives the same object, by which the binder knows a view inside itself."""
    return with_room(lambda: parse_query(cursor_over(sql)))


def reads_column(sql: Sql, name: str) -> bool:
    return bool(_mentions(sql, name))


def with_column_renamed(sql: Sql, name: str, new_name: str) -> Sql:
    text = sql.text
    for start, words in sorted(_mentions(sql, name), reverse=True):
        cursor = Cursor(text[start:], dialect_of(sql))
        end = start + cursor.peek(2 * (words - 1)).end
        text = text[:start] + quoted(new_name) + text[end:]
    return sql._replace(text=text)


def _mentions(sql: Sql, name: str) -> set[tuple[int, int]]:
    """Where the column's name starts, and of how many words it is, as `n.a` is of two.

    It may stand alone, or before a field as in `a.b`, or in `a.upper()`.
    """
    found, name = set(), name.lower()
    pending: list[syntax.Node] = [parse_stored_expression(sql)]
    for root in pending:
        for node in nodes_in(root, syntax.Lambda):
            match node:
                case syntax.Lambda() if name not in map(str.lower, node.parameters):
                    pending.append(node.body)
                case syntax.Name(parts=parts) | syntax.Call(qualifier=parts):
                    starts = [".".join(parts[:words]).lower() for words in (1, 2)]
                    if name in starts:
                        found.add((node.span[0], 1 + starts.index(name)))
    return found


@lru_cache(maxsize=1024)
def parse_stored_expression(sql: Sql) -> syntax.Expression:
    return with_room(lambda: parse_expression(cursor_over(sql)))


def cursor_over(sql: Sql) -> Cursor:
    return Cursor(sql.text, dialect_of(sql))


def dialect_of(sql: Sql) -> Dialect:
    if sql.dialect not in tuple(Dialect):
        raise NotSupportedError(f"stored SQL of the {sql.dialect} dialect is not supported")
    return Dialect(sql.dialect)
