"""The window functions that give a row's position, or the value at another position."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from olap._kernels.memory cimport Arena
from olap._kernels.scalar cimport is_valid
from olap._kernels.vector cimport (
    FLOAT64, INT64, STRING, Heap, String, Vector, gather, keep_string, take,
)
from olap._kernels.windows.evaluation cimport Evaluator, argument, rank_of, row_at, slot_at
from olap._kernels.windows.frames cimport Frame, size_of
from olap._kernels.windows.table cimport Extent, Margins, stretch_at
from olap._kernels.windows.wavelet cimport count_below, nth_smallest

from olap.errors import DataError

MEASURES = ("row_number", "ntile", "rank", "percent_rank", "cume_dist", "dense_rank")

cdef enum:
    ROW_NUMBER, NTILE, RANK, PERCENT_RANK, CUME_DIST, DENSE_RANK

cdef uint32_t NO_ROW = 0xFFFFFFFFU
cdef int64_t FARTHEST = <int64_t>1 << 33


cdef int64_t* start_numbers(Vector* out, size_t count, Heap* heap) except NULL nogil:
    memset(out, 0, sizeof(Vector))
    out.physical, out.width, out.data = INT64, sizeof(int64_t), take(heap, count * sizeof(int64_t))
    return <int64_t*>out.data


cdef inline const Vector* optional_argument(Evaluator self, size_t number) noexcept nogil:
    return argument(self, number) if number < self.arguments.size() else <const Vector*>NULL


cdef int refuse_buckets() except -1 with gil:
    raise DataError("the argument of ntile must be greater than zero")


cdef inline int64_t bucket_of(int64_t place, int64_t size, int64_t buckets) noexcept nogil:
    """The first buckets are one row larger, if the rows do not divide evenly."""
    place, buckets = min(place, size - 1), min(buckets, size)
    cdef int64_t small = size // buckets, larger = size % buckets
    if place < larger * (small + 1):
        return 1 + place // (small + 1)
    return 1 + (place - larger) // small


@cython.final
cdef class Position(Evaluator):
    """One of MEASURES: in the partition, or in the frame if the call has an order of its own."""

    cdef int measure

    def __init__(self, table, call, measure):
        Evaluator.__init__(self, table, call)
        self.measure = MEASURES.index(measure)
        self.looks_ahead = self.measure in (NTILE, PERCENT_RANK, CUME_DIST)

    cdef int prepare(self) except -1 nogil:
        return 0 if self.order.empty() else self.index_ranks()

    cdef int evaluate(self, Vector* out, size_t first, size_t count, Heap* heap) except -1 nogil:
        cdef int64_t* places = start_numbers(out, count, heap)
        cdef int64_t* sizes = <int64_t*>take(heap, count * sizeof(int64_t))
        cdef double* shares = <double*>out.data
        cdef size_t index
        if self.order.empty():
            self.place_in_partitions(places, sizes, first, count)
        else:
            self.place_in_frames(places, sizes, self.frames(first, count, heap), first, count)
        if self.measure == NTILE:
            return self.divide(out, sizes, first, count, heap)
        if self.measure == PERCENT_RANK or self.measure == CUME_DIST:
            out.physical = FLOAT64
            for index in range(count):
                sizes[index] -= self.measure == PERCENT_RANK
                shares[index] = <double>places[index] / sizes[index] if sizes[index] > 0 else 0
        else:
            for index in range(count):
                places[index] += 1
        return 0

    cdef void place_in_partitions(
        self, int64_t* places, int64_t* sizes, size_t first, size_t count
    ) noexcept nogil:
        cdef const uint32_t* group_of = self.table.groups.of_row
        cdef size_t index, row
        cdef Extent partition
        cdef Margins margins = self.table.margins
        cdef size_t missing = margins.rows_before + margins.rows_after
        for index in range(count):
            row = first + index
            partition = stretch_at(self.table.partitions, row)
            sizes[index] = partition.end - partition.begin + missing
            if self.measure == DENSE_RANK:
                places[index] = margins.groups_before + group_of[row] - group_of[partition.begin]
                continue
            if self.measure >= RANK:
                row = self.table.groups.starts[group_of[row] + (self.measure == CUME_DIST)]
                if row == self.table.count:
                    row += margins.peers_after
                elif row == 0:
                    row -= margins.peers_before
            places[index] = margins.rows_before + row - partition.begin

    cdef void place_in_frames(
        self, int64_t* places, int64_t* sizes, const Frame* frames, size_t first, size_t count
    ) noexcept nogil:
        cdef size_t index
        cdef uint32_t rank
        for index in range(count):
            rank = rank_of(self, first + index)
            if self.measure == CUME_DIST:
                rank = self.ranking.ties[rank].end
            elif self.measure >= RANK:
                rank = self.ranking.ties[rank].begin
            sizes[index] = size_of(&frames[index])
            places[index] = count_below(
                &self.wavelet, &frames[index], self.framer.piece_count, rank
            )

    cdef int divide(
        self, Vector* out, const int64_t* sizes, size_t first, size_t count, Heap* heap
    ) except -1 nogil:
        cdef const Vector* counts = argument(self, 0)
        cdef int64_t* places = <int64_t*>out.data
        cdef int64_t buckets
        cdef size_t index
        out.valid = <uint8_t*>take(heap, count)
        for index in range(count):
            out.valid[index] = is_valid(counts, first + index) and sizes[index] > 0
            if out.valid[index]:
                buckets = (<const int64_t*>counts.data)[first + index]
                if buckets < 1:
                    refuse_buckets()
                places[index] = bucket_of(places[index], sizes[index], buckets)
        return 0


@cython.final
cdef class Count(Evaluator):
    """The number of slots in the frame."""

    cdef int64_t carried

    cdef int carry(self, Extent rows) except -1 nogil:
        self.carried += slot_at(self, rows.end) - slot_at(self, rows.begin)
        return 0

    cdef void forget(self) noexcept nogil:
        self.carried = 0

    cdef int evaluate(self, Vector* out, size_t first, size_t count, Heap* heap) except -1 nogil:
        cdef int64_t* sizes = start_numbers(out, count, heap)
        cdef const Frame* frames = self.frames(first, count, heap)
        cdef size_t index
        for index in range(count):
            sizes[index] = self.carried + size_of(&frames[index])
        return 0


cdef class Pick(Evaluator):
    """The first argument at some other row."""

    cdef int prepare(self) except -1 nogil:
        return 0 if self.order.empty() else self.index_ranks()

    cdef uint32_t nth_row(self, const Frame* frame, int64_t n) noexcept nogil:
        """Counted from 0, in the call's order."""
        cdef const Extent* piece = &frame.pieces[0]
        if not 0 <= n < size_of(frame):
            return NO_ROW
        if not self.order.empty():
            return self.ranking.rows[nth_smallest(&self.wavelet, frame, self.framer.piece_count, n)]
        while n >= piece.end - piece.begin:
            n -= piece.end - piece.begin
            piece += 1
        return row_at(self, piece.begin + n)

    cdef int pick(self, Vector* out, uint32_t* rows, size_t count, Heap* heap) except -1 nogil:
        cdef const Vector* values = argument(self, 0)
        cdef uint8_t* valid = <uint8_t*>take(heap, count)
        cdef size_t index
        for index in range(count):
            valid[index] = rows[index] != NO_ROW and is_valid(values, rows[index])
            rows[index] = rows[index] if valid[index] else self.span.begin
        gather(out, values, rows, count, heap)
        out.valid = valid
        return 0


