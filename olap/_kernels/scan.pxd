# The loop that all scans share. A subclass says where the columns of a stretch of rows lie.
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libcpp.vector cimport vector

from olap._kernels.arrow_reader cimport ArrowArray, Format, Rows
from olap._kernels.memory cimport Arena, Block
from olap._kernels.pipeline cimport Source
from olap._kernels.vector cimport Heap, Vector


cdef struct Input:
    const Format* format  # NULL until it is fetched
    const ArrowArray* array


# A filter, and what one worker has learnt about it.
cdef struct Sieve:
    void* filter
    double seen
    double passed
    size_t rest  # reviews to sit out, for an optional filter that dropped too little
    const ArrowArray* judged  # the dictionary that `verdicts` are for
    uint8_t* verdicts


cdef class Scan(Source):
    cdef size_t width
    cdef vector[Input] inputs
    cdef list filters
    cdef vector[Sieve] sieves
    cdef size_t vectors_done
    cdef bint lasting
    cdef Block survivors
    cdef Arena verdict_arena

    # Filter and emit the rows from `start` up to `stop` of the arrays that `fetch` gives.
    cdef int scan(self, size_t start, size_t stop, int64_t morsel) except -1 nogil
    # Fill in an input. Called at most once in a `scan`, and only if a row of the column is needed.
    cdef int fetch(self, Input* out, size_t column) except -1 nogil
    cdef int read_column(self, Vector* out, size_t column, Rows which, Heap* heap) except -1 nogil
    # Whether a filter on the column is best evaluated once for each value of a dictionary.
    cdef bint reads_dictionary(self, size_t column) except -1 nogil
    # Called by each `scan`. A subclass may skip it while the dictionaries are those of the last.
    cdef int forget_verdicts(self) except -1 nogil

    cdef Input* input(self, size_t column) except NULL nogil
    cdef int read(self, Rows which, int64_t morsel) except -1 nogil
    cdef int64_t sift(self, size_t base, size_t first, size_t count, uint32_t* out) except -1 nogil
    cdef const uint8_t* judge(self, Sieve* sieve, Rows which, Heap* heap) except NULL nogil
    cdef const uint8_t* evaluate(
        self, Sieve* sieve, const Vector* columns, size_t count, Heap* heap
    ) except NULL nogil
    cdef const uint8_t* judge_by_dictionary(
        self, Sieve* sieve, size_t column, Rows which, Heap* heap
    ) except NULL nogil
    cdef void review(self) noexcept nogil
