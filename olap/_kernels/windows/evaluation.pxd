# What every window function builds on. Each worker has its own Evaluator for each call.
#
# For a morsel, an evaluator looks only at its *span*: the rows that the morsel's frames reach. The
# rows of the span that pass FILTER and IGNORE NULLS are numbered from 0, as its *slots*.
from libc.stdint cimport int64_t, uint32_t
from libcpp.vector cimport vector

from olap._kernels.memory cimport Arena
from olap._kernels.ordering cimport Direction
from olap._kernels.pipeline cimport Run, Source
from olap._kernels.vector cimport Heap, Vector
from olap._kernels.windows.frames cimport Frame, Framer
from olap._kernels.windows.table cimport Extent, WindowTable
from olap._kernels.windows.wavelet cimport Wavelet


cdef struct OrderKey:
    size_t column
    Direction direction


# The rows of a span, sorted by partition and then by some keys. Ties keep their order.
cdef struct Ranking:
    uint32_t* rows  # by rank
    uint32_t* ranks  # by row, counted from the span's first
    Extent* ties  # by rank: the ranks that have the same keys


cdef class Evaluator:
    cdef WindowTable table
    cdef Framer framer  # None if the function looks at whole partitions
    cdef vector[size_t] arguments
    cdef vector[OrderKey] order  # the call's own ORDER BY
    cdef int condition
    cdef bint skips_nulls  # of the first argument
    cdef readonly bint looks_ahead  # at the table's margins after its rows
    cdef Run run
    cdef Arena arena  # emptied for each span

    cdef Extent span
    cdef size_t slot_count
    cdef uint32_t* slots_before  # by row of the span, and for its end; NULL if all rows are slots
    cdef uint32_t* slot_rows
    cdef Ranking ranking  # by `order`, after `rank_span`
    cdef Wavelet wavelet  # of the slots' ranks, after `index_ranks`

    # Get ready for these rows. If the query is cancelled meanwhile, they must not be evaluated.
    cdef int open(self, Extent morsel) except -1 nogil
    # Build what the function needs for the span.
    cdef int prepare(self) except -1 nogil
    # The values for `count` rows from `first` on. Calls come in the order of the rows.
    cdef int evaluate(self, Vector* out, size_t first, size_t count, Heap* heap) except -1 nogil
    # For frames that begin with the partition: these rows of the span are to count as the start of
    # every frame, after those carried before, until `forget`.
    cdef int carry(self, Extent rows) except -1 nogil
    cdef void forget(self) noexcept nogil

    cdef int find_span(self, Extent morsel) except -1 nogil
    cdef int find_slots(self) except -1 nogil
    cdef int rank_span(self, Ranking* out, const vector[OrderKey]& keys) except -1 nogil
    cdef int index_ranks(self) except -1 nogil
    # Frames, in slots.
    cdef Frame* frames(self, size_t first, size_t count, Heap* heap) except NULL nogil


cdef class WindowScan(Source):
    cdef WindowTable table
    cdef vector[size_t] cuts
    cdef vector[size_t] passed
    cdef list owned
    cdef vector[void*] evaluators

    cdef int emit_rows(self, Extent rows, int64_t morsel) except -1 nogil


# Have the strings of a column, and of its parts, copied by whoever keeps them.
cdef void doubt_strings(Vector* column) noexcept nogil


# How many slots come before a row.
cdef inline uint32_t slot_at(Evaluator self, size_t row) noexcept nogil:
    row -= self.span.begin
    return row if self.slots_before == NULL else self.slots_before[row]


cdef inline uint32_t row_at(Evaluator self, size_t slot) noexcept nogil:
    return self.span.begin + slot if self.slots_before == NULL else self.slot_rows[slot]


cdef inline uint32_t rank_of(Evaluator self, size_t row) noexcept nogil:
    return self.ranking.ranks[row - self.span.begin]


cdef inline const Vector* argument(Evaluator self, size_t number) noexcept nogil:
    return &self.table.columns[self.arguments[number]]
