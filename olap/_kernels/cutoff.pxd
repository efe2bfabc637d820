cimport cython
from libc.stdint cimport uint64_t

from olap._kernels.ordering cimport Direction


# What the workers of a top-N have learnt: no row whose first key's rough rank is above `rank` can
# be in the result. It only ever falls.
@cython.final
cdef class Cutoff:
    cdef uint64_t rank
    cdef Direction direction

    cdef void lower(self, uint64_t rank) noexcept nogil
