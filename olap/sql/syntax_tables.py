"""The syntax tree of the statements that define, change and maintain stored tables."""

from __future__ import annotations

from dataclasses import field
from enum import StrEnum
from typing import Any, TypeAlias

from olap.records import record
from olap.sql.syntax import (
    CommonTable,
    Embedded,
    Expression,
    Name,
    Node,
    Parameter,
    Query,
    Select,
    SelectItem,
    Source,
    TypeName,
)
from olap.sql.walking import nodes_in


@record
class Written(Node):
    """An expression that the catalog keeps, with its text."""

    expression: Expression
    text: str


@record
class Choice(Node):
    """An engine, a codec or a kind of index, such as `ZSTD(3)`."""

    name: str
    arguments: tuple[Expression, ...] = ()


@record
class Check(Node):
    condition: Written
    name: str = ""
    is_assumed: bool = False  # ASSUME, which no write checks


@record
class UniqueKey(Node):
    columns: tuple[Name, ...]
    primary: bool = False


Constraint: TypeAlias = Check | UniqueKey


@record
class ColumnDefinition(Node):
    name: str
    type: TypeName | None  # None for that of its expression
    not_null: bool = False
    default: Written | None = None
    codecs: tuple[Choice, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    generated: Written | None = None
    role: str = "DEFAULT"  # the word before `default`: also MATERIALIZED, ALIAS or EPHEMERAL
    says_null: bool = False
    comment: str | None = None
    ttl: Written | None = None


@record
class IndexDefinition(Node):
    name: str
    keys: tuple[Written, ...]
    kind: Choice
    granularity: int = 1


@record
class TableSetting(Node):
    name: str  # in lower case
    value: int | float | str


@record
class TtlDefinition(Node):
    expiry: Written
    where: Written | None = None
    group_by: tuple[Written, ...] = ()
    assignments: tuple[tuple[Name, Written], ...] = ()


@record
class Partitions(Node):
    """One by the value of its key or by its id, one part by its name, or else all."""

    key: tuple[Expression, ...] | None = None
    id: str | None = None
    part: str | None = None

    @property
    def is_one_partition(self) -> bool:
        return self.key is not None or self.id is not None


@record
class TableDefinition:
    """The list in parentheses and the clauses after it. Without columns, a query gives them."""

    columns: tuple[ColumnDefinition, ...] = ()
    constraints: tuple[Constraint, ...] = ()  # beside the columns' own
    indexes: tuple[IndexDefinition, ...] = ()
    engine: Choice | None = None
    partition_by: tuple[Written, ...] = ()
    order_by: tuple[Written, ...] | None = None  # `ORDER BY ()` is the empty tuple
    primary_key: tuple[Written, ...] | None = None  # of the sparse index: it is not unique
    sample_by: tuple[Written, ...] = ()
    ttl: tuple[TtlDefinition, ...] = ()
    settings: tuple[TableSetting, ...] = ()
    comment: str | None = None


@record
class CreateTable(Node):
    name: Name
    definition: TableDefinition
    query: Query | None = None
    column_names: tuple[str, ...] = ()  # of `CREATE TABLE t (a, b) AS ...`
    or_replace: bool = False
    if_not_exists: bool = False
    temporary: bool = False
    with_data: bool = True
    model: Name | None = None  # of `CREATE TABLE t AS other`
    must_exist: bool = False  # REPLACE TABLE


@record
class CreateMaterializedView(Node):
    name: Name
    query: Query
    text: str  # of the query
    target: Name | None = None  # after TO
    definition: TableDefinition = TableDefinition()  # of its own table, if there is no target
    populate: bool = False
    if_not_exists: bool = False


@record
class DropTable(Node):
    name: Name
    if_exists: bool = False


@record
class DropMaterializedView(Node):
    name: Name
    if_exists: bool = False


@record
class InsertedValues(Node):
    """The VALUES of an INSERT, where each value is cast to its column. None stands for DEFAULT."""

    rows: tuple[tuple[Expression | None, ...], ...]


@record
class Assignment:
    """Several columns take one value each from a subquery's row, and else all the same value."""

    columns: tuple[Name, ...]
    value: Expression | None  # None stands for DEFAULT


@record
class OnConflict(Node):
    key: tuple[Name, ...] = ()
    # None for DO NOTHING. Empty for OR REPLACE, which sets the columns that the insert gives.
    assignments: tuple[Assignment, ...] | None = None
    where: Expression | None = None


@record
class Write(Node):
    table: Name
    alias: str | None = field(default=None, kw_only=True)
    returning: tuple[SelectItem, ...] = field(default=(), kw_only=True)
    # Never parsed: a WITH before a write makes it `Embedded` in a query, which hands these over.
    common_tables: tuple[CommonTable, ...] = field(default=(), kw_only=True)


@record
class Insert(Write):
    columns: tuple[Name, ...] | None  # the empty tuple, and one empty row, for DEFAULT VALUES
    rows: InsertedValues | Query
    by_name: bool = False
    on_conflict: OnConflict | None = None

    @property
    def can_be_batched(self) -> bool:
        """Whether its rows for many sets of parameters can all be made before any is written."""
        if not isinstance(self.rows, InsertedValues) or self.returning:
            return False
        if self.on_conflict and self.on_conflict.assignments:
            reads_parameters = any(isinstance(n, Parameter) for n in nodes_in(self.on_conflict))
            if reads_parameters or len(self.rows.rows) > 1:
                return False
        return not any(isinstance(node, Query) for node in nodes_in(self))


@record
class Update(Write):
    assignments: tuple[Assignment, ...]
    others: Source | None = None  # after FROM
    where: Expression | None = None


@record
class Delete(Write):
    others: Source | None = None  # after USING
    where: Expression | None = None


@record
class Truncate(Write):
    if_exists: bool = False


class Matching(StrEnum):
    BOTH = "WHEN MATCHED"
    SOURCE_ONLY = "WHEN NOT MATCHED"
    TARGET_ONLY = "WHEN NOT MATCHED BY SOURCE"


class Verb(StrEnum):
    INSERT = "INSERT"
    UPDATE = "UPDATE"
    DELETE = "DELETE"
    ERROR = "ERROR"
    NOTHING = "DO NOTHING"


@record
class When(Node):
    """An INSERT or UPDATE that lists no values takes the source's columns."""

    matching: Matching
    condition: Expression | None
    verb: Verb
    by_name: bool = False
    assignments: tuple[Assignment, ...] | None = None  # of an UPDATE
    columns: tuple[Name, ...] | None = None  # of an INSERT
    values: tuple[Expression | None, ...] | None = None
    message: Expression | None = None  # of an ERROR


@record
class Merge(Write):
    source: Source
    condition: Expression | None
    using: tuple[Name, ...]
    whens: tuple[When, ...]


RowChange: TypeAlias = Insert | Update | Delete | Truncate | Merge


@record
class Computed(Node):
    """Never parsed. It is `Embedded` in the place of a statement that has run."""

    table: Any  # a `plan.table.Table` of its rows


def embedded_write(query: Query) -> RowChange | None:
    """The write that is the query's whole body."""
    match query.body:
        case Select(source=Embedded(command=command)) if isinstance(command, RowChange):
            return command
    return None


def holds_write(query: Query) -> bool:
    return embedded_write(query) is not None or any(
        holds_write(table.query) for table in query.common_tables
    )


@record
class CreateIndex(Node):
    name: str
    table: Name
    keys: tuple[Written, ...]
    kind: Choice | None = None
    granularity: int = 1
    unique: bool = False
    if_not_exists: bool = False


@record
class DropIndex(Node):
    name: Name
    table: Name | None = None  # after ON
    if_exists: bool = False


@record
class Optimize(Node):
    table: Name
    final: bool = False
    partition: Partitions | None = None
    deduplicate_by: tuple[SelectItem, ...] | None = None  # empty for all the columns
    cleanup: bool = False


@record
class SwitchMerges(Node):
    """SYSTEM STOP MERGES, and SYSTEM START MERGES."""

    table: Name | None
    stops: bool


@record
class RenameTables(Node):
    renames: tuple[tuple[Name, Name], ...]


@record
class ExchangeTables(Node):
    first: Name
    second: Name


@record
class Checkpoint(Node):
    pass


TableCommand: TypeAlias = (
    CreateTable
    | CreateMaterializedView
    | DropTable
    | DropMaterializedView
    | RowChange
    | CreateIndex
    | DropIndex
    | RenameTables
    | ExchangeTables
    | Optimize
    | SwitchMerges
    | Checkpoint
)
