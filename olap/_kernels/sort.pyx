"""Sort and top-N. Each worker sorts a run, and the next pipeline merges the runs by key range.

A sort is stable: a run keeps the order of its ties, and a row's header holds the number of its
morsel, which settles ties between runs.
"""

cimport cython
from libc.stdint cimport UINT64_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from olap._kernels.atomics cimport prefetch
from olap._kernels.cutoff cimport Cutoff
from olap._kernels.memory cimport Arena, Block, Budget
from olap._kernels.ordering cimport Direction, encode_sort_keys, rank_roughly
from olap._kernels.pipeline cimport ENOUGH, MORE, Operator, Source, take_columns
from olap._kernels.program cimport Program
from olap._kernels.rows cimport Keys, RowLayout, Span, point_to, store_field
from olap._kernels.sort_entries cimport Entry, key_of, key_word, sort_entries
from olap._kernels.vector cimport (
    STRING, Batch, Heap, String, Vector, compare_strings, gather, keep_string, load, store, take,
    take_bytes,
)

cdef size_t VECTORS_PER_MORSEL = 32
# A row is fetched twice this many entries ahead, and then the bytes of its key.
cdef int64_t LOOKAHEAD = 8


cdef struct Run:
    Entry* next
    Entry* end


cdef inline bint precedes(Entry a, Entry b) noexcept nogil:
    if a.prefix != b.prefix:
        return a.prefix < b.prefix
    cdef int order = compare_strings(key_of(a.row), key_of(b.row))
    return order < 0 if order else load[uint64_t](a.row) < load[uint64_t](b.row)


