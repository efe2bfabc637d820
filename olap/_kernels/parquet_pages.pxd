# The pages of one column chunk of a Parquet file: found, checked and decompressed.
cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from olap._kernels.memory cimport Block


cdef extern from "parquet_header.h" namespace "olap::parquet" nogil:
    cdef cppclass Bytes:
        uint8_t* at
        uint8_t* end
        bint has_failed
        size_t left() noexcept
        void skip(uint64_t size) noexcept
        uint8_t byte() noexcept
        uint64_t little_endian(size_t size) noexcept
        Bytes split_off(uint64_t size) noexcept

    cdef enum PageType:
        DATA_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2

    cdef enum Encoding:
        PLAIN_VALUES, PLAIN_DICTIONARY, RLE, DELTA_BINARY_PACKED, DELTA_LENGTH_BYTE_ARRAY
        DELTA_BYTE_ARRAY, RLE_DICTIONARY, BYTE_STREAM_SPLIT

    cdef cppclass PageHeader:
        int64_t type, size, stored_size, count, encoding, level_encoding
        int64_t definitions_size, repetitions_size
        uint32_t crc
        bint has_crc, is_compressed

    bint read_header(PageHeader* out, Bytes* data) noexcept
    bint enter_snappy_literal(Bytes* stored, size_t size) noexcept


cdef extern from "parquet_encodings.h" namespace "olap::parquet" nogil:
    const size_t PADDING


@cython.final
cdef class ByteSource:
    cdef object read_at
    cdef int descriptor
    cdef size_t ahead

    # Both return how many bytes there were.
    cdef int64_t read(self, char* out, uint64_t offset, size_t size) except -1 nogil
    cdef int64_t ask(self, char* out, uint64_t offset, size_t size) except -1 with gil


@cython.final
cdef class Pages:
    cdef ByteSource source
    cdef str label
    cdef uint64_t start
    cdef uint64_t end
    cdef uint64_t size
    cdef object decompress
    cdef bint is_snappy

    # Raises the DataError that names the chunk.
    cdef int refuse(self, const char* problem) except -1 with gil


cdef struct Page:
    PageHeader header
    uint64_t body  # where it starts in the file


# One worker's buffers for the pages of a column.
@cython.final
cdef class PageReader:
    cdef Pages pages
    cdef Block stored  # the file's bytes from `stored_start` to `stored_end`
    cdef uint64_t stored_start
    cdef uint64_t stored_end
    cdef Block inflated

    cdef void begin(self, Pages pages) noexcept
    # The page that starts at `offset`. Its body is not read.
    cdef int find(self, Page* out, uint64_t offset) except -1 nogil
    # Its definition levels, if it is of the second version, and the rest. They are followed by
    # `PADDING`, may be written to, and last until the next call of any method.
    cdef int load(self, const Page* page, Bytes* levels, Bytes* values) except -1 nogil
    cdef void drop_page(self) noexcept nogil

    cdef int hold(self, Bytes* out, uint64_t offset, size_t size) except -1 nogil
    cdef int inflate(self, Bytes* values, size_t size) except -1 with gil


cdef inline Bytes bytes_of(void* start, size_t size) noexcept nogil:
    cdef Bytes made
    made.at, made.end, made.has_failed = <uint8_t*>start, <uint8_t*>start + size, False
    return made
