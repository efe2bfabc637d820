"""Hash rows for SQL's `hash`. Tables may store the results, so they must never change."""

from libc.stdint cimport UINT64_MAX, int64_t, uint64_t
from libc.string cimport memcpy

from olap._kernels.functions.operands cimport strings
from olap._kernels.functions.randomness cimport split_mix
from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport String, string_bytes


cdef inline uint64_t absorb(uint64_t state, const String* key) noexcept nogil:
    cdef const char* data = string_bytes(key)
    cdef size_t size = key.length, at
    cdef uint64_t word
    state = split_mix(state ^ size, 1)
    for at in range(0, size, 8):
        word = 0
        memcpy(&word, data + at, min(size - at, sizeof(word)))
        state = split_mix(state ^ word, 1)
    return state


cdef int64_t hash_keys(Call* call) except -1 nogil:
    """The arguments are order keys, so that equal values hash alike. Sees NULLs."""
    cdef uint64_t state
    cdef size_t row, index
    for row in range(call.count):
        state = 0
        for index in range(call.argument_count):
            if is_valid(&call.arguments[index], row):
                state = absorb(state, &strings(call, index)[row])
            else:
                state = split_mix(state ^ UINT64_MAX, 1)
        (<uint64_t*>call.out.data)[row] = state
    return 0


of_keys = kernel(hash_keys)
