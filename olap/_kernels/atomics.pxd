from libc.stdint cimport int64_t


cdef extern from "atomics.h" namespace "olap" nogil:
    int64_t fetch_add(int64_t* target, int64_t amount) noexcept
    int64_t load_shared(const int64_t* source) noexcept
