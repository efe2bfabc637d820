"""Parse what defines a table: its columns, constraints and indexes, and the clauses after them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from olap.errors import ProgrammingError
from olap.sql.clickhouse_settings import parse_setting_value
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.operators import OTHER, parse_expression
from olap.sql.syntax import Call, Expression, Name
from olap.sql.syntax_tables import (
    Check,
    Choice,
    ColumnDefinition,
    Constraint,
    IndexDefinition,
    Partitions,
    TableDefinition,
    TableSetting,
    TtlDefinition,
    UniqueKey,
    Written,
)
from olap.sql.type_names import parse_type, parse_whole_number

_UNSUPPORTED_IN_COLUMN = {
    "REFERENCES": "a foreign key",
    "COLLATE": "COLLATE",
    "USING": "USING COMPRESSION",
    "DEFERRABLE": "a deferred constraint",
    "STATISTICS": "statistics of a column",
    "SETTINGS": "settings of a column",
}
_UNSUPPORTED_CLAUSES = {
    "WITH": "a table with options",
    "ON": "ON COMMIT",
    "PARTITIONED": "PARTITIONED BY",
    "SORTED": "SORTED BY",
}
CONSTRAINT_STARTS = frozenset(["CONSTRAINT", "CHECK", "PRIMARY", "UNIQUE", "FOREIGN"])
_ROLES = ("DEFAULT", "MATERIALIZED", "ALIAS", "EPHEMERAL")
_AFTER_TYPE = frozenset([*_ROLES, "COMMENT", "CODEC", "TTL"])
_AFTER_COLUMN = frozenset([",", ")", ";", "FIRST", "AFTER"])
_ACTIONS = frozenset(
    [
        "ADD",
        "DROP",
        "MODIFY",
        "MATERIALIZE",
        "CLEAR",
        "RENAME",
        "REMOVE",
        "RESET",
        "UPDATE",
        "DELETE",
    ]
)


def parse_definition(cursor: Cursor) -> TableDefinition:
    """The list in parentheses, if there is one, and then the clauses in any order."""
    elements = cursor.enclosed(_element) if cursor.token.key == "(" else ()
    clauses: dict[str, Any] = {}
    while cursor.token.key in _CLAUSES:
        field, rest, parse_clause = _CLAUSES[cursor.token.key]
        if field in clauses:
            raise cursor.error(f"{' '.join([cursor.token.key, *rest])} is given twice")
        cursor.advance()
        for word in rest:
            cursor.expect(word)
        clauses[field] = parse_clause(cursor)
    cursor.refuse(_UNSUPPORTED_CLAUSES)
    definition = TableDefinition(
        tuple(each for each in elements if isinstance(each, ColumnDefinition)),
        tuple(each for each in elements if isinstance(each, Constraint)),
        tuple(each for each in elements if isinstance(each, IndexDefinition)),
        **clauses,
    )
    sparse = [each for each in elements if isinstance(each, tuple)]
    if cursor.is_clickhouse:
        definition, of_columns = _without_column_keys(definition, cursor.source)
        sparse += [of_columns] if of_columns else []
    if len(sparse) + (definition.primary_key is not None) > 1:
        raise cursor.error("a table has at most one PRIMARY KEY")
    return replace(definition, primary_key=sparse[0]) if sparse else definition


def _without_column_keys(
    definition: TableDefinition, source: str
) -> tuple[TableDefinition, tuple[Written, ...]]:
    """In ClickHouse, the columns that say PRIMARY KEY are those of the sparse index."""
    columns, names = [], list[Name]()
    for column in definition.columns:
        keys = [each for each in column.constraints if isinstance(each, UniqueKey) and each.primary]
        names += [key.columns[0] for key in keys]
        others = tuple(each for each in column.constraints if each not in keys)
        columns.append(replace(column, constraints=others))
    written = tuple(Written(name.span, name, source[slice(*name.span)]) for name in names)
    return replace(definition, columns=tuple(columns)), written


def parse_string(cursor: Cursor) -> str:
    if cursor.token.kind is not TokenKind.STRING:
        raise cursor.unexpected("a string")
    return cursor.advance().text


def parse_column_name(cursor: Cursor) -> Name:
    """In ClickHouse's dialect, `n.a` is the name of one column of a flattened Nested."""
    start = cursor.token.start
    name = ".".join(cursor.dotted_name().parts) if cursor.is_clickhouse else cursor.name()
    return Name(cursor.span_from(start), (name,))


