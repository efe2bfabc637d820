"""The ways in which a CSV or JSON file may write values of a type, and how to read each.

Invariant: the guess and the reading of later rows apply the same test, so a value that would have
led to another type is a misfit, and is never changed to fit.
"""

import re
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap import types
from olap._kernels import csv_values
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import bitmap_of, validity_of
from olap.formats.table_call import Compute
from olap.functions import bind_call, explicit_cast
from olap.functions.rounding import finer
from olap.functions.surroundings import Surroundings, surrounded_by
from olap.plan.expressions import FALSE, Coalesce, Column, Expression, Literal
from olap.types import VARCHAR, Kind, Type

INSTANTS = (Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS)
MOMENTS = (
    *(types.DATE, types.TIMESTAMP, types.TIMESTAMP_NS),
    *(types.TIMESTAMPTZ, types.TIMESTAMPTZ_NS),
)
_DIGITS_OF_TIMES = {Kind.TIME: 6, Kind.TIME_NS: 9}
# Each type also reads the text of those before it.
_WIDENINGS = (
    (types.BIGINT, types.HUGEINT),
    (types.BIGINT, types.DOUBLE),
    (types.DATE, types.TIMESTAMP, types.TIMESTAMP_NS),
    (types.TIMESTAMPTZ, types.TIMESTAMPTZ_NS),
)


class Engine(Protocol):
    @property
    def compute(self) -> Compute: ...

    @property
    def time_zone(self) -> str: ...


class Converted(NamedTuple):
    values: pa.Array
    misfits: NDArray[np.bool_]  # their values mean nothing


class Spelling(NamedTuple):
    """A column's type, and how the file writes it."""

    type: Type
    is_guess: bool = False
    point: str = "."
    thousands: str = ""
    order: str = ""  # "dm" or "md", of dates that end with the year
    format: str = ""  # for strptime
    via: Type | None = None  # read as this, and then cast

    def convert(self, texts: pa.Array, engine: Engine) -> Converted:
        if self.format or self.via == VARCHAR:
            return self._compute(texts, engine)
        if self.via:
            values, misfits = Spelling(self.via, True, order=self.order).convert(texts, engine)
            column = Column("text", self.via)
            with surrounded_by(Surroundings(time_zone=engine.time_zone)):
                cast = explicit_cast(column, self.type)
            return Converted(engine.compute(cast, {column: values}), misfits)
        if self.type == VARCHAR:
            return Converted(texts, np.zeros(len(texts), np.bool_))
        _, offsets, data = texts.buffers()
        raw, valid, misfits = _reader(self).convert(
            np.frombuffer(data, np.uint8),
            np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset),
        )
        stored = bitmap_of(raw.view(np.bool_)) if self.type == types.BOOLEAN else pa.py_buffer(raw)
        buffers = [None if valid.all() else bitmap_of(valid), stored]
        return Converted(pa.Array.from_buffers(arrow_type(self.type), len(texts), buffers), misfits)

    def _compute(self, texts: pa.Array, engine: Engine) -> Converted:
        """By the engine's own functions, for the user's formats and for the rarer types."""
        column = Column("text", VARCHAR)
        with surrounded_by(Surroundings(time_zone=engine.time_zone)):
            text: Expression = column
            if not is_textual(self.type):
                trimmed = bind_call("trim", [column])
                text = bind_call("nullif", [trimmed, Literal("", VARCHAR)])
            source = text
            if self.format:
                source = bind_call("try_strptime", [text, Literal(self.format, VARCHAR)])
            # TRY_CAST would make a bad element of a list NULL, and keep the list.
            cast = bind_call("try", [explicit_cast(source, self.type)])
            is_rounded = None
            if (fine := finer(self.type)) != self.type and (
                has_clock(self.format) or not self.format
            ):
                both = [bind_call("try", [explicit_cast(each, fine)]) for each in (source, cast)]
                is_rounded = Coalesce((bind_call("!=", both), FALSE), types.BOOLEAN)
        values = engine.compute(cast, {column: texts})
        is_lost = ~validity_of(values)
        if is_rounded:
            is_lost |= _flags(engine.compute(is_rounded, {column: texts}))
        if pattern := self._lossy_text():
            is_lost |= matches(texts, pattern)
        if not is_lost.any():
            return Converted(values, is_lost)
        return Converted(values, is_lost & validity_of(engine.compute(text, {column: texts})))

    def _lossy_text(self) -> str:
        """A pattern of what those functions would take, but not exactly."""
        patterns = []
        if "%Y" in self.format:
            patterns.append(r"^\D*(\d{1,3}(\D+|$))*$")  # they take 24 for a year of four digits
        if is_timestamp(self.type):
            patterns.append(rf":\d\d\.\d{{{types.second_digits(self.type)}}}0*[1-9]")
        return "|".join(patterns)


