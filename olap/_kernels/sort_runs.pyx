"""Sorted runs on disk: their index, their division into key ranges, and their merge."""

cimport cython
from libc.string cimport memcmp, memcpy

from olap._kernels.atomics cimport load_shared
from olap._kernels.sort_entries cimport key_of, key_word
from olap._kernels.vector cimport compare_strings, load, make_string, string_bytes


cdef enum:
    # A range reads about one chunk of each run in vain, and this many to some purpose.
    CHUNKS_PER_RANGE = 12
    # The chunks that one call of `next` may use up.
    SPARE_BUFFERS = 4
    SMALLEST_BUFFER = 4 << 10
    LARGEST_BUFFER = 256 << 10
    BUFFERS_IN_MEMORY = 4096


@cython.final
cdef class SpilledRun:
    cdef int write(
        self, RowSpiller spiller, char** rows, size_t count, size_t chunk_size
    ) except -1 nogil:
        cdef size_t first = self.chunks.size(), index
        cdef Fence fence
        spiller.write(rows, count, chunk_size, self.chunks)
        for index in range(first, self.chunks.size()):
            fence.length = min(key_of(rows[0]).length, <size_t>FENCE_LENGTH)
            memcpy(fence.bytes, string_bytes(key_of(rows[0])), fence.length)
            self.fences.push_back(fence)
            self.starts.push_back(self.count)
            self.count += self.chunks[index].count
            self.largest_chunk = max(self.largest_chunk, self.chunks[index].size)
            rows += self.chunks[index].count
        return 0


