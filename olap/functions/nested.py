"""Make lists, structs and maps, and take values out of them."""

from collections.abc import Sequence
from functools import partial

from olap._kernels.functions import nested as kernels
from olap.errors import DataError, Error, NotSupportedError, ProgrammingError
from olap.functions.casts import key_step
from olap.functions.coercion import common_type
from olap.functions.comparison import bind_in
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import ANY, MORE, Macro, Nulls, Overload, Signature, Topic
from olap.functions.resolution import call, suggestion
from olap.functions.values import constant, int64s, show
from olap.plan.expressions import Call, Column, Expression, Literal
from olap.types import BIGINT, BOOLEAN, NULL, VARCHAR, Kind, list_of, map_of, struct_of

scalar = Topic("Lists, structs and maps")


def bind_struct(names: Sequence[str], values: Sequence[Expression]) -> Expression:
    """A struct whose names are all empty is a row, whose fields go by position."""
    if not names:
        raise NotSupportedError("a struct without fields is not supported")
    lowered = [name.lower() for name in names]
    if any(names) and len(set(lowered)) < len(lowered):
        repeated = next(name for name in names if lowered.count(name.lower()) > 1)
        raise ProgrammingError(f'a struct cannot have two fields named "{repeated}"')
    type_ = struct_of(zip(names, [value.type for value in values], strict=True))
    return Call("struct_pack", tuple(values), type_)


def bind_field(struct: Expression, name: str) -> Expression:
    """`struct.name`, which for a map is the value under that key."""
    if struct.type.kind is Kind.MAP:
        return call("map_extract_value", struct, Literal(name, VARCHAR))
    if struct.type.kind not in (Kind.STRUCT, Kind.NULL):
        raise ProgrammingError(f'a value of type {struct.type} has no field "{name}"')
    return call("struct_extract", struct, Literal(name, VARCHAR))


def _unnamed(*_: Expression) -> Signature:
    raise ProgrammingError("each field needs a name, as in struct_pack(x := 1)")


def _field_position(struct: Expression, name: Expression) -> int:
    wanted = constant(name)
    if wanted is None:
        raise ProgrammingError("a field must be chosen by a literal")
    names = [field.name for field in struct.type.fields]
    if isinstance(wanted, int):
        if any(names) or not 1 <= wanted <= len(names):
            raise ProgrammingError(f"{struct.type} has no unnamed field {wanted}")
        return wanted - 1
    for position, known in enumerate(names):
        if known.lower() == wanted.lower():
            return position
    raise ProgrammingError(f'{struct.type} has no field "{wanted}"{suggestion(wanted, names)}')


def _field_type(struct: Expression, name: Expression) -> Signature:
    field = struct.type.fields[_field_position(struct, name)]
    return Signature([struct.type, name.type], field.type)


def _field(bound: Call) -> Implementation:
    position = int64s(_field_position(*bound.arguments))
    return Native(kernels.field, bound.arguments[:1], position, makes_nulls=True)


def _list_of_all(*elements: Expression) -> Signature:
    met = common_type(elements)
    return Signature([met] * len(elements), list_of(met))


def _joined_list(*pieces: Expression) -> Signature:
    if any(piece.type.kind not in (Kind.LIST, Kind.NULL) for piece in pieces):
        raise ProgrammingError(f"cannot join {' and '.join(str(each.type) for each in pieces)}")
    met = common_type([Literal((), list_of(NULL)), *pieces])
    return Signature([met] * len(pieces), met)


def _map_type(keys: Expression, values: Expression) -> Signature:
    return Signature([keys.type, values.type], map_of(keys.type.element, values.type.element))


def _pack_map(bound: Call) -> Implementation:
    def error(keys: Sequence[object], values: Sequence[object]) -> Error:
        if len(keys) != len(values):
            return DataError(f"a map cannot have {len(keys)} keys and {len(values)} values")
        shown = show(keys, bound.arguments[0].type)
        return DataError(f"the keys of a map must be unique and not NULL, unlike {shown}")

    return Native(kernels.pack_map, bound.arguments, key_step(), error, costly=True)


def _lookup_type(map_: Expression, key: Expression) -> Signature:
    known, value = (field.type for field in map_.type.element.fields)
    met = common_type([Literal(None, known), key])
    return Signature([map_of(met, value), met], value)


