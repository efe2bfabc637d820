"""Counts, sums, means and products."""

from functools import partial

from olap._kernels import accumulators
from olap._kernels.accumulators import Accumulator
from olap._kernels.aggregates import summaries
from olap.errors import NotSupportedError
from olap.functions.aggregate_declarations.declaring import (
    AggregateFunction,
    Input,
    Order,
    Variant,
    declare,
    giving,
    is_number,
    of_doubles,
    same_type,
)
from olap.functions.registry import Signature
from olap.types import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    HUGEINT,
    MAX_DECIMAL_DIGITS,
    NULL,
    TIMESTAMP,
    Kind,
    Physical,
    Type,
    decimal,
)

_COARSE_MOMENTS = (Kind.DATE, Kind.TIMESTAMP_S, Kind.TIMESTAMP_MS)
_FINE_MOMENTS = (
    Kind.TIME,
    Kind.TIME_NS,
    Kind.TIMESTAMP,
    Kind.TIMESTAMP_NS,
    Kind.TIMESTAMPTZ,
    Kind.TIMESTAMPTZ_NS,
)


def _sum_signature(value: Type) -> Signature | None:
    if value.is_integer or value in (BOOLEAN, NULL):
        return Signature((value,), HUGEINT)
    if value.kind is Kind.DECIMAL:
        return Signature((value,), decimal(MAX_DECIMAL_DIGITS, value.scale))
    return Signature((value,), DOUBLE) if value.is_float else None


def _sum(values: Input) -> Accumulator:
    greatest = 10**MAX_DECIMAL_DIGITS - 1 if values.types[0].kind is Kind.DECIMAL else 2**127
    make = accumulators.plain_sum if values.never_empty else accumulators.nullable_sum
    return make(values.physical, greatest)


def _average_signature(value: Type) -> Signature | None:
    if is_number(value):
        return Signature((value,), DOUBLE)
    if value.kind is Kind.TIMETZ:
        raise NotSupportedError(f"avg({value}) is not supported. Cast the values to TIME")
    if value.kind in _COARSE_MOMENTS:
        return same_type(TIMESTAMP)
    return same_type(value) if value.kind in (*_FINE_MOMENTS, Kind.INTERVAL) else None


def _average(values: Input) -> Accumulator:
    (type_,) = values.types
    if is_number(type_):
        return accumulators.average(type_.physical, type_.scale)
    return summaries.interval_mean() if type_.kind is Kind.INTERVAL else summaries.tick_mean()


def _boolean_signature(result: Type, value: Type) -> Signature | None:
    return Signature((BOOLEAN,), result) if value in (BOOLEAN, NULL) else None


def _integer_signature(value: Type) -> Signature | None:
    if value == NULL:
        return same_type(BIGINT)
    return same_type(value) if value.is_integer else None


def _declare_bits(name: str, operation: int, doc: str, example: int) -> None:
    declare(
        AggregateFunction(
            name,
            [Variant(_integer_signature, lambda _: summaries.bits(operation))],
            doc=doc,
            examples={f"{name}(x)": example},
            one_is_enough=True,
            ignores_duplicates=name != "bit_xor",
        )
    )


_COUNT_OF_ROWS = Variant(giving(BIGINT), lambda _: accumulators.count(), values=())

declare(
    AggregateFunction(
        "count",
        [_COUNT_OF_ROWS._replace(values=("x",)), _COUNT_OF_ROWS],
        aliases=["count_star"],
        doc="The number of values that are not NULL; `count(*)` is the number of rows.",
        examples={"count(*)": 5, "count(x)": 4, "count(DISTINCT x)": 3},
        empty=0,
    )
)
declare(
    AggregateFunction(
        "sum",
        [Variant(_sum_signature, _sum)],
        doc="The sum: a HUGEINT for integers, a DECIMAL(38) for decimals, a DOUBLE for floats.",
        examples={"sum(x)": 10, "sum(x) FILTER (WHERE x > 5)": None},
        one_is_enough=True,
        order=Order.OF_FLOATS,
    )
)
declare(
    AggregateFunction(
        "count_if",
        [Variant(partial(_boolean_signature, HUGEINT), _sum)],
        aliases=["countif"],
        doc="The number of values that are true.",
        examples={"count_if(x > 1)": 3},
        one_is_enough=True,
    )
)
declare(
    AggregateFunction(
        "avg",
        [Variant(_average_signature, _average)],
        aliases=["mean"],
        doc="The mean: a DOUBLE for numbers, a TIMESTAMP for dates, else of the values' type.",
        examples={"avg(x)": 2.5, "avg(x * INTERVAL 1 DAY)::VARCHAR": "2 days 12:00:00"},
        one_is_enough=True,
        order=Order.OF_FLOATS,
    )
)
declare(
    AggregateFunction(
        "decimal_average",
        [
            Variant(
                lambda value: same_type(value) if value.kind is Kind.DECIMAL else None,
                lambda _: summaries.decimal_mean(),
            )
        ],
        doc="The mean of decimals, in their own type. A half is rounded to the even neighbour.",
        examples={"decimal_average(x::DECIMAL(3, 0))": 2},
    )
)
declare(
    AggregateFunction(
        "fsum",
        [Variant(of_doubles, lambda _: summaries.compensated_sum())],
        aliases=["kahan_sum", "sumKahan"],
        doc="The sum of doubles, with what each addition rounds off added back.",
        examples={"fsum(x / 10)": 1.0},
        order=Order.OF_FLOATS,
    )
)
declare(
    AggregateFunction(
        "favg",
        [Variant(of_doubles, lambda _: summaries.compensated_mean())],
        doc="The mean, from the sum that `fsum` gives.",
        examples={"favg(x)": 2.5},
        order=Order.OF_FLOATS,
    )
)
declare(
    AggregateFunction(
        "product",
        [Variant(of_doubles, lambda _: summaries.product())],
        doc="The product, as a DOUBLE.",
        examples={"product(x)": 20.0},
        order=Order.OF_FLOATS,
    )
)
declare(
    AggregateFunction(
        "bool_and",
        [
            Variant(
                partial(_boolean_signature, BOOLEAN), lambda _: accumulators.minimum(Physical.BOOL)
            )
        ],
        doc="Whether every value is true.",
        examples={"bool_and(x > 1)": False},
        one_is_enough=True,
        ignores_duplicates=True,
    )
)
declare(
    AggregateFunction(
        "bool_or",
        [
            Variant(
                partial(_boolean_signature, BOOLEAN), lambda _: accumulators.maximum(Physical.BOOL)
            )
        ],
        doc="Whether some value is true.",
        examples={"bool_or(x > 1)": True},
        one_is_enough=True,
        ignores_duplicates=True,
    )
)
_declare_bits("bit_and", 0, "The bits that every integer has.", 0)
_declare_bits("bit_or", 1, "The bits that some integer has.", 7)
_declare_bits("bit_xor", 2, "The bits that an odd number of the integers have.", 4)
