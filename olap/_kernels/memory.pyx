"""Counted memory. Large blocks come from the one pool of pages that the whole process shares."""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from olap._kernels.atomics cimport fetch_add, load_shared
from olap._kernels.page_pool cimport PAGE, drop_idle_pages, return_pages, shrink_pool, take_pages

from time import monotonic

from olap.errors import OperationalError


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    int pthread_mutex_init(pthread_mutex_t* mutex, void* attributes)
    int pthread_mutex_lock(pthread_mutex_t* mutex)
    int pthread_mutex_unlock(pthread_mutex_t* mutex)
    int pthread_atfork(
        void (*before)() noexcept, void (*parent)() noexcept, void (*child)() noexcept
    )


cdef extern from * nogil:
    """
    // AddressSanitizer sees the bounds only of what malloc gave.
    #ifdef OLAP_DEBUG
    #define CHECKS_BOUNDS 1
    #else
    #define CHECKS_BOUNDS 0
    #endif
    """
    const bint CHECKS_BOUNDS


cdef enum:
    SMALLEST_POOLED = 64 << 10
    LARGEST_SLAB = 8 << 20
    MOST_KEPT = 2047 << 20

cdef double MIB = 1 << 20
cdef double IDLE_SECONDS = 1
cdef double last_decay = 0

cdef pthread_mutex_t pool_mutex


cdef void lock_pool() noexcept nogil:
    pthread_mutex_lock(&pool_mutex)


cdef void unlock_pool() noexcept nogil:
    pthread_mutex_unlock(&pool_mutex)


pthread_mutex_init(&pool_mutex, NULL)
pthread_atfork(lock_pool, unlock_pool, unlock_pool)


cdef size_t round_size(size_t size) noexcept nogil:
    """Powers of two for malloc, and then eight sizes to each doubling."""
    cdef size_t step = 256
    if CHECKS_BOUNDS:
        return size
    if size <= SMALLEST_POOLED:
        while step < size:
            step *= 2
        return step
    while step * 16 < size:
        step *= 2
    return (size + step - 1) // step * step


def release_memory():
    """Give the pool's free blocks back to the system."""
    with nogil:
        lock_pool()
        shrink_pool(0)
        unlock_pool()


def release_idle_memory():
    """For the end of each query. What no query needs dwindles by half each second or so."""
    global last_decay
    cdef double now = monotonic()
    if now - last_decay >= IDLE_SECONDS:
        last_decay = now
        with nogil:
            lock_pool()
            drop_idle_pages()
            unlock_pool()


cdef int refuse(int64_t size, int64_t used, int64_t limit) except -1 with gil:
    raise OperationalError(
        f"out of memory: {size / MIB:,.1f} MiB more are needed, and {used / MIB:,.1f} MiB of "
        f"the memory_limit of {limit / MIB:,.1f} MiB are in use. Raise it with SET memory_limit."
    )


cdef int report_exhaustion(size_t size) except -1 with gil:
    raise OperationalError(f"out of memory: the system refused {size / MIB:,.1f} MiB more")


