"""The aggregates that collect their values, and those that are worked out from all of them."""

from functools import partial

from olap.errors import ProgrammingError
from olap.functions.aggregates.elements import by_key
from olap.functions.aggregates.recipes.counting import sum_of
from olap.functions.aggregates.reductions import (
    Given,
    Parameter,
    Recipe,
    Reduction,
    as_number,
    declare_recipe,
    only_if,
)
from olap.functions.coercion import cast_to
from olap.functions.higher_order import fields_of, transform
from olap.functions.nested.structs import bind_struct
from olap.functions.nullability import default_of, nullable_places
from olap.functions.resolution import call
from olap.functions.surroundings import require_constant
from olap.plan.expressions import Case, Coalesce, Column, Expression, Literal
from olap.types import BIGINT, DOUBLE, HUGEINT, UBIGINT, UINTEGER, VARCHAR, Kind

_ALL = 2**32 - 1  # no list is longer
_MOST_RANKED = 999_999
_ONE = Literal(1, BIGINT)


def distinct_values(value: Expression) -> Reduction:
    return Reduction("distinct_values", [value], [Literal(_ALL, BIGINT)])


def as_weight(given: Given, weight: Expression) -> Expression:
    """A negative one is an error."""
    if not as_number(weight).type.is_integer:
        raise given.mismatch()
    return cast_to(weight, UBIGINT)


def literal_of(parameter: Parameter) -> Expression:
    if isinstance(parameter, list):
        return call("list_value", *map(literal_of, parameter))
    if isinstance(parameter, int):
        return Literal(parameter, BIGINT if abs(parameter) < 2**63 else HUGEINT)
    return Literal(parameter, VARCHAR if isinstance(parameter, str) else DOUBLE)


def _listed(function: str, default: int | None, given: Given) -> Reduction:
    limit = min(given.whole_number(0, default, 2**64 - 1), _ALL)
    return Reduction(function, given.values(1), [Literal(limit, BIGINT)], empty=())


def _all_numbers(given: Given) -> Reduction:
    return Reduction("first_values", given.numbers(1), [Literal(_ALL, BIGINT)], empty=())


def _at(items: Expression, position: Expression) -> Expression:
    return call("list_extract", items, position)


def _moving_sums(given: Given, values: Expression) -> Expression:
    if not given.parameters:
        return call("arrayCumSum", values)
    reach = Literal(given.whole_number(0, None, _ALL) - 1, BIGINT)
    finish = sum_of(Column("value", values.type.element)).finish

    def total(_: Column, position: Column) -> Expression:
        first = call("greatest", call("-", position, reach), _ONE)
        return finish(call("list_sum", call("list_slice", values, first, position)))

    return transform(values, total)


def _moving_means(given: Given, values: Expression) -> Expression:
    """Each sum is divided by the whole window, even where that is not yet full."""
    size = literal_of(given.parameters[0]) if given.parameters else call("len", values)

    def mean(total: Column, _: Column) -> Expression:
        if total.type.kind is not Kind.DECIMAL:
            return call("/", cast_to(total, DOUBLE), cast_to(size, DOUBLE))
        unit = Literal(1, total.type._replace(precision=max(total.type.scale, 1)))
        units = cast_to(call("*", total, Literal(10**total.type.scale, HUGEINT)), HUGEINT)
        return cast_to(call("*", call("//", units, size), unit), total.type)

    return transform(_moving_sums(given, values), mean)


def _rises(given: Given) -> Reduction:
    [value] = given.numbers(1)

    def finish(values: Expression) -> Expression:
        def rise(each: Column, position: Column) -> Expression:
            before = _at(values, call("greatest", call("-", position, _ONE), _ONE))
            gap = call("-", each, before)
            return Case(
                ((call(">", each, before), gap),), cast_to(Literal(0, BIGINT), gap.type), gap.type
            )

        return sum_of(value).finish(call("list_sum", transform(values, rise)))

    return _all_numbers(given).then(finish)._replace(empty=0.0 if value.type.is_float else 0)


def _inserted(given: Given) -> Reduction:
    value, position = given.values(2)
    if not position.type.is_integer:
        raise given.mismatch()
    default: Expression = default_of(value.type, nullable_places(value) - {()})
    if given.parameters:
        default = cast_to(literal_of(given.parameters[0]), value.type)
    size = (
        Literal(given.whole_number(1, None, 2**24), BIGINT) if len(given.parameters) > 1 else None
    )

    def finish(found: Expression) -> Expression:
        last = _at(call("map_keys", found), Literal(-1, BIGINT))
        positions = call("range", size or call("+", cast_to(last, BIGINT), _ONE))

        def element(at: Column, _: Column) -> Expression:
            there = call("map_extract_value", found, cast_to(at, UINTEGER))
            return Coalesce((there, default), value.type)

        return only_if(call("is_not_null", found), transform(positions, element))

    positions, values = call("list_value", cast_to(position, UINTEGER)), call("list_value", value)
    firsts = by_key(lambda each: Reduction("any_value", each), positions, [values])
    return firsts.then(finish)._replace(empty=())


