"""GLOB, LIKE and its special cases. Those for a constant pattern are in `include/search.h`."""

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcmp

from olap._kernels.functions.characters cimport take_character
from olap._kernels.functions.operands cimport strings
from olap._kernels.functions.spans cimport Span, find_span, next_character, size_of, span_of
from olap._kernels.scalar cimport Call, ScalarLoop, kernel, reject
from olap._kernels.vector cimport String


cdef extern from "search.h" nogil:
    int64_t match_ends "olap::search::has_ends"(Call* call) except -1
    ScalarLoop best_has_segments "olap::search::best_has_segments"()

cdef extern from "multi_search.h" namespace "olap::search" nogil:
    ctypedef bint (*Fits)(const String* string, const char* pattern, size_t length) noexcept nogil
    int64_t best_has_any(Call* call, Fits fits) except -1

ctypedef bint (*Test)(Span text, Span other) noexcept nogil


cdef inline int64_t test_rows(Call* call, Test test) noexcept nogil:
    cdef uint8_t* out = <uint8_t*>call.out.data
    cdef size_t row
    for row in range(call.count):
        out[row] = test(span_of(&strings(call, 0)[row]), span_of(&strings(call, 1)[row]))
    return 0


cdef inline bint has_inside(Span text, Span needle) noexcept nogil:
    return find_span(text, needle) != NULL


cdef inline bint has_prefix(Span text, Span prefix) noexcept nogil:
    return size_of(text) >= size_of(prefix) and memcmp(text.at, prefix.at, size_of(prefix)) == 0


cdef inline bint has_suffix(Span text, Span suffix) noexcept nogil:
    cdef size_t size = size_of(suffix)
    return size_of(text) >= size and memcmp(text.end - size, suffix.at, size) == 0


cdef int64_t test_inside(Call* call) except -1 nogil:
    return test_rows(call, has_inside)


cdef int64_t test_prefix(Call* call) except -1 nogil:
    return test_rows(call, has_prefix)


cdef int64_t test_suffix(Call* call) except -1 nogil:
    return test_rows(call, has_suffix)


cdef inline bint is_escaped(Span pattern, Span escape) noexcept nogil:
    return escape.at != escape.end and has_prefix(pattern, escape)


cdef bint is_well_formed(Span pattern, Span escape) noexcept nogil:
    if escape.at == escape.end:
        return True
    while pattern.at < pattern.end:
        if is_escaped(pattern, escape):
            pattern.at += size_of(escape)
            if pattern.at == pattern.end:
                return False
        pattern.at += 1
    return next_character(escape.at, escape.end) == escape.end


cdef bint is_like(Span text, Span pattern, Span escape) noexcept nogil:
    """After a mismatch, only the latest `%` needs to take one more character."""
    cdef const char* retry_pattern = NULL
    cdef const char* retry_text = NULL
    cdef bint plain
    while pattern.at < pattern.end or text.at < text.end:
        plain = is_escaped(pattern, escape)
        if plain:
            pattern.at += size_of(escape)
        if pattern.at < pattern.end and pattern.at[0] == c"%" and not plain:
            pattern.at += 1
            if pattern.at == pattern.end:
                return True
            retry_pattern, retry_text = pattern.at, text.at
        elif text.at == text.end:
            return False
        elif pattern.at < pattern.end and pattern.at[0] == c"_" and not plain:
            pattern.at += 1
            text.at = next_character(text.at, text.end)
        elif pattern.at < pattern.end and pattern.at[0] == text.at[0]:
            pattern.at += 1
            text.at += 1
        elif retry_pattern == NULL:
            return False
        else:
            retry_text = next_character(retry_text, text.end)
            pattern.at, text.at = retry_pattern, retry_text
    return True


cdef int64_t test_like(Call* call) except -1 nogil:
    cdef uint8_t* out = <uint8_t*>call.out.data
    cdef Span pattern, escape
    cdef size_t row
    escape.at = escape.end = NULL
    for row in range(call.count):
        pattern = span_of(&strings(call, 1)[row])
        if call.argument_count == 3:
            escape = span_of(&strings(call, 2)[row])
        out[row] = False
        if is_well_formed(pattern, escape):
            out[row] = is_like(span_of(&strings(call, 0)[row]), pattern, escape)
        elif reject(call, row):
            return row + 1
    return 0


cdef bint fits_like(const String* string, const char* pattern, size_t length) noexcept nogil:
    return is_like(span_of(string), Span(pattern, pattern + length), Span(NULL, NULL))


cdef int64_t test_any(Call* call) except -1 nogil:
    return best_has_any(call, fits_like)


cdef bint take_class(Span* pattern, uint32_t code) noexcept nogil:
    """Whether the class after a `[` has the character. A `]` that comes first is a member."""
    cdef bint is_negated = pattern.at < pattern.end and pattern.at[0] == c"!", is_member = False
    cdef uint32_t low, high
    pattern.at += is_negated
    cdef const char* first = pattern.at
    while pattern.at < pattern.end:
        if pattern.at[0] == c"]" and pattern.at > first:
            pattern.at += 1
            return is_member != is_negated
        low = high = take_character(pattern)
        if size_of(pattern[0]) > 1 and pattern.at[0] == c"-" and pattern.at[1] != c"]":
            pattern.at += 1
            high = take_character(pattern)
        is_member |= low <= code <= high
    return False


cdef bint take_match(Span* pattern, uint32_t code) noexcept nogil:
    """Whether the pattern's next item, which is no `*`, takes the character."""
    cdef uint32_t item = take_character(pattern)
    if item == c"[":
        return take_class(pattern, code)
    if item == c"\\":
        return pattern.at < pattern.end and take_character(pattern) == code
    return item == c"?" or item == code


cdef bint fits_glob(Span text, Span pattern) noexcept nogil:
    cdef const char* retry_pattern = NULL
    cdef const char* retry_text = NULL
    while pattern.at < pattern.end or text.at < text.end:
        if pattern.at < pattern.end and pattern.at[0] == c"*":
            pattern.at += 1
            retry_pattern, retry_text = pattern.at, text.at
        elif text.at == text.end:
            return False
        elif pattern.at == pattern.end or not take_match(&pattern, take_character(&text)):
            if retry_pattern == NULL:
                return False
            retry_text = next_character(retry_text, text.end)
            pattern.at, text.at = retry_pattern, retry_text
    return True


cdef int64_t test_glob(Call* call) except -1 nogil:
    return test_rows(call, fits_glob)


has_ends = kernel(match_ends)
has_segments = kernel(best_has_segments())
has_any = kernel(test_any)
contains = kernel(test_inside)
starts_with = kernel(test_prefix)
ends_with = kernel(test_suffix)
like = kernel(test_like)
glob = kernel(test_glob)
