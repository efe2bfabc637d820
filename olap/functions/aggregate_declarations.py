"""The aggregate functions: their types, and the accumulators that compute them.

Stored states carry a function's name, so a name may gain aliases but never change.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from olap._kernels import accumulators
from olap._kernels.accumulators import Accumulator
from olap.errors import NotSupportedError
from olap.functions.registry import Signature
from olap.types import (
    BIGINT,
    BLOB,
    BOOLEAN,
    DOUBLE,
    HUGEINT,
    MAX_DECIMAL_DIGITS,
    NULL,
    Kind,
    Physical,
    Type,
    decimal,
)


class Input(NamedTuple):
    """What an accumulator is chosen for."""

    type: Type  # a BLOB in place of a value that is held as bytes
    never_empty: bool  # every state will get a value


class Keeps(Enum):
    """Which of its inputs a state holds. DISTINCT changes nothing where it holds any."""

    NONE = auto()
    ONE = auto()  # to return it
    DISTINCT = auto()  # only to tell them apart


class AggregateFunction(NamedTuple):
    name: str
    aliases: Sequence[str]
    signature: Callable[[Type], Signature | None]
    accumulator: Callable[[Input], Accumulator]
    doc: str
    examples: Mapping[str, object]  # over the rows x = 1, 2, 2, NULL, 5
    empty: object = None  # the result over no rows
    least_values: int = 1  # fewer give `empty`
    keeps: Keeps = Keeps.NONE

    def held_type(self, argument: Type) -> Type:
        """A state holds numbers and strings, so any other value comes to it as bytes."""
        is_compound = argument.is_nested or argument.kind is Kind.INTERVAL
        return BLOB if is_compound and self.keeps is not Keeps.NONE else argument


# By name and by alias, in lower case.
AGGREGATES: dict[str, AggregateFunction] = {}


def _declare(function: AggregateFunction) -> None:
    names = map(str.lower, (function.name, *function.aliases))
    AGGREGATES.update(dict.fromkeys(names, function))


def _same_type(argument: Type) -> Signature:
    return Signature((argument,), argument)


def _count_signature(argument: Type) -> Signature:
    return Signature((argument,), BIGINT)


def _sum_signature(argument: Type) -> Signature | None:
    if argument.is_integer or argument in (BOOLEAN, NULL):
        return Signature((argument,), HUGEINT)
    if argument.kind is Kind.DECIMAL:
        return Signature((argument,), decimal(MAX_DECIMAL_DIGITS, argument.scale))
    return Signature((argument,), DOUBLE) if argument.is_float else None


def _average_signature(argument: Type) -> Signature | None:
    if argument.is_numeric or argument == NULL:
        return Signature((argument,), DOUBLE)
    if argument == BOOLEAN or argument.is_nested or argument.physical is Physical.STRING:
        return None
    raise NotSupportedError(f"avg({argument}) is not supported")


def _moment_signature(argument: Type) -> Signature | None:
    return Signature((DOUBLE,), DOUBLE) if argument.is_numeric or argument == NULL else None


def _boolean_signature(result: Type, argument: Type) -> Signature | None:
    return Signature((BOOLEAN,), result) if argument in (BOOLEAN, NULL) else None


def _sum(values: Input) -> Accumulator:
    greatest = 10**MAX_DECIMAL_DIGITS - 1 if values.type.kind is Kind.DECIMAL else 2**127
    make = accumulators.plain_sum if values.never_empty else accumulators.nullable_sum
    return make(values.type.physical, greatest)


_declare(
    AggregateFunction(
        "count",
        aliases=["count_star"],
        signature=_count_signature,
        accumulator=lambda _: accumulators.count(),
        doc="The number of values that are not NULL; `count(*)` is the number of rows.",
        examples={"count(*)": 5, "count(x)": 4, "count(DISTINCT x)": 3},
        empty=0,
    )
)
_declare(
    AggregateFunction(
        "uniqExact",
        aliases=[],
        signature=_count_signature,
        accumulator=lambda values: accumulators.value_set(values.type.physical),
        doc="The same as `count(DISTINCT x)`. Its state is the set of the values.",
        examples={"uniqExact(x)": 3},
        empty=0,
        keeps=Keeps.DISTINCT,
    )
)
_declare(
    AggregateFunction(
        "sum",
        aliases=[],
        signature=_sum_signature,
        accumulator=_sum,
        doc="The sum: a HUGEINT for integers, a DECIMAL(38) for decimals, a DOUBLE for floats.",
        examples={"sum(x)": 10, "sum(x) FILTER (WHERE x > 5)": None},
    )
)
_declare(
    AggregateFunction(
        "count_if",
        aliases=["countif"],
        signature=partial(_boolean_signature, HUGEINT),
        accumulator=_sum,
        doc="The number of values that are true.",
        examples={"count_if(x > 1)": 3},
    )
)
_declare(
    AggregateFunction(
        "avg",
        aliases=["mean"],
        signature=_average_signature,
        accumulator=lambda values: accumulators.average(values.type.physical, values.type.scale),
        doc="The mean, as a DOUBLE.",
        examples={"avg(x)": 2.5},
    )
)
_declare(
    AggregateFunction(
        "min",
        aliases=[],
        signature=_same_type,
        accumulator=lambda values: accumulators.minimum(values.type.physical),
        doc="The value that sorts first.",
        examples={"min(x)": 1, "min([x])": [1]},
        keeps=Keeps.ONE,
    )
)
_declare(
    AggregateFunction(
        "max",
        aliases=[],
        signature=_same_type,
        accumulator=lambda values: accumulators.maximum(values.type.physical),
        doc="The value that sorts last.",
        examples={"max(x)": 5},
        keeps=Keeps.ONE,
    )
)
_declare(
    AggregateFunction(
        "any_value",
        aliases=[],
        signature=_same_type,
        accumulator=lambda values: accumulators.any_value(values.type.physical),
        doc="One of the values that are not NULL.",
        examples={"any_value(x) FILTER (WHERE x > 2)": 5},
        keeps=Keeps.ONE,
    )
)
_declare(
    AggregateFunction(
        "bool_and",
        aliases=[],
        signature=partial(_boolean_signature, BOOLEAN),
        accumulator=lambda _: accumulators.minimum(Physical.BOOL),
        doc="Whether every value is true.",
        examples={"bool_and(x > 1)": False},
        keeps=Keeps.ONE,
    )
)
_declare(
    AggregateFunction(
        "bool_or",
        aliases=[],
        signature=partial(_boolean_signature, BOOLEAN),
        accumulator=lambda _: accumulators.maximum(Physical.BOOL),
        doc="Whether some value is true.",
        examples={"bool_or(x > 1)": True},
        keeps=Keeps.ONE,
    )
)
_declare(
    AggregateFunction(
        "var_samp",
        aliases=["variance"],
        signature=_moment_signature,
        accumulator=lambda _: accumulators.variance(lost_degrees=1),
        doc="The variance of a sample.",
        examples={"var_samp(x)": 3.0},
        least_values=2,
    )
)
_declare(
    AggregateFunction(
        "var_pop",
        aliases=[],
        signature=_moment_signature,
        accumulator=lambda _: accumulators.variance(lost_degrees=0),
        doc="The variance of a whole population.",
        examples={"var_pop(x)": 2.25},
    )
)
_declare(
    AggregateFunction(
        "stddev_samp",
        aliases=["stddev"],
        signature=_moment_signature,
        accumulator=lambda _: accumulators.standard_deviation(lost_degrees=1),
        doc="The standard deviation of a sample.",
        examples={"stddev_samp(x)": 3**0.5},
        least_values=2,
    )
)
_declare(
    AggregateFunction(
        "stddev_pop",
        aliases=[],
        signature=_moment_signature,
        accumulator=lambda _: accumulators.standard_deviation(lost_degrees=0),
        doc="The standard deviation of a whole population.",
        examples={"stddev_pop(x)": 1.5},
    )
)
