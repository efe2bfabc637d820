"""Spell rows as the lines of CSV or JSON.

A line is one expression over a row's columns, so a query's own workers compute it, and the bytes
of a batch of lines are the bytes of the file.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from olap._kernels.functions import lines
from olap.formats.csv_layout import is_value
from olap.formats.readable import distinct_names
from olap.functions import bind_call, explicit_cast
from olap.functions.implementation import Native
from olap.functions.registry import Nulls
from olap.functions.surroundings import require_constant
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import constant
from olap.plan.expressions import Call, Expression, Literal
from olap.types import BLOB, SECOND_DIGITS, VARCHAR, Field, Kind, Type

_SPECIAL = '"#\r\n'  # a reader may take the # for the start of a comment
_GUESSED_DELIMITERS = ",;|\t"
_OF_NUMBERS_AND_TIMES = frozenset("+-.:() ")  # and letters and digits
_TIMES = frozenset([Kind.DATE, Kind.TIME, Kind.TIME_NS, Kind.TIMETZ, *SECOND_DIGITS])
_LINE = declare_unspelled(
    "(line)",
    lambda bound: Native(
        lines.join, bound.arguments[1:], constant(bound.arguments[0]), sees_nulls=True, costly=True
    ),
    Nulls.NEVER,
)


class Framing(NamedTuple):
    """What a file has around its lines."""

    opening: bytes = b""
    closing: bytes = b""
    separator: bytes = b""  # each line starts with a separator, which the first one loses


@dataclass(frozen=True, slots=True)
class Csv:
    delimiter: str = ","
    quote: str = '"'  # with none, a value is written as it is
    escape: str = '"'
    null: str = ""
    new_line: str = "\n"
    has_header: bool = True
    quotes_doubtful_names: bool = False
    always_quoted: frozenset[str] = frozenset()  # names, in lower case
    escapes_formulas: bool = False
    date_format: str = ""
    timestamp_format: str = ""

    def line(self, names: Sequence[str], values: Sequence[Expression]) -> Expression:
        shown = [_formatted(value, self.date_format, self.timestamp_format) for value in values]
        manners = [
            self._manner(value.type) | lines.QUOTE_ALWAYS * (name.lower() in self.always_quoted)
            for name, value in zip(names, shown, strict=True)
        ]
        return self._joined([explicit_cast(value, VARCHAR) for value in shown], manners)

    def framing(self, names: Sequence[str]) -> Framing:
        if not self.has_header:
            return Framing()
        titles = [Literal(name, VARCHAR) for name in names]
        is_quoted = bool(self.quote) and self.quotes_doubtful_names and self._is_doubtful(names)
        manner = self._manner(VARCHAR) | lines.QUOTE_ALWAYS * is_quoted
        header = self._joined(titles, [manner] * len(names))
        return Framing(require_constant(header, "the header").value)

    def _is_doubtful(self, names: Sequence[str]) -> bool:
        """Whether a reader may take the bare header for data, a title or a spreadsheet's."""
        is_phrase = len(names) == 1 and " " in names[0]
        return is_phrase or self.new_line == "\r\n" or any(map(is_value, names))

    def _manner(self, type_: Type) -> int:
        if not self.quote:
            return 0
        if not (type_.is_numeric or type_.kind in _TIMES):
            is_text = type_.kind is not Kind.INTERVAL
            return lines.QUOTE_IF_NEEDED | lines.DEFUSE_FORMULA * (is_text & self.escapes_formulas)
        marks = self.delimiter[0] + self.quote
        may_clash = self.null or any(c.isalnum() or c in _OF_NUMBERS_AND_TIMES for c in marks)
        return lines.QUOTE_IF_NEEDED if may_clash else 0

    def _joined(self, texts: Sequence[Expression], manners: Sequence[int]) -> Expression:
        delimiter = self.delimiter.encode()
        shows_delimiter = self.has_header and len(texts) > 1  # to a reader that has to guess it
        special = _SPECIAL + self.quote + self.escape + _GUESSED_DELIMITERS * (not shows_delimiter)
        layout = lines.layout(
            (self.quote or '"').encode(),
            (self.escape or '"').encode(),
            special.encode() + delimiter[:1],
            self.null.encode(),
            manners,
            [b"", *[delimiter] * len(texts[1:])],
            self.new_line.encode(),
        )
        return joined(layout, texts)


@dataclass(frozen=True, slots=True)
class Json:
    """An object for each row: one a line, or all in an array."""

    is_array: bool = False
    date_format: str = ""
    timestamp_format: str = ""

    def line(self, names: Sequence[str], values: Sequence[Expression]) -> Expression:
        keys = [json.dumps(name, ensure_ascii=False) for name in distinct_names(names)]
        start, end = (",\n\t{", "}") if self.is_array else ("{", "}\n")
        leads = [f"{',' if at else start}{key}:".encode() for at, key in enumerate(keys)]
        layout = lines.layout(b'"', b'"', b"", b"null", [0] * len(keys), leads, end.encode())
        shown = [_formatted(value, self.date_format, self.timestamp_format) for value in values]
        return joined(layout, list(map(_as_json, shown)))

    def framing(self, names: Sequence[str]) -> Framing:
        return Framing(b"[", b"\n]\n", b",") if self.is_array else Framing()


def joined(layout: bytes, texts: Sequence[Expression]) -> Expression:
    """The line of the texts, by a `lines.layout`."""
    return Call(_LINE, (Literal(layout, BLOB), *texts), BLOB)


def bytes_of(written: pa.Array) -> pa.Buffer:
    """Those of an array of lines, without a copy."""
    _, offsets, text = written.buffers()
    start, end = np.frombuffer(offsets, np.int32)[[written.offset, written.offset + len(written)]]
    return text[int(start) : int(end)]


def states_as_bytes(type_: Type) -> Type:
    if type_.kind is Kind.AGGREGATE_STATE:
        return BLOB
    return type_._replace(fields=tuple([Field(n, states_as_bytes(t)) for n, t in type_.fields]))


def _formatted(value: Expression, date_format: str, timestamp_format: str) -> Expression:
    if value.type.kind is Kind.DATE and date_format:
        return bind_call("strftime", [value, Literal(date_format, VARCHAR)])
    if value.type.kind in SECOND_DIGITS and timestamp_format:
        return bind_call("strftime", [value, Literal(timestamp_format, VARCHAR)])
    held = states_as_bytes(value.type)
    return value if held == value.type else explicit_cast(value, held)


def _as_json(value: Expression) -> Expression:
    type_ = value.type
    is_numeral = type_.is_integer or (type_.kind is Kind.DECIMAL and type_.precision > type_.scale)
    if is_numeral or type_.kind in (Kind.BOOLEAN, Kind.NULL):
        return explicit_cast(value, VARCHAR)
    return bind_call("to_json", [value])
