"""Bind the keys of ORDER BY, and the amounts of LIMIT and OFFSET."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

from olap import functions, types
from olap.binder import expressions, literals, stars
from olap.binder.namespace import Entry
from olap.binder.scope import Context, Scope
from olap.errors import Error
from olap.functions.surroundings import speaks_clickhouse
from olap.late import on_first_use
from olap.plan.expressions import Expression
from olap.plan.nodes import SortKey
from olap.sql import syntax
from olap.types import Type

with on_first_use():
    from olap.functions.higher_order import fields_of


def bind_order(
    orderings: tuple[syntax.Ordering, ...], outputs: list[Entry], scope: Scope
) -> list[SortKey]:
    keys = []
    for ordering in orderings:
        node = ordering.expression
        if node == syntax.Star(node.span):
            values = [output.expression for output in outputs]
        elif isinstance(node, syntax.Star):
            values = [entry.expression for entry in stars.expand_star(node, scope)]
        else:
            values = [bind_key(e.expression, outputs, scope) for e in stars.expand(node, scope)]
        keys += [_directed(value, ordering, scope.context) for value in values]
    return keys


def in_dialect(keys: Sequence[SortKey]) -> list[SortKey]:
    """ClickHouse keeps NaN beside the NULLs, and treats each field of a tuple as a key."""
    if not speaks_clickhouse():
        return list(keys)
    adapted = []
    for key in keys:
        value = key.expression
        if value.type.kind is types.Kind.STRUCT and not functions.is_volatile(value):
            adapted += in_dialect([replace(key, expression=each) for each in fields_of(value)])
        elif value.type.is_float and key.descending != key.nulls_first:
            negated = functions.bind_call("-", [value])
            adapted.append(SortKey(negated, not key.descending, key.nulls_first))
        else:
            adapted.append(key)
    return adapted


def bind_keys(orderings: tuple[syntax.Ordering, ...], scope: Scope) -> tuple[SortKey, ...]:
    """The order inside an aggregate or a window, where no key stands for an output."""
    values = expressions.bind_all([each.expression for each in orderings], scope)
    return tuple(in_dialect(list(map(_directed, values, orderings, repeat(scope.context)))))


def _directed(value: Expression, ordering: syntax.Ordering, context: Context) -> SortKey:
    usual = context.environment.conventions
    descending = usual.descending if ordering.descending is None else ordering.descending
    nulls_first = usual.nulls_first_descending if descending else usual.nulls_first_ascending
    if ordering.nulls_first is not None:
        nulls_first = ordering.nulls_first
    return SortKey(value, descending, nulls_first)


def bind_key(node: syntax.Expression, outputs: list[Entry], scope: Scope) -> Expression:
    """A key of ORDER BY or DISTINCT ON. A bare name means an output before it means an input."""
    if isinstance(node, syntax.Position):
        node = syntax.Number(node.span, str(node.number))
    if output := by_ordinal(node, outputs, scope):
        return output.expression
    match node:
        case _ if speaks_clickhouse():
            pass  # where an alias goes before a column anyway
        case syntax.Number() | syntax.Constant():
            message = f"a constant has no effect in {scope.clause.name}"
            raise scope.context.error(f"{message}. Name a column, or give its number", node)
        case syntax.Name(parts=(name,)):
            if alias := scope.aliases.get(name.lower()):
                return alias.expression
            named = {each.expression for each in outputs if each.name.lower() == name.lower()}
            if len(named) == 1:
                return named.pop()
    return expressions.bind(node, scope)


def bind_key_list(
    nodes: tuple[syntax.Expression, ...], outputs: list[Entry], scope: Scope
) -> list[Expression]:
    expansions = [each for node in nodes for each in stars.expand(node, scope)]
    return [bind_key(each.expression, outputs, scope) for each in expansions]


def by_ordinal(node: syntax.Expression, outputs: list[Entry], scope: Scope) -> Entry | None:
    """The output that an integer stands for. None for any other expression."""
    if not isinstance(node, syntax.Number):
        return None
    number = literals.bind_number(node.text)
    if not number.type.is_integer:
        return None
    if not 1 <= number.value <= len(outputs):
        message = f"{scope.clause.name} {node.text} is not among the columns, 1 to {len(outputs)}"
        raise scope.context.error(message, node)
    return outputs[int(number.value) - 1]


def percentage(node: syntax.Expression | None, context: Context, clause: str) -> float | None:
    percent: float | None = amount(node, types.DOUBLE, context, clause)
    if node and percent is not None and not percent <= 100:
        raise context.error(f"{clause} cannot be more than 100%", node)
    return percent


def amount(node: syntax.Expression | None, type_: Type, context: Context, clause: str) -> Any:
    """A number of this type that is not negative, or None."""
    if node is None:
        return None
    value = expressions.evaluate(node, context, clause)
    try:
        cast = functions.cast_to(value, type_)
    except Error:
        raise context.error(f"{clause} needs a number, and this is {value.type}", node) from None
    number = expressions.fold(cast, node, context).value
    if number is not None and number < 0:
        raise context.error(f"{clause} cannot be negative", node)
    return number