def is_textual(type_: Type) -> bool:
    """Whether spaces, and the empty string, are values of the type."""
    return type_.kind in (Kind.VARCHAR, Kind.BLOB, Kind.ENUM, Kind.AGGREGATE_STATE)


def is_timestamp(type_: Type) -> bool:
    return type_.kind in types.SECOND_DIGITS


def has_reader(type_: Type) -> bool:
    """Whether a kernel reads the type. Any other is cast from VARCHAR."""
    if is_timestamp(type_):
        return not (type_.zone or type_.precision)
    return type_.is_numeric or type_.kind in (Kind.BOOLEAN, Kind.DATE, *_DIGITS_OF_TIMES)


def formatted(format_: str, least: Type) -> Spelling:
    """With the type that holds all that the format gives: `least`, or a finer one."""
    has_zone, has_nanos = bool(re.search("%[zZ]", format_)), "%n" in format_
    is_day = least == types.DATE and not has_clock(format_)
    return Spelling(
        least if is_day else MOMENTS[1 + has_nanos + 2 * has_zone], True, format=format_
    )


def has_clock(format_: str) -> bool:
    return not set(re.findall("%-?(.)", format_)).isdisjoint("HIMSTXcfgn")


def common_type(first: Type, second: Type) -> Type:
    """The type for a column of which two files gave these guesses."""
    if first == second or types.NULL in (first, second):
        return second if first == types.NULL else first
    for chain in _WIDENINGS:
        if first in chain and second in chain:
            return max(first, second, key=chain.index)
    if first.is_numeric and second.is_numeric and (first.scale or second.scale):
        return max(first, second, key=lambda type_: type_.scale)
    return VARCHAR


def without_unit(texts: pa.Array, unit: str, engine: Engine) -> pa.Array:
    """The unit may stand before the digits or after them, inside any sign or brackets."""
    column, mark, gap = Column("text", VARCHAR), rf"\Q{unit}\E", r"[\s\x{a0}\x{202f}]*"
    pattern = rf"^(\s*[-+(\x{{2212}}]?){mark}{gap}(\S)|(\d){gap}{mark}([-)]?\s*)$"
    arguments = [Literal(each, VARCHAR) for each in (pattern, r"\1\2\3\4")]
    return engine.compute(bind_call("regexp_replace", [column, *arguments]), {column: texts})


def matches(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    import pyarrow.compute as pc

    return _flags(pc.match_substring_regex(texts, pattern))


def _flags(found: pa.Array) -> NDArray[np.bool_]:
    bits = np.frombuffer(found.buffers()[1], np.uint8)
    flags = np.unpackbits(bits, count=found.offset + len(found), bitorder="little")
    return flags[found.offset :].view(np.bool_)


@lru_cache(maxsize=1024)
def _reader(spelling: Spelling) -> csv_values.Reader:
    type_, is_guess, order = spelling.type, spelling.is_guess, spelling.order
    if type_.is_numeric:
        width = arrow_type(type_).byte_width
        marks = spelling.point.encode(), spelling.thousands.encode()
        if type_.is_float:
            return csv_values.Floats(width, *marks, is_guess=is_guess)
        most = 10**type_.precision - 1
        low, high = types.INTEGER_RANGES.get(type_.kind, (-most, most))
        if is_guess and type_ == types.HUGEINT:
            low, high = 1 - 10**38, 10**38 - 1  # what Arrow and Parquet can take
        return csv_values.Exact(width, *marks, is_guess=is_guess).within(low, high, type_.scale)
    if type_.kind in _DIGITS_OF_TIMES:
        return csv_values.Times(10 ** _DIGITS_OF_TIMES[type_.kind], is_guess=is_guess)
    if is_timestamp(type_):
        kind = csv_values.Instants if type_.kind in INSTANTS else csv_values.Timestamps
        return kind(order, 10 ** types.second_digits(type_), is_guess=is_guess)
    if type_ == types.DATE:
        return csv_values.Dates(order, is_guess=is_guess)
    return csv_values.Booleans(is_guess=is_guess)
