"""Choose each column's spelling from a sample: the narrowest that keeps every value.

A column such as 01/02/2024 or 1.234 fits two spellings that disagree. Other columns of the file
may settle that. If they do not, both are given, and neither is ever picked by chance.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product

import numpy as np
import pyarrow as pa

from olap import types
from olap.formats.csv_layout import Layout
from olap.formats.csv_options import CsvOptions
from olap.formats.spellings import (
    INSTANTS,
    MOMENTS,
    Spelling,
    formatted,
    has_reader,
    is_timestamp,
    matches,
)
from olap.types import VARCHAR, Type

_TRIAL_ROWS = 16  # tried first, because most spellings fail at once
_SHORT_INTEGER = 15  # digits that any other numeric type keeps too
_NO_BREAK_SPACES = ("\xa0".encode(), "\u202f".encode())
_TRUTHS = (b"t", b"f", b"true", b"false", b"yes", b"no")
_THOUSANDS = {".": (",", "'"), ",": (".", " ")}  # by the decimal separator
_MILLIONS = r"^\D*\d\d?(,\d{3}){2}"  # and no list such as 100,200,300
_NUMBERS = (types.BIGINT, types.HUGEINT, types.DOUBLE)
# For more digits than a double gives back.
_LONG_NUMBERS = tuple(types.decimal(38, scale) for scale in (2, 6, 18, 30))


class _Tally:
    """How the sampled cells of one column fit its candidates."""

    def __init__(self, candidates: Sequence[Spelling]) -> None:
        self._misfits = dict.fromkeys(candidates, 0)
        self.marks: set[str] = set()  # of "." and ","
        self.has_values = self.has_digits = self.has_no_break_spaces = self.has_millions = False
        self.words: set[bytes] = set()  # of _TRUTHS

    def see(self, texts: pa.Array, options: CsvOptions) -> None:
        text = texts.buffers()[2].to_pybytes()
        if not text.strip():
            return
        self.has_values = True
        self.has_digits |= re.search(b"[0-9]", text) is not None
        self.marks.update(mark for mark in ".," if mark.encode() in text)
        self.has_no_break_spaces |= any(space in text for space in _NO_BREAK_SPACES)
        for spelling in list(self._misfits):
            if not spelling.is_guess:
                self._misfits[spelling] += int(spelling.convert(texts, options).misfits.sum())
            elif not _fits(spelling, texts, options):
                del self._misfits[spelling]
            elif spelling.type == types.BOOLEAN:
                words = text.lower()
                self.words.update(word for word in _TRUTHS if word in words)
            elif spelling.type == types.BIGINT and _are_plain_integers(spelling, texts):
                kept = (each for each in self._misfits if each.type.is_numeric or each.format)
                self._misfits = dict.fromkeys(kept, 0)
                return
        if any(each.thousands == "," for each in self._misfits) and re.search(rb",\d{3},", text):
            self.has_millions |= bool(matches(texts, _MILLIONS).any())

    @cached_property
    def best(self) -> list[Spelling]:
        """Those that fit the most cells, in the order of preference."""
        fewest = min(self._misfits.values(), default=0)
        return [s for s, count in self._misfits.items() if count == fewest and self._is_likely(s)]

    def shows(self, number: Spelling) -> bool:
        """Whether the cells have this spelling's separators, and do not merely allow them."""
        if number.thousands == "," and self.has_millions:
            return True
        if number.thousands == " " and self.has_no_break_spaces:
            return True
        return self.marks.issuperset({".", ","}.intersection(_marks(number)))

    def _is_likely(self, spelling: Spelling) -> bool:
        """A column of nothing but F, NO or Nan is more likely one of codes or names."""
        if not (spelling.is_guess and self.has_values):
            return True
        if spelling.type == types.BOOLEAN:
            return len(self.words) > 1 or b"yes" in self.words
        return self.has_digits


