"""Walk the pages of a Parquet column chunk. Only a page that is asked for is read in full.

Invariant: nothing that a header says is believed before it is checked against the footer.
"""

cimport cython
from cpython.buffer cimport PyBUF_READ, PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.string cimport memcpy, memmove
from posix.unistd cimport pread

from olap._kernels.memory cimport Budget

from olap.errors import DataError


cdef extern from "parquet_checksum.h" namespace "olap::parquet" nogil:
    uint32_t page_crc(const char* data, size_t size) noexcept


cdef enum:
    USUAL_HEADER = 256
    LONGEST_HEADER = 16 << 20  # statistics can hold two long strings
    # Writers differ in what they count in a chunk's size, so only a large page is held to it.
    HARMLESS_PAGE = 4 << 20
    SMALL_BUFFER = 256 << 10  # a larger one is given back as soon as it has served


@cython.final
cdef class ByteSource:
    """An open file, which any thread may read.

    A `descriptor` is read without the GIL, and must be kept open by `read_at(size, offset)`, which
    serves where there is none (-1), and to raise its errors. A read takes at least `ahead` bytes.
    """

    def __init__(self, read_at, int descriptor, size_t ahead):
        self.read_at, self.descriptor, self.ahead = read_at, descriptor, ahead

    cdef int64_t read(self, char* out, uint64_t offset, size_t size) except -1 nogil:
        if self.descriptor >= 0 and pread(self.descriptor, out, size, offset) == <Py_ssize_t>size:
            return size
        return self.ask(out, offset, size)

    cdef int64_t ask(self, char* out, uint64_t offset, size_t size) except -1 with gil:
        cdef bytes data = self.read_at(size, offset)
        size = min(size, <size_t>len(data))
        memcpy(out, <const char*>data, size)
        return size


@cython.final
cdef class Pages:
    """The pages that lie from `start` to `end`, and take `size` bytes when decompressed.

    `decompress(stored, out)` returns how many bytes it wrote; it is None if there is no need.
    `label` begins the message of an error.
    """

    def __init__(
        self, ByteSource source not None, str label not None, uint64_t start, uint64_t end,
        uint64_t size, decompress, bint is_snappy,
    ):
        self.source, self.label = source, label
        self.start, self.end, self.size = start, end, size
        self.decompress, self.is_snappy = decompress, is_snappy

    def first_size(self, Budget budget not None):
        """What the first page of rows takes once it is decompressed."""
        cdef PageReader reader = PageReader(budget)
        cdef Page page
        reader.begin(self)
        reader.find(&page, self.start)
        if page.header.type == DICTIONARY_PAGE:
            reader.find(&page, page.body + page.header.stored_size)
        return page.header.size

    cdef int refuse(self, const char* problem) except -1 with gil:
        raise DataError(f"{self.label}: {problem.decode()}")


@cython.final
cdef class PageReader:
    def __init__(self, Budget budget not None):
        self.stored, self.inflated = Block(budget), Block(budget)

    cdef void begin(self, Pages pages) noexcept:
        self.pages = pages
        self.stored_start = self.stored_end = 0

    cdef int hold(self, Bytes* out, uint64_t offset, size_t size) except -1 nogil:
        """At least `size` bytes, which lie within the chunk, and all that are held after them."""
        cdef size_t wanted, kept = 0
        if offset < self.stored_start or offset + size > self.stored_end:
            wanted = max(size + USUAL_HEADER, self.pages.source.ahead)
            wanted = min(wanted, <size_t>(self.pages.end - offset))
            if self.stored_start <= offset < self.stored_end:
                kept = min(wanted, <size_t>(self.stored_end - offset))
                memmove(self.stored.data, self.stored.data + (offset - self.stored_start), kept)
            self.stored_start = self.stored_end = offset
            self.stored.reserve(wanted + PADDING, kept)
            kept += self.pages.source.read(self.stored.data + kept, offset + kept, wanted - kept)
            self.stored_end += kept
            if kept < size:
                self.pages.refuse("the file ends within a page")
        out[0] = bytes_of(self.stored.data + (offset - self.stored_start), self.stored_end - offset)
        return 0

    cdef int find(self, Page* out, uint64_t offset) except -1 nogil:
        if offset >= self.pages.end:
            self.pages.refuse("its pages hold fewer rows than the footer says")
        cdef size_t rest = self.pages.end - offset, tried
        cdef Bytes data
        self.hold(&data, offset, 1)
        while True:
            tried = data.left()
            if read_header(&out.header, &data):
                break
            if not data.has_failed or tried >= min(rest, <size_t>LONGEST_HEADER):
                self.pages.refuse("the header of a page is malformed")
            self.hold(&data, offset, min(rest, 8 * tried))
        out.body = offset + tried - data.left()
        if (
            out.body + out.header.stored_size > self.pages.end
            or <uint64_t>out.header.size > max(self.pages.size, <uint64_t>HARMLESS_PAGE)
        ):
            self.pages.refuse("a page is larger than the footer says")
        return 0

    cdef int load(self, const Page* page, Bytes* levels, Bytes* values) except -1 nogil:
        cdef const PageHeader* header = &page.header
        cdef int64_t size = header.size - header.repetitions_size - header.definitions_size
        self.hold(values, page.body, header.stored_size)
        values.end = values.at + header.stored_size
        if header.has_crc and page_crc(<const char*>values.at, values.left()) != header.crc:
            self.pages.refuse("a page does not match its checksum")
        values.skip(header.repetitions_size)
        levels[0] = values.split_off(header.definitions_size)
        if values.has_failed or size < 0:
            self.pages.refuse("the levels of a page are larger than it is")
        if self.pages.decompress is None or not header.is_compressed:
            return 0
        if size == 0:
            values.end = values.at
        # Packed codes seldom compress, so this spares most small pages the GIL.
        elif not (self.pages.is_snappy and enter_snappy_literal(values, size)):
            self.inflated.reserve(size + levels.left() + PADDING, 0)
            self.inflate(values, size)
            levels[0] = bytes_of(memcpy(values.end, levels.at, levels.left()), levels.left())
            if self.stored.capacity > max(4 * self.pages.source.ahead, <size_t>SMALL_BUFFER):
                self.stored.release()
                self.stored_start = self.stored_end = 0
        return 0

    cdef void drop_page(self) noexcept nogil:
        if self.inflated.capacity > SMALL_BUFFER:
            self.inflated.release()

    cdef int inflate(self, Bytes* values, size_t size) except -1 with gil:
        stored = PyMemoryView_FromMemory(<char*>values.at, values.left(), PyBUF_READ)
        out = PyMemoryView_FromMemory(self.inflated.data, size, PyBUF_WRITE)
        try:
            written = self.pages.decompress(stored, out)
        except Exception:  # each library has its own
            written = None
        if written != size:
            self.pages.refuse("a page cannot be decompressed")
        values[0] = bytes_of(self.inflated.data, size)
        return 0
