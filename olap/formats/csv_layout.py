"""Guess from a CSV file's first records what separates its cells and where its table starts."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from olap._kernels.csv_records import Records, Syntax
from olap.errors import DataError
from olap.formats.csv_blocks import Block, Place, Source
from olap.formats.csv_options import CsvOptions
from olap.types import Kind, Type

MOST_COLUMNS = 2**15
NOT_UTF8 = "the text is not UTF-8. Give the file's encoding, such as encoding = 'latin-1'"
_DELIMITERS = (",", ";", "\t", "|")
_RECORDS_SEEN = 200
_CELLS_SEEN = 10_000  # wide files are judged by fewer records
_SEPARATOR_LINE = re.compile(rb'"?sep=([^\w"\r\n])"?[,;]*(\r\n?|\n)', re.IGNORECASE)
_LINE_BREAK = re.compile(rb"\r\n?|\n")
_QUOTED = re.compile(b'"[^"]*"')
_QUOTED_TAB_CELL = re.compile(rb'"(?<![^\t\r\n]")(?:[^"]|"")*+"(?![^\t\r\n])')
_DECIMAL_COMMA = re.compile(r"-\d+,\d\d?|\d+,0\d")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_VALUE = re.compile(
    rf"[-+\u2212.($€£]*\d[\W\d]*([te][-+]?\d[\W\d]*)?(z|utc|[ap]m)?|true|false|-?inf"
    rf"|(\d\d?\W+{_MONTH}|{_MONTH}\W+\d\d?)\W+\d{{4}}[\W\d]*([ap]m)?"
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    re.IGNORECASE,
)
MISSING = frozenset(["", "na", "n/a", "#n/a", "null", "none", "nan", "\\n", "-", "?"])


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or the like, and so not like a column's name."""
    return len(cell) < 80 and _VALUE.fullmatch(cell.strip()) is not None


class Layout(NamedTuple):
    syntax: Syntax
    delimiter: str
    rows: Place  # where the first row starts
    width: int  # 0 in an empty file
    spare: int = 0  # how many empty cells may follow in a row
    first_line: int = 1  # of the header, or else of the first row
    header: tuple[str, ...] | None = None
    has_bare_names: bool = False  # a header that is not all in quotes
    is_from_spreadsheet: bool = False  # then a row of bare delimiters is likely a blank row
    may_have_decimal_commas: bool = False
    units: int | None = None  # the offset of a row of units below the header


@dataclass(frozen=True)
class _Record:
    records: Records
    row: int
    start: int
    end: int
    width: int
    filled: int
    misquoted: int
    follows_gap: bool

    @cached_property
    def cells(self) -> list[str]:
        return [cell.decode(errors="replace").strip() for cell in self.records.row_cells(self.row)]

    @property
    def is_remark(self) -> bool:
        return self.cells[0][:2] in ("#", "# ", "##") and not self.is_quoted(0)

    @property
    def is_all_quoted(self) -> bool:
        return all(map(self.is_quoted, range(self.width)))

    def is_quoted(self, column: int) -> bool:
        return self.records.is_all_quoted(np.array([self.row], np.int64), column)


