# The methods of a sequence that a column must ask for with CODEC. `docs/part-format.md` has them.
from libc.stdint cimport int64_t, uint8_t

from olap._kernels.sequences cimport Reader
from olap._kernels.vector cimport Heap


cdef enum Encoding:
    AUTOMATIC = 0  # whichever of the methods of `put_sequence` is smallest
    DELTA = 4
    DOUBLE_DELTA = 5
    GORILLA = 6


# Write one value or more, and return the end. `out` needs `series_bound(count)` bytes.
cdef uint8_t* put_series(
    uint8_t* out, const int64_t* values, size_t count, Encoding encoding, Heap* heap
) except NULL nogil
# Reads a sequence of any method.
cdef int64_t* get_series(Reader* reader, size_t count, Heap* heap) except NULL nogil


cdef inline size_t series_bound(size_t count) noexcept nogil:
    return 10 * count + 64  # a Gorilla code has at most 78 bits
