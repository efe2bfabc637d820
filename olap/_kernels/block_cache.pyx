"""The cache of decoded blocks. It takes up to half of the memory limit, but yields to queries.

Blocks that have been read only once have a small share. So one pass over a large table pushes out
nothing that is in use, and goes through the same memory again instead of faulting in more.
"""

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


# A pin guards a block's memory, so relaxed atomics will not do.
cdef extern from * nogil:
    """
    #define fetch_add_ordered(target, amount) __atomic_fetch_add(target, amount, __ATOMIC_SEQ_CST)
    #define load_ordered(source) __atomic_load_n(source, __ATOMIC_SEQ_CST)
    #define store_ordered(target, value) __atomic_store_n(target, value, __ATOMIC_SEQ_CST)
    """
    int32_t fetch_add_ordered(int32_t* target, int32_t amount)
    void* load_ordered(void** source)
    void store_ordered(void** target, void* value)


cdef int64_t MOST_READ_ONCE = 256 << 20
cdef int64_t STEPS_FOR_A_BLOCK = 8  # so that a ring of pinned blocks is not gone through for each
cdef int32_t EVICTING = 1 << 30
cdef int64_t MOST_UNTRIMMED = 32 << 20
cdef int64_t untrimmed = 0  # bytes that have given way

# The pool's mutex guards the rings too: it is held as briefly, and already survives a fork.


cdef inline void link(Ring* ring, Entry* entry) noexcept nogil:
    entry.ring, entry.newer, entry.older = ring, ring.head, ring.head.older
    entry.newer.older = entry.older.newer = entry
    ring.size += entry.size
    ring.count += 1


cdef inline void unlink(Entry* entry) noexcept nogil:
    entry.newer.older, entry.older.newer = entry.older, entry.newer
    entry.ring.size -= entry.size
    entry.ring.count -= 1


cdef void discard(BlockCache cache, Entry* entry) noexcept nogil:
    cache.budget.refund(entry.size)
    free(entry)


cdef void evict(BlockCache cache, Entry* entry) noexcept nogil:
    unlink(entry)
    cache.size -= entry.size
    count_outside(-entry.size)
    discard(cache, entry)


cdef bint vacate(Slot* slot) noexcept nogil:
    """Empty the slot unless it is pinned. Whoever pins it meanwhile takes that for a miss."""
    cdef bint is_free = fetch_add_ordered(&slot.pins, -EVICTING) == 0
    if is_free:
        store_ordered(&slot.entry, NULL)
    fetch_add_ordered(&slot.pins, EVICTING)
    return is_free


cdef int64_t evict_oldest(BlockCache cache, Ring* ring, int64_t size, int64_t steps) noexcept nogil:
    """A block that was hit gets another round, among those that were read again."""
    cdef int64_t freed = 0
    cdef Entry* entry
    while freed < size and ring.count and steps:
        entry, steps = ring.head.newer, steps - 1
        if not entry.slot.was_hit and vacate(entry.slot):
            freed += entry.size
            evict(cache, entry)
        else:
            unlink(entry)
            link(&cache.reread if entry.slot.was_hit else ring, entry)
            entry.slot.was_hit = False
    return freed


cdef void trim_read_once(BlockCache cache, int64_t steps) noexcept nogil:
    cdef Ring* ring = &cache.read_once
    cdef int64_t share = min(cache.budget.limit // 8, MOST_READ_ONCE), freed = 0
    lock_pool()
    steps = min(steps, ring.count)
    while steps and ring.size > share:
        freed += evict_oldest(cache, ring, 1, 1)
        steps -= 1
    unlock_pool()
    note_freed(freed, MOST_UNTRIMMED)


cdef void note_freed(int64_t freed, int64_t enough) noexcept nogil:
    """Now and then malloc is made to let go: it would keep what is freed for the same thread."""
    if freed and fetch_add(&untrimmed, freed) + freed > enough:
        fetch_add(&untrimmed, -load_shared(&untrimmed))
        trim_heap()


cdef void give_way(void* cache, int64_t size) noexcept nogil:
    cdef Ring* read_once = &(<BlockCache>cache).read_once
    cdef Ring* reread = &(<BlockCache>cache).reread
    lock_pool()
    cdef int64_t freed = evict_oldest(<BlockCache>cache, read_once, size, read_once.count)
    freed += evict_oldest(<BlockCache>cache, reread, size - freed, 2 * reread.count)
    unlock_pool()
    note_freed(freed, (<BlockCache>cache).budget.limit // 16)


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
    entry.size, entry.block = size, <Decoded*>(entry + 1)
    placement.entry = entry
    return entry.block


@cython.final
@cython.no_gc
cdef class BlockCache:
    def __cinit__(self, Budget budget not None):
        self.budget = budget
        for index in range(2):
            self.heads[index].newer = self.heads[index].older = &self.heads[index]
        self.read_once.head, self.reread.head = &self.heads[0], &self.heads[1]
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
        self.slots = <Slot*>calloc(granules + 1, sizeof(Slot))
        if self.slots == NULL:
            report_exhaustion()
        self.count = granules

    def __dealloc__(self):
        cdef size_t granule
        cdef int64_t freed = 0
        lock_pool()
        for granule in range(self.count):
            if self.slots[granule].entry != NULL:
                freed += (<Entry*>self.slots[granule].entry).size
                evict(self.cache, <Entry*>self.slots[granule].entry)
        unlock_pool()
        note_freed(freed, MOST_UNTRIMMED)
        free(self.slots)

    cdef Entry* pin(self, size_t granule) noexcept nogil:
        cdef Slot* slot = &self.slots[granule]
        cdef void* entry = NULL
        if fetch_add_ordered(&slot.pins, 1) >= 0:
            entry = load_ordered(&slot.entry)
        if entry == NULL:
            fetch_add_ordered(&slot.pins, -1)
        else:
            slot.was_hit = True
        return <Entry*>entry

    cdef void unpin(self, Entry* entry) noexcept nogil:
        fetch_add_ordered(&entry.slot.pins, -1)

    cdef Entry* adopt(self, Slot* slot, Entry* entry) noexcept nogil:
        """Pin the slot, and put the entry in it unless another worker was first."""
        lock_pool()
        fetch_add_ordered(&slot.pins, 1)
        if slot.entry == NULL:
            link(&self.cache.reread if slot.was_cached else &self.cache.read_once, entry)
            entry.slot, slot.was_hit, slot.was_cached = slot, False, True
            store_ordered(&slot.entry, entry)
            self.cache.size += entry.size
            count_outside(entry.size)
        unlock_pool()
        trim_read_once(self.cache, STEPS_FOR_A_BLOCK)
        return <Entry*>slot.entry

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
            entry = self.adopt(&self.slots[granule], placement.entry)
        finally:
            if placement.entry != entry and placement.entry != NULL:
                discard(self.cache, placement.entry)
        return entry
