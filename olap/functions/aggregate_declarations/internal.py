"""The aggregates that SQL does not name. ClickHouse's are written in terms of them.

Whoever calls one has checked its constants, and has cast the values that it does not cast itself.
"""

from collections.abc import Callable, Sequence
from functools import partial

from olap._kernels import accumulators
from olap._kernels.accumulators import Accumulator
from olap._kernels.aggregates import events, holding, summaries
from olap.functions.aggregate_declarations.declaring import (
    INTERNAL_AGGREGATES,
    AggregateFunction,
    Constant,
    Holding,
    Input,
    Order,
    Variant,
    integer_bounds,
    list_of_same_type,
    of_doubles,
    same_type,
)
from olap.functions.aggregate_declarations.event_patterns import STRICTNESSES, timed_parts
from olap.functions.aggregate_declarations.picks import Ranking
from olap.functions.aggregate_declarations.quantiles import Method, shares_in
from olap.functions.aggregate_declarations.statistics import Moments, Regression
from olap.functions.registry import Signature
from olap.functions.values import int128s
from olap.plan.expressions import Literal
from olap.types import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    FLOAT,
    NULL,
    UBIGINT,
    UINTEGER,
    UTINYINT,
    Type,
    list_of,
    map_of,
)

_PACKED, _COUNTED = [Holding.PACKED], [Holding.COUNTED]
_WEIGHTED = ("x", "weight")


def _given(*names: str) -> list[Constant]:
    unset = Literal(None, NULL)
    return [Constant(name, lambda same: same, lambda _: None, unset, True) for name in names]


def _declare(name: str, variant: Variant, order: Order = Order.NEVER) -> None:
    _enter(AggregateFunction(name, [variant], "", {}, order=order))


def _enter(function: AggregateFunction) -> None:
    INTERNAL_AGGREGATES.declare(function.name, function)


def _declare_list(
    name: str, accumulator: Callable[[Input], Accumulator], holdings: Sequence[Holding]
) -> None:
    variant = Variant(list_of_same_type, accumulator, constants=_given("limit"), holdings=holdings)
    _declare(name, variant, Order.ALWAYS)


_declare_list("first_values", lambda x: holding.first_values(*x.constants), _PACKED)
_declare_list("last_values", lambda x: holding.last_values(*x.constants), _PACKED)
_declare_list(
    "distinct_values", lambda x: holding.distinct_values(x.physical, *x.constants), _COUNTED
)
_declare_list(
    "least_values", lambda x: holding.best_values(x.physical, Ranking(), *x.constants), _PACKED
)
_declare(
    "last_present",
    Variant(same_type, lambda _: holding.last_value(), holdings=_PACKED),
    Order.ALWAYS,
)
_declare(
    "heaviest_values",
    Variant(
        lambda value, *_: Signature((value, BIGINT), map_of(value, UBIGINT)),
        lambda x: holding.heaviest_few(x.physical, *x.constants),
        _WEIGHTED,
        _given("k"),
        holdings=_COUNTED,
    ),
    Order.ALWAYS,
)
_enter(
    AggregateFunction(
        "distinct_estimate",
        [
            Variant(
                lambda value: Signature((value,), BIGINT),
                lambda _: summaries.fine_distinct_estimate(),
                holdings=[Holding.KEY],
            )
        ],
        doc="",
        examples={},
        empty=0,
        ignores_duplicates=True,
    )
)


def _quantiles_of(values: Sequence[Type], shares: Type, plain_result: Type | None) -> Signature:
    """Decimals and times give their own type, and so do other numbers without a `plain_result`."""
    is_plain = values[0].is_integer or values[0].is_float or values[0] == NULL
    result = plain_result if is_plain and plain_result else values[0]
    return Signature(values, list_of(result) if shares.is_nested else result)


def _shares_and_bounds(values: Input) -> tuple[Sequence[float], bytes]:
    return shares_in(values.constants[0]), int128s(*integer_bounds(values.types[0]))


def _declare_weighted_quantiles(
    name: str, accumulator: Callable[[Input], Accumulator], plain_result: Type | None = None
) -> None:
    def signature(value: Type, _: Type, shares: Type) -> Signature:
        return _quantiles_of((value, BIGINT), shares, plain_result)

    _declare(name, Variant(signature, accumulator, _WEIGHTED, _given("q")))


_declare(
    "sampled_quantiles",
    Variant(
        lambda value, shares: _quantiles_of((value,), shares, DOUBLE),
        lambda x: summaries.reservoir_quantiles(*_shares_and_bounds(x)),
        constants=_given("q"),
    ),
)
_declare(
    "exact_quantiles",
    Variant(
        lambda value, shares, _: _quantiles_of((value,), shares, None),
        lambda x: holding.quantiles(x.physical, Method[x.constants[1]], shares_in(x.constants[0])),
        constants=_given("q", "method"),
    ),
)
_declare_weighted_quantiles(
    "weighted_quantiles",
    lambda x: holding.weighted_quantiles(x.physical, shares_in(x.constants[0])),
)
_declare_weighted_quantiles(
    "timing_quantiles", lambda x: holding.timing_quantiles(x.physical, shares_in(x.constants[0]))
)
_declare_weighted_quantiles(
    "digest_quantiles", lambda x: summaries.stepped_quantiles(*_shares_and_bounds(x)), FLOAT
)


def _declare_of_doubles(
    name: str, accumulator: Callable[[], Accumulator], values: Sequence[str], result: Type = DOUBLE
) -> None:
    variant = Variant(partial(of_doubles, result=result), lambda _: accumulator(), values)
    _declare(name, variant, Order.OF_FLOATS)


_declare_of_doubles("variance_or_nan", accumulators.sample_variance_or_nan, ["x"])
_declare_of_doubles("weighted_mean", summaries.weighted_mean, _WEIGHTED)
_declare_of_doubles(
    "covariance_or_nan",
    partial(summaries.regression, Regression.SAMPLE_COVARIANCE_OR_NAN),
    ["y", "x"],
)
_declare_of_doubles(
    "regression_line", partial(summaries.regression, Regression.LINE), ["y", "x"], list_of(DOUBLE)
)
_declare(
    "moment_ratio",
    Variant(
        lambda value, _: of_doubles(value),
        lambda x: summaries.moment(Moments[x.constants[0]]),
        constants=_given("measure"),
    ),
    Order.OF_FLOATS,
)


def _declare_of_events(
    name: str, result: Type, accumulator: Callable[..., Accumulator], *constants: str
) -> None:
    variant = Variant(
        lambda time, *_: Signature((time, UINTEGER), result),
        lambda rows: accumulator(*rows.constants),
        ("time", "conditions"),
        _given(*constants),
    )
    _declare(name, variant, Order.ALWAYS)


def _funnel(steps: int, window: int, modes: Sequence[str]) -> Accumulator:
    if "strict_once" in modes:
        return events.funnel_of_distinct_rows(steps, window)
    return events.funnel(steps, window, [each in modes for each in STRICTNESSES])


_declare_of_events("funnel_level", UTINYINT, _funnel, "steps", "window", "modes")
_declare_of_events(
    "has_sequence",
    BOOLEAN,
    lambda *given: events.any_match(timed_parts(*given)),
    "pattern",
    "ticks",
)
_declare_of_events(
    "sequences_found",
    UBIGINT,
    lambda *given: events.match_count(timed_parts(*given)),
    "pattern",
    "ticks",
)
