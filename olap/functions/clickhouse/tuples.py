"""ClickHouse's functions on tuples, which are structs with or without names."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

from olap.errors import NotSupportedError, ProgrammingError
from olap.functions import surroundings
from olap.functions.higher_order import fields_of, once, transform
from olap.functions.nested.structs import bind_struct
from olap.functions.nested.subscripts import integer
from olap.functions.registry import ANY, MORE, Macro, Topic
from olap.functions.resolution import call
from olap.functions.spoken import bind_written_call
from olap.plan.expressions import And, Expression, Literal, Or, conjunction
from olap.types import VARCHAR, Kind, Type, list_of

scalar = Topic("Tuples and maps, as in ClickHouse")

_TWO_TUPLES = (Kind.STRUCT, Kind.STRUCT)


def paired_fields(left: Expression, right: Expression) -> list[tuple[Expression, Expression]]:
    if len(left.type.fields) != len(right.type.fields):
        raise ProgrammingError(f"{left.type} and {right.type} differ in their number of fields")
    return list(zip(fields_of(left), fields_of(right), strict=True))


def _names(tuple_: Type) -> list[str]:
    return [field.name or str(position) for position, field in enumerate(tuple_.fields, 1)]


def _position(tuple_: Type, wanted: object) -> int | None:
    names = [name.lower() for name in _names(tuple_)]
    if isinstance(wanted, str):
        return names.index(wanted.lower()) + 1 if wanted.lower() in names else None
    if not isinstance(wanted, int) or not 1 <= abs(wanted) <= len(names):
        return None
    return wanted if wanted > 0 else wanted + len(names) + 1


def _element(value: Expression, chosen: Expression, *default: Expression) -> Expression:
    inner = value.type
    while inner.kind is Kind.LIST:
        inner = inner.element
    if inner.kind is not Kind.STRUCT:
        raise ProgrammingError(f"a tuple is needed here, and not a value of type {value.type}")
    if not (chosen.type.is_integer or chosen.type.kind is Kind.VARCHAR):
        raise ProgrammingError("a field is chosen by its position or its name")
    wanted = surroundings.require_constant(chosen, "the field of a tuple").value
    position = _position(inner, wanted)
    if position is None:
        if not default:
            raise ProgrammingError(f"{inner} has no field {wanted!r}")
        return default[0]
    if value.type.kind is Kind.LIST:
        return transform(value, lambda each, _: _element(each, chosen))
    return call("struct_extract_at", value, integer(position))


def _concat(*tuples: Expression) -> Expression:
    return call("row", *chain.from_iterable(map(fields_of, tuples)))


def _reverse(tuple_: Expression) -> Expression:
    names = [field.name for field in tuple_.type.fields]
    return bind_struct(names[::-1], fields_of(tuple_)[::-1])


def _named_fields(tuple_: Expression) -> Iterator[tuple[str, Expression]]:
    return zip(_names(tuple_.type), fields_of(tuple_), strict=True)


def _name_value_pairs(tuple_: Expression) -> Expression:
    pairs = [call("row", Literal(name, VARCHAR), value) for name, value in _named_fields(tuple_)]
    return call("list_value", *pairs)


def _leaves(prefix: str, tuple_: Expression) -> Iterator[tuple[str, Expression]]:
    for name, value in _named_fields(tuple_):
        if value.type.kind is Kind.STRUCT and value.type.fields[0].name:
            yield from _leaves(f"{prefix}{name}.", value)
        elif value.type.kind is Kind.LIST and value.type.contains(Kind.STRUCT):
            raise NotSupportedError("flattenTuple of an array of tuples is not supported")
        else:
            yield prefix + name, value


def _flatten(tuple_: Expression) -> Expression:
    return bind_struct(*zip(*_leaves("", tuple_), strict=True))


def _compare(operator: str, left: Expression, right: Expression) -> Expression:
    """The first fields that differ decide."""
    pairs = paired_fields(left, right)
    if operator in ("=", "<>"):
        equal = conjunction(tuple([bind_written_call("=", pair) for pair in pairs]))
        return equal if operator == "=" else call("not", equal)
    result = bind_written_call(operator, pairs.pop())
    for pair in reversed(pairs):
        ties = And((bind_written_call("=", pair), result))
        result = Or((bind_written_call(operator[0], pair), ties))
    return result


scalar(
    "tupleElement",
    overloads=[Macro((ANY, ANY), _element), Macro((ANY, ANY, ANY), _element)],
    doc="A field by its position or its name, also written `t.1`, or the last argument if there is"
    " no such field. Of an array of tuples, the array of that field.",
    examples={"tupleElement({'x': 7}, 1)": 7, "tupleElement([(1, 2)], 2)": [2]},
)
scalar(
    "tupleConcat",
    overloads=[Macro((Kind.STRUCT, MORE), partial(once, _concat))],
    doc="The fields of all the tuples, without their names.",
    examples={"tupleConcat((1, 2), {'x': 3})": (1, 2, 3)},
)
scalar(
    "clickhouse.concat",
    overloads=[Macro((Kind.STRUCT, MORE), partial(call, "tupleConcat"))],
    doc="Of tuples, `tupleConcat`.",
    examples={"concat((1, 2), (3, 4))": (1, 2, 3, 4)},
)
scalar(
    "clickhouse.reverse",
    overloads=[Macro((Kind.STRUCT,), partial(once, _reverse))],
    doc="A tuple from its last field to its first.",
    examples={"reverse((1, 'a'))": ("a", 1)},
)
scalar(
    "tupleNames",
    overloads=[
        Macro((Kind.STRUCT,), lambda tuple_: Literal(tuple(_names(tuple_.type)), list_of(VARCHAR)))
    ],
    doc="The names of the fields, or their positions if they have none.",
    examples={"tupleNames((7, 8))": ["1", "2"]},
)
scalar(
    "tupleToNameValuePairs",
    overloads=[Macro((Kind.STRUCT,), partial(once, _name_value_pairs))],
    doc="A tuple (name, value) for each field.",
    examples={"tupleToNameValuePairs({'x': 7})": [("x", 7)]},
)
scalar(
    "flattenTuple",
    overloads=[Macro((Kind.STRUCT,), partial(once, _flatten))],
    doc="The innermost fields of named tuples, each named by its path.",
    examples={"flattenTuple({'a': {'b': 1}})": {"a.b": 1}},
)
for _operator in ("=", "<>", "<", "<=", ">", ">="):
    scalar(
        f"clickhouse.{_operator}",
        overloads=[Macro(_TWO_TUPLES, partial(once, partial(_compare, _operator)))],
        doc="Tuples are compared field by field, so a NULL that would decide makes it NULL.",
        examples={f"(1, NULL) {_operator} (1, 2)": None},
    )
