"""Expand what stands for several columns: `*`, COLUMNS and UNPACK."""

import re
from typing import NamedTuple

from olap import functions, types
from olap.binder import expressions
from olap.binder.namespace import Entry, Namespace, did_you_mean
from olap.binder.scope import Clause, Scope
from olap.errors import ProgrammingError
from olap.functions.surroundings import speaks_clickhouse
from olap.late import on_first_use
from olap.plan.expressions import Literal
from olap.sql import syntax
from olap.sql.walking import map_parts, nodes_in

with on_first_use():
    from olap.binder import names

_GROUP_REFERENCE = re.compile(r"\\(.?)")


class Expansion(NamedTuple):
    expression: syntax.Expression
    column: str | None = None  # the column that COLUMNS stands for in it
    match: re.Match[str] | None = None  # of that name, if a pattern chose it

    def name(self, alias: str | None) -> str | None:
        """In an alias, `\\0` is the column's name, and `\\1` a group of the pattern."""
        column, match = self.column, self.match
        if alias is None or column is None:
            return alias or column

        def group(reference: re.Match[str]) -> str:
            if reference[1] in ("0", "\\"):
                return column if reference[1] == "0" else "\\"
            if match is None or not reference[1].isdigit() or int(reference[1]) > match.re.groups:
                raise ProgrammingError(f"the pattern of COLUMNS has no group {reference[0]}")
            return match[int(reference[1])] or ""

        return _GROUP_REFERENCE.sub(group, alias) or column


def expand(node: syntax.Expression, scope: Scope) -> list[Expansion]:
    """The expression once for each column of the COLUMNS in it, or else just once."""
    if type(node) is syntax.Name:
        return [Expansion(node)]
    several = (syntax.Columns, syntax.Unpack)
    found = [each for each in nodes_in(node, (syntax.Query, *several)) if type(each) in several]
    if not found:
        return [Expansion(node)]
    if isinstance(node, syntax.Unpack):
        raise scope.context.error("UNPACK can only be among the arguments of a call", node)
    chosen = [each for each in found if isinstance(each, syntax.Columns)]
    if not chosen:
        return [Expansion(_filled(node, None, scope))]
    if len(set(chosen)) > 1:
        raise scope.context.error("every COLUMNS in one expression must be the same", node)
    return [
        Expansion(_filled(node, names.pinned(entry, scope, chosen[0]), scope), entry.name, match)
        for entry, match in _choose(chosen[0], scope)
    ]


def _filled(
    node: syntax.Expression, column: syntax.Resolved | None, scope: Scope
) -> syntax.Expression:
    def fill(part: syntax.Node) -> syntax.Node:
        if isinstance(part, syntax.Columns):
            return column or part
        if isinstance(part, syntax.Query):
            return part
        is_list = (
            isinstance(part, syntax.Call | syntax.InList) or getattr(part, "symbol", "") == "ARRAY"
        )
        return map_parts(part, spliced if is_list else fill)

    def spliced(part: syntax.Node) -> syntax.Node | tuple[syntax.Node, ...]:
        if not isinstance(part, syntax.Unpack):
            return fill(part)
        value = part.value
        if isinstance(value, syntax.Star):
            value = syntax.Columns(value.span, value)
        return tuple([each.expression for each in expand(value, scope)])

    result = fill(node)
    assert isinstance(result, syntax.Expression)
    return result


def _choose(node: syntax.Columns, scope: Scope) -> list[tuple[Entry, re.Match[str] | None]]:
    entries = expand_star(node.star, scope)
    selector = node.selector
    if isinstance(selector, syntax.Lambda):
        entries = [entry for entry in entries if _passes(entry.name, selector, scope)]
    elif selector is not None:
        choice = expressions.evaluate(_with_names(selector, scope), scope.context, "COLUMNS")
        if choice.type == types.VARCHAR and choice.value is not None:
            return _matching(entries, choice.value)
        entries = _listed(entries, choice)
    if not entries:
        raise scope.context.error("COLUMNS chooses no column", node)
    return [(entry, None) for entry in entries]


def _with_names(node: syntax.Expression, scope: Scope) -> syntax.Expression:
    """Inside COLUMNS, a star is the list of the columns' names."""

    def change(part: syntax.Node) -> syntax.Node:
        if not isinstance(part, syntax.Star):
            return part if isinstance(part, syntax.Query) else map_parts(part, change)
        listed = [syntax.Constant(part.span, entry.name) for entry in expand_star(part, scope)]
        return syntax.Call(part.span, "list_value", tuple(listed))

    return map_parts(node, change)


def _passes(name: str, test: syntax.Lambda, scope: Scope) -> bool:
    if len(test.parameters) != 1:
        raise scope.context.error("the lambda of COLUMNS takes one name", test)
    own = Scope(scope.context._replace(outer=None), Namespace(), Clause("COLUMNS"))
    own.parameters = {test.parameters[0].lower(): Literal(name, types.VARCHAR)}
    condition = functions.cast_to(expressions.bind(test.body, own), types.BOOLEAN)
    return bool(expressions.fold(condition, test, scope.context).value)


def _matching(entries: list[Entry], pattern: str) -> list[tuple[Entry, re.Match[str] | None]]:
    try:
        matches = [(entry, re.search(pattern, entry.name)) for entry in entries]
    except re.error as error:
        raise ProgrammingError(f"the pattern of COLUMNS is not valid: {error}") from None
    if not any(match for _, match in matches):
        raise ProgrammingError(f"no column's name matches '{pattern}'")
    return [(entry, match) for entry, match in matches if match]


def _listed(entries: list[Entry], choice: Literal) -> list[Entry]:
    if choice.type != types.list_of(types.VARCHAR) or None in (choice.value or [None]):
        raise ProgrammingError("COLUMNS takes *, a pattern, a lambda or a list of names")
    known = [entry.name.lower() for entry in entries]
    for name in choice.value:
        if name.lower() not in known:
            raise ProgrammingError(f'there is no column "{name}"{did_you_mean(name, known)}')
    if speaks_clickhouse():
        return [entries[known.index(name.lower())] for name in choice.value]
    wanted = {name.lower() for name in choice.value}
    return [entry for entry in entries if entry.name.lower() in wanted]


def expand_star(star: syntax.Star, scope: Scope) -> list[Entry]:
    entries = names.star_entries(star, scope)
    if not (star.exclude or star.replace or star.rename):
        return entries
    changed: set[int] = set()

    def places(name: syntax.Name) -> list[int]:
        *table, column = map(str.lower, name.parts)
        exact = scope.namespace.find_qualified(table, column) if table[1:] else None
        found = [
            place
            for place, entry in enumerate(entries)
            if entry.name.lower() == column
            and table[-1:] in ([], [entry.table.lower()])
            and exact in (None, entry)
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
