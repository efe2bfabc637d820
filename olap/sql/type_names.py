"""Parse the name of a type. Whether there is such a type is for the binder to say."""

from olap.keywords import INTERVAL_UNITS, RESERVED
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.syntax import TypeName

# The standard's spellings, which are keywords. Any other name stays as it was written.
_STANDARD = {
    name: name
    for name in ("BIGINT", "BOOLEAN", "DECIMAL", "FLOAT", "INTEGER", "INTERVAL", "SMALLINT")
} | {
    "CHAR": "VARCHAR",
    "CHARACTER": "VARCHAR",
    "DEC": "DECIMAL",
    "INT": "INTEGER",
    "NCHAR": "VARCHAR",
    "NUMERIC": "DECIMAL",
    "REAL": "FLOAT",
    "TIME": "TIME",
    "TIMESTAMP": "TIMESTAMP",
    "VARCHAR": "VARCHAR",
}
_UNSUPPORTED = {"UNION": "the type UNION"}


def parse_type(cursor: Cursor) -> TypeName:
    start, depth = cursor.token.start, cursor.depth
    cursor.descend()
    type_ = _element_type(cursor)
    while cursor.token.key in ("[", "ARRAY"):
        cursor.descend()
        cursor.accept("ARRAY")
        size: tuple[int, ...] = ()
        if cursor.accept("["):
            size = () if cursor.token.key == "]" else (parse_whole_number(cursor),)
            cursor.expect("]")
        type_ = TypeName(cursor.span_from(start), "LIST", size, members=(("", type_),))
    cursor.depth = depth
    return type_


def _element_type(cursor: Cursor) -> TypeName:
    cursor.refuse(_UNSUPPORTED)
    token = cursor.token
    if token.kind not in (TokenKind.WORD, TokenKind.QUOTED) or token.key in RESERVED:
        raise cursor.unexpected("a type")
    cursor.advance()
    if cursor.token.key == "." and cursor.peek().kind in (TokenKind.WORD, TokenKind.QUOTED):
        parts = [token.text]
        while cursor.accept("."):
            parts.append(cursor.label())
        return TypeName(cursor.span_from(token.start), parts[-1], qualifier=tuple(parts[:-1]))
    if token.key == "ENUM" and cursor.token.key == "(":
        labels = cursor.enclosed(_enum_label)
        return TypeName(cursor.span_from(token.start), "ENUM", labels=labels)
    if token.key in ("STRUCT", "ROW"):
        if token.key == "STRUCT" and cursor.token.key != "(":
            raise cursor.unsupported("a struct without fields")
        members = cursor.enclosed(lambda _: (cursor.label(), parse_type(cursor)))
        return TypeName(cursor.span_from(token.start), "STRUCT", members=members)
    if token.key == "MAP" or (token.key == "TUPLE" and cursor.token.key == "("):
        members = cursor.enclosed(lambda _: ("", parse_type(cursor)))
        return TypeName(cursor.span_from(token.start), token.key, members=members)
    if token.key == "AGGREGATEFUNCTION":
        return _state_type(cursor, token.start)

    name = _STANDARD.get(token.key, token.text)
    if token.key == "DOUBLE" and cursor.accept("PRECISION"):
        name = "DOUBLE"
    elif token.key == "NATIONAL" and (cursor.accept("CHARACTER") or cursor.accept("CHAR")):
        name = "VARCHAR"
        cursor.accept("VARYING")
    elif name == "VARCHAR":
        cursor.accept("VARYING")
    elif name == "INTERVAL" and cursor.token.key in INTERVAL_UNITS:
        raise cursor.unsupported("an INTERVAL type with a unit")
    modifiers = cursor.until(")", parse_whole_number) if cursor.accept("(") else ()
    if name in ("TIME", "TIMESTAMP"):
        if cursor.accept_phrase("WITH", "TIME", "ZONE"):
            name += " WITH TIME ZONE"
        else:
            cursor.accept_phrase("WITHOUT", "TIME", "ZONE")
    return TypeName(cursor.span_from(token.start), name, modifiers)


def _enum_label(cursor: Cursor) -> str:
    if cursor.token.kind is not TokenKind.STRING:
        raise cursor.unexpected("a label in single quotes")
    return cursor.advance().text


def _state_type(cursor: Cursor, start: int) -> TypeName:
    """`AggregateFunction(sum, BIGINT)`. The function is its first member."""
    cursor.expect("(")
    token = cursor.token
    members = [("", TypeName((token.start, token.end), cursor.label()))]
    while cursor.accept(","):
        members.append(("", parse_type(cursor)))
    cursor.expect(")")
    return TypeName(cursor.span_from(start), "AggregateFunction", members=tuple(members))


def parse_whole_number(cursor: Cursor) -> int:
    token = cursor.token
    if token.kind is not TokenKind.NUMBER or not token.text.isdigit() or len(token.text) > 18:
        raise cursor.unexpected("a whole number")
    return int(cursor.advance().text)