def _look_up(bound: Call) -> Implementation:
    map_, key = bound.arguments
    arguments = (map_, call("order_key", key))
    return Native(kernels.look_up, arguments, key_step(), makes_nulls=True, costly=True)


def _search_type(items: Expression, value: Expression) -> Signature:
    met = common_type([Column("element", items.type.element), value])
    return Signature([list_of(met), met], BOOLEAN)


def _search(bound: Call) -> Implementation:
    items, value = bound.arguments
    if isinstance(items, Literal):
        known = [Literal(each, value.type) for each in items.value or () if each is not None]
        if known:
            return bind_in(value, known)
    arguments = (items, call("order_key", value))
    return Native(kernels.has_element, arguments, key_step(), sees_nulls=True, costly=True)


def _character(text: Expression, position: Expression) -> Expression:
    return call("substring", text, position, Literal(1, BIGINT))


scalar(
    "list_value",
    aliases=["list_pack"],
    overloads=[
        Overload((ANY, MORE), _list_of_all, kernels.pack_list),
        Macro((), lambda: Literal((), list_of(NULL))),
    ],
    nulls=Nulls.NEVER,
    doc="A list of the arguments, also written `[a, b]`.",
    examples={"list_value(1, NULL)": [1, None]},
)
scalar(
    "list_extract",
    aliases=["list_element", "array_extract"],
    overloads=[
        Overload(
            (Kind.LIST, BIGINT),
            lambda items, _: Signature([items.type, BIGINT], items.type.element),
            lambda bound: Native(kernels.element, bound.arguments, makes_nulls=True),
        ),
        Macro((VARCHAR, BIGINT), _character),
        Macro((Kind.STRUCT, ANY), partial(call, "struct_extract")),
        Macro((Kind.MAP, ANY), partial(call, "map_extract_value")),
    ],
    nulls=Nulls.ADDED,
    doc="`value[subscript]`. A position counts from 1, or if negative from the end.",
    examples={"[10, 20, 30][-1]": 30, "[10][2]": None, "'abc'[2]": "b"},
)
scalar(
    "list_concat",
    aliases=["list_cat", "array_concat", "array_cat"],
    overloads=[Overload((ANY, MORE), _joined_list, kernels.concat_lists)],
    nulls=Nulls.NEVER,
    doc="Lists end to end, leaving out those that are NULL.",
    examples={"list_concat([1], NULL, [2, 3])": [1, 2, 3]},
)
scalar(
    "list_contains",
    aliases=["list_has", "array_contains", "array_has"],
    overloads=[Overload((Kind.LIST, ANY), _search_type, _search)],
    nulls=Nulls.SKIPPED,
    doc="Whether the list has the value, also written `value IN list`. NULL elements are ignored.",
    examples={"list_contains([1, NULL], 2)": False, "2 IN [1, 2]": True, "NULL IN []": False},
)
scalar(
    "struct_pack",
    overloads=[Overload((ANY, MORE), _unnamed, kernels.pack_struct)],
    nulls=Nulls.NEVER,
    doc="A struct of the named arguments, also written `{'x': 1}`.",
    examples={"struct_pack(x := 1, y := 'a')": {"x": 1, "y": "a"}},
)
scalar(
    "row",
    overloads=[Macro((ANY, MORE), lambda *values: bind_struct([""] * len(values), values))],
    doc="A struct whose fields have no names, also written `(a, b)`.",
    examples={"row(1, 'a')": (1, "a")},
)
scalar(
    "struct_extract",
    overloads=[Overload((Kind.STRUCT, each), _field_type, _field) for each in (VARCHAR, BIGINT)],
    nulls=Nulls.ADDED,
    doc="The named field, also written `value.name`, or the numbered field of a row.",
    examples={"struct_extract({'x': 1, 'y': 2}, 'y')": 2},
)
scalar(
    "map",
    overloads=[
        Overload((Kind.LIST, Kind.LIST), _map_type, _pack_map),
        Macro((), lambda: Literal((), map_of(NULL, NULL))),
    ],
    doc="A map from a list of keys and a list of values, also written `MAP {key: value}`.",
    examples={"map(['a', 'b'], [1, 2])": {"a": 1, "b": 2}},
)
scalar(
    "map_extract_value",
    overloads=[Overload((Kind.MAP, ANY), _lookup_type, _look_up)],
    nulls=Nulls.ADDED,
    doc="The value under a key, or NULL. Also written `value[key]`.",
    examples={"map(['a', 'b'], [1, 2])['b']": 2},
)
