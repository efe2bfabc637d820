"""Aggregate into one table of groups for each worker, then merge the tables bucket by bucket.

A bucket is a morsel of the next pipeline, so it is merged, finished and pushed on while it is in
the cache. Without keys there is one group, and each vector is added to it in a single loop.
"""

from operator import itemgetter

cimport cython
from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset
from libcpp.vector cimport vector

from olap._kernels.accumulators cimport Accumulator, AccumulatorLoops, Setup, States, checked
from olap._kernels.atomics cimport prefetch
from olap._kernels.groups cimport BUCKETS, Groups, hash_of, row_of, salt_of, slots_for
from olap._kernels.memory cimport Arena, Block, Budget
from olap._kernels.pipeline cimport ENOUGH, MORE, Operator, Source, take_columns
from olap._kernels.program cimport Program
from olap._kernels.rows cimport HEADER, Keys, RowLayout
from olap._kernels.selection cimport gather_values, select_rows
from olap._kernels.vector cimport (
    Batch, Heap, String, Vector, allocate, describe, gather, strings_equal, take, true_mask,
)

cdef size_t FIRST_COMPACTION = 1 << 23  # rows of one worker

cdef enum:
    LOOKAHEAD = 16
    MERGE_BATCH = 512
    NO_COLUMN = -1
    PIPELINE_SHIFT = 44  # a pipeline has fewer morsels than these bits count


cdef struct Slot:
    void* accumulator
    size_t offset
    Vector result


@cython.final
cdef class GroupTable:
    """What the workers of an aggregation share. `aggregates` are (Accumulator, result type)."""

    cdef readonly RowLayout layout
    cdef Budget budget
    cdef list accumulators
    cdef vector[Slot] slots
    cdef size_t state_size
    cdef Arena arena
    cdef list parts  # the workers' Groups, each after the first morsel that it had
    cdef vector[void*] part_pointers

    def __init__(self, RowLayout layout not None, aggregates, Budget budget not None):
        cdef Accumulator accumulator
        cdef Slot slot
        self.layout, self.budget = layout, budget
        self.arena = Arena(budget)
        self.accumulators, self.parts = [], []
        for accumulator, sql_type in aggregates:
            self.accumulators.append(accumulator)
            slot.accumulator, slot.offset = <void*>accumulator, layout.size + self.state_size
            describe(&slot.result, sql_type, &self.arena.heap)
            self.slots.push_back(slot)
            self.state_size += accumulator.loops.state_size

    def close(self):
        """Called when no worker adds any more. Returns the number of buckets to merge."""
        cdef Groups part
        if self.layout.key_count == 0 and not self.parts:
            self.parts.append((0, self.new_part()))
        self.parts.sort(key=itemgetter(0))
        cdef bint two_level = any([part.bucket_mask for _, part in self.parts])
        for _, part in self.parts:
            part.index.release()
            if two_level:
                part.go_two_level()
            self.part_pointers.push_back(<void*>part)
        return BUCKETS if two_level else 1

    cdef int read(
        self, Vector* out, size_t column, char** rows, size_t count, Heap* heap,
        const int64_t* cancelled,
    ) except -1 nogil:
        if column < self.layout.key_count:
            return self.layout.load(out, column, rows, count, heap)
        cdef Slot* slot = &self.slots[column - self.layout.key_count]
        cdef States states = States(rows, slot.offset, count)
        allocate(out, &slot.result, count, heap)
        out.valid, out.lasting = <uint8_t*>take(heap, count), True
        cdef Setup setup = (<Accumulator>slot.accumulator).setup
        setup.cancelled = cancelled
        return checked((<Accumulator>slot.accumulator).loops.finish(&states, out, heap, &setup))

    cdef Groups new_part(self):
        cdef Groups part = Groups(self.layout, self.state_size, self.budget)
        cdef Keys no_keys
        if self.layout.key_count == 0:
            memset(&no_keys, 0, sizeof(Keys))
            part.find(&no_keys, 1, &part.strings.heap)
        return part


