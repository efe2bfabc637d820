"""The loop that drives a worker's chain of operators, without the GIL."""

cimport cython
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from olap._kernels.atomics cimport fetch_add, load_shared


@cython.final
cdef class Signal:
    """Tells every worker of a query to stop. Any thread may raise it."""

    def set(self):
        fetch_add(&self.raised, 1)

    @property
    def is_set(self):
        return load_shared(&self.raised) != 0


@cython.final
cdef class Run:
    def __init__(self, Budget budget not None, size_t vector_size, Signal cancellation not None):
        self.budget = budget
        self.vector_size = vector_size
        self.cancellation = cancellation

    @property
    def signal(self):
        return self.cancellation

    @property
    def claimed(self):
        """How many morsels the workers have asked for so far."""
        return load_shared(&self.next_morsel)

    cdef bint is_cancelled(self) noexcept nogil:
        return load_shared(&self.cancellation.raised) != 0


cdef class Operator:
    def attach(self, Run run not None, Operator next):
        """Join a worker's chain, before `next`. A sink has None."""
        self.run = run
        self.next = next
        self.scratch = Arena(run.budget)

    def finish(self):
        """Called once, after the worker's last morsel."""

    cdef int push(self, const Batch* batch) except -1 nogil:
        return self.next.push(batch)

    cdef int end_morsel(self, uint64_t morsel) except -1 nogil:
        return 0 if self.next is None else self.next.end_morsel(morsel)

    cdef int emit(self, Vector* columns, size_t count, uint64_t morsel) except -1 nogil:
        cdef Batch batch
        if self.run.is_cancelled():
            return ENOUGH
        batch.columns, batch.count, batch.morsel = columns, count, morsel
        return self.next.push(&batch) if count else MORE

    cdef Heap* fresh_heap(self) except NULL nogil:
        self.scratch.reset()
        return &self.scratch.heap


cdef class Source(Operator):
    def drain(self):
        """Produce morsels until there are none left, or the chain has had enough."""
        cdef int64_t morsel
        cdef int status = MORE
        with nogil:
            while status == MORE and not load_shared(&self.run.closed):
                morsel = NO_MORSEL if self.run.is_cancelled() else self.claim()
                if morsel == NO_MORSEL:
                    break
                status = self.produce(morsel)
                status = max(status, self.end_morsel(morsel))

    cdef int64_t claim(self) except -1 nogil:
        cdef int64_t morsel = fetch_add(&self.run.next_morsel, 1)
        return morsel if morsel < self.morsel_count else NO_MORSEL

    cdef int produce(self, int64_t morsel) except -1 nogil:
        raise NotImplementedError


cdef inline double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


@cython.final
cdef class Meter(Operator):
    """Counts the rows that pass, and the time that the rest of the chain spends on them."""

    cdef readonly uint64_t rows
    cdef readonly double seconds

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef double start = now()
        cdef int status = self.next.push(batch)
        self.seconds += now() - start
        self.rows += batch.count
        return status
