"""Parse a FROM clause: tables, table functions, subqueries, and the joins between them."""

from olap.sql import operators, pivots, queries, samples, terms
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.syntax import (
    Aliased,
    DerivedTable,
    Expression,
    Join,
    JoinType,
    Name,
    NamedArgument,
    NamedTable,
    Operator,
    Query,
    Sampled,
    Source,
    TableFunction,
)

_JOIN_TYPES = {type_.value: type_ for type_ in JoinType}
_JOIN_STARTS = frozenset(["JOIN", "CROSS", "NATURAL", "ASOF", *_JOIN_TYPES])
_CONTINUATIONS = _JOIN_STARTS | {"PIVOT", "UNPIVOT"}


def parse_from(cursor: Cursor) -> Source:
    start, depth = cursor.token.start, cursor.depth
    source = parse_joined_table(cursor)
    while cursor.accept(",") and not queries.at_end_of_list(cursor):
        cursor.descend()
        right = parse_joined_table(cursor)
        source = Join(cursor.span_from(start), JoinType.INNER, source, right)
    cursor.depth = depth
    return source


def parse_joined_table(cursor: Cursor) -> Source:
    return _joins(cursor, _table(cursor))


def _joins(cursor: Cursor, left: Source) -> Source:
    depth = cursor.depth
    while cursor.token.key in _CONTINUATIONS:
        cursor.descend()
        if cursor.token.key == "PIVOT":
            left = _with_alias(cursor, pivots.parse_pivot_clause(cursor, left))
        elif cursor.token.key == "UNPIVOT":
            left = _with_alias(cursor, pivots.parse_unpivot_clause(cursor, left))
        else:
            left = _join(cursor, left)
    cursor.refuse({"AT": "time travel with AT"})
    cursor.depth = depth
    return left


def _join(cursor: Cursor, left: Source) -> Join:
    start = left.span[0]
    if cursor.token.key in ("CROSS", "POSITIONAL"):
        type_ = _JOIN_TYPES.get(cursor.advance().key, JoinType.INNER)
        cursor.expect("JOIN")
        right = _table(cursor)
        return Join(cursor.span_from(start), type_, left, right)
    natural = cursor.accept("NATURAL")
    asof = not natural and cursor.accept("ASOF")
    if cursor.token.key == "POSITIONAL":
        raise cursor.unexpected("JOIN")
    type_ = _JOIN_TYPES[cursor.advance().key] if cursor.token.key in _JOIN_TYPES else JoinType.INNER
    if type_ in (JoinType.LEFT, JoinType.RIGHT, JoinType.FULL):
        cursor.accept("OUTER")
    cursor.expect("JOIN")
    cursor.refuse({"BY": "JOIN BY"})
    right = _table(cursor)
    if natural:
        return Join(cursor.span_from(start), type_, left, right, natural=True)
    right = _joins(cursor, right)  # `a JOIN b JOIN c ON ... ON ...` nests to the right
    cursor.refuse(dict.fromkeys(("NEAREST", "APPROX", "EXACT"), "a NEAREST join"))
    if cursor.accept("USING"):
        using = cursor.enclosed(_using_column)
        return Join(cursor.span_from(start), type_, left, right, using=using, asof=asof)
    if not cursor.accept("ON"):
        raise cursor.unexpected("ON or USING")
    condition = operators.parse_expression(cursor)
    return Join(cursor.span_from(start), type_, left, right, condition, asof=asof)


def _using_column(cursor: Cursor) -> Name:
    token = cursor.token
    return Name((token.start, token.end), (cursor.name(),))


def _table(cursor: Cursor) -> Source:
    start = cursor.token.start
    if cursor.peek().key == ":":
        name = cursor.name()
        cursor.advance()
        source = _unaliased(cursor)
        source = Aliased(cursor.span_from(start), source, name)
    else:
        source = _with_alias(cursor, _with_final(cursor, _unaliased(cursor)))
    if not cursor.accept("TABLESAMPLE"):
        return source
    sample = samples.parse_sample(cursor)
    return Sampled(cursor.span_from(start), source, sample)


def _with_alias(cursor: Cursor, source: Source) -> Source:
    start = source.span[0]
    if not (cursor.accept("AS") or _at_bare_alias(cursor)):
        return source
    name = cursor.name()
    column_names = cursor.column_names()
    source = _with_final(cursor, source)
    return Aliased(cursor.span_from(start), source, name, column_names)


def _with_final(cursor: Cursor, source: Source) -> Source:
    """FINAL stands after a table's name or after its alias. As an alias itself, it needs AS."""
    if isinstance(source, NamedTable) and not source.final and cursor.accept("FINAL"):
        return NamedTable(source.span, source.parts, final=True)
    return source


def _at_bare_alias(cursor: Cursor) -> bool:
    return cursor.at_name() and cursor.token.key != "PREWHERE"


def _unaliased(cursor: Cursor) -> Source:
    cursor.accept("LATERAL")  # any subquery may read the tables to its left
    if cursor.token.key == "(":
        return _parenthesized(cursor)
    if cursor.token.key == "VALUES" and cursor.peek().key == "(":
        values = queries.parse_values(cursor)
        return DerivedTable(values.span, Query(values.span, values))
    if not cursor.at_name() and cursor.token.kind is not TokenKind.STRING:
        cursor.refuse({"GLOB": "the table function glob"})
        raise cursor.unexpected("a table")
    name = cursor.dotted_name()
    if not cursor.accept("("):
        return NamedTable(name.span, name.parts)
    arguments = cursor.until(")", _function_argument)
    counted = cursor.accept_phrase("WITH", "ORDINALITY")
    span = cursor.span_from(name.span[0])
    return TableFunction(span, name.parts[-1].lower(), arguments, name.parts[:-1], counted)


def _function_argument(cursor: Cursor) -> Expression:
    argument = terms.parse_argument(cursor)
    match argument:
        case Operator(symbol="=", operands=(Name(parts=(name,)), value)):
            return NamedArgument(argument.span, name, value)
    return argument


def _parenthesized(cursor: Cursor) -> Source:
    start, depth = cursor.advance().start, cursor.depth
    cursor.descend()
    if queries.at_query(cursor):
        query = queries.parse_query(cursor)
        source: Source = DerivedTable((start, cursor.token.end), query)
    else:
        source = parse_joined_table(cursor)
        if isinstance(source, DerivedTable) and queries.at_continuation(cursor):
            query = queries.continue_query(cursor, source.query)
            source = DerivedTable((start, cursor.token.end), query)
    cursor.expect(")")
    cursor.depth = depth
    return source
