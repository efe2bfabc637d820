"""The aggregates that give back one of their values."""

from functools import partial

from olap.functions.aggregates.reductions import (
    Given,
    Recipe,
    Reduction,
    declare_recipe,
    empty_if_array,
    only_if,
)
from olap.functions.resolution import call
from olap.plan.expressions import Expression, Literal
from olap.types import BIGINT


def _picked(function: str, given: Given) -> Reduction:
    [value] = given.values(1)
    return Reduction(function, [value], empty=empty_if_array(value.type))


def _greatest(given: Given) -> Reduction:
    """NaN sorts last, but ClickHouse picks it only if there is nothing else."""
    [value] = given.values(1)
    if value.type.is_float:
        return Reduction("min", [call("-", value)], finish=partial(call, "-"))
    return _picked("max", given)


def _by_key(function: str, value: Expression, key: Expression) -> Reduction:
    if function == "arg_max" and key.type.is_float:  # as in `_greatest`
        function, key = "arg_min", call("-", key)
    return Reduction(function, [value, key], empty=empty_if_array(value.type))


def _stored_arg_max(given: Given) -> Reduction:
    value, key = given.values(2)
    return Reduction("arg_max", [value, key], empty=empty_if_array(value.type))


def _with_key(function: str, given: Given) -> Reduction:
    value, key = given.values(2)
    present = call("is_not_null", value)
    return _by_key(function, only_if(present, call("row", value, key)), key)


def _single(given: Given) -> Reduction:
    def finish(values: Expression) -> Expression:
        one = Literal(1, BIGINT)
        return only_if(call("=", call("len", values), one), call("list_extract", values, one))

    return Reduction("distinct_values", given.values(1), [Literal(2, BIGINT)], finish)


for _recipe in (
    Recipe("min", "(x)", partial(_picked, "min"), "The least value.", {"min(x)": 1}),
    Recipe(
        "max",
        "(x)",
        _greatest,
        "The greatest value, which is NaN only if all are.",
        {"max(if(x = 2, 0 / 0, x))": 5.0},
        reduce_states=partial(_picked, "max"),
    ),
    Recipe(
        "any",
        "(x)",
        partial(_picked, "any_value"),
        "The first value that is not NULL.",
        {"any(x)": 1},
        aliases=["first_value"],
    ),
    Recipe(
        "anyLast",
        "(x)",
        partial(_picked, "last_present"),
        "The last value that is not NULL.",
        {"anyLast(nullIf(x, 5))": 2},
        aliases=["last_value"],
    ),
    Recipe(
        "any_respect_nulls",
        "(x)",
        partial(_picked, "first"),
        "The value of the first row, even if it is NULL.",
        {"any_respect_nulls(nullIf(x, 1))": None},
        aliases=["anyRespectNulls", "first_value_respect_nulls", "firstValueRespectNulls"],
    ),
    Recipe(
        "anyLast_respect_nulls",
        "(x)",
        partial(_picked, "last"),
        "The value of the last row, even if it is NULL.",
        {"anyLast_respect_nulls(nullIf(x, 5))": None},
        aliases=["anyLastRespectNulls", "last_value_respect_nulls", "lastValueRespectNulls"],
    ),
    Recipe("anyHeavy", "(x)", partial(_picked, "mode"), "The commonest value.", {"anyHeavy(x)": 2}),
    Recipe(
        "singleValueOrNull",
        "(x)",
        _single,
        "The value if all are equal, and else NULL.",
        {"singleValueOrNull(x)": None, "singleValueOrNull(x * 0)": 0},
    ),
    Recipe(
        "argMin",
        "(x, key)",
        lambda given: _by_key("arg_min", *given.values(2)),
        "The x of the least key. Rows with a NULL are skipped.",
        {"argMin(10 * x, x)": 10},
        aliases=["min_by"],
    ),
    Recipe(
        "argMax",
        "(x, key)",
        lambda given: _by_key("arg_max", *given.values(2)),
        "The x of the greatest key. Rows with a NULL are skipped.",
        {"argMax(10 * x, x)": 50},
        aliases=["max_by"],
        reduce_states=_stored_arg_max,
    ),
    Recipe(
        "argAndMin",
        "(x, key)",
        partial(_with_key, "arg_min"),
        "`argMin` and its key.",
        {"argAndMin(10 * x, x)": (10, 1)},
    ),
    Recipe(
        "argAndMax",
        "(x, key)",
        partial(_with_key, "arg_max"),
        "`argMax` and its key.",
        {"argAndMax(10 * x, x)": (50, 5)},
    ),
):
    declare_recipe(_recipe)
