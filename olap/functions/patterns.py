"""GLOB, LIKE, and the searches that are special cases of it.

A constant pattern with no `_` is a list of segments that lie between its `%`s, which one kernel
finds with vector instructions. Any other pattern is interpreted for each row.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial

from olap._kernels.functions import patterns as kernels
from olap._kernels.scalar import Kernel
from olap.functions.implementation import Implementation, Native, costly
from olap.functions.multi_search import Sought, commonness, search_for_any
from olap.functions.registry import ANY, MORE, Macro, Nulls, Overload, Topic
from olap.functions.resolution import call
from olap.functions.text import recase
from olap.functions.values import constant, failure, int64s
from olap.plan.expressions import Call, Expression, Literal, Or
from olap.types import BOOLEAN, VARCHAR, Kind

scalar = Topic("Patterns")


def _segments(pattern: str, escape: str) -> list[str] | None:
    """The text between the pattern's `%`s. None if it has a `_`, or is malformed."""
    if len(escape) > 1:
        return None
    segments = [""]
    characters = iter(pattern)
    for character in characters:
        if character == escape:
            if (escaped := next(characters, None)) is None:
                return None
            segments[-1] += escaped
        elif character == "_":
            return None
        elif character == "%":
            segments.append("")
        else:
            segments[-1] += character
    return segments


def _rarest_positions(needle: bytes) -> list[int]:
    """The two bytes that a search tests first, chosen so that few other places pass."""
    by_rarity = sorted(range(len(needle)), key=lambda at: commonness(needle[at]))
    return (by_rarity * 2)[:2]


def _match_segments(text: Expression, segments: list[str]) -> Implementation:
    if len(segments) == 1:
        return Call("=", (text, Literal(segments[0], VARCHAR)), BOOLEAN)
    prefix, *inner, suffix = (segment.encode() for segment in segments)
    needles = [needle for needle in inner if needle]
    # The `Pattern` of include/search.h: its sizes, a `Needle` for each, then all the bytes.
    header = [len(prefix), len(suffix), len(needles)]
    offset = len(prefix) + len(suffix)
    for needle in needles:
        header += [offset, len(needle), *_rarest_positions(needle)]
        offset += len(needle)
    parameters = int64s(*header) + b"".join([prefix, suffix, *needles])
    kernel = kernels.has_segments if needles else kernels.has_ends
    return Native(kernel, (text,), parameters, costly=True)


def _like(bound: Call) -> Implementation:
    text, *settings = bound.arguments
    pattern, escape, *_ = *map(constant, settings), ""
    if pattern is not None and escape is not None and (segments := _segments(pattern, escape)):
        return _match_segments(text, segments)
    if len(settings) == 1:
        return costly(kernels.like)(bound)
    message = "in {} LIKE {} ESCAPE {}, the escape must be one character and not end the pattern"
    error = failure(message, bound.arguments)
    return Native(kernels.like, bound.arguments, failure=error, costly=True)


def _sought(pattern: str) -> Sought:
    """A string that fits the pattern has its longest piece of plain text."""
    needle = max(re.split("[%_]", pattern), key=len)
    return Sought(needle, "" if pattern == f"%{needle}%" else pattern)


def _is_searched(pattern: Expression) -> bool:
    """Whether LIKE would look through the whole string, and not just at its ends."""
    return bool(re.search("%.*[^%_].*%", constant(pattern) or "", re.DOTALL))


def _like_any(bound: Call) -> Implementation:
    text, *patterns = bound.arguments
    searched: Sequence[Expression] = [each for each in patterns if _is_searched(each)]
    if len(searched) == len(patterns) > 1:
        return search_for_any(text, [_sought(constant(each)) for each in patterns])
    tests = [Call("like", (text, each), BOOLEAN) for each in patterns if not _is_searched(each)]
    if searched:
        tests.append(Call("like_any" if len(searched) > 1 else "like", (text, *searched), BOOLEAN))
    return Or(tuple(tests)) if len(tests) > 1 else tests[0]


