"""Comparisons, IN, and the tests for NULL.

All agree with ORDER BY: NaN equals NaN and is the greatest number, a month is 30 days, and a NULL
inside a nested value is a value like any other, greater than the rest.
"""

import math
import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from olap._kernels import ordering
from olap._kernels.functions import comparison as kernels
from olap._kernels.functions import logic, value_hashes
from olap.errors import ProgrammingError
from olap.functions.coercion import cast_to, common_type, equality_type
from olap.functions.implementation import Implementation, Native, operation, operation_loop
from olap.functions.registry import ANY, MORE, Macro, Nulls, Overload, Signature, Topic
from olap.functions.resolution import bind_call, call
from olap.functions.spoken import own_spelling
from olap.functions.values import int64s, int128s
from olap.plan.expressions import Call, Case, Cast, Expression, Literal, Or
from olap.types import BLOB, BOOLEAN, MAX_DECIMAL_DIGITS, UBIGINT, Kind, Physical, Type, decimal

scalar = Topic("Comparison")
_loop = partial(operation_loop, kernels.loop)

_INLINE_LENGTH = 12  # as in include/vector.h
_STRUCT_CODES = {
    Physical.BOOL: "B",
    Physical.INT8: "b",
    Physical.INT16: "h",
    Physical.INT32: "i",
    Physical.INT64: "q",
    Physical.UINT8: "B",
    Physical.UINT16: "H",
    Physical.UINT32: "I",
    Physical.UINT64: "Q",
    Physical.FLOAT32: "f",
    Physical.FLOAT64: "d",
}


def bind_in(value: Expression, items: Sequence[Expression]) -> Expression:
    """`value IN (items)`, in the dialect of the text."""
    own = own_spelling("in")
    return bind_call(own, [value, *items]) if own and items else bind_plain_in(value, items)


def bind_plain_in(value: Expression, items: Sequence[Expression]) -> Expression:
    """One call if the items are constants, and else a chain of equalities."""
    if len(items) > 1 and all(map(_is_constant, items)):
        return bind_call("in", [value, *items])
    value, *items = map(cast_to, [value, *items], _equality(value, *items).parameters)
    return _any_equal(value, items)


def _is_constant(expression: Expression) -> bool:
    if isinstance(expression, Cast):
        return _is_constant(expression.argument)
    if isinstance(expression, Call) and expression.name in ("read", "read_date_time"):
        return _is_constant(expression.arguments[0])
    return isinstance(expression, Literal)


def _any_equal(value: Expression, items: Sequence[Expression]) -> Expression:
    tests = tuple([Call("=", (value, item), BOOLEAN) for item in items])
    return tests[0] if len(tests) == 1 else Or(tests)


def _comparing(meet: Callable[[Sequence[Expression]], Type], *arguments: Expression) -> Signature:
    try:
        met = meet(arguments)
    except ProgrammingError:
        names = " with ".join(dict.fromkeys(str(each.type) for each in arguments))
        raise ProgrammingError(f"cannot compare {names}. Cast one of them") from None
    if met.kind is Kind.DECIMAL and met.precision == MAX_DECIMAL_DIGITS:
        # A value that overflows is an error, where one that was rounded would compare wrongly.
        met = decimal(met.precision, max(each.type.scale for each in arguments))
    return Signature([met] * len(arguments), BOOLEAN)


_equality = partial(_comparing, equality_type)
_ordering = partial(_comparing, common_type)


def _flat(argument: Expression) -> Expression:
    return Call("order_key", (argument,), BLOB) if argument.type.is_nested else argument


def _compare(bound: Call) -> Implementation:
    left, right = map(_flat, bound.arguments)
    name = bound.name
    if name in (">", ">="):
        name, left, right = name.replace(">", "<"), right, left
    sees_nulls = name == "is_not_distinct_from"
    return Native(_loop(name, left.type.physical), (left, right), sees_nulls=sees_nulls)


def _membership(bound: Call) -> Implementation:
    value, *items = bound.arguments
    literals = [item for item in items if isinstance(item, Literal)]
    if len(literals) < len(items) or value.type.is_nested:
        return _any_equal(value, items)
    known = [literal for literal in literals if literal.value is not None]
    unknown = Literal(None, BOOLEAN)
    if len(known) < len(literals):
        return Or((Call("in", (value, *known), BOOLEAN), unknown)) if known else unknown
    physical = value.type.physical
    members = _pack_sorted(list({literal.value for literal in known}), physical)
    return Native(_loop("in", physical), (value,), members)


def _pack_sorted(values: list[Any], physical: Physical) -> bytes:
    """The `Members` of include/comparison.h."""
    match physical:
        case Physical.STRING:
            packed = _pack_views(sorted(v.encode() if isinstance(v, str) else v for v in values))
        case Physical.INTERVAL:
            values.sort(key=lambda v: (v[0] * 30 + v[1]) * 86_400_000_000 + v[2])
            packed = b"".join([struct.pack("<iiq", *value) for value in values])
        case Physical.INT128:
            packed = int128s(*sorted(values))
        case _:
            values.sort(key=lambda value: (math.isnan(value), value))
            packed = struct.pack(f"<{len(values)}{_STRUCT_CODES[physical]}", *values)
    return int64s(len(values)) + packed


def _pack_views(strings: list[bytes]) -> bytes:
    """String views, then their bytes. A long view holds its offset from the first view."""
    views, offset = [], 16 * len(strings)
    for string in strings:
        if len(string) <= _INLINE_LENGTH:
            views.append(struct.pack("<I12s", len(string), string))
        else:
            views.append(struct.pack("<I4sQ", len(string), string, offset))
        offset += len(string)
    return b"".join(views + strings)


