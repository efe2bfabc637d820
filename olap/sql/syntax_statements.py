"""The syntax tree of statements."""

from __future__ import annotations

from dataclasses import field
from enum import StrEnum
from typing import TypeAlias

from olap.records import record
from olap.sql.syntax import Constant, Expression, Name, Node, Number, Query, TypeName
from olap.sql.syntax_alterations import AlterTable
from olap.sql.syntax_tables import DropMaterializedView, DropTable, TableCommand


@record
class Creation(Node):
    name: Name
    or_replace: bool = field(default=False, kw_only=True)
    if_not_exists: bool = field(default=False, kw_only=True)
    temporary: bool = field(default=False, kw_only=True)


@record
class CreateView(Creation):
    column_names: tuple[str, ...]
    query: Query
    text: str  # of the query
    is_checked: bool = True  # unless WITH (DEFER_BINDING) lets it name what is not there yet


@record
class CreateSchema(Creation):
    pass


@record
class CreateType(Creation):
    definition: TypeName | Query | tuple[str, ...]  # the last two give the labels of an ENUM


@record
class MacroOverload(Node):
    parameters: tuple[tuple[str, TypeName | None, Expression | None], ...]  # with their defaults
    body: Expression | Query


@record
class CreateMacro(Creation):
    overloads: tuple[MacroOverload, ...]
    text: str  # of the overloads


@record
class CreateSequence(Creation):
    start: int | None = None
    increment: int = 1
    least: int | None = None
    greatest: int | None = None
    cycles: bool = False


@record
class DropView(Node):
    name: Name
    if_exists: bool = False


@record
class DropObject(Node):
    kind: str  # schema, type, macro or sequence
    name: Name
    if_exists: bool
    cascade: bool


Drop: TypeAlias = DropTable | DropView | DropMaterializedView | DropObject


@record
class DropSeveral(Node):
    drops: tuple[Drop, ...]


@record
class RenameView(Node):
    name: Name
    new_name: str
    if_exists: bool


@record
class Comment(Node):
    kind: str  # table, view or column
    name: Name
    text: str | None


@record
class Set(Node):
    name: Name
    value: Expression  # a bare word has become a string
    is_global: bool = False


@record
class SetSeveral(Node):
    settings: tuple[Set, ...]


@record
class Reset(Node):
    name: Name
    is_global: bool = False


@record
class SetVariable(Node):
    name: str
    value: Expression | None  # None for RESET VARIABLE


@record
class Use(Node):
    name: Name


@record
class Prepare(Node):
    name: str
    statement: Statement


@record
class Execute(Node):
    name: str
    arguments: tuple[tuple[str, Expression], ...]  # each with the key of its parameter


@record
class Deallocate(Node):
    name: str


class ExplainMode(StrEnum):
    PLAN = "PLAN"
    PIPELINE = "PIPELINE"
    ANALYZE = "ANALYZE"


@record
class Explain(Node):
    mode: ExplainMode
    command: Command


@record
class Describe(Node):
    query: Query  # `DESCRIBE t` has become `DESCRIBE FROM t`
    table: Name | None = field(default=None, compare=False)  # if it was written so


@record
class Summarize(Node):
    query: Query


@record
class Begin(Node):
    read_only: bool = False


@record
class Commit(Node):
    pass


@record
class Rollback(Node):
    pass


@record
class Vacuum(Node):
    table: Name | None
    columns: tuple[str, ...]


@record
class Analyze(Node):
    table: Name | None
    columns: tuple[str, ...]


@record
class Attach(Node):
    path: str
    name: str | None
    read_only: bool | None  # None for as the connection was opened
    if_not_exists: bool


@record
class Detach(Node):
    name: str
    if_exists: bool


@record
class CopyOption(Node):
    name: str  # in lower case
    value: Expression


@record
class CopyTo(Node):
    query: Query
    path: Expression
    options: tuple[CopyOption, ...]


@record
class CopyFrom(Node):
    table: Name
    columns: tuple[Name, ...] | None
    path: Expression
    options: tuple[CopyOption, ...]


@record
class ExportDatabase(Node):
    database: str | None
    folder: str
    options: tuple[CopyOption, ...]


@record
class ImportDatabase(Node):
    folder: str


@record
class Install(Node):
    name: str


@record
class Load(Node):
    name: str


@record
class KillQuery(Node):
    victims: Query  # over system.processes
    mode: str  # ASYNC, SYNC or TEST


@record
class OnCluster(Node):
    cluster: Name
    command: Command  # for each host to run


@record
class FlushDistributed(Node):
    table: Name


@record
class SyncReplica(Node):
    table: Name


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
    | CopyTo
    | CopyFrom
    | ExportDatabase
    | ImportDatabase
    | Install
    | Load
    | KillQuery
    | OnCluster
    | FlushDistributed
    | SyncReplica
)


@record
class Delivery:
    """What a server's client says around a statement."""

    format: str | None = None
    settings: tuple[tuple[str, str], ...] = ()
    awaits_rows: bool = False  # an insert whose rows are not in the text


@record
class Statement:
    command: Command
    source: str  # the whole text that was parsed, which all spans point into
    parameters: frozenset[str]  # the key of each `Parameter` in the command that the caller gives
    constants: tuple[tuple[str, Number | Constant], ...] = ()  # the others, which the text gave
    delivery: Delivery | None = None
    settings: tuple[tuple[str, object], ...] = ()  # a cluster's, which hold for it alone
