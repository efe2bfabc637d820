"""Variances, higher moments, correlation and regression. Of too few values they are NaN."""

import math
from collections.abc import Sequence
from functools import partial

from olap.functions.aggregate_declarations.statistics import Moments
from olap.functions.aggregates.recipes.counting import as_one_value
from olap.functions.aggregates.reductions import (
    Given,
    Recipe,
    Reduce,
    Reduction,
    declare_recipe,
    only_if,
)
from olap.functions.nested.structs import bind_struct
from olap.functions.resolution import call
from olap.plan.expressions import Case, Expression, Literal
from olap.types import BIGINT, DOUBLE, FLOAT, VARCHAR


def _measure(function: str, count: int, given: Given) -> Reduction:
    return Reduction(function, given.numbers(count), is_ratio=True)


def _sample_deviation(given: Given) -> Reduction:
    return _measure("variance_or_nan", 1, given).then(partial(call, "sqrt"))


def _moment(measure: Moments, given: Given) -> Reduction:
    return _measure("moment_ratio", 1, given)._replace(constants=[Literal(measure.name, VARCHAR)])


def _in_own_width(reduce: Reduce, given: Given) -> Reduction:
    reduction = reduce(given)
    are_narrow = all(each.type == FLOAT for each in given.arguments)
    return reduction.as_type(FLOAT) if are_narrow else reduction


def _infinite_for_nan(value: Expression) -> Expression:
    return Case(((call("isnan", value), Literal(math.inf, DOUBLE)),), value, DOUBLE)


def _line(given: Given) -> Reduction:
    def finish(terms: Expression) -> Expression:
        both = [call("list_extract", terms, Literal(at, BIGINT)) for at in (1, 2)]
        return only_if(call("is_not_null", terms), bind_struct(["k", "b"], both))

    return Reduction("regression_line", given.numbers(2)[::-1], finish=finish)


def _declare(
    name: str, reduce: Reduce, doc: str, example: float, aliases: Sequence[str] = ()
) -> None:
    lists, shown = ("(x, y)", "(x, 2 * x)") if name.startswith("co") else ("(x)", "(x)")
    examples = {f"round({name}{shown}, 3)": example}
    declare_recipe(Recipe(name, lists, partial(_in_own_width, reduce), doc, examples, aliases))
    if name.startswith(("skew", "kurt")):
        return

    def stable(given: Given) -> Reduction:
        return reduce(given) if name.endswith("Pop") else reduce(given).then(_infinite_for_nan)

    ending = "" if name.endswith("Pop") else ", but infinite where that is NaN"
    examples = {f"round({name}Stable{shown}, 3)": example}
    declare_recipe(Recipe(f"{name}Stable", lists, stable, f"`{name}`{ending}.", examples))


_declare("varPop", partial(_measure, "var_pop", 1), "The variance of a population.", 2.25)
_declare(
    "varSamp",
    partial(_measure, "variance_or_nan", 1),
    "The variance of a sample.",
    3.0,
    ["var_samp"],
)
_declare(
    "stddevPop",
    partial(_measure, "stddev_pop", 1),
    "The standard deviation of a population.",
    1.5,
    ["std"],
)
_declare(
    "stddevSamp",
    _sample_deviation,
    "The standard deviation of a sample.",
    1.732,
    ["stddev_samp", "stddev"],
)
_declare("covarPop", partial(_measure, "covar_pop", 2), "The covariance of a population.", 4.5)
_declare(
    "covarSamp",
    partial(_measure, "covariance_or_nan", 2),
    "The covariance of a sample.",
    6.0,
    ["covar_samp"],
)
_declare("corr", partial(_measure, "corr", 2), "Pearson's correlation.", 1.0)
_declare(
    "skewPop",
    partial(_moment, Moments.THIRD_OF_POPULATION),
    "The third central moment over the cube of `stddevPop`.",
    0.889,
)
_declare(
    "skewSamp",
    partial(_moment, Moments.THIRD_OF_SAMPLE),
    "The third central moment over the cube of `stddevSamp`.",
    0.577,
)
_declare(
    "kurtPop",
    partial(_moment, Moments.FOURTH_OF_POPULATION),
    "The fourth central moment over the square of `varPop`.",
    2.185,
)
_declare(
    "kurtSamp",
    partial(_moment, Moments.FOURTH_OF_SAMPLE),
    "The fourth central moment over the square of `varSamp`.",
    1.229,
)
declare_recipe(
    Recipe(
        "simpleLinearRegression",
        "(x, y)",
        _line,
        "The slope k and the intercept b of the line of least squares.",
        {"simpleLinearRegression(x, 2 * x + 1).k": 2.0},
    )
)
declare_recipe(
    Recipe(
        "entropy",
        "(x, ...)",
        lambda given: Reduction("entropy", [as_one_value(given)], needs_rows=True),
        "The entropy of the values or of the rows, in bits; NULL for none.",
        {"entropy(x, x > 1)": 1.5},
    )
)
