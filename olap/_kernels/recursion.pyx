"""The rows of a recursive CTE from round to round, and the loop that runs the rounds.

Invariant: what a round reads does not change while it runs. Its own rows wait in `pending` until
`advance`. They own all their strings, since whatever else a round makes may die with it.
"""

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

from olap._kernels.groups cimport Groups
from olap._kernels.memory cimport Arena, Block, Budget
from olap._kernels.pipeline cimport ENOUGH, MORE, Operator, Source, take_columns
from olap._kernels.program cimport Program
from olap._kernels.rows cimport Field, RowLayout, store_field
from olap._kernels.vector cimport (
    STRING, Batch, Heap, String, Vector, keep_string, strings_equal, take, take_bytes,
)

cdef size_t VECTORS_PER_MORSEL = 4


@cython.final
cdef class RowList:
    """Rows of one layout, in the order in which they came."""

    cdef RowLayout layout
    cdef Arena arena
    cdef Arena strings
    cdef Block pointers
    cdef size_t count

    def __init__(self, RowLayout layout not None, Budget budget not None):
        self.layout = layout
        self.arena, self.strings, self.pointers = Arena(budget), Arena(budget), Block(budget)

    def morsels(self, size_t vector_size):
        cdef size_t size = vector_size * VECTORS_PER_MORSEL
        return (self.count + size - 1) // size

    cdef inline char** rows(self) noexcept nogil:
        return <char**>self.pointers.data

    cdef char** extend(self, size_t count) except NULL nogil:
        """Room for `count` more rows."""
        cdef char* first = take_bytes(&self.arena.heap, count * self.layout.size)
        cdef size_t index
        self.pointers.reserve((self.count + count) * sizeof(char*), self.count * sizeof(char*))
        cdef char** added = self.rows() + self.count
        for index in range(count):
            added[index] = first + index * self.layout.size
        self.count += count
        return added

    cdef char** append(self, Vector* columns, size_t count) except NULL nogil:
        cdef char** added = self.extend(count)
        cdef size_t index
        for index in range(self.layout.fields.size()):
            columns[index].lasting = False
        self.layout.store_payload(added, columns, count, &self.strings.heap)
        return added

    cdef int copy(self, size_t place, const char* source) except -1 nogil:
        cdef char* row = <char*>memcpy(self.rows()[place], source, self.layout.size)
        cdef size_t index
        for index in range(self.layout.fields.size()):
            if self.layout.fields[index].like.physical == STRING:
                keep_string(<String*>(row + self.layout.fields[index].offset), &self.strings.heap)
        return 0

    cdef bint holds(self, size_t place, const char* other) noexcept nogil:
        """Whether a row has the same values as another. All fields are nullable."""
        cdef const char* row = self.rows()[place]
        cdef const Field* field
        cdef size_t index
        for index in range(self.layout.fields.size()):
            field = &self.layout.fields[index]
            if field.like.physical == STRING:
                if not strings_equal(
                    <const String*>(row + field.offset), <const String*>(other + field.offset)
                ):
                    return False
            elif row[field.null_offset] != other[field.null_offset]:
                return False
            elif not row[field.null_offset]:
                if memcmp(row + field.offset, other + field.offset, field.like.width):
                    return False
        return True

    cdef int replace_with(self, RowList other) except -1 nogil:
        """Drop all rows and take `other`'s, which gets this list's memory to use again."""
        swap_arenas(self.arena, other.arena)
        swap_arenas(self.strings, other.strings)
        self.pointers.data, other.pointers.data = other.pointers.data, self.pointers.data
        self.pointers.capacity, other.pointers.capacity = (
            other.pointers.capacity, self.pointers.capacity
        )
        self.count, other.count = other.count, 0
        other.arena.reset()
        return other.strings.reset()


cdef inline void swap_arenas(Arena a, Arena b) noexcept nogil:
    a.slab, b.slab = b.slab, a.slab
    a.size, b.size = b.size, a.size
    a.heap.next, b.heap.next = b.heap.next, a.heap.next
    a.heap.end, b.heap.end = b.heap.end, a.heap.end


