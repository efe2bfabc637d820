"""Parse queries: WITH, SELECT, VALUES, set operations, ORDER BY and LIMIT."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias, TypeVar

from olap.errors import NotSupportedError, ProgrammingError
from olap.keywords import INTERVAL_UNITS
from olap.sql import endings, groupings, operators, pivots, samples, sources, terms, windows
from olap.sql.cursor import Cursor
from olap.sql.lexer import Token, TokenKind
from olap.sql.syntax import (
    CommonTable,
    Expression,
    Logical,
    Named,
    NamedTable,
    Query,
    Select,
    SelectItem,
    SetOperation,
    Source,
    Star,
    Unpack,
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
_AFTER_NAMES = frozenset(["IN", "IS", "NOT", "LIKE", "AS", "AND", "OR", "BETWEEN"])


def at_query(cursor: Cursor) -> bool:
    """Whether a query begins here, other than with a parenthesis."""
    key = cursor.token.key
    if cursor.is_clickhouse and key in ("TABLE", *_REPORTS, *_PIVOTS, *_UNPIVOTS):
        return cursor.peek().kind is TokenKind.WORD and cursor.peek().key not in _AFTER_NAMES
    if key == "TABLE":  # else it is a column
        following = cursor.peek()
        return following.kind is not TokenKind.SYMBOL and following.key not in _AFTER_NAMES
    return key in _STARTS or (key == "VALUES" and cursor.peek().key == "(")


def at_continuation(cursor: Cursor) -> bool:
    return cursor.token.key in _CONTINUATIONS


def at_end_of_list(cursor: Cursor) -> bool:
    """After a comma: whether it was a trailing one."""
    key = cursor.token.key
    if cursor.is_clickhouse and key not in ("FROM", ")", ";"):  # any other word may be a column
        return cursor.token.kind is TokenKind.END
    return key in _AFTER_LIST or cursor.token.kind is TokenKind.END


def at_end_of_item(token: Token) -> bool:
    return token.key == "," or token.key in _AFTER_LIST or token.kind is TokenKind.END


def parse_list(cursor: Cursor, item: Callable[[Cursor], T]) -> tuple[T, ...]:
    """The items of a clause, which may have a comma after the last."""
    items = [item(cursor)]
    while cursor.accept(",") and not at_end_of_list(cursor):
        items.append(item(cursor))
    return tuple(items)


def parse_query(cursor: Cursor) -> Query:
    return _with(cursor, lambda: continue_query(cursor, _operand(cursor)))


def parse_enclosed_query(cursor: Cursor) -> Query:
    cursor.expect("(")
    query = parse_query(cursor)
    cursor.expect(")")
    return query


def continue_query(cursor: Cursor, first: _Body) -> Query:
    """The rest of a query whose first operand is already parsed."""
    return endings.parse_ending(cursor, _as_query(_unions(cursor, first)), first.span[0])


def _as_query(body: _Body) -> Query:
    return body if isinstance(body, Query) else Query(body.span, body)


def _with(cursor: Cursor, parse_rest: Callable[[], Query]) -> Query:
    start = cursor.token.start
    if not cursor.accept("WITH"):
        return parse_rest()
    recursive = cursor.accept("RECURSIVE")
    tables: dict[str, CommonTable] = {}
    values: list[Named] = []
    while not (tables or values) or (cursor.accept(",") and not at_query(cursor)):
        if not _at_common_table(cursor):
            values.append(_named_value(cursor))
            continue
        table = _common_table(cursor, recursive)
        if tables.setdefault(table.name.lower(), table) is not table:
            error = ProgrammingError(f'WITH defines "{table.name}" twice')
            raise error.at(cursor.source, *table.span)
    query = parse_rest()
    if query.common_tables or query.named_values:
        query = Query(query.span, query)
    span = cursor.span_from(start)
    return replace(query, span=span, common_tables=(*tables.values(),), named_values=(*values,))


def _at_common_table(cursor: Cursor) -> bool:
    """Whether `name [(columns)] AS (` or the like comes next, and not `expression AS name`."""
    distance = 1
    if cursor.peek().key == "(":
        distance = 3
        while cursor.peek(distance).key == ",":
            distance += 1 if cursor.peek(distance + 1).key == ")" else 2
        distance += 1
    word, following = cursor.peek(distance).key, cursor.peek(distance + 1).key
    return word == "USING" or (word == "AS" and following in ("(", "MATERIALIZED", "NOT"))


def _named_value(cursor: Cursor) -> Named:
    start = cursor.token.start
    value = terms.parse_lambda_or_expression(cursor)
    cursor.expect("AS")
    name = cursor.name()
    return Named(cursor.span_from(start), value, name)


def _common_table(cursor: Cursor, recursive: bool) -> CommonTable:
    token = cursor.token
    name = cursor.name()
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
    return CommonTable(span, name, column_names, query, recursive, materialized, key)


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
    keeps_all = second != "DISTINCT" if cursor.is_clickhouse else second == "ALL"
    return cursor.token.key, keeps_all, by == "BY"


def _set_operator(cursor: Cursor) -> tuple[str, bool, bool]:
    word, _, by_name = operator = _operator_ahead(cursor)
    cursor.advance()
    is_explicit = cursor.accept("ALL") or cursor.accept("DISTINCT")
    if cursor.is_clickhouse and word == "UNION" and not is_explicit:
        raise cursor.unexpected("ALL or DISTINCT")
    if by_name and word != "UNION":
        raise cursor.error(f"BY NAME goes with UNION, and not with {word}")
    if cursor.accept("BY"):
        cursor.expect("NAME")
    return operator


def _operand(cursor: Cursor) -> _Body:
    match cursor.token.key:
        case "SELECT" | "FROM" if cursor.is_clickhouse:
            return _select_with_ending(cursor)
        case "SELECT" | "FROM":
            return _select(cursor)
        case "WITH" if cursor.is_clickhouse:
            return _with(cursor, lambda: _select_with_ending(cursor))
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


def refuse_inner_totals(cursor: Cursor, command: object) -> None:
    """In ClickHouse the totals are no row of the query, so only a result can show them as one."""
    while isinstance(command, Query):
        command = command.body
    while cursor.totals:
        if (select := cursor.totals.pop()) is not command:
            error = NotSupportedError("WITH TOTALS is not supported inside another statement")
            raise error.at(cursor.source, *select.span)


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


def _select_with_ending(cursor: Cursor) -> Query:
    """In ClickHouse, ORDER BY and LIMIT belong to one SELECT, and not to a whole UNION."""
    if cursor.peek().key == "TOP" and cursor.peek(2).kind is TokenKind.NUMBER:
        raise cursor.unsupported("SELECT TOP, in place of LIMIT,")
    select = _select(cursor)
    query = endings.parse_ending(cursor, _as_query(select), select.span[0])
    cursor.refuse({"INTO": "INTO OUTFILE"})
    if not cursor.is_request:
        cursor.refuse({"FORMAT": "FORMAT"})
    return query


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
    prewhere = operators.parse_aliased(cursor) if cursor.accept("PREWHERE") else None
    where = _where(cursor, prewhere)
    group_by, group_by_all = None, False
    grouping_sets: tuple[tuple[int, ...], ...] = ()
    if cursor.accept("GROUP"):
        cursor.expect("BY")
        group_by_all = cursor.accept("ALL") or cursor.accept("*")
        if not group_by_all:
            group_by, grouping_sets = groupings.parse_groups(cursor)
    with_totals = cursor.accept_phrase("WITH", "TOTALS")
    having = operators.parse_aliased(cursor) if cursor.accept("HAVING") else None
    named = windows.parse_named_windows(cursor) if cursor.accept("WINDOW") else ()
    qualify = operators.parse_expression(cursor) if cursor.accept("QUALIFY") else None
    sample = samples.parse_sample(cursor) if samples.accept_sample(cursor) else None
    select = Select(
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
        with_totals,
        prewhere,
    )
    if with_totals:
        cursor.totals.append(select)
    return select


def _where(cursor: Cursor, prewhere: Expression | None) -> Expression | None:
    """`PREWHERE a WHERE b` becomes `WHERE a AND b`."""
    where = operators.parse_aliased(cursor) if cursor.accept("WHERE") else None
    if prewhere is None or where is None:
        return prewhere or where
    return Logical(cursor.span_from(prewhere.span[0]), "AND", (prewhere, where))


def parse_select_item(cursor: Cursor) -> SelectItem:
    if cursor.peek().key == ":" and not cursor.is_clickhouse:
        alias = cursor.name()
        cursor.advance()
        return SelectItem(operators.parse_expression(cursor), alias)
    expression = operators.parse_expression(cursor)
    if cursor.is_clickhouse and isinstance(expression, Unpack):
        expression = expression.value
    if cursor.accept("AS"):
        return SelectItem(expression, cursor.label())
    if cursor.at_name() and not endings.at_settings(cursor):
        # `INTERVAL -1 DAY` would else be a column `interval`, less 1, under the name DAY.
        if cursor.token.key in INTERVAL_UNITS and not cursor.is_clickhouse:
            raise cursor.unexpected("AS before a name that is also a unit of time")
        return SelectItem(expression, cursor.advance().text)
    return SelectItem(expression)
