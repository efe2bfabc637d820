"""Parse ALTER TABLE, in DuckDB's forms and in ClickHouse's."""

from collections.abc import Callable

from olap.sql import syntax_alterations as actions
from olap.sql.clickhouse_settings import parse_harmless_settings
from olap.sql.cursor import Cursor
from olap.sql.definitions import (
    CONSTRAINT_STARTS,
    at_next_action,
    parse_column,
    parse_column_name,
    parse_constraint,
    parse_default,
    parse_index,
    parse_keys,
    parse_named_constraint,
    parse_partitions,
    parse_string,
    parse_table_settings,
    parse_ttl,
)
from olap.sql.lexer import TokenKind
from olap.sql.operators import parse_expression
from olap.sql.queries import parse_query
from olap.sql.syntax import Expression, Name
from olap.sql.syntax_alterations import Alteration, PartitionVerb
from olap.sql.syntax_tables import Assignment, ColumnDefinition, Delete, Partitions, Update
from olap.sql.type_names import parse_type

_REMOVABLE = ("DEFAULT", "MATERIALIZED", "ALIAS", "CODEC", "COMMENT", "TTL")
_UNSUPPORTED_VERBS = ("SET", "RESET", "MODIFY", "MATERIALIZE", "CLEAR", "FREEZE", "FETCH", "APPLY")


def parse_alter(cursor: Cursor) -> actions.AlterTable:
    start = cursor.advance().start
    cursor.expect("TABLE")
    if_exists = cursor.accept_phrase("IF", "EXISTS")
    table = cursor.dotted_name()
    cursor.accept_on_cluster()
    alterations = cursor.separated(lambda _: _alteration(cursor, table))
    if cursor.accept("SETTINGS"):
        parse_harmless_settings(cursor)
    return actions.AlterTable(cursor.span_from(start), table, alterations, if_exists)


def _alteration(cursor: Cursor, table: Name) -> Alteration:
    start = cursor.token.start
    if cursor.accept("("):
        depth = cursor.depth
        cursor.descend()
        alteration = _alteration(cursor, table)
        cursor.expect(")")
        cursor.depth = depth
        return alteration
    if cursor.token.key in ("UPDATE", "DELETE"):
        return _mutation(cursor, table)
    for verb in PartitionVerb:
        words = verb.split()
        if cursor.peek(len(words)).key in ("PARTITION", "PART"):
            is_column = _at_end(cursor, len(words) + 1)  # as in `DROP part`
            if not is_column and cursor.accept_phrase(*words):
                return _partition_change(cursor, start, verb)
    for phrase, rule in _BY_PHRASE.items():
        if not _is_about_a_column(cursor) and cursor.accept_phrase(*phrase.split()):
            return rule(cursor, start)
    cursor.refuse({word: f"this form of ALTER TABLE ... {word}" for word in _UNSUPPORTED_VERBS})
    if cursor.token.key not in ("ADD", "DROP", "RENAME", "ALTER"):
        raise cursor.unexpected("ADD, DROP, RENAME, ALTER, MODIFY, UPDATE or DELETE")
    verb_key = cursor.advance().key
    if verb_key == "ADD" and cursor.token.key in CONSTRAINT_STARTS:
        constraint = parse_constraint(cursor)
        return actions.AddConstraint(cursor.span_from(start), constraint)
    cursor.refuse(dict.fromkeys(CONSTRAINT_STARTS, "dropping or changing this constraint"))
    if cursor.is_clickhouse:
        cursor.refuse({"PROJECTION": "a projection", "STATISTICS": "statistics of a column"})
    cursor.accept("COLUMN")
    if verb_key == "ALTER":
        return _column_change(cursor, start)
    return _column_or_field(cursor, start, verb_key)


def _at_end(cursor: Cursor, distance: int) -> bool:
    token = cursor.peek(distance)
    return token.kind is TokenKind.END or token.key in (",", ";", ")", "CASCADE", "RESTRICT")


def _is_about_a_column(cursor: Cursor) -> bool:
    """In DuckDB's dialect, `ADD index INTEGER` and `DROP index` are."""
    if cursor.is_clickhouse or cursor.peek().key != "INDEX":
        return False
    if cursor.token.key != "ADD":
        return _at_end(cursor, 2)
    distance = 3
    while cursor.peek(distance).kind is not TokenKind.END and cursor.peek(distance).key != ";":
        if cursor.peek(distance).key == "TYPE":
            return False
        distance += 1
    return True


