# The sorted runs that a sort has written to disk, and how they are merged.
#
# Rows are in the order of their key, then of their header, and then of their runs. A *bound* is a
# string of bytes, which divides the rows into those whose key is below it and the others.
cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libcpp.vector cimport vector

from olap._kernels.memory cimport Block, Budget
from olap._kernels.pipeline cimport Signal
from olap._kernels.rows cimport RowLayout, Span
from olap._kernels.spill cimport Chunk, RowSpiller, SpillFile
from olap._kernels.vector cimport String


cdef enum:
    FENCE_LENGTH = 47


# How the first key of a chunk begins.
cdef struct Fence:
    uint8_t length
    char bytes[FENCE_LENGTH]


@cython.final
cdef class SpilledRun:
    cdef vector[Chunk] chunks
    cdef vector[size_t] starts  # the rows before each chunk
    cdef vector[Fence] fences
    cdef size_t count
    cdef readonly size_t largest_chunk

    # Append rows, which come after those that it has.
    cdef int write(
        self, RowSpiller spiller, char** rows, size_t count, size_t chunk_size
    ) except -1 nogil


@cython.final
cdef class SpilledRuns:
    cdef RowLayout layout
    cdef SpillFile file
    cdef Budget budget
    cdef size_t chunk_size
    cdef public list runs  # one worker's are in the order of its input
    cdef public list splitters  # rising bounds, between which lie the ranges


cdef struct Cursor:
    uint64_t prefix  # of the key of `row`
    char* row
    char* end  # of the rows in hand
    size_t run
    size_t buffer
    size_t next_chunk
    size_t end_chunk


# Reads the rows of all runs in order. One for each worker.
@cython.final
cdef class Merger:
    cdef SpilledRuns shared
    cdef RowSpiller spiller
    cdef size_t row_size
    cdef list owned
    cdef vector[void*] runs
    cdef vector[void*] buffers
    cdef vector[size_t] idle  # buffers
    cdef vector[size_t] spent  # buffers that only the last rows given point to
    cdef Block probe
    cdef vector[Cursor] cursors  # a min-heap
    cdef const String* high
    cdef bytes low_bytes
    cdef bytes high_bytes
    cdef String bounds[2]
    cdef size_t position  # how many rows of all runs come before the next one

    # Go to the rows from `low` up to `high`, which must last. NULL is no bound.
    cdef int open(self, const String* low, const String* high) except -1 nogil
    cdef int open_range(self, size_t number) except -1 nogil
    # Up to `room` rows, and none only at the end. They and their strings last until the next call.
    cdef Py_ssize_t next(self, char** rows, size_t room) except -1 nogil
    # How many rows of all runs are below `bound`.
    cdef Py_ssize_t count_before(self, const String* bound) except -1 nogil

    cdef Py_ssize_t chunks_before(self, SpilledRun run, const String* bound) except -1 nogil
    cdef int read(self, Chunk chunk, Block buffer, Span* rows) except -1 nogil
    cdef int refill(self, Cursor* cursor) except -1 nogil
