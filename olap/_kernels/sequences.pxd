# A sequence of 64-bit integers, in the smallest of four encodings. `docs/part-format.md` has them.
from libc.stdint cimport int64_t, uint8_t, uint64_t

from olap._kernels.vector cimport Heap


cdef extern from "bit_packing.h" namespace "olap" nogil:
    ctypedef struct Packed:
        const uint8_t* codes
        int bits
        uint64_t base
        uint64_t step

    void unpack_values(void* out, size_t width, Packed packed, size_t count) noexcept
    uint64_t largest_of(const void* data, size_t width, size_t count) noexcept
    void write_codes(
        void* out, size_t width, const int64_t* values, size_t count, uint64_t base, uint64_t step
    ) noexcept
    void truncate_values(void* out, const uint64_t* values, size_t width, size_t count) noexcept


# Bytes that are being read. Eight more after `end` may be loaded, and are not used.
cdef struct Reader:
    const uint8_t* at
    const uint8_t* end


# Values that are all `base + step * code`, for codes from 0 to `largest`.
cdef struct Spread:
    uint64_t base
    uint64_t step
    uint64_t largest


# Write one value or more, and return the end. `out` needs `sequence_bound(count)` bytes.
cdef uint8_t* put_sequence(
    uint8_t* out, const int64_t* values, size_t count, Heap* heap
) except NULL nogil
cdef int64_t* get_sequence(Reader* reader, size_t count, Heap* heap) except NULL nogil
# If the next sequence is a plain frame, pass it without unpacking it. Otherwise pass nothing.
cdef bint get_packed(Packed* out, Reader* reader, size_t count) except -1 nogil
# The next `size` bytes. Running out of them is a DataError.
cdef const uint8_t* get_bytes(Reader* reader, size_t size) except NULL nogil
cdef int report_damage() except -1 nogil

cdef Spread spread_of(const int64_t* values, size_t count) noexcept nogil
cdef uint64_t* codes_of(
    const int64_t* values, size_t count, Spread spread, Heap* heap
) except NULL nogil


cdef inline size_t sequence_bound(size_t count) noexcept nogil:
    return 8 * count + 64
