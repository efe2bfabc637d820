# An accumulator's states, one at a time.
from libc.stdint cimport uintptr_t
from libc.string cimport memset

from olap._kernels.accumulators cimport Accumulator, States
from olap._kernels.vector cimport Heap, take_bytes


cdef inline char* new_state(Accumulator accumulator, Heap* heap) except NULL nogil:
    cdef size_t size = accumulator.loops.state_size
    return <char*>memset(<void*>((<uintptr_t>take_bytes(heap, size + 7) + 7) & ~7ULL), 0, size)


cdef inline int merge_state(
    Accumulator accumulator, char* target, char* source, Heap* heap
) except -1 nogil:
    cdef States states = States(&target, 0, 1)
    return accumulator.merge(&states, &source, heap)
