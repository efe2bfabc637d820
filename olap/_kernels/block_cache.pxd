# Decoded blocks, within the memory budget. A hit takes a mutex and no GIL.
cimport cython
from libc.stdint cimport int64_t, uint8_t

from olap._kernels.blocks cimport Decoded
from olap._kernels.memory cimport Budget
from olap._kernels.vector cimport Heap, Vector


# Heads the allocation that holds a Decoded. Entries that are not pinned form a ring by last use.
cdef struct Entry:
    Entry* newer
    Entry* older
    Entry** slot
    int64_t size
    int64_t pins
    Decoded* block


@cython.final
cdef class BlockCache:
    cdef Budget budget
    cdef Entry ring
    cdef readonly int64_t size
    cdef int64_t kept  # of those bytes, the ones that stay pinned until a query ends


# The cache's slots for one column of one part. Its entries go when it does.
@cython.final
cdef class ColumnBlocks:
    cdef BlockCache cache
    cdef Entry** slots
    cdef size_t count

    # The granule's entry, which stays until it is unpinned; or NULL if it is not cached.
    cdef Entry* pin(self, size_t granule) noexcept nogil
    # Decode a block, cache it and pin it.
    cdef Entry* insert(
        self, size_t granule, const uint8_t* data, size_t size, size_t rows, const Vector* like,
        Heap* heap,
    ) except NULL nogil
    cdef void unpin(self, Entry* entry) noexcept nogil
