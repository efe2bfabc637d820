"""Durations in words."""

from olap.errors import NotSupportedError
from olap.functions import surroundings
from olap.functions.clickhouse.branches import first_true
from olap.functions.clickhouse.casting import converted_by_value
from olap.functions.clickhouse.representations import nullable_as
from olap.functions.clickhouse.rounding import scalar
from olap.functions.dates.units import number, word
from olap.functions.registry import Macro
from olap.functions.resolution import call
from olap.plan.expressions import Expression, Literal
from olap.types import BIGINT, DOUBLE, NULL, VARCHAR

_SECONDS_IN = {
    "year": 365 * 86_400,
    "month": 61 * 43_200,
    "day": 86_400,
    "hour": 3600,
    "minute": 60,
    "second": 1,
}
_NOTHING = Literal(None, NULL)


def _time_delta(seconds: Expression, longest: Expression | None = None) -> Expression:
    units = list(_SECONDS_IN)
    first = surroundings.require_constant(longest, "the unit").value if longest else "years"
    if str(first).removesuffix("s") not in units:
        raise NotSupportedError(f'formatReadableTimeDelta in "{first}" is not supported')
    rest, parts = converted_by_value(call("abs", seconds), BIGINT), []
    for unit in units[units.index(first.removesuffix("s")) :]:
        count = call("//", rest, number(_SECONDS_IN[unit]))
        several = call("printf", word(f"%d {unit}s"), count)
        is_none, is_one = (call("=", count, number(each)) for each in (0, 1))
        parts.append(first_true(is_none, _NOTHING, is_one, word(f"1 {unit}"), several))
        rest = call("%", rest, number(_SECONDS_IN[unit]))
    listed = call("concat_ws", word(", "), *parts)
    text = call("regexp_replace", listed, word(", ([^,]*)$"), word(r" and \1"))
    worded = first_true(
        *(call("is_null", seconds), _NOTHING),
        *(call("=", listed, word("")), word("0 seconds")),
        *(call("<", seconds, number(0)), call("||", word("-"), text)),
        text,
    )
    return nullable_as(worded, seconds)


scalar(
    "formatReadableTimeDelta",
    overloads=[Macro((DOUBLE,), _time_delta), Macro((DOUBLE, VARCHAR), _time_delta)],
    doc="So many seconds in words, with no unit longer than the one that is given.",
    examples={"formatReadableTimeDelta(3725)": "1 hour, 2 minutes and 5 seconds"},
)
