"""Choose rows by lot.

A row's lot depends only on the seed and on the row's place in its morsel, so a seeded sample is
the same whichever worker reads which morsel.
"""

cimport cython
from libc.stdint cimport UINT64_MAX, uint32_t, uint64_t
from libc.string cimport memset
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

from olap._kernels.memory cimport Block
from olap._kernels.pipeline cimport MORE, Operator, take_columns
from olap._kernels.vector cimport UINT64, Batch, Heap, Vector, gather, take


cdef inline uint64_t split_mix(uint64_t seed, uint64_t number) noexcept nogil:
    cdef uint64_t bits = seed + number * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef class RowLottery(Operator):
    """Passes the `kept` columns, and then the lot, of the rows whose lot is below `bound`.

    Lots are spread evenly below 2**63.
    """

    cdef vector[size_t] kept
    cdef uint64_t seed
    cdef uint64_t bound
    cdef uint64_t morsel
    cdef uint64_t position  # in the morsel

    def __init__(self, kept, uint64_t seed, uint64_t bound):
        self.kept, self.seed, self.bound = kept, seed, bound
        self.morsel = UINT64_MAX

    cdef void draw(self, uint64_t* lots, uint64_t seed, size_t count) noexcept nogil:
        cdef uint64_t first = self.position
        cdef size_t row
        for row in range(count):
            lots[row] = split_mix(seed, first + row) >> 1

    cdef int note_winners(self, const uint64_t* lots, size_t count) except -1 nogil:
        return 0

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef uint64_t* lots = <uint64_t*>take(heap, batch.count * sizeof(uint64_t))
        cdef uint32_t* rows = <uint32_t*>take(heap, batch.count * sizeof(uint32_t))
        cdef size_t width = self.kept.size(), count = 0, index
        cdef uint64_t bound = self.bound
        if batch.morsel != self.morsel:
            self.morsel, self.position = batch.morsel, 0
        self.draw(lots, split_mix(self.seed, batch.morsel + 1), batch.count)
        self.position += batch.count
        for index in range(batch.count):
            rows[count], lots[count] = index, lots[index]
            count += lots[count] < bound
        if count == 0:
            return MORE
        self.note_winners(lots, count)
        cdef Vector* columns = take_columns(heap, width + 1)
        for index in range(width):
            columns[index] = batch.columns[self.kept[index]]
            if count < batch.count:
                gather(&columns[index], &columns[index], rows, count, heap)
        cdef Vector* last = <Vector*>memset(&columns[width], 0, sizeof(Vector))
        last.physical, last.width, last.data = UINT64, sizeof(uint64_t), lots
        return self.emit(columns, count, batch.morsel)


@cython.final
cdef class BatchLottery(RowLottery):
    """The rows of a batch share one lot."""

    cdef void draw(self, uint64_t* lots, uint64_t seed, size_t count) noexcept nogil:
        cdef uint64_t lot = split_mix(seed, self.position) >> 1
        cdef size_t row
        for row in range(count):
            lots[row] = lot


@cython.final
cdef class Reservoir(RowLottery):
    """Passes each row that may be among the `size` with the least lots.

    Of n rows, that is a small multiple of size * log(n / size).
    """

    cdef size_t size
    cdef Block winners
    cdef size_t count

    def __init__(self, kept, uint64_t seed, size_t size):
        RowLottery.__init__(self, kept, seed, UINT64_MAX)
        self.size = size

    def attach(self, run, next):
        RowLottery.attach(self, run, next)
        self.winners = Block(run.budget)

    cdef int note_winners(self, const uint64_t* lots, size_t count) except -1 nogil:
        cdef size_t index
        self.winners.reserve((self.count + count) * sizeof(uint64_t), self.count * sizeof(uint64_t))
        cdef uint64_t* winners = <uint64_t*>self.winners.data
        for index in range(count):
            winners[self.count + index] = lots[index]
        self.count += count
        if self.count > self.size + self.size // 4:
            nth_element(winners, winners + self.size, winners + self.count)
            self.bound, self.count = winners[self.size], self.size
        return 0
