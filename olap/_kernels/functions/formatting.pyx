"""Cast numbers, booleans and bytes to VARCHAR, and quote or pad text."""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy, memmove, memset

from olap._kernels.functions.operands cimport parameter, strings
from olap._kernels.functions.printing cimport (
    LONGEST, to_chars_result, write_digits, write_rows, write_text,
)
from olap._kernels.functions.results cimport take_text
from olap._kernels.functions.scanning cimport take_digits
from olap._kernels.functions.spans cimport Span, size_of, span_of, view_of
from olap._kernels.scalar cimport Call, kernel, reject
from olap._kernels.vector cimport FLOAT32, INT128, UINT8, String, Vector, int128, uint128


cdef extern from "<charconv>" namespace "std" nogil:
    ctypedef enum chars_format:
        scientific "std::chars_format::scientific"
    to_chars_result float_to_chars "std::to_chars"(char*, char*, float, chars_format)
    to_chars_result double_to_chars "std::to_chars"(char*, char*, double, chars_format)


cdef char* write_wide_digits(char* to, uint128 value, int least) noexcept nogil:
    cdef uint64_t unit = 10_000_000_000_000_000_000ULL
    if value >> 64 == 0:
        return write_digits(to, value, least)
    return write_digits(write_digits(to, value // unit, least - 19), value % unit, 19)


cdef inline int128 integer_at(const Vector* vector, size_t row) noexcept nogil:
    cdef const char* at = <const char*>vector.data + row * vector.width
    cdef uint64_t raw = 0
    cdef int spare = 64 - 8 * vector.width
    if vector.physical == INT128:
        return (<const int128*>at)[0]
    memcpy(&raw, at, vector.width)
    if vector.physical >= UINT8:
        return raw
    return <int64_t>(raw << spare) >> spare


cdef char* write_exact_number(char* to, const Call* call, size_t row) noexcept nogil:
    """The parameters are the scale and the precision. With no room for a digit, no 0 leads."""
    cdef int128 value = integer_at(call.arguments, row)
    cdef uint128 size = value
    cdef int scale = parameter(call, 0)
    if value < 0:
        to, size = write_text(to, "-"), -size
    to = write_wide_digits(to, size, scale + (parameter(call, 1) > scale))
    if not scale:
        return to
    memmove(to - scale + 1, to - scale, scale)
    (to - scale)[0] = c"."
    return to + 1


cdef char* write_trimmed_number(char* to, const Call* call, size_t row) noexcept nogil:
    """The same for a scale above 0, without the zeros and the point at the end."""
    to = write_exact_number(to, call, row)
    while (to - 1)[0] == c"0":
        to -= 1
    return to - ((to - 1)[0] == c".")


cdef char* write_scientific(char* to, const Call* call, size_t row) noexcept nogil:
    """The fewest digits that read back the same."""
    cdef const void* values = call.arguments.data
    if call.arguments.physical == FLOAT32:
        return float_to_chars(to, to + LONGEST, (<const float*>values)[row], scientific).ptr
    return double_to_chars(to, to + LONGEST, (<const double*>values)[row], scientific).ptr


cdef inline int exponent_of(const char* mark, const char* end) noexcept nogil:
    cdef Span digits = Span(mark + 2, end)
    return take_digits(&digits, 3) * (-1 if mark[1] == c"-" else 1)


cdef char* spell_out(char* to, const char* mark, int exponent) noexcept nogil:
    """Rewrite a scientific number without its exponent, and with a digit after the point."""
    cdef char[32] digits
    cdef int zeros = max(-exponent, 0), count = zeros, whole = max(exponent, 0) + 1
    to += to[0] == c"-"
    memset(digits, c"0", sizeof(digits))
    cdef const char* at = to
    while at < mark:
        if at[0] != c".":
            digits[count] = at[0]
            count += 1
        at += 1
    count = max(count, whole + 1)
    memcpy(to, digits, whole)
    to[whole] = c"."
    memcpy(to + whole + 1, digits + whole, count - whole)
    return to + count + 1


cdef char* write_float_number(char* to, const Call* call, size_t row) noexcept nogil:
    """With an exponent below 1e-4 and from 1e16."""
    cdef char* end = write_scientific(to, call, row)
    cdef char* mark = <char*>memchr(to, c"e", end - to)
    if mark == NULL:
        return end
    cdef int exponent = exponent_of(mark, end)
    return spell_out(to, mark, exponent) if -4 <= exponent < 16 else end


cdef char* write_short_float(char* to, const Call* call, size_t row) noexcept nogil:
    """With an exponent below 1e-6 and from 1e21, and no sign or zero that says nothing."""
    cdef char* end = write_scientific(to, call, row)
    cdef char* mark = <char*>memchr(to, c"e", end - to)
    if mark == NULL:
        return write_text(to, "nan") if (end - 1)[0] == c"n" else end
    cdef int exponent = exponent_of(mark, end)
    if not -6 <= exponent < 21:
        return write_digits(mark + 1 + (exponent < 0), max(exponent, -exponent), 1)
    end = spell_out(to, mark, exponent)
    return end - 2 if (end - 2)[0] == c"." and (end - 1)[0] == c"0" else end


cdef char* write_boolean(char* to, const Call* call, size_t row) noexcept nogil:
    if (<const uint8_t*>call.arguments.data)[row]:
        return write_text(to, "true")
    return write_text(to, "false")


cdef int64_t format_blobs(Call* call) except -1 nogil:
    cdef const char* hexadecimal = "0123456789ABCDEF"
    cdef String* out = <String*>call.out.data
    cdef Span blob
    cdef char* start
    cdef char* to
    cdef uint8_t byte
    cdef size_t row, index
    for row in range(call.count):
        blob = span_of(&strings(call, 0)[row])
        start = to = take_text(call.heap, 4 * size_of(blob))
        for index in range(size_of(blob)):
            byte = blob.at[index]
            if 32 <= byte < 127 and byte != c"\\" and byte != c"'" and byte != c'"':
                to[0] = byte
                to += 1
            else:
                to[0], to[1] = c"\\", c"x"
                to[2], to[3] = hexadecimal[byte >> 4], hexadecimal[byte & 15]
                to += 4
        out[row] = view_of(start, to)
    return 0


cdef int64_t quote_texts(Call* call) except -1 nogil:
    """As literals in ClickHouse's dialect."""
    cdef const char* special = "'\\\b\f\n\r\t"  # and the zero that ends it
    cdef const char* escapes = "'\\bfnrt0"
    cdef const char* found
    cdef Span text
    cdef char* start
    cdef char* to
    cdef size_t row, index
    for row in range(call.count):
        text = span_of(&strings(call, 0)[row])
        start = take_text(call.heap, 2 * size_of(text) + 2)
        to = write_text(start, "'")
        for index in range(size_of(text)):
            found = <const char*>memchr(special, text.at[index], 8)
            if found:
                to = write_text(to, "\\")
            to[0] = escapes[found - special] if found else text.at[index]
            to += 1
        (<String*>call.out.data)[row] = view_of(start, write_text(to, "'"))
    return 0


cdef int64_t pad_texts(Call* call) except -1 nogil:
    """With zero bytes, to the length that is the parameter. A longer text has no result."""
    cdef size_t row, length = parameter(call, 0)
    cdef String* out = <String*>call.out.data
    cdef Span text
    cdef char* start
    for row in range(call.count):
        out[row], text = strings(call, 0)[row], span_of(&strings(call, 0)[row])
        if size_of(text) > length and reject(call, row):
            return row + 1
        if size_of(text) < length:
            start = <char*>memset(take_text(call.heap, length), 0, length)
            memcpy(start, text.at, size_of(text))
            out[row] = view_of(start, start + length)
    return 0


cdef int64_t format_trimmed_numbers(Call* call) except -1 nogil:
    return write_rows(call, write_trimmed_number)


cdef int64_t format_short_floats(Call* call) except -1 nogil:
    return write_rows(call, write_short_float)


cdef int64_t format_exact_numbers(Call* call) except -1 nogil:
    return write_rows(call, write_exact_number)


cdef int64_t format_float_numbers(Call* call) except -1 nogil:
    return write_rows(call, write_float_number)


cdef int64_t format_booleans(Call* call) except -1 nogil:
    return write_rows(call, write_boolean)


blob = kernel(format_blobs)
exact_number = kernel(format_exact_numbers)
float_number = kernel(format_float_numbers)
boolean = kernel(format_booleans)
trimmed_number = kernel(format_trimmed_numbers)
short_float = kernel(format_short_floats)
quoted = kernel(quote_texts)
padded = kernel(pad_texts)
