"""The sort-merge join, and the search of a table that is read from disk a page at a time.

Any order of the keys will do for a merge, so rows are sorted by their key's hash, which compares in
one instruction whatever the types. Rows of equal hash then have their keys compared.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libcpp.algorithm cimport is_sorted, sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from olap._kernels.atomics cimport prefetch
from olap._kernels.join_partitions cimport Partition
from olap._kernels.join_probe cimport MATCH, Pairs, Probe, Search, take_pairs
from olap._kernels.join_table cimport JoinTable
from olap._kernels.memory cimport Arena, Block
from olap._kernels.pipeline cimport ENOUGH, MORE
from olap._kernels.rows cimport AnyShape, Keys, Span, hash_keys, key_matches, point_to
from olap._kernels.vector cimport Batch, Heap, take

# A hash, and the address of a row of the table or the number of a probe row.
ctypedef pair[uint64_t, size_t] Entry

cdef size_t ROWS_PER_BUCKET = 8
cdef int MOST_BUCKET_BITS = 20
cdef size_t LOOKAHEAD = 8


# A probe row, and the entries of its hash that it has yet to meet.
cdef struct Cursor:
    size_t next
    size_t stop
    uint32_t row


cdef inline void put_in_order(Entry* first, Entry* end) noexcept nogil:
    if not is_sorted(first, end):  # the rows of one huge key are, and are met again and again
        sort(first, end)


cdef inline size_t gallop(
    const Entry* entries, size_t low, size_t count, uint64_t hash_, bint inclusive
) noexcept nogil:
    """Past the entries from `low` on that are less than `hash_`, or if `inclusive` no greater."""
    cdef size_t step = 1, high, middle
    while low + step <= count and precedes(entries[low + step - 1].first, hash_, inclusive):
        low += step
        step *= 2
    high = min(low + step - 1, count)
    while low < high:
        middle = low + (high - low) // 2
        if precedes(entries[middle].first, hash_, inclusive):
            low = middle + 1
        else:
            high = middle
    return low


cdef inline bint precedes(uint64_t a, uint64_t b, bint inclusive) noexcept nogil:
    return a < b or (inclusive and a == b)


@cython.final
cdef class SortMergeSearch(Search):
    """Sorts the table once and each batch of probe rows as it comes, and merges the two."""

    cdef JoinTable table
    cdef Block entries
    cdef int shift  # a hash's top bits are its bucket, which is sorted on its own
    cdef size_t bucket_count
    cdef Block starts  # of each bucket, and then the end of the last

    def __init__(self, JoinTable table not None):
        self.table, self.entries, self.starts = table, Block(table.budget), Block(table.budget)

    def distribute(self):
        """The first step, when the table has all its rows."""
        with nogil:
            self.fill_buckets()

    def sort(self, size_t part, size_t parts):
        """The last step, as one of `parts` tasks."""
        cdef size_t count = self.bucket_count
        with nogil:
            self.sort_buckets(count * part // parts, count * (part + 1) // parts)

    cdef int index_page(self) except -1 nogil:
        self.fill_buckets()
        self.sort_buckets(0, self.bucket_count)
        return 0

    cdef int fill_buckets(self) except -1 nogil:
        cdef size_t row_size = self.table.row_size, index, bucket
        cdef int bits = 1
        cdef char* row
        while bits < MOST_BUCKET_BITS and ROWS_PER_BUCKET << bits < self.table.count:
            bits += 1
        self.entries.reserve(self.table.count * sizeof(Entry), 0)
        cdef Entry* entries = <Entry*>self.entries.data
        self.shift, self.bucket_count = 64 - bits, 1 << bits
        self.starts.zero((self.bucket_count + 2) * sizeof(size_t))
        # One place on, so that filling a bucket leaves there the start of the next.
        cdef size_t* places = <size_t*>self.starts.data + 1
        for span in self.table.spans:
            for index in range(span.count):
                places[((<uint64_t*>(span.first + index * row_size))[0] >> self.shift) + 1] += 1
        for bucket in range(self.bucket_count):
            places[bucket + 1] += places[bucket]
        for span in self.table.spans:
            for index in range(span.count):
                row = span.first + index * row_size
                bucket = (<uint64_t*>row)[0] >> self.shift
                entries[places[bucket]] = Entry((<uint64_t*>row)[0], <size_t>row)
                places[bucket] += 1
        return 0

    cdef void sort_buckets(self, size_t first, size_t stop) noexcept nogil:
        cdef Entry* entries = <Entry*>self.entries.data
        cdef const size_t* starts = <size_t*>self.starts.data
        cdef size_t bucket
        for bucket in range(first, stop):
            put_in_order(entries + starts[bucket], entries + starts[bucket + 1])

    cdef size_t merge(
        self, const Keys* keys, const uint8_t* usable, Cursor* cursors, size_t count, Heap* heap
    ) except -1 nogil:
        """Write a cursor for each probe row whose hash the table has, in order, and count them."""
        cdef const Entry* entries = <Entry*>self.entries.data
        cdef const size_t* starts = <size_t*>self.starts.data
        cdef const uint64_t* hashes = hash_keys(keys, count, heap)
        cdef Entry* probes = <Entry*>take(heap, count * sizeof(Entry))
        cdef size_t first = 0, stop = 0, kept = 0, index
        for index in range(count):
            probes[index] = Entry(hashes[index], index)
        put_in_order(probes, probes + count)
        for index in range(count):
            if index + 2 * LOOKAHEAD < count:
                prefetch(&starts[probes[index + 2 * LOOKAHEAD].first >> self.shift])
                prefetch(&entries[starts[probes[index + LOOKAHEAD].first >> self.shift]])
            if index == 0 or probes[index].first != probes[index - 1].first:
                first = max(stop, starts[probes[index].first >> self.shift])
                first = gallop(entries, first, self.table.count, probes[index].first, False)
                stop = gallop(entries, first, self.table.count, probes[index].first, True)
            cursors[probes[index].second] = Cursor(first, stop, probes[index].second)
        for index in range(count):
            cursors[kept] = cursors[index]
            if usable == NULL or usable[index]:
                kept += cursors[index].next < cursors[index].stop
        return kept

    cdef size_t drop_repeats(self, const Keys* keys, Cursor* cursors, size_t count) noexcept nogil:
        """Whoever flags a key's first row goes on to flag the rest, so one probe row is enough."""
        cdef size_t flag = self.table.layout.size, kept = 0, index
        cdef char* row
        for index in range(count):
            row = <char*>(<Entry*>self.entries.data)[cursors[index].next].second
            cursors[kept] = cursors[index]
            if not key_matches(<AnyShape*>NULL, keys, cursors[index].row, row):
                kept += 1
            elif not row[flag]:
                row[flag] = True
                kept += 1
        return kept

    cdef int walk(self, Probe probe, const Batch* batch, Heap* heap) except -1 nogil:
        cdef const Entry* entries = <Entry*>self.entries.data
        cdef Cursor* cursors = <Cursor*>take(heap, batch.count * sizeof(Cursor))
        cdef size_t room = probe.run.vector_size, live, kept, index
        cdef Cursor cursor
        cdef Pairs pairs
        cdef Keys keys
        cdef char* row
        probe.encode(&keys, batch, heap)
        live = self.merge(&keys, probe.usable, cursors, batch.count, heap)
        if probe.only_flags and probe.residual is None:
            live = self.drop_repeats(&keys, cursors, live)
        take_pairs(&pairs, room, heap)
        while live:
            pairs.rising, kept = pairs.count == 0, 0
            for index in range(live):
                if index + LOOKAHEAD < live:
                    prefetch(<char*>entries[cursors[index + LOOKAHEAD].next].second)
                cursor = cursors[index]
                if probe.needs_one_match and probe.outcomes[cursor.row] == MATCH:
                    continue
                row = <char*>entries[cursor.next].second
                pairs.probe[pairs.count], pairs.build[pairs.count] = cursor.row, row
                pairs.count += key_matches(<AnyShape*>NULL, &keys, cursor.row, row)
                cursor.next += 1
                cursors[kept] = cursor
                kept += cursor.next < cursor.stop
            live = kept
            if pairs.count + live > room or live == 0:
                if probe.flush(batch, pairs) == ENOUGH:
                    return ENOUGH
                pairs.count = 0
        return MORE


