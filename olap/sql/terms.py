"""Parse the terms of an expression: literals, names, calls, and whatever is in brackets."""

from dataclasses import replace

from olap.keywords import FUNCTION_NAMES, RESERVED
from olap.late import on_first_use
from olap.sql import endings, operators, queries, special_forms, stars, windows
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.syntax import (
    Call,
    Case,
    Cast,
    Constant,
    Expression,
    Lambda,
    Name,
    NamedArgument,
    Number,
    Ordering,
    Parameter,
    Position,
    Star,
    Subquery,
    Unpack,
)
from olap.sql.type_names import parse_type

with on_first_use():
    from olap.sql import clickhouse_terms

_CONSTANTS = {"NULL": None, "TRUE": True, "FALSE": False}
# For WITHIN GROUP: the aggregate that each stands for, and how many arguments it is written with.
_ORDERED_SETS = {
    "percentile_cont": ("quantile_cont", 1),
    "percentile_disc": ("quantile_disc", 1),
    "mode": ("mode", 0),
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
            own = clickhouse_terms.parse_word(cursor) if cursor.is_clickhouse else None
            return own or _word(cursor)
        case TokenKind.NUMBER:
            return Number(span, cursor.advance().text)
        case TokenKind.STRING:
            return Constant(span, _string(cursor))
        case TokenKind.SYMBOL:
            return _bracketed(cursor)
        case TokenKind.QUOTED:
            return parse_named(cursor)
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
    if key in ("COLUMNS", "UNPACK") and following.key == "(":
        parse = stars.parse_columns if key == "COLUMNS" else stars.parse_unpack
        return parse(cursor, cursor.advance())
    if key in RESERVED:
        if key in _CONSTANTS:
            cursor.advance()
            return Constant((token.start, token.end), _CONSTANTS[key])
        if key == "TABLE":  # a column of the system tables
            return parse_named(cursor)
        if key == "LAMBDA":
            return _lambda(cursor)
        raise cursor.unexpected("an expression")
    if key in FUNCTION_NAMES and following.key != "(":
        raise cursor.unexpected("an expression")
    if (
        following.kind is TokenKind.STRING
        or (key, following.key) in _LONG_TYPES
        or (key in _TYPES_WITH_MODIFIERS and following.key == "(")
    ):
        return _typed_literal(cursor)
    return parse_named(cursor)


def _typed_literal(cursor: Cursor) -> Expression:
    type_ = parse_type(cursor)
    if cursor.token.kind is not TokenKind.STRING:
        raise cursor.unexpected("a string")
    text = parse_term(cursor)
    return Cast(cursor.span_from(type_.span[0]), text, type_)


def parse_named(cursor: Cursor) -> Expression:
    start = cursor.token.start
    parts = [cursor.advance().text]
    while cursor.token.key == "." and cursor.peek().kind is not TokenKind.NUMBER:
        cursor.advance()
        if cursor.token.key == "*":
            return stars.parse_star(cursor, start, tuple(parts))
        parts.append(cursor.label())
    if cursor.token.key == "(":
        return parse_call(cursor, start, parts[-1].lower(), tuple(parts[:-1]))
    return Name(cursor.span_from(start), tuple(parts))


def parse_call(cursor: Cursor, start: int, name: str, qualifier: tuple[str, ...]) -> Call:
    call = _call(cursor, start, name, qualifier)
    if cursor.token.key != "(" or call != Call(
        call.span, name, call.arguments, qualifier=qualifier
    ):
        return call
    return replace(_call(cursor, start, name, qualifier), parameters=call.arguments)


def _call(cursor: Cursor, start: int, name: str, qualifier: tuple[str, ...]) -> Call:
    cursor.expect("(")
    distinct = cursor.accept("DISTINCT")
    if not distinct and cursor.peek().key not in (",", ")"):
        cursor.accept("ALL")
    arguments: list[Expression] = []
    while cursor.token.key != ")" and (cursor.token.key, cursor.peek().key) != ("ORDER", "BY"):
        arguments.append(parse_argument(cursor))
        if not cursor.accept(","):
            break
    order_by = endings.parse_order_by(cursor)
    ignores_nulls = _null_treatment(cursor)
    cursor.expect(")")
    if cursor.is_clickhouse and (name != "count" or distinct):
        arguments = [Unpack(e.span, e) if isinstance(e, Star) else e for e in arguments]
    match arguments:
        case [Star(qualifier=(), exclude=(), replace=(), rename=())] if not distinct:
            arguments = []  # `count(*)` is `count()`
    if cursor.is_clickhouse and cursor.peek().key == "NULLS" and ignores_nulls is None:
        ignores_nulls = _null_treatment(cursor)
    if cursor.token.key == "WITHIN" and cursor.accept_phrase("WITHIN", "GROUP", "("):
        if order_by:
            raise cursor.error("a call cannot have both ORDER BY and WITHIN GROUP")
        name, order_by = _within_group(cursor, name, len(arguments))
        arguments.insert(0, order_by[0].expression)
    condition = None
    if cursor.token.key == "FILTER" and cursor.accept_phrase("FILTER", "("):
        cursor.accept("WHERE")
        condition = operators.parse_expression(cursor)
        cursor.expect(")")
    cursor.refuse({"EXPORT_STATE": "EXPORT_STATE"})
    over = None
    if cursor.token.key == "OVER" and not queries.at_end_of_item(cursor.peek()):
        cursor.advance()
        over = windows.parse_over(cursor)
    span = cursor.span_from(start)
    return Call(
        span, name, tuple(arguments), distinct, condition, qualifier, order_by, over, ignores_nulls
    )


def _null_treatment(cursor: Cursor) -> bool | None:
    if cursor.token.key not in ("IGNORE", "RESPECT"):
        return None
    word = cursor.advance().key
    cursor.expect("NULLS")
    return word == "IGNORE"


def _within_group(cursor: Cursor, name: str, arguments: int) -> tuple[str, tuple[Ordering, ...]]:
    """The aggregate that takes the one key as its first argument, and the key."""
    if name not in _ORDERED_SETS:
        raise cursor.error(
            f"WITHIN GROUP goes with {', '.join(_ORDERED_SETS)}, and not with {name}"
        )
    order_by = endings.parse_order_by(cursor)
    function, wanted = _ORDERED_SETS[name]
    if len(order_by) != 1 or arguments != wanted:
        raise cursor.error(
            f"{name} WITHIN GROUP takes {wanted} arguments, and ORDER BY with one key"
        )
    cursor.expect(")")
    return function, order_by


def parse_argument(cursor: Cursor) -> Expression:
    start = cursor.token.start
    if cursor.peek().key in (":=", "=>"):
        name = cursor.label()
        cursor.advance()
        value = operators.parse_expression(cursor)
        return NamedArgument(cursor.span_from(start), name, value)
    if not _at_arrow_lambda(cursor):
        return operators.parse_aliased(cursor)
    return parse_lambda_or_expression(cursor)


def parse_lambda_or_expression(cursor: Cursor) -> Expression:
    start = cursor.token.start
    if not _at_arrow_lambda(cursor):
        return operators.parse_expression(cursor)
    parameters = cursor.one_or_enclosed(Cursor.name)
    cursor.advance()
    body = operators.parse_expression(cursor)
    return Lambda(cursor.span_from(start), parameters, body)


def _at_arrow_lambda(cursor: Cursor) -> bool:
    """`x ->` or `(x, y) ->`"""
    if cursor.token.key != "(":
        is_path = cursor.peek(2).kind is TokenKind.STRING and not cursor.is_clickhouse
        return cursor.peek().key == "->" and cursor.at_name() and not is_path
    distance = 2
    while cursor.peek(distance).key == ",":
        distance += 2
    return (cursor.peek(distance).key, cursor.peek(distance + 1).key) == (")", "->")


def _lambda(cursor: Cursor) -> Lambda:
    start = cursor.advance().start
    parameters = cursor.separated(Cursor.name)
    cursor.expect(":")
    body = operators.parse_expression(cursor)
    return Lambda(cursor.span_from(start), parameters, body)


def _bracketed(cursor: Cursor) -> Expression:
    start = cursor.token.start
    match cursor.token.key:
        case "(" if cursor.is_clickhouse and cursor.accept_phrase("(", ")"):
            return Call(cursor.span_from(start), "row", ())
        case "(":
            items = parse_parenthesized(cursor)
            span = cursor.span_from(start)
            is_row = len(items) > 1 or cursor.peek(-2).key == ","
            return Call(span, "row", items) if is_row else items[0]
        case "[":
            return _list(cursor)
        case "{" if cursor.is_clickhouse:
            return clickhouse_terms.parse_braces(cursor)
        case "{":
            cursor.advance()
            fields = cursor.until("}", _struct_field)
            return Call(cursor.span_from(start), "struct_pack", fields)
        case "*":
            return stars.parse_star(cursor, start, ())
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
        is_lambda = cursor.is_clickhouse and _at_arrow_lambda(cursor)
        first = parse_argument(cursor) if is_lambda else operators.parse_aliased(cursor)
        if cursor.accept(","):
            return (first, *cursor.until(")", operators.parse_aliased))
        if not (isinstance(first, Subquery) and queries.at_continuation(cursor)):
            cursor.expect(")")
            return (first,)
        # Only now is it known that `((SELECT 1) UNION ...` was no expression.
        query = queries.continue_query(cursor, first.query)
    cursor.expect(")")
    return (Subquery(cursor.span_from(start), query),)


def _list(cursor: Cursor) -> Expression:
    start = cursor.advance().start
    elements = [] if cursor.token.key == "]" else [operators.parse_aliased(cursor)]
    if elements and cursor.accept("FOR"):
        return _comprehension(cursor, start, elements[0])
    if elements and cursor.accept(","):
        elements += cursor.until("]", operators.parse_aliased)
    else:
        cursor.expect("]")
    return Call(cursor.span_from(start), "list_value", tuple(elements))


def _comprehension(cursor: Cursor, start: int, element: Expression) -> Expression:
    """`[f(x) FOR x IN list IF g(x)]`. With a second name, that is the element's place."""
    names = cursor.separated(Cursor.name)
    cursor.expect("IN")
    source = operators.parse_expression(cursor)
    condition = operators.parse_expression(cursor) if cursor.accept("IF") else None
    cursor.expect("]")
    span = cursor.span_from(start)

    def each(
        function: str, values: Expression, parameters: tuple[str, ...], body: Expression
    ) -> Call:
        return Call(span, function, (values, Lambda(span, parameters, body)))

    if condition is None:
        return each("list_apply", source, names, element)
    if len(names) == 1:
        return each("list_apply", each("list_filter", source, names, condition), names, element)
    # Filtering first would change the places.
    result = NamedArgument(span, "result", Case(span, None, ((condition, element),), None))
    pair = Call(span, "struct_pack", (NamedArgument(span, "kept", condition), result))
    pairs = each("list_apply", source, names, pair)
    kept = each("list_filter", pairs, ("pair",), Name(span, ("pair", "kept")))
    return each("list_apply", kept, ("pair",), Name(span, ("pair", "result")))


def _struct_field(cursor: Cursor) -> Expression:
    start = cursor.token.start
    name = cursor.label()
    cursor.expect(":")
    value = operators.parse_expression(cursor)
    return NamedArgument(cursor.span_from(start), name, value)
