"""Parse queries: WITH, SELECT, VALUES, set operations, ORDER BY and LIMIT."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias, TypeVar

from olap.errors import ProgrammingError
from olap.keywords import INTERVAL_UNITS
from olap.sql import groupings, operators, pivots, samples, sources, windows
from olap.sql.cursor import Cursor
from olap.sql.lexer import Token, TokenKind
from olap.sql.syntax import (
    CommonTable,
    Constant,
    Expression,
    Logical,
    NamedTable,
    Number,
    Ordering,
    Query,
    Select,
    SelectItem,
    SetOperation,
    Source,
    Star,
    Values,
)

_Body: TypeAlias = Select | Values | SetOperation | Query

T = TypeVar("T")

_PIVOTS = frozenset(["PIVOT", "PIVOT_WIDER"])
_UNPIVOTS = frozenset(["UNPIVOT", "PIVOT_LONGER"])
_REPORTS = frozenset(["DESCRIBE", "SHOW", "SUMMARIZE"])
_WRITES = frozenset(["INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE"])
_STARTS = frozenset(["SELECT", "FROM", "WITH", *_REPORTS, *_PIVOTS, *_UNPIVOTS])
_CONTINUATIONS = frozenset(["UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET", "FETCH"])
_AFTER_LIST = _CONTINUATIONS | {
    *("FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY", "USING", "TABLESAMPLE"),
    *("FOR", "INTO", "RETURNING", ")", ";"),
}


def at_query(cursor: Cursor) -> bool:
    """Whether a query begins here, other than with a parenthesis."""
    key = cursor.token.key
    if key == "TABLE":  # else it is a column
        following = cursor.peek()
        return following.kind is not TokenKind.SYMBOL and following.key not in (
            "IN",
            "IS",
            "NOT",
            "LIKE",
        )
    return key in _STARTS or (key == "VALUES" and cursor.peek().key == "(")


def at_continuation(cursor: Cursor) -> bool:
    return cursor.token.key in _CONTINUATIONS


def at_end_of_list(cursor: Cursor) -> bool:
    """After a comma: whether it was a trailing one."""
    return cursor.token.key in _AFTER_LIST or cursor.token.kind is TokenKind.END


def at_end_of_item(token: Token) -> bool:
    return token.key == "," or token.key in _AFTER_LIST or token.kind is TokenKind.END


def parse_list(cursor: Cursor, item: Callable[[Cursor], T]) -> tuple[T, ...]:
    """The items of a clause, which may have a comma after the last."""
    items = [item(cursor)]
    while cursor.accept(",") and not at_end_of_list(cursor):
        items.append(item(cursor))
    return tuple(items)


def parse_query(cursor: Cursor) -> Query:
    start = cursor.token.start
    tables = _common_tables(cursor) if cursor.accept("WITH") else ()
    query = continue_query(cursor, _operand(cursor))
    if not tables:
        return query
    if query.common_tables:
        return Query(cursor.span_from(start), query, tables)
    return replace(query, span=cursor.span_from(start), common_tables=tables)


def parse_enclosed_query(cursor: Cursor) -> Query:
    cursor.expect("(")
    query = parse_query(cursor)
    cursor.expect(")")
    return query


def continue_query(cursor: Cursor, first: _Body) -> Query:
    """The rest of a query whose first operand is already parsed."""
    query = _as_query(_unions(cursor, first))
    if not at_continuation(cursor):
        return query
    order_by = parse_order_by(cursor)
    limit, offset, is_percent = _limit(cursor)
    span = cursor.span_from(first.span[0])
    if query.limit is not None or query.offset is not None:
        return Query(span, query, (), order_by, limit, offset, is_percent)
    # `(SELECT a FROM t) ORDER BY b` sees the columns of `t`, as if there were no parentheses.
    order_by = order_by or query.order_by
    return Query(span, query.body, query.common_tables, order_by, limit, offset, is_percent)


def _as_query(body: _Body) -> Query:
    return body if isinstance(body, Query) else Query(body.span, body)


def _common_tables(cursor: Cursor) -> tuple[CommonTable, ...]:
    recursive = cursor.accept("RECURSIVE")
    tables: dict[str, CommonTable] = {}
    while not tables or (cursor.accept(",") and not at_query(cursor)):
        token = cursor.token
        name = cursor.name()
        if name.lower() in tables:
            error = ProgrammingError(f'WITH defines "{name}" twice')
            raise error.at(cursor.source, token.start, token.end)
        column_names = cursor.column_names()
        key = cursor.enclosed(parse_select_item) if cursor.accept_phrase("USING", "KEY") else ()
        cursor.expect("AS")
        materialized: bool | None = cursor.accept("MATERIALIZED") or None
        if cursor.accept_phrase("NOT", "MATERIALIZED"):
            materialized = False
        cursor.descend()
        query = parse_enclosed_query(cursor)
        cursor.depth -= 1
        span = token.start, token.end
        tables[name.lower()] = CommonTable(
            span, name, column_names, query, recursive, materialized, key
        )
    return tuple(tables.values())


def _unions(cursor: Cursor, first: _Body) -> _Body:
    start, depth = first.span[0], cursor.depth
    left = _intersections(cursor, first)
    while cursor.token.key in ("UNION", "EXCEPT"):
        cursor.descend()
        word, keeps_all, by_name = operator = _set_operator(cursor)
        operands = [_as_query(left), _as_query(_intersections(cursor, _operand(cursor)))]
        while word == "UNION" and _operator_ahead(cursor) == operator:
            _set_operator(cursor)
            operands.append(_as_query(_intersections(cursor, _operand(cursor))))
        left = SetOperation(cursor.span_from(start), word, keeps_all, tuple(operands), by_name)
    cursor.depth = depth
    return left


def _intersections(cursor: Cursor, left: _Body) -> _Body:
    depth = cursor.depth
    while cursor.token.key == "INTERSECT":
        cursor.descend()
        word, keeps_all, _ = _set_operator(cursor)
        operands = _as_query(left), _as_query(_operand(cursor))
        left = SetOperation(cursor.span_from(left.span[0]), word, keeps_all, operands)
    cursor.depth = depth
    return left


def _operator_ahead(cursor: Cursor) -> tuple[str, bool, bool]:
    """Its word, whether it has ALL, and whether it has BY NAME."""
    second = cursor.peek().key
    by = cursor.peek(2).key if second in ("ALL", "DISTINCT") else second
    return cursor.token.key, second == "ALL", by == "BY"


def _set_operator(cursor: Cursor) -> tuple[str, bool, bool]:
    word, _, by_name = operator = _operator_ahead(cursor)
    cursor.advance()
    if not cursor.accept("ALL"):
        cursor.accept("DISTINCT")
    if by_name and word != "UNION":
        raise cursor.error(f"BY NAME goes with UNION, and not with {word}")
    if cursor.accept("BY"):
        cursor.expect("NAME")
    return operator


def _operand(cursor: Cursor) -> _Body:
    match cursor.token.key:
        case "SELECT" | "FROM":
            return _select(cursor)
        case "VALUES":
            return parse_values(cursor)
        case "(":
            cursor.descend()
            query = parse_enclosed_query(cursor)
            cursor.depth -= 1
            return query
        case "TABLE":
            cursor.advance()
            name = cursor.dotted_name()
            return select_all(NamedTable(name.span, name.parts))
        case key if key in _PIVOTS:
            return pivots.parse_pivot_statement(cursor)
        case key if key in _UNPIVOTS:
            return pivots.parse_unpivot_statement(cursor)
        case key if key in _REPORTS or key in _WRITES:
            from olap.sql.parser import embedded_statement  # which is built on this module

            return select_all(embedded_statement(cursor))
    raise cursor.unexpected("a query")


def select_all(source: Source) -> Query:
    return Query(source.span, Select(source.span, (SelectItem(Star(source.span)),), source))


def parse_values(cursor: Cursor) -> Values:
    start = cursor.advance().start
    rows = [cursor.enclosed(operators.parse_expression)]
    while cursor.token.key == "," and cursor.peek().key == "(":
        cursor.advance()
        row_start = cursor.token.start
        rows.append(cursor.enclosed(operators.parse_expression))
        if len(rows[-1]) != len(rows[0]):
            message = f"this row has {len(rows[-1])} values, but the first has {len(rows[0])}"
            raise ProgrammingError(message).at(cursor.source, *cursor.span_from(row_start))
    following = cursor.peek()
    if following.key in _AFTER_LIST or following.key == "AS" or following.kind is TokenKind.END:
        cursor.accept(",")
    return Values(cursor.span_from(start), tuple(rows))


def _select(cursor: Cursor) -> Select:
    start = cursor.token.start
    source = sources.parse_from(cursor) if cursor.accept("FROM") else None
    distinct = False
    distinct_on: tuple[Expression, ...] = ()
    if cursor.accept("SELECT"):
        if cursor.accept_phrase("DISTINCT", "ON"):
            distinct_on = cursor.enclosed(operators.parse_expression)
        elif not cursor.accept("ALL"):
            distinct = cursor.accept("DISTINCT")
        items = parse_list(cursor, parse_select_item)
        cursor.refuse({"INTO": "SELECT INTO"})
    else:
        items = (SelectItem(Star(cursor.span_from(start))),)
    if source is None and cursor.accept("FROM"):
        source = sources.parse_from(cursor)
    where = _where(cursor)
    group_by, group_by_all = None, False
    grouping_sets: tuple[tuple[int, ...], ...] = ()
    if cursor.accept("GROUP"):
        cursor.expect("BY")
        group_by_all = cursor.accept("ALL") or cursor.accept("*")
        if not group_by_all:
            group_by, grouping_sets = groupings.parse_groups(cursor)
    having = operators.parse_expression(cursor) if cursor.accept("HAVING") else None
    named = windows.parse_named_windows(cursor) if cursor.accept("WINDOW") else ()
    qualify = operators.parse_expression(cursor) if cursor.accept("QUALIFY") else None
    sample = samples.parse_sample(cursor) if samples.accept_sample(cursor) else None
    return Select(
        cursor.span_from(start),
        items,
        source,
        where,
        group_by,
        group_by_all,
        having,
        distinct,
        distinct_on,
        grouping_sets,
        named,
        qualify,
        sample,
    )


def _where(cursor: Cursor) -> Expression | None:
    """`PREWHERE a WHERE b` becomes `WHERE a AND b`."""
    start = cursor.token.start
    words = ("PREWHERE", "WHERE")
    conditions = [operators.parse_expression(cursor) for word in words if cursor.accept(word)]
    if len(conditions) < len(words):
        return conditions[0] if conditions else None
    return Logical(cursor.span_from(start), "AND", tuple(conditions))


def parse_select_item(cursor: Cursor) -> SelectItem:
    if cursor.peek().key == ":":
        alias = cursor.name()
        cursor.advance()
        return SelectItem(operators.parse_expression(cursor), alias)
    expression = operators.parse_expression(cursor)
    if cursor.accept("AS"):
        return SelectItem(expression, cursor.label())
    if cursor.at_name():
        # `INTERVAL -1 DAY` would else be a column `interval`, less 1, under the name DAY.
        if cursor.token.key in INTERVAL_UNITS:
            raise cursor.unexpected("AS before a name that is also a unit of time")
        return SelectItem(expression, cursor.advance().text)
    return SelectItem(expression)


def parse_order_by(cursor: Cursor) -> tuple[Ordering, ...]:
    """ORDER BY and its keys, if it is there."""
    if not cursor.accept("ORDER"):
        return ()
    cursor.expect("BY")
    start = cursor.token.start
    if cursor.accept("ALL"):
        return (_direction(cursor, Star(cursor.span_from(start))),)
    return parse_list(cursor, lambda _: _direction(cursor, operators.parse_expression(cursor)))


def _direction(cursor: Cursor, key: Expression) -> Ordering:
    descending = None
    if cursor.token.key in ("ASC", "ASCENDING", "DESC", "DESCENDING"):
        descending = cursor.advance().key.startswith("DESC")
    if not cursor.accept("NULLS"):
        return Ordering(key, descending)
    if cursor.token.key not in ("FIRST", "LAST"):
        raise cursor.unexpected("FIRST or LAST")
    return Ordering(key, descending, nulls_first=cursor.advance().key == "FIRST")


def _limit(cursor: Cursor) -> tuple[Expression | None, Expression | None, bool]:
    """The count, the offset, and whether the count is a percentage."""
    limit = offset = None
    is_percent = False
    while True:
        if limit is None and cursor.accept("LIMIT"):
            limit = _limit_count(cursor)
            is_percent = cursor.accept("%") or cursor.accept("PERCENT")
        elif limit is None and cursor.accept("FETCH"):
            limit = _fetch_count(cursor)
        elif offset is None and cursor.accept("OFFSET"):
            offset = operators.parse_expression(cursor)
            if cursor.token.key in ("ROW", "ROWS"):
                cursor.advance()
        else:
            return limit, offset, is_percent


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
    cursor.refuse({"WITH": "WITH TIES"})
    cursor.expect("ONLY")
    return count
