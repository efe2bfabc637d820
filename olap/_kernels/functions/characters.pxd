# Characters: between UTF-8 and their codes, and how many a string can have.
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from olap._kernels.functions.operands cimport int64s
from olap._kernels.functions.spans cimport Span, is_continuation, next_character
from olap._kernels.scalar cimport Call


cdef inline uint32_t decode(const char* at, const char* end) noexcept nogil:
    """The code of one character of two to four bytes."""
    cdef uint32_t code = <uint8_t>at[0] & (0x7F >> (end - at))
    while at + 1 < end:
        at += 1
        code = code << 6 | at[0] & 0x3F
    return code


cdef inline char* encode(char* to, uint32_t code) noexcept nogil:
    cdef int index, size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    for index in range(size - 1, 0, -1):
        to[index] = 0x80 | code & 0x3F
        code >>= 6
    to[0] = code if size == 1 else code | 0xF00 >> size
    return to + size


cdef inline uint32_t take_character(Span* text) noexcept nogil:
    """The code of the first character, which it drops. There must be one."""
    cdef const char* start = text.at
    text.at = next_character(start, text.end)
    return <uint8_t>start[0] if text.at - start == 1 else decode(start, min(text.at, start + 4))


cdef inline bint is_character(uint32_t code) noexcept nogil:
    return code < 0xD800 or 0xE000 <= code <= 0x10FFFF


cdef inline size_t well_formed_size(const char* at, const char* end) noexcept nogil:
    """The bytes of the character at `at`, or 0 if they are not UTF-8."""
    cdef uint8_t first = at[0]
    cdef size_t size = 2 + (first >= 0xE0) + (first >= 0xF0), index
    if first < 0x80:
        return 1
    if not 0xC2 <= first <= 0xF4 or <size_t>(end - at) < size:
        return 0
    for index in range(1, size):
        if not is_continuation(at[index]):
            return 0
    cdef uint32_t code = decode(at, at + size)
    cdef uint32_t least = 0x80 if size == 2 else 0x800 if size == 3 else 0x10000
    return size if code >= least and is_character(code) else 0


cdef inline bint is_utf8(Span text) noexcept nogil:
    cdef size_t size = 1
    while text.at < text.end and size:
        size = well_formed_size(text.at, text.end)
        text.at += size
    return size != 0


cdef inline bint is_too_far(const Call* call, size_t row) noexcept nogil:
    """Whether the position or length of a substring, its last arguments, passes 32 bits."""
    cdef uint64_t position = int64s(call, 1)[row]
    cdef uint64_t length = int64s(call, call.argument_count - 1)[row]
    return (position + (1ULL << 32) | length + (1ULL << 32)) >> 33 != 0
