# The buckets of a two-level table, on disk.
cimport cython
from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from olap._kernels.groups cimport Groups
from olap._kernels.memory cimport Arena, Block
from olap._kernels.pipeline cimport Run
from olap._kernels.rows cimport RowLayout
from olap._kernels.spill cimport Chunk, RowSpiller
from olap._kernels.vector cimport Heap, Vector


cdef struct HashRange:
    uint64_t low
    uint64_t high  # included


# One worker writes, and afterwards any may read. A bucket's rows keep their order.
@cython.final
cdef class SpilledBuckets:
    cdef RowLayout layout
    cdef size_t row_size
    cdef RowSpiller spiller
    cdef Block row_list
    cdef vector[vector[Chunk]] chunks

    cdef int write(self, size_t bucket, char** rows, size_t count) except -1 nogil
    # Move a table's rows here, and free its memory.
    cdef int take_all(self, Groups groups, Run run) except -1 nogil
    cdef size_t bytes_in(self, size_t bucket) noexcept nogil


# Those groups of one bucket whose hashes lie in a range, as one worker brings them back to memory.
@cython.final
cdef class Slice:
    cdef Groups groups  # single-level, and unbounded
    cdef Arena states
    cdef size_t allowance  # bytes
    cdef HashRange hashes
    cdef size_t bucket
    cdef vector[HashRange] pending
    cdef HashRange seen
    cdef Block buffer
    cdef Block row_list

    # To go through a bucket: `open` it, and fill each slice that `advance` empties. One that
    # `overflows` is given up by `halve`, and its halves come next.
    cdef void open(self, size_t bucket) noexcept nogil
    cdef bint advance(self) except -1 nogil
    cdef bint overflows(self) noexcept nogil
    cdef void halve(self) noexcept nogil

    # Each leaves in `row_list`, until the next call, those of some rows that belong to the slice.
    cdef int64_t read(self, SpilledBuckets source, Chunk chunk) except -1 nogil
    cdef int64_t pick(self, Groups source) except -1 nogil


# Forget a table's groups, and give back its memory.
cdef int free_groups(Groups groups) except -1 nogil
# Go two-level while there is room for the copy that this makes. No key may have two rows.
cdef int spread(Groups groups) except -1 nogil
# From now until it is freed, an empty table gives each key that it is shown a new row.
cdef int only_append(Groups groups) except -1 nogil
# The first `width` fields of rows that were read from a file.
cdef Vector* load_columns(
    RowLayout layout, size_t width, char** rows, size_t count, Heap* heap
) except NULL nogil


cdef inline size_t bytes_of(Groups groups) noexcept nogil:
    """Without the index."""
    return groups.pages.size + groups.strings.size
