# A place in a query where compiled code may stand in for the interpreter. All workers share it.
cimport cython
from libc.stdint cimport int64_t, uint8_t
from libcpp.vector cimport vector

from olap._kernels.vector cimport Heap, Vector

# Every compiled function. `slots` point to the values and then to the validity of each input, and
# what follows those is up to the site. It returns how many rows it has done, and never raises.
ctypedef int64_t (*Function)(void** slots, int64_t count, const char* parameters) noexcept nogil


cdef struct Code:
    Function function
    const char* parameters
    const char* nullable  # a byte for each input: whether the function looks at its validity


@cython.final
cdef class Site:
    cdef Code* code  # NULL until `install`
    cdef list installed
    cdef object review
    cdef vector[uint8_t] had_nulls  # for each input
    cdef public int64_t next_review
    cdef readonly int64_t waiting_rows
    cdef readonly int64_t compiled_rows
    cdef readonly int64_t declined_rows

    # What can take these inputs, or NULL. In that case `rows` count towards the next review.
    cdef const Code* code_for(self, const Vector* inputs, size_t rows) except <Code*>1 nogil
    # The slots of the inputs, with room for `extra` more.
    cdef void** bind(
        self, const Code* code, const Vector* inputs, size_t count, size_t extra, Heap* heap
    ) except NULL nogil
    # Fill `outputs`, which come described, by a function that works on many rows at a time. Of the
    # inputs, those after the first `varying` have one row that stands for all. False if it declines.
    cdef bint compute(
        self, const Code* code, Vector* inputs, size_t varying, Vector* outputs, size_t width,
        size_t count, Heap* heap,
    ) except -1 nogil
    cdef void note(self, size_t done, size_t count) noexcept nogil
    cdef int ask_for_review(self, const Vector* inputs) except -1 nogil