class _Reading:
    """The first records that are not blank, under one choice of marks."""

    def __init__(self, head: Block, marks: Sequence[str], options: CsvOptions) -> None:
        self.marks, self._options = marks, options
        encoded = [mark.encode() for mark in (*marks, options.comment)]
        self.syntax = Syntax(*encoded, is_spaced=True)
        self.records = list(_first_records(head, self.syntax))
        if not (options.auto_detect and _is_spaced(head.text, self.records, encoded[0])):
            self.syntax = Syntax(*encoded, is_spaced=False)
            self.records = list(_first_records(head, self.syntax))
        widths = Counter(record.width for record in reversed(self.records) if record.width > 1)
        self.usual_width = widths.most_common(1)[0][0] if widths else 1
        may_have_title = options.skip is None and options.header is not False
        self.table = self.records[self._title_length() if may_have_title else 0 :]

    @property
    def misquoted(self) -> int:
        return sum(record.misquoted >= 0 for record in self.table)

    def rank(self) -> tuple[float, bool, int]:
        """A delimiter that splits most rows alike wins even if the first row differs, because an
        error about that row is better than reading whole lines as text."""
        widths = Counter(record.width for record in self.table if record.misquoted < 0)
        width = len(self._options.columns) or (self.table[0].width if self.table else 1)
        if widths and (width == 1 or width not in widths):
            width = widths.most_common(1)[0][0]
        if width == 1 or (len(self._options.columns) == 1 and self.table[0].width == 1):
            return 0, False, 1
        alike = widths[width] + 0.5 * sum(n for other, n in widths.items() if other > 1)
        return alike / len(self.records), self._outranks_commas(), width

    def may_have_decimal_commas(self) -> bool:
        """Spreadsheets write semicolons just then. Elsewhere 1,5 may be a list, but 1,05 is not."""
        cells = (cell for record in self.table for cell in record.cells)
        return self.marks[0] == ";" or any(map(_DECIMAL_COMMA.fullmatch, cells))

    def _outranks_commas(self) -> bool:
        """Tabs are rare in text, and the commas of 1,5;2,5 are not between cells."""
        if self.marks[0] != ";":
            return self.marks[0] == "\t"
        cells = [cell for record in self.table[:5] for cell in record.cells if "," in cell]
        return all(cell.count(",") == 1 and is_value(cell) for cell in cells)

    def _title_length(self) -> int:
        """How many records come before what is surely a header."""
        fullest = max((record.filled for record in self.records[1:]), default=0)

        def is_title(record: _Record) -> bool:
            if record.width != self.usual_width:
                return not self._options.null_padding or record.filled < 2
            filled = sum(map(bool, record.cells))
            return record.filled < 2 or record.is_remark or 2 * filled <= fullest > 2

        starts = (
            record.follows_gap if self.usual_width == 1 else not is_title(record)
            for record in self.records
        )
        start = next((i for i, is_start in enumerate(starts) if is_start), 0)
        if not start:
            return 0
        title, (header, *rows) = self.records[:start], self.records[start:]
        if header.width == 1 and not _is_phrase(title):
            return 0
        if _names_match(header.cells, self._options):
            return start
        has_gaps = not MISSING.isdisjoint(map(str.lower, header.cells[1 : header.filled]))
        has_names = not (has_gaps or any(map(is_value, header.cells)))
        if has_names and any(_has_values(rows, column) for column in range(header.filled)):
            return start
        if header.width == 1:
            return 0
        is_grid = header.width > 2 and all(row.width == header.width for row in rows)
        is_set_apart = header.follows_gap or not title[-1].filled or title[-1].is_remark
        is_set_apart |= is_grid and has_names and bool(rows) and title[-1].width == 1
        is_plain_title = all(record.filled < 2 or record.is_remark for record in title)
        is_named = has_names or (is_plain_title and not is_value(header.cells[0]))
        is_likely = is_set_apart and is_named and any(record.filled for record in title)
        is_narrow = title[0].width != self.usual_width
        is_sure = is_narrow or (has_names and is_plain_title and not self._options.columns)
        return start if is_likely and is_sure and (rows or has_names) else 0


def _is_phrase(title: Sequence[_Record]) -> bool:
    """In a single column, a name and then a NULL have the shape of a title and a blank line."""
    has_words = " " in title[0].cells[0] and not title[0].is_quoted(0)
    return has_words and not any(is_value(record.cells[0]) for record in title)


