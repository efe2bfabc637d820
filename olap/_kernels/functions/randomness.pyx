"""Random numbers: SplitMix64, whose n-th value needs only n, so that workers share one sequence."""

from libc.stdint cimport int64_t, uint64_t

from olap._kernels.atomics cimport fetch_add
from olap._kernels.functions.operands cimport parameter
from olap._kernels.scalar cimport Call, kernel

cdef int64_t drawn = 0


cdef inline uint64_t split_mix(uint64_t seed, uint64_t number) noexcept nogil:
    cdef uint64_t bits = seed + number * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef int64_t draw_fractions(Call* call) except -1 nogil:
    """The parameter is the seed."""
    cdef double* out = <double*>call.out.data
    cdef uint64_t seed = parameter(call, 0), first = fetch_add(&drawn, call.count)
    cdef size_t row
    for row in range(call.count):
        out[row] = <int64_t>(split_mix(seed, first + row) >> 11) * (1.0 / (1ULL << 53))
    return 0


fraction = kernel(draw_fractions)
