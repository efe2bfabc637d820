"""Variances, higher moments, correlation and linear regression. All take and give doubles."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from functools import partial

from olap._kernels import accumulators
from olap._kernels.accumulators import Accumulator
from olap._kernels.aggregates import summaries
from olap.functions.aggregate_declarations.declaring import (
    AggregateFunction,
    Order,
    Variant,
    declare,
    of_doubles,
)
from olap.types import UINTEGER

# The enums of the same names in `include/statistic_states.h`.
Moments = IntEnum(
    "Moments",
    "SKEWNESS SAMPLE_KURTOSIS POPULATION_KURTOSIS THIRD_OF_POPULATION "
    "THIRD_OF_SAMPLE FOURTH_OF_POPULATION FOURTH_OF_SAMPLE",
    start=0,
)
Regression = IntEnum(
    "Regression",
    "PAIRS MEAN_X MEAN_Y SQUARES_X SQUARES_Y PRODUCTS POPULATION_COVARIANCE SAMPLE_COVARIANCE "
    "CORRELATION SLOPE INTERCEPT DETERMINATION SAMPLE_COVARIANCE_OR_NAN LINE",
    start=0,
)


def _declare_of_one(
    name: str,
    accumulator: Callable[[], Accumulator],
    doc: str,
    examples: Mapping[str, object],
    aliases: Sequence[str] = (),
) -> None:
    variant = Variant(of_doubles, lambda _: accumulator())
    declare(AggregateFunction(name, [variant], doc, examples, aliases, order=Order.OF_FLOATS))


def _declare_of_pairs(name: str, measure: Regression, doc: str, example: float) -> None:
    variant = Variant(of_doubles, lambda _: summaries.regression(measure), values=("y", "x"))
    examples = {f"round({name}(2 * x + 1, x), 3)": example}
    declare(AggregateFunction(name, [variant], doc, examples, order=Order.OF_FLOATS))


_declare_of_one(
    "var_samp",
    partial(accumulators.variance, lost_degrees=1),
    "The variance of a sample.",
    {"var_samp(x)": 3.0},
    aliases=["variance"],
)
_declare_of_one(
    "var_pop",
    partial(accumulators.variance, lost_degrees=0),
    "The variance of a whole population.",
    {"var_pop(x)": 2.25},
)
_declare_of_one(
    "stddev_samp",
    partial(accumulators.standard_deviation, lost_degrees=1),
    "The standard deviation of a sample.",
    {"stddev_samp(x)": 3**0.5},
    aliases=["stddev"],
)
_declare_of_one(
    "stddev_pop",
    partial(accumulators.standard_deviation, lost_degrees=0),
    "The standard deviation of a whole population.",
    {"stddev_pop(x)": 1.5},
)
_declare_of_one(
    "sem",
    accumulators.standard_error,
    "The standard error of the mean: `stddev_pop` over the root of the count.",
    {"sem(x)": 0.75},
)
_declare_of_one(
    "skewness",
    partial(summaries.moment, Moments.SKEWNESS),
    "The skewness of a sample of three values or more, which are not all equal.",
    {"round(skewness(x), 3)": 1.54},
)
_declare_of_one(
    "kurtosis",
    partial(summaries.moment, Moments.SAMPLE_KURTOSIS),
    "The excess kurtosis of a sample of four values or more, which are not all equal.",
    {"round(kurtosis(x), 3)": 2.889},
)
_declare_of_one(
    "kurtosis_pop",
    partial(summaries.moment, Moments.POPULATION_KURTOSIS),
    "The excess kurtosis of a whole population.",
    {"round(kurtosis_pop(x), 3)": -0.815},
)

declare(
    AggregateFunction(
        "regr_count",
        [
            Variant(
                partial(of_doubles, result=UINTEGER),
                lambda _: summaries.regression(Regression.PAIRS),
                values=("y", "x"),
            )
        ],
        doc="The number of rows in which neither value is NULL. `corr`, `covar_*` and `regr_*` "
        "look at those alone.",
        examples={"regr_count(1, x)": 4},
        empty=0,
    )
)
_declare_of_pairs(
    "corr", Regression.CORRELATION, "Pearson's correlation; NaN if y or x is constant.", 1.0
)
_declare_of_pairs(
    "covar_pop", Regression.POPULATION_COVARIANCE, "The covariance of a whole population.", 4.5
)
_declare_of_pairs("covar_samp", Regression.SAMPLE_COVARIANCE, "The covariance of a sample.", 6.0)
_declare_of_pairs("regr_avgx", Regression.MEAN_X, "The mean of x.", 2.5)
_declare_of_pairs("regr_avgy", Regression.MEAN_Y, "The mean of y.", 6.0)
_declare_of_pairs("regr_sxx", Regression.SQUARES_X, "The sum of x's squared deviations.", 9.0)
_declare_of_pairs("regr_syy", Regression.SQUARES_Y, "The sum of y's squared deviations.", 36.0)
_declare_of_pairs(
    "regr_sxy", Regression.PRODUCTS, "The sum of the products of both deviations.", 18.0
)
_declare_of_pairs(
    "regr_slope",
    Regression.SLOPE,
    "The slope of the line of least squares; NaN if x is constant.",
    2.0,
)
_declare_of_pairs(
    "regr_intercept", Regression.INTERCEPT, "Where the line of least squares meets x = 0.", 1.0
)
_declare_of_pairs(
    "regr_r2", Regression.DETERMINATION, "The share of y's variance that x explains.", 1.0
)
