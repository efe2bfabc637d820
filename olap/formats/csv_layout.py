"""Guess from a CSV file's first lines what separates its cells and where its table starts."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from olap.formats.csv_options import CsvOptions

_DELIMITERS = ",;\t|"
_RECORDS_SEEN = 200
_NUMERIC = re.compile(r"\s*[-+.]?\d[^A-Za-z]*$")


class Record(NamedTuple):
    line: int  # how many lines come before it
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        return len(self.cells) < 2 and not "".join(self.cells).strip(" ")


class Layout(NamedTuple):
    delimiter: str
    first: Record  # the header, or else the first row; without cells in an empty file


def guess_layout(start: bytes, options: CsvOptions) -> Layout:
    """The layout of a file that begins with `start`."""
    lines = start.splitlines(keepends=True)
    skip = options.skip or 0
    readings = {}
    for delimiter in options.delim or _DELIMITERS.replace(options.quote, ""):
        found = read_records(lines[skip:], delimiter, options.quote)
        filled = (Record(each.line + skip, each.cells) for each in found if not each.is_blank)
        records = list(islice(filled, _RECORDS_SEEN))
        readings[delimiter] = _without_title(records) if options.skip is None else records
    delimiter = max(readings, key=lambda candidate: _regularity(readings[candidate]))
    return Layout(delimiter, next(iter(readings[delimiter]), Record(0, [])))


def read_records(lines: Iterable[bytes], delimiter: str, quote: str) -> Iterator[Record]:
    """Records with their places, slowly. It stops at a cell too long for the standard library."""
    texts = (line.decode(errors="replace") for line in lines)
    reader = csv.reader(texts, delimiter=delimiter, quotechar=quote or None)
    with suppress(csv.Error):
        line = 0
        for cells in reader:
            yield Record(line, cells)
            line = reader.line_num


def _regularity(records: list[Record]) -> tuple[float, int]:
    """Ranks a delimiter. One that splits most rows alike wins even if the first row differs,
    because an error about that row is better than reading whole lines as text."""
    widths = Counter(len(record.cells) for record in records)
    if not widths:
        return 0, 0
    first_width = len(records[0].cells)
    width = first_width if first_width > 1 else widths.most_common(1)[0][0]
    return (widths[width] / len(records), width) if width > 1 else (0, 1)


def _without_title(records: list[Record]) -> list[Record]:
    """Drop leading lines that fill only their first cell, if what follows is surely a header."""
    start = next((i for i, record in enumerate(records) if any(record.cells[1:])), 0)
    if not start:
        return records
    header, rows = records[start], records[start + 1 :]
    has_names = all(header.cells[1:]) and not any(map(_NUMERIC.match, header.cells))
    has_numbers = any(_NUMERIC.match(cell) for row in rows for cell in row.cells)
    gap = records[start - 1]
    is_set_apart = gap.line + 1 < header.line or not any(gap.cells)
    return records[start:] if has_names and (has_numbers or is_set_apart) else records
