# Run a kernel on a child vector, from within the kernel of its parent.
from libc.stdint cimport int64_t, uint8_t

from olap._kernels.scalar cimport Call, ScalarLoop
from olap._kernels.vector cimport Heap, Vector


# What `step` packs: this, the kernel's parameters, and two texts that stand around its result.
cdef struct Step:
    ScalarLoop loop
    size_t source  # the child that it reads
    size_t before  # offsets from the start of the step
    size_t after
    size_t end


cdef inline const Step* next_step(const Step* step) noexcept nogil:
    return <const Step*>(<const char*>step + (step.end + 7) // 8 * 8)


# `out` comes in as any vector of the result's type. Returns the kernel's status.
cdef int64_t run_step(
    const Step* step, Vector* out, const Vector* argument, size_t count, const Call* parent
) except -1 nogil

# The same lists over a child that holds just their elements, in order. Rows that `valid` rules out
# become NULL and empty.
cdef int compact(
    Vector* out, const Vector* lists, const uint8_t* valid, size_t count, Heap* heap
) except -1 nogil

# The VARCHARs or BLOBs that a step makes of a vector, or the step's status if it fails.
cdef int64_t strings_by_step(
    const Step* step, Vector* out, const Vector* argument, size_t count, const Call* parent
) except -1 nogil
