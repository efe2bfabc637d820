"""`quantile`, `quantiles` and `median`, each with the same endings that choose a method."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from olap.errors import ProgrammingError
from olap.functions.aggregate_declarations.quantiles import Method
from olap.functions.aggregates.recipes.collecting import as_weight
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
from olap.plan.expressions import Expression, Literal
from olap.types import (
    BIGINT,
    DATE,
    DOUBLE,
    FLOAT,
    NULL,
    SECOND_DIGITS,
    VARCHAR,
    Kind,
    Type,
    list_of,
)

# From the call, its first argument and its levels.
_Way: TypeAlias = Callable[[Given, Expression, Literal], Reduction]

_LONGEST_TIMING = Literal(30_000.0, DOUBLE)


def _sampled(_: Given, value: Expression, levels: Literal) -> Reduction:
    return Reduction("sampled_quantiles", [value], [levels])


def _exact(method: Method, _: Given, value: Expression, levels: Literal) -> Reduction:
    return Reduction("exact_quantiles", [value], [levels, Literal(method.name, VARCHAR)])


def _interpolated(method: Method, given: Given, value: Expression, levels: Literal) -> Reduction:
    if method is Method.EXCLUSIVE and {0, 1}.intersection(given.parameters):
        raise ProgrammingError(f"the levels of {given.name} must lie between 0 and 1")
    if not _is_plain(value.type):
        raise given.mismatch()
    return _exact(method, given, cast_to(value, DOUBLE), levels)


def _deterministic(given: Given, value: Expression, levels: Literal) -> Reduction:
    """All values are kept, so the answer needs no help from the second argument."""
    if _is_plain(value.type):
        return _interpolated(Method.OF_REALS, given, value, levels)
    return _sampled(given, value, levels)


def _weight(given: Given) -> Expression:
    return as_weight(given, given.arguments[1]) if given.arguments[1:] else Literal(1, BIGINT)


def _weighted(function: str, given: Given, value: Expression, levels: Literal) -> Reduction:
    if function == "digest_quantiles" and value.type.kind is Kind.DECIMAL:
        raise given.mismatch()
    return Reduction(function, [value, _weight(given)], [levels])


def _timing(given: Given, value: Expression, levels: Literal) -> Reduction:
    if not _is_plain(value.type):
        raise given.mismatch()
    real = cast_to(value, DOUBLE)
    whole = cast_to(call("trunc", call("least", real, _LONGEST_TIMING)), FLOAT)
    counted = only_if(call(">=", real, Literal(0.0, DOUBLE)), whole)
    return _weighted("timing_quantiles", given, counted, levels)


def _is_plain(type_: Type) -> bool:
    return type_.is_integer or type_.is_float or type_ == NULL


def _value(given: Given, argument_count: int) -> Expression:
    """NaN is skipped."""
    value = as_number(given.values(argument_count)[0])
    type_ = value.type
    if not (type_.is_numeric or type_ in (DATE, NULL) or type_.kind in SECOND_DIGITS):
        raise given.mismatch()
    if type_.is_float:
        return only_if(call("<>", value, Literal(math.nan, type_)), value)
    return cast_to(value, DOUBLE) if type_ == NULL else value


def _levels(given: Given) -> tuple[float, ...]:
    levels = [float(x) for x in given.parameters if isinstance(x, int | float) and 0 <= x <= 1]
    if len(levels) != len(given.parameters):
        raise ProgrammingError(f"a level of {given.name} must be a number from 0 to 1")
    return tuple(levels)


def _one(way: _Way, argument_count: int, given: Given) -> Reduction:
    [level] = _levels(given) or [0.5]
    return way(given, _value(given, argument_count), Literal(level, DOUBLE))._replace(is_ratio=True)


def _several(way: _Way, argument_count: int, given: Given) -> Reduction:
    levels = _levels(given)
    if not levels:
        raise ProgrammingError(f"{given.usage} needs at least one level")
    reduction = way(given, _value(given, argument_count), Literal(levels, list_of(DOUBLE)))
    type_ = reduction.values[0].type
    is_estimate = reduction.function in ("sampled_quantiles", "digest_quantiles")
    gives_floats = type_.is_float or (is_estimate and type_.is_integer)
    return reduction._replace(empty=(math.nan if gives_floats else 0,) * len(levels))


def _declare(ending: str, way: _Way, doc: str, example: object, second: str = "") -> None:
    """`example` is the answer for the level 0.75."""
    count, arguments = (2, f"(x, {second})") if second else (1, "(x)")
    shown = "(x, 1)" if second else "(x)"
    one, several = f"quantile{ending}", f"quantiles{ending}"
    declare_recipe(
        Recipe(
            one,
            f"([level]){arguments}",
            partial(_one, way, count),
            doc,
            {f"{one}(0.75){shown}": example},
            aliases=[f"median{ending}"],
            most_parameters=1,
            family=one,
        )
    )
    declare_recipe(
        Recipe(
            several,
            f"(level, ...){arguments}",
            partial(_several, way, count),
            f"An array of `{one}` for each level.",
            {f"{several}(0.75){shown}": [example]},
            most_parameters=math.inf,
            family=one,
        )
    )


_FLOORED = partial(_exact, Method.FLOORED)
_DIGEST = partial(_weighted, "digest_quantiles")
_declare(
    "",
    _sampled,
    "The point so far through the sorted values, halfway if no level is given. Past 8,192 values "
    "it is that of a random sample.",
    2.75,
)
_declare("Deterministic", _deterministic, "`quantile` of all values.", 2.75, "determinator")
_declare("Exact", _FLOORED, "The value at the position `level * count`, from 0.", 5)
_declare("ExactHigh", _FLOORED, "The same as `quantileExact`.", 5)
_declare(
    "ExactLow",
    partial(_exact, Method.FLOORED_WITH_LOW_MEDIAN),
    "`quantileExact`, but its median is the lower of the two middle values.",
    5,
)
_declare(
    "ExactInclusive",
    partial(_interpolated, Method.OF_REALS),
    "The point at the position `level * (count - 1)`, from 0.",
    2.75,
)
_declare(
    "ExactExclusive",
    partial(_interpolated, Method.EXCLUSIVE),
    "The point at the position `level * (count + 1)`, from 1.",
    4.25,
)
_declare(
    "ExactWeighted",
    partial(_weighted, "weighted_quantiles"),
    "The least value up to which the weights reach that share of their sum.",
    2,
    "weight",
)
_declare("TDigest", _DIGEST, "An estimate from a t-digest, as a Float32.", 2.0)
_declare("TDigestWeighted", _DIGEST, "`quantileTDigest` of weighted values.", 2.0, "weight")
_declare(
    "Timing",
    _timing,
    "The quantile of whole numbers from 0 to 30,000, which greater ones count as.",
    5.0,
)
_declare("TimingWeighted", _timing, "`quantileTiming` of weighted values.", 5.0, "weight")
