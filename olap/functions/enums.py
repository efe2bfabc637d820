"""The functions that tell of an ENUM's labels and codes."""

from collections.abc import Callable
from typing import Any

from olap._kernels.functions import enum_labels, nested_casts
from olap.errors import ProgrammingError
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import ANY, Macro, Nulls, Overload, Signature, Topic
from olap.plan.expressions import Call, Expression, Literal
from olap.types import UINTEGER, USMALLINT, UTINYINT, VARCHAR, Kind, Type, list_of

scalar = Topic("Enums")

_SIZE = "ENUM('S', 'M', 'L')"


def _one_enum(*arguments: Expression) -> Type:
    found = {each.type for each in arguments if each.type.kind is not Kind.NULL}
    if len(found) != 1 or next(iter(found)).kind is not Kind.ENUM:
        given = " and ".join(str(each.type) for each in arguments)
        raise ProgrammingError(f"the function takes values of one ENUM type, not {given}")
    return found.pop()


def _of_labels(pick: Callable[[tuple[str, ...]], Any], result: Type) -> Macro:
    return Macro((ANY,), lambda value: Literal(pick(_one_enum(value).labels), result))


def _code_type(value: Expression) -> Signature:
    enum = _one_enum(value)
    (code,) = (each for each in (UTINYINT, USMALLINT, UINTEGER) if each.physical is enum.physical)
    return Signature([enum], code)


def _between(bound: Call) -> Implementation:
    table = enum_labels.label_table(bound.arguments[0].type.labels)
    return Native(enum_labels.between, bound.arguments, table, sees_nulls=True)


scalar(
    "enum_range",
    overloads=[_of_labels(tuple, list_of(VARCHAR))],
    doc="The labels of the argument's type, in their order.",
    examples={f"enum_range(NULL::{_SIZE})": ["S", "M", "L"]},
)
scalar(
    "enum_first",
    overloads=[_of_labels(lambda labels: labels[0] if labels else None, VARCHAR)],
    doc="The first label of the argument's type.",
    examples={f"enum_first(NULL::{_SIZE})": "S"},
)
scalar(
    "enum_last",
    overloads=[_of_labels(lambda labels: labels[-1] if labels else None, VARCHAR)],
    doc="The last label of the argument's type.",
    examples={f"enum_last(NULL::{_SIZE})": "L"},
)
scalar(
    "enum_code",
    overloads=[
        Overload((ANY,), _code_type, lambda bound: Native(nested_casts.unchanged, bound.arguments))
    ],
    doc="The position of the value's label, from 0.",
    examples={f"enum_code('M'::{_SIZE})": 1},
)
scalar(
    "enum_range_boundary",
    overloads=[
        Overload(
            (ANY, ANY),
            lambda *bounds: Signature([_one_enum(*bounds)] * 2, list_of(VARCHAR)),
            _between,
        )
    ],
    nulls=Nulls.NEVER,
    doc="The labels from the first value to the second. NULL stands for the first or last label.",
    examples={f"enum_range_boundary('M'::{_SIZE}, NULL)": ["M", "L"]},
)