def _column_or_field(cursor: Cursor, start: int, verb: str) -> Alteration:
    if_not_exists = verb == "ADD" and cursor.accept_phrase("IF", "NOT", "EXISTS")
    if_exists = verb != "ADD" and _if_exists(cursor)
    name = parse_column_name(cursor) if cursor.is_clickhouse else cursor.dotted_name()
    struct, last = Name(name.span, name.parts[:-1]), name.parts[-1]
    if verb == "ADD":
        definition = parse_column(cursor, name)
        if not (definition.type or definition.default or definition.generated):
            raise cursor.unexpected("a type")
        if struct.parts:
            return actions.AddField(cursor.span_from(start), struct, definition, if_not_exists)
        place = _place(cursor)
        return actions.AddColumn(cursor.span_from(start), definition, if_not_exists, place)
    if verb == "DROP":
        cascade = not cursor.accept("RESTRICT") and cursor.accept("CASCADE")
        if struct.parts:
            return actions.DropField(cursor.span_from(start), struct, last, if_exists)
        return actions.DropColumn(cursor.span_from(start), name, if_exists, cascade)
    cursor.expect("TO")
    new_name = parse_column_name(cursor).parts[0]
    if not struct.parts:
        return actions.RenameColumn(cursor.span_from(start), name, new_name, if_exists)
    if if_exists:
        raise cursor.unsupported("IF EXISTS for renaming a field")
    return actions.RenameField(cursor.span_from(start), struct, last, new_name)


def _column_change(cursor: Cursor, start: int) -> Alteration:
    column = parse_column_name(cursor)
    if cursor.accept_phrase("SET", "DEFAULT"):
        default = parse_default(cursor)
        return actions.SetDefault(cursor.span_from(start), column, default)
    if cursor.accept_phrase("DROP", "DEFAULT"):
        return actions.SetDefault(cursor.span_from(start), column, None)
    for verb in ("SET", "DROP"):
        if cursor.accept_phrase(verb, "NOT", "NULL"):
            return actions.SetNotNull(cursor.span_from(start), column, not_null=verb == "SET")
    cursor.accept_phrase("SET", "DATA")
    cursor.expect("TYPE")
    if cursor.is_clickhouse:
        definition = parse_column(cursor, column)
        return actions.ModifyColumn(cursor.span_from(start), column, definition)
    type_ = None if cursor.token.key == "USING" else parse_type(cursor)
    cursor.refuse({"COLLATE": "COLLATE"})
    using = parse_expression(cursor) if cursor.accept("USING") else None
    return actions.RetypeColumn(cursor.span_from(start), column, type_, using)


def _if_exists(cursor: Cursor) -> bool:
    return cursor.accept_phrase("IF", "EXISTS")


def _place(cursor: Cursor) -> actions.Place | None:
    start = cursor.token.start
    if cursor.token.key not in ("FIRST", "AFTER"):
        return None
    after = parse_column_name(cursor) if cursor.advance().key == "AFTER" else None
    return actions.Place(cursor.span_from(start), after)


def _in_partition(cursor: Cursor, start: int) -> Partitions:
    return parse_partitions(cursor) if cursor.accept("IN") else Partitions(cursor.span_from(start))


def _mutation(cursor: Cursor, table: Name) -> actions.Mutate:
    verb = cursor.advance()
    assignments = cursor.separated(_assignment) if verb.key == "UPDATE" else ()
    partitions = _in_partition(cursor, verb.start)
    cursor.expect("WHERE")
    where: Expression = parse_expression(cursor)
    span = cursor.span_from(verb.start)
    if assignments:
        return actions.Mutate(span, Update(span, table, assignments, where=where), partitions)
    return actions.Mutate(span, Delete(span, table, where=where), partitions)


def _assignment(cursor: Cursor) -> Assignment:
    column = parse_column_name(cursor)
    cursor.expect("=")
    return Assignment((column,), parse_expression(cursor))


def _partition_change(cursor: Cursor, start: int, verb: PartitionVerb) -> Alteration:
    partitions, other = parse_partitions(cursor), None
    if verb is PartitionVerb.MOVE:
        cursor.expect("TO")
        cursor.refuse({"DISK": "MOVE ... TO DISK", "VOLUME": "MOVE ... TO VOLUME"})
        cursor.expect("TABLE")
        other = cursor.dotted_name()
    elif verb is PartitionVerb.REPLACE or (verb == "ATTACH" and cursor.token.key == "FROM"):
        cursor.expect("FROM")
        other = cursor.dotted_name()
    return actions.ChangePartitions(cursor.span_from(start), verb, partitions, other)


def _modify_column(cursor: Cursor, start: int) -> Alteration:
    if_exists, name = _if_exists(cursor), parse_column_name(cursor)
    definition, removed = ColumnDefinition(name.span, name.parts[0], None), None
    if cursor.accept("REMOVE"):
        if cursor.token.key not in _REMOVABLE:
            raise cursor.unexpected(", ".join(_REMOVABLE))
        removed = cursor.advance().key
    elif cursor.token.key not in ("FIRST", "AFTER"):
        definition = parse_column(cursor, name)
    if definition.constraints or definition.generated:
        raise cursor.unsupported("MODIFY COLUMN with a constraint or GENERATED")
    place = _place(cursor)
    span = cursor.span_from(start)
    return actions.ModifyColumn(span, name, definition, if_exists, place, removed)