@cython.final
cdef class SortedRuns:
    """What the workers of a sort share.

    The layout's one key is a BLOB. `directions` are (descending, nulls first, nullable).
    """

    cdef RowLayout layout
    cdef Budget budget
    cdef vector[Direction] directions
    cdef vector[Run] runs
    cdef list rows
    cdef list strings
    cdef vector[Entry] splitters

    def __init__(self, RowLayout layout not None, directions, Budget budget not None):
        self.layout, self.budget, self.rows, self.strings = layout, budget, [], []
        for descending, nulls_first, nullable in directions:
            self.directions.push_back(Direction(descending, nulls_first, nullable))

    def close(self, size_t vector_size):
        """Called when all runs are sorted. Returns the number of key ranges to merge."""
        cdef size_t step = vector_size * VECTORS_PER_MORSEL, index
        for run in self.runs:
            for index in range(1, <size_t>(run.end - run.next) // step + 1):
                self.splitters.push_back(run.next[index * step - 1])
        sort(self.splitters.begin(), self.splitters.end(), precedes)
        return self.splitters.size() + 1

    def range_starts(self):
        """How many rows come before each range, and then how many there are."""
        cdef Entry splitter
        cdef Run run
        starts = [0]
        for splitter in self.splitters:
            starts.append(sum([first_not_before(run, splitter) - run.next for run in self.runs]))
        return [*starts, sum([run.end - run.next for run in self.runs])]

    def keep_only_strings(self):
        """Free the rows, once they are all read."""
        self.runs.clear()
        self.rows.clear()


cdef class Sort(Operator):
    """A sink, of a sort's n-th `pipeline`. `payload` computes the columns to carry."""

    cdef SortedRuns shared
    cdef Program keys
    cdef Program payload
    cdef Arena rows
    cdef Arena strings
    cdef Block entries
    cdef Block spare
    cdef size_t count
    cdef uint64_t first_morsel

    def __init__(
        self, SortedRuns shared not None, Program keys not None, Program payload not None,
        uint64_t pipeline=0,
    ):
        self.shared, self.keys, self.payload = shared, keys, payload
        self.first_morsel = pipeline << 48
        self.rows, self.strings = Arena(shared.budget), Arena(shared.budget)
        self.entries, self.spare = Block(shared.budget), Block(shared.budget)

    def finish(self):
        if self.count == 0:
            return
        with nogil:
            self.sort()
        self.spare.release()
        self.shared.rows += [self.rows, self.entries]
        self.shared.strings.append(self.strings)
        self.shared.runs.push_back(
            Run(<Entry*>self.entries.data, <Entry*>self.entries.data + self.count)
        )

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* keys = self.keys.run(batch.columns, NULL, batch.count, heap)
        cdef Vector* payload = self.payload.run(batch.columns, NULL, batch.count, heap)
        cdef char** rows = self.store(keys, payload, batch.count, heap)
        cdef uint64_t morsel = self.first_morsel + batch.morsel
        cdef size_t index
        for index in range(batch.count):
            store[uint64_t](rows[index], morsel)
        return MORE

    cdef char** store(
        self, const Vector* keys, const Vector* payload, size_t count, Heap* heap
    ) except NULL nogil:
        cdef vector[Direction]* directions = &self.shared.directions
        cdef size_t row_size = self.shared.layout.size, index
        cdef String* encoded = <String*>take(heap, count * sizeof(String))
        cdef char** rows = point_to(
            Span(take_bytes(&self.rows.heap, count * row_size), count), row_size, heap
        )
        cdef Keys key = Keys(NULL, <const String**>&encoded, 0, 1, False)
        encode_sort_keys(encoded, keys, directions.data(), directions.size(), count, heap)
        self.shared.layout.store_keys(rows, &key, count, &self.strings.heap)
        self.shared.layout.store_payload(rows, payload, count, &self.strings.heap)
        self.entries.reserve((self.count + count) * sizeof(Entry), self.count * sizeof(Entry))
        cdef Entry* entries = <Entry*>self.entries.data + self.count
        for index in range(count):
            entries[index] = Entry(key_word(&encoded[index], 0), rows[index])
        self.count += count
        return rows

    cdef int sort(self) except -1 nogil:
        self.spare.reserve(self.count * sizeof(Entry), 0)
        sort_entries(
            <Entry*>self.entries.data, <Entry*>self.spare.data, self.count,
            &self.run.cancellation.raised,
        )
        return 0


@cython.final
cdef class TopN(Sort):
    """Keeps few more than `limit` rows. One cheap look at the first key turns most rows away.

    A row's header holds its rough rank.
    """

    cdef size_t limit
    cdef uint64_t cutoff  # the rough rank of the last row that is kept
    cdef Cutoff shared_cutoff
    cdef bint is_full
    cdef size_t kept_bytes

    def __init__(self, shared, keys, payload, size_t limit, Cutoff cutoff not None):
        Sort.__init__(self, shared, keys, payload, 0)
        self.limit, self.shared_cutoff = limit, cutoff
        self.cutoff = UINT64_MAX

    cdef int sort(self) except -1 nogil:
        Sort.sort(self)
        self.count = min(self.count, self.limit)
        return 0

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef size_t count = batch.count, key_count = self.shared.directions.size(), index
        cdef Vector* keys = self.keys.run(batch.columns, NULL, count, heap)
        cdef uint64_t* ranks = <uint64_t*>take(heap, count * sizeof(uint64_t))
        cdef uint32_t* rows = <uint32_t*>take(heap, count * sizeof(uint32_t))
        cdef bint is_exact = rank_roughly(ranks, keys, self.shared.directions[0], count)
        cdef uint64_t cutoff = self.cutoff
        cdef size_t kept = 0
        if self.is_full and is_exact and key_count == 1:
            # A tie would come after the rows that are kept.
            if cutoff == 0:
                return MORE
            cutoff -= 1
        cutoff = min(cutoff, self.shared_cutoff.rank)
        for index in range(count):
            if ranks[index] <= cutoff:
                rows[kept], ranks[kept] = index, ranks[index]
                kept += 1
        if kept == 0:
            return MORE
        for index in range(key_count):
            gather(&keys[index], &keys[index], rows, kept, heap)
        store_field(
            self.store(keys, self.payload.run(batch.columns, rows, kept, heap), kept, heap), 0,
            ranks, 8, kept,
        )
        if self.count >= self.limit and (not self.is_full or self.count // 2 >= self.limit + 64):
            self.shrink()
        return MORE

    cdef int shrink(self) except -1 nogil:
        self.sort()
        self.is_full = True
        self.cutoff = (<uint64_t*>(<Entry*>self.entries.data)[self.count - 1].row)[0]
        self.shared_cutoff.lower(self.cutoff)
        if self.rows.size + self.strings.size > (1 << 20) + 4 * self.kept_bytes:
            self.move_rows()
        return 0

    cdef int move_rows(self) except -1 with gil:
        """Copy the rows that are kept, and free those that have dropped out."""
        cdef RowLayout layout = self.shared.layout
        cdef Arena rows = Arena(self.shared.budget), strings = Arena(self.shared.budget)
        cdef Entry* entries = <Entry*>self.entries.data
        cdef size_t index, field
        with nogil:
            for index in range(self.count):
                entries[index].row = <char*>memcpy(
                    take_bytes(&rows.heap, layout.size), entries[index].row, layout.size
                )
                for field in range(layout.fields.size()):
                    if layout.fields[field].like.physical == STRING:
                        keep_string(
                            <String*>(entries[index].row + layout.fields[field].offset),
                            &strings.heap,
                        )
        self.rows, self.strings = rows, strings
        self.kept_bytes = rows.size + strings.size
        return 0


cdef Entry* first_not_before(Run run, Entry bound) noexcept nogil:
    cdef Entry* middle
    while run.next < run.end:
        middle = run.next + (run.end - run.next) // 2
        if precedes(middle[0], bound):
            run.next = middle + 1
        else:
            run.end = middle
    return run.next


cdef inline void sift_down(Run* heap, size_t size, size_t place) noexcept nogil:
    cdef Run run = heap[place]
    cdef size_t child = 2 * place + 1
    while child < size:
        child += child + 1 < size and precedes(heap[child + 1].next[0], heap[child].next[0])
        if not precedes(heap[child].next[0], run.next[0]):
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = run


@cython.final
cdef class SortedScan(Source):
    """Emits the rows of closed runs, in order, from `first_field` on. Field 0 is the key."""

    cdef SortedRuns shared
    cdef size_t first_field
    cdef vector[Run] pending  # a min-heap by each run's next entry

    def __init__(self, SortedRuns shared not None, size_t first_field=1):
        self.shared, self.first_field = shared, first_field
        self.morsel_count = shared.splitters.size() + 1

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef size_t width = self.shared.layout.fields.size() - self.first_field, count, index
        cdef Heap* heap
        cdef Vector* columns
        cdef char** rows
        self.open_range(morsel)
        while not self.pending.empty():
            heap = self.fresh_heap()
            rows = <char**>take(heap, self.run.vector_size * sizeof(char*))
            count = self.merge(rows, self.run.vector_size)
            columns = take_columns(heap, width)
            for index in range(width):
                self.shared.layout.load(
                    &columns[index], self.first_field + index, rows, count, heap
                )
            if self.emit(columns, count, morsel) == ENOUGH:
                return ENOUGH
        return MORE

    cdef int open_range(self, int64_t morsel) except -1 nogil:
        cdef size_t index
        cdef Run run
        self.pending.clear()
        for index in range(self.shared.runs.size()):
            run = self.shared.runs[index]
            if morsel + 1 < self.morsel_count:
                run.end = first_not_before(run, self.shared.splitters[morsel])
            if morsel > 0:
                run.next = first_not_before(run, self.shared.splitters[morsel - 1])
            if run.next < run.end:
                self.pending.push_back(run)
        index = self.pending.size()
        while index > 0:
            index -= 1
            sift_down(self.pending.data(), self.pending.size(), index)
        return 0

    cdef size_t merge(self, char** rows, size_t room) noexcept nogil:
        cdef Run* runs = self.pending.data()
        cdef size_t count = 0
        while count < room and not self.pending.empty():
            rows[count] = runs[0].next.row
            count += 1
            runs[0].next += 1
            if runs[0].end - runs[0].next > 2 * LOOKAHEAD:
                prefetch(runs[0].next[2 * LOOKAHEAD].row)
                prefetch(runs[0].next[2 * LOOKAHEAD].row + self.shared.layout.size - 1)
                prefetch(key_of(runs[0].next[LOOKAHEAD].row).pointer)
            if runs[0].next == runs[0].end:
                runs[0] = self.pending.back()
                self.pending.pop_back()
            sift_down(runs, self.pending.size(), 0)
        return count
