"""Merge sorted streams of Arrow tables in two steps: decide the order, then move the values.

The order is a byte for each row, the number of the stream that it comes from. A stream's rows keep
their order, so that is enough to move any column later, and to tell where a row went.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport UINT32_MAX, uint8_t, uint32_t
from libc.string cimport memset
from libcpp.vector cimport vector

from olap._kernels.arrow_reader cimport ArrowArray, Chunks, Rows, read_array, rows_of
from olap._kernels.arrow_writer cimport ArrayWriter
from olap._kernels.memory cimport Arena, Budget
from olap._kernels.ordering cimport Direction, encode_sort_keys
from olap._kernels.vector cimport Heap, String, Vector, compare_strings, take

import pyarrow as pa

from olap.errors import InternalError

cdef enum:
    MOST_STREAMS = 256
    STRIDE = 2048  # rows read at a time, so that the scratch vectors stay in the cache


# The encoded keys of one stream that are in hand and not yet placed.
cdef struct Head:
    const String* next
    const String* end
    uint8_t stream


cdef inline bint precedes(const String* key, uint8_t stream, const Head* other) noexcept nogil:
    cdef int order = compare_strings(key, other.next)
    return order < 0 or (order == 0 and stream < other.stream)


cdef void sift_down(Head* heads, size_t count, size_t at) noexcept nogil:
    cdef Head moving = heads[at]
    cdef size_t child = 2 * at + 1
    while child < count:
        if child + 1 < count:
            child += precedes(heads[child + 1].next, heads[child + 1].stream, &heads[child])
        if precedes(moving.next, moving.stream, &heads[child]):
            break
        heads[at] = heads[child]
        at, child = child, 2 * child + 1
    heads[at] = moving


cdef size_t place_rows(Head* heads, size_t count, uint8_t* out, size_t room) noexcept nogil:
    """Go on until `out` is full or the first head is used up, which then stays first."""
    cdef size_t placed = 0, run
    cdef uint8_t stream
    while placed < room:
        stream = heads[0].stream
        out[placed] = stream
        placed += 1
        heads[0].next += 1
        if heads[0].next == heads[0].end:
            break
        sift_down(heads, count, 0)
        if heads[0].stream != stream:
            continue
        # Twice in a row hints at a long run. If a key further on still leads, all before it do.
        run = min(<size_t>(heads[0].end - heads[0].next) - 1, room - placed, <size_t>64)
        if leads(heads, count, heads[0].next + run):
            memset(out + placed, stream, run)
            placed += run
            heads[0].next += run
    return placed


cdef inline bint leads(const Head* heads, size_t count, const String* key) noexcept nogil:
    return (count < 2 or precedes(key, heads[0].stream, &heads[1])) and (
        count < 3 or precedes(key, heads[0].stream, &heads[2])
    )


cdef int read_column(
    Vector* out, Chunks chunks, size_t batch, size_t column, Rows which, Heap* heap
) except -1 nogil:
    cdef const ArrowArray* array = &chunks.batches[batch]
    which.start += array.offset
    return read_array(out, &chunks.formats[column], array.children[column], which, heap)


@cython.final
cdef class KeyMerge:
    """The stable order of streams of keys, each ascending with NULLs last.

    It holds the keys of one table of each stream.
    """

    cdef list streams
    cdef list arenas
    cdef list types
    cdef Budget budget
    cdef vector[Head] heads  # a binary heap, least first
    cdef vector[Direction] directions

    def __init__(self, streams, types, Budget budget not None):
        cdef Head head
        cdef size_t stream
        self.streams, self.types, self.budget = list(streams), list(types), budget
        if len(self.streams) > MOST_STREAMS:
            raise InternalError(f"a merge takes at most {MOST_STREAMS} streams")
        self.arenas = [Arena(budget) for _ in self.streams]
        self.directions.assign(len(self.types), Direction(False, False, True))
        for stream in range(<size_t>len(self.streams)):
            head.stream = stream
            if self.refill(&head):
                self.heads.push_back(head)
        for stream in reversed(range(self.heads.size())):
            sift_down(self.heads.data(), self.heads.size(), stream)

    def next_order(self, size_t rows):
        """The streams of the next `rows` rows. It is shorter only at the end."""
        order = PyBytes_FromStringAndSize(NULL, rows)
        cdef uint8_t* out = <uint8_t*>PyBytes_AS_STRING(order)
        cdef Head* heads = self.heads.data()
        cdef size_t placed = 0
        while placed < rows and not self.heads.empty():
            if heads[0].next == heads[0].end:
                if not self.refill(heads):
                    heads[0] = self.heads.back()
                    self.heads.pop_back()
                sift_down(heads, self.heads.size(), 0)
                continue
            with nogil:
                placed += place_rows(heads, self.heads.size(), out + placed, rows - placed)
        return order[:placed]

    cdef bint refill(self, Head* head) except -1:
        cdef Arena arena = self.arenas[head.stream]
        for table in self.streams[head.stream]:
            if table.num_columns != len(self.types):
                raise InternalError("a stream of a merge does not have its keys' columns")
            if table.num_rows:
                arena.reset()
                head.next = self.encode(table, &arena.heap)
                head.end = head.next + <size_t>table.num_rows
                return True
        arena.release()
        return False

    cdef const String* encode(self, table, Heap* heap) except NULL:
        cdef Chunks chunks = Chunks(table, self.types, self.budget)
        cdef size_t width = self.directions.size(), done = 0, batch, column, count
        cdef String* keys = <String*>take(heap, <size_t>table.num_rows * sizeof(String))
        cdef Vector* columns = <Vector*>take(heap, width * sizeof(Vector))
        with nogil:
            for batch in range(chunks.batches.size()):
                count = chunks.batches[batch].length
                for column in range(width):
                    read_column(
                        &columns[column], chunks, batch, column, rows_of(0, NULL, count), heap
                    )
                encode_sort_keys(keys + done, columns, self.directions.data(), width, count, heap)
                done += count
        return keys


cdef int append_rows(
    ArrayWriter writer, Chunks chunks, size_t batch, size_t column, const uint32_t* rows,
    Arena scratch,
) except -1 nogil:
    """Append a batch's column, in the order of `rows` or, if that is NULL, as it is."""
    cdef size_t total = chunks.batches[batch].length, start = 0, count
    cdef Vector values
    cdef Rows which
    while start < total:
        count = min(total - start, <size_t>STRIDE)
        which = rows_of(start, NULL, count) if rows == NULL else rows_of(0, rows + start, count)
        scratch.reset()
        read_column(&values, chunks, batch, column, which, &scratch.heap)
        writer.append(&values, count, &scratch.heap)
        start += count
    return 0