@cython.final
cdef class Budget:
    """The bytes that one database may hold, and those that it does."""

    def __init__(self, int64_t limit):
        self.limit = limit

    cdef int charge(self, int64_t size) except -1 nogil:
        cdef int64_t before = fetch_add(&self.used, size)
        if before + size > self.limit and self.reclaim != NULL:
            self.reclaim(self.cache, before + size - self.limit)
            before = load_shared(&self.used) - size
        if before + size > self.limit:
            self.refund(size)
            return refuse(size, before, self.limit)
        self.peak = max(self.peak, before + size)
        return 0

    cdef void refund(self, int64_t size) noexcept nogil:
        fetch_add(&self.used, -size)

    cdef char* acquire(self, size_t size) except NULL nogil:
        cdef char* data
        self.charge(size)
        if size < SMALLEST_POOLED or CHECKS_BOUNDS:
            data = <char*>malloc(size)
        else:
            lock_pool()
            data = take_pages(size, max(0, self.limit - load_shared(&self.used)))
            unlock_pool()
        if data == NULL:
            self.refund(size)
            report_exhaustion(size)
        return data

    cdef void give_back(self, char* data, size_t size) noexcept nogil:
        self.refund(size)
        if size < SMALLEST_POOLED or CHECKS_BOUNDS:
            free(data)
            return
        lock_pool()
        return_pages(data, size)
        shrink_pool(min(self.limit // 4, <int64_t>MOST_KEPT))
        unlock_pool()


# The collector must not clear `budget` before `__dealloc__` has used it.
@cython.final
@cython.no_gc
cdef class Block:
    def __cinit__(self, Budget budget not None):
        self.budget = budget

    def __dealloc__(self):
        self.release()

    def trim(self, size_t size):
        """Give back the pages after the first `size` bytes."""
        size = max((size + PAGE - 1) // PAGE * PAGE, <size_t>SMALLEST_POOLED)
        if size + SMALLEST_POOLED <= self.capacity and not (self.handed_over or CHECKS_BOUNDS):
            self.budget.give_back(self.data + size, self.capacity - size)
            self.capacity = size

    def hand_over(self):
        """Stop counting the block: it now belongs to a result that the user holds."""
        if not self.handed_over:
            self.handed_over = True
            self.budget.refund(self.capacity)

    cdef int reserve(self, size_t size, size_t kept) except -1 nogil:
        if size <= self.capacity and self.data != NULL:
            return 0
        cdef size_t capacity = round_size(max(size, 2 * kept, <size_t>1))
        if kept == 0:
            self.release()
        cdef char* data = self.budget.acquire(capacity)
        if kept:
            memcpy(data, self.data, kept)
            self.release()
        self.data, self.capacity = data, capacity
        return 0

    cdef int zero(self, size_t size) except -1 nogil:
        self.reserve(size, 0)
        memset(self.data, 0, size)
        return 0

    cdef void take_over(self, Block other) noexcept nogil:
        self.release()
        self.data, self.capacity = other.data, other.capacity
        other.data = NULL
        other.capacity = 0

    cdef void release(self) noexcept nogil:
        if self.data == NULL:
            return
        if self.handed_over:
            self.budget.refund(-<int64_t>self.capacity)
        self.budget.give_back(self.data, self.capacity)
        self.data = NULL
        self.capacity = 0


cdef char* grow_arena(void* arena, size_t size) except NULL nogil:
    return (<Arena>arena).add_slab(size)


@cython.final
@cython.no_gc
cdef class Arena:
    def __cinit__(self, Budget budget not None):
        self.budget = budget
        self.heap.arena = <void*>self
        self.heap.grow = grow_arena

    def __dealloc__(self):
        self.release()

    cdef char* add_slab(self, size_t size) except NULL nogil:
        # Under a small limit, a doubling must not take the room that is left for spilling.
        cdef size_t largest = min(self.budget.limit // 64, <int64_t>LARGEST_SLAB)
        cdef size_t usual = max(min(self.size, largest), <size_t>4096)
        cdef size_t capacity = round_size(max(size + sizeof(Slab), 0 if CHECKS_BOUNDS else usual))
        cdef Slab* slab = <Slab*>self.budget.acquire(capacity)
        slab.previous, slab.capacity = self.slab, capacity
        self.slab = slab
        self.size += capacity
        self.heap.next = <char*>(slab + 1) + size
        self.heap.end = <char*>slab + capacity
        return <char*>(slab + 1)

    cdef int reset(self) except -1 nogil:
        cdef size_t size = self.size
        if self.slab == NULL:
            return 0
        if self.slab.previous != NULL or CHECKS_BOUNDS:
            self.release()
            self.add_slab(0 if CHECKS_BOUNDS else size - sizeof(Slab))
        self.heap.next = <char*>(self.slab + 1)
        return 0

    cdef void release(self) noexcept nogil:
        cdef Slab* slab
        while self.slab != NULL:
            slab, self.slab = self.slab, self.slab.previous
            self.budget.give_back(<char*>slab, slab.capacity)
        self.size = 0
        self.heap.next = self.heap.end = NULL
