"""The hash and the bits of stored Bloom filters.

Invariant: parts on disk depend on every result here, so none may ever change. That is why this
shares nothing with the hashes of joins and grouping. `docs/indexes.md` gives the definition.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t

import numpy as np

cdef uint64_t SEED = 0x9E3779B97F4A7C15
cdef int64_t LARGEST_FILTER = 1 << 29  # bytes, so that a bit's number fits 32 bits


cdef inline uint64_t mix(uint64_t word) noexcept nogil:
    word = (word ^ word >> 30) * <uint64_t>0xBF58476D1CE4E5B9
    word = (word ^ word >> 27) * <uint64_t>0x94D049BB133111EB
    return word ^ word >> 31


cdef inline uint64_t little_endian(const uint8_t* data, size_t size) noexcept nogil:
    cdef uint64_t word = 0
    cdef size_t index
    for index in range(size):
        word |= <uint64_t>data[index] << 8 * index
    return word


cdef inline uint64_t hash_of(const uint8_t* data, size_t size) noexcept nogil:
    cdef uint64_t state = mix(SEED + size)
    while size >= 8:
        state = mix(state ^ little_endian(data, 8))
        data += 8
        size -= 8
    return mix(state ^ little_endian(data, size)) if size else state


cdef inline uint64_t bit_of(uint64_t hashed, uint64_t probe, uint64_t size) noexcept nogil:
    return (mix(hashed + probe) >> 32) * (8 * size) >> 32


cdef int check_ends(const int64_t[::1] ends, int64_t total, int64_t longest) except -1:
    cdef int64_t start = 0
    cdef Py_ssize_t index
    for index in range(ends.shape[0]):
        if not start <= ends[index] <= min(total, start + longest):
            raise ValueError(f"piece {index} lies outside its {total} bytes")
        start = ends[index]
    return 0


def hash_values(const uint8_t[::1] data, const int64_t[::1] ends):
    """The hash of each value. They lie one after another in `data`, up to each of `ends`."""
    check_ends(ends, data.shape[0], data.shape[0])
    hashes = np.empty(ends.shape[0], np.uint64)
    cdef uint64_t[::1] out = hashes
    cdef const uint8_t* first = &data[0] if data.shape[0] else NULL
    cdef int64_t start = 0
    cdef Py_ssize_t index
    with nogil:
        for index in range(ends.shape[0]):
            out[index] = hash_of(first + start, ends[index] - start)
            start = ends[index]
    return hashes


def make_filter(const uint64_t[::1] hashes, int64_t size, uint64_t probes):
    """A filter of `size` bytes, with `probes` bits set for each hash."""
    if not (hashes.shape[0] > 0) <= size <= LARGEST_FILTER:
        raise ValueError(f"no filter of {size} bytes holds {hashes.shape[0]} values")
    made = np.zeros(size, np.uint8)
    cdef uint8_t[::1] bits = made
    cdef uint64_t bit, probe
    cdef Py_ssize_t index
    with nogil:
        for index in range(hashes.shape[0]):
            for probe in range(probes):
                bit = bit_of(hashes[index], probe, size)
                bits[bit >> 3] |= 1 << (bit & 7)
    return made.tobytes()


cdef inline bint holds(
    const uint8_t* bits, uint64_t size, uint64_t hashed, uint64_t probes
) noexcept nogil:
    cdef uint64_t bit, probe
    for probe in range(probes):
        bit = bit_of(hashed, probe, size)
        if not bits[bit >> 3] >> (bit & 7) & 1:
            return False
    return True


def may_hold_any(
    const uint8_t[::1] filters, const int64_t[::1] ends, const uint64_t[::1] hashes, uint64_t probes
):
    """For each filter, whether it may hold one of the hashes. They lie as values do above."""
    check_ends(ends, filters.shape[0], LARGEST_FILTER)
    found = np.zeros(ends.shape[0], np.uint8)
    cdef uint8_t[::1] out = found
    cdef int64_t start = 0
    cdef Py_ssize_t entry, index
    with nogil:
        for entry in range(ends.shape[0]):
            for index in range(hashes.shape[0] if ends[entry] > start else 0):
                if holds(&filters[start], ends[entry] - start, hashes[index], probes):
                    out[entry] = True
                    break
            start = ends[entry]
    return found.view(np.bool_)