def _ilike(*arguments: Expression) -> Expression:
    def lowered(argument: Expression) -> Expression:
        if constant(argument) is None:
            return call("lower", argument)
        return Literal(recase(constant(argument), "lower"), VARCHAR)

    return call("like", *map(lowered, arguments))


def _negated(name: str, *arguments: Expression) -> Expression:
    return call("not", call(name, *arguments))


def _search(general: Kernel, segments: Callable[[str], list[str]]) -> list[Overload]:
    def compute(bound: Call) -> Implementation:
        text, needle = bound.arguments
        if constant(needle) is None:
            return costly(general)(bound)
        return _match_segments(text, segments(constant(needle)))

    return [Overload((VARCHAR, VARCHAR), BOOLEAN, compute)]


scalar(
    "like",
    aliases=["~~", "like_escape"],
    overloads=[Overload((VARCHAR,) * count, BOOLEAN, _like) for count in (2, 3)],
    doc="Whether the whole string fits a pattern, in which `%` is any text and `_` any character. "
    "The third argument is a character that makes the next one plain.",
    examples={"'granule' LIKE 'g%n_le'": True, "'50%' LIKE '50!%' ESCAPE '!'": True},
)
scalar(
    "like_any",
    overloads=[Overload((VARCHAR, VARCHAR, MORE), BOOLEAN, _like_any)],
    nulls=Nulls.SKIPPED,
    doc="The `OR` of the string's `LIKE` with each pattern. Those that are constant are sought in "
    "one pass.",
    examples={"like_any('disk full', '%oom%', '%f_ll%')": True, "like_any('a', 'b', NULL)": None},
)
scalar(
    "ilike",
    aliases=["~~*", "ilike_escape"],
    overloads=[Macro((VARCHAR,) * count, _ilike) for count in (2, 3)],
    doc="LIKE without regard to case.",
    examples={"'Été' ILIKE 'ÉT%'": True},
)
scalar(
    "not_like_escape",
    aliases=["!~~"],
    overloads=[Macro((VARCHAR,) * count, partial(_negated, "like")) for count in (2, 3)],
    doc="`NOT LIKE`, as a function.",
    examples={"not_like_escape('50%', '50!%', '!')": False},
)
scalar(
    "not_ilike_escape",
    aliases=["!~~*"],
    overloads=[Macro((VARCHAR,) * count, partial(_negated, "ilike")) for count in (2, 3)],
    doc="`NOT ILIKE`, as a function.",
    examples={"not_ilike_escape('A', 'a', '!')": False},
)
scalar(
    "glob",
    aliases=["~~~"],
    overloads=[Overload((VARCHAR, VARCHAR), BOOLEAN, costly(kernels.glob))],
    doc="Whether the whole string fits a pattern, in which `*` is any text, `?` any character, "
    "`[a-z]` one of some and `[!a-z]` any other. A backslash makes the next character plain.",
    examples={"'part_07.csv' GLOB 'part_[0-9]?.*'": True},
)
scalar(
    "contains",
    overloads=[
        *_search(kernels.contains, lambda needle: ["", needle, ""]),
        Macro((Kind.LIST, ANY), partial(call, "list_contains")),
    ],
    doc="Whether the second string occurs in the first, or the value in the list.",
    examples={"contains('granule', 'anu')": True},
)
scalar(
    "starts_with",
    aliases=["prefix", "^@"],
    overloads=_search(kernels.starts_with, lambda needle: [needle, ""]),
    doc="Whether the first string begins with the second.",
    examples={"starts_with('granule', 'gran')": True, "starts_with(NULL, '')": None},
)
scalar(
    "ends_with",
    aliases=["suffix"],
    overloads=_search(kernels.ends_with, lambda needle: ["", needle]),
    doc="Whether the first string ends with the second.",
    examples={"ends_with('granule', 'gran')": False},
)
