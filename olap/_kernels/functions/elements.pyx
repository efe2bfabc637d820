"""Pick, stack, copy and compare the elements of lists, whatever their type."""

from libc.stdint cimport uint16_t
from libc.string cimport memcpy

from olap._kernels.functions.nested_casts cimport compact
from olap._kernels.functions.results cimport check_size
from olap._kernels.ordering cimport Direction, encode_sort_keys
from olap._kernels.vector cimport (
    FLOAT32, LIST, STRING, STRUCT, allocate, gather, keep_string, make_string, spread, take,
)

ctypedef fused word_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef size_t total_length(const Vector* lists, size_t count) noexcept nogil:
    cdef size_t row, total = 0
    for row in range(count):
        total += entry_at(lists, row).length
    return total


cdef int trim(Vector* out, const Vector* lists, size_t count, Heap* heap) except -1 nogil:
    if lists.element_count > total_length(lists, count):
        return compact(out, lists, lists.valid, count, heap)
    out[0] = lists[0]
    return 0


cdef int gather_or_null(
    Vector* out, const Vector* source, const uint32_t* rows, size_t count, Heap* heap
) except -1 nogil:
    cdef size_t index, found = 0
    for index in range(count):
        found += rows[index] != MISSING
    if found == count:
        return gather(out, source, rows, count, heap)
    cdef uint32_t* sources = <uint32_t*>take(heap, (found + 1) * sizeof(uint32_t))
    cdef uint32_t* targets = <uint32_t*>take(heap, (found + 1) * sizeof(uint32_t))
    found = 0
    for index in range(count):
        sources[found], targets[found] = rows[index], index
        found += rows[index] != MISSING
    cdef Vector present
    gather(&present, source, sources, found, heap)
    return spread(out, &present, targets, found, count, heap)


cdef int copy_deeply(Vector* out, const Vector* source, size_t count, Heap* heap) except -1 nogil:
    cdef Vector old = source[0]
    cdef size_t index
    if old.physical == LIST:
        trim(&old, &old, count, heap)
    allocate(out, &old, count, heap)
    if count and old.width:
        memcpy(out.data, old.data, count * old.width)
    if old.valid != NULL:
        out.valid = <uint8_t*>memcpy(take(heap, count), old.valid, count)
    if old.physical == STRING:
        for index in range(count):
            keep_string(<String*>out.data + index, heap)
    elif old.physical == LIST:
        out.element_count = count = old.element_count
    for index in range(old.child_count):
        copy_deeply(&out.children[index], &old.children[index], count, heap)
    return 0


cdef int stack_elements(
    Vector* out, const Piece* pieces, size_t piece_count, Heap* heap
) except -1 nogil:
    cdef Piece* children = <Piece*>take(heap, piece_count * sizeof(Piece))
    cdef ListEntry* to = <ListEntry*>out.data
    cdef Vector lists
    cdef size_t index, row, total = 0
    for index in range(piece_count):
        trim(&lists, &pieces[index].vector, pieces[index].count, heap)
        children[index].vector, children[index].count = lists.children[0], lists.element_count
        for row in range(pieces[index].count):
            to[0] = entry_at(&lists, row)
            to.offset += total
            to += 1
        total += lists.element_count
    out.element_count = total
    return stack(out.children, children, piece_count, heap)


cdef int stack(Vector* out, const Piece* pieces, size_t piece_count, Heap* heap) except -1 nogil:
    cdef Piece* fields
    cdef Piece piece
    cdef size_t index, field, total = 0, start = 0
    for index in range(piece_count):
        total += pieces[index].count
    check_size(total)
    allocate(out, &pieces.vector, total, heap)
    for index in range(piece_count):
        piece = pieces[index]
        if piece.count and out.width:
            memcpy(<char*>out.data + start * out.width, piece.vector.data, piece.count * out.width)
        if piece.vector.valid != NULL:
            if out.valid == NULL:
                out.valid = <uint8_t*>memset(take(heap, total), 1, total)
            memcpy(out.valid + start, piece.vector.valid, piece.count)
        start += piece.count
    if out.physical == LIST:
        stack_elements(out, pieces, piece_count, heap)
    elif out.physical == STRUCT:
        fields = <Piece*>take(heap, piece_count * sizeof(Piece))
        for field in range(out.child_count):
            for index in range(piece_count):
                fields[index].vector = pieces[index].vector.children[field]
                fields[index].count = pieces[index].count
            stack(&out.children[field], fields, piece_count, heap)
    return 0


cdef int stack_vectors(
    Vector* out, const Vector* vectors, size_t width, size_t count, Heap* heap
) except -1 nogil:
    cdef Piece* pieces = <Piece*>take(heap, width * sizeof(Piece))
    cdef size_t index
    for index in range(width):
        pieces[index].vector, pieces[index].count = vectors[index], count
    return stack(out, pieces, width, heap)


cdef int start_picks(Picks* picks, size_t capacity, Heap* heap) except -1 nogil:
    check_size(capacity)
    picks.rows = <uint32_t*>take(heap, capacity * sizeof(uint32_t))
    picks.count = picks.start = 0
    return 0


cdef int finish_picks(
    const Picks* picks, Vector* out, const Vector* source, Heap* heap
) except -1 nogil:
    out.element_count = picks.count
    return gather_or_null(out.children, source, picks.rows, picks.count, heap)


cdef inline void view_words(String* out, const word_t* words, size_t count) noexcept nogil:
    cdef size_t row
    for row in range(count):
        out[row] = make_string(<const char*>(words + row), sizeof(word_t))


cdef const String* equality_keys(const Vector* values, size_t count, Heap* heap) except NULL nogil:
    if values.physical == STRING and count:
        return <const String*>values.data
    cdef String* keys = <String*>take(heap, count * sizeof(String))
    cdef Direction any_order = Direction(False, False, True)
    if values.physical >= FLOAT32 or values.width > 8:
        encode_sort_keys(keys, values, &any_order, 1, count, heap)
    elif values.width == 8:
        view_words(keys, <const uint64_t*>values.data, count)
    elif values.width == 4:
        view_words(keys, <const uint32_t*>values.data, count)
    elif values.width == 2:
        view_words(keys, <const uint16_t*>values.data, count)
    else:
        view_words(keys, <const uint8_t*>values.data, count)
    return keys


cdef int start_set(
    ElementSet* members, const String* keys, const Vector* lists, size_t count, Heap* heap
) except -1 nogil:
    cdef size_t row, longest = 0
    for row in range(count):
        longest = max(longest, entry_at(lists, row).length)
    members.keys = keys
    members.slots = <uint32_t*>take(heap, slots_for(longest) * sizeof(uint32_t))
    return 0
