"""Parse statements, by recursive descent.

Invariant: nothing is parsed and then ignored. What DuckDB runs and this engine does not is a
NotSupportedError at its first token.
"""

from collections.abc import Callable
from dataclasses import replace

from olap.sql import tables, writes
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.operators import parse_expression
from olap.sql.queries import at_query, parse_query, select_all
from olap.sql.syntax import Constant, Embedded, Name, NamedTable, Query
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
from olap.sql.syntax_tables import DropMaterializedView, DropTable

_UNSUPPORTED_STATEMENTS = {
    word: word
    for word in (
        *("ANALYZE", "ATTACH", "CALL", "COMMENT", "COPY", "DEALLOCATE", "DETACH", "EXECUTE"),
        *("EXPORT", "IMPORT", "INSTALL", "LOAD"),
        *("PRAGMA", "PREPARE", "SUMMARIZE", "USE", "VACUUM"),
    )
}
# What CREATE and DROP can be followed by, beside tables and views.
_OTHER_OBJECTS = (
    *("DATABASE", "FUNCTION", "INDEX", "MACRO", "PERSISTENT", "RECURSIVE", "SCHEMA", "SECRET"),
    *("SEQUENCE", "TRIGGER", "TYPE", "UNIQUE"),
)
_TABLE_COMMANDS: dict[str, Callable[[Cursor], Command]] = {
    **writes.COMMANDS,
    "ALTER": tables.parse_alter,
    "OPTIMIZE": tables.parse_optimize,
    "CHECKPOINT": tables.parse_checkpoint,
    "FORCE": tables.parse_checkpoint,
    "SHOW": tables.parse_show,
}
_DROPS: dict[str, type[DropTable | DropView | DropMaterializedView]] = {
    "TABLE": DropTable,
    "VIEW": DropView,
    "MATERIALIZED VIEW": DropMaterializedView,
}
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


def embedded_statement(cursor: Cursor) -> Embedded:
    """DESCRIBE, SHOW, SUMMARIZE or a write, where a query is expected."""
    command = _command(cursor)
    return Embedded(command.span, command)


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
        case key if key in _TABLE_COMMANDS:
            return _TABLE_COMMANDS[key](cursor)
        case key if key in _TRANSACTION_COMMANDS:
            return _transaction(cursor)
        case key if key == "(" or at_query(cursor):
            return parse_query(cursor)
    raise cursor.unexpected("a statement")


def _object_kind(cursor: Cursor, verb: str) -> str:
    if cursor.token.key in _OTHER_OBJECTS:
        raise cursor.unsupported(f"{verb} {cursor.token.key}")
    for kind in _DROPS:
        if cursor.accept_phrase(*kind.split()):
            return kind
    raise cursor.unexpected("TABLE or VIEW")


def _create(cursor: Cursor) -> Command:
    start = cursor.advance().start
    or_replace = cursor.accept_phrase("OR", "REPLACE")
    cursor.accept("LOCAL")
    temporary = cursor.accept("TEMP") or cursor.accept("TEMPORARY")
    if or_replace or temporary:
        cursor.refuse({"MATERIALIZED": "OR REPLACE or TEMP with a materialized view"})
    kind = _object_kind(cursor, "CREATE")
    if kind == "MATERIALIZED VIEW":
        return tables.parse_materialized_view(cursor, start)
    if_not_exists = cursor.accept_phrase("IF", "NOT", "EXISTS")
    if or_replace and if_not_exists:
        raise cursor.error("OR REPLACE and IF NOT EXISTS cannot be used together")
    command = tables.parse_table(cursor, start) if kind == "TABLE" else _view(cursor, start)
    return replace(command, or_replace=or_replace, if_not_exists=if_not_exists, temporary=temporary)


def _view(cursor: Cursor, start: int) -> CreateView:
    name = cursor.dotted_name()
    column_names = cursor.column_names()
    cursor.refuse({"WITH": "a view with options"})
    query, text = tables.parse_view_query(cursor)
    return CreateView(cursor.span_from(start), name, column_names, query, text)


def _drop(cursor: Cursor) -> Command:
    start = cursor.advance().start
    kind = _object_kind(cursor, "DROP")
    if_exists = cursor.accept_phrase("IF", "EXISTS")
    name = cursor.dotted_name()
    cursor.refuse({",": "dropping several objects at once"})
    # Both mean the same: nothing else is dropped.
    if not cursor.accept("CASCADE"):
        cursor.accept("RESTRICT")
    return _DROPS[kind](cursor.span_from(start), name, if_exists)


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
    cursor.refuse({word: f"EXPLAIN {word}" for word in _TABLE_COMMANDS})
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
