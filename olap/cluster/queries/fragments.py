"""A distributed plan: ordinary plans, whose scans may read what other fragments have computed.

A fragment runs in one place, or once for each of some slots. Slot `n` of a sharded table is its
`n`-th shard, and that of files their `n`-th share.

Invariant: a fragment that is spread would give no rows in a slot that it leaves out.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, NoReturn

from olap.errors import InternalError
from olap.formats.file_tables import FileTable
from olap.formats.path_columns import PathTable
from olap.plan.expressions import Column, Expression
from olap.plan.nodes import Plan, Scan
from olap.plan.table import Bound, ColumnEstimate
from olap.plan.traversal import walk_plan
from olap.types import Field


class Spread(NamedTuple):
    width: int  # how many slots there are
    slots: frozenset[int]  # those that may have rows; never none

    @staticmethod
    def over(width: int) -> Spread:
        return Spread(width, frozenset(range(width)))


@dataclass(eq=False)
class Fragment:
    plan: Plan  # gains filters while the joins that read it are planned
    spread: Spread | None  # None: in one place
    rows: float  # a guess, of all slots together
    is_shared: bool = False  # it has several readers, so must not be filtered for one of them


class Movement(StrEnum):
    GATHER = "gather"  # all rows, to one place
    BROADCAST = "broadcast"  # all rows, to each slot
    SHUFFLE = "shuffle"  # each row to the slot that it names
    KEEP = "keep"  # each row stays in its slot
    FIRST = "send"  # all rows, to slot 0


class Route(NamedTuple):
    """What a fragment makes of its rows for one kind of reader."""

    columns: tuple[Column, ...]
    slot: Expression | None = None  # over the fragment's columns, if the rows are split


class StandIn:
    """A table in a plan, which a task replaces by what it is to read."""

    fields: tuple[Field, ...]

    def estimate_rows(self) -> int:
        return 0

    def estimate_column(self, column: int) -> ColumnEstimate:
        return ColumnEstimate(1)

    def may_hold_null(self, column: int) -> bool:
        return True

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> NoReturn:
        raise InternalError("a fragment was run without its inputs")


@dataclass(eq=False)
class Inbox(StandIn):
    """The rows of another fragment, in the order of its slots."""

    source: Fragment
    movement: Movement
    route: Route
    keys: tuple[Expression, ...] = ()  # of a shuffle, for EXPLAIN
    is_filter: bool = False  # likewise: it holds only the keys of a join further on
    name = "exchange"

    def __post_init__(self) -> None:
        self.fields = tuple([Field(each.name, each.type) for each in self.route.columns])

    def read_as(self, columns: Sequence[Column]) -> Scan:
        """`columns` stand for the route's, one for one."""
        return Scan(self, tuple(columns), {each: place for place, each in enumerate(columns)})


@dataclass(eq=False)
class DividedFiles(StandIn):
    """Each slot's share of some files."""

    table: FileTable | PathTable

    def __post_init__(self) -> None:
        self.name, self.fields = self.table.name, self.table.fields
        self.indexes = getattr(self.table, "indexes", None)


def inboxes_of(plan: Plan) -> Iterator[Inbox]:
    for node in walk_plan(plan):
        if isinstance(node, Scan) and isinstance(node.table, Inbox):
            yield node.table


def in_order(root: Fragment) -> list[Fragment]:
    """The root last, and each fragment that it needs after all those which that one reads."""
    ordered: dict[Fragment, None] = {}

    def add(fragment: Fragment) -> None:
        if fragment not in ordered:
            for inbox in inboxes_of(fragment.plan):
                add(inbox.source)
            ordered[fragment] = None

    add(root)
    return list(ordered)
