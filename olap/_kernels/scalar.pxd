# The contract of a scalar kernel. `include/scalar.h` documents it.
cimport cython
from libc.stdint cimport int64_t, uint8_t

from olap._kernels.vector cimport Heap, Vector


cdef extern from "scalar.h" namespace "olap" nogil:
    ctypedef struct Call:
        const Vector* arguments
        size_t argument_count
        Vector* out
        size_t count
        const void* parameters
        Heap* heap
        uint8_t* spare_valid
        bint lenient

    ctypedef int64_t (*ScalarLoop)(Call* call) except -1 nogil

    bint is_valid(const Vector* vector, size_t row) noexcept
    uint8_t* own_validity(Call* call) noexcept
    int64_t reject(Call* call, size_t row) noexcept


@cython.final
cdef class Kernel:
    cdef ScalarLoop loop


# Wrap a loop for Python. NULL, from a lookup that found no loop for some type, is an error.
cdef Kernel kernel(ScalarLoop loop)

# The `Physical` of `vector.pxd` for an `olap.types.Physical`.
cdef int physical_code(object physical) except -1
