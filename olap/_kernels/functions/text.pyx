"""Measure, cut, join and recase UTF-8 strings. A piece of a string shares its bytes."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from olap._kernels.functions.characters cimport decode, encode, is_too_far
from olap._kernels.functions.operands cimport int64s, parameter, strings
from olap._kernels.functions.results cimport take_text
from olap._kernels.functions.spans cimport (
    Span, count_characters, find_bytes, find_span, is_continuation, next_character, size_of,
    skip_characters, span_of, view_of,
)
from olap._kernels.scalar cimport Call, is_valid, kernel, reject
from olap._kernels.vector cimport String

cdef enum:
    LEFT = 1
    RIGHT = 2
    # A case table has a page number for each page of characters, and then the pages of offsets.
    CASED_CHARACTERS = 0x20000
    PAGE = 128

# Further than any string is long, and near enough to add without overflow.
cdef int64_t FAR = 1LL << 40


cdef inline int64_t bounded(int64_t position) noexcept nogil:
    return max(-FAR, min(position, FAR))


cdef inline char* append(char* to, const char* at, const char* end) noexcept nogil:
    memcpy(to, at, end - at)
    return to + (end - at)


cdef inline String* pieces_out(Call* call) noexcept nogil:
    """The result of a kernel whose strings are all pieces of its first argument's."""
    call.out.lasting = call.arguments[0].lasting
    return <String*>call.out.data


