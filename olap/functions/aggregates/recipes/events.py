"""The aggregates of what happened to one user: funnels, retention and sequences.

A row's conditions become the bits of one number, so a row in which any is NULL is skipped.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce

from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.aggregate_declarations.event_patterns import (
    MOST_CONDITIONS,
    STRICTNESSES,
    in_ticks,
    pattern_parts,
)
from olap.functions.aggregates.reductions import (
    Given,
    Recipe,
    Reduction,
    as_condition,
    declare_recipe,
    only_if,
)
from olap.functions.coercion import cast_to
from olap.functions.resolution import call
from olap.functions.values import TICKS_PER_SECOND
from olap.plan.expressions import Expression, Literal
from olap.types import BIGINT, UBIGINT, UINTEGER, UTINYINT, VARCHAR, Kind, list_of

_MODES = (*STRICTNESSES, "strict_once")


def _bits(given: Given, conditions: Sequence[Expression]) -> Expression:
    tests = [test for each in conditions if (test := as_condition(each))]
    if not 1 <= len(tests) == len(conditions) <= MOST_CONDITIONS:
        raise given.mismatch()
    bits = [
        call("*", cast_to(test, UINTEGER), Literal(1 << at, UINTEGER))
        for at, test in enumerate(tests)
    ]
    return reduce(partial(call, "|"), bits)


def _events(given: Given) -> list[Expression]:
    bits, time = _bits(given, given.arguments[1:]), given.arguments[0]
    is_whole = time.type.is_integer and time.type.kind is not Kind.HUGEINT
    if not is_whole and time.type.kind not in (Kind.DATE, *TICKS_PER_SECOND):
        raise given.mismatch()
    return [time, bits]


def _ticks(time: Expression) -> int:
    """Windows and patterns count a timestamp's seconds, however fine its ticks are."""
    return TICKS_PER_SECOND.get(time.type.kind, 1)


def _funnel(given: Given) -> Reduction:
    window = 0 if given.parameters[:1] == (0,) else given.whole_number(0, None, 2**64 - 1)
    modes = tuple([given.text(at) for at in range(1, len(given.parameters))])
    if "allow_reentry" in modes or ("strict_once" in modes and len(set(modes)) > 1):
        raise NotSupportedError(f"{given.name} with {' and '.join(modes)} is not supported")
    if not set(modes) <= set(_MODES):
        raise ProgrammingError(f"the modes of {given.name} are {', '.join(_MODES)}")
    values = _events(given)
    constants = [
        Literal(len(given.arguments) - 1, BIGINT),
        Literal(in_ticks(window, _ticks(values[0])), UBIGINT),
        Literal(modes, list_of(VARCHAR)),
    ]
    return Reduction("funnel_level", values, constants)


def _sequence(function: str, given: Given) -> Reduction:
    values, pattern = _events(given), given.text(0)
    pattern_parts(pattern, len(given.arguments) - 1)
    return Reduction(
        function, values, [Literal(pattern, VARCHAR), Literal(_ticks(values[0]), BIGINT)]
    )


def _retention(given: Given) -> Reduction:
    def finish(met: Expression) -> Expression:
        masks = [Literal(1 | 1 << at, UINTEGER) for at in range(len(given.arguments))]
        flags = [cast_to(call("=", call("&", met, mask), mask), UTINYINT) for mask in masks]
        return only_if(call("is_not_null", met), call("list_value", *flags))

    return Reduction("bit_or", [_bits(given, given.arguments)], finish=finish, empty=())


for _recipe in (
    Recipe(
        "windowFunnel",
        "(window, [mode], ...)(time, condition, ...)",
        _funnel,
        "How many of the conditions were met in their order, within the window from the first.",
        {"windowFunnel(3)(toUInt8(x), x = 1, x = 2, x = 5)": 2},
        most_parameters=math.inf,
    ),
    Recipe(
        "retention",
        "(condition, ...)",
        _retention,
        "For each condition, 1 if both it and the first were met by some rows.",
        {"retention(x = 1, x = 3, x = 5)": [1, 0, 1]},
    ),
    Recipe(
        "sequenceMatch",
        "(pattern)(time, condition, ...)",
        partial(_sequence, "has_sequence"),
        "Whether the rows that meet a condition, sorted by time, have the pattern.",
        {"sequenceMatch('(?1)(?t>3)(?2)')(toUInt8(x), x = 1, x = 5)": True},
        most_parameters=1,
    ),
    Recipe(
        "sequenceCount",
        "(pattern)(time, condition, ...)",
        partial(_sequence, "sequences_found"),
        "How often they have the pattern, without overlaps.",
        {"sequenceCount('(?2)')(toUInt8(x), x = 1, x = 2)": 2},
        most_parameters=1,
    ),
):
    declare_recipe(_recipe)
