"""The aggregate functions: their types, and the accumulators that compute them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from olap._kernels import accumulators
from olap._kernels.accumulators import Accumulator
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.coercion import cast_to
from olap.functions.registry import Signature, spell
from olap.plan.expressions import AggregateCall, Expression, Literal
from olap.types import (
    BIGINT,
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

    type: Type  # a BLOB in place of a value that is held packed
    never_empty: bool  # every state will get a value


class AggregateFunction(NamedTuple):
    name: str
    aliases: Sequence[str]
    signature: Callable[[Type], Signature | None]
    accumulator: Callable[[Input], Accumulator]
    doc: str
    examples: Mapping[str, object]  # over the rows x = 1, 2, 2, NULL, 5
    empty: object = None  # the result over no rows
    least_values: int = 1  # fewer give `empty`
    chooses: bool = False  # returns one of its inputs, so that DISTINCT changes nothing


# By name and by alias.
AGGREGATES: dict[str, AggregateFunction] = {}


def is_aggregate(name: str) -> bool:
    return name.lower() in AGGREGATES


def bind_aggregate(
    name: str,
    arguments: Sequence[Expression],
    distinct: bool = False,
    filter: Expression | None = None,
) -> AggregateCall:
    function = AGGREGATES[name.lower()]
    if function.name == "count" and not arguments:
        if distinct:
            raise ProgrammingError("count(DISTINCT ...) needs an argument")
        return AggregateCall("count", (), BIGINT, filter=filter)
    if function.name in ("min", "max") and len(arguments) == 2:
        raise NotSupportedError(f"{name}(value, n) is not supported")
    signature = function.signature(arguments[0].type) if len(arguments) == 1 else None
    if signature is None:
        call = spell(name, [argument.type for argument in arguments])
        raise ProgrammingError(f"there is no aggregate {call}. You may need a cast.")
    argument = cast_to(arguments[0], signature.parameters[0])
    distinct = distinct and not function.chooses
    return AggregateCall(function.name, (argument,), signature.result, distinct, filter)


def empty_value(call: AggregateCall) -> Literal:
    """The aggregate's result over no rows."""
    return Literal(AGGREGATES[call.name].empty, call.type)


def _declare(function: AggregateFunction) -> None:
    AGGREGATES.update(dict.fromkeys((function.name, *function.aliases), function))


def _same_type(argument: Type) -> Signature:
    return Signature((argument,), argument)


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
        signature=lambda argument: Signature((argument,), BIGINT),
        accumulator=lambda _: accumulators.count(),
        doc="The number of values that are not NULL; `count(*)` is the number of rows.",
        examples={"count(*)": 5, "count(x)": 4, "count(DISTINCT x)": 3},
        empty=0,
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
        chooses=True,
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
        chooses=True,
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
        chooses=True,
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
        chooses=True,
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
        chooses=True,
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
