"""Where vectors leave the kernels as Arrow: into a result or a buffer, or into a library call."""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from olap._kernels.arrow_reader cimport Chunks, read_array, rows_of
from olap._kernels.arrow_writer cimport ArrayWriter
from olap._kernels.memory cimport Arena, Budget
from olap._kernels.pipeline cimport MORE, Operator
from olap._kernels.program cimport Step
from olap._kernels.values cimport write_values
from olap._kernels.vector cimport (
    LIST, STRING, Batch, Heap, String, Vector, keep_string, take,
)

import pyarrow as pa

from olap.errors import DataError

cdef size_t BATCH_ROWS = 1 << 17
cdef size_t BATCH_BYTES = 1 << 26
cdef size_t BATCHES_IN_MEMORY = 64  # a batch takes at most one such share of the memory limit


cdef size_t bytes_in(ArrayWriter writer) noexcept nogil:
    cdef size_t size = writer.count * writer.width, index
    if writer.child_pointers.empty():
        return size + writer.extent
    for index in range(writer.child_pointers.size()):
        size += bytes_in(<ArrayWriter>writer.child_pointers[index])
    return size


cdef class Collector(Operator):
    """A sink that calls `deliver(batch, runs, blocks)` with each record batch that it fills.

    `runs` are the (morsel, first row) of the stretches that came from one morsel.
    """

    cdef object schema
    cdef object deliver
    cdef list writers
    cdef vector[void*] pointers
    cdef vector[pair[uint64_t, size_t]] runs
    cdef size_t count

    def __init__(self, schema, deliver, Budget budget not None):
        self.schema = schema
        self.deliver = deliver
        self.writers = [ArrayWriter(arrow_type, budget) for arrow_type in schema.types]
        for writer in self.writers:
            self.pointers.push_back(<void*>writer)

    def finish(self):
        self.flush()

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef size_t size = 0, index
        cdef size_t room = min(BATCH_BYTES, self.run.budget.limit // BATCHES_IN_MEMORY)
        if self.runs.empty() or self.runs.back().first != batch.morsel:
            self.runs.push_back(pair[uint64_t, size_t](batch.morsel, self.count))
        for index in range(self.pointers.size()):
            (<ArrayWriter>self.pointers[index]).append(&batch.columns[index], batch.count, heap)
            size += bytes_in(<ArrayWriter>self.pointers[index])
        self.count += batch.count
        if self.count + 2 * self.run.vector_size > BATCH_ROWS or size > room:
            self.flush()
        return MORE

    cdef int flush(self) except -1 with gil:
        cdef ArrayWriter writer
        cdef list blocks = []
        if self.count == 0:
            return 0
        arrays = [writer.seal(blocks) for writer in self.writers]
        if arrays:
            batch = pa.RecordBatch.from_arrays(arrays, schema=self.schema)
        else:
            batch = pa.record_batch([pa.nulls(self.count)], ["rows"]).select([])
        runs = self.runs
        self.runs.clear()
        self.count = 0
        self.deliver(batch, runs, blocks)
        return 0


@cython.final
cdef class StreamCollector(Collector):
    """A Collector that holds nothing back past a morsel's end, and then calls `on_end(morsel)`."""

    cdef object on_end

    def __init__(self, schema, deliver, on_end, budget):
        Collector.__init__(self, schema, deliver, budget)
        self.on_end = on_end

    cdef int end_morsel(self, uint64_t morsel) except -1 nogil:
        self.flush()
        with gil:
            self.on_end(morsel)
        return 0


def array_of_value(value, sql_type, arrow_type, Budget budget not None):
    """An Arrow array of one value, in the physical form of literals. Its memory is not counted."""
    cdef Arena arena = Arena(budget)
    cdef ArrayWriter writer = ArrayWriter(arrow_type, budget)
    cdef Vector vector
    cdef list blocks = []
    write_values(&vector, [value], sql_type, &arena.heap)
    writer.append(&vector, 1, &arena.heap)
    array = writer.seal(blocks)
    for block in blocks:
        block.hand_over()
    return array


cdef int detach(Vector* vector, size_t count, Heap* heap) except -1 nogil:
    """Copy to `heap` all that a freshly read vector shares with its Arrow array."""
    cdef size_t size = count * vector.width, index
    vector.data = memcpy(take(heap, size), vector.data, size)
    for index in range(count if vector.physical == STRING else 0):
        keep_string(<String*>vector.data + index, heap)
    for index in range(vector.child_count):
        detach(
            &vector.children[index], vector.element_count if vector.physical == LIST else count,
            heap,
        )
    return 0


@cython.final
cdef class LibraryCall(Step):
    """Calls a Python function that takes Arrow arrays and returns one."""

    cdef object function
    cdef list arguments  # (register, Arrow type)
    cdef object sql_type
    cdef Budget budget

    def __init__(self, function, arguments, sql_type, Budget budget not None):
        self.function = function
        self.arguments = list(arguments)
        self.sql_type = sql_type
        self.budget = budget

    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        with gil:
            return self.call(out, registers, count, heap)

    cdef int call(self, Vector* out, const Vector* registers, size_t count, Heap* heap) except -1:
        cdef ArrayWriter writer
        cdef size_t register
        arrays = []
        for register, arrow_type in self.arguments:
            writer = ArrayWriter(arrow_type, self.budget)
            with nogil:
                writer.append(&registers[register], count, heap)
            arrays.append(writer.seal([]))
        try:
            result = self.function(*arrays)
        except pa.ArrowInvalid as error:
            raise DataError(str(error)) from None
        if <size_t>len(result) != count:
            raise DataError(f"a function returned {len(result)} values for {count} rows")
        cdef Chunks chunks = Chunks(
            pa.record_batch([result], ["result"]), [self.sql_type], self.budget
        )
        with nogil:
            read_array(
                out, chunks.formats, chunks.batches[0].children[0], rows_of(0, NULL, count), heap
            )
            detach(out, count, heap)
        return 0
