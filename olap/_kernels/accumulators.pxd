# The contract of an aggregate function. `include/accumulators.h` documents it.
cimport cython
from libc.stdint cimport int64_t, uint64_t

from olap._kernels.vector cimport Heap, String, Vector


cdef extern from "accumulators.h" namespace "olap" nogil:
    ctypedef struct States:
        char** rows
        size_t offset
        size_t count

    ctypedef struct StateFormat:
        pass

    ctypedef struct Setup:
        const void* parameters
        const StateFormat* format
        uint64_t morsel
        const int64_t* cancelled

    ctypedef int (*AddLoop)(
        const States* states, const Vector* values, Heap* heap, const Setup* setup
    ) except -1 nogil
    ctypedef int (*AddToOneLoop)(
        char* state, const Vector* values, size_t count, Heap* heap, const Setup* setup
    ) except -1 nogil
    ctypedef int (*FinishLoop)(
        const States* states, Vector* out, Heap* heap, const Setup* setup
    ) except -1 nogil
    ctypedef int (*StateCheck)(const String* state, const StateFormat* format) noexcept nogil

    ctypedef struct AccumulatorLoops:
        size_t state_size
        AddLoop add
        AddToOneLoop add_to_one
        int (*merge)(
            const States* states, char** others, Heap* heap, const Setup* setup
        ) except -1 nogil
        FinishLoop finish
        AddLoop deserialize
        AddToOneLoop deserialize_to_one
        FinishLoop serialize
        StateCheck check
        bint grows


@cython.final
cdef class Accumulator:
    cdef AccumulatorLoops loops
    cdef Setup setup
    cdef bytes parameters
    cdef bytes format

    # What these three take from `heap` must last as long as the states are used.
    cdef int add(self, const States* states, const Vector* values, Heap* heap) except -1 nogil
    cdef int add_to_one(
        self, char* state, const Vector* values, size_t count, Heap* heap
    ) except -1 nogil
    cdef int merge(self, const States* states, char** others, Heap* heap) except -1 nogil
    # `out` comes with room for the values and their validity.
    cdef int finish(self, const States* states, Vector* out, Heap* heap) except -1 nogil


cdef Accumulator accumulator(AccumulatorLoops loops, bytes parameters)
# Raise the error for what a loop returned, if anything.
cdef int checked(int status) except -1 nogil
