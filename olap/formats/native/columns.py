"""A column as ClickHouse's formats name it, paired with the type in which the engine holds it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from olap import types
from olap.dialects import Dialect
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.clickhouse_types import clickhouse_type
from olap.functions.surroundings import speaking
from olap.sql.syntax import TypeName
from olap.sql.type_spelling import canonical_name, named, type_spelling
from olap.sql.type_text import parse_type_text
from olap.types import Field, Kind, Type

# ClickHouse has no such types, so their values cross as text.
_AS_TEXT = (Kind.TIME, Kind.TIME_NS, Kind.TIMETZ, Kind.INTERVAL)
_INSTANTS = (Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS)
_DEEPEST = 60
_MOST_LABELS = 2**15 - 1
_NEVER_LOW_CARDINALITY = ("Decimal", "DateTime64", "Enum8", "Enum16", "Nothing")


class WireType(NamedTuple):
    """A ClickHouse type. `str` gives its whole name."""

    name: str  # without parameters, such as Nullable, Array, Decimal or Date32
    spelling: str
    type: Type  # holds the values, and has the parameters: digits, zone and labels
    # What a Nullable, a LowCardinality or an Array holds; a Tuple's fields; a Map's key and value.
    members: tuple[WireType, ...] = ()

    def __str__(self) -> str:
        return self.spelling

    @property
    def bare(self) -> WireType:
        """Without Nullable and LowCardinality around it."""
        return self.members[0].bare if self.name in ("Nullable", "LowCardinality") else self

    @property
    def length(self) -> int:
        """Of a FixedString, which a BLOB may hold."""
        return int(self.spelling[len("FixedString(") : -1])

    @property
    def is_nullable(self) -> bool:
        return (self.members[0] if self.name == "LowCardinality" else self).name == "Nullable"


class WireColumn(NamedTuple):
    name: str
    wire: WireType

    @property
    def type(self) -> Type:
        """Arrays that are encoded, or were decoded, have the `arrow_type` of this."""
        return self.wire.type

    @property
    def field(self) -> Field:
        return Field(self.name, self.wire.type)

    @classmethod
    def of(cls, field: Field, spelling: str = "") -> WireColumn:
        """For values of the engine's. Where `type` is not the field's, cast them to it.

        Without a spelling, it is the type that holds the most: Nullable, Date32 and DateTime64.
        """
        return cls(field.name, _offered(spelling or _widest_spelling(field.type), field.type))

    @classmethod
    def parse(cls, name: str, spelling: str, target: Type | None = None) -> WireColumn:
        """For values from outside. A String is a VARCHAR, unless it is bound for a BLOB."""
        return cls(name, _received(spelling, target))


ColumnOf: TypeAlias = Callable[[str, str], WireColumn]  # from the names of a column and its type


def columns_like(expected: Sequence[WireColumn]) -> ColumnOf:
    """A column has the type that comes with it. Those that are expected tell text from bytes."""
    targets = {column.name.lower(): column.type for column in expected}
    return lambda name, spelling: WireColumn.parse(name, spelling, targets.get(name.lower()))


@lru_cache(maxsize=1024)
def _offered(spelling: str, type_: Type) -> WireType:
    return _bound(_sendable(parse_type_text(spelling, Dialect.CLICKHOUSE), type_), type_)


def _received(spelling: str, target: Type | None) -> WireType:
    # Long names are not kept, so that a peer cannot fill the memory with them.
    return (_parsed if len(spelling) < 1000 else _parsed.__wrapped__)(spelling, target)


@lru_cache(maxsize=1024)
def _parsed(spelling: str, target: Type | None) -> WireType:
    with suppress(RecursionError):
        if _depth(node := parse_type_text(spelling, Dialect.CLICKHOUSE)) <= _DEEPEST:
            return _bound(node, target)
    raise NotSupportedError(f"a type is nested more than {_DEEPEST} levels deep")


def _depth(node: TypeName) -> int:
    levels = 2 if node.name == "Nested" else 1
    return max([levels + _depth(member) for _, member in node.members], default=0)


def _widest_spelling(type_: Type) -> str:
    match type_.kind:
        case Kind.LIST | Kind.ARRAY:
            return f"Array({_widest_spelling(type_.element)})"
        case Kind.STRUCT:
            return f"Tuple({', '.join(named(n, _widest_spelling(t)) for n, t in type_.fields)})"
        case Kind.MAP:
            key, value = [_widest_spelling(each.type) for each in type_.element.fields]
            plain_key = key[len("Nullable(") : -1] if key.startswith("Nullable(") else key
            return f"Map({plain_key}, {value})"
        case Kind.DATE:
            return "Nullable(Date32)"
        case Kind.TIMESTAMP_S:
            return f"Nullable({_whole_seconds(type_)})"
    return "Nullable(String)" if _is_stand_in(type_) else f"Nullable({type_spelling(type_)})"


def _whole_seconds(timestamp: Type) -> str:
    """DateTime64(0), which has the years before 1970 and after 2105 that DateTime lacks."""
    return type_spelling(types.date_time(3, timestamp.zone)).replace("(3", "(0", 1)


def _is_stand_in(type_: Type) -> bool:
    """Whether String stands in for the type."""
    if type_.kind is Kind.ENUM:
        return not type_.numbers and not 0 < len(type_.labels) <= _MOST_LABELS
    return type_.kind in (*_AS_TEXT, Kind.AGGREGATE_STATE)


def _sendable(node: TypeName, type_: Type | None) -> TypeName:
    """The name without what the engine lets a user declare, but no client could read."""
    if node.name in ("Nullable", "LowCardinality", "SimpleAggregateFunction"):
        inner = _sendable(node.members[-1][1], type_)
        if (node.name == "Nullable" and not inner.members) or (
            node.name == "LowCardinality" and _may_be_low_cardinality(_bound(inner, type_))
        ):
            return TypeName(node.span, node.name, members=(("", inner),))
        return inner
    if type_ is not None and _is_stand_in(type_):
        return TypeName(node.span, "String")
    if type_ is not None and type_.kind in _INSTANTS:
        return TypeName(node.span, "DateTime64", (types.second_digits(type_),), labels=("UTC",))
    members = zip(node.members, _member_types(node, type_), strict=True)
    sendable = tuple([(name, _sendable(member, each)) for (name, member), each in members])
    return TypeName(node.span, node.name, node.modifiers, sendable, node.labels)


def _member_types(node: TypeName, type_: Type | None) -> list[Type | None]:
    """The parts of `type_` that stand in the places of the node's members, if its shape fits."""
    if type_ is not None and type_.fields and node.name in ("MAP", "Nested"):
        type_ = type_.element
    if type_ is None or len(type_.fields) != len(node.members):
        return [None] * len(node.members)
    return [field.type for field in type_.fields]


