"""The windows that need no sort and look only backwards. They run on one thread."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from olap._kernels.accumulators cimport Accumulator, States
from olap._kernels.memory cimport Arena, Budget
from olap._kernels.pipeline cimport Operator, take_columns
from olap._kernels.program cimport Program
from olap._kernels.vector cimport (
    INT64, STRING, Batch, Heap, String, Vector, allocate, describe, gather, keep_string, take,
    true_mask,
)
from olap._kernels.windows.states cimport merge_state, new_state
from olap._kernels.windows.table cimport rows_from


cdef class Streamer:
    """Computes one call from the next `width` inputs, none of which is nested."""

    cdef size_t width

    cdef int advance(
        self, Vector* out, const Vector* inputs, size_t count, Heap* heap
    ) except -1 nogil:
        raise NotImplementedError


@cython.final
cdef class RowNumber(Streamer):
    cdef int64_t seen

    cdef int advance(
        self, Vector* out, const Vector* inputs, size_t count, Heap* heap
    ) except -1 nogil:
        cdef int64_t* numbers = <int64_t*>take(heap, count * sizeof(int64_t))
        cdef int64_t first = self.seen + 1
        cdef size_t index
        memset(out, 0, sizeof(Vector))
        out.physical, out.width, out.data = INT64, sizeof(int64_t), numbers
        for index in range(count):
            numbers[index] = first + index
        self.seen += count
        return 0


cdef int start_copy(Vector* out, const Vector* like, size_t count, Heap* heap) except -1 nogil:
    allocate(out, like, count, heap)
    out.valid = <uint8_t*>take(heap, count)
    return 0


cdef void copy_rows(Vector target, Vector source, size_t count) noexcept nogil:
    memcpy(target.data, source.data, count * target.width)
    if source.valid == NULL:
        memset(target.valid, 1, count)
    else:
        memcpy(target.valid, source.valid, count)


cdef int keep_rows(Vector* out, Vector source, size_t count, Heap* heap) except -1 nogil:
    cdef size_t index
    start_copy(out, &source, count, heap)
    copy_rows(out[0], source, count)
    for index in range(count if out.physical == STRING else 0):
        if not out.valid[index]:
            memset(<String*>out.data + index, 0, sizeof(String))
        keep_string(<String*>out.data + index, heap)
    return 0


cdef int repeat_first(Vector* out, const Vector* source, size_t count, Heap* heap) except -1 nogil:
    cdef size_t size = count * sizeof(uint32_t)
    return gather(out, source, <uint32_t*>memset(take(heap, size), 0, size), count, heap)


@cython.final
cdef class FirstValue(Streamer):
    cdef Arena arena
    cdef Vector first

    def __init__(self, Budget budget not None):
        self.width, self.arena = 1, Arena(budget)

    cdef int advance(
        self, Vector* out, const Vector* inputs, size_t count, Heap* heap
    ) except -1 nogil:
        if self.first.data == NULL:
            keep_rows(&self.first, inputs[0], 1, &self.arena.heap)
        return repeat_first(out, &self.first, count, heap)


@cython.final
cdef class Lag(Streamer):
    """Its inputs are the value and a constant default."""

    cdef size_t offset
    cdef Arena even
    cdef Arena odd
    cdef bint is_odd
    cdef Vector history  # the last `offset` values, in each arena by turns

    def __init__(self, size_t offset, Budget budget not None):
        self.width, self.offset, self.even, self.odd = 2, offset, Arena(budget), Arena(budget)

    cdef int advance(
        self, Vector* out, const Vector* inputs, size_t count, Heap* heap
    ) except -1 nogil:
        if self.history.data == NULL:
            repeat_first(&self.history, &inputs[1], self.offset, heap)
        start_copy(out, inputs, self.offset + count, heap)
        copy_rows(out[0], self.history, self.offset)
        copy_rows(rows_from(out, self.offset), inputs[0], count)
        self.is_odd = not self.is_odd
        if self.is_odd:
            return self.remember(rows_from(out, count), self.odd)
        return self.remember(rows_from(out, count), self.even)

    cdef int remember(self, Vector values, Arena arena) except -1 nogil:
        arena.reset()
        return keep_rows(&self.history, values, self.offset, &arena.heap)


@cython.final
cdef class RunningAggregate(Streamer):
    """Its inputs are a condition and then the accumulator's, which are not strings."""

    cdef Accumulator accumulator
    cdef Arena arena
    cdef Vector like
    cdef char* state

    def __init__(self, Accumulator accumulator not None, size_t inputs, result, Budget budget):
        self.width, self.accumulator, self.arena = 1 + inputs, accumulator, Arena(budget)
        describe(&self.like, result, &self.arena.heap)
        self.state = new_state(accumulator, &self.arena.heap)

    cdef int advance(
        self, Vector* out, const Vector* inputs, size_t count, Heap* heap
    ) except -1 nogil:
        cdef const uint8_t* passes = true_mask(inputs, count, heap)
        cdef char** copies = <char**>take(heap, count * sizeof(char*))
        cdef Vector* row = take_columns(heap, self.width)
        cdef States states = States(copies, 0, count)
        cdef size_t index, column
        memset(row, 0, sizeof(Vector))
        for index in range(count):
            if passes[index]:
                for column in range(1, self.width):
                    row[column - 1] = rows_from(&inputs[column], index)
                self.accumulator.add_to_one(self.state, row, 1, &self.arena.heap)
            copies[index] = new_state(self.accumulator, heap)
            merge_state(self.accumulator, copies[index], self.state, heap)
        start_copy(out, &self.like, count, heap)
        return self.accumulator.finish(&states, out, heap)


@cython.final
cdef class StreamingWindow(Operator):
    """`program` computes `passed` columns to emit as they are, and then each streamer's inputs."""

    cdef Program program
    cdef size_t passed
    cdef list owned
    cdef vector[void*] streamers

    def __init__(self, Program program not None, size_t passed, streamers):
        cdef Streamer streamer
        self.program, self.passed, self.owned = program, passed, list(streamers)
        for streamer in self.owned:
            self.streamers.push_back(<void*>streamer)

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* inputs = self.program.run(batch.columns, NULL, batch.count, heap)
        cdef Vector* columns = take_columns(heap, self.passed + self.streamers.size())
        cdef size_t index
        memcpy(columns, inputs, self.passed * sizeof(Vector))
        inputs += self.passed
        for index in range(self.streamers.size()):
            (<Streamer>self.streamers[index]).advance(
                &columns[self.passed + index], inputs, batch.count, heap
            )
            inputs += (<Streamer>self.streamers[index]).width
        return self.emit(columns, batch.count, batch.morsel)
