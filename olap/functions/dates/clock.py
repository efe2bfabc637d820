"""The present moment, which is when the transaction began. It is bound as a literal."""

from olap.functions import surroundings
from olap.functions.coercion import cast_to
from olap.functions.dates.units import scalar
from olap.functions.registry import Macro
from olap.functions.resolution import call
from olap.plan.expressions import Expression, Literal
from olap.types import DATE, INTERVAL, TIME, TIMESTAMP, TIMESTAMPTZ, TIMETZ, Type


def _now() -> Literal:
    return Literal(surroundings.transaction_start(), TIMESTAMPTZ)


def _now_as(type_: Type) -> list[Macro]:
    def expand() -> Expression:
        return cast_to(_now(), type_)

    return [Macro((), expand)]


scalar(
    "now",
    aliases=["current_timestamp", "get_current_timestamp", "transaction_timestamp"],
    overloads=_now_as(TIMESTAMPTZ),
    doc="The instant at which the transaction began.",
    examples={"now() = transaction_timestamp()": True},
)
scalar(
    "today",
    aliases=["current_date"],
    overloads=_now_as(DATE),
    doc="The date of `now()`.",
    examples={"today() = now()::DATE": True},
)
scalar(
    "current_localtimestamp",
    aliases=["localtimestamp"],
    overloads=_now_as(TIMESTAMP),
    doc="The wall time of `now()`.",
    examples={"current_localtimestamp() = now()::TIMESTAMP": True},
)
scalar(
    "current_localtime",
    aliases=["localtime"],
    overloads=_now_as(TIME),
    doc="The time of day of `now()`.",
    examples={"today() + current_localtime() = current_localtimestamp()": True},
)
scalar(
    "get_current_time",
    aliases=["current_time"],
    overloads=_now_as(TIMETZ),
    doc="The time of day of `now()`, with its offset.",
    examples={"today() + get_current_time() = now()": True},
)
scalar(
    "ago",
    overloads=[Macro((INTERVAL,), lambda span: call("-", _now(), span))],
    doc="The instant so long before `now()`.",
    examples={"ago(INTERVAL 1 HOUR) + INTERVAL 1 HOUR = now()": True},
)