@cython.final
cdef class SpilledRuns:
    def __init__(self, RowLayout layout not None, SpillFile file not None):
        self.layout, self.file, self.budget = layout, file, file.budget
        self.chunk_size = SMALLEST_BUFFER
        cdef size_t most = min(self.budget.limit // BUFFERS_IN_MEMORY, LARGEST_BUFFER)
        while self.chunk_size < most:
            self.chunk_size *= 2
        self.chunk_size -= self.chunk_size // 16  # a chunk's last row goes past it
        self.runs, self.splitters = [], []

    @property
    def buffer_size(self):
        """The most memory that a Merger takes for each run."""
        largest = max([self.chunk_size] + [run.largest_chunk for run in self.runs])
        return 1 << int(largest - 1).bit_length()

    def find_splitters(self):
        """Bounds that make ranges of about one size. Keys that begin alike stay together."""
        cdef SpilledRun run
        cdef size_t index
        samples = [
            run.fences[index].bytes[:run.fences[index].length]
            for run in self.runs
            for index in range(CHUNKS_PER_RANGE, run.fences.size(), CHUNKS_PER_RANGE)
        ]
        step = max(len(self.runs), 1)
        return sorted(set(sorted(samples)[step // 2::step]))

    def merge(self, list runs, Signal cancellation not None):
        """One run with the rows of some neighbours, whose disk space is given back."""
        cdef SpilledRuns part = SpilledRuns(self.layout, self.file)
        cdef SpilledRun merged = SpilledRun(), run
        cdef RowSpiller spiller = RowSpiller(self.file, self.layout, self.layout.size)
        cdef Block block = Block(self.budget)
        cdef size_t room = SPARE_BUFFERS * self.chunk_size // self.layout.size + 1, count = 1
        part.runs = runs
        cdef Merger merger = Merger(part)
        with nogil:
            block.reserve(room * sizeof(char*), 0)
            merger.open(NULL, NULL)
            while count and not load_shared(&cancellation.raised):
                count = merger.next(<char**>block.data, room)
                merged.write(spiller, <char**>block.data, count, self.chunk_size)
        for run in runs:
            with nogil:
                for chunk in run.chunks:
                    if not load_shared(&cancellation.raised):
                        self.file.discard(chunk.offset, chunk.size)
        return merged


cdef inline bint precedes(const Cursor* a, const Cursor* b) noexcept nogil:
    if a.prefix != b.prefix:
        return a.prefix < b.prefix
    cdef int order = compare_strings(key_of(a.row), key_of(b.row))
    if order:
        return order < 0
    cdef uint64_t left = load[uint64_t](a.row), right = load[uint64_t](b.row)
    return left < right if left != right else a.run < b.run


cdef inline void sift_down(Cursor* heap, size_t size, size_t place) noexcept nogil:
    cdef Cursor cursor = heap[place]
    cdef size_t child = 2 * place + 1
    while child < size:
        child += child + 1 < size and precedes(&heap[child + 1], &heap[child])
        if not precedes(&heap[child], &cursor):
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = cursor


cdef size_t rows_below(Span rows, size_t row_size, const String* bound) noexcept nogil:
    cdef size_t low = 0, high = rows.count, middle
    while low < high:
        middle = (low + high) // 2
        if compare_strings(key_of(rows.first + middle * row_size), bound) < 0:
            low = middle + 1
        else:
            high = middle
    return low


@cython.final
cdef class Merger:
    def __init__(self, SpilledRuns shared not None):
        self.shared, self.row_size, self.probe = shared, shared.layout.size, Block(shared.budget)
        self.spiller = RowSpiller(shared.file, shared.layout, self.row_size)
        buffers = [Block(shared.budget) for _ in range(len(shared.runs) + SPARE_BUFFERS)]
        self.owned = [*shared.runs, *buffers]
        for run in shared.runs:
            self.runs.push_back(<void*><SpilledRun?>run)
        for buffer in buffers:
            self.buffers.push_back(<void*>buffer)

    cdef int open_range(self, size_t number) except -1 nogil:
        cdef const String* low = NULL
        cdef const String* high = NULL
        with gil:
            splitters = self.shared.splitters
            if number > 0:
                self.low_bytes, low = splitters[number - 1], &self.bounds[0]
                self.bounds[0] = make_string(self.low_bytes, len(self.low_bytes))
            if number < <size_t>len(splitters):
                self.high_bytes, high = splitters[number], &self.bounds[1]
                self.bounds[1] = make_string(self.high_bytes, len(self.high_bytes))
        return self.open(low, high)

    cdef int open(self, const String* low, const String* high) except -1 nogil:
        cdef size_t index, skipped
        cdef Cursor cursor
        self.high, self.position = high, 0
        self.cursors.clear()
        self.spent.clear()
        self.idle.clear()
        for index in range(self.buffers.size()):
            self.idle.push_back(index)
        for index in range(self.runs.size()):
            cursor.run, cursor.next_chunk = index, 0
            cursor.end_chunk = (<SpilledRun>self.runs[index]).chunks.size()
            if high != NULL:
                cursor.end_chunk = self.chunks_before(<SpilledRun>self.runs[index], high)
            if low != NULL:
                skipped = self.chunks_before(<SpilledRun>self.runs[index], low)
                cursor.next_chunk = skipped - (skipped > 0)
            if not self.refill(&cursor):
                continue
            if low != NULL:
                skipped = rows_below(
                    Span(cursor.row, (cursor.end - cursor.row) // self.row_size), self.row_size, low
                )
                self.position += (<SpilledRun>self.runs[index]).starts[cursor.next_chunk - 1]
                self.position += skipped
                cursor.row += skipped * self.row_size
            if cursor.row == cursor.end:
                self.idle.push_back(cursor.buffer)
                if not self.refill(&cursor):
                    continue
            cursor.prefix = key_word(key_of(cursor.row), 0)
            self.cursors.push_back(cursor)
        for index in range(self.cursors.size(), 0, -1):
            sift_down(self.cursors.data(), self.cursors.size(), index - 1)
        return 0

    cdef Py_ssize_t next(self, char** rows, size_t room) except -1 nogil:
        cdef Cursor* heap = self.cursors.data()
        cdef size_t size = self.cursors.size(), row_size = self.row_size, count = 0, buffer
        cdef size_t spent_size = 0, most_spent = SPARE_BUFFERS * self.shared.chunk_size
        for buffer in self.spent:
            self.idle.push_back(buffer)
        self.spent.clear()
        while count < room and size:
            rows[count] = heap.row
            count += 1
            heap.row += row_size
            if heap.row == heap.end:
                self.spent.push_back(heap.buffer)
                spent_size += (<Block>self.buffers[heap.buffer]).capacity
                if self.spent.size() == SPARE_BUFFERS or spent_size > most_spent:
                    room = count
                if not self.refill(heap):
                    size -= 1
                    heap[0] = heap[size]
                    self.cursors.pop_back()
            if size > 1:
                heap.prefix = key_word(key_of(heap.row), 0)
                sift_down(heap, size, 0)
        self.position += count
        return count

    cdef Py_ssize_t count_before(self, const String* bound) except -1 nogil:
        cdef size_t count = 0, chunks, index
        cdef Span rows
        for index in range(self.runs.size()):
            chunks = self.chunks_before(<SpilledRun>self.runs[index], bound)
            if chunks:
                self.read((<SpilledRun>self.runs[index]).chunks[chunks - 1], self.probe, &rows)
                count += (<SpilledRun>self.runs[index]).starts[chunks - 1]
                count += rows_below(rows, self.row_size, bound)
        return count

    cdef Py_ssize_t chunks_before(self, SpilledRun run, const String* bound) except -1 nogil:
        """How many begin below the bound. One is read only if its fence is too short to tell."""
        cdef size_t low = 0, high = run.chunks.size(), middle, length
        cdef int order
        cdef Span rows
        while low < high:
            middle = (low + high) // 2
            length = run.fences[middle].length
            order = memcmp(
                run.fences[middle].bytes, string_bytes(bound), min(length, <size_t>bound.length)
            )
            if order == 0 and length == FENCE_LENGTH and length < bound.length:
                self.read(run.chunks[middle], self.probe, &rows)
                order = compare_strings(key_of(rows.first), bound)
            elif order == 0:
                order = -<int>(length < bound.length)
            if order < 0:
                low = middle + 1
            else:
                high = middle
        return low

    cdef int read(self, Chunk chunk, Block buffer, Span* rows) except -1 nogil:
        buffer.reserve(chunk.size, 0)
        return self.spiller.read(chunk, buffer.data, rows)

    cdef int refill(self, Cursor* cursor) except -1 nogil:
        """Read the cursor's next chunk into an idle buffer. Returns whether there was one."""
        cdef Span rows
        if cursor.next_chunk >= cursor.end_chunk:
            return False
        cursor.buffer = self.idle.back()
        self.idle.pop_back()
        self.read(
            (<SpilledRun>self.runs[cursor.run]).chunks[cursor.next_chunk],
            <Block>self.buffers[cursor.buffer], &rows,
        )
        cursor.next_chunk += 1
        if cursor.next_chunk == cursor.end_chunk and self.high != NULL:
            rows.count = rows_below(rows, self.row_size, self.high)
        cursor.row, cursor.end = rows.first, rows.first + rows.count * self.row_size
        return True
