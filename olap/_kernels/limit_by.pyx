"""Pass some rows of each key, in their order, by counting the keys in a table.

When memory is short the table goes to disk. So do all later rows: whole and in order, and their
keys once more by bucket, each with its row's number. At the end the buckets are counted one by one,
which gives each of those rows a bit that says whether it passes.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from olap._kernels.group_spills cimport (
    Slice, SpilledBuckets, bytes_of, load_columns, only_append, spread,
)
from olap._kernels.groups cimport BUCKETS, Groups
from olap._kernels.memory cimport Block
from olap._kernels.pipeline cimport ENOUGH, MORE, Operator, take_columns
from olap._kernels.program cimport Program
from olap._kernels.rows cimport Keys, RowLayout, Span, point_to
from olap._kernels.spill cimport Chunk, RowSpiller, SpillFile
from olap._kernels.vector cimport Batch, Heap, Vector, gather, take

cdef uint64_t NUMBERED = <uint64_t>1 << 63  # after a key on disk: a row's number, and not a count
cdef size_t CHUNK_SIZE = 256 << 10
cdef size_t MOST_WAITING = 16 << 20  # bytes of keys on their way to disk
cdef size_t KEYS_BEFORE_FORGETTING = 1 << 13

# Shares of the memory limit.
cdef double SMALL_SHARE = 1 / 16.0
cdef double LARGEST_SHARE = 0.6  # for the table while its index doubles


cdef class KeyCounter(Operator):
    """Of the rows of each key, drops `offset` and passes `count`. Its pipeline has one worker."""

    cdef RowLayout layout
    cdef Program keys
    cdef Program outputs
    cdef Groups groups
    cdef uint64_t count
    cdef uint64_t offset

    def __init__(
        self, RowLayout layout not None, Program keys not None, Program outputs not None,
        uint64_t count, uint64_t offset,
    ):
        self.layout, self.keys, self.outputs = layout, keys, outputs
        self.count, self.offset = count, offset
        self.groups = Groups(layout, sizeof(uint64_t), layout.arena.budget)
        self.groups.unbounded = True

    @cython.final
    cdef inline uint64_t* seen(self, char* row) noexcept nogil:
        return <uint64_t*>(row + self.layout.size)

    @cython.final
    cdef inline bint passes(self, char* row) noexcept nogil:
        cdef uint64_t earlier = self.seen(row)[0]
        self.seen(row)[0] += 1
        return earlier >= self.offset and earlier - self.offset < self.count

    @cython.final
    cdef int pass_on(self, const Batch* batch, char** rows, Heap* heap) except -1 nogil:
        cdef uint32_t* passed = <uint32_t*>take(heap, batch.count * sizeof(uint32_t))
        cdef size_t kept = 0, index
        for index in range(batch.count):
            passed[kept] = index
            kept += self.passes(rows[index])
        if kept == 0:
            return MORE
        return self.emit(self.outputs.run(batch.columns, passed, kept, heap), kept, batch.morsel)


@cython.final
cdef class SortedLimitBy(KeyCounter):
    """For rows that come sorted by their keys, of which so only the last is worth keeping."""

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* columns = self.keys.run(batch.columns, NULL, batch.count, heap)
        cdef char** rows = self.groups.find_columns(columns, batch.count, heap)
        cdef int status = self.pass_on(batch, rows, heap)
        if self.groups.count < KEYS_BEFORE_FORGETTING:
            return status
        cdef uint32_t last = batch.count - 1
        cdef uint64_t seen = self.seen(rows[last])[0]
        cdef Vector* key = take_columns(heap, self.layout.key_count)
        cdef size_t index
        for index in range(self.layout.key_count):
            gather(&key[index], &columns[index], &last, 1, heap)
        self.groups.clear()
        self.seen(self.groups.find_columns(key, 1, heap)[0])[0] = seen
        return status


@cython.final
cdef class LimitBy(KeyCounter):
    """`row_format` is as a Share's, for the outputs."""

    cdef SpillFile file
    cdef object row_format
    cdef uint64_t last_morsel

    cdef SpilledBuckets spilled_keys  # None until memory is short
    cdef RowLayout row_layout
    cdef Program packer
    cdef Program unpacker
    cdef RowSpiller spiller
    cdef vector[Chunk] chunks
    cdef uint64_t waiting  # rows in the chunks

    def __init__(self, layout, keys, outputs, count, offset, SpillFile file not None, row_format):
        KeyCounter.__init__(self, layout, keys, outputs, count, offset)
        self.file, self.row_format = file, row_format

    def finish(self):
        if self.spilled_keys is None:
            return
        cdef Block verdicts = Block(self.run.budget), buffer = Block(self.run.budget)
        cdef Slice slice_ = Slice(
            self.layout, sizeof(uint64_t), self.run.budget,
            <size_t>(2 * SMALL_SHARE * self.run.budget.limit),
        )
        cdef size_t bucket
        with nogil:
            self.spilled_keys.take_all(self.groups, self.run)
            verdicts.zero(self.waiting // 8 + 1)
            for bucket in range(<size_t>BUCKETS):
                slice_.open(bucket)
                while slice_.advance() and not self.run.is_cancelled():
                    self.judge(slice_, <uint8_t*>verdicts.data)
            self.emit_waiting(<uint8_t*>verdicts.data, buffer)
            self.next.end_morsel(self.last_morsel + 1)

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* columns = self.keys.run(batch.columns, NULL, batch.count, heap)
        if self.spilled_keys is not None:
            return self.put_off(batch, columns, heap)
        if self.pass_on(batch, self.groups.find_columns(columns, batch.count, heap), heap) != MORE:
            return ENOUGH
        return self.make_room()

    cdef int end_morsel(self, uint64_t morsel) except -1 nogil:
        self.last_morsel = morsel
        return self.next.end_morsel(morsel)

    cdef int make_room(self) except -1 nogil:
        cdef size_t index = self.groups.index.capacity, held = bytes_of(self.groups)
        if self.file.is_due(held) or held + 3 * index > LARGEST_SHARE * self.run.budget.limit:
            return self.begin_putting_off()
        if held > SMALL_SHARE * self.run.budget.limit:
            spread(self.groups)
        return MORE

    cdef int begin_putting_off(self) except -1 with gil:
        self.row_layout, self.packer, self.unpacker = self.row_format(self.run.vector_size)
        self.spiller = RowSpiller(self.file, self.row_layout, self.row_layout.size)
        self.spilled_keys = SpilledBuckets(self.file, self.layout, self.groups.row_size)
        with nogil:
            return self.spill_keys()

    cdef int spill_keys(self) except -1 nogil:
        self.spilled_keys.take_all(self.groups, self.run)
        return only_append(self.groups)

    cdef int put_off(self, const Batch* batch, const Vector* columns, Heap* heap) except -1 nogil:
        cdef size_t count = batch.count, row_size = self.row_layout.size, index
        cdef Keys keys
        self.layout.check_nulls(columns, count)
        self.layout.encode_keys(&keys, columns, count, heap)
        cdef char** rows = self.groups.find(&keys, count, heap)
        for index in range(count):
            self.seen(rows[index])[0] = NUMBERED | self.waiting + index
        self.waiting += count
        rows = point_to(Span(<char*>take(heap, count * row_size), count), row_size, heap)
        columns = self.outputs.run(batch.columns, NULL, count, heap)
        columns = self.packer.run(columns, NULL, count, heap)
        self.row_layout.store_payload(rows, columns, count, heap)
        self.spiller.write(rows, count, CHUNK_SIZE, self.chunks)
        if bytes_of(self.groups) > min(<size_t>(SMALL_SHARE * self.run.budget.limit), MOST_WAITING):
            self.spill_keys()
        return MORE

    cdef int judge(self, Slice slice_, uint8_t* verdicts) except -1 nogil:
        """What is decided before a slice overflows is right, and is decided again."""
        cdef size_t count, index
        cdef uint64_t number
        cdef char** rows
        cdef char** counted
        cdef Heap* heap
        for chunk in self.spilled_keys.chunks[slice_.bucket]:
            if self.run.is_cancelled():
                break
            if slice_.overflows():
                slice_.halve()
                break
            count, heap = slice_.read(self.spilled_keys, chunk), self.fresh_heap()
            if count == 0:
                continue
            rows = <char**>slice_.row_list.data
            counted = slice_.groups.find_columns(
                load_columns(self.layout, self.layout.key_count, rows, count, heap), count, heap
            )
            for index in range(count):
                number = self.seen(rows[index])[0]
                if number < NUMBERED:
                    self.seen(counted[index])[0] = number
                elif self.passes(counted[index]):
                    verdicts[(number - NUMBERED) // 8] |= 1 << number % 8
        return 0

    cdef int emit_waiting(self, const uint8_t* verdicts, Block buffer) except -1 nogil:
        cdef size_t width = self.row_layout.fields.size(), number = 0, kept, index
        cdef Span span
        cdef Heap* heap
        cdef char** rows
        cdef Vector* columns
        for chunk in self.chunks:
            if self.run.is_cancelled():
                break
            buffer.reserve(chunk.size, 0)
            self.spiller.read(chunk, buffer.data, &span)
            heap, kept = self.fresh_heap(), 0
            rows = point_to(span, self.row_layout.size, heap)
            for index in range(span.count):
                rows[kept] = rows[index]
                kept += verdicts[number // 8] >> number % 8 & 1
                number += 1
            if kept == 0:
                continue
            columns = load_columns(self.row_layout, width, rows, kept, heap)
            columns = self.unpacker.run(columns, NULL, kept, heap)
            if self.emit(columns, kept, self.last_morsel + 1) == ENOUGH:
                break
        return 0
