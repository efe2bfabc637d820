"""Make maps and look into them. In a vector, a map is a list of (key, value)."""

from collections.abc import Callable, Sequence
from functools import partial

from olap._kernels.functions import maps as kernels
from olap._kernels.functions import nested_casts, structs
from olap.errors import DataError, Error, ProgrammingError
from olap.functions.coercion import cast_to, common_type
from olap.functions.higher_order import once
from olap.functions.implementation import Implementation, Native
from olap.functions.nested.structs import bind_struct, scalar
from olap.functions.registry import ANY, MORE, Macro, Nulls, Overload, Signature
from olap.functions.resolution import call
from olap.functions.values import int64s, show
from olap.plan.expressions import And, Call, Case, Coalesce, Expression, Literal
from olap.types import BOOLEAN, INTEGER, NULL, Kind, Type, list_of, map_of, struct_of

_KEY, _VALUE = range(2)


def _part(map_: Type, position: int) -> Type:
    return map_.element.fields[position].type


def _unfit_keys(keys: Sequence[object], map_: Type) -> Error:
    shown = show(keys, list_of(_part(map_, _KEY)))
    return DataError(f"the keys of a map must be unique and not NULL, unlike {shown}")


def _paired_type(keys: Expression, values: Expression) -> Signature:
    return Signature([keys.type, values.type], map_of(keys.type.element, values.type.element))


def _from_lists(bound: Call) -> Implementation:
    def error(keys: Sequence[object], values: Sequence[object]) -> Error:
        if len(keys) != len(values):
            return DataError(f"a map cannot have {len(keys)} keys and {len(values)} values")
        return _unfit_keys(keys, bound.type)

    return Native(kernels.from_lists, bound.arguments, failure=error, costly=True)


def _entries_type(entries: Expression) -> Signature:
    entry = entries.type.element
    if entry == NULL:
        entry = struct_of([("", NULL)] * 2)
    if entry.kind is not Kind.STRUCT or len(entry.fields) != 2:
        raise ProgrammingError(f"an entry of a map is a struct of two fields, and not {entry}")
    return Signature([list_of(entry)], map_of(*[field.type for field in entry.fields]))


def _from_entries(bound: Call) -> Implementation:
    def error(entries: Sequence[Sequence[object] | None]) -> Error:
        return _unfit_keys([entry and entry[_KEY] for entry in entries], bound.type)

    return Native(kernels.from_entries, bound.arguments, failure=error, costly=True)


def _all_of(position: int) -> Overload:
    return Overload(
        (Kind.MAP,),
        lambda map_: Signature([map_.type], list_of(_part(map_.type, position))),
        lambda bound: Native(structs.field_of_elements, bound.arguments, int64s(position)),
    )


def _lookup_type(map_: Expression, key: Expression) -> Signature:
    met, value = common_type([Literal(None, _part(map_.type, _KEY)), key]), _part(map_.type, _VALUE)
    return Signature([map_.type, met], value)


def _position(map_: Expression, key: Expression) -> Expression:
    return call("list_position", call("map_keys", map_), key)


def _value_under(map_: Expression, key: Expression) -> Expression:
    return call("list_extract", call("map_values", map_), _position(map_, key))


def _values_under(map_: Expression, key: Expression) -> Expression:
    position = Coalesce((cast_to(_position(map_, key), INTEGER), Literal(0, INTEGER)), INTEGER)
    return call("list_slice", call("map_values", map_), position, position)


def _has_entry(map_: Expression, key: Expression, value: Expression) -> Expression:
    entry = bind_struct(["key", "value"], [key, value])
    return call("list_contains", call("map_entries", map_), entry)


def _merged_type(*maps: Expression) -> Signature:
    met = common_type(maps)
    if any(each.type.kind not in (Kind.MAP, Kind.NULL) for each in maps):
        raise ProgrammingError(f"cannot merge {' and '.join(str(each.type) for each in maps)}")
    return Signature([met] * len(maps), met)


def _merge(bound: Call) -> Implementation:
    if bound.type == NULL:
        return Literal(None, NULL)
    entries = call("list_concat", *[call("map_entries", each) for each in bound.arguments])
    all_null = And(tuple([call("is_null", each) for each in bound.arguments]))
    joined = Case(((all_null, Literal(None, entries.type)),), entries, entries.type)
    return Native(kernels.merge, (joined,), costly=True)


def _switch(map_: Expression, *default: Expression) -> Expression:
    return _first_that(partial(cast_to, type_=BOOLEAN), map_, *default)


def _switch_on(value: Expression, map_: Expression, *default: Expression) -> Expression:
    return once(lambda known: _first_that(partial(call, "=", known), map_, *default), value)


