"""Parse the statements about settings, databases and extensions, and those that list things."""

import re
from collections.abc import Callable
from dataclasses import replace

from olap.errors import ProgrammingError
from olap.keywords import quoted
from olap.late import on_first_use
from olap.sql import syntax_statements as commands
from olap.sql.cursor import Cursor
from olap.sql.definitions import parse_string
from olap.sql.lexer import TokenKind
from olap.sql.objects import parse_database_name
from olap.sql.operators import parse_expression
from olap.sql.queries import at_query, parse_query, select_all
from olap.sql.syntax import (
    Constant,
    Expression,
    Name,
    NamedArgument,
    NamedTable,
    Operator,
    Query,
    Select,
    Span,
    TableFunction,
)
from olap.sql.syntax_statements import Command
from olap.sql.syntax_tables import Checkpoint

with on_first_use():
    from olap.sql.copying import parse_copy, parse_options

_SHOWN = {
    "ALL TABLES": "pragma_show_tables_expanded",
    "ALL": "pragma_show_tables_expanded",
    "TABLES": "pragma_show_tables",
    "DATABASES": "pragma_show_databases",
    "SCHEMAS": "pragma_show_schemas",
}
_WORD = r'\s*"(?:[^"]|"")*"\s*|[^".,]+'
_NAMES = (TokenKind.WORD, TokenKind.QUOTED)
# `PRAGMA disable_progress_bar` sets `enable_progress_bar` to false.
_SWITCHES = ("progress_bar", "object_cache", "print_progress_bar")


def at_end(cursor: Cursor) -> bool:
    return cursor.token.key == ";" or cursor.token.kind is TokenKind.END


def parse_names(text: str) -> tuple[tuple[str, ...], ...]:
    """Dotted names between commas, as a string gives them. Any word can be one."""
    if not re.fullmatch(f"(?:{_WORD})(?:[.,](?:{_WORD}))*", text):
        raise ProgrammingError(f"'{text}' is not a name")
    names: list[list[str]] = [[]]
    for word, separator in re.findall(f"({_WORD})([.,]?)", text):
        word = word.strip()
        names[-1].append(word[1:-1].replace('""', '"') if word.startswith('"') else word)
        if separator == ",":
            names.append([])
    return tuple(map(tuple, names))


def parse_name(text: str) -> tuple[str, ...]:
    name, *others = parse_names(text)
    if others:
        raise ProgrammingError(f"'{text}' is more than one name")
    return name


def _setting(cursor: Cursor) -> Command:
    verb = cursor.advance()
    if cursor.token.key == "VARIABLE":
        return _variable(cursor, verb.key, verb.start)
    cursor.refuse({"LOCAL": f"{verb.key} LOCAL"})
    is_global = cursor.accept("GLOBAL")
    if not is_global:
        cursor.accept("SESSION")
    start = cursor.token.start
    is_phrase = cursor.accept_phrase("TIME", "ZONE")
    name = Name(cursor.span_from(start), ("TimeZone",)) if is_phrase else cursor.dotted_name()
    is_phrase |= cursor.token.kind is TokenKind.STRING and name.parts[0].lower() == "schema"
    if verb.key == "SET" and not is_phrase and not cursor.accept("TO"):
        cursor.expect("=")
    if verb.key == "RESET" or cursor.accept("DEFAULT") or (is_phrase and cursor.accept("LOCAL")):
        return commands.Reset(cursor.span_from(verb.start), name, is_global)
    value = _setting_value(cursor)
    settings = [commands.Set(cursor.span_from(verb.start), name, value, is_global)]
    while cursor.peek(2).key == "=" and cursor.accept(","):
        name = cursor.dotted_name()
        cursor.expect("=")
        settings.append(replace(settings[0], name=name, value=_setting_value(cursor)))
    span = cursor.span_from(verb.start)
    return commands.SetSeveral(span, tuple(settings)) if settings[1:] else settings[0]


def _setting_value(cursor: Cursor) -> Expression:
    if cursor.token.key in ("ON", "ASC", "DESC"):
        word = cursor.advance()
        return Constant((word.start, word.end), word.text)
    value = parse_expression(cursor)
    return Constant(value.span, ".".join(value.parts)) if isinstance(value, Name) else value


def _variable(cursor: Cursor, verb: str, start: int) -> commands.SetVariable:
    cursor.advance()
    name = cursor.name()
    if verb == "RESET":
        return commands.SetVariable(cursor.span_from(start), name, None)
    if not cursor.accept("TO"):
        cursor.expect("=")
    value = _setting_value(cursor)
    return commands.SetVariable(cursor.span_from(start), name, value)


def _use(cursor: Cursor) -> commands.Use:
    start = cursor.advance().start
    name = parse_database_name(cursor)
    return commands.Use(cursor.span_from(start), name)


