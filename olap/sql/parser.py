"""Parse statements, by recursive descent.

Invariant: nothing is parsed and then ignored. What DuckDB runs and this engine does not is a
NotSupportedError at its first token.
"""

from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.operators import parse_expression
from olap.sql.queries import at_query, parse_query, select_all
from olap.sql.syntax import Constant, Name, NamedTable, Query
from olap.sql.syntax_statements import (
    Begin,
    Command,
    Commit,
    CreateView,
    Describe,
    DropView,
    Explain,
    ExplainMode,
    Reset,
    Rollback,
    Set,
    Statement,
)

_UNSUPPORTED_STATEMENTS = {
    word: word
    for word in (
        *("ALTER", "ANALYZE", "ATTACH", "CALL", "CHECKPOINT", "COMMENT", "COPY", "DEALLOCATE"),
        *("DELETE", "DETACH", "EXECUTE", "EXPORT", "FORCE", "IMPORT", "INSERT", "INSTALL", "LOAD"),
        *("MERGE", "PIVOT", "PIVOT_LONGER", "PIVOT_WIDER", "PRAGMA", "PREPARE", "SHOW"),
        *("SUMMARIZE", "TRUNCATE", "UNPIVOT", "UPDATE", "USE", "VACUUM"),
    )
}
# What CREATE and DROP can be followed by, beside VIEW.
_OTHER_OBJECTS = (
    *("FUNCTION", "INDEX", "MACRO", "MATERIALIZED", "PERSISTENT", "RECURSIVE", "SCHEMA", "SECRET"),
    *("SEQUENCE", "TABLE", "TRIGGER", "TYPE", "UNIQUE"),
)
_TRANSACTION_COMMANDS: dict[str, type[Begin | Commit | Rollback]] = {
    "BEGIN": Begin,
    "START": Begin,
    "COMMIT": Commit,
    "END": Commit,
    "ROLLBACK": Rollback,
    "ABORT": Rollback,
}


def parse(text: str) -> list[Statement]:
    """The statements of a script, which semicolons separate."""
    cursor = Cursor(text)
    statements = []
    while cursor.token.kind is not TokenKind.END:
        if cursor.accept(";"):
            continue
        cursor.parameters.clear()
        command = _command(cursor)
        if not _at_end(cursor):
            raise cursor.unexpected("the end of the statement")
        statements.append(Statement(command, text, frozenset(cursor.parameters)))
    return statements


def _at_end(cursor: Cursor) -> bool:
    return cursor.token.key == ";" or cursor.token.kind is TokenKind.END


def _command(cursor: Cursor) -> Command:
    cursor.refuse(_UNSUPPORTED_STATEMENTS)
    match cursor.token.key:
        case "CREATE":
            return _create(cursor)
        case "DROP":
            return _drop(cursor)
        case "SET" | "RESET":
            return _setting(cursor)
        case "EXPLAIN":
            return _explain(cursor)
        case "DESCRIBE" | "DESC":
            return _describe(cursor)
        case key if key in _TRANSACTION_COMMANDS:
            return _transaction(cursor)
        case key if key == "(" or at_query(cursor):
            return parse_query(cursor)
    raise cursor.unexpected("a statement")


def _expect_view(cursor: Cursor, verb: str) -> None:
    if cursor.token.key in _OTHER_OBJECTS:
        raise cursor.unsupported(f"{verb} {cursor.token.key}")
    cursor.expect("VIEW")


def _create(cursor: Cursor) -> CreateView:
    start = cursor.advance().start
    or_replace = cursor.accept_phrase("OR", "REPLACE")
    cursor.accept("LOCAL")
    temporary = cursor.accept("TEMP") or cursor.accept("TEMPORARY")
    _expect_view(cursor, "CREATE")
    if_not_exists = cursor.accept_phrase("IF", "NOT", "EXISTS")
    if or_replace and if_not_exists:
        raise cursor.error("OR REPLACE and IF NOT EXISTS cannot be used together")
    name = cursor.dotted_name()
    column_names = cursor.column_names()
    cursor.refuse({"WITH": "a view with options"})
    cursor.expect("AS")
    query = parse_query(cursor)
    if cursor.parameters:
        raise cursor.error("a view cannot have parameters")
    span = cursor.span_from(start)
    return CreateView(span, name, column_names, query, or_replace, if_not_exists, temporary)


def _drop(cursor: Cursor) -> DropView:
    start = cursor.advance().start
    _expect_view(cursor, "DROP")
    if_exists = cursor.accept_phrase("IF", "EXISTS")
    name = cursor.dotted_name()
    cursor.refuse({",": "dropping several views at once"})
    # Both mean the same, as no object keeps a view from being dropped.
    if not cursor.accept("CASCADE"):
        cursor.accept("RESTRICT")
    return DropView(cursor.span_from(start), name, if_exists)


def _setting(cursor: Cursor) -> Set | Reset:
    verb = cursor.advance()
    cursor.refuse({word: f"{verb.key} {word}" for word in ("VARIABLE", "LOCAL", "SCHEMA", "TIME")})
    if cursor.token.key in ("GLOBAL", "SESSION"):
        cursor.advance()
    name = cursor.dotted_name()
    if verb.key == "RESET":
        return Reset(cursor.span_from(verb.start), name)
    if not cursor.accept("TO"):
        cursor.expect("=")
    if cursor.accept("DEFAULT"):
        return Reset(cursor.span_from(verb.start), name)
    value = parse_expression(cursor)
    if isinstance(value, Name):
        value = Constant(value.span, ".".join(value.parts))
    return Set(cursor.span_from(verb.start), name, value)


def _explain(cursor: Cursor) -> Explain:
    start = cursor.advance().start
    mode = ExplainMode.PLAN
    if cursor.accept("PIPELINE"):
        mode = ExplainMode.PIPELINE
    elif cursor.accept("ANALYZE") or cursor.accept("ANALYSE"):
        mode = ExplainMode.ANALYZE
    if cursor.peek().key in ("FORMAT", "ANALYZE"):
        cursor.refuse({"(": "EXPLAIN with options"})
    cursor.refuse(_UNSUPPORTED_STATEMENTS)
    cursor.refuse({word: f"EXPLAIN {word}" for word in ("CREATE", "DROP", "SET", "RESET")})
    query = parse_query(cursor)
    return Explain(cursor.span_from(start), mode, query)


def _describe(cursor: Cursor) -> Describe:
    start = cursor.advance().start
    if _at_end(cursor):
        raise cursor.unsupported("DESCRIBE without a table")
    query: Query
    if cursor.token.key == "(" or at_query(cursor):
        query = parse_query(cursor)
    else:
        name = cursor.dotted_name()
        query = select_all(NamedTable(name.span, name.parts))
    return Describe(cursor.span_from(start), query)


def _transaction(cursor: Cursor) -> Command:
    verb = cursor.advance()
    if cursor.token.key in ("TRANSACTION", "WORK"):
        cursor.advance()
    cursor.refuse({"READ": "READ ONLY or READ WRITE"})
    return _TRANSACTION_COMMANDS[verb.key](cursor.span_from(verb.start))
