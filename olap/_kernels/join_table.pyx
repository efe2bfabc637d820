"""Build a join's table: workers store rows, and then link them into a directory in parallel.

A lone integer key of modest range needs no hashing: its rank in a bitmap of the keys is its place
in the directory. Otherwise a directory entry carries, above the pointer to its chain, a 16-bit
Bloom filter of the chain's keys, which turns most misses away without touching a row.

If memory runs short, all the rows go to partitions on disk instead, and the table is left empty.
"""

cimport cython
from libc.stdint cimport SIZE_MAX
from libc.string cimport memchr

from olap._kernels.arrow_reader cimport rows_of, widen_integers
from olap._kernels.arrow_writer cimport ArrayWriter
from olap._kernels.atomics cimport compare_exchange, fetch_add, load_shared, prefetch
from olap._kernels.key_set cimport count_keys, rank_keys
from olap._kernels.pipeline cimport MORE, Operator, take_columns
from olap._kernels.program cimport Program
from olap._kernels.reservation cimport Reservation
from olap._kernels.rows cimport Range, hash_keys, point_to, store_field, widen_range
from olap._kernels.selection cimport and_masks, gather_values, select_rows
from olap._kernels.spill cimport SpillFile
from olap._kernels.vector cimport (
    INT64, INT128, UINT64, Batch, gather, intersect, take, take_bytes,
)

cdef uint64_t POINTER_BITS = (<uint64_t>1 << 48) - 1

cdef enum:
    LOOKAHEAD = 16
    INDEX_BYTES = 24  # about the most that a row takes in a directory, or in a sort-merge's order


cdef inline uint64_t tag_of(uint64_t hash_) noexcept nogil:
    return (<uint64_t>1 << (hash_ & 15) | <uint64_t>1 << (hash_ >> 4 & 15)) << 48


cdef inline void push_on_chain(
    uint64_t* entry, char* row, uint64_t tag, bint contended
) noexcept nogil:
    cdef uint64_t old = entry[0]
    if contended:
        while not compare_exchange(entry, &old, old & ~POINTER_BITS | tag | <uint64_t>row):
            pass
    else:
        entry[0] = old & ~POINTER_BITS | tag | <uint64_t>row
    (<uint64_t*>row)[0] = old & POINTER_BITS


cdef inline bint is_integer(const Vector* like) noexcept nogil:
    return like.physical <= UINT64 and like.physical != INT128


cdef int find_usable(
    uint8_t** out, RowLayout layout, const Vector* keys, size_t count, Heap* heap
) except -1 nogil:
    cdef size_t index
    out[0] = NULL
    for index in range(layout.key_count):
        if not layout.fields[index].nullable:
            intersect(out, out[0], keys[index].valid, count, heap)
    if out[0] != NULL and memchr(out[0], 0, count) == NULL:
        out[0] = NULL
    return 0