def _pragma(cursor: Cursor) -> Command:
    start = cursor.advance().start
    name = cursor.dotted_name()
    word = ".".join(name.parts).lower()
    if cursor.accept("="):
        value = _setting_value(cursor)
        return commands.Set(cursor.span_from(start), name, value)
    verb, _, switch = word.partition("_")
    if verb in ("enable", "disable") and switch in _SWITCHES:
        setting = replace(name, parts=(f"enable_{switch}",))
        return commands.Set(name.span, setting, Constant(name.span, verb == "enable"))
    arguments = _arguments(cursor) if cursor.token.key == "(" else ()
    return _rows_of(cursor.span_from(start), f"pragma_{word}", arguments)


def _call(cursor: Cursor) -> Command:
    start = cursor.advance().start
    name = cursor.label().lower()
    arguments = _arguments(cursor)
    if name in ("checkpoint", "force_checkpoint") and not arguments:
        return Checkpoint(cursor.span_from(start))
    return _rows_of(cursor.span_from(start), name, arguments)


def _arguments(cursor: Cursor) -> tuple[Expression, ...]:
    cursor.expect("(")
    arguments = cursor.until(")", _argument)
    return tuple([_as_text(each) if isinstance(each, Name) else each for each in arguments])


def _argument(cursor: Cursor) -> Expression:
    start = cursor.token.start
    if cursor.peek().key not in ("=", ":=", "=>"):
        return parse_expression(cursor)
    name = cursor.label()
    cursor.advance()
    value = parse_expression(cursor)
    return NamedArgument(cursor.span_from(start), name, value)


def _as_text(name: Name) -> Constant:
    return Constant(name.span, ".".join(map(quoted, name.parts)))


def _rows_of(span: Span, function: str, arguments: tuple[Expression, ...] = ()) -> Query:
    return select_all(TableFunction(span, function, arguments))


def _describe(cursor: Cursor) -> Command:
    """Also SHOW, which means the same."""
    start = cursor.advance().start
    if at_end(cursor):
        return _rows_of(cursor.span_from(start), _SHOWN["ALL"])
    if cursor.accept("CREATE"):
        cursor.refuse({"DATABASE": "SHOW CREATE DATABASE"})
        return _about_table(cursor, start, "pragma_show_create")
    if cursor.is_clickhouse and cursor.token.key in ("TABLES", "DATABASES"):
        return _clickhouse_names(cursor, start)
    if cursor.is_request and cursor.accept("PROCESSLIST"):
        return select_all(NamedTable(cursor.span_from(start), ("system", "processes")))
    if cursor.accept_phrase("TABLES", "FROM"):
        schema = _as_text(cursor.dotted_name())
        return _rows_of(cursor.span_from(start), _SHOWN["TABLES"], (schema,))
    for phrase, function in _SHOWN.items():
        if cursor.accept_phrase(*phrase.split()):
            return _rows_of(cursor.span_from(start), function)
    if cursor.is_clickhouse:
        cursor.accept("TABLE")
    is_query = cursor.token.key == "(" or at_query(cursor)
    query = _subject(cursor)
    source = None if is_query or not isinstance(query.body, Select) else query.body.source
    table = Name(source.span, source.parts) if isinstance(source, NamedTable) else None
    return commands.Describe(cursor.span_from(start), query, table)


def _clickhouse_names(cursor: Cursor, start: int) -> Query:
    """`TABLES [FROM database]` or `DATABASES`, and then `[[NOT] LIKE pattern]`."""
    function = "pragma_show_tables" if cursor.advance().key == "TABLES" else "pragma_schema_names"
    has_schema = function == "pragma_show_tables" and (cursor.accept("FROM") or cursor.accept("IN"))
    arguments = (_as_text(parse_database_name(cursor)),) if has_schema else ()
    query = _rows_of(span := cursor.span_from(start), function, arguments)
    negation = "!" * cursor.accept("NOT")
    if not negation and cursor.token.key not in ("LIKE", "ILIKE"):
        return query
    if not (ignores_case := cursor.accept("ILIKE")):
        cursor.expect("LIKE")
    operands = Name(span, ("name",)), Constant(span, parse_string(cursor))
    matches = Operator(span, f"{negation}~~{'*' * ignores_case}", operands)
    assert isinstance(query.body, Select)
    return replace(query, body=replace(query.body, where=matches))


def _about_table(cursor: Cursor, start: int, function: str) -> Query:
    """`[TEMPORARY] [TABLE | VIEW] name`."""
    place = ("temp",) if cursor.accept_phrase("TEMPORARY", "TABLE") else ()
    if not place and not cursor.accept("TABLE") and cursor.peek().kind in _NAMES:
        cursor.accept("VIEW")
    name = cursor.dotted_name()
    written = _as_text(replace(name, parts=place + name.parts))
    return _rows_of(cursor.span_from(start), function, (written,))


