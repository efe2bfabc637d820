"""Sort and top-N. Each worker sorts a run, and the next pipeline merges the runs by key range.

A sort is stable: a run keeps the order of its ties, and a row's header holds the number of its
morsel, which settles ties between runs. When memory is short, runs go to disk (`sort_runs.pyx`),
and once one has, all do.
"""

cimport cython
from libc.stdint cimport UINT64_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from olap._kernels.atomics cimport fetch_add, load_shared, prefetch
from olap._kernels.compiled.comparators cimport Comparator
from olap._kernels.cutoff cimport Cutoff
from olap._kernels.memory cimport Arena, Block, Budget
from olap._kernels.ordering cimport Direction, encode_sort_keys, rank_roughly
from olap._kernels.pipeline cimport ENOUGH, MORE, Operator, Signal, Source, take_columns
from olap._kernels.program cimport Program
from olap._kernels.rows cimport Keys, RowLayout, Span, point_to, store_field
from olap._kernels.sort_entries cimport Entry, key_of, key_word, sort_entries
from olap._kernels.sort_runs cimport Merger, SpilledRun, SpilledRuns
from olap._kernels.spill cimport RowSpiller, SpillFile
from olap._kernels.vector cimport (
    STRING, Batch, Heap, String, Vector, compare_strings, gather, keep_string, load, make_string,
    store, string_bytes, take, take_bytes,
)

cdef size_t VECTORS_PER_MORSEL = 32
# A row is fetched twice this many entries ahead, and then the bytes of its key.
cdef int64_t LOOKAHEAD = 8
cdef size_t CHUNKS_PER_WRITE = 8
# A top-N copies the rows that it keeps only while they take less than this share of the limit.
cdef double MOVABLE = 1 / 16.0


cdef struct Run:
    Entry* next
    Entry* end


cdef inline bint precedes(Entry a, Entry b) noexcept nogil:
    if a.prefix != b.prefix:
        return a.prefix < b.prefix
    cdef int order = compare_strings(key_of(a.row), key_of(b.row))
    return order < 0 if order else load[uint64_t](a.row) < load[uint64_t](b.row)


cdef bint borrow_keys(String* keys, const String* texts, size_t count) noexcept nogil:
    """Drop the zero that ends each key. Returns whether all are then the texts, with no escape."""
    cdef bint all_plain = True
    cdef size_t index
    for index in range(count):
        if keys[index].length == texts[index].length + 1:
            keys[index] = texts[index]
        else:
            keys[index] = make_string(string_bytes(&keys[index]), keys[index].length - 1)
            all_plain = False
    return all_plain


@cython.final
@cython.no_gc
cdef class HeldRun:
    """The rows of a run in memory. It is charged ahead for what they are yet to need."""

    cdef Budget budget
    cdef Arena rows
    cdef Arena strings
    cdef Block entries
    cdef size_t count
    cdef size_t listed  # the rows that have an entry
    cdef vector[Span] unlisted
    cdef size_t charged
    cdef SpilledRun on_disk  # its place among the runs, once it is sorted

    def __cinit__(self, Budget budget not None):
        self.budget, self.entries = budget, Block(budget)
        self.rows, self.strings = Arena(budget), Arena(budget)

    def __dealloc__(self):
        self.budget.refund(self.charged)

    cdef inline size_t size(self) noexcept nogil:
        return self.rows.size + self.strings.size + self.entries.capacity + self.charged

    cdef int charge_ahead(self, size_t size) except -1 nogil:
        """In place of what it was charged before."""
        if size > self.charged:
            self.budget.charge(size - self.charged)
        else:
            self.budget.refund(self.charged - size)
        self.charged = size
        return 0

    cdef int sort(
        self, Block spare, size_t row_size, const int64_t* cancelled, size_t unwritten
    ) except -1 nogil:
        cdef size_t index
        cdef char* row
        self.charge_ahead(0)
        if self.entries.capacity < self.count * sizeof(Entry):
            spare.reserve(self.count * sizeof(Entry), 0)
            memcpy(spare.data, self.entries.data, self.listed * sizeof(Entry))
            self.entries.take_over(spare)
        cdef Entry* entry = <Entry*>self.entries.data + self.listed
        for span in self.unlisted:
            if load_shared(cancelled):
                self.count = entry - <Entry*>self.entries.data
                break
            for index in range(span.count):
                row = span.first + index * row_size
                entry[index] = Entry(key_word(key_of(row), 0), row)
            entry += span.count
        self.unlisted.clear()
        self.listed = self.count
        spare.reserve(self.count * sizeof(Entry), 0)
        sort_entries(<Entry*>self.entries.data, <Entry*>spare.data, self.count, cancelled, unwritten)
        return 0

    cdef int write(self, RowSpiller spiller, size_t chunk_size, Signal stop) except -1 nogil:
        """The entries are used up."""
        cdef char** rows = <char**>self.entries.data
        cdef size_t step = CHUNKS_PER_WRITE * chunk_size // spiller.row_size + 1, first = 0, index
        for index in range(self.count):
            rows[index] = (<Entry*>self.entries.data)[index].row
        while first < self.count and not load_shared(&stop.raised):
            self.on_disk.write(spiller, rows + first, min(step, self.count - first), chunk_size)
            first += step
        return 0


