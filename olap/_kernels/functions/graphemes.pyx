"""Count, cut and reverse what readers take for one character, by the rules of Unicode's UAX 29.

The parameters are the class of each character up to TABLED. In a string of ASCII, each byte is one.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from olap._kernels.functions.characters cimport is_too_far, take_character
from olap._kernels.functions.drafts cimport Draft, extend, text_at, write_rows
from olap._kernels.functions.operands cimport int64s
from olap._kernels.functions.spans cimport Span, count_characters, size_of, view_of
from olap._kernels.scalar cimport Call, kernel, reject
from olap._kernels.vector cimport String

cdef enum:
    OTHER, CONTROL, EXTEND, JOINER, SPACING, PREPEND, FLAG, PICTURE, LEAD, VOWEL, TAIL, OPEN, CLOSED

cdef enum:
    TABLED = 0x20000

cdef int64_t FAR = 1LL << 40


cdef struct Reader:
    Span rest
    const uint8_t* classes  # NULL for ASCII


cdef inline Reader reader_of(const Call* call, size_t row) noexcept nogil:
    cdef Reader reader
    reader.rest, reader.classes = text_at(call, 0, row), <const uint8_t*>call.parameters
    if count_characters(reader.rest.at, reader.rest.end) == <int64_t>size_of(reader.rest):
        reader.classes = NULL
    return reader


cdef inline uint8_t class_of(const uint8_t* classes, uint32_t code) noexcept nogil:
    if code < TABLED:
        return classes[code]
    return EXTEND if 0xE0020 <= code <= 0xE007F or 0xE0100 <= code <= 0xE01EF else OTHER


cdef inline bint continues_syllable(uint8_t before, uint8_t after) noexcept nogil:
    """Of Hangul. An OPEN syllable has no tail yet."""
    if before == LEAD:
        return after >= LEAD and after != TAIL
    if before == VOWEL or before == OPEN:
        return after == VOWEL or after == TAIL
    return (before == TAIL or before == CLOSED) and after == TAIL


cdef void skip_one(Reader* reader) noexcept nogil:
    cdef uint32_t first = take_character(&reader.rest)
    cdef uint8_t before = class_of(reader.classes, first), after
    cdef bint in_picture = before == PICTURE
    cdef Span rest
    if before == CONTROL:
        reader.rest.at += first == c"\r" and size_of(reader.rest) > 0 and reader.rest.at[0] == c"\n"
        return
    while size_of(reader.rest):
        rest = reader.rest
        after = class_of(reader.classes, take_character(&rest))
        if after == FLAG and before == FLAG:
            after = OTHER  # a flag is two letters, and no more
        elif after == CONTROL or not (
            EXTEND <= after <= SPACING
            or before == PREPEND
            or (after == PICTURE and before == JOINER and in_picture)
            or continues_syllable(before, after)
        ):
            return
        in_picture = after == PICTURE or (in_picture and (after == EXTEND or after == JOINER))
        reader.rest, before = rest, after


cdef int64_t skip(Reader* reader, int64_t count) noexcept nogil:
    """Returns how many there were."""
    cdef int64_t skipped = 0
    if reader.classes == NULL:
        skipped = max(0, min(count, <int64_t>size_of(reader.rest)))
        reader.rest.at += skipped
    while skipped < count and size_of(reader.rest):
        skip_one(reader)
        skipped += 1
    return skipped


cdef inline int64_t length_of(Reader reader) noexcept nogil:
    return skip(&reader, FAR)


cdef int64_t count_rows(Call* call) except -1 nogil:
    cdef size_t row
    for row in range(call.count):
        (<int64_t*>call.out.data)[row] = length_of(reader_of(call, row))
    return 0


cdef int64_t cut_rows(Call* call) except -1 nogil:
    cdef int64_t start, stop
    cdef Reader reader
    cdef const char* first
    cdef size_t row
    call.out.lasting = call.arguments[0].lasting
    for row in range(call.count):
        if is_too_far(call, row) and reject(call, row):
            return row + 1
        reader = reader_of(call, row)
        start = max(-FAR, min(int64s(call, 1)[row], FAR))
        start += length_of(reader) if start < 0 else -1
        stop = 2 * FAR
        if call.argument_count == 3:
            stop = start + max(-FAR, min(int64s(call, 2)[row], FAR))
        start, stop = max(min(start, stop), 0), max(start, stop)
        skip(&reader, start)
        first = reader.rest.at
        skip(&reader, stop - start)
        (<String*>call.out.data)[row] = view_of(first, reader.rest.at)
    return 0


cdef bint write_reversed(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Reader reader = reader_of(call, row)
    cdef size_t size = size_of(reader.rest), index
    cdef char* to = extend(draft, size)
    cdef const char* first
    if reader.classes == NULL:
        for index in range(size):
            to[index] = reader.rest.at[size - 1 - index]
        return True
    while size_of(reader.rest):
        first = reader.rest.at
        skip_one(&reader)
        memcpy(to + size_of(reader.rest), first, reader.rest.at - first)
    return True


cdef int64_t reverse_rows(Call* call) except -1 nogil:
    return write_rows(call, write_reversed)


reverse = kernel(reverse_rows)
length = kernel(count_rows)
substring = kernel(cut_rows)
