"""Run the writes of a WITH clause, and put the rows that they return in their place.

As in DuckDB, each runs once and in the order of the text, even if nothing reads it, and all that
runs later sees what it did.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from olap.errors import NotSupportedError, ProgrammingError
from olap.formats.frame import Frame
from olap.sql import syntax
from olap.sql.queries import select_all
from olap.sql.syntax_tables import Computed, RowChange, embedded_write
from olap.sql.walking import nodes_in
from olap.statements.rows import StoredRows

Run = Callable[[RowChange | syntax.Query], StoredRows]


def after_writes(query: syntax.Query, run: Run) -> syntax.Query | RowChange:
    """What is left to run: the query, or the write that is its body."""
    writes = [table for table in query.common_tables if embedded_write(table.query)]
    tables = list(query.common_tables)
    body = replace(query, common_tables=())
    uses = Counter(name for each in (body, *writes) for name in _names_read(each, tables))
    for place, table in enumerate(tables):
        if not embedded_write(table.query):
            continue
        for shared, earlier in enumerate(tables[:place]):
            # One that several statements read must give all of them the same rows.
            is_shared = uses[earlier.name.lower()] > 1 and not _is_computed(earlier)
            if is_shared and earlier.name.lower() in _names_read(table, tables):
                whole = select_all(syntax.NamedTable(earlier.span, (earlier.name,)))
                rows = run(replace(whole, common_tables=tuple(tables[: shared + 1])))
                tables[shared] = _computed(earlier, rows)
        tables[place] = _computed(table, run(_with_tables(table.query, tables[:place])))
    return _with_tables(body, tables)


def _with_tables(
    query: syntax.Query, tables: Iterable[syntax.CommonTable]
) -> syntax.Query | RowChange:
    visible = (*tables, *query.common_tables)
    write = embedded_write(query)
    if write and query.named_values:
        raise NotSupportedError(
            "a named value before a write is not supported. Put it before SELECT"
        )
    if write and (query.order_by or query.limit or query.offset or query.limit_by):
        raise ProgrammingError("a write cannot have ORDER BY or LIMIT")
    return replace(write, common_tables=visible) if write else replace(query, common_tables=visible)


def _computed(table: syntax.CommonTable, rows: StoredRows) -> syntax.CommonTable:
    frame = Frame(table.name, rows.fields, rows.table.num_rows, rows.table.column)
    query = select_all(syntax.Embedded(table.span, Computed(table.span, frame)))
    return syntax.CommonTable(table.span, table.name, table.column_names, query)


def _is_computed(table: syntax.CommonTable) -> bool:
    return any(isinstance(node, Computed) for node in nodes_in(table))


def _names_read(node: syntax.Node, tables: list[syntax.CommonTable]) -> set[str]:
    """The CTEs that a node may read, itself or through others."""
    unread = {table.name.lower(): table for table in tables if not embedded_write(table.query)}
    names, pending = set(), [node]
    for each in pending:
        for found in nodes_in(each):
            if isinstance(found, syntax.NamedTable) and found.parts[0].lower() in unread:
                names.add(found.parts[0].lower())
                pending.append(unread.pop(found.parts[0].lower()))
    return names