def parse_column(cursor: Cursor, name: Name) -> ColumnDefinition:
    """What follows the name."""
    type_ = parse_type(cursor) if _at_type(cursor) else None
    column = ColumnDefinition(name.span, name.parts[-1], type_, generated=_generated(cursor))
    while True:
        start = cursor.token.start
        label = _constraint_name(cursor)
        constraint: Constraint | None = None
        if cursor.accept_phrase("NOT", "NULL"):
            column = replace(column, not_null=True)
        elif cursor.accept("NULL"):
            column = replace(column, says_null=True)
        elif column.generated and cursor.token.key in _ROLES:
            raise cursor.error("a generated column cannot have a DEFAULT")
        elif column.default is None and cursor.token.key in _ROLES:
            role = cursor.advance().key
            is_bare = role == "EPHEMERAL" and (_at_column_end(cursor) or not _at_type(cursor))
            column = replace(column, role=role, default=None if is_bare else parse_default(cursor))
        elif not column.codecs and cursor.accept("CODEC"):
            column = replace(column, codecs=cursor.enclosed(parse_choice))
        elif column.comment is None and cursor.accept("COMMENT"):
            column = replace(column, comment=parse_string(cursor))
        elif column.ttl is None and cursor.accept("TTL"):
            column = replace(column, ttl=parse_default(cursor))
        elif cursor.accept("CHECK"):
            cursor.expect("(")
            condition = _written(cursor, parse_expression)
            cursor.expect(")")
            constraint = Check(cursor.span_from(start), condition, label)
        elif cursor.accept_phrase("PRIMARY", "KEY"):
            constraint = UniqueKey(cursor.span_from(start), (name,), primary=True)
        elif cursor.accept("UNIQUE"):
            constraint = UniqueKey(cursor.span_from(start), (name,))
        else:
            cursor.refuse(_UNSUPPORTED_IN_COLUMN)
            return column
        if constraint:
            column = replace(column, constraints=(*column.constraints, constraint))


def _at_type(cursor: Cursor) -> bool:
    """A user's type may be called `alias` or `comment`, but then no expression follows."""
    if cursor.token.key in ("GENERATED", "AS", "DEFAULT"):
        return False
    return cursor.token.key not in _AFTER_TYPE or cursor.peek().key in (",", ")", "NOT", "DEFAULT")


def _at_column_end(cursor: Cursor) -> bool:
    return cursor.token.key in _AFTER_COLUMN or cursor.token.kind is TokenKind.END


def _generated(cursor: Cursor) -> Written | None:
    if cursor.accept("GENERATED"):
        cursor.refuse({"BY": "an identity column"})
        cursor.expect("ALWAYS")
        cursor.expect("AS")
    elif not cursor.accept("AS"):
        return None
    cursor.refuse({"IDENTITY": "an identity column"})
    cursor.expect("(")
    expression = _written(cursor, parse_expression)
    cursor.expect(")")
    # Its value follows from its row, so no query can tell whether it is stored.
    if not cursor.accept("VIRTUAL"):
        cursor.accept("STORED")
    return expression


def parse_index_key(cursor: Cursor) -> Written:
    key = _written(cursor, parse_expression)
    # A skip index has no order.
    if not cursor.accept("ASC"):
        cursor.accept("DESC")
    return key


def parse_default(cursor: Cursor) -> Written:
    """It ends before the NOT NULL that may follow, which would else be read as an operator."""
    if cursor.is_clickhouse and not _comes_before_end(cursor, "NOT", "NULL"):
        return _written(cursor, parse_expression)
    return _written(cursor, lambda _: parse_expression(cursor, OTHER))


def _outer_distances(cursor: Cursor, first: int) -> Iterator[int]:
    """To the tokens from here on that are in no brackets, up to the end of this item of a list."""
    depth, distance = 0, first
    while (token := cursor.peek(distance)).kind is not TokenKind.END:
        if depth == 0:
            if token.key in (",", ")", ";"):
                return
            yield distance
        depth += (token.key in ("(", "[")) - (token.key in (")", "]"))
        distance += 1


def _comes_before_end(cursor: Cursor, first: str, second: str) -> bool:
    keys = [cursor.peek(distance).key for distance in _outer_distances(cursor, 0)]
    return any(
        pair[1:] == (first, second) and pair[0] != "IS"
        for pair in zip(keys, keys[1:], keys[2:], strict=False)
    )


