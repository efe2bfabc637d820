# Which rows each row's frame has.
cimport cython
from libc.stdint cimport uint32_t

from olap._kernels.windows.table cimport Extent, WindowTable


# In rising order. EXCLUDE cuts a frame into the rows before, the current row, and the rows after.
# The pieces past a Framer's `piece_count` are all zeros.
cdef struct Frame:
    Extent pieces[3]


cdef struct Bound:
    int edge
    int column  # of a PRECEDING or FOLLOWING; negative if all rows have the same `distance`
    long long distance


@cython.final
cdef class Framer:
    cdef WindowTable table
    cdef int unit
    cdef Bound start
    cdef Bound end
    cdef int exclusion
    cdef size_t piece_count
    cdef size_t floor  # frames of one piece leave out the rows before it, which are carried
    # The order key, for a RANGE with offsets.
    cdef int key
    cdef bint descending

    cdef int find(self, Frame* out, size_t first, size_t count) except -1 nogil
    cdef int find_edges(
        self, Frame* out, Bound bound, bint is_end, size_t first, size_t count
    ) except -1 nogil
    cdef int count_edges(
        self, Frame* out, Bound bound, bint is_end, size_t first, size_t count
    ) except -1 nogil
    cdef int search_edges(
        self, Frame* out, Bound bound, bint is_end, size_t first, size_t count
    ) except -1 nogil


cdef inline uint32_t size_of(const Frame* frame) noexcept nogil:
    return (
        frame.pieces[0].end - frame.pieces[0].begin
        + frame.pieces[1].end - frame.pieces[1].begin
        + frame.pieces[2].end - frame.pieces[2].begin
    )
