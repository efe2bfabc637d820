"""What the formats have in common for writing, and the encoding of CSV and JSON.

Rows are encoded a piece at a time, on any thread and without regard to the file that the piece will
go in. One thread then puts the pieces in files.
"""

from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple, Protocol

import pyarrow as pa

from olap.formats.text_lines import Csv, Json, bytes_of
from olap.plan.expressions import Expression

_TEXT_PIECE_BYTES = 1 << 22


class Compression(NamedTuple):
    name: str | None = None  # pyarrow's
    level: int | None = None

    def codec(self) -> pa.Codec | None:
        return None if self.name is None else pa.Codec(self.name, self.level)


class Piece(NamedTuple):
    size: int  # it makes a file grow by no more
    content: Any


class Assembly(Protocol):
    """One file in the making."""

    def add(self, piece: Piece) -> None: ...

    def finish(self) -> None: ...


class Encoding(Protocol):
    columns: Sequence[Expression]  # what the query must compute
    empty_size: int  # of a file without rows, or more
    piece_rows: int  # a piece ends at so many rows,
    piece_bytes: int  # or at so many bytes before it is encoded
    thread_bytes: int  # about what stays with a thread that encodes, beside its piece

    def encode(self, rows: pa.Table) -> Piece: ...

    def begin(self, file: BinaryIO) -> Assembly: ...


class TextEncoding:
    """Each piece is compressed alone: gzip and zstd read such a series as one stream."""

    piece_rows = 2**62
    piece_bytes = thread_bytes = _TEXT_PIECE_BYTES

    def __init__(
        self,
        names: Sequence[str],
        values: Sequence[Expression],
        style: Csv | Json,
        compression: Compression,
    ) -> None:
        self.columns: Sequence[Expression] = [style.line(names, values)]
        self._compression = compression
        opening, closing, separator = style.framing(names)
        self._skipped = len(separator)
        self.opening, self.closing, self.separator = (
            self._packed([each]) if each else [] for each in (opening, closing, separator)
        )
        self.nothing = self._packed([])
        self.empty_size = _size([*self.opening, *self.closing, *self.nothing])

    def encode(self, rows: pa.Table) -> Piece:
        first, *others = map(bytes_of, rows.column(0).chunks)
        parts = self._packed([first[self._skipped :], *others])
        return Piece(_size([*self.separator, *parts]), parts)

    def begin(self, file: BinaryIO) -> Assembly:
        return _TextFile(self, file)

    def _packed(self, parts: list[pa.Buffer]) -> list[pa.Buffer]:
        if (codec := self._compression.codec()) is None:
            return parts
        return [codec.compress(parts[0] if len(parts) == 1 else b"".join(parts))]


class _TextFile:
    def __init__(self, encoding: TextEncoding, file: BinaryIO) -> None:
        self._encoding, self._file = encoding, file
        self._has_rows = False
        file.writelines(encoding.opening)

    def add(self, piece: Piece) -> None:
        self._file.writelines(self._encoding.separator * self._has_rows + piece.content)
        self._has_rows = True

    def finish(self) -> None:
        is_empty = not (self._has_rows or self._encoding.opening)
        self._file.writelines(self._encoding.nothing if is_empty else self._encoding.closing)


def _size(parts: Sequence[pa.Buffer]) -> int:
    return sum(map(len, parts))
