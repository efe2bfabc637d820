"""Add, drop or rename a field of a STRUCT that lies at any depth in a column.

The change is made as SQL text, so that the column's DEFAULT can be given the same treatment as its
rows and still be stored.
"""

from collections.abc import Sequence
from typing import NamedTuple

from olap.errors import ProgrammingError
from olap.formats.arguments import unknown
from olap.keywords import quoted
from olap.sql.syntax_alterations import AddField, DropField, FieldChange
from olap.statements.column_definitions import define_column, with_expression
from olap.statements.context import Context
from olap.types import Field, Kind, Type


class Reshaping(NamedTuple):
    type: Type
    function: str  # a lambda from the old value to one that can be cast to `type`

    def of(self, value: str) -> str:
        return f"list_transform([{value}], {self.function})[1]"


def reshaping(context: Context, type_: Type, change: FieldChange) -> Reshaping | None:
    """For the type of the path's column. None if IF [NOT] EXISTS leaves nothing to do."""
    return _at(context, type_, change.path.parts[1:], change)


def _at(
    context: Context, type_: Type, path: Sequence[str], change: FieldChange
) -> Reshaping | None:
    if not path:
        return _of_struct(context, type_, change)
    if type_.kind in (Kind.LIST, Kind.ARRAY):
        _place(["element"], path[0], change)
        inner = _at(context, type_.element, path[1:], change)
        return inner and _of_elements(type_, inner, "list_transform(v, {})")
    if type_.kind is Kind.MAP:
        inner = _at(context, type_.fields[0].type, path, change)
        entries = "map_from_entries(list_transform(map_entries(v), {}))"
        return inner and _of_elements(type_, inner, entries)
    members = _members(type_, change)
    place = _place([field.name for field in type_.fields], path[0], change)
    field, value = members[place]
    inner = _at(context, field.type, path[1:], change)
    if inner is None:
        return None
    members[place] = Field(field.name, inner.type), inner.of(value)
    return _packing(type_, members)


def _of_elements(type_: Type, inner: Reshaping, template: str) -> Reshaping:
    changed = type_._replace(fields=(Field(type_.fields[0].name, inner.type),))
    return Reshaping(changed, "lambda v: " + template.format(inner.function))


def _of_struct(context: Context, type_: Type, change: FieldChange) -> Reshaping | None:
    members = _members(type_, change)
    names = [field.name for field in type_.fields]
    taken = {name.lower() for name in names}
    if isinstance(change, AddField):
        new = change.field
        if new.name.lower() in taken and change.if_not_exists:
            return None
        if (
            new.not_null
            or new.constraints
            or new.codecs
            or new.generated
            or new.ttl
            or new.comment
            or new.role != "DEFAULT"
        ):
            raise ProgrammingError("a field has a type and perhaps a DEFAULT, and nothing else")
        column = with_expression(context, define_column(context, new, 0), new, [])
        value = f"({column.default.text})" if column.default else "NULL"
        members.append((Field(column.name, column.type), value))
    elif isinstance(change, DropField):
        if change.field.lower() not in taken and change.if_exists:
            return None
        del members[_place(names, change.field, change)]
        if not members:
            raise ProgrammingError(f'cannot drop "{change.field}", the only field of its STRUCT')
    else:
        place = _place(names, change.field, change)
        members[place] = Field(change.new_name, type_.fields[place].type), members[place][1]
    if len({field.name.lower() for field, _ in members}) < len(members):
        raise ProgrammingError(f"{_written(change)} already has a field of that name")
    return _packing(type_, members)


def _members(type_: Type, change: FieldChange) -> list[tuple[Field, str]]:
    """Each field, and the text that reads it."""
    if type_.kind is not Kind.STRUCT or not all(field.name for field in type_.fields):
        raise ProgrammingError(f"{_written(change)} leads to {type_}, which has no named fields")
    return [(field, f"(v).{quoted(field.name)}") for field in type_.fields]


def _packing(type_: Type, members: Sequence[tuple[Field, str]]) -> Reshaping:
    values = ", ".join(f"{quoted(field.name)} := {value}" for field, value in members)
    changed = type_._replace(fields=tuple([field for field, _ in members]))
    return Reshaping(changed, f"lambda v: CASE WHEN v IS NOT NULL THEN struct_pack({values}) END")


def _place(names: Sequence[str], name: str, change: FieldChange) -> int:
    lowered = [each.lower() for each in names]
    if name.lower() not in lowered:
        raise unknown(f"in {_written(change)} there is no field", name, names)
    return lowered.index(name.lower())


def _written(change: FieldChange) -> str:
    return '"' + ".".join(change.path.parts) + '"'