cdef int64_t count_all_bytes(Call* call) except -1 nogil:
    cdef const String* texts = strings(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef size_t row, count = call.count
    for row in range(count):
        out[row] = texts[row].length
    return 0


cdef int64_t count_all_characters(Call* call) except -1 nogil:
    cdef int64_t* out = <int64_t*>call.out.data
    cdef Span text
    cdef size_t row
    for row in range(call.count):
        text = span_of(&strings(call, 0)[row])
        out[row] = count_characters(text.at, text.end)
    return 0


cdef inline String between(Span text, int64_t first, int64_t last) noexcept nogil:
    """The characters from `first` up to `last`, counted from 0, as far as the text has them."""
    first = max(first, 0)
    text.at = skip_characters(text.at, text.end, first)
    if last - first < <int64_t>size_of(text):
        text.end = skip_characters(text.at, text.end, last - first)
    return view_of(text.at, text.end)


cdef int64_t cut_middle(Call* call) except -1 nogil:
    cdef const int64_t* positions = int64s(call, 1)
    cdef const int64_t* lengths = int64s(call, 2) if call.argument_count == 3 else NULL
    cdef String* out = pieces_out(call)
    cdef int64_t start, stop
    cdef Span text
    cdef size_t row
    for row in range(call.count):
        if is_too_far(call, row) and reject(call, row):
            return row + 1
        text = span_of(&strings(call, 0)[row])
        start = bounded(positions[row])
        start += count_characters(text.at, text.end) if start < 0 else -1
        stop = start + bounded(lengths[row]) if lengths != NULL else FAR
        out[row] = between(text, min(start, stop), max(start, stop))
    return 0


cdef int64_t cut_left(Call* call) except -1 nogil:
    cdef String* out = pieces_out(call)
    cdef int64_t kept
    cdef Span text
    cdef size_t row
    for row in range(call.count):
        text = span_of(&strings(call, 0)[row])
        kept = bounded(int64s(call, 1)[row])
        if kept < 0:
            kept += count_characters(text.at, text.end)
        out[row] = between(text, 0, kept)
    return 0


cdef int64_t cut_right(Call* call) except -1 nogil:
    cdef String* out = pieces_out(call)
    cdef int64_t kept
    cdef Span text
    cdef size_t row
    for row in range(call.count):
        text = span_of(&strings(call, 0)[row])
        kept = bounded(int64s(call, 1)[row])
        if kept >= 0:
            kept -= count_characters(text.at, text.end)
        out[row] = between(text, -kept, FAR)
    return 0


cdef inline bint is_among(const char* at, const char* end, Span characters) noexcept nogil:
    return find_bytes(characters.at, characters.end, at, end - at) != NULL


cdef int64_t trim_ends(Call* call) except -1 nogil:
    """The parameter has a bit for each side."""
    cdef String* out = pieces_out(call)
    cdef int64_t sides = parameter(call, 0)
    cdef const char* edge
    cdef Span text, unwanted
    cdef size_t row
    for row in range(call.count):
        text, unwanted = span_of(&strings(call, 0)[row]), span_of(&strings(call, 1)[row])
        while sides & LEFT and text.at < text.end:
            edge = next_character(text.at, text.end)
            if not is_among(text.at, edge, unwanted):
                break
            text.at = edge
        while sides & RIGHT and text.at < text.end:
            edge = text.end - 1
            while edge > text.at and is_continuation(edge[0]):
                edge -= 1
            if not is_among(edge, text.end, unwanted):
                break
            text.end = edge
        out[row] = view_of(text.at, text.end)
    return 0


cdef int64_t find_positions(Call* call) except -1 nogil:
    cdef int64_t* out = <int64_t*>call.out.data
    cdef const char* found
    cdef Span text
    cdef size_t row
    for row in range(call.count):
        text = span_of(&strings(call, 0)[row])
        found = find_span(text, span_of(&strings(call, 1)[row]))
        out[row] = 0 if found == NULL else count_characters(text.at, found) + 1
    return 0


cdef size_t count_occurrences(Span text, Span needle) noexcept nogil:
    cdef size_t count = 0
    while size_of(needle):
        text.at = find_span(text, needle)
        if text.at == NULL:
            break
        text.at += size_of(needle)
        count += 1
    return count


cdef int64_t replace_all(Call* call) except -1 nogil:
    cdef String* out = <String*>call.out.data
    cdef Span text, old, new
    cdef const char* found
    cdef char* start
    cdef char* to
    cdef size_t row, occurrences, size, _
    for row in range(call.count):
        out[row] = strings(call, 0)[row]
        text, old = span_of(&strings(call, 0)[row]), span_of(&strings(call, 1)[row])
        occurrences = count_occurrences(text, old) if is_valid(call.out, row) else 0
        if not occurrences:
            continue
        new = span_of(&strings(call, 2)[row])
        size = size_of(text) + occurrences * (size_of(new) - size_of(old))
        start = to = take_text(call.heap, size)
        for _ in range(occurrences):
            found = find_span(text, old)
            to = append(append(to, text.at, found), new.at, new.end)
            text.at = found + size_of(old)
        out[row] = view_of(start, append(to, text.at, text.end))
    return 0


cdef int64_t join_all(Call* call) except -1 nogil:
    """Leaves out the arguments that are NULL."""
    cdef String* out = <String*>call.out.data
    cdef Span piece
    cdef char* start
    cdef char* to
    cdef size_t row, index, size
    for row in range(call.count):
        size = 0
        for index in range(call.argument_count):
            if is_valid(&call.arguments[index], row):
                size += strings(call, index)[row].length
        start = to = take_text(call.heap, size)
        for index in range(call.argument_count):
            if is_valid(&call.arguments[index], row):
                piece = span_of(&strings(call, index)[row])
                to = append(to, piece.at, piece.end)
        out[row] = view_of(start, to)
    return 0


cdef char* recase_characters(char* to, Span text, const int32_t* table) noexcept nogil:
    cdef const int32_t* pages = table + CASED_CHARACTERS // PAGE
    cdef const char* end
    cdef uint32_t code
    while text.at < text.end:
        end = next_character(text.at, text.end)
        code = CASED_CHARACTERS
        if end - text.at == 1 and <uint8_t>text.at[0] < 0x80:
            code = text.at[0]
        elif 2 <= end - text.at <= 4:
            code = decode(text.at, end)
        if code < CASED_CHARACTERS:
            to = encode(to, code + pages[table[code // PAGE] * PAGE + code % PAGE])
        else:
            to = append(to, text.at, end)
        text.at = end
    return to


cdef int64_t recase_all(Call* call) except -1 nogil:
    cdef const int32_t* table = <const int32_t*>call.parameters
    cdef bint to_upper = table[CASED_CHARACTERS // PAGE + table[0] * PAGE + c"a"] != 0
    cdef uint8_t byte, seen, first_letter = c"a" if to_upper else c"A"
    cdef String* out = <String*>call.out.data
    cdef Span text
    cdef char* to
    cdef size_t row, index, size
    for row in range(call.count):
        text = span_of(&strings(call, 0)[row])
        size, seen = size_of(text), 0
        to = take_text(call.heap, size)
        for index in range(size):
            byte = text.at[index]
            seen |= byte
            to[index] = byte ^ (0x20 if <uint8_t>(byte - first_letter) < 26 else 0)
        if seen < 0x80:
            out[row] = view_of(to, to + size)
        else:
            to = take_text(call.heap, size + size // 2)  # two bytes may become three
            out[row] = view_of(to, recase_characters(to, text, table))
    return 0


byte_count = kernel(count_all_bytes)
character_count = kernel(count_all_characters)
substring = kernel(cut_middle)
left = kernel(cut_left)
right = kernel(cut_right)
trim = kernel(trim_ends)
position = kernel(find_positions)
replace = kernel(replace_all)
concat = kernel(join_all)
recase = kernel(recase_all)
