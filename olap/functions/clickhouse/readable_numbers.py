"""Sizes, quantities and durations in words."""

from functools import partial

from olap.errors import NotSupportedError
from olap.functions import surroundings
from olap.functions.clickhouse.branches import first_true
from olap.functions.clickhouse.casting import converted_by_value
from olap.functions.clickhouse.rounding import scalar
from olap.functions.dates.units import number, word
from olap.functions.registry import Macro
from olap.functions.resolution import call
from olap.plan.expressions import Expression, Literal
from olap.types import BIGINT, DOUBLE, NULL, VARCHAR

_PREFIXES = "KMGTPEZY"
_SECONDS_IN = {
    "year": 365 * 86_400,
    "month": 61 * 43_200,
    "day": 86_400,
    "hour": 3600,
    "minute": 60,
    "second": 1,
}
_NOTHING = Literal(None, NULL)


def _in_units(step: int, units: list[str], value: Expression) -> Expression:
    def written(power: int) -> Expression:
        scaled = call("/", value, Literal(float(step**power), DOUBLE))
        return call("printf", word(f"%.2f{units[power]}"), scaled)

    size, branches = call("abs", value), []
    for power in range(len(units) - 1):
        branches += [call("<", size, Literal(float(step ** (power + 1)), DOUBLE)), written(power)]
    return first_true(*branches, written(len(units) - 1))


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
    return first_true(
        *(call("is_null", seconds), _NOTHING),
        *(call("=", listed, word("")), word("0 seconds")),
        *(call("<", seconds, number(0)), call("||", word("-"), text)),
        text,
    )


for name, step, units, answer in [
    ("Size", 1024, [" B", *(f" {each}iB" for each in _PREFIXES)], "1.18 MiB"),
    ("DecimalSize", 1000, [" B", *(f" {each}B" for each in _PREFIXES)], "1.23 MB"),
    (
        "Quantity",
        1000,
        ["", " thousand", " million", " billion", " trillion", " quadrillion"],
        "1.23 million",
    ),
]:
    scalar(
        f"formatReadable{name}",
        aliases=["clickhouse.format_bytes"] if name == "Size" else [],
        overloads=[Macro((DOUBLE,), partial(_in_units, step, units))],
        doc=f"The number with two decimals, in a unit that is a power of {step}.",
        examples={f"formatReadable{name}(1234567)": answer},
    )
scalar(
    "formatReadableTimeDelta",
    overloads=[Macro((DOUBLE,), _time_delta), Macro((DOUBLE, VARCHAR), _time_delta)],
    doc="So many seconds in words, with no unit longer than the one that is given.",
    examples={"formatReadableTimeDelta(3725)": "1 hour, 2 minutes and 5 seconds"},
)
