"""Integers as their bits. Nothing here fails: bits that do not fit are dropped."""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from olap._kernels.functions.operands cimport int64s
from olap._kernels.scalar cimport Call, kernel

ctypedef fused narrow_t:
    uint8_t
    uint16_t
    uint32_t


cdef inline void copy_low_bits(narrow_t* out, const Call* call) noexcept nogil:
    cdef const int64_t* values = int64s(call, 0)
    cdef size_t row, count = call.count
    for row in range(count):
        out[row] = <narrow_t>values[row]


cdef int64_t keep_low_bits(Call* call) except -1 nogil:
    """The result is as wide as the argument, or else the argument has 64 bits."""
    if call.out.width == call.arguments.width:
        call.out.data = call.arguments.data
    elif call.out.width == 1:
        copy_low_bits(<uint8_t*>call.out.data, call)
    elif call.out.width == 2:
        copy_low_bits(<uint16_t*>call.out.data, call)
    else:
        copy_low_bits(<uint32_t*>call.out.data, call)
    return 0


cdef int64_t shift_words_left(Call* call) except -1 nogil:
    cdef const uint64_t* values = <const uint64_t*>int64s(call, 0)
    cdef const uint64_t* distances = <const uint64_t*>int64s(call, 1)
    cdef uint64_t* out = <uint64_t*>call.out.data
    cdef size_t row, count = call.count
    for row in range(count):
        out[row] = values[row] << distances[row] if distances[row] < 64 else 0
    return 0


low_bits = kernel(keep_low_bits)
shift_left = kernel(shift_words_left)
