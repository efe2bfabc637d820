"""Bind a select list: name its columns, and make its aliases known."""

from collections.abc import Sequence

from olap.binder import expressions, names, stars, unnesting
from olap.binder.namespace import Entry
from olap.binder.scope import Scope
from olap.errors import Error
from olap.sql import syntax
from olap.sql.unparse import column_name


def bind_select_list(items: Sequence[syntax.SelectItem], scope: Scope) -> list[Entry]:
    outputs: list[Entry] = []
    for item in items:
        try:
            if scope.own_aliases and item.alias in scope.own_aliases.written:
                value = scope.own_aliases.value_of(item.alias, scope)
                assert value is not None
                outputs.append(Entry(item.alias, value, ""))
                continue
            for expansion in stars.expand(item.expression, scope):
                entries = _bind_item(expansion.expression, expansion.name(item.alias), scope)
                if item.alias is not None and scope.own_aliases is None:
                    scope.aliases.update((entry.name.lower(), entry) for entry in entries)
                outputs += entries
        except Error as error:
            error.at(scope.context.source, *item.expression.span)
            raise
    if not outputs:
        raise scope.context.error("every column is excluded", items[0].expression)
    return outputs


def _bind_item(value: syntax.Expression, alias: str | None, scope: Scope) -> list[Entry]:
    if isinstance(value, syntax.Star):
        entries = stars.expand_star(value, scope)
    elif isinstance(value, syntax.Name | syntax.Resolved):
        entries = [names.resolve(value, scope)]
    elif isinstance(value, syntax.Position):
        entries = [names.resolve_position(value, scope)]
    elif isinstance(value, syntax.Call) and value.name in unnesting.NAMES:
        return unnesting.bind_unnest_item(value, alias, scope)
    elif isinstance(value, syntax.Call) and value.name == "untuple":
        return unnesting.bind_untuple(value, alias, scope)
    else:
        scope.item_alias = alias
        return [Entry(alias or column_name(value), expressions.bind(value, scope), "")]
    return entries if alias is None else [Entry(alias, each.expression, "") for each in entries]
