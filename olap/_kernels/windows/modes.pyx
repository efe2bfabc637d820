"""The most frequent value of a moving frame, at a logarithmic cost for each row that it passes.

Each distinct value has a score: how often the frame has it, and then how early. A tournament tree
over the scores has the winner at its root.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from olap._kernels.vector cimport Heap, Vector, gather, take
from olap._kernels.windows.evaluation cimport Evaluator, argument, row_at, slot_at
from olap._kernels.windows.frames cimport Frame
from olap._kernels.windows.table cimport Extent

cdef uint64_t ONCE = <uint64_t>1 << 32


cdef inline uint64_t starting_at(uint64_t score, uint32_t slot) noexcept nogil:
    return score >> 32 << 32 | <uint32_t>~slot


@cython.final
cdef class Mode(Evaluator):
    """The call is ordered by its argument, and its frames have one piece."""

    cdef uint32_t* value_of  # by slot
    cdef uint32_t* equal_after  # by slot; any slot if there is none
    cdef uint64_t* scores  # node n has the children 2n and 2n + 1, and the last half are the values
    cdef size_t value_count
    cdef Extent counted

    cdef int prepare(self) except -1 nogil:
        cdef Heap* heap = &self.arena.heap
        cdef size_t size = (self.slot_count + 1) * sizeof(uint32_t), rank, row, slot
        cdef size_t last = self.slot_count
        self.rank_span(&self.ranking, self.order)
        self.value_of, self.equal_after = <uint32_t*>take(heap, size), <uint32_t*>take(heap, size)
        self.value_count, self.counted = 0, Extent(0, 0)
        for rank in range(self.span.end - self.span.begin):
            self.value_count += self.ranking.ties[rank].begin == rank
            row = self.ranking.rows[rank]
            slot = slot_at(self, row)
            if slot_at(self, row + 1) > slot:
                self.value_of[slot] = self.value_count - 1
                self.equal_after[last], last = slot, slot
        size = 2 * self.value_count * sizeof(uint64_t)
        self.scores = <uint64_t*>memset(take(heap, size), 0, size)
        return 0

    cdef int evaluate(self, Vector* out, size_t first, size_t count, Heap* heap) except -1 nogil:
        cdef const Frame* frames = self.frames(first, count, heap)
        cdef uint32_t* rows = <uint32_t*>take(heap, count * sizeof(uint32_t))
        cdef uint8_t* valid = <uint8_t*>take(heap, count)
        cdef size_t index
        for index in range(count):
            if self.run.is_cancelled():
                return 0
            valid[index] = frames[index].pieces[0].begin < frames[index].pieces[0].end
            rows[index] = first
            if valid[index]:
                self.move_to(frames[index].pieces[0])
                rows[index] = row_at(self, <uint32_t>~self.scores[1])
        gather(out, argument(self, 0), rows, count, heap)
        out.valid = valid
        return 0

    cdef void move_to(self, Extent frame) noexcept nogil:
        cdef uint32_t begin = self.counted.begin, end = self.counted.end
        cdef uint64_t score
        while begin < min(frame.begin, end):
            self.rescore(begin, starting_at(self.score(begin) - ONCE, self.equal_after[begin]))
            begin += 1
        while end > max(frame.end, begin):
            end -= 1
            self.rescore(end, self.score(end) - ONCE)
        if begin == end:
            begin = end = frame.begin
        while begin > frame.begin:
            begin -= 1
            self.rescore(begin, starting_at(self.score(begin) + ONCE, begin))
        while end < frame.end:
            score = self.score(end)
            self.rescore(end, score + ONCE if score >= ONCE else starting_at(ONCE, end))
            end += 1
        self.counted = frame

    cdef inline uint64_t score(self, uint32_t slot) noexcept nogil:
        return self.scores[self.value_count + self.value_of[slot]]

    cdef inline void rescore(self, uint32_t slot, uint64_t score) noexcept nogil:
        cdef size_t node = self.value_count + self.value_of[slot]
        while node and self.scores[node] != score:
            self.scores[node] = score
            score = max(score, self.scores[node ^ 1])
            node //= 2
