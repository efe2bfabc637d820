"""The syntax tree of statements."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias

from olap.sql.syntax import Expression, Name, Node, Query, TypeName
from olap.sql.syntax_alterations import AlterTable
from olap.sql.syntax_tables import DropMaterializedView, DropTable, TableCommand


@dataclass(frozen=True, slots=True)
class Creation(Node):
    name: Name
    or_replace: bool = field(default=False, kw_only=True)
    if_not_exists: bool = field(default=False, kw_only=True)
    temporary: bool = field(default=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class CreateView(Creation):
    column_names: tuple[str, ...]
    query: Query
    text: str  # of the query
    is_checked: bool = True  # unless WITH (DEFER_BINDING) lets it name what is not there yet


@dataclass(frozen=True, slots=True)
class CreateSchema(Creation):
    pass


@dataclass(frozen=True, slots=True)
class CreateType(Creation):
    definition: TypeName | Query | tuple[str, ...]  # the last two give the labels of an ENUM


@dataclass(frozen=True, slots=True)
class MacroOverload(Node):
    parameters: tuple[tuple[str, TypeName | None, Expression | None], ...]  # with their defaults
    body: Expression | Query


@dataclass(frozen=True, slots=True)
class CreateMacro(Creation):
    overloads: tuple[MacroOverload, ...]
    text: str  # of the overloads


@dataclass(frozen=True, slots=True)
class CreateSequence(Creation):
    start: int | None = None
    increment: int = 1
    least: int | None = None
    greatest: int | None = None
    cycles: bool = False


@dataclass(frozen=True, slots=True)
class DropView(Node):
    name: Name
    if_exists: bool = False


@dataclass(frozen=True, slots=True)
class DropObject(Node):
    kind: str  # schema, type, macro or sequence
    name: Name
    if_exists: bool
    cascade: bool


Drop: TypeAlias = DropTable | DropView | DropMaterializedView | DropObject


@dataclass(frozen=True, slots=True)
class DropSeveral(Node):
    drops: tuple[Drop, ...]


@dataclass(frozen=True, slots=True)
class RenameView(Node):
    name: Name
    new_name: str
    if_exists: bool


@dataclass(frozen=True, slots=True)
class Comment(Node):
    kind: str  # table, view or column
    name: Name
    text: str | None


@dataclass(frozen=True, slots=True)
class Set(Node):
    name: Name
    value: Expression  # a bare word has become a string
    is_global: bool = False


@dataclass(frozen=True, slots=True)
class SetSeveral(Node):
    settings: tuple[Set, ...]


@dataclass(frozen=True, slots=True)
class Reset(Node):
    name: Name
    is_global: bool = False


@dataclass(frozen=True, slots=True)
class SetVariable(Node):
    name: str
    value: Expression | None  # None for RESET VARIABLE


@dataclass(frozen=True, slots=True)
class Use(Node):
    name: Name


@dataclass(frozen=True, slots=True)
class Prepare(Node):
    name: str
    statement: Statement


@dataclass(frozen=True, slots=True)
class Execute(Node):
    name: str
    arguments: tuple[tuple[str, Expression], ...]  # each with the key of its parameter


@dataclass(frozen=True, slots=True)
class Deallocate(Node):
    name: str


class ExplainMode(StrEnum):
    PLAN = "PLAN"
    PIPELINE = "PIPELINE"
    ANALYZE = "ANALYZE"


@dataclass(frozen=True, slots=True)
class Explain(Node):
    mode: ExplainMode
    command: Command


@dataclass(frozen=True, slots=True)
class Describe(Node):
    query: Query  # `DESCRIBE t` has become `DESCRIBE FROM t`
    table: Name | None = field(default=None, compare=False)  # if it was written so


@dataclass(frozen=True, slots=True)
class Summarize(Node):
    query: Query


@dataclass(frozen=True, slots=True)
class Begin(Node):
    read_only: bool = False


@dataclass(frozen=True, slots=True)
class Commit(Node):
    pass


@dataclass(frozen=True, slots=True)
class Rollback(Node):
    pass


@dataclass(frozen=True, slots=True)
class Vacuum(Node):
    table: Name | None
    columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Analyze(Node):
    table: Name | None
    columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Attach(Node):
    path: str
    name: str | None
    read_only: bool | None  # None for as the connection was opened
    if_not_exists: bool


@dataclass(frozen=True, slots=True)
class Detach(Node):
    name: str
    if_exists: bool


@dataclass(frozen=True, slots=True)
class ExportDatabase(Node):
    database: str | None
    folder: str
    options: tuple[tuple[str, str], ...]  # names in lower case


@dataclass(frozen=True, slots=True)
class ImportDatabase(Node):
    folder: str


@dataclass(frozen=True, slots=True)
class Install(Node):
    name: str


@dataclass(frozen=True, slots=True)
class Load(Node):
    name: str


ObjectCommand: TypeAlias = (
    CreateSchema | CreateType | CreateMacro | CreateSequence | DropObject | RenameView | Comment
)
# SHOW, CALL and most of PRAGMA have become queries over table functions.
Command: TypeAlias = (
    Query
    | TableCommand
    | AlterTable
    | ObjectCommand
    | CreateView
    | DropView
    | DropSeveral
    | Set
    | SetSeveral
    | Reset
    | SetVariable
    | Use
    | Prepare
    | Execute
    | Deallocate
    | Explain
    | Describe
    | Summarize
    | Begin
    | Commit
    | Rollback
    | Vacuum
    | Analyze
    | Attach
    | Detach
    | ExportDatabase
    | ImportDatabase
    | Install
    | Load
)


@dataclass(frozen=True, slots=True)
class Statement:
    command: Command
    source: str  # the whole text that was parsed, which all spans point into
    parameters: frozenset[str]  # the key of each `Parameter` in the command
