"""Split CSV text into records and cells.

A quote is special only at the start of a cell. A line ends at LF, CRLF or CR. Any bytes are safe:
what is malformed is marked on its record, and nothing is read past the end of the text.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcmp, memcpy
from libcpp.string cimport string
from libcpp.vector cimport vector

import numpy as np


cdef extern from "csv_search.h" namespace "olap" nogil:
    const char* find_any(const char* at, const char* end, char, char, char, char) noexcept


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* at) noexcept


cdef extern from "csv_regular.h" namespace "olap::csv" nogil:
    ctypedef struct Cell:
        uint32_t start, size
        bint is_quoted, has_escapes

    ctypedef struct Record:
        int32_t start, end, width, filled, misquoted, first_cell

    const char* past_regular_records(
        const char* text, const char* end, char delimiter, char quote
    ) noexcept
    const char* split_regular_records(
        const char* text, const char* end, char delimiter, char quote, size_t most_rows,
        vector[Record]& records, vector[Cell]& cells, vector[size_t]& sizes,
    ) except +


cdef enum:
    MOST_BYTES = 1 << 30
    SHORT_COPY = 32  # a copy of this fixed size is two moves, and no call
    ROWS_AHEAD = 16  # a column's cells lie too far apart for the CPU to fetch them unasked
    ABSENT = 256  # equals no byte


# Of `Records.rows`. `end` is before the line break. `filled` counts the cells up to the last that
# is not empty. `misquoted` is the first cell whose quotes do not end with it, or -1.
RECORD = np.dtype(
    [(name, "i4") for name in ("start", "end", "width", "filled", "misquoted", "first_cell")]
)


cdef inline bint is_break(char byte) noexcept nogil:
    return byte == c"\n" or byte == c"\r"


cdef inline const char* past_spaces(const char* at, const char* end) noexcept nogil:
    while at < end and at[0] == c" ":
        at += 1
    return at


cdef inline const char* past_break(const char* at, const char* end) noexcept nogil:
    if at == end:
        return end
    return at + 1 + (at[0] == c"\r" and at + 1 < end and at[1] == c"\n")


cdef int mark_of(bytes mark) except? -1:
    if not mark:
        return ABSENT
    return <char>mark[0]


@cython.final
cdef class Syntax:
    """The marks of one file. All but the delimiter are one byte, or empty if there is none."""

    cdef string delimiter
    cdef int quote, escape, comment
    cdef bint is_spaced  # spaces before a cell are no part of it
    cdef bint is_usual  # as `csv_regular.h` needs

    def __init__(
        self, bytes delimiter not None, bytes quote, bytes escape, bytes comment, *, bint is_spaced
    ):
        if not delimiter:
            raise ValueError("a delimiter cannot be empty")
        self.delimiter = delimiter
        self.quote, self.escape = mark_of(quote), mark_of(escape or quote)
        self.comment = mark_of(comment)
        self.is_spaced = is_spaced and b" " not in delimiter
        self.is_usual = (
            len(delimiter) == 1
            and len({*delimiter, *quote[:1], *b"\r\n"}) == 4
            and self.escape == self.quote
            and not (comment or self.is_spaced)
        )

    def whole_records(self, bytes text not None):
        """The length of the records at the start of `text` that no further bytes could change."""
        cdef const char* start = text
        # A CR at the very end may be half of a line break.
        cdef size_t size = len(text) - text.endswith(b"\r")
        cdef const char* end = start + size
        cdef const char* at = start
        with nogil:
            if self.is_usual:
                at = past_regular_records(start, end, self.delimiter[0], self.quote)
            if self.delimiter.size() == 1 and self.comment == ABSENT:
                end = self.cut_by_quotes(at, end)
            else:
                end = self.cut_by_cells(start, end)
        return end - start

    cdef const char* cut_by_quotes(self, const char* start, const char* end) noexcept nogil:
        """Passes over delimiters. Only one thread can cut, so this bounds the speed of all."""
        cdef const char* cut = start
        cdef const char* at = start
        cdef const char* before
        cdef char quote = c"\n" if self.quote == ABSENT else self.quote
        cdef uint8_t has_escapes
        while True:
            before = at = find_any(at, end, quote, c"\n", c"\r", quote)
            if at == end:
                return cut
            at += 1
            if is_break(before[0]):
                cut = at
                continue
            while self.is_spaced and before > cut and (before - 1)[0] == c" ":
                before -= 1
            if before == cut or (before - 1)[0] == self.delimiter[0]:
                at = self.closing_quote(at, end, &has_escapes)
                at += at < end

    cdef const char* cut_by_cells(self, const char* at, const char* end) noexcept nogil:
        cdef const char* cut = at
        cdef const char* start = at
        cdef Cell cell
        cdef bint is_misquoted
        while True:
            at = self.take_cell(start, at, end, &cell, &is_misquoted)
            if self.is_delimiter(at, end):
                at += self.delimiter.size()
                continue
            at = find_any(at, end, c"\n", c"\r", c"\n", c"\r")
            if at == end:
                return cut
            cut = at = past_break(at, end)

    cdef inline bint is_delimiter(self, const char* at, const char* end) noexcept nogil:
        cdef size_t size = self.delimiter.size()
        if <size_t>(end - at) < size or at[0] != self.delimiter[0]:
            return False
        return size == 1 or memcmp(at, self.delimiter.data(), size) == 0

    cdef inline const char* closing_quote(
        self, const char* at, const char* end, uint8_t* has_escapes
    ) noexcept nogil:
        while True:
            at = find_any(at, end, self.quote, self.escape, self.quote, self.escape)
            if self.is_escape(at, end):
                has_escapes[0] = True
                at += 2
            elif at == end or at[0] == self.quote:
                return at
            else:
                at += 1

    cdef inline bint is_escape(self, const char* at, const char* end) noexcept nogil:
        return end - at > 1 and at[0] == self.escape and (at[1] == self.quote or at[1] == at[0])

    cdef inline const char* end_of_cell(self, const char* at, const char* end) noexcept nogil:
        cdef char first = self.delimiter[0]
        cdef char comment = first if self.comment == ABSENT else self.comment
        while True:
            at = find_any(at, end, first, c"\n", c"\r", comment)
            if at == end or at[0] != first or self.is_delimiter(at, end):
                return at
            at += 1

    cdef inline const char* take_cell(
        self, const char* text, const char* at, const char* end, Cell* cell, bint* is_misquoted
    ) noexcept nogil:
        """Returns where the cell ends: at a delimiter, a comment, a line break or `end`."""
        cdef const char* last
        cdef uint8_t has_escapes = False
        if self.is_spaced:
            at = past_spaces(at, end)
        cell.is_quoted = at < end and at[0] == self.quote
        cell.has_escapes = is_misquoted[0] = False
        at += cell.is_quoted
        cell.start = at - text
        if not cell.is_quoted:
            last = self.end_of_cell(at, end)
            cell.size = last - at
            return last
        last = self.closing_quote(at, end, &has_escapes)
        cell.size, cell.has_escapes = last - at, has_escapes
        if last == end:
            is_misquoted[0] = True
            return end
        at = self.end_of_cell(last + 1, end)
        is_misquoted[0] = past_spaces(last + 1, at) != at
        return at

    cdef size_t unescape(self, const char* at, const char* end, char* out) noexcept nogil:
        cdef size_t size = 0
        while at < end:
            at += self.is_escape(at, end)
            out[size] = at[0]
            size += 1
            at += 1
        return size


@cython.final
cdef class Records:
    """Up to `most_rows` records of a text, with the first `most_cells` cells of each."""

    cdef bytes text
    cdef Syntax syntax
    cdef int32_t most_cells
    cdef vector[Cell] cells
    cdef vector[Record] records
    cdef vector[size_t] sizes  # the bytes of each column

    def __cinit__(
        self, bytes text not None, Syntax syntax not None, size_t most_rows, int32_t most_cells
    ):
        if len(text) > MOST_BYTES or syntax.delimiter.empty():
            raise ValueError("the text is too long, or has no delimiter")
        self.text, self.syntax, self.most_cells = text, syntax, most_cells
        self.sizes.resize(max(most_cells, 0))
        cdef const char* start = text
        cdef const char* end = start + len(text)
        cdef const char* at = start
        with nogil:
            self.cells.reserve(min(<size_t>(end - start) // 6, most_rows * 16))
            if syntax.is_usual:
                at = split_regular_records(
                    start, end, syntax.delimiter[0], syntax.quote, most_rows,
                    self.records, self.cells, self.sizes,
                )
            while at < end and self.records.size() < most_rows:
                if past_spaces(at, end) == end or past_spaces(at, end)[0] != syntax.comment:
                    at = self.take_record(start, at, end)
                if at < end and not is_break(at[0]):  # a comment
                    at = find_any(at, end, c"\n", c"\r", c"\n", c"\r")
                at = past_break(at, end)

    cdef const char* take_record(
        self, const char* text, const char* at, const char* end
    ) except NULL nogil:
        cdef Record record
        cdef Cell unkept
        cdef Cell* cell
        cdef bint is_misquoted
        record.start, record.first_cell = at - text, self.cells.size()
        record.width, record.filled, record.misquoted = 0, 0, -1
        while True:
            cell = &unkept
            if record.width < self.most_cells:
                self.cells.emplace_back()
                cell = &self.cells.back()
            at = self.syntax.take_cell(text, at, end, cell, &is_misquoted)
            if is_misquoted and record.misquoted < 0:
                record.misquoted = record.width
            if record.width < self.most_cells:
                self.sizes[record.width] += cell.size
            record.width += 1
            if cell.size or cell.is_quoted:
                record.filled = record.width
            if not self.syntax.is_delimiter(at, end):
                break
            at += self.syntax.delimiter.size()
        if record.width == 1 and past_spaces(text + record.start, at) == at:
            record.filled = 0
        record.end = at - text
        self.records.push_back(record)
        return at

    @property
    def rows(self):
        rows = np.empty(self.records.size(), RECORD)
        cdef uint8_t[::1] out = rows.view(np.uint8)
        if out.shape[0]:
            memcpy(&out[0], self.records.data(), out.shape[0])
        return rows

    cdef inline const Cell* cell_at(self, int64_t row, int32_t column) noexcept nogil:
        if <size_t>row >= self.records.size():
            return NULL
        if not 0 <= column < min(self.records[row].width, self.most_cells):
            return NULL
        return &self.cells[self.records[row].first_cell + column]

    def row_cells(self, int64_t row):
        cdef const char* text = self.text
        cdef list cells = []
        cdef bytearray copy
        cdef const Cell* cell = self.cell_at(row, 0)
        while cell != NULL:
            copy = bytearray(cell.size + SHORT_COPY)
            cells.append(bytes(copy[: self.copy(cell, text, text + len(self.text), copy)]))
            cell = self.cell_at(row, len(cells))
        return cells

    def is_all_quoted(self, const int64_t[::1] rows, int32_t column):
        cdef const Cell* cell
        cdef Py_ssize_t index
        for index in range(rows.shape[0]):
            cell = self.cell_at(rows[index], column)
            if cell != NULL and not cell.is_quoted:
                return False
        return True

    cdef inline size_t copy(
        self, const Cell* cell, const char* text, const char* end, char* out
    ) noexcept nogil:
        """`out` has room for SHORT_COPY bytes more than the cell has."""
        cdef const char* at = text + cell.start
        if cell.has_escapes:
            return self.syntax.unescape(at, at + cell.size, out)
        if cell.size <= SHORT_COPY <= end - at:
            memcpy(out, at, SHORT_COPY)
        else:
            memcpy(out, at, cell.size)
        return cell.size

    def column(
        self,
        const int64_t[::1] rows,
        int32_t column,
        vector[string] plain_nulls,
        vector[string] quoted_nulls,
    ):
        """A column as Arrow holds strings: which are valid, their offsets, and their bytes.

        A cell is NULL if its row lacks it, or if it is among the nulls for its kind of cell.
        """
        cdef const char* text = self.text
        cdef const char* end = text + len(self.text)
        cdef const Cell* cell
        cdef Py_ssize_t index, count = rows.shape[0]
        cdef size_t size, total = self.sizes.at(column)
        for index in range(1, count):
            if rows[index] <= rows[index - 1]:
                raise ValueError("the rows must rise")
        arrays = (
            np.zeros(count, np.uint8),
            np.zeros(count + 1, np.int32),
            np.empty(total + SHORT_COPY, np.uint8),
        )
        cdef uint8_t[::1] valid = arrays[0], data = arrays[2]
        cdef int32_t[::1] offsets = arrays[1]
        cdef char* out = <char*>&data[0]
        # Any store of a byte might change a member, so the loop has its own copies.
        cdef const Record* records = self.records.data()
        cdef const Cell* cells = self.cells.data()
        cdef const Cell* last = cells + self.cells.size()
        cdef Py_ssize_t ahead = ROWS_AHEAD * <Py_ssize_t>self.most_cells
        cdef size_t longest_null = max(longest(&plain_nulls), longest(&quoted_nulls))
        if count and not 0 <= rows[0] <= rows[count - 1] < <int64_t>self.records.size():
            raise ValueError("the text has no such row")
        with nogil:
            total = 0
            for index in range(count):
                if column < records[rows[index]].width:
                    cell = cells + records[rows[index]].first_cell + column
                    if last - cell > ahead:
                        prefetch(text + cell[ahead].start)
                    size = self.copy(cell, text, end, out + total)
                    if size > longest_null or not is_among(
                        out + total, size, &quoted_nulls if cell.is_quoted else &plain_nulls
                    ):
                        valid[index] = True
                        total += size
                offsets[index + 1] = total
        return arrays[0].view(np.bool_), arrays[1], arrays[2][:total]


cdef size_t longest(vector[string]* words) noexcept:
    cdef size_t index, size = 0
    for index in range(words.size()):
        size = max(size, words[0][index].size())
    return size


cdef inline bint is_among(const char* at, size_t size, vector[string]* words) noexcept nogil:
    cdef size_t index
    for index in range(words.size()):
        if words[0][index].size() == size and memcmp(at, words[0][index].data(), size) == 0:
            return True
    return False


def count_lines(bytes text not None, size_t start, size_t stop):
    """How many line breaks end in `text[start:stop]`."""
    cdef const char* data = text
    cdef size_t index, size = len(text)
    cdef size_t count = 0
    cdef uint8_t few
    stop = min(stop, size)
    with nogil:
        while start < stop:
            # With no branch and a count of one byte, so that it is vectorised at full width.
            # A bytes object has a zero past its end.
            few = 0
            for index in range(start, min(start + 240, stop)):
                few += (data[index] == c"\n") | (data[index] == c"\r") & (data[index + 1] != c"\n")
            count += few
            start += 240
    return count
