"""Parse what follows OVER, and the WINDOW clause."""

from olap.sql import endings, operators, queries
from olap.sql.cursor import Cursor
from olap.sql.syntax import Frame, FrameBound, Window

_UNITS = ("ROWS", "RANGE", "GROUPS")
_EXCLUSIONS = ("CURRENT ROW", "GROUP", "TIES", "NO OTHERS")
# In the order of the rows.
_EDGES = ("UNBOUNDED PRECEDING", "PRECEDING", "CURRENT ROW", "FOLLOWING", "UNBOUNDED FOLLOWING")


def parse_over(cursor: Cursor) -> Window:
    if cursor.token.key == "(":
        return _specification(cursor)
    start = cursor.token.start
    name = cursor.name()
    return Window(cursor.span_from(start), name, is_bare_name=True)


def parse_named_windows(cursor: Cursor) -> tuple[tuple[str, Window], ...]:
    windows: dict[str, Window] = {}
    while not windows or (cursor.accept(",") and not queries.at_end_of_list(cursor)):
        if cursor.token.text.lower() in windows:
            raise cursor.error(f'the window "{cursor.token.text}" is defined twice')
        name = cursor.name().lower()
        cursor.expect("AS")
        windows[name] = _specification(cursor)
    return tuple(windows.items())


def _specification(cursor: Cursor) -> Window:
    start = cursor.token.start
    cursor.expect("(")
    is_clause = cursor.token.key in ("PARTITION", *_UNITS) and cursor.peek().key not in (
        ")",
        "ORDER",
    )
    base = cursor.name() if cursor.at_name() and not is_clause else None
    is_partitioned = cursor.accept_phrase("PARTITION", "BY")
    partition_by = queries.parse_list(cursor, operators.parse_expression) if is_partitioned else ()
    if cursor.token.key == "ORDER" and cursor.peek(2).key == "ALL":
        raise cursor.error("a window cannot be ordered by ALL")
    order_by = endings.parse_order_by(cursor)
    frame = _frame(cursor) if cursor.token.key in _UNITS else None
    cursor.expect(")")
    return Window(cursor.span_from(start), base, partition_by, order_by, frame)


def _frame(cursor: Cursor) -> Frame:
    unit = cursor.advance().key
    has_end = cursor.accept("BETWEEN")
    start, end = _bound(cursor), FrameBound("CURRENT ROW")
    if has_end:
        cursor.expect("AND")
        end = _bound(cursor)
    runs_backwards = _EDGES.index(start.edge) > _EDGES.index(end.edge)
    if runs_backwards or start.edge == _EDGES[-1] or end.edge == _EDGES[0]:
        raise cursor.error(f"a frame cannot run from {start.edge} to {end.edge}")
    if not cursor.accept("EXCLUDE"):
        return Frame(unit, start, end)
    for exclusion in _EXCLUSIONS:
        if cursor.accept_phrase(*exclusion.split()):
            return Frame(unit, start, end, exclusion)
    raise cursor.unexpected("CURRENT ROW, GROUP, TIES or NO OTHERS")


def _bound(cursor: Cursor) -> FrameBound:
    for edge in _EDGES[::2]:
        if cursor.accept_phrase(*edge.split()):
            return FrameBound(edge)
    distance = operators.parse_expression(cursor)
    if cursor.token.key not in _EDGES:
        raise cursor.unexpected("PRECEDING or FOLLOWING")
    return FrameBound(cursor.advance().key, distance)
