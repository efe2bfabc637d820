"""Turn lists into rows, a vector at a time however long the lists are."""

cimport cython
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memset
from libcpp.vector cimport vector

from olap._kernels.memory cimport Arena
from olap._kernels.pipeline cimport ENOUGH, MORE, Operator, take_columns
from olap._kernels.program cimport Program
from olap._kernels.vector cimport INT64, Batch, Heap, ListEntry, Vector, gather, spread, take


# Rows to emit: for each, the input row and the place in its lists.
cdef struct Places:
    uint32_t* rows
    uint32_t* positions
    size_t count


cdef inline uint32_t length_at(const Vector* lists, size_t row) noexcept nogil:
    if lists.valid != NULL and not lists.valid[row]:
        return 0
    return (<const ListEntry*>lists.data)[row].length


cdef int read_elements(Vector* out, const Vector* lists, Places places, Heap* heap) except -1 nogil:
    """NULL where a list has ended."""
    cdef const ListEntry* entries = <const ListEntry*>lists.data
    cdef uint32_t* elements = <uint32_t*>take(heap, places.count * sizeof(uint32_t))
    cdef uint32_t* targets = <uint32_t*>take(heap, places.count * sizeof(uint32_t))
    cdef size_t found = 0, index
    for index in range(places.count):
        elements[found] = entries[places.rows[index]].offset + places.positions[index]
        targets[found] = index
        found += places.positions[index] < length_at(lists, places.rows[index])
    gather(out, lists.children, elements, found, heap)
    return 0 if found == places.count else spread(out, out, targets, found, places.count, heap)


cdef int count_from_one(Vector* out, Places places, Heap* heap) except -1 nogil:
    cdef int64_t* ordinals = <int64_t*>take(heap, places.count * sizeof(int64_t))
    cdef size_t index
    for index in range(places.count):
        ordinals[index] = <int64_t>places.positions[index] + 1
    memset(out, 0, sizeof(Vector))
    out.physical, out.width, out.data = INT64, sizeof(int64_t), ordinals
    return 0


@cython.final
cdef class Unnest(Operator):
    """Emits the `kept` input columns, an element of each of `lists`, and their ordinal."""

    cdef vector[size_t] kept
    cdef Program lists
    cdef Arena output_scratch

    def __init__(self, kept, Program lists not None):
        self.kept, self.lists = kept, lists

    def attach(self, run, next):
        Operator.attach(self, run, next)
        self.output_scratch = Arena(run.budget)

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* lists = self.lists.run(batch.columns, NULL, batch.count, heap)
        cdef size_t room = self.run.vector_size, row, index, longest, done, step
        cdef Places places
        places.rows = <uint32_t*>take(heap, room * sizeof(uint32_t))
        places.positions = <uint32_t*>take(heap, room * sizeof(uint32_t))
        places.count = 0
        for row in range(batch.count):
            longest = done = 0
            for index in range(self.lists.outputs.size()):
                longest = max(longest, <size_t>length_at(&lists[index], row))
            while done < longest:
                step = min(longest - done, room - places.count)
                for index in range(step):
                    places.rows[places.count + index] = row
                    places.positions[places.count + index] = done + index
                places.count += step
                done += step
                if places.count == room:
                    if self.emit_places(batch, lists, places) == ENOUGH:
                        return ENOUGH
                    places.count = 0
        return self.emit_places(batch, lists, places) if places.count else MORE

    cdef int emit_places(
        self, const Batch* batch, const Vector* lists, Places places
    ) except -1 nogil:
        cdef Heap* heap = &self.output_scratch.heap
        cdef size_t width = self.kept.size(), list_count = self.lists.outputs.size(), index
        self.output_scratch.reset()
        cdef Vector* columns = take_columns(heap, width + list_count + 1)
        for index in range(width):
            gather(
                &columns[index], &batch.columns[self.kept[index]], places.rows, places.count, heap
            )
        for index in range(list_count):
            read_elements(&columns[width + index], &lists[index], places, heap)
        count_from_one(&columns[width + list_count], places, heap)
        return self.emit(columns, places.count, batch.morsel)
