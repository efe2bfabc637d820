"""Parse PIVOT and UNPIVOT: as statements, and in the standard's form after a table."""

from olap.sql import operators, queries, sources
from olap.sql.cursor import Cursor
from olap.sql.syntax import (
    Call,
    Expression,
    Pivot,
    PivotKey,
    Query,
    Source,
    Unpivot,
)


def parse_pivot_statement(cursor: Cursor) -> Query:
    start = cursor.advance().start
    source = sources.parse_joined_table(cursor)
    keys = queries.parse_list(cursor, _key) if cursor.accept("ON") else ()
    values = queries.parse_list(cursor, queries.parse_select_item) if cursor.accept("USING") else ()
    group_by = _group_by(cursor)
    return queries.select_all(Pivot(cursor.span_from(start), source, keys, values, group_by))


def parse_pivot_clause(cursor: Cursor, source: Source) -> Pivot:
    cursor.advance()
    cursor.expect("(")
    values = queries.parse_list(cursor, queries.parse_select_item)
    cursor.expect("FOR")
    keys = [_key(cursor)]
    while cursor.token.key not in (")", "GROUP"):
        keys.append(_key(cursor))
    if not all(key.choices or key.query or key.enum for key in keys):
        raise cursor.unexpected("IN")
    group_by = _group_by(cursor)
    cursor.expect(")")
    return Pivot(cursor.span_from(source.span[0]), source, tuple(keys), values, group_by)


def _group_by(cursor: Cursor) -> tuple[Expression, ...] | None:
    if not cursor.accept_phrase("GROUP", "BY"):
        return None
    return queries.parse_list(cursor, Cursor.dotted_name)


def _key(cursor: Cursor) -> PivotKey:
    key = operators.parse_expression(cursor, operators.OTHER)
    if cursor.token.key in ("=", "<", ">", "<=", ">=", "<>", "!=", "IS"):
        key = operators.continue_expression(cursor, key.span[0], key, operators.IS)
    parts = key.arguments if isinstance(key, Call) and key.name == "row" else (key,)
    if not cursor.accept("IN"):
        return PivotKey(parts)
    if cursor.token.key != "(":
        return PivotKey(parts, enum=cursor.dotted_name())
    cursor.advance()
    if not queries.at_query(cursor):
        choices = queries.parse_list(cursor, queries.parse_select_item)
        cursor.expect(")")
        return PivotKey(parts, choices)
    query = queries.parse_query(cursor)
    cursor.expect(")")
    return PivotKey(parts, query=query)


def parse_unpivot_statement(cursor: Cursor) -> Query:
    start = cursor.advance().start
    source = sources.parse_joined_table(cursor)
    cursor.expect("ON")
    columns = queries.parse_list(cursor, queries.parse_select_item)
    name = "name"
    values: tuple[str, ...] = ("value",)
    if cursor.accept("INTO"):
        cursor.expect("NAME")
        name = cursor.name()
        if not cursor.accept("VALUE"):
            cursor.expect("VALUES")
        values = (
            cursor.enclosed(Cursor.name)
            if cursor.token.key == "("
            else queries.parse_list(cursor, Cursor.name)
        )
    return queries.select_all(Unpivot(cursor.span_from(start), source, columns, name, values))


def parse_unpivot_clause(cursor: Cursor, source: Source) -> Unpivot:
    cursor.advance()
    keeps_nulls = cursor.accept_phrase("INCLUDE", "NULLS")
    if not keeps_nulls:
        cursor.accept_phrase("EXCLUDE", "NULLS")
    cursor.expect("(")
    values = cursor.one_or_enclosed(Cursor.name)
    cursor.expect("FOR")
    name, *others = cursor.one_or_enclosed(Cursor.name)
    if others:
        raise cursor.error("UNPIVOT puts the names of the columns into one column")
    cursor.expect("IN")
    columns = cursor.enclosed(queries.parse_select_item)
    cursor.expect(")")
    return Unpivot(cursor.span_from(source.span[0]), source, columns, name, values, keeps_nulls)
