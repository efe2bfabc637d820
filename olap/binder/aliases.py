"""ClickHouse's aliases: names for expressions, which hold in all of a query and hide columns.

An alias is bound when it is first used. Inside its own expression its name means the column, so
`a * 10 AS a` works. A name from WITH also reaches into subqueries, where their columns go first.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from olap import functions
from olap.binder import expressions
from olap.binder.scope import Context, Scope
from olap.errors import ProgrammingError
from olap.late import on_first_use
from olap.plan.expressions import Expression
from olap.sql import syntax
from olap.sql.walking import nodes_in

with on_first_use():
    from olap.binder import array_joins


@dataclass
class Aliases:
    """Those of one SELECT. Unlike the names of columns, they tell upper case from lower."""

    written: dict[str, syntax.Expression]
    _open: list[str] = field(default_factory=list)  # being bound
    _met: list[str] = field(default_factory=list)  # every use so far, in order
    _bound: dict[str, tuple[Expression, frozenset[str]]] = field(default_factory=dict)

    def value_of(self, name: str, scope: Scope) -> Expression | None:
        if name not in self.written:
            return None
        self._met.append(name)
        if name in self._open:
            return None
        # In `a AS b, b AS a`, what one alias means depends on whether the other is being bound.
        value, uses = self._bound.get(name, (None, frozenset()))
        if value is not None and uses.isdisjoint(self._open):
            self._met += uses
            if what := scope.forbidden_in(value):
                raise ProgrammingError(f'"{name}" is {what}, which {scope.clause.name} cannot use')
            return value
        first = len(self._met)
        self._open.append(name)
        value = _bind_once(self.written[name], scope)
        self._open.pop()
        uses = frozenset(self._met[first:])
        if uses.isdisjoint(self._open):
            self._bound[name] = value, uses
        return value


def of_select(select: syntax.Select, query: syntax.Query, context: Context) -> Aliases:
    written: dict[str, syntax.Expression] = {}
    for each in _in_select(select, query):
        if written.setdefault(each.name, each.value) != each.value:
            raise context.error(f'the alias "{each.name}" names two expressions', each.value)
    return Aliases({each.name: each.value for each in query.named_values} | written)


def _in_select(select: syntax.Select, query: syntax.Query) -> Iterator[syntax.Named]:
    for item in select.items:
        if item.alias is not None and not stands_for_several(item.expression):
            yield syntax.Named(item.expression.span, item.expression, item.alias)
    clauses = select.items, select.where, select.group_by, select.having, select.qualify
    everywhere = (*clauses, query.named_values, query.order_by, query.limit_by)
    for node in nodes_in(everywhere, (syntax.Query, syntax.Lambda)):
        if isinstance(node, syntax.Named) and node not in query.named_values:
            yield node


def stands_for_several(node: syntax.Expression) -> bool:
    if isinstance(node, syntax.Star) or (isinstance(node, syntax.Call) and node.name == "untuple"):
        return True
    parts = nodes_in(node, (syntax.Query, syntax.Unpack))
    return any(isinstance(part, syntax.Columns) for part in parts)


def declare(values: Sequence[syntax.Named], context: Context) -> Context:
    if not values:
        return context
    named = {**context.named_values, **{each.name: each.value for each in values}}
    return context._replace(named_values=named)


def inherited(name: str, scope: Scope) -> Expression | None:
    """The value of a name that a query around this one gave, over this one's columns."""
    context = scope.context
    if name not in context.named_values:
        return None
    if name not in scope.inherited:
        others = {key: each for key, each in context.named_values.items() if key != name}
        with scope.under(context._replace(named_values=others)):
            scope.inherited[name] = _bind_once(context.named_values[name], scope)
    return scope.inherited[name]


def lambda_called(name: str, scope: Scope) -> syntax.Lambda | None:
    """`WITH x -> x + 1 AS name`. The name of a call has lost its case."""
    for key, value in scope.context.named_values.items():
        if isinstance(value, syntax.Lambda) and key.lower() == name.lower():
            return value
    return None


def _bind_once(node: syntax.Expression, scope: Scope) -> Expression:
    """Outside any lambda. All the uses of a random value in one row see the same number."""
    around, scope.parameters = scope.parameters, {}
    try:
        value = expressions.bind(node, scope)
    finally:
        scope.parameters = around
    if not functions.is_volatile(value) or scope.holds_window(value):
        return value
    return array_joins.spread(functions.bind_call("list_value", [value]), scope)
