"""Parse what follows the body of a query: ORDER BY, LIMIT and SETTINGS."""

from dataclasses import replace
from itertools import chain

from olap.sql import clickhouse_settings, operators, queries
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.syntax import (
    Constant,
    Expression,
    Fill,
    LimitBy,
    Name,
    NamedArgument,
    Number,
    Ordering,
    Query,
    Star,
    TableFilter,
    Unpack,
)

_WORDS = frozenset(["ORDER", "LIMIT", "OFFSET", "FETCH"])


def at_settings(cursor: Cursor) -> bool:
    """Without a name and `=` after it, the word is an alias."""
    return cursor.token.key == "SETTINGS" and cursor.peek(2).key == "="


def parse_ending(cursor: Cursor, query: Query, start: int) -> Query:
    """The query, with any of these clauses that follow."""
    if cursor.token.key not in _WORDS and not at_settings(cursor):
        return query
    if query.limit or query.offset or query.limit_by or query.table_filters or query.fills:
        query = Query(query.span, query)
    # `(SELECT a FROM t) ORDER BY b` sees the columns of `t`, as if there were no parentheses.
    query = replace(query, order_by=_order_by(cursor) or query.order_by)
    if query.fills and cursor.accept("INTERPOLATE"):
        listed = cursor.enclosed(_interpolation) if cursor.token.key == "(" else ()
        query = replace(query, interpolate=listed)
    query = _limited(cursor, query)
    if query.limit is not None and not query.limit_is_percent and cursor.accept("BY"):
        keys = queries.parse_list(cursor, parse_key)
        limit_by = LimitBy(keys, query.limit, query.offset)
        query = _limited(cursor, replace(query, limit=None, offset=None, limit_by=limit_by))
    if query.with_ties and not query.order_by:
        raise cursor.error("WITH TIES needs ORDER BY")
    if at_settings(cursor):
        cursor.advance()
        query = replace(query, table_filters=tuple(chain(*cursor.separated(_setting))))
    return replace(query, span=cursor.span_from(start))


def parse_key(cursor: Cursor) -> Expression:
    """An expression, or in ClickHouse's dialect a COLUMNS that stands for several."""
    key = operators.parse_aliased(cursor)
    return key.value if cursor.is_clickhouse and isinstance(key, Unpack) else key


def parse_order_by(cursor: Cursor) -> tuple[Ordering, ...]:
    """The ORDER BY of a call or a window, if it is there."""
    orderings = _order_by(cursor)
    if any(each.fill for each in orderings):
        raise cursor.error("WITH FILL can only be in the ORDER BY of a query")
    return orderings


def _order_by(cursor: Cursor) -> tuple[Ordering, ...]:
    if not cursor.accept("ORDER"):
        return ()
    cursor.expect("BY")
    start = cursor.token.start
    if cursor.accept("ALL"):
        return (_direction(cursor, Star(cursor.span_from(start))),)
    return queries.parse_list(cursor, _ordering)


def _ordering(cursor: Cursor) -> Ordering:
    ordering = _direction(cursor, parse_key(cursor))
    cursor.refuse({"COLLATE": "COLLATE"})
    start = cursor.token.start
    if not cursor.accept_phrase("WITH", "FILL"):
        return ordering
    first, stop, step = (
        operators.parse_expression(cursor) if cursor.accept(word) else None
        for word in ("FROM", "TO", "STEP")
    )
    cursor.refuse({"STALENESS": "STALENESS"})
    return replace(ordering, fill=Fill(cursor.span_from(start), first, stop, step))


def _direction(cursor: Cursor, key: Expression) -> Ordering:
    descending = None
    if cursor.token.key in ("ASC", "ASCENDING", "DESC", "DESCENDING"):
        descending = cursor.advance().key.startswith("DESC")
    if not cursor.accept("NULLS"):
        return Ordering(key, descending)
    if cursor.token.key not in ("FIRST", "LAST"):
        raise cursor.unexpected("FIRST or LAST")
    return Ordering(key, descending, nulls_first=cursor.advance().key == "FIRST")


def _interpolation(cursor: Cursor) -> NamedArgument:
    start = cursor.token.start
    name = cursor.name()
    value: Expression = Name(cursor.span_from(start), (name,))
    if cursor.accept("AS"):
        value = operators.parse_expression(cursor)
    return NamedArgument(cursor.span_from(start), name, value)


def _limited(cursor: Cursor, query: Query) -> Query:
    limit = offset = None
    is_percent = with_ties = False
    while True:
        if limit is None and cursor.accept("LIMIT"):
            limit = _limit_count(cursor)
            is_percent = cursor.accept("%") or cursor.accept("PERCENT")
            if offset is None and not is_percent and cursor.accept(","):
                offset, limit = limit, operators.parse_expression(cursor)
        elif limit is None and cursor.accept("FETCH"):
            limit = _fetch_count(cursor)
            if cursor.token.key != "WITH":
                cursor.expect("ONLY")
        elif offset is None and cursor.accept("OFFSET"):
            offset = operators.parse_expression(cursor)
            if cursor.token.key in ("ROW", "ROWS"):
                cursor.advance()
        elif limit and not (with_ties or is_percent) and cursor.accept_phrase("WITH", "TIES"):
            with_ties = True
        else:
            return replace(
                query, limit=limit, offset=offset, limit_is_percent=is_percent, with_ties=with_ties
            )


def _limit_count(cursor: Cursor) -> Expression:
    start = cursor.token.start
    if cursor.accept("ALL"):
        return Constant(cursor.span_from(start), None)
    return operators.parse_expression(cursor)


def _fetch_count(cursor: Cursor) -> Expression:
    start = cursor.token.start
    if not cursor.accept("NEXT"):
        cursor.expect("FIRST")
    count: Expression = Number(cursor.span_from(start), "1")
    if cursor.token.key not in ("ROW", "ROWS"):
        count = operators.parse_expression(cursor)
    if not cursor.accept("ROW"):
        cursor.expect("ROWS")
    return count


def _setting(cursor: Cursor) -> tuple[TableFilter, ...]:
    if not cursor.accept_phrase("ADDITIONAL_TABLE_FILTERS", "="):
        clickhouse_settings.parse_harmless_setting(cursor)
        return ()
    cursor.expect("{")
    return cursor.until("}", _table_filter)


def _table_filter(cursor: Cursor) -> TableFilter:
    table = cursor.label()
    cursor.expect(":")
    if cursor.token.kind is not TokenKind.STRING:
        raise cursor.unexpected("a condition in quotes")
    inner = Cursor(cursor.advance().text, cursor.dialect)
    condition = operators.parse_expression(inner)
    if inner.token.kind is not TokenKind.END:
        raise inner.unexpected("the end of the condition")
    return TableFilter(table, inner.source, condition)
