"""Steps that run a program of their own: on the elements of lists, or with errors caught.

The program reads the lambda's parameters, and then the values that it captured. It runs on the
elements of many lists at once, and on no element that the rows do not have.
"""

cimport cython
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from olap._kernels.functions.elements cimport (
    Picks, Piece, copy_deeply, entry_at, finish_picks, stack, start_picks, total_length,
)
from olap._kernels.functions.nested_casts cimport compact
from olap._kernels.memory cimport Arena, Budget
from olap._kernels.program cimport Program, Step
from olap._kernels.scalar cimport is_valid
from olap._kernels.selection cimport select_rows
from olap._kernels.vector cimport (
    INT64, Heap, ListEntry, Vector, allocate, describe, fill_null, gather, skip_rows, spread, take,
    true_mask,
)

from olap.errors import DataError

cdef size_t LEAST_SCRATCH = 1 << 20


cdef class Looping(Step):
    """`arguments` are registers: the function's own, and then those that the body captured."""

    cdef vector[size_t] arguments
    cdef Program body
    cdef Budget budget
    cdef Arena arena
    cdef Vector result

    def __init__(self, arguments, Program body not None, sql_type, Budget budget not None):
        self.arguments = arguments
        self.body = body
        self.budget = budget
        self.arena = Arena(budget)
        describe(&self.result, sql_type, &self.arena.heap)

    cdef bint reads(self, size_t column) noexcept nogil:
        cdef size_t index
        for index in range(self.body.inputs.size()):
            if self.body.inputs[index] == column:
                return True
        return False


cdef inline int64_t* start_positions(Vector* out, size_t count, Heap* heap) except NULL nogil:
    memset(out, 0, sizeof(Vector))
    out.physical, out.width, out.data = INT64, sizeof(int64_t), take(heap, count * sizeof(int64_t))
    return <int64_t*>out.data


cdef int lay_end_to_end(Vector* out, const Vector* lists, size_t count, Heap* heap) except -1 nogil:
    """`compact`, with no copy if the lists already lie so."""
    cdef const ListEntry* entries = <const ListEntry*>lists.data
    cdef size_t row, total = 0
    cdef bint scattered = False
    for row in range(count):
        scattered |= entries[row].offset != total
        scattered |= entries[row].length != entry_at(lists, row).length
        total += entries[row].length
    if scattered:
        return compact(out, lists, lists.valid, count, heap)
    out[0] = lists[0]
    out.element_count, out.constant = total, False
    return 0


cdef class OverElements(Looping):
    """The one argument of its own is a list. The parameters are an element and its position."""

    cdef Vector* run_body(
        self, const Vector* lists, const Vector* registers, size_t count, Heap* heap
    ) except NULL nogil:
        cdef size_t total = lists.element_count, row, index
        cdef const ListEntry* entries = <const ListEntry*>lists.data
        cdef Vector* columns = <Vector*>take(heap, (self.arguments.size() + 1) * sizeof(Vector))
        cdef int64_t* positions
        cdef uint32_t* owners
        columns[0] = lists.children[0]
        if self.reads(1):
            positions = start_positions(&columns[1], total, heap)
            for row in range(count):
                for index in range(entries[row].length):
                    positions[entries[row].offset + index] = index + 1
        if self.arguments.size() > 1:
            owners = <uint32_t*>take(heap, total * sizeof(uint32_t))
            for row in range(count):
                for index in range(entries[row].length):
                    owners[entries[row].offset + index] = row
            for index in range(1, self.arguments.size()):
                gather(&columns[index + 1], &registers[self.arguments[index]], owners, total, heap)
        return self.body.run(columns, NULL, total, heap)


@cython.final
cdef class Transform(OverElements):
    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        lay_end_to_end(out, &registers[self.arguments[0]], count, heap)
        if out.element_count:
            out.children = self.run_body(out, registers, count, heap)
            return 0
        out.children = <Vector*>take(heap, sizeof(Vector))
        return allocate(out.children, self.result.children, 0, heap)


