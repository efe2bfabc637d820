"""The rows of one block of a CSV file: which are blank, which are bad, and the text of the rest."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap._kernels.csv_records import Records, count_lines
from olap.formats.buffers import bitmap_of
from olap.formats.csv_blocks import Block, too_long
from olap.formats.csv_layout import NOT_UTF8, Layout, is_value
from olap.formats.csv_options import CsvOptions
from olap.formats.csv_rejects import BadRow, Flaw

_LEAVE_OUT = "ignore_errors = true or store_rejects = true to leave such rows out"
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt)\s*:?", re.IGNORECASE)
_SHOWN = 80  # characters of a row or a cell in a message


class Fault(NamedTuple):
    """Rows that are bad in one way."""

    rows: NDArray[np.int64]
    flaw: Flaw
    describe: Callable[[int], tuple[int | None, str]]  # a row's bad column, and the complaint
    # Whether ignore_errors may drop them: not if good data would go, with nothing to show for it.
    is_ignorable: bool = True
    is_storable: bool = True


class Rows:
    def __init__(self, block: Block, layout: Layout, options: CsvOptions) -> None:
        self._block, self._layout, self._options = block, layout, options
        self._records = Records(block.text, layout.syntax, len(block.text), layout.width)
        self._shapes = self._records.rows
        self._is_guessed = options.header is None and not options.columns
        self.faults: list[Fault] = []
        self._is_kept = ~self._blank()
        self._check_quotes()
        self._check_encoding()
        self._check_shapes()
        self._check_strays()
        self.kept = np.flatnonzero(self._is_kept)

    def texts(
        self, column: int, plain_nulls: Sequence[bytes], quoted_nulls: Sequence[bytes]
    ) -> pa.Array:
        """The column's cells in the rows that are `kept`."""
        valid, offsets, data = self._records.column(self.kept, column, plain_nulls, quoted_nulls)
        bitmap = None if valid.all() else bitmap_of(valid)
        buffers = [bitmap, pa.py_buffer(offsets), pa.py_buffer(data)]
        return pa.Array.from_buffers(pa.string(), len(valid), buffers)

    def is_all_quoted(self, column: int) -> bool:
        return self._records.is_all_quoted(self.kept, column)

    def cell(self, row: int, column: int) -> str:
        return self._records.row_cells(row)[column].decode(errors="replace")

    def bad_rows(self, faults: Sequence[Fault]) -> Iterator[BadRow]:
        """In the order of the file. A row comes once for each of its faults."""
        rows = np.concatenate([fault.rows for fault in faults])
        owners = np.repeat(np.arange(len(faults)), [len(fault.rows) for fault in faults])
        (line, offset), counted = self._block.place, 0
        for index in np.argsort(rows, kind="stable"):
            row, fault = int(rows[index]), faults[owners[index]]
            start = int(self._shapes["start"][row])
            line, counted = line + count_lines(self._block.text, counted, start), start
            column, complaint = fault.describe(row)
            text = self._text(row).decode(errors="replace")
            yield BadRow(line + 1, offset + start + 1, column, fault.flaw, text, complaint)

    def _text(self, row: int) -> bytes:
        return self._block.text[self._shapes["start"][row] : self._shapes["end"][row]]

    def _shown(self, row: int) -> str:
        return repr(self._text(row)[: 4 * _SHOWN].decode(errors="replace")[:_SHOWN])

    def _add(self, fault: Fault) -> None:
        if len(rows := fault.rows[self._is_kept[fault.rows]]):
            self.faults.append(fault._replace(rows=rows))
            self._is_kept[rows] = False

    def doubtful_blank(self) -> Fault | None:
        """Rows of bare delimiters that were skipped, or that were kept and end the file."""
        if self._options.skip_blank_rows is not None or self._layout.width == 1:
            return None
        rows = np.flatnonzero((self._shapes["filled"] == 0) & (self._shapes["width"] > 1))
        if self._layout.is_from_spreadsheet:
            doubt = "are skipped as blank. Give skip_blank_rows = false to keep them, or true"
        else:
            doubt = "are read as rows of NULLs. Give skip_blank_rows = true to skip them, or false"
            is_due = self._block.is_last and self._is_guessed
            rows = rows[rows > self._last_filled()] if is_due else rows[:0]
        describe = partial(whole_row, f"rows of bare delimiters {doubt} to confirm")
        return Fault(rows[:1], Flaw.INVALID_STATE, describe) if len(rows) else None

    def _last_filled(self) -> int:
        return int(np.flatnonzero(self._shapes["filled"]).max(initial=-1))

    def _blank(self) -> NDArray[np.bool_]:
        """Bare delimiters are how a spreadsheet saves a blank row, and a database one of NULLs."""
        layout, skips = self._layout, self._options.skip_blank_rows
        is_empty: NDArray[np.bool_] = self._shapes["filled"] == 0
        if skips or (skips is None and layout.is_from_spreadsheet and layout.width > 1):
            return is_empty
        is_blank: NDArray[np.bool_] = is_empty & (self._shapes["width"] == 1) & (layout.width > 1)
        return is_blank

    def _check_quotes(self) -> None:
        def describe(row: int) -> tuple[int, str]:
            return int(self._shapes["misquoted"][row]), (
                f"a quote does not end with its cell in {self._shown(row)}. Inside quotes, a quote"
                " is doubled unless you give escape. If the file uses no quoting, give quote = ''"
            )

        rows = np.flatnonzero(self._shapes["misquoted"] >= 0)
        # A quote that was left open has swallowed the good rows after it.
        lines = [len(self._text(row).strip().splitlines()) for row in rows.tolist()]
        is_open = np.array(lines, np.int64) > 1
        self._add(Fault(rows[~is_open], Flaw.UNQUOTED_VALUE, describe))
        self._add(Fault(rows[is_open], Flaw.UNQUOTED_VALUE, describe, False, is_storable=False))

    def _check_encoding(self) -> None:
        text = self._block.text
        if not _is_utf8(text):
            rows = [row for row in range(len(self._shapes)) if not _is_utf8(self._text(row))]
            describe = partial(whole_row, NOT_UTF8)
            fault = Fault(np.array(rows, np.int64), Flaw.INVALID_ENCODING, describe)
            self._add(fault._replace(is_ignorable=False))

    def _check_shapes(self) -> None:
        layout, options, shapes = self._layout, self._options, self._shapes

        def describe(row: int) -> tuple[int | None, str]:
            width = int(shapes["width"][row])
            if self._text(row).strip() == b"```":
                return (
                    None,
                    f"``` is the fence of Markdown code. Delete it, or give {_LEAVE_OUT}",
                )
            is_short = width < layout.width
            origin = "columns names" if options.columns else f"line {layout.first_line} has"
            padding = " null_padding = true to fill short rows with NULL," if is_short else ""
            return width if is_short else None, (
                f"{self._shown(row)} has {width} cells, but {origin} {layout.width} (split at"
                f" {layout.delimiter!r}). Give delim or skip if the table was mistaken,{padding}"
                f" or {_LEAVE_OUT}"
            )

        is_long = shapes["end"] - shapes["start"] > options.max_line_size
        too_many = (shapes["width"] > layout.width + layout.spare) | (
            shapes["filled"] > layout.width
        )
        describe_length = partial(whole_row, too_long(options))
        self._add(Fault(np.flatnonzero(is_long), Flaw.LINE_SIZE_OVER_MAXIMUM, describe_length))
        self._add(Fault(np.flatnonzero(too_many), Flaw.TOO_MANY_COLUMNS, describe))
        if not options.null_padding:
            too_few = np.flatnonzero(shapes["width"] < layout.width)
            self._add(Fault(too_few, Flaw.MISSING_COLUMNS, describe))

    def _check_strays(self) -> None:
        """Rows of units and of totals have the shape of data, and would spoil its types or sums."""

        def describe(what: str, row: int) -> tuple[None, str]:
            return None, (
                f"{self._shown(row)} looks like a row of {what}. Give header = true to read it as"
                f" data, or {_LEAVE_OUT}"
            )

        if self._layout.units is not None:
            rows = np.flatnonzero(
                self._shapes["start"] == np.int64(self._layout.units - self._block.place.offset)
            )
            self._add(Fault(rows, Flaw.INVALID_STATE, partial(describe, "units")))
        if self._block.is_last and self._is_guessed:
            rows = np.flatnonzero(self._is_kept)[-3:]
            if len(rows) == 3 and self._is_total(rows.tolist()):
                self._add(Fault(rows[-1:], Flaw.INVALID_STATE, partial(describe, "totals")))

    def _is_total(self, rows: list[int]) -> bool:
        """Whether the last of `rows` says so, and has gaps or words where the others have none."""
        *above, last = (
            [cell.decode(errors="replace").strip() for cell in self._records.row_cells(row)]
            for row in rows
        )
        if not _TOTAL.fullmatch(next(filter(None, last), "")) or not any(map(is_value, last)):
            return False
        return any(
            all(cells) if not cell else not is_value(cell) and all(map(is_value, cells))
            for cell, *cells in zip(last, *above, strict=False)
        )


def whole_row(complaint: str, _row: int) -> tuple[None, str]:
    return None, complaint


def _is_utf8(text: bytes) -> bool:
    """By Arrow, which unlike `bytes.decode` makes no copy."""
    if text.isascii():
        return True
    offsets = pa.py_buffer(np.array([0, len(text)], np.int32))
    try:
        pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(text)]).validate(
            full=True
        )
    except pa.ArrowInvalid:
        return False
    return True
