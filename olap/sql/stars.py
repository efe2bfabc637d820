"""Parse the expressions that stand for several columns: `*`, COLUMNS and UNPACK."""

from olap.keywords import RESERVED
from olap.sql import operators, terms
from olap.sql.cursor import Cursor
from olap.sql.lexer import Token
from olap.sql.syntax import Columns, Expression, Lambda, Name, Star, Unpack

_PATTERN_WORDS = frozenset(["LIKE", "ILIKE", "GLOB", "SIMILAR", "NOT", "~", "!~", "~~", "!~~"])


def parse_columns(cursor: Cursor, keyword: Token) -> Expression:
    cursor.expect("(")
    choice = terms.parse_argument(cursor)
    cursor.expect(")")
    span = cursor.span_from(keyword.start)
    if isinstance(choice, Columns):
        return choice
    return Columns(span, choice) if isinstance(choice, Star) else Columns(span, Star(span), choice)


def parse_unpack(cursor: Cursor, keyword: Token) -> Expression:
    cursor.expect("(")
    value = operators.parse_expression(cursor)
    cursor.expect(")")
    return Unpack(cursor.span_from(keyword.start), value)


def parse_star(cursor: Cursor, start: int, qualifier: tuple[str, ...]) -> Expression:
    def replacement(cursor: Cursor) -> tuple[Name, Expression]:
        value = operators.parse_expression(cursor)
        cursor.expect("AS")
        return cursor.dotted_name(), value

    def renaming(cursor: Cursor) -> tuple[Name, str]:
        old = cursor.dotted_name()
        cursor.expect("AS")
        return old, cursor.label()

    cursor.expect("*")
    if not qualifier and (cursor.token.key, cursor.peek().key) == ("COLUMNS", "("):
        columns = parse_columns(cursor, cursor.advance())
        return Unpack(cursor.span_from(start), columns)
    exclude = cursor.one_or_enclosed(Cursor.dotted_name) if _accept_exclude(cursor) else ()
    replace = cursor.one_or_enclosed(replacement) if cursor.accept("REPLACE") else ()
    rename = cursor.one_or_enclosed(renaming) if cursor.accept("RENAME") else ()
    star = Star(cursor.span_from(start), qualifier, exclude, replace, rename)
    if cursor.token.key not in _PATTERN_WORDS:
        return star
    if replace or rename:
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
