# What the workers of an aggregation have in common, and how their groups are folded.
cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from olap._kernels.groups cimport Groups
from olap._kernels.memory cimport Arena, Block, Budget
from olap._kernels.rows cimport RowLayout
from olap._kernels.spill cimport SpillFile
from olap._kernels.vector cimport Heap, Vector


cdef struct Slot:
    void* accumulator
    size_t offset
    Vector result


@cython.final
cdef class GroupTable:
    cdef readonly RowLayout layout
    cdef Budget budget
    cdef SpillFile file
    cdef size_t threads
    cdef list accumulators
    cdef vector[Slot] slots
    cdef size_t state_size
    cdef Arena arena

    # A key, or after those a finished aggregate.
    cdef int read(
        self, Vector* out, size_t column, char** rows, size_t count, Heap* heap,
        const int64_t* cancelled,
    ) except -1 nogil
    cdef Groups new_groups(self)


# Folds the rows that share a key into the first of them, in place.
@cython.final
cdef class Merger:
    cdef GroupTable table
    cdef Block row_list
    cdef Block index
    cdef Arena arena  # for the states that grow as they are merged

    # Leaves in `row_list` one row for each group in a bucket of these Groups. Returns how many.
    cdef int64_t merge(self, void** parts, size_t part_count, size_t bucket) except -1 nogil
    # How many different hashes the first bucket holds.
    cdef int64_t distinct_hashes(self, Groups groups) except -1 nogil
    cdef int64_t fold(self, char** rows, size_t total) except -1 nogil
    cdef int merge_states(self, char** into, char** others, size_t count) except -1 nogil
