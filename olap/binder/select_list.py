"""Bind a select list: name its columns, and make its aliases known."""

from collections.abc import Sequence

from olap.binder import expressions, stars, unnesting
from olap.binder.namespace import Entry
from olap.binder.scope import Scope
from olap.errors import Error
from olap.functions.surroundings import speaks_clickhouse
from olap.late import on_first_use
from olap.sql import syntax
from olap.sql.unparse import column_name

with on_first_use():
    from olap.binder import names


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
        if speaks_clickhouse():
            entries = _with_tables_in_repeats(entries)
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
        return [Entry(alias or _name(value, scope), expressions.bind(value, scope), "")]
    return entries if alias is None else [Entry(alias, each.expression, "") for each in entries]


def _name(value: syntax.Expression, scope: Scope) -> str:
    """In ClickHouse's dialect a call is named as it was written, such as `count()`."""
    if isinstance(value, syntax.Call) and speaks_clickhouse():
        written = scope.context.source[slice(*value.span)]
        if written.lower().startswith(f"{value.name}("):
            return written
    return column_name(value)


def _with_tables_in_repeats(entries: Sequence[Entry]) -> list[Entry]:
    first = {each.name: each for each in reversed(entries)}
    return [e if first[e.name] is e else e._replace(name=f"{e.table}.{e.name}") for e in entries]
