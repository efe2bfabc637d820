"""Find the row of each group, by the cheapest method that the keys seen so far allow.

A key of one word needs no index for as long as it comes sorted. After that it goes to a direct
array, and is hashed once its range outgrows that. The hash index grows only as far as the cache
holds it. Then it is emptied and the rows stay, so a key may get several rows, which the merge
folds. If the index found few duplicates, it is bypassed for a while: partitioning first and hashing
bucket by bucket is then cheaper.
"""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN
from libc.string cimport memcpy, memset

from olap._kernels.atomics cimport prefetch
from olap._kernels.rows cimport (
    HEADER, AnyShape, OneString, OneWord, Shape, TwoStrings, TwoWords, hash_keys, hash_word,
    key_matches, span_of, strings_in, widen_range, words_in,
)
from olap._kernels.selection cimport gather_values
from olap._kernels.vector cimport (
    INLINE_LENGTH, Representatives, String, find_representatives, gather, keep_string, take,
)

cdef size_t DIRECT_RANGE = 1 << 18  # less under a small memory limit, as a key costs 24 bytes
cdef size_t TWO_LEVEL_FROM = 1 << 14  # rows
cdef size_t CACHED_SLOTS = 1 << 17
cdef size_t PREFETCH_FROM = 1 << 15  # slots; a smaller table is in the cache already
cdef size_t PAGE_BYTES = 1 << 14
cdef size_t APPEND_STREAK = 1 << 21  # rows between two tries of the index
cdef double WORTHWHILE_REDUCTION = 1.6  # input rows to a group

cdef enum:
    LOOKAHEAD = 36  # for a slot. Its row is fetched a third later, and then that row's text


cdef inline char* take_row(Groups groups, uint64_t hash_) except NULL nogil:
    cdef Bucket* bucket = &groups.buckets[hash_ >> 56 & groups.bucket_mask]
    if bucket.next == bucket.end:
        groups.add_page(bucket)
    cdef char* row = bucket.next
    bucket.next = row + groups.row_size
    # The hardware does not follow 256 streams.
    prefetch(row + 192)
    groups.count += 1
    return row


cdef inline char* new_row(
    Shape* shape, Groups groups, const Keys* keys, size_t index, uint64_t hash_
) except NULL nogil:
    cdef char* row = take_row(groups, hash_)
    cdef uint64_t* words = <uint64_t*>(row + HEADER)
    cdef String* strings = <String*>(words + words_in(shape, keys))
    cdef char* state = <char*>(strings + strings_in(shape, keys))
    cdef size_t part
    (<uint64_t*>row)[0] = hash_
    for part in range(words_in(shape, keys)):
        words[part] = keys.words[part][index]
    for part in range(strings_in(shape, keys)):
        strings[part] = keys.strings[part][index]
        if not keys.lasting:
            keep_string(&strings[part], &groups.strings.heap)
    # A fixed size is two stores and no call. What it overruns is unused, or the page's slack.
    memset(state, 0, 32)
    if state + 32 < row + groups.row_size:
        memset(state + 32, 0, row + groups.row_size - state - 32)
    return row


cdef bint ascends(const int64_t* words, size_t count, int64_t previous) noexcept nogil:
    cdef size_t falls = words[0] < previous, index
    for index in range(1, count):
        falls += words[index] < words[index - 1]
    return falls == 0


cdef int find_ascending(
    Groups groups, const Keys* keys, size_t count, char** rows
) except -1 nogil:
    cdef const uint64_t* words = keys.words[0]
    cdef uint64_t previous = groups.key_range.high
    cdef size_t index
    cdef char* row = NULL
    if groups.count:  # the newest row is the last of its bucket
        row = groups.buckets[hash_word(previous) >> 56 & groups.bucket_mask].next - groups.row_size
    else:
        groups.key_range.low, previous = words[0], ~words[0]
    for index in range(count):
        if words[index] != previous:
            previous = words[index]
            row = new_row(<OneWord*>NULL, groups, keys, index, hash_word(previous))
        rows[index] = row
    groups.key_range.high = previous
    return 0


