"""ClickHouse's simpleJSON: what follows the first `"name":`, at any depth and with no validation.

The second argument of each kernel is that marker.
"""

from libc.stdint cimport int64_t, uint64_t

from olap._kernels.functions.drafts cimport Draft, put, text_at, write_rows
from olap._kernels.functions.json_nodes cimport put_unescaped, read_real
from olap._kernels.functions.pieces cimport one_piece
from olap._kernels.functions.scanning cimport at_digit, at_end, take_byte
from olap._kernels.functions.spans cimport Span, find_span, size_of
from olap._kernels.scalar cimport Call, kernel, reject
from olap._kernels.vector cimport FLOAT64, INT64


cdef inline Span after_marker(const Call* call, size_t row) noexcept nogil:
    cdef Span text = text_at(call, 0, row), marker = text_at(call, 1, row)
    cdef const char* found = find_span(text, marker)
    if found == NULL:
        return Span(text.end, text.end)
    return Span(found + size_of(marker), text.end)


cdef inline bint take_string(Span* text) noexcept nogil:
    """The rest of one, after its opening quote. False if it does not end."""
    while not at_end(text) and text.at[0] != c'"':
        text.at += 1 + (text.at[0] == c"\\" and size_of(text[0]) > 1)
    return take_byte(text, c'"')


cdef Span raw_value(const Call* call, size_t row) noexcept nogil:
    """Up to the comma or brace that ends it. If none does, there is no value."""
    cdef Span rest = after_marker(call, row)
    cdef const char* start = rest.at
    cdef int64_t depth = 0
    cdef char byte
    while not at_end(&rest):
        byte = rest.at[0]
        if depth == 0 and (byte == c"," or byte == c"}"):
            return Span(start, rest.at)
        rest.at += 1
        if byte == c'"':
            take_string(&rest)
        depth += (byte == c"[" or byte == c"{") - (depth > 0 and (byte == c"]" or byte == c"}"))
    return rest


cdef bint write_string(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span rest = after_marker(call, row)
    cdef const char* start = rest.at + 1
    if take_byte(&rest, c'"') and take_string(&rest):
        if not put_unescaped(draft, Span(start, rest.at - 1)):
            draft.at = draft.start
    return True


cdef int64_t read_numbers(Call* call) except -1 nogil:
    """From the front of the value, or of a string. An integer that does not fit fails."""
    cdef bint is_signed = call.out.physical == INT64, is_negative, fits
    cdef uint64_t value, digit, limit
    cdef Span rest
    cdef size_t row
    for row in range(call.count):
        rest = after_marker(call, row)
        take_byte(&rest, c'"')
        take_byte(&rest, c"+")
        if call.out.physical == FLOAT64:
            read_real(rest.at, rest.end, <double*>call.out.data + row)
            continue
        is_negative = is_signed and take_byte(&rest, c"-")
        value, fits, limit = 0, True, (~0ULL >> is_signed) + is_negative
        while at_digit(&rest):
            digit = rest.at[0] - c"0"
            fits &= value <= (limit - digit) // 10
            value = 10 * value + digit
            rest.at += 1
        (<uint64_t*>call.out.data)[row] = -value if is_negative else value
        if not fits and reject(call, row):
            return row + 1
    return 0


cdef int64_t pick_rests(Call* call) except -1 nogil:
    return one_piece(call, after_marker)


cdef int64_t pick_raw_values(Call* call) except -1 nogil:
    return one_piece(call, raw_value)


cdef int64_t read_strings(Call* call) except -1 nogil:
    return write_rows(call, write_string)


rest = kernel(pick_rests)
raw = kernel(pick_raw_values)
string = kernel(read_strings)
number = kernel(read_numbers)
