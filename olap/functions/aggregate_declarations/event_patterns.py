"""Read the patterns of `sequenceMatch`, such as `(?1).*(?t<=60)(?2)`."""

import re
from enum import IntEnum

from olap._kernels.aggregates.events import MOST_PARTS
from olap.errors import ProgrammingError

MOST_CONDITIONS = 32
# The modes of `windowFunnel`, in the order of their flags in `include/event_states.h`.
STRICTNESSES = ("strict_order", "strict_deduplication", "strict_increase")

PartKind = IntEnum(
    "PartKind", "EVENT ANY_EVENT ANY_EVENTS AT_MOST LESS AT_LEAST MORE EQUAL", start=0
)

_PART = re.compile(r"\(\?(t(?:<=|>=|==|<|>))?([0-9]{1,18})\)|\.\*?")
_KINDS = {
    ".": PartKind.ANY_EVENT,
    ".*": PartKind.ANY_EVENTS,
    "t<=": PartKind.AT_MOST,
    "t<": PartKind.LESS,
    "t>=": PartKind.AT_LEAST,
    "t>": PartKind.MORE,
    "t==": PartKind.EQUAL,
}


def in_ticks(time: int, ticks: int) -> int:
    return min(time * ticks, 2**64 - 1)


def timed_parts(pattern: str, ticks: int) -> list[tuple[PartKind, int]]:
    """For events whose times count so many ticks for each unit of the pattern's."""
    parts = pattern_parts(pattern)
    return [(kind, in_ticks(n, ticks) if kind >= PartKind.AT_MOST else n) for kind, n in parts]


def pattern_parts(pattern: str, conditions: int = MOST_CONDITIONS) -> list[tuple[PartKind, int]]:
    """Each part's kind and operand. A match may start at any event."""
    parts, at = [(PartKind.ANY_EVENTS, 0)], 0
    while at < len(pattern):
        found = _PART.match(pattern, at)
        if found is None:
            raise ProgrammingError(
                f"cannot read the pattern from '{pattern[at:]}' on. It is made of (?1), (?t<=60), "
                ". and .*"
            )
        comparison, number, at = found[1], int(found[2] or 0), found.end()
        if comparison and parts[-1][0] > PartKind.ANY_EVENTS:
            raise ProgrammingError("a condition on time must follow an event in the pattern")
        if comparison or not found[2]:
            parts.append((_KINDS[comparison or found[0]], number))
        elif 1 <= number <= conditions:
            parts.append((PartKind.EVENT, 1 << number - 1))
        else:
            raise ProgrammingError(f"the pattern has {found[0]}, but there is no such condition")
    if len(parts) > MOST_PARTS:
        raise ProgrammingError(f"a pattern has at most {MOST_PARTS - 1} parts")
    return parts
