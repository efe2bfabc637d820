"""Parse the statements that create, rename and maintain tables, indexes and materialized views."""

from dataclasses import replace

from olap.sql.clickhouse_settings import parse_harmless_settings
from olap.sql.cursor import Cursor
from olap.sql.definitions import parse_choice, parse_definition, parse_index_key, parse_partitions
from olap.sql.queries import at_query, parse_query, parse_select_item
from olap.sql.syntax import Name, Parameter, Query, SelectItem
from olap.sql.syntax_statements import FlushDistributed, SyncReplica
from olap.sql.syntax_tables import (
    Checkpoint,
    CreateIndex,
    CreateMaterializedView,
    CreateTable,
    DropIndex,
    ExchangeTables,
    Optimize,
    RenameTables,
    SwitchMerges,
    TableDefinition,
)
from olap.sql.type_names import parse_whole_number
from olap.sql.walking import nodes_in


def parse_table(cursor: Cursor, start: int) -> CreateTable:
    """What follows `CREATE ... TABLE [IF NOT EXISTS]`."""
    name = cursor.dotted_name()
    cursor.accept_on_cluster()
    only_names = cursor.token.key == "(" and cursor.peek(2).key in (",", ")")
    column_names = cursor.column_names() if only_names else ()
    definition = parse_definition(cursor)
    query, with_data = None, not cursor.accept("EMPTY")
    if not cursor.accept("AS"):
        if not definition.columns or not with_data:
            raise cursor.unexpected("columns with their types, or AS and a query")
    elif cursor.token.key == "(" or at_query(cursor) or definition.columns or column_names:
        query = parse_query(cursor)
        if not cursor.accept_phrase("WITH", "DATA"):
            with_data &= not cursor.accept_phrase("WITH", "NO", "DATA")
    else:
        model = cursor.dotted_name()
        cursor.refuse({"(": "CREATE TABLE ... AS a table function"})
        definition = parse_definition(cursor) if definition == TableDefinition() else definition
        return CreateTable(cursor.span_from(start), name, definition, model=model)
    span = cursor.span_from(start)
    return CreateTable(span, name, definition, query, column_names, with_data=with_data)


def parse_replace_table(cursor: Cursor) -> CreateTable:
    start = cursor.advance().start
    cursor.expect("TABLE")
    return replace(parse_table(cursor, start), or_replace=True, must_exist=True)


def parse_materialized_view(cursor: Cursor, start: int) -> CreateMaterializedView:
    """What follows `CREATE MATERIALIZED VIEW`."""
    if_not_exists = cursor.accept_phrase("IF", "NOT", "EXISTS")
    name = cursor.dotted_name()
    cursor.accept_on_cluster()
    cursor.refuse({"REFRESH": "a view that is refreshed"})
    target = cursor.dotted_name() if cursor.accept("TO") else None
    if target:
        cursor.refuse({"(": "a list of columns after TO"})
    definition = TableDefinition() if target else parse_definition(cursor)
    populate = cursor.accept("POPULATE")
    query, text = parse_view_query(cursor)
    if cursor.parameters:
        raise cursor.error("a materialized view cannot have parameters")
    span = cursor.span_from(start)
    return CreateMaterializedView(
        span, name, query, text, target, definition, populate, if_not_exists
    )


def parse_view_query(cursor: Cursor) -> tuple[Query, str]:
    """`AS query`, and the query's text."""
    cursor.expect("AS")
    start = cursor.token.start
    query = parse_query(cursor)
    for node in nodes_in(query) if cursor.parameters else ():
        if isinstance(node, Parameter) and cursor.source[node.span[0]] != "{":
            raise cursor.error("a view cannot have parameters, except as {name:Type}")
    return query, cursor.source[slice(*cursor.span_from(start))]


def parse_rename(cursor: Cursor) -> RenameTables:
    start = cursor.advance().start
    cursor.refuse({word: f"RENAME {word}" for word in ("DATABASE", "DICTIONARY")})
    cursor.expect("TABLE")
    renames = cursor.separated(lambda _: _two_names(cursor, "TO"))
    cursor.accept_on_cluster()
    return RenameTables(cursor.span_from(start), renames)


