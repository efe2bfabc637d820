"""Parse the terms that have keywords of their own: CASE, CAST, INTERVAL, EXTRACT and so on."""

from collections.abc import Callable

from olap.keywords import INTERVAL_UNITS, SINGULAR_UNITS
from olap.sql import operators, queries, terms
from olap.sql.cursor import Cursor
from olap.sql.lexer import Token, TokenKind
from olap.sql.syntax import (
    Call,
    Case,
    Cast,
    Constant,
    Exists,
    Expression,
    Interval,
    ListSubquery,
    Number,
    Operator,
    TypeName,
)
from olap.sql.type_names import parse_type

_TRIM_FUNCTIONS = {"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}


def begins_here(key: str, following: Token) -> bool:
    """Most of these keywords can also name a column, which the next token decides."""
    if key not in _FORMS:
        return False
    if key == "INTERVAL":
        amounts = (TokenKind.STRING, TokenKind.NUMBER, TokenKind.PARAMETER)
        return following.kind in amounts or following.key == "("
    return key in ("CASE", "ARRAY") or following.key == ("{" if key == "MAP" else "(")


def parse_special_form(cursor: Cursor) -> Expression:
    keyword = cursor.advance()
    return _FORMS[keyword.key](cursor, keyword)


def _case(cursor: Cursor, keyword: Token) -> Expression:
    subject = None if cursor.token.key == "WHEN" else operators.parse_expression(cursor)
    branches: list[tuple[Expression, Expression]] = []
    while not branches or cursor.token.key == "WHEN":
        cursor.expect("WHEN")
        when = operators.parse_expression(cursor)
        cursor.expect("THEN")
        branches.append((when, operators.parse_expression(cursor)))
    otherwise = operators.parse_expression(cursor) if cursor.accept("ELSE") else None
    cursor.expect("END")
    return Case(cursor.span_from(keyword.start), subject, tuple(branches), otherwise)


def _cast(cursor: Cursor, keyword: Token) -> Expression:
    cursor.expect("(")
    value = operators.parse_expression(cursor)
    cursor.expect("AS")
    type_ = parse_type(cursor)
    cursor.expect(")")
    return Cast(cursor.span_from(keyword.start), value, type_, lenient=keyword.key == "TRY_CAST")


def _exists(cursor: Cursor, keyword: Token) -> Expression:
    query = queries.parse_enclosed_query(cursor)
    return Exists(cursor.span_from(keyword.start), query)


def _interval(cursor: Cursor, keyword: Token) -> Expression:
    amount = terms.parse_term(cursor)
    if cursor.token.key not in INTERVAL_UNITS:
        span = cursor.span_from(keyword.start)
        return Cast(span, amount, TypeName(span, "INTERVAL"))
    unit = INTERVAL_UNITS[cursor.advance().key]
    cursor.refuse({"TO": "an INTERVAL with a range of units"})
    return Interval(cursor.span_from(keyword.start), amount, unit)


def _array(cursor: Cursor, keyword: Token) -> Expression:
    if cursor.token.key == "(":
        query = queries.parse_enclosed_query(cursor)
        return ListSubquery(cursor.span_from(keyword.start), query)
    cursor.expect("[")
    elements = cursor.until("]", operators.parse_expression)
    return Operator(cursor.span_from(keyword.start), "ARRAY", elements)


def _map(cursor: Cursor, keyword: Token) -> Expression:
    def entry(cursor: Cursor) -> tuple[Expression, Expression]:
        key = operators.parse_expression(cursor)
        cursor.expect(":")
        return key, operators.parse_expression(cursor)

    cursor.expect("{")
    entries = cursor.until("}", entry)
    span = cursor.span_from(keyword.start)
    keys = Call(span, "list_value", tuple(key for key, _ in entries))
    values = Call(span, "list_value", tuple(value for _, value in entries))
    return Call(span, "map", (keys, values))


def _extract(cursor: Cursor, keyword: Token) -> Expression:
    cursor.expect("(")
    token = cursor.token
    part = cursor.label()
    if token.key in INTERVAL_UNITS:
        # DuckDB's spelling, which shows in the column's name.
        unit = INTERVAL_UNITS[token.key]
        part = unit.upper() if unit in ("milliseconds", "microseconds") else SINGULAR_UNITS[unit]
    cursor.expect("FROM")
    arguments = (Constant((token.start, token.end), part), operators.parse_expression(cursor))
    cursor.expect(")")
    return Call(cursor.span_from(keyword.start), "date_part", arguments)


def _position(cursor: Cursor, keyword: Token) -> Expression:
    cursor.expect("(")
    needle = operators.parse_expression(cursor, operators.OTHER)
    cursor.expect("IN")
    haystack = operators.parse_expression(cursor)
    cursor.expect(")")
    return Call(cursor.span_from(keyword.start), "position", (haystack, needle))


def _substring(cursor: Cursor, keyword: Token) -> Expression:
    cursor.expect("(")
    text = operators.parse_expression(cursor)
    if cursor.accept(","):
        rest = cursor.until(")", operators.parse_expression)
        return Call(cursor.span_from(keyword.start), "substring", (text, *rest))
    given: dict[str, Expression] = {}
    while cursor.token.key in ("FROM", "FOR") and cursor.token.key not in given:
        word = cursor.advance().key
        given[word] = operators.parse_expression(cursor)
    if not given:
        raise cursor.unexpected("FROM, FOR or a comma")
    cursor.expect(")")
    span = cursor.span_from(keyword.start)
    length = (given["FOR"],) if "FOR" in given else ()
    return Call(span, "substring", (text, given.get("FROM", Number(span, "1")), *length))


def _trim(cursor: Cursor, keyword: Token) -> Expression:
    cursor.expect("(")
    side = cursor.advance().key if cursor.token.key in _TRIM_FUNCTIONS else "BOTH"
    arguments = () if cursor.token.key == "FROM" else cursor.separated(operators.parse_expression)
    if cursor.accept("FROM"):
        arguments = cursor.separated(operators.parse_expression) + arguments
    cursor.expect(")")
    return Call(cursor.span_from(keyword.start), _TRIM_FUNCTIONS[side], arguments)


def _overlay(cursor: Cursor, keyword: Token) -> Expression:
    cursor.expect("(")
    arguments = [operators.parse_expression(cursor)]
    if cursor.accept(","):
        arguments += cursor.separated(operators.parse_expression)
    else:
        for word in ("PLACING", "FROM"):
            cursor.expect(word)
            arguments.append(operators.parse_expression(cursor))
        if cursor.accept("FOR"):
            arguments.append(operators.parse_expression(cursor))
    cursor.expect(")")
    return Call(cursor.span_from(keyword.start), "overlay", tuple(arguments))


_FORMS: dict[str, Callable[[Cursor, Token], Expression]] = {
    "ARRAY": _array,
    "CASE": _case,
    "CAST": _cast,
    "EXISTS": _exists,
    "EXTRACT": _extract,
    "INTERVAL": _interval,
    "MAP": _map,
    "OVERLAY": _overlay,
    "POSITION": _position,
    "SUBSTRING": _substring,
    "TRIM": _trim,
    "TRY_CAST": _cast,
}
