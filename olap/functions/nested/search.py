"""Compare the elements of lists: find them, treat them as sets, and sort them."""

from collections.abc import Mapping
from functools import partial

from olap._kernels.functions import list_search as kernels
from olap._kernels.scalar import Kernel
from olap.errors import ProgrammingError
from olap.functions.coercion import common_type
from olap.functions.comparison import bind_in
from olap.functions.implementation import Implementation, Native, costly
from olap.functions.nested.lists import common_list, like_first, scalar
from olap.functions.registry import ANY, Macro, Nulls, Overload, Signature
from olap.functions.resolution import call
from olap.functions.values import constant, int64s
from olap.plan.expressions import Call, Expression, Literal
from olap.types import BIGINT, BOOLEAN, INTEGER, VARCHAR, Kind, Type, list_of

_DESCENDS = {"ASC": False, "ASCENDING": False, "DEFAULT": False, "DESC": True, "DESCENDING": True}
_NULLS_LEAD = {"NULLS FIRST": True, "NULLS LAST": False, "DEFAULT": False}

# The first parameter of the kernels that treat lists as sets.
NULL_IS_LEFT_OUT, NULL_IS_A_VALUE = int64s(False), int64s(True)


def _search_type(result: Type, items: Expression, value: Expression) -> Signature:
    met = common_type([Literal(None, items.type.element), value])
    return Signature([list_of(met), met], result)


def pair_type(result: Type | None, first: Expression, second: Expression) -> Signature:
    met = common_list(first, second)
    return Signature([met, met], result or met)


def _seeing_nulls(kernel: Kernel, bound: Call) -> Implementation:
    arguments = bound.arguments
    return Native(
        kernel, arguments, NULL_IS_LEFT_OUT, sees_nulls=True, makes_nulls=True, costly=True
    )


def _test_of_sets(kernel: Kernel) -> Overload:
    rule = partial(pair_type, BOOLEAN)
    return Overload((Kind.LIST, Kind.LIST), rule, costly(kernel, NULL_IS_LEFT_OUT))


def _contains(bound: Call) -> Implementation:
    items, value = bound.arguments
    known = [Literal(each, value.type) for each in constant(items) or () if each is not None]
    return bind_in(value, known) if known else _seeing_nulls(kernels.contains, bound)


def _choice(word: Expression, meanings: Mapping[str, bool]) -> bool:
    if not isinstance(word, Literal):
        raise ProgrammingError("the order of a list must be given by literals")
    spelling = (word.value or "DEFAULT").upper().replace("_", " ")
    if spelling not in meanings:
        known = ", ".join(f"'{each}'" for each in meanings)
        raise ProgrammingError(f"'{word.value}' is no order of a list. Write one of {known}")
    return meanings[spelling]


def _direction(*words: Expression) -> bytes:
    chosen = [*map(_choice, words, (_DESCENDS, _NULLS_LEAD)), False, False]
    return int64s(*chosen[:2])


def _orderings(kernel: Kernel, result: Type | None) -> list[Overload | Macro]:
    def rule(items: Expression, *words: Expression) -> Signature:
        _direction(*words)  # raises if they mean nothing
        return Signature([items.type, *[VARCHAR for _ in words]], result or items.type)

    def compute(bound: Call) -> Implementation:
        return Native(kernel, bound.arguments[:1], _direction(*bound.arguments[1:]), costly=True)

    return [Overload((Kind.LIST, *[VARCHAR] * count), rule, compute) for count in range(3)]


def _sort_descending(items: Expression, *nulls: Expression) -> Expression:
    return call("list_sort", items, Literal("DESC", VARCHAR), *nulls)


scalar(
    "list_contains",
    aliases=["list_has", "array_contains", "array_has"],
    overloads=[Overload((Kind.LIST, ANY), partial(_search_type, BOOLEAN), _contains)],
    nulls=Nulls.SKIPPED,
    doc="Whether the list has the value, also written `value IN list`. NULL elements are ignored.",
    examples={"list_contains([1, NULL], 2)": False, "2 IN [1, 2]": True, "NULL IN []": False},
)
scalar(
    "list_position",
    aliases=["list_indexof", "array_position", "array_indexof"],
    overloads=[
        Overload(
            (Kind.LIST, ANY),
            partial(_search_type, INTEGER),
            partial(_seeing_nulls, kernels.position),
        )
    ],
    nulls=Nulls.ANYWHERE,
    doc="The first position of a value, which may be NULL. NULL if the list does not have it.",
    examples={"list_position([5, NULL, 5], NULL)": 2, "list_position([5], 6)": None},
)
scalar(
    "list_has_any",
    aliases=["array_has_any"],
    overloads=[_test_of_sets(kernels.has_any)],
    doc="Whether two lists share an element other than NULL. Also written `a && b`.",
    examples={"list_has_any([1, 2], [2, 3])": True, "list_has_any([NULL], [NULL])": False},
)
scalar(
    "list_has_all",
    aliases=["array_has_all"],
    overloads=[_test_of_sets(kernels.has_all)],
    doc="Whether the first list has all elements of the second but NULL. Also written `a @> b` or"
    " `b <@ a`.",
    examples={"list_has_all([1, 2], [2, NULL])": True},
)
scalar(
    "list_intersect",
    aliases=["array_intersect"],
    overloads=[
        Overload(
            (Kind.LIST, ANY),
            partial(pair_type, None),
            partial(_seeing_nulls, kernels.intersection),
        )
    ],
    nulls=Nulls.SKIPPED,
    doc="The elements but NULL that both lists have, each once and in the order of the longer. A"
    " second list that is NULL counts as empty.",
    examples={"list_intersect([3, 1, 3, 2], [2, 3])": [3, 2]},
)
scalar(
    "list_distinct",
    aliases=["array_distinct", "arrayDistinct"],
    overloads=[Overload((Kind.LIST,), like_first, costly(kernels.distinct, NULL_IS_LEFT_OUT))],
    doc="The elements but NULL, each where it first occurs.",
    examples={"list_distinct([2, NULL, 1, 2])": [2, 1]},
)
scalar(
    "list_unique",
    aliases=["array_unique"],
    overloads=[
        Macro((Kind.LIST,), lambda items: call("cardinality", call("list_distinct", items)))
    ],
    doc="The number of different elements but NULL.",
    examples={"list_unique([2, NULL, 1, 2])": 2},
)
scalar(
    "list_sort",
    aliases=["array_sort"],
    overloads=_orderings(kernels.in_order, None),
    doc="The list in order: `'ASC'` or `'DESC'`, and `'NULLS LAST'` or `'NULLS FIRST'`.",
    examples={
        "list_sort([2, NULL, 1])": [1, 2, None],
        "list_sort([1, NULL, 2], 'DESC', 'NULLS FIRST')": [None, 2, 1],
    },
)
scalar(
    "list_reverse_sort",
    aliases=["array_reverse_sort"],
    overloads=[
        Macro((Kind.LIST,), _sort_descending),
        Macro((Kind.LIST, VARCHAR), _sort_descending),
    ],
    doc="The list in descending order, with `'NULLS LAST'` or `'NULLS FIRST'`.",
    examples={"list_reverse_sort([1, NULL, 2])": [2, 1, None]},
)
scalar(
    "list_grade_up",
    aliases=["array_grade_up", "grade_up"],
    overloads=_orderings(kernels.grades, list_of(BIGINT)),
    doc="The positions of the elements in the order of `list_sort`. Equal ones keep their order.",
    examples={"list_grade_up([30, 10, 20])": [2, 3, 1]},
)
