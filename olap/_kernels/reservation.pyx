"""Counts against a budget the memory that Python objects hold, or that will be needed soon."""

cimport cython


# The collector must not clear `budget` before `__dealloc__` has used it.
@cython.final
@cython.no_gc
cdef class Reservation:
    """A share of a budget, which goes back when this object does."""

    def __cinit__(self, Budget budget not None):
        self.budget = budget

    def __dealloc__(self):
        if self.size:
            self.withdraw()

    def grow(self, int64_t size):
        self.add(size)

    cdef int add(self, int64_t size) except -1 nogil:
        self.budget.charge(size)
        self.size += size
        return 0

    cdef void withdraw(self) noexcept nogil:
        self.budget.refund(self.size)
        self.size = 0
