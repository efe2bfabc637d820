"""Run a window over sorted runs on disk, through a table that holds only the rows at hand.

A worker merges a range of whole partitions into its own table, a step at a time. The partitions
that have ended are computed and dropped. If none has, the table slides along the one partition:
the rows that the calls' Needs allow are computed, and those that no call needs are dropped. Where
frames end with a group or partition that does not fit, a second merge scouts ahead to that end.

Invariant: a table that has slid keeps one row more than is needed. So a frame that reaches row 0
is known to be cut short, and row 0 tells the margins which group of peers it is in.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from olap._kernels.memory cimport Arena, Block, Budget
from olap._kernels.pipeline cimport ENOUGH, MORE, Run
from olap._kernels.sort_entries cimport key_of
from olap._kernels.sort_runs cimport Merger, SpilledRun, SpilledRuns
from olap._kernels.vector cimport (
    STRING, Heap, String, Vector, keep_string, make_string, string_bytes, take,
)
from olap._kernels.windows.evaluation cimport WindowScan
from olap._kernels.windows.needs cimport GrowingFrame, Need
from olap._kernels.windows.table cimport (
    NEW_GROUP, NEW_PARTITION, Extent, Margins, WindowTable, check_count, put_rows, rows_from,
    stretch_at,
)


@cython.final
cdef class Store:
    """Fills a WindowTable from a merge: it gains rows at its end, and loses them at its start.

    `step` is the (rows, bytes of strings) to load at a time.
    """

    cdef WindowTable table
    cdef Merger merger
    cdef size_t step_rows
    cdef size_t step_bytes
    cdef Arena scratch
    cdef Budget budget
    cdef list arrays  # (Block, width) of the changes, and of each column's values and validity
    cdef vector[void**] pointers  # the table's, to each of the arrays
    cdef Arena strings
    cdef Block key_bytes
    cdef String last_key

    def __init__(self, WindowTable table not None, SpilledRuns runs not None, step):
        cdef Vector* column
        self.merger, self.scratch = Merger(runs), Arena(runs.budget)
        self.step_rows, self.step_bytes = step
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

    cdef int advance(self, size_t dropped, Run run) except -1 nogil:
        """Returns whether the merge has ended. The more rows are kept, the more are loaded."""
        cdef size_t room = max(self.step_rows, (self.table.count - dropped) // 2), count = 1
        cdef char** rows
        self.renew(dropped, room)
        cdef size_t most = self.strings.size + max(self.step_bytes, self.strings.size // 2)
        while count and room and self.strings.size <= most and not run.is_cancelled():
            self.scratch.reset()
            count = min(run.vector_size, room)
            rows = <char**>take(&self.scratch.heap, count * sizeof(char*))
            count = self.merger.next(rows, count)
            if count:
                self.append(rows, count, &self.scratch.heap)
            room -= count
        with gil:
            self.table.number_partitions()
            self.table.number_groups()
        return count == 0

    cdef int skip_to(self, size_t position, Run run) except -1 nogil:
        cdef char** rows = <char**>take(&self.scratch.heap, run.vector_size * sizeof(char*))
        while self.merger.position < position and not run.is_cancelled():
            self.merger.next(rows, min(run.vector_size, position - self.merger.position))
        return 0

    cdef bytes bound_after(self, int change):
        """The bound of the last row's peers or partition, which is empty if no key is past it."""
        cdef bytes start = string_bytes(&self.last_key)[:self.last_key.length]
        if change == NEW_PARTITION:
            start = self.table.partition_of(start)
        start = start.rstrip(b"\xff")
        return start and start[:len(start) - 1] + bytes([start[len(start) - 1] + 1])

    cdef Py_ssize_t count_until(self, int change) except -1 with gil:
        """How many rows are to come before the key next changes so."""
        cdef SpilledRun run
        cdef size_t count
        cdef bytes past = self.bound_after(change)
        cdef String bound = make_string(past, len(past))
        if not past:
            return sum([run.count for run in self.merger.shared.runs]) - self.merger.position
        with nogil:
            count = self.merger.count_before(&bound)
        return count - self.merger.position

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

    cdef int append(self, char** rows, size_t count, Heap* heap) except -1 nogil:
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
            self.merger.shared.layout.load(&loaded, 1 + index, rows, count, heap)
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
    """A morsel is a range of the runs. The evaluators are those of `store`'s table."""

    cdef Store store
    cdef Store scout
    cdef list owned_needs
    cdef vector[void*] needs
    cdef bint looks_ahead
    cdef bint has_slid
    cdef size_t computed  # the table's first rows
    cdef size_t droppable

    def __init__(self, Store store not None, Store scout not None, passed, evaluators, needs):
        cdef Need need
        WindowScan.__init__(self, store.table, [0], passed, evaluators)
        self.morsel_count = len(store.merger.shared.splitters) + 1
        self.store, self.scout, self.owned_needs = store, scout, list(needs)
        self.looks_ahead = any([each.looks_ahead for each in evaluators])
        for need in self.owned_needs:
            self.needs.push_back(<void*>need)

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef bint has_ended = False
        cdef int status = MORE
        cdef size_t end
        self.store.merger.open_range(morsel)
        while not has_ended and status == MORE:
            has_ended = self.store.advance(self.droppable, self.run)
            self.computed -= self.droppable
            self.droppable = 0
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

    cdef int finish_partitions(self, size_t end, int64_t morsel) except -1 nogil:
        cdef void* need
        # What is carried belongs to the first partition alone.
        if self.has_slid:
            self.has_slid = False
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
        self.has_slid = True
        self.carry_until(NEW_GROUP)
        self.carry_until(NEW_PARTITION)
        for need in self.needs:
            settled = min(settled, <size_t>(<Need>need).first_unsettled(self.computed))
        if settled == self.computed or self.run.is_cancelled():
            return MORE
        if self.looks_ahead:
            self.table.margins.rows_after = self.store.count_until(NEW_PARTITION)
            self.table.margins.peers_after = self.store.count_until(NEW_GROUP)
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

    cdef int carry_until(self, int change) except -1 with gil:
        """Scout for the calls that can compute no row until the key changes so."""
        cdef GrowingFrame need
        cdef bint has_ended = False
        waiting = []
        for each in self.owned_needs:
            if isinstance(each, GrowingFrame) and (<GrowingFrame>each).ends_at == change:
                if <size_t>(<Need>each).first_unsettled(self.computed) == self.computed:
                    waiting.append(each)
        if not waiting:
            return 0
        for need in waiting:
            need.carry_table()
        cdef bytes past = self.store.bound_after(change)
        cdef String bound = make_string(past, len(past))
        cdef const String* high = &bound if past else <String*>NULL
        with nogil:
            self.scout.merger.open(&self.store.last_key, high)
            self.scout.skip_to(self.store.merger.position, self.run)
        while not has_ended and not self.run.is_cancelled():
            with nogil:
                has_ended = self.scout.advance(self.scout.table.count, self.run)
            for need in waiting if self.scout.table.count else ():
                need.carry_ahead(self.scout.table)
        return 0
