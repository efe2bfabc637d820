"""A set of join keys. It filters the probe side's scan, and if exact it is the join's index too."""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN

from olap._kernels.atomics cimport fetch_or
from olap._kernels.memory cimport Budget
from olap._kernels.program cimport Step
from olap._kernels.rows cimport hash_word, span_of
from olap._kernels.vector cimport BOOL, Heap, take

# A bitmap of 1 MiB stays in the cache however empty it is. A larger one must not outweigh the rows.
cdef uint64_t SMALL_RANGE = 1 << 23
cdef uint64_t BITS_PER_KEY = 128
cdef uint64_t LARGEST_RANGE = 1 << 31
cdef size_t KEYS_PER_BLOOM_WORD = 6


cdef inline void set_bits(uint64_t* word, uint64_t bits, bint contended) noexcept nogil:
    if not contended:
        word[0] |= bits
    elif bits & ~word[0]:
        fetch_or(word, bits)


@cython.final
cdef class KeySet:
    def __init__(self, Budget budget not None):
        self.words = Block(budget)
        self.range.low, self.range.high = INT64_MAX, INT64_MIN

    @property
    def bounds(self):
        """The least and the greatest key as int64, or (1, 0) if there is none."""
        if self.range.low > self.range.high:
            return 1, 0
        return self.range.low, self.range.high

    cdef bint suits_bitmap(self, size_t count) noexcept nogil:
        cdef uint64_t widest = min(max(SMALL_RANGE, BITS_PER_KEY * count), LARGEST_RANGE)
        return count == 0 or span_of(self.range) < widest

    cdef int allocate(self, size_t count) except -1 nogil:
        cdef size_t word_count = 1
        self.is_exact, self.is_filled = self.suits_bitmap(count), True
        if self.is_exact:
            self.bitmap.low = self.range.low
            self.bitmap.size = span_of(self.range) + 1 if count else 0
            word_count = self.bitmap.size // 64 + 1
        else:
            while word_count * KEYS_PER_BLOOM_WORD < count:
                word_count *= 2
            self.bloom.mask = word_count - 1
        self.words.zero(8 * word_count)
        self.bitmap.words = self.bloom.words = <uint64_t*>self.words.data
        return 0

    cdef void add(self, const int64_t* keys, size_t count, bint contended) noexcept nogil:
        cdef uint64_t* words = <uint64_t*>self.words.data
        cdef uint64_t low = self.bitmap.low, bits = 0, word = 0, bit, hash_
        cdef size_t index
        if not self.is_exact:
            for index in range(count):
                hash_ = hash_word(keys[index])
                set_bits(&words[hash_ & self.bloom.mask], bloom_bits(hash_), contended)
            return
        # Keys often come in order, and then many share one write.
        for index in range(count):
            bit = <uint64_t>keys[index] - low
            if bit // 64 != word:
                set_bits(&words[word], bits, contended)
                word, bits = bit // 64, 0
            bits |= <uint64_t>1 << bit % 64
        set_bits(&words[word], bits, contended)

    cdef void test(self, uint8_t* found, const Vector* keys, size_t count) noexcept nogil:
        if self.is_exact:
            test_bitmap(found, self.bitmap, keys, count)
        else:
            test_bloom(found, self.bloom, keys, count)


@cython.final
cdef class MayBeKey(Step):
    """Whether the integer in the first register may be in a filled KeySet."""

    cdef KeySet keys

    def __init__(self, KeySet keys not None):
        self.keys = keys

    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        out[0] = registers[0]
        out.physical, out.width, out.data = BOOL, 1, take(heap, count)
        self.keys.test(<uint8_t*>out.data, registers, count)
        return 0
