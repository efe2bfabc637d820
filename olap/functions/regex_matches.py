"""Find all matches of a regular expression in a batch of strings, which Arrow has no call for.

The quick way is one replacement that marks each match with bytes that UTF-8 never has. It cannot
show empty matches, nor tell an empty group from an absent one. Then the strings are searched in
rounds, each of which finds the next match of every string that may have one.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from olap.errors import DataError
from olap.functions.regex_syntax import MAX_GROUP, Regex, compute

Numbers: TypeAlias = npt.NDArray[np.int64]

_MARK = b"\xff"
_ABSENT = -1


class _Matches(NamedTuple):
    """In the order of the strings and within them. Places count the bytes of the whole batch."""

    rows: Numbers
    searched_from: Numbers
    resumed_at: Numbers
    starts: Numbers  # a row for each group
    ends: Numbers


def as_lists(strings: pa.Array, counts: Numbers, values: pa.Array) -> pa.Array:
    """A list of so many of the values for each string."""
    offsets = as_arrow(np.concatenate([[0], np.cumsum(counts)]))
    return pa.LargeListArray.from_arrays(offsets, values, mask=strings.is_null())


def find_all(
    strings: pa.Array, regex: Regex, groups: Sequence[int]
) -> tuple[Numbers, list[pa.Array]]:
    """How many matches each string has, and for each of the groups its text in all of them."""
    if max(groups) <= MAX_GROUP and not regex.may_match_nothing:
        sizes, pieces = _mark(strings, regex, groups)
        each = len(groups) + 1
        counts = sizes // each
        # Before a match lie `each` pieces of every earlier one, and one of every earlier string.
        earlier = np.repeat(np.cumsum(sizes > 0) - 1, counts)
        before = np.arange(len(earlier)) * each + earlier
        found = [pieces.take(as_arrow(before + place)) for place in range(1, each)]
        if all(lengths(texts).all() for texts in found):
            return counts, _checked(found)
    matches = _search(strings, regex, [0, *groups])
    spans = zip(matches.starts[1:], matches.ends[1:], strict=True)
    found = [_cut(strings, starts, ends) for starts, ends in spans]
    return np.bincount(matches.rows, minlength=len(strings)), _checked(found)


def split(strings: pa.Array, regex: Regex) -> tuple[Numbers, pa.Array]:
    """How many pieces each string has, and all of them. An empty match cuts off one character."""
    if not regex.may_match_nothing:
        sizes, pieces = _mark(strings, regex, [])
        return sizes, _checked([pieces])[0]
    offsets, matches = _offsets(strings), _search(strings, regex, [0])
    rows, searched, resumed = matches[:3]
    (starts,), (ends,), limits = matches.starts, matches.ends, offsets[1:]
    is_empty = starts == ends
    has_gap = (searched < starts) | ~is_empty
    has_character = is_empty & (starts < limits[rows])
    # What follows the last match is a piece, unless an empty match took the last character.
    # An empty pattern gives the characters, of which an empty string has none.
    has_rest = validity(strings) & ((offsets[:-1] < limits) | bool(regex.unconditional))
    has_rest[rows[has_character & (resumed == limits[rows])]] = False
    rests = offsets[:-1].copy()
    np.maximum.at(rests, rows, np.minimum(resumed, limits[rows]))

    kept = np.concatenate([np.column_stack([has_gap, has_character]).ravel(), has_rest])
    owners = np.concatenate([np.repeat(rows, 2), np.arange(len(strings))])[kept]
    order = np.argsort(owners, kind="stable")
    firsts = np.concatenate([np.column_stack([searched, starts]).ravel(), rests])[kept][order]
    lasts = np.concatenate([np.column_stack([starts, resumed]).ravel(), limits])[kept][order]
    return np.bincount(owners, minlength=len(strings)), _checked([_cut(strings, firsts, lasts)])[0]


def replace_each(strings: pa.Array, regex: Regex, parts: Sequence[str | int]) -> pa.Array:
    """Put plain text and groups in place of each match, even an empty one after another."""
    groups = sorted({0, *[part for part in parts if isinstance(part, int)]})
    matches, offsets, pc = _search(strings, regex, groups), _offsets(strings), compute()
    rows, starts, ends = matches.rows, matches.starts[0], matches.ends[0]
    gap_starts = np.maximum(offsets[rows], np.concatenate([[0], ends])[:-1])
    spans = dict(zip(groups, zip(matches.starts, matches.ends, strict=True), strict=True))
    pieces = [
        _cut(strings, *spans[part]) if isinstance(part, int) else repeated(part, len(rows))
        for part in parts
    ]
    replaced = pc.binary_join_element_wise(
        _cut(strings, gap_starts, starts), *pieces, repeated("", len(rows)), null_handling="replace"
    )
    lists = as_lists(strings, np.bincount(rows, minlength=len(strings)), replaced)
    rests, nothing = offsets[:-1].copy(), repeated("", len(strings))
    np.maximum.at(rests, rows, ends)
    fronts = pc.binary_join(lists, nothing)
    whole = pc.binary_join_element_wise(fronts, _cut(strings, rests, offsets[1:]), nothing)
    return _checked([whole])[0]


def repeated(text: str, count: int) -> pa.Array:
    data = text.encode()
    buffers = [None, pa.py_buffer(np.arange(count + 1) * len(data)), pa.py_buffer(data * count)]
    return pa.Array.from_buffers(pa.large_string(), count, buffers)


def lengths(strings: pa.Array) -> Numbers:
    return np.diff(_offsets(strings))


def _mark(strings: pa.Array, regex: Regex, groups: Sequence[int]) -> tuple[Numbers, pa.Array]:
    """Each string as the text before a match, the match's groups, and so on to its end."""
    pc = compute()
    replacement = _MARK + b"".join(b"\\%d%s" % (group, _MARK) for group in groups)
    marked = pc.replace_substring_regex(strings, regex.source, replacement)
    lists = pc.split_pattern(marked.view(pa.large_binary()), _MARK)
    sizes = np.diff(np.frombuffer(lists.buffers()[1], np.int32, len(lists) + 1)).astype(np.int64)
    return sizes, lists.values.view(pa.large_string())


