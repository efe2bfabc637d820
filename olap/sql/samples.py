"""Parse what follows USING SAMPLE or TABLESAMPLE."""

from olap.sql import terms
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.syntax import Expression, Sample
from olap.sql.type_names import parse_whole_number


def accept_sample(cursor: Cursor) -> bool:
    return cursor.accept("TABLESAMPLE") or cursor.accept_phrase("USING", "SAMPLE")


def parse_sample(cursor: Cursor) -> Sample:
    """`10%`, `10 ROWS (reservoir, 42)` or `bernoulli(10 PERCENT) REPEATABLE (42)`."""
    start = cursor.token.start
    method = cursor.name().lower() if cursor.at_name() else None
    seed = None
    if cursor.accept("("):
        size, is_percent = _size(cursor)
        cursor.expect(")")
    elif method is None:
        size, is_percent = _size(cursor)
        if cursor.accept("("):
            method = cursor.name().lower()
            seed = parse_whole_number(cursor) if cursor.accept(",") else None
            cursor.expect(")")
    else:
        raise cursor.unexpected('"("')
    if seed is None and cursor.accept_phrase("REPEATABLE", "("):
        seed = parse_whole_number(cursor)
        cursor.expect(")")
    return Sample(cursor.span_from(start), size, is_percent, method, seed)


def _size(cursor: Cursor) -> tuple[Expression, bool]:
    if cursor.token.kind not in (TokenKind.NUMBER, TokenKind.PARAMETER):
        raise cursor.unexpected("the size of the sample")
    size = terms.parse_term(cursor)
    is_percent = cursor.accept("%") or cursor.accept("PERCENT")
    if not is_percent:
        cursor.accept("ROWS")
    return size, is_percent
