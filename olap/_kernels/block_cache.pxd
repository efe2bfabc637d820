# Decoded blocks, within the memory budget. A hit takes no lock.
cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from olap._kernels.blocks cimport Decoded
from olap._kernels.memory cimport Budget
from olap._kernels.vector cimport Heap, Vector


cdef struct Slot:
    void* entry  # NULL if the block is not cached
    int32_t pins  # negative for the moment of an eviction
    uint8_t was_hit  # since an eviction last passed it over
    uint8_t was_cached


# Heads the allocation that holds a Decoded.
cdef struct Entry:
    Entry* newer
    Entry* older
    Slot* slot
    Ring* ring
    int64_t size
    Decoded* block


cdef struct Ring:
    Entry* head
    int64_t size
    int64_t count


@cython.final
cdef class BlockCache:
    cdef Budget budget
    cdef Entry heads[2]
    cdef Ring read_once
    cdef Ring reread
    cdef readonly int64_t size
    cdef int64_t kept  # of those bytes, the ones that stay pinned until a query ends


# Keep the blocks that were read once to their share, looking at no more than `steps` of them.
cdef void trim_read_once(BlockCache cache, int64_t steps) noexcept nogil


# The cache's slots for one column of one part. Its entries go when it does.
@cython.final
cdef class ColumnBlocks:
    cdef BlockCache cache
    cdef Slot* slots
    cdef size_t count

    # The granule's entry, which stays until it is unpinned; or NULL if it is not cached.
    cdef Entry* pin(self, size_t granule) noexcept nogil
    # Decode a block, cache it and pin it.
    cdef Entry* insert(
        self, size_t granule, const uint8_t* data, size_t size, size_t rows, const Vector* like,
        Heap* heap,
    ) except NULL nogil
    cdef void unpin(self, Entry* entry) noexcept nogil

    cdef Entry* adopt(self, Slot* slot, Entry* entry) noexcept nogil
