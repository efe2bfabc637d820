# What a call needs of a partition that is too large to hold. The table has a stretch of it, from
# its row 0 on, and more rows are to come.
cimport cython

from olap._kernels.windows.evaluation cimport Evaluator
from olap._kernels.windows.frames cimport Frame
from olap._kernels.windows.table cimport Extent, WindowTable


# As it is, a Need asks for the whole partition.
cdef class Need:
    # The first row from `first` on whose value may depend on rows that are yet to come.
    cdef Py_ssize_t first_unsettled(self, size_t first) except -1 nogil
    # The first row that the rows from `row` on may look at.
    cdef Py_ssize_t first_needed(self, size_t row) except -1 nogil
    # Fail if one of these rows looks further back than was kept.
    cdef int check(self, Extent rows) except -1 nogil
    # The table's first `count` rows are about to go. It was last evaluated for rows after them.
    cdef int drop(self, size_t count) except -1 nogil
    cdef void end_partition(self) noexcept nogil


cdef class MovingFrame(Need):
    cdef Evaluator call

    cdef size_t first_read(self, const Frame* frame) noexcept nogil


@cython.final
cdef class GrowingFrame(MovingFrame):
    cdef int ends_at  # the change of key, or PEER if frames end elsewhere

    # Carry all rows of the call's own table.
    cdef int carry_table(self) except -1
    # Carry the rows that come next, which `other` has.
    cdef int carry_ahead(self, WindowTable other) except -1
