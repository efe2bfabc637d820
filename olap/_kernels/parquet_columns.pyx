"""Decode the pages of a flat Parquet column. Rows that come from a dictionary stay codes.

Invariant: whatever bytes a page holds, every code is within its dictionary, every string within its
buffer, all text is UTF-8 and every number is the one that was stored. Anything else is refused.
"""

cimport cython
from libc.stdint cimport INT32_MAX
from libc.string cimport memcpy, memset

from olap._kernels.arrow_reader cimport DICTIONARY, PLAIN, read_array, rows_of
from olap._kernels.arrow_writer cimport ArrayWriter
from olap._kernels.memory cimport Budget
from olap._kernels.parquet_pages cimport (
    BYTE_STREAM_SPLIT, DATA_PAGE, DATA_PAGE_V2, DELTA_BINARY_PACKED, DELTA_BYTE_ARRAY,
    DELTA_LENGTH_BYTE_ARRAY, DICTIONARY_PAGE, PADDING, PLAIN_DICTIONARY, PLAIN_VALUES, RLE,
    RLE_DICTIONARY, bytes_of,
)
from olap._kernels.selection cimport gather_values, pack_eight
from olap._kernels.vector cimport UINT32, Heap, describe, load, take

from olap.types import Kind


cdef extern from "parquet_values.h" namespace "olap::parquet" nogil:
    Runs runs_of(Bytes data, unsigned bits) noexcept
    Runs bits_of(Bytes data) noexcept
    bint skip_runs(Runs* runs, size_t count) noexcept
    bint read_runs(Runs* runs, uint32_t* out, size_t count, uint32_t limit) noexcept
    int64_t read_flags(Runs* runs, uint8_t* out, size_t count) noexcept
    uint64_t delta_count(Bytes data) noexcept
    bint read_deltas[T](Bytes* data, T* out, size_t count) noexcept
    int64_t joined_size(
        const uint32_t* prefixes, const uint32_t* suffixes, size_t count, size_t stored
    ) noexcept
    bint join_strings(
        uint8_t* out, const uint32_t* prefixes, const uint32_t* suffixes, size_t count,
        const uint8_t* stored, size_t width,
    ) noexcept
    void interleave(uint8_t* out, const uint8_t* streams, size_t count, size_t width) noexcept
    bint convert(void* out, const uint8_t* data, size_t count, Conversion how) noexcept
    bint view_plain_strings(String* out, Bytes* data, size_t count) noexcept
    bint are_text(const uint8_t* start, const uint8_t* end) noexcept
    void spread_over_nulls(
        void* values, size_t width, const uint8_t* valid, size_t count, size_t present
    ) noexcept


cdef dict STORAGES = {
    "BOOLEAN": (TRUTHS, 0), "BYTE_ARRAY": (BYTE_STRINGS, 0), "INT96": (JULIAN_TIMES, 12),
    "INT32": (LITTLE_ENDIAN_NUMBERS, 4), "INT64": (LITTLE_ENDIAN_NUMBERS, 8),
    "FLOAT": (LITTLE_ENDIAN_NUMBERS, 4), "DOUBLE": (LITTLE_ENDIAN_NUMBERS, 8),
}
cdef const char* MALFORMED = "the values of a page are malformed or too few"
cdef size_t ARRAY_STEP = 8192


@cython.final
cdef class Leaf:
    """How values of Parquet's physical type `stored` become those of `sql_type`, which suits it.

    `length` is that of fixed bytes, which are a decimal. Times are multiplied by `factor`.
    """

    def __init__(self, sql_type, str stored, size_t length, int64_t factor, bint is_optional):
        describe(&self.like, sql_type, NULL)
        storage, width = STORAGES.get(stored, (BIG_ENDIAN_NUMBERS, length))
        self.conversion = Conversion(storage, width, self.like.physical, self.like.width, factor)
        self.is_text, self.is_optional = sql_type.kind is Kind.VARCHAR, is_optional


@cython.final
cdef class ColumnChunk:
    """One column of one row group. A NULL where the footer promised none is refused."""

    def __init__(self, Leaf leaf not None, Pages pages not None, size_t rows, bint may_hold_null):
        self.leaf, self.pages, self.rows, self.may_hold_null = leaf, pages, rows, may_hold_null


