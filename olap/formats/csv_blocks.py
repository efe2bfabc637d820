"""Cut a CSV file into blocks of whole records, which workers can then parse side by side.

Invariant: a cut is never inside quotes. The pattern that decides so follows pyarrow's parser, to
which a quote is special only at the start of a cell.
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice

import pyarrow as pa
from pyarrow import csv

from olap.errors import DataError, NotSupportedError
from olap.formats.csv_layout import Layout, Record, guess_layout, read_records
from olap.formats.csv_options import CsvOptions
from olap.formats.files import reading

_BLOCK_BYTES = 2**21
_LONGEST_RECORD = 2**26  # beyond this, a quote was most likely left open


@dataclass(frozen=True, slots=True)
class Block:
    path: str
    options: CsvOptions
    layout: Layout
    line: int  # how many lines of the file come before it
    data: bytes

    def parse(self, columns: Sequence[int]) -> pa.Table:
        """The text of these columns, of which there is at least one."""
        names = [str(column) for column in range(len(self.layout.first.cells))]
        misfits: list[csv.InvalidRow] = []

        def on_misfit(row: csv.InvalidRow) -> str:
            if self.options.ignore_errors or row.text.strip(" ") == "":
                return "skip"
            misfits.append(row)
            return "error"

        self._require_utf8()
        self._refuse_escaped_quotes()
        parsing = csv.ParseOptions(
            delimiter=self.layout.delimiter,
            quote_char=self.options.quote or False,
            newlines_in_values=True,
            ignore_empty_lines=len(names) > 1,  # in a single column, they are NULLs
            invalid_row_handler=on_misfit,
        )
        converting = csv.ConvertOptions(
            check_utf8=False,
            column_types={names[column]: pa.string() for column in columns},
            include_columns=[names[column] for column in columns],
            null_values=self.options.nullstr,
            strings_can_be_null=True,
            quoted_strings_can_be_null=self.options.allow_quoted_nulls,
        )
        whole = csv.ReadOptions(use_threads=False, block_size=len(self.data), column_names=names)
        with reading(self.path):
            try:
                return csv.read_csv(pa.BufferReader(self.data), whole, parsing, converting)
            except pa.ArrowInvalid:
                if not misfits:
                    raise
                raise self._misfit_error(misfits[0]) from None

    def place(self, row: int) -> str:
        """Where the block's `row` is, for an error message."""
        width = len(self.layout.first.cells)
        rows = (line for line, cells in self._records() if (len(cells) or 1) == width)
        return self._place(next(islice(rows, row, None), None))

    def _records(self) -> Iterator[Record]:
        lines = self.data.splitlines(keepends=True)
        return read_records(lines, self.layout.delimiter, self.options.quote)

    def _place(self, line: int | None) -> str:
        if line is None:
            return f'"{self.path}", after line {self.line}'
        return f'"{self.path}", line {self.line + line + 1}'

    def _require_utf8(self) -> None:
        if not self.data.isascii():
            try:
                self.data.decode()
            except UnicodeDecodeError as error:
                raise DataError(
                    f"{self._place(_count_lines(self.data[: error.start]))}: the text is not UTF-8."
                    " Give the file's encoding, such as encoding = 'latin-1'"
                ) from None

    def _refuse_escaped_quotes(self) -> None:
        """pyarrow would end the cell at such a quote, and silently join the rest to it."""
        quote, delimiter = self.options.quote, self.layout.delimiter
        escaped = f"\\{quote}".encode()
        if not quote or escaped not in self.data:
            return
        for cell in re.finditer(_quoted_cell(delimiter, quote).encode(), self.data):
            following = self.data[cell.end() : cell.end() + 1]
            if cell[0].endswith(escaped) and following not in f"{delimiter}\r\n".encode():
                raise NotSupportedError(
                    f"{self._place(_count_lines(self.data[: cell.start()]))}: a quote that is"
                    " escaped by a backslash is not supported, only one that is doubled"
                )

    def _misfit_error(self, row: csv.InvalidRow) -> DataError:
        lines = (
            r.line
            for r in self._records()
            if not r.is_blank and len(r.cells) != row.expected_columns
        )
        return DataError(
            f"{self._place(next(lines, None))}: {row.text[:80]!r} has {row.actual_columns} cells,"
            f" but line {self.layout.first.line + 1} has {row.expected_columns}"
            f" (split at {self.layout.delimiter!r}). Give delim or skip if the table was mistaken,"
            " or ignore_errors = true to leave such rows out"
        )


