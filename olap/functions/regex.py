"""Regular expressions in RE2's syntax, run on large batches by `pyarrow.compute`.

Each function is a recipe: from a pattern and its settings it prepares a function of the strings.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from olap.errors import DataError, NotSupportedError
from olap.functions.implementation import Batched, Implementation
from olap.functions.registry import Macro, Overload, Topic
from olap.functions.resolution import call
from olap.functions.values import constant
from olap.plan.expressions import Call, Literal
from olap.types import BOOLEAN, INTEGER, VARCHAR, Type

scalar = Topic("Patterns")

Prepared: TypeAlias = Callable[[pa.Array], pa.Array]

_MAX_GROUP = 9  # a replacement names a group by one digit
_TOKEN = re.compile(
    r"""(?P<quoted>\\Q.*?(?:\\E|\Z))
      | \\.
      | \[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]
      | (?P<capture>\((?:\?P?<\w+>|(?!\?)))
      | .""",
    re.VERBOSE | re.DOTALL,
)


class Regex(NamedTuple):
    """A pattern that can be set inside another, with its groups named g1, g2 and so on."""

    source: str
    groups: int
    anchored: bool  # it can match only at the start of a string


def _compute() -> Any:
    import pyarrow.compute  # slow to import, and seldom needed

    return pyarrow.compute


def _parse(pattern: str, options: str) -> Regex:
    flags = {"i": False, "s": False}
    for option in "".join(options.split()):
        if option not in "cilmnps":
            raise DataError(f"'{option}' is not an option of this function. Try c, i, l, n or s")
        if option != "l":
            flags["i" if option in "ci" else "s"] = option in "is"
    if "l" in options:
        pattern = _quoted(pattern)
    # Alone, so that a stray parenthesis is not closed by those added below.
    _compute().match_substring_regex(pa.nulls(1, pa.string()), pattern)

    pieces: list[str] = []
    groups, depth, anchored = 0, 0, pattern.startswith("^")
    for token in _TOKEN.finditer(pattern):
        text = token.group()
        if token["capture"]:
            groups += 1
            text = f"(?P<g{groups}>"
        elif token["quoted"]:
            text = _quoted(text[2:].removesuffix("\\E"))
        depth += text.startswith("(") - (text == ")")
        if (text == "|" and depth == 0) or (len(pieces) == 1 and text in ("*", "?", "{")):
            anchored = False
        pieces.append(text)
    chosen = "".join(flag for flag, on in flags.items() if on)
    return Regex(f"(?{chosen}:{''.join(pieces)})", groups, anchored)


def _quoted(text: str) -> str:
    return re.sub(r"[^\w\x80-\U0010ffff]", lambda found: f"\\x{ord(found.group()):02x}", text)


def _matches(pattern: str, options: str = "") -> Prepared:
    source = _parse(pattern, options).source
    return lambda strings: _compute().match_substring_regex(strings, source)


def _full_match(pattern: str, options: str = "") -> Prepared:
    source = rf"\A{_parse(pattern, options).source}\z"
    return lambda strings: _compute().match_substring_regex(strings, source)


def _replace(pattern: str, replacement: str, options: str = "") -> Prepared:
    source, groups, anchored = _parse(pattern, options.replace("g", ""))
    named = [int(c) for c in re.findall(r"\\(.)", replacement, re.DOTALL) if c in "0123456789"]
    if max(named, default=0) > groups:
        raise DataError(f"the replacement uses \\{max(named)}, but the pattern has {groups} groups")
    if "g" not in options and not anchored:
        # Arrow's own limit matches again on the piece alone, which misleads `\b` and `$`. So
        # replace everywhere, with a pattern that takes in the rest of the string and puts it back.
        if groups + 2 > _MAX_GROUP:
            raise NotSupportedError(f"replacing once takes at most {_MAX_GROUP - 2} groups")
        source = f"({source})((?s:.*))"
        replacement = re.sub(r"\\(.)", _next_group, replacement) + f"\\{groups + 2}"
    return lambda strings: _compute().replace_substring_regex(strings, source, replacement)


def _next_group(escape: re.Match[str]) -> str:
    return f"\\{int(escape[1]) + 1}" if escape[1] in "0123456789" else escape[0]


def _extract(pattern: str, group: int = 0, options: str = "") -> Prepared:
    if not 0 <= group <= _MAX_GROUP:
        raise DataError(f"the group must be from 0 to {_MAX_GROUP}, not {group}")
    regex = _parse(pattern, options)

    def extract(strings: pa.Array) -> pa.Array:
        pc = _compute()
        nothing = pc.utf8_slice_codeunits(strings, 0, 0)  # NULL where the string is
        if group > regex.groups:
            return nothing
        found = pc.extract_regex(strings, f"(?P<g0>{regex.source})")
        return pc.coalesce(pc.struct_field(found, group), nothing)

    return extract


def _once_each(prepared: Prepared, strings: pa.Array) -> pa.Array:
    """Hashing a string costs a small part of matching it, so repeats are matched only once."""
    encoded = strings.dictionary_encode()
    return prepared(encoded.dictionary).take(encoded.indices)


def _by_settings(
    recipe: Callable[..., Prepared], result: pa.DataType, strings: pa.Array, *settings: pa.Array
) -> pa.Array:
    """Run a recipe whose settings vary by row: once for each distinct combination of them."""
    codes = [each.dictionary_encode(null_encoding="encode").indices for each in settings]
    _, group_of_row, sizes = np.unique(
        np.column_stack(codes), axis=0, return_inverse=True, return_counts=True
    )
    order = np.argsort(group_of_row.ravel(), kind="stable")
    answers = [pa.nulls(0, result)]
    for end, size in zip(np.cumsum(sizes), sizes, strict=True):
        rows = order[end - size : end]
        values = [each[int(rows[0])].as_py() for each in settings]
        null = None in values
        answers.append(pa.nulls(size, result) if null else recipe(*values)(strings.take(rows)))
    return pa.concat_arrays(answers).take(np.argsort(order))


def _overloads(
    recipe: Callable[..., Prepared], result: Type, *settings: tuple[Type, ...]
) -> list[Overload | Macro]:
    arrow_type = pa.bool_() if result == BOOLEAN else pa.large_string()

    def compute(bound: Call) -> Implementation:
        known = [constant(each) for each in bound.arguments[1:]]

        def run(strings: pa.Array, *varying: pa.Array) -> pa.Array:
            try:
                if varying:
                    return _by_settings(recipe, arrow_type, strings, *varying)
                return _once_each(recipe(*known), strings)
            except pa.ArrowInvalid as error:
                raise DataError(f"{bound.name} failed. {error}") from None

        return Batched(run, bound.arguments if None in known else bound.arguments[:1])

    return [Overload((VARCHAR, *each), result, compute) for each in settings]


scalar(
    "regexp_matches",
    overloads=_overloads(_matches, BOOLEAN, (VARCHAR,), (VARCHAR, VARCHAR)),
    doc="Whether a regular expression matches somewhere in the string. Among the options, `i` "
    "ignores case, `s` lets `.` match a newline and `l` takes the pattern as plain text.",
    examples={"regexp_matches('granule', 'an.l')": True, "regexp_matches('A', 'a', 'i')": True},
)
scalar(
    "regexp_full_match",
    overloads=_overloads(_full_match, BOOLEAN, (VARCHAR,), (VARCHAR, VARCHAR)),
    doc="Whether a regular expression matches the whole string.",
    examples={"regexp_full_match('granule', 'an.l')": False},
)
scalar(
    "regexp_replace",
    overloads=_overloads(_replace, VARCHAR, (VARCHAR, VARCHAR), (VARCHAR, VARCHAR, VARCHAR)),
    doc="The string with the first match replaced, or with the option `g` every match. "
    "In the replacement, `\\1` is the first group.",
    examples={
        r"regexp_replace('a1b2', '(\d)', '<\1>')": "a<1>b2",
        r"regexp_replace('a1b2', '\d', '', 'g')": "ab",
    },
)
scalar(
    "regexp_extract",
    overloads=[
        *_overloads(_extract, VARCHAR, (VARCHAR,), (VARCHAR, INTEGER), (VARCHAR, INTEGER, VARCHAR)),
        Macro(
            (VARCHAR, VARCHAR, VARCHAR),
            lambda text, pattern, options: call(
                "regexp_extract", text, pattern, Literal(0, INTEGER), options
            ),
        ),
    ],
    doc="The first match, or the group of it with this number. No match gives an empty string.",
    examples={r"regexp_extract('id=42;', 'id=(\d+)', 1)": "42"},
)