@cython.final
cdef class PagedSearch(Search):
    """Has each batch meet all the rows of a partition, of which `page` holds a chunk at a time.

    It is for rows that no hash can tell apart. Every pair is then a candidate, so reading a page
    costs little beside what a batch does with it. `search` finds the pairs in a page. Unlike other
    searches, this one belongs to one worker.
    """

    cdef Partition rows
    cdef JoinTable page
    cdef Search search
    cdef Arena scratch
    cdef vector[size_t] flagged  # for each chunk, its rows that have matched

    def __init__(self, Partition rows not None, JoinTable page not None, Search search not None):
        self.rows, self.page, self.search = rows, page, search
        self.scratch = Arena(page.budget)
        self.flagged.resize(rows.chunks.size(), 0)
        page.count = rows.count

    cdef int walk(self, Probe probe, const Batch* batch, Heap* heap) except -1 nogil:
        cdef size_t chunk
        for chunk in range(self.flagged.size()):
            if probe.only_flags and self.flagged[chunk] == self.rows.chunks[chunk].count:
                continue
            self.scratch.reset()
            self.page.read_rows(self.rows, chunk, 0, probe.run)
            self.search.index_page()
            if self.search.walk(probe, batch, &self.scratch.heap) == ENOUGH:
                return ENOUGH
            if probe.run.is_cancelled():
                return ENOUGH
            if self.page.row_size > self.page.layout.size:
                self.keep_flags(chunk)
            if probe.needs_one_match and all_have_matched(probe, batch.count):
                break
        return MORE

    cdef int keep_flags(self, size_t chunk) except -1 nogil:
        cdef Span span = self.page.spans[0]
        cdef char** rows = point_to(span, self.page.row_size, &self.scratch.heap)
        cdef size_t flagged = 0, index
        for index in range(span.count):
            flagged += rows[index][self.page.layout.size]
        if flagged > self.flagged[chunk]:
            self.flagged[chunk] = flagged
            self.rows.rewrite(chunk, rows)
        return 0


cdef bint all_have_matched(Probe probe, size_t count) noexcept nogil:
    """Leaving out the probe rows that a NULL key keeps from matching."""
    cdef size_t row
    for row in range(count):
        if probe.outcomes[row] != MATCH and (probe.usable == NULL or probe.usable[row]):
            return False
    return True
