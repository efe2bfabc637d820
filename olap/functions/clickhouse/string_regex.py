"""ClickHouse's functions with regular expressions, in which `.` also matches a newline."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from olap.errors import DataError, NotSupportedError
from olap.functions import regex_matches
from olap.functions.clickhouse.string_search import limited
from olap.functions.clickhouse.strings import number, scalar, text
from olap.functions.higher_order import transform
from olap.functions.regex import Prepared, extract_group, overloads_for, replace_matches
from olap.functions.regex_syntax import Regex, compute, parse
from olap.functions.registry import Macro
from olap.functions.resolution import call
from olap.functions.surroundings import constant, require_constant
from olap.plan.expressions import Expression, Literal
from olap.types import BIGINT, BOOLEAN, UBIGINT, VARCHAR, list_of

_TEXTS = list_of(VARCHAR)
_DOT_MATCHES_ALL = "s"
_SPECIAL = r"\|()^$.[]?*+{"


def _regex(pattern: str) -> Regex:
    return parse(pattern, _DOT_MATCHES_ALL)


def _constant_regex(pattern: Expression) -> Regex | None:
    source = require_constant(pattern, "the regular expression").value
    try:
        return None if source is None else _regex(source)
    except pa.ArrowInvalid as error:
        raise DataError(str(error)) from None


def _match(whole: Expression, pattern: Expression) -> Expression:
    known = constant(pattern)
    if known is not None and known.value is not None and not set(known.value) & set(_SPECIAL):
        return call("contains", whole, known)
    return call("regexp_matches", whole, pattern, text(_DOT_MATCHES_ALL))


def _match_any(whole: Expression, patterns: Expression) -> Expression:
    known = constant(patterns)
    if known is None or not known.value or None in known.value:
        found = transform(patterns, lambda pattern, _: _match(whole, pattern))
        return call("list_contains", found, Literal(True, BOOLEAN))
    if not set("".join(known.value)) & set(_SPECIAL):
        return call("multiSearchAny", whole, known)
    for each in known.value:
        _constant_regex(text(each))
    either = "|".join(f"(?:{each})" for each in known.value)
    # In this function, `$` also matches before a newline that ends the string.
    return _match(whole, text(re.sub(r"(?<!\\)\$(?=[|)])", r"\\n?$", either)))


def _extract(pattern: str) -> Prepared:
    return extract_group(pattern, min(_regex(pattern).groups, 1), _DOT_MATCHES_ALL)


def _extract_numbered(pattern: str, group: int) -> Prepared:
    groups = _regex(pattern).groups
    if group > groups:
        raise DataError(f"there is no group {group}: the pattern has {groups}")
    return extract_group(pattern, group, _DOT_MATCHES_ALL)


def _or_empty(texts: pa.Array) -> pa.Array:
    return compute().coalesce(texts, regex_matches.repeated("", len(texts)))


def _extract_all(pattern: str) -> Prepared:
    """The first match that is empty ends the search."""
    regex = _regex(pattern)
    group = min(regex.groups, 1)

    def extract(strings: pa.Array) -> pa.Array:
        if not regex.may_match_nothing:
            counts, (values,) = regex_matches.find_all(strings, regex, [group])
            return regex_matches.as_lists(strings, counts, _or_empty(values))
        counts, (matches, values) = regex_matches.find_all(strings, regex, [0, group])
        rows = np.repeat(np.arange(len(strings)), counts)
        empties = np.cumsum(regex_matches.lengths(matches) == 0)
        before_row = np.concatenate([[0], empties])[np.cumsum(counts) - counts]
        kept = np.flatnonzero(empties == before_row[rows])
        counts = np.bincount(rows[kept], minlength=len(strings))
        values = _or_empty(values).take(regex_matches.as_arrow(kept))
        return regex_matches.as_lists(strings, counts, values)

    return extract


def _count(pattern: str, flags: str = "") -> Prepared:
    regex = parse(pattern, _DOT_MATCHES_ALL + flags)

    def count(strings: pa.Array) -> pa.Array:
        counts, (matches,) = regex_matches.find_all(strings, regex, [0])
        rows = np.repeat(np.arange(len(strings)), counts)[regex_matches.lengths(matches) > 0]
        totals = np.bincount(rows, minlength=len(strings))
        return regex_matches.as_arrow(totals, regex_matches.validity(strings)).view(pa.uint64())

    return count


def _group_numbers(regex: Regex) -> range:
    if not regex.groups:
        raise DataError("the regular expression must have a group")
    return range(1, regex.groups + 1)


def _all_groups(pattern: str) -> Prepared:
    regex = _regex(pattern)
    groups = _group_numbers(regex)
    if regex.may_match_nothing:
        raise NotSupportedError("all groups of a pattern that can match nothing are not supported")

    def extract(strings: pa.Array) -> pa.Array:
        counts, columns = regex_matches.find_all(strings, regex, groups)
        total = len(columns[0])
        by_match = np.arange(total * len(groups)).reshape(len(groups), total).T.flatten()
        values = _or_empty(pa.concat_arrays(columns)).take(regex_matches.as_arrow(by_match))
        starts = regex_matches.as_arrow(np.arange(total + 1) * len(groups))
        return regex_matches.as_lists(
            strings, counts, pa.LargeListArray.from_arrays(starts, values)
        )

    return extract


def _first_groups(pattern: str) -> Prepared:
    regex = _regex(pattern)
    groups = _group_numbers(regex)

    def extract(strings: pa.Array) -> pa.Array:
        found = compute().extract_regex(strings, regex.source)
        counts = regex_matches.validity(found) * np.int64(len(groups))
        columns = found.drop_null().flatten()
        by_match = np.arange(counts.sum()).reshape(len(groups), -1).T.flatten()
        values = pa.concat_arrays(columns).take(regex_matches.as_arrow(by_match))
        return regex_matches.as_lists(strings, counts, values)

    return extract


def _groups_horizontally(whole: Expression, pattern: Expression) -> Expression:
    regex = _constant_regex(pattern)
    if regex is None:
        return Literal(None, list_of(_TEXTS))
    matches = call("extractAllGroupsVertical", whole, pattern)

    def column(group: int) -> Expression:
        return transform(matches, lambda match, _: call("list_extract", match, number(group)))

    return call("list_value", *map(column, _group_numbers(regex)))


def _replacement_parts(replacement: str) -> Sequence[str | int]:
    """Plain text, and the numbers of groups. A backslash makes any other character plain."""
    escapes = re.findall(r"\\([0-9])|\\?(.)", replacement, re.DOTALL)
    return [int(digit) if digit else plain for digit, plain in escapes]


def _replace(options: str, pattern: str, replacement: str) -> Prepared:
    regex, parts = _regex(pattern), _replacement_parts(replacement)
    spelled = [f"\\{p}" if isinstance(p, int) else p.replace("\\", "\\\\") for p in parts]
    by_library = replace_matches(pattern, "".join(spelled), _DOT_MATCHES_ALL + options)
    if not pattern:
        return lambda strings: strings
    if "g" in options and regex.may_match_nothing and not regex.anchored:
        # The library would skip an empty match that follows another.
        return lambda strings: regex_matches.replace_each(strings, regex, parts)
    return by_library


def _split(pattern: Expression, whole: Expression) -> Expression:
    regex = _constant_regex(pattern)
    if regex is None or require_constant(pattern, "the pattern").value == "":
        return call("splitByString", pattern, whole)
    if regex.may_match_nothing:
        raise NotSupportedError("splitting by a pattern that can match nothing is not supported")
    return call("regexp_split_to_array", whole, pattern, text(_DOT_MATCHES_ALL))


def _quoted(whole: Expression) -> Expression:
    special = text(r"[\\|()^$.\[\]?*+{:\-\x00]")
    return call("regexp_replace", whole, special, text(r"\\\0"), text("g"))


scalar(
    "match",
    aliases=["clickhouse.regexp_matches"],
    overloads=[Macro((VARCHAR, VARCHAR), _match)],
    doc="Whether a regular expression matches somewhere in the string. Here and in ClickHouse's "
    "other functions, `.` also matches a newline.",
    examples={"match('order-42', '[0-9]+$')": True},
)
scalar(
    "multiMatchAny",
    overloads=[Macro((VARCHAR, _TEXTS), _match_any)],
    doc="Whether any of the regular expressions matches.",
    examples={"multiMatchAny('disk full', ['^f', 'l+$'])": True},
)
scalar(
    "clickhouse.extract",
    overloads=overloads_for(_extract, VARCHAR, (VARCHAR,)),
    doc="The first group of the first match, or the match if there are no groups, or else ''.",
    examples={"extract('id=42', '=([0-9]+)')": "42"},
)
scalar(
    "regexpExtract",
    aliases=["clickhouse.regexp_extract"],
    overloads=[
        *overloads_for(_extract, VARCHAR, (VARCHAR,)),
        *overloads_for(_extract_numbered, VARCHAR, (VARCHAR, BIGINT)),
    ],
    doc="ClickHouse's `extract`, or the group with this number.",
    examples={"regexpExtract('id=42', '(id)=([0-9]+)', 2)": "42"},
)
scalar(
    "extractAll",
    overloads=overloads_for(_extract_all, _TEXTS, (VARCHAR,)),
    doc="ClickHouse's `extract` for each match, until one is empty.",
    examples={"extractAll('1 and 22', '[0-9]+')": ["1", "22"]},
)
scalar(
    "extractGroups",
    overloads=overloads_for(_first_groups, _TEXTS, (VARCHAR,)),
    doc="The groups of the first match, or none.",
    examples={"extractGroups('a=1,b=2', '(.)=(.)')": ["a", "1"]},
)
scalar(
    "extractAllGroupsVertical",
    aliases=["extractAllGroups"],
    overloads=overloads_for(_all_groups, list_of(_TEXTS), (VARCHAR,)),
    doc="For each match, its groups.",
    examples={"extractAllGroups('a=1,b=2', '(.)=(.)')": [["a", "1"], ["b", "2"]]},
)
scalar(
    "extractAllGroupsHorizontal",
    overloads=[Macro((VARCHAR, VARCHAR), _groups_horizontally)],
    doc="For each group, its text in each match.",
    examples={"extractAllGroupsHorizontal('a=1,b=2', '(.)=(.)')": [["a", "b"], ["1", "2"]]},
)
scalar(
    "countMatches",
    overloads=overloads_for(_count, UBIGINT, (VARCHAR,)),
    doc="The number of matches that are not empty.",
    examples={"countMatches('1 and 22', '[0-9]+')": 2},
)
scalar(
    "countMatchesCaseInsensitive",
    overloads=overloads_for(partial(_count, flags="i"), UBIGINT, (VARCHAR,)),
    doc="`countMatches` without regard to case.",
    examples={"countMatchesCaseInsensitive('Abab', 'a')": 2},
)
scalar(
    "replaceRegexpOne",
    overloads=overloads_for(partial(_replace, ""), VARCHAR, (VARCHAR, VARCHAR)),
    doc="The string with the first match replaced. In the replacement, `\\1` is the first group.",
    examples={"replaceRegexpOne('a1b2', '[0-9]', '#')": "a#b2"},
)
scalar(
    "replaceRegexpAll",
    aliases=["clickhouse.regexp_replace"],
    overloads=overloads_for(partial(_replace, "g"), VARCHAR, (VARCHAR, VARCHAR)),
    doc="The string with each match replaced.",
    examples={"replaceRegexpAll('a1b2', '[0-9]', '#')": "a#b#"},
)
scalar(
    "splitByRegexp",
    overloads=limited(_split, 2),
    doc="The pieces of the second string between the matches of the first.",
    examples={"splitByRegexp(', *', 'a,  b')": ["a", "b"]},
)
scalar(
    "regexpQuoteMeta",
    overloads=[Macro((VARCHAR,), _quoted)],
    doc="The string with a backslash before each character that is special in a pattern.",
    examples={"regexpQuoteMeta('1.5')": r"1\.5"},
)