@cython.final
cdef class ChunkRows:
    """Some rows of a chunk, of which nothing has been read yet."""

    def __init__(self, ColumnChunk chunk not None, size_t start, size_t count):
        self.chunk, self.start, self.count = chunk, start, count

    cdef size_t row_size(self) noexcept:
        return self.chunk.pages.size // (self.chunk.rows or 1) + self.chunk.leaf.like.width + 5

    def to_arrow(self, arrow_type, Budget budget not None):
        """All of them at once, for what must be done outside a scan."""
        cdef ColumnReader reader = ColumnReader(budget)
        cdef ArrayWriter writer = ArrayWriter(arrow_type, budget)
        cdef Heap* heap = &reader.stretch_arena.heap
        cdef Vector values
        cdef size_t done = 0, count
        reader.begin(self)
        with nogil:
            while done < self.count:
                count = min(ARRAY_STEP, self.count - done)
                reader.decode(self.start + done, count)
                read_array(&values, reader.format, &reader.array, rows_of(0, NULL, count), heap)
                writer.append(&values, count, heap)
                done += count
        return writer.seal([])


cdef int move_to_heap(Bytes* data, Heap* heap) except -1 nogil:
    cdef size_t size = data.left()
    data[0] = bytes_of(memcpy(take(heap, size + PADDING), data.at, size), size)
    return 0


