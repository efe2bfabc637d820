"""`SETTINGS additional_table_filters`: conditions on tables, wherever the query reads them."""

from collections.abc import Sequence

from olap.binder import expressions, subqueries
from olap.binder.namespace import BoundSource
from olap.binder.scope import Clause, Context, Scope
from olap.plan.expressions import conjuncts
from olap.sql import syntax

_FILTER = Clause("additional_table_filters")


def declare(filters: Sequence[syntax.TableFilter], context: Context) -> Context:
    return (
        context._replace(table_filters=(*context.table_filters, *filters)) if filters else context
    )


def filtered(rows: BoundSource, node: syntax.Source, context: Context) -> BoundSource:
    """A filter names its table as the query does, or by its alias."""
    table = node.source if isinstance(node, syntax.Aliased) else node
    if not isinstance(table, syntax.NamedTable):
        return rows
    alias = node.name if isinstance(node, syntax.Aliased) else table.parts[-1]
    names = {alias, table.parts[-1], ".".join(table.parts), f"default.{'.'.join(table.parts)}"}
    plan = rows.plan
    for each in context.table_filters:
        if each.table in names:
            own = context._replace(source=each.text, table_filters=(), outer=None, named_values={})
            scope = Scope(own, rows.namespace, _FILTER)
            condition = expressions.bind_condition(each.condition, scope)
            plan = subqueries.filtered(plan, conjuncts(condition), scope)
    return rows._replace(plan=plan)
