"""`sumMap` and its like, which take a map, or an array of keys and arrays of values."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.aggregates import elements
from olap.functions.aggregates.elements import Elements
from olap.functions.aggregates.recipes.collecting import literal_of
from olap.functions.aggregates.recipes.counting import sum_of
from olap.functions.aggregates.reductions import (
    Given,
    Recipe,
    Reduction,
    as_number,
    declare_recipe,
    only_if,
)
from olap.functions.coercion import cast_to
from olap.functions.higher_order import fields_of, keep, transform
from olap.functions.resolution import call
from olap.plan.expressions import Column, Expression, Literal, Or
from olap.types import BIGINT, BOOLEAN, Kind, Physical, Type

_OfValue = Callable[[Expression], Reduction]


def _sum(value: Expression) -> Reduction:
    return sum_of(as_number(value))


def _sum_in_own_type(value: Expression) -> Reduction:
    return Reduction("sum", [value]).as_type(as_number(value).type)


def _by_key(of_value: _OfValue, given: Given) -> Reduction:
    if [each.type.kind for each in given.arguments] == [Kind.MAP] and not given.parameters:
        return elements.for_each_key(lambda each: of_value(*each), given.arguments)
    arrays = given.arguments
    if [each.type.kind for each in arrays] == [Kind.STRUCT]:
        arrays = fields_of(*arrays)
    if len(arrays) < 2:
        raise given.mismatch()
    rows = Elements(arrays)
    if given.name.startswith("sumMapFiltered"):
        if [type(each) for each in given.parameters] != [list]:
            raise ProgrammingError(f"{given.usage} takes an array of keys")
        rows = rows.where(call("list_contains", literal_of(*given.parameters), rows.columns[0]))
    (keys, *lists), columns = rows.lists, rows.columns[1:]
    reductions = list(map(of_value, columns))
    function = reductions[0].function

    def of_values(values: Sequence[Expression]) -> Reduction:
        if len(values) == 1:
            return Reduction(function, values)
        _check_common_type(given, [each.type for each in values])
        together = [call("list_value", *values)]
        return elements.for_each_position(lambda each: Reduction(function, each), together)

    def results(entry: Expression) -> list[Expression]:
        _, found = fields_of(entry)
        if len(columns) == 1:
            return [reductions[0].finish(found)]
        parts = [call("list_extract", found, Literal(at + 1, BIGINT)) for at in range(len(columns))]
        if function != "sum":
            return [cast_to(part, each.type) for part, each in zip(parts, columns, strict=True)]
        return [each.finish(part) for part, each in zip(parts, reductions, strict=True)]

    def finish(found: Expression) -> Expression:
        entries = call("map_entries", found)
        if function == "sum":
            entries = keep(entries, lambda entry, _: _any_not_zero(results(entry)))
        values = [transform(entries, partial(_nth, results, at)) for at in range(len(columns))]
        arrays = call("row", elements.field_list(entries, 0), *values)
        return only_if(call("is_not_null", found), arrays)

    return elements.by_key(of_values, keys, lists).then(finish)


def _nth(
    results: Callable[[Expression], Sequence[Expression]], at: int, entry: Column, _: Column
) -> Expression:
    return results(entry)[at]


def _any_not_zero(values: Sequence[Expression]) -> Expression:
    tests = [cast_to(each, BOOLEAN) for each in values]
    return reduce(lambda one, other: Or((one, other), BOOLEAN), tests)


def _check_common_type(given: Given, types: Sequence[Type]) -> None:
    """Several arrays are aggregated as one, so one type must hold all their values exactly."""
    wide = (Physical.INT64, Physical.UINT64, Physical.INT128)
    are_exact = all(each.is_numeric and not each.is_float for each in types)
    are_doubles = all(each.is_numeric and each.physical not in wide for each in types)
    if not (are_exact or are_doubles or len(set(types)) == 1):
        names = " and ".join(map(str, types))
        raise NotSupportedError(f"{given.name} of {names} at once is not supported")


_OF_ARRAYS = "(keys, values, ...)"
for _name, _doc, _example in (
    ("min", "least value", [1, 2]),
    ("max", "greatest value", [5, 2]),
):
    declare_recipe(
        Recipe(
            f"{_name}Map",
            _OF_ARRAYS,
            partial(_by_key, partial(lambda name, value: Reduction(name, [value]), _name)),
            f"Like `sumMap`, with each key's {_doc}.",
            {f"{_name}MapIf([1 - x % 2], [x], x > 0).2": _example},
            aliases=[f"{_name}MappedArrays"],
        )
    )
declare_recipe(
    Recipe(
        "sumMap",
        _OF_ARRAYS,
        partial(_by_key, _sum),
        "A tuple of the sorted keys and of their sums, without the keys whose sums are all 0. It "
        "also takes such tuples; and maps, for which it gives a map with all keys.",
        {"sumMap([x % 2], [x])": ([0, 1], [4, 6]), "sumMap(map('a', x))": {"a": 10}},
        aliases=["sumMappedArrays"],
    )
)
declare_recipe(
    Recipe(
        "sumMapWithOverflow",
        _OF_ARRAYS,
        partial(_by_key, _sum_in_own_type),
        "`sumMap` in the values' own type, and an error if a sum does not fit.",
        {"sumMapWithOverflow([1], [x])": ([1], [10])},
    )
)
declare_recipe(
    Recipe(
        "sumMapFiltered",
        f"(kept keys){_OF_ARRAYS}",
        partial(_by_key, _sum),
        "`sumMap` of only some keys.",
        {"sumMapFiltered([1])([x % 2], [x])": ([1], [6])},
        most_parameters=1,
    )
)
