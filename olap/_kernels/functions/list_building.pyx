"""Make lists: of values, of numbers in a range, and of other lists."""

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint64_t

from olap._kernels.functions.elements cimport (
    MISSING, Picks, Piece, end_list, entry_at, finish_picks, gather_or_null, needed_entry, pick,
    pick_run, stack, stack_vectors, start_picks, total_length, trim,
)
from olap._kernels.functions.operands cimport int64s, parameter
from olap._kernels.functions.results cimport check_size
from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport BOOL, ListEntry, Vector, allocate, take, true_mask


cdef int64_t pack_lists(Call* call) except -1 nogil:
    cdef Vector stacked
    cdef Picks picks
    cdef size_t row, index
    stack_vectors(&stacked, call.arguments, call.argument_count, call.count, call.heap)
    start_picks(&picks, call.argument_count * call.count, call.heap)
    for row in range(call.count):
        for index in range(call.argument_count):
            pick(&picks, index * call.count + row)
        end_list(&picks, call.out, row)
    return finish_picks(&picks, call.out, &stacked, call.heap)


cdef int64_t concatenate_lists(Call* call) except -1 nogil:
    cdef Vector stacked
    cdef Picks picks
    cdef size_t row, index
    stack_vectors(&stacked, call.arguments, call.argument_count, call.count, call.heap)
    start_picks(&picks, total_length(&stacked, call.argument_count * call.count), call.heap)
    for row in range(call.count):
        for index in range(call.argument_count):
            pick_run(&picks, entry_at(&stacked, index * call.count + row))
        end_list(&picks, call.out, row)
    return finish_picks(&picks, call.out, stacked.children, call.heap)


cdef int64_t flatten_lists(Call* call) except -1 nogil:
    cdef const Vector* inner = call.arguments.children
    cdef ListEntry outer
    cdef Picks picks
    cdef size_t row, index, total = 0
    for row in range(call.count):
        outer = entry_at(call.arguments, row)
        for index in range(outer.length):
            total += entry_at(inner, outer.offset + index).length
        check_size(total)
    start_picks(&picks, total, call.heap)
    for row in range(call.count):
        outer = entry_at(call.arguments, row)
        for index in range(outer.length):
            pick_run(&picks, entry_at(inner, outer.offset + index))
        end_list(&picks, call.out, row)
    return finish_picks(&picks, call.out, inner.children, call.heap)


cdef inline size_t repetitions(const Call* call, size_t row) noexcept nogil:
    return max(int64s(call, 1)[row], 0) if needed_entry(call, 0, row).length else 0


cdef int64_t repeat_lists(Call* call) except -1 nogil:
    cdef Picks picks
    cdef size_t row, _, total = 0
    for row in range(call.count):
        check_size(repetitions(call, row))
        total += repetitions(call, row) * entry_at(call.arguments, row).length
        check_size(total)
    start_picks(&picks, total, call.heap)
    for row in range(call.count):
        for _ in range(repetitions(call, row)):
            pick_run(&picks, entry_at(call.arguments, row))
        end_list(&picks, call.out, row)
    return finish_picks(&picks, call.out, call.arguments.children, call.heap)


cdef inline size_t new_size(const Call* call, size_t row) noexcept nogil:
    if is_valid(&call.arguments[0], row) and is_valid(&call.arguments[1], row):
        return (<const uint64_t*>call.arguments[1].data)[row]
    return 0


cdef int64_t resize_lists(Call* call) except -1 nogil:
    """(list, size, filler). Sees NULLs."""
    cdef Vector lists, source
    cdef Piece[2] pieces
    trim(&lists, call.arguments, call.count, call.heap)
    pieces[0].vector, pieces[0].count = lists.children[0], lists.element_count
    pieces[1].vector, pieces[1].count = call.arguments[2], call.count
    stack(&source, pieces, 2, call.heap)
    cdef ListEntry kept
    cdef Picks picks
    cdef size_t row, _, total = 0
    for row in range(call.count):
        check_size(new_size(call, row))
        total += new_size(call, row)
    start_picks(&picks, total, call.heap)
    for row in range(call.count):
        kept = entry_at(&lists, row)
        kept.length = min(kept.length, new_size(call, row))
        pick_run(&picks, kept)
        for _ in range(kept.length, new_size(call, row)):
            pick(&picks, lists.element_count + row)
        end_list(&picks, call.out, row)
    call.out.valid = call.arguments.valid
    return finish_picks(&picks, call.out, &source, call.heap)


