"""Run a window over sorted runs on disk, through a table that holds only the rows at hand.

A worker merges a range of whole partitions into its own table, a step at a time. The partitions
that have ended are computed and dropped. If none has, the table slides along the one partition:
the rows that the calls' Needs allow are computed, and those that no call needs are dropped.

Invariant: a table that has slid keeps one row more than is needed. So a frame that reaches row 0
is known to be cut short, and row 0 tells the margins which group of peers it is in.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from olap._kernels.memory cimport Arena, Block, Budget
from olap._kernels.pipeline cimport ENOUGH, MORE
from olap._kernels.sort_entries cimport key_of
from olap._kernels.sort_runs cimport Merger, SpilledRun, SpilledRuns
from olap._kernels.vector cimport (
    STRING, Heap, String, Vector, keep_string, make_string, string_bytes, take,
)
from olap._kernels.windows.evaluation cimport WindowScan
from olap._kernels.windows.needs cimport Need
from olap._kernels.windows.table cimport (
    NEW_PARTITION, Extent, Margins, WindowTable, check_count, put_rows, rows_from, stretch_at,
)


@cython.final
cdef class Store:
    """The memory behind a WindowTable that gains rows at its end, and loses them at its start."""

    cdef WindowTable table
    cdef Budget budget
    cdef list arrays  # (Block, width) of the changes, and of each column's values and validity
    cdef vector[void**] pointers  # the table's, to each of the arrays
    cdef Arena strings
    cdef Block key_bytes
    cdef String last_key

    def __init__(self, WindowTable table not None):
        cdef Vector* column
        self.table, self.budget, self.arrays = table, table.arena.budget, []
        self.strings, self.key_bytes = Arena(self.budget), Block(self.budget)
        self.add_array(<void**>&table.changes, 1)
        table.is_lasting = False
        for index in range(table.width):
            column = &table.columns[index]
            self.add_array(&column.data, column.width)
            if column.valid != NULL:
                self.add_array(<void**>&column.valid, 1)

    cdef int add_array(self, void** pointer, size_t width) except -1:
        self.pointers.push_back(pointer)
        self.arrays.append((Block(self.budget), width))
        return 0

    cdef int renew(self, size_t dropped, size_t room) except -1 with gil:
        """Drop the first rows, and make room for `room` after the others."""
        cdef size_t kept = self.table.count - dropped, width, index
        cdef Block block, fresh = Block(self.budget)
        cdef Arena strings = Arena(self.budget)
        check_count(kept + room)
        self.table.numberings.clear()
        for index, (block, width) in enumerate(self.arrays):
            with nogil:
                fresh.reserve((kept + room) * width, 0)
                memcpy(fresh.data, block.data + dropped * width, kept * width)
                block.take_over(fresh)
            self.pointers[index][0] = block.data
        self.table.count = kept
        self.table.changes[0] = NEW_PARTITION
        if dropped:
            with nogil:
                self.keep_strings(0, kept, &strings.heap)
            self.strings = strings
        return 0

    cdef int append(self, Merger merger, char** rows, size_t count, Heap* heap) except -1 nogil:
        cdef size_t first = self.table.count, index
        cdef uint8_t* changes = self.table.changes + first
        cdef Vector loaded
        if first:
            changes[0] = self.table.change_between(&self.last_key, key_of(rows[0]))
        for index in range(1, count):
            changes[index] = self.table.change_between(key_of(rows[index - 1]), key_of(rows[index]))
        cdef const String* key = key_of(rows[count - 1])
        self.key_bytes.reserve(key.length, 0)
        memcpy(self.key_bytes.data, string_bytes(key), key.length)
        self.last_key = make_string(self.key_bytes.data, key.length)
        for index in range(self.table.width):
            merger.shared.layout.load(&loaded, 1 + index, rows, count, heap)
            put_rows(rows_from(&self.table.columns[index], first), &loaded, count)
        self.table.count += count
        return self.keep_strings(first, first + count, &self.strings.heap)

    cdef int keep_strings(self, size_t first, size_t end, Heap* heap) except -1 nogil:
        cdef size_t index, row
        for index in range(self.table.width):
            if self.table.columns[index].physical == STRING:
                for row in range(first, end):
                    keep_string(<String*>self.table.columns[index].data + row, heap)
        return 0


@cython.final
cdef class SlidingScan(WindowScan):
    """A morsel is a range of `runs`. `step` is the (rows, bytes of strings) to load at a time.

    The margins count the rows that are yet to come only if a call `looks_ahead`.
    """

    cdef Merger merger
    cdef Store store
    cdef list owned_needs
    cdef vector[void*] needs
    cdef bint looks_ahead
    cdef size_t step_rows
    cdef size_t step_bytes
    cdef size_t computed  # the table's first rows
    cdef size_t droppable

    def __init__(self, table, SpilledRuns runs not None, passed, evaluators, needs, step):
        cdef Need need
        WindowScan.__init__(self, table, [0], passed, evaluators)
        self.morsel_count = len(runs.splitters) + 1
        self.merger, self.store, self.owned_needs = Merger(runs), Store(table), list(needs)
        self.step_rows, self.step_bytes = step
        self.looks_ahead = any([each.looks_ahead for each in evaluators])
        for need in self.owned_needs:
            self.needs.push_back(<void*>need)

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef bint has_ended = False
        cdef int status = MORE
        cdef size_t end
        self.merger.open_range(morsel)
        while not has_ended and status == MORE:
            has_ended = self.load()
            if self.run.is_cancelled():
                return ENOUGH
            end = self.table.count
            if not has_ended:
                end = stretch_at(self.table.partitions, end - 1).begin
            if end:
                status = self.finish_partitions(end, morsel)
            elif not has_ended:
                status = self.slide(morsel)
        return status

    cdef int load(self) except -1 nogil:
        """Returns whether the range has ended. The more rows are kept, the more are loaded."""
        cdef size_t room = max(self.step_rows, (self.table.count - self.droppable) // 2), count = 1
        cdef Heap* heap
        cdef char** rows
        self.store.renew(self.droppable, room)
        self.computed -= self.droppable
        self.droppable = 0
        cdef size_t held = self.store.strings.size
        cdef size_t most = held + max(self.step_bytes, held // 2)
        while count and room and self.store.strings.size <= most and not self.run.is_cancelled():
            heap = self.fresh_heap()
            count = min(self.run.vector_size, room)
            rows = <char**>take(heap, count * sizeof(char*))
            count = self.merger.next(rows, count)
            if count:
                self.store.append(self.merger, rows, count, heap)
            room -= count
        with gil:
            self.table.number_partitions()
            self.table.number_groups()
        return count == 0

    cdef int finish_partitions(self, size_t end, int64_t morsel) except -1 nogil:
        cdef void* need
        # What is carried belongs to the first partition alone.
        if self.table.margins.rows_before:
            self.table.margins.rows_after = self.table.margins.peers_after = 0
            if self.compute(self.table.partitions.starts[1], morsel) == ENOUGH:
                return ENOUGH
            for need in self.needs:
                (<Need>need).end_partition()
        memset(&self.table.margins, 0, sizeof(Margins))
        self.droppable = end
        return self.compute(end, morsel)

    cdef int slide(self, int64_t morsel) except -1 nogil:
        cdef size_t settled = self.table.count, needed
        cdef void* need
        for need in self.needs:
            settled = min(settled, <size_t>(<Need>need).first_unsettled(self.computed))
        if settled == self.computed:
            return MORE
        if self.looks_ahead:
            self.look_ahead()
        if self.compute(settled, morsel) == ENOUGH or self.run.is_cancelled():
            return ENOUGH
        needed = settled - 1
        for need in self.needs:
            needed = min(needed, <size_t>(<Need>need).first_needed(settled - 1))
        return self.let_go(needed - 1) if needed > 1 else MORE

    cdef int compute(self, size_t end, int64_t morsel) except -1 nogil:
        cdef Extent rows = Extent(self.computed, end)
        cdef void* need
        if rows.begin == rows.end:
            return MORE
        if self.table.margins.rows_before:
            for need in self.needs:
                (<Need>need).check(rows)
        self.computed = end
        return self.emit_rows(rows, morsel)

    cdef int let_go(self, size_t count) except -1 nogil:
        cdef Margins* margins = &self.table.margins
        cdef size_t group = self.table.groups.of_row[count]
        cdef void* need
        for need in self.needs:
            (<Need>need).drop(count)
        margins.rows_before += count
        margins.groups_before += group
        if group:
            margins.peers_before = 0
        margins.peers_before += count - self.table.groups.starts[group]
        self.droppable = count
        return MORE

    cdef int look_ahead(self) except -1 with gil:
        key = string_bytes(&self.store.last_key)[:self.store.last_key.length]
        self.table.margins.rows_after = self.count_to_come(self.table.partition_of(key))
        self.table.margins.peers_after = self.count_to_come(key)
        return 0

    cdef Py_ssize_t count_to_come(self, bytes start) except -1:
        """How many of the next rows have a key that begins so."""
        cdef SpilledRun run
        cdef size_t count
        start = start.rstrip(b"\xff")
        if not start:
            return sum([run.count for run in self.merger.shared.runs]) - self.merger.position
        cdef bytes past = start[:len(start) - 1] + bytes([start[len(start) - 1] + 1])
        cdef String bound = make_string(past, len(past))
        with nogil:
            count = self.merger.count_before(&bound)
        return count - self.merger.position
