"""Parse the terms that ClickHouse's dialect writes in its own way.

Nearly any word can be a name or a function there, and several stars are a list of arguments.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from olap.dialects import Dialect
from olap.errors import ProgrammingError
from olap.keywords import INTERVAL_UNITS, SINGULAR_UNITS
from olap.sql import operators, queries, special_forms, stars, terms
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.syntax import (
    Call,
    Cast,
    Constant,
    Expression,
    Interval,
    Name,
    Named,
    Number,
    Operator,
    Parameter,
    TypeName,
)
from olap.sql.type_names import parse_type
from olap.sql.type_text import parse_type_text

_NEVER_NAMES = frozenset(["SELECT", "FROM", "WHERE", "AS", "WHEN", "THEN", "UNION", "HAVING"])
_AS_IN_DUCKDB = frozenset(["NULL", "TRUE", "FALSE", "CASE"])
_WITH_KEYWORDS = {"EXTRACT": ("FROM",), "SUBSTRING": ("FROM", "FOR"), "POSITION": ("IN",)}
_TRIMS = {"BOTH": "trimboth", "LEADING": "trimleft", "TRAILING": "trimright"}
_TAKES_UNIT = re.compile(r"(date|timestamp)_?(add|sub|diff)|age")
_MEMBERSHIP = re.compile(r"(?:global)?(not)?(null)?in")
_WRITTEN_INTERVAL = re.compile(r"\s*([-+]?\d+)\s+([a-zA-Z]+)\s*")


def parse_word(cursor: Cursor) -> Expression | None:
    """None if the word begins a term that both dialects write alike."""
    token, following = cursor.token, cursor.peek()
    key, is_call = token.key, following.key == "("
    if key in _AS_IN_DUCKDB or (key == "EXISTS" and is_call):
        return None
    if key in ("DATE", "TIMESTAMP") and following.kind is TokenKind.STRING:
        type_ = TypeName((token.start, token.end), "Date" if key == "DATE" else "DateTime")
        cursor.advance()
        return Cast((token.start, following.end), terms.parse_term(cursor), type_)
    if key in _NEVER_NAMES:
        raise cursor.unexpected("an expression")
    if key in ("INF", "INFINITY", "NAN") and not is_call:
        return Number((token.start, token.end), cursor.advance().key[:3].lower())
    if key == "INTERVAL" and _begins_amount(cursor):
        has_unit = following.kind is not TokenKind.STRING or cursor.peek(2).key in INTERVAL_UNITS
        return _interval(cursor) if has_unit else _written_interval(cursor)
    if is_call and key in _FORMS:
        return _FORMS[key](cursor)
    if is_call and key in _WITH_KEYWORDS and _holds_word(cursor, _WITH_KEYWORDS[key]):
        return special_forms.parse_special_form(cursor)
    term = terms.parse_named(cursor)
    return _plain_call(term) if isinstance(term, Call) else term


def parse_braces(cursor: Cursor) -> Expression:
    """A map, `{'a': 1}`, or a parameter with its type, `{city:String}`."""
    start = cursor.advance().start
    if cursor.token.kind is not TokenKind.WORD or cursor.peek().key != ":":
        entries = cursor.until("}", _map_entry)
        return Call(cursor.span_from(start), "map", tuple([e for each in entries for e in each]))
    key = cursor.advance().text.lower()
    cursor.advance()
    cursor.refuse({"IDENTIFIER": "a name as a parameter"})
    type_ = parse_type(cursor)
    cursor.expect("}")
    cursor.parameters.add(key)
    return Cast(cursor.span_from(start), Parameter(cursor.span_from(start), key), type_)


def parse_structure(text: object) -> tuple[tuple[str, TypeName], ...]:
    """The columns of `'k String, v Int32'`. None at all if the value is no such text."""
    with suppress(ProgrammingError):
        cursor = Cursor(str(text), Dialect.CLICKHOUSE)
        columns = cursor.separated(lambda _: (cursor.name(), parse_type(cursor)))
        if cursor.token.kind is TokenKind.END:
            return columns
    return ()


def _map_entry(cursor: Cursor) -> tuple[Expression, Expression]:
    key = operators.parse_expression(cursor)
    cursor.expect(":")
    return key, operators.parse_expression(cursor)


def _holds_word(cursor: Cursor, words: tuple[str, ...]) -> bool:
    """Whether one of them comes before the first comma of the call that begins here."""
    distance, depth = 2, 0
    while (token := cursor.peek(distance)).kind is not TokenKind.END:
        if depth == 0 and token.key in (",", ")", *words):
            return token.key in words
        depth += (token.key in ("(", "[")) - (token.key in (")", "]"))
        distance += 1
    return False


def _plain_call(call: Call) -> Expression:
    """The functions that stand for an operator, or take a bare unit of time."""
    match call.arguments:
        case (Name(parts=(word,)) as unit, _, _, *_) if _TAKES_UNIT.fullmatch(call.name):
            if plural := INTERVAL_UNITS.get(word.upper()):
                text = Constant(unit.span, SINGULAR_UNITS[plural].lower())
                return replace(call, arguments=(text, *call.arguments[1:]))
        case (value, container) if form := _MEMBERSHIP.fullmatch(call.name):
            test = operators.membership(call.span, value, container)
            if form[2]:
                test = Call(call.span, "coalesce", (test, Constant(call.span, False)))
            return Operator(call.span, "NOT", (test,)) if form[1] else test
    return call


def _begins_amount(cursor: Cursor) -> bool:
    following = cursor.peek()
    if following.kind is not TokenKind.SYMBOL and following.kind is not TokenKind.WORD:
        return following.kind is not TokenKind.END
    if following.key in ("-", "+"):
        return cursor.peek(3).key in INTERVAL_UNITS
    is_word = following.kind is TokenKind.WORD and not queries.at_end_of_item(following)
    return following.key in ("(", "{") or (is_word and following.key not in ("AS", "AND", "OR"))


def _interval(cursor: Cursor) -> Expression:
    start = cursor.advance().start
    amount = operators.parse_expression(cursor, operators.SUM)
    if cursor.token.key in INTERVAL_UNITS:
        unit = INTERVAL_UNITS[cursor.advance().key]
        return Interval(cursor.span_from(start), amount, unit)
    cursor.refuse(dict.fromkeys(("NANOSECOND", "NANOSECONDS"), "an INTERVAL of nanoseconds"))
    raise cursor.unexpected("a unit of time")


def _written_interval(cursor: Cursor) -> Expression:
    """`INTERVAL '2 days'`"""
    start = cursor.advance().start
    text = cursor.advance().text
    span = cursor.span_from(start)
    one = _WRITTEN_INTERVAL.fullmatch(text)
    if one and one[2].upper() in INTERVAL_UNITS:
        return Interval(span, Number(span, one[1].lstrip("+")), INTERVAL_UNITS[one[2].upper()])
    return Cast(span, Constant(span, text), TypeName(span, "INTERVAL"))


def _cast(cursor: Cursor) -> Expression:
    """`CAST(x AS T)` or `CAST(x, 'T')`, where `x` may have an alias."""
    start = cursor.advance().start
    cursor.expect("(")
    value = operators.parse_expression(cursor)
    if cursor.token.key == "AS" and cursor.peek(2).key in ("AS", ","):
        cursor.advance()
        value = Named(value.span, value, cursor.name())
    if cursor.accept(","):
        type_ = _quoted_type(cursor)
    else:
        cursor.expect("AS")
        type_ = parse_type(cursor)
    cursor.expect(")")
    return Cast(cursor.span_from(start), value, type_)


def _quoted_type(cursor: Cursor) -> TypeName:
    token = cursor.token
    if token.kind is not TokenKind.STRING:
        raise cursor.unexpected("the name of a type, in quotes")
    try:
        type_ = parse_type_text(token.text, cursor.dialect)
    except ProgrammingError as error:
        raise error.at(cursor.source, token.start, token.end) from None
    cursor.advance()
    return replace(type_, span=(token.start, token.end))


def _trim(cursor: Cursor) -> Expression:
    start = cursor.advance().start
    if cursor.peek().key not in _TRIMS:
        return terms.parse_call(cursor, start, "trimboth", ())
    cursor.advance()
    name = _TRIMS[cursor.advance().key]
    characters = () if cursor.token.key == "FROM" else (operators.parse_expression(cursor),)
    cursor.expect("FROM")
    text = operators.parse_expression(cursor)
    cursor.expect(")")
    return Call(cursor.span_from(start), name, (text, *characters))


_FORMS: dict[str, Callable[[Cursor], Expression]] = {
    "CAST": _cast,
    "COLUMNS": lambda cursor: stars.parse_matcher(cursor),
    "TRIM": _trim,
}
