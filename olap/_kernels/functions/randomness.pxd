from libc.stdint cimport uint64_t


# The `number`-th value of SplitMix64. It needs no earlier value, so workers share one sequence.
cdef inline uint64_t split_mix(uint64_t seed, uint64_t number) noexcept nogil:
    cdef uint64_t bits = seed + number * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)
