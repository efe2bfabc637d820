# What the casts from VARCHAR share. A `take_` function moves a span past what it recognises.
from libc.stdint cimport int64_t
from libc.string cimport memset

from olap._kernels.functions.operands cimport strings
from olap._kernels.functions.spans cimport Span, span_of
from olap._kernels.scalar cimport Call, is_valid, reject

# Reads the whole of `text` into the value at `out`. Returns 0 if it cannot, and -1 on an exception.
ctypedef int (*Reader)(Span text, void* out, const Call* call) except -1 nogil


cdef inline int64_t read_rows(Call* call, Reader read) except -1 nogil:
    cdef char* out = <char*>memset(call.out.data, 0, call.count * call.out.width)
    cdef size_t row, width = call.out.width
    for row in range(call.count):
        if not is_valid(call.out, row):
            continue
        if not read(span_of(&strings(call, 0)[row]), out + row * width, call) and reject(call, row):
            return row + 1
    return 0


cdef inline bint is_space(char byte) noexcept nogil:
    return byte == c" " or c"\t" <= byte <= c"\r"


cdef inline bint is_letter(char byte) noexcept nogil:
    return c"a" <= byte | 0x20 <= c"z"


cdef inline bint at_digit(const Span* text) noexcept nogil:
    return text.at < text.end and c"0" <= text.at[0] <= c"9"


cdef inline bint at_end(const Span* text) noexcept nogil:
    return text.at == text.end


cdef inline void take_spaces(Span* text) noexcept nogil:
    while text.at < text.end and is_space(text.at[0]):
        text.at += 1


cdef inline Span stripped(Span text) noexcept nogil:
    take_spaces(&text)
    while text.at < text.end and is_space((text.end - 1)[0]):
        text.end -= 1
    return text


cdef inline bint take_byte(Span* text, char byte) noexcept nogil:
    if text.at < text.end and text.at[0] == byte:
        text.at += 1
        return True
    return False


cdef inline bint take_word(Span* text, const char* word) noexcept nogil:
    """Takes all of a lower-case word, written in either case, or nothing."""
    cdef const char* at = text.at
    while word[0]:
        if at == text.end or (at[0] | 0x20 if is_letter(at[0]) else at[0]) != word[0]:
            return False
        at += 1
        word += 1
    text.at = at
    return True


cdef inline bint is_word(Span text, const char* word) noexcept nogil:
    return take_word(&text, word) and at_end(&text)


cdef inline int64_t take_digits(Span* text, int most) noexcept nogil:
    """The number that up to `most` digits spell, or -1 if there is no digit."""
    cdef int64_t value = 0 if at_digit(text) else -1
    while most and at_digit(text):
        value = 10 * value + (text.at[0] - c"0")
        text.at += 1
        most -= 1
    return value
