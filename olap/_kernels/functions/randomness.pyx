"""Random numbers, from one sequence for the whole process."""

from libc.stdint cimport int64_t

from olap._kernels.atomics cimport fetch_add
from olap._kernels.scalar cimport Call, is_valid, kernel, own_validity

import os

cdef uint64_t seed
cdef int64_t drawn = 0


def _seed_afresh():
    global seed
    seed = int.from_bytes(os.urandom(8), "little")


_seed_afresh()
os.register_at_fork(after_in_child=_seed_afresh)  # or it would draw what its parent draws


cdef int64_t draw_fractions(Call* call) except -1 nogil:
    cdef double* out = <double*>call.out.data
    cdef uint64_t start = seed, first = fetch_add(&drawn, call.count)
    cdef size_t row
    for row in range(call.count):
        out[row] = <int64_t>(split_mix(start, first + row) >> 11) * (1.0 / (1ULL << 53))
    return 0


cdef int64_t restart_sequence(Call* call) except -1 nogil:
    """From a seed between -1 and 1. The result is NULL."""
    global seed, drawn
    cdef const double* given = <const double*>call.arguments.data
    cdef size_t row
    for row in range(call.count):
        if is_valid(call.out, row):
            if not -1 <= given[row] <= 1:
                return row + 1
            seed, drawn = split_mix(<int64_t>(given[row] * (1ULL << 62)), 1), 0
        own_validity(call)[row] = False
    return 0


fraction = kernel(draw_fractions)
restart = kernel(restart_sequence)
