"""Scan the granules of MergeTree parts. A block is loaded only if a row of it is needed."""

cimport cython
from libc.stdint cimport INT64_MAX, UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset
from libcpp.vector cimport vector

from olap._kernels.arrow_reader cimport ALL_NULL, PLAIN, ArrowArray, Format, Rows, rows_of
from olap._kernels.atomics cimport fetch_add, load_shared
from olap._kernels.block_cache cimport BlockCache, ColumnBlocks, Entry, trim_read_once
from olap._kernels.cutoff cimport Cutoff
from olap._kernels.memory cimport Arena, Budget
from olap._kernels.ordering cimport Direction, rank_roughly, unpack_values
from olap._kernels.packed_checks cimport check_packed
from olap._kernels.pipeline cimport ENOUGH, MORE
from olap._kernels.scan cimport Input, Scan
from olap._kernels.vector cimport LIST, STRING, Heap, Vector, describe, take

from olap.types import BLOB

# What a scan can read besides the stored columns.
ROW_ID, ALIVE = "row id", "alive"

cdef int64_t KEPT_SHARES = 16  # at most one such share of the memory limit is kept pinned

cdef extern from * nogil:
    int __builtin_ctz(unsigned int bits)


cdef enum:
    MOST_AHEAD = 8  # blocks
    LARGEST_KEPT_SCRATCH = 1 << 20


cdef enum Origin:
    STORED
    FROM_ROW_ID
    FROM_DELETED


@cython.final
cdef class PartInput:
    """What one scan reads of one part.

    `columns` has a ColumnBlocks for each scanned column, or None where the part has none.
    `load(column, granule, most)` returns the bytes of that block, and perhaps of those after it.
    `deleted` has a bit for each row, lowest first, or is empty.
    """

    cdef list columns
    cdef vector[void*] blocks
    cdef object load
    cdef uint64_t first_id
    cdef size_t rows
    cdef size_t granule_rows
    cdef const uint32_t[::1] deleted

    def __init__(self, part, uint64_t first_id, columns, load, deleted):
        self.rows, self.granule_rows, self.first_id = part.rows, part.granule_rows, first_id
        self.columns, self.load = list(columns), load
        self.deleted = deleted
        for column in self.columns:
            self.blocks.push_back(NULL if column is None else <void*><ColumnBlocks?>column)


# A granule to read. The same fields, in the same order, as `olap.storage.parts.visits.VISIT`.
cdef packed struct Visit:
    uint32_t part
    uint32_t granule
    uint64_t morsel
    uint64_t low
    uint64_t high


cdef struct Pin:
    void* blocks
    Entry* entry
    bint is_kept


# The collector must not clear `owners` before `__dealloc__` has unpinned their blocks.
@cython.final
@cython.no_gc_clear
cdef class KeptBlocks:
    """Blocks of text that stay in the cache until a query ends, so that no operator copies it."""

    cdef set owners
    cdef vector[Pin] pins

    def __cinit__(self):
        self.owners = set()

    def __dealloc__(self):
        self.unpin_all()

    def release(self):
        """Called when no operator of the query runs any more."""
        self.unpin_all()
        self.owners.clear()

    cdef void take_over(self, vector[Pin]& pins) noexcept:
        self.pins.insert(self.pins.end(), pins.begin(), pins.end())
        pins.clear()

    cdef void unpin_all(self) noexcept nogil:
        for pin in self.pins:
            fetch_add(&(<ColumnBlocks>pin.blocks).cache.kept, -pin.entry.size)
            (<ColumnBlocks>pin.blocks).unpin(pin.entry)
        if not self.pins.empty():
            trim_read_once((<ColumnBlocks>self.pins[0].blocks).cache, INT64_MAX)
        self.pins.clear()


cdef struct Wanted:
    Origin origin
    Vector like
    Vector stored  # a string, for a nested type


