"""Make lists and arrays: of values, of numbers in a range, and of other lists."""

from functools import partial

from olap._kernels.functions import list_building as kernels
from olap.errors import ProgrammingError
from olap.functions.coercion import common_type
from olap.functions.implementation import Implementation, Native, costly
from olap.functions.registry import ANY, MORE, Macro, Nulls, Overload, Signature, Topic
from olap.functions.resolution import call
from olap.functions.values import failure, int64s
from olap.plan.expressions import Call, Expression, Literal
from olap.types import (
    BIGINT,
    BOOLEAN,
    MAX_ARRAY_SIZE,
    NULL,
    UBIGINT,
    Kind,
    Type,
    array_of,
    list_of,
    struct_of,
)

scalar = Topic("Lists")

EMPTY_LIST = Literal((), list_of(NULL))


def as_list(type_: Type) -> Type:
    """The LIST that stands for a LIST, an ARRAY or a bare NULL."""
    if type_.kind not in (Kind.LIST, Kind.ARRAY, Kind.NULL):
        raise ProgrammingError(f"a list is needed here, and not a value of type {type_}")
    return list_of(NULL if type_.kind is Kind.NULL else type_.element)


def common_list(*lists: Expression) -> Type:
    return common_type([Literal(None, as_list(each.type)) for each in lists])


def like_first(*arguments: Expression) -> Signature:
    """The typing rule of a function that gives a value of its first argument's type."""
    return Signature([each.type for each in arguments], arguments[0].type)


def _list_of_all(*elements: Expression) -> Signature:
    met = common_type(elements)
    return Signature([met] * len(elements), list_of(met))


def _array_of_all(*elements: Expression) -> Signature:
    if len(elements) > MAX_ARRAY_SIZE:
        raise ProgrammingError(f"an array can have at most {MAX_ARRAY_SIZE} elements")
    met = common_type(elements)
    return Signature([met] * len(elements), array_of(met, len(elements)))


def _joined_type(*pieces: Expression) -> Signature:
    met = NULL if all(each.type == NULL for each in pieces) else common_list(*pieces)
    return Signature([met] * len(pieces), met)


def _join(bound: Call) -> Implementation:
    if bound.type == NULL:
        return Literal(None, NULL)
    return Native(kernels.concat, bound.arguments, sees_nulls=True, costly=True)


def _append(items: Expression, element: Expression) -> Expression:
    return call("list_concat", items, call("list_value", element))


def _prepend(element: Expression, items: Expression) -> Expression:
    return call("list_concat", call("list_value", element), items)


def _flat_type(lists: Expression) -> Signature:
    inner = as_list(lists.type.element)
    return Signature([list_of(inner)], inner)


def _resized_type(items: Expression, size: Expression, filler: Expression) -> Signature:
    element = filler.type if items.type.element == NULL else items.type.element
    return Signature([list_of(element), UBIGINT, element], list_of(element))


def zipped_type(*arguments: Expression) -> Signature:
    flags = [BOOLEAN] if len(arguments) > 1 and arguments[-1].type == BOOLEAN else []
    lists = [as_list(each.type) for each in arguments[: len(arguments) - len(flags)]]
    return Signature([*lists, *flags], list_of(struct_of([("", each.element) for each in lists])))


def _series(name: str) -> list[Overload | Macro]:
    def compute(bound: Call) -> Implementation:
        error = failure("the list from {} to {} in steps of {} is too long", bound.arguments)
        includes_stop = int64s(name == "generate_series")
        return Native(kernels.series, bound.arguments, includes_stop, error, costly=True)

    zero, one = Literal(0, BIGINT), Literal(1, BIGINT)
    return [
        Macro((BIGINT,), lambda stop: call(name, zero, stop, one)),
        Macro((BIGINT, BIGINT), lambda start, stop: call(name, start, stop, one)),
        Overload((BIGINT, BIGINT, BIGINT), list_of(BIGINT), compute),
    ]


