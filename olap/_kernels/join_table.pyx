"""Build a join's table: workers store rows, and then link them into a directory in parallel.

A lone integer key of modest range needs no hashing: its rank in a bitmap of the keys is its place
in the directory. Otherwise a directory entry carries, above the pointer to its chain, a 16-bit
Bloom filter of the chain's keys, which turns most misses away without touching a row.
"""

cimport cython
from libc.string cimport memchr

from olap._kernels.arrow_reader cimport rows_of, widen_integers
from olap._kernels.arrow_writer cimport ArrayWriter
from olap._kernels.atomics cimport compare_exchange, prefetch
from olap._kernels.key_set cimport count_keys, rank_keys
from olap._kernels.pipeline cimport MORE, Operator, take_columns
from olap._kernels.program cimport Program
from olap._kernels.rows cimport Range, hash_keys, point_to, store_field, widen_range
from olap._kernels.selection cimport and_masks, gather_values, select_rows
from olap._kernels.vector cimport (
    INT64, INT128, UINT64, Batch, gather, intersect, take, take_bytes,
)

cdef uint64_t POINTER_BITS = (<uint64_t>1 << 48) - 1

cdef enum:
    LOOKAHEAD = 16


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
        self.arenas = []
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
    cdef vector[Span] spans
    cdef vector[uint64_t] morsels
    cdef vector[Span] keyless_spans
    cdef vector[Range] ranges
    cdef bint saw_null_key

    def __init__(self, JoinTable table not None, Program inputs not None):
        self.table, self.inputs = table, inputs
        self.rows, self.strings = Arena(table.budget), Arena(table.budget)
        self.ranges.resize(table.layout.key_count, KeySet(table.budget).range)

    def finish(self):
        cdef JoinTable table = self.table
        cdef KeySet keys
        cdef size_t key
        table.arenas += [self.rows, self.strings]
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
