"""Cast lists, structs and maps by running a cast on each child. The parameters are `step`s."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from olap._kernels.functions.results cimport check_size, take_text
from olap._kernels.functions.scanning cimport is_space, is_word
from olap._kernels.functions.spans cimport Span, size_of, span_of, view_of
from olap._kernels.scalar cimport Kernel, is_valid, kernel
from olap._kernels.vector cimport (
    LIST, STRING, STRUCT, ListEntry, String, allocate, fill_null, gather, restrict_validity, take,
)


def step(size_t source, Kernel cast not None, bytes parameters, bytes before=b"", bytes after=b""):
    """The address of the loop is in the result, which is good only within this process."""
    cdef Step header
    header.loop, header.source = cast.loop, source
    header.before = sizeof(Step) + len(parameters)
    header.after = header.before + len(before)
    header.end = header.after + len(after)
    return (<char*>&header)[:sizeof(Step)] + parameters + before + after + bytes(-header.end % 8)


cdef int64_t run_step(
    const Step* step, Vector* out, const Vector* argument, size_t count, const Call* parent
) except -1 nogil:
    cdef Call call = parent[0]
    allocate(out, out, count, call.heap)
    out.valid = argument.valid
    call.arguments, call.argument_count, call.out, call.count = argument, 1, out, count
    call.parameters, call.spare_valid = step + 1, <uint8_t*>take(call.heap, count)
    cdef int64_t status = step.loop(&call)
    if not status and out.physical == STRUCT:
        restrict_validity(out, out.valid, count, call.heap)
    return status


cdef int64_t strings_by_step(
    const Step* step, Vector* out, const Vector* argument, size_t count, const Call* parent
) except -1 nogil:
    memset(out, 0, sizeof(Vector))
    out.physical, out.width = STRING, sizeof(String)
    return run_step(step, out, argument, count, parent)


cdef int compact(
    Vector* out, const Vector* lists, const uint8_t* valid, size_t count, Heap* heap
) except -1 nogil:
    cdef Vector source = lists[0]
    cdef const ListEntry* old = <const ListEntry*>source.data
    cdef ListEntry* new = <ListEntry*>take(heap, count * sizeof(ListEntry))
    cdef size_t row, index, total = 0
    for row in range(count):
        new[row].offset = total
        new[row].length = old[row].length if valid == NULL or valid[row] else 0
        total += new[row].length
    check_size(total)
    cdef uint32_t* kept = <uint32_t*>take(heap, total * sizeof(uint32_t))
    for row in range(count):
        for index in range(new[row].length):
            kept[new[row].offset + index] = old[row].offset + index
    out[0] = source
    out.data, out.valid, out.element_count, out.constant = new, <uint8_t*>valid, total, False
    out.children = <Vector*>take(heap, sizeof(Vector))
    return gather(out.children, source.children, kept, total, heap)


cdef int64_t share(Call* call) except -1 nogil:
    call.out[0] = call.arguments[0]
    return 0


cdef int64_t make_null(Call* call) except -1 nogil:
    return fill_null(call.out, call.out, call.count, call.heap)


cdef int64_t cast_fields(Call* call) except -1 nogil:
    cdef const Step* step = <const Step*>call.parameters
    cdef int64_t status
    cdef size_t index
    for index in range(call.out.child_count):
        status = run_step(
            step, &call.out.children[index], &call.arguments.children[step.source], call.count, call
        )
        if status:
            return status
        step = next_step(step)
    return 0


cdef int64_t cast_elements(Call* call) except -1 nogil:
    """An element that no row lists must not fail the cast, so the lists are compacted first."""
    cdef Vector lists
    compact(&lists, call.arguments, call.out.valid, call.count, call.heap)
    call.out.data, call.out.element_count = lists.data, lists.element_count
    cdef int64_t status = run_step(
        <const Step*>call.parameters, call.out.children, lists.children, lists.element_count, call
    )
    cdef const ListEntry* entries = <const ListEntry*>lists.data
    cdef size_t row = 0
    if not status:
        return 0
    while entries[row].offset + entries[row].length < status:
        row += 1
    return row + 1


cdef inline char* append(char* to, const void* text, size_t size) noexcept nogil:
    return <char*>memcpy(to, text, size) + size


cdef bint needs_quotes(Span text) noexcept nogil:
    cdef size_t index
    if text.at == text.end or is_space(text.at[0]) or is_space((text.end - 1)[0]):
        return True
    for index in range(size_of(text)):
        if text.at[index] in b"\"'(),:=[\\]{}":
            return True
    return is_word(text, "null")


cdef inline size_t room_for(const Vector* texts, size_t row) noexcept nogil:
    """For a part, with its quotes and escapes, and a comma after it."""
    return 2 * <size_t>(<const String*>texts.data)[row].length + 6


cdef char* write_part(
    char* to, const Vector* texts, size_t row, const Vector* source
) noexcept nogil:
    """One element or field, which was cast to text from `source`."""
    cdef Span text = span_of(<const String*>texts.data + row)
    cdef size_t index
    if not is_valid(texts, row):
        return append(to, <const char*>"NULL", 4)
    if source.physical == LIST or source.physical == STRUCT or not needs_quotes(text):
        return append(to, text.at, size_of(text))
    to = append(to, <const char*>"'", 1)
    for index in range(size_of(text)):
        if text.at[index] in b"'\\":
            to = append(to, <const char*>"\\", 1)
        to = append(to, text.at + index, 1)
    return append(to, <const char*>"'", 1)


cdef inline char* write_before(char* to, const Step* step) noexcept nogil:
    return append(to, <const char*>step + step.before, step.after - step.before)


cdef inline char* write_after(char* to, const Step* step) noexcept nogil:
    return append(to, <const char*>step + step.after, step.end - step.after)


cdef int64_t format_elements(Call* call) except -1 nogil:
    cdef const Step* step = <const Step*>call.parameters
    cdef Vector lists, texts
    compact(&lists, call.arguments, call.out.valid, call.count, call.heap)
    strings_by_step(step, &texts, lists.children, lists.element_count, call)
    cdef ListEntry entry
    cdef char* start
    cdef char* to
    cdef size_t row, index, size
    for row in range(call.count):
        entry, size = (<const ListEntry*>lists.data)[row], step.end - step.before
        for index in range(entry.length):
            size += room_for(&texts, entry.offset + index)
        start = take_text(call.heap, size)
        to = write_before(start, step)
        for index in range(entry.length):
            to = append(to, <const char*>", ", 2 if index else 0)
            to = write_part(to, &texts, entry.offset + index, lists.children)
        (<String*>call.out.data)[row] = view_of(start, write_after(to, step))
    return 0


cdef int64_t format_fields(Call* call) except -1 nogil:
    cdef const Vector* fields = call.arguments.children
    cdef size_t row, index, size, labels = 0, field_count = call.arguments.child_count
    cdef Vector* texts = <Vector*>take(call.heap, field_count * sizeof(Vector))
    cdef const Step* step = <const Step*>call.parameters
    cdef char* start
    cdef char* to
    for index in range(field_count):
        strings_by_step(step, &texts[index], &fields[index], call.count, call)
        labels += step.end - step.before
        step = next_step(step)
    for row in range(call.count):
        size, step = labels, <const Step*>call.parameters
        for index in range(field_count):
            size += room_for(&texts[index], row)
        start = to = take_text(call.heap, size)
        for index in range(field_count):
            to = write_part(write_before(to, step), &texts[index], row, &fields[index])
            to = write_after(to, step)
            step = next_step(step)
        (<String*>call.out.data)[row] = view_of(start, to)
    return 0


unchanged = kernel(share)
all_null = kernel(make_null)
fields = kernel(cast_fields)
elements = kernel(cast_elements)
fields_to_text = kernel(format_fields)
elements_to_text = kernel(format_elements)
