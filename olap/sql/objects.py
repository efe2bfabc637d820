"""Parse CREATE, DROP, ALTER VIEW and COMMENT. What is about tables is left to `tables`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from olap.errors import ProgrammingError
from olap.keywords import quoted
from olap.late import on_first_use
from olap.sql import tables
from olap.sql.cursor import Cursor
from olap.sql.definitions import parse_string
from olap.sql.lexer import TokenKind
from olap.sql.operators import parse_expression
from olap.sql.queries import at_query, parse_query
from olap.sql.syntax import Expression, Name, Node, Pivot, TypeName
from olap.sql.syntax_statements import (
    Command,
    Comment,
    CreateMacro,
    CreateSchema,
    CreateSequence,
    CreateType,
    CreateView,
    Drop,
    DropObject,
    DropSeveral,
    DropView,
    MacroOverload,
    RenameView,
)
from olap.sql.syntax_tables import CreateTable, DropMaterializedView, DropTable
from olap.sql.type_names import parse_type
from olap.sql.walking import nodes_in

with on_first_use():
    from olap.sql import alterations

_UNSUPPORTED_KINDS = ("DICTIONARY", "PERSISTENT", "SECRET", "TRIGGER")
_KINDS = "TABLE, VIEW, SCHEMA, TYPE, MACRO, SEQUENCE or INDEX"
_RELATION_DROPS: dict[str, type[DropTable | DropView | DropMaterializedView]] = {
    "TABLE": DropTable,
    "VIEW": DropView,
    "MATERIALIZED VIEW": DropMaterializedView,
}
_OBJECT_DROPS = {
    "SCHEMA": "schema",
    "TYPE": "type",
    "SEQUENCE": "sequence",
    **dict.fromkeys(["MACRO TABLE", "MACRO", "FUNCTION"], "macro"),
}


def parse_create(cursor: Cursor) -> Command:
    start = cursor.advance().start
    or_replace = cursor.accept_phrase("OR", "REPLACE")
    cursor.accept("LOCAL")
    temporary = cursor.accept("TEMP") or cursor.accept("TEMPORARY")
    if or_replace or temporary:
        cursor.refuse({"MATERIALIZED": "OR REPLACE or TEMP with a materialized view"})
    elif cursor.accept_phrase("MATERIALIZED", "VIEW"):
        return tables.parse_materialized_view(cursor, start)
    elif cursor.token.key in ("UNIQUE", "INDEX"):
        return tables.parse_create_index(cursor, start)
    cursor.refuse({word: f"CREATE {word}" for word in _UNSUPPORTED_KINDS})
    if temporary and cursor.token.key == "SCHEMA":
        raise cursor.error("a schema cannot be temporary")
    kind = _one_of(cursor, _CREATIONS)
    if_not_exists = cursor.accept_phrase("IF", "NOT", "EXISTS")
    if or_replace and if_not_exists:
        raise cursor.error("OR REPLACE and IF NOT EXISTS cannot be used together")
    command = _CREATIONS[kind](cursor, start)
    return replace(command, or_replace=or_replace, if_not_exists=if_not_exists, temporary=temporary)


def parse_drop(cursor: Cursor) -> Command:
    start = cursor.advance().start
    if cursor.token.key == "INDEX":
        return tables.parse_drop_index(cursor, start)
    cursor.refuse({word: f"DROP {word}" for word in _UNSUPPORTED_KINDS})
    if cursor.accept("DATABASE"):
        return _drop_database(cursor, start)
    is_temporary = cursor.peek().key == "TABLE" and cursor.accept("TEMPORARY")
    kind = _one_of(cursor, _RELATION_DROPS | _OBJECT_DROPS)
    if_exists = cursor.accept_phrase("IF", "EXISTS")
    names = cursor.separated(Cursor.dotted_name)
    cursor.accept_on_cluster()
    cascade = cursor.accept("CASCADE")
    if not cascade:
        cursor.accept("RESTRICT")
    _accept_sync(cursor)
    span = cursor.span_from(start)
    if is_temporary:
        names = tuple(replace(name, parts=("temp", *name.parts)) for name in names)

    def drop(name: Name) -> Drop:
        if kind in _RELATION_DROPS:  # nothing depends on these, so CASCADE has nothing to drop
            return _RELATION_DROPS[kind](span, name, if_exists)
        return DropObject(span, _OBJECT_DROPS[kind], name, if_exists, cascade)

    return drop(names[0]) if len(names) == 1 else DropSeveral(span, tuple(map(drop, names)))


def _drop_database(cursor: Cursor, start: int) -> DropObject:
    """What ClickHouse calls a database is a schema here."""
    if_exists = cursor.accept_phrase("IF", "EXISTS")
    name = parse_database_name(cursor)
    cursor.accept_on_cluster()
    _accept_sync(cursor)
    return DropObject(cursor.span_from(start), "schema", name, if_exists, cascade=True)


def _accept_sync(cursor: Cursor) -> None:
    """Every drop has taken effect when it returns."""
    if not cursor.accept("SYNC"):
        cursor.accept_phrase("NO", "DELAY")


def parse_database_name(cursor: Cursor) -> Name:
    token = cursor.token
    if cursor.is_clickhouse and cursor.accept("DEFAULT"):
        return Name((token.start, token.end), ("main",))
    return cursor.dotted_name()


def parse_alter(cursor: Cursor) -> Command:
    start = cursor.token.start
    if not cursor.accept_phrase("ALTER", "VIEW"):
        return alterations.parse_alter(cursor)
    if_exists = cursor.accept_phrase("IF", "EXISTS")
    name = cursor.dotted_name()
    if not cursor.accept_phrase("RENAME", "TO"):
        raise cursor.unexpected("RENAME TO")
    new_name = cursor.name()
    return RenameView(cursor.span_from(start), name, new_name, if_exists)


def parse_comment(cursor: Cursor) -> Comment:
    start = cursor.advance().start
    cursor.expect("ON")
    others = ("DATABASE", "FUNCTION", "INDEX", "MACRO", "SCHEMA", "SEQUENCE", "TYPE")
    cursor.refuse({word: f"COMMENT ON {word}" for word in others})
    if cursor.token.key not in ("TABLE", "VIEW", "COLUMN"):
        raise cursor.unexpected("TABLE, VIEW or COLUMN")
    kind = cursor.advance().key.lower()
    name = cursor.dotted_name()
    if kind == "column" and len(name.parts) < 2:
        raise cursor.unexpected("a table and its column, as in sales.amount")
    cursor.expect("IS")
    text = None if cursor.accept("NULL") else parse_string(cursor)
    return Comment(cursor.span_from(start), kind, name, text)


def parse_overloads(cursor: Cursor) -> tuple[MacroOverload, ...]:
    """What follows the name of a macro."""
    return cursor.separated(_overload)


def _one_of(cursor: Cursor, phrases: dict[str, Any]) -> str:
    for phrase in phrases:
        if cursor.accept_phrase(*phrase.split()):
            return phrase
    raise cursor.unexpected(_KINDS)


def _view(cursor: Cursor, start: int) -> CreateView:
    name = cursor.dotted_name()
    cursor.accept_on_cluster()
    column_names = cursor.column_names()
    is_checked = not cursor.accept_phrase("WITH", "(", "DEFER_BINDING", ")")
    cursor.refuse({"WITH": "a view with options other than DEFER_BINDING"})
    query, text = tables.parse_view_query(cursor)
    _require_fixed_columns(query, cursor.source)
    is_checked &= not cursor.parameters
    cursor.parameters.clear()  # they are the view's, and not this statement's
    return CreateView(cursor.span_from(start), name, column_names, query, text, is_checked)


def _require_fixed_columns(stored: Node, source: str) -> None:
    for node in nodes_in(stored):
        if isinstance(node, Pivot) and not all(key.choices or key.enum for key in node.keys):
            message = "a PIVOT in a view or a macro must list its values, as in ON x IN (1, 2)"
            raise ProgrammingError(message).at(source, *node.span)


def _recursive_view(cursor: Cursor, start: int) -> CreateView:
    """A view of a recursive CTE that has the view's name."""
    view = _view(cursor, start)
    name = quoted(view.name.parts[-1])
    columns = f"({', '.join(map(quoted, view.column_names))})" if view.column_names else ""
    lead, tail = f"WITH RECURSIVE {name}{columns} AS (", f") SELECT * FROM {name}"
    # Parsed where its text stood, as far as there is room, so that errors point at the right place.
    padding = " " * (view.query.span[0] - len(lead))
    query = parse_query(Cursor(padding + lead + view.text + tail, cursor.dialect))
    return replace(view, query=query, text=lead + view.text + tail)