@cython.final
cdef class Filter(OverElements):
    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        lay_end_to_end(out, &registers[self.arguments[0]], count, heap)
        cdef Vector lists = out[0]
        cdef size_t total = lists.element_count, row, index, kept = 0
        if total == 0:
            return 0
        cdef const uint8_t* mask = true_mask(
            self.run_body(&lists, registers, count, heap), total, heap
        )
        cdef uint32_t* rows = <uint32_t*>take(heap, total * sizeof(uint32_t))
        cdef ListEntry* entries = <ListEntry*>take(heap, count * sizeof(ListEntry))
        cdef ListEntry entry
        for row in range(count):
            entry, entries[row].offset = (<const ListEntry*>lists.data)[row], kept
            for index in range(entry.offset, entry.offset + entry.length):
                kept += mask[index]
            entries[row].length = kept - entries[row].offset
        select_rows(mask, total, 0, rows)
        out.data, out.element_count = entries, kept
        out.children = <Vector*>take(heap, sizeof(Vector))
        return gather(out.children, lists.children, rows, kept, heap)


cdef size_t order_by_length(
    uint32_t* rows, const Vector* lists, size_t count, Heap* heap
) except -1 nogil:
    """The rows that are not NULL, longest first, and how many they are."""
    cdef uint64_t* ranks = <uint64_t*>take(heap, count * sizeof(uint64_t))
    cdef size_t row, found = 0
    for row in range(count):
        ranks[found] = <uint64_t>(UINT32_MAX - entry_at(lists, row).length) << 32 | row
        found += is_valid(lists, row)
    sort(ranks, ranks + found)
    for row in range(found):
        rows[row] = <uint32_t>ranks[row]
    return found


cdef int gather_nth(
    Vector* out, const Vector* lists, size_t index, size_t count, Heap* heap
) except -1 nogil:
    cdef uint32_t* elements = <uint32_t*>take(heap, count * sizeof(uint32_t))
    cdef size_t row
    for row in range(count):
        elements[row] = (<const ListEntry*>lists.data)[row].offset + index
    return gather(out, lists.children, elements, count, heap)


cdef class Fold(Looping):
    """Takes a list and an initial value. The parameters are the value so far, an element and its
    position.

    All lists take their n-th element together. The longest come first, so that those that have
    one more are always the first rows.
    """

    cdef size_t own_arguments(self) noexcept nogil:
        return 2

    cdef int64_t start(
        self, Vector* values, const Vector* arguments, size_t count, Heap* heap
    ) except -1 nogil:
        """Set the first values, and return how many elements of each list they stand for."""
        values[0] = arguments[1]
        return 0

    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        with gil:
            scratch, spare = Arena(self.budget), Arena(self.budget)
            with nogil:
                return self.reduce(out, registers, count, heap, scratch, spare)

    cdef int reduce(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap, Arena scratch,
        Arena spare,
    ) except -1 nogil:
        cdef uint32_t* rows = <uint32_t*>take(heap, count * sizeof(uint32_t))
        cdef size_t found = order_by_length(rows, &registers[self.arguments[0]], count, heap)
        if found == 0:
            return fill_null(out, &self.result, count, heap)
        cdef Vector* columns = self.gather_columns(registers, rows, found, heap)
        cdef Vector* arguments = columns + 3 - self.own_arguments()
        cdef Vector lists = arguments[0], finished
        cdef const ListEntry* entries = <const ListEntry*>lists.data
        cdef Piece* end = <Piece*>take(heap, found * sizeof(Piece)) + found
        cdef Piece* pieces = end
        cdef size_t active = found, before, room = LEAST_SCRATCH
        cdef void* used = <void*>scratch
        cdef void* unused = <void*>spare
        cdef size_t taken = self.start(columns, arguments, found, heap)
        while True:
            before = active
            while active and entries[active - 1].length == taken:
                active -= 1
            if active < before:
                finished = columns[0]
                skip_rows(&finished, active, &(<Arena>used).heap)
                pieces -= 1
                pieces.count = before - active
                copy_deeply(&pieces.vector, &finished, pieces.count, heap)
            if active == 0:
                break
            # Only the values so far outlive a round, so a long list needs no more memory than they.
            if (<Arena>used).size > room:
                copy_deeply(columns, columns, active, &(<Arena>unused).heap)
                (<Arena>used).release()
                used, unused = unused, used
                room = max(4 * (<Arena>used).size, LEAST_SCRATCH)
            self.take_elements(columns, &lists, active, taken, &(<Arena>used).heap)
            taken += 1
        stack(&finished, pieces, end - pieces, heap)
        return spread(out, &finished, rows, found, count, heap)

    cdef Vector* gather_columns(
        self, const Vector* registers, const uint32_t* rows, size_t count, Heap* heap
    ) except NULL nogil:
        """The body's input. The function's own arguments lie where the last parameters will."""
        cdef size_t width = self.arguments.size(), index
        cdef Vector* columns = <Vector*>take(heap, (width + 3) * sizeof(Vector))
        cdef Vector* arguments = columns + 3 - self.own_arguments()
        for index in range(width):
            gather(&arguments[index], &registers[self.arguments[index]], rows, count, heap)
        return columns

    cdef int take_elements(
        self, Vector* columns, const Vector* lists, size_t count, size_t taken, Heap* heap
    ) except -1 nogil:
        cdef int64_t* positions
        cdef size_t row
        gather_nth(&columns[1], lists, taken, count, heap)
        if self.reads(2):
            positions = start_positions(&columns[2], count, heap)
            for row in range(count):
                positions[row] = taken + 1
        columns[0] = self.body.run(columns, NULL, count, heap)[0]
        return 0


