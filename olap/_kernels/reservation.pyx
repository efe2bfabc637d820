"""Counts memory that Python objects hold against a budget."""

cimport cython
from libc.stdint cimport int64_t

from olap._kernels.memory cimport Budget


# The collector must not clear `budget` before `__dealloc__` has used it.
@cython.final
@cython.no_gc
cdef class Reservation:
    """A share of a budget, which goes back when this object does."""

    cdef Budget budget
    cdef int64_t size

    def __cinit__(self, Budget budget not None):
        self.budget = budget

    def __dealloc__(self):
        if self.size:
            self.budget.refund(self.size)

    def grow(self, int64_t size):
        self.budget.charge(size)
        self.size += size
