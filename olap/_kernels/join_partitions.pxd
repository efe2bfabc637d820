# The rows of one side of a join, on disk, divided by the hash of their keys.
cimport cython
from libc.stdint cimport int64_t, uint64_t
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

from olap._kernels.memory cimport Block
from olap._kernels.pipeline cimport Run
from olap._kernels.rows cimport RowLayout, Span
from olap._kernels.spill cimport Chunk, RowSpiller, SpillFile


# Boyer and Moore's vote: if most rows have one hash, it leads. The leader is some row's hash.
cdef struct Vote:
    uint64_t leader
    int64_t margin


# For one thread at a time.
@cython.final
cdef class Partition:
    cdef SpillFile file
    cdef RowLayout layout
    cdef size_t row_size
    cdef RowSpiller spiller
    cdef vector[Chunk] chunks
    cdef readonly size_t count
    cdef readonly size_t size  # bytes
    cdef readonly uint64_t commonest_hash

    # Read chunks into `block`: the one at `first`, and more up to `size` bytes. Returns the number
    # of the next one. Stops early if the run is cancelled.
    cdef int64_t read(
        self, size_t first, size_t size, Block block, vector[Span]& spans, Run run
    ) except -1 nogil
    # Replace a chunk by the changed rows that were read from it.
    cdef int rewrite(self, size_t chunk, char** rows) except -1 nogil
    cdef Partition holding(self, const Chunk* chunks, size_t count)


# Any number of threads may add rows, whose header is their hash.
@cython.final
cdef class Partitions:
    cdef SpillFile file
    cdef RowLayout layout
    cdef size_t row_size
    cdef size_t fan_out
    cdef uint64_t level
    cdef bint has_loner
    cdef uint64_t loner
    cdef mutex lock  # over the next two, which have one more place for the rows that are set aside
    cdef vector[vector[Chunk]] chunks
    cdef vector[Vote] votes

    cdef int add(self, const Span* spans, size_t count, Run run) except -1 nogil
    cdef int set_aside(self, const Span* spans, size_t count, Run run) except -1 nogil
