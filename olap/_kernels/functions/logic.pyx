"""NOT, the tests for NULL, and the kernel that only fails."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport fill_null


cdef int64_t write_opposites(Call* call, const uint8_t* flags) noexcept nogil:
    cdef uint8_t* out = <uint8_t*>call.out.data
    cdef size_t row, count = call.count
    for row in range(count):
        out[row] = flags[row] == 0
    return 0


cdef int64_t negate(Call* call) except -1 nogil:
    return write_opposites(call, <const uint8_t*>call.arguments.data)


cdef int64_t test_null(Call* call) except -1 nogil:
    if call.arguments.valid != NULL:
        return write_opposites(call, call.arguments.valid)
    memset(call.out.data, 0, call.count)
    return 0


cdef int64_t test_not_null(Call* call) except -1 nogil:
    if call.arguments.valid != NULL:
        call.out.data = call.arguments.valid
    else:
        memset(call.out.data, 1, call.count)
    return 0


cdef int64_t fail_first(Call* call) except -1 nogil:
    cdef size_t row
    for row in range(call.count):
        if is_valid(call.out, row):
            return row + 1
    return fill_null(call.out, call.out, call.count, call.heap)


negation = kernel(negate)
is_null = kernel(test_null)
is_not_null = kernel(test_not_null)
fail = kernel(fail_first)
