"""Cut lists into runs of elements: by an offset and a length, or where a list of flags says.

A list of flags is as long as the list that it goes with, and a NULL flag is false.
"""

from libc.stdint cimport int64_t, uint8_t

from olap._kernels.functions.elements cimport (
    Picks, end_list, finish_picks, needed_entry, pick, pick_run, start_picks, total_length,
)
from olap._kernels.functions.operands cimport int64s, parameter
from olap._kernels.scalar cimport Call, kernel
from olap._kernels.vector cimport ListEntry, Vector, allocate, int128, true_mask


cdef int64_t take_windows(Call* call) except -1 nogil:
    """(list, offset, length). A negative offset or length counts from the end."""
    cdef ListEntry entry
    cdef int128 offset, length, size, start, stop
    cdef size_t row
    for row in range(call.count):
        entry = needed_entry(call, 0, row)
        size, offset, length = entry.length, int64s(call, 1)[row], int64s(call, 2)[row]
        start = offset - 1 if offset > 0 else size + offset
        stop = min(start + length, size) if length >= 0 else size + length
        start = max(start, <int128>0)
        if start >= stop:
            start = stop = 0
        (<ListEntry*>call.out.data)[row] = ListEntry(entry.offset + start, stop - start)
    call.out.children = call.arguments.children
    call.out.element_count = call.arguments.element_count
    return 0


cdef const uint8_t* flags_of(const Call* call) except NULL nogil:
    return true_mask(call.arguments[1].children, call.arguments[1].element_count, call.heap)


cdef int64_t fill_lists(Call* call) except -1 nogil:
    """(list, flags). An element that is not flagged gives way to the one before it."""
    if call.arguments[1].element_count == 0:
        call.out[0] = call.arguments[0]
        return 0
    cdef const uint8_t* flags = flags_of(call)
    cdef ListEntry entry
    cdef Picks picks
    cdef size_t row, index, first_flag, source
    start_picks(&picks, total_length(call.arguments, call.count), call.heap)
    for row in range(call.count):
        entry, first_flag, source = needed_entry(call, 0, row), needed_entry(call, 1, row).offset, 0
        for index in range(entry.length):
            source = index if flags[first_flag + index] else source
            pick(&picks, entry.offset + source)
        end_list(&picks, call.out, row)
    return finish_picks(&picks, call.out, call.arguments.children, call.heap)


cdef int64_t lag_lists(Call* call) except -1 nogil:
    """Each element but the first gives way to the one before it."""
    cdef ListEntry entry
    cdef Picks picks
    cdef size_t row
    start_picks(&picks, total_length(call.arguments, call.count), call.heap)
    for row in range(call.count):
        entry = needed_entry(call, 0, row)
        if entry.length:
            pick(&picks, entry.offset)
            pick_run(&picks, ListEntry(entry.offset, entry.length - 1))
        end_list(&picks, call.out, row)
    return finish_picks(&picks, call.out, call.arguments.children, call.heap)


cdef int64_t split_lists(Call* call) except -1 nogil:
    """(list, flags). The parameter is 0 to cut before each flagged element, and 1 to cut after."""
    cdef const uint8_t* flags = flags_of(call) if call.arguments[1].element_count else NULL
    cdef Vector* runs = call.out.children
    cdef ListEntry entry
    cdef size_t row, index, first_flag, first_run, total = 0, lag = parameter(call, 0)
    allocate(runs, runs, total_length(call.arguments, call.count), call.heap)
    cdef ListEntry* out = <ListEntry*>runs.data
    for row in range(call.count):
        entry, first_flag = needed_entry(call, 0, row), needed_entry(call, 1, row).offset
        first_run = total
        for index in range(entry.length):
            if index == 0 or flags[first_flag + index - lag]:
                out[total] = ListEntry(entry.offset + index, 0)
                total += 1
            out[total - 1].length += 1
        (<ListEntry*>call.out.data)[row] = ListEntry(first_run, total - first_run)
    call.out.element_count = total
    runs.children, runs.element_count = call.arguments.children, call.arguments.element_count
    return 0


cdef int64_t pass_unless(Call* call) except -1 nogil:
    """(value, condition). Fails where the condition is true. Sees NULLs."""
    cdef const uint8_t* wrong = true_mask(&call.arguments[1], call.count, call.heap)
    cdef size_t row
    for row in range(call.count):
        if wrong[row]:
            return row + 1
    call.out[0] = call.arguments[0]
    return 0


window = kernel(take_windows)
fill = kernel(fill_lists)
lag = kernel(lag_lists)
split = kernel(split_lists)
unless = kernel(pass_unless)
