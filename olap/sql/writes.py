"""Parse the statements that change rows: INSERT, UPDATE, DELETE, TRUNCATE and MERGE."""

from collections.abc import Callable
from dataclasses import replace

from olap.errors import ProgrammingError
from olap.sql import queries
from olap.sql.clickhouse_settings import parse_harmless_settings
from olap.sql.cursor import Cursor
from olap.sql.definitions import parse_column_name
from olap.sql.lexer import TokenKind
from olap.sql.operators import parse_expression
from olap.sql.sources import parse_from, parse_joined_table
from olap.sql.syntax import Call, Expression, Query, SelectItem, Values
from olap.sql.syntax_tables import (
    Assignment,
    Delete,
    Insert,
    InsertedValues,
    Matching,
    Merge,
    OnConflict,
    RowChange,
    Truncate,
    Update,
    Verb,
    When,
)


def parse_insert(cursor: Cursor) -> Insert:
    start = cursor.advance().start
    shorthand = _or_clause(cursor) if cursor.token.key == "OR" else None
    cursor.expect("INTO")
    cursor.accept("TABLE")
    if cursor.peek(2).key == "(" and cursor.is_clickhouse and cursor.peek().key != "VALUES":
        cursor.refuse({"FUNCTION": "INSERT INTO FUNCTION"})
    table = cursor.dotted_name()
    alias = cursor.name() if cursor.accept("AS") else None
    by_name = _by_name(cursor)
    is_listed = not by_name and not cursor.accept_phrase("(", "*", ")") and _at_columns(cursor)
    columns = cursor.enclosed(parse_column_name) if is_listed else None
    _accept_settings(cursor)
    if cursor.is_request and _at_awaited_rows(cursor):
        span = cursor.span_from(start)
        return Insert(span, table, columns, InsertedValues(span, ()), on_conflict=shorthand)
    if cursor.accept("FORMAT") and cursor.token.key != "VALUES":
        raise cursor.unsupported("INSERT with a FORMAT other than Values")
    rows: InsertedValues | Query
    if columns is None and not by_name and cursor.accept_phrase("DEFAULT", "VALUES"):
        columns, rows = (), InsertedValues(cursor.span_from(start), ((),))
    elif cursor.token.key == "VALUES":
        if by_name:
            raise cursor.error("BY NAME needs a query whose columns have names, not VALUES")
        rows = _values(cursor)
    else:
        rows = queries.parse_query(cursor)
    if shorthand and cursor.token.key == "ON":
        raise cursor.error("OR REPLACE and OR IGNORE cannot be used with ON CONFLICT")
    on_conflict = _on_conflict(cursor) if cursor.token.key == "ON" else shorthand
    returning = _returning(cursor)
    span = cursor.span_from(start)
    return Insert(
        span, table, columns, rows, by_name, on_conflict, alias=alias, returning=returning
    )


def _at_awaited_rows(cursor: Cursor) -> bool:
    """Whether all that is left is VALUES or a FORMAT, so that the client will send the rows."""
    length = {"VALUES": 1, "FORMAT": 2}.get(cursor.token.key, 0)
    return length > 0 and cursor.peek(length).kind is TokenKind.END


def _or_clause(cursor: Cursor) -> OnConflict:
    start = cursor.advance().start
    if cursor.token.key not in ("REPLACE", "IGNORE"):
        raise cursor.unexpected("REPLACE or IGNORE")
    assignments = () if cursor.advance().key == "REPLACE" else None
    return OnConflict(cursor.span_from(start), (), assignments)


def _on_conflict(cursor: Cursor) -> OnConflict:
    start = cursor.advance().start
    cursor.expect("CONFLICT")
    key = cursor.enclosed(parse_column_name) if cursor.token.key == "(" else ()
    cursor.refuse({"ON": "ON CONFLICT ON CONSTRAINT", "WHERE": "a key with a condition"})
    cursor.expect("DO")
    if cursor.accept("NOTHING"):
        return OnConflict(cursor.span_from(start), key)
    if not cursor.accept("UPDATE"):
        raise cursor.unexpected("NOTHING or UPDATE")
    assignments, where = _set_clause(cursor), _where(cursor)
    return OnConflict(cursor.span_from(start), key, assignments, where)


