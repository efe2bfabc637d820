"""The syntax tree of ALTER TABLE."""

from __future__ import annotations

from enum import StrEnum
from typing import TypeAlias

from olap.records import record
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


@record
class Place(Node):
    after: Name | None  # None for FIRST


@record
class AddColumn(Node):
    column: ColumnDefinition
    if_not_exists: bool = False
    place: Place | None = None


@record
class ModifyColumn(Node):
    """What the definition does not mention stays as it is."""

    column: Name
    definition: ColumnDefinition
    if_exists: bool = False
    place: Place | None = None
    removed: str | None = None  # DEFAULT, MATERIALIZED, ALIAS, CODEC, COMMENT or TTL


@record
class ClearColumn(Node):
    column: Name
    if_exists: bool
    partitions: Partitions


@record
class MaterializeColumn(Node):
    column: Name
    partitions: Partitions


@record
class DropColumn(Node):
    column: Name
    if_exists: bool = False
    cascade: bool = False  # to the generated columns that read it


@record
class RenameColumn(Node):
    column: Name
    new_name: str
    if_exists: bool = False


@record
class RetypeColumn(Node):
    column: Name
    type: TypeName | None  # None for that of `using`
    using: Expression | None = None


@record
class SetDefault(Node):
    column: Name
    default: Written | None  # None for DROP DEFAULT


@record
class SetNotNull(Node):
    column: Name
    not_null: bool  # false for DROP NOT NULL


@record
class AddConstraint(Node):
    constraint: Constraint
    if_not_exists: bool = False


@record
class DropConstraint(Node):
    name: str
    if_exists: bool


@record
class AddIndex(Node):
    index: IndexDefinition
    if_not_exists: bool


@record
class RemoveIndex(Node):
    name: str
    if_exists: bool


@record
class RebuildIndex(Node):
    """MATERIALIZE INDEX and CLEAR INDEX."""

    name: str
    if_exists: bool
    partitions: Partitions


@record
class AddField(Node):
    """Here and below, the path is a column, and then fields, `element`, `key` or `value`."""

    path: Name  # of the struct
    field: ColumnDefinition
    if_not_exists: bool = False


@record
class DropField(Node):
    path: Name
    field: str
    if_exists: bool = False


@record
class RenameField(Node):
    path: Name
    field: str
    new_name: str


FieldChange: TypeAlias = AddField | DropField | RenameField


@record
class RenameTable(Node):
    new_name: str


@record
class SetTtl(Node):
    rules: tuple[TtlDefinition, ...]  # none for REMOVE TTL


@record
class MaterializeTtl(Node):
    partitions: Partitions


@record
class ModifySettings(Node):
    settings: tuple[TableSetting, ...] = ()
    reset: tuple[str, ...] = ()


@record
class ModifyOrder(Node):
    keys: tuple[Written, ...]


@record
class ModifyComment(Node):
    text: str


@record
class ModifyQuery(Node):
    """Of a materialized view."""

    query: Query
    text: str


@record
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


@record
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


@record
class AlterTable(Node):
    table: Name
    alterations: tuple[Alteration, ...]
    if_exists: bool = False
