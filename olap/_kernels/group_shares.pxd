# One worker's share of an aggregation, in memory and on disk.
cimport cython
from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from olap._kernels.compiled.updates cimport Updates
from olap._kernels.group_spills cimport Slice, SpilledBuckets
from olap._kernels.group_table cimport GroupTable
from olap._kernels.groups cimport Groups
from olap._kernels.memory cimport Arena
from olap._kernels.pipeline cimport Run
from olap._kernels.program cimport Program
from olap._kernels.vector cimport Heap, Vector


cdef struct Feed:
    size_t aggregate
    size_t first_input
    size_t input_count
    int64_t filter


@cython.final
cdef class Share:
    cdef GroupTable table
    cdef Run run
    cdef vector[Feed] feeds
    cdef Updates updates  # None if no feed's can be compiled
    cdef object row_format
    cdef readonly uint64_t first_morsel
    cdef Groups groups
    cdef Arena states  # what the states point to, also those on disk
    cdef size_t next_compaction
    cdef SpilledBuckets spilled_groups  # None until memory is short

    # None until the states' memory is short too.
    cdef SpilledBuckets spilled_inputs
    cdef Groups inputs  # on their way there
    cdef Program packer
    cdef Program unpacker

    # `columns` are the keys, and then what the feeds refer to.
    cdef int add(
        self, const Vector* columns, size_t count, uint64_t morsel, Heap* heap
    ) except -1 nogil
    # Move all rows to disk.
    cdef int spill(self) except -1 nogil
    cdef size_t spilled_bytes(self, size_t bucket) noexcept nogil
    # Add the groups that belong to a slice, unless that overflows or the query is cancelled.
    cdef int fill(self, Slice slice_, Arena scratch) except -1 nogil
    # Forget everything.
    cdef int clear(self) except -1 nogil
