"""Bind ORDER BY, LIMIT and OFFSET."""

from olap import functions, types
from olap.binder import expressions, literals, select_list
from olap.binder.namespace import Entry
from olap.binder.scope import Context, Scope
from olap.errors import Error
from olap.plan.expressions import Expression, Literal
from olap.plan.nodes import Limit, Plan, SortKey
from olap.sql import syntax


def bind_order(
    orderings: tuple[syntax.Ordering, ...], outputs: list[Entry], scope: Scope
) -> list[SortKey]:
    keys = []
    for ordering in orderings:
        node = ordering.expression
        if node == syntax.Star(node.span):
            values = [output.expression for output in outputs]
        elif isinstance(node, syntax.Star):
            values = [entry.expression for entry in select_list.expand_star(node, scope)]
        else:
            values = [bind_key(node, outputs, scope)]
        keys += [SortKey(each, ordering.descending, bool(ordering.nulls_first)) for each in values]
    return keys


def bind_key(node: syntax.Expression, outputs: list[Entry], scope: Scope) -> Expression:
    """A key of ORDER BY or DISTINCT ON. A bare name means an output before it means an input."""
    if isinstance(node, syntax.Position):
        node = syntax.Number(node.span, str(node.number))
    if output := by_ordinal(node, outputs, scope):
        return output.expression
    match node:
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


def limited(plan: Plan, node: syntax.Query, context: Context) -> Plan:
    count = _row_count(node.limit, context, "LIMIT")
    offset = _row_count(node.offset, context, "OFFSET")
    return plan if count is None and not offset else Limit(plan, count, offset or 0)


def _row_count(node: syntax.Expression | None, context: Context, clause: str) -> int | None:
    if node is None:
        return None
    value: Literal = expressions.evaluate(node, context, clause)
    try:
        cast = functions.cast_to(value, types.BIGINT)
    except Error:
        raise context.error(f"{clause} needs a number, and this is {value.type}", node) from None
    count: int | None = expressions.fold(cast, node, context).value
    if count is not None and count < 0:
        raise context.error(f"{clause} cannot be negative", node)
    return count