cdef object joined_column(list inputs, size_t column, ArrayWriter writer, Arena scratch):
    cdef Chunks chunks
    cdef size_t batch
    for chunks in inputs:
        with nogil:
            for batch in range(chunks.batches.size()):
                append_rows(writer, chunks, batch, column, NULL, scratch)
    return writer.seal([])


cdef list import_tables(tables, list types, Budget budget):
    if any(table.num_columns != len(types) for table in tables):
        raise InternalError("a table of a merge does not have the merge's columns")
    return [Chunks(table, types, budget) for table in tables]


def concatenate(tables, types, arrow_types, Budget budget not None):
    """The rows of `tables` in turn, whatever their layouts, as one array for each column."""
    cdef list inputs = import_tables(tables, list(types), budget)
    cdef Arena scratch = Arena(budget)
    return [
        joined_column(inputs, column, ArrayWriter(arrow_types[column], budget), scratch)
        for column in range(len(types))
    ]


def interleave(tables, const uint8_t[::1] order, types, arrow_types, Budget budget not None):
    """The same rows in a merge's `order`.

    `tables` hold exactly the rows that it takes: first those of stream 0, then of stream 1, ...
    """
    cdef size_t count = order.shape[0], row, column
    if count != sum([table.num_rows for table in tables]) or count > UINT32_MAX:
        raise InternalError("the columns of a merge do not have the rows of its keys")
    cdef list inputs = import_tables(tables, list(types), budget)
    cdef Arena arena = Arena(budget), scratch = Arena(budget)
    cdef uint32_t* rows = <uint32_t*>take(&arena.heap, count * sizeof(uint32_t))
    cdef uint32_t[MOST_STREAMS + 1] starts
    cdef ArrayWriter writer
    cdef Chunks joined
    memset(starts, 0, sizeof(starts))
    for row in range(count):
        starts[<size_t>order[row] + 1] += 1
    for row in range(<size_t>MOST_STREAMS):
        starts[row + 1] += starts[row]
    for row in range(count):
        rows[row] = starts[order[row]]
        starts[order[row]] += 1

    arrays = []
    for column in range(<size_t>len(types)):
        # One array first, as a gather from several would need a loop of its own for each type.
        writer = ArrayWriter(arrow_types[column], budget)
        whole = pa.RecordBatch.from_arrays([joined_column(inputs, column, writer, scratch)], [""])
        joined = Chunks(whole, [types[column]], budget)
        if count:
            with nogil:
                append_rows(writer, joined, 0, 0, rows, scratch)
        arrays.append(writer.seal([]))
    return arrays