@cython.final
cdef class SortedRuns:
    """What the workers of a sort share.

    The layout's one key is a BLOB. `directions` are (descending, nulls first, nullable). A reader
    of runs in memory will take `reader_bytes` more for each row.
    """

    cdef RowLayout layout
    cdef Budget budget
    cdef vector[Direction] directions
    cdef size_t reader_bytes
    cdef bint borrows_text
    cdef readonly SpilledRuns spilled
    cdef readonly bint is_spilled
    cdef readonly Signal cancellation
    cdef list held
    cdef int64_t held_size
    cdef int64_t workers  # that still take rows
    cdef list strings
    cdef vector[Run] runs
    cdef vector[Entry] splitters
    cdef int64_t ranges_read

    def __init__(
        self, RowLayout layout not None, directions, SpillFile file not None, size_t reader_bytes=0
    ):
        self.layout, self.budget, self.held, self.strings = layout, file.budget, [], []
        self.spilled, self.reader_bytes = SpilledRuns(layout, file), reader_bytes
        self.cancellation = Signal()
        for descending, nulls_first, nullable in directions:
            self.directions.push_back(Direction(descending, nulls_first, nullable))

    def borrow_text(self):
        """For a reader that does not look at the keys: let a lone, rising text be its own key."""
        if self.directions.size() == 1:
            self.borrows_text = not (self.directions[0].descending or self.directions[0].nullable)

    cdef int add(self, HeldRun run) except -1:
        run.on_disk = SpilledRun()
        self.spilled.runs.append(run.on_disk)
        self.held.append(run)
        fetch_add(&self.held_size, run.size())
        return 0

    def spill(self):
        """Write out the runs that are sorted. Any number of threads may share the work."""
        cdef RowSpiller spiller = RowSpiller(self.spilled.file, self.layout, self.layout.size)
        cdef Signal cancellation = self.cancellation
        cdef HeldRun run
        self.is_spilled = True
        while self.held:
            run = self.held.pop()
            fetch_add(&self.held_size, -<int64_t>run.size())
            with nogil:
                run.write(spiller, self.spilled.chunk_size, cancellation)

    def close(self, size_t vector_size):
        """Called when all runs are sorted, in memory. Returns the number of key ranges to merge."""
        cdef size_t step = vector_size * VECTORS_PER_MORSEL, index
        cdef HeldRun held
        for held in self.held:
            held.charge_ahead(0)
            self.strings.append(held.strings)
            self.runs.push_back(
                Run(<Entry*>held.entries.data, <Entry*>held.entries.data + held.count)
            )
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

    cdef int end_range(self) except -1 nogil:
        """After the last, only the strings are kept: the operators above may point to them."""
        if <size_t>fetch_add(&self.ranges_read, 1) == self.splitters.size():
            with gil:
                self.runs.clear()
                self.held.clear()
        return 0


