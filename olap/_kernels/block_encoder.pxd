from libc.stdint cimport uint8_t, uint64_t

from olap._kernels.series cimport Encoding
from olap._kernels.vector cimport Heap, Vector


cdef enum:
    REGISTERS = 256  # of the HyperLogLog sketch, for an error of about 6.5%


# A block's bytes in a heap, and what its mark records.
cdef struct Encoded:
    uint8_t* data
    uint8_t* end
    uint64_t low
    uint64_t high
    size_t nulls


# Encode one value or more, and add them to the sketch. `encoding` is for numbers.
cdef int encode(
    Encoded* out, Vector values, size_t count, Encoding encoding, uint8_t* sketch, Heap* heap
) except -1 nogil