def read_blocks(path: str, options: CsvOptions) -> Iterator[Block]:
    """A file's blocks, from its header on, or from its first row if it has none."""
    with reading(path), closing(_open(path, options)) as stream:
        start = stream.read(_BLOCK_BYTES)
        while more := len(start) < _BLOCK_BYTES and stream.read(_BLOCK_BYTES):
            start += more
        start = start.removeprefix(codecs.BOM_UTF8)
        if b"\0" in start[:64].partition(b"\n")[0]:
            raise DataError(
                f'"{path}" is not UTF-8 text. If it is a CSV file, give its encoding,'
                " such as encoding = 'utf-16'"
            )
        layout = guess_layout(start, options)
        if not layout.first.cells:
            if len(start) >= _BLOCK_BYTES - len(codecs.BOM_UTF8):
                raise DataError(f'found no row in the first {_BLOCK_BYTES} bytes of "{path}"')
            return
        line = layout.first.line
        start = start[sum(map(len, start.splitlines(keepends=True)[:line])) :] if line else start
        closed = _closed_quotes(layout.delimiter, options.quote)
        rest = b""
        for data in chain([start], iter(lambda: stream.read(_BLOCK_BYTES), b"")):
            rest += data
            if end := _end_of_records(rest, options.quote.encode(), closed):
                block = Block(path, options, layout, line, rest[:end])
                yield block
                line, rest = line + _count_lines(block.data), rest[end:]
            if len(rest) > _LONGEST_RECORD:
                break
        if len(rest) > _LONGEST_RECORD or _open_quote(rest, options.quote.encode(), closed) >= 0:
            raise DataError(
                f'"{path}", line {line + 1}: the row does not end, as if a quote were left open.'
                " If the file uses no quoting, give quote = ''"
            )
        if rest:
            yield Block(path, options, layout, line, rest)


def _open(path: str, options: CsvOptions) -> pa.NativeFile:
    compression = {"auto": "detect", "none": None}.get(options.compression, options.compression)
    stream = pa.input_stream(path, compression)
    return pa.transcoding_input_stream(stream, options.encoding, "utf-8")


def _quoted_cell(delimiter: str, quote: str) -> str:
    q = re.escape(quote)
    return f"(?<![^{re.escape(delimiter)}\r\n]){q}[^{q}]*+(?:{q}{q}[^{q}]*+)*{q}(?!{q})"


def _closed_quotes(delimiter: str, quote: str) -> re.Pattern[bytes]:
    """Matches up to the last quote that ends a quoted cell or stands inside a plain one."""
    q, within = re.escape(quote or '"'), f"[^{re.escape(delimiter)}\r\n]"
    quoted = _quoted_cell(delimiter, quote or '"')
    return re.compile(f"(?:[^{q}]*+(?:{quoted}|(?<={within}){q}))*".encode())


def _open_quote(data: bytes, quote: bytes, closed: re.Pattern[bytes]) -> int:
    """Where the quote is that is still open at the end of `data`, or -1."""
    if not quote or quote not in data:
        return -1
    matched = closed.match(data)
    return data.find(quote, matched.end() if matched else 0)


def _end_of_records(data: bytes, quote: bytes, closed: re.Pattern[bytes]) -> int:
    """The length of the whole records at the start of `data`."""
    # A carriage return at the very end may be half of a line break.
    limit = len(data) - data.endswith(b"\r")
    while True:
        end = max(data.rfind(b"\n", 0, limit), data.rfind(b"\r", 0, limit)) + 1
        limit = _open_quote(data[:end], quote, closed)
        if limit < 0:
            return end


def _count_lines(data: bytes) -> int:
    return data.count(b"\n") or data.count(b"\r")