def parse_ttl(cursor: Cursor) -> tuple[TtlDefinition, ...]:
    rules = [_ttl_rule(cursor)]
    while not at_next_action(cursor) and cursor.accept(","):
        rules.append(_ttl_rule(cursor))
    return tuple(rules)


def at_next_action(cursor: Cursor) -> bool:
    """Whether this comma is followed by another action of an ALTER TABLE."""
    return cursor.peek().key in _ACTIONS and cursor.peek(2).kind is TokenKind.WORD


def _ttl_rule(cursor: Cursor) -> TtlDefinition:
    start = cursor.token.start
    expiry = _written(cursor, parse_expression)
    cursor.refuse({"TO": "a TTL that moves parts", "RECOMPRESS": "a TTL that recompresses"})
    is_delete = cursor.accept("DELETE")
    where = _written(cursor, parse_expression) if cursor.accept("WHERE") else None
    if is_delete or not cursor.accept_phrase("GROUP", "BY"):
        return TtlDefinition(cursor.span_from(start), expiry, where)
    group_by, assignments = _key_list(cursor), []
    has_more = cursor.accept("SET")
    while has_more:
        column = parse_column_name(cursor)
        cursor.expect("=")
        assignments.append((column, _written(cursor, parse_expression)))
        has_more = cursor.peek(2).key == "=" and cursor.accept(",")
    return TtlDefinition(cursor.span_from(start), expiry, where, group_by, tuple(assignments))


def parse_partitions(cursor: Cursor) -> Partitions:
    """`PARTITION ...` or `PART 'name'`."""
    start = cursor.token.start
    if cursor.accept("PART"):
        name = parse_string(cursor)
        return Partitions(cursor.span_from(start), part=name)
    cursor.expect("PARTITION")
    if cursor.accept("ALL"):
        return Partitions(cursor.span_from(start))
    if cursor.accept("ID"):
        id_ = parse_string(cursor)
        return Partitions(cursor.span_from(start), id=id_)
    key = () if _accept_empty_tuple(cursor) else _members(parse_expression(cursor))
    return Partitions(cursor.span_from(start), key)


def _written(cursor: Cursor, parse: Callable[[Cursor], Expression]) -> Written:
    start, parameters = cursor.token.start, len(cursor.parameters)
    expression = parse(cursor)
    span = cursor.span_from(start)
    if len(cursor.parameters) > parameters:
        error = ProgrammingError("the definition of a table cannot have parameters")
        raise error.at(cursor.source, *span)
    return Written(span, expression, cursor.source[slice(*span)])


def _element(
    cursor: Cursor,
) -> ColumnDefinition | Constraint | IndexDefinition | tuple[Written, ...]:
    """The last is ClickHouse's PRIMARY KEY."""
    if cursor.is_clickhouse and cursor.accept_phrase("PRIMARY", "KEY"):
        return parse_keys(cursor)
    if cursor.token.key in CONSTRAINT_STARTS:
        return parse_constraint(cursor)
    # A column may be called `index` too. Only an index has the word TYPE at its own level.
    if cursor.token.key == "INDEX" and any(
        cursor.peek(distance).key == "TYPE" for distance in _outer_distances(cursor, 2)
    ):
        cursor.advance()
        return parse_index(cursor)
    if cursor.peek(2).key == "(" and cursor.peek(3).key == "SELECT":
        cursor.refuse({"PROJECTION": "a projection"})
    cursor.refuse({"LIKE": "CREATE TABLE with LIKE"})
    column = parse_column(cursor, parse_column_name(cursor))
    if not (column.type or column.default or column.generated):
        raise cursor.error(f'column "{column.name}" needs a type or an expression')
    return column


def parse_index(cursor: Cursor) -> IndexDefinition:
    """What follows INDEX."""
    start = cursor.token.start
    name = cursor.name()
    keys = parse_keys(cursor)
    if not keys:
        raise cursor.error("an index needs a column or an expression")
    cursor.expect("TYPE")
    kind = parse_choice(cursor)
    granularity = parse_whole_number(cursor) if cursor.accept("GRANULARITY") else 1
    return IndexDefinition(cursor.span_from(start), name, keys, kind, granularity)


def _constraint_name(cursor: Cursor) -> str:
    return cursor.name() if cursor.accept("CONSTRAINT") else ""


