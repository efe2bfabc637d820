"""Bind PIVOT, as a grouping with filtered aggregates, and UNPIVOT, as lists that are unnested."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple

from olap import functions, types
from olap.binder import expressions, literals, macros, names, selects, sources, stars
from olap.binder.namespace import Entry
from olap.binder.scope import Clause, Context, Scope
from olap.errors import ProgrammingError
from olap.plan.expressions import Column, Expression, Literal, SortKey, columns_in
from olap.plan.nodes import Aggregate, Filter, Limit, Plan, Query, Sort, Unnest
from olap.sql import syntax
from olap.sql.unparse import unparse
from olap.sql.walking import map_parts, own_nodes

MAX_COLUMNS = 10_000


class _Choice(NamedTuple):
    """The rows for one of a key's columns."""

    name: str
    tests: tuple[syntax.Expression, ...]


def bind_pivot(node: syntax.Pivot, context: Context) -> Query:
    reads = context.outer_reads()
    source = sources.bind_source(node.source, context)
    scope = Scope(context, source.namespace, Clause("PIVOT"))
    is_correlated = context.outer_reads() > reads
    keys = [each for key in node.keys for each in _expanded(key, scope)]
    if is_correlated and not all(key.choices or key.query or key.enum for key in keys):
        raise context.unsupported("a PIVOT without IN over columns of an enclosing query", node)
    choices = [_choices(key, source.plan, scope) for key in keys]
    values = [
        syntax.SelectItem(each.expression, each.name(item.alias))
        for item in node.values
        for each in stars.expand(item.expression, scope)
    ] or [syntax.SelectItem(syntax.Call(node.span, "count", ()))]
    if prod(map(len, choices)) * len(values) > MAX_COLUMNS:
        raise ProgrammingError(f"a PIVOT can make at most {MAX_COLUMNS} columns")

    groups = node.group_by or _unread((tuple(key.parts for key in keys), tuple(values)), scope)
    items = [syntax.SelectItem(group) for group in groups]
    for combination in product(*choices):
        tests = tuple([test for choice in combination for test in choice.tests])
        for value in values:
            parts = [choice.name for choice in combination]
            if len(values) > 1 or value.alias or not keys:
                parts.append(value.alias or unparse(value.expression))
            items.append(
                syntax.SelectItem(_only_for(value.expression, tests, scope), "_".join(parts))
            )
    if not items:
        raise ProgrammingError("this PIVOT has no columns")
    select = syntax.Select(node.span, tuple(items), group_by=tuple(groups))
    return selects.select_from(source, select, context)


def _expanded(key: syntax.PivotKey, scope: Scope) -> list[syntax.PivotKey]:
    if len(key.parts) > 1:
        return [key]
    return [replace(key, parts=(each.expression,)) for each in stars.expand(key.parts[0], scope)]


def _unread(readers: object, scope: Scope) -> tuple[syntax.Resolved, ...]:
    """The columns of the source that these pieces of syntax do not name."""
    nodes = [each for each in own_nodes(readers) if isinstance(each, syntax.Name | syntax.Resolved)]
    pins = [each if isinstance(each, syntax.Resolved) else names.pin(each, scope) for each in nodes]
    read = set(columns_in(*[names.resolve(pin, scope).expression for pin in pins if pin]))
    entries = [
        e for e in scope.namespace.entries if e.listed and read.isdisjoint(columns_in(e.expression))
    ]
    return tuple([names.pinned(entry, scope, syntax.Node((0, 0))) for entry in entries])


def _choices(key: syntax.PivotKey, plan: Plan, scope: Scope) -> list[_Choice]:
    context = scope.context
    for part in key.parts:
        if not columns_in(expressions.bind(part, scope)) or scope.subqueries:
            raise context.error("a PIVOT must be on columns, with no subquery", part)
    if key.choices:
        choices = [_written_choice(key.parts, item, context) for item in key.choices]
        if len({choice.tests for choice in choices}) < len(choices):
            raise ProgrammingError("a value is listed twice after IN")
        return choices
    if len(key.parts) > 1:
        raise context.error("a PIVOT on a row of values needs a list after IN", key.parts[0])
    (part,) = key.parts
    if key.enum is not None:
        *qualifier, name = key.enum.parts
        type_name = syntax.TypeName(key.enum.span, name, qualifier=tuple(qualifier))
        type_ = literals.bind_type(type_name, context.environment.catalog)
        if type_.kind is not types.Kind.ENUM:
            raise context.error(
                f"IN needs a list, a query or an ENUM, and this is {type_}", key.enum
            )
        labels: Sequence[str] = type_.labels
    elif key.query is not None:
        labels = _texts(sources.bind_independent(key.query, context), context)
    else:
        labels = _texts(_distinct_values(plan, expressions.bind(part, scope)), context)
    text = syntax.Cast(part.span, part, syntax.TypeName(part.span, "VARCHAR"))
    return [_Choice(label, (_same(text, syntax.Constant(part.span, label)),)) for label in labels]


def _distinct_values(plan: Plan, value: Expression) -> Query:
    """As text, and in its order, as DuckDB has them."""
    column = Column("value", types.VARCHAR)
    distinct = Aggregate(plan, {column: functions.explicit_cast(value, types.VARCHAR)}, {})
    return Query(
        Limit(Sort(distinct, (SortKey(column),)), MAX_COLUMNS + 2, 0), (column,), ("value",)
    )


