"""Parse what defines a table: its columns, constraints and indexes, and the clauses after them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from olap.errors import ProgrammingError
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.operators import OTHER, parse_expression
from olap.sql.syntax import Call, Expression, Name
from olap.sql.syntax_tables import (
    Check,
    Choice,
    ColumnDefinition,
    Constraint,
    IndexDefinition,
    TableDefinition,
    TableSetting,
    UniqueKey,
    Written,
)
from olap.sql.type_names import parse_type, parse_whole_number

_UNSUPPORTED_IN_COLUMN = {
    "REFERENCES": "a foreign key",
    "COLLATE": "COLLATE",
    "USING": "USING COMPRESSION",
    "DEFERRABLE": "a deferred constraint",
    "COMMENT": "a comment on a column",
    "TTL": "a TTL for one column",
    **dict.fromkeys(("MATERIALIZED", "ALIAS"), "a computed column without AS"),
}
_UNSUPPORTED_CLAUSES = {
    "WITH": "a table with options",
    "ON": "ON COMMIT or ON CLUSTER",
    "SAMPLE": "SAMPLE BY",
    "PARTITIONED": "PARTITIONED BY",
    "SORTED": "SORTED BY",
    "COMMENT": "a comment on a table",
}
CONSTRAINT_STARTS = frozenset(["CONSTRAINT", "CHECK", "PRIMARY", "UNIQUE", "FOREIGN"])


def parse_definition(cursor: Cursor) -> TableDefinition:
    """The list in parentheses, if there is one, and then the clauses in any order."""
    elements = cursor.enclosed(_element) if cursor.token.key == "(" else ()
    clauses: dict[str, Any] = {}
    while cursor.token.key in _CLAUSES:
        field, rest, parse_clause = _CLAUSES[cursor.token.key]
        if field in clauses:
            raise cursor.error(f"{' '.join([cursor.token.key, *rest])} is given twice")
        cursor.advance()
        for word in rest:
            cursor.expect(word)
        clauses[field] = parse_clause(cursor)
    cursor.refuse(_UNSUPPORTED_CLAUSES)
    return TableDefinition(
        tuple(each for each in elements if isinstance(each, ColumnDefinition)),
        tuple(each for each in elements if isinstance(each, Constraint)),
        tuple(each for each in elements if isinstance(each, IndexDefinition)),
        **clauses,
    )


def parse_column_name(cursor: Cursor) -> Name:
    token = cursor.token
    return Name((token.start, token.end), (cursor.name(),))


def parse_column(cursor: Cursor, name: Name) -> ColumnDefinition:
    """What follows the name."""
    type_ = None if cursor.token.key in ("GENERATED", "AS") else parse_type(cursor)
    column = ColumnDefinition(name.span, name.parts[-1], type_, generated=_generated(cursor))
    while True:
        start = cursor.token.start
        _skip_constraint_name(cursor)
        constraint: Constraint | None = None
        if cursor.accept_phrase("NOT", "NULL"):
            column = replace(column, not_null=True)
        elif column.generated and cursor.token.key == "DEFAULT":
            raise cursor.error("a generated column cannot have a DEFAULT")
        elif column.default is None and cursor.accept("DEFAULT"):
            column = replace(column, default=parse_default(cursor))
        elif not column.codecs and cursor.accept("CODEC"):
            column = replace(column, codecs=cursor.enclosed(parse_choice))
        elif cursor.accept("CHECK"):
            constraint = _check(cursor, start)
        elif cursor.accept_phrase("PRIMARY", "KEY"):
            constraint = UniqueKey(cursor.span_from(start), (name,), primary=True)
        elif cursor.accept("UNIQUE"):
            constraint = UniqueKey(cursor.span_from(start), (name,))
        elif not cursor.accept("NULL"):
            cursor.refuse(_UNSUPPORTED_IN_COLUMN)
            return column
        if constraint:
            column = replace(column, constraints=(*column.constraints, constraint))


def _generated(cursor: Cursor) -> Written | None:
    if cursor.accept("GENERATED"):
        cursor.refuse({"BY": "an identity column"})
        cursor.expect("ALWAYS")
        cursor.expect("AS")
    elif not cursor.accept("AS"):
        return None
    cursor.refuse({"IDENTITY": "an identity column"})
    cursor.expect("(")
    expression = _written(cursor, parse_expression)
    cursor.expect(")")
    # Its value follows from its row, so no query can tell whether it is stored.
    if not cursor.accept("VIRTUAL"):
        cursor.accept("STORED")
    return expression


def parse_index_key(cursor: Cursor) -> Written:
    key = _written(cursor, parse_expression)
    # A skip index has no order.
    if not cursor.accept("ASC"):
        cursor.accept("DESC")
    return key


def parse_default(cursor: Cursor) -> Written:
    """It ends before the NOT NULL that may follow, which would else be read as an operator."""
    return _written(cursor, lambda _: parse_expression(cursor, OTHER))


def parse_ttl(cursor: Cursor) -> Written:
    ttl = _written(cursor, parse_expression)
    cursor.accept("DELETE")
    cursor.refuse(
        dict.fromkeys(("WHERE", "GROUP", "TO", "RECOMPRESS", ","), "a TTL beyond one expression")
    )
    return ttl


def _written(cursor: Cursor, parse: Callable[[Cursor], Expression]) -> Written:
    start, parameters = cursor.token.start, len(cursor.parameters)
    expression = parse(cursor)
    span = cursor.span_from(start)
    if len(cursor.parameters) > parameters:
        error = ProgrammingError("the definition of a table cannot have parameters")
        raise error.at(cursor.source, *span)
    return Written(span, expression, cursor.source[slice(*span)])


def _element(cursor: Cursor) -> ColumnDefinition | Constraint | IndexDefinition:
    if cursor.token.key in CONSTRAINT_STARTS:
        return parse_constraint(cursor)
    if cursor.token.key == "INDEX" and _index_follows(cursor):
        return _index(cursor)
    cursor.refuse({"LIKE": "CREATE TABLE with LIKE"})
    return parse_column(cursor, parse_column_name(cursor))


def _index_follows(cursor: Cursor) -> bool:
    """A column may be called `index` too. Only an index has the word TYPE at its own level."""
    depth, distance = 0, 2
    while (token := cursor.peek(distance)).kind is not TokenKind.END:
        if depth == 0 and token.key in (",", ")", "TYPE"):
            return token.key == "TYPE"
        depth += (token.key in ("(", "[")) - (token.key in (")", "]"))
        distance += 1
    return False


def _index(cursor: Cursor) -> IndexDefinition:
    start = cursor.advance().start
    name = cursor.name()
    key, *others = _keys(cursor) or (None,)
    if key is None or others:
        raise cursor.unsupported("an index on anything but one column or expression")
    cursor.expect("TYPE")
    kind = parse_choice(cursor)
    granularity = parse_whole_number(cursor) if cursor.accept("GRANULARITY") else 1
    return IndexDefinition(cursor.span_from(start), name, key, kind, granularity)


def _skip_constraint_name(cursor: Cursor) -> None:
    """No statement refers to a constraint by its name, and errors show its text."""
    if cursor.accept("CONSTRAINT"):
        cursor.name()


def parse_constraint(cursor: Cursor) -> Constraint:
    start = cursor.token.start
    _skip_constraint_name(cursor)
    cursor.refuse({"FOREIGN": "a foreign key"})
    if cursor.accept("CHECK"):
        return _check(cursor, start)
    primary = cursor.accept_phrase("PRIMARY", "KEY")
    if not primary and not cursor.accept("UNIQUE"):
        raise cursor.unexpected("CHECK, PRIMARY KEY or UNIQUE")
    columns = cursor.enclosed(parse_column_name)
    cursor.refuse({"DEFERRABLE": "a deferred constraint"})
    return UniqueKey(cursor.span_from(start), columns, primary)


def _check(cursor: Cursor, start: int) -> Check:
    cursor.expect("(")
    condition = _written(cursor, parse_expression)
    cursor.expect(")")
    return Check(cursor.span_from(start), condition)


def parse_choice(cursor: Cursor) -> Choice:
    start = cursor.token.start
    name = cursor.label()
    arguments = cursor.until(")", parse_expression) if cursor.accept("(") else ()
    return Choice(cursor.span_from(start), name, arguments)


def _engine(cursor: Cursor) -> Choice:
    cursor.accept("=")
    return parse_choice(cursor)


def _keys(cursor: Cursor) -> tuple[Written, ...]:
    """`a`, `(a, b)` or `tuple(a, b)`. `()` and `tuple()` are no key."""
    if cursor.accept_phrase("(", ")") or cursor.accept_phrase("TUPLE", "(", ")"):
        return ()
    key = _written(cursor, parse_expression)
    cursor.refuse({"DESC": "a descending key"})
    cursor.accept("ASC")
    if not isinstance(key.expression, Call) or key.expression.name not in ("row", "tuple"):
        return (key,)
    parts = key.expression.arguments
    return tuple(Written(part.span, part, cursor.source[slice(*part.span)]) for part in parts)


def _key_list(cursor: Cursor) -> tuple[Written, ...]:
    return tuple(key for keys in cursor.separated(_keys) for key in keys)


def _setting(cursor: Cursor) -> TableSetting:
    start = cursor.token.start
    name = cursor.name().lower()
    cursor.expect("=")
    if cursor.token.key in ("TRUE", "FALSE"):
        value = int(cursor.advance().key == "TRUE")
    else:
        value = parse_whole_number(cursor)
    return TableSetting(cursor.span_from(start), name, value)


# By a clause's first word: its field of TableDefinition, its other words, and its rule.
_CLAUSES: dict[str, tuple[str, tuple[str, ...], Callable[[Cursor], object]]] = {
    "ENGINE": ("engine", (), _engine),
    "PARTITION": ("partition_by", ("BY",), _key_list),
    "ORDER": ("order_by", ("BY",), _key_list),
    "PRIMARY": ("primary_key", ("KEY",), _key_list),
    "TTL": ("ttl", (), parse_ttl),
    "SETTINGS": ("settings", (), lambda cursor: cursor.separated(_setting)),
}
