"""The syntax tree of ALTER TABLE."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from olap.sql.syntax import Expression, Name, Node, Query, TypeName
from olap.sql.syntax_tables import (
    ColumnDefinition,
    Constraint,
    Delete,
    IndexDefinition,
    Partitions,
    TableSetting,
    TtlDefinition,
    Update,
    Written,
)


@dataclass(frozen=True, slots=True)
class Place(Node):
    after: Name | None  # None for FIRST


@dataclass(frozen=True, slots=True)
class AddColumn(Node):
    column: ColumnDefinition
    if_not_exists: bool = False
    place: Place | None = None


@dataclass(frozen=True, slots=True)
class ModifyColumn(Node):
    """What the definition does not mention stays as it is."""

    column: Name
    definition: ColumnDefinition
    if_exists: bool = False
    place: Place | None = None
    removed: str | None = None  # DEFAULT, MATERIALIZED, ALIAS, CODEC, COMMENT or TTL


@dataclass(frozen=True, slots=True)
class ClearColumn(Node):
    column: Name
    if_exists: bool
    partitions: Partitions


@dataclass(frozen=True, slots=True)
class MaterializeColumn(Node):
    column: Name
    partitions: Partitions


@dataclass(frozen=True, slots=True)
class DropColumn(Node):
    column: Name
    if_exists: bool = False
    cascade: bool = False  # to the generated columns that read it


@dataclass(frozen=True, slots=True)
class RenameColumn(Node):
    column: Name
    new_name: str
    if_exists: bool = False


@dataclass(frozen=True, slots=True)
class RetypeColumn(Node):
    column: Name
    type: TypeName | None  # None for that of `using`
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
class AddConstraint(Node):
    constraint: Constraint
    if_not_exists: bool = False


@dataclass(frozen=True, slots=True)
class DropConstraint(Node):
    name: str
    if_exists: bool


@dataclass(frozen=True, slots=True)
class AddIndex(Node):
    index: IndexDefinition
    if_not_exists: bool


@dataclass(frozen=True, slots=True)
class RemoveIndex(Node):
    name: str
    if_exists: bool


@dataclass(frozen=True, slots=True)
class RebuildIndex(Node):
    """MATERIALIZE INDEX and CLEAR INDEX."""

    name: str
    if_exists: bool
    partitions: Partitions


@dataclass(frozen=True, slots=True)
class AddField(Node):
    """Here and below, the path is a column, and then fields, `element`, `key` or `value`."""

    path: Name  # of the struct
    field: ColumnDefinition
    if_not_exists: bool = False


@dataclass(frozen=True, slots=True)
class DropField(Node):
    path: Name
    field: str
    if_exists: bool = False


@dataclass(frozen=True, slots=True)
class RenameField(Node):
    path: Name
    field: str
    new_name: str


FieldChange: TypeAlias = AddField | DropField | RenameField


@dataclass(frozen=True, slots=True)
class RenameTable(Node):
    new_name: str


@dataclass(frozen=True, slots=True)
class SetTtl(Node):
    rules: tuple[TtlDefinition, ...]  # none for REMOVE TTL


@dataclass(frozen=True, slots=True)
class MaterializeTtl(Node):
    partitions: Partitions


@dataclass(frozen=True, slots=True)
class ModifySettings(Node):
    settings: tuple[TableSetting, ...] = ()
    reset: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ModifyOrder(Node):
    keys: tuple[Written, ...]


@dataclass(frozen=True, slots=True)
class ModifyComment(Node):
    text: str


@dataclass(frozen=True, slots=True)
class ModifyQuery(Node):
    """Of a materialized view."""

    query: Query
    text: str


@dataclass(frozen=True, slots=True)
class Mutate(Node):
    write: Update | Delete
    partitions: Partitions


class PartitionVerb(StrEnum):
    DROP = "DROP"
    DROP_DETACHED = "DROP DETACHED"
    DETACH = "DETACH"
    ATTACH = "ATTACH"
    MOVE = "MOVE"
    REPLACE = "REPLACE"


@dataclass(frozen=True, slots=True)
class ChangePartitions(Node):
    verb: PartitionVerb
    partitions: Partitions
    other: Name | None = None  # the table after FROM or TO TABLE


Alteration: TypeAlias = (
    AddColumn
    | DropColumn
    | RenameColumn
    | RetypeColumn
    | SetDefault
    | SetNotNull
    | RenameTable
    | SetTtl
    | AddConstraint
    | FieldChange
    | ModifyColumn
    | ClearColumn
    | MaterializeColumn
    | DropConstraint
    | AddIndex
    | RemoveIndex
    | RebuildIndex
    | MaterializeTtl
    | ModifySettings
    | ModifyOrder
    | ModifyComment
    | ModifyQuery
    | Mutate
    | ChangePartitions
)


@dataclass(frozen=True, slots=True)
class AlterTable(Node):
    table: Name
    alterations: tuple[Alteration, ...]
    if_exists: bool = False
