"""Parse COPY, and the options that it shares with EXPORT DATABASE."""

from olap.sql.cursor import Cursor
from olap.sql.definitions import parse_string
from olap.sql.lexer import TokenKind
from olap.sql.operators import parse_expression
from olap.sql.queries import parse_enclosed_query, select_all
from olap.sql.syntax import Call, Constant, Expression, Name, NamedTable, Query, Select, SelectItem
from olap.sql.syntax_statements import CopyFrom, CopyOption, CopyTo
from olap.sql.terms import parse_term

_NAMES = (TokenKind.WORD, TokenKind.QUOTED)
_ENDS = (",", ")", "]")
_CLOSERS = {"(": ")", "[": "]"}
# PostgreSQL's older form, without parentheses.
_BARE_TEXT_OPTIONS = ("DELIMITER", "NULL", "QUOTE", "ESCAPE", "ENCODING")


def parse_copy(cursor: Cursor) -> CopyTo | CopyFrom:
    start = cursor.advance().start
    cursor.refuse({"FROM": "COPY FROM DATABASE"})
    if cursor.token.key == "(":
        query = parse_enclosed_query(cursor)
    else:
        table = cursor.dotted_name()
        columns = cursor.enclosed(_column) if cursor.token.key == "(" else None
        if cursor.accept("FROM"):
            path, options = _path(cursor), parse_options(cursor)
            return CopyFrom(cursor.span_from(start), table, columns, path, options)
        query = _rows_of(table, columns)
    cursor.expect("TO")
    path, options = _path(cursor), parse_options(cursor)
    return CopyTo(cursor.span_from(start), query, path, options)


def parse_options(cursor: Cursor) -> tuple[CopyOption, ...]:
    cursor.accept("WITH")
    if cursor.token.key == "(":
        return cursor.enclosed(_option)
    options = []
    while option := _bare_option(cursor):
        options.append(option)
    return tuple(options)


def _column(cursor: Cursor) -> Name:
    start = cursor.token.start
    name = cursor.name()
    return Name(cursor.span_from(start), (name,))


def _rows_of(table: Name, columns: tuple[Name, ...] | None) -> Query:
    source = NamedTable(table.span, table.parts)
    if columns is None:
        return select_all(source)
    return Query(table.span, Select(table.span, tuple(map(SelectItem, columns)), source))


def _path(cursor: Cursor) -> Expression:
    cursor.refuse({word: f"COPY with {word}" for word in ("STDIN", "STDOUT", "PROGRAM")})
    token = cursor.token
    if token.kind in (TokenKind.STRING, TokenKind.QUOTED):
        return Constant((token.start, token.end), cursor.advance().text)
    if token.kind is not TokenKind.PARAMETER and token.key != "(":
        raise cursor.unexpected("a path in quotes, a parameter or an expression in parentheses")
    return parse_term(cursor)


def _option(cursor: Cursor) -> CopyOption:
    start = cursor.token.start
    name = cursor.label().lower()
    cursor.accept("=")
    value = Constant(cursor.span_from(start), True) if cursor.token.key in _ENDS else _value(cursor)
    return CopyOption(cursor.span_from(start), name, value)


def _value(cursor: Cursor) -> Expression:
    """A word or `*` stands for its text, and several in brackets for a list of them."""
    token = cursor.token
    if token.key in _CLOSERS and _is_lone_word(cursor, 1):
        cursor.advance()
        words = cursor.until(_CLOSERS[token.key], _value)
        return Call(cursor.span_from(token.start), "list_value", words)
    if not _is_lone_word(cursor, 0):
        return parse_expression(cursor)
    cursor.advance()
    truths = {"TRUE": True, "ON": True, "FALSE": False, "OFF": False, "NULL": None}
    return Constant((token.start, token.end), truths.get(token.key, token.text))


def _is_lone_word(cursor: Cursor, distance: int) -> bool:
    token = cursor.peek(distance)
    is_word = token.kind in (*_NAMES, TokenKind.STRING) or token.key == "*"
    return is_word and cursor.peek(distance + 1).key in _ENDS


def _bare_option(cursor: Cursor) -> CopyOption | None:
    token = cursor.token
    span = token.start, token.end
    if cursor.accept("CSV"):
        return CopyOption(span, "format", Constant(span, "csv"))
    if cursor.accept("HEADER"):
        return CopyOption(span, "header", Constant(span, True))
    if token.key not in _BARE_TEXT_OPTIONS:
        return None
    cursor.advance()
    cursor.accept("AS")
    text = parse_string(cursor)
    return CopyOption(cursor.span_from(token.start), token.key.lower(), Constant(span, text))
