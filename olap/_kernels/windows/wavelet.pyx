"""A wavelet matrix.

Each level holds one bit of every number, and the next level has the numbers with a 0 there before
those with a 1. So a range of positions leads to one range among the zeros and one among the ones,
and counting bits finds both.
"""

from libc.string cimport memcpy

from olap._kernels.vector cimport take
from olap._kernels.windows.table cimport Extent


cdef inline uint32_t ones_before(const Word* level, uint32_t position) noexcept nogil:
    # The baseline instruction set cannot count bits, and the library's call is slower than this.
    cdef Word word = level[position >> 5]
    cdef uint32_t bits = word.bits & ((1U << (position & 31)) - 1U)
    bits -= (bits >> 1) & 0x55555555U
    bits = (bits & 0x33333333U) + ((bits >> 2) & 0x33333333U)
    bits = ((bits + (bits >> 4)) & 0x0F0F0F0FU) * 0x01010101U
    return word.ones_before + (bits >> 24)


cdef int build_wavelet(
    Wavelet* out, uint32_t* numbers, size_t count, size_t bound, Heap* heap, Run run
) except -1 nogil:
    cdef uint32_t* with_one = <uint32_t*>take(heap, count * sizeof(uint32_t))
    cdef size_t level, word, index, zeros, ones, shift
    cdef uint32_t number, bit, bits
    cdef Word* words
    out.level_count = 1
    while bound >> out.level_count:
        out.level_count += 1
    out.words_per_level = count // 32 + 1
    out.words = <Word*>take(heap, out.level_count * out.words_per_level * sizeof(Word))
    for level in range(out.level_count):
        if run.is_cancelled():
            return 0
        words, shift = out.words + level * out.words_per_level, out.level_count - 1 - level
        zeros = ones = 0
        for word in range(out.words_per_level):
            words[word].ones_before, bits = ones, 0
            for index in range(32 * word, min(32 * word + 32, count)):
                number = numbers[index]
                bit = number >> shift & 1
                bits |= bit << (index & 31)
                numbers[zeros] = with_one[ones] = number
                zeros += 1 - bit
                ones += bit
            words[word].bits = bits
        memcpy(numbers + zeros, with_one, ones * sizeof(uint32_t))
        out.zeros[level] = zeros
    return 0


cdef inline uint32_t count_zeros(
    const Word* level, const Extent* ranges, size_t count, Extent* ones
) noexcept nogil:
    cdef uint32_t zeros = 0
    cdef size_t index
    for index in range(count):
        ones[index] = Extent(
            ones_before(level, ranges[index].begin), ones_before(level, ranges[index].end)
        )
        zeros += ranges[index].end - ranges[index].begin - (ones[index].end - ones[index].begin)
    return zeros


cdef inline void descend(
    Extent* ranges, size_t count, const Extent* ones, uint32_t zeros, uint32_t bit
) noexcept nogil:
    # By masks, since the bits of a median are as good as random.
    cdef uint32_t mask = -bit
    cdef size_t i
    for i in range(count):
        ranges[i].begin = (zeros + ones[i].begin) & mask | (ranges[i].begin - ones[i].begin) & ~mask
        ranges[i].end = (zeros + ones[i].end) & mask | (ranges[i].end - ones[i].end) & ~mask


cdef inline uint32_t select(
    const Wavelet* wavelet, Frame frame, size_t count, uint32_t n
) noexcept nogil:
    cdef Extent ones[3]
    cdef uint32_t number = 0, zeros, bit
    cdef size_t level
    for level in range(wavelet.level_count):
        zeros = count_zeros(
            wavelet.words + level * wavelet.words_per_level, frame.pieces, count, ones
        )
        bit = n >= zeros
        n -= zeros & -bit
        number = 2 * number + bit
        descend(frame.pieces, count, ones, wavelet.zeros[level], bit)
    return number


cdef uint32_t nth_smallest(
    const Wavelet* wavelet, const Frame* frame, size_t piece_count, uint32_t n
) noexcept nogil:
    return select(wavelet, frame[0], 1, n) if piece_count == 1 else select(wavelet, frame[0], 3, n)


cdef uint32_t count_below(
    const Wavelet* wavelet, const Frame* frame, size_t piece_count, uint32_t limit
) noexcept nogil:
    cdef Frame rest = frame[0]
    cdef Extent ones[3]
    cdef uint32_t below = 0, zeros, bit
    cdef size_t level
    for level in range(wavelet.level_count):
        zeros = count_zeros(
            wavelet.words + level * wavelet.words_per_level, rest.pieces, piece_count, ones
        )
        bit = limit >> (wavelet.level_count - 1 - level) & 1
        below += zeros & -bit
        descend(rest.pieces, piece_count, ones, wavelet.zeros[level], bit)
    return below
