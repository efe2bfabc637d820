from libc.stdint cimport int64_t, uint64_t


cdef extern from "atomics.h" namespace "olap" nogil:
    int64_t fetch_add(int64_t* target, int64_t amount) noexcept
    int64_t load_shared(const int64_t* source) noexcept
    void fetch_or(uint64_t* target, uint64_t bits) noexcept
    bint compare_exchange(uint64_t* target, uint64_t* expected, uint64_t desired) noexcept


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address) noexcept