def guess_layout(source: Source) -> Layout:
    options, path, whole = source.options, source.file.path, source.head()
    head, delimiters = _after_separator_line(whole, options)
    reading = max((_best_quoting(head, mark, options) for mark in delimiters), key=_Reading.rank)
    empty = Layout(reading.syntax, reading.marks[0], head.place, len(options.columns))
    if not reading.table:
        if head.is_last or options.columns:
            return empty
        raise DataError(f'"{path}" has no row in its first {len(head.text):,} bytes')
    first, below = reading.table[0], reading.table[1:]
    start = head.place.past(head.text, first.start)
    has_header = _has_header(first, below, options)
    width, spare = _width(reading.table, first if has_header else None, options)
    if width > MOST_COLUMNS:
        raise DataError(f'"{path}" has {width:,} columns. The most is {MOST_COLUMNS:,}')
    has_title = first is not reading.records[0] or head is not whole
    has_mark = whole.place == Place(0, len(codecs.BOM_UTF8))
    has_bare_names = has_header and not first.is_all_quoted
    # Excel quotes no name without need, and COPY quotes them all if it ends lines as Excel does.
    has_crlf = head.text.startswith(b"\r\n", first.end) and has_bare_names and not options.columns
    layout = empty._replace(
        width=width,
        spare=spare,
        has_bare_names=has_bare_names,
        first_line=start.line + 1,
        may_have_decimal_commas=options.auto_detect and reading.may_have_decimal_commas(),
        is_from_spreadsheet=options.auto_detect and (has_title or has_mark or has_crlf),
    )
    if not has_header:
        # In a single column, blank lines are NULLs.
        return layout if width == 1 else layout._replace(rows=start)
    _check_header(head.text, first, f'"{path}", line {layout.first_line}', options)
    line_break = _LINE_BREAK.search(head.text, first.end)
    has_units = options.header is None and _has_units(below, options)
    return layout._replace(
        header=tuple(first.cells + [""] * width)[:width],
        rows=head.place.past(head.text, line_break.end() if line_break else len(head.text)),
        units=head.place.offset + below[0].start if has_units else None,
    )


def _after_separator_line(head: Block, options: CsvOptions) -> tuple[Block, list[str]]:
    """The text without Excel's line `sep=;`, and the delimiters that it may have."""
    if options.auto_detect and (line := _SEPARATOR_LINE.match(head.text)):
        rest = Block(head.text[line.end() :], head.place.past(head.text, line.end()), head.is_last)
        return rest, [options.delim or line[1].decode("latin-1")]
    if options.delim:
        return head, [options.delim]
    usable = [mark for mark in _DELIMITERS if mark not in (options.quote, options.comment)]
    return head, [mark for mark in usable if mark.encode() in head.text] or usable[:1]


def _first_records(head: Block, syntax: Syntax) -> Iterator[_Record]:
    records = Records(head.text, syntax, 10 * _RECORDS_SEEN, MOST_COLUMNS)
    rows = records.rows[["start", "end", "width", "filled", "misquoted"]].tolist()
    if len(rows) > 1 and not head.is_last:
        rows.pop()  # it may be cut short
    follows_gap, seen, cells = False, 0, 0
    for row, (start, end, width, filled, misquoted) in enumerate(rows):
        if width == 1 and not filled:
            follows_gap = True
            continue
        yield _Record(records, row, start, end, width, filled, misquoted, follows_gap)
        follows_gap, seen, cells = False, seen + 1, cells + width
        if seen == _RECORDS_SEEN or (seen > 10 and cells > _CELLS_SEEN):
            return


def _is_spaced(text: bytes, records: list[_Record], delimiter: bytes) -> bool:
    """Whether a space follows every delimiter, unless an empty or a quoted cell does."""
    lines = (_QUOTED.sub(b'"', text[each.start : each.end]) for each in records if each.width > 1)
    unspaced = re.compile(b'%b[^ "%b]' % (re.escape(delimiter), re.escape(delimiter)))
    first = next(lines, b"")
    return delimiter + b" " in first and not any(map(unspaced.search, [first, *lines]))


def _best_quoting(head: Block, delimiter: str, options: CsvOptions) -> _Reading:
    """Doubled quotes, unless only another rule makes sense of every record."""
    quote = '"' if options.quote is None else options.quote
    escapes = [options.escape or ""]
    if options.escape is None and f"\\{quote}".encode() in head.text:
        escapes.append("\\")
    choices = list(product([delimiter], [quote], escapes))
    if options.quote is None and delimiter == "\t" and not _QUOTED_TAB_CELL.search(head.text):
        choices.append((delimiter, "", ""))
    usual = _Reading(head, choices[0], options)
    others = (_Reading(head, marks, options) for marks in choices[1:] if usual.misquoted)
    return next((reading for reading in others if not reading.misquoted), usual)


def _column(rows: Sequence[_Record], column: int) -> list[str]:
    cells = (row.cells[column] for row in rows if column < len(row.cells))
    return [cell for cell in cells if cell.lower() not in MISSING]


