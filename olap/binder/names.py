"""Find what a name or a star means.

In each scope from the inside out, a name is tried as a lambda's parameter, as a table's column,
as a column with fields after it, as an alias of the select list (also `alias.name`), and as a
whole table. In ClickHouse's dialect an alias goes before a column.
"""

from typing import NamedTuple

from olap.binder import aliases, expressions
from olap.binder.namespace import Entry, ambiguous_table, did_you_mean
from olap.binder.scope import Scope
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.functions import bind_call, bind_field, bind_struct, bind_written_call
from olap.functions.higher_order import transform
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import Column, Expression
from olap.sql import syntax
from olap.types import Kind

# Functions that are called without parentheses, unless a column has the name.
BARE_FUNCTIONS = frozenset(
    [
        *("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"),
        *("current_catalog", "current_role", "current_schema", "current_user", "session_user"),
        "user",
    ]
)
_SUBCOLUMNS = {
    (Kind.LIST, "size0"): "length",
    (Kind.VARCHAR, "size"): "length",
    (Kind.MAP, "size0"): "length",
    (Kind.MAP, "keys"): "map_keys",
    (Kind.MAP, "values"): "map_values",
}
_LONGEST_TABLE_NAME = 3  # database.schema.table


class _Found(NamedTuple):
    entry: Entry
    fields: tuple[str, ...]  # the rest of the name
    owner: Scope


def resolve(name: syntax.Name | syntax.Resolved, scope: Scope) -> Entry:
    try:
        found = name.meaning if isinstance(name, syntax.Resolved) else _locate(name.parts, scope)
        if found is None:
            assert isinstance(name, syntax.Name)
            return _without_column(name.parts, scope)
        entry: Entry
        entry, fields, owner = found
        if owner is not scope:
            owner.lent.append(entry.expression)
        if owner.clause.allows_aggregates and isinstance(entry.expression, Column):
            owner.mentions.setdefault(entry.expression, name)
        if isinstance(name, syntax.Resolved) and (what := owner.forbidden_in(entry.expression)):
            raise ProgrammingError(f"{what} cannot be used in {owner.clause.name}")
        for part in fields:
            entry = Entry(part, bind_part(entry.expression, part), entry.table)
        return entry
    except Error as error:
        raise error.at(scope.context.source, *name.span) from None


def bind_part(value: Expression, name: str) -> Expression:
    """A struct's field, or one of ClickHouse's subcolumns."""
    kind = value.type.kind
    has_field = kind is Kind.STRUCT and any(
        f.name.lower() == name.lower() for f in value.type.fields
    )
    if has_field or not speaks_clickhouse():
        return bind_field(value, name)
    if name == "null":
        return bind_call("is_null", [value])
    if function := _SUBCOLUMNS.get((kind, name)):
        return bind_written_call(function, [value])
    if kind in (Kind.LIST, Kind.ARRAY):
        return transform(value, lambda element, _: bind_part(element, name))
    if kind is Kind.MAP:
        raise ProgrammingError(f'a map has no subcolumn "{name}"')
    return bind_field(value, name)


def pin(name: syntax.Name, scope: Scope) -> syntax.Resolved | None:
    """Syntax that means, wherever it is put, what the name means here, if it means anything."""
    found = _locate(name.parts, scope)
    return found and syntax.Resolved(name.span, name.parts[-1], found)


def pinned(entry: Entry, scope: Scope, place: syntax.Node) -> syntax.Resolved:
    return syntax.Resolved(place.span, entry.name, _Found(entry, (), scope))


def _locate(parts: tuple[str, ...], scope: Scope) -> _Found | None:
    for owner in scope.chain():
        if owner.parameters and (value := owner.parameters.get(parts[0].lower())):
            return _Found(Entry(parts[0], value, ""), parts[1:], owner)
        if found := _find(parts, owner):
            return _Found(found[0], parts[found[1] :], owner)
        if owner is scope and (value := aliases.inherited(parts[0], scope)):
            return _Found(Entry(parts[0], value, ""), parts[1:], scope)
    return None


def _without_column(parts: tuple[str, ...], scope: Scope) -> Entry:
    name = parts[-1].lower()
    if len(parts) == 1 and name in BARE_FUNCTIONS:
        own = scope.context.environment.catalog.own_call(name, [])
        return Entry(parts[0], own or bind_call(name, []), "")
    if name == "rowid":
        raise NotSupportedError("the pseudo-column rowid is not supported")
    raise _not_found(parts, scope)