def _by_name(cursor: Cursor) -> bool:
    return not cursor.accept_phrase("BY", "POSITION") and cursor.accept_phrase("BY", "NAME")


def _at_columns(cursor: Cursor) -> bool:
    """Whether a list of columns begins here, and not a query in parentheses."""
    return cursor.token.key == "(" and cursor.peek(2).key in (",", ")", ".")


def _accept_settings(cursor: Cursor) -> None:
    if cursor.peek(2).key == "=" and cursor.accept("SETTINGS"):
        parse_harmless_settings(cursor)


def _values(cursor: Cursor) -> InsertedValues | Query:
    start = cursor.advance().start
    rows = [cursor.enclosed(_value)]
    while (cursor.accept(",") or cursor.is_clickhouse) and cursor.token.key == "(":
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
    cursor.accept_on_cluster()
    alias = None if cursor.token.key == "SET" else _alias(cursor)
    assignments = _set_clause(cursor)
    others = parse_from(cursor) if cursor.accept("FROM") else None
    where, returning = _where(cursor), _returning(cursor)
    _accept_settings(cursor)
    span = cursor.span_from(start)
    return Update(span, table, assignments, others, where, alias=alias, returning=returning)


def _set_clause(cursor: Cursor) -> tuple[Assignment, ...]:
    cursor.expect("SET")
    return tuple(each for group in queries.parse_list(cursor, _assignments) for each in group)


def _assignments(cursor: Cursor) -> list[Assignment]:
    """`a = 1`, `(a, b) = (1, 2)` or `(a, b) = (SELECT ...)`."""
    columns = cursor.one_or_enclosed(parse_column_name)
    if cursor.token.key == ".":
        raise cursor.error("SET takes the name of a column alone, without its table or a field")
    cursor.expect("=")
    values: tuple[Expression | None, ...]
    if len(columns) > 1 and _at_row_with_default(cursor):
        values = cursor.enclosed(_value)
    elif isinstance(value := _value(cursor), Call) and value.name == "row" and len(columns) > 1:
        values = value.arguments
    else:
        return [Assignment(columns, value)]
    if len(values) != len(columns):
        raise cursor.error(f"{len(columns)} columns are set to {len(values)} values")
    return [Assignment((column,), each) for column, each in zip(columns, values, strict=True)]


def _at_row_with_default(cursor: Cursor) -> bool:
    depth, distance = int(cursor.token.key == "("), 1
    while depth and (token := cursor.peek(distance)).kind is not TokenKind.END:
        if depth == 1 and token.key == "DEFAULT":
            return True
        depth += (token.key == "(") - (token.key == ")")
        distance += 1
    return False


def parse_delete(cursor: Cursor) -> Delete:
    start = cursor.advance().start
    cursor.expect("FROM")
    table = cursor.dotted_name()
    cursor.accept_on_cluster()
    alias = _alias(cursor)
    others = parse_from(cursor) if cursor.accept("USING") else None
    where, returning = _where(cursor), _returning(cursor)
    _accept_settings(cursor)
    return Delete(cursor.span_from(start), table, others, where, alias=alias, returning=returning)


def parse_truncate(cursor: Cursor) -> Truncate:
    start = cursor.advance().start
    cursor.accept("TABLE")
    if_exists = cursor.accept_phrase("IF", "EXISTS")
    table = cursor.dotted_name()
    cursor.accept_on_cluster()
    cursor.accept("SYNC")  # as it always is
    return Truncate(cursor.span_from(start), table, if_exists)


