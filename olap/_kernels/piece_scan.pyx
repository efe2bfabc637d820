"""Scan a table that comes piece by piece. A column of a piece is Arrow's, or Parquet's pages.

Pages are decoded for a stretch of rows at a time, and only if a row of the stretch is needed.
"""

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from olap._kernels.arrow_reader cimport DICTIONARY, ArrowArray, Chunks
from olap._kernels.parquet_columns cimport ChunkRows, ColumnReader
from olap._kernels.pipeline cimport ENOUGH, MORE, NO_MORSEL
from olap._kernels.scan cimport Input, Scan

cdef size_t ARROW_STRETCH = 1 << 17
cdef size_t PAGED_STRETCH = 1 << 14  # short, so that what is decoded stays in the cache
cdef size_t JUDGED_ROWS = 1 << 18  # a dictionary must be small against this many


cdef struct Origin:
    void* reader  # NULL for a column of Arrow's
    size_t place  # the piece's first row in the reader's chunk, or else the column among Arrow's
    ArrowArray stretch


@cython.final
cdef class PieceScan(Scan):
    """Scans the pieces that `load()` returns, until it returns None.

    A piece is (number, Chunks, paged). `paged` has ChunkRows at the places of some columns, and the
    Chunks have all the others.
    """

    cdef object load
    cdef Chunks chunks
    cdef dict readers
    cdef vector[Origin] origins
    cdef size_t stretch_rows
    cdef size_t batch
    cdef size_t rows_before_batch
    cdef size_t start  # of the stretch, in the batch
    cdef size_t count

    def __init__(self, load, width, column_count, filters):
        Scan.__init__(self, width, column_count, filters)
        self.load, self.readers = load, {}
        self.origins.resize(column_count)

    def drain(self):
        try:
            Scan.drain(self)
        finally:
            self.chunks = None
            self.readers.clear()

    cdef int64_t claim(self) except -1 nogil:
        with gil:
            self.chunks = None
            loaded = self.load()
            if loaded is None:
                return NO_MORSEL
            number, self.chunks, paged = loaded
            self.begin(paged)
            return number

    cdef int begin(self, dict paged) except -1:
        cdef size_t column, arrow_columns = 0, row_size = 0
        cdef ColumnReader reader
        cdef ChunkRows rows
        for column in range(self.origins.size()):
            rows = paged.get(column)
            if rows is None:
                self.origins[column].reader, self.origins[column].place = NULL, arrow_columns
                arrow_columns += 1
                continue
            if column not in self.readers:
                self.readers[column] = ColumnReader(self.run.budget)
            reader = self.readers[column]
            reader.begin(rows)
            self.origins[column].reader, self.origins[column].place = <void*>reader, rows.start
            row_size += rows.row_size()
        self.stretch_rows = PAGED_STRETCH if paged else ARROW_STRETCH
        while self.stretch_rows > 1 and row_size > self.run.budget.limit // 64 // self.stretch_rows:
            self.stretch_rows //= 2
        return 0

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef size_t batch, length
        self.rows_before_batch = 0
        for batch in range(self.chunks.batches.size()):
            self.batch, self.start, length = batch, 0, self.chunks.batches[batch].length
            while self.start < length:
                self.count = min(self.stretch_rows, length - self.start)
                if self.scan(0, self.count, morsel) == ENOUGH:
                    return ENOUGH
                self.start += self.count
            self.rows_before_batch += length
        return MORE

    cdef int fetch(self, Input* out, size_t column) except -1 nogil:
        cdef Origin* origin = &self.origins[column]
        if origin.reader == NULL:
            origin.stretch = self.chunks.batches[self.batch].children[origin.place][0]
            origin.stretch.offset += self.start
            origin.stretch.length = self.count
            out.format, out.array = &self.chunks.formats[origin.place], &origin.stretch
            return 0
        cdef size_t first = origin.place + self.rows_before_batch + self.start
        (<ColumnReader>origin.reader).decode(first, self.count)
        out.format = (<ColumnReader>origin.reader).format
        out.array = &(<ColumnReader>origin.reader).array
        return 0

    cdef bint reads_dictionary(self, size_t column) except -1 nogil:
        cdef Input* source = self.input(column)
        cdef int64_t rows = min(self.chunks.batches[self.batch].length, <int64_t>JUDGED_ROWS)
        return source.format.layout == DICTIONARY and source.array.dictionary.length <= rows // 2

    cdef int forget_verdicts(self) except -1 nogil:
        return Scan.forget_verdicts(self) if self.start == 0 else 0
