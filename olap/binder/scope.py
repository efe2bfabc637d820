"""What is known at one place in a statement, and what binding its expressions leaves to be done.

An expression is bound over the columns of its FROM clause. An aggregate or a subquery in it
becomes a new column, which the scope remembers how to compute. Only later is it settled where in
the plan that happens, so an expression can be bound once and then used in several clauses.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from olap.binder.catalog import Environment, View
from olap.binder.namespace import Entry, Namespace
from olap.errors import NotSupportedError, ProgrammingError
from olap.plan.expressions import AggregateCall, Column, Expression, columns_in
from olap.plan.nodes import Mark, Plan, Query
from olap.sql import syntax


class Context(NamedTuple):
    """All that a query sees of the statement around it."""

    source: str
    environment: Environment
    definitions: list[Definition]  # of the whole statement, each after those that it reads
    common_tables: Mapping[str, CommonTable]
    outer: Scope | None = None
    views: tuple[View, ...] = ()  # those being expanded

    def error(self, message: str, node: syntax.Node) -> ProgrammingError:
        return ProgrammingError(message).at(self.source, *node.span)

    def unsupported(self, feature: str, node: syntax.Node) -> NotSupportedError:
        return NotSupportedError(f"{feature} is not supported").at(self.source, *node.span)

    def outer_reads(self) -> int:
        """A count that grows whenever a name is found in an enclosing query."""
        return sum(len(scope.lent) for scope in self.outer.chain()) if self.outer else 0


@dataclass(slots=True)
class CommonTable:
    """A CTE. It is bound when it is first used."""

    syntax: syntax.CommonTable
    context: Context
    definition: Definition | None = None
    is_being_bound: bool = False


@dataclass(slots=True)
class Definition:
    """The plan of a CTE that reads nothing of an enclosing query."""

    key: Column
    query: Query
    uses: int = 0


class Subquery(NamedTuple):
    """A subquery that is bound, and not yet joined to the rows that it is evaluated for."""

    plan: Plan
    mark: Mark | None  # None for a scalar subquery
    reads: tuple[Expression, ...]  # what `plan` reads of those rows

    def inputs(self) -> list[Column]:
        """The columns that must be there when it is joined."""
        tested = columns_in(self.mark.test) if self.mark else []
        return columns_in(*self.reads) + [each for each in tested if each not in self.plan.columns]


class Clause(NamedTuple):
    name: str
    allows_aggregates: bool = False


@dataclass(slots=True)
class Scope:
    """One SELECT, join condition or VALUES list, while its expressions are being bound."""

    context: Context
    namespace: Namespace
    clause: Clause
    aliases: dict[str, Entry] = field(default_factory=dict)
    # The keys, while HAVING is bound: there any other column gives way to an alias of its name.
    groups: list[Expression] | None = None
    aggregates: dict[AggregateCall, Column] = field(default_factory=dict)
    subqueries: dict[Column, Subquery] = field(default_factory=dict)
    lent: list[Expression] = field(default_factory=list)  # what inner queries have read here
    mentions: dict[Expression, syntax.Node] = field(default_factory=dict)  # for error messages

    def chain(self) -> Iterator[Scope]:
        """This scope and those around it, from the inside out."""
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.context.outer

    def inner_context(self) -> Context:
        return self.context._replace(outer=self)
