# Values as bytes that compare, byte by byte, as the values do.
from libc.stdint cimport uint8_t, uint64_t

from olap._kernels.vector cimport Heap, String, Vector


# The bytes that divide a packed value into its parts.
cdef enum:
    END = 0
    PRESENT = 1
    ABSENT = 2


cdef struct Direction:
    bint descending
    bint nulls_first
    bint nullable  # if not, the key spends no byte on NULL


# One key for each row of the `width` columns. Long keys point into `heap`.
cdef int encode_sort_keys(
    String* out, const Vector* columns, const Direction* directions, size_t width, size_t count,
    Heap* heap,
) except -1 nogil

# A number for each row that never falls as the row sorts later. Returns whether equal numbers
# mean equal values.
cdef bint rank_roughly(
    uint64_t* out, const Vector* column, Direction direction, size_t count
) noexcept nogil

# Values of any type as strings, and back into a vector of `like`'s type. Parts store nested values
# in this form, so it must stay readable.
cdef int pack_values(Vector* out, const Vector* values, size_t count, Heap* heap) except -1 nogil
cdef int unpack_values(
    Vector* out, const Vector* like, const Vector* packed, size_t count, Heap* heap
) except -1 nogil
# The end of the packed field or element, of `like`'s type, whose PRESENT or ABSENT is at `at`.
cdef const uint8_t* skip_part(const uint8_t* at, const Vector* like) noexcept nogil
