# Flat columns of Parquet files, decoded a stretch of rows at a time into what a scan reads.
cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from olap._kernels.arrow_reader cimport ArrowArray, Format
from olap._kernels.memory cimport Arena, Block
from olap._kernels.parquet_pages cimport Bytes, Page, PageReader, Pages
from olap._kernels.vector cimport Physical, String, Vector


cdef extern from "parquet_values.h" namespace "olap::parquet" nogil:
    ctypedef struct Runs:
        pass

    cdef enum Storage:
        TRUTHS, LITTLE_ENDIAN_NUMBERS, BIG_ENDIAN_NUMBERS, JULIAN_TIMES, BYTE_STRINGS

    ctypedef struct Conversion:
        Storage storage
        size_t stored_width
        Physical physical
        size_t width
        int64_t factor


@cython.final
cdef class Leaf:
    cdef Vector like
    cdef Conversion conversion
    cdef bint is_text
    cdef bint is_optional


@cython.final
cdef class ColumnChunk:
    cdef Leaf leaf
    cdef Pages pages
    cdef size_t rows
    cdef bint may_hold_null


@cython.final
cdef class ChunkRows:
    cdef ColumnChunk chunk
    cdef size_t start
    cdef size_t count

    # About what a row takes while it is decoded.
    cdef size_t row_size(self) noexcept


# One worker's place in a chunk. It only moves forward.
@cython.final
cdef class ColumnReader:
    cdef ColumnChunk chunk
    cdef Conversion conversion
    cdef PageReader pages
    cdef uint64_t next_page
    cdef size_t row
    cdef size_t page_end  # the row after the last of the page in hand

    # The rest of the page in hand: its levels, and either codes or truths, or plain values.
    cdef Runs levels
    cdef bint is_coded
    cdef Runs runs
    cdef Bytes plain
    cdef Block expanded  # the plain form of a page in a rarer encoding

    cdef Page dictionary_page  # its `body` is 0 if there is none left to load
    cdef Arena dictionary_arena
    cdef ArrowArray dictionary
    cdef const void* dictionary_buffers[2]

    cdef Arena stretch_arena
    cdef Format plain_format
    cdef Format coded_format
    cdef const Format* format
    cdef ArrowArray array
    cdef const void* buffers[2]

    # Get ready for these rows, going on from the present place if they lie after it.
    cdef int begin(self, ChunkRows rows) except -1
    # Set `format` and `array` to `count` rows of the chunk. They last until the next call.
    cdef int decode(self, size_t start, size_t count) except -1 nogil

    cdef int refuse(self, const char* problem) except -1 nogil
    cdef int seek(self, size_t row) except -1 nogil
    cdef int enter_page(self, const Page* page) except -1 nogil
    cdef int load_dictionary(self) except -1 nogil
    cdef int expand_numbers(self, const Page* page) except -1 nogil
    cdef int expand_strings(self, const Page* page) except -1 nogil
    cdef int64_t read_levels(self, uint8_t* valid, size_t count) except -1 nogil
    cdef int skip_values(self, size_t count) except -1 nogil
    cdef int read_plain(self, void* out, Bytes* data, size_t count) except -1 nogil
    cdef int read_values(self, void* out, size_t count) except -1 nogil
    cdef int publish(self, void* data, uint8_t* valid, size_t count, size_t nulls) except -1 nogil
