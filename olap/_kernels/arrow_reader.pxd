# Arrow arrays as vectors, without a copy wherever the two layouts agree.
cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from olap._kernels.memory cimport Arena
from olap._kernels.vector cimport Heap, Physical, String, Vector


cdef extern from "arrow.h" nogil:
    ctypedef struct ArrowSchema:
        const char* format
        int64_t n_children
        ArrowSchema** children
        ArrowSchema* dictionary
        void (*release)(ArrowSchema*) noexcept

    ctypedef struct ArrowArray:
        int64_t length
        int64_t null_count
        int64_t offset
        const void** buffers
        ArrowArray** children
        ArrowArray* dictionary
        void (*release)(ArrowArray*) noexcept

    ctypedef struct ArrowArrayStream:
        int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept
        int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept
        const char* (*get_last_error)(ArrowArrayStream*) noexcept


cdef extern from "arrow.h" namespace "olap" nogil:
    ctypedef struct Rows:
        size_t start
        const uint32_t* rows
        size_t count

    ctypedef struct Frame:
        uint64_t base
        uint64_t step
        size_t code_width

    void widen_codes(uint32_t* out, const void* data, Physical physical, Rows which) noexcept
    void read_frame(void* out, size_t width, const void* data, Frame frame, Rows which) noexcept
    void unpack_bits(uint8_t* out, const uint8_t* bits, Rows which) noexcept
    bint narrow_decimals(int64_t* out, const void* data, Rows which) noexcept
    void widen_integers(int64_t* out, const void* data, Physical physical, Rows which) noexcept
    void view_strings[Offset](
        String* out, const Offset* offsets, const char* data, size_t data_size, Rows which
    ) noexcept


cdef enum Layout:
    ALL_NULL, BITS, PLAIN, WIDE_DECIMAL, SHORT_DECIMAL, NANO_INTERVAL, STRINGS, LARGE_STRINGS
    STRING_VIEWS, LISTS, LARGE_LISTS, STRUCTS, DICTIONARY
    FRAMED  # not Arrow's: how the block cache holds narrow integers


# How to read one Arrow type into the vector `like`.
cdef struct Format:
    Layout layout
    Physical codes  # of a DICTIONARY, whose values are its one child
    Vector like
    Format* children
    Frame frame


# The record batches of an Arrow table, kept alive and read-only.
@cython.final
cdef class Chunks:
    cdef Arena arena
    cdef Format* formats
    cdef vector[ArrowArray] batches


cdef int read_array(
    Vector* out, const Format* format, const ArrowArray* array, Rows which, Heap* heap
) except -1 nogil

# The positions in its dictionary of some rows of an array. A NULL gets `null_code`.
cdef uint32_t* read_codes(
    const Format* format, const ArrowArray* array, Rows which, uint32_t null_code, Heap* heap
) except NULL nogil


cdef inline Rows rows_of(size_t start, const uint32_t* rows, size_t count) noexcept nogil:
    cdef Rows which
    which.start, which.rows, which.count = start, rows, count
    return which
