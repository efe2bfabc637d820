"""What the readers and writers of all formats are given, and what they give."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import BinaryIO, NamedTuple, TypeAlias

import pyarrow as pa

from olap.formats.native.columns import WireColumn


class Heading(IntEnum):
    """How many lines come before the rows."""

    NONE = 0
    NAMES = 1
    NAMES_AND_TYPES = 2


@dataclass(frozen=True, slots=True)
class Options:
    time_zone: str
    block_rows: int
    block_bytes: int  # nothing that must be held whole may be larger
    spool: Callable[[BinaryIO], BinaryIO]  # gives the rest of a stream as a file that can seek
    revision: int = 0  # of the protocol, which decides how Native is laid out
    csv_delimiter: str = ","
    skips_unknown_columns: bool = True
    quotes_wide_integers: bool = False
    quotes_decimals: bool = False
    quotes_denormals: bool = False
    arrow_strings_are_text: bool = True
    pretty_rows: int = 1000


class Result(NamedTuple):
    columns: Sequence[WireColumn]
    batches: Iterator[pa.RecordBatch]
    # These two are asked once the batches have ended.
    totals: Callable[[], pa.RecordBatch | None]
    statistics: Callable[[], dict[str, float]]


@dataclass(frozen=True, slots=True)
class Wanted:
    """The columns that rows are read for."""

    columns: Sequence[WireColumn]
    # The Nullable ones with a DEFAULT, for which a value that is omitted differs from NULL.
    nullable_defaults: Sequence[str] = ()
    # An insert takes a NULL for the DEFAULT of a column that is not Nullable. Elsewhere the reader
    # has to put in the type's default.
    takes_nulls: bool = True


class Incoming(NamedTuple):
    columns: Sequence[WireColumn]
    batches: Iterator[pa.RecordBatch]
    # For each of these columns, a batch has one more at its end: which rows omit the value.
    omitted: Sequence[str] = ()


Writer: TypeAlias = Callable[[Result, BinaryIO, Options], None]
Reader: TypeAlias = Callable[[BinaryIO, Wanted, Options], Incoming]
