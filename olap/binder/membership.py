"""Bind IN with a list of values, and ClickHouse's IN with whatever stands on its right."""

from collections.abc import Sequence

from olap import functions, types
from olap.binder import expressions, names, subqueries
from olap.binder.scope import Scope
from olap.functions.higher_order import fields_of
from olap.plan.expressions import FALSE, Expression, Literal, Or
from olap.sql import syntax
from olap.sql.queries import select_all
from olap.types import Kind

_LISTINGS = ("row", "tuple", "list_value", "array")


def bind_in_list(value: Expression, items: Sequence[Expression]) -> Expression:
    test = functions.bind_in(value, items)
    if isinstance(test, Or):
        expressions.refuse_volatile(value, "IN with items that are not constant")
    return test


def bind_in_value(node: syntax.InValue, scope: Scope) -> Expression:
    container = _meant(node.container, scope)
    if isinstance(container, syntax.Subquery):
        test = syntax.AnyComparison(
            node.span, node.value, "=", container.query, is_global=node.is_global
        )
        return subqueries.bind_any(test, scope)
    value = expressions.bind(node.value, scope)
    if isinstance(container, syntax.Call) and container.name in _LISTINGS:
        items = expressions.bind_all(container.arguments, scope)
        if items and _depth(value.type) > max(_depth(item.type) for item in items):
            items = [expressions.bind(container, scope)]  # `(a, b) IN (1, 2)`
    else:
        whole = expressions.bind(container, scope)
        if (found := _items_of(whole, value)) is None:
            return functions.bind_written_call("has", [whole, value])
        items = found
    return bind_in_list(value, items) if items else FALSE


def _meant(container: syntax.Expression, scope: Scope) -> syntax.Expression:
    """A name may be that of a table, or of a subquery with any number of rows."""
    if not isinstance(container, syntax.Name):
        return container
    named = scope.context.named_values.get(container.parts[0])
    if isinstance(named, syntax.Subquery):
        return named
    if names.pin(container, scope) is not None:
        return container
    return syntax.Subquery(
        container.span, select_all(syntax.NamedTable(container.span, container.parts))
    )


def _items_of(whole: Expression, value: Expression) -> list[Expression] | None:
    """None for an array that differs from row to row."""
    if _depth(whole.type) <= _depth(value.type):
        return [whole]
    if whole.type.kind is Kind.STRUCT:
        return [functions.constant(each) or each for each in fields_of(whole)]
    known = functions.constant(whole)
    if known is None:
        return None
    return [Literal(each, whole.type.element) for each in known.value or ()]


def _depth(type_: types.Type) -> int:
    return 1 + max(_depth(field.type) for field in type_.fields) if type_.fields else 0