class Guesses:
    """For the columns of one file. All of the sample is seen before anything is asked."""

    def __init__(
        self, declared: Sequence[Type | None], layout: Layout, options: CsvOptions
    ) -> None:
        self._declared, self._options = declared, options
        self._expects_commas = layout.may_have_decimal_commas
        guessed = list(self._guessed_candidates())
        self._tallies = [
            _Tally(guessed if type_ is None else list(self._spellings(type_))) for type_ in declared
        ]

    def needs_sample(self, column: int) -> bool:
        type_ = self._declared[column]
        return type_ is None or len(list(self._spellings(type_))) > 1

    def see(self, column: int, texts: pa.Array) -> None:
        self._tallies[column].see(texts, self._options)

    def type_of(self, column: int) -> Type:
        """NULL for a column with no value in the sample."""
        if type_ := self._declared[column]:
            return type_
        tally = self._tallies[column]
        if not tally.has_values:
            return types.NULL
        return next((each.type for each in self._choose(tally, tally.best)), VARCHAR)

    def spellings_of(self, column: int, type_: Type) -> Sequence[Spelling]:
        """How to read the column as this type: one way, or two that the sample leaves open."""
        tally = self._tallies[column]
        chosen = self._choose(tally, [each for each in tally.best if each.type == type_])
        return chosen or [next(self._spellings(type_))._replace(is_guess=type_ != VARCHAR)]

    def _choose(self, tally: _Tally, fitting: list[Spelling]) -> Sequence[Spelling]:
        usable = [spelling for spelling in fitting if self._is_usable(spelling)]
        if not usable:
            return []
        first = usable[0]
        if first.order:
            twins = [each for each in usable if each._replace(order=first.order) == first]
            shown = [each for each in twins if {each.order} == self._shown_orders]
            return shown or twins
        if (rival := _rival_number(tally, first)) is None:
            return [first]
        if first.point in self._shown_points and rival.point not in self._shown_points:
            return [first]
        if first.point not in self._shown_points and _marks(rival) in self._shown_marks:
            return [next((each for each in usable if _marks(each) == _marks(rival)), first)]
        is_plain = first.point == "." and not self._expects_commas
        if is_plain and rival.point not in self._shown_points:
            return [first]
        return [first, rival._replace(type=first.type)]

    def _is_usable(self, spelling: Spelling) -> bool:
        """100,200 may be a list, and 192.168.100.200 is no number: it takes a 1,234.5 or a
        1,234,567 to tell."""
        is_given = self._options.thousands is not None
        return not spelling.thousands or is_given or _marks(spelling) in self._shown_marks

    @cached_property
    def _shown_orders(self) -> set[str]:
        found = [{each.order for each in tally.best} for tally in self._tallies]
        return {order for orders in found if len(orders) == 1 for order in orders if order}

    @cached_property
    def _shown_marks(self) -> set[tuple[str, str]]:
        """The decimal and thousands separators of those columns that can have no others."""
        return {
            _marks(first)
            for tally in self._tallies
            for first in tally.best[:1]
            if first.type.is_numeric and tally.shows(first) and not _rival_number(tally, first)
        }

    @cached_property
    def _shown_points(self) -> set[str]:
        return {point for point, _ in self._shown_marks}

    def _guessed_candidates(self) -> Iterator[Spelling]:
        options = self._options
        # A format that the user gave comes first: 20240131 is then a date.
        if options.dateformat:
            yield formatted(options.dateformat, types.DATE)
        if options.timestampformat:
            yield formatted(options.timestampformat, types.TIMESTAMP)
        yield Spelling(types.BOOLEAN, True)
        for (point, thousands), type_ in product(self._number_marks(), _NUMBERS):
            yield Spelling(type_, True, point, thousands)
        for type_ in _LONG_NUMBERS:
            yield Spelling(type_, True, *self._number_marks()[0])
        yield Spelling(types.TIME, True)
        for type_, order in product(MOMENTS, self._orders()):
            yield Spelling(type_, True, order=order)

    def _spellings(self, type_: Type) -> Iterator[Spelling]:
        options = self._options
        format_ = options.dateformat if type_ == types.DATE else options.timestampformat
        if type_ == VARCHAR:
            yield Spelling(type_)
        elif format_ and (type_ == types.DATE or is_timestamp(type_)):
            yield Spelling(type_, format=format_)
        elif not has_reader(type_):
            yield Spelling(type_, via=VARCHAR)
        elif type_.is_numeric:
            yield from (Spelling(type_, False, *marks) for marks in self._number_marks())
        elif type_ == types.DATE or is_timestamp(type_):
            yield from (Spelling(type_, order=order) for order in self._orders())
            if type_.kind in INSTANTS:  # without an offset, it is in the connection's time zone
                local = types.date_time(types.second_digits(type_))
                yield from (Spelling(type_, order=order, via=local) for order in self._orders())
                yield Spelling(type_, via=VARCHAR)
        else:
            yield Spelling(type_)

    def _number_marks(self) -> list[tuple[str, str]]:
        point, thousands = self._options.decimal_separator, self._options.thousands
        points = [point] if point else [mark for mark in ".," if mark != thousands]
        plain = points if self._expects_commas else points[:1]
        if thousands is not None:
            return [(each, thousands) for each in plain]
        grouped = [(each, mark) for each in points for mark in _THOUSANDS[each]]
        return [(each, "") for each in plain] + (grouped if self._options.auto_detect else [])

    def _orders(self) -> list[str]:
        """A format for dates also tells the order in timestamps, and the reverse."""
        format_ = self._options.dateformat or self._options.timestampformat or ""
        given = "".join(re.findall("%-?([dmY])", format_))
        return ["", given[:2]] if given in ("dmY", "mdY") else ["", "dm", "md"]


def _marks(spelling: Spelling) -> tuple[str, str]:
    return spelling.point, spelling.thousands


def _rival_number(tally: _Tally, spelling: Spelling) -> Spelling | None:
    """One that fits as well, but takes the decimal separator for that of thousands."""
    if not spelling.type.is_numeric or spelling.point not in tally.marks:
        return None
    return next((each for each in tally.best if each.thousands == spelling.point), None)


def _fits(spelling: Spelling, texts: pa.Array, options: CsvOptions) -> bool:
    trials = (texts[:_TRIAL_ROWS], texts) if len(texts) > _TRIAL_ROWS else (texts,)
    return not any(spelling.convert(trial, options).misfits.any() for trial in trials)


def _are_plain_integers(spelling: Spelling, texts: pa.Array) -> bool:
    """Then they fit every spelling of numbers, and those need not be tried."""
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1)
    return not spelling.thousands and int(np.diff(offsets).max()) <= _SHORT_INTEGER