@cython.final
cdef class NthValue(Pick):
    """The second argument counts from 1. Without one, the last value.

    Rows can be carried only if that argument is a constant.
    """

    cdef int64_t carried  # slots
    cdef Vector kept  # the one value of theirs that matters
    cdef Arena keeping

    def __init__(self, table, call):
        Evaluator.__init__(self, table, call)
        self.keeping = Arena(self.table.arena.budget)

    cdef inline int64_t number(self, size_t row, size_t slots) noexcept nogil:
        """Which value is wanted, where the frame has `slots` in the table. 0 for none."""
        cdef const Vector* numbers = optional_argument(self, 1)
        if numbers == NULL:
            return self.carried + slots
        return max((<const int64_t*>numbers.data)[row], 0) if is_valid(numbers, row) else 0

    cdef int carry(self, Extent rows) except -1 nogil:
        cdef int64_t first = slot_at(self, rows.begin), slots = slot_at(self, rows.end) - first
        cdef int64_t n = self.number(rows.begin, slots) - self.carried
        cdef uint32_t row
        self.carried += slots
        if not 0 < n <= slots:
            return 0
        row = row_at(self, first + n - 1)
        self.keeping.reset()
        self.pick(&self.kept, &row, 1, &self.keeping.heap)
        if self.kept.physical == STRING:
            keep_string(<String*>self.kept.data, &self.keeping.heap)
        return 0

    cdef void forget(self) noexcept nogil:
        self.carried = 0

    cdef int evaluate(self, Vector* out, size_t first, size_t count, Heap* heap) except -1 nogil:
        cdef const Frame* frames = self.frames(first, count, heap)
        cdef uint32_t* rows = <uint32_t*>take(heap, count * sizeof(uint32_t))
        cdef size_t index
        cdef int64_t n
        for index in range(count):
            n = self.number(first + index, size_of(&frames[index]))
            rows[index] = self.nth_row(&frames[index], n - self.carried - 1)
        self.pick(out, rows, count, heap)
        for index in range(count if self.carried else 0):
            if 0 < self.number(first + index, size_of(&frames[index])) <= self.carried:
                out.valid[index] = self.kept.valid[0]
                memcpy(<char*>out.data + index * out.width, self.kept.data, out.width)
        return 0