cdef inline bint same_key(
    const char* a, const char* b, size_t words, size_t strings
) noexcept nogil:
    cdef size_t part
    for part in range(HEADER // 8 + words):
        if (<const uint64_t*>a)[part] != (<const uint64_t*>b)[part]:
            return False
    a, b = a + HEADER + 8 * words, b + HEADER + 8 * words
    for part in range(strings):
        if not strings_equal(<const String*>a + part, <const String*>b + part):
            return False
    return True


@cython.final
cdef class Merger:
    """Folds the rows that share a key into the first of them, in place."""

    cdef GroupTable table
    cdef Block row_list
    cdef Block index
    cdef Arena arena  # for the states that grow as they are merged

    def __init__(self, GroupTable table not None, Arena arena not None):
        self.table, self.arena = table, arena
        self.row_list, self.index = Block(table.budget), Block(table.budget)

    cdef int64_t merge(self, void** parts, size_t part_count, size_t bucket) except -1 nogil:
        """Leaves one row for each group in `row_list`, and returns how many."""
        cdef size_t total = 0, listed = 0, index
        for index in range(part_count):
            total += (<Groups>parts[index]).bucket_count(bucket)
        self.row_list.reserve(total * sizeof(char*), 0)
        for index in range(part_count):
            listed += (<Groups>parts[index]).list_rows(bucket, <char**>self.row_list.data + listed)
        if part_count == 1 and not (<Groups>parts[0]).may_repeat:
            return total
        return self.fold(<char**>self.row_list.data, total)

    cdef int64_t fold(self, char** rows, size_t total) except -1 nogil:
        cdef size_t mask = slots_for(total + total // 2) - 1, kept = 0, pending = 0, index, place
        cdef size_t words = self.table.layout.word_count, strings = self.table.layout.string_count
        cdef char* into[MERGE_BATCH]
        cdef char* others[MERGE_BATCH]
        cdef uint64_t slot, salt
        cdef char* row
        self.index.zero((mask + 1) * sizeof(uint64_t))
        cdef uint64_t* slots = <uint64_t*>self.index.data
        for index in range(total):
            if index + 2 * LOOKAHEAD < total:
                prefetch(rows[index + 2 * LOOKAHEAD])
                prefetch(&slots[hash_of(rows[index + LOOKAHEAD // 2]) & mask])
            row = rows[index]
            place, salt = hash_of(row) & mask, salt_of(hash_of(row))
            while True:
                slot = slots[place]
                if slot == 0:
                    slots[place] = salt | <uint64_t>row
                    rows[kept] = row
                    kept += 1
                    break
                if (slot ^ salt) >> 48 == 0 and same_key(row_of(slot), row, words, strings):
                    into[pending], others[pending] = row_of(slot), row
                    pending += 1
                    break
                place = (place + 1) & mask
            if pending == MERGE_BATCH or index + 1 == total:
                self.merge_states(into, others, pending)
                pending = 0
        return kept

    cdef int merge_states(self, char** into, char** others, size_t count) except -1 nogil:
        cdef States states = States(into, 0, count)
        cdef size_t index
        for index in range(self.table.slots.size()):
            states.offset = self.table.slots[index].offset
            (<Accumulator>self.table.slots[index].accumulator).merge(
                &states, others, &self.arena.heap
            )
        return 0


cdef struct Feed:
    size_t aggregate
    size_t first_input
    size_t input_count
    int64_t filter


@cython.final
cdef class Aggregate(Operator):
    """A sink. `inputs` computes the keys and then what `feeds` refer to by position.

    A feed is (aggregate, the range of its inputs, filter or -1). Aggregates that no feed names get
    their input from another sink of the same table. A lower `pipeline` has the earlier rows.
    """

    cdef GroupTable table
    cdef Program inputs
    cdef vector[Feed] feeds
    cdef Groups groups
    cdef size_t next_compaction
    cdef uint64_t pipeline
    cdef uint64_t morsel  # as the states are told it; all three are numbered across pipelines
    cdef uint64_t first_morsel
    cdef uint64_t last_morsel

    def __init__(self, GroupTable table not None, Program inputs not None, feeds, pipeline=0):
        self.table, self.inputs = table, inputs
        self.pipeline, self.first_morsel = pipeline, UINT64_MAX
        for aggregate, places, condition in feeds:
            self.feeds.push_back(Feed(aggregate, places.start, len(places), condition))
        self.groups = table.new_part()
        self.next_compaction = FIRST_COMPACTION

    def finish(self):
        if self.groups.count:
            self.table.parts.append((self.first_morsel, self.groups))

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* columns = self.inputs.run(batch.columns, NULL, batch.count, heap)
        cdef char* only_row
        cdef char** rows = &only_row
        cdef size_t index
        self.note_morsel((self.pipeline << PIPELINE_SHIFT) + batch.morsel)
        if self.table.layout.key_count == 0:
            self.groups.list_rows(0, rows)
        else:
            rows = self.groups.find_columns(columns, batch.count, heap)
        for index in range(self.feeds.size()):
            self.add(self.feeds[index], columns, rows, batch.count, heap)
        if self.groups.count >= self.next_compaction and not self.groups.unbounded:
            self.compact()
        return MORE

    cdef void note_morsel(self, uint64_t morsel) noexcept nogil:
        """Morsels that follow each other on one worker count as one, the first of them."""
        if self.first_morsel == UINT64_MAX:
            self.first_morsel = self.morsel = morsel
        elif morsel - self.last_morsel > 1:
            self.morsel = morsel
        self.last_morsel = morsel

    cdef int add(
        self, Feed feed, const Vector* columns, char** rows, size_t count, Heap* heap
    ) except -1 nogil:
        cdef Slot* slot = &self.table.slots[feed.aggregate]
        cdef bint grouped = self.table.layout.key_count > 0
        cdef Heap* strings = &self.groups.strings.heap
        cdef States states = States(rows, slot.offset, count)
        cdef uint32_t* passed
        cdef char** passed_rows
        cdef Vector* passed_values
        cdef size_t index
        cdef Vector no_input
        cdef const Vector* values = columns + feed.first_input
        if feed.filter != NO_COLUMN:
            passed = <uint32_t*>take(heap, count * sizeof(uint32_t))
            states.count = select_rows(
                true_mask(&columns[feed.filter], count, heap), count, 0, passed
            )
            passed_values = take_columns(heap, feed.input_count)
            for index in range(feed.input_count):
                gather(&passed_values[index], &values[index], passed, states.count, heap)
            values = passed_values
            if grouped:
                passed_rows = <char**>take(heap, states.count * sizeof(char*))
                gather_values(passed_rows, rows, sizeof(char*), passed, states.count)
                states.rows = passed_rows
        if states.count == 0:
            return 0
        if feed.input_count == 0:
            values = <Vector*>memset(&no_input, 0, sizeof(Vector))
        cdef const AccumulatorLoops* loops = &(<Accumulator>slot.accumulator).loops
        cdef Setup setup = (<Accumulator>slot.accumulator).setup
        setup.morsel = self.morsel
        if grouped:
            return checked(loops.add(&states, values, strings, &setup))
        return checked(
            loops.add_to_one(rows[0] + slot.offset, values, states.count, strings, &setup)
        )

    cdef int compact(self) except -1 with gil:
        """Keep memory in proportion to the groups, not to the input.

        If most rows repeat a key, fold them and index them all from now on. The first bucket is a
        fair sample of the keys.
        """
        cdef Groups old = self.groups, new = self.table.new_part()
        cdef Merger merger = Merger(self.table, old.strings)
        cdef void* part = <void*>old
        cdef size_t bucket
        cdef int64_t count
        self.next_compaction *= 2
        if 3 * distinct_hashes(old, merger) > old.bucket_count(0):
            return 0
        new.strings, new.unbounded = old.strings, True
        with nogil:
            new.go_two_level()
            for bucket in range(<size_t>BUCKETS):
                count = merger.merge(&part, 1, bucket)
                new.copy_rows(<char**>merger.row_list.data, count)
            new.index_all(0)
        self.groups = new
        return 0


cdef size_t distinct_hashes(Groups groups, Merger merger) except? 0:
    """How many different hashes the first bucket holds."""
    cdef size_t total = groups.bucket_count(0), mask = slots_for(total) - 1, found = 0, index, place
    merger.row_list.reserve(total * sizeof(char*), 0)
    merger.index.zero((mask + 1) * sizeof(uint64_t))
    cdef char** rows = <char**>merger.row_list.data
    cdef uint64_t* slots = <uint64_t*>merger.index.data
    for index in range(groups.list_rows(0, rows)):
        place = hash_of(rows[index]) & mask
        while slots[place] != 0 and slots[place] != hash_of(rows[index]):
            place = (place + 1) & mask
        found += slots[place] == 0
        slots[place] = hash_of(rows[index])
    return found


@cython.final
cdef class GroupScan(Source):
    """Emits the `wanted` of a closed table's columns: its keys, and then its aggregates."""

    cdef GroupTable table
    cdef Merger merger
    cdef vector[size_t] wanted
    cdef bint lasting

    def __init__(self, GroupTable table not None, size_t buckets, wanted):
        self.table, self.morsel_count, self.wanted = table, buckets, wanted
        self.merger = Merger(table, Arena(table.budget))
        self.lasting = True

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef vector[void*]* parts = &self.table.part_pointers
        return self.emit_bucket(parts.data(), parts.size(), morsel, morsel)

    cdef int emit_bucket(
        self, void** parts, size_t part_count, size_t bucket, uint64_t morsel
    ) except -1 nogil:
        self.merger.arena.reset()
        cdef size_t total = self.merger.merge(parts, part_count, bucket)
        cdef char** rows = <char**>self.merger.row_list.data
        cdef size_t start = 0, count, index
        cdef Heap* heap
        cdef Vector* columns
        while start < total:
            count = min(self.run.vector_size, total - start)
            heap = self.fresh_heap()
            columns = take_columns(heap, self.wanted.size())
            for index in range(self.wanted.size()):
                self.table.read(
                    &columns[index], self.wanted[index], rows + start, count, heap,
                    &self.run.cancellation.raised,
                )
                columns[index].lasting = columns[index].lasting and self.lasting
            if self.emit(columns, count, morsel) == ENOUGH:
                return ENOUGH
            start += count
        return MORE


@cython.final
cdef class MorselAggregate(Operator):
    """Aggregates input in which no group spans two morsels, and emits each morsel's at its end."""

    cdef Aggregate sink
    cdef GroupScan scan
    cdef void* part

    def __init__(self, GroupTable table not None, inputs, feeds, wanted):
        self.sink = Aggregate(table, inputs, feeds)
        self.sink.groups.unbounded = True
        self.scan = GroupScan(table, 1, wanted)
        self.scan.lasting = False
        self.part = <void*>self.sink.groups

    def attach(self, run, next):
        Operator.attach(self, run, next)
        self.sink.attach(run, None)
        self.scan.attach(run, next)

    cdef int push(self, const Batch* batch) except -1 nogil:
        return self.sink.push(batch)

    cdef int end_morsel(self, uint64_t morsel) except -1 nogil:
        cdef int status = self.scan.emit_bucket(&self.part, 1, 0, morsel)
        self.sink.groups.clear()
        return max(status, self.next.end_morsel(morsel))


@cython.final
cdef class LimitBy(Operator):
    """Of the rows of each key, drops `offset` and passes `count`. Its pipeline has one worker."""

    cdef Program keys
    cdef Program outputs
    cdef Groups groups
    cdef uint64_t count
    cdef uint64_t offset

    def __init__(
        self, RowLayout layout not None, Program keys not None, Program outputs not None,
        uint64_t count, uint64_t offset,
    ):
        self.keys, self.outputs, self.count, self.offset = keys, outputs, count, offset
        self.groups = Groups(layout, sizeof(uint64_t), layout.arena.budget)
        self.groups.unbounded = True

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* columns = self.keys.run(batch.columns, NULL, batch.count, heap)
        cdef uint32_t* passed = <uint32_t*>take(heap, batch.count * sizeof(uint32_t))
        cdef size_t kept = 0, index
        cdef uint64_t* seen
        cdef char** rows = self.groups.find_columns(columns, batch.count, heap)
        for index in range(batch.count):
            seen = <uint64_t*>(rows[index] + self.groups.layout.size)
            passed[kept] = index
            kept += seen[0] >= self.offset and seen[0] - self.offset < self.count
            seen[0] += 1
        if kept == 0:
            return MORE
        return self.emit(self.outputs.run(batch.columns, passed, kept, heap), kept, batch.morsel)
