"""The syntax tree of statements."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from olap.sql.syntax import Expression, Name, Node, Query
from olap.sql.syntax_tables import TableCommand


@dataclass(frozen=True, slots=True)
class CreateView(Node):
    name: Name
    column_names: tuple[str, ...]
    query: Query
    text: str  # of the query
    or_replace: bool = False
    if_not_exists: bool = False
    temporary: bool = False


@dataclass(frozen=True, slots=True)
class DropView(Node):
    name: Name
    if_exists: bool = False


@dataclass(frozen=True, slots=True)
class Set(Node):
    name: Name
    value: Expression  # a bare word has become a string


@dataclass(frozen=True, slots=True)
class Reset(Node):
    name: Name


class ExplainMode(StrEnum):
    PLAN = "PLAN"
    PIPELINE = "PIPELINE"
    ANALYZE = "ANALYZE"


@dataclass(frozen=True, slots=True)
class Explain(Node):
    mode: ExplainMode
    query: Query


@dataclass(frozen=True, slots=True)
class Describe(Node):
    query: Query  # `DESCRIBE t` has become `DESCRIBE FROM t`


@dataclass(frozen=True, slots=True)
class Begin(Node):
    pass


@dataclass(frozen=True, slots=True)
class Commit(Node):
    pass


@dataclass(frozen=True, slots=True)
class Rollback(Node):
    pass


Command: TypeAlias = (
    Query
    | CreateView
    | DropView
    | Set
    | Reset
    | Explain
    | Describe
    | Begin
    | Commit
    | Rollback
    | TableCommand
)


@dataclass(frozen=True, slots=True)
class Statement:
    command: Command
    source: str  # the whole text that was parsed, which all spans point into
    parameters: frozenset[str]  # the key of each `Parameter` in the command
