"""What is known at one place in a statement, and what binding its expressions leaves to be done.

An expression is bound over the columns of its FROM clause. An aggregate or a subquery in it
becomes a new column, which the scope remembers how to compute. Only later is it settled where in
the plan that happens, so an expression can be bound once and then used in several clauses.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from olap.binder.catalog import Environment, View
from olap.binder.namespace import Entry, Namespace
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.nullability import column_for
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import AggregateCall, Column, Expression, SortKey, columns_in
from olap.plan.nodes import Mark, Plan, Query
from olap.plan.traversal import window_inputs
from olap.plan.windows import WindowCall
from olap.sql import syntax

if TYPE_CHECKING:
    from olap.binder.aliases import Aliases


class Context(NamedTuple):
    """All that a query sees of the statement around it."""

    source: str
    environment: Environment
    definitions: list[Definition]  # of the whole statement, each after those that it reads
    common_tables: Mapping[str, CommonTable | Recurrence]
    outer: Scope | None = None
    views: tuple[View, ...] = ()  # those being expanded
    recurrences: tuple[Recurrence, ...] = ()  # of the recursive CTEs whose step this is in
    macro_depth: int = 0
    named_values: Mapping[str, syntax.Expression] = {}  # by WITH, or by the query around
    table_filters: tuple[syntax.TableFilter, ...] = ()

    def within(self, home: tuple[str, ...]) -> Context:
        """The context for the text of a view or a macro that is kept there."""
        if not home:
            return self
        catalog = self.environment.catalog.within(home)
        return self._replace(environment=replace(self.environment, catalog=catalog))

    def error(self, message: str, node: syntax.Node) -> ProgrammingError:
        return ProgrammingError(message).at(self.source, *node.span)

    def unsupported(self, feature: str, node: syntax.Node) -> NotSupportedError:
        return NotSupportedError(f"{feature} is not supported").at(self.source, *node.span)

    def outer_reads(self) -> int:
        """A count that grows whenever a name is found in an enclosing query."""
        return sum(len(scope.lent) for scope in self.outer.chain()) if self.outer else 0

    def varying_reads(self) -> int:
        """Likewise, but it also grows when the rows of a recursion's last round are read."""
        return self.outer_reads() + sum(each.reads for each in self.recurrences)


@dataclass(slots=True)
class CommonTable:
    """A CTE. It is bound when it is first used."""

    syntax: syntax.CommonTable
    context: Context
    definition: Definition | None = None


@dataclass(slots=True)
class Recurrence:
    """A recursive CTE, as its own step sees it."""

    key: Column
    recurring: Column
    columns: tuple[Column, ...]
    reads: int = 0


@dataclass(slots=True)
class Definition:
    """The plan of a CTE that reads nothing of an enclosing query."""

    key: Column
    query: Query
    is_materialized: bool  # even for one use
    uses: int = 0


class Subquery(NamedTuple):
    """A subquery that is bound, and not yet joined to the rows that it is evaluated for."""

    plan: Plan
    mark: Mark | None  # None for a scalar subquery
    reads: tuple[Expression, ...]  # what `plan` reads of those rows
    spreads: bool = False  # an `arrayJoin`: its plan is an Unnest, which gets those rows as child

    def inputs(self) -> list[Column]:
        """The columns that must be there when it is joined."""
        tested = columns_in(self.mark.test) if self.mark else []
        return columns_in(*self.reads) + [each for each in tested if each not in self.plan.columns]


class Clause(NamedTuple):
    name: str
    allows_aggregates: bool = False
    allows_windows: bool = False
    allows_unnest: bool = False


class Windowed(NamedTuple):
    partition_by: tuple[Expression, ...]
    order_by: tuple[SortKey, ...]
    call: WindowCall

    def inputs(self) -> list[Expression]:
        keys = [key.expression for key in self.order_by]
        return [*self.partition_by, *keys, *window_inputs(self.call)]


class Unnested(NamedTuple):
    values: Expression
    level: int  # how many other UNNESTs it is inside


@dataclass(slots=True, eq=False)
class Scope:
    """One SELECT, join condition or VALUES list, while its expressions are being bound."""

    context: Context
    namespace: Namespace
    clause: Clause
    aliases: dict[str, Entry] = field(default_factory=dict)
    own_aliases: Aliases | None = None  # in ClickHouse's dialect, in place of `aliases`
    inherited: dict[str, Expression] = field(default_factory=dict)  # of `context.named_values`
    array_joins: dict[Expression, Column] = field(default_factory=dict)
    # The keys, while HAVING is bound: there any other column gives way to an alias of its name.
    groups: list[Expression] | None = None
    aggregates: dict[AggregateCall, Column] = field(default_factory=dict)
    groupings: dict[tuple[Expression, ...], Column] = field(default_factory=dict)  # GROUPING(...)
    named_windows: tuple[tuple[str, syntax.Window], ...] = ()
    windows: dict[Windowed, Column] = field(default_factory=dict)
    unnests: dict[Column, Unnested] = field(default_factory=dict)
    unnest_level: int = 0
    parameters: Mapping[str, Expression] = field(default_factory=dict)  # of the lambdas around
    item_alias: str | None = None  # of the item of the select list that is being bound
    subqueries: dict[Column, Subquery] = field(default_factory=dict)
    lent: list[Expression] = field(default_factory=list)  # what inner queries have read here
    mentions: dict[Expression, syntax.Node] = field(default_factory=dict)  # for error messages

    def chain(self) -> Iterator[Scope]:
        """This scope and those around it, from the inside out."""
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.context.outer

    @contextmanager
    def inside(self, clause: Clause, groups: list[Expression] | None = None) -> Iterator[None]:
        before = self.clause, self.groups
        self.clause, self.groups = clause, groups
        try:
            yield
        finally:
            self.clause, self.groups = before

    @contextmanager
    def under(self, context: Context) -> Iterator[None]:
        before, self.context = self.context, context
        try:
            yield
        finally:
            self.context = before

    def sources_of(self, *values: Expression) -> set[Column]:
        """The columns that the values read, also through subqueries, windows and UNNESTs."""
        windows = {column: windowed for windowed, column in self.windows.items()}
        found = columns_in(*values)
        for column in found:
            if subquery := self.subqueries.get(column):
                found += subquery.inputs()
            elif unnested := self.unnests.get(column):
                found += columns_in(unnested.values)
            elif windowed := windows.get(column):
                found += columns_in(*windowed.inputs())
        return set(found)

    def holds_aggregate(self, value: Expression) -> bool:
        results = (*self.aggregates.values(), *self.groupings.values())
        return bool(results) and not self.sources_of(value).isdisjoint(results)

    def holds_window(self, value: Expression) -> bool:
        return bool(self.windows) and not self.sources_of(value).isdisjoint(self.windows.values())

    def forbidden_in(self, value: Expression) -> str | None:
        """What a value that was bound for another clause holds, and this one does not allow."""
        if not self.clause.allows_aggregates and self.holds_aggregate(value):
            return "an aggregate"
        if not self.clause.allows_windows and self.holds_window(value):
            return "a window function"
        if self.unnests and not self.clause.allows_unnest:
            return None if self.sources_of(value).isdisjoint(self.unnests) else "UNNEST"
        return None

    def column_for(self, name: str, value: Expression) -> Column:
        """A new column for the value. ClickHouse's dialect notes where it is Nullable."""
        return column_for(name, value) if speaks_clickhouse() else Column(name, value.type)

    def inner_context(self) -> Context:
        return self.context._replace(outer=self)
