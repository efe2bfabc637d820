"""The nodes of a logical plan.

Invariant: expressions name their inputs by `Column`, never by position, and each column is
defined in one place. So a rule may reorder or drop a node's outputs without touching its parents.
Nodes compare by identity.
"""

from __future__ import annotations

from enum import StrEnum
from functools import cached_property
from typing import TypeAlias

from olap.plan.expressions import AggregateCall, Call, Column, Expression
from olap.plan.expressions import SortKey as SortKey
from olap.plan.table import Table
from olap.plan.windows import WindowCall
from olap.records import entity, record


@entity
class Scan:
    """The rows of a table that pass `filters`."""

    table: Table
    columns: tuple[Column, ...]
    positions: dict[Column, int]  # in `table.fields`, of the outputs and of what the filters read
    filters: tuple[Expression, ...] = ()


@entity
class Values:
    """Rows of expressions that read no input. With no rows, the plan that is known to be empty."""

    columns: tuple[Column, ...]
    rows: tuple[tuple[Expression, ...], ...]


@entity
class Filter:
    """The rows for which all conditions are true. One that can fail sees only the rows that
    passed those before it."""

    child: Plan
    conditions: tuple[Expression, ...]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.child.columns


@entity
class Project:
    """Computes its outputs from the child's. A column that passes through maps to itself."""

    child: Plan
    outputs: dict[Column, Expression]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(self.outputs)


@entity
class Aggregate:
    """One row a group; with no groups, exactly one row. DISTINCT is groups without aggregates."""

    child: Plan
    groups: dict[Column, Expression]
    aggregates: dict[Column, AggregateCall]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return (*self.groups, *self.aggregates)


class JoinKind(StrEnum):
    INNER = "inner"  # a cross join is one without conditions
    LEFT = "left"
    RIGHT = "right"
    FULL = "full"
    SEMI = "semi"  # the left rows with a match
    ANTI = "anti"
    RIGHT_SEMI = "right semi"  # the right rows with a match
    RIGHT_ANTI = "right anti"
    SINGLE = "single"  # LEFT, but a second match is an error: a scalar subquery
    MARK = "mark"  # the left rows, and a `Mark`


@record
class Mark:
    """The output of a mark join: the OR, in three-valued logic, of `test` over a row's matches.

    It is false without matches. EXISTS tests TRUE; `x IN (SELECT y ...)` tests `x = y`.
    """

    column: Column
    test: Expression


@entity
class Join:
    """Pairs for which all conditions are true. The right side is built; the left side probes."""

    kind: JoinKind
    left: Plan
    right: Plan
    conditions: tuple[Expression, ...] = ()
    mark: Mark | None = None

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return _joined_columns(self)


@entity
class DependentJoin:
    """A join whose right side reads columns of the left row: a correlated subquery, or LATERAL.

    Its kind is INNER, LEFT, SEMI, ANTI, SINGLE or MARK. The optimizer removes every one.
    """

    kind: JoinKind
    left: Plan
    right: Plan
    conditions: tuple[Expression, ...] = ()
    mark: Mark | None = None

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return _joined_columns(self)


def _joined_columns(join: Join | DependentJoin) -> tuple[Column, ...]:
    if join.mark is not None:
        return (*join.left.columns, join.mark.column)
    if join.kind in (JoinKind.SEMI, JoinKind.ANTI):
        return join.left.columns
    if join.kind in (JoinKind.RIGHT_SEMI, JoinKind.RIGHT_ANTI):
        return join.right.columns
    return join.left.columns + join.right.columns


@entity
class AsofJoin:
    """Pairs each left row with the one nearest right row that passes `nearest` and `conditions`.

    `nearest` is `<`, `<=`, `>` or `>=`, of an expression over the left side and one over the
    right, in that order. The kind is INNER, LEFT, RIGHT, FULL, SEMI or ANTI.
    """

    kind: JoinKind
    left: Plan
    right: Plan
    nearest: Call
    conditions: tuple[Expression, ...] = ()

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        if self.kind in (JoinKind.SEMI, JoinKind.ANTI):
            return self.left.columns
        return self.left.columns + self.right.columns


