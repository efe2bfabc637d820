# Order statistics over any ranges of a sequence of numbers, in time that grows with their bits.
from libc.stdint cimport uint32_t

from olap._kernels.pipeline cimport Run
from olap._kernels.vector cimport Heap
from olap._kernels.windows.frames cimport Frame


cdef struct Word:
    uint32_t bits
    uint32_t ones_before


cdef struct Wavelet:
    Word* words  # level after level, the highest bit first
    size_t words_per_level
    size_t level_count
    uint32_t zeros[32]  # of each level


# Of `count` numbers below `bound`, which it shuffles.
cdef int build_wavelet(
    Wavelet* out, uint32_t* numbers, size_t count, size_t bound, Heap* heap, Run run
) except -1 nogil

# The n-th smallest, from 0, of the numbers at the frame's positions. It must have that many.
cdef uint32_t nth_smallest(
    const Wavelet* wavelet, const Frame* frame, size_t piece_count, uint32_t n
) noexcept nogil

cdef uint32_t count_below(
    const Wavelet* wavelet, const Frame* frame, size_t piece_count, uint32_t limit
) noexcept nogil
