"""Parse the statements that create, alter and maintain tables and materialized views."""

from olap.sql.cursor import Cursor
from olap.sql.definitions import (
    parse_column,
    parse_column_name,
    parse_default,
    parse_definition,
    parse_ttl,
)
from olap.sql.operators import parse_expression
from olap.sql.queries import parse_query
from olap.sql.syntax import Query
from olap.sql.syntax_tables import (
    AddColumn,
    Alteration,
    AlterTable,
    Checkpoint,
    CreateMaterializedView,
    CreateTable,
    DropColumn,
    Optimize,
    RenameColumn,
    RenameTable,
    RetypeColumn,
    SetDefault,
    SetNotNull,
    SetTtl,
    ShowTables,
    TableDefinition,
)
from olap.sql.type_names import parse_type

_CONSTRAINT_WORDS = ("CONSTRAINT", "CHECK", "PRIMARY", "UNIQUE", "FOREIGN")


def parse_table(cursor: Cursor, start: int) -> CreateTable:
    """What follows `CREATE ... TABLE [IF NOT EXISTS]`."""
    name = cursor.dotted_name()
    only_names = cursor.token.key == "(" and cursor.peek(2).key in (",", ")")
    column_names = cursor.column_names() if only_names else ()
    definition = parse_definition(cursor)
    query = None
    if cursor.accept("AS"):
        query = parse_query(cursor)
        cursor.refuse({"WITH": "WITH DATA or WITH NO DATA"})
    elif not definition.columns:
        raise cursor.unexpected("columns with their types, or AS and a query")
    return CreateTable(cursor.span_from(start), name, definition, query, column_names)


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
    cursor.refuse(
        {word: f"ALTER {word}" for word in ("VIEW", "INDEX", "SEQUENCE", "SCHEMA", "DATABASE")}
    )
    cursor.expect("TABLE")
    if_exists = cursor.accept_phrase("IF", "EXISTS")
    table = cursor.dotted_name()
    alteration = _alteration(cursor)
    cursor.refuse({",": "more than one change in an ALTER TABLE"})
    return AlterTable(cursor.span_from(start), table, alteration, if_exists)


def _alteration(cursor: Cursor) -> Alteration:
    start = cursor.token.start
    if cursor.accept_phrase("MODIFY", "TTL"):
        ttl = parse_ttl(cursor)
        return SetTtl(cursor.span_from(start), ttl)
    if cursor.accept_phrase("REMOVE", "TTL"):
        return SetTtl(cursor.span_from(start), None)
    if cursor.accept_phrase("RENAME", "TO"):
        name = cursor.name()
        return RenameTable(cursor.span_from(start), name)
    others = ("SET", "RESET", "MODIFY", "UPDATE", "DELETE", "ATTACH", "DETACH", "MATERIALIZE")
    cursor.refuse({word: f"this form of ALTER TABLE ... {word}" for word in others})
    if cursor.token.key not in ("ADD", "DROP", "RENAME", "ALTER"):
        raise cursor.unexpected("ADD, DROP, RENAME, ALTER, MODIFY TTL or REMOVE TTL")
    verb = cursor.advance().key
    cursor.refuse(dict.fromkeys(_CONSTRAINT_WORDS, "changing the constraints of a table"))
    cursor.accept("COLUMN")
    if verb == "ADD":
        if_not_exists = cursor.accept_phrase("IF", "NOT", "EXISTS")
        if cursor.peek().key == ".":
            raise cursor.unsupported("adding a field to a STRUCT")
        definition = parse_column(cursor)
        return AddColumn(cursor.span_from(start), definition, if_not_exists)
    if verb == "ALTER":
        return _column_change(cursor, start)
    if_exists = verb == "DROP" and cursor.accept_phrase("IF", "EXISTS")
    column = parse_column_name(cursor)
    cursor.refuse({".": "changing a field of a STRUCT", "CASCADE": "CASCADE"})
    if verb == "DROP":
        cursor.accept("RESTRICT")
        return DropColumn(cursor.span_from(start), column, if_exists)
    cursor.expect("TO")
    name = cursor.name()
    return RenameColumn(cursor.span_from(start), column, name)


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
    cursor.refuse({"USING": "a change of type that names no type"})
    type_ = parse_type(cursor)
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


def parse_show(cursor: Cursor) -> ShowTables:
    start = cursor.token.start
    if not cursor.accept_phrase("SHOW", "TABLES"):
        raise cursor.unsupported("SHOW, other than SHOW TABLES,")
    cursor.refuse({"FROM": "SHOW TABLES FROM"})
    return ShowTables(cursor.span_from(start))
