"""Take elements out of lists by their positions, which count from 1.

A bound of a slice that is a list stands for one that was left out.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from olap._kernels.functions.elements cimport (
    MISSING, Picks, end_list, finish_picks, gather_or_null, needed_entry, pick, start_picks,
    total_length,
)
from olap._kernels.functions.operands cimport int64s, strings
from olap._kernels.functions.spans cimport (
    Span, count_characters, size_of, skip_characters, span_of, view_of,
)
from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport LIST, ListEntry, String, Vector, take


cdef int64_t measure_lists(Call* call) except -1 nogil:
    cdef const ListEntry* entries = <const ListEntry*>call.arguments.data
    cdef int64_t* out = <int64_t*>call.out.data
    cdef size_t row
    for row in range(call.count):
        out[row] = entries[row].length
    return 0


cdef int64_t extract_elements(Call* call) except -1 nogil:
    cdef uint32_t* rows = <uint32_t*>take(call.heap, call.count * sizeof(uint32_t))
    cdef ListEntry entry
    cdef int64_t index
    cdef size_t row
    for row in range(call.count):
        entry, index = needed_entry(call, 0, row), int64s(call, 1)[row]
        index += <int64_t>entry.length if index < 0 else -1
        rows[row] = entry.offset + index if <uint64_t>index < entry.length else MISSING
    return gather_or_null(call.out, call.arguments.children, rows, call.count, call.heap)


cdef inline int64_t bound(
    const Call* call, size_t argument, size_t row, int64_t length, int64_t omitted
) noexcept nogil:
    if call.arguments[argument].physical == LIST:
        return omitted
    cdef int64_t position = int64s(call, argument)[row]
    return position + length + 1 if position < 0 else position


cdef inline ListEntry between(int64_t low, int64_t high, int64_t length) noexcept nogil:
    low, high = max(low, 1), min(high, length)
    return ListEntry(low - 1, high - low + 1) if low <= high else ListEntry(0, 0)


cdef inline ListEntry forwards(const Call* call, size_t row, int64_t length) noexcept nogil:
    """The part of a value of that length that the row's bounds enclose."""
    return between(bound(call, 1, row, length, 1), bound(call, 2, row, length, length), length)


cdef inline ListEntry backwards(const Call* call, size_t row, int64_t length) noexcept nogil:
    return between(bound(call, 2, row, length, 1), bound(call, 1, row, length, length), length)


cdef int64_t slice_lists(Call* call) except -1 nogil:
    cdef ListEntry entry, part
    cdef size_t row
    for row in range(call.count):
        entry = needed_entry(call, 0, row)
        part = forwards(call, row, entry.length)
        (<ListEntry*>call.out.data)[row] = ListEntry(entry.offset + part.offset, part.length)
    call.out.children = call.arguments.children
    call.out.element_count = call.arguments.element_count
    return 0


cdef int64_t slice_lists_by_steps(Call* call) except -1 nogil:
    cdef ListEntry entry, part
    cdef Picks picks
    cdef int64_t step
    cdef uint64_t index
    cdef size_t row
    start_picks(&picks, total_length(call.arguments, call.count), call.heap)
    for row in range(call.count):
        entry, step, index = needed_entry(call, 0, row), int64s(call, 3)[row], 0
        if step == 0 and is_valid(call.out, row):
            return row + 1
        part = forwards(call, row, entry.length) if step > 0 else backwards(call, row, entry.length)
        part.offset += entry.offset
        while index < part.length:
            pick(&picks, part.offset + (index if step > 0 else part.length - 1 - index))
            index += <uint64_t>step if step > 0 else -<uint64_t>step
        end_list(&picks, call.out, row)
    return finish_picks(&picks, call.out, call.arguments.children, call.heap)


cdef int64_t slice_characters(Call* call) except -1 nogil:
    cdef ListEntry part
    cdef Span text
    cdef size_t row
    for row in range(call.count):
        text = span_of(&strings(call, 0)[row])
        part = forwards(call, row, count_characters(text.at, text.end))
        text.at = skip_characters(text.at, text.end, part.offset)
        (<String*>call.out.data)[row] = view_of(
            text.at, skip_characters(text.at, text.end, part.length)
        )
    return 0


cdef int64_t slice_bytes(Call* call) except -1 nogil:
    cdef ListEntry part
    cdef Span data
    cdef size_t row
    for row in range(call.count):
        data = span_of(&strings(call, 0)[row])
        part = forwards(call, row, size_of(data))
        data.at += part.offset
        (<String*>call.out.data)[row] = view_of(data.at, data.at + part.length)
    return 0


cdef int64_t select_by_positions(Call* call) except -1 nogil:
    cdef const Vector* positions = call.arguments[1].children
    cdef ListEntry entry, wanted
    cdef Picks picks
    cdef uint64_t place
    cdef size_t row, index
    start_picks(&picks, total_length(&call.arguments[1], call.count), call.heap)
    for row in range(call.count):
        entry, wanted = needed_entry(call, 0, row), needed_entry(call, 1, row)
        for index in range(wanted.offset, wanted.offset + wanted.length):
            if not is_valid(positions, index):
                return row + 1
            place = (<const uint64_t*>positions.data)[index] - 1
            pick(&picks, entry.offset + place if place < entry.length else MISSING)
        end_list(&picks, call.out, row)
    return finish_picks(&picks, call.out, call.arguments.children, call.heap)


cdef int64_t select_by_flags(Call* call) except -1 nogil:
    cdef const Vector* flags = call.arguments[1].children
    cdef ListEntry entry, mask
    cdef Picks picks
    cdef size_t row, index
    start_picks(&picks, total_length(&call.arguments[1], call.count), call.heap)
    for row in range(call.count):
        entry, mask = needed_entry(call, 0, row), needed_entry(call, 1, row)
        for index in range(mask.length):
            if not is_valid(flags, mask.offset + index):
                return row + 1
            if (<const uint8_t*>flags.data)[mask.offset + index]:
                pick(&picks, entry.offset + index if index < entry.length else MISSING)
        end_list(&picks, call.out, row)
    return finish_picks(&picks, call.out, call.arguments.children, call.heap)


length = kernel(measure_lists)
element = kernel(extract_elements)
sublist = kernel(slice_lists)
sublist_by_steps = kernel(slice_lists_by_steps)
characters = kernel(slice_characters)
octets = kernel(slice_bytes)
at_positions = kernel(select_by_positions)
where_flagged = kernel(select_by_flags)
