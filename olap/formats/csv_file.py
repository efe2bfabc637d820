"""One CSV file: its columns, guessed from the first rows, and its pieces under given types."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap.errors import DataError, ProgrammingError
from olap.formats.arguments import unknown
from olap.formats.buffers import bitmap_of, strings_of, table_of
from olap.formats.csv_blocks import Block, Source
from olap.formats.csv_guessing import Guesses
from olap.formats.csv_hints import likely_spellings, unit_of, way_to_read
from olap.formats.csv_layout import guess_layout, is_value
from olap.formats.csv_options import CsvOptions
from olap.formats.csv_rejects import Flaw
from olap.formats.csv_rows import Fault, Rows, whole_row
from olap.formats.estimates import estimate
from olap.formats.files import File
from olap.formats.readable import distinct_names
from olap.formats.spans import Span
from olap.formats.spellings import Spelling, is_textual, is_timestamp, without_unit
from olap.keywords import NOT_NAMES
from olap.plan.table import Bound, ColumnEstimate, Piece
from olap.types import DATE, DOUBLE, NULL, VARCHAR, Field, Type

_SAMPLE_ROWS, _SAMPLE_BYTES = 20_480, 2**24  # unless sample_size is given, whichever comes first
_MOST_PADDED_CELLS = 2**23  # in a block, in which each byte may be a row of NULLs
_FIRST_CELLS = 32  # of a column, which show what it was meant to hold
_SHOWN = 80  # characters of a cell in a message


class CsvFile:
    def __init__(self, file: File, options: CsvOptions) -> None:
        self._path, self._options = file.path, options
        self._source = Source(file, options)
        self._layout = layout = guess_layout(self._source)
        self._names = _column_names(layout.header, layout.width, options) if layout.width else []
        self.has_names = layout.header is not None and not (options.names or options.columns)
        self._nulls = [null.encode() for null in options.nullstr]
        self._never_null = {self._position(name) for name in options.force_not_null if layout.width}
        self._units = {self._position(name): unit for name, unit in options.units if layout.width}
        self._declared = self._declared_types()
        self._guesses = Guesses(self._declared, layout, options)
        self._first_cells: dict[int, list[str]] = {}  # of the columns with no declared type
        self._unquoted: set[int] = set()  # columns in which the sample has a cell without quotes
        self._rows = self._sample(file.content_size)
        own_types = map(self._guesses.type_of, range(layout.width))
        self.fields = tuple(map(Field, self._names, own_types))
        self._settled: dict[tuple[int, Type], Spelling] = {}
        self._estimates: dict[int, ColumnEstimate] = {}

    def estimate_rows(self) -> int:
        return self._rows

    def estimate_column(self, column: int) -> ColumnEstimate:
        if column not in self._estimates:
            blocks = islice(self._blocks(), 1)
            texts = [Rows(b, self._layout, self._options).texts(column, [], []) for b in blocks]
            guess = estimate(pa.chunked_array(texts, pa.string()), self._rows)
            self._estimates[column] = ColumnEstimate(guess.distinct)
        return self._estimates[column]

    def may_hold_null(self, column: int) -> bool:
        return True

    def pieces(
        self, columns: Sequence[tuple[int, Type]], bounds: Sequence[Bound], span: Span
    ) -> Iterator[Piece]:
        """Of the columns at these positions, read from their text as these types."""
        if not self.fields:
            return
        for column, type_ in columns:
            if type_ == self.fields[column].type == VARCHAR and column in self._first_cells:
                self._warn_of_text(column)
        checked = list(columns)
        if self._options.rejects:
            self._options.rejects.start_file(self._path, self._layout.delimiter)
        if self._options.rejects or self._options.ignore_errors:
            # Which rows are left out must not depend on which columns the query reads.
            unread = set(range(len(self.fields))).difference(column for column, _ in columns)
            own = [(column, self.fields[column].type) for column in sorted(unread)]
            checked += [(column, type_) for column, type_ in own if type_ not in (VARCHAR, NULL)]
        spellings = [(column, self._spelling(column, type_)) for column, type_ in checked]
        file = self._source.file
        for block in span.blocks(file, self._blocks(), lambda b: b.place.offset + len(b.text)):
            yield partial(self._read, block, spellings, len(columns))

    def _blocks(self) -> Iterator[Block]:
        layout, size = self._layout, self._options.block_size
        if self._options.null_padding:
            size = min(size, _MOST_PADDED_CELLS // layout.width)
        return self._source.blocks(layout.syntax, layout.rows, size)

    def _position(self, name: str) -> int:
        for position, own in enumerate(self._names):
            if own.lower() == name.lower():
                return position
        raise unknown(f'"{self._path}" has no column', name, self._names)

    def _declared_types(self) -> list[Type | None]:
        options = self._options
        if options.columns:
            return [type_ for _, type_ in options.columns]
        declared: list[Type | None] = [VARCHAR if options.all_varchar else None] * len(self._names)
        for key, type_ in options.types if declared else ():
            if isinstance(key, int) and key >= len(declared):
                raise ProgrammingError(
                    f"there are more types than the file's {len(declared)} columns"
                )
            declared[key if isinstance(key, int) else self._position(key)] = type_
        for column in self._units:
            declared[column] = declared[column] or DOUBLE
        return declared

    def _sample(self, size: int) -> int:
        """Shows the first rows to the guesses. Returns an estimate of how many there are in all."""
        wanted, count, seen = self._options.sample_size, 0, 0
        columns = range(self._layout.width)
        guessed = list(filter(self._guesses.needs_sample, columns))
        for block in self._blocks() if columns else ():
            rows = Rows(block, self._layout, self._options)
            for column in guessed:
                texts = self._bare(rows.texts(column, self._nulls, self._nulls), column)
                self._guesses.see(column, texts)
                if not (self._declared[column] or self._first_cells.get(column)):
                    cells = filter(None, texts[:_FIRST_CELLS].to_pylist())
                    self._first_cells[column] = [cell[:_SHOWN] for cell in cells]
            self._unquoted.update(column for column in columns if not rows.is_all_quoted(column))
            count, seen = count + len(rows.kept), seen + len(block.text)
            is_enough = count >= _SAMPLE_ROWS or seen >= _SAMPLE_BYTES
            if not block.is_last and (is_enough if wanted is None else 0 < wanted <= count):
                return max(count, count * size // seen)
        return count

    def _texts(self, rows: Rows, column: int, type_: Type) -> pa.Array:
        nulls = [] if column in self._never_null else self._nulls
        has_quoted_nulls = self._options.allow_quoted_nulls
        if has_quoted_nulls is None:
            # Quotes set text apart from NULL, unless the file has them on every cell.
            has_bare_cells = (
                self._layout.has_bare_names or bool(self._unquoted) or len(self._names) == 1
            )
            is_set_apart = column in self._unquoted if any(nulls) else has_bare_cells
            has_quoted_nulls = not (is_set_apart and is_textual(type_))
        return self._bare(rows.texts(column, nulls, nulls if has_quoted_nulls else []), column)

    def _bare(self, texts: pa.Array, column: int) -> pa.Array:
        unit = self._units.get(column)
        return without_unit(texts, unit, self._options) if unit else texts

    def _warn_of_text(self, column: int) -> None:
        """If the column was meant to hold numbers or dates, names the first cell that is none."""
        name, cells, options = self._names[column], self._first_cells[column], self._options
        if name in options.warned or not (likely := likely_spellings(cells)):
            return
        if self._layout.may_have_decimal_commas:
            likely += [each._replace(point=",") for each in likely]
        spelling = min(likely, key=lambda s: s.convert(strings_of(cells), options).misfits.sum())
        for block in self._blocks():
            rows = Rows(block, self._layout, options)
            texts = rows.texts(column, self._nulls, self._nulls)
            for row in rows.kept[spelling.convert(texts, options).misfits][:1]:
                cell = rows.cell(row, column).strip()[:_SHOWN]
                if way := way_to_read(name, cell, spelling):
                    complaint = (
                        f'{cell!r} makes column "{name}" text, which sorts as text. Give {way},'
                        f" or types = {{'{name}': 'VARCHAR'}} to confirm"
                    )
                    fault = Fault(np.array([row]), Flaw.CAST, partial(whole_row, complaint))
                    options.warn(name, self._message(rows, fault))
                return

    def _message(self, rows: Rows, *faults: Fault) -> str:
        return next(rows.bad_rows(faults)).message(self._path, self._names)

    def _spelling(self, column: int, type_: Type) -> Spelling:
        if (column, type_) not in self._settled:
            first, *rivals = self._guesses.spellings_of(column, type_)
            self._settled[column, type_] = self._settle(column, first, *rivals) if rivals else first
        return self._settled[column, type_]

    def _settle(self, column: int, first: Spelling, second: Spelling) -> Spelling:
        """Reads on until a cell fits only one of the two, as the 13th of a month does."""
        doubt = None
        for block in self._blocks():
            rows = Rows(block, self._layout, self._options)
            texts = self._texts(rows, column, first.type)
            one, other = (each.convert(texts, self._options) for each in (first, second))
            if len(telling := np.flatnonzero(one.misfits != other.misfits)):
                return second if one.misfits[telling[0]] else first
            if doubt is None and not one.values.equals(other.values):
                row = _first_difference(one.values, other.values)
                describe = partial(self._ambiguity, rows, column, first)
                doubt = self._message(rows, Fault(rows.kept[[row]], Flaw.CAST, describe))
        if doubt:
            raise DataError(doubt)
        return first

    def _read(self, block: Block, spellings: list[tuple[int, Spelling]], wanted: int) -> pa.Table:
        rows = Rows(block, self._layout, self._options)
        if blank := rows.doubtful_blank():
            self._options.warn("", self._message(rows, blank))
        faults, arrays = list(rows.faults), []
        is_bad = np.zeros(len(rows.kept), np.bool_)
        for column, spelling in spellings:
            texts = self._texts(rows, column, spelling.type)
            values, misfits = spelling.convert(texts, self._options)
            arrays.append(values)
            if misfits.any():
                faults += self._misfit_faults(rows, column, spelling, rows.kept[misfits])
                is_bad |= misfits
        if faults:
            self._report(block, rows, faults)
        table = table_of(arrays[:wanted], len(rows.kept))
        if not is_bad.any():
            return table
        good = pa.Array.from_buffers(pa.bool_(), len(is_bad), [None, bitmap_of(~is_bad)])
        return table_of([array.filter(good) for array in arrays[:wanted]], int((~is_bad).sum()))

    def _report(self, block: Block, rows: Rows, faults: list[Fault]) -> None:
        """Raises for the first bad row, unless the options say to leave all of them out."""
        options = self._options
        fatal = faults
        if options.rejects:
            fatal = [fault for fault in faults if not fault.is_storable]
        elif options.ignore_errors:
            fatal = [fault for fault in faults if not fault.is_ignorable]
        if fatal:
            raise DataError(self._message(rows, *fatal))
        if options.rejects:
            options.rejects.add(self._path, self._names, block.place.offset, rows.bad_rows(faults))

    def _misfit_faults(
        self, rows: Rows, column: int, spelling: Spelling, misfits: NDArray[np.int64]
    ) -> list[Fault]:
        fault = Fault(misfits, Flaw.CAST, partial(self._misfit, rows, column, spelling))
        if spelling.is_guess and self._options.ignore_errors and not self._options.rejects:
            # A late 1.5 among integers shows that the guess was bad, and not the row.
            for row in misfits:
                if is_value(rows.cell(row, column)):
                    return [fault._replace(rows=np.array([row]), is_ignorable=False)]
        return [fault]

    def _misfit(self, rows: Rows, column: int, spelling: Spelling, row: int) -> tuple[int, str]:
        name, cell, type_ = self._names[column], rows.cell(row, column), spelling.type
        complaint = f'{cell[:_SHOWN]!r} in column "{name}" does not fit {type_}'
        if spelling.format:
            complaint += f" written as '{spelling.format}'"
        hints = []
        if not any(map(str.isdigit, cell)):
            hints.append("nullstr if it stands for NULL")
        elif type_ == DATE or is_timestamp(type_):
            hints.append("dateformat" if type_ == DATE else "timestampformat")
        elif type_.is_numeric and ("," in cell or spelling.point == ","):
            hints.append("decimal_separator and thousands")
        if type_.is_numeric and (unit := unit_of(cell)):
            hints.append(f"units = {{'{name}': '{unit}'}}")
        hints.append(f"another type, as in types = {{'{name}': 'VARCHAR'}}")
        if spelling.is_guess:
            complaint += ", the type guessed from the first rows"
            hints.append("sample_size = -1 to guess from all rows")
        hints.append("or store_rejects = true to set such rows aside")
        return column, f"{complaint}. Give {'; '.join(hints)}"

    def _ambiguity(self, rows: Rows, column: int, spelling: Spelling, row: int) -> tuple[int, str]:
        name, cell = self._names[column], rows.cell(row, column).strip()
        if spelling.order:
            mark = next((mark for mark in cell if mark in "/.-"), "/")
            day_first, month_first = f"%d{mark}%m{mark}%Y", f"%m{mark}%d{mark}%Y"
            doubt = "the day or the month may come first"
            fix = f"dateformat = '{day_first}' or dateformat = '{month_first}'"
        else:
            point, other = (".", ",") if spelling.point == "." else (",", ".")
            doubt = f"'{point}' may mark a fraction or thousands"
            fix = f"decimal_separator = '{point}', or '{other}' with thousands = '{point}'"
        return column, (
            f'{cell[:_SHOWN]!r} in column "{name}" is ambiguous: {doubt}, and no row tells which.'
            f" Give {fix}, or types = {{'{name}': 'VARCHAR'}}"
        )


def _first_difference(one: pa.Array, other: pa.Array) -> int:
    """Of two arrays that are not equal."""
    return bisect_left(range(len(one)), True, key=lambda n: one[: n + 1] != other[: n + 1])


def _normalized(name: str) -> str:
    """A name that needs no quotes."""
    plain = re.sub(r"[^a-z0-9_\s]", "", unicodedata.normalize("NFKD", name).lower())
    plain = "_".join(plain.split())
    return "_" + plain if plain[:1].isdigit() or plain.upper() in NOT_NAMES else plain


def _column_names(header: Sequence[str] | None, width: int, options: CsvOptions) -> list[str]:
    given = options.names or [name for name, _ in options.columns]
    if len(given) > width:
        raise DataError(f"read_csv was given {len(given)} names, but the file has {width} columns")
    if header and options.normalize_names:
        header = list(map(_normalized, header))
    numbered = [f"column{position:0{len(str(width - 1))}}" for position in range(width)]
    own = [name or number for name, number in zip(header or numbered, numbered, strict=True)]
    return distinct_names([*given, *own[len(given) :]])
