"""Regular expressions in RE2's syntax, run on large batches by `pyarrow.compute`.

Each function is a recipe: from a pattern and its settings it prepares a function of the strings.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from olap._kernels.functions import text_building
from olap.errors import DataError, NotSupportedError, ProgrammingError
from olap.functions import regex_matches
from olap.functions.implementation import Batched, Implementation, costly
from olap.functions.regex_syntax import MAX_GROUP, Regex, compute, parse
from olap.functions.registry import Macro, Overload, Signature, Topic
from olap.functions.resolution import call
from olap.functions.surroundings import require_constant
from olap.functions.values import constant
from olap.plan.expressions import Call, Case, Expression, Literal
from olap.types import BOOLEAN, INTEGER, UBIGINT, VARCHAR, Kind, Type, list_of, struct_of

scalar = Topic("Patterns")

Prepared: TypeAlias = Callable[[pa.Array], pa.Array]

_TEXTS = list_of(VARCHAR)
_ARROW_TYPES = {
    BOOLEAN: pa.bool_(),
    VARCHAR: pa.large_string(),
    UBIGINT: pa.uint64(),
    _TEXTS: pa.large_list(pa.large_string()),
    list_of(_TEXTS): pa.large_list(pa.large_list(pa.large_string())),
}
_NO_OPTIONS = Literal("", VARCHAR)


def _matches(pattern: str, options: str = "") -> Prepared:
    source = parse(pattern, options).source
    return lambda strings: compute().match_substring_regex(strings, source)


def _full_match(pattern: str, options: str = "") -> Prepared:
    source = rf"\A{parse(pattern, options).source}\z"
    return lambda strings: compute().match_substring_regex(strings, source)


def replace_matches(pattern: str, replacement: str, options: str = "") -> Prepared:
    source, groups, anchored, _ = parse(pattern, options.replace("g", ""))
    named = [int(c) for c in re.findall(r"\\(.)", replacement, re.DOTALL) if c in "0123456789"]
    if max(named, default=0) > groups:
        raise DataError(f"the replacement uses \\{max(named)}, but the pattern has {groups} groups")
    if "g" not in options and not anchored:
        # Arrow's own limit matches again on the piece alone, which misleads `\b` and `$`. So
        # replace everywhere, with a pattern that takes in the rest of the string and puts it back.
        if groups + 2 > MAX_GROUP:
            raise NotSupportedError(f"replacing once takes at most {MAX_GROUP - 2} groups")
        source = f"({source})((?s:.*))"
        replacement = re.sub(r"\\(.)", _next_group, replacement) + f"\\{groups + 2}"
    return lambda strings: compute().replace_substring_regex(strings, source, replacement)


def _next_group(escape: re.Match[str]) -> str:
    return f"\\{int(escape[1]) + 1}" if escape[1] in "0123456789" else escape[0]


def extract_group(pattern: str, group: int = 0, options: str = "") -> Prepared:
    if not 0 <= group <= MAX_GROUP:
        raise DataError(f"the group must be from 0 to {MAX_GROUP}, not {group}")
    regex = parse(pattern, options.replace("k", ""))

    def extract(strings: pa.Array) -> pa.Array:
        pc = compute()
        # Either is NULL where the string is.
        nothing = strings if "k" in options else pc.utf8_slice_codeunits(strings, 0, 0)
        if group > regex.groups:
            return nothing
        found = pc.extract_regex(strings, f"(?P<g0>{regex.source})")
        return pc.coalesce(pc.struct_field(found, group), nothing)

    return extract


def _extract_named(names: Sequence[str], regex: Regex, strings: pa.Array) -> pa.Array:
    pc = compute()
    found, nothing = pc.extract_regex(strings, regex.source), pc.utf8_slice_codeunits(strings, 0, 0)
    fields = [pc.coalesce(pc.struct_field(found, i), nothing) for i in range(len(names))]
    return pa.StructArray.from_arrays(fields, names, mask=strings.is_null())


def _extract_all(pattern: str, group: int = 0, options: str = "") -> Prepared:
    regex = parse(pattern, options)

    def extract(strings: pa.Array) -> pa.Array:
        is_known = 0 <= group <= regex.groups
        counts, (values,) = regex_matches.find_all(strings, regex, [group if is_known else 0])
        if group > regex.groups and len(values):
            raise DataError(f"there is no group {group}: the pattern has {regex.groups}")
        return regex_matches.as_lists(strings, counts * is_known, values)

    return extract


def _extract_all_named(names: Sequence[str], regex: Regex, strings: pa.Array) -> pa.Array:
    counts, fields = regex_matches.find_all(strings, regex, range(1, len(names) + 1))
    return regex_matches.as_lists(strings, counts, pa.StructArray.from_arrays(fields, names))


def _split(pattern: str, options: str = "") -> Prepared:
    regex = parse(pattern, options)
    return lambda strings: regex_matches.as_lists(strings, *regex_matches.split(strings, regex))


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


def overloads_for(
    recipe: Callable[..., Prepared], result: Type, *settings: tuple[Type, ...]
) -> list[Overload | Macro]:
    arrow_type = _ARROW_TYPES[result]

    def typed(*arguments: Expression) -> Signature:
        has_options = "options" in list(signature(recipe).parameters)[: len(arguments) - 1]
        if has_options and arguments[-1] == Literal(None, VARCHAR):
            raise ProgrammingError("the options of a regular expression must not be NULL")
        return Signature([each.type for each in arguments], result)

    def implement(bound: Call) -> Implementation:
        known = [constant(each) for each in bound.arguments[1:]]

        def run(strings: pa.Array, *varying: pa.Array) -> pa.Array:
            try:
                if varying:
                    return _by_settings(recipe, arrow_type, strings, *varying)
                return _once_each(recipe(*known), strings)
            except pa.ArrowInvalid as error:
                raise DataError(f"{bound.name} failed. {error}") from None

        return Batched(run, bound.arguments if None in known else bound.arguments[:1])

    return [Overload((VARCHAR, *each), typed, implement) for each in settings]


def _named_groups(
    pattern: Expression, names: Expression, options: Expression = _NO_OPTIONS
) -> tuple[Sequence[str], Regex]:
    what = "the pattern, names and options of an extraction by name each"
    source, labels, flags = (require_constant(e, what).value for e in (pattern, names, options))
    if source is None or flags is None:
        raise ProgrammingError(f"{what} must not be NULL")
    if names.type != _TEXTS or not labels or None in labels:
        raise ProgrammingError("the groups' names must be a list of strings, none of them NULL")
    if len({label.lower() for label in labels}) < len(labels):
        raise ProgrammingError("each group needs a name of its own")
    try:
        regex = parse(source, flags)
    except pa.ArrowInvalid as error:
        raise DataError(str(error)) from None
    if len(labels) > regex.groups:
        raise ProgrammingError(f"there are {len(labels)} names for {regex.groups} groups")
    return labels, regex


def _by_name(extract: Callable[..., pa.Array], shape: Callable[[Type], Type]) -> list[Overload]:
    def typed(text: Expression, *settings: Expression) -> Signature:
        names, _ = _named_groups(*settings)
        result = shape(struct_of((name, VARCHAR) for name in names))
        return Signature([each.type for each in (text, *settings)], result)

    def implement(bound: Call) -> Implementation:
        text, *settings = bound.arguments
        return Batched(partial(_once_each, partial(extract, *_named_groups(*settings))), (text,))

    return [
        Overload((VARCHAR, VARCHAR, Kind.LIST, *options), typed, implement)
        for options in ((), (VARCHAR,))
    ]


def _split_unless_null(text: Expression, pattern: Expression) -> Expression:
    whole = call("string_split", text, Literal(None, VARCHAR))
    pieces = call("regexp_split_to_array", text, pattern, _NO_OPTIONS)
    return Case(((call("is_null", pattern), whole),), pieces, _TEXTS)


scalar(
    "regexp_matches",
    overloads=overloads_for(_matches, BOOLEAN, (VARCHAR,), (VARCHAR, VARCHAR)),
    doc="Whether a regular expression matches somewhere in the string. Among the options, `i` "
    "ignores case, `s` lets `.` match a newline and `l` takes the pattern as plain text.",
    examples={"regexp_matches('granule', 'an.l')": True, "regexp_matches('A', 'a', 'i')": True},
)
scalar(
    "regexp_full_match",
    overloads=overloads_for(_full_match, BOOLEAN, (VARCHAR,), (VARCHAR, VARCHAR)),
    doc="Whether a regular expression matches the whole string.",
    examples={"regexp_full_match('granule', 'an.l')": False},
)
scalar(
    "regexp_replace",
    overloads=overloads_for(
        replace_matches, VARCHAR, (VARCHAR, VARCHAR), (VARCHAR, VARCHAR, VARCHAR)
    ),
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
        *overloads_for(
            extract_group, VARCHAR, (VARCHAR,), (VARCHAR, INTEGER), (VARCHAR, INTEGER, VARCHAR)
        ),
        *_by_name(_extract_named, lambda struct: struct),
        Macro(
            (VARCHAR, VARCHAR, VARCHAR),
            lambda text, pattern, options: call(
                "regexp_extract", text, pattern, Literal(0, INTEGER), options
            ),
        ),
    ],
    doc="The first match, or the group of it with this number. No match gives an empty string, "
    "or with the option `k` the string itself. A list of names gives a struct of the groups.",
    examples={
        r"regexp_extract('id=42;', 'id=(\d+)', 1)": "42",
        r"regexp_extract('id=42;', '(\w+)=(\d+)', ['name', 'n']).n": "42",
    },
)
scalar(
    "regexp_extract_all",
    overloads=[
        *overloads_for(
            _extract_all, _TEXTS, (VARCHAR,), (VARCHAR, INTEGER), (VARCHAR, INTEGER, VARCHAR)
        ),
        *_by_name(_extract_all_named, list_of),
    ],
    doc="The same as `regexp_extract`, but a list with each match. A group that takes no part in "
    "a match is NULL.",
    examples={r"regexp_extract_all('a1 b c22', '[a-z](\d+)?', 1)": ["1", None, "22"]},
)
scalar(
    "regexp_split_to_array",
    aliases=["string_split_regex", "str_split_regex"],
    overloads=[
        *overloads_for(_split, _TEXTS, (VARCHAR, VARCHAR)),
        Macro((VARCHAR, VARCHAR), _split_unless_null),
    ],
    doc="The pieces between the matches.",
    examples={"regexp_split_to_array('a, b;c', '[,;] *')": ["a", "b", "c"]},
)
scalar(
    "regexp_escape",
    overloads=[Overload((VARCHAR,), VARCHAR, costly(text_building.escape))],
    doc="A pattern that matches just this text.",
    examples={"regexp_escape('1.5')": r"1\.5"},
)
