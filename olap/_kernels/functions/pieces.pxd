# Results that are pieces of the first argument's strings, and share their bytes.
from libc.stdint cimport int64_t

from olap._kernels.functions.results cimport check_size
from olap._kernels.functions.spans cimport Span, view_of
from olap._kernels.scalar cimport Call, is_valid
from olap._kernels.vector cimport ListEntry, String, allocate

# Writes a row's pieces to `out`, unless that is NULL, and returns how many there are.
ctypedef size_t (*Splitter)(String* out, const Call* call, size_t row) noexcept nogil
ctypedef Span (*Cutter)(const Call* call, size_t row) noexcept nogil


cdef inline int64_t list_pieces(Call* call, Splitter split) except -1 nogil:
    cdef ListEntry* lists = <ListEntry*>call.out.data
    cdef size_t total = 0, row
    for row in range(call.count):
        lists[row] = ListEntry(total, split(NULL, call, row) if is_valid(call.out, row) else 0)
        total += lists[row].length
    check_size(total)
    allocate(call.out.children, call.out.children, total, call.heap)
    call.out.element_count, call.out.children.lasting = total, call.arguments[0].lasting
    for row in range(call.count):
        if lists[row].length:
            split(<String*>call.out.children.data + lists[row].offset, call, row)
    return 0


cdef inline int64_t one_piece(Call* call, Cutter cut) except -1 nogil:
    cdef Span piece
    cdef size_t row
    call.out.lasting = call.arguments[0].lasting
    for row in range(call.count):
        piece = cut(call, row)
        (<String*>call.out.data)[row] = view_of(piece.at, piece.end)
    return 0


cdef inline size_t add_piece(
    String* out, size_t count, const char* at, const char* end
) noexcept nogil:
    """A Splitter's next piece. Returns the new count."""
    if out != NULL:
        out[count] = view_of(at, end)
    return count + 1