@entity
class PositionalJoin:
    """Pairs the n-th row of each side. The shorter side is filled up with NULLs."""

    left: Plan
    right: Plan

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.left.columns + self.right.columns


@entity
class Window:
    """The child's rows, and for each a value of each call, over the rows of its partition.

    Without `partition_by` and `order_by` the rows keep their order.
    """

    child: Plan
    partition_by: tuple[Expression, ...]
    order_by: tuple[SortKey, ...]
    calls: dict[Column, WindowCall]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return (*self.child.columns, *self.calls)


@entity
class Unnest:
    """Each row of the child once for each element of its longest list, in order.

    The lists run side by side, and the shorter ones give NULL. A NULL list is an empty one.
    """

    child: Plan
    lists: dict[Column, Expression]  # each of type LIST, by the column of its elements
    ordinal: Column | None = None  # a BIGINT that counts each row's elements from 1

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        counted = () if self.ordinal is None else (self.ordinal,)
        return (*self.child.columns, *self.lists, *counted)


class Sampling(StrEnum):
    RESERVOIR = "reservoir"  # exactly so many rows, or so large a share
    BERNOULLI = "bernoulli"  # each row by chance
    SYSTEM = "system"  # each batch by chance


@entity
class Sample:
    """Some of the child's rows. Exactly one of `rows` and `percent` is given."""

    child: Plan
    method: Sampling
    rows: int | None
    percent: float | None
    seed: int | None = None

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.child.columns


@entity
class Sort:
    """Project, Filter, Limit and LimitBy above it keep its order."""

    child: Plan
    keys: tuple[SortKey, ...]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.child.columns


@entity
class TopN:
    """The first `count` rows of a Sort."""

    child: Plan
    keys: tuple[SortKey, ...]
    count: int

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.child.columns


@entity
class Limit:
    child: Plan
    count: int | None
    offset: int = 0

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.child.columns


@entity
class PercentLimit:
    """A Limit whose count is a share of all of the child's rows, rounded down."""

    child: Plan
    percent: float
    offset: int = 0

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.child.columns


@entity
class LimitBy:
    """A Limit for each value of `keys`: DISTINCT ON, or the LIMIT of a correlated subquery."""

    child: Plan
    keys: tuple[Expression, ...]
    count: int | None
    offset: int = 0

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.child.columns


@entity
class UnionAll:
    """The rows of each input in turn."""

    inputs: tuple[Plan, ...]
    sources: dict[Column, tuple[Column, ...]]  # for each output, its column in each input

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(self.sources)


@entity
class With:
    """Runs `definition` once, for the SharedScans in `body` that have its `key`."""

    key: Column  # only an identity and a name
    definition: Plan
    body: Plan
    is_materialized: bool = False  # the query says so; heeded by the one rule that would undo it

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.body.columns


@entity
class SharedScan:
    """The rows that an enclosing With or Recursion offers under `key`."""

    key: Column
    sources: dict[Column, Column]  # for each output, its column in the definition

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(self.sources)


@entity
class Recursion:
    """The rows of `start`, and those of `step` again and again until it gives none.

    In `step`, a SharedScan with `key` reads the rows of the round before, and one with
    `recurring` the result so far. Their sources are this node's columns.
    """

    key: Column
    recurring: Column
    start: Plan
    step: Plan
    sources: dict[Column, tuple[Column, ...]]  # for each output, its column in `start` and `step`
    distinct: bool = False  # UNION: a row that was seen before is dropped
    using_key: tuple[Column, ...] = ()  # a row replaces the result's row with the same key

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(self.sources)


Plan: TypeAlias = (
    Scan
    | Values
    | Filter
    | Project
    | Aggregate
    | Join
    | DependentJoin
    | AsofJoin
    | PositionalJoin
    | Window
    | Unnest
    | Sample
    | Sort
    | TopN
    | Limit
    | PercentLimit
    | LimitBy
    | UnionAll
    | With
    | SharedScan
    | Recursion
)


@record
class Query:
    """A plan, and which of its columns the user gets, in what order and under what names."""

    plan: Plan
    outputs: tuple[Column, ...]  # one column may appear twice
    names: tuple[str, ...]