def parse_exchange(cursor: Cursor) -> ExchangeTables:
    start = cursor.advance().start
    cursor.expect("TABLES")
    first, second = _two_names(cursor, "AND")
    cursor.accept_on_cluster()
    return ExchangeTables(cursor.span_from(start), first, second)


def _two_names(cursor: Cursor, word: str) -> tuple[Name, Name]:
    first = cursor.dotted_name()
    cursor.expect(word)
    return first, cursor.dotted_name()


def parse_optimize(cursor: Cursor) -> Optimize:
    start = cursor.advance().start
    cursor.expect("TABLE")
    table = cursor.dotted_name()
    cursor.accept_on_cluster()
    partition = parse_partitions(cursor) if cursor.token.key == "PARTITION" else None
    final = cursor.accept("FINAL")
    by: tuple[SelectItem, ...] | None = None
    if cursor.accept("DEDUPLICATE"):
        by = cursor.separated(parse_select_item) if cursor.accept("BY") else ()
    cleanup = cursor.accept("CLEANUP")
    if cursor.accept("SETTINGS"):
        parse_harmless_settings(cursor)
    return Optimize(cursor.span_from(start), table, final, partition, by, cleanup)


def parse_system(cursor: Cursor) -> SwitchMerges | FlushDistributed | SyncReplica:
    start = cursor.advance().start
    is_flush = cursor.accept_phrase("FLUSH", "DISTRIBUTED")
    if is_flush or cursor.accept_phrase("SYNC", "REPLICA"):
        cursor.accept_on_cluster()
        name = cursor.dotted_name()
        cursor.accept_on_cluster()
        cursor.cluster = None  # both concern the whole cluster anyway
        return (FlushDistributed if is_flush else SyncReplica)(cursor.span_from(start), name)
    stops = cursor.accept("STOP")
    is_switch = stops or cursor.accept("START")
    # It is merges that apply a TTL, and to hold them all back changes no answer.
    if not is_switch or not (cursor.accept("MERGES") or cursor.accept_phrase("TTL", "MERGES")):
        raise cursor.unsupported("this form of SYSTEM")
    cursor.accept_on_cluster()
    table = cursor.dotted_name() if cursor.at_name() else None
    return SwitchMerges(cursor.span_from(start), table, stops)


def parse_checkpoint(cursor: Cursor) -> Checkpoint:
    start = cursor.token.start
    cursor.accept("FORCE")  # a checkpoint never waits for other transactions
    cursor.refuse({"INSTALL": "INSTALL"})
    cursor.expect("CHECKPOINT")
    if cursor.at_name():
        raise cursor.unsupported("CHECKPOINT of a named database")
    return Checkpoint(cursor.span_from(start))


def parse_create_index(cursor: Cursor, start: int) -> CreateIndex:
    """What follows CREATE."""
    unique = cursor.accept("UNIQUE")
    cursor.expect("INDEX")
    if_not_exists = cursor.accept_phrase("IF", "NOT", "EXISTS")
    cursor.refuse({"ON": "an index without a name"})
    name = cursor.name()
    cursor.expect("ON")
    table = cursor.dotted_name()
    cursor.accept_on_cluster()
    if cursor.accept("USING") and not cursor.accept("ART"):  # DuckDB's word for its default
        raise cursor.unsupported("this kind of index")
    keys = cursor.enclosed(parse_index_key)
    kind = parse_choice(cursor) if cursor.accept("TYPE") else None
    granularity = parse_whole_number(cursor) if cursor.accept("GRANULARITY") else 1
    cursor.refuse({"WHERE": "a partial index", "WITH": "an index with options"})
    span = cursor.span_from(start)
    return CreateIndex(span, name, table, keys, kind, granularity, unique, if_not_exists)


def parse_drop_index(cursor: Cursor, start: int) -> DropIndex:
    """What follows DROP."""
    cursor.expect("INDEX")
    if_exists = cursor.accept_phrase("IF", "EXISTS")
    name = cursor.dotted_name()
    cursor.accept_on_cluster()
    table = cursor.dotted_name() if cursor.accept("ON") else None
    cursor.accept_on_cluster()
    # Both mean the same: nothing depends on an index.
    if not cursor.accept("CASCADE"):
        cursor.accept("RESTRICT")
    return DropIndex(cursor.span_from(start), name, table, if_exists)