def _schema(cursor: Cursor, start: int) -> CreateSchema:
    name = cursor.dotted_name()
    cursor.accept_on_cluster()
    return CreateSchema(cursor.span_from(start), name)


def _database(cursor: Cursor, start: int) -> CreateSchema:
    name = parse_database_name(cursor)
    cursor.accept_on_cluster()
    if cursor.accept("ENGINE"):
        cursor.accept("=")
        if not cursor.accept("ATOMIC"):
            raise cursor.unsupported("a database engine other than Atomic")
    cursor.refuse({"COMMENT": "a comment on a database"})
    return CreateSchema(cursor.span_from(start), name)


def _type(cursor: Cursor, start: int) -> CreateType:
    name = cursor.dotted_name()
    cursor.expect("AS")
    is_enum = cursor.token.key == "ENUM" and cursor.peek().key == "("
    if not is_enum or cursor.peek(2).kind is TokenKind.STRING:
        type_ = parse_type(cursor)
        return CreateType(cursor.span_from(start), name, type_)
    cursor.accept_phrase("ENUM", "(")
    if cursor.token.key == "(" or at_query(cursor):
        query = parse_query(cursor)
        cursor.expect(")")
        return CreateType(cursor.span_from(start), name, query)
    labels = cursor.until(")", parse_string)
    return CreateType(cursor.span_from(start), name, labels)


