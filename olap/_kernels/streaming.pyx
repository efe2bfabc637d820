"""The operators that need no more than the batch in hand, and the source of literal rows."""

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from olap._kernels.atomics cimport fetch_add
from olap._kernels.memory cimport Arena, Budget
from olap._kernels.pipeline cimport ENOUGH, MORE, Operator, Source, take_columns
from olap._kernels.program cimport Program
from olap._kernels.selection cimport select_rows
from olap._kernels.values cimport write_values
from olap._kernels.vector cimport Batch, Heap, Vector, skip_rows, take, true_mask


@cython.final
cdef class Compute(Operator):
    cdef Program program

    def __init__(self, Program program not None):
        self.program = program

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Vector* columns = self.program.run(batch.columns, NULL, batch.count, self.fresh_heap())
        return self.emit(columns, batch.count, batch.morsel)


@cython.final
cdef class Filter(Operator):
    """Computes `outputs` for the rows where `condition` is true."""

    cdef Program condition
    cdef Program outputs

    def __init__(self, Program condition not None, Program outputs not None):
        self.condition = condition
        self.outputs = outputs

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* flags = self.condition.run(batch.columns, NULL, batch.count, heap)
        cdef uint32_t* rows = <uint32_t*>take(heap, batch.count * sizeof(uint32_t))
        cdef size_t kept = select_rows(true_mask(flags, batch.count, heap), batch.count, 0, rows)
        if kept == 0:
            return MORE
        if kept == batch.count:
            rows = NULL
        return self.emit(self.outputs.run(batch.columns, rows, kept, heap), kept, batch.morsel)


@cython.final
cdef class Limit(Operator):
    """Drops `offset` rows and passes `count`. It must be its pipeline's only worker."""

    cdef size_t width
    cdef uint64_t to_pass
    cdef uint64_t to_drop

    def __init__(self, size_t width, uint64_t count, uint64_t offset):
        self.width, self.to_pass, self.to_drop = width, count, offset

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef size_t dropped = min(self.to_drop, batch.count), index
        cdef size_t passed = min(self.to_pass, batch.count - dropped)
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* columns = take_columns(heap, self.width)
        self.to_drop -= dropped
        self.to_pass -= passed
        for index in range(self.width):
            columns[index] = batch.columns[index]
            skip_rows(&columns[index], dropped, heap)
        cdef int status = self.emit(columns, passed, batch.morsel)
        return status if self.to_pass else ENOUGH


@cython.final
cdef class Tally:
    """The rows that all of a pipeline's Quotas have passed."""

    cdef int64_t rows


@cython.final
cdef class Quota(Operator):
    """Ends a parallel pipeline once the first `count` rows of its source are sure to have passed.

    Morsels are claimed in order, so those in hand are finished and no more are begun. A worker
    that alone has passed `count` rows has nothing more to give.
    """

    cdef Tally tally
    cdef int64_t count
    cdef int64_t passed

    def __init__(self, Tally tally not None, int64_t count):
        self.tally = tally
        self.count = count

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef int64_t rows = min(<int64_t>batch.count, self.count - self.passed)
        self.passed += rows
        if fetch_add(&self.tally.rows, rows) + rows >= self.count:
            fetch_add(&self.run.closed, 1)
        cdef int status = self.emit(batch.columns, rows, batch.morsel)
        return status if self.passed < self.count else ENOUGH


@cython.final
cdef class Fork(Operator):
    """A sink that hands each batch to several sinks."""

    cdef list sinks
    cdef vector[void*] pointers

    def __init__(self, sinks):
        cdef Operator sink
        self.sinks = list(sinks)
        for sink in self.sinks:
            self.pointers.push_back(<void*>sink)

    def attach(self, run, next):
        Operator.attach(self, run, next)
        for sink in self.sinks:
            sink.attach(run, None)

    def finish(self):
        for sink in self.sinks:
            sink.finish()

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef size_t index
        for index in range(self.pointers.size()):
            (<Operator>self.pointers[index]).push(batch)
        return MORE


@cython.final
cdef class ValuesSource(Source):
    """The rows of a VALUES list, from one list of physical values for each column."""

    cdef Arena arena
    cdef Vector* columns
    cdef size_t width
    cdef size_t count

    def __init__(self, columns, types, size_t count, Budget budget not None):
        self.arena = Arena(budget)
        self.width, self.count, self.morsel_count = len(columns), count, 1
        self.columns = take_columns(&self.arena.heap, self.width)
        for index in range(self.width):
            write_values(&self.columns[index], columns[index], types[index], &self.arena.heap)

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef size_t start = 0, size, index
        cdef Heap* heap
        cdef Vector* columns
        while start < self.count:
            heap = self.fresh_heap()
            columns = take_columns(heap, self.width)
            memcpy(columns, self.columns, self.width * sizeof(Vector))
            for index in range(self.width):
                skip_rows(&columns[index], start, heap)
            size = min(self.run.vector_size, self.count - start)
            if self.emit(columns, size, morsel) == ENOUGH:
                return ENOUGH
            start += size
        return MORE
