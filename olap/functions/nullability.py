"""Where ClickHouse's type of an expression would say Nullable.

Our types do not say, and any value may be NULL. But what stands in for a missing element depends
on it: NULL in an Array(Nullable(T)), and T's default in an Array(T). So binding works it out from
declarations, literals and calls. It is no promise about the values, and nothing after binding may
rely on it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from olap.functions.registry import Nulls
from olap.functions.surroundings import speaks_clickhouse
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import constant, zero_of
from olap.plan.expressions import Call, Case, Cast, Coalesce, Column, Expression, Literal, operands
from olap.sql.syntax import TypeName
from olap.sql.type_spelling import WRAPPERS, named, says_nullable, type_spelling
from olap.types import INTEGER, VARCHAR, Kind, Type, list_of

# Paths through `Type.fields`: () is the value, (0,) a list's element and (0, 1) a map's value.
Places: TypeAlias = frozenset[tuple[int, ...]]

NOWHERE: Places = frozenset()
ITSELF: Places = frozenset([()])

# The calls that give an element or a map's value, or else their third argument.
ELEMENT_OR, VALUE_OR = "(element or)", "(value or)"

# Stands for its first argument. The second is a list of the paths at which that is Nullable.
_MARK = declare_unspelled("(nullable)", lambda bound: bound.arguments[0], Nulls.SKIPPED)
_NAMED = declare_unspelled("(named)", lambda bound: bound.arguments[0], Nulls.PROPAGATED)
_CONDITION = "UInt8"
_TESTS = frozenset(["=", "<>", "<", "<=", ">", ">=", "in", "is_null", "is_not_null"])


def column_with(name: str, type_: Type, places: Places) -> Column:
    return Column(name, type_, nullable_places=places)


def column_for(name: str, value: Expression) -> Column:
    """A new column that is to hold the value."""
    spelling = _CONDITION if speaks_clickhouse() and is_condition(value) else spelling_of(value)
    return Column(name, value.type, nullable_places=nullable_places(value), spelling=spelling)


def is_condition(value: Expression) -> bool:
    """Whether a BOOLEAN would be a UInt8 in ClickHouse: it is neither a Bool nor made of one."""
    pending = [value]
    while pending and value.type.kind is Kind.BOOLEAN:
        node = pending.pop()
        if isinstance(node, Literal | Cast) or (
            isinstance(node, Column) and node.spelling != _CONDITION
        ):
            return False
        if not (isinstance(node, Call) and node.name in _TESTS):
            parts = (
                [then for _, then in node.branches] if isinstance(node, Case) else operands(node)
            )
            parts = [each.argument if isinstance(each, Cast) else each for each in parts]
            pending += [each for each in parts if each.type.contains(Kind.BOOLEAN)]
    return value.type.kind is Kind.BOOLEAN


def named_as(value: Expression, spelling: str) -> Expression:
    """The same value, for which `toTypeName` gives this."""
    return Call(_NAMED, (value, Literal(spelling, VARCHAR)), value.type)


def spelling_of(value: Expression) -> str:
    """The name that the value's type was given, if that is known."""
    if isinstance(value, Call) and value.name == _NAMED:
        return str(constant(value.arguments[1]))
    return value.spelling if isinstance(value, Column) else ""


def column_for_element(name: str, items: Expression) -> Column:
    return column_with(name, items.type.element, within(nullable_places(items), 0))


def written_places(node: TypeName) -> Places:
    """Those of a type as it was written in ClickHouse's dialect."""
    if node.name in WRAPPERS and node.members:
        return written_places(node.members[-1][1]) | (ITSELF if says_nullable(node) else NOWHERE)
    places = _of_fields(written_places(member) for _, member in node.members)
    return _under(places, 0) if node.name in ("MAP", "Nested") else places


def marked(value: Expression, places: Places) -> Expression:
    """The same value, which from now on counts as Nullable in just these places."""
    if nullable_places(value) == places:
        return value
    return Call(
        _MARK, (value, Literal(tuple(sorted(places)), list_of(list_of(INTEGER)))), value.type
    )


def spelled(type_: Type, places: Places, flat: Callable[[Type], str] = type_spelling) -> str:
    """The type in ClickHouse's words, with Nullable in these places."""
    if not type_.is_nested:
        name = flat(type_)
        return f"Nullable({name})" if places and not name.startswith("AggregateFunction") else name
    if type_.kind is Kind.MAP:
        key, value = [field.type for field in type_.element.fields]
        return f"Map({spelled(key, NOWHERE, flat)}, {spelled(value, within(places, 0, 1), flat)})"
    if type_.kind is not Kind.STRUCT:
        return f"Array({spelled(type_.element, within(places, 0), flat)})"
    fields = enumerate(type_.fields)
    members = [named(name, spelled(each, within(places, at), flat)) for at, (name, each) in fields]
    return f"Tuple({', '.join(members)})"


