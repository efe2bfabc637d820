"""Aggregates that are made from any other: over the elements of lists, or for each key.

`fArray(xs, ...)` is `f` of all the elements, and has the states of `f`. `fByKey(keys, xs, ...)` is
a map from each key to `f` of the elements that stand beside it.
"""

from functools import cache

from olap._kernels.accumulators import Accumulator
from olap._kernels.aggregates import layers
from olap.errors import NotSupportedError
from olap.functions.aggregate_declarations.declaring import (
    AGGREGATES,
    INTERNAL_AGGREGATES,
    AggregateFunction,
    Holding,
    InLists,
    Input,
    Layer,
    Variant,
)
from olap.functions.registry import Signature
from olap.types import Kind, Type, list_of, map_of


def find_function(name: str) -> AggregateFunction | None:
    """Any aggregate that a plan may call, by its name in lower case."""
    if function := AGGREGATES.get(name) or INTERNAL_AGGREGATES.get(name):
        return function
    for layer in Layer:
        stem = name.removesuffix(layer.value.lower())
        if stem != name and find_function(stem):
            return _layered(stem, layer)
    return None


@cache
def _layered(name: str, layer: Layer) -> AggregateFunction:
    inner = find_function(name)
    assert inner is not None
    fitting = [each for each in inner.variants if each.values and not each.is_binned]
    if not fitting:
        raise NotSupportedError(f"{inner.name} over the elements of arrays is not supported")
    wrap = _over_elements if layer is Layer.ELEMENTS else _by_key
    return inner._replace(
        name=inner.name + layer.value,
        variants=list(map(wrap, fitting)),
        empty=inner.empty if layer is Layer.ELEMENTS else None,
        one_is_enough=False,
    )


def _in_lists(inner: Variant) -> list[InLists]:
    return [InLists(inner.holding(position)) for position in range(len(inner.values))]


def _of_elements(lists: Input, first: int) -> Input:
    return Input([each.element for each in lists.types[first:]], lists.constants, False)


def _over_elements(inner: Variant) -> Variant:
    count = len(inner.values)

    def signature(*types: Type) -> Signature | None:
        if any(each.kind not in (Kind.LIST, Kind.ARRAY) for each in types[:count]):
            return None
        found = inner.signature(*[each.element for each in types[:count]], *types[count:])
        return found and Signature(list(map(list_of, found.parameters)), found.result)

    def accumulator(lists: Input) -> Accumulator:
        return layers.over_elements(inner.accumulator(_of_elements(lists, 0)), count)

    return inner._replace(
        signature=signature,
        accumulator=accumulator,
        holdings=_in_lists(inner),
        wraps=(Layer.ELEMENTS, inner),
    )


def _by_key(inner: Variant) -> Variant:
    def signature(keys: Type, *types: Type) -> Signature | None:
        found = _over_elements(inner).signature(*types) if keys.kind is Kind.LIST else None
        return found and Signature((keys, *found.parameters), map_of(keys.element, found.result))

    def accumulator(lists: Input) -> Accumulator:
        key = lists.types[0].element.physical
        return layers.by_key(inner.accumulator(_of_elements(lists, 1)), key, len(lists.types))

    return inner._replace(
        signature=signature,
        accumulator=accumulator,
        values=("keys", *inner.values),
        holdings=[InLists(Holding.COUNTED), *_in_lists(inner)],
        wraps=(Layer.BY_KEY, inner),
    )