cdef class Rounds:
    """Used itself, it keeps every row: UNION ALL.

    `working` has the rows of the last round. `result` has those of all, if `keep_result` is called.
    """

    cdef readonly RowList working
    cdef readonly RowList result
    cdef RowList pending
    cdef bint keeps_result
    cdef mutex lock  # over `add`

    def __init__(self, RowLayout layout not None, Budget budget not None):
        self.working, self.result = RowList(layout, budget), RowList(layout, budget)
        self.pending = RowList(layout, budget)

    def keep_result(self):
        self.keeps_result = True

    cdef int add(
        self, const Batch* batch, const Vector* keys, Program values, Heap* heap
    ) except -1 nogil:
        self.pending.append(values.run(batch.columns, NULL, batch.count, heap), batch.count)
        return 0

    cdef int advance(self) except -1 nogil:
        cdef size_t first = self.result.count, index
        if self.keeps_result:
            self.result.extend(self.pending.count)
            for index in range(self.pending.count):
                self.result.copy(first + index, self.pending.rows()[index])
        return self.working.replace_with(self.pending)


cdef class IndexedRounds(Rounds):
    """Numbers the keys that it has seen from 1, in the state of each key's group."""

    cdef Groups seen
    cdef size_t key_count

    def __init__(self, layout, RowLayout key_layout not None, Budget budget not None):
        Rounds.__init__(self, layout, budget)
        self.seen = Groups(key_layout, sizeof(uint64_t), budget)
        self.seen.unbounded = True

    cdef uint64_t* number(self, const Vector* keys, size_t count, Heap* heap) except NULL nogil:
        """For each row, how many other keys came before its own."""
        cdef char** groups = self.seen.find_columns(keys, count, heap)
        cdef uint64_t* numbers = <uint64_t*>take(heap, count * sizeof(uint64_t))
        cdef uint64_t* state
        cdef size_t index
        for index in range(count):
            state = <uint64_t*>(groups[index] + self.seen.layout.size)
            if state[0] == 0:
                self.key_count += 1
                state[0] = self.key_count
            numbers[index] = state[0] - 1
        return numbers


@cython.final
cdef class DistinctRounds(IndexedRounds):
    """Drops a row whose key was seen before: UNION."""

    cdef int add(
        self, const Batch* batch, const Vector* keys, Program values, Heap* heap
    ) except -1 nogil:
        cdef size_t known = self.key_count, count = 0, index
        cdef uint64_t* numbers = self.number(keys, batch.count, heap)
        cdef uint32_t* rows = <uint32_t*>take(heap, batch.count * sizeof(uint32_t))
        for index in range(batch.count):
            rows[count] = index
            count += numbers[index] == known + count
        if count:
            self.pending.append(values.run(batch.columns, rows, count, heap), count)
        return 0


cdef class KeyedRounds(IndexedRounds):
    """A row replaces the result's row of the same key, whose place is in its header: USING KEY."""

    cdef Block latest  # for each key, its last row in `pending`

    def __init__(self, layout, key_layout, Budget budget not None):
        IndexedRounds.__init__(self, layout, key_layout, budget)
        self.latest = Block(budget)

    cdef int add(
        self, const Batch* batch, const Vector* keys, Program values, Heap* heap
    ) except -1 nogil:
        cdef size_t known = self.key_count, count = batch.count, index
        cdef uint64_t* places = self.number(keys, count, heap)
        cdef char** rows = self.pending.append(values.run(batch.columns, NULL, count, heap), count)
        store_field(rows, 0, places, sizeof(uint64_t), count)
        self.latest.reserve(self.key_count * sizeof(char*), known * sizeof(char*))
        for index in range(count):
            (<char**>self.latest.data)[places[index]] = rows[index]
        return 0

    cdef bint passes_on(self, bint is_change) noexcept nogil:
        return True

    cdef int advance(self) except -1 nogil:
        cdef char** rows = self.pending.rows()
        cdef size_t known = self.result.count, kept = 0, index, place
        cdef bint is_change
        self.result.extend(self.key_count - known)
        for index in range(self.pending.count):
            place = (<uint64_t*>rows[index])[0]
            is_change = (<char**>self.latest.data)[place] == rows[index] and (
                place >= known or not self.result.holds(place, rows[index])
            )
            if is_change:
                self.result.copy(place, rows[index])
            rows[kept] = rows[index]
            kept += self.passes_on(is_change)
        self.pending.count = kept
        return self.working.replace_with(self.pending)


