cimport cython
from libcpp.vector cimport vector

from olap._kernels.memory cimport Block, Budget
from olap._kernels.vector cimport Heap, Vector


# Appends vectors to the buffers of one Arrow array.
@cython.final
cdef class ArrayWriter:
    cdef object arrow_type
    cdef Budget budget
    cdef size_t width  # of a value or an offset in `values`
    cdef bint is_large
    cdef bint is_map
    cdef size_t count
    cdef size_t extent  # the bytes of the strings, or the elements of the lists
    cdef Block values
    cdef Block valid  # a byte a row, from the first NULL on
    cdef Block text
    cdef list children
    cdef vector[void*] child_pointers

    cdef int append(self, const Vector* source, size_t count, Heap* heap) except -1 nogil
    # What was appended, as a pyarrow.Array. Its blocks are added to `blocks`; the writer is empty.
    cdef object seal(self, list blocks)

    cdef int append_validity(self, const Vector* source, size_t count) except -1 nogil
    cdef int append_offsets(self, const Vector* source, size_t count) except -1 nogil
    cdef int append_strings(self, const Vector* source, size_t count) except -1 nogil
    cdef int append_lists(self, const Vector* source, size_t count, Heap* heap) except -1 nogil
    cdef int append_fixed(self, const Vector* source, size_t count) except -1 nogil
    cdef int start(self) except -1