def _texts(query: Query, context: Context) -> list[str]:
    if len(query.outputs) != 1:
        raise ProgrammingError("the query after IN must have one column")
    text = functions.explicit_cast(query.outputs[0], types.VARCHAR)
    rows = expressions.run(query.plan, [text], context)
    return list(dict.fromkeys([row[0] for row in rows if row[0] is not None]))


def _written_choice(
    parts: Sequence[syntax.Expression], item: syntax.SelectItem, context: Context
) -> _Choice:
    listed = _members(item.expression)
    if len(listed) != len(parts):
        raise context.error(f"each choice after IN must have {len(parts)} values", item.expression)
    values = [
        syntax.Constant(e.span, e.parts[0])
        if isinstance(e, syntax.Name) and len(e.parts) == 1
        else e
        for e in listed
    ]
    texts = []
    for value in values:
        text = functions.explicit_cast(expressions.evaluate(value, context, "IN"), types.VARCHAR)
        written = expressions.fold(text, value, context).value
        texts.append("NULL" if written is None else written)
    return _Choice(item.alias or "_".join(texts), tuple(map(_same, parts, values)))


def _members(node: syntax.Expression) -> tuple[syntax.Expression, ...]:
    return node.arguments if isinstance(node, syntax.Call) and node.name == "row" else (node,)


def _same(left: syntax.Expression, right: syntax.Expression) -> syntax.Expression:
    return syntax.Operator(right.span, "IS NOT DISTINCT FROM", (left, right))


def _only_for(
    value: syntax.Expression, tests: tuple[syntax.Expression, ...], scope: Scope
) -> syntax.Expression:
    """The value, with its aggregates over only the rows that pass the tests."""
    aggregates = []

    def change(node: syntax.Node) -> syntax.Node:
        if isinstance(node, syntax.Query) or (isinstance(node, syntax.Call) and node.over):
            raise scope.context.error("a PIVOT's value cannot have a subquery or a window", node)
        if not isinstance(node, syntax.Call):
            return map_parts(node, change)
        if overloads := scope.context.environment.catalog.macros((*node.qualifier, node.name)):
            body, context, _ = macros.expand(overloads, node, scope)
            with scope.under(context):
                return change(body)
        if not functions.is_aggregate(node.name):
            return map_parts(node, change)
        aggregates.append(node)
        conditions = (*tests, node.filter) if node.filter else tests
        if len(conditions) > 1:
            return replace(node, filter=syntax.Logical(node.span, "AND", conditions))
        return replace(node, filter=conditions[0]) if conditions else node

    result = change(value)
    if not aggregates:
        raise scope.context.error("a PIVOT's value needs an aggregate", value)
    assert isinstance(result, syntax.Expression)
    return result


def bind_unpivot(node: syntax.Unpivot, context: Context) -> Query:
    plan, namespace = sources.bind_source(node.source, context)
    scope = Scope(context, namespace, Clause("UNPIVOT"))
    labels, rows = zip(*_unpivoted(node, scope), strict=True)
    bound = [expressions.bind_all(row, scope) for row in rows]
    if scope.subqueries:
        raise context.error("UNPIVOT cannot have a subquery", node)
    label = Column(node.name, types.VARCHAR)
    lists: dict[Column, Expression] = {label: Literal(labels, types.list_of(types.VARCHAR))}
    for name, values in zip(node.values, zip(*bound, strict=True), strict=True):
        listed = functions.bind_call("list_value", values)
        lists[Column(name, listed.type.fields[0].type)] = listed
    plan = Unnest(plan, lists)
    if not node.keeps_nulls:
        present = [functions.bind_call("is_not_null", [column]) for column in list(lists)[1:]]
        plan = Filter(plan, tuple(present))
    kept = [names.resolve(each, scope) for each in _unread(rows, scope)]
    return selects.project(plan, kept + [Entry(c.name, c, "") for c in lists], scope)


def _unpivoted(
    node: syntax.Unpivot, scope: Scope
) -> Iterator[tuple[str, tuple[syntax.Expression, ...]]]:
    """For each row that a source row becomes: its label and its values."""
    for item in node.columns:
        written = item.expression
        if isinstance(written, syntax.Star):
            written = syntax.Columns(written.span, written)
        for expansion in stars.expand(written, scope):
            values = tuple(map(_as_column, _members(expansion.expression)))
            if len(values) != len(node.values):
                message = f"there are {len(node.values)} value columns, and this has {len(values)}"
                raise scope.context.error(message, written)
            label = "_".join([_column_in(value, scope) for value in values])
            yield (expansion.name(item.alias) if item.alias else None) or label, values


def _as_column(node: syntax.Expression) -> syntax.Expression:
    if isinstance(node, syntax.Constant) and isinstance(node.value, str):
        return syntax.Name(node.span, (node.value,))
    return syntax.Name(node.span, (node.text,)) if isinstance(node, syntax.Number) else node


def _column_in(value: syntax.Expression, scope: Scope) -> str:
    read = [each for each in own_nodes(value) if isinstance(each, syntax.Name | syntax.Resolved)]
    if len(read) != 1:
        raise scope.context.error("each value of an UNPIVOT must read exactly one column", value)
    return names.resolve(read[0], scope).name
