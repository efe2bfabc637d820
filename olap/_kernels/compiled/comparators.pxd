# Compares rows, by several keys, with the last row that one worker of a top-N keeps.
cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from olap._kernels.compiled.sites cimport Site
from olap._kernels.memory cimport Block
from olap._kernels.ordering cimport Direction
from olap._kernels.vector cimport Heap, String, Vector


@cython.final
cdef class Comparator:
    cdef Site site
    cdef size_t width
    cdef Block last
    cdef size_t last_size

    # `key` is as `encode_sort_keys` made it.
    cdef int set_last(self, const String* key) except -1 nogil
    # Of the `candidates` among `count` rows, drop from `rows` and `ranks` those that are known not
    # to come before the last. Returns how many are left.
    cdef int64_t narrow(
        self, uint32_t* rows, uint64_t* ranks, size_t candidates, const Vector* keys,
        const Direction* directions, size_t count, Heap* heap,
    ) except -1 nogil