def _macro(cursor: Cursor, start: int) -> CreateMacro:
    name = cursor.dotted_name()
    if cursor.accept("AS"):
        return _lambda_macro(cursor, start, name)
    text_start = cursor.token.start
    overloads = parse_overloads(cursor)
    if cursor.parameters:
        raise cursor.error("a macro cannot hold ? or $ parameters")
    text = cursor.source[slice(*cursor.span_from(text_start))]
    return CreateMacro(cursor.span_from(start), name, overloads, text)


def _lambda_macro(cursor: Cursor, start: int, name: Name) -> CreateMacro:
    """ClickHouse's `CREATE FUNCTION f AS (x, y) -> body`, which belongs to no database."""
    parameters = cursor.until(")", Cursor.name) if cursor.accept("(") else (cursor.name(),)
    cursor.expect("->")
    body_start = cursor.token.start
    body = parse_expression(cursor)
    if cursor.parameters:
        raise cursor.error("a function cannot hold parameters of a statement")
    span = cursor.span_from(start)
    text = f"({', '.join(map(quoted, parameters))}) AS {cursor.source[body_start : span[1]]}"
    overload = MacroOverload(span, tuple((each, None, None) for each in parameters), body)
    return CreateMacro(span, replace(name, parts=("main", *name.parts)[-2:]), (overload,), text)


def _overload(cursor: Cursor) -> MacroOverload:
    start = cursor.token.start
    cursor.expect("(")
    parameters = cursor.until(")", _macro_parameter)
    cursor.expect("AS")
    body = parse_query(cursor) if cursor.accept("TABLE") else parse_expression(cursor)
    _require_fixed_columns(body, cursor.source)
    return MacroOverload(cursor.span_from(start), parameters, body)


def _macro_parameter(cursor: Cursor) -> tuple[str, TypeName | None, Expression | None]:
    name = cursor.name()
    type_ = None if cursor.token.key in (",", ")", ":=", "=>") else parse_type(cursor)
    has_default = cursor.accept(":=") or cursor.accept("=>")
    return name, type_, parse_expression(cursor) if has_default else None


def _sequence(cursor: Cursor, start: int) -> CreateSequence:
    name = cursor.dotted_name()
    options: dict[str, Any] = {}
    while cursor.token.kind is TokenKind.WORD:
        word = cursor.peek().key if cursor.token.key == "NO" else cursor.token.key
        cursor.refuse({"OWNED": "OWNED BY"})
        if word not in _SEQUENCE_OPTIONS:
            raise cursor.unexpected("START, INCREMENT, MINVALUE, MAXVALUE or CYCLE")
        option, filler = _SEQUENCE_OPTIONS[word]
        if option in options:
            raise cursor.error(f"{word} is given twice")
        if not filler and cursor.accept_phrase("NO", word):
            options[option] = False if word == "CYCLE" else None
            continue
        cursor.expect(word)
        if filler:
            cursor.accept(filler)
        options[option] = True if word == "CYCLE" else _whole_number(cursor)
    return CreateSequence(cursor.span_from(start), name, **options)


def _whole_number(cursor: Cursor) -> int:
    sign = cursor.advance().key if cursor.token.key in ("-", "+") else ""
    digits = cursor.token.text.replace("_", "")
    if cursor.token.kind is not TokenKind.NUMBER or not digits.isdigit():
        raise cursor.unexpected("a whole number")
    if len(digits) > 40 or not -(2**63) <= int(sign + digits) < 2**63:
        raise cursor.error("the numbers of a sequence must fit BIGINT")
    cursor.advance()
    return int(sign + digits)


# The field that each word sets, and the word that may follow it.
_SEQUENCE_OPTIONS = {
    "START": ("start", "WITH"),
    "INCREMENT": ("increment", "BY"),
    "MINVALUE": ("least", ""),
    "MAXVALUE": ("greatest", ""),
    "CYCLE": ("cycles", ""),
}
_CREATIONS: dict[
    str,
    Callable[
        [Cursor, int],
        CreateTable | CreateView | CreateSchema | CreateType | CreateMacro | CreateSequence,
    ],
] = {
    "TABLE": tables.parse_table,
    "VIEW": _view,
    "RECURSIVE VIEW": _recursive_view,
    "SCHEMA": _schema,
    "DATABASE": _database,
    "TYPE": _type,
    "MACRO": _macro,
    "FUNCTION": _macro,
    "SEQUENCE": _sequence,
}
