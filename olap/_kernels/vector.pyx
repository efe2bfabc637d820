"""Whole-vector verbs, for every type. None changes the buffers of a vector that it is given."""

from libc.stdint cimport UINT32_MAX
from libc.string cimport memcpy, memset

from olap._kernels.scalar cimport physical_code
from olap._kernels.selection cimport and_masks, gather_values, scatter_values

cdef uint8_t[16] WIDTHS = [1, 1, 2, 4, 8, 16, 1, 2, 4, 8, 4, 8, 16, 16, 8, 0]


cdef inline bint has_codes(const Vector* vector) noexcept nogil:
    return vector.physical == STRING and vector.code_count > 0


cdef inline void forget_hints(Vector* vector) noexcept nogil:
    """For a vector in which some rows become NULL."""
    vector.constant = False
    if vector.physical == STRING:
        vector.code_count = 0


cdef int describe(Vector* out, object sql_type, Heap* heap) except -1:
    memset(out, 0, sizeof(Vector))
    out.physical = <Physical>physical_code(sql_type.physical)
    out.width = WIDTHS[<int>out.physical]
    cdef tuple fields = tuple(sql_type.fields)
    out.child_count = len(fields)
    if fields:
        out.children = <Vector*>take(heap, out.child_count * sizeof(Vector))
    for index in range(out.child_count):
        describe(&out.children[index], fields[index].type, heap)
    return 0


cdef inline int start_like(
    Vector* out, const Vector* like, size_t count, Heap* heap
) except -1 nogil:
    """Room for the values and for the headers of the children, which the caller fills."""
    out[0] = like[0]
    out.valid = NULL
    out.data = take(heap, count * like.width)
    if like.child_count:
        out.children = <Vector*>take(heap, like.child_count * sizeof(Vector))
    return 0


cdef int allocate(Vector* out, const Vector* like, size_t count, Heap* heap) except -1 nogil:
    cdef Vector model = like[0]
    cdef size_t child
    start_like(out, &model, count, heap)
    out.constant = out.lasting = False
    out.element_count = 0
    if model.physical == LIST:
        count = 0
    for child in range(model.child_count):
        allocate(&out.children[child], &model.children[child], count, heap)
    return 0


cdef int gather(
    Vector* out, const Vector* source, const uint32_t* rows, size_t count, Heap* heap
) except -1 nogil:
    cdef Vector old = source[0]
    cdef size_t child
    start_like(out, &old, count, heap)
    gather_values(out.data, old.data, old.width, rows, count)
    if old.valid != NULL:
        out.valid = <uint8_t*>take(heap, count)
        gather_values(out.valid, old.valid, 1, rows, count)
    if has_codes(&old):
        out.codes = <uint32_t*>take(heap, count * sizeof(uint32_t))
        gather_values(<void*>out.codes, old.codes, sizeof(uint32_t), rows, count)
    elif old.physical == LIST:
        out.children = old.children
    else:
        for child in range(old.child_count):
            gather(&out.children[child], &old.children[child], rows, count, heap)
    return 0


cdef int spread(
    Vector* out, const Vector* source, const uint32_t* rows, size_t count, size_t size, Heap* heap
) except -1 nogil:
    cdef Vector old = source[0]
    cdef size_t child, index
    start_like(out, &old, size, heap)
    forget_hints(out)
    memset(out.data, 0, size * old.width)
    scatter_values(out.data, old.data, old.width, rows, count)
    cdef uint8_t* valid = <uint8_t*>memset(take(heap, size), 0, size)
    out.valid = valid
    for index in range(count):
        valid[rows[index]] = old.valid == NULL or old.valid[index]
    if old.physical == LIST:
        out.children = old.children
    else:
        for child in range(old.child_count):
            spread(&out.children[child], &old.children[child], rows, count, size, heap)
    return 0


cdef int fill_null(Vector* out, const Vector* like, size_t count, Heap* heap) except -1 nogil:
    return spread(out, like, NULL, 0, count, heap)


cdef Vector* own_children(Vector* vector, Heap* heap) except NULL nogil:
    cdef size_t size = vector.child_count * sizeof(Vector)
    vector.children = <Vector*>memcpy(take(heap, size), vector.children, size)
    return vector.children


cdef int skip_rows(Vector* vector, size_t count, Heap* heap) except -1 nogil:
    cdef size_t child
    vector.data = <char*>vector.data + count * vector.width
    if vector.valid != NULL:
        vector.valid += count
    if has_codes(vector):
        vector.codes += count
    if vector.physical == STRUCT:
        own_children(vector, heap)
        for child in range(vector.child_count):
            skip_rows(&vector.children[child], count, heap)
    return 0


cdef int intersect(
    uint8_t** out, const uint8_t* a, const uint8_t* b, size_t count, Heap* heap
) except -1 nogil:
    if a == NULL or b == NULL or a == b:
        out[0] = <uint8_t*>(b if a == NULL else a)
    else:
        out[0] = <uint8_t*>take(heap, count)
        and_masks(out[0], a, b, count)
    return 0


cdef int restrict_validity(
    Vector* vector, const uint8_t* valid, size_t count, Heap* heap
) except -1 nogil:
    cdef size_t child
    if valid == NULL:
        return 0
    intersect(&vector.valid, vector.valid, valid, count, heap)
    forget_hints(vector)
    if vector.physical == STRUCT:
        own_children(vector, heap)
        for child in range(vector.child_count):
            restrict_validity(&vector.children[child], valid, count, heap)
    return 0


cdef bint find_representatives(
    Representatives* out, const Vector* columns, size_t width, size_t count, Heap* heap
) except -1 nogil:
    cdef size_t combinations = 1, found = 0, column, row
    for column in range(width):
        combinations *= columns[column].code_count
        if not has_codes(&columns[column]) or 2 * combinations > count:
            return False
    if width == 0:
        return False
    cdef uint32_t* combined = <uint32_t*>take(heap, count * sizeof(uint32_t))
    cdef const uint32_t* codes = columns[0].codes
    cdef const uint32_t* more
    cdef uint32_t factor
    for column in range(1, width):
        more, factor = columns[column].codes, columns[column].code_count
        for row in range(count):
            combined[row] = codes[row] * factor + more[row]
        codes = combined
    # For each code a row that has it. Once all have one, the codes themselves are the places.
    cdef size_t size = combinations * sizeof(uint32_t), seen = 0, step = 3 * combinations + 64, code
    cdef uint32_t* rows = <uint32_t*>memset(take(heap, size), 255, size)
    while seen < count and found < combinations:
        for row in range(seen, min(seen + step, count)):
            rows[codes[row]] = row
        seen, step, found = seen + step, 2 * step, 0
        for code in range(combinations):
            found += rows[code] != UINT32_MAX
    if found == combinations:
        out[0] = Representatives(rows, found, <uint32_t*>codes)
        return True
    cdef uint32_t* places = <uint32_t*>take(heap, size)
    found = 0
    for code in range(combinations):
        rows[found], places[code] = rows[code], found
        found += rows[found] != UINT32_MAX
    for row in range(count):
        combined[row] = places[codes[row]]
    out[0] = Representatives(rows, found, combined)
    return True


cdef const uint8_t* true_mask(const Vector* flags, size_t count, Heap* heap) except NULL nogil:
    cdef uint8_t* mask
    intersect(&mask, <const uint8_t*>flags.data, flags.valid, count, heap)
    return mask
