"""Parse the statements that create, alter and maintain tables, indexes and materialized views."""

from olap.sql.cursor import Cursor
from olap.sql.definitions import (
    CONSTRAINT_STARTS,
    parse_choice,
    parse_column,
    parse_column_name,
    parse_constraint,
    parse_default,
    parse_definition,
    parse_index_key,
    parse_ttl,
)
from olap.sql.operators import parse_expression
from olap.sql.queries import parse_query
from olap.sql.syntax import Name, Query
from olap.sql.syntax_tables import (
    AddColumn,
    AddConstraint,
    AddField,
    Alteration,
    AlterTable,
    Checkpoint,
    CreateIndex,
    CreateMaterializedView,
    CreateTable,
    DropColumn,
    DropField,
    DropIndex,
    Optimize,
    RenameColumn,
    RenameField,
    RenameTable,
    RetypeColumn,
    SetDefault,
    SetNotNull,
    SetTtl,
    TableDefinition,
)
from olap.sql.type_names import parse_type, parse_whole_number


def parse_table(cursor: Cursor, start: int) -> CreateTable:
    """What follows `CREATE ... TABLE [IF NOT EXISTS]`."""
    name = cursor.dotted_name()
    only_names = cursor.token.key == "(" and cursor.peek(2).key in (",", ")")
    column_names = cursor.column_names() if only_names else ()
    definition = parse_definition(cursor)
    query, with_data = None, True
    if cursor.accept("AS"):
        query = parse_query(cursor)
        if not cursor.accept_phrase("WITH", "DATA"):
            with_data = not cursor.accept_phrase("WITH", "NO", "DATA")
    elif not definition.columns:
        raise cursor.unexpected("columns with their types, or AS and a query")
    span = cursor.span_from(start)
    return CreateTable(span, name, definition, query, column_names, with_data=with_data)


def parse_materialized_view(cursor: Cursor, start: int) -> CreateMaterializedView:
    """What follows `CREATE MATERIALIZED VIEW`."""
    if_not_exists = cursor.accept_phrase("IF", "NOT", "EXISTS")
    name = cursor.dotted_name()
    cursor.refuse({"REFRESH": "a view that is refreshed"})
    target = cursor.dotted_name() if cursor.accept("TO") else None
    definition = TableDefinition() if target else parse_definition(cursor)
    populate = cursor.accept("POPULATE")
    query, text = parse_view_query(cursor)
    span = cursor.span_from(start)
    return CreateMaterializedView(
        span, name, query, text, target, definition, populate, if_not_exists
    )


def parse_view_query(cursor: Cursor) -> tuple[Query, str]:
    """`AS query`, and the query's text."""
    cursor.expect("AS")
    start = cursor.token.start
    query = parse_query(cursor)
    if cursor.parameters:
        raise cursor.error("a view cannot have parameters")
    return query, cursor.source[slice(*cursor.span_from(start))]


def parse_alter(cursor: Cursor) -> AlterTable:
    start = cursor.advance().start
    cursor.expect("TABLE")
    if_exists = cursor.accept_phrase("IF", "EXISTS")
    table = cursor.dotted_name()
    alteration = _alteration(cursor)
    if cursor.token.key == ",":
        raise cursor.error("an ALTER TABLE makes one change. Put several in a transaction")
    return AlterTable(cursor.span_from(start), table, alteration, if_exists)


def _alteration(cursor: Cursor) -> Alteration:
    start = cursor.token.start
    if cursor.accept_phrase("MODIFY", "TTL"):
        ttl = parse_ttl(cursor)
        return SetTtl(cursor.span_from(start), ttl)
    if cursor.accept_phrase("REMOVE", "TTL"):
        return SetTtl(cursor.span_from(start), None)
    if cursor.accept_phrase("RENAME", "TO"):
        new_name = cursor.name()
        return RenameTable(cursor.span_from(start), new_name)
    others = ("SET", "RESET", "MODIFY", "UPDATE", "DELETE", "ATTACH", "DETACH", "MATERIALIZE")
    cursor.refuse({word: f"this form of ALTER TABLE ... {word}" for word in others})
    if cursor.token.key not in ("ADD", "DROP", "RENAME", "ALTER"):
        raise cursor.unexpected("ADD, DROP, RENAME, ALTER, MODIFY TTL or REMOVE TTL")
    verb = cursor.advance().key
    if verb == "ADD" and cursor.token.key in CONSTRAINT_STARTS:
        constraint = parse_constraint(cursor)
        return AddConstraint(cursor.span_from(start), constraint)
    cursor.refuse(dict.fromkeys(CONSTRAINT_STARTS, "dropping or changing a constraint"))
    cursor.accept("COLUMN")
    if verb == "ALTER":
        return _column_change(cursor, start)
    if_not_exists = verb == "ADD" and cursor.accept_phrase("IF", "NOT", "EXISTS")
    if_exists = verb == "DROP" and cursor.accept_phrase("IF", "EXISTS")
    name = cursor.dotted_name()
    struct, last = Name(name.span, name.parts[:-1]), name.parts[-1]
    if verb == "ADD":
        definition = parse_column(cursor, name)
        if struct.parts:
            return AddField(cursor.span_from(start), struct, definition, if_not_exists)
        return AddColumn(cursor.span_from(start), definition, if_not_exists)
    if verb == "DROP":
        cascade = not cursor.accept("RESTRICT") and cursor.accept("CASCADE")
        if struct.parts:
            return DropField(cursor.span_from(start), struct, last, if_exists)
        return DropColumn(cursor.span_from(start), name, if_exists, cascade)
    cursor.expect("TO")
    new_name = cursor.name()
    if struct.parts:
        return RenameField(cursor.span_from(start), struct, last, new_name)
    return RenameColumn(cursor.span_from(start), name, new_name)


def _column_change(cursor: Cursor, start: int) -> Alteration:
    column = parse_column_name(cursor)
    if cursor.accept_phrase("SET", "DEFAULT"):
        default = parse_default(cursor)
        return SetDefault(cursor.span_from(start), column, default)
    if cursor.accept_phrase("DROP", "DEFAULT"):
        return SetDefault(cursor.span_from(start), column, None)
    for verb in ("SET", "DROP"):
        if cursor.accept_phrase(verb, "NOT", "NULL"):
            return SetNotNull(cursor.span_from(start), column, not_null=verb == "SET")
    cursor.accept_phrase("SET", "DATA")
    cursor.expect("TYPE")
    type_ = None if cursor.token.key == "USING" else parse_type(cursor)
    cursor.refuse({"COLLATE": "COLLATE"})
    using = parse_expression(cursor) if cursor.accept("USING") else None
    return RetypeColumn(cursor.span_from(start), column, type_, using)


def parse_optimize(cursor: Cursor) -> Optimize:
    start = cursor.advance().start
    cursor.expect("TABLE")
    table = cursor.dotted_name()
    cursor.refuse({"PARTITION": "OPTIMIZE of one partition"})
    final = cursor.accept("FINAL")
    cursor.refuse({"DEDUPLICATE": "DEDUPLICATE"})
    return Optimize(cursor.span_from(start), table, final)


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
    table = cursor.dotted_name() if cursor.accept("ON") else None
    # Both mean the same: nothing depends on an index.
    if not cursor.accept("CASCADE"):
        cursor.accept("RESTRICT")
    return DropIndex(cursor.span_from(start), name, table, if_exists)