def default_of(type_: Type, places: Places) -> Literal:
    """What ClickHouse gives where a value of the type is missing."""
    if () in places or type_.kind is Kind.NULL:
        return Literal(None, type_)
    if type_.kind is not Kind.STRUCT:
        return zero_of(type_)
    fields = [default_of(each.type, within(places, i)) for i, each in enumerate(type_.fields)]
    return Literal(tuple(map(constant, fields)), type_)


def default_element(items: Expression) -> Literal:
    return default_of(items.type.element, within(nullable_places(items), 0))


def within(places: Places, *path: int) -> Places:
    """The places as seen from the part at the end of the path."""
    return frozenset([each[len(path) :] for each in places if each[: len(path)] == path])


def nullable_places(expression: Expression, known: Mapping[Column, Places] | None = None) -> Places:
    """What is `known` of a column counts in place of what it says itself."""
    return _Inference(known or {}).places(expression)


def _under(places: Places, *path: int) -> Places:
    return frozenset([(*path, *each) for each in places])


def _of_fields(fields: Iterable[Places]) -> Places:
    return NOWHERE.union(*[_under(each, position) for position, each in enumerate(fields)])


def _of_value(value: Any, type_: Type) -> Places:
    if value is None:
        return ITSELF
    if type_.kind is Kind.STRUCT:
        return _of_fields(map(_of_value, value, [field.type for field in type_.fields]))
    if type_.is_nested:
        return _under(NOWHERE.union(*[_of_value(each, type_.element) for each in value]), 0)
    return NOWHERE


class _Inference:
    """`parameters` are those of the lambda whose body is looked at."""

    def __init__(self, parameters: Mapping[Column, Places]) -> None:
        self._parameters = parameters
        self._known: dict[int, Places] = {}  # by id, because macros mention one node many times

    def places(self, expression: Expression) -> Places:
        # Operands first and without recursion: a chain of operators may be very long.
        pending = [expression]
        while pending:
            unknown = [each for each in operands(pending[-1]) if id(each) not in self._known]
            if unknown:
                pending += unknown
                continue
            node = pending.pop()
            self._known[id(node)] = self._of_node(
                node, [self._known[id(e)] for e in operands(node)]
            )
        return self._known[id(expression)]

    def _of_node(self, node: Expression, parts: list[Places]) -> Places:
        match node:
            case Column():
                return self._parameters.get(node, node.nullable_places)
            case Literal():
                return _of_value(node.value, node.type)
            case Cast():
                kept = parts[0] if node.type.is_nested else parts[0] & ITSELF
                return kept | ITSELF if node.lenient else kept
            case Case():
                return parts[-1].union(*parts[1::2])
            case Coalesce():
                return NOWHERE.union(*parts) - ITSELF | ITSELF.intersection(*parts)
            case Call():
                return _of_call(node, parts)
        return NOWHERE.union(*parts)


def _of_call(call: Call, parts: list[Places]) -> Places:
    first = parts[0] if parts else NOWHERE
    match call.name:
        case name if name == _MARK:
            return frozenset(map(tuple, constant(call.arguments[1]) or ()))
        case "is_null" | "is_not_null" | "is_distinct_from" | "is_not_distinct_from":
            return NOWHERE
        case "list_value" | "array_value":
            return _under(NOWHERE.union(*parts), 0)
        case "struct_pack":
            return _of_fields(parts)
        case "struct_extract" | "struct_extract_at":
            return within(first, _field_position(*call.arguments))
        case "list_extract":
            return within(first, 0) | ITSELF
        case name if name == ELEMENT_OR:
            return within(first, 0) | parts[1]
        case name if name == VALUE_OR:
            return within(first, 0, 1) | parts[1] & ITSELF
        case "map_extract_value":
            return within(first, 0, 1) | ITSELF
        case "map_keys" | "map_values":
            return _under(within(first, 0, int(call.name == "map_values")), 0)
        case "map" | "arrayZip":
            return _under(_of_fields(within(each, 0) for each in parts), 0)
        case "list_zip":
            return _under(_of_fields(within(each, 0) | ITSELF for each in parts), 0)
        case "struct_values" | "map_entries" | "map_from_entries":
            return first
        case "flatten":
            return within(first, 0)
        case "list_transform" if function := call.function:
            given = [within(first, 0), NOWHERE, *parts[1:]]
            columns = dict(zip((*function.parameters, *function.captured), given, strict=True))
            return _under(_Inference(columns).places(function.body), 0)
    if call.type.is_nested:
        typed = zip(call.arguments, parts, strict=True)
        return NOWHERE.union(*[each for argument, each in typed if argument.type == call.type])
    is_maker = call.name.lower().endswith(("ornull", "nullif"))
    return ITSELF if is_maker or any(() in each for each in parts) else NOWHERE


def _field_position(struct: Expression, chosen: Expression) -> int:
    wanted = constant(chosen)
    if isinstance(wanted, int):
        return wanted - 1
    return [field.name.lower() for field in struct.type.fields].index(wanted.lower())