@cython.final
cdef class ColumnReader:
    def __init__(self, Budget budget not None):
        self.pages, self.expanded = PageReader(budget), Block(budget)
        self.dictionary_arena, self.stretch_arena = Arena(budget), Arena(budget)
        self.array.buffers, self.dictionary.buffers = self.buffers, self.dictionary_buffers
        self.plain_format.layout = PLAIN
        self.coded_format.layout, self.coded_format.codes = DICTIONARY, UINT32
        self.coded_format.children = &self.plain_format

    cdef int begin(self, ChunkRows rows) except -1:
        if rows.chunk is self.chunk and rows.start >= self.row:
            return 0
        self.chunk, self.conversion = rows.chunk, rows.chunk.leaf.conversion
        self.plain_format.like = self.coded_format.like = self.chunk.leaf.like
        self.pages.begin(self.chunk.pages)
        self.next_page = self.chunk.pages.start
        self.row = self.page_end = self.dictionary_page.body = self.dictionary.length = 0
        return self.dictionary_arena.reset()

    cdef int refuse(self, const char* problem) except -1 nogil:
        return self.chunk.pages.refuse(problem)

    cdef int decode(self, size_t start, size_t count) except -1 nogil:
        self.stretch_arena.reset()
        cdef Heap* heap = &self.stretch_arena.heap
        cdef size_t width = self.conversion.width, done = 0, nulls = 0, step, present
        cdef uint8_t* valid = <uint8_t*>take(heap, count)
        cdef uint32_t* codes = NULL
        cdef char* values = NULL  # from the first page that has no codes
        while done < count:
            self.seek(start + done)
            step = min(count - done, self.page_end - self.row)
            present = self.read_levels(valid + done, step)
            if self.is_coded:
                if codes == NULL:
                    codes = <uint32_t*>take(heap, count * sizeof(uint32_t))
                if not read_runs(&self.runs, codes + done, present, self.dictionary.length):
                    self.refuse("a page has codes that are malformed, or not in its dictionary")
                spread_over_nulls(codes + done, sizeof(uint32_t), valid + done, step, present)
                if values != NULL:
                    gather_values(
                        values + done * width, self.dictionary_buffers[1], width, codes + done, step
                    )
            else:
                if values == NULL:
                    values = <char*>take(heap, count * width)
                    gather_values(values, self.dictionary_buffers[1], width, codes, done)
                if self.conversion.storage == BYTE_STRINGS and done + step < count:
                    move_to_heap(&self.plain, heap)  # the next page will take its place
                self.read_values(values + done * width, present)
                spread_over_nulls(values + done * width, width, valid + done, step, present)
            self.row += step
            done += step
            nulls += step - present
        self.format = &self.coded_format if values == NULL else &self.plain_format
        self.array.dictionary = &self.dictionary if values == NULL else NULL
        return self.publish(<void*>codes if values == NULL else <void*>values, valid, count, nulls)

    cdef int publish(self, void* data, uint8_t* valid, size_t count, size_t nulls) except -1 nogil:
        cdef size_t byte
        if nulls:
            # The plan relies on the footer, so a footer that is wrong must not go unnoticed.
            if not self.chunk.may_hold_null:
                self.refuse("it has a NULL, and the footer says that there is none")
            memset(valid + count, 0, 8)
            for byte in range((count + 7) // 8):
                valid[byte] = pack_eight(load[uint64_t](valid + 8 * byte))
        self.buffers[0], self.buffers[1] = valid if nulls else NULL, data
        self.array.length, self.array.null_count = count, nulls
        return 0

    cdef int seek(self, size_t row) except -1 nogil:
        """Of the pages that lie wholly before the row, only the headers are read."""
        cdef Page page
        while row >= self.page_end:
            self.pages.find(&page, self.next_page)
            if page.header.type == DICTIONARY_PAGE:
                if self.next_page != self.chunk.pages.start:
                    self.refuse("its dictionary is not its first page")
                self.dictionary_page = page
            elif page.header.type == DATA_PAGE or page.header.type == DATA_PAGE_V2:
                self.row = self.page_end
                self.page_end += page.header.count
                if self.page_end > self.chunk.rows:
                    self.refuse("its pages hold more rows than the footer says")
                if row < self.page_end:
                    self.enter_page(&page)
            self.next_page = page.body + page.header.stored_size
        if row > self.row:
            self.skip_values(self.read_levels(NULL, row - self.row))
            self.row = row
        return 0

    cdef int enter_page(self, const Page* page) except -1 nogil:
        cdef int64_t encoding = page.header.encoding
        cdef Storage storage = self.conversion.storage
        cdef Bytes levels
        cdef uint8_t bits
        self.is_coded = storage != TRUTHS and encoding in (PLAIN_DICTIONARY, RLE_DICTIONARY)
        if self.is_coded and self.dictionary.length == 0:
            self.load_dictionary()
        self.pages.load(page, &levels, &self.plain)
        if self.chunk.leaf.is_optional and page.header.type == DATA_PAGE:
            levels = self.plain.split_off(self.plain.little_endian(4))
            if levels.has_failed or page.header.level_encoding != RLE:
                self.refuse("the levels of a page are malformed")
        self.levels = runs_of(levels, 1)
        if self.is_coded:
            bits = self.plain.byte()
            if bits > 32:
                self.refuse(MALFORMED)
            self.runs = runs_of(self.plain, bits)
        elif encoding == PLAIN_VALUES or self.plain.left() == 0:  # or all are NULL
            self.runs = bits_of(self.plain)
        elif storage == TRUTHS and encoding == RLE:
            self.runs = runs_of(self.plain.split_off(self.plain.little_endian(4)), 1)
        elif storage != TRUTHS and encoding in (DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY):
            self.expand_strings(page)
        else:
            self.expand_numbers(page)
        return 0

    cdef int load_dictionary(self) except -1 nogil:
        """An empty one still has an entry, for the code under a NULL."""
        cdef Heap* heap = &self.dictionary_arena.heap
        cdef size_t count = 0, width = self.conversion.width
        cdef Bytes levels, data = bytes_of(NULL, 0)
        cdef void* values
        if self.dictionary_page.body:
            self.pages.load(&self.dictionary_page, &levels, &data)
            self.dictionary_page.body = 0
            count = self.dictionary_page.header.count
            if (
                self.dictionary_page.header.encoding not in (PLAIN_VALUES, PLAIN_DICTIONARY)
                or count * (self.conversion.stored_width or 4) > data.left()
            ):
                self.refuse("its dictionary is malformed")
        values = memset(take(heap, (count or 1) * width), 0, width)
        if count:
            if self.conversion.storage == BYTE_STRINGS:
                move_to_heap(&data, heap)
            self.read_plain(values, &data, count)
            self.pages.drop_page()
        self.dictionary_buffers[1], self.dictionary.length = values, count
        return 0

    cdef int expand_numbers(self, const Page* page) except -1 nogil:
        cdef size_t width = self.conversion.stored_width, count = 0
        cdef char* out
        cdef bint is_sound = False
        if page.header.encoding == BYTE_STREAM_SPLIT and width:
            count = self.plain.left() // width
            is_sound = self.plain.left() % width == 0
        elif page.header.encoding == DELTA_BINARY_PACKED:
            count = delta_count(self.plain)
            is_sound = self.conversion.storage == LITTLE_ENDIAN_NUMBERS
        else:
            self.refuse("a page has an encoding that the footer does not list")
        if not is_sound or count > <size_t>page.header.count:
            self.refuse(MALFORMED)
        self.expanded.reserve(count * width + PADDING, 0)
        out = self.expanded.data
        if page.header.encoding == BYTE_STREAM_SPLIT:
            interleave(<uint8_t*>out, self.plain.at, count, width)
        elif not (
            read_deltas(&self.plain, <uint32_t*>out, count) if width == 4
            else read_deltas(&self.plain, <uint64_t*>out, count)
        ):
            self.refuse(MALFORMED)
        self.plain = bytes_of(out, count * width)
        return 0

    cdef int expand_strings(self, const Page* page) except -1 nogil:
        cdef Heap* heap = &self.stretch_arena.heap
        cdef size_t count = delta_count(self.plain), width = self.conversion.stored_width
        cdef uint32_t* prefixes = NULL
        cdef int64_t size = -1
        if count > <size_t>page.header.count:
            self.refuse(MALFORMED)
        if page.header.encoding == DELTA_BYTE_ARRAY:
            prefixes = <uint32_t*>take(heap, count * sizeof(uint32_t))
            if not read_deltas(&self.plain, prefixes, count):
                self.refuse(MALFORMED)
        cdef uint32_t* suffixes = <uint32_t*>take(heap, count * sizeof(uint32_t))
        if read_deltas(&self.plain, suffixes, count):
            size = joined_size(prefixes, suffixes, count, self.plain.left())
        if not 0 <= size <= INT32_MAX:
            self.refuse(MALFORMED)
        size += 0 if width else 4 * count
        self.expanded.reserve(size + PADDING, 0)
        cdef Bytes out = bytes_of(self.expanded.data, size)
        if not join_strings(out.at, prefixes, suffixes, count, self.plain.at, width):
            self.refuse(MALFORMED)
        self.plain = out
        return 0

    cdef int64_t read_levels(self, uint8_t* valid, size_t count) except -1 nogil:
        """How many of the next rows have a value. A required column leaves `valid` as it is."""
        if not self.chunk.leaf.is_optional:
            return count
        cdef int64_t present = read_flags(&self.levels, valid, count)
        if present < 0:
            self.refuse("the levels of a page are malformed")
        return present

    cdef int skip_values(self, size_t count) except -1 nogil:
        cdef bint is_sound
        if self.is_coded or self.conversion.storage == TRUTHS:
            is_sound = skip_runs(&self.runs, count)
        elif self.conversion.storage == BYTE_STRINGS:
            is_sound = view_plain_strings(NULL, &self.plain, count)
        else:
            self.plain.skip(count * self.conversion.stored_width)
            is_sound = not self.plain.has_failed
        return 0 if is_sound else self.refuse(MALFORMED)

    cdef int read_values(self, void* out, size_t count) except -1 nogil:
        if self.conversion.storage != TRUTHS:
            return self.read_plain(out, &self.plain, count)
        return 0 if read_flags(&self.runs, <uint8_t*>out, count) >= 0 else self.refuse(MALFORMED)

    cdef int read_plain(self, void* out, Bytes* data, size_t count) except -1 nogil:
        cdef uint8_t* start = data.at
        if self.conversion.storage == BYTE_STRINGS:
            if not view_plain_strings(<String*>out, data, count):
                self.refuse(MALFORMED)
            if self.chunk.leaf.is_text and not are_text(start, data.at):
                self.refuse("a string is not valid UTF-8")
            return 0
        data.skip(count * self.conversion.stored_width)
        if data.has_failed:
            self.refuse(MALFORMED)
        if not convert(out, start, count, self.conversion):
            self.refuse("a value is out of the range of its type")
        return 0
