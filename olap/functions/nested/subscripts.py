"""Take elements out of lists, and characters out of strings, by their positions."""

from functools import partial

from olap._kernels.functions import subscripts as kernels
from olap._kernels.scalar import Kernel
from olap.errors import DataError, ProgrammingError
from olap.functions import surroundings
from olap.functions.coercion import cast_to, implicitly_castable
from olap.functions.implementation import Implementation, Native
from olap.functions.nested.lists import EMPTY_LIST, scalar
from olap.functions.registry import ANY, Macro, Nulls, Overload, Signature
from olap.functions.resolution import call
from olap.functions.values import constant, failure
from olap.plan.expressions import Call, Case, Expression, Literal
from olap.types import BIGINT, BLOB, BOOLEAN, UBIGINT, VARCHAR, Kind, Type, list_of

_SLICERS = {Kind.LIST: kernels.sublist, Kind.VARCHAR: kernels.characters, Kind.BLOB: kernels.octets}


def integer(value: int) -> Literal:
    return Literal(value, BIGINT)


def _is_omitted(bound: Expression) -> bool:
    """An empty list stands for a bound that is left out."""
    return bound.type.kind is Kind.LIST and constant(bound) in ((), [])


def _sliced_type(value: Expression, *positions: Expression) -> Signature:
    bounds = [each.type if _is_omitted(each) else BIGINT for each in positions[:2]]
    return Signature([value.type, *bounds, *[BIGINT for _ in positions[2:]]], value.type)


def _slice(bound: Call) -> Implementation:
    return Native(_SLICERS[bound.type.kind], bound.arguments)


def _slice_by_steps(bound: Call) -> Implementation:
    error = None if constant(bound.arguments[3]) else failure("a slice cannot have a step of 0", ())
    return Native(kernels.sublist_by_steps, bound.arguments, failure=error, costly=True)


def _selection(selector: Type, kernel: Kernel, what: str) -> Overload:
    def rule(items: Expression, selectors: Expression) -> Signature:
        if not implicitly_castable(selectors.type.element, selector):
            raise ProgrammingError(f"the {what} must be {selector}[], and not {selectors.type}")
        return Signature([items.type, list_of(selector)], items.type)

    def compute(bound: Call) -> Implementation:
        error = failure(f"none of the {what} may be NULL, unlike in {{1}}", bound.arguments)
        return Native(kernel, bound.arguments, failure=error, costly=True)

    return Overload((Kind.LIST, Kind.LIST), rule, compute)


def _dimension(items: Expression, dimension: Expression) -> Expression:
    wanted = surroundings.require_constant(dimension, "the dimension of array_length").value
    if wanted is None:
        return Literal(None, BIGINT)
    if wanted == 1:
        return call("length", items)
    sizes, type_ = [], items.type
    while type_.kind is Kind.ARRAY:
        sizes.append(type_.size)
        type_ = type_.element
    if not 1 <= wanted <= len(sizes):
        raise DataError(f"{items.type} has no fixed size in dimension {wanted}")
    return Case(
        ((call("is_null", items), Literal(None, BIGINT)),), integer(sizes[wanted - 1]), BIGINT
    )


def _count(items: Expression) -> Expression:
    return cast_to(call("length", items), UBIGINT)


scalar(
    "array_length",
    overloads=[
        Macro((Kind.LIST,), partial(call, "length")),
        *(Macro((each, BIGINT), _dimension) for each in (Kind.LIST, Kind.ARRAY)),
    ],
    doc="The number of elements of a list, or the size of nested arrays in one dimension.",
    examples={"array_length([4, NULL])": 2, "array_length([[1, 2, 3]]::INT[3][1], 2)": 3},
)
scalar(
    "cardinality",
    overloads=[
        Macro((Kind.LIST,), _count),
        Macro((Kind.MAP,), lambda map_: _count(call("map_keys", map_))),
    ],
    doc="The number of elements of a list, or of entries of a map.",
    examples={"cardinality(MAP {'a': 1})": 1},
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
        Macro((VARCHAR, BIGINT), lambda text, at: call("substring", text, at, integer(1))),
        Macro((Kind.STRUCT, ANY), partial(call, "struct_extract")),
        Macro((Kind.MAP, ANY), partial(call, "map_extract_value")),
    ],
    nulls=Nulls.ADDED,
    doc="`value[subscript]`. A position counts from 1, or if negative from the end.",
    examples={"[10, 20, 30][-1]": 30, "[10][2]": None, "'abc'[2]": "b"},
)
scalar(
    "list_slice",
    aliases=["array_slice"],
    overloads=[
        *(Overload((each, ANY, ANY), _sliced_type, _slice) for each in (Kind.LIST, VARCHAR, BLOB)),
        Overload((Kind.LIST, ANY, ANY, ANY), _sliced_type, _slice_by_steps),
    ],
    doc="`value[first:last]` or `list[first:last:step]`, with both ends included.",
    examples={
        "list_slice([1, 2, 3, 4], 2, -2)": [2, 3],
        "list_slice([1, 2, 3, 4], 4, 1, -2)": [4, 2],
        "list_slice('naïve', 3, 9)": "ïve",
    },
)
scalar(
    "list_reverse",
    aliases=["array_reverse", "arrayReverse"],
    overloads=[
        Macro(
            (Kind.LIST,),
            lambda items: call("list_slice", items, EMPTY_LIST, EMPTY_LIST, integer(-1)),
        )
    ],
    doc="The list from its last element to its first.",
    examples={"list_reverse([1, NULL, 3])": [3, None, 1]},
)
scalar(
    "array_pop_front",
    aliases=["arrayPopFront"],
    overloads=[Macro((ANY,), lambda items: call("list_slice", items, integer(2), EMPTY_LIST))],
    doc="The list without its first element.",
    examples={"array_pop_front([1, 2])": [2]},
)
scalar(
    "array_pop_back",
    aliases=["arrayPopBack"],
    overloads=[Macro((ANY,), lambda items: call("list_slice", items, EMPTY_LIST, integer(-2)))],
    doc="The list without its last element.",
    examples={"array_pop_back([1, 2])": [1]},
)
scalar(
    "list_select",
    aliases=["array_select"],
    overloads=[_selection(BIGINT, kernels.at_positions, "positions")],
    doc="The elements at some positions, and NULL for a position that the list does not have.",
    examples={"list_select(['a', 'b'], [2, 2, 5])": ["b", "b", None]},
)
scalar(
    "list_where",
    aliases=["array_where"],
    overloads=[_selection(BOOLEAN, kernels.where_flagged, "flags")],
    doc="The elements at the positions where the second list is true.",
    examples={"list_where(['a', 'b'], [false, true])": ["b"]},
)