@cython.final
cdef class JoinTable:
    """A key that `layout` calls nullable matches NULL to NULL. In others, NULL never matches."""

    def __init__(self, RowLayout layout not None, Budget budget not None, *, bint tracks_matches):
        self.layout, self.budget = layout, budget
        self.row_size = layout.size + (8 if tracks_matches else 0)
        self.row_arenas, self.string_arenas, self.index_rooms = [], [], []
        self.ranks, self.directory = Block(budget), Block(budget)
        self.key_sets = [
            KeySet(budget) if is_integer(
                &layout.fields[key].like
            ) and not layout.fields[key].nullable
            else None
            for key in range(layout.key_count)
        ]

    def key_set(self, size_t key):
        return self.key_sets[key]

    @property
    def is_dense(self):
        return self.dense_keys is not None

    @property
    def has_unique_keys(self):
        return self.is_unique

    def allow_spilling(self, SpillFile file, size_t fan_out, size_t buffer_size):
        self.overflow = Partitions(file, self.layout, self.row_size, fan_out)
        self.buffer_size = buffer_size

    @property
    def has_spilled(self):
        return self.overflows != 0

    @property
    def size(self):
        """The bytes in memory."""
        return sum([(<Arena>arena).size for arena in self.row_arenas + self.string_arenas])

    def release_index_room(self):
        """Called when the room that was kept for the directory is about to be taken."""
        self.index_rooms.clear()

    def spill(self, size_t part, size_t parts):
        """As one of `parts` tasks, write the rows of the workers that ended before it spilled."""
        cdef size_t count = self.spans.size(), first = count * part // parts
        with nogil:
            self.overflow.add(
                self.spans.data() + first, count * (part + 1) // parts - first, self.run
            )
            if part == 0:
                self.overflow.set_aside(
                    self.keyless_spans.data(), self.keyless_spans.size(), self.run
                )

    def free_rows(self):
        """Strings stay, since the operators above may point to them, unless the table spilled."""
        self.spans.clear()
        self.keyless_spans.clear()
        self.count = 0
        self.row_arenas.clear()
        self.index_rooms.clear()
        self.directory.release()
        self.ranks.release()
        if self.overflows:
            self.string_arenas.clear()

    def blank_page(self):
        """An empty table for some of the rows that this one has spilled."""
        cdef JoinTable table = JoinTable(
            self.layout, self.budget, tracks_matches=self.row_size > self.layout.size
        )
        table.saw_null_key, table.saw_key = self.saw_null_key, self.saw_key
        table.key_sets, table.page = [], Block(self.budget)
        return table

    def read(self, Partition rows not None, Run run not None):
        """Fill a blank page."""
        with nogil:
            self.read_rows(rows, 0, SIZE_MAX, run)

    cdef int read_rows(self, Partition rows, size_t first, size_t size, Run run) except -1 nogil:
        rows.read(first, size, self.page, self.spans, run)
        self.morsels.assign(self.spans.size(), 0)
        self.count = 0
        for span in self.spans:
            self.count += span.count
        return 0

    cdef int load(
        self, Vector* out, size_t field, char** rows, size_t count, Heap* heap
    ) except -1 nogil:
        self.layout.load(out, field, rows, count, heap)
        out.lasting = self.page is None
        return 0

    def column(self, size_t field, arrow_type):
        """A field of the rows that can match, as an Arrow array."""
        cdef ArrayWriter writer = ArrayWriter(arrow_type, self.budget)
        cdef Arena scratch = Arena(self.budget)
        cdef Heap* heap = &scratch.heap
        cdef Vector values
        for span in self.spans:
            scratch.reset()
            self.layout.load(&values, field, point_to(span, self.row_size, heap), span.count, heap)
            writer.append(&values, span.count, heap)
        return writer.seal([])

    def allocate_key_sets(self, wanted):
        """The first step of the build. `wanted` are the keys whose sets a scan will filter by."""
        cdef KeySet keys
        for key, keys in enumerate(self.key_sets):
            if keys is not None and self.layout.key_count == 1 and keys.suits_bitmap(self.count):
                self.dense_keys = keys
            if keys is not None and (key in wanted or keys is self.dense_keys):
                keys.allocate(self.count)

    def fill_key_sets(self, size_t part, size_t parts):
        """The second step, as one of `parts` tasks."""
        cdef Arena scratch = Arena(self.budget)
        cdef KeySet keys
        cdef size_t key, index, spans = self.spans.size()
        cdef Span span
        cdef char** rows
        for key, keys in enumerate(self.key_sets):
            if keys is None or not keys.is_filled:
                continue
            with nogil:
                for index in range(spans * part // parts, spans * (part + 1) // parts):
                    scratch.reset()
                    span = self.spans[index]
                    rows = point_to(span, self.row_size, &scratch.heap)
                    keys.add(
                        self.load_integers(key, rows, span.count, &scratch.heap), span.count,
                        parts > 1,
                    )

    def allocate_directory(self):
        """The third step. A dense table that is only asked whether it has a key can do without."""
        cdef size_t size = 2
        with nogil:
            if self.dense_keys is None:
                self.shift = 63
                while size < self.count + self.count // 2:
                    size, self.shift = 2 * size, self.shift - 1
            else:
                self.ranks.reserve((self.dense_keys.bitmap.size // 64 + 1) * sizeof(uint32_t), 0)
                size = count_keys(<uint32_t*>self.ranks.data, self.dense_keys.bitmap)
                self.is_unique = size == self.count
            self.directory.zero(size * sizeof(uint64_t))

    def link(self, size_t part, size_t parts):
        """The last step, as one of `parts` tasks. Going backwards leaves chains in input order."""
        cdef Arena scratch = Arena(self.budget)
        cdef size_t spans = self.spans.size()
        cdef size_t first = spans * part // parts, index = spans * (part + 1) // parts
        with nogil:
            while index > first:
                index -= 1
                scratch.reset()
                self.link_span(self.spans[index], parts > 1 and not self.is_unique, &scratch.heap)

    cdef int64_t* load_integers(
        self, size_t key, char** rows, size_t count, Heap* heap
    ) except NULL nogil:
        cdef Vector column
        self.layout.load(&column, key, rows, count, heap)
        return as_int64(&column, count, heap)

    cdef int link_span(self, Span span, bint contended, Heap* heap) except -1 nogil:
        cdef uint64_t* directory = <uint64_t*>self.directory.data
        cdef char** rows = point_to(span, self.row_size, heap)
        cdef size_t index = span.count
        cdef uint32_t* ranks
        cdef uint64_t hash_
        if self.dense_keys is not None:
            ranks = <uint32_t*>take(heap, span.count * sizeof(uint32_t))
            rank_keys(
                ranks, self.dense_keys.bitmap, <uint32_t*>self.ranks.data,
                self.load_integers(0, rows, span.count, heap), span.count,
            )
            while index > 0:
                index -= 1
                push_on_chain(&directory[ranks[index]], rows[index], 0, contended)
            return 0
        while index > 0:
            index -= 1
            if index >= LOOKAHEAD:
                prefetch(&directory[(<uint64_t*>rows[index - LOOKAHEAD])[0] >> self.shift])
            hash_ = (<uint64_t*>rows[index])[0]
            push_on_chain(&directory[hash_ >> self.shift], rows[index], tag_of(hash_), contended)
        return 0

    cdef int64_t look_up_dense(
        self, const Keys* keys, const uint8_t* valid, size_t count, uint32_t* rows, Heap* heap
    ) except -1 nogil:
        cdef uint8_t* found = <uint8_t*>take(heap, count)
        cdef Vector words
        words.data, words.physical = <void*>keys.words[0], INT64
        self.dense_keys.test(found, &words, count)
        if valid != NULL:
            and_masks(found, found, valid, count)
        return select_rows(found, count, 0, rows)

    cdef int64_t look_up(
        self, const Keys* keys, const uint8_t* valid, size_t count, uint32_t* rows, char** chains,
        Heap* heap,
    ) except -1 nogil:
        cdef const uint64_t* directory = <const uint64_t*>self.directory.data
        cdef size_t found = 0, index
        cdef int64_t* present
        cdef uint32_t* ranks
        if self.dense_keys is not None:
            found = self.look_up_dense(keys, valid, count, rows, heap)
            present = <int64_t*>keys.words[0]
            if found < count:
                present = <int64_t*>take(heap, found * sizeof(int64_t))
                gather_values(present, keys.words[0], sizeof(int64_t), rows, found)
            ranks = <uint32_t*>take(heap, found * sizeof(uint32_t))
            rank_keys(ranks, self.dense_keys.bitmap, <uint32_t*>self.ranks.data, present, found)
            gather_values(chains, directory, sizeof(char*), ranks, found)
            return found

        cdef const uint64_t* hashes = hash_keys(keys, count, heap)
        cdef int shift = self.shift
        cdef uint64_t entry
        for index in range(count):
            if index + LOOKAHEAD < count:
                prefetch(&directory[hashes[index + LOOKAHEAD] >> shift])
            entry = directory[hashes[index] >> shift]
            rows[found], chains[found] = index, <char*>(entry & POINTER_BITS)
            found += (tag_of(hashes[index]) & ~entry == 0) & (valid == NULL or valid[index] != 0)
        return found


cdef int64_t* as_int64(const Vector* column, size_t count, Heap* heap) except NULL nogil:
    if column.width == 8:
        return <int64_t*>column.data
    cdef int64_t* wide = <int64_t*>take(heap, count * sizeof(int64_t))
    widen_integers(wide, column.data, column.physical, rows_of(0, NULL, count))
    return wide


@cython.final
cdef class JoinBuild(Operator):
    """A sink. `inputs` computes the keys, then the payload."""

    cdef JoinTable table
    cdef Program inputs
    cdef Arena rows
    cdef Arena strings
    cdef Reservation index_room  # counted early, so that all operators leave room for it
    cdef vector[Span] spans
    cdef vector[uint64_t] morsels
    cdef vector[Span] keyless_spans
    cdef vector[Range] ranges
    cdef bint saw_null_key
    cdef bint saw_key

    def __init__(self, JoinTable table not None, Program inputs not None):
        self.table, self.inputs = table, inputs
        self.rows, self.strings = Arena(table.budget), Arena(table.budget)
        self.index_room = Reservation(table.budget)
        self.ranges.resize(table.layout.key_count, KeySet(table.budget).range)

    def finish(self):
        cdef JoinTable table = self.table
        cdef KeySet keys
        cdef size_t key
        table.row_arenas.append(self.rows)
        table.string_arenas.append(self.strings)
        table.index_rooms.append(self.index_room)
        self.index_room = None
        table.run = self.run
        table.saw_key |= self.saw_key
        table.saw_null_key |= self.saw_null_key
        for span in self.spans:
            table.spans.push_back(span)
            table.count += span.count
        table.morsels.insert(table.morsels.end(), self.morsels.begin(), self.morsels.end())
        for span in self.keyless_spans:
            table.keyless_spans.push_back(span)
        for key, keys in enumerate(table.key_sets):
            if keys is not None:
                keys.range.low = min(keys.range.low, self.ranges[key].low)
                keys.range.high = max(keys.range.high, self.ranges[key].high)

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef size_t before = self.rows.size + self.strings.size
        self.add(batch)
        if self.table.overflow is None:
            return MORE
        cdef size_t size = self.rows.size + self.strings.size
        if not load_shared(&self.table.overflows):
            self.index_room.add(INDEX_BYTES * batch.count)
            fetch_add(&self.table.held, INDEX_BYTES * batch.count + size - before)
            if not self.table.overflow.file.is_due(load_shared(&self.table.held)):
                return MORE
            fetch_add(&self.table.overflows, 1)
        self.index_room.withdraw()
        return self.spill() if size > self.table.buffer_size else MORE

    cdef int spill(self) except -1 nogil:
        self.table.overflow.add(self.spans.data(), self.spans.size(), self.run)
        self.table.overflow.set_aside(
            self.keyless_spans.data(), self.keyless_spans.size(), self.run
        )
        self.spans.clear()
        self.keyless_spans.clear()
        self.morsels.clear()
        self.rows.release()
        self.strings.release()
        return MORE

    cdef int add(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef size_t count = batch.count, index
        cdef Vector* columns = self.inputs.run(batch.columns, NULL, count, heap)
        cdef uint8_t* usable
        cdef uint8_t* keyless
        cdef Vector* unkeyed
        find_usable(&usable, self.table.layout, columns, count, heap)
        if usable == NULL:
            return self.store_keyed(columns, count, batch.morsel, heap)
        self.saw_null_key = True
        if self.table.row_size > self.table.layout.size:
            keyless = <uint8_t*>take(heap, count)
            for index in range(count):
                keyless[index] = usable[index] ^ 1
            unkeyed = self.keep_rows(columns, keyless, &count, heap)
            self.store(&self.keyless_spans, unkeyed, count, heap)
            count = batch.count
        columns = self.keep_rows(columns, usable, &count, heap)
        return self.store_keyed(columns, count, batch.morsel, heap) if count else MORE

    cdef Vector* keep_rows(
        self, const Vector* columns, const uint8_t* mask, size_t* count, Heap* heap
    ) except NULL nogil:
        cdef uint32_t* rows = <uint32_t*>take(heap, count[0] * sizeof(uint32_t))
        cdef Vector* kept = take_columns(heap, self.inputs.outputs.size())
        cdef size_t index
        count[0] = select_rows(mask, count[0], 0, rows)
        for index in range(self.inputs.outputs.size()):
            gather(&kept[index], &columns[index], rows, count[0], heap)
        return kept

    cdef int store_keyed(
        self, const Vector* columns, size_t count, uint64_t morsel, Heap* heap
    ) except -1 nogil:
        cdef size_t key
        self.saw_key = True
        self.morsels.push_back(morsel)
        for key in range(self.table.layout.key_count):
            if is_integer(&columns[key]):
                self.ranges[key] = widen_range(
                    self.ranges[key], as_int64(&columns[key], count, heap), count
                )
        return self.store(&self.spans, columns, count, heap)

    cdef int store(
        self, vector[Span]* spans, const Vector* columns, size_t count, Heap* heap
    ) except -1 nogil:
        cdef size_t row_size = self.table.row_size, matched = self.table.layout.size, index
        cdef Span span = Span(take_bytes(&self.rows.heap, count * row_size), count)
        cdef char** rows = point_to(span, row_size, heap)
        cdef Keys keys
        spans.push_back(span)
        self.table.layout.encode_keys(&keys, columns, count, heap)
        store_field(rows, 0, hash_keys(&keys, count, heap), 8, count)
        self.table.layout.store_keys(rows, &keys, count, &self.strings.heap)
        self.table.layout.store_payload(
            rows, columns + self.table.layout.key_count, count, &self.strings.heap
        )
        for index in range(count if row_size > matched else 0):
            rows[index][matched] = False
        return MORE
