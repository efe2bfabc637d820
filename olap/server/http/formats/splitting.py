"""Cut a stream of text into rows, and those into columns of texts.

Invariant: no more is held than one block and one row.
"""

from __future__ import annotations

import codecs
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from olap._kernels import text_rows
from olap.errors import DataError
from olap.server.http.formats.interface import Options

_BLOCK_BYTES = 1 << 20
_MOST_CELLS = 1 << 21  # of a block: a few bytes of JSON can stand for a wide row of omitted values
_SHOWN_BYTES = 60


class Syntax(IntEnum):
    ESCAPED = 0
    RAW = auto()
    CSV = auto()
    VALUES = auto()
    JSON = auto()


class Form(IntEnum):
    """`include/text_columns.h` explains them."""

    STRING = 0
    SCALAR = auto()
    LIST = auto()
    MAP = auto()
    TUPLE = auto()
    SPREAD = auto()
    HEADER = auto()


class Presence(IntEnum):
    NULL = 0
    GIVEN = auto()
    OMITTED = auto()


class Shape(NamedTuple):
    form: Form
    children: Sequence[Shape] = ()
    keys: Sequence[str] = ()  # of the children, in an object of JSON


class Texts(NamedTuple):
    """The values at one place of the rows."""

    presence: NDArray[np.uint8]
    offsets: NDArray[np.int32]  # into the data, or into the only child
    data: bytes
    children: list[Texts]

    @classmethod
    def of(cls, buffers: tuple[Any, ...], shape: Shape, count: int) -> Texts:
        """The first `count` values, as a row that was cut leaves others behind."""
        presence, offsets, data, inner = buffers
        ends = np.frombuffer(offsets, np.int32)[: count + 1]
        each = count if shape.form in (Form.TUPLE, Form.SPREAD) else int(ends[-1])
        children = [
            cls.of(own, part, each) for own, part in zip(inner, shape.children, strict=True)
        ]
        return cls(np.frombuffer(presence, np.uint8, count), ends, data, children)


class Split(NamedTuple):
    rows: int
    size: int  # in bytes
    is_closed: bool  # a bracket or a semicolon follows, which ends the rows
    fault: tuple[str, int] | None  # what is wrong with the next row, and at which byte
    buffers: tuple[Any, ...]


class Splitter:
    def __init__(self, stream: BinaryIO, syntax: Syntax, options: Options) -> None:
        self._stream, self._syntax, self._options = stream, syntax, options
        self._delimiter = ord(options.csv_delimiter if syntax is Syntax.CSV else "\t")
        self.text, self.is_last = b"", False  # what has been read but not split
        self.rows = 0
        self.read_on()
        self.text = self.text.removeprefix(codecs.BOM_UTF8)

    def read_on(self) -> None:
        """Reading as much again keeps the search for the end of a long row linear."""
        most = self._options.block_bytes
        if len(self.text) > most:
            raise DataError(
                f"row {self.rows + 1:,} does not end within {most:,} bytes. Is a quote left open?"
            )
        wanted = min(max(_BLOCK_BYTES, len(self.text)), most + 1 - len(self.text))
        more = self._stream.read(wanted)
        self.text, self.is_last = self.text + more, len(more) < wanted

    def peek_names(self) -> tuple[list[str], int]:
        """The cells of the next row, and its size."""
        shape = Shape(
            Form.LIST if self._syntax is Syntax.JSON else Form.HEADER, [Shape(Form.STRING)]
        )
        while not (split := self._split(shape, 1)).rows:
            if split.fault:
                raise self._error("the heading", *split.fault)
            if self.is_last or split.is_closed:
                return [], 0
            self.read_on()
        (cells,) = Texts.of(split.buffers, shape, 1).children
        bounds = zip(cells.offsets, cells.offsets[1:], strict=False)
        return [cells.data[start:end].decode(errors="replace") for start, end in bounds], split.size

    def take_names(self) -> list[str]:
        names, size = self.peek_names()
        self.text = self.text[size:]
        return names

    def blocks(self, shape: Shape) -> Iterator[Texts]:
        """Until the stream or the rows end. `rows` counts those before the block in hand."""
        most_rows = min(self._options.block_rows, _MOST_CELLS // len(shape.children) + 1)
        while True:
            split = self._split(shape, most_rows)
            if split.rows:
                yield Texts.of(split.buffers, shape, split.rows)
            self.rows += split.rows
            if split.fault:
                raise self._error(f"row {self.rows + 1:,}", *split.fault)
            self.text = self.text[split.size :]
            if split.is_closed or (self.is_last and not self.text):
                return
            if split.rows < most_rows:
                self.read_on()

    def rest(self) -> bytes:
        while not self.is_last:
            self.read_on()
        return self.text

    def _split(self, shape: Shape, most_rows: int) -> Split:
        found = text_rows.split(
            self.text,
            shape,
            self._syntax,
            self._delimiter,
            most_rows,
            skips_unknown=self._options.skips_unknown_columns,
            is_last=self.is_last,
        )
        return Split(*found)

    def _error(self, what: str, complaint: str, place: int) -> DataError:
        shown = excerpt(self.text[place : place + _SHOWN_BYTES])
        return DataError(f"{what}: {complaint}" + (f", at {shown}" if shown != "''" else ""))


def excerpt(text: bytes) -> str:
    return repr(text[:_SHOWN_BYTES].partition(b"\n")[0].decode(errors="replace"))
