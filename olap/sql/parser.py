"""Parse statements, by recursive descent.

Invariant: nothing is parsed and then ignored. What DuckDB runs and this engine does not is a
NotSupportedError at its first token.
"""

from collections.abc import Callable

from olap.dialects import Dialect
from olap.errors import NotSupportedError
from olap.sql import administration, objects, tables, writes
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.operators import parse_expression
from olap.sql.queries import at_query, parse_query, refuse_inner_totals
from olap.sql.syntax import Embedded, Expression, Query
from olap.sql.syntax_statements import (
    Begin,
    Command,
    Commit,
    Deallocate,
    Execute,
    Explain,
    ExplainMode,
    OnCluster,
    Prepare,
    Rollback,
    Statement,
)

_PREPARABLE = frozenset(
    ["(", "COPY", "DESCRIBE", "SHOW", "SUMMARIZE", "CALL", "EXPLAIN", *writes.COMMANDS]
)


def parse(text: str, dialect: Dialect = Dialect.DUCKDB) -> list[Statement]:
    """The statements of a script, which semicolons separate."""
    cursor = Cursor(text, dialect)
    statements = []
    while cursor.token.kind is not TokenKind.END:
        if cursor.accept(";"):
            continue
        statements.append(parse_statement(cursor))
        if not administration.at_end(cursor):
            raise cursor.unexpected("the end of the statement")
    return statements


def embedded_statement(cursor: Cursor) -> Embedded:
    """DESCRIBE, SHOW, SUMMARIZE or a write, where a query is expected."""
    command = _command(cursor)
    return Embedded(command.span, command)


def parse_statement(cursor: Cursor) -> Statement:
    """It takes the parameters that were met in it away from the cursor."""
    start = cursor.token.start
    command = shown = _command(cursor)
    if cursor.cluster:
        if cursor.parameters or isinstance(command, Explain | Query):
            error = NotSupportedError(
                "ON CLUSTER is not supported with parameters, WITH or EXPLAIN"
            )
            raise error.at(cursor.source, *cursor.cluster.span)
        command = OnCluster(cursor.span_from(start), cursor.cluster, command)
    settings = tuple(cursor.cluster_settings.items())
    statement = Statement(command, cursor.source, frozenset(cursor.parameters), settings=settings)
    cursor.parameters.clear()
    cursor.cluster, cursor.cluster_settings = None, {}
    refuse_inner_totals(cursor, shown.command if isinstance(shown, Explain) else shown)
    return statement


def _command(cursor: Cursor) -> Command:
    key = cursor.token.key
    if key in _COMMANDS:
        return _COMMANDS[key](cursor)
    if key == "(" or at_query(cursor):
        return parse_query(cursor)
    cursor.refuse(
        {word: word for word in ("CHECK", "BACKUP", "RESTORE", "GRANT", "REVOKE", "KILL")}
    )
    raise cursor.unexpected("a statement")


def _prepare(cursor: Cursor) -> Prepare:
    start = cursor.advance().start
    name = cursor.name()
    cursor.refuse({"(": "declaring the types of parameters"})
    cursor.expect("AS")
    if cursor.token.key not in _PREPARABLE and not at_query(cursor):
        raise cursor.unexpected("a query, INSERT, UPDATE, DELETE or MERGE")
    statement = parse_statement(cursor)
    return Prepare(cursor.span_from(start), name, statement)


def _execute(cursor: Cursor) -> Execute:
    start = cursor.advance().start
    name = cursor.name()
    given = cursor.until(")", _argument) if cursor.accept("(") else ()
    if len({key is None for key, _ in given}) > 1:
        raise cursor.error("the arguments of EXECUTE must all have names, or none")
    arguments = {key or str(position): value for position, (key, value) in enumerate(given, 1)}
    if len(arguments) < len(given):
        raise cursor.error("a parameter is given twice")
    return Execute(cursor.span_from(start), name, tuple(arguments.items()))


def _argument(cursor: Cursor) -> tuple[str | None, Expression]:
    key = None
    if cursor.peek().key in (":=", "=>"):
        key = cursor.label().lower()
        cursor.advance()
    return key, parse_expression(cursor)


def _deallocate(cursor: Cursor) -> Deallocate:
    start = cursor.advance().start
    cursor.accept("PREPARE")
    name = cursor.name()
    return Deallocate(cursor.span_from(start), name)


def _explain(cursor: Cursor) -> Explain:
    start = cursor.advance().start
    mode = ExplainMode.PLAN
    if cursor.accept("PIPELINE"):
        mode = ExplainMode.PIPELINE
    elif cursor.accept("ANALYZE") or cursor.accept("ANALYSE") or _in_parentheses(cursor, "ANALYZE"):
        mode = ExplainMode.ANALYZE
    if cursor.peek().key in ("FORMAT", "ANALYZE"):
        cursor.refuse({"(": "EXPLAIN with options"})
    cursor.refuse({word: f"EXPLAIN {word}" for word in ("EXPLAIN", "PREPARE")})
    command = _command(cursor)
    return Explain(cursor.span_from(start), mode, command)


def _in_parentheses(cursor: Cursor, word: str) -> bool:
    return cursor.accept_phrase("(", word, ")")


def _transaction(cursor: Cursor) -> Command:
    verb = cursor.advance()
    if cursor.token.key in ("TRANSACTION", "WORK"):
        cursor.advance()
    if verb.key in ("COMMIT", "END"):
        return Commit(cursor.span_from(verb.start))
    if verb.key in ("ROLLBACK", "ABORT"):
        return Rollback(cursor.span_from(verb.start))
    read_only = cursor.accept_phrase("READ", "ONLY")
    if not read_only:
        cursor.accept_phrase("READ", "WRITE")
    return Begin(cursor.span_from(verb.start), read_only)


_COMMANDS: dict[str, Callable[[Cursor], Command]] = {
    **writes.COMMANDS,
    **administration.COMMANDS,
    **dict.fromkeys(["BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT"], _transaction),
    "CREATE": objects.parse_create,
    "DROP": objects.parse_drop,
    "ALTER": objects.parse_alter,
    "COMMENT": objects.parse_comment,
    "REPLACE": tables.parse_replace_table,
    "RENAME": tables.parse_rename,
    "EXCHANGE": tables.parse_exchange,
    "OPTIMIZE": tables.parse_optimize,
    "SYSTEM": tables.parse_system,
    "CHECKPOINT": tables.parse_checkpoint,
    "FORCE": tables.parse_checkpoint,
    "PREPARE": _prepare,
    "EXECUTE": _execute,
    "DEALLOCATE": _deallocate,
    "EXPLAIN": _explain,
}
