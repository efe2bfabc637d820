# An expression, as a flat list of steps over vector registers. A Program holds no state between
# batches, so all workers share one.
cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from olap._kernels.vector cimport Heap, Vector


cdef class Step:
    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil


# The first registers hold the columns that `inputs` name, and each step fills the next one.
@cython.final
cdef class Program:
    cdef vector[size_t] inputs
    cdef vector[size_t] outputs
    cdef vector[void*] steps
    cdef list owned_steps

    # The outputs, in `heap`: for the first `count` rows of `columns`, or for `rows` if given.
    cdef Vector* run(
        self, const Vector* columns, const uint32_t* rows, size_t count, Heap* heap
    ) except NULL nogil
