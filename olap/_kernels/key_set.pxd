# The values of one integer key of a join's build side. `include/key_sets.h` has the loops.
cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from olap._kernels.memory cimport Block
from olap._kernels.rows cimport Range
from olap._kernels.vector cimport Vector


cdef extern from "key_sets.h" namespace "olap" nogil:
    ctypedef struct Bitmap:
        uint64_t* words
        int64_t low
        uint64_t size

    ctypedef struct Bloom:
        uint64_t* words
        uint64_t mask

    void test_bitmap(uint8_t* found, Bitmap bitmap, const Vector* keys, size_t count) noexcept
    uint32_t count_keys(uint32_t* before, Bitmap bitmap) noexcept
    void rank_keys(
        uint32_t* ranks, Bitmap bitmap, const uint32_t* before, const int64_t* keys, size_t count
    ) noexcept
    uint64_t bloom_bits(uint64_t hash_) noexcept
    void test_bloom(uint8_t* found, Bloom bloom, const Vector* keys, size_t count) noexcept


@cython.final
cdef class KeySet:
    cdef Range range
    cdef Block words
    cdef Bitmap bitmap
    cdef Bloom bloom
    cdef readonly bint is_exact  # a bitmap, not a Bloom filter
    cdef readonly bint is_filled

    # Whether a bitmap over `range` is small enough for so many keys.
    cdef bint suits_bitmap(self, size_t count) noexcept nogil
    # Make room for `count` keys within `range`.
    cdef int allocate(self, size_t count) except -1 nogil
    # `contended` says that other threads add keys at the same time.
    cdef void add(self, const int64_t* keys, size_t count, bint contended) noexcept nogil
    # 1 for each key that may be in the set. NULLs are not looked at.
    cdef void test(self, uint8_t* found, const Vector* keys, size_t count) noexcept nogil