def _may_be_low_cardinality(wire: WireType) -> bool:
    bare = wire.members[0] if wire.name == "Nullable" else wire
    return not bare.members and bare.name not in _NEVER_LOW_CARDINALITY


def _bound(node: TypeName, like: Type | None) -> WireType:
    if not node.members:
        return _flat(node, like)
    if node.name == "AggregateFunction":
        raise NotSupportedError("ClickHouse's states of aggregates cannot be read")
    if node.name == "SimpleAggregateFunction":
        return _bound(node.members[-1][1], like)
    if node.name in ("Nullable", "LowCardinality"):
        inner = _bound(node.members[0][1], like)
        if node.name == "LowCardinality" and not _may_be_low_cardinality(inner):
            raise NotSupportedError(f"the type LowCardinality({inner}) is not supported")
        if node.name == "Nullable" and inner.members:
            raise NotSupportedError(f"the type Nullable({inner}) is not supported")
        return WireType(node.name, f"{node.name}({inner})", inner.type, (inner,))
    names = [name for name, _ in node.members]
    members = list(map(_bound, [each for _, each in node.members], _member_types(node, like)))
    if node.name == "LIST":
        return _array(members[0])
    if node.name == "MAP":
        return _map(members)
    return _array(_tuple(names, members)) if node.name == "Nested" else _tuple(names, members)


def _array(element: WireType) -> WireType:
    return WireType("Array", f"Array({element})", types.list_of(element.type), (element,))


def _map(members: list[WireType]) -> WireType:
    if len(members) != 2 or members[0].is_nullable:
        raise ProgrammingError("a Map has a type of keys that is not Nullable, and one of values")
    key, value = members
    return WireType("Map", f"Map({key}, {value})", types.map_of(key.type, value.type), (key, value))


def _tuple(names: list[str], members: list[WireType]) -> WireType:
    if any(names) and len({name.lower() for name in names}) < len(names):
        raise ProgrammingError("the fields of a Tuple need different names")
    spelling = ", ".join(map(named, names, map(str, members)))
    type_ = types.struct_of(zip(names, [each.type for each in members], strict=True))
    return WireType("Tuple", f"Tuple({spelling})", type_, tuple(members))


def _flat(node: TypeName, like: Type | None) -> WireType:
    with speaking(Dialect.CLICKHOUSE):
        type_ = clickhouse_type(node) or _decimal(node)
    spelling = type_spelling(type_)
    if canonical_name(node.name) == "Date32":
        spelling = "Date32"
    elif type_.kind is Kind.TIMESTAMP_S and node.modifiers:
        spelling = _whole_seconds(type_)
    return WireType(spelling.partition("(")[0], spelling, _held_like(type_, like))


def _decimal(node: TypeName) -> Type:
    if node.name.lower() != "decimal":
        raise NotSupportedError(f"the type {node.name} is not supported")
    digits, scale, *others = (*node.modifiers, 0)
    if len(others) > 1 or not digits or scale > digits:
        raise ProgrammingError("the type Decimal cannot have these parameters")
    return types.decimal(digits, scale)


def _held_like(own: Type, like: Type | None) -> Type:
    """Some of ClickHouse's types stand for several of ours."""
    if like is None:
        return own
    if own.kind is Kind.VARCHAR and like.kind in (Kind.BLOB, Kind.AGGREGATE_STATE):
        return types.BLOB
    is_condition = own.kind is Kind.UTINYINT and like.kind is Kind.BOOLEAN
    is_instant = like.kind in _INSTANTS and own == types.date_time(types.second_digits(like), "UTC")
    is_enum = like.kind is Kind.ENUM and own.labels == like.labels
    if is_enum and own.numbers == tuple(types.enum_numbers(like)):
        return like
    return like if is_condition or is_instant else own
