"""Bind a select list: expand its stars, name its columns, and make its aliases known."""

from olap.binder import expressions, names
from olap.binder.namespace import Entry, did_you_mean
from olap.binder.scope import Scope
from olap.sql import syntax
from olap.sql.unparse import unparse


def bind_select_list(node: syntax.Select, scope: Scope) -> list[Entry]:
    outputs: list[Entry] = []
    for item in node.items:
        value = item.expression
        if isinstance(value, syntax.Star):
            entries = expand_star(value, scope)
        elif isinstance(value, syntax.Name):
            entries = [names.resolve(value, scope)]
        elif isinstance(value, syntax.Position):
            entries = [names.resolve_position(value, scope)]
        else:
            bound = expressions.bind(value, scope)
            entries = [Entry(item.alias or unparse(value), bound, "")]
        if item.alias is not None:
            entries = [Entry(item.alias, entry.expression, "") for entry in entries]
            scope.aliases.update((item.alias.lower(), entry) for entry in entries)
        outputs += entries
    if not outputs:
        raise scope.context.error("every column is excluded", node.items[0].expression)
    return outputs


def expand_star(star: syntax.Star, scope: Scope) -> list[Entry]:
    entries = names.star_entries(star, scope)
    if not (star.exclude or star.replace or star.rename):
        return entries
    changed: set[int] = set()

    def places(name: syntax.Name) -> list[int]:
        *table, column = map(str.lower, name.parts)
        found = [
            place
            for place, entry in enumerate(entries)
            if entry.name.lower() == column and table[-1:] in ([], [entry.table.lower()])
        ]
        if not found and not (table and scope.namespace.find_qualified(table, column)):
            hint = did_you_mean(column, [entry.name for entry in entries])
            raise scope.context.error(f'* has no column "{".".join(name.parts)}"{hint}', name)
        if changed.intersection(found):
            raise scope.context.error(f'column "{name.parts[-1]}" is listed twice after *', name)
        changed.update(found)
        return found

    kept = dict(enumerate(entries))
    for name in star.exclude:
        for place in places(name):
            del kept[place]
        if len(name.parts) > 1 and not star.qualifier:
            _refuse_half_of_key(name, star, scope)
    for name, value in star.replace:
        replacement = Entry(name.parts[-1], expressions.bind(value, scope), "")
        kept.update(dict.fromkeys(places(name), replacement))
    for name, new_name in star.rename:
        for place in places(name):
            kept[place] = entries[place]._replace(name=new_name)
    return list(kept.values())


def _refuse_half_of_key(name: syntax.Name, star: syntax.Star, scope: Scope) -> None:
    """Excluding only the shown half of a USING key would have to bring out the hidden half."""
    *_, table, column = map(str.lower, name.parts)
    shown = {(each.table.lower(), each.name.lower()) for each in scope.namespace.entries}
    excluded = {tuple(map(str.lower, each.parts[-2:])) for each in star.exclude}
    halves = {(r.name.lower(), column) for r in scope.namespace.relations if column in r.by_name}
    if (table, column) in shown and halves - shown - excluded:
        raise scope.context.unsupported("excluding one side of a USING column", name)
