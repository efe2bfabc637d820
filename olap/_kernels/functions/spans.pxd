# Runs of UTF-8 bytes. Nothing here reads past a span's end, even if its bytes are not UTF-8.
from libc.stdint cimport int64_t, uint8_t, uint64_t

from olap._kernels.vector cimport String, load, make_string, string_bytes


cdef extern from "search.h" namespace "olap::search" nogil:
    const char* find_bytes(
        const char* text, const char* end, const char* needle, size_t length
    ) noexcept

cdef extern from *:
    const uint64_t HIGH_BITS "0x8080808080808080ULL"


cdef struct Span:
    const char* at
    const char* end


cdef inline Span span_of(const String* string) noexcept nogil:
    """The bytes of a short string lie in its view, which must therefore stay where it is."""
    cdef Span span
    span.at = string_bytes(string)
    span.end = span.at + string.length
    return span


cdef inline size_t size_of(Span span) noexcept nogil:
    return span.end - span.at


cdef inline String view_of(const char* at, const char* end) noexcept nogil:
    return make_string(at, end - at)


cdef inline const char* find_span(Span text, Span needle) noexcept nogil:
    """The first place where the needle lies, or NULL."""
    return find_bytes(text.at, text.end, needle.at, size_of(needle))


cdef inline bint is_continuation(char byte) noexcept nogil:
    return <uint8_t>byte & 0xC0 == 0x80


cdef inline const char* next_character(const char* at, const char* end) noexcept nogil:
    """`at` must be before `end`."""
    at += 1
    while at < end and is_continuation(at[0]):
        at += 1
    return at


cdef inline int64_t count_characters(const char* at, const char* end) noexcept nogil:
    cdef int64_t count = end - at
    cdef uint64_t word
    while end - at >= 8:
        word = load[uint64_t](at)
        # A one in each byte that is 10xxxxxx, and a product that sums them in its top byte.
        count -= ((word & ~(word << 1) & HIGH_BITS) >> 7) * (HIGH_BITS >> 7) >> 56
        at += 8
    while at < end:
        count -= is_continuation(at[0])
        at += 1
    return count


cdef inline const char* skip_characters(
    const char* at, const char* end, int64_t count
) noexcept nogil:
    """The place so many characters on, or else the end. A negative count is none."""
    cdef int64_t step
    while count > 0 and at < end:
        if end - at >= 8 and not load[uint64_t](at) & HIGH_BITS:
            step = min(count, 8)
            at += step
            count -= step
        else:
            at = next_character(at, end)
            count -= 1
    return at
