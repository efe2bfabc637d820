"""Cut, search and pad strings as ClickHouse does, counting in the unit that the parameter names.

A string that is counted in bytes must not be cut inside a character: that row fails.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from olap._kernels.functions.drafts cimport (
    Draft, extend, put, put_bytes, put_copies, text_at, write_rows,
)
from olap._kernels.functions.operands cimport int64s, parameter
from olap._kernels.functions.scanning cimport is_letter
from olap._kernels.functions.spans cimport (
    Span, count_characters, find_span, is_continuation, next_character, size_of, skip_characters,
    view_of,
)
from olap._kernels.scalar cimport Call, kernel, reject
from olap._kernels.vector cimport String

cdef enum:
    BYTES  # of a string
    CHARACTERS
    BLOB_BYTES

# Further than any string is long, and near enough to add without overflow.
cdef int64_t FAR = 1LL << 40


cdef inline int64_t number_at(const Call* call, size_t argument, size_t row) noexcept nogil:
    return max(-FAR, min(int64s(call, argument)[row], FAR))


cdef inline int64_t measure(const char* at, const char* end, int64_t unit) noexcept nogil:
    return count_characters(at, end) if unit == CHARACTERS else end - at


cdef inline const char* advance(Span text, int64_t count, int64_t unit) noexcept nogil:
    if unit == CHARACTERS:
        return skip_characters(text.at, text.end, count)
    return text.at + max(0, min(count, <int64_t>size_of(text)))


cdef inline bint is_mid_character(const char* at, Span text, int64_t unit) noexcept nogil:
    return unit == BYTES and at < text.end and is_continuation(at[0])


cdef inline bint cut(Call* call, size_t row, int64_t first, int64_t last) noexcept nogil:
    """Write the units from `first` up to `last`, counted from 0. False if that splits one."""
    cdef int64_t unit = parameter(call, 0)
    cdef Span text = text_at(call, 0, row)
    cdef const char* start = advance(text, first, unit)
    cdef const char* end = advance(Span(start, text.end), last - max(first, 0), unit)
    cdef bint is_split = is_mid_character(start, text, unit) or is_mid_character(end, text, unit)
    (<String*>call.out.data)[row] = view_of(start, start if is_split else end)
    return start == end or not is_split


cdef inline int64_t length_at(const Call* call, size_t row) noexcept nogil:
    cdef Span text = text_at(call, 0, row)
    return measure(text.at, text.end, parameter(call, 0))


cdef int64_t cut_middle(Call* call) except -1 nogil:
    cdef int64_t position, length, first, last
    cdef size_t row
    call.out.lasting = call.arguments[0].lasting
    for row in range(call.count):
        position = number_at(call, 1, row)
        length = number_at(call, 2, row) if call.argument_count == 3 else 2 * FAR
        first = position - 1 if position >= 0 else length_at(call, row) + position
        last = first + length if length >= 0 else length_at(call, row) + length
        if not cut(call, row, first, last if position else 0) and reject(call, row):
            return row + 1
    return 0


cdef int64_t cut_right(Call* call) except -1 nogil:
    cdef int64_t kept
    cdef size_t row
    call.out.lasting = call.arguments[0].lasting
    for row in range(call.count):
        kept = number_at(call, 1, row)
        if kept >= 0:
            kept -= length_at(call, row)
        if not cut(call, row, -kept, FAR) and reject(call, row):
            return row + 1
    return 0


cdef inline Span searched_part(const Call* call, size_t row) noexcept nogil:
    """The text from the position that the third argument gives. NULL if that is past its end."""
    cdef Span text = text_at(call, 0, row)
    cdef int64_t skipped = number_at(call, 2, row) - 1 if call.argument_count == 3 else 0
    if skipped > 0:
        if skipped > length_at(call, row):
            return Span(NULL, NULL)
        text.at = advance(text, skipped, parameter(call, 0))
    return text


cdef int64_t find_positions(Call* call) except -1 nogil:
    cdef int64_t* out = <int64_t*>call.out.data
    cdef const char* found
    cdef size_t row
    for row in range(call.count):
        found = find_span(searched_part(call, row), text_at(call, 1, row))
        out[row] = 0
        if found != NULL:
            out[row] = measure(text_at(call, 0, row).at, found, parameter(call, 0)) + 1
    return 0


cdef int64_t count_occurrences(Call* call) except -1 nogil:
    cdef int64_t* out = <int64_t*>call.out.data
    cdef Span rest, needle
    cdef size_t row
    for row in range(call.count):
        rest, needle, out[row] = searched_part(call, row), text_at(call, 1, row), 0
        while size_of(needle):
            rest.at = find_span(rest, needle)
            if rest.at == NULL:
                break
            rest.at += size_of(needle)
            out[row] += 1
    return 0


cdef inline bint is_alphanumeric(char byte) noexcept nogil:
    return is_letter(byte) or c"0" <= byte <= c"9"


cdef inline bint is_in_token(char byte) noexcept nogil:
    return is_alphanumeric(byte) or <uint8_t>byte >= 0x80


cdef bint holds_token(Span text, Span token) noexcept nogil:
    cdef const char* at = text.at
    cdef const char* end
    while size_of(token):
        at = find_span(Span(at, text.end), token)
        if at == NULL:
            break
        end = at + size_of(token)
        if at == text.at or not is_in_token((at - 1)[0]):
            if end == text.end or not is_in_token(end[0]):
                return True
        at = end
    return False


cdef int64_t test_tokens(Call* call) except -1 nogil:
    cdef size_t row
    for row in range(call.count):
        (<uint8_t*>call.out.data)[row] = holds_token(text_at(call, 0, row), text_at(call, 1, row))
    return 0


cdef bint write_padded(Draft* draft, Call* call, size_t row) except -1 nogil:
    """The second parameter is 1 to pad on the left."""
    cdef Span text = text_at(call, 0, row), filler = text_at(call, 2, row)
    cdef int64_t unit = parameter(call, 0), width = number_at(call, 1, row)
    cdef int64_t missing = width - length_at(call, row), each = measure(filler.at, filler.end, unit)
    cdef const char* end = advance(text, width, unit)
    if missing <= 0:
        put(draft, Span(text.at, end))
        return width >= 0 and not is_mid_character(end, text, unit)
    if not parameter(call, 1):
        put(draft, text)
    if each == 0:
        put_bytes(draft, c" ", missing)
    else:
        end = advance(filler, missing % each, unit)
        if is_mid_character(end, filler, unit):
            return False
        put_copies(draft, filler, missing // each)
        put(draft, Span(filler.at, end))
    if parameter(call, 1):
        put(draft, text)
    return True


cdef bint write_reversed(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span text = text_at(call, 0, row)
    cdef char* to = extend(draft, size_of(text)) + size_of(text)
    cdef int64_t unit = parameter(call, 0)
    cdef size_t size
    while text.at < text.end:
        size = 1 if unit == BLOB_BYTES else next_character(text.at, text.end) - text.at
        if size > 1 and unit == BYTES:
            return False
        to -= size
        memcpy(to, text.at, size)
        text.at += size
    return True


cdef bint write_replaced_once(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span text = text_at(call, 0, row), old = text_at(call, 1, row)
    cdef const char* found = find_span(text, old) if size_of(old) else NULL
    if found != NULL:
        put(draft, Span(text.at, found))
        put(draft, text_at(call, 2, row))
        text.at = found + size_of(old)
    put(draft, text)
    return True


cdef bint write_capitalised(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span text = text_at(call, 0, row)
    cdef char* to = extend(draft, size_of(text))
    cdef bint is_inside_word = False
    cdef size_t index
    for index in range(size_of(text)):
        to[index] = text.at[index]
        if is_letter(to[index]):
            to[index] = to[index] | 0x20 if is_inside_word else to[index] & ~0x20
        is_inside_word = is_alphanumeric(to[index])
    return True


cdef bint write_soundex(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef const char* sounds = "01230120022455012623010202"  # of a to z
    cdef Span text = text_at(call, 0, row)
    cdef char sound, before = 0
    cdef size_t index
    for index in range(size_of(text)):
        if is_letter(text.at[index]) and draft.at - draft.start < 4:
            sound = sounds[(text.at[index] | 0x20) - c"a"]
            if not before:
                put_bytes(draft, text.at[index] & ~0x20, 1)
            elif sound != before and sound != c"0":
                put_bytes(draft, sound, 1)
            before = sound
    put_bytes(draft, c"0", 4 - (draft.at - draft.start))
    return True


cdef int64_t soundex_rows(Call* call) except -1 nogil:
    return write_rows(call, write_soundex)


cdef int64_t read_first_bytes(Call* call) except -1 nogil:
    cdef Span text
    cdef size_t row
    for row in range(call.count):
        text = text_at(call, 0, row)
        (<int32_t*>call.out.data)[row] = <uint8_t>text.at[0] if size_of(text) else 0
    return 0


cdef int64_t pad_rows(Call* call) except -1 nogil:
    return write_rows(call, write_padded)


cdef int64_t reverse_rows(Call* call) except -1 nogil:
    return write_rows(call, write_reversed)


cdef int64_t replace_once_rows(Call* call) except -1 nogil:
    return write_rows(call, write_replaced_once)


cdef int64_t capitalise_rows(Call* call) except -1 nogil:
    return write_rows(call, write_capitalised)


substring = kernel(cut_middle)
right = kernel(cut_right)
position = kernel(find_positions)
occurrences = kernel(count_occurrences)
has_token = kernel(test_tokens)
pad = kernel(pad_rows)
reverse = kernel(reverse_rows)
replace_once = kernel(replace_once_rows)
capitalise = kernel(capitalise_rows)
soundex = kernel(soundex_rows)
first_byte = kernel(read_first_bytes)
