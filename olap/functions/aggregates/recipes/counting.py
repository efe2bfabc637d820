"""Counts, sums, means and bits."""

from functools import partial

from olap.errors import ProgrammingError
from olap.functions.aggregates.elements import for_each_position
from olap.functions.aggregates.reductions import (
    Given,
    Recipe,
    Reduction,
    as_number,
    declare_recipe,
    only_if,
)
from olap.functions.coercion import cast_to
from olap.functions.resolution import call
from olap.plan.expressions import Expression, Literal, conjunction
from olap.types import (
    BIGINT,
    DATE,
    INTEGER_RANGES,
    SECOND_DIGITS,
    UBIGINT,
    Kind,
    Type,
    second_digits,
)

_DAY_MICROS = 86_400 * 10**6
_MOST_UP_TO = 100


def as_one_value(given: Given) -> Expression:
    """Several arguments as a tuple, which is NULL if any of them is."""
    if len(given.arguments) <= 1:
        return given.values(1)[0]
    present = conjunction(tuple([call("is_not_null", each) for each in given.arguments]))
    return only_if(present, call("row", *given.arguments))


def sum_of(value: Expression) -> Reduction:
    """Integers of up to 64 bits give one of 64 bits."""
    total = Reduction("sum", [value])
    if not value.type.is_integer or value.type.kind is Kind.HUGEINT:
        return total
    return total.as_type(BIGINT if INTEGER_RANGES[value.type.kind][0] else UBIGINT)


def _count(given: Given) -> Reduction:
    if len(given.arguments) > 1:
        raise given.mismatch()
    return Reduction("count", given.arguments).as_type(UBIGINT)


def _distinct_count(function: str, given: Given) -> Reduction:
    return Reduction(function, [as_one_value(given)]).as_type(UBIGINT)


def _combined(given: Given) -> Reduction:
    if given.parameters and given.parameters[0] not in range(12, 21):
        raise ProgrammingError(f"the precision of {given.name} must be from 12 to 20")
    estimate = _distinct_count("distinct_estimate", given)
    return estimate.then(lambda count: call("nullif", count, Literal(0, UBIGINT)))


def _up_to(given: Given) -> Reduction:
    most = 0 if list(given.parameters) == [0] else given.whole_number(0, 5, _MOST_UP_TO)
    estimate = _distinct_count("approx_count_distinct", given)
    return estimate.then(lambda count: call("least", count, Literal(most + 1, UBIGINT)))


def _sum_in_own_type(given: Given) -> Reduction:
    [value] = given.numbers(1)
    return Reduction("sum", [value]).as_type(value.type)


def _compensated_sum(given: Given) -> Reduction:
    [value] = given.numbers(1)
    return Reduction("sum" if value.type.kind is Kind.DECIMAL else "fsum", [value])


def _sum_and_count(given: Given) -> Reduction:
    [value] = given.numbers(1)
    one = only_if(call("is_not_null", value), Literal(1, UBIGINT))
    wide = call("list_value", value, one if value.type.is_numeric else Literal(None, UBIGINT))
    sums = for_each_position(lambda each: Reduction("sum", each), [wide])

    def finish(both: Expression) -> Expression:
        total, count = (call("list_extract", both, Literal(at, BIGINT)) for at in (1, 2))
        pair = call("row", sum_of(value).finish(total), cast_to(count, UBIGINT))
        return only_if(call("is_not_null", count), pair)

    return sums.then(finish)._replace(empty=None)


def _nearest(type_: Type, mean: Expression) -> Expression:
    """The day or the tick; a half goes to the even one."""
    unit = _DAY_MICROS if type_ == DATE else 10 ** max(6 - second_digits(type_), 0)
    if unit == 1:
        return cast_to(mean, type_)
    past_even = call("%", call("epoch_us", mean), Literal(2 * unit, BIGINT))
    goes_down = cast_to(call("=", past_even, Literal(unit // 2, BIGINT)), BIGINT)
    shift = call("-", Literal(unit // 2 if type_ == DATE else 0, BIGINT), goes_down)
    return cast_to(call("+", mean, call("to_microseconds", shift)), type_)


def _average(given: Given) -> Reduction:
    value = as_number(*given.values(1))
    mean = Reduction("avg", [value], is_ratio=True)
    is_moment = value.type == DATE or value.type.kind in SECOND_DIGITS
    return mean.then(partial(_nearest, value.type)) if is_moment else mean


def _declare_bits(name: str, function: str, doc: str, example: int) -> None:
    def reduce(given: Given) -> Reduction:
        return Reduction(function, given.numbers(1))

    declare_recipe(Recipe(name, "(x)", reduce, doc, {f"{name}(x)": example}))


for _recipe in (
    Recipe("count", "([x])", _count, "The count, as a UInt64.", {"count(DISTINCT x, x > 1)": 3}),
    Recipe(
        "uniqExact",
        "(x, ...)",
        partial(_distinct_count, "uniqExact"),
        "The number of distinct values, or of distinct rows that have no NULL.",
        {"uniqExact(x, x % 2)": 3},
        aliases=["countDistinct"],
    ),
    Recipe(
        "uniq",
        "(x, ...)",
        partial(_distinct_count, "distinct_estimate"),
        "`uniqExact` up to 65,536, and past that an estimate whose standard error is 0.3%.",
        {"uniq(x)": 3},
    ),
    *(
        Recipe(
            name,
            "([precision])(x, ...)",
            _combined,
            "`uniq`, whatever the precision, but NULL for no values.",
            {f"{name}(15)(x)": 3},
            most_parameters=1,
        )
        for name in ("uniqCombined", "uniqCombined64")
    ),
    Recipe(
        "uniqHLL12",
        "(x, ...)",
        partial(_distinct_count, "approx_count_distinct"),
        "`approx_count_distinct`, whose states are smaller than those of `uniq`.",
        {"uniqHLL12(x)": 3},
    ),
    Recipe(
        "uniqUpTo",
        "([n])(x, ...)",
        _up_to,
        "The number of distinct values, or n + 1 if there are more than n, which is 5 if left out.",
        {"uniqUpTo(1)(x)": 2},
        most_parameters=1,
    ),
    Recipe(
        "sum",
        "(x)",
        lambda given: sum_of(*given.numbers(1)),
        "The sum: an Int64 or a UInt64 for integers, and an error if it does not fit.",
        {"sum(x > 1)": 3},
    ),
    Recipe(
        "sumWithOverflow",
        "(x)",
        _sum_in_own_type,
        "The sum in the values' own type, and an error if it does not fit.",
        {"sumWithOverflow(x)": 10},
    ),
    Recipe(
        "sumKahan", "(x)", _compensated_sum, "`fsum`; exact for decimals.", {"sumKahan(x)": 10.0}
    ),
    Recipe("sumCount", "(x)", _sum_and_count, "The sum and the count.", {"sumCount(x)": (10, 4)}),
    Recipe(
        "avg", "(x)", _average, "The mean; of dates and times, the nearest.", {"avg(x > 1)": 0.75}
    ),
    Recipe(
        "avgWeighted",
        "(x, weight)",
        lambda given: Reduction("weighted_mean", given.numbers(2), is_ratio=True),
        "The mean in which each value counts as often as its weight says.",
        {"avgWeighted(x, x)": 3.4},
    ),
):
    declare_recipe(_recipe)

_declare_bits("groupBitAnd", "bit_and", "The bits that every integer has.", 0)
_declare_bits("groupBitOr", "bit_or", "The bits that some integer has.", 7)
_declare_bits("groupBitXor", "bit_xor", "The bits that an odd number of the integers have.", 4)