@cython.final
cdef class Granules:
    """Visits to the granules of some parts, in morsels that any idle worker may claim.

    `columns` are (origin, SQL type), where the origin is ROW_ID, ALIVE or None. If there is an
    ALIVE column it is the last, and the scan must filter by it.
    """

    cdef list parts
    cdef vector[void*] part_pointers
    cdef const Visit[::1] visits
    cdef vector[size_t] starts  # of each morsel among the visits, and then their end
    cdef vector[Wanted] columns
    cdef Arena arena
    cdef Cutoff cutoff
    cdef int64_t ranged_column
    cdef KeptBlocks kept
    cdef BlockCache text_cache  # None unless text is to be kept
    cdef readonly bint has_alive_column
    cdef readonly int64_t granules_read
    cdef readonly int64_t blocks_read

    def __init__(self, parts, columns, visits, Budget budget not None):
        cdef Wanted wanted
        cdef Py_ssize_t index
        self.parts, self.visits, self.arena = list(parts), visits, Arena(budget)
        self.ranged_column = -1
        for part in self.parts:
            self.part_pointers.push_back(NULL if part is None else <void*><PartInput?>part)
        for origin, sql_type in columns:
            wanted.origin = {None: STORED, ROW_ID: FROM_ROW_ID, ALIVE: FROM_DELETED}[origin]
            describe(&wanted.like, sql_type, &self.arena.heap)
            describe(&wanted.stored, BLOB if sql_type.is_nested else sql_type, &self.arena.heap)
            self.columns.push_back(wanted)
            self.has_alive_column = origin == ALIVE
        for index in range(self.visits.shape[0]):
            if index == 0 or self.visits[index].morsel != self.visits[index - 1].morsel:
                self.starts.push_back(index)
        self.starts.push_back(self.visits.shape[0])

    def __len__(self):
        return self.starts.size() - 1

    def keep_text(self, KeptBlocks kept not None, size_t width):
        """While there is room, have the strings of the first `width` columns last."""
        cdef PartInput part
        cdef ColumnBlocks blocks
        self.kept = kept
        for column in range(width):
            if self.columns[column].like.physical == STRING:
                for part in self.parts:
                    if part is not None and (blocks := part.columns[column]) is not None:
                        kept.owners.add(blocks)
                        self.text_cache = blocks.cache

    cdef bint has_room_for_text(self) noexcept nogil:
        if self.text_cache is None:
            return False
        return load_shared(&self.text_cache.kept) < self.text_cache.budget.limit // KEPT_SHARES

    def stop_at(self, Cutoff cutoff not None):
        """End the scan at the first visit whose `low`, which only rises, is past the cutoff."""
        self.cutoff = cutoff

    def keep_ranges(self, size_t column):
        """Count as alive only the rows whose rank in a column is from a visit's `low` to `high`."""
        self.ranged_column = column


# A column that is made up for the granule in hand.
cdef struct Made:
    Format format
    ArrowArray array
    const void* buffers[2]


cdef struct Encoded:
    const uint8_t* data
    size_t size


# A worker's reading of one column. A call of Python and a read cost more than decoding a block, so
# while visit after visit has to load the column, each call brings more blocks.
cdef struct ReadAhead:
    size_t streak
    size_t last_miss  # by the worker's count of visits
    size_t first_visit
    size_t count
    Encoded blocks[MOST_AHEAD]


