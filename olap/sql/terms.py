"""Parse the terms of an expression: literals, names, calls, and whatever is in brackets."""

from olap.keywords import FUNCTION_NAMES, RESERVED
from olap.sql import operators, queries, special_forms
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.syntax import (
    Call,
    Cast,
    Constant,
    Expression,
    Name,
    NamedArgument,
    Number,
    Parameter,
    Position,
    Star,
    Subquery,
)
from olap.sql.type_names import parse_type

_CONSTANTS = {"NULL": None, "TRUE": True, "FALSE": False}
_UNSUPPORTED_WORDS = {"LAMBDA": "a lambda", "DEFAULT": "DEFAULT"}
_UNSUPPORTED_IN_CALL = {
    "ORDER": "ORDER BY in an aggregate",
    "IGNORE": "IGNORE NULLS",
    "RESPECT": "RESPECT NULLS",
}
_UNSUPPORTED_AFTER_CALL = {
    "(": "an aggregate with parameters",
    "OVER": "a window function",
    "WITHIN": "WITHIN GROUP",
    "EXPORT_STATE": "EXPORT_STATE",
}
# The first two words of the types that have several.
_LONG_TYPES = {
    ("DOUBLE", "PRECISION"),
    ("CHARACTER", "VARYING"),
    *((first, second) for first in ("TIME", "TIMESTAMP") for second in ("WITH", "WITHOUT")),
}
_TYPES_WITH_MODIFIERS = frozenset(["DECIMAL", "DEC", "NUMERIC", "TIMESTAMP", "VARCHAR", "CHAR"])


def parse_term(cursor: Cursor) -> Expression:
    token = cursor.token
    span = token.start, token.end
    match token.kind:
        case TokenKind.WORD:
            return _word(cursor)
        case TokenKind.NUMBER:
            return Number(span, cursor.advance().text)
        case TokenKind.STRING:
            return Constant(span, _string(cursor))
        case TokenKind.SYMBOL:
            return _bracketed(cursor)
        case TokenKind.QUOTED:
            return _named(cursor)
        case TokenKind.PARAMETER:
            return _parameter(cursor)
        case TokenKind.HEX_STRING:
            try:
                value = bytes.fromhex(token.text)
            except ValueError:
                raise cursor.unexpected("pairs of hexadecimal digits") from None
            cursor.advance()
            return Constant(span, value)
    raise cursor.unexpected("an expression")


def _string(cursor: Cursor) -> str:
    """Strings with a line break between them are one string."""
    token = cursor.advance()
    text = token.text
    while (
        cursor.token.kind is TokenKind.STRING
        and "\n" in cursor.source[token.end : cursor.token.start]
    ):
        token = cursor.advance()
        text += token.text
    return text


def _parameter(cursor: Cursor) -> Parameter:
    token = cursor.token
    key = token.text.lower()
    if not key:
        key = str(len(cursor.parameters) + 1)
    elif key.isdigit():
        key = key.lstrip("0")
        if not key:
            raise cursor.error("parameters are numbered from 1")
    if cursor.parameters and next(iter(cursor.parameters)).isdigit() != key.isdigit():
        raise cursor.error("a statement cannot have both named and numbered parameters")
    cursor.parameters.add(key)
    cursor.advance()
    return Parameter((token.start, token.end), key)


def _word(cursor: Cursor) -> Expression:
    token, following = cursor.token, cursor.peek()
    key = token.key
    if special_forms.begins_here(key, following):
        return special_forms.parse_special_form(cursor)
    if key in RESERVED:
        if key in _CONSTANTS:
            cursor.advance()
            return Constant((token.start, token.end), _CONSTANTS[key])
        cursor.refuse(_UNSUPPORTED_WORDS)
        raise cursor.unexpected("an expression")
    if key in FUNCTION_NAMES and following.key != "(":
        raise cursor.unexpected("an expression")
    if (
        following.kind is TokenKind.STRING
        or (key, following.key) in _LONG_TYPES
        or (key in _TYPES_WITH_MODIFIERS and following.key == "(")
    ):
        return _typed_literal(cursor)
    return _named(cursor)


def _typed_literal(cursor: Cursor) -> Expression:
    type_ = parse_type(cursor)
    if cursor.token.kind is not TokenKind.STRING:
        raise cursor.unexpected("a string")
    text = parse_term(cursor)
    return Cast(cursor.span_from(type_.span[0]), text, type_)


def _named(cursor: Cursor) -> Expression:
    start = cursor.token.start
    parts = [cursor.advance().text]
    while cursor.accept("."):
        if cursor.token.key == "*":
            return _star(cursor, start, tuple(parts))
        parts.append(cursor.label())
    if cursor.token.key == "(":
        return _call(cursor, start, parts[-1].lower(), tuple(parts[:-1]))
    return Name(cursor.span_from(start), tuple(parts))


