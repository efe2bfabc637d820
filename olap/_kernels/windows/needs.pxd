# What a call needs of a partition that is too large to hold. The table has a stretch of it, from
# its row 0 on, and more rows are to come.
from olap._kernels.windows.table cimport Extent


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