@cython.final
cdef class Reduce(Fold):
    """Takes just a list, whose first element is the initial value."""

    cdef size_t own_arguments(self) noexcept nogil:
        return 1

    cdef int64_t start(
        self, Vector* values, const Vector* arguments, size_t count, Heap* heap
    ) except -1 nogil:
        if entry_at(arguments, count - 1).length == 0:
            with gil:
                raise DataError("list_reduce needs an initial value for an empty list")
        gather_nth(values, arguments, 0, count, heap)
        return 1


@cython.final
cdef class Accumulate(Fold):
    """Gives a list of the values after each element."""

    cdef int reduce(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap, Arena scratch,
        Arena spare,
    ) except -1 nogil:
        cdef const Vector* given = &registers[self.arguments[0]]
        cdef uint32_t* rows = <uint32_t*>take(heap, count * sizeof(uint32_t))
        cdef size_t active = order_by_length(rows, given, count, heap), row, taken
        cdef size_t longest = entry_at(given, rows[0]).length if active else 0
        cdef Picks picks
        cdef ListEntry* entries
        start_picks(&picks, total_length(given, count), heap)
        allocate(out, &self.result, count, heap)
        entries, out.valid = <ListEntry*>out.data, given.valid
        for row in range(count):
            entries[row] = ListEntry(out.element_count, entry_at(given, row).length)
            out.element_count += entries[row].length
        if longest == 0:
            return 0
        cdef Vector* columns = self.gather_columns(registers, rows, active, heap)
        cdef Vector lists = columns[1], values
        cdef Piece* rounds = <Piece*>take(heap, longest * sizeof(Piece))
        columns[0] = columns[2]
        for taken in range(longest):
            while entries[rows[active - 1]].length == taken:
                active -= 1
            self.take_elements(columns, &lists, active, taken, &scratch.heap)
            copy_deeply(columns, columns, active, heap)
            rounds[taken].vector, rounds[taken].count = columns[0], active
            for row in range(active):
                picks.rows[entries[rows[row]].offset + taken] = picks.count + row
            picks.count += active
            if scratch.size > LEAST_SCRATCH:
                scratch.release()
        stack(&values, rounds, longest, heap)
        return finish_picks(&picks, out, &values, heap)


@cython.final
cdef class Attempt(Looping):
    """NULL for the rows on which the body raises a DataError, which are found by halving."""

    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        cdef Vector* columns = <Vector*>take(heap, self.arguments.size() * sizeof(Vector))
        cdef uint32_t* rows = <uint32_t*>take(heap, count * sizeof(uint32_t))
        cdef size_t index
        for index in range(self.arguments.size()):
            columns[index] = registers[self.arguments[index]]
        for index in range(count):
            rows[index] = index
        with gil:
            return self.attempt(out, columns, rows, count, heap)

    cdef int attempt(
        self, Vector* out, const Vector* columns, const uint32_t* rows, size_t count, Heap* heap
    ) except -1:
        cdef Piece[2] halves
        try:
            with nogil:
                out[0] = self.body.run(columns, rows, count, heap)[0]
            return 0
        except DataError:
            pass
        if count <= 1:
            return fill_null(out, &self.result, count, heap)
        halves[0].count, halves[1].count = count // 2, count - count // 2
        self.attempt(&halves[0].vector, columns, rows, halves[0].count, heap)
        self.attempt(&halves[1].vector, columns, rows + count // 2, halves[1].count, heap)
        return stack(out, halves, 2, heap)
