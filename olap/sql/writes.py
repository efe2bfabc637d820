"""Parse the statements that change rows: INSERT, UPDATE, DELETE and TRUNCATE."""

from collections.abc import Callable

from olap.errors import ProgrammingError
from olap.sql import queries
from olap.sql.cursor import Cursor
from olap.sql.definitions import parse_column_name
from olap.sql.operators import parse_expression
from olap.sql.sources import parse_from
from olap.sql.syntax import Expression, Name, Query, Values
from olap.sql.syntax_tables import Delete, Insert, InsertedValues, RowChoice, Truncate, Update

_UNSUPPORTED_ENDINGS = {"ON": "ON CONFLICT", "RETURNING": "RETURNING"}


def parse_insert(cursor: Cursor) -> Insert:
    start = cursor.advance().start
    cursor.refuse({"OR": "INSERT OR REPLACE or OR IGNORE"})
    cursor.expect("INTO")
    table = cursor.dotted_name()
    if cursor.accept("AS"):
        cursor.name()  # only ON CONFLICT and RETURNING could use it
    by_name = cursor.accept_phrase("BY", "NAME")
    if not by_name:
        cursor.accept_phrase("BY", "POSITION")
    columns = cursor.enclosed(parse_column_name) if not by_name and _at_columns(cursor) else None
    rows: InsertedValues | Query
    if columns is None and not by_name and cursor.accept_phrase("DEFAULT", "VALUES"):
        columns, rows = (), InsertedValues(cursor.span_from(start), ((),))
    elif cursor.token.key == "VALUES":
        if by_name:
            raise cursor.error("BY NAME needs a query whose columns have names, not VALUES")
        rows = _values(cursor)
    else:
        rows = queries.parse_query(cursor)
    cursor.refuse(_UNSUPPORTED_ENDINGS)
    return Insert(cursor.span_from(start), table, columns, rows, by_name)


def _at_columns(cursor: Cursor) -> bool:
    """Whether a list of columns begins here, and not a query in parentheses."""
    return cursor.token.key == "(" and cursor.peek(2).key in (",", ")")


def _values(cursor: Cursor) -> InsertedValues | Query:
    start = cursor.advance().start
    rows = [cursor.enclosed(_value)]
    while cursor.accept(",") and cursor.token.key == "(":
        row_start = cursor.token.start
        rows.append(cursor.enclosed(_value))
        if len(rows[-1]) != len(rows[0]):
            message = f"this row has {len(rows[-1])} values, but the first has {len(rows[0])}"
            raise ProgrammingError(message).at(cursor.source, *cursor.span_from(row_start))
    if not queries.at_continuation(cursor):
        return InsertedValues(cursor.span_from(start), tuple(rows))
    given = tuple(tuple(value for value in row if value is not None) for row in rows)
    if given != tuple(rows):
        raise cursor.error("VALUES with DEFAULT cannot be part of a larger query")
    return queries.continue_query(cursor, Values(cursor.span_from(start), given))


def _value(cursor: Cursor) -> Expression | None:
    return None if cursor.accept("DEFAULT") else parse_expression(cursor)


def parse_update(cursor: Cursor) -> Update:
    start = cursor.advance().start
    table = cursor.dotted_name()
    alias = None if cursor.token.key == "SET" else _alias(cursor)
    cursor.expect("SET")
    assignments = _assignments(cursor)
    while cursor.accept(",") and not queries.at_end_of_list(cursor):
        assignments += _assignments(cursor)
    rows = _row_choice(cursor, table, alias, "FROM")
    return Update(cursor.span_from(start), rows, tuple(assignments))


def _assignments(cursor: Cursor) -> list[tuple[Name, Expression | None]]:
    """`a = 1`, or `(a, b) = (1, 2)`."""
    columns = cursor.one_or_enclosed(parse_column_name)
    cursor.expect("=")
    if len(columns) == 1:
        return [(columns[0], _value(cursor))]
    if cursor.token.key != "(" or cursor.peek().key in ("SELECT", "FROM", "WITH"):
        raise cursor.unsupported("setting several columns to one value")
    values = cursor.enclosed(_value)
    if len(values) != len(columns):
        raise cursor.error(f"{len(columns)} columns are set to {len(values)} values")
    return list(zip(columns, values, strict=True))


def parse_delete(cursor: Cursor) -> Delete:
    start = cursor.advance().start
    cursor.expect("FROM")
    table = cursor.dotted_name()
    rows = _row_choice(cursor, table, _alias(cursor), "USING")
    return Delete(cursor.span_from(start), rows)


def parse_truncate(cursor: Cursor) -> Truncate:
    start = cursor.advance().start
    cursor.accept("TABLE")
    table = cursor.dotted_name()
    return Truncate(cursor.span_from(start), table)


def _alias(cursor: Cursor) -> str | None:
    return cursor.name() if cursor.accept("AS") or cursor.at_name() else None


def _row_choice(cursor: Cursor, table: Name, alias: str | None, joining_word: str) -> RowChoice:
    others = parse_from(cursor) if cursor.accept(joining_word) else None
    where = parse_expression(cursor) if cursor.accept("WHERE") else None
    cursor.refuse({"RETURNING": "RETURNING"})
    return RowChoice(table, alias, others, where)


COMMANDS: dict[str, Callable[[Cursor], Insert | Update | Delete | Truncate]] = {
    "INSERT": parse_insert,
    "UPDATE": parse_update,
    "DELETE": parse_delete,
    "TRUNCATE": parse_truncate,
}
