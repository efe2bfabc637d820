"""Medians and other quantiles, exact and estimated."""

import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

from olap._kernels.accumulators import Accumulator
from olap._kernels.aggregates import holding, summaries
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.aggregate_declarations.declaring import (
    AggregateFunction,
    Constant,
    Holding,
    Input,
    Variant,
    declare,
    integer_bounds,
    is_number,
    length_named,
)
from olap.functions.registry import Signature
from olap.functions.values import int128s
from olap.plan.expressions import Literal
from olap.types import (
    DOUBLE,
    INTERVAL,
    NULL,
    TIME,
    TIMESTAMP,
    TIMESTAMPTZ,
    VARCHAR,
    Kind,
    Type,
    list_of,
)

HALF = Literal(0.5, DOUBLE)
Method = IntEnum(
    "Method",
    "DISCRETE OF_REALS OF_DECIMALS OF_TICKS FLOORED FLOORED_WITH_LOW_MEDIAN EXCLUSIVE",
    start=0,
)
_COARSE = (Kind.TIMESTAMP_S, Kind.TIMESTAMP_MS)
# The types that count ticks, and those in which their microseconds can be subtracted.
_IN_MICROSECONDS = {
    Kind.DATE: TIMESTAMP,
    Kind.TIME: TIME,
    Kind.TIME_NS: TIME,
    Kind.TIMESTAMP_S: TIMESTAMP,
    Kind.TIMESTAMP_MS: TIMESTAMP,
    Kind.TIMESTAMP: TIMESTAMP,
    Kind.TIMESTAMP_NS: TIMESTAMP,
    Kind.TIMESTAMPTZ: TIMESTAMPTZ,
    Kind.TIMESTAMPTZ_NS: TIMESTAMPTZ,
}


def shares_in(value: Any) -> Sequence[float]:
    return value if isinstance(value, tuple) else (value,)


def _share_type(type_: Type) -> Type | None:
    if type_.kind in (Kind.LIST, Kind.ARRAY):
        return list_of(DOUBLE) if is_number(type_.element) else None
    return DOUBLE if is_number(type_) or type_ == VARCHAR else None


def _shares_from(least: int) -> Constant:
    def check(shares: Literal) -> None:
        values = shares_in(shares.value)
        if not all(share is not None and least <= share <= 1 for share in values):
            raise ProgrammingError(f"a quantile must be a number from {least} to 1")
        if len({math.copysign(1, share) for share in values if share}) > 1:
            raise ProgrammingError("the quantiles of a list must all have the same sign")

    return Constant("q", _share_type, check, HALF, is_required=True)


def interpolated_type(value: Type) -> Type | None:
    """The type in which there are values between these, if there is one."""
    if value.kind is Kind.TIMETZ:
        raise NotSupportedError(f"values of {value} cannot be interpolated. Cast them to TIME")
    if value.is_integer or value == NULL:
        return DOUBLE
    if value.kind is Kind.DATE:
        return TIMESTAMP
    has_between = value.is_numeric or value.kind in _IN_MICROSECONDS or value == INTERVAL
    return value if has_between else None


def _typed_by(typing: Callable[[Type], Type | None]) -> Callable[..., Signature | None]:
    """One quantile or a list of them, of the type that the values are cast to."""

    def signature(value: Type, shares: Type = DOUBLE, *_: Type) -> Signature | None:
        typed = typing(value)
        if typed is None:
            return None
        return Signature((typed,), list_of(typed) if shares.is_nested else typed)

    return signature


def _method(type_: Type) -> Method:
    if type_.is_float:
        return Method.OF_REALS
    if type_.kind in (Kind.DECIMAL, Kind.INTERVAL):
        return Method.OF_DECIMALS
    return Method.OF_TICKS if type_.kind in _IN_MICROSECONDS else Method.DISCRETE


def _continuous(values: Input) -> Accumulator:
    shares = shares_in(values.constants[0]) if values.constants else [HALF.value]
    return holding.quantiles(values.physical, _method(values.types[0]), shares)


def _discrete(values: Input) -> Accumulator:
    return holding.quantiles(values.physical, Method.DISCRETE, shares_in(values.constants[0]))


def _deviation_signature(value: Type) -> Signature | None:
    if value.kind in _IN_MICROSECONDS:
        return Signature((_IN_MICROSECONDS[value.kind],), INTERVAL)
    return (
        _typed_by(interpolated_type)(value)
        if is_number(value) or value.kind is Kind.TIMETZ
        else None
    )


def _sampled(values: Input) -> Accumulator:
    shares, size = values.constants
    return holding.sampled_quantiles(values.physical, shares_in(shares), size)


def _estimated(values: Input) -> Accumulator:
    bounds = int128s(*integer_bounds(values.types[0]))
    return summaries.estimated_quantiles(shares_in(values.constants[0]), bounds)


def _continuous_type(value: Type) -> Type | None:
    return TIMESTAMP if value.kind in _COARSE else interpolated_type(value)


def _estimated_type(value: Type) -> Type | None:
    if value.kind in (*_COARSE, Kind.TIMETZ):
        return _continuous_type(value)
    return value if is_number(value) or value.kind in _IN_MICROSECONDS else None


declare(
    AggregateFunction(
        "quantile_cont",
        [Variant(_typed_by(_continuous_type), _continuous, constants=[_shares_from(-1)])],
        doc="The point q of the way through the sorted values, between two of them if need be; "
        "for a list of q, a list. A negative q counts from the greatest value.",
        examples={"quantile_cont(x, 0.25)": 1.75, "quantile_cont(x, [0, 0.75])": [1.0, 2.75]},
        one_is_enough=True,
    )
)
declare(
    AggregateFunction(
        "quantile_disc",
        [
            Variant(
                _typed_by(lambda value: value),
                _discrete,
                constants=[_shares_from(-1)],
                holdings=[Holding.PACKED],
            )
        ],
        aliases=["quantile"],
        doc="The least value that the share q of the values are not above, or a list of such.",
        examples={"quantile_disc(x, 0.25)": 1, "quantile_disc(x, [0.5, 0.8])": [2, 5]},
        one_is_enough=True,
    )
)
declare(
    AggregateFunction(
        "median",
        [
            Variant(
                _typed_by(lambda value: interpolated_type(value) or value),
                _continuous,
                holdings=[Holding.PACKED_IF_NESTED],
            )
        ],
        doc="`quantile_cont(x, 0.5)` of numbers and times, and `quantile_disc` of other values.",
        examples={"median(x)": 2.0},
        one_is_enough=True,
    )
)
declare(
    AggregateFunction(
        "mad",
        [
            Variant(
                _deviation_signature,
                lambda values: holding.median_deviation(values.physical, _method(values.types[0])),
            )
        ],
        doc="The median of the distances from the median; for times, an INTERVAL.",
        examples={"mad(x)": 0.5},
        one_is_enough=True,
    )
)
declare(
    AggregateFunction(
        "approx_quantile",
        [
            Variant(
                _typed_by(_estimated_type),
                _estimated,
                constants=[_shares_from(0)],
            )
        ],
        doc="An estimate of the quantile of the finite values, from a t-digest of at most 64 KiB.",
        examples={"approx_quantile(x, 0.5)": 2},
    )
)
declare(
    AggregateFunction(
        "reservoir_quantile",
        [
            Variant(
                _typed_by(lambda value: value if is_number(value) else None),
                _sampled,
                constants=[_shares_from(0), length_named("size", default=8192)],
            )
        ],
        doc="The quantile of a random sample of the numbers, 8,192 unless a size is given.",
        examples={"reservoir_quantile(x, 0.5)": 2},
    )
)
