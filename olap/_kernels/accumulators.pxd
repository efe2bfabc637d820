# The contract of an aggregate function. `include/accumulators.h` documents it.
cimport cython

from olap._kernels.vector cimport Heap, Vector


cdef extern from "accumulators.h" namespace "olap" nogil:
    ctypedef struct States:
        char** rows
        size_t offset
        size_t count

    ctypedef struct AccumulatorLoops:
        size_t state_size
        int (*add)(const States* states, const Vector* values, Heap* heap) except -1 nogil
        int (*add_to_one)(
            char* state, const Vector* values, size_t count, Heap* heap
        ) except -1 nogil
        int (*merge)(const States* states, char** others) except -1 nogil
        int (*finish)(const States* states, Vector* out, const void* parameters) except -1 nogil


@cython.final
cdef class Accumulator:
    cdef AccumulatorLoops loops
    cdef bytes parameter_bytes
    cdef const char* parameters
