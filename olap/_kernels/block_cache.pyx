"""The cache of decoded blocks. It takes up to half of the memory limit, but yields to queries."""

cimport cython
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from olap._kernels.atomics cimport fetch_add, load_shared
from olap._kernels.blocks cimport decode_block
from olap._kernels.memory cimport lock_pool, unlock_pool
from olap._kernels.page_pool cimport count_outside
from olap._kernels.vector cimport take

from olap.errors import OperationalError


cdef extern from * nogil:
    """
    #include <stdlib.h>
    #ifdef __GLIBC__
    #include <malloc.h>
    #define trim_heap() malloc_trim(0)
    #else
    #define trim_heap()
    #endif
    """
    void trim_heap()


cdef int64_t untrimmed = 0  # bytes that have given way

# The pool's mutex guards the caches too: it is held as briefly, and already survives a fork.


cdef inline void unlink(Entry* entry) noexcept nogil:
    entry.newer.older, entry.older.newer = entry.older, entry.newer


cdef void discard(BlockCache cache, Entry* entry) noexcept nogil:
    cache.budget.refund(entry.size)
    free(entry)


cdef void evict(BlockCache cache, Entry* entry) noexcept nogil:
    if entry.pins == 0:
        unlink(entry)
    entry.slot[0] = NULL
    cache.size -= entry.size
    count_outside(-entry.size)
    discard(cache, entry)


cdef void reclaim(void* cache, int64_t size) noexcept nogil:
    cdef Entry* ring = &(<BlockCache>cache).ring
    lock_pool()
    while size > 0 and ring.newer != ring:
        size -= ring.newer.size
        evict(<BlockCache>cache, ring.newer)
    unlock_pool()


cdef void give_way(void* cache, int64_t size) noexcept nogil:
    """Now and then malloc is made to let go: it would keep what is freed for the same thread."""
    cdef int64_t before = load_shared(&(<BlockCache>cache).size)
    reclaim(cache, size)
    cdef int64_t freed = max(before - load_shared(&(<BlockCache>cache).size), 0)
    cdef int64_t enough = (<BlockCache>cache).budget.limit // 16
    if fetch_add(&untrimmed, freed) + freed > enough:
        fetch_add(&untrimmed, -load_shared(&untrimmed))
        trim_heap()


cdef struct Placement:
    void* cache
    Entry* entry


cdef int report_exhaustion() except -1 with gil:
    raise OperationalError("out of memory: the system refused room for a block of a table")


cdef Decoded* place(void* owner, size_t size) except NULL nogil:
    cdef Placement* placement = <Placement*>owner
    cdef void* cache = placement.cache
    size += sizeof(Entry) + sizeof(Decoded) + 32
    cdef int64_t excess = load_shared(
        &(<BlockCache>cache).size
    ) + size - (<BlockCache>cache).budget.limit // 2
    if excess > 0:
        give_way(cache, excess)
    (<BlockCache>cache).budget.charge(size)
    cdef Entry* entry = <Entry*>malloc(size)
    if entry == NULL:
        (<BlockCache>cache).budget.refund(size)
        report_exhaustion()
    entry.size, entry.pins, entry.block = size, 1, <Decoded*>(entry + 1)
    placement.entry = entry
    return entry.block


@cython.final
@cython.no_gc
cdef class BlockCache:
    def __cinit__(self, Budget budget not None):
        self.budget = budget
        self.ring.newer = self.ring.older = &self.ring
        budget.cache, budget.reclaim = <void*>self, give_way

    def __dealloc__(self):
        if self.budget is not None:
            self.budget.reclaim = NULL


def cache_of(Budget budget not None):
    """The budget's one cache, made if it has none."""
    return BlockCache(budget) if budget.reclaim == NULL else <BlockCache>budget.cache


def shrink_cache(Budget budget not None, int64_t most):
    """Drop the oldest blocks of the budget's cache, if it has one, until `most` bytes are left."""
    if budget.reclaim != NULL:
        give_way(budget.cache, load_shared(&(<BlockCache>budget.cache).size) - most)


@cython.final
@cython.no_gc
cdef class Reservation:
    """Counts bytes that Python objects hold against a budget, for as long as it lives."""

    cdef Budget budget
    cdef int64_t size

    def __cinit__(self, Budget budget not None, int64_t size):
        budget.charge(size)
        self.budget, self.size = budget, size

    def __dealloc__(self):
        if self.budget is not None:
            self.budget.refund(self.size)


@cython.final
@cython.no_gc
cdef class ColumnBlocks:
    def __cinit__(self, BlockCache cache not None, size_t granules):
        self.cache = cache
        self.slots = <Entry**>calloc(granules + 1, sizeof(Entry*))
        if self.slots == NULL:
            report_exhaustion()
        self.count = granules

    def __dealloc__(self):
        cdef size_t granule
        lock_pool()
        for granule in range(self.count):
            if self.slots[granule] != NULL:
                evict(self.cache, self.slots[granule])
        unlock_pool()
        free(self.slots)

    cdef Entry* pin(self, size_t granule) noexcept nogil:
        lock_pool()
        cdef Entry* entry = self.slots[granule]
        if entry != NULL:
            if entry.pins == 0:
                unlink(entry)
            entry.pins += 1
        unlock_pool()
        return entry

    cdef void unpin(self, Entry* entry) noexcept nogil:
        cdef Entry* ring = &self.cache.ring
        lock_pool()
        entry.pins -= 1
        if entry.pins == 0:
            entry.newer, entry.older = ring, ring.older
            ring.older.newer = entry
            ring.older = entry
        unlock_pool()

    cdef Entry* insert(
        self, size_t granule, const uint8_t* data, size_t size, size_t rows, const Vector* like,
        Heap* heap,
    ) except NULL nogil:
        cdef Placement placement = Placement(<void*>self.cache, NULL)
        cdef Entry* entry = NULL
        try:
            # A copy in the heap has the slack after it that the decoder reads into.
            decode_block(
                <uint8_t*>memcpy(take(heap, size), data, size), size, rows, like, place,
                &placement, heap,
            )
            while entry == NULL:
                lock_pool()
                if self.slots[granule] == NULL:
                    entry = self.slots[granule] = placement.entry
                    entry.slot = &self.slots[granule]
                    self.cache.size += entry.size
                    count_outside(entry.size)
                unlock_pool()
                if entry == NULL:
                    entry = self.pin(granule)  # another worker was first
        finally:
            if placement.entry != entry and placement.entry != NULL:
                discard(self.cache, placement.entry)
        return entry