cdef int64_t zip_lists(Call* call) except -1 nogil:
    """Sees NULLs. A BOOL after the lists says where the shortest counts, and not the longest."""
    cdef size_t width = call.out.children.child_count, row, index, field, length, total = 0
    cdef const uint8_t* truncates = NULL
    cdef ListEntry* out = <ListEntry*>call.out.data
    cdef ListEntry entry
    if call.arguments[call.argument_count - 1].physical == BOOL:
        truncates = true_mask(&call.arguments[width], call.count, call.heap)
    for row in range(call.count):
        length = entry_at(call.arguments, row).length
        for field in range(1, width):
            entry = entry_at(&call.arguments[field], row)
            if truncates != NULL and truncates[row]:
                length = min(length, entry.length)
            else:
                length = max(length, entry.length)
        out[row] = ListEntry(total, length)
        total += length
    cdef Picks picks
    start_picks(&picks, total, call.heap)
    call.out.element_count = total
    for field in range(width):
        picks.count = 0
        for row in range(call.count):
            entry = entry_at(&call.arguments[field], row)
            for index in range(out[row].length):
                pick(&picks, entry.offset + index if index < entry.length else MISSING)
        gather_or_null(
            &call.out.children.children[field], call.arguments[field].children, picks.rows, total,
            call.heap,
        )
    return 0


cdef int64_t zip_equal_lists(Call* call) except -1 nogil:
    """Where the lists of each row also start at one place, their elements need not move."""
    cdef ListEntry* out = <ListEntry*>call.out.data
    cdef ListEntry entry
    cdef bint aligned = True
    cdef size_t row, index, total = UINT32_MAX
    for row in range(call.count):
        out[row] = needed_entry(call, 0, row)
    for index in range(call.argument_count):
        total = min(total, call.arguments[index].element_count)
        for row in range(call.count):
            entry = needed_entry(call, index, row)
            if entry.length != out[row].length:
                return row + 1
            aligned &= entry.offset == out[row].offset
    if not aligned:
        return zip_lists(call)
    call.out.element_count = total
    for index in range(call.argument_count):
        call.out.children.children[index] = call.arguments[index].children[0]
    return 0


cdef inline size_t series_length(
    int64_t start, int64_t stop, int64_t step, bint includes_stop
) noexcept nogil:
    cdef uint64_t distance = <uint64_t>stop - <uint64_t>start, stride = step
    if step == 0 or (stop < start if step > 0 else start < stop):
        return 0
    if step < 0:
        distance, stride = -distance, -stride
    if distance == 0:
        return includes_stop
    return min((distance - (not includes_stop)) // stride, <uint64_t>1 << 62) + 1


cdef int64_t make_series(Call* call) except -1 nogil:
    """(start, stop, step). The parameter says whether `stop` itself is included."""
    cdef ListEntry* out = <ListEntry*>call.out.data
    cdef size_t row, index, length, total = 0
    for row in range(call.count):
        length = is_valid(call.out, row) * series_length(
            int64s(call, 0)[row], int64s(call, 1)[row], int64s(call, 2)[row], parameter(call, 0)
        )
        if length > UINT32_MAX:
            return row + 1
        out[row] = ListEntry(total, length)
        total += length
    check_size(total)
    call.out.element_count = total
    allocate(call.out.children, call.out.children, total, call.heap)
    cdef uint64_t* numbers
    cdef uint64_t number, step
    for row in range(call.count):
        numbers = <uint64_t*>call.out.children.data + out[row].offset
        number, step = int64s(call, 0)[row], int64s(call, 2)[row]
        for index in range(out[row].length):
            numbers[index] = number
            number += step
    return 0


pack = kernel(pack_lists)
concat = kernel(concatenate_lists)
flatten = kernel(flatten_lists)
repeat = kernel(repeat_lists)
resize = kernel(resize_lists)
zip_together = kernel(zip_lists)
zip_equal = kernel(zip_equal_lists)
series = kernel(make_series)
