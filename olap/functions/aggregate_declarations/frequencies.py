"""The aggregates of how many distinct values there are, and of how often each comes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from olap._kernels import accumulators
from olap._kernels.accumulators import Accumulator
from olap._kernels.aggregates import holding, summaries
from olap.errors import NotSupportedError
from olap.functions.aggregate_declarations.declaring import (
    AggregateFunction,
    Holding,
    InLists,
    Order,
    Variant,
    declare,
    giving,
    length_named,
    list_of_same_type,
    same_type,
)
from olap.functions.registry import Signature
from olap.plan.expressions import Expression, Literal
from olap.types import (
    BIGINT,
    DOUBLE,
    INTEGER_RANGES,
    UBIGINT,
    Kind,
    Physical,
    Type,
    list_of,
    map_of,
)

_PACKED, _KEY = [Holding.COUNTED], [Holding.KEY]
# The key under which a histogram counts the values of no bin.
_KEYS_OF_OTHERS: dict[Kind, Any] = {
    **{kind: high for kind, (_, high) in INTEGER_RANGES.items()},
    **dict.fromkeys([Kind.FLOAT, Kind.DOUBLE], math.inf),
    **dict.fromkeys([Kind.LIST, Kind.MAP], ()),
    **{kind: 2**63 - 1 for kind in Kind if kind.name.startswith("TIMESTAMP")},
    Kind.DATE: 2**31 - 1,
    Kind.TIME: 86_400 * 10**6,
    Kind.TIME_NS: 86_400 * 10**9,
    Kind.VARCHAR: "",
    Kind.BLOB: b"",
}


def _binned_signature(value: Type, bins: Type) -> Signature | None:
    if bins.kind not in (Kind.LIST, Kind.ARRAY, Kind.NULL):
        return None
    if value.kind is Kind.TIMETZ:
        raise NotSupportedError(f"bins of {value} are not supported. Cast the values to TIME")
    key = DOUBLE if value.kind is Kind.DECIMAL else value
    return Signature((key, list_of(key)), map_of(key, UBIGINT))


def _with_key_of_others(value: Expression, bins: Expression) -> Sequence[Expression]:
    is_struct = value.type.kind is Kind.STRUCT
    key = (None,) * len(value.type.fields) if is_struct else _KEYS_OF_OTHERS.get(value.type.kind)
    return value, bins, Literal(key, value.type)


def _binned(accumulator: Callable[[Physical], Accumulator]) -> Variant:
    return Variant(
        _binned_signature,
        lambda values: accumulator(values.physical),
        values=("x", "bins"),
        inputs=_with_key_of_others,
        holdings=[*_PACKED, InLists(Holding.COUNTED), *_PACKED],
        is_binned=True,
    )


declare(
    AggregateFunction(
        "uniqExact",
        [Variant(giving(BIGINT), lambda x: accumulators.value_set(x.physical), holdings=_KEY)],
        doc="The same as `count(DISTINCT x)`. Its state is the set of the values.",
        examples={"uniqExact(x)": 3},
        empty=0,
        ignores_duplicates=True,
    )
)
declare(
    AggregateFunction(
        "approx_count_distinct",
        [Variant(giving(BIGINT), lambda _: summaries.distinct_estimate(), holdings=_KEY)],
        doc="The number of distinct values up to 256, and past that a HyperLogLog's estimate, "
        "whose standard error is 1.6%.",
        examples={"approx_count_distinct(x)": 3},
        empty=0,
        ignores_duplicates=True,
    )
)
declare(
    AggregateFunction(
        "mode",
        [Variant(same_type, lambda x: holding.commonest(x.physical), holdings=_PACKED)],
        doc="The commonest value; of several, the one that came first.",
        examples={"mode(x)": 2},
        one_is_enough=True,
        order=Order.ALWAYS,
    )
)
declare(
    AggregateFunction(
        "approx_top_k",
        [
            Variant(
                list_of_same_type,
                lambda x: holding.commonest_few(x.physical, x.constants[0]),
                constants=[length_named("k")],
                holdings=_PACKED,
            )
        ],
        doc="The k commonest values, commonest first. It is exact for up to 1,024 distinct values.",
        examples={"approx_top_k(x, 2)": [2, 1]},
    )
)
declare(
    AggregateFunction(
        "entropy",
        [Variant(giving(DOUBLE), lambda x: holding.entropy(x.physical), holdings=_PACKED)],
        doc="The entropy of the values' frequencies, in bits.",
        examples={"entropy(x)": 1.5},
        empty=0.0,
    )
)
declare(
    AggregateFunction(
        "histogram",
        [
            Variant(
                lambda value: Signature((value,), map_of(value, UBIGINT)),
                lambda x: holding.histogram(x.physical),
                holdings=_PACKED,
            ),
            _binned(holding.range_bins),
        ],
        doc="A map from each value to its count; or from each bin's upper bound. Values past the "
        "last bin are counted under the type's greatest value, or an empty one, if it has either.",
        examples={"histogram(x)": {1: 1, 2: 2, 5: 1}, "histogram(x, [3, 9])": {3: 3, 9: 1}},
    )
)
declare(
    AggregateFunction(
        "histogram_exact",
        [_binned(holding.exact_bins)],
        doc="Like `histogram`, but a bin holds only the values that equal it.",
        examples={"histogram_exact(x::TINYINT, [2::TINYINT])": {2: 2, 127: 2}},
    )
)
