# Counted memory. Every allocation that grows with the data is a Block or lies in an Arena.
cimport cython
from libc.stdint cimport int64_t

from olap._kernels.vector cimport Heap


# The mutex of the pool of free blocks. Nothing is allocated or freed through a Budget under it.
cdef void lock_pool() noexcept nogil
cdef void unlock_pool() noexcept nogil


@cython.final
cdef class Budget:
    cdef public int64_t limit
    cdef readonly int64_t used
    cdef readonly int64_t peak
    # Frees cached data when a charge would pass the limit. May be NULL.
    cdef void (*reclaim)(void* cache, int64_t size) noexcept nogil
    cdef void* cache

    cdef int charge(self, int64_t size) except -1 nogil
    cdef void refund(self, int64_t size) noexcept nogil
    # `size` is one that `round_size` gave.
    cdef char* acquire(self, size_t size) except NULL nogil
    cdef void give_back(self, char* data, size_t size) noexcept nogil


# One resizable buffer. Not thread-safe.
@cython.final
cdef class Block:
    cdef Budget budget
    cdef char* data
    cdef size_t capacity
    cdef bint handed_over

    # Make room for `size` bytes, keeping the first `kept`.
    cdef int reserve(self, size_t size, size_t kept) except -1 nogil
    # Make room for `size` bytes, all zero.
    cdef int zero(self, size_t size) except -1 nogil
    # Free this buffer and take `other`'s, which is left empty.
    cdef void take_over(self, Block other) noexcept nogil
    cdef void release(self) noexcept nogil


cdef struct Slab:
    Slab* previous
    size_t capacity


# Many allocations that die together, taken through `&arena.heap`. Not thread-safe.
@cython.final
cdef class Arena:
    cdef Heap heap
    cdef Budget budget
    cdef Slab* slab
    cdef size_t size

    # Forget all allocations, but keep room for as much again.
    cdef int reset(self) except -1 nogil
    cdef void release(self) noexcept nogil
    cdef char* add_slab(self, size_t size) except NULL nogil
