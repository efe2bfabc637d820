"""Cast VARCHAR to lists, structs and maps.

A kernel splits off only the outermost level, into a value whose parts are all VARCHAR. Its
parameter is the `step` that casts that value to the result.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset, strlen

from olap._kernels.functions.nested_casts cimport Step, run_step
from olap._kernels.functions.operands cimport strings
from olap._kernels.functions.results cimport check_size
from olap._kernels.functions.scanning cimport at_end, is_word, stripped, take_byte
from olap._kernels.functions.spans cimport Span, size_of, span_of, view_of
from olap._kernels.scalar cimport Call, is_valid, kernel, reject
from olap._kernels.vector cimport (
    LIST, STRING, STRUCT, Heap, ListEntry, Physical, String, Vector, restrict_validity, take,
    take_bytes,
)

# How a part ended, if not by the byte that separates it from the next.
cdef enum:
    END = 0
    MALFORMED = 1


cdef int start_texts(Vector* out, size_t count, Heap* heap) except -1 nogil:
    """VARCHARs that are NULL until they are read."""
    memset(out, 0, sizeof(Vector))
    out.physical, out.width = STRING, sizeof(String)
    out.data = memset(take(heap, count * sizeof(String)), 0, count * sizeof(String))
    out.valid = <uint8_t*>memset(take(heap, count), 0, count)
    return 0


cdef int start_parent(Vector* out, Physical physical, size_t children, Heap* heap) except -1 nogil:
    memset(out, 0, sizeof(Vector))
    out.physical, out.child_count = physical, children
    out.children = <Vector*>take(heap, children * sizeof(Vector))
    return 0


cdef bint strip_brackets(Span* text, char opening, char closing) noexcept nogil:
    cdef Span whole = stripped(text[0])
    if not take_byte(&whole, opening) or at_end(&whole) or (whole.end - 1)[0] != closing:
        return False
    whole.end -= 1
    text[0] = stripped(whole)
    return True


cdef inline bint at_escape(Span text, char quote) noexcept nogil:
    """Outside quotes, a backslash escapes nothing but a quote."""
    return size_of(text) > 1 and text.at[0] == c"\\" and (quote != 0 or text.at[1] in b"'\"")


cdef const char* find_separator(Span text, char separator) noexcept nogil:
    """The first one outside quotes and brackets, or the end. NULL if either is left open."""
    cdef char quote = 0
    cdef int64_t depth = 0
    while text.at < text.end and (quote or depth or text.at[0] != separator):
        if at_escape(text, quote):
            text.at += 1
        elif quote:
            quote = 0 if text.at[0] == quote else quote
        elif text.at[0] in b"'\"":
            quote = text.at[0]
        elif text.at[0] in b"[{(":
            depth += 1
        elif text.at[0] in b"]})" and depth:
            depth -= 1
        elif text.at[0] == c"]":
            return NULL
        text.at += 1
    if quote or depth:
        return NULL
    return text.at


cdef char* write_unquoted(char* to, Span text) noexcept nogil:
    """Quotes within brackets are kept, for the cast of the next level to see."""
    cdef char byte, quote = 0
    cdef bint escaped
    cdef int64_t depth = 0
    while text.at < text.end:
        byte, escaped = text.at[0], at_escape(text, quote)
        text.at += 1
        if escaped:
            to[0] = byte
            to += depth > 0
            byte = text.at[0]
            text.at += 1
        elif byte == quote if quote else byte in b"'\"":
            quote = 0 if quote else byte
            if not depth:
                continue
        elif not quote:
            depth = max(depth + (byte in b"[{(") - (byte in b"]})"), 0)
        to[0] = byte
        to += 1
    return to


cdef int take_part(
    Span* text, char separator, Vector* texts, size_t row, Heap* heap
) except -1 nogil:
    """Read up to the separator into a row of `texts`. Returns the separator, END or MALFORMED."""
    cdef Span part
    part.at, part.end = text.at, find_separator(text[0], separator)
    if part.end == NULL:
        return MALFORMED
    text.at = part.end
    part = stripped(part)
    cdef char* start = take_bytes(heap, size_of(part))
    (<String*>texts.data)[row] = view_of(start, write_unquoted(start, part))
    texts.valid[row] = not is_word(part, "null")
    return separator if take_byte(text, separator) else END


cdef int64_t most_parts(const Call* call) except -1 nogil:
    cdef size_t row, index, total = call.count
    cdef Span text
    for row in range(call.count):
        text = span_of(&strings(call, 0)[row])
        for index in range(size_of(text)):
            total += text.at[index] == c","
    check_size(total)
    return total


cdef int64_t finish(Call* call, Vector* split) except -1 nogil:
    split.valid = call.out.valid
    return run_step(<const Step*>call.parameters, call.out, split, call.count, call)


# Reads one element or entry into a row of `child`, and returns how it ended.
ctypedef int (*ElementReader)(Span* text, Vector* child, size_t row, Heap* heap) except -1 nogil


cdef int64_t split_elements(
    Call* call, Vector* child, const char* brackets, ElementReader take_element
) except -1 nogil:
    cdef ListEntry* entries = <ListEntry*>take(call.heap, call.count * sizeof(ListEntry))
    cdef Span text
    cdef int ending
    cdef size_t row, total = 0
    for row in range(call.count):
        entries[row].offset, ending = total, MALFORMED
        text = span_of(&strings(call, 0)[row])
        if is_valid(call.out, row) and strip_brackets(&text, brackets[0], brackets[1]):
            ending = END if at_end(&text) else c","
        while ending == c",":
            ending = take_element(&text, child, total, call.heap)
            total += 1
        entries[row].length = total - entries[row].offset
        if ending == MALFORMED and reject(call, row):
            return row + 1
    cdef Vector lists
    start_parent(&lists, LIST, 1, call.heap)
    lists.data, lists.width, lists.element_count = entries, sizeof(ListEntry), total
    lists.children[0] = child[0]
    return finish(call, &lists)


cdef int take_item(Span* text, Vector* items, size_t row, Heap* heap) except -1 nogil:
    return take_part(text, c",", items, row, heap)


cdef int64_t parse_lists(Call* call) except -1 nogil:
    cdef Vector items
    start_texts(&items, most_parts(call), call.heap)
    return split_elements(call, &items, "[]", take_item)


cdef int take_entry(Span* text, Vector* pairs, size_t row, Heap* heap) except -1 nogil:
    if take_part(text, c"=", &pairs.children[0], row, heap) != c"=":
        return MALFORMED
    return take_part(text, c",", &pairs.children[1], row, heap)


cdef int64_t parse_maps(Call* call) except -1 nogil:
    cdef size_t most = most_parts(call)
    cdef Vector pairs
    start_parent(&pairs, STRUCT, 2, call.heap)
    start_texts(&pairs.children[0], most, call.heap)
    start_texts(&pairs.children[1], most, call.heap)
    return split_elements(call, &pairs, "{}", take_entry)


cdef int read_named(Span text, Vector* fields, size_t row, const Call* call) except -1 nogil:
    """The step's `before` is the fields' names in lower case, each ended by a zero byte."""
    cdef const Step* step = <const Step*>call.parameters
    cdef const char* name
    cdef int ending = END if at_end(&text) else c","
    cdef size_t index
    cdef Vector key
    cdef String key_text
    cdef uint8_t key_valid
    key.data, key.valid = &key_text, &key_valid
    while ending == c",":
        if take_part(&text, c":", &key, 0, call.heap) != c":":
            return False
        name, index = <const char*>step + step.before, 0
        while index < fields.child_count and not (name[0] and is_word(span_of(&key_text), name)):
            name += strlen(name) + 1
            index += 1
        if index == fields.child_count:
            return False
        ending = take_part(&text, c",", &fields.children[index], row, call.heap)
    return ending == END


cdef int read_positional(Span text, Vector* fields, size_t row, const Call* call) except -1 nogil:
    cdef size_t index
    for index in range(fields.child_count):
        if at_end(&text):
            break
        if take_part(&text, c",", &fields.children[index], row, call.heap) == MALFORMED:
            return False
    return at_end(&text)


cdef int64_t parse_structs(Call* call) except -1 nogil:
    cdef Vector fields
    cdef Span text
    cdef bint read
    cdef size_t row, index
    start_parent(&fields, STRUCT, call.out.child_count, call.heap)
    for index in range(fields.child_count):
        start_texts(&fields.children[index], call.count, call.heap)
    for row in range(call.count):
        text = span_of(&strings(call, 0)[row])
        if strip_brackets(&text, c"{", c"}"):
            read = read_named(text, &fields, row, call)
        else:
            read = strip_brackets(&text, c"(", c")") and read_positional(text, &fields, row, call)
        if not read and reject(call, row):
            return row + 1
    restrict_validity(&fields, call.out.valid, call.count, call.heap)
    return finish(call, &fields)


to_list = kernel(parse_lists)
to_map = kernel(parse_maps)
to_struct = kernel(parse_structs)
