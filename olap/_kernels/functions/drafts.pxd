# Write a string for each row, piece by piece, without knowing its size beforehand.
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

from olap._kernels.functions.characters cimport encode
from olap._kernels.functions.results cimport check_size
from olap._kernels.functions.spans cimport Span, size_of, span_of, view_of
from olap._kernels.scalar cimport Call, is_valid, reject
from olap._kernels.vector cimport INLINE_LENGTH, Heap, String, take_bytes


cdef struct Draft:
    char* start  # of the string in hand
    char* at
    char* end  # of the room
    Heap* heap


# Returns whether the row has a result. It is not called for a row that is NULL.
ctypedef bint (*RowWriter)(Draft* draft, Call* call, size_t row) except -1 nogil


cdef inline int move_draft(Draft* draft, size_t more) except -1 nogil:
    cdef size_t used = draft.at - draft.start
    check_size(more)
    check_size(used + more)
    cdef size_t size = 2 * used + more + 4096
    draft.start = <char*>memcpy(take_bytes(draft.heap, size), draft.start, used)
    draft.at, draft.end = draft.start + used, draft.start + size
    return 0


cdef inline char* extend(Draft* draft, size_t size) except NULL nogil:
    """So many more bytes, for the caller to fill."""
    if size > <size_t>(draft.end - draft.at):
        move_draft(draft, size)
    draft.at += size
    return draft.at - size


cdef inline int put(Draft* draft, Span piece) except -1 nogil:
    memcpy(extend(draft, size_of(piece)), piece.at, size_of(piece))
    return 0


cdef inline int put_bytes(Draft* draft, char byte, int64_t times) except -1 nogil:
    if times > 0:
        memset(extend(draft, times), byte, times)
    return 0


cdef inline int put_copies(Draft* draft, Span piece, int64_t times) except -1 nogil:
    if times <= 0 or size_of(piece) == 0:
        return 0
    cdef size_t size = size_of(piece) * min(times, <int64_t>1 << 32), done = size_of(piece)
    cdef char* start = <char*>memcpy(extend(draft, size), piece.at, done)
    while done < size:
        memcpy(start + done, start, min(done, size - done))
        done *= 2
    return 0


cdef inline int put_character(Draft* draft, uint32_t code) except -1 nogil:
    draft.at = encode(extend(draft, 4), code)
    return 0


cdef inline Span text_at(const Call* call, size_t argument, size_t row) noexcept nogil:
    return span_of(<const String*>call.arguments[argument].data + row)


cdef inline Draft empty_draft(Heap* heap) noexcept nogil:
    """It has no room, but does not lie at NULL, which would mean an error."""
    return Draft(<char*>heap, <char*>heap, <char*>heap, heap)


cdef inline String finish(Draft* draft) noexcept nogil:
    """The string in hand. The next one begins after it, or over it if it lies in its view."""
    cdef String string = view_of(draft.start, draft.at)
    if string.length > INLINE_LENGTH:
        draft.start = draft.at
    draft.at = draft.start
    return string


cdef inline int64_t write_rows(Call* call, RowWriter write) except -1 nogil:
    cdef String* out = <String*>call.out.data
    cdef Draft draft = empty_draft(call.heap)
    cdef size_t row
    for row in range(call.count):
        if is_valid(call.out, row) and not write(&draft, call, row):
            if reject(call, row):
                return row + 1
            draft.at = draft.start
        check_size(draft.at - draft.start)
        out[row] = finish(&draft)
    return 0
