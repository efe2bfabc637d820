"""The syntax tree of the statements that define, change and maintain stored tables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from olap.sql.syntax import Expression, Name, Node, Query, Source, TypeName


@dataclass(frozen=True, slots=True)
class Written(Node):
    """An expression that the catalog keeps, with its text."""

    expression: Expression
    text: str


@dataclass(frozen=True, slots=True)
class Choice(Node):
    """An engine, a codec or a kind of index, such as `ZSTD(3)`."""

    name: str
    arguments: tuple[Expression, ...] = ()


@dataclass(frozen=True, slots=True)
class Check(Node):
    condition: Written


@dataclass(frozen=True, slots=True)
class UniqueKey(Node):
    columns: tuple[Name, ...]
    primary: bool = False


Constraint: TypeAlias = Check | UniqueKey


@dataclass(frozen=True, slots=True)
class ColumnDefinition(Node):
    name: str
    type: TypeName
    not_null: bool = False
    default: Written | None = None
    codecs: tuple[Choice, ...] = ()
    constraints: tuple[Constraint, ...] = ()


@dataclass(frozen=True, slots=True)
class IndexDefinition(Node):
    name: str
    key: Written
    kind: Choice
    granularity: int = 1


@dataclass(frozen=True, slots=True)
class TableSetting(Node):
    name: str  # in lower case
    value: int


@dataclass(frozen=True, slots=True)
class TableDefinition:
    """The list in parentheses and the clauses after it. Without columns, a query gives them."""

    columns: tuple[ColumnDefinition, ...] = ()
    constraints: tuple[Constraint, ...] = ()  # beside the columns' own
    indexes: tuple[IndexDefinition, ...] = ()
    engine: Choice | None = None
    partition_by: tuple[Written, ...] = ()
    order_by: tuple[Written, ...] | None = None  # `ORDER BY ()` is the empty tuple
    primary_key: tuple[Written, ...] | None = None  # of the sparse index: it is not unique
    ttl: Written | None = None
    settings: tuple[TableSetting, ...] = ()


@dataclass(frozen=True, slots=True)
class CreateTable(Node):
    name: Name
    definition: TableDefinition
    query: Query | None = None
    column_names: tuple[str, ...] = ()  # of `CREATE TABLE t (a, b) AS ...`
    or_replace: bool = False
    if_not_exists: bool = False
    temporary: bool = False


@dataclass(frozen=True, slots=True)
class CreateMaterializedView(Node):
    name: Name
    query: Query
    text: str  # of the query
    target: Name | None = None  # after TO
    definition: TableDefinition = TableDefinition()  # of its own table, if there is no target
    populate: bool = False
    if_not_exists: bool = False


@dataclass(frozen=True, slots=True)
class DropTable(Node):
    name: Name
    if_exists: bool = False


@dataclass(frozen=True, slots=True)
class DropMaterializedView(Node):
    name: Name
    if_exists: bool = False


@dataclass(frozen=True, slots=True)
class InsertedValues(Node):
    """The VALUES of an INSERT, where each value is cast to its column. None stands for DEFAULT."""

    rows: tuple[tuple[Expression | None, ...], ...]


@dataclass(frozen=True, slots=True)
class Insert(Node):
    table: Name
    columns: tuple[Name, ...] | None  # the empty tuple, and one empty row, for DEFAULT VALUES
    rows: InsertedValues | Query
    by_name: bool = False


@dataclass(frozen=True, slots=True)
class RowChoice:
    """The rows of a table that an UPDATE or a DELETE is for."""

    table: Name
    alias: str | None = None
    others: Source | None = None  # after FROM or USING
    where: Expression | None = None


@dataclass(frozen=True, slots=True)
class Update(Node):
    rows: RowChoice
    assignments: tuple[tuple[Name, Expression | None], ...]  # None stands for DEFAULT


@dataclass(frozen=True, slots=True)
class Delete(Node):
    rows: RowChoice


@dataclass(frozen=True, slots=True)
class Truncate(Node):
    table: Name


@dataclass(frozen=True, slots=True)
class AddColumn(Node):
    column: ColumnDefinition
    if_not_exists: bool = False


@dataclass(frozen=True, slots=True)
class DropColumn(Node):
    column: Name
    if_exists: bool = False


@dataclass(frozen=True, slots=True)
class RenameColumn(Node):
    column: Name
    new_name: str


@dataclass(frozen=True, slots=True)
class RetypeColumn(Node):
    column: Name
    type: TypeName
    using: Expression | None = None


@dataclass(frozen=True, slots=True)
class SetDefault(Node):
    column: Name
    default: Written | None  # None for DROP DEFAULT


@dataclass(frozen=True, slots=True)
class SetNotNull(Node):
    column: Name
    not_null: bool  # false for DROP NOT NULL


@dataclass(frozen=True, slots=True)
class RenameTable(Node):
    new_name: str


@dataclass(frozen=True, slots=True)
class SetTtl(Node):
    ttl: Written | None  # None for REMOVE TTL


Alteration: TypeAlias = (
    AddColumn
    | DropColumn
    | RenameColumn
    | RetypeColumn
    | SetDefault
    | SetNotNull
    | RenameTable
    | SetTtl
)


@dataclass(frozen=True, slots=True)
class AlterTable(Node):
    table: Name
    alteration: Alteration
    if_exists: bool = False


@dataclass(frozen=True, slots=True)
class Optimize(Node):
    table: Name
    final: bool = False


@dataclass(frozen=True, slots=True)
class Checkpoint(Node):
    pass


@dataclass(frozen=True, slots=True)
class ShowTables(Node):
    pass


TableCommand: TypeAlias = (
    CreateTable
    | CreateMaterializedView
    | DropTable
    | DropMaterializedView
    | Insert
    | Update
    | Delete
    | Truncate
    | AlterTable
    | Optimize
    | Checkpoint
    | ShowTables
)
