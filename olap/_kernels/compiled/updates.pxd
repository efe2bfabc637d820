# Adds a batch to several of an aggregation's states in one pass over the groups' rows.
cimport cython
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from olap._kernels.compiled.sites cimport Site
from olap._kernels.vector cimport Heap, Vector


cdef struct Added:
    uint64_t feeds  # a bit for each feed that has been given the first `count` rows
    size_t count
    const Vector* rest  # the columns without those rows, unless they are all


@cython.final
cdef class Updates:
    cdef Site site
    cdef uint64_t feeds
    cdef vector[size_t] inputs

    cdef int add(
        self, Added* out, char** rows, const Vector* columns, size_t count, Heap* heap
    ) except -1 nogil


cdef inline bint has_fed(const Added* added, size_t feed) noexcept nogil:
    return feed < 64 and added.feeds >> feed & 1
