"""Arithmetic on lists of numbers: distances and products."""

from collections.abc import Sequence
from functools import partial

from olap._kernels.functions import list_arithmetic as kernels
from olap._kernels.scalar import Kernel
from olap.errors import DataError, Error, ProgrammingError
from olap.functions.implementation import Implementation, Native
from olap.functions.nested.lists import scalar
from olap.functions.registry import Macro, Nulls, Overload, Signature
from olap.functions.resolution import call
from olap.plan.expressions import Call, Expression, Literal
from olap.types import (
    DOUBLE,
    FLOAT,
    INTEGER,
    NULL,
    Kind,
    Type,
    array_of,
    list_of,
)

_TWO_LISTS = (Kind.LIST, Kind.LIST)


def _number_type(items: Expression) -> Type:
    element = items.type.element
    if not (element.is_numeric or element == NULL):
        raise ProgrammingError(f"a list of numbers is needed here, and not {items.type}")
    return element


def _real_type(*lists: Expression) -> Type:
    elements = set(map(_number_type, lists))
    return FLOAT if FLOAT in elements and DOUBLE not in elements else DOUBLE


def _measured_type(*lists: Expression) -> Signature:
    real = _real_type(*lists)
    return Signature([list_of(real)] * 2, real)


def _crossed_type(*lists: Expression) -> Signature:
    vector = array_of(_real_type(*lists), 3)
    return Signature([vector] * 2, vector)


def _measure(kernel: Kernel, bound: Call) -> Implementation:
    def error(left: Sequence[object], right: Sequence[object]) -> Error:
        if len(left) == len(right):
            return DataError(f"{bound.name} takes no list with a NULL in it")
        lengths = f"{len(left)} and {len(right)}"
        return DataError(f"{bound.name} needs lists of one length, and not of {lengths} elements")

    return Native(kernel, bound.arguments, failure=error, makes_nulls=True, costly=True)


def _cosine_distance(*lists: Expression) -> Expression:
    return call("-", Literal(1, INTEGER), call("list_cosine_similarity", *lists))


scalar(
    "list_distance",
    aliases=["array_distance"],
    overloads=[Overload(_TWO_LISTS, _measured_type, partial(_measure, kernels.distance))],
    doc="The Euclidean distance, also written `a <-> b`. As for the products, the lists must be of"
    " one length and have no NULL.",
    examples={"list_distance([0, 0], [3, 4])": 5.0},
)
scalar(
    "list_inner_product",
    aliases=["list_dot_product", "array_inner_product", "array_dot_product"],
    overloads=[Overload(_TWO_LISTS, _measured_type, partial(_measure, kernels.inner_product))],
    doc="The sum of the products of the elements at each position.",
    examples={"list_inner_product([1, 2], [3, 4])": 11.0},
)
scalar(
    "list_negative_inner_product",
    aliases=[
        "list_negative_dot_product",
        "array_negative_inner_product",
        "array_negative_dot_product",
    ],
    overloads=[Macro(_TWO_LISTS, lambda *lists: call("-", call("list_inner_product", *lists)))],
    doc="The inner product with its sign changed, so that the nearest sorts first.",
    examples={"list_negative_inner_product([1, 2], [3, 4])": -11.0},
)
scalar(
    "list_cosine_similarity",
    aliases=["array_cosine_similarity"],
    overloads=[Overload(_TWO_LISTS, _measured_type, partial(_measure, kernels.cosine_similarity))],
    nulls=Nulls.ADDED,
    doc="The cosine of the angle between two vectors. NULL if they are empty.",
    examples={"list_cosine_similarity([1, 0], [-2, 0])": -1.0},
)
scalar(
    "list_cosine_distance",
    aliases=["array_cosine_distance"],
    overloads=[Macro(_TWO_LISTS, _cosine_distance)],
    doc="1 less the cosine similarity, also written `a <=> b`.",
    examples={"list_cosine_distance([1, 0], [0, 2])": 1.0},
)
scalar(
    "array_cross_product",
    overloads=[Overload(_TWO_LISTS, _crossed_type, partial(_measure, kernels.cross_product))],
    doc="The cross product of two vectors of three numbers.",
    examples={"array_cross_product([1, 0, 0], [0, 1, 0])::DOUBLE[]": [0.0, 0.0, 1.0]},
)