scalar(
    "list_value",
    aliases=["list_pack"],
    overloads=[Overload((ANY, MORE), _list_of_all, kernels.pack), Macro((), lambda: EMPTY_LIST)],
    nulls=Nulls.NEVER,
    doc="A list of the arguments, also written `[a, b]`.",
    examples={"list_value(1, NULL)": [1, None]},
)
scalar(
    "array_value",
    overloads=[Overload((ANY, MORE), _array_of_all, kernels.pack)],
    nulls=Nulls.NEVER,
    doc="An array, whose size is part of its type. Every function on lists takes arrays too.",
    examples={"typeof(array_value(1, 2))": "INTEGER[2]"},
)
scalar(
    "range",
    overloads=_series("range"),
    doc="The integers from a start (0) to before a stop, in steps (of 1).",
    examples={"range(3)": [0, 1, 2], "range(6, 0, -3)": [6, 3]},
)
scalar(
    "generate_series",
    overloads=_series("generate_series"),
    doc="The integers from a start (0) up to and including a stop, in steps (of 1).",
    examples={"generate_series(6, 0, -3)": [6, 3, 0]},
)
scalar(
    "list_concat",
    aliases=["list_cat", "array_concat", "array_cat", "arrayConcat"],
    overloads=[Overload((ANY, MORE), _joined_type, _join)],
    nulls=Nulls.SKIPPED,
    doc="Lists end to end, leaving out those that are NULL.",
    examples={"list_concat([1], NULL, [2, 3])": [1, 2, 3]},
)
scalar(
    "+",
    overloads=[Macro((Kind.LIST, Kind.LIST), partial(call, "list_concat"))],
    doc="Two lists end to end.",
    examples={"[1] + [2]": [1, 2]},
)
scalar(
    "list_append",
    aliases=["array_append", "array_push_back", "arrayPushBack"],
    overloads=[Macro((ANY, ANY), _append)],
    doc="The list, which counts as empty if it is NULL, and then the value.",
    examples={"list_append([1], NULL)": [1, None]},
)
scalar(
    "list_prepend",
    aliases=["array_prepend"],
    overloads=[Macro((ANY, ANY), _prepend)],
    doc="The value, and then the list, which counts as empty if it is NULL.",
    examples={"list_prepend(1, [2])": [1, 2]},
)
scalar(
    "array_push_front",
    aliases=["arrayPushFront"],
    overloads=[Macro((ANY, ANY), lambda items, element: _prepend(element, items))],
    doc="`list_prepend`, with the list first.",
    examples={"array_push_front([2], 1)": [1, 2]},
)
scalar(
    "flatten",
    overloads=[Overload((Kind.LIST,), _flat_type, costly(kernels.flatten))],
    doc="The lists of a list end to end, leaving out those that are NULL.",
    examples={"flatten([[1, 2], NULL, [NULL]])": [1, 2, None]},
)
scalar(
    "repeat",
    overloads=[Overload((Kind.LIST, BIGINT), like_first, costly(kernels.repeat))],
    doc="A list so many times over.",
    examples={"repeat([1, 2], 2)": [1, 2, 1, 2]},
)
scalar(
    "list_resize",
    aliases=["array_resize"],
    overloads=[
        Macro((Kind.LIST, ANY), lambda *given: call("list_resize", *given, Literal(None, NULL))),
        Overload(
            (Kind.LIST, ANY, ANY),
            _resized_type,
            lambda bound: Native(kernels.resize, bound.arguments, sees_nulls=True, costly=True),
        ),
    ],
    nulls=Nulls.SKIPPED,
    doc="The list cut to a size, or filled up to it with a value (NULL). A NULL size is 0.",
    examples={"list_resize([1], 3, 0)": [1, 0, 0], "list_resize([1, 2], 1)": [1]},
)
scalar(
    "list_zip",
    aliases=["array_zip"],
    overloads=[Overload((ANY, MORE), zipped_type, kernels.zip_together)],
    nulls=Nulls.NEVER,
    doc="A row for each position of some lists. Shorter lists are filled up with NULLs, unless a"
    " last argument `true` has the longer ones cut.",
    examples={
        "list_zip([1, 2], ['a'])": [(1, "a"), (2, None)],
        "list_zip([1, 2], ['a'], true)": [(1, "a")],
    },
)
