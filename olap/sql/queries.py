"""Parse queries: WITH, SELECT, VALUES, set operations, ORDER BY and LIMIT."""

from dataclasses import replace
from typing import TypeAlias

from olap.errors import ProgrammingError
from olap.keywords import INTERVAL_UNITS
from olap.sql import operators, sources
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.syntax import (
    Call,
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

_UNSUPPORTED_BODIES = {word: f"{word} as a query" for word in ("DESCRIBE", "SHOW", "SUMMARIZE")} | {
    word: word
    for word in (
        *("PIVOT", "PIVOT_WIDER", "UNPIVOT", "PIVOT_LONGER"),
        *("INSERT", "UPDATE", "DELETE", "MERGE"),
    )
}
_UNSUPPORTED_CLAUSES = {
    "WINDOW": "WINDOW",
    "QUALIFY": "QUALIFY",
    "USING": "USING SAMPLE",
    "TABLESAMPLE": "TABLESAMPLE",
}
_STARTS = frozenset(
    ["SELECT", "FROM", "WITH", "TABLE", "DESCRIBE", "SHOW", "SUMMARIZE", "PIVOT", "UNPIVOT"]
)
_CONTINUATIONS = frozenset(["UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET", "FETCH"])
_AFTER_LIST = _CONTINUATIONS | {"FROM", "WHERE", "GROUP", "HAVING", ")", ";", *_UNSUPPORTED_CLAUSES}


def at_query(cursor: Cursor) -> bool:
    """Whether a query begins here, other than with a parenthesis."""
    key = cursor.token.key
    return key in _STARTS or (key == "VALUES" and cursor.peek().key == "(")


def at_continuation(cursor: Cursor) -> bool:
    return cursor.token.key in _CONTINUATIONS


def at_end_of_list(cursor: Cursor) -> bool:
    """After a comma: whether it was a trailing one."""
    return cursor.token.key in _AFTER_LIST or cursor.token.kind is TokenKind.END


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
    order_by = _order_by(cursor) if cursor.accept("ORDER") else ()
    limit, offset = _limit(cursor)
    span = cursor.span_from(first.span[0])
    if query.limit is not None or query.offset is not None:
        return Query(span, query, (), order_by, limit, offset)
    # `(SELECT a FROM t) ORDER BY b` sees the columns of `t`, as if there were no parentheses.
    return Query(span, query.body, query.common_tables, order_by or query.order_by, limit, offset)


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
        cursor.refuse({"USING": "USING KEY"})
        cursor.expect("AS")
        # Both are hints, which change no answer.
        if not cursor.accept("MATERIALIZED"):
            cursor.accept_phrase("NOT", "MATERIALIZED")
        cursor.descend()
        query = parse_enclosed_query(cursor)
        cursor.depth -= 1
        span = token.start, token.end
        tables[name.lower()] = CommonTable(span, name, column_names, query, recursive)
    return tuple(tables.values())


def _unions(cursor: Cursor, first: _Body) -> _Body:
    start, depth = first.span[0], cursor.depth
    left = _intersections(cursor, first)
    while cursor.token.key in ("UNION", "EXCEPT"):
        cursor.descend()
        word, keeps_all = _set_operator(cursor)
        operands = [_as_query(left), _as_query(_intersections(cursor, _operand(cursor)))]
        while word == cursor.token.key == "UNION" and (cursor.peek().key == "ALL") == keeps_all:
            _set_operator(cursor)
            operands.append(_as_query(_intersections(cursor, _operand(cursor))))
        left = SetOperation(cursor.span_from(start), word, keeps_all, tuple(operands))
    cursor.depth = depth
    return left


def _intersections(cursor: Cursor, left: _Body) -> _Body:
    depth = cursor.depth
    while cursor.token.key == "INTERSECT":
        cursor.descend()
        word, keeps_all = _set_operator(cursor)
        operands = _as_query(left), _as_query(_operand(cursor))
        left = SetOperation(cursor.span_from(left.span[0]), word, keeps_all, operands)
    cursor.depth = depth
    return left


def _set_operator(cursor: Cursor) -> tuple[str, bool]:
    word = cursor.advance().key
    keeps_all = cursor.accept("ALL")
    if not keeps_all:
        cursor.accept("DISTINCT")
    cursor.refuse({"BY": f"{word} BY NAME"})
    return word, keeps_all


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
    cursor.refuse(_UNSUPPORTED_BODIES)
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
        items = [_select_item(cursor)]
        while cursor.accept(",") and not at_end_of_list(cursor):
            items.append(_select_item(cursor))
        cursor.refuse({"INTO": "SELECT INTO"})
    else:
        items = [SelectItem(Star(cursor.span_from(start)))]
    if source is None and cursor.accept("FROM"):
        source = sources.parse_from(cursor)
    where = _where(cursor)
    group_by, group_by_all = None, False
    if cursor.accept("GROUP"):
        cursor.expect("BY")
        group_by_all = cursor.accept("ALL") or cursor.accept("*")
        group_by = None if group_by_all else _group_by(cursor)
    having = operators.parse_expression(cursor) if cursor.accept("HAVING") else None
    cursor.refuse(_UNSUPPORTED_CLAUSES)
    span = cursor.span_from(start)
    return Select(
        span, tuple(items), source, where, group_by, group_by_all, having, distinct, distinct_on
    )


def _where(cursor: Cursor) -> Expression | None:
    """`PREWHERE a WHERE b` becomes `WHERE a AND b`."""
    start = cursor.token.start
    words = ("PREWHERE", "WHERE")
    conditions = [operators.parse_expression(cursor) for word in words if cursor.accept(word)]
    if len(conditions) < len(words):
        return conditions[0] if conditions else None
    return Logical(cursor.span_from(start), "AND", tuple(conditions))


def _select_item(cursor: Cursor) -> SelectItem:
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


def _group_by(cursor: Cursor) -> tuple[Expression, ...]:
    keys: list[Expression] = []
    while True:
        if (cursor.token.key, cursor.peek().key) in (("ROLLUP", "("), ("CUBE", "(")):
            raise cursor.unsupported(cursor.token.key)
        if cursor.peek().key == "SETS":
            cursor.refuse({"GROUPING": "GROUPING SETS"})
        if not cursor.accept_phrase("(", ")"):
            key = operators.parse_expression(cursor)
            keys += key.arguments if isinstance(key, Call) and key.name == "row" else (key,)
        if not cursor.accept(",") or at_end_of_list(cursor):
            return tuple(keys)


def _order_by(cursor: Cursor) -> tuple[Ordering, ...]:
    cursor.expect("BY")
    start = cursor.token.start
    if cursor.accept("ALL"):
        return (_direction(cursor, Star(cursor.span_from(start))),)
    orderings = [_direction(cursor, operators.parse_expression(cursor))]
    while cursor.accept(",") and not at_end_of_list(cursor):
        orderings.append(_direction(cursor, operators.parse_expression(cursor)))
    return tuple(orderings)


def _direction(cursor: Cursor, key: Expression) -> Ordering:
    descending = cursor.token.key in ("DESC", "DESCENDING")
    if descending or cursor.token.key in ("ASC", "ASCENDING"):
        cursor.advance()
    if not cursor.accept("NULLS"):
        return Ordering(key, descending)
    if cursor.token.key not in ("FIRST", "LAST"):
        raise cursor.unexpected("FIRST or LAST")
    return Ordering(key, descending, nulls_first=cursor.advance().key == "FIRST")


def _limit(cursor: Cursor) -> tuple[Expression | None, Expression | None]:
    limit = offset = None
    while True:
        if limit is None and cursor.accept("LIMIT"):
            limit = _limit_count(cursor)
        elif limit is None and cursor.accept("FETCH"):
            limit = _fetch_count(cursor)
        elif offset is None and cursor.accept("OFFSET"):
            offset = operators.parse_expression(cursor)
            if cursor.token.key in ("ROW", "ROWS"):
                cursor.advance()
        else:
            return limit, offset


def _limit_count(cursor: Cursor) -> Expression:
    start = cursor.token.start
    if cursor.accept("ALL"):
        return Constant(cursor.span_from(start), None)
    count = operators.parse_expression(cursor)
    cursor.refuse({"PERCENT": "LIMIT by percentage", "%": "LIMIT by percentage"})
    return count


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
