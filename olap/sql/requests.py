"""Parse what a server's client sends: one statement, with its FORMAT and SETTINGS in any order."""

from dataclasses import replace

from olap.dialects import Dialect
from olap.sql.clickhouse_settings import parse_harmless_settings
from olap.sql.cursor import Cursor
from olap.sql.endings import at_settings
from olap.sql.lexer import TokenKind
from olap.sql.operators import parse_expression
from olap.sql.parser import parse_statement
from olap.sql.syntax import Name, NamedTable, Query, Select, SelectItem
from olap.sql.syntax_statements import Delivery, KillQuery, SetSeveral, Statement
from olap.sql.syntax_tables import Insert, InsertedValues

# A query in one of these is kept, and so must do without the server's settings.
_DEFINITIONS = ("CREATE", "REPLACE", "ALTER", "PREPARE")


def parse_request(text: str, dialect: Dialect) -> list[Statement]:
    cursor = Cursor(text, dialect)
    settings: dict[str, str] = {}
    cursor.is_request = True
    cursor.settings = None if cursor.token.key in _DEFINITIONS else settings
    statement = _statement(cursor)
    cursor.settings = settings
    match statement.command:
        case Insert(rows=InsertedValues(rows=())):
            awaits_rows = True
        case _:
            awaits_rows = False
    format_ = "Values" if awaits_rows and cursor.accept("VALUES") else None
    while True:
        if format_ is None and cursor.accept("FORMAT"):
            format_ = cursor.label()
        elif at_settings(cursor):
            cursor.advance()
            parse_harmless_settings(cursor)
        else:
            break
    is_ended = cursor.token.key == ";"
    while cursor.accept(";"):
        pass
    if cursor.token.kind is not TokenKind.END:
        if is_ended:
            raise cursor.error("syntax error: a request takes only one statement")
        raise cursor.unexpected("the end of the statement")
    return [replace(statement, delivery=Delivery(format_, tuple(settings.items()), awaits_rows))]


def _statement(cursor: Cursor) -> Statement:
    start = cursor.token.start
    if cursor.accept_phrase("SYSTEM", "FLUSH", "LOGS"):  # the log is never behind
        return Statement(SetSeveral(cursor.span_from(start), ()), cursor.source, frozenset())
    return _kill(cursor) if cursor.token.key == "KILL" else parse_statement(cursor)


def _kill(cursor: Cursor) -> Statement:
    start = cursor.advance().start
    cursor.refuse({word: f"KILL {word}" for word in ("MUTATION", "TRANSACTION")})
    cursor.expect("QUERY")
    cursor.expect("WHERE")
    condition = parse_expression(cursor)
    mode = cursor.advance().key if cursor.token.key in ("ASYNC", "SYNC", "TEST") else "ASYNC"
    span = cursor.span_from(start)
    items = tuple([SelectItem(Name(span, (name,))) for name in ("query_id", "user", "query")])
    victims = Query(span, Select(span, items, NamedTable(span, ("system", "processes")), condition))
    return Statement(KillQuery(span, victims, mode), cursor.source, frozenset(cursor.parameters))