@cython.final
cdef class PartScan(Scan):
    cdef Granules granules
    cdef void* part
    cdef Visit visit
    cdef size_t visit_index
    cdef size_t morsel_end
    cdef size_t visits_made
    cdef vector[ReadAhead] ahead
    cdef list buffers  # that `ahead` points into, for each column
    cdef Arena decoding_arena
    cdef size_t first_row
    cdef size_t row_count
    cdef int64_t granules_read
    cdef int64_t blocks_read
    cdef vector[Pin] pins
    cdef vector[Pin] kept_pins
    cdef Arena granule_arena

    def __init__(self, Granules granules not None, width, filters):
        Scan.__init__(self, width, granules.columns.size(), filters)
        self.granules = granules
        self.morsel_count = len(granules)
        self.granule_arena = Arena(granules.arena.budget)
        self.decoding_arena = Arena(granules.arena.budget)
        self.ahead.resize(granules.columns.size())
        self.buffers = [None] * <Py_ssize_t>granules.columns.size()

    def drain(self):
        try:
            Scan.drain(self)
        finally:
            self.unpin_all()
            self.decoding_arena.release()
            if not self.kept_pins.empty():
                self.granules.kept.take_over(self.kept_pins)
            self.granules.granules_read += self.granules_read
            self.granules.blocks_read += self.blocks_read
            self.granules_read = self.blocks_read = 0

    cdef void unpin_all(self) noexcept nogil:
        for pin in self.pins:
            if pin.is_kept:
                fetch_add(&(<ColumnBlocks>pin.blocks).cache.kept, pin.entry.size)
                self.kept_pins.push_back(pin)
            else:
                (<ColumnBlocks>pin.blocks).unpin(pin.entry)
        self.granules_read += not self.pins.empty()
        self.blocks_read += self.pins.size()
        self.pins.clear()

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef size_t size, index
        self.morsel_end = self.granules.starts[morsel + 1]
        for index in range(self.granules.starts[morsel], self.morsel_end):
            self.visit, self.visit_index = self.granules.visits[index], index
            self.visits_made += 1
            if self.granules.cutoff is not None and self.visit.low > self.granules.cutoff.rank:
                return ENOUGH
            self.unpin_all()
            self.granule_arena.reset()
            self.lasting = self.granules.has_room_for_text()
            self.part = self.granules.part_pointers[self.visit.part]
            size = (<PartInput>self.part).granule_rows
            self.first_row = self.visit.granule * size
            self.row_count = min(size, (<PartInput>self.part).rows - self.first_row)
            if self.scan(0, self.row_count, morsel) == ENOUGH:
                return ENOUGH
        return MORE

    cdef int read_column(self, Vector* out, size_t column, Rows which, Heap* heap) except -1 nogil:
        cdef Vector packed
        if self.granules.columns[column].like.physical < LIST:
            return Scan.read_column(self, out, column, which, heap)
        Scan.read_column(self, &packed, column, which, heap)
        check_packed(&packed, &self.granules.columns[column].like, which.count)
        return unpack_values(out, &self.granules.columns[column].like, &packed, which.count, heap)

    cdef bint reads_dictionary(self, size_t column) except -1 nogil:
        # A dictionary of nested values holds them packed.
        return self.granules.columns[column].like.physical < LIST and Scan.reads_dictionary(
            self, column
        )

    cdef int fetch(self, Input* out, size_t column) except -1 nogil:
        cdef void* blocks = (<PartInput>self.part).blocks[column]
        if blocks == NULL:
            return self.make_up(out, &self.granules.columns[column])
        cdef Entry* entry = (<ColumnBlocks>blocks).pin(self.visit.granule)
        if entry == NULL:
            entry = self.load(blocks, column)
        cdef bint is_text = self.granules.columns[column].like.physical == STRING
        self.pins.push_back(Pin(blocks, entry, self.lasting and is_text and column < self.width))
        out.format, out.array = entry.block.formats, entry.block.arrays
        return 0

    cdef Entry* load(self, void* blocks, size_t column) except NULL nogil:
        cdef ReadAhead* ahead = &self.ahead[column]
        ahead.streak = ahead.streak + 1 if ahead.last_miss + 1 == self.visits_made else 1
        ahead.last_miss = self.visits_made
        if self.visit_index - ahead.first_visit >= ahead.count:
            self.read_blocks(column, self.adjacent_visits(min(ahead.streak, <size_t>MOST_AHEAD)))
        cdef Encoded block = ahead.blocks[self.visit_index - ahead.first_visit]
        cdef const Vector* like = &self.granules.columns[column].stored
        self.decoding_arena.reset()
        cdef Entry* entry = (<ColumnBlocks>blocks).insert(
            self.visit.granule, block.data, block.size, self.row_count, like,
            &self.decoding_arena.heap,
        )
        if self.decoding_arena.size > LARGEST_KEPT_SCRATCH:
            self.decoding_arena.release()
            if ahead.count == 1:
                self.drop_blocks(column)
        return entry

    cdef size_t adjacent_visits(self, size_t most) noexcept nogil:
        """How many of the morsel's visits, from this one on, are to neighbouring granules."""
        cdef size_t count = 1
        cdef Visit later
        while count < min(most, self.morsel_end - self.visit_index):
            later = self.granules.visits[self.visit_index + count]
            if later.part != self.visit.part or later.granule != self.visit.granule + count:
                break
            count += 1
        return count

    cdef int read_blocks(self, size_t column, size_t most) except -1 with gil:
        cdef ReadAhead* ahead = &self.ahead[column]
        cdef const uint8_t[::1] data
        self.drop_blocks(column)
        self.buffers[column] = (<PartInput>self.part).load(column, self.visit.granule, most)[:most]
        ahead.first_visit = self.visit_index
        for data in self.buffers[column]:
            ahead.blocks[ahead.count].data = &data[0] if data.shape[0] else <const uint8_t*>b""
            ahead.blocks[ahead.count].size = data.shape[0]
            ahead.count += 1
        return 0

    cdef int drop_blocks(self, size_t column) except -1 with gil:
        self.ahead[column].count, self.buffers[column] = 0, None
        return 0

    cdef int make_up(self, Input* out, const Wanted* wanted) except -1 nogil:
        cdef Heap* heap = &self.granule_arena.heap
        cdef Made* made = <Made*>memset(take(heap, sizeof(Made)), 0, sizeof(Made))
        cdef size_t count = self.row_count, row
        cdef uint64_t first_id = (<PartInput>self.part).first_id + self.first_row
        cdef void* values = take(heap, count * wanted.stored.width)
        made.format.like = wanted.stored
        made.format.layout = ALL_NULL if wanted.origin == STORED else PLAIN
        made.array.length, made.array.buffers = count, made.buffers
        made.buffers[1] = values
        if wanted.origin == FROM_ROW_ID:
            for row in range(count):
                (<uint64_t*>values)[row] = first_id + row
        elif wanted.origin == FROM_DELETED:
            self.mark_alive(<uint8_t*>values)
            self.mark_in_range(<uint8_t*>values, heap)
        out.format, out.array = &made.format, &made.array
        return 0

    cdef void mark_alive(self, uint8_t* alive) noexcept nogil:
        cdef size_t words = (<PartInput>self.part).deleted.shape[0], word, row
        cdef size_t first = self.first_row, end = first + self.row_count
        cdef uint32_t bits
        memset(alive, 1, self.row_count)
        for word in range(first // 32, min((end + 31) // 32, words)):
            bits = (<PartInput>self.part).deleted[word]
            while bits:
                row = 32 * word + __builtin_ctz(bits)
                if first <= row < end:
                    alive[row - first] = 0
                bits &= bits - 1

    cdef int mark_in_range(self, uint8_t* alive, Heap* heap) except -1 nogil:
        cdef uint64_t low = self.visit.low, high = self.visit.high
        cdef size_t count = self.row_count, row
        cdef Vector keys
        if self.granules.ranged_column < 0 or (low == 0 and high == UINT64_MAX):
            return 0
        cdef uint64_t* ranks = <uint64_t*>take(heap, count * sizeof(uint64_t))
        self.read_column(&keys, self.granules.ranged_column, rows_of(0, NULL, count), heap)
        rank_roughly(ranks, &keys, Direction(False, False, True), count)
        for row in range(count):
            alive[row] &= ranks[row] - low <= high - low
        return 0