def parse_constraint(cursor: Cursor) -> Constraint:
    return parse_named_constraint(cursor, _constraint_name(cursor))


def parse_named_constraint(cursor: Cursor, name: str) -> Constraint:
    """What follows the name. Only a CHECK or an ASSUME can be dropped by it."""
    start = cursor.token.start
    cursor.refuse({"FOREIGN": "a foreign key"})
    if cursor.token.key in ("CHECK", "ASSUME"):
        is_assumed = cursor.advance().key == "ASSUME"
        is_enclosed = len(list(_outer_distances(cursor, 0))) == 1 and cursor.accept("(")
        condition = _written(cursor, parse_expression)
        if is_enclosed:
            cursor.expect(")")
        return Check(cursor.span_from(start), condition, name, is_assumed)
    primary = cursor.accept_phrase("PRIMARY", "KEY")
    if not primary and not cursor.accept("UNIQUE"):
        raise cursor.unexpected("CHECK, PRIMARY KEY or UNIQUE")
    columns = cursor.enclosed(parse_column_name)
    cursor.refuse({"DEFERRABLE": "a deferred constraint"})
    return UniqueKey(cursor.span_from(start), columns, primary)


def parse_choice(cursor: Cursor) -> Choice:
    start = cursor.token.start
    name = cursor.label()
    arguments = cursor.until(")", _choice_argument) if cursor.accept("(") else ()
    return Choice(cursor.span_from(start), name, arguments)


def _choice_argument(cursor: Cursor) -> Expression:
    """`default` is the name of a cluster and of a database."""
    token = cursor.token
    if cursor.accept("DEFAULT"):
        return Name((token.start, token.end), (token.text,))
    return parse_expression(cursor)


def _engine(cursor: Cursor) -> Choice:
    cursor.accept("=")
    return parse_choice(cursor)


def parse_keys(cursor: Cursor) -> tuple[Written, ...]:
    """`a`, `(a, b)` or `tuple(a, b)`. `()` and `tuple()` are no key."""
    if _accept_empty_tuple(cursor):
        return ()
    distance = 1
    while cursor.token.key == "(" and cursor.peek(distance - 1).key in ("(", ","):
        if not (item := list(_outer_distances(cursor, distance))):
            break
        if cursor.peek(item[-1]).key == "DESC":
            raise cursor.unsupported("a descending key")
        distance = item[-1] + 2
    key = _written(cursor, parse_expression)
    cursor.refuse({"DESC": "a descending key"})
    cursor.accept("ASC")
    parts = _members(key.expression)
    if parts[0] is key.expression:
        return (key,)
    return tuple(Written(part.span, part, cursor.source[slice(*part.span)]) for part in parts)


def _accept_empty_tuple(cursor: Cursor) -> bool:
    return cursor.accept_phrase("(", ")") or cursor.accept_phrase("TUPLE", "(", ")")


def _members(key: Expression) -> tuple[Expression, ...]:
    is_tuple = isinstance(key, Call) and key.name in ("row", "tuple") and key.arguments
    return key.arguments if isinstance(key, Call) and is_tuple else (key,)


def _key_list(cursor: Cursor) -> tuple[Written, ...]:
    return tuple(key for keys in cursor.separated(parse_keys) for key in keys)


def parse_table_settings(cursor: Cursor) -> tuple[TableSetting, ...]:
    settings = [_setting(cursor)]
    while not at_next_action(cursor) and cursor.accept(","):
        settings.append(_setting(cursor))
    return tuple(settings)


def _setting(cursor: Cursor) -> TableSetting:
    start = cursor.token.start
    name = cursor.name().lower()
    cursor.expect("=")
    value = parse_setting_value(cursor)
    return TableSetting(cursor.span_from(start), name, +value if isinstance(value, bool) else value)


# By a clause's first word: its field of TableDefinition, its other words, and its rule.
_CLAUSES: dict[str, tuple[str, tuple[str, ...], Callable[[Cursor], object]]] = {
    "ENGINE": ("engine", (), _engine),
    "PARTITION": ("partition_by", ("BY",), _key_list),
    "ORDER": ("order_by", ("BY",), _key_list),
    "PRIMARY": ("primary_key", ("KEY",), _key_list),
    "TTL": ("ttl", (), parse_ttl),
    "SETTINGS": ("settings", (), parse_table_settings),
    "SAMPLE": ("sample_by", ("BY",), parse_keys),
    "COMMENT": ("comment", (), parse_string),
}
