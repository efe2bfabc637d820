"""Quantiles of moving frames, by order statistics."""

cimport cython
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcmp, memcpy, memset
from libcpp.vector cimport vector

from olap._kernels.memory cimport Arena
from olap._kernels.vector cimport LIST, Heap, ListEntry, Vector, allocate, describe, take
from olap._kernels.windows.evaluation cimport Evaluator, argument
from olap._kernels.windows.frames cimport Frame, size_of
from olap._kernels.windows.wavelet cimport Wavelet, nth_smallest

from olap.errors import DataError


cdef extern from "moving_quantiles.h" namespace "olap" nogil:
    ctypedef struct RankedValues:
        const void* data
        size_t count
        uint32_t (*row)(const void* context, size_t n) noexcept nogil
        const void* context

    ctypedef bint (*Statistic "olap::Statistic")(
        void* out, const RankedValues* values, double quantile
    ) noexcept nogil
    Statistic STATISTICS "olap::moving::STATISTICS" [5][2]
    size_t discrete_position(double quantile, size_t count) noexcept


FORMS = ("float32", "float64", "int64", "int128", "ticks")
FUNCTIONS = ("quantile_cont", "mad")


cdef struct RankedFrame:
    const Wavelet* wavelet
    const Frame* frame
    size_t piece_count
    const uint32_t* rows


cdef uint32_t nth_row(const void* context, size_t n) noexcept nogil:
    cdef const RankedFrame* ranked = <const RankedFrame*>context
    return ranked.rows[nth_smallest(ranked.wavelet, ranked.frame, ranked.piece_count, n)]


cdef int refuse_deviation() except -1 with gil:
    raise DataError("the median absolute deviation is too large for its type")


@cython.final
cdef class Quantiles(Evaluator):
    """One of FUNCTIONS over values in one of FORMS, or `quantile_disc` over any.

    The call is ordered by its argument. A `result` that is a list has a value for each quantile.
    """

    cdef Statistic statistic  # NULL for the discrete quantile
    cdef vector[double] quantiles
    cdef Arena types
    cdef Vector like

    def __init__(self, table, call, function, form, quantiles, result):
        Evaluator.__init__(self, table, call)
        self.quantiles, self.types = quantiles, Arena(self.table.arena.budget)
        describe(&self.like, result, &self.types.heap)
        if function in FUNCTIONS:
            self.statistic = STATISTICS[<int>FORMS.index(form)][<int>FUNCTIONS.index(function)]

    cdef int prepare(self) except -1 nogil:
        return self.index_ranks()

    cdef int evaluate(self, Vector* out, size_t first, size_t count, Heap* heap) except -1 nogil:
        cdef const Frame* frames = self.frames(first, count, heap)
        cdef size_t each = self.quantiles.size(), index
        cdef Vector* values = out
        allocate(out, &self.like, count, heap)
        if out.physical == LIST:
            values, out.element_count = out.children, count * each
            allocate(values, values, count * each, heap)
            for index in range(count):
                (<ListEntry*>out.data)[index] = ListEntry(index * each, each)
        out.valid, values.lasting = <uint8_t*>take(heap, count), True
        cdef size_t size = each * values.width
        cdef char* results = <char*>memset(values.data, 0, count * size)
        for index in range(count):
            out.valid[index] = size_of(&frames[index]) > 0
            if index and memcmp(&frames[index], &frames[index - 1], sizeof(Frame)) == 0:
                memcpy(results, results - size, size)
            elif out.valid[index]:
                self.compute(results, values.width, &frames[index])
            results += size
        return 0

    cdef inline int compute(self, char* out, size_t width, const Frame* frame) except -1 nogil:
        cdef RankedFrame ranked = RankedFrame(
            &self.wavelet, frame, self.framer.piece_count, self.ranking.rows
        )
        cdef RankedValues values
        cdef size_t index, row
        values.data, values.count = argument(self, 0).data, size_of(frame)
        values.row, values.context = nth_row, &ranked
        for index in range(self.quantiles.size()):
            if self.statistic == NULL:
                row = nth_row(&ranked, discrete_position(self.quantiles[index], values.count))
                memcpy(out + index * width, <const char*>values.data + row * width, width)
            elif not self.statistic(out + index * width, &values, self.quantiles[index]):
                refuse_deviation()
        return 0
