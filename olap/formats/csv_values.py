"""Turn the text of a CSV column into values, and guess which type it has.

Invariant: the guess and the reading of later rows apply the same test, so a value that would have
led to another type raises instead of being changed.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from olap import types
from olap.errors import NotSupportedError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import bitmap_of, integers_of, values_of
from olap.formats.csv_options import CsvOptions
from olap.types import Kind, Type

# Text that a number would not give back: a plus sign, leading zeros, more digits than it holds.
_NOT_AN_INTEGER = r"^\s*(\+|-?0[0-9xX]|[^-0-9\s]|-[^0-9])"
_LOSSY = {
    Kind.BIGINT: _NOT_AN_INTEGER,
    Kind.HUGEINT: rf"{_NOT_AN_INTEGER}|[.,eE]",
    Kind.DOUBLE: r"^\s*(\+|-?0[0-9]|-?[0-9]{16})",
    Kind.BOOLEAN: "[01]",
}
_DAY_ORDERS = ("%Y{0}%m{0}%d", "%d{0}%m{0}%Y", "%m{0}%d{0}%Y")
_DATE_FORMATS = [order.format(mark) for mark in "/-." for order in _DAY_ORDERS]
_TRIAL_ROWS = 16  # tried first, because a cast that fails on every row is slow


class Misfit(Exception):
    """Some value is not of the type."""


@dataclass(frozen=True, slots=True)
class Spelling:
    """A column's type, and how the file writes it."""

    type: Type
    format: str | None = None  # for strptime
    decimal_separator: str = "."
    is_guess: bool = False

    def convert(self, texts: pa.Array) -> pa.Array:
        """The values, or Misfit."""
        if self.type == types.VARCHAR:
            return texts
        if self.type == types.BLOB:
            return texts.cast(pa.binary())
        if self.is_guess and self.type.kind in _LOSSY:
            _require_none(texts, _LOSSY[self.type.kind])
        try:
            return self._parse(_trimmed(texts))
        except pa.ArrowInvalid:
            raise Misfit from None

    def fits(self, texts: pa.Array) -> bool:
        with suppress(Misfit):
            self.convert(texts[:_TRIAL_ROWS])
            self.convert(texts)
            return True
        return False

    def first_misfit(self, texts: pa.Array) -> int:
        low, high = 0, len(texts)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.fits(texts[low:middle]) else (low, middle)
        return low

    def _parse(self, texts: pa.Array) -> pa.Array:
        arrow = arrow_type(self.type)
        if self.format:
            return _formatted(texts, self.format).cast(arrow)
        if self.type.is_numeric and self.decimal_separator != ".":
            _require_none(texts, r"\.")
            texts = pc.replace_substring(texts, self.decimal_separator, ".")
        return _PARSERS.get(self.type.kind, pa.Array.cast)(texts, arrow)


def declared_spelling(type_: Type, options: CsvOptions) -> Spelling:
    if type_.is_nested or type_.kind in (Kind.INTERVAL, Kind.NULL):
        raise NotSupportedError(f"read_csv cannot read {type_}. Read it as VARCHAR, and cast it")
    is_timestamp = pa.types.is_timestamp(arrow_type(type_))
    formats = options.timestampformat if is_timestamp else None
    format_ = options.dateformat if type_ == types.DATE else formats
    if format_ and set(re.findall("%(.)", format_)) & set("fgnZ-"):
        raise NotSupportedError(f"read_csv does not support a specifier in '{format_}'")
    return Spelling(type_, format_, options.decimal_separator)


def guess_spelling(texts: pa.Array, options: CsvOptions) -> Spelling:
    """The narrowest reading that keeps every value. Dates that read in two ways stay text."""
    texts = _trimmed(texts).drop_null()
    if len(texts) and not options.all_varchar:
        for candidate in _candidates(options):
            if candidate.fits(texts) and not _is_a_code(candidate, texts):
                return candidate
        for type_, clock in ((types.DATE, ""), (types.TIMESTAMP, " %H:%M:%S")):
            spellings = [Spelling(type_, day + clock, is_guess=True) for day in _DATE_FORMATS]
            fitting = [spelling for spelling in spellings if spelling.fits(texts)]
            if len(fitting) == 1:
                return fitting[0]
    return Spelling(types.VARCHAR)


def _candidates(options: CsvOptions) -> Iterator[Spelling]:
    moments = [types.DATE, types.TIME, types.TIMESTAMP, types.TIMESTAMP_NS, types.TIMESTAMPTZ]
    others = [types.BOOLEAN, types.BIGINT, types.HUGEINT, types.DOUBLE]
    spellings = [declared_spelling(type_, options) for type_ in others + moments]
    # A format that the user gave comes first: 20240131 is then a date.
    for spelling in sorted(spellings, key=lambda each: each.format is None):
        yield Spelling(spelling.type, spelling.format, options.decimal_separator, is_guess=True)


def _is_a_code(candidate: Spelling, texts: pa.Array) -> bool:
    """Whether the column is nothing but one word such as F or NO, which need not mean false."""
    if candidate.type != types.BOOLEAN or len(texts[0].as_py()) > 3:
        return False
    return candidate.convert(texts).true_count in (0, len(texts))


def _trimmed(texts: pa.Array) -> pa.Array:
    """Without the spaces around each value, and NULL where there was nothing else."""
    trimmed = pc.ascii_trim_whitespace(texts)
    valid = bitmap_of(integers_of(pc.binary_length(trimmed)) > 0)
    return pa.Array.from_buffers(trimmed.type, len(trimmed), [valid, *trimmed.buffers()[1:]])


def _require_none(texts: pa.Array, pattern: str) -> None:
    if pc.match_substring_regex(texts, pattern).true_count:
        raise Misfit


def _booleans(texts: pa.Array, arrow: pa.DataType) -> pa.Array:
    if pc.match_substring_regex(texts, "(?i)^(t(rue)?|f(alse)?|yes|no|0|1)$").false_count:
        raise Misfit
    return pc.match_substring_regex(texts, "^[tTyY1]")


def _floats(texts: pa.Array, arrow: pa.DataType) -> pa.Array:
    values = texts.cast(arrow)
    if np.isinf(values_of(values, f"f{arrow.byte_width}")).any():
        _require_none(texts.filter(pc.is_inf(values)), "[0-9]")  # it overflowed
    return values


def _times(texts: pa.Array, arrow: pa.DataType) -> pa.Array:
    _require_none(texts, "^[^:]*$")
    moments = pc.replace_substring_regex(texts, "^(.)", r"1970-01-01 \1")
    return moments.cast(pa.timestamp("us")).cast(arrow)


def _formatted(texts: pa.Array, format_: str) -> pa.Array:
    moments = pc.strptime(texts, format_, "s")
    if "%z" not in format_:
        # strptime takes 30 February for a day in March, and 24 for a year of four digits.
        def digits(spelled: pa.Array) -> pa.Array:
            return pc.replace_substring_regex(spelled, r"[^0-9]*0*([0-9]+)[^0-9]*", r"\1 ")

        if pc.equal(digits(texts), digits(pc.strftime(moments, format_))).false_count:
            raise Misfit
        if "%Y" in format_ and pc.match_substring_regex(texts, "[0-9]{4}").false_count:
            raise Misfit
    return moments


_PARSERS: dict[Kind, Callable[[pa.Array, pa.DataType], pa.Array]] = {
    Kind.BOOLEAN: _booleans,
    Kind.FLOAT: _floats,
    Kind.DOUBLE: _floats,
    Kind.TIME: _times,
}