def _exists(cursor: Cursor) -> Query:
    start = cursor.advance().start
    if cursor.peek().kind in _NAMES and cursor.accept("DATABASE"):
        name = _as_text(parse_database_name(cursor))
        return _rows_of(cursor.span_from(start), "pragma_schema_exists", (name,))
    is_view = cursor.token.key == "VIEW" and cursor.peek().kind in _NAMES
    return _about_table(cursor, start, f"pragma_{'view' if is_view else 'table'}_exists")


def _summarize(cursor: Cursor) -> commands.Summarize:
    start = cursor.advance().start
    query = _subject(cursor)
    return commands.Summarize(cursor.span_from(start), query)


def _subject(cursor: Cursor) -> Query:
    if cursor.token.key == "(" or at_query(cursor):
        return parse_query(cursor)
    name = cursor.dotted_name()
    if cursor.is_clickhouse:
        cursor.refuse({"(": "DESCRIBE of a table function, outside a query,"})
    return select_all(NamedTable(name.span, name.parts))


def _vacuum(cursor: Cursor) -> Command:
    verb = cursor.advance()
    cursor.refuse(dict.fromkeys(("(", "FREEZE", "VERBOSE"), f"{verb.key} with options"))
    if verb.key == "VACUUM":
        cursor.accept("FULL")
        cursor.accept("ANALYZE")
    table = None if at_end(cursor) else cursor.dotted_name()
    columns = cursor.column_names()
    kind = commands.Vacuum if verb.key == "VACUUM" else commands.Analyze
    return kind(cursor.span_from(verb.start), table, columns)


def _attach(cursor: Cursor) -> commands.Attach:
    start = cursor.advance().start
    cursor.refuse({"OR": "ATTACH OR REPLACE", "TABLE": "ATTACH TABLE"})
    cursor.accept("DATABASE")
    if_not_exists = cursor.accept_phrase("IF", "NOT", "EXISTS")
    cursor.accept("DATABASE")
    path = parse_string(cursor)
    name = cursor.name() if cursor.accept("AS") else None
    modes = cursor.enclosed(_access_mode) if cursor.token.key == "(" else (None,)
    if len(modes) > 1:
        raise cursor.error("a database is either READ_ONLY or READ_WRITE")
    return commands.Attach(cursor.span_from(start), path, name, modes[0], if_not_exists)


def _access_mode(cursor: Cursor) -> bool:
    """Whether it is read-only."""
    if cursor.token.key not in ("READ_ONLY", "READONLY", "READ_WRITE", "READWRITE"):
        raise cursor.unsupported(f"the option {cursor.token.text} of ATTACH")
    is_read_only = cursor.advance().key.endswith("ONLY")
    if cursor.accept("FALSE"):
        return not is_read_only
    cursor.accept("TRUE")
    return is_read_only


def _detach(cursor: Cursor) -> commands.Detach:
    start = cursor.advance().start
    cursor.refuse({"TABLE": "DETACH TABLE"})
    cursor.accept("DATABASE")
    if_exists = cursor.accept_phrase("IF", "EXISTS")
    name = cursor.name()
    return commands.Detach(cursor.span_from(start), name, if_exists)


def _export(cursor: Cursor) -> commands.ExportDatabase:
    start = cursor.advance().start
    cursor.expect("DATABASE")
    database = None
    if cursor.peek().key == "TO":
        database = cursor.name()
        cursor.advance()
    folder = parse_string(cursor)
    options = parse_options(cursor)
    return commands.ExportDatabase(cursor.span_from(start), database, folder, options)


def _import(cursor: Cursor) -> commands.ImportDatabase:
    start = cursor.advance().start
    cursor.expect("DATABASE")
    folder = parse_string(cursor)
    return commands.ImportDatabase(cursor.span_from(start), folder)


def _extension(cursor: Cursor) -> Command:
    verb = cursor.advance()
    name = cursor.name()
    cursor.refuse({"FROM": "installing an extension from a repository"})
    kind = commands.Load if verb.key == "LOAD" else commands.Install
    return kind(cursor.span_from(verb.start), name)


COMMANDS: dict[str, Callable[[Cursor], Command]] = {
    "SET": _setting,
    "RESET": _setting,
    "USE": _use,
    "PRAGMA": _pragma,
    "CALL": _call,
    "DESCRIBE": _describe,
    "DESC": _describe,
    "SHOW": _describe,
    "EXISTS": _exists,
    "SUMMARIZE": _summarize,
    "VACUUM": _vacuum,
    "ANALYZE": _vacuum,
    "ANALYSE": _vacuum,
    "ATTACH": _attach,
    "DETACH": _detach,
    "COPY": parse_copy,
    "EXPORT": _export,
    "IMPORT": _import,
    "INSTALL": _extension,
    "LOAD": _extension,
}
