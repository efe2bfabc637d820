cimport cython
from libc.stdint cimport int64_t

from olap._kernels.memory cimport Budget


@cython.final
cdef class Reservation:
    cdef Budget budget
    cdef int64_t size

    cdef int add(self, int64_t size) except -1 nogil
    cdef void withdraw(self) noexcept nogil