def _comment_column(cursor: Cursor, start: int) -> Alteration:
    if_exists, name = _if_exists(cursor), parse_column_name(cursor)
    definition = ColumnDefinition(name.span, name.parts[0], None, comment=parse_string(cursor))
    return actions.ModifyColumn(cursor.span_from(start), name, definition, if_exists)


def _clear_column(cursor: Cursor, start: int) -> Alteration:
    if_exists, name = _if_exists(cursor), parse_column_name(cursor)
    return actions.ClearColumn(name.span, name, if_exists, _in_partition(cursor, start))


def _materialize_column(cursor: Cursor, start: int) -> Alteration:
    name = parse_column_name(cursor)
    return actions.MaterializeColumn(name.span, name, _in_partition(cursor, start))


def _add_constraint(cursor: Cursor, start: int) -> Alteration:
    if_not_exists = cursor.accept_phrase("IF", "NOT", "EXISTS")
    constraint = parse_named_constraint(cursor, cursor.name())
    return actions.AddConstraint(cursor.span_from(start), constraint, if_not_exists)


def _drop_constraint(cursor: Cursor, start: int) -> Alteration:
    if_exists, name = _if_exists(cursor), cursor.name()
    return actions.DropConstraint(cursor.span_from(start), name, if_exists)


def _add_index(cursor: Cursor, start: int) -> Alteration:
    if_not_exists = cursor.accept_phrase("IF", "NOT", "EXISTS")
    index = parse_index(cursor)
    _place(cursor)  # the order of indexes has no effect
    return actions.AddIndex(cursor.span_from(start), index, if_not_exists)


def _drop_index(cursor: Cursor, start: int) -> Alteration:
    if_exists, name = _if_exists(cursor), cursor.name()
    return actions.RemoveIndex(cursor.span_from(start), name, if_exists)


def _rebuild_index(cursor: Cursor, start: int) -> Alteration:
    if_exists, name = _if_exists(cursor), cursor.name()
    partitions = _in_partition(cursor, start)
    return actions.RebuildIndex(cursor.span_from(start), name, if_exists, partitions)


def _modify_ttl(cursor: Cursor, start: int) -> Alteration:
    rules = parse_ttl(cursor)
    return actions.SetTtl(cursor.span_from(start), rules)


def _materialize_ttl(cursor: Cursor, start: int) -> Alteration:
    partitions = _in_partition(cursor, start)
    return actions.MaterializeTtl(cursor.span_from(start), partitions)


def _modify_settings(cursor: Cursor, start: int) -> Alteration:
    settings = parse_table_settings(cursor)
    return actions.ModifySettings(cursor.span_from(start), settings)


def _reset_settings(cursor: Cursor, start: int) -> Alteration:
    names = [cursor.name().lower()]
    while not at_next_action(cursor) and cursor.accept(","):
        names.append(cursor.name().lower())
    return actions.ModifySettings(cursor.span_from(start), reset=tuple(names))


def _modify_order(cursor: Cursor, start: int) -> Alteration:
    keys = parse_keys(cursor)
    return actions.ModifyOrder(cursor.span_from(start), keys)


def _modify_comment(cursor: Cursor, start: int) -> Alteration:
    text = parse_string(cursor)
    return actions.ModifyComment(cursor.span_from(start), text)


def _modify_query(cursor: Cursor, start: int) -> Alteration:
    query_start = cursor.token.start
    query = parse_query(cursor)
    if cursor.parameters:
        raise cursor.error("a materialized view cannot have parameters")
    span = cursor.span_from(start)
    return actions.ModifyQuery(span, query, cursor.source[query_start : span[1]])


def _rename_table(cursor: Cursor, start: int) -> Alteration:
    new_name = cursor.name()
    return actions.RenameTable(cursor.span_from(start), new_name)


_BY_PHRASE: dict[str, Callable[[Cursor, int], Alteration]] = {
    "MODIFY COLUMN": _modify_column,
    "COMMENT COLUMN": _comment_column,
    "CLEAR COLUMN": _clear_column,
    "MATERIALIZE COLUMN": _materialize_column,
    "ADD CONSTRAINT": _add_constraint,
    "DROP CONSTRAINT": _drop_constraint,
    "ADD INDEX": _add_index,
    "DROP INDEX": _drop_index,
    "MATERIALIZE INDEX": _rebuild_index,
    "CLEAR INDEX": _rebuild_index,
    "MODIFY TTL": _modify_ttl,
    "REMOVE TTL": lambda cursor, start: actions.SetTtl(cursor.span_from(start), ()),
    "MATERIALIZE TTL": _materialize_ttl,
    "MODIFY SETTING": _modify_settings,
    "RESET SETTING": _reset_settings,
    "MODIFY ORDER BY": _modify_order,
    "MODIFY COMMENT": _modify_comment,
    "MODIFY QUERY": _modify_query,
    "RENAME TO": _rename_table,
}