@cython.final
cdef class ChangingRounds(KeyedRounds):
    """The next round gets only the rows that changed the result: USING KEY with UNION."""

    cdef bint passes_on(self, bint is_change) noexcept nogil:
        return is_change


@cython.final
cdef class RoundSink(Operator):
    """`keys` computes what tells rows apart, and `values` the fields of a row."""

    cdef Rounds rounds
    cdef Program keys
    cdef Program values

    def __init__(self, Rounds rounds not None, Program keys not None, Program values not None):
        self.rounds, self.keys, self.values = rounds, keys, values

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* keys = self.keys.run(batch.columns, NULL, batch.count, heap)
        cdef size_t index
        for index in range(self.keys.outputs.size()):
            keys[index].lasting = False
        self.rounds.lock.lock()
        try:
            self.rounds.add(batch, keys, self.values, heap)
        finally:
            self.rounds.lock.unlock()
        return MORE


cdef class RowScan(Source):
    """Emits some `fields` of a list's rows."""

    cdef RowList rows
    cdef vector[size_t] fields

    def __init__(self, RowList rows not None, fields):
        self.rows, self.fields = rows, fields

    def attach(self, run, next):
        Source.attach(self, run, next)
        self.morsel_count = self.rows.morsels(run.vector_size)

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef size_t size = self.run.vector_size * VECTORS_PER_MORSEL
        return self.emit_rows(morsel * size, min((morsel + 1) * size, self.rows.count), morsel)

    cdef int emit_rows(self, size_t start, size_t stop, int64_t morsel) except -1 nogil:
        cdef size_t count, index
        cdef Heap* heap
        cdef Vector* columns
        while start < stop:
            count = min(self.run.vector_size, stop - start)
            heap = self.fresh_heap()
            columns = take_columns(heap, self.fields.size())
            for index in range(self.fields.size()):
                self.rows.layout.load(
                    &columns[index], self.fields[index], self.rows.rows() + start, count, heap
                )
                columns[index].lasting = False
            if self.emit(columns, count, morsel) == ENOUGH:
                return ENOUGH
            start += count
        return MORE


@cython.final
cdef class RecursionScan(RowScan):
    """Runs the rounds, as its pipeline's one morsel, for as long as more rows are wanted.

    If `rows` are the working rows it emits them round by round, and else at the end. `run_round()`
    runs the step on any number of threads. For a round of few rows it is spared if there are
    `chains`: the attached RowScans of all the step's pipelines.
    """

    cdef Rounds rounds
    cdef object run_round
    cdef list chains
    cdef vector[void*] chain_pointers

    def __init__(self, Rounds rounds not None, rows, fields, run_round, chains):
        cdef RowScan chain
        RowScan.__init__(self, rows, fields)
        self.rounds, self.run_round, self.chains = rounds, run_round, list(chains)
        for chain in self.chains:
            self.chain_pointers.push_back(<void*>chain)

    def attach(self, run, next):
        Source.attach(self, run, next)
        self.morsel_count = 1

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef bint streams = self.rows is self.rounds.working
        self.rounds.advance()
        # The step runs once even after an empty start, as an aggregate in it may still give a row.
        while True:
            if streams and self.emit_rows(0, self.rows.count, morsel) == ENOUGH:
                return ENOUGH
            self.step()
            if self.run.is_cancelled():
                return ENOUGH
            self.rounds.advance()
            if self.rounds.working.count == 0:
                return self.emit_rows(0, self.rows.count, morsel)

    cdef int step(self) except -1 nogil:
        cdef size_t few = self.run.vector_size * VECTORS_PER_MORSEL, index
        cdef void* chain
        if self.chain_pointers.empty() or self.rounds.working.count > few:
            with gil:
                self.run_round()
            return 0
        for index in range(self.chain_pointers.size()):
            chain = self.chain_pointers[index]
            (<RowScan>chain).emit_rows(0, (<RowScan>chain).rows.count, 0)
        return 0
