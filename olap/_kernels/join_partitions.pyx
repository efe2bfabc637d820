"""Write the rows of a join's side to partitions on disk, split those again, and read them back.

Invariant: Partitions of one fan-out, level and loner put equal hashes in the same place, whichever
side the rows are of. Each level mixes the hash anew, so that none of its bits are used up for the
next level or for a table's directory.
"""

cimport cython
from libc.stdint cimport SIZE_MAX, uint16_t
from libc.string cimport memcpy, memset

from olap._kernels.memory cimport Arena
from olap._kernels.pipeline cimport ENOUGH, MORE, Operator, Source, take_columns
from olap._kernels.program cimport Program
from olap._kernels.rows cimport Keys, hash_keys, hash_word, point_to, store_field
from olap._kernels.vector cimport Batch, Heap, Vector, allocate, take, take_bytes

cdef size_t CHUNK_SIZE = 64 << 10
cdef size_t ROWS_A_WRITE = 1024  # on average; it bounds the pointers that are sorted at once
cdef size_t SCAN_SIZE = 256 << 10


cdef inline uint64_t hash_of(const char* row) noexcept nogil:
    return (<const uint64_t*>row)[0]


cdef inline void cast_votes(Vote* vote, uint64_t hash_, int64_t weight) noexcept nogil:
    vote.margin += weight if hash_ == vote.leader else -weight
    if vote.margin < 0:
        vote.leader, vote.margin = hash_, -vote.margin


@cython.final
cdef class Partition:
    def slices(self, size_t size):
        """The same rows as partitions of about `size` bytes."""
        cdef size_t first = 0, taken = 0, index
        slices = []
        for index in range(self.chunks.size()):
            taken += self.chunks[index].size
            if taken >= size or index + 1 == self.chunks.size():
                slices.append(self.holding(&self.chunks[first], index + 1 - first))
                first, taken = index + 1, 0
        return slices

    def split(self, SpillFile file, size_t fan_out, level, loner, size_t buffer_size, Run run):
        """Copy the rows to new `Partitions`, `buffer_size` bytes at a time, and list those."""
        cdef Partitions parts = Partitions(file, self.layout, self.row_size, fan_out, level, loner)
        cdef Block block = Block(file.budget)
        cdef vector[Span] spans
        cdef size_t chunk = 0
        with nogil:
            while chunk < self.chunks.size() and not run.is_cancelled():
                chunk = self.read(chunk, buffer_size, block, spans, run)
                parts.add(spans.data(), spans.size(), run)
        return [parts.partition(number) for number in range(fan_out + 1)]

    cdef Partition holding(self, const Chunk* chunks, size_t count):
        return gathered(self.file, self.layout, self.row_size, chunks, count)

    cdef int64_t read(
        self, size_t first, size_t size, Block block, vector[Span]& spans, Run run
    ) except -1 nogil:
        cdef size_t stop = first, total = 0, index
        cdef Span span
        while stop < self.chunks.size() and (stop == first or total < size):
            total += aligned(self.chunks[stop].size)
            stop += 1
        block.reserve(total, 0)
        spans.clear()
        total = 0
        for index in range(first, stop):
            self.spiller.read(self.chunks[index], block.data + total, &span)
            spans.push_back(span)
            total += aligned(self.chunks[index].size)
            if run.is_cancelled():
                break
        return stop

    cdef int rewrite(self, size_t chunk, char** rows) except -1 nogil:
        cdef vector[Chunk] written
        self.spiller.write(rows, self.chunks[chunk].count, SIZE_MAX, written)
        self.file.discard(self.chunks[chunk].offset, self.chunks[chunk].size)
        self.chunks[chunk] = written[0]
        return 0


cdef inline size_t aligned(size_t size) noexcept nogil:
    return (size + 7) // 8 * 8


cdef Partition gathered(
    SpillFile file, RowLayout layout, size_t row_size, const Chunk* chunks, size_t count
):
    cdef Partition partition = Partition()
    cdef size_t index
    partition.file, partition.layout, partition.row_size = file, layout, row_size
    partition.spiller = RowSpiller(file, layout, row_size)
    for index in range(count):
        partition.chunks.push_back(chunks[index])
        partition.count += chunks[index].count
        partition.size += chunks[index].size
    return partition