def _call(cursor: Cursor, start: int, name: str, qualifier: tuple[str, ...]) -> Call:
    cursor.expect("(")
    distinct = cursor.accept("DISTINCT")
    if not distinct:
        cursor.accept("ALL")
    arguments: list[Expression] = []
    while cursor.token.key not in (")", "ORDER"):
        arguments.append(parse_argument(cursor))
        if not cursor.accept(","):
            break
    cursor.refuse(_UNSUPPORTED_IN_CALL)
    cursor.expect(")")
    condition = None
    if cursor.token.key == "FILTER" and cursor.accept_phrase("FILTER", "("):
        cursor.accept("WHERE")
        condition = operators.parse_expression(cursor)
        cursor.expect(")")
    cursor.refuse(_UNSUPPORTED_AFTER_CALL)
    match arguments:
        case [Star(qualifier=(), exclude=(), replace=(), rename=())] if not distinct:
            arguments = []  # `count(*)` is `count()`
    return Call(cursor.span_from(start), name, tuple(arguments), distinct, condition, qualifier)


def parse_argument(cursor: Cursor) -> Expression:
    if cursor.peek().key not in (":=", "=>"):
        return operators.parse_expression(cursor)
    start = cursor.token.start
    name = cursor.label()
    cursor.advance()
    value = operators.parse_expression(cursor)
    return NamedArgument(cursor.span_from(start), name, value)


def _bracketed(cursor: Cursor) -> Expression:
    start = cursor.token.start
    match cursor.token.key:
        case "(":
            items = parse_parenthesized(cursor)
            span = cursor.span_from(start)
            is_row = len(items) > 1 or cursor.peek(-2).key == ","
            return Call(span, "row", items) if is_row else items[0]
        case "[":
            elements = parse_list(cursor)
            return Call(cursor.span_from(start), "list_value", elements)
        case "{":
            cursor.advance()
            fields = cursor.until("}", _struct_field)
            return Call(cursor.span_from(start), "struct_pack", fields)
        case "*":
            return _star(cursor, start, ())
        case "#" if cursor.peek().text.isdecimal() and cursor.peek().kind is TokenKind.NUMBER:
            cursor.advance()
            digits = cursor.advance().text
            return Position(cursor.span_from(start), int(digits[:18]))
    raise cursor.unexpected("an expression")


def parse_parenthesized(cursor: Cursor) -> tuple[Expression, ...]:
    """`(a, b)`, or a subquery as the only item."""
    start = cursor.token.start
    cursor.expect("(")
    if queries.at_query(cursor):
        query = queries.parse_query(cursor)
    else:
        first = operators.parse_expression(cursor)
        if cursor.accept(","):
            return (first, *cursor.until(")", operators.parse_expression))
        if not (isinstance(first, Subquery) and queries.at_continuation(cursor)):
            cursor.expect(")")
            return (first,)
        # Only now is it known that `((SELECT 1) UNION ...` was no expression.
        query = queries.continue_query(cursor, first.query)
    cursor.expect(")")
    return (Subquery(cursor.span_from(start), query),)


def parse_list(cursor: Cursor) -> tuple[Expression, ...]:
    def element(cursor: Cursor) -> Expression:
        value = operators.parse_expression(cursor)
        cursor.refuse({"FOR": "a list comprehension"})
        return value

    cursor.expect("[")
    return cursor.until("]", element)


def _struct_field(cursor: Cursor) -> Expression:
    start = cursor.token.start
    name = cursor.label()
    cursor.expect(":")
    value = operators.parse_expression(cursor)
    return NamedArgument(cursor.span_from(start), name, value)


def _star(cursor: Cursor, start: int, qualifier: tuple[str, ...]) -> Star:
    def replacement(cursor: Cursor) -> tuple[Name, Expression]:
        value = operators.parse_expression(cursor)
        cursor.expect("AS")
        return cursor.dotted_name(), value

    def renaming(cursor: Cursor) -> tuple[Name, str]:
        old = cursor.dotted_name()
        cursor.expect("AS")
        return old, cursor.label()

    cursor.expect("*")
    if cursor.peek().key == "(":
        cursor.refuse({"COLUMNS": "COLUMNS"})
    exclude = cursor.one_or_enclosed(Cursor.dotted_name) if _accept_exclude(cursor) else ()
    replace = cursor.one_or_enclosed(replacement) if cursor.accept("REPLACE") else ()
    rename = cursor.one_or_enclosed(renaming) if cursor.accept("RENAME") else ()
    if cursor.token.key in ("LIKE", "ILIKE", "GLOB", "SIMILAR", "NOT"):
        raise cursor.unsupported("choosing columns by a pattern")
    return Star(cursor.span_from(start), qualifier, exclude, replace, rename)


def _accept_exclude(cursor: Cursor) -> bool:
    """EXCEPT is another spelling, unless a query follows it."""
    following = cursor.peek(2 if cursor.peek().key == "(" else 1).key
    begins_query = following in RESERVED or following in ("(", "VALUES")
    return cursor.accept("EXCLUDE") or (not begins_query and cursor.accept("EXCEPT"))
