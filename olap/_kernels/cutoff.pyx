"""Let a top-N tell the scan below it which rows are no longer worth reading."""

cimport cython
from libc.stdint cimport UINT64_MAX, uint8_t
from libc.string cimport memset

from olap._kernels.atomics cimport compare_exchange
from olap._kernels.ordering cimport rank_roughly
from olap._kernels.program cimport Step
from olap._kernels.vector cimport BOOL, Heap, Vector, take


@cython.final
cdef class Cutoff:
    def __init__(self, *, bint descending, bint nulls_first):
        self.rank = UINT64_MAX
        self.direction = Direction(descending, nulls_first, True)

    @property
    def descending(self):
        return self.direction.descending

    @property
    def nulls_first(self):
        return self.direction.nulls_first

    cdef void lower(self, uint64_t rank) noexcept nogil:
        cdef uint64_t seen = self.rank
        while rank < seen and not compare_exchange(&self.rank, &seen, rank):
            pass


@cython.final
cdef class WithinCutoff(Step):
    """Whether the key in the first register may still be among the first."""

    cdef Cutoff cutoff

    def __init__(self, Cutoff cutoff not None):
        self.cutoff = cutoff

    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        cdef uint64_t* ranks = <uint64_t*>take(heap, count * sizeof(uint64_t))
        cdef uint8_t* within = <uint8_t*>take(heap, count)
        cdef uint64_t last = self.cutoff.rank
        cdef size_t row
        rank_roughly(ranks, registers, self.cutoff.direction, count)
        for row in range(count):
            within[row] = ranks[row] <= last
        memset(out, 0, sizeof(Vector))
        out.physical, out.width, out.data = BOOL, 1, within
        return 0
