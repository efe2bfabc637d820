"""Cut a CSV file into blocks of whole records, which workers can then parse side by side.

Invariant: a cut is never inside quotes, and no more is held than one block and one record.
"""

import codecs
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import pyarrow as pa

from olap._kernels.csv_records import Syntax, count_lines
from olap.errors import DataError
from olap.formats.csv_options import CsvOptions
from olap.formats.files import File, reading

_HEAD_BYTES = 2**17


class Place(NamedTuple):
    """How many lines, and how many bytes of UTF-8, come before something."""

    line: int = 0
    offset: int = 0

    def past(self, text: bytes, size: int) -> "Place":
        return Place(self.line + count_lines(text, 0, size), self.offset + size)


class Block(NamedTuple):
    text: bytes
    place: Place
    is_last: bool


class Source(NamedTuple):
    file: File
    options: CsvOptions

    def head(self) -> Block:
        """The text after the skipped lines. It has a whole line, but may end inside a record."""
        with self._opened() as stream:
            text, is_last = _read_on(stream, b"", _HEAD_BYTES)
            place = Place(0, len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0)
            text = text[place.offset :]
            if b"\0" in text[:64].partition(b"\n")[0][:4] or text[:2] in (b"\xff\xfe", b"\xfe\xff"):
                raise DataError(
                    f'"{self.file.path}" is not UTF-8 text. If it is a CSV file, give its encoding,'
                    " such as encoding = 'utf-16'"
                )
            while True:
                if lines := (self.options.skip or 0) - place.line:
                    whole = len(text) if is_last else _LINES.whole_records(text)
                    size = sum(map(len, text[:whole].splitlines(keepends=True)[:lines]))
                    text, place = text[size:], place.past(text, size)
                is_due = place.line == (self.options.skip or 0) and len(text) > _HEAD_BYTES // 2
                if is_last or (is_due and count_lines(text, 0, len(text)) > 1):
                    return Block(text, place, is_last)
                if len(text) > max(self.options.max_line_size, _HEAD_BYTES):
                    if size := _LINES.whole_records(text):
                        return Block(text[:size], place, is_last=False)
                    raise self._too_long(place)
                text, is_last = _read_on(stream, text, _HEAD_BYTES)

    def blocks(self, syntax: Syntax, place: Place, size: int) -> Iterator[Block]:
        """From `place` on, of about `size` bytes each."""
        with self._opened() as stream:
            for start in range(0, place.offset, size):
                _read_on(stream, b"", min(size, place.offset - start))
            rest, is_last = b"", False
            while not is_last:
                if len(rest) > self.options.max_line_size:
                    raise self._too_long(place)
                text, is_last = _read_on(stream, rest, size)
                whole = len(text) if is_last else syntax.whole_records(text)
                rest = text[whole:]
                if whole:
                    yield Block(text[:whole], place, is_last)
                    place = place.past(text, whole)

    @contextmanager
    def _opened(self) -> Iterator[pa.NativeFile]:
        with reading(self.file.path, self.file.access), closing(self.file.open_stream()) as stream:
            yield pa.transcoding_input_stream(stream, self.options.encoding, "utf-8")

    def _too_long(self, place: Place) -> DataError:
        return DataError(f'"{self.file.path}", line {place.line + 1}: {too_long(self.options)}')


_LINES = Syntax(b",", b"", b"", b"", is_spaced=False)


def too_long(options: CsvOptions) -> str:
    return (
        f"the row is longer than max_line_size, {options.max_line_size:,} bytes, as if a quote were"
        " left open. If the file uses no quoting, give quote = ''"
    )


def _read_on(stream: pa.NativeFile, text: bytes, size: int) -> tuple[bytes, bool]:
    """`text` with at least `size` more bytes, and whether the stream ended before that.

    A long record makes the steps grow, so that it is not searched again and again.
    """
    wanted = len(text) + max(size, len(text) // 4)
    while len(text) < wanted:
        if not (more := stream.read(wanted - len(text))):
            return text, True
        text += more
    return text, False