cdef int find_direct(Groups groups, const Keys* keys, size_t count, char** rows) except -1 nogil:
    cdef char** array = <char**>groups.index.data
    cdef const uint64_t* words = keys.words[0]
    cdef uint64_t low = groups.direct_low
    cdef size_t index
    cdef char* row
    for index in range(count):
        row = array[words[index] - low]
        if row == NULL:
            row = new_row(<OneWord*>NULL, groups, keys, index, hash_word(words[index]))
            array[words[index] - low] = row
        rows[index] = row
    return 0


cdef inline bint has_long_strings(Shape* shape, const Keys* keys, size_t count) noexcept nogil:
    """In the last part of the key, as far as a few rows tell."""
    cdef size_t parts = strings_in(shape, keys), index, longest = 0
    for index in range(0, count if parts else 0, 64):
        longest = max(longest, <size_t>keys.strings[parts - 1][index].length)
    return longest > INLINE_LENGTH


cdef inline void prefetch_text(Shape* shape, const Keys* keys, uint64_t slot) noexcept nogil:
    cdef const String* last
    if slot:
        last = <const String*>(row_of(slot) + HEADER + 8 * words_in(shape, keys))
        last += strings_in(shape, keys) - 1
        prefetch(last.pointer)
        prefetch(last.pointer + last.length)


