# The three roles in a pipeline. Each worker has a chain of its own: a Source, then Operators, of
# which the last is the sink. What workers share lives in other objects. No role starts a thread.
cimport cython
from libc.stdint cimport int64_t, uint64_t

from olap._kernels.memory cimport Arena, Budget
from olap._kernels.vector cimport Batch, Heap, Vector, take


# What `push` and `produce` return, besides -1 for an exception.
cdef enum:
    MORE = 0
    ENOUGH = 1  # this worker may stop: a limit is met, or the query is cancelled


@cython.final
cdef class Signal:
    cdef int64_t raised


# What the workers of one pipeline share.
@cython.final
cdef class Run:
    cdef readonly Budget budget
    cdef readonly size_t vector_size
    cdef Signal cancellation
    cdef int64_t next_morsel
    cdef int64_t closed  # no more morsels are handed out

    cdef bint is_cancelled(self) noexcept nogil


cdef class Operator:
    cdef Run run
    cdef Operator next
    cdef Arena scratch

    # The batch is never empty, and is valid only during the call.
    cdef int push(self, const Batch* batch) except -1 nogil
    # Called for each morsel that the worker claimed, also if it gave no rows. Answers as `push`.
    cdef int end_morsel(self, uint64_t morsel) except -1 nogil
    # Push `count` rows, if there are any, to the next operator.
    cdef int emit(self, Vector* columns, size_t count, uint64_t morsel) except -1 nogil
    # The scratch heap, emptied.
    cdef Heap* fresh_heap(self) except NULL nogil


cdef class Source(Operator):
    cdef int64_t morsel_count

    # The number of a morsel that no other worker has, or `NO_MORSEL`. Numbers start at 0.
    cdef int64_t claim(self) except -1 nogil
    cdef int produce(self, int64_t morsel) except -1 nogil


cdef enum:
    NO_MORSEL = -2


cdef inline Vector* take_columns(Heap* heap, size_t count) except NULL nogil:
    return <Vector*>take(heap, count * sizeof(Vector))