@cython.final
cdef class Shift(Pick):
    """`lead`, or `lag` with a `direction` of -1. It takes a value, maybe an offset and default.

    With a frame but no order of its own, it finds only the rows that are in the frame.
    """

    cdef int64_t direction

    def __init__(self, table, call, int64_t direction):
        Evaluator.__init__(self, table, call)
        self.direction = direction

    cdef int evaluate(self, Vector* out, size_t first, size_t count, Heap* heap) except -1 nogil:
        cdef const Frame* frames = NULL
        cdef const Vector* offsets = optional_argument(self, 1)
        cdef uint32_t* rows = <uint32_t*>take(heap, count * sizeof(uint32_t))
        cdef uint8_t* falls_off = <uint8_t*>memset(take(heap, count), 0, count)
        cdef size_t index
        cdef int64_t offset = 1
        if self.framer is not None:
            frames = self.frames(first, count, heap)
        for index in range(count):
            rows[index] = NO_ROW
            if offsets != NULL:
                if not is_valid(offsets, first + index):
                    continue
                offset = (<const int64_t*>offsets.data)[first + index]
                offset = min(max(offset, -FARTHEST), FARTHEST)
            rows[index] = self.shifted(
                first + index, offset * self.direction, frames + (index if frames else 0)
            )
            falls_off[index] = rows[index] == NO_ROW
        self.pick(out, rows, count, heap)
        for index in range(count if self.arguments.size() > 2 else 0):
            if falls_off[index]:
                out.valid[index] = is_valid(argument(self, 2), first + index)
                memcpy(
                    <char*>out.data + index * out.width,
                    <const char*>argument(self, 2).data + (first + index) * out.width, out.width,
                )
        return 0

    cdef inline uint32_t if_in_frame(self, int64_t row, const Frame* frame) noexcept nogil:
        cdef int64_t slot = row - self.span.begin
        cdef size_t piece
        for piece in range(3):
            if frame.pieces[piece].begin <= slot < frame.pieces[piece].end:
                return row
        return NO_ROW

    cdef inline uint32_t shifted(self, size_t row, int64_t step, const Frame* frame) noexcept nogil:
        if frame != NULL and self.order.empty():
            return self.if_in_frame(<int64_t>row + step, frame)
        cdef int64_t place = slot_at(self, row)
        cdef Extent partition
        if step == 0:
            return row
        if step > 0 and slot_at(self, row + 1) == place:
            step -= 1  # the row is not a slot itself, so `place` is one ahead already
        if frame != NULL:
            place = count_below(&self.wavelet, frame, self.framer.piece_count, rank_of(self, row))
            return self.nth_row(frame, place + step)
        partition = stretch_at(self.table.partitions, row)
        if <int64_t>slot_at(self, partition.begin) <= place + step < slot_at(self, partition.end):
            return row_at(self, place + step)
        return NO_ROW
