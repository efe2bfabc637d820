"""CSV files as one table. Its types are guessed from the first rows, and never change a value."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import pyarrow as pa

from olap.errors import DataError, ProgrammingError
from olap.formats.arguments import unknown
from olap.formats.buffers import table_of
from olap.formats.csv_blocks import Block, read_blocks
from olap.formats.csv_options import CsvOptions
from olap.formats.csv_values import Misfit, Spelling, declared_spelling, guess_spelling
from olap.formats.estimates import estimate
from olap.formats.files import File
from olap.formats.readable import distinct_names
from olap.plan.table import Bound, ColumnEstimate, Piece
from olap.types import VARCHAR, Field, Type

_COMPRESSION_RATIO = 4  # only for the estimate of rows


class CsvTable:
    """Files with the same columns: by name if they have a header, otherwise by position."""

    name = "read_csv"

    def __init__(self, files: tuple[File, ...], options: CsvOptions) -> None:
        self._files, self._options = files, options
        first = next((block for file in files for block in read_blocks(file.path, options)), None)
        if first is None and not options.columns:
            raise DataError(f'"{files[0].path}" is empty. Give columns = {{...}} to read no rows')
        self._header = _header(first, options) if first else None
        self._width = len(first.layout.first.cells) if first else len(options.columns)
        names = _column_names(self._header, self._width, options)
        declared = _declared_types(names, options)
        sample, self._rows = self._sample()
        self._spellings = [
            declared_spelling(declared[column], options)
            if column in declared
            else guess_spelling(texts, options)
            for column, texts in enumerate(sample)
        ]
        self.fields = tuple(map(Field, names, (spelling.type for spelling in self._spellings)))
        self._estimates: dict[int, ColumnEstimate] = {}

    def estimate_rows(self) -> int:
        return self._rows

    def estimate_column(self, column: int) -> ColumnEstimate:
        if column not in self._estimates:
            piece = next(self.scan([column], []), None)
            try:
                values = piece().column(0) if piece else pa.chunked_array([], pa.null())
            except DataError:
                return ColumnEstimate(1)  # only a scan fails on a column that cannot be read
            self._estimates[column] = ColumnEstimate(estimate(values, self._rows).distinct)
        return self._estimates[column]

    def may_hold_null(self, column: int) -> bool:
        return True

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Iterator[Piece]:
        for block, positions in self._blocks():
            yield partial(self._read, block, positions, columns)

    def _blocks(self) -> Iterator[tuple[Block, list[int]]]:
        """Each block, and where its file has each of the table's columns."""
        for file in self._files:
            positions = None
            for block in read_blocks(file.path, self._options):
                positions = positions or self._positions(block)
                yield block, positions

    def _positions(self, block: Block) -> list[int]:
        cells = block.layout.first.cells
        if len(cells) != self._width:
            raise DataError(f'"{block.path}" has {len(cells)} columns, not {self._width}')
        if self._header is None:
            return list(range(self._width))
        own = {name.lower(): position for position, name in enumerate(_header_names(cells))}
        for name in self._header:
            if name.lower() not in own:
                raise DataError(f'"{block.path}" lacks the column "{name}" of the first file')
        return [own[name.lower()] for name in self._header]

    def _header_rows(self, block: Block) -> int:
        return int(self._header is not None and block.line == block.layout.first.line)

    def _sample(self) -> tuple[list[pa.Array], int]:
        """The text of the first rows, column by column, and an estimate of all the rows."""
        parts = []
        rows = size = 0
        for block, positions in self._blocks():
            parts.append(block.parse(positions).slice(self._header_rows(block)))
            rows, size = rows + parts[-1].num_rows, size + len(block.data)
            if 0 < self._options.sample_size <= rows:
                rows = max(rows, rows * sum(map(_text_size, self._files)) // size)
                break
        columns = [
            pa.chunked_array([chunk for part in parts for chunk in part[c].chunks], pa.string())
            for c in range(self._width)
        ]
        return [column.cast(pa.large_string()).combine_chunks() for column in columns], rows

    def _read(self, block: Block, positions: list[int], columns: Sequence[int]) -> pa.Table:
        skipped = self._header_rows(block)
        table = block.parse([positions[column] for column in columns] or [0]).slice(skipped)
        converted = []
        for column, chunks in zip(columns, table.columns, strict=False):
            texts = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
            spelling = self._spellings[column]
            try:
                converted.append(spelling.convert(texts))
            except Misfit:
                row = spelling.first_misfit(texts)
                complaint = _complaint(self.fields[column].name, spelling, texts[row].as_py())
                raise DataError(f"{block.place(row + skipped)}: {complaint}") from None
        return table_of(converted, table.num_rows)


csv_table = lru_cache(maxsize=32)(CsvTable)


def _header(first: Block, options: CsvOptions) -> list[str] | None:
    has_header = _looks_like_header(first, options) if options.header is None else options.header
    return _header_names(first.layout.first.cells) if has_header else None


def _header_names(cells: list[str]) -> list[str]:
    return distinct_names(
        cell.strip() or default for cell, default in zip(cells, _numbered(len(cells)), strict=True)
    )


def _numbered(count: int) -> list[str]:
    return [f"column{position:0{len(str(count - 1))}}" for position in range(count)]


def _looks_like_header(first: Block, options: CsvOptions) -> bool:
    """A first row is data only if it is like the rows below, in some column that is not text."""
    cells = first.layout.first.cells
    given = [name.lower() for name, _ in options.columns]
    if given == [cell.strip().lower() for cell in cells]:
        return True
    guessing = CsvOptions(
        decimal_separator=options.decimal_separator,
        dateformat=options.dateformat,
        timestampformat=options.timestampformat,
    )
    is_typed = False
    for column in first.parse(range(len(cells))).slice(0, 1000).columns:
        texts = column.combine_chunks()
        if guess_spelling(texts, guessing).type != VARCHAR:
            is_typed = True
        elif guess_spelling(texts[1:], guessing).type != VARCHAR:
            return True
    return not (is_typed or given)


def _column_names(header: list[str] | None, width: int, options: CsvOptions) -> list[str]:
    given = options.names or [name for name, _ in options.columns]
    if len(given) > width or len(options.columns) not in (0, width):
        raise DataError(f"read_csv was given {len(given)} columns, but the file has {width}")
    return distinct_names([*given, *(header or _numbered(width))[len(given) :]])


def _declared_types(names: list[str], options: CsvOptions) -> dict[int, Type]:
    positions = {name.lower(): position for position, name in enumerate(names)}
    declared = dict(enumerate(type_ for _, type_ in options.columns))
    for key, type_ in options.types:
        if isinstance(key, str) and key.lower() not in positions:
            raise unknown("the file has no column", key, names)
        if isinstance(key, int) and key >= len(names):
            raise ProgrammingError(f"there are more types than the file's {len(names)} columns")
        declared[positions[key.lower()] if isinstance(key, str) else key] = type_
    return declared


def _text_size(file: File) -> int:
    return file.size * (_COMPRESSION_RATIO if file.path.endswith((".gz", ".zst")) else 1)


def _complaint(name: str, spelling: Spelling, value: str) -> str:
    complaint = f'{value[:80]!r} in column "{name}" does not fit {spelling.type}'
    if spelling.format:
        complaint += f" written as '{spelling.format}'"
    if not spelling.is_guess:
        return complaint
    return (
        f"{complaint}, the type guessed from the first rows. Give types = {{'{name}': 'VARCHAR'}}"
        " or another type, or sample_size = -1 to guess from all rows"
    )