def _first_that(
    test: Callable[[Expression], Expression], map_: Expression, *default: Expression
) -> Expression:
    match map_:
        case Call("map", (Call("list_value", keys), Call("list_value", values))):
            met = common_type([*values, *default])
            if len(keys) == len(values):
                results = [cast_to(each, met) for each in (*values, *default, Literal(None, NULL))]
                branches = tuple(zip(map(test, keys), results, strict=False))
                return Case(branches, results[len(keys)], met)
    raise ProgrammingError("switch needs its cases written out, as in MAP {1: 'a', 2: 'b'}")


scalar(
    "map",
    overloads=[
        Overload((Kind.LIST, Kind.LIST), _paired_type, _from_lists),
        Macro((), lambda: Literal((), map_of(NULL, NULL))),
    ],
    doc="A map from a list of keys and a list of values, also written `MAP {key: value}`.",
    examples={"map(['a', 'b'], [1, 2])": {"a": 1, "b": 2}},
)
scalar(
    "map_from_entries",
    overloads=[Overload((Kind.LIST,), _entries_type, _from_entries)],
    doc="A map from a list of structs, each of a key and a value.",
    examples={"map_from_entries([('a', 1), ('b', 2)])": {"a": 1, "b": 2}},
)
scalar(
    "map_concat",
    overloads=[Overload((ANY, ANY, MORE), _merged_type, _merge)],
    nulls=Nulls.SKIPPED,
    doc="The entries of the maps that are not NULL. A key has the last value that it is given.",
    examples={"map_concat(MAP {'a': 1, 'b': 2}, NULL, MAP {'a': 3})": {"a": 3, "b": 2}},
)
scalar(
    "map_keys",
    aliases=["mapKeys"],
    overloads=[_all_of(_KEY)],
    doc="The keys, as a list.",
    examples={"map_keys(MAP {'a': 1, 'b': 2})": ["a", "b"]},
)
scalar(
    "map_values",
    aliases=["mapValues"],
    overloads=[_all_of(_VALUE)],
    doc="The values, as a list.",
    examples={"map_values(MAP {'a': 1, 'b': NULL})": [1, None]},
)
scalar(
    "map_entries",
    aliases=["mapEntries"],
    overloads=[
        Overload(
            (Kind.MAP,),
            lambda map_: Signature([map_.type], list_of(map_.type.element)),
            nested_casts.unchanged,
        )
    ],
    doc="A list of structs, each of a `key` and a `value`.",
    examples={"map_entries(MAP {'a': 1})": [{"key": "a", "value": 1}]},
)
scalar(
    "map_extract_value",
    overloads=[
        Overload((Kind.MAP, ANY), _lookup_type, lambda bound: once(_value_under, *bound.arguments))
    ],
    nulls=Nulls.ADDED,
    doc="The value under a key, or NULL. Also written `value[key]`.",
    examples={"map(['a', 'b'], [1, 2])['b']": 2},
)
scalar(
    "map_extract",
    aliases=["element_at"],
    overloads=[Macro((Kind.MAP, ANY), partial(once, _values_under))],
    doc="A list of the value under a key, which is empty if the map does not have the key.",
    examples={"map_extract(MAP {'a': 1}, 'a')": [1], "map_extract(MAP {'a': 1}, 'b')": []},
)
scalar(
    "map_contains",
    aliases=["contains"],
    overloads=[
        Macro((Kind.MAP, ANY), lambda map_, key: call("list_contains", call("map_keys", map_), key))
    ],
    doc="Whether the map has the key, also written `key IN map`.",
    examples={"map_contains(MAP {'a': 1}, 'a')": True},
)
scalar(
    "map_contains_value",
    overloads=[
        Macro(
            (Kind.MAP, ANY),
            lambda map_, value: call("list_contains", call("map_values", map_), value),
        )
    ],
    doc="Whether the map has the value under some key.",
    examples={"map_contains_value(MAP {'a': 1}, 2)": False},
)
scalar(
    "map_contains_entry",
    overloads=[Macro((Kind.MAP, ANY, ANY), _has_entry)],
    doc="Whether the map has the key, and that value under it.",
    examples={"map_contains_entry(MAP {'a': 1}, 'a', 1)": True},
)
scalar(
    "switch",
    overloads=[
        Macro((Kind.MAP,), _switch),
        Macro((Kind.MAP, ANY), _switch),
        Macro((ANY, Kind.MAP), _switch_on),
        Macro((ANY, Kind.MAP, ANY), _switch_on),
    ],
    doc="A CASE whose branches are written as a map, with a value to compare and a default.",
    examples={"switch(3, MAP {1: 'a', 2: 'b'}, 'c')": "c", "switch(MAP {1 < 2: 'a'})": "a"},
)
