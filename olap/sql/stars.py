"""Parse the expressions that stand for several columns: `*`, COLUMNS and UNPACK."""

from dataclasses import replace
from typing import cast

from olap.keywords import RESERVED
from olap.sql import operators, queries, terms
from olap.sql.cursor import Cursor
from olap.sql.lexer import Token, TokenKind
from olap.sql.syntax import (
    Call,
    Columns,
    Constant,
    Expression,
    Lambda,
    Name,
    Node,
    Operator,
    Star,
    Unpack,
)
from olap.sql.walking import map_parts

_PATTERN_WORDS = frozenset(["LIKE", "ILIKE", "GLOB", "SIMILAR", "NOT", "~", "!~", "~~", "!~~"])


def parse_columns(cursor: Cursor, keyword: Token) -> Expression:
    cursor.expect("(")
    choice = terms.parse_argument(cursor)
    cursor.expect(")")
    span = cursor.span_from(keyword.start)
    if isinstance(choice, Star):
        choice = Columns(span, choice)
    elif not isinstance(choice, Columns):
        choice = Columns(span, Star(span), choice)
    return _applied(cursor, choice)


def parse_matcher(cursor: Cursor) -> Expression:
    """ClickHouse's COLUMNS, which takes a pattern or names."""
    start = cursor.advance().start
    if cursor.peek().kind is TokenKind.STRING:
        cursor.advance()
        selector = terms.parse_term(cursor)
        cursor.expect(")")
    else:
        listed = [Constant(e.span, e.parts[-1]) for e in cursor.enclosed(Cursor.dotted_name)]
        selector = Call(cursor.span_from(start), "list_value", tuple(listed))
    return _transformed(cursor, Star(cursor.span_from(start)), selector)


def _transformed(cursor: Cursor, star: Star, selector: Expression | None) -> Expression:
    """ClickHouse's EXCEPT, REPLACE and APPLY. In a call, each column is an argument."""
    while True:
        if _accept_exclude(cursor):
            cursor.accept("STRICT")
            if cursor.peek(cursor.token.key == "(").kind is not TokenKind.STRING:
                star = replace(
                    star, exclude=star.exclude + cursor.one_or_enclosed(Cursor.dotted_name)
                )
            elif selector is None:
                selector = _not_matching(terms.parse_term(cursor))
            else:
                raise cursor.unsupported("a second pattern")
        elif cursor.accept("REPLACE"):
            cursor.accept("STRICT")
            star = replace(star, replace=star.replace + cursor.one_or_enclosed(_replacement))
        elif selector is None and not _at_apply(cursor):
            return star
        else:
            value = _applied(cursor, Columns(cursor.span_from(star.span[0]), star, selector))
            return Unpack(value.span, value)


def _not_matching(pattern: Expression) -> Lambda:
    span = pattern.span
    test = Call(span, "regexp_matches", (Name(span, ("name",)), pattern))
    return Lambda(span, ("name",), Operator(span, "NOT", (test,)))


def _at_apply(cursor: Cursor) -> bool:
    return cursor.token.key == "APPLY" and not queries.at_end_of_item(cursor.peek())


def _applied(cursor: Cursor, value: Expression) -> Expression:
    while _at_apply(cursor):
        cursor.advance()
        cursor.descend()
        is_enclosed = cursor.accept("(")
        function = terms.parse_lambda_or_expression(cursor)
        if is_enclosed:
            cursor.expect(")")
        span = cursor.span_from(value.span[0])
        match function:
            case Name(parts=(name,)):
                value = Call(span, name.lower(), (value,))
            case Call(name=name, arguments=parameters):
                value = Call(span, name, (value,), parameters=parameters)
            case Lambda(parameters=(name,), body=body):
                value = _in_place_of(name, value, body)
            case _:
                raise cursor.error("APPLY takes the name of a function, or a lambda of one value")
    return value


def _in_place_of(name: str, value: Expression, body: Expression) -> Expression:
    def change(node: Node) -> Node:
        if isinstance(node, Lambda) and name in node.parameters:
            return node
        return value if node == Name(node.span, (name,)) else map_parts(node, change)

    return cast(Expression, change(body))


def _replacement(cursor: Cursor) -> tuple[Name, Expression]:
    value = operators.parse_expression(cursor)
    cursor.expect("AS")
    return cursor.dotted_name(), value


def parse_unpack(cursor: Cursor, keyword: Token) -> Expression:
    cursor.expect("(")
    value = operators.parse_expression(cursor)
    cursor.expect(")")
    return Unpack(cursor.span_from(keyword.start), value)


def parse_star(cursor: Cursor, start: int, qualifier: tuple[str, ...]) -> Expression:
    def renaming(cursor: Cursor) -> tuple[Name, str]:
        old = cursor.dotted_name()
        cursor.expect("AS")
        return old, cursor.label()

    cursor.expect("*")
    if cursor.is_clickhouse:
        return _transformed(cursor, Star(cursor.span_from(start), qualifier), None)
    if not qualifier and (cursor.token.key, cursor.peek().key) == ("COLUMNS", "("):
        columns = parse_columns(cursor, cursor.advance())
        return Unpack(cursor.span_from(start), columns)
    exclude = cursor.one_or_enclosed(Cursor.dotted_name) if _accept_exclude(cursor) else ()
    replaced = cursor.one_or_enclosed(_replacement) if cursor.accept("REPLACE") else ()
    rename = cursor.one_or_enclosed(renaming) if cursor.accept("RENAME") else ()
    star = Star(cursor.span_from(start), qualifier, exclude, replaced, rename)
    if _at_apply(cursor):
        return _applied(cursor, Columns(star.span, star))
    if cursor.token.key not in _PATTERN_WORDS:
        return star
    if replaced or rename:
        raise cursor.error("a star with a pattern cannot have REPLACE or RENAME")
    test = operators.continue_expression(
        cursor, start, Name(star.span, ("name",)), operators.MEMBERSHIP
    )
    return Columns(test.span, star, Lambda(test.span, ("name",), test))


def _accept_exclude(cursor: Cursor) -> bool:
    """EXCEPT is another spelling, unless a query follows it."""
    following = cursor.peek(2 if cursor.peek().key == "(" else 1).key
    begins_query = following in RESERVED or following in ("(", "VALUES")
    return cursor.accept("EXCLUDE") or (not begins_query and cursor.accept("EXCEPT"))
