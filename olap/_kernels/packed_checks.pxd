# Check nested values that were packed elsewhere. Unpacking trusts them to end where they should.
from libc.stdint cimport uint8_t

from olap._kernels.ordering cimport ABSENT, END, PRESENT, skip_part
from olap._kernels.sequences cimport report_damage
from olap._kernels.vector cimport LIST, STRING, STRUCT, String, Vector, string_bytes


# Each of the next two gives where its bytes end, or NULL if that is not by `end`.
cdef inline const uint8_t* end_of_part(
    const uint8_t* at, const uint8_t* end, const Vector* like
) noexcept nogil:
    if at == NULL or at == end or (at[0] != PRESENT and at[0] != ABSENT):
        return NULL
    if at[0] == PRESENT and like.physical >= STRING:
        return end_of_value(at + 1, end, like)
    at = skip_part(at, like)
    return at if at <= end else NULL


cdef inline const uint8_t* end_of_value(
    const uint8_t* at, const uint8_t* end, const Vector* like
) noexcept nogil:
    cdef size_t index
    if like.physical == STRUCT:
        for index in range(like.child_count):
            at = end_of_part(at, end, &like.children[index])
        return at
    while at != NULL and at < end and at[0] != END:
        if like.physical == LIST:
            at = end_of_part(at, end, like.children)
        elif at[0] != 1:
            at += 1
        else:
            at = at + 2 if at + 1 < end and 1 <= at[1] <= 2 else NULL
    return at + 1 if at != NULL and at < end else NULL


cdef inline int check_packed(
    const Vector* packed, const Vector* like, size_t count
) except -1 nogil:
    cdef const String* value
    cdef const uint8_t* start
    cdef size_t row
    for row in range(count):
        value = <const String*>packed.data + row
        start = <const uint8_t*>string_bytes(value)
        if packed.valid == NULL or packed.valid[row]:
            if end_of_value(start, start + value.length, like) != start + value.length:
                return report_damage()
    return 0
