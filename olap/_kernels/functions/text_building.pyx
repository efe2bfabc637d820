"""Make strings out of others: pad, repeat, translate, join and escape them."""

from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from olap._kernels.functions.characters cimport is_character, take_character
from olap._kernels.functions.drafts cimport (
    Draft, put, put_bytes, put_character, put_copies, text_at, write_rows,
)
from olap._kernels.functions.operands cimport entries, int32s, int64s, parameter
from olap._kernels.functions.spans cimport (
    Span, count_characters, find_bytes, next_character, size_of, skip_characters, span_of,
)
from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport LIST, ListEntry, String, Vector

cdef enum:
    FULL_BLOCK = 0x2588  # the next seven characters are ever thinner
    WIDEST_BAR = 1000
    CAPITAL_SIGMA = 0x3A3
    FINAL_SIGMA = 0x3C2


cdef bint write_padded(Draft* draft, Call* call, size_t row) except -1 nogil:
    """The parameter is 1 to pad on the left."""
    cdef Span text = text_at(call, 0, row), filler = text_at(call, 2, row)
    cdef int64_t width = int32s(call, 1)[row], each = count_characters(filler.at, filler.end)
    cdef int64_t missing = width - count_characters(text.at, text.end)
    if missing <= 0:
        put(draft, Span(text.at, skip_characters(text.at, text.end, width)))
        return True
    if each == 0:
        return False
    if not parameter(call, 0):
        put(draft, text)
    put_copies(draft, filler, missing // each)
    put(draft, Span(filler.at, skip_characters(filler.at, filler.end, missing % each)))
    if parameter(call, 0):
        put(draft, text)
    return True


cdef bint write_repeated(Draft* draft, Call* call, size_t row) except -1 nogil:
    put_copies(draft, text_at(call, 0, row), int64s(call, 1)[row])
    return True


cdef bint write_translated(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span text = text_at(call, 0, row), old = text_at(call, 1, row), new = text_at(call, 2, row)
    cdef Span piece
    cdef const char* found
    while text.at < text.end:
        piece = Span(text.at, next_character(text.at, text.end))
        text.at = piece.end
        found = find_bytes(old.at, old.end, piece.at, size_of(piece))
        if found != NULL:
            piece.at = skip_characters(new.at, new.end, count_characters(old.at, found))
            piece.end = skip_characters(piece.at, new.end, 1)
        put(draft, piece)
    return True


cdef inline bint may_have_case(uint32_t code) noexcept nogil:
    """Whether it is a Latin, Greek or Cyrillic letter, or a ligature."""
    if code < 0xC0:
        return c"a" <= code | 0x20 <= c"z"
    return (code < 0x530 and code | 0x20 != 0xF7) or 0x1E00 <= code < 0x2000 or code >> 5 == 0x7D8


cdef bint write_with_final_sigmas(Draft* draft, Call* call, size_t row) except -1 nogil:
    """A capital sigma that ends a word has a small form of its own."""
    cdef Span text = text_at(call, 0, row), rest
    cdef uint32_t code, before = 0
    if find_bytes(text.at, text.end, "\xce\xa3", 2) == NULL:
        return put(draft, text) == 0
    while text.at < text.end:
        code = take_character(&text)
        rest = text
        if code == CAPITAL_SIGMA and may_have_case(before):
            if rest.at == rest.end or not may_have_case(take_character(&rest)):
                code = FINAL_SIGMA
        put_character(draft, code)
        before = code
    return True


cdef bint write_expanded(Draft* draft, Call* call, size_t row) except -1 nogil:
    """The parameters are a count, and for each character its code and three that replace it."""
    cdef const int64_t* table = <const int64_t*>call.parameters + 1
    cdef Span text = text_at(call, 0, row)
    cdef int64_t code, place, count = parameter(call, 0), index
    if count_characters(text.at, text.end) == <int64_t>size_of(text):
        return put(draft, text) == 0
    while text.at < text.end:
        code, place = take_character(&text), 0
        while place < count and table[4 * place] < code:
            place += 1
        if place == count or table[4 * place] != code:
            put_character(draft, code)
            continue
        for index in range(4 * place + 1, 4 * place + 4):
            if table[index]:
                put_character(draft, table[index])
    return True


cdef bint write_overlaid(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span text = text_at(call, 0, row), new = text_at(call, 1, row)
    cdef int64_t far = <int64_t>1 << 40
    cdef int64_t start = max(-far, min(int64s(call, 2)[row], far)) - 1
    cdef int64_t length = min(int64s(call, 3)[row], far) if call.argument_count == 4 else -1
    if length < 0:
        length = count_characters(new.at, new.end)
    put(draft, Span(text.at, skip_characters(text.at, text.end, start)))
    put(draft, new)
    put(draft, Span(skip_characters(text.at, text.end, start + length), text.end))
    return True


cdef bint write_joined(Draft* draft, Call* call, size_t row) except -1 nogil:
    """Each argument after the separator is a string or a list of them."""
    cdef const Vector* pieces
    cdef ListEntry entry
    cdef size_t index, place
    cdef bint is_first = True
    for index in range(1, call.argument_count):
        pieces, entry = &call.arguments[index], ListEntry(row, 1)
        if pieces.physical == LIST and is_valid(pieces, row):
            pieces, entry = pieces.children, entries(call, index)[row]
        for place in range(entry.offset, entry.offset + entry.length):
            if is_valid(pieces, place):
                if not is_first:
                    put(draft, text_at(call, 0, row))
                put(draft, span_of(<const String*>pieces.data + place))
                is_first = False
    return True


cdef bint write_character(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef uint32_t code = int32s(call, 0)[row]
    return is_character(code) and put_character(draft, code) == 0


cdef bint write_escaped(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span text = text_at(call, 0, row)
    cdef const char* null = "\\x00"
    cdef uint8_t byte
    cdef size_t index
    for index in range(size_of(text)):
        byte = text.at[index]
        if byte == 0:
            put(draft, Span(null, null + 4))
            continue
        if not (c"a" <= byte | 0x20 <= c"z" or c"0" <= byte <= c"9" or byte == c"_" or byte > 127):
            put_bytes(draft, c"\\", 1)
        put_bytes(draft, byte, 1)
    return True


cdef inline double double_at(const Call* call, size_t argument, size_t row) noexcept nogil:
    return (<const double*>call.arguments[argument].data)[row]


cdef bint write_bar(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef double value = double_at(call, 0, row), low = double_at(call, 1, row)
    cdef double high = double_at(call, 2, row), width = double_at(call, 3, row), filled = width
    cdef int64_t eighths, _
    if not 1 <= width <= WIDEST_BAR:
        return False
    if isnan(value) or isnan(low) or isnan(high) or value <= low:
        filled = 0
    elif value < high:
        filled = width * (value - low) / (high - low)
    if not filled <= width + 1:
        return False
    eighths = <int64_t>(filled * 8)
    for _ in range(eighths // 8):
        put_character(draft, FULL_BLOCK)
    if eighths % 8:
        put_character(draft, FULL_BLOCK + 8 - eighths % 8)
    put_bytes(draft, c" ", <int64_t>width - (eighths + 7) // 8)
    return True


cdef int64_t first_codes(Call* call) except -1 nogil:
    """The parameter is the result for an empty string."""
    cdef int32_t* out = <int32_t*>call.out.data
    cdef Span text
    cdef size_t row
    for row in range(call.count):
        text = text_at(call, 0, row)
        out[row] = <int32_t>take_character(&text) if size_of(text) else <int32_t>parameter(call, 0)
    return 0


cdef int64_t join_rows(Call* call) except -1 nogil:
    if call.out.valid == NULL:  # as it is where the kernel sees NULLs
        call.out.valid = call.arguments[0].valid
    return write_rows(call, write_joined)


cdef int64_t pad_rows(Call* call) except -1 nogil:
    return write_rows(call, write_padded)


cdef int64_t repeat_rows(Call* call) except -1 nogil:
    return write_rows(call, write_repeated)


cdef int64_t translate_rows(Call* call) except -1 nogil:
    return write_rows(call, write_translated)


cdef int64_t final_sigma_rows(Call* call) except -1 nogil:
    return write_rows(call, write_with_final_sigmas)


cdef int64_t expand_rows(Call* call) except -1 nogil:
    return write_rows(call, write_expanded)


cdef int64_t overlay_rows(Call* call) except -1 nogil:
    return write_rows(call, write_overlaid)


cdef int64_t character_rows(Call* call) except -1 nogil:
    return write_rows(call, write_character)


cdef int64_t escape_rows(Call* call) except -1 nogil:
    return write_rows(call, write_escaped)


cdef int64_t bar_rows(Call* call) except -1 nogil:
    return write_rows(call, write_bar)


pad = kernel(pad_rows)
repeat = kernel(repeat_rows)
translate = kernel(translate_rows)
final_sigmas = kernel(final_sigma_rows)
expand = kernel(expand_rows)
overlay = kernel(overlay_rows)
character = kernel(character_rows)
escape = kernel(escape_rows)
bar = kernel(bar_rows)
first_code = kernel(first_codes)
join = kernel(join_rows)
