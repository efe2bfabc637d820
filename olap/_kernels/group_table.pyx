"""Lay out the states of an aggregation's rows, fold the rows of one key, and finish them."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memset

from olap._kernels.accumulators cimport Accumulator, Setup, States, checked
from olap._kernels.atomics cimport prefetch
from olap._kernels.groups cimport hash_of, row_of, salt_of, slots_for
from olap._kernels.rows cimport HEADER, Keys
from olap._kernels.vector cimport String, allocate, describe, strings_equal, take

cdef enum:
    LOOKAHEAD = 16
    MERGE_BATCH = 512


@cython.final
cdef class GroupTable:
    """`aggregates` are (Accumulator, result type). At most `threads` workers add at once."""

    def __init__(
        self, RowLayout layout not None, aggregates, SpillFile file not None, size_t threads
    ):
        cdef Accumulator accumulator
        cdef Slot slot
        self.layout, self.budget, self.file, self.threads = layout, file.budget, file, threads
        self.arena = Arena(self.budget)
        self.accumulators = []
        for accumulator, sql_type in aggregates:
            self.accumulators.append(accumulator)
            slot.accumulator, slot.offset = <void*>accumulator, layout.size + self.state_size
            describe(&slot.result, sql_type, &self.arena.heap)
            self.slots.push_back(slot)
            self.state_size += accumulator.loops.state_size

    def state_of(self, size_t aggregate):
        """Its accumulator, and where its state lies in a row."""
        return self.accumulators[aggregate], self.slots.at(aggregate).offset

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

    cdef Groups new_groups(self):
        cdef Groups groups = Groups(self.layout, self.state_size, self.budget)
        cdef Keys no_keys
        if self.layout.key_count == 0:
            memset(&no_keys, 0, sizeof(Keys))
            groups.find(&no_keys, 1, &groups.strings.heap)
        return groups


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
    def __init__(self, GroupTable table not None, Arena arena not None):
        self.table, self.arena = table, arena
        self.row_list, self.index = Block(table.budget), Block(table.budget)

    cdef int64_t merge(self, void** parts, size_t part_count, size_t bucket) except -1 nogil:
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

    cdef int64_t distinct_hashes(self, Groups groups) except -1 nogil:
        cdef size_t total = groups.bucket_count(0), mask = slots_for(total) - 1, index, place
        cdef size_t found = 0
        self.row_list.reserve(total * sizeof(char*), 0)
        self.index.zero((mask + 1) * sizeof(uint64_t))
        cdef char** rows = <char**>self.row_list.data
        cdef uint64_t* slots = <uint64_t*>self.index.data
        for index in range(groups.list_rows(0, rows)):
            place = hash_of(rows[index]) & mask
            while slots[place] != 0 and slots[place] != hash_of(rows[index]):
                place = (place + 1) & mask
            found += slots[place] == 0
            slots[place] = hash_of(rows[index])
        return found