def _joined(given: Given) -> Reduction:
    if len(given.arguments) not in (1, 2):
        raise given.mismatch()
    value, *others = given.arguments
    text, separator = cast_to(value, VARCHAR), Literal(given.text(0, ""), VARCHAR)
    if others:
        separator = require_constant(cast_to(others[0], VARCHAR), "the separator")
    if len(given.parameters) < 2:
        return Reduction("string_agg", [text], [separator])
    limit = Literal(given.whole_number(1, None, _ALL), BIGINT)
    return Reduction(
        "first_values", [text], [limit], lambda all_: call("array_to_string", all_, separator)
    )


def _counted_entry(entry: Column, _: Column) -> Expression:
    return bind_struct(["item", "count", "error"], [*fields_of(entry), Literal(0, UBIGINT)])


def _with_counts(counts: Expression) -> Expression:
    return transform(call("map_entries", counts), _counted_entry)


def _commonest(given: Given, value: Expression, weight: Expression) -> Reduction:
    """The load factor is checked, but always more values are counted than it asks for."""
    few = Literal(given.whole_number(0, 10, _MOST_RANKED), BIGINT)
    given.whole_number(1, 3, _ALL)
    has_counts = given.name.startswith("approx_top") or len(given.parameters) > 2
    if given.text(2, "counts") != "counts":
        raise ProgrammingError(f"the third parameter of {given.name} can only be 'counts'")
    finish = _with_counts if has_counts else partial(call, "map_keys")
    return Reduction("heaviest_values", [value, weight], [few], finish, empty=())


def _top(given: Given) -> Reduction:
    return _commonest(given, given.values(1)[0], _ONE)


def _weighted_top(given: Given) -> Reduction:
    value, weight = given.values(2)
    return _commonest(given, value, as_weight(given, weight))


for _recipe in (
    Recipe(
        "groupArray",
        "([n])(x)",
        partial(_listed, "first_values", _ALL),
        "The values that are not NULL in the order of their rows, or the first n of them.",
        {"groupArray(x)": [1, 2, 2, 5], "groupArray(2)(x)": [1, 2]},
        aliases=["array_agg"],
        most_parameters=1,
    ),
    Recipe(
        "groupArrayLast",
        "(n)(x)",
        partial(_listed, "last_values", None),
        "The last n values.",
        {"groupArrayLast(2)(x)": [2, 5]},
        most_parameters=1,
    ),
    Recipe(
        "groupUniqArray",
        "([n])(x)",
        partial(_listed, "distinct_values", _ALL),
        "The distinct values, or n of them, in no promised order.",
        {"groupUniqArray(x)": [1, 2, 5]},
        most_parameters=1,
    ),
    Recipe(
        "groupArraySorted",
        "(n)(x)",
        partial(_listed, "least_values", None),
        "The n least values, in order.",
        {"groupArraySorted(2)(-x)": [-5, -2]},
        most_parameters=1,
    ),
    Recipe(
        "groupArrayMovingSum",
        "([n])(x)",
        lambda given: _all_numbers(given).then(partial(_moving_sums, given)),
        "For each value, the sum of it and all before it, or of the last n up to it.",
        {"groupArrayMovingSum(2)(x)": [1, 3, 4, 7]},
        most_parameters=1,
    ),
    Recipe(
        "groupArrayMovingAvg",
        "([n])(x)",
        lambda given: _all_numbers(given).then(partial(_moving_means, given)),
        "Each moving sum over n, or over the number of all values.",
        {"groupArrayMovingAvg(2)(x)": [0.5, 1.5, 2.0, 3.5]},
        most_parameters=1,
    ),
    Recipe(
        "groupArrayInsertAt",
        "([default], [size])(x, position)",
        _inserted,
        "An array with each value at its position, from 0, and the default elsewhere.",
        {"groupArrayInsertAt(9, 4)(x, x)": [9, 1, 2, 9]},
        most_parameters=2,
    ),
    Recipe(
        "deltaSum",
        "(x)",
        _rises,
        "The sum of the rises from each value to the next.",
        {"deltaSum(x)": 4},
    ),
    Recipe(
        "groupConcat",
        "([separator], [n])(x)",
        _joined,
        "The values, or the first n, as one text.",
        {"groupConcat(x)": "1225", "groupConcat('-', 2)(x)": "1-2"},
        aliases=["group_concat"],
        most_parameters=2,
    ),
    Recipe(
        "topK",
        "([k], [load], ['counts'])(x)",
        _top,
        "The k or 10 commonest values, commonest first; with 'counts', each with its count.",
        {"topK(2)(x)": [2, 1]},
        most_parameters=3,
    ),
    Recipe(
        "topKWeighted",
        "([k], [load], ['counts'])(x, weight)",
        _weighted_top,
        "`topK` in which each value counts as often as its weight says.",
        {"topKWeighted(2)(x, x)": [5, 2]},
        most_parameters=3,
    ),
    Recipe(
        "approx_top_count",
        "([k], [reserved])(x)",
        _top,
        "`topK` with counts.",
        {"approx_top_count(1)(x)[1].count": 2},
        aliases=["approx_top_k"],
        most_parameters=2,
    ),
    Recipe(
        "approx_top_sum",
        "([k], [reserved])(x, weight)",
        _weighted_top,
        "`topKWeighted` with counts.",
        {"approx_top_sum(1)(x, x)[1].item": 5},
        most_parameters=2,
    ),
):
    declare_recipe(_recipe)
