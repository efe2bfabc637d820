"""Parse the name of a type. Whether there is such a type is for the binder to say."""

from olap.keywords import INTERVAL_UNITS, RESERVED
from olap.sql.cursor import Cursor
from olap.sql.lexer import Token, TokenKind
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
_WRAPPERS = {"NULLABLE": "Nullable", "LOWCARDINALITY": "LowCardinality", "ARRAY": "LIST"}
_STATES = {name.upper(): name for name in ("AggregateFunction", "SimpleAggregateFunction")}
# What can follow the first word of a type, and so shows that the word is not a field's name.
_CONTINUATIONS = frozenset(
    ["(", ")", ",", ".", "[", "PRECISION", "VARYING", "WITH", "WITHOUT", "CHARACTER"]
)
_UNSUPPORTED = {"UNION": "the type UNION"}


def parse_type(cursor: Cursor) -> TypeName:
    start, depth = cursor.token.start, cursor.depth
    cursor.descend()
    type_ = _element_type(cursor)
    while cursor.token.key in ("[", "ARRAY") and cursor.peek().key != "JOIN":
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
    if (token.key, cursor.peek().key) == ("VARIANT", "(") or cursor.peek().key == "UNSIGNED":
        raise cursor.unsupported("this type")
    if token.key in _WRAPPERS and cursor.peek().key == "(":
        cursor.advance()
        cursor.expect("(")
        inner = parse_type(cursor)
        if token.key == "NULLABLE" and inner.name in ("LIST", "MAP", *_WRAPPERS.values()):
            raise cursor.error("an Array, a Map, a LowCardinality or a Nullable cannot be Nullable")
        cursor.expect(")")
        return TypeName(cursor.span_from(token.start), _WRAPPERS[token.key], members=(("", inner),))
    if token.kind not in (TokenKind.WORD, TokenKind.QUOTED) or token.key in RESERVED:
        raise cursor.unexpected("a type")
    cursor.advance()
    if cursor.token.key == "." and cursor.peek().kind in (TokenKind.WORD, TokenKind.QUOTED):
        parts = [token.text]
        while cursor.accept("."):
            parts.append(cursor.label())
        return TypeName(cursor.span_from(token.start), parts[-1], qualifier=tuple(parts[:-1]))
    if token.key in ("ENUM", "ENUM8", "ENUM16") and cursor.token.key == "(":
        return _enum_type(cursor, token)
    if token.key in ("STRUCT", "ROW"):
        if token.key == "STRUCT" and cursor.token.key != "(":
            raise cursor.unsupported("a struct without fields")
        members = cursor.enclosed(lambda _: (cursor.label(), parse_type(cursor)))
        return TypeName(cursor.span_from(token.start), "STRUCT", members=members)
    if token.key == "MAP":
        members = cursor.enclosed(lambda _: ("", parse_type(cursor)))
        return TypeName(cursor.span_from(token.start), token.key, members=members)
    if token.key in ("TUPLE", "NESTED") and cursor.token.key == "(":
        return _tuple_type(cursor, token)
    if token.key in _STATES:
        return _state_type(cursor, token)
    if token.key in ("DATETIME", "DATETIME64") and cursor.accept("("):
        return _date_time_type(cursor, token)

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


def _text(cursor: Cursor, what: str) -> str:
    if cursor.token.kind is not TokenKind.STRING:
        raise cursor.unexpected(f"{what} in single quotes")
    return cursor.advance().text


def _enum_type(cursor: Cursor, name: Token) -> TypeName:
    """If any label has a number, the modifiers are those of all. One without counts on by 1."""
    entries = cursor.enclosed(_enum_entry)
    numbers: list[int] = []
    if any(number is not None for _, number in entries):
        for _, number in entries:
            numbers.append((numbers[-1] + 1 if numbers else 1) if number is None else number)
    labels = tuple([label for label, _ in entries])
    return TypeName(cursor.span_from(name.start), name.key, tuple(numbers), labels=labels)


def _enum_entry(cursor: Cursor) -> tuple[str, int | None]:
    label = _text(cursor, "a label")
    if cursor.accept("=-") or cursor.accept_phrase("=", "-"):
        return label, -parse_whole_number(cursor)
    return label, parse_whole_number(cursor) if cursor.accept("=") else None


def _tuple_type(cursor: Cursor, name: Token) -> TypeName:
    members = cursor.enclosed(_tuple_member)
    named = [bool(field) for field, _ in members]
    if not all(named) and (any(named) or name.key == "NESTED"):
        raise cursor.error(f"every field of this {name.text} needs a name")
    kind = "Nested" if name.key == "NESTED" else "STRUCT" if all(named) else "TUPLE"
    return TypeName(cursor.span_from(name.start), kind, members=members)


def _tuple_member(cursor: Cursor) -> tuple[str, TypeName]:
    following = cursor.peek().key
    is_suffix = following == "ARRAY" and cursor.peek(2).key != "("
    name = "" if following in _CONTINUATIONS or is_suffix else cursor.label()
    return name, parse_type(cursor)


def _date_time_type(cursor: Cursor, name: Token) -> TypeName:
    """The digits of a second are its modifier, and the zone is its label."""
    digits = (parse_whole_number(cursor),) if cursor.token.kind is TokenKind.NUMBER else ()
    has_zone = cursor.accept(",") if digits else cursor.token.key != ")"
    zone = (_text(cursor, "a time zone"),) if has_zone else ()
    cursor.expect(")")
    return TypeName(cursor.span_from(name.start), name.text, digits, labels=zone)


def _state_type(cursor: Cursor, name: Token) -> TypeName:
    """`AggregateFunction(quantile(0.9), BIGINT)`. The function is its first member.

    That member's labels are the function's parameters: numbers, and texts within their quotes.
    """
    cursor.expect("(")
    start, function = cursor.token.start, cursor.label()
    parameters = cursor.until(")", _parameter) if cursor.accept("(") else ()
    members = [("", TypeName(cursor.span_from(start), function, labels=parameters))]
    while cursor.accept(","):
        members.append(("", parse_type(cursor)))
    cursor.expect(")")
    return TypeName(cursor.span_from(name.start), _STATES[name.key], members=tuple(members))


def _parameter(cursor: Cursor) -> str:
    if cursor.token.kind is TokenKind.STRING:
        return f"'{cursor.advance().text}'"
    sign = "-" if cursor.accept("-") else ""
    if cursor.token.kind is not TokenKind.NUMBER:
        raise cursor.unexpected("a number or a text")
    return sign + cursor.advance().text


def parse_whole_number(cursor: Cursor) -> int:
    token = cursor.token
    if token.kind is not TokenKind.NUMBER or not token.text.isdigit() or len(token.text) > 18:
        raise cursor.unexpected("a whole number")
    return int(cursor.advance().text)