@cython.final
cdef class Partitions:
    """There are `fan_out` of them, and then one of the rows that are set aside.

    So are those whose hash is `loner`, unless that is None.
    """

    def __init__(
        self, SpillFile file not None, RowLayout layout not None, size_t row_size, size_t fan_out,
        uint64_t level=0, loner=None,
    ):
        self.file, self.layout, self.row_size = file, layout, row_size
        self.fan_out, self.level = fan_out, level
        self.has_loner, self.loner = loner is not None, loner or 0
        self.chunks.resize(fan_out + 1)
        self.votes.resize(fan_out + 1, Vote(0, 0))

    def partition(self, size_t number):
        """Called when all rows are in."""
        cdef vector[Chunk]* chunks = &self.chunks.at(number)
        cdef Partition partition = gathered(
            self.file, self.layout, self.row_size, chunks.data(), chunks.size()
        )
        partition.commonest_hash = self.votes[number].leader
        return partition

    cdef int add(self, const Span* spans, size_t count, Run run) except -1 nogil:
        with gil:
            Writer(self, run).divide(spans, count)
        return 0

    cdef int set_aside(self, const Span* spans, size_t count, Run run) except -1 nogil:
        if count:
            with gil:
                Writer(self, run).set_aside(spans, count)
        return 0


@cython.final
cdef class Writer:
    """One thread's buffers, while it adds rows to Partitions."""

    cdef Partitions parts
    cdef Run run
    cdef RowSpiller spiller
    cdef Arena scratch

    def __init__(self, Partitions parts, Run run):
        self.parts, self.run = parts, run
        self.spiller = RowSpiller(parts.file, parts.layout, parts.row_size)
        self.scratch = Arena(parts.file.budget)

    cdef int divide(self, const Span* spans, size_t count) except -1:
        cdef size_t first = 0, rows = 0, index
        with nogil:
            for index in range(count):
                rows += spans[index].count
                if rows >= ROWS_A_WRITE * self.parts.fan_out or index + 1 == count:
                    self.scatter(spans + first, index + 1 - first, rows)
                    first, rows = index + 1, 0
                    if self.run.is_cancelled():
                        break
        return 0

    cdef int set_aside(self, const Span* spans, size_t count) except -1:
        cdef size_t index
        with nogil:
            for index in range(count):
                self.scratch.reset()
                self.write(
                    self.parts.fan_out,
                    point_to(spans[index], self.parts.row_size, &self.scratch.heap),
                    spans[index].count,
                )
        return 0

    cdef int scatter(self, const Span* spans, size_t count, size_t total) except -1 nogil:
        """A counting sort of pointers, which keeps each partition's rows in their order."""
        self.scratch.reset()
        cdef Heap* heap = &self.scratch.heap
        cdef size_t fan_out = self.parts.fan_out, row_size = self.parts.row_size
        cdef size_t size = (fan_out + 2) * sizeof(size_t), row = 0, span, index, place
        cdef size_t* ends = <size_t*>memset(take(heap, size), 0, size)
        cdef uint16_t* places = <uint16_t*>take(heap, total * sizeof(uint16_t))
        cdef char** rows = <char**>take(heap, total * sizeof(char*))
        cdef uint64_t hash_
        for span in range(count):
            for index in range(spans[span].count):
                hash_ = hash_of(spans[span].first + index * row_size)
                place = (hash_word(hash_ + self.parts.level) >> 32) * fan_out >> 32
                if self.parts.has_loner and hash_ == self.parts.loner:
                    place = fan_out
                places[row] = place
                ends[place + 1] += 1
                row += 1
        for place in range(fan_out):
            ends[place + 1] += ends[place]
        row = 0
        for span in range(count):
            for index in range(spans[span].count):
                rows[ends[places[row]]] = spans[span].first + index * row_size
                ends[places[row]] += 1
                row += 1
        row = 0
        for place in range(fan_out + 1):
            self.write(place, rows + row, ends[place] - row)
            row = ends[place]
        return 0

    cdef int write(self, size_t place, char** rows, size_t count) except -1 nogil:
        cdef vector[Chunk] written
        cdef Vote vote = Vote(0, 0)
        cdef size_t index
        if count == 0 or self.run.is_cancelled():
            return 0
        for index in range(count):
            cast_votes(&vote, hash_of(rows[index]), 1)
        self.spiller.write(rows, count, CHUNK_SIZE, written)
        cdef vector[Chunk]* chunks = &self.parts.chunks[place]
        self.parts.lock.lock()
        if chunks.empty():
            self.parts.votes[place] = vote
        else:
            cast_votes(&self.parts.votes[place], vote.leader, vote.margin)
        for index in range(written.size()):
            chunks.push_back(written[index])
        self.parts.lock.unlock()
        return 0


