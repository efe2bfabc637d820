"""The aggregates that are expressions over other aggregates."""

from collections.abc import Callable

from olap.functions.aggregate_declarations.declaring import AggregateFunction, declare
from olap.functions.resolution import call
from olap.plan.expressions import Case, Expression, Literal


def _geometric_mean(aggregate: Callable[..., Expression], value: Expression) -> Expression:
    return call("exp", aggregate("avg", call("ln", value)))


def _weighted_mean(
    aggregate: Callable[..., Expression], value: Expression, weight: Expression
) -> Expression:
    counted = Case(((call("is_not_null", value), weight),), Literal(None, weight.type), weight.type)
    return call("/", aggregate("sum", call("*", value, weight)), aggregate("sum", counted))


declare(
    AggregateFunction(
        "geomean",
        variants=(),
        expand=_geometric_mean,
        aliases=["geometric_mean"],
        doc="The geometric mean of positive numbers.",
        examples={"round(geomean(x), 3)": 2.115},
    )
)
declare(
    AggregateFunction(
        "weighted_avg",
        variants=(),
        expand=_weighted_mean,
        values=("x", "weight"),
        aliases=["wavg"],
        doc="The mean in which each value counts as often as its weight says.",
        examples={"weighted_avg(x, x)": 3.4},
    )
)