def parse_merge(cursor: Cursor) -> Merge:
    start = cursor.advance().start
    cursor.expect("INTO")
    table, alias = cursor.dotted_name(), _alias(cursor)
    cursor.expect("USING")
    source = parse_joined_table(cursor)
    using = cursor.enclosed(parse_column_name) if cursor.accept("USING") else ()
    if not using and not cursor.accept("ON"):
        raise cursor.unexpected("ON or USING")
    condition = None if using else parse_expression(cursor)
    whens = [_when(cursor)]
    while cursor.token.key == "WHEN":
        when = _when(cursor)
        if any(each.matching is when.matching and each.condition is None for each in whens):
            message = f"an earlier {when.matching} has no condition, so this one is never reached"
            raise ProgrammingError(message).at(cursor.source, *when.span)
        whens.append(when)
    returning = _returning(cursor)
    span = cursor.span_from(start)
    return Merge(
        span, table, source, condition, using, tuple(whens), alias=alias, returning=returning
    )


def _when(cursor: Cursor) -> When:
    start = cursor.token.start
    cursor.expect("WHEN")
    matching = Matching.SOURCE_ONLY if cursor.accept("NOT") else Matching.BOTH
    cursor.expect("MATCHED")
    if matching is Matching.SOURCE_ONLY and not cursor.accept_phrase("BY", "TARGET"):
        matching = Matching.TARGET_ONLY if cursor.accept_phrase("BY", "SOURCE") else matching
    condition = parse_expression(cursor) if cursor.accept("AND") else None
    cursor.expect("THEN")
    if matching is Matching.SOURCE_ONLY and cursor.token.key in ("UPDATE", "DELETE"):
        raise cursor.error(f"{matching} has no row of the table to {cursor.token.key.lower()}")
    if cursor.accept_phrase("DO", "NOTHING"):
        return When(cursor.span_from(start), matching, condition, Verb.NOTHING)
    if cursor.token.key not in ("INSERT", "UPDATE", "DELETE", "ERROR"):
        raise cursor.unexpected("INSERT, UPDATE, DELETE, ERROR or DO NOTHING")
    verb = Verb(cursor.advance().key)
    return _with_operands(cursor, When(cursor.span_from(start), matching, condition, verb))


def _with_operands(cursor: Cursor, when: When) -> When:
    if (
        when.verb is Verb.ERROR
        and cursor.token.key != "WHEN"
        and not queries.at_end_of_list(cursor)
    ):
        return replace(when, message=parse_expression(cursor))
    if when.verb not in (Verb.INSERT, Verb.UPDATE):
        return when
    if _by_name(cursor):
        cursor.accept("*")
        return replace(when, by_name=True)
    if when.verb is Verb.UPDATE:
        if cursor.token.key != "SET" or cursor.accept_phrase("SET", "*"):
            return when
        return replace(when, assignments=_set_clause(cursor))
    if cursor.accept_phrase("DEFAULT", "VALUES"):
        return replace(when, columns=(), values=())
    if cursor.accept("*") or cursor.token.key not in ("(", "VALUES"):
        return when
    columns = cursor.enclosed(parse_column_name) if cursor.token.key == "(" else None
    cursor.expect("VALUES")
    return replace(when, columns=columns, values=cursor.enclosed(_value))


def _alias(cursor: Cursor) -> str | None:
    return cursor.name() if cursor.accept("AS") or cursor.at_name() else None


def _where(cursor: Cursor) -> Expression | None:
    return parse_expression(cursor) if cursor.accept("WHERE") else None


def _returning(cursor: Cursor) -> tuple[SelectItem, ...]:
    if not cursor.accept("RETURNING"):
        return ()
    return queries.parse_list(cursor, queries.parse_select_item)


COMMANDS: dict[str, Callable[[Cursor], RowChange]] = {
    "INSERT": parse_insert,
    "UPDATE": parse_update,
    "DELETE": parse_delete,
    "TRUNCATE": parse_truncate,
    "MERGE": parse_merge,
}