def _find(parts: tuple[str, ...], scope: Scope) -> tuple[Entry, int] | None:
    """The entry that the first parts name, and how many parts that takes."""
    namespace = scope.namespace
    for length in range(min(len(parts) - 1, _LONGEST_TABLE_NAME), 0, -1):
        if entry := namespace.find_qualified(parts[:length], parts[length]):
            return entry, length + 1
        # A field of a Nested is a column, with a dot in its name.
        if entry := namespace.find_qualified(parts[:length], ".".join(parts[length:])):
            return entry, len(parts)
    if len(parts) > 1 and (entry := namespace.find(".".join(parts[:2]))):
        return entry, 2
    if scope.own_aliases and (value := scope.own_aliases.value_of(parts[0], scope)):
        return Entry(parts[0], value, ""), 1
    alias = _alias(parts[0], scope)
    column = namespace.find(parts[0])
    ungrouped = column and scope.groups is not None and column.expression not in scope.groups
    if alias and (column is None or ungrouped):
        column = _reused(alias, scope)
    if column and (len(parts) == 1 or _has_parts(column.expression)):
        return column, 1
    if len(parts) > 1 and parts[0].lower() == "alias" and (alias := _alias(parts[1], scope)):
        return _reused(alias, scope), 2
    if relations := namespace.relations_called(parts):
        if len(relations) > 1:
            raise ambiguous_table(parts[-1])
        entries = [entry for entry in relations[0].entries if entry.listed]
        row = bind_struct([each.name for each in entries], [each.expression for each in entries])
        return Entry(parts[-1], row, ""), len(parts)
    return None


def _has_parts(value: Expression) -> bool:
    return value.type.kind in (Kind.STRUCT, Kind.MAP) or speaks_clickhouse()


def _alias(name: str, scope: Scope) -> Entry | None:
    """An alias of the select list, unless it holds what this clause cannot use."""
    alias = scope.aliases.get(name.lower())
    return None if alias is None or scope.forbidden_in(alias.expression) else alias


def _reused(alias: Entry, scope: Scope) -> Entry:
    # A key of the groups is computed once, however often it is named.
    if scope.clause.name != "GROUP BY" and alias.expression not in (scope.groups or ()):
        expressions.refuse_volatile(alias.expression, "an alias that is used again")
    return alias


def _not_found(parts: tuple[str, ...], scope: Scope) -> ProgrammingError:
    namespaces = [each.namespace for each in scope.chain()]
    relations = [relation for namespace in namespaces for relation in namespace.relations]
    if len(parts) == 1:
        name = parts[0]
        if alias := scope.aliases.get(name.lower()):
            what = scope.forbidden_in(alias.expression)
            return ProgrammingError(f'"{name}" is {what}, which {scope.clause.name} cannot use')
        known = [entry.name for namespace in namespaces for entry in namespace.entries]
        hint = did_you_mean(name, known + [alias.name for alias in scope.aliases.values()])
        if len(relations) == 1:
            return ProgrammingError(f'table "{relations[0].name}" has no column "{name}"{hint}')
        return ProgrammingError(f'there is no column "{name}"{hint}')
    for length in range(1, len(parts)):
        for relation in relations:
            if relation.is_called(parts[:length]):
                name = parts[length]
                hint = did_you_mean(name, [entry.name for entry in relation.entries])
                return ProgrammingError(f'table "{relation.name}" has no column "{name}"{hint}')
    if column := scope.namespace.find(parts[0]):
        type_ = column.expression.type
        return ProgrammingError(f'column "{column.name}" is {type_}, which has no fields')
    hint = did_you_mean(parts[0], [relation.name for relation in relations])
    return ProgrammingError(f'the FROM clause has no table "{".".join(parts[:-1])}"{hint}')


def resolve_position(position: syntax.Position, scope: Scope) -> Entry:
    entries = [entry for entry in scope.namespace.entries if entry.listed]
    if not 1 <= position.number <= len(entries):
        message = f"there is no column #{position.number}: the FROM clause has {len(entries)}"
        raise scope.context.error(message, position)
    return entries[position.number - 1]


def star_entries(star: syntax.Star, scope: Scope) -> list[Entry]:
    """The columns of `*`, `table.*` or `struct.*`, before any are excluded or changed."""
    namespace = scope.namespace
    if not namespace.relations:
        raise scope.context.error("* needs a FROM clause", star)
    if not star.qualifier:
        return [entry for entry in namespace.entries if entry.listed]
    if relations := namespace.relations_called(star.qualifier):
        if len(relations) > 1:
            raise ambiguous_table(star.qualifier[-1]).at(scope.context.source, *star.span)
        return [entry for entry in relations[0].entries if entry.listed]
    if _find(star.qualifier, scope) is None:
        raise _not_found((*star.qualifier, "*"), scope).at(scope.context.source, *star.span)
    struct = resolve(syntax.Name(star.span, star.qualifier), scope)
    type_ = struct.expression.type
    if type_.kind is not Kind.STRUCT:
        raise scope.context.error(f'column "{struct.name}" is {type_}, which has no fields', star)
    return [
        Entry(name, bind_field(struct.expression, name), struct.name) for name, _ in type_.fields
    ]
