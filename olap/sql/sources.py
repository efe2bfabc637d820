"""Parse a FROM clause: tables, table functions, subqueries, and the joins between them."""

import re
from dataclasses import replace

from olap.sql import endings, operators, pivots, queries, samples, terms
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.syntax import (
    Aliased,
    ArrayJoin,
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
    Strictness,
    TableFunction,
)

_JOIN_TYPES = {type_.value: type_ for type_ in JoinType}
_JOIN_STARTS = frozenset(["JOIN", "CROSS", "NATURAL", "ASOF", "ANY", "ALL", "ARRAY", *_JOIN_TYPES])
# In DuckDB the word is an alias. It stays one in a text that uses it so.
_GLOBAL_AS_TABLE = re.compile(r'\bglobal"?\s*\.', re.IGNORECASE)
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
    while _at_continuation(cursor):
        cursor.descend()
        if cursor.token.key == "PIVOT":
            left = _with_alias(cursor, pivots.parse_pivot_clause(cursor, left))
        elif cursor.token.key == "UNPIVOT":
            left = _with_alias(cursor, pivots.parse_unpivot_clause(cursor, left))
        elif "ARRAY" in (cursor.token.key, cursor.peek().key):
            left = _array_join(cursor, left)
        elif cursor.accept("GLOBAL"):
            left = replace(_join(cursor, left), is_global=True)
        else:
            left = _join(cursor, left)
    cursor.refuse({"SAMPLE": "SAMPLE"} if cursor.is_clickhouse else {"AT": "time travel with AT"})
    cursor.depth = depth
    return left


def _at_continuation(cursor: Cursor) -> bool:
    key = cursor.token.key
    if key == "GLOBAL":
        return cursor.is_clickhouse or cursor.peek().key in _JOIN_STARTS
    return key in _CONTINUATIONS or (cursor.is_clickhouse and key == "PASTE")


def _array_join(cursor: Cursor, source: Source) -> ArrayJoin:
    keeps_empty = cursor.accept("LEFT")
    if not keeps_empty:
        cursor.accept("INNER")
    cursor.expect("ARRAY")
    cursor.expect("JOIN")
    items = cursor.separated(queries.parse_select_item)
    return ArrayJoin(cursor.span_from(source.span[0]), source, items, keeps_empty)


def _join(cursor: Cursor, left: Source) -> Join:
    start = left.span[0]
    if cursor.token.key in ("CROSS", "POSITIONAL", "PASTE"):
        cursor.refuse({"PASTE": "PASTE JOIN"})
        type_ = _JOIN_TYPES.get(cursor.advance().key, JoinType.INNER)
        cursor.expect("JOIN")
        right = _table(cursor)
        return Join(cursor.span_from(start), type_, left, right)
    natural = cursor.accept("NATURAL")
    type_, strictness, asof = _kind_of_join(cursor)
    cursor.refuse({"BY": "JOIN BY"})
    join = Join(left.span, type_, left, _table(cursor), asof=asof, strictness=strictness)
    if natural:
        if asof:
            raise cursor.error("an ASOF JOIN cannot be NATURAL")
        return replace(join, span=cursor.span_from(start), natural=True)
    join = replace(join, right=_joins(cursor, join.right))  # `a JOIN b JOIN c ON ... ON ...`
    cursor.refuse(dict.fromkeys(("NEAREST", "APPROX", "EXACT"), "a NEAREST join"))
    if cursor.accept("USING"):
        is_bare = cursor.is_clickhouse and cursor.token.key != "("
        using = cursor.separated(_using_column) if is_bare else cursor.enclosed(_using_column)
        return replace(join, span=cursor.span_from(start), using=using)
    if not cursor.accept("ON"):
        raise cursor.unexpected("ON or USING")
    condition = operators.parse_expression(cursor)
    return replace(join, span=cursor.span_from(start), condition=condition)


def _kind_of_join(cursor: Cursor) -> tuple[JoinType, Strictness, bool]:
    """The words up to JOIN. ClickHouse lets the side and the strictness come in either order."""
    side = word = ""
    while not cursor.accept("JOIN"):
        if not side and cursor.token.key in ("INNER", "LEFT", "RIGHT", "FULL"):
            side = cursor.advance().key
            if side != "INNER":
                cursor.accept("OUTER")
        elif not word and cursor.token.key in ("ASOF", *Strictness):
            word = cursor.advance().key
        elif word == "ASOF" and not side and cursor.token.key in ("SEMI", "ANTI"):
            side = cursor.advance().key
        else:
            raise cursor.unexpected("JOIN")
    if word in ("SEMI", "ANTI") and not side:
        if not cursor.is_clickhouse:
            return JoinType(word), Strictness.ALL, False
        side = "LEFT"
    if word in ("", "ASOF", "ALL"):
        return JoinType(side or "INNER"), Strictness.ALL, word == "ASOF"
    if side == "FULL" or (side == "INNER" and word != "ANY"):
        raise cursor.error(f"there is no {side} {word} JOIN")
    return JoinType(side or "INNER"), Strictness(word), False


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
    if cursor.token.key == "GLOBAL" and _at_continuation(cursor):
        return not cursor.is_clickhouse and _GLOBAL_AS_TABLE.search(cursor.source) is not None
    return cursor.at_name() and cursor.token.key != "PREWHERE" and not endings.at_settings(cursor)


def _unaliased(cursor: Cursor) -> Source:
    cursor.accept("LATERAL")  # any subquery may read the tables to its left
    if cursor.token.key == "(":
        return _parenthesized(cursor)
    if cursor.is_clickhouse and cursor.accept_phrase("VIEW", "("):
        query = queries.parse_query(cursor)
        cursor.expect(")")
        return DerivedTable(query.span, query)
    if (cursor.token.key, cursor.peek().key) == ("VALUES", "(") and not cursor.is_clickhouse:
        values = queries.parse_values(cursor)
        return DerivedTable(values.span, Query(values.span, values))
    is_word = cursor.is_clickhouse and cursor.token.kind is TokenKind.WORD
    if (cursor.token.key, cursor.peek().key) == ("GLOB", "("):  # elsewhere an operator
        start = cursor.advance().start
        name = Name(cursor.span_from(start), ("glob",))
    elif is_word or cursor.at_name() or cursor.token.kind is TokenKind.STRING:
        name = cursor.dotted_name()
    else:
        raise cursor.unexpected("a table")
    if not cursor.accept("("):
        return NamedTable(name.span, name.parts)
    arguments = cursor.until(")", _function_argument)
    counted = cursor.accept_phrase("WITH", "ORDINALITY")
    span = cursor.span_from(name.span[0])
    return TableFunction(span, name.parts[-1].lower(), arguments, name.parts[:-1], counted)


def _function_argument(cursor: Cursor) -> Expression:
    start = cursor.token.start
    if cursor.is_clickhouse and (cursor.token.kind, cursor.peek().key) == (TokenKind.WORD, "="):
        name = cursor.advance().text
        cursor.advance()
        value = operators.parse_expression(cursor)
        return NamedArgument(cursor.span_from(start), name, value)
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
