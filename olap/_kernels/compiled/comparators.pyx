"""The compiled comparator of a top-N, which spares it encoding the rows that tie on the first key
and lose on a later one."""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from olap._kernels.compiled.sites cimport Code
from olap._kernels.memory cimport Budget
from olap._kernels.ordering cimport ABSENT, PRESENT, skip_part, unpack_values
from olap._kernels.vector cimport describe, make_string, string_bytes, take

from olap.types import BLOB, BOOLEAN

# Storing a row costs about as much as comparing so many.
cdef size_t ROWS_PER_CANDIDATE = 32

cdef Vector BYTES, FLAGS
describe(&BYTES, BLOB, NULL)
describe(&FLAGS, BOOLEAN, NULL)


@cython.final
cdef class Comparator:
    """The site's inputs are the first `width` keys, and then those of the last row."""

    def __init__(self, Site site not None, size_t width, Budget budget not None):
        self.site, self.width, self.last = site, width, Block(budget)

    cdef int set_last(self, const String* key) except -1 nogil:
        self.last.reserve(key.length, 0)
        self.last_size = key.length
        memcpy(self.last.data, string_bytes(key), key.length)
        return 0

    cdef int64_t narrow(
        self, uint32_t* rows, uint64_t* ranks, size_t candidates, const Vector* keys,
        const Direction* directions, size_t count, Heap* heap,
    ) except -1 nogil:
        if self.last_size == 0 or candidates * ROWS_PER_CANDIDATE < count:
            return candidates
        cdef Vector* inputs = <Vector*>take(heap, 2 * self.width * sizeof(Vector))
        memcpy(inputs, keys, self.width * sizeof(Vector))
        decode_last(self, inputs + self.width, keys, directions, heap)
        cdef const Code* code = self.site.code_for(inputs, candidates)
        cdef Vector flags = FLAGS
        if code == NULL or not self.site.compute(code, inputs, self.width, &flags, 1, count, heap):
            return candidates
        cdef const uint8_t* may_precede = <const uint8_t*>flags.data
        cdef size_t kept = 0, index
        for index in range(candidates):
            if may_precede[rows[index]]:
                rows[kept], ranks[kept] = rows[index], ranks[index]
                kept += 1
        return kept


cdef int decode_last(
    Comparator comparator, Vector* out, const Vector* keys, const Direction* directions, Heap* heap
) except -1 nogil:
    """Each key is first turned into a packed part, which `ordering` knows how to read."""
    cdef const uint8_t* at = <const uint8_t*>comparator.last.data
    cdef const uint8_t* end = at + comparator.last_size
    cdef uint8_t* part = <uint8_t*>take(heap, comparator.last_size + 1)
    cdef uint8_t valid, flip
    cdef size_t key, index, size
    cdef String value
    cdef Vector packed = BYTES
    packed.data, packed.valid = &value, &valid
    for key in range(comparator.width):
        valid = not directions[key].nullable or at[0] == directions[key].nulls_first
        at += directions[key].nullable
        part[0], flip = PRESENT if valid else ABSENT, 255 if directions[key].descending else 0
        for index in range(<size_t>(end - at)):
            part[1 + index] = at[index] ^ flip
        size = skip_part(part, &keys[key]) - part - 1
        value = make_string(<const char*>part + 1, size)
        unpack_values(&out[key], &keys[key], &packed, 1, heap)
        if valid:
            out[key].valid = NULL
        at += size
    return 0
