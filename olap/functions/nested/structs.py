"""Make structs and rows, and take them apart."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import NoReturn

from olap._kernels.functions import nested_casts
from olap._kernels.functions import structs as kernels
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.coercion import cast_to, wider_type
from olap.functions.higher_order import once
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import ANY, MORE, Macro, Nulls, Overload, Signature, Topic
from olap.functions.resolution import call, suggestion
from olap.functions.values import constant, int64s
from olap.plan.expressions import Call, Case, Column, Expression, Literal, Or
from olap.types import BIGINT, BOOLEAN, INTEGER, VARCHAR, Kind, Type, list_of, struct_of

scalar = Topic("Structs and maps")


def bind_struct(names: Sequence[str], values: Sequence[Expression]) -> Expression:
    """A struct whose names are all empty is a row, whose fields go by position."""
    if not names:
        raise NotSupportedError("a struct without fields is not supported")
    _check_names(names)
    type_ = struct_of(zip(names, [value.type for value in values], strict=True))
    return Call("struct_pack", tuple(values), type_)


def _row(*values: Expression) -> Expression:
    return bind_struct([""] * len(values), values)


def bind_field(struct: Expression, name: str) -> Expression:
    """`struct.name`, which for a map is the value under that key."""
    if struct.type.kind is Kind.MAP:
        return call("map_extract_value", struct, Literal(name, VARCHAR))
    if struct.type.kind not in (Kind.STRUCT, Kind.NULL):
        raise ProgrammingError(f'a value of type {struct.type} has no field "{name}"')
    return call("struct_extract", struct, Literal(name, VARCHAR))


def _check_names(names: Sequence[str]) -> None:
    if any(names) and not all(names):
        raise ProgrammingError("either all fields of a struct have names, or none has")
    lowered = [name.lower() for name in names if name]
    if len(set(lowered)) < len(lowered):
        repeated = next(name for name in names if lowered.count(name.lower()) > 1)
        raise ProgrammingError(f'a struct cannot have two fields named "{repeated}"')


def _names(struct: Type) -> list[str]:
    return [field.name for field in struct.fields]


def _unnamed(*_: Expression) -> NoReturn:
    raise ProgrammingError("each field needs a name, as in struct_pack(x := 1)")


def _pack_named(
    columns: Sequence[Expression], named: Sequence[tuple[str, Expression]]
) -> Expression:
    """A column names its field itself."""
    fields = [(each.name, each) for each in columns if isinstance(each, Column)]
    if len(fields) < len(columns):
        _unnamed()
    return bind_struct(*zip(*fields, *named, strict=True))


def _position(name: str, struct: Expression, chosen: Expression) -> int:
    wanted, names = constant(chosen), _names(struct.type)
    if wanted is None:
        raise ProgrammingError("a field must be chosen by a literal")
    if isinstance(wanted, int):
        if any(names) and name == "struct_extract":
            raise ProgrammingError(f"the fields of {struct.type} go by name, and not by number")
        if not 1 <= wanted <= len(names):
            raise ProgrammingError(f"{struct.type} has no field {wanted}")
        return wanted - 1
    for position, known in enumerate(names):
        if known and known.lower() == wanted.lower():
            return position
    raise ProgrammingError(f'{struct.type} has no field "{wanted}"{suggestion(wanted, names)}')


def _field_type(name: str, struct: Expression, chosen: Expression) -> Signature:
    field = struct.type.fields[_position(name, struct, chosen)]
    return Signature([struct.type, chosen.type], field.type)


def _field(bound: Call) -> Implementation:
    position = int64s(_position(bound.name, *bound.arguments))
    return Native(kernels.field, bound.arguments[:1], position, makes_nulls=True)


def _all_places(structs: Sequence[Expression]) -> list[tuple[int, int]]:
    """Each field of the structs, as the positions of its struct and of itself."""
    for struct in structs:
        if struct.type.kind is not Kind.STRUCT:
            raise ProgrammingError(f"a struct is needed here, and not {struct.type}")
    return [(at, i) for at, each in enumerate(structs) for i in range(len(each.type.fields))]


def _latest_places(structs: Sequence[Expression]) -> list[tuple[int, int]]:
    places = {structs[at].type.fields[i].name.lower(): (at, i) for at, i in _all_places(structs)}
    if "" in places:
        raise ProgrammingError("a struct whose fields have no names cannot be updated")
    return list(places.values())


def _collecting(find_places: Callable[[Sequence[Expression]], list[tuple[int, int]]]) -> Overload:
    def rule(*structs: Expression) -> Signature:
        result = struct_of([structs[at].type.fields[i] for at, i in find_places(structs)])
        _check_names(_names(result))
        return Signature([each.type for each in structs], result)

    def compute(bound: Call) -> Implementation:
        places = int64s(*chain.from_iterable(find_places(bound.arguments)))
        return Native(kernels.collect, bound.arguments, places, sees_nulls=True)

    return Overload((ANY, MORE), rule, compute)


def _with_fields(
    combination: str, arguments: Sequence[Expression], named: Sequence[tuple[str, Expression]]
) -> Expression:
    if len(arguments) != 1:
        raise ProgrammingError("write the struct, and then each field with its name, as in x := 1")
    return call(combination, arguments[0], _pack_named((), named))


def _keys(struct: Expression) -> Expression:
    if not all(_names(struct.type)):
        raise ProgrammingError(f"the fields of {struct.type} have no names")
    names = Literal(tuple(_names(struct.type)), list_of(VARCHAR))
    return Case(((call("is_null", struct), Literal(None, names.type)),), names, names.type)


def _values_type(struct: Expression) -> Signature:
    return Signature([struct.type], struct_of([("", each.type) for each in struct.type.fields]))


def _find(row: Expression, value: Expression) -> Expression:
    """A field that cannot be compared with the value is not equal to it."""
    if any(_names(row.type)):
        raise ProgrammingError(f"only a row can be searched, and {row.type} has named fields")
    nowhere = Literal(None, INTEGER)
    branches = [(call("is_null", row), nowhere)]
    for position, field in enumerate(row.type.fields, 1):
        if met := wider_type(field.type, value.type):
            known = call("struct_extract", row, Literal(position, BIGINT))
            same = call("is_not_distinct_from", cast_to(known, met), cast_to(value, met))
            branches.append((same, Literal(position, INTEGER)))
    return Case(tuple(branches), nowhere, INTEGER)


def _contains(row: Expression, value: Expression) -> Expression:
    unknown = Or((call("is_null", row), call("is_null", value)))
    found = call("is_not_null", _find(row, value))
    return Case(((unknown, Literal(None, BOOLEAN)),), found, BOOLEAN)


scalar(
    "struct_pack",
    overloads=[Overload((ANY, MORE), _unnamed, kernels.pack)],
    bind_named=_pack_named,
    nulls=Nulls.NEVER,
    doc="A struct of the named arguments, also written `{'x': 1}`.",
    examples={"struct_pack(x := 1, y := 'a')": {"x": 1, "y": "a"}},
)
scalar(
    "row",
    aliases=["tuple"],
    overloads=[Macro((ANY, MORE), _row), Macro((), _row)],
    doc="A struct whose fields have no names, also written `(a, b)`.",
    examples={"row(1, 'a')": (1, "a")},
)
scalar(
    "struct_extract",
    overloads=[
        Overload((Kind.STRUCT, each), partial(_field_type, "struct_extract"), _field)
        for each in (VARCHAR, BIGINT)
    ],
    nulls=Nulls.ADDED,
    doc="The named field, also written `value.name`, or the numbered field of a row.",
    examples={"struct_extract({'x': 1, 'y': 2}, 'y')": 2},
)
scalar(
    "struct_extract_at",
    overloads=[Overload((Kind.STRUCT, BIGINT), partial(_field_type, "struct_extract_at"), _field)],
    nulls=Nulls.ADDED,
    doc="The field at a position, whether or not it has a name.",
    examples={"struct_extract_at({'x': 7, 'y': 8}, 2)": 8},
)
scalar(
    "struct_concat",
    overloads=[_collecting(_all_places)],
    nulls=Nulls.NEVER,
    doc="The fields of all the structs. Those of a struct that is NULL are NULL.",
    examples={"struct_concat({'x': 1}, {'y': 2})": {"x": 1, "y": 2}},
)
scalar(
    "struct_merge",
    overloads=[_collecting(_latest_places)],
    nulls=Nulls.NEVER,
    doc="`struct_concat`, but a field replaces an earlier one of its name.",
    examples={"struct_merge({'x': 1, 'y': 2}, {'x': 'a'})": {"x": "a", "y": 2}},
)
scalar(
    "struct_insert",
    overloads=[Macro((Kind.STRUCT, ANY, MORE), _unnamed)],
    bind_named=partial(_with_fields, "struct_concat"),
    doc="The struct with the named arguments as further fields.",
    examples={"struct_insert({'x': 1}, y := 2)": {"x": 1, "y": 2}},
)
scalar(
    "struct_update",
    overloads=[Macro((Kind.STRUCT, ANY, MORE), _unnamed)],
    bind_named=partial(_with_fields, "struct_merge"),
    doc="The struct with the named arguments in place of its fields, or as further ones.",
    examples={"struct_update({'x': 1, 'y': 2}, x := 'a')": {"x": "a", "y": 2}},
)
scalar(
    "struct_keys",
    overloads=[Macro((Kind.STRUCT,), _keys)],
    doc="The names of the fields.",
    examples={"struct_keys({'x': 1, 'y': 2})": ["x", "y"]},
)
scalar(
    "struct_values",
    overloads=[Overload((Kind.STRUCT,), _values_type, nested_casts.unchanged)],
    doc="The fields as a row, without their names.",
    examples={"struct_values({'x': 1, 'y': 'a'})": (1, "a")},
)
scalar(
    "struct_position",
    aliases=["struct_indexof"],
    overloads=[Macro((Kind.STRUCT, ANY), partial(once, _find))],
    doc="The first position in a row of a value, which may be NULL. NULL if it is not there.",
    examples={"struct_position((1, 'a'), 'a')": 2},
)
scalar(
    "struct_contains",
    aliases=["struct_has", "contains"],
    overloads=[Macro((Kind.STRUCT, ANY), partial(once, _contains))],
    doc="Whether a field of a row equals the value.",
    examples={"struct_contains((1, NULL), 2)": False},
)