cdef class PartitionSink(Operator):
    """Takes the probe rows of a join whose table has spilled.

    `keys` computes the keys of the table's `layout`, and `payload` the fields of the partitions'.
    """

    cdef Partitions parts
    cdef RowLayout layout
    cdef Program keys
    cdef Program payload
    cdef size_t buffer_size
    cdef Arena rows
    cdef Arena strings
    cdef vector[Span] spans

    def __init__(
        self, Partitions parts not None, RowLayout layout not None, Program keys not None,
        Program payload not None, size_t buffer_size,
    ):
        self.parts, self.layout, self.keys, self.payload = parts, layout, keys, payload
        self.buffer_size = buffer_size
        self.rows, self.strings = Arena(parts.file.budget), Arena(parts.file.budget)

    def finish(self):
        with nogil:
            self.flush()

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef size_t count = batch.count, row_size = self.parts.row_size
        cdef Span span = Span(take_bytes(&self.rows.heap, count * row_size), count)
        cdef char** rows = point_to(span, row_size, heap)
        cdef Keys keys
        self.spans.push_back(span)
        self.layout.encode_keys(&keys, self.keys.run(batch.columns, NULL, count, heap), count, heap)
        store_field(rows, 0, hash_keys(&keys, count, heap), 8, count)
        self.parts.layout.store_payload(rows, self.fields(batch, heap), count, &self.strings.heap)
        if self.rows.size + self.strings.size > self.buffer_size:
            self.flush()
        return MORE

    cdef Vector* fields(self, const Batch* batch, Heap* heap) except NULL nogil:
        return self.payload.run(batch.columns, NULL, batch.count, heap)

    cdef int flush(self) except -1 nogil:
        self.parts.add(self.spans.data(), self.spans.size(), self.run)
        self.spans.clear()
        self.rows.release()
        self.strings.release()
        return 0


@cython.final
cdef class NumberingSink(PartitionSink):
    """Adds two UBIGINT fields that order the rows as they came: their morsel, and a count."""

    cdef uint64_t count

    cdef Vector* fields(self, const Batch* batch, Heap* heap) except NULL nogil:
        cdef size_t width = self.payload.outputs.size(), index
        cdef Vector* columns = take_columns(heap, width + 2)
        memcpy(columns, PartitionSink.fields(self, batch, heap), width * sizeof(Vector))
        for index in range(width, width + 2):
            allocate(&columns[index], &self.parts.layout.fields[index].like, batch.count, heap)
        for index in range(batch.count):
            (<uint64_t*>columns[width].data)[index] = batch.morsel
            (<uint64_t*>columns[width + 1].data)[index] = self.count + index
        self.count += batch.count
        return columns


@cython.final
cdef class PartitionScan(Source):
    """Emits all the fields of a partition's rows, as one morsel."""

    cdef Partition partition
    cdef Block block
    cdef Block row_list

    def __init__(self, Partition partition not None):
        self.partition, self.morsel_count = partition, 1
        self.block, self.row_list = Block(partition.file.budget), Block(partition.file.budget)

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef size_t room = self.run.vector_size, chunk = 0, count, index
        cdef vector[Span] spans
        self.row_list.reserve(room * sizeof(char*), 0)
        cdef char** rows = <char**>self.row_list.data
        while chunk < self.partition.chunks.size():
            chunk, count = self.partition.read(chunk, SCAN_SIZE, self.block, spans, self.run), 0
            for span in spans:
                for index in range(span.count):
                    rows[count] = span.first + index * self.partition.row_size
                    count += 1
                    if count == room:
                        if self.emit_rows(rows, count) == ENOUGH:
                            return ENOUGH
                        count = 0
            if self.emit_rows(rows, count) == ENOUGH:
                return ENOUGH
        return MORE

    cdef int emit_rows(self, char** rows, size_t count) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef size_t width = self.partition.layout.fields.size(), index
        cdef Vector* columns = take_columns(heap, width)
        for index in range(width):
            self.partition.layout.load(&columns[index], index, rows, count, heap)
            columns[index].lasting = False
        return self.emit(columns, count, 0)


@cython.final
cdef class Outlet(Operator):
    """Ends the chains that are run for one morsel of a ChainSource, and passes on their rows."""

    cdef Operator source
    cdef uint64_t morsel
    cdef readonly bint has_had_enough

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef int status = self.source.emit(batch.columns, batch.count, self.morsel)
        self.has_had_enough |= status == ENOUGH
        return status


@cython.final
cdef class ChainSource(Source):
    """Makes each morsel by `make(morsel, outlet)`, which runs chains of its own into the outlet."""

    cdef object make

    def __init__(self, make, int64_t morsel_count):
        self.make, self.morsel_count = make, morsel_count

    cdef int produce(self, int64_t morsel) except -1 nogil:
        with gil:
            return self.run_chains(morsel)

    cdef int run_chains(self, int64_t morsel) except -1:
        cdef Outlet outlet = Outlet()
        outlet.source, outlet.morsel = self, morsel
        self.make(morsel, outlet)
        return ENOUGH if outlet.has_had_enough else MORE