def _search(strings: pa.Array, regex: Regex, groups: Sequence[int]) -> _Matches:
    offsets = _offsets(strings)
    data = np.append(np.frombuffer(strings.buffers()[2] or b"", np.uint8), np.zeros(4, np.uint8))
    rows = np.flatnonzero(validity(strings))
    places = shown_from = offsets[rows]
    pattern = f"(?P<g0>{regex.source})"
    rounds: list[_Matches] = []
    while len(rows) or not rounds:
        spans = compute().extract_regex_span(_cut(strings, shown_from, offsets[rows + 1]), pattern)
        is_found = validity(spans)
        rows, places, shown_from = rows[is_found], places[is_found], shown_from[is_found]
        spans = spans.drop_null()
        starts, ends = np.array([_span(spans.field(g), shown_from) for g in groups]).swapaxes(0, 1)
        resumed = np.where(starts[0] == ends[0], _step(data, ends[0], 1), ends[0])
        rounds.append(_Matches(rows, places, resumed, starts, ends))
        goes_on = resumed <= offsets[rows + 1]
        goes_on &= (starts[0] < ends[0]) | (ends[0] < offsets[rows + 1])
        rows, places = rows[goes_on], resumed[goes_on]
        # From now on a search is shown the character before, for the sake of `^` and `\b`.
        shown_from, pattern = _step(data, places, -1), rf"\A(?s:.+?)(?P<g0>{regex.source})"
    joined = [np.concatenate(each, axis=-1) for each in zip(*rounds, strict=True)]
    order = np.argsort(joined[0], kind="stable")
    return _Matches(*[each[..., order] for each in joined])


def _step(data: npt.NDArray[np.uint8], places: Numbers, direction: int) -> Numbers:
    """The places one character on, or back."""
    places = places + direction
    for _ in range(3):
        places += direction * (data[places] & 0xC0 == 0x80)
    return places


def _span(spans: pa.Array, base: Numbers) -> tuple[Numbers, Numbers]:
    pairs = np.frombuffer(spans.values.buffers()[1] or b"", np.int64, 2 * len(spans))
    starts = np.where(validity(spans), base + pairs[::2], _ABSENT)
    return starts, np.where(starts == _ABSENT, _ABSENT, starts + pairs[1::2])


def _cut(strings: pa.Array, starts: Numbers, ends: Numbers) -> pa.Array:
    """Pieces of the batch's bytes, which must come in order. An absent one is NULL."""
    is_present = starts != _ABSENT
    # Each piece and each gap between two is a string of an array over the same bytes.
    bounds = np.maximum.accumulate(np.column_stack([starts, ends]).ravel().clip(0))
    buffers = [None, pa.py_buffer(np.append(bounds, bounds[-1:] if len(bounds) else 0))]
    both = pa.Array.from_buffers(pa.large_string(), len(bounds), [*buffers, strings.buffers()[2]])
    return both.take(as_arrow(np.arange(0, len(bounds), 2), is_present))


def _checked(texts: list[pa.Array]) -> list[pa.Array]:
    try:
        for each in texts:
            each.validate(full=True)
    except pa.ArrowInvalid:
        raise DataError(r"the pattern's \C matched only a part of a character") from None
    return texts


def _offsets(strings: pa.Array) -> Numbers:
    return np.frombuffer(strings.buffers()[1], np.int64, len(strings) + 1, 8 * strings.offset)


def validity(values: pa.Array) -> npt.NDArray[np.bool_]:
    flags = values.is_valid()
    bits = np.frombuffer(flags.buffers()[1] or b"", np.uint8)
    return np.unpackbits(bits, bitorder="little")[flags.offset :][: len(flags)].astype(bool)


def as_arrow(numbers: Numbers, is_valid: npt.NDArray[np.bool_] | None = None) -> pa.Array:
    """Put together by hand, since `pa.array` would import pandas."""
    bits = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    return pa.Array.from_buffers(pa.int64(), len(numbers), [bits, pa.py_buffer(numbers)])