def _one_type(*arguments: Expression) -> Signature:
    met = common_type(arguments)
    return Signature([met] * len(arguments), met)


def _extreme(bound: Call) -> Implementation:
    arguments = bound.arguments
    if len(arguments) == 1:
        return arguments[0]
    if not bound.type.is_nested:
        return Native(_loop(bound.name, bound.type.physical), arguments, sees_nulls=True)
    half = len(arguments) // 2
    a, b = (Call(bound.name, part, bound.type) for part in (arguments[:half], arguments[half:]))
    wins = Or((call("is_null", b), call(">=" if bound.name == "greatest" else "<=", a, b)))
    return Case(((wins, a),), b, bound.type)


def _hash(bound: Call) -> Implementation:
    keys = tuple([Call("order_key", (each,), BLOB) for each in bound.arguments])
    return Native(value_hashes.of_keys, keys, sees_nulls=True)


scalar(
    "=",
    aliases=["=="],
    overloads=[Overload((ANY, ANY), _equality, _compare)],
    doc="Whether the values are equal. NaN equals NaN.",
    examples={"1 = 1.0": True, "1 = NULL": None},
)
scalar(
    "<>",
    aliases=["!="],
    overloads=[Overload((ANY, ANY), _equality, _compare)],
    doc="Whether the values differ.",
    examples={"'a' <> 'A'": True},
)
scalar(
    "<",
    overloads=[Overload((ANY, ANY), _ordering, _compare)],
    doc="Whether the first value sorts before the second. Strings sort by their bytes.",
    examples={"'Z' < 'a'": True, "[1, 2] < [1, 2, 0]": True},
)
scalar(
    "<=",
    overloads=[Overload((ANY, ANY), _ordering, _compare)],
    doc="Whether the first value sorts before the second or equals it.",
    examples={"INTERVAL 1 MONTH <= INTERVAL 30 DAY": True},
)
scalar(
    ">",
    overloads=[Overload((ANY, ANY), _ordering, _compare)],
    doc="Whether the first value sorts after the second. NaN is the greatest number.",
    examples={"'nan'::DOUBLE > 'inf'::DOUBLE": True},
)
scalar(
    ">=",
    overloads=[Overload((ANY, ANY), _ordering, _compare)],
    doc="Whether the first value sorts after the second or equals it.",
    examples={"DATE '2024-05-01' >= '2024-05-02'": False},
)
scalar(
    "is_not_distinct_from",
    overloads=[Overload((ANY, ANY), _equality, _compare)],
    nulls=Nulls.NEVER,
    doc="Whether the values are equal or both NULL.",
    examples={"NULL IS NOT DISTINCT FROM NULL": True},
)
scalar(
    "is_distinct_from",
    overloads=[
        Overload(
            (ANY, ANY),
            _equality,
            lambda bound: call("not", Call("is_not_distinct_from", bound.arguments, BOOLEAN)),
        )
    ],
    nulls=Nulls.NEVER,
    doc="Whether the values differ, or just one is NULL.",
    examples={"1 IS DISTINCT FROM NULL": True},
)
scalar(
    "in",
    overloads=[Overload((ANY, ANY, MORE), _equality, _membership)],
    nulls=Nulls.SKIPPED,
    doc="Whether the first value equals one of the others. No match beside a NULL is NULL.",
    examples={"2 IN (1, 2, NULL)": True, "3 IN (1, 2, NULL)": None},
)
scalar(
    "not",
    overloads=[
        Overload((BOOLEAN,), BOOLEAN, operation("not", logic.negation)),
        Macro((ANY,), lambda value: call("not", cast_to(value, BOOLEAN))),
    ],
    doc="The opposite truth value.",
    examples={"NOT false": True},
)
scalar(
    "is_null",
    overloads=[Overload((ANY,), BOOLEAN, operation("is_null", logic.is_null))],
    nulls=Nulls.NEVER,
    doc="Whether the value is NULL.",
    examples={"[NULL] IS NULL": False},
)
scalar(
    "is_not_null",
    overloads=[Overload((ANY,), BOOLEAN, operation("has_value", logic.is_not_null))],
    nulls=Nulls.NEVER,
    doc="Whether the value is anything but NULL.",
    examples={"0 IS NOT NULL": True},
)
scalar(
    "greatest",
    overloads=[Overload((ANY, MORE), _one_type, _extreme)],
    nulls=Nulls.SKIPPED,
    doc="The greatest of the values that are not NULL.",
    examples={"greatest(3, NULL, 7)": 7},
)
scalar(
    "least",
    overloads=[Overload((ANY, MORE), _one_type, _extreme)],
    nulls=Nulls.SKIPPED,
    doc="The least of the values that are not NULL.",
    examples={"least('pear', 'fig')": "fig"},
)
scalar(
    "hash",
    overloads=[Overload((ANY, MORE), UBIGINT, _hash)],
    nulls=Nulls.NEVER,
    doc="A number that is the same for equal values of one type. It is not DuckDB's number.",
    examples={"hash([1, 2], 'a') = hash([1, 2], 'a')": True, "hash(1) = hash(2)": False},
)
scalar(
    "order_key",
    overloads=[
        Overload(
            (ANY,),
            BLOB,
            lambda bound: Native(
                ordering.order_key(), bound.arguments, sees_nulls=True, costly=True
            ),
        )
    ],
    doc="Bytes that compare as the value does. Their form may change between versions.",
    examples={"order_key(-1) < order_key(1)": True},
)