cdef int find_hashed(
    Shape* shape, Groups groups, const Keys* keys, const uint64_t* hashes, size_t count, char** rows
) except -1 nogil:
    cdef uint64_t* slots = <uint64_t*>groups.index.data
    cdef size_t mask = groups.index_size - 1, before = groups.count, index, place
    cdef size_t prefetched = count - LOOKAHEAD if mask >= PREFETCH_FROM and count > LOOKAHEAD else 0
    cdef size_t last_byte = groups.row_size - 1
    cdef bint has_text = prefetched and has_long_strings(shape, keys, count)
    cdef uint64_t slot, salt
    cdef char* row
    if groups.method == APPENDING:
        for index in range(count):
            rows[index] = new_row(shape, groups, keys, index, hashes[index])
        return 0
    for index in range(count):
        if index < prefetched:
            prefetch(&slots[hashes[index + LOOKAHEAD] & mask])
            row = row_of(slots[hashes[index + 2 * LOOKAHEAD // 3] & mask])
            prefetch(row)
            prefetch(row + last_byte)
            if Shape is OneString or Shape is AnyShape:
                if has_text:
                    prefetch_text(shape, keys, slots[hashes[index + LOOKAHEAD // 3] & mask])
        place, salt = hashes[index] & mask, salt_of(hashes[index])
        while True:
            slot = slots[place]
            if slot == 0:
                slot = salt | <uint64_t>new_row(shape, groups, keys, index, hashes[index])
                slots[place] = slot
                break
            if (slot ^ salt) >> 48 == 0 and key_matches(shape, keys, index, row_of(slot)):
                break
            place = (place + 1) & mask
        rows[index] = row_of(slot)
    groups.indexed += groups.count - before
    groups.looked_up += count
    return 0


cdef inline void insert(uint64_t* slots, size_t mask, const char* row) noexcept nogil:
    cdef size_t place = hash_of(row) & mask
    while slots[place]:
        place = (place + 1) & mask
    slots[place] = salt_of(hash_of(row)) | <uint64_t>row


cdef inline size_t rows_in(const Bucket* bucket, const Page* page, size_t row_size) noexcept nogil:
    return page.capacity - ((bucket.end - bucket.next) // row_size if page == bucket.last else 0)


@cython.final
cdef class Groups:
    def __init__(self, RowLayout layout not None, size_t state_size, Budget budget not None):
        self.layout, self.budget = layout, budget
        self.row_size = layout.size + state_size
        self.pages, self.strings, self.index = Arena(budget), Arena(budget), Block(budget)
        self.spare_index = Block(budget)
        self.clear()

    cdef int clear(self) except -1 nogil:
        cdef bint is_one_word = self.layout.word_count == 1 and self.layout.string_count == 0
        self.pages.reset()
        self.strings.reset()
        memset(self.buckets, 0, (self.bucket_mask + 1) * sizeof(Bucket))
        self.bucket_mask = self.count = self.index_size = self.indexed = self.looked_up = 0
        self.method = ASCENDING if is_one_word else HASHED
        self.key_range.low, self.key_range.high = INT64_MAX, INT64_MIN
        return 0

    cdef char** find_columns(
        self, const Vector* columns, size_t count, Heap* heap
    ) except NULL nogil:
        cdef size_t width = self.layout.key_count, index
        cdef Representatives few
        cdef Keys keys
        self.layout.check_nulls(columns, count)
        if not find_representatives(&few, columns, width, count, heap):
            self.layout.encode_keys(&keys, columns, count, heap)
            return self.find(&keys, count, heap)
        cdef Vector* distinct = <Vector*>take(heap, width * sizeof(Vector))
        for index in range(width):
            gather(&distinct[index], &columns[index], few.rows, few.count, heap)
        self.layout.encode_keys(&keys, distinct, few.count, heap)
        cdef char** rows = <char**>take(heap, count * sizeof(char*))
        gather_values(rows, self.find(&keys, few.count, heap), sizeof(char*), few.of_row, count)
        return rows

    cdef char** find(self, const Keys* keys, size_t count, Heap* heap) except NULL nogil:
        cdef char** rows = <char**>take(heap, count * sizeof(char*))
        if count == 0:
            return rows
        self.prepare(keys, count)
        if self.method == ASCENDING:
            find_ascending(self, keys, count, rows)
            return rows
        if self.method == DIRECT:
            find_direct(self, keys, count, rows)
            return rows
        cdef uint64_t* hashes = hash_keys(keys, count, heap)
        if keys.word_count == 1 and keys.string_count == 0:
            find_hashed(<OneWord*>NULL, self, keys, hashes, count, rows)
        elif keys.word_count == 2 and keys.string_count == 0:
            find_hashed(<TwoWords*>NULL, self, keys, hashes, count, rows)
        elif keys.word_count == 0 and keys.string_count == 1:
            find_hashed(<OneString*>NULL, self, keys, hashes, count, rows)
        elif keys.word_count == 0 and keys.string_count == 2:
            find_hashed(<TwoStrings*>NULL, self, keys, hashes, count, rows)
        else:
            find_hashed(<AnyShape*>NULL, self, keys, hashes, count, rows)
        return rows

    cdef int prepare(self, const Keys* keys, size_t count) except -1 nogil:
        """Choose the method for this batch, and make room in the index for all of its keys."""
        cdef size_t most_slots = max(CACHED_SLOTS, 8 * count)
        if self.bucket_mask == 0 and self.count >= TWO_LEVEL_FROM and not self.unbounded:
            self.go_two_level()
            if self.method == HASHED:
                self.index_all(count)
        if self.method == ASCENDING:
            if ascends(<const int64_t*>keys.words[0], count, self.key_range.high):
                return 0
            self.method = DIRECT
        if self.method == DIRECT:
            self.key_range = widen_range(self.key_range, <const int64_t*>keys.words[0], count)
            if span_of(self.key_range) < min(DIRECT_RANGE, <size_t>self.budget.limit >> 10):
                return self.cover_range(self.key_range)
            if self.unbounded or self.count <= DIRECT_RANGE:
                self.index_all(count)
            else:
                self.may_repeat = True
                self.empty_index(most_slots // 2)
        if self.method == APPENDING:
            if self.count < self.append_until:
                return 0
            self.empty_index(most_slots // 2)
        if 2 * (self.indexed + count) <= self.index_size:
            return 0
        if self.unbounded or self.index_size < most_slots:
            return self.grow_index(count)
        self.may_repeat = True
        if self.looked_up >= WORTHWHILE_REDUCTION * self.indexed:
            return self.empty_index(most_slots // 2)
        self.method = APPENDING
        self.append_until = self.count + APPEND_STREAK
        return 0

    cdef int cover_range(self, Range wanted) except -1 nogil:
        cdef uint64_t span = span_of(wanted) + 1
        cdef size_t bucket, index
        cdef Page* page
        cdef char* row
        if max(
            <uint64_t>wanted.low - self.direct_low, <uint64_t>wanted.high - self.direct_low
        ) < self.index_size:
            return 0
        # With room on both sides, a creeping range is re-indexed only each time it doubles.
        self.index_size = 3 * span
        self.direct_low = <uint64_t>wanted.low - span
        self.index.zero(self.index_size * sizeof(char*))
        for bucket in range(self.bucket_mask + 1):
            page = self.buckets[bucket].last
            while page != NULL:
                for index in range(rows_in(&self.buckets[bucket], page, self.row_size)):
                    row = <char*>(page + 1) + index * self.row_size
                    (
                        <char**>self.index.data
                    )[(<uint64_t*>(row + HEADER))[0] - self.direct_low] = row
                page = page.previous
        return 0

    cdef int empty_index(self, size_t room) except -1 nogil:
        self.method = HASHED
        self.index_size = slots_for(room)
        self.indexed = self.looked_up = 0
        return self.index.zero(self.index_size * sizeof(uint64_t))

    cdef int grow_index(self, size_t extra) except -1 nogil:
        cdef size_t old_size = self.index_size, place
        cdef size_t size = max(slots_for(self.indexed + extra), min(4 * old_size, CACHED_SLOTS))
        self.spare_index.zero(size * sizeof(uint64_t))
        cdef uint64_t* old = <uint64_t*>self.index.data
        for place in range(old_size):
            if old[place]:
                insert(<uint64_t*>self.spare_index.data, size - 1, row_of(old[place]))
        self.index.take_over(self.spare_index)
        self.index_size = size
        return 0

    cdef int index_all(self, size_t extra) except -1 nogil:
        cdef size_t looked_up = self.looked_up, bucket, index
        cdef Page* page
        self.empty_index(self.count + extra)
        # What a direct array saw is unknown; it gets the benefit of the doubt.
        self.indexed, self.looked_up = self.count, looked_up if looked_up else 4 * self.count
        for bucket in range(self.bucket_mask + 1):
            page = self.buckets[bucket].last
            while page != NULL:
                for index in range(rows_in(&self.buckets[bucket], page, self.row_size)):
                    insert(
                        <uint64_t*>self.index.data, self.index_size - 1,
                        <char*>(page + 1) + index * self.row_size,
                    )
                page = page.previous
        return 0

    cdef int add_page(self, Bucket* bucket) except -1 nogil:
        cdef size_t capacity = max(min(bucket.capacity, PAGE_BYTES // self.row_size), <size_t>16)
        cdef Page* page = <Page*>take(&self.pages.heap, sizeof(Page) + capacity * self.row_size)
        page.previous, page.capacity = bucket.last, capacity
        bucket.last = page
        bucket.capacity += capacity
        bucket.next = <char*>(page + 1)
        bucket.end = bucket.next + capacity * self.row_size
        return 0

    cdef size_t bucket_count(self, size_t bucket) noexcept nogil:
        cdef Bucket* own = &self.buckets[bucket]
        return own.capacity - (own.end - own.next) // self.row_size

    cdef size_t list_rows(self, size_t bucket, char** out) noexcept nogil:
        cdef size_t total = self.bucket_count(bucket), row_size = self.row_size, count, index
        cdef Page* page = self.buckets[bucket].last
        out += total
        while page != NULL:
            count = rows_in(&self.buckets[bucket], page, row_size)
            out -= count
            for index in range(count):
                out[index] = <char*>(page + 1) + index * row_size
            page = page.previous
        return total

    cdef int go_two_level(self) except -1 nogil:
        """Spread the rows over the buckets. The index is stale afterwards."""
        if self.bucket_mask:
            return 0
        cdef char** rows = <char**>take(&self.pages.heap, self.count * sizeof(char*))
        cdef size_t count = self.list_rows(0, rows)
        memset(&self.buckets[0], 0, sizeof(Bucket))
        self.bucket_mask = BUCKETS - 1
        self.count = self.index_size = 0
        return self.copy_rows(rows, count)

    cdef int copy_rows(self, char** rows, size_t count) except -1 nogil:
        cdef size_t index
        for index in range(count):
            memcpy(take_row(self, hash_of(rows[index])), rows[index], self.row_size)
        return 0