cdef class Sort(Operator):
    """A sink, of a sort's n-th `pipeline`. `payload` computes the columns to carry."""

    cdef SortedRuns shared
    cdef Program keys
    cdef Program payload
    cdef HeldRun held
    cdef Block spare
    cdef uint64_t first_morsel

    def __init__(
        self, SortedRuns shared not None, Program keys not None, Program payload not None,
        uint64_t pipeline=0,
    ):
        self.shared, self.keys, self.payload = shared, keys, payload
        self.first_morsel = pipeline << 48
        self.held, self.spare = HeldRun(shared.budget), Block(shared.budget)
        fetch_add(&shared.workers, 1)

    def finish(self):
        fetch_add(&self.shared.workers, -1)
        self.end_run()

    cdef int end_run(self) except -1:
        if self.held.count == 0 or self.run.is_cancelled():
            return 0
        with nogil:
            self.sort()
        self.spare.release()
        if not self.shared.is_spilled:
            self.held.charge_ahead(self.held.count * self.shared.reader_bytes)
        self.shared.cancellation = self.run.cancellation
        self.shared.add(self.held)
        self.held = HeldRun(self.shared.budget)
        return 0

    cdef int spill_if_due(self) except -1 nogil:
        # The other workers hold about as much, and will do the same.
        cdef int64_t size = self.held.size() * load_shared(&self.shared.workers)
        if self.shared.spilled.file.is_due(size + load_shared(&self.shared.held_size)):
            with gil:
                self.shared.is_spilled = True
                self.end_run()
                self.shared.spill()
        return MORE

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* keys = self.keys.run(batch.columns, NULL, batch.count, heap)
        cdef Vector* payload = self.payload.run(batch.columns, NULL, batch.count, heap)
        cdef char** rows = self.store(keys, payload, batch.count, heap)
        cdef uint64_t morsel = self.first_morsel + batch.morsel
        cdef size_t index
        for index in range(batch.count):
            store[uint64_t](rows[index], morsel)
        return self.spill_if_due()

    cdef char** store(
        self, const Vector* keys, const Vector* payload, size_t count, Heap* heap
    ) except NULL nogil:
        cdef vector[Direction]* directions = &self.shared.directions
        cdef size_t row_size = self.shared.layout.size
        cdef String* encoded = <String*>take(heap, count * sizeof(String))
        cdef Span span = Span(take_bytes(&self.held.rows.heap, count * row_size), count)
        cdef char** rows = point_to(span, row_size, heap)
        cdef Keys key = Keys(NULL, <const String**>&encoded, 0, 1, False)
        encode_sort_keys(encoded, keys, directions.data(), directions.size(), count, heap)
        if self.shared.borrows_text:
            key.lasting = borrow_keys(encoded, <const String*>keys.data, count) and keys.lasting
        self.shared.layout.store_keys(rows, &key, count, &self.held.strings.heap)
        self.shared.layout.store_payload(rows, payload, count, &self.held.strings.heap)
        self.held.unlisted.push_back(span)
        self.held.count += count
        # The reader's memory takes the place of the spare entries.
        cdef size_t later = 0 if self.shared.is_spilled else self.shared.reader_bytes
        self.held.charge_ahead(self.held.count * (sizeof(Entry) + max(sizeof(Entry), later)))
        return rows

    cdef int sort(self) except -1 nogil:
        return self.held.sort(
            self.spare, self.shared.layout.size, &self.run.cancellation.raised,
            self.shared.borrows_text,
        )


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
    cdef Comparator comparator  # None if the keys have no compiled one

    def __init__(
        self, shared, keys, payload, size_t limit, Cutoff cutoff not None, comparator=None
    ):
        Sort.__init__(self, shared, keys, payload, 0)
        self.limit, self.shared_cutoff, self.comparator = limit, cutoff, comparator
        self.cutoff = UINT64_MAX

    cdef int sort(self) except -1 nogil:
        Sort.sort(self)
        self.held.count = self.held.listed = min(self.held.count, self.limit)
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
        if self.comparator is not None:
            kept = self.comparator.narrow(
                rows, ranks, kept, keys, self.shared.directions.data(), count, heap
            )
        if kept == 0:
            return MORE
        for index in range(key_count):
            gather(&keys[index], &keys[index], rows, kept, heap)
        store_field(
            self.store(keys, self.payload.run(batch.columns, rows, kept, heap), kept, heap), 0,
            ranks, 8, kept,
        )
        count = self.held.count
        if count >= self.limit and (not self.is_full or count // 2 >= self.limit + 64):
            self.shrink()
        return self.spill_if_due()

    cdef int shrink(self) except -1 nogil:
        self.sort()
        if self.run.is_cancelled():
            return 0
        self.is_full = True
        self.cutoff = (<uint64_t*>(<Entry*>self.held.entries.data)[self.limit - 1].row)[0]
        self.shared_cutoff.lower(self.cutoff)
        if self.comparator is not None:
            self.comparator.set_last(key_of((<Entry*>self.held.entries.data)[self.limit - 1].row))
        cdef size_t size = self.held.rows.size + self.held.strings.size
        cdef double movable = MOVABLE * self.shared.budget.limit
        if size > (1 << 20) + 4 * self.kept_bytes and size < movable:
            self.move_rows()
        return 0

    cdef int move_rows(self) except -1 with gil:
        """Copy the rows that are kept, and free those that have dropped out."""
        cdef RowLayout layout = self.shared.layout
        cdef Arena rows = Arena(self.shared.budget), strings = Arena(self.shared.budget)
        cdef Entry* entries = <Entry*>self.held.entries.data
        cdef size_t index, field
        with nogil:
            for index in range(self.held.count):
                entries[index].row = <char*>memcpy(
                    take_bytes(&rows.heap, layout.size), entries[index].row, layout.size
                )
                for field in range(layout.fields.size()):
                    if layout.fields[field].like.physical == STRING:
                        keep_string(
                            <String*>(entries[index].row + layout.fields[field].offset),
                            &strings.heap,
                        )
        self.held.rows, self.held.strings = rows, strings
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
        return self.shared.end_range()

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


@cython.final
cdef class SpilledScan(Source):
    """Emits the payload of runs on disk, in order. A morsel is a range."""

    cdef RowLayout layout
    cdef Merger merger

    def __init__(self, SpilledRuns runs not None):
        self.layout, self.merger = runs.layout, Merger(runs)
        self.morsel_count = len(runs.splitters) + 1

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef size_t width = self.layout.fields.size() - 1, count = 1, index
        cdef Heap* heap
        cdef Vector* columns
        cdef char** rows
        self.merger.open_range(morsel)
        while count:
            heap = self.fresh_heap()
            rows = <char**>take(heap, self.run.vector_size * sizeof(char*))
            count = self.merger.next(rows, self.run.vector_size)
            columns = take_columns(heap, width)
            for index in range(width):
                self.layout.load(&columns[index], 1 + index, rows, count, heap)
                columns[index].lasting = False
            if self.emit(columns, count, morsel) == ENOUGH:
                return ENOUGH
        return MORE