def _has_values(rows: Sequence[_Record], column: int) -> bool:
    cells = _column(rows[:20], column) or _column(rows, column)
    return 2 * sum(map(is_value, cells)) > len(cells)


def _names_match(cells: list[str], options: CsvOptions) -> bool:
    given = {name.lower() for name in options.names or dict(options.columns)}
    return 2 * len(given.intersection(map(str.lower, cells))) > len(given)


def _has_header(first: _Record, rows: list[_Record], options: CsvOptions) -> bool:
    """A first row is data only if it is like the rows below, in some column that is not text."""
    if options.header is not None:
        return options.header
    cells = first.cells
    if _names_match(cells, options) or (_is_numbered(cells) and not options.columns):
        return True
    declared = {column for column, (_, type_) in enumerate(options.columns) if _is_valued(type_)}
    nulls = MISSING.union(map(str.lower, options.nullstr))
    typed = [
        column
        for column, cell in enumerate(cells)
        if cell.lower() not in nulls
        and (column in declared or _has_values(rows or [first], column))
    ]
    are_values = [is_value(cells[column]) for column in typed]
    if any(are_values) and _has_quoted_names(first, rows, typed):
        return True
    if options.columns:
        return bool(typed) and not any(are_values)
    return not typed or not all(are_values)


def _has_quoted_names(first: _Record, rows: list[_Record], typed: list[int]) -> bool:
    """Whether quotes, and only those of `first`, set a number such as 2024 apart as text."""
    return first.is_all_quoted and any(
        not re.search("[,;]", first.cells[column])
        and not row.is_quoted(column)
        and is_value(row.cells[column])
        for column in typed
        for row in rows
    )


def _is_numbered(cells: list[str]) -> bool:
    """Whether a header has a label and then years in turn, or the numbers that pandas gives."""
    label, *numbers = cells
    if len(numbers) < 2 or is_value(label) or not re.fullmatch(r"0|(19|20)\d\d", numbers[0]):
        return False
    first = int(numbers[0])
    return bool(first or not label) and numbers == [str(first + n) for n in range(len(numbers))]


def _is_valued(type_: Type) -> bool:
    return type_.is_numeric or type_.kind in (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)


def _check_header(text: bytes, header: _Record, where: str, options: CsvOptions) -> None:
    if header.misquoted >= 0:
        raise DataError(
            f"{where}: a quote in the header does not end with its cell."
            " If the file uses no quoting, give quote = ''"
        )
    if "\ufffd" in "".join(header.cells) and "\ufffd".encode() not in text[: header.end]:
        raise DataError(f"{where}: {NOT_UTF8}")
    given, own = [name.lower() for name, _ in options.columns], list(map(str.lower, header.cells))
    if options.header is None and given != own and sorted(given) == sorted(own):
        raise DataError(
            f"{where}: the header has the columns in another order ({', '.join(header.cells)})."
            " Name them in that order, or give header = true to take them by position"
        )


def _has_units(rows: list[_Record], options: CsvOptions) -> bool:
    """Whether the first of `rows` has words only, and only over columns of values."""
    if len(rows) < 3 or re.search(r"\d\d|^\d", "\n".join(rows[0].cells), re.MULTILINE):
        return False
    nothing = (MISSING - {"-"}).union(map(str.lower, options.nullstr))
    columns = [column for column, cell in enumerate(rows[0].cells) if cell.lower() not in nothing]
    return (
        len(rows[0].cells) > 1
        and bool(columns)
        and all(_has_values(rows[1:], c) and not is_value(rows[0].cells[c]) for c in columns)
    )


def _width(table: list[_Record], header: _Record | None, options: CsvOptions) -> tuple[int, int]:
    """How many columns the table has, and how many empty cells its rows have after those."""
    fullest = max(record.filled for record in table)
    width = len(options.columns) or table[0].width
    if not options.columns and options.null_padding:
        width = max(width, fullest, len(options.names))
    elif not options.columns and header:
        width = max(min(fullest, width), len(options.names[:width]), 1)
    narrowest = min((record.width for record in table if record is not header), default=width)
    is_padded = options.auto_detect and fullest <= width
    return width, max(narrowest, table[0].width, width) - width if is_padded else 0
